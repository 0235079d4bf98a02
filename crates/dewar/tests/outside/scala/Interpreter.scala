import scala.concurrent.ExecutionContext.Implicits.global
import scala.concurrent.duration.Duration
import scala.concurrent.{Await, Future}

sealed trait Term
case class Number(value: BigInt) extends Term
case class Name(name: String) extends Term
case class Sum(left: Term, right: Term) extends Term
case class Let(name: String, value: Term, body: Term) extends Term

object Interpreter extends App {
  def evaluate(term: Term, scope: Map[String, BigInt]): Either[String, BigInt] = term match {
    case Number(value)          => Right(value)
    case Name(name)             => scope.get(name).toRight(s"no $name")
    case Sum(left, right)       => for (a <- evaluate(left, scope); b <- evaluate(right, scope)) yield a + b
    case Let(name, value, body) => evaluate(value, scope).flatMap(bound => evaluate(body, scope + (name -> bound)))
  }

  lazy val primes: LazyList[Int] =
    2 #:: LazyList.from(3, 2).filter(n => primes.takeWhile(p => p * p <= n).forall(n % _ != 0))

  def doubled(times: Int): Term = {
    val x = Name("x")
    Let("x", Number(primes(times * 50)), (1 to times).foldLeft[Term](x)((body, _) => Let("x", Sum(x, x), body)))
  }

  val terms = (1 to 100).map(doubled)
  val results = Await.result(Future.traverse(terms)(term => Future(evaluate(term, Map.empty))), Duration.Inf)
  println(results.flatMap(_.toOption).sum.toString(36))
  println(evaluate(Name("y"), Map.empty))
}

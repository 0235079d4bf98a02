// Closures, traits, transforms, categories and changed metaclasses: all of them go through invokedynamic.
import groovy.json.JsonOutput
import groovy.json.JsonSlurper
import groovy.transform.CompileStatic
import groovy.transform.Immutable
import groovy.transform.Memoized
import groovy.xml.MarkupBuilder

trait Priced {
    abstract BigDecimal getPrice()
    BigDecimal cost(int count) { price * count }
}

@Immutable
class Item implements Priced {
    String name
    BigDecimal price
}

@Memoized
BigInteger fibonacci(int n) { n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2) }

@CompileStatic
long collatz(long n) {
    long steps = 0
    for (; n != 1; steps++) n = n % 2 == 0 ? n >> 1 : 3 * n + 1
    steps
}

def items = (1..20_000).collect { new Item("item ${it % 13}", (it % 97) / 4) }
def totals = items.groupBy { it.name }.collectEntries { name, group -> [name, group*.cost(3).sum()] }
println new JsonSlurper().parseText(JsonOutput.toJson(totals)).sort { -it.value }.take(3)
println "${fibonacci(90)} ${(1..30_000).max { collatz(it) }}"

def describe = { it.toString().size() + it.twice() }
Integer.metaClass.twice = { -> delegate * 2 }
println((1..30_000).sum(describe))
Integer.metaClass.twice = { -> delegate * 3 }
println((1..30_000).sum(describe))

new MarkupBuilder().totals { totals.take(2).each { name, total -> item(name: name, total) } }
println "\n" + (1..50).sum { new GroovyShell().evaluate("[$it, 2].inject { a, b -> a * b }") }

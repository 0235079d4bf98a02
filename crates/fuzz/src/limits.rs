//! Methods of awkward shapes at two sizes, which show whether the compilers' time and memory stay near linear.

use std::io;

use crate::runner::Runner;

/// The larger method has this many times the parts, and up to the 64 KB that a method may have.
const GROWTH: usize = 10;
/// Twice what is linear, beyond what is too little to measure.
const MAX_COST_GROWTH: u64 = 2 * GROWTH as u64;
const FREE: Costs = Costs { baseline: 5_000, optimizer: 20_000, kilobytes: 8_000 };
const FLAGS: &str = "-XX:-UseCache -Xbatch -XX:+PrintCompilation -XX:CompileThresholdScaling=0.01 \
    -XX:CompileCommand=compileonly,Shape*::* -XX:CompileCommand=dontinline,Costs::call";

/// In the text, `#` is the number of the part. The parts of each stretch come before those of the next.
struct Shape {
    name: &'static str,
    parts: usize,
    stretches: &'static [&'static str],
    /// Why the optimizer leaves the larger method to the baseline tier, if it does.
    refusal: Option<&'static str>,
}

const fn shape(name: &'static str, parts: usize, stretches: &'static [&'static str]) -> Shape {
    Shape { name, parts, stretches, refusal: None }
}

impl Shape {
    const fn refused(self, reason: &'static str) -> Shape {
        Shape { refusal: Some(reason), ..self }
    }

    fn text(&self, parts: usize) -> String {
        let stretch =
            |text: &&str| (0..parts).map(|part| text.replace('#', &part.to_string()) + "\n").collect::<String>();
        format!(
            ".class Shape java/lang/Object .implements java/util/function/IntUnaryOperator
            .method public <init> ()V $this aload $this invokespecial java/lang/Object.<init>()V return
            .method public applyAsInt (I)I $this $x iload $x istore +$y int 64 newarray int astore +$array
            {} iload $x iload $y iadd ireturn",
            self.stretches.iter().map(stretch).collect::<String>()
        )
    }
}

#[rustfmt::skip]
const SHAPES: &[Shape] = &[
    shape("arithmetic", 5800, &["iload $x int 31 imul iload $y ixor dup istore $y istore $x"]),
    shape("branches", 4000, &["( iload $x iload $y iand ifeq @end iinc $y 3 iinc $x 7 @end: )"]),
    shape("comparisons", 4000, &["( iload $x int # if_icmplt @end iinc $y # @end: )"]),
    shape("calls", 7000, &["iload $x iload $y ixor invokestatic Costs.call(I)I istore $y"]),
    shape("elements", 4500, &["aload $array iload $x int 63 iand dup2 iaload iload $y iadd iastore iinc $x 1"]),
    shape("objects", 3500, &["int 2 newarray int dup dup int 1 iload $y iastore int 1 iaload istore $y pop iinc $y 1"]),
    shape("switches", 1500, &["( iload $x int 3 iand tableswitch 0 @a @b default @end @a: iinc $y 1 @b: iinc $x 3 @end: )"]),
    shape("loops", 1000, &["( int 0 istore +$i @top: iload $y iload $i ixor iload $x iadd istore $y iinc $i 1 iload $i int 2 if_icmplt @top )"]),
    shape("nested loops", 2000, &["( @top: iinc $y 1", "iload $y iload $x iand int 2147483647 if_icmpeq @top )"]).refused("too many loops"),
    shape("locals", 3000, &["iload $x int # imul istore +$v#", "iload $y iload $v# ixor istore $y"]).refused("too many locals"),
    shape("locals at calls", 3000, &["iload $x invokestatic Costs.call(I)I istore +$v#", "iload $y iload $v# iadd istore $y"]).refused("too many locals"),
    shape("locals at merges", 2000, &["iload $x istore +$v#", "( iload $x int 3 iand ifeq @end iinc $v# 1 @end: )", "iload $y iload $v# iadd istore $y"]).refused("too many locals"),
    shape("handlers", 3000, &["( @from: iload $y iload $x irem istore $y @to: goto @end @handler: pop iinc $y 9 @end: .catch any @from @to @handler )"]).refused("too many handlers"),
    shape("nested handlers", 3000, &["( @from: iload $y invokestatic Costs.call(I)I istore $y", "@to: goto @end @handler: pop iinc $y 9 @end: .catch java/lang/Error @from @to @handler )"]).refused("too many handlers"),
    shape("monitors", 4000, &["aload $this monitorenter iload $y invokestatic Costs.call(I)I istore $y aload $this monitorexit"]),
];

/// Microseconds of processor time for each compiler, and memory for both.
#[derive(Clone, Copy, Debug)]
struct Costs {
    baseline: u64,
    optimizer: u64,
    kilobytes: u64,
}

impl Costs {
    fn all(self) -> [u64; 3] {
        [self.baseline, self.optimizer, self.kilobytes]
    }
}

/// Prints a table, and tells whether every shape keeps to its limits.
pub fn check_limits(runner: &Runner) -> io::Result<bool> {
    let mut is_within = true;
    println!("shape              parts  baseline µs  optimizer µs  kilobytes");
    for shape in SHAPES {
        let measure = |parts: usize, flags: &str| -> io::Result<_> {
            let transcript = runner.run_classes(&shape.text(parts), &format!("{FLAGS} {flags} Costs Shape"))?;
            let (log, line) =
                transcript.programs().next().ok_or_else(|| io::Error::other(transcript.stderr.clone()))?;
            let words: Vec<&str> = line.split(' ').collect();
            let [baseline, optimizer, kilobytes] = [1, 2, 3].map(|index| words[index].parse().unwrap_or(u64::MAX));
            let outcome =
                log.iter().find(|line| line.contains("::applyAsInt (")).copied().unwrap_or("SKIPPED: never hot");
            let refusal = outcome.split_once("SKIPPED: ").map(|(_, reason)| reason.to_owned());
            Ok((words[0].to_owned(), Costs { baseline, optimizer, kilobytes }, refusal))
        };
        let [(_, small, small_refusal), (result, large, refusal)] =
            [measure(shape.parts / GROWTH, "")?, measure(shape.parts, "")?];
        for (parts, costs, refusal) in [(shape.parts / GROWTH, small, &small_refusal), (shape.parts, large, &refusal)] {
            let (Costs { baseline, optimizer, kilobytes }, remark) = (costs, refusal.as_deref().unwrap_or_default());
            println!("{:17} {parts:6} {baseline:12} {optimizer:13} {kilobytes:10}  {remark}", shape.name);
        }
        let is_linear =
            (0..3).all(|index| large.all()[index] <= MAX_COST_GROWTH * small.all()[index] + FREE.all()[index]);
        let faults = [
            (!is_linear, "a cost grows too fast"),
            (refusal.as_deref() != shape.refusal, "the optimizer's budget has moved"),
            (result != measure(shape.parts, "-XX:-UseOptimizer")?.0, "the tiers' results differ"),
        ];
        for (_, fault) in faults.iter().filter(|fault| fault.0) {
            println!("{}: {fault}", shape.name);
            is_within = false;
        }
    }
    Ok(is_within & survives_a_panic(runner)?)
}

/// The baseline tier runs this unverified code, which reads an `int` as a `float`, but the IR verifier panics on it.
fn survives_a_panic(runner: &Runner) -> io::Result<bool> {
    const PART: &str =
        "( fload $x f2i istore $y iload $x int 22 if_icmplt @end int 0 invokestatic Costs.call(I)I pop @end: )";
    let flags = format!("{FLAGS} -Xverify:none -XX:+VerifyIR -XX:CompileCommand=compileonly,Costs::call Costs Shape");
    let transcript = runner.run_classes(&shape("", 0, &[PART]).text(50), &flags)?;
    let later = transcript.stdout.split_once("COMPILE SKIPPED: the optimizer panicked").unwrap_or_default().1;
    let survives = later.contains("Costs::call (") && later.contains("with inlining") && later.contains("\n= ");
    println!("After a panic the optimizer {}.", if survives { "goes on" } else { "does not go on" });
    Ok(survives)
}

//! Seeded runs of the fuzz targets, and damaged classes on Dewar and on HotSpot.
//!
//! `MUTANT_SEED` and `MUTANT_SCALE` choose other damaged classes, and that many times more.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use dewar_classfile::{ClassFile, ParseOptions, name_hash};
use dewar_damage::classes::{may_verify, mutate_method, read_folder, with_subroutines, with_version};
use dewar_damage::{CACHE, CLASS, OPTIONS, Target, VERIFIER, nudge};
use fastrand::Rng;

use crate::harness::{classes, dewar, run, tool};

/// Programs that only compute, so that no damage can make them touch a file or another process.
const HARMLESS: [&str; 10] = [
    "Arithmetic",
    "ArrayAccess",
    "Conversions",
    "Dispatch",
    "Escapes",
    "Exceptions",
    "Loops",
    "Subroutines",
    "Switches",
    "Vectors",
];

fn survives(target: &Target, count: usize) {
    let accepted = target.run_mutations(&(target.seeds)(&classes()), count);
    assert!(0 < accepted && accepted < count, "{accepted} of {count} were accepted");
}

#[test]
fn class_parser() {
    survives(&CLASS, 30_000);
}

#[test]
fn verifier() {
    survives(&VERIFIER, 30_000);
}

#[test]
fn cache_reader() {
    survives(&CACHE, 500);
}

#[test]
fn option_parser() {
    survives(&OPTIONS, 5_000);
}

fn setting(name: &str) -> u64 {
    env::var(name).map_or(1, |value| value.parse().unwrap())
}

fn name_of(class: &[u8]) -> &[u8] {
    ClassFile::parse(class, ParseOptions { trusted: true, enable_preview: true }).unwrap().name()
}

/// The test programs' classes, and those that can be made old also as old ones.
fn originals() -> Vec<Vec<u8>> {
    let current = read_folder(&classes());
    let aged = [49, 50].iter().flat_map(|&major| current.iter().map(move |class| with_version(class, major)));
    let aged = aged.filter(|class| may_verify(class)).collect();
    [aged, current, [45, 48, 50].map(with_subroutines).into()].concat()
}

/// Writes the file that `Mutants` reads, with a mutant for every so many bytes of each class, and gives their number.
/// `damage` gives a class's new bytes, and the name of the method to call.
fn write_mutants(
    name: &str,
    originals: &[Vec<u8>],
    bytes_for_each: usize,
    damage: impl Fn(&[u8], &mut Rng) -> Option<(Vec<u8>, Vec<u8>)>,
) -> (PathBuf, usize) {
    let text = |text: &[u8]| [&(text.len() as u16).to_be_bytes(), text].concat();
    let mut records = Vec::new();
    for original in originals {
        // A change to one program leaves the others' mutants as they were.
        let mut random = Rng::with_seed(u64::from(name_hash(original)) ^ setting("MUTANT_SEED") << 32);
        let count = (original.len() * setting("MUTANT_SCALE") as usize).div_ceil(bytes_for_each);
        for (bytes, method) in (0..count * 100).filter_map(|_| damage(original, &mut random)).take(count) {
            let length = (bytes.len() as u32).to_be_bytes().into();
            records.push([text(name_of(original)), text(&method), length, bytes].concat());
        }
    }
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    fs::write(&path, [(records.len() as u32).to_be_bytes().into(), records.concat()].concat()).unwrap();
    (path, records.len())
}

#[test]
fn damaged_classes_get_the_verdicts_that_hotspot_gives() {
    let (file, count) = write_mutants("linked.mutants", &originals(), 800, |original, random| {
        let (mut bytes, at) = (original.to_vec(), random.usize(..original.len()));
        bytes[at] = nudge(bytes[at], random);
        if random.bool() { mutate_method(original, 1, random) } else { Some((bytes, Vec::new())) }
    });
    let link = |mut java: Command| run(java.arg("-cp").arg(classes()).args(["Mutants", "link"]).arg(&file));
    let (expected, found) = (link(tool("java")), link(dewar()));
    let (expected, found) = (expected.success().lines(), found.success().lines());
    assert_eq!([expected.clone().count(), found.clone().count()], [count; 2]);
    let differ = |(expected, found): &(&str, &str)| expected.split(':').nth(1) != found.split(':').nth(1);
    let differences: Vec<_> = expected.zip(found).filter(differ).collect();
    differences.iter().for_each(|(expected, found)| println!("HotSpot: {expected:.300}\nDewar:   {found:.300}"));
    for (expected, found) in &differences {
        // Against the specification, HotSpot lets old classes pass an uninitialized object for an interface.
        let is_unsound = expected.ends_with(": linked") && found.contains("found uninitialized");
        assert!(is_unsound || !expected.ends_with(": linked") && !found.ends_with(": linked"), "{found}");
    }
    println!("{} of {count} differ", differences.len());
    // One byte can make two faults, such as a method's code and its tables out of step, and a VM may report either.
    assert!(differences.len() <= count / 250, "{} of {count} were refused with another error", differences.len());
}

#[test]
fn damaged_classes_that_pass_verification_do_not_crash_the_vm() {
    const STUCK: i32 = 9;
    let mut originals = originals();
    originals.retain(|class| {
        HARMLESS.iter().any(|name| name_of(class).split(|&byte| byte == b'$').next() == Some(name.as_bytes()))
    });
    let (file, count) = write_mutants("run.mutants", &originals, 600, |original, random| {
        mutate_method(original, random.usize(1..=3), random)
            .filter(|(bytes, method)| method != b"main" && may_verify(bytes))
    });
    println!("{count} are run");
    let optimized = HARMLESS.map(|name| format!("-XX:CompileCommand=compileonly,{name}*::*"));
    let optimized = [&["-Xcomp".into(), "-XX:+VerifyIR".into()], &optimized[..]].concat();
    for tier in [vec!["-XX:-UseOptimizer".into()], optimized] {
        let mut next = 0;
        while next < count {
            let mut command = dewar();
            command.args(&tier).args(["-Xmx64m", "-Dhot=3", "-cp"]).arg(classes());
            let finished = run(command.args(["Mutants", "run"]).arg(&file).arg(next.to_string()));
            finished.exits(if finished.code() == Some(STUCK) { STUCK } else { 0 }).reports_nothing();
            next += finished.stdout.lines().filter(|line| line.starts_with("mutant ")).count().max(1);
        }
    }
}

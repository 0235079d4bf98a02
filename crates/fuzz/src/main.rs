//! The fuzzer's command line, which `scripts/fuzz` builds and runs.

use std::error::Error;
use std::fs;
use std::ops::Range;
use std::path::Path;
use std::process::ExitCode;

use dewar_fuzz::{
    Finding, Language, Listing, MODES, Mode, Program, Reach, Runner, check_limits, compare, count_passes, shrink,
};

const USAGE: &str = "usage: dewar-fuzz <dewar> [options] [VM options] [<what>]
    <first>..<end>   Run the programs with these seeds, up to the first fault. The default is 0..20000
    <file>           Run a saved program, and print what each VM prints
    passes           Check that a few programs reach every pass of the optimizer
    limits           Check that huge methods cost the compilers no more than their share
options:
    --modes=<a>,<b>           Run Dewar in these modes only
    --only=java|bytecode      Skip the seeds of the other language
    --no-checkers             Count only a wrong or missing result as a fault
    --no-shrinking            Save a failing program as it is";
const SEEDS_FOR_PASSES: Range<u64> = 0..200;
const PROGRAMS_TO_A_BATCH: usize = 1000;

type Outcome = Result<bool, Box<dyn Error>>;

fn main() -> ExitCode {
    match run(&std::env::args().skip(1).collect::<Vec<_>>()) {
        Ok(is_clean) => ExitCode::from(u8::from(!is_clean)),
        Err(error) => {
            eprintln!("{error}");
            ExitCode::from(2)
        }
    }
}

fn run(arguments: &[String]) -> Outcome {
    let (dewar, options, what) = match arguments {
        [] => return Err(USAGE.into()),
        [dewar, options @ .., what] if !what.starts_with('-') => (dewar, options, what.as_str()),
        [dewar, options @ ..] => (dewar, options, "0..20000"),
    };
    let mut runner = Runner::new(&fs::canonicalize(dewar)?)?;
    let (mut modes, mut shrinks): (Vec<&Mode>, _) = (MODES.iter().collect(), true);
    let mut only = None;
    for option in options {
        match option.split_once('=').unwrap_or((option, "")) {
            ("--modes", names) => {
                let named =
                    |name| MODES.iter().find(|mode| mode.name == name).ok_or(format!("no mode is named {name}"));
                modes = names.split(',').map(named).collect::<Result<_, _>>()?;
            }
            ("--only", "java") => only = Some(Language::Java),
            ("--only", "bytecode") => only = Some(Language::Bytecode),
            ("--no-checkers", _) => runner.uses_checkers = false,
            ("--no-shrinking", _) => shrinks = false,
            _ if option.starts_with("--") => return Err(USAGE.into()),
            _ => runner.flags.push(option.clone()),
        }
    }
    let is_wanted = |&seed: &u64| only.is_none_or(|language| language == Language::of_seed(seed));
    let seeds_in = |range: Range<u64>| range.filter(is_wanted).collect::<Vec<_>>();
    match what.split_once("..").map(|(first, end)| (first.parse(), end.parse())) {
        Some((Ok(first), Ok(end))) => search(&runner, &modes, &seeds_in(first..end), shrinks),
        _ if what == "limits" => Ok(check_limits(&runner)?),
        _ if what == "passes" => {
            let counts = count_passes(&runner, &seeds_in(SEEDS_FOR_PASSES))?;
            println!("Of the programs {SEEDS_FOR_PASSES:?}, each pass changes: {counts:?}");
            Ok(!counts.is_empty() && counts.values().all(|&count| count > 0))
        }
        _ => replay(&runner, &modes, what.as_ref()),
    }
}

fn search(runner: &Runner, modes: &[&'static Mode], seeds: &[u64], shrinks: bool) -> Outcome {
    let mut modes: Vec<_> = modes.iter().map(|&mode| (mode, Reach::default())).collect();
    for seeds in seeds.chunks(PROGRAMS_TO_A_BATCH) {
        let batch = seeds[0]..seeds[seeds.len() - 1] + 1;
        if let Some(Finding { seed, mode, fault }) = compare(runner, seeds, &mut modes)? {
            println!("seed {seed} of the batch {batch:?}, mode {}: {fault}", mode.name);
            let program = if shrinks { shrink(runner, mode, Program::new(seed))? } else { Program::new(seed) };
            let Listing { language, text } = program.listing();
            let file = format!("fuzzed-{seed}.{}", language.extension());
            fs::write(&file, text)?;
            println!("The program is in {file}.");
            return Ok(false);
        }
        println!("{batch:?}: no difference");
    }
    println!("mode       programs  optimized  on stack  from cache  recompiled  seconds");
    for (Mode { name, .. }, reach) in modes {
        let Reach { programs, optimized, replaced_on_stack, from_cache, recompiled, time } = reach;
        let seconds = time.as_secs_f32();
        println!(
            "{name:10} {programs:8} {optimized:10} {replaced_on_stack:9} {from_cache:11} {recompiled:11} {seconds:8.1}"
        );
    }
    Ok(true)
}

fn replay(runner: &Runner, modes: &[&Mode], file: &Path) -> Outcome {
    let text = fs::read_to_string(file).map_err(|error| format!("cannot read {}: {error}", file.display()))?;
    let batch = runner.batch(&[Listing { language: Language::of_file(file), text }])?;
    print!("--- hotspot\n{}", batch.expected.stdout);
    let mut is_clean = true;
    for mode in modes {
        let (transcript, fault) = batch.run(mode)?;
        print!("--- {}\n{}", mode.name, transcript.stdout);
        fault.iter().for_each(|(_, fault)| println!("{fault}"));
        is_clean &= fault.is_none();
    }
    Ok(is_clean)
}

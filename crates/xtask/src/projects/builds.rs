//! Programs that run to their end: build tools, compilers and Spark.

use std::fs::{self, File};
use std::process::Command;

use anyhow::{Result, ensure};

use super::trial::{Desk, Trial, print_row};
use crate::figures::Figures;
use crate::process::{self, output_of};

/// Each has a folder of inputs with a script, `run`, that finds the programs in `$PROGRAMS`.
const LARGE: [&str; 4] = ["gradle", "groovy", "scala", "spark"];

/// Returns what the command printed and what it cost. Its cache writers have ended too.
fn finish(desk: &Desk<'_>, command: &mut Command) -> Result<(String, Figures)> {
    let [stdout, stderr] = ["stdout", "stderr"].map(|name| desk.folder.path().join(name));
    let (status, figures) = process::run(command.stdout(File::create(&stdout)?).stderr(File::create(&stderr)?))?;
    let printed = fs::read_to_string(stdout)?;
    ensure!(status == 0, "{command:?} failed:\n{printed}{}", fs::read_to_string(stderr)?);
    Ok((printed, figures))
}

pub fn time_maven(trial: &Trial) -> Result<()> {
    let desks = trial.desks("maven")?;
    let mut builds = Vec::new();
    for _ in 0..7 {
        let build = |desk| finish(desk, &mut Desk::command(desk, "mvn --activate-profiles exec clean package"));
        builds.push([build(&desks[0])?.1, build(&desks[1])?.1]);
    }
    for (index, figures) in builds[..3].iter().enumerate() {
        print_row(&format!("maven: build {}, ms", index + 1), figures.map(|run| run.time_ms));
    }
    let later = [0, 1].map(|vm| Figures::medians(&builds[2..].iter().map(|pair| pair[vm]).collect::<Vec<_>>()));
    print_row("maven: builds 3 to 7, ms", later.map(|run| run.time_ms));
    print_row("maven: builds 3 to 7, CPU ms", later.map(|run| run.cpu_ms));
    print_row("maven: builds 3 to 7, peak MB", later.map(|run| run.rss_mb));
    Ok(())
}

/// Installs what is missing.
fn install(trial: &Trial) -> Result<()> {
    let scripts = [
        (
            "conda/bin/gradle",
            "micromamba create --yes --prefix ./conda --override-channels -c conda-forge --no-deps gradle=9.3 groovy=5_0_4",
        ),
        ("python/bin/pyspark", "python3 -m venv python && python/bin/pip install pyspark==4.3.0"),
    ];
    for (_, script) in scripts.iter().filter(|(program, _)| !trial.installed.join(program).exists()) {
        output_of(Command::new("sh").args(["-c", script]).current_dir(&trial.installed))?;
    }
    Ok(())
}

pub fn compare_large(trial: &Trial) -> Result<()> {
    for name in LARGE.into_iter().filter(|name| trial.wants(name)) {
        install(trial)?;
        let [hotspot, dewar] = trial.desks(name)?;
        let run = |desk| finish(desk, Desk::command(desk, "./run").env("PROGRAMS", &trial.installed));
        let (expected, reference) = run(&hotspot)?;
        for state in ["an empty", "its"] {
            let (printed, figures) = run(&dewar)?;
            ensure!(printed == expected, "{name} printed this on HotSpot:\n{expected}\nand this on Dewar:\n{printed}");
            print_row(&format!("{name}: same output with {state} cache, ms"), [reference.time_ms, figures.time_ms]);
        }
    }
    Ok(())
}

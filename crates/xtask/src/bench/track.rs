//! One workload, ready to run on any contender. Every run must give HotSpot's answer.

use std::collections::HashMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use regex_lite::Regex;
use tempfile::TempDir;

use super::build::{Build, class_path, digest};
use super::contender::{Contender, Peer, State};
use super::race::{Mode, Race};
use super::workload::{Kind, Via, Workload};
use crate::figures::Figures;
use crate::process::{self, output_of};

const WARMING_RUNS: usize = 3;
/// A whole run is short and noisy, so the breadth table takes at least this many of them.
const LEAST_WHOLE_RUNS: u32 = 5;
const HIDDEN_VARIABLES: [&str; 4] = ["CLASSPATH", "JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS"];

#[derive(Debug, Default, PartialEq)]
struct Answer {
    stdout: String,
    output_digests: Vec<u128>,
}

pub struct Track<'a> {
    race: &'a Race,
    workload: &'a Workload,
    build: Build<'a>,
    scratch: TempDir,
    args: Vec<String>,
    expected: Answer,
    /// Each state's cache, and the arguments of the runs that are measured with it.
    warmed: HashMap<State, (PathBuf, Vec<String>)>,
}

impl<'a> Track<'a> {
    pub fn new(race: &'a Race, workload: &'a Workload) -> Result<Self> {
        let (build, scratch) = (Build::of(race, workload)?, tempfile::tempdir_in(&race.scratch)?);
        let args = [class_path(&build.jars), build.expand(&workload.args)?].concat();
        let mut track =
            Self { race, workload, build, scratch, args, expected: Answer::default(), warmed: HashMap::new() };
        let mut briefly = track.command(&race.jdk, &track.args);
        track.expected = track.run(briefly.env("RACE_SECONDS", "0")).context("on HotSpot")?.0;
        Ok(track)
    }

    /// Runs the contenders in turn, rotating their order each round, and takes medians.
    pub fn race(&mut self, contenders: &[Contender]) -> Result<Vec<(Contender, Figures)>> {
        let is_short = self.race.mode == Mode::Breadth && self.workload.kind == Kind::Tools;
        let mut samples = vec![Vec::new(); contenders.len()];
        for round in 0..self.race.runs.max(if is_short { LEAST_WHOLE_RUNS } else { 1 }) as usize {
            for index in (0..contenders.len()).map(|turn| (round + turn) % contenders.len()) {
                let figures = match contenders[index] {
                    Contender::Peer(peer) => self.run_peer(peer),
                    Contender::Dewar(state) => self.run_dewar(state),
                };
                samples[index].push(figures.context(contenders[index])?);
            }
        }
        Ok(contenders.iter().copied().zip(samples.iter().map(|runs| Figures::medians(runs))).collect())
    }

    pub fn add_to_shared_cache(&mut self) -> Result<()> {
        self.warm(State::Shared).map(drop)
    }

    fn run_peer(&self, peer: Peer) -> Result<Figures> {
        let with = |more: &[String]| {
            let flags = peer.flags().iter().map(|flag| flag.to_string());
            self.command(&self.race.jdk, &flags.chain([more, &self.args].concat()).collect::<Vec<_>>())
        };
        if !peer.is_trained() {
            return self.measure(&mut with(&[]));
        }
        let cache = self.scratch.path().join(format!("{}.aot", Contender::Peer(peer)));
        if !cache.exists() {
            self.run(&mut with(&[format!("-XX:AOTCacheOutput={}", cache.display())]))?;
        }
        // "on" fails rather than ignore the cache.
        self.measure(&mut with(&["-XX:AOTMode=on".into(), format!("-XX:AOTCache={}", cache.display())]))
    }

    fn run_dewar(&mut self, state: State) -> Result<Figures> {
        let (cache, args) = self.warm(state)?;
        if matches!(state, State::Warm | State::Shared) {
            return self.measure(&mut self.dewar(&cache, &args)?);
        }
        // Each of these runs must be the first to meet its situation, so what it teaches the cache is thrown away.
        let throwaway = tempfile::tempdir_in(&self.scratch)?;
        output_of(Command::new("cp").arg("-aT").arg(cache).arg(throwaway.path()))?;
        self.measure(&mut self.dewar(throwaway.path(), &args)?)
    }

    /// Fills a state's cache, once.
    fn warm(&mut self, state: State) -> Result<(PathBuf, Vec<String>)> {
        if let Some(warmed) = self.warmed.get(&state) {
            return Ok(warmed.clone());
        }
        let parent = if state == State::Shared { &self.race.scratch } else { &self.scratch };
        let cache = parent.path().join(format!("{}-cache", Contender::Dewar(state)));
        fs::create_dir_all(&cache)?;
        let warm_on = |jars: &[String], args: &[String]| -> Result<Vec<String>> {
            let args = [class_path(jars), self.build.expand(args)?].concat();
            (0..WARMING_RUNS).try_for_each(|_| self.finish(&mut self.dewar(&cache, &args)?).map(drop))?;
            Ok(args)
        };
        let (jars, workload) = (&self.build.jars, self.workload);
        if !workload.crowding_args.is_empty() {
            warm_on(jars, &workload.crowding_args)?;
        }
        let args = match state {
            State::First => self.args.clone(),
            State::Warm | State::Shared => warm_on(jars, &workload.args)?,
            State::OtherInput => warm_on(jars, &workload.other_args).map(|_| self.args.clone())?,
            State::Edited => {
                let class = workload.edited_class.as_deref().context("the workload names no class to edit")?;
                let (mut jars, index) = (jars.clone(), self.build.jar_with(class)?);
                let copy = self.scratch.path().join("edited.jar");
                fs::copy(&jars[index], &copy)?;
                jars[index] = copy.display().to_string();
                let args = warm_on(&jars, &workload.args)?;
                self.build.edit(&jars[index], class)?;
                args
            }
        };
        Ok(self.warmed.entry(state).or_insert((cache, args)).clone())
    }

    fn dewar(&self, cache: &Path, args: &[String]) -> Result<Command> {
        let home = self.race.scratch.path().join("home");
        let args = [&self.race.vm_args, &self.workload.dewar_args, args].concat();
        let mut command = if self.workload.via == Via::Executable {
            self.configure(Command::new(&self.race.vm), &args)
        } else {
            if !home.exists() {
                output_of(Command::new(&self.race.vm).arg("--make-home").arg(&home))?;
            }
            self.command(&home, &args)
        };
        command.env("DEWAR_CACHE_DIR", cache);
        Ok(command)
    }

    /// Starts the VM of a `JAVA_HOME`.
    fn command(&self, home: &Path, args: &[String]) -> Command {
        if self.workload.via != Via::Libjvm {
            return self.configure(Command::new(home.join("bin/java")), args);
        }
        let mut embedder = Command::new(self.build.folder.join("embedder"));
        embedder.arg(home.join("lib/server/libjvm.so"));
        self.configure(embedder, args)
    }

    fn configure(&self, mut command: Command, args: &[String]) -> Command {
        for name in HIDDEN_VARIABLES {
            command.env_remove(name);
        }
        command.envs([("DEWAR_JDK", &self.race.jdk), ("JAVA_HOME", &self.race.jdk)]);
        command.envs([("LC_ALL", "C.UTF-8"), ("TZ", "UTC"), ("RACE_SECONDS", &self.race.seconds.to_string())]);
        command.args((self.race.mode == Mode::Pauses).then_some("-verbose:gc")).args(args);
        command
    }

    fn printed(&self, stream: &str) -> Result<String> {
        Ok(String::from_utf8_lossy(&fs::read(self.scratch.path().join(stream))?).into_owned())
    }

    /// Runs a command that must succeed, in an empty folder.
    fn finish(&self, command: &mut Command) -> Result<(TempDir, Figures)> {
        let folder = tempfile::tempdir_in(&self.scratch)?;
        let [stdout, stderr] = ["stdout", "stderr"].map(|stream| File::create(self.scratch.path().join(stream)));
        command.current_dir(&folder).stdin(Stdio::null()).stdout(stdout?).stderr(stderr?);
        let (status, figures) = process::run(command)?;
        let errors = self.printed("stderr")?;
        let errors: Vec<_> = errors.lines().filter(|line| !line.starts_with("race-iteration")).take(20).collect();
        ensure!(status == 0, "wait status {status:#x}\n{}", errors.join("\n"));
        Ok((folder, figures))
    }

    fn run(&self, command: &mut Command) -> Result<(Answer, Figures)> {
        let (folder, figures) = self.finish(command)?;
        let mut stdout = self.printed("stdout")?;
        let collector_log = (self.race.mode == Mode::Pauses).then_some(r"(?m)^\S*\[gc\].*\n");
        for pattern in self.workload.mask.iter().map(String::as_str).chain(collector_log) {
            stdout = Regex::new(pattern)?.replace_all(&stdout, "").into_owned();
        }
        let digests = self.workload.outputs.iter().map(|output| digest(&folder.path().join(output)));
        Ok((Answer { stdout, output_digests: digests.collect::<Result<_>>()? }, figures))
    }

    fn measure(&self, command: &mut Command) -> Result<Figures> {
        let (answer, mut figures) = self.run(command)?;
        let differing = answer.stdout.lines().zip(self.expected.stdout.lines()).find(|(found, wanted)| found != wanted);
        ensure!(answer.stdout == self.expected.stdout, "the output differs from HotSpot's: {differing:?}");
        ensure!(answer == self.expected, "the files differ from HotSpot's");
        if self.race.mode == Mode::Pauses {
            figures.time_ms = numbers(r"(?m)\[gc\].* Pause .* ([\d.]+)ms$", &self.printed("stdout")?)?
                .into_iter()
                .fold(0.0, f64::max);
        } else if self.workload.kind == Kind::Peak {
            // A median would leave out the collector's pauses.
            let laps = numbers(r"(?m)^race-iteration (\d+)$", &self.printed("stderr")?)?;
            ensure!(laps.len() >= 3, "there are fewer than three race-iteration lines");
            let last_third = &laps[laps.len() - laps.len() / 3..];
            figures.time_ms = last_third.iter().sum::<f64>() / last_third.len() as f64 / 1e6;
        }
        Ok(figures)
    }
}

fn numbers(pattern: &str, text: &str) -> Result<Vec<f64>> {
    Regex::new(pattern)?.captures_iter(text).map(|found| Ok(found[1].parse()?)).collect()
}

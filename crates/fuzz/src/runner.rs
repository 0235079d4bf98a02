//! Runs batches of programs on HotSpot and on Dewar, many to a process, and compares what they print.

use std::collections::BTreeMap;
use std::fmt;
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use tempfile::TempDir;

use crate::assembler::assemble;
use crate::program::{Language, Listing};

const MAIN: &str = "Program$Main";
const SOURCES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/java");
/// A process that prints nothing for this long has hung. Writing the cache takes up to 20 seconds.
const PATIENCE: Duration = Duration::from_secs(60);
/// Generated code is interpreted, which leaves HotSpot's own compilers out of the comparison.
const HOTSPOT: &str = "-XX:+UseSerialGC -XX:TieredStopAtLevel=1 -XX:-UsePerfData -XX:CompileCommand=quiet \
    -XX:CompileCommand=exclude,Fuzzed*::*";
const DEWAR: &str = "-XX:-BackgroundCompilation -XX:+PrintCompilation -XX:CompileThresholdScaling=0.25";

/// One way to run Dewar.
#[derive(Debug)]
pub struct Mode {
    pub name: &'static str,
    pub flags: &'static str,
    pub checkers: &'static str,
    pub cache: Cache,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cache {
    Off,
    Empty,
    /// With the code that a run of the same batch has saved.
    Full,
}

#[rustfmt::skip]
pub const MODES: &[Mode] = &[
    Mode { name: "baseline", flags: "-XX:-UseOptimizer", checkers: "", cache: Cache::Off },
    Mode { name: "optimized", flags: "-XX:+WaitForCache", checkers: "", cache: Cache::Empty },
    Mode { name: "cached", flags: "-XX:+WaitForCache", checkers: "", cache: Cache::Full },
    Mode { name: "osr", flags: "-XX:+StressOSR -XX:CompileThresholdScaling=0.1", checkers: "-XX:+VerifyIR", cache: Cache::Off },
    Mode { name: "x87", flags: "-XX:FloatUnit=x87", checkers: "", cache: Cache::Off },
    Mode { name: "stress", flags: "-XX:+StressGC -XX:+StressDeopt", checkers: "-XX:+VerifyIR -XX:+VerifyHeap", cache: Cache::Off },
];

/// How a program went wrong.
#[derive(Debug)]
pub enum Fault {
    Differs,
    /// With what the process wrote on standard error.
    Crashed(String),
    Hung,
    /// A checker or the optimizer itself gave up on a method.
    Panicked(String),
}

impl fmt::Display for Fault {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Fault::Differs => write!(out, "the result differs from HotSpot's"),
            Fault::Crashed(report) => write!(out, "the VM ended early\n{report}"),
            Fault::Hung => write!(out, "the VM hung"),
            Fault::Panicked(report) => write!(out, "the optimizer panicked\n{report}"),
        }
    }
}

/// What a process printed.
pub struct Transcript {
    pub stdout: String,
    pub stderr: String,
    has_hung: bool,
    has_succeeded: bool,
}

impl Transcript {
    /// For each program that ended, the log of its compilations and its result.
    pub fn programs(&self) -> impl Iterator<Item = (Vec<&str>, &str)> {
        let mut log = Vec::new();
        self.stdout.lines().filter_map(move |line| match line.strip_prefix("= ") {
            Some(result) => Some((std::mem::take(&mut log), result)),
            None => {
                log.push(line);
                None
            }
        })
    }

    /// The first of the programs that went wrong.
    fn first_fault(&self, expected: &Transcript, minds_panics: bool) -> Option<(usize, Fault)> {
        let excerpt = || self.stderr.lines().take(30).collect::<Vec<_>>().join("\n");
        let mut found = self.programs();
        for (index, (_, wanted)) in expected.programs().enumerate() {
            let fault = match found.next() {
                None if self.has_hung => Fault::Hung,
                None => Fault::Crashed(excerpt()),
                Some((_, result)) if result != wanted => Fault::Differs,
                Some((log, _)) if minds_panics && log.iter().any(|line| line.contains("panicked")) => {
                    Fault::Panicked(excerpt())
                }
                Some(_) => continue,
            };
            return Some((index, fault));
        }
        // The cache's code is compiled after the last program.
        let last = expected.programs().count().saturating_sub(1);
        (!self.has_succeeded || minds_panics && !self.stderr.is_empty()).then(|| (last, Fault::Crashed(excerpt())))
    }
}

pub struct Runner {
    dewar: PathBuf,
    jdk: PathBuf,
    /// Holds the Java half of the fuzzer, compiled.
    classes: TempDir,
    /// Without them, only a wrong or missing result is a fault.
    pub uses_checkers: bool,
    /// More options for Dewar.
    pub flags: Vec<String>,
}

impl Runner {
    pub fn new(dewar: &Path) -> io::Result<Runner> {
        let jdk = PathBuf::from(output_of(Command::new(dewar).arg("--jdk-home"))?.trim_end());
        let (classes, sources) = (TempDir::new()?, fs::read_dir(SOURCES)?.map(|entry| Ok(entry?.path())));
        let sources = sources.collect::<io::Result<Vec<_>>>()?;
        output_of(javac(&jdk, classes.path()).args(["-Xlint:all", "-Werror"]).args(sources))?;
        Ok(Runner { dewar: dewar.into(), jdk, classes, uses_checkers: true, flags: Vec::new() })
    }

    /// Assembles or compiles programs, and runs them on HotSpot.
    pub fn batch(&self, listings: &[Listing]) -> io::Result<Batch<'_>> {
        let folder = TempDir::new()?;
        let names: Vec<String> = (0..listings.len()).map(|index| format!("Fuzzed{index}")).collect();
        let (mut classes, mut sources) = (Vec::new(), Vec::new());
        for (listing, name) in listings.iter().zip(&names) {
            match listing.language {
                Language::Bytecode => classes.extend(assemble(&listing.named(name))),
                Language::Java => {
                    let source = folder.path().join(name).with_extension("java");
                    fs::write(&source, listing.named(name))?;
                    sources.push(source);
                }
            }
        }
        classes.extend(self.compile(&sources)?);
        write_jar(&folder.path().join("programs.jar"), classes)?;
        let mut java = Command::new(self.jdk.join("bin/java"));
        java.args(HOTSPOT.split_whitespace()).args(self.flags.iter().filter(|flag| flag.starts_with("-D")));
        let expected = self.run(java.arg(MAIN).args(&names), folder.path())?;
        if !expected.has_succeeded {
            let program = &listings[expected.programs().count().min(listings.len() - 1)].text;
            return Err(io::Error::other(format!("HotSpot fails on this program: {program}\n{}", expected.stderr)));
        }
        Ok(Batch { runner: self, folder, names, expected })
    }

    /// The name and bytes of each class that the JDK's javac makes of these files.
    fn compile(&self, sources: &[PathBuf]) -> io::Result<BTreeMap<String, Vec<u8>>> {
        let output = TempDir::new()?;
        if !sources.is_empty() {
            output_of(javac(&self.jdk, output.path()).args(["-nowarn", "-cp"]).arg(self.classes.path()).args(sources))?;
        }
        let class = |file: PathBuf| Ok((file.file_stem().unwrap_or_default().display().to_string(), fs::read(file)?));
        fs::read_dir(&output)?.map(|entry| class(entry?.path())).collect()
    }

    /// Runs Dewar with these classes on the class path.
    pub(crate) fn run_classes(&self, text: &str, arguments: &str) -> io::Result<Transcript> {
        let folder = TempDir::new()?;
        write_jar(&folder.path().join("programs.jar"), assemble(text))?;
        self.run(Command::new(&self.dewar).args(arguments.split_whitespace()), folder.path())
    }

    fn run(&self, command: &mut Command, folder: &Path) -> io::Result<Transcript> {
        for variable in ["JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS"] {
            command.env_remove(variable);
        }
        let class_path = std::env::join_paths([self.classes.path(), &folder.join("programs.jar")]);
        command.env("CLASSPATH", class_path.map_err(io::Error::other)?);
        let [stdout, stderr] = ["stdout", "stderr"].map(|name| folder.join(name));
        command.current_dir(folder).stdin(Stdio::null()).stdout(File::create(&stdout)?).stderr(File::create(&stderr)?);
        let mut child = command.spawn()?;
        let (mut length, mut last_output) = (0, Instant::now());
        while child.try_wait()?.is_none() && last_output.elapsed() < PATIENCE {
            std::thread::sleep(Duration::from_millis(10));
            if std::mem::replace(&mut length, fs::metadata(&stdout)?.len()) != length {
                last_output = Instant::now();
            }
        }
        let has_hung = child.try_wait()?.is_none();
        let has_succeeded = child.kill().and_then(|()| child.wait())?.success();
        let read = |file| fs::read(file).map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        Ok(Transcript { stdout: read(stdout)?, stderr: read(stderr)?, has_hung, has_succeeded })
    }
}

/// Programs in a jar, with HotSpot's results.
pub struct Batch<'a> {
    runner: &'a Runner,
    folder: TempDir,
    names: Vec<String>,
    pub expected: Transcript,
}

impl Batch<'_> {
    /// Gives the last run's transcript, and the first program that went wrong in it.
    pub fn run(&self, mode: &Mode) -> io::Result<(Transcript, Option<(usize, Fault)>)> {
        let (runner, cache) = (self.runner, self.folder.path().join("cache"));
        if mode.cache == Cache::Full && !cache.exists() {
            self.run(&Mode { cache: Cache::Empty, ..*mode })?;
        }
        let checkers = if runner.uses_checkers { mode.checkers } else { "" };
        let mut command = Command::new(&runner.dewar);
        command.args([DEWAR, mode.flags, checkers].into_iter().flat_map(str::split_whitespace)).args(&runner.flags);
        command.args((mode.cache == Cache::Off).then_some("-XX:-UseCache")).env("DEWAR_CACHE_DIR", cache);
        let transcript = runner.run(command.arg(MAIN).args(&self.names), self.folder.path())?;
        let fault = transcript.first_fault(&self.expected, runner.uses_checkers);
        Ok((transcript, fault))
    }
}

fn javac(jdk: &Path, output: &Path) -> Command {
    let mut javac = Command::new(jdk.join("bin/javac"));
    javac.args(["-J-XX:TieredStopAtLevel=1", "-J-XX:+UseSerialGC", "-d"]).arg(output);
    javac
}

fn output_of(command: &mut Command) -> io::Result<String> {
    let output = command.output()?;
    if !output.status.success() {
        let (program, message) = (command.get_program().display(), String::from_utf8_lossy(&output.stderr));
        return Err(io::Error::other(format!("{program} failed: {message}")));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

fn write_jar(path: &Path, classes: impl IntoIterator<Item = (String, Vec<u8>)>) -> io::Result<()> {
    let write = || -> Result<(), rawzip::Error> {
        let mut jar = rawzip::ZipArchiveWriter::new(BufWriter::new(File::create(path)?));
        for (name, bytes) in classes {
            let name = format!("{name}.class");
            let (mut entry, config) = jar.new_file(&name).start()?;
            let mut contents = config.wrap(&mut entry);
            contents.write_all(&bytes)?;
            let (_, descriptor) = contents.finish()?;
            entry.finish(descriptor)?;
        }
        Ok(jar.finish()?.flush()?)
    };
    write().map_err(io::Error::other)
}

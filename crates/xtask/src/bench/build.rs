//! Getting a workload ready: its packages, its compiled sources and its generated input.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use xxhash_rust::xxh3::Xxh3;

use super::race::Race;
use super::workload::{Via, Workload};
use crate::process::output_of;
use crate::workspace::project;

const JAR_FOLDER: &str = "/usr/share/java";

pub fn install_packages(workloads: &[Workload]) -> Result<()> {
    let script = r#"source scripts/setup.sh; as_root apt-get update -qq; as_root apt-get install -y --no-install-recommends "$@""#;
    let packages = workloads.iter().flat_map(|workload| &workload.packages);
    let status = Command::new("bash").args(["-ec", script, "setup"]).args(packages).current_dir(project()).status()?;
    ensure!(status.success(), "the packages were not installed");
    Ok(())
}

/// Covers the names and contents of the files at or under `path`.
pub fn digest(path: &Path) -> Result<u128> {
    let mut total = Xxh3::new();
    for entry in walkdir::WalkDir::new(path).sort_by_file_name() {
        let entry = entry?;
        if entry.path().is_file() {
            total.update(entry.path().strip_prefix(path)?.as_os_str().as_encoded_bytes());
            total.update(&fs::read(entry.path())?);
        }
    }
    Ok(total.digest128())
}

fn matching(pattern: &str) -> Result<Vec<String>> {
    let found: Vec<_> = glob::glob(pattern)?.map(|path| Ok(path?.display().to_string())).collect::<Result<_>>()?;
    ensure!(!found.is_empty(), "nothing matches {pattern}; try `cargo xtask bench setup`");
    Ok(found)
}

/// A workload's folder of built files. Workloads that are made from the same things share one.
pub struct Build<'a> {
    race: &'a Race,
    pub folder: PathBuf,
    pub jars: Vec<String>,
}

impl<'a> Build<'a> {
    pub fn of(race: &'a Race, workload: &Workload) -> Result<Self> {
        let (generated, installed): (Vec<_>, Vec<_>) = workload.jars.iter().cloned().partition(|jar| jar.contains('{'));
        let mut jars = Vec::new();
        for pattern in installed {
            jars.extend(matching(&Path::new(JAR_FOLDER).join(pattern).display().to_string())?);
        }
        let own_files = workload.sources.iter().chain(&workload.c_libraries).map(|file| race.suite.join(file));
        let inputs = own_files.chain(jars.iter().map(PathBuf::from)).chain([race.jdk.join("release")]);
        let digests: Vec<_> = inputs.map(|file| digest(&file)).collect::<Result<_>>()?;
        let identity = format!("{:?}", (digests, &workload.jdk_sources, &workload.prepare, workload.via));
        let folder = race.builds.join(format!("{:016x}", xxhash_rust::xxh3::xxh3_64(identity.as_bytes())));
        if !workload.sources.is_empty() {
            jars.insert(0, folder.join("driver.jar").display().to_string());
        }
        let mut build = Self { race, folder, jars };
        if !build.folder.join("built").exists() {
            build.make(workload)?;
        }
        build.jars.extend(build.expand(&generated)?);
        Ok(build)
    }

    /// Fills in `{suite}` and `{build}`. An argument with one of them and a `*` is a glob.
    pub fn expand(&self, args: &[String]) -> Result<Vec<String>> {
        let (suite, build) = (self.race.suite.display().to_string(), self.folder.display().to_string());
        let fill = |arg: &str, suite: &str, build: &str| arg.replace("{suite}", suite).replace("{build}", build);
        let mut expanded = Vec::new();
        for arg in args {
            if arg.contains('{') && arg.contains('*') {
                expanded.extend(matching(&fill(arg, &glob::Pattern::escape(&suite), &glob::Pattern::escape(&build)))?);
            } else {
                expanded.push(fill(arg, &suite, &build));
            }
        }
        Ok(expanded)
    }

    fn tool(&self, name: &str, folder: &Path) -> Command {
        let mut command = Command::new(self.race.jdk.join("bin").join(name));
        command.current_dir(folder);
        command
    }

    fn compile_c(&self, source: &Path, flags: &[&str]) -> Result<()> {
        let headers = ["include", "include/linux"].map(|folder| format!("-I{}", self.race.jdk.join(folder).display()));
        output_of(Command::new("cc").arg("-O2").args(headers).arg(source).args(flags).current_dir(&self.folder))
            .map(drop)
    }

    fn make(&self, workload: &Workload) -> Result<()> {
        let Self { race, folder, jars } = self;
        fs::create_dir_all(folder)?;
        if !workload.jdk_sources.is_empty() {
            output_of(
                self.tool("jar", folder).arg("xf").arg(race.jdk.join("lib/src.zip")).args(&workload.jdk_sources),
            )?;
        }
        if !workload.sources.is_empty() {
            let sources = workload.sources.iter().map(|source| race.suite.join(source));
            output_of(
                self.tool("javac", folder).args(["-proc:none", "-d", "classes"]).args(class_path(jars)).args(sources),
            )?;
            output_of(self.tool("jar", folder).args(["cf", "driver.jar", "-C", "classes", "."]))?;
        }
        for source in &workload.c_libraries {
            let library = format!("lib{}.so", source.trim_end_matches(".c"));
            self.compile_c(&race.suite.join(source), &["-shared", "-fPIC", "-o", &library])?;
        }
        if workload.via == Via::Libjvm {
            self.compile_c(&project().join("benchmarks/embedder.c"), &["-ldl", "-o", "embedder"])?;
        }
        if !workload.prepare.is_empty() {
            output_of(self.tool("java", folder).args(class_path(jars)).args(self.expand(&workload.prepare)?))?;
        }
        Ok(fs::write(folder.join("built"), "")?)
    }

    /// Which of the jars holds this class.
    pub fn jar_with(&self, class: &str) -> Result<usize> {
        for (index, jar) in self.jars.iter().enumerate() {
            if !output_of(self.tool("jar", &self.folder).args(["tf", jar, &format!("{class}.class")]))?.is_empty() {
                return Ok(index);
            }
        }
        anyhow::bail!("no jar holds {class}")
    }

    /// Changes a class's bytes but not what it does: it gets another source file's name.
    pub fn edit(&self, jar: &str, class: &str) -> Result<()> {
        let (folder, entry) = (tempfile::tempdir_in(&self.race.scratch)?, format!("{class}.class"));
        output_of(self.tool("jar", folder.path()).args(["xf", jar, &entry]))?;
        let source = format!("{}.java", class.rsplit('/').next().unwrap_or(class));
        let mut bytes = fs::read(folder.path().join(&entry))?;
        let start = bytes.windows(source.len()).position(|window| window == source.as_bytes());
        let end = start.with_context(|| format!("{class} does not name its source file"))? + source.len();
        bytes[end - 4..end].copy_from_slice(b"edit");
        fs::write(folder.path().join(&entry), bytes)?;
        output_of(self.tool("jar", folder.path()).args(["uf", jar, &entry])).map(drop)
    }
}

pub fn class_path(jars: &[String]) -> Vec<String> {
    if jars.is_empty() { Vec::new() } else { vec!["-cp".into(), jars.join(":")] }
}

//! Builds the Java programs once, and runs processes with a time limit.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::LazyLock;
use std::thread;
use std::time::{Duration, Instant};

pub const DEWAR: &str = env!("CARGO_BIN_EXE_dewar");
const SOURCES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/java");
const SUPPLIED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../java");
const TIME_LIMIT: Duration = Duration::from_secs(120);

pub static JDK: LazyLock<PathBuf> = LazyLock::new(|| run(dewar().arg("--jdk-home")).success().trim_end().into());

/// Holds `classes/`, `modules/`, `cache/` and `libnatives.so`.
pub static BUILT: LazyLock<PathBuf> = LazyLock::new(build);

pub fn classes() -> PathBuf {
    BUILT.join("classes")
}

/// A run that finds no cache and leaves none.
pub fn dewar() -> Command {
    dewar_with_cache(Path::new("/dev/null"))
}

pub fn dewar_with_cache(folder: &Path) -> Command {
    let mut command = clean(DEWAR.as_ref());
    command.env("DEWAR_CACHE_DIR", folder);
    command
}

/// One of the JDK's own programs, on HotSpot.
pub fn tool(name: &str) -> Command {
    clean(&JDK.join("bin").join(name))
}

/// A command that the caller's environment does not change.
pub fn clean(program: &Path) -> Command {
    let mut command = Command::new(program);
    for variable in ["CLASSPATH", "JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS"] {
        command.env_remove(variable);
    }
    command.env("LC_ALL", "C.UTF-8");
    command
}

pub struct Finished {
    command: String,
    /// `None` if the time ran out.
    status: Option<ExitStatus>,
    pub stdout: String,
    pub stderr: String,
}

pub fn run(command: &mut Command) -> Finished {
    // Files, unlike pipes, need no threads to drain them.
    let [stdout, stderr] = [(); 2].map(|()| tempfile::NamedTempFile::new().unwrap());
    command.stdin(Stdio::null()).stdout(stdout.reopen().unwrap()).stderr(stderr.reopen().unwrap());
    let mut child = command.spawn().unwrap_or_else(|error| panic!("cannot start {command:?}: {error}"));
    let started = Instant::now();
    let mut status = None;
    while status.is_none() && started.elapsed() < TIME_LIMIT {
        thread::sleep(Duration::from_millis(2));
        status = child.try_wait().unwrap();
    }
    child.kill().and_then(|()| child.wait()).unwrap();
    let [stdout, stderr] = [stdout, stderr].map(|file| String::from_utf8_lossy(&fs::read(file).unwrap()).into_owned());
    let words: Vec<_> =
        [command.get_program()].into_iter().chain(command.get_args()).map(|w| w.to_string_lossy()).collect();
    Finished { command: words.join(" "), status, stdout, stderr }
}

impl Finished {
    #[track_caller]
    fn require(&self, holds: bool, expectation: &str) -> &Finished {
        let Finished { command, stdout, stderr, .. } = self;
        let status = self.status.map_or("timed out".into(), |status| status.to_string());
        assert!(holds, "expected {expectation}\n$ {command}\n{status}\n--- stdout\n{stdout}--- stderr\n{stderr}");
        self
    }

    /// `None` if a signal or the time limit ended it.
    pub fn code(&self) -> Option<i32> {
        self.status.and_then(|status| status.code())
    }

    #[track_caller]
    pub fn exits(&self, code: i32) -> &Finished {
        self.require(self.code() == Some(code), &format!("exit status {code}"))
    }

    /// What a run that must succeed printed.
    #[track_caller]
    pub fn success(&self) -> &str {
        &self.exits(0).stdout
    }

    #[track_caller]
    pub fn prints(&self, lines: &[&str]) -> &Finished {
        self.require(self.stdout.lines().eq(lines.iter().copied()), &format!("the lines {lines:?}"))
    }

    #[track_caller]
    pub fn mentions(&self, part: &str) -> &Finished {
        self.require(self.stdout.contains(part), &format!("{part:?} on standard output"))
    }

    #[track_caller]
    pub fn reports(&self, part: &str) -> &Finished {
        self.require(self.stderr.contains(part), &format!("{part:?} on standard error"))
    }

    #[track_caller]
    pub fn reports_nothing(&self) -> &Finished {
        self.require(self.stderr.is_empty(), "nothing on standard error")
    }
}

fn files_under(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<PathBuf> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths.into_iter().flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] }).collect()
}

fn build() -> PathBuf {
    let sources = files_under(SOURCES.as_ref());
    let mut hasher = DefaultHasher::new();
    JDK.hash(&mut hasher);
    sources.iter().for_each(|source| (source, fs::read(source).unwrap()).hash(&mut hasher));
    let stamp = hasher.finish().to_string();

    // Some test runners give each test a process of its own.
    let built = Path::new(env!("CARGO_TARGET_TMPDIR")).join("java");
    let lock = File::create(built.with_extension("lock")).unwrap();
    lock.lock().unwrap();
    if fs::read_to_string(built.join("stamp")).ok().as_ref() != Some(&stamp) {
        if built.exists() {
            fs::remove_dir_all(&built).unwrap();
        }
        compile(&sources, &built);
        fs::write(built.join("stamp"), stamp).unwrap();
    }
    built
}

fn compile(sources: &[PathBuf], built: &Path) {
    let modules = Path::new(SOURCES).join("modules");
    let cache = Path::new(SOURCES).join("cache");
    let is_apart = |path: &Path| path.starts_with(&modules) || path.starts_with(&cache);
    let programs = sources.iter().filter(|path| path.extension() == Some("java".as_ref()) && !is_apart(path));
    let javac = |output: &str| {
        let mut javac = tool("javac");
        javac.args(["-Xlint:all", "-Werror", "-g", "-parameters", "-d"]).arg(built.join(output));
        javac
    };
    let options = ["--add-exports=java.base/jdk.internal.misc=ALL-UNNAMED", "-implicit:none", "-sourcepath", SUPPLIED];
    run(javac("classes").arg("--add-exports=java.base/jdk.internal.vm=ALL-UNNAMED").args(options).args(programs))
        .success();
    run(javac("modules").args(["--module", "app,greeting", "--module-source-path"]).arg(&modules)).success();
    run(javac("cache/original").args(files_under(&cache.join("original")))).success();
    let original = built.join("cache/original");
    run(javac("cache/edited").arg("-cp").arg(original).args(files_under(&cache.join("edited")))).success();

    let mut cc = Command::new("cc");
    cc.args(["-shared", "-fPIC", "-pthread", "-O2", "-Wall", "-Wextra", "-Wno-unused-parameter", "-Werror"]);
    cc.arg("-I").arg(JDK.join("include")).arg("-I").arg(JDK.join("include/linux"));
    cc.args(
        ["natives.c", "native_edges.c", "foreign.c", "faults.c", "unloading.c"]
            .map(|file| Path::new(SOURCES).join(file)),
    );
    run(cc.arg("-o").arg(built.join("libnatives.so"))).success();
}

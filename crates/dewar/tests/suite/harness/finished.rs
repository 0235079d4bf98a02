//! Runs a process with a time limit, and checks how it ended.

use std::fs;
use std::process::{Command, ExitStatus, Stdio};
use std::thread;
use std::time::{Duration, Instant};

const TIME_LIMIT: Duration = Duration::from_secs(120);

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

//! The cache, as users meet it. The programs are in `tests/java/cache`.

mod boot_image;
mod changes;
mod manners;
mod mishaps;
mod reuse;
mod secrets;

use std::collections::BTreeMap;
use std::fs::{self, DirBuilder, Permissions};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::thread;
use std::time::Duration;

use crate::harness::{BUILT, Finished, dewar_with_cache, run, tool};

/// Enough for everything to be saved, generated classes included.
const WARMING_RUNS: usize = 3;
const PROGRAM: &str = "-cp classes Remembered";
/// In the log of a run of [`PROGRAM`] that uses saved code.
const OPTIMIZED_HIT: &str = "hit: optimized int Remembered.lambda$";

/// What HotSpot prints for [`PROGRAM`].
static EXPECTED: LazyLock<String> = LazyLock::new(|| Site::new().on_hotspot(PROGRAM, &[]));

static WARM_FILES: LazyLock<Files> = LazyLock::new(|| {
    let site = Site::new();
    site.warm_up(PROGRAM);
    site.run(&format!("-Xlog:cache {PROGRAM}")).reports(OPTIMIZED_HIT);
    site.cache_files()
});

type Files = BTreeMap<PathBuf, Vec<u8>>;
type Variables<'a> = &'a [(&'a str, &'a str)];

/// A working folder with the program in `classes` and a cache of its own in `cache`.
struct Site {
    root: tempfile::TempDir,
}

impl Site {
    fn new() -> Site {
        let site = Site { root: tempfile::tempdir().unwrap() };
        write_files(&site.path("classes"), &read_files(&BUILT.join("cache/original")));
        site
    }

    /// With a cache that [`PROGRAM`] has warmed.
    fn warm() -> Site {
        let site = Site::new();
        write_files(&site.path("cache"), &WARM_FILES);
        site
    }

    fn path(&self, name: &str) -> PathBuf {
        self.root.path().join("site").join(name)
    }

    fn cache_files(&self) -> Files {
        read_files(&self.path("cache"))
    }

    /// Replaces a class with its edited version.
    fn edit(&self, class: &str) {
        let file = format!("{class}.class");
        fs::write(self.path("classes").join(&file), fs::read(BUILT.join("cache/edited").join(file)).unwrap()).unwrap();
    }

    /// Puts the classes in `app.jar`, which keeps its inode if it exists.
    fn pack(&self) {
        let arguments = "-J-XX:TieredStopAtLevel=1 c0fe new.jar Remembered -C classes .";
        run(tool("jar").current_dir(self.path("")).args(arguments.split(' '))).success();
        fs::copy(self.path("new.jar"), self.path("app.jar")).unwrap();
    }

    fn command(&self, line: &str) -> Command {
        let mut command = dewar_with_cache(&self.path("cache"));
        command.current_dir(self.path("")).arg("-XX:+WaitForCache").args(line.split_whitespace());
        command
    }

    fn run(&self, line: &str) -> Finished {
        run(&mut self.command(line))
    }

    fn on_hotspot(&self, line: &str, variables: Variables) -> String {
        let mut java = tool("java");
        java.current_dir(self.path("")).args(line.split_whitespace()).envs(variables.iter().copied());
        run(&mut java).success().into()
    }

    /// Gives what the program prints.
    fn warm_up(&self, line: &str) -> String {
        let expected = self.on_hotspot(line, &[]);
        (0..WARMING_RUNS).for_each(|_| assert_eq!(self.run(line).success(), expected));
        assert!(!self.cache_files().is_empty());
        expected
    }
}

#[track_caller]
fn assert_right(finished: Finished) {
    assert_eq!(finished.reports_nothing().success(), *EXPECTED);
}

/// The hash of a file that has only just changed is not remembered.
fn let_files_settle() {
    thread::sleep(Duration::from_millis(600));
}

fn read_files(folder: &Path) -> Files {
    let files = fs::read_dir(folder).into_iter().flatten().map(Result::unwrap);
    files.map(|file| (file.file_name().into(), fs::read(file.path()).unwrap())).collect()
}

fn write_files(folder: &Path, files: &Files) {
    DirBuilder::new().recursive(true).mode(0o755).create(folder).unwrap();
    for (name, bytes) in files {
        fs::write(folder.join(name), bytes).unwrap();
        set_mode(&folder.join(name), 0o644);
    }
}

fn set_mode(path: &Path, mode: u32) {
    fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
}

/// Whether a test may have mounts and process ids of its own. Many containers forbid it.
fn has_namespaces() -> bool {
    let allowed = Command::new("unshare").args(["-rmpf", "true"]).output().is_ok_and(|output| output.status.success());
    if !allowed {
        eprintln!("skipped: this test needs unshare and user namespaces");
    }
    allowed
}

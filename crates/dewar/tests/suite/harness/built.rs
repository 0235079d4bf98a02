//! Builds the Java and C programs, once for each state of their sources.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use super::commands::{JDK, tool};
use super::finished::run;

pub const SOURCES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/java");
const SUPPLIED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../java");

/// Holds `classes/`, `modules/`, `cache/` and `libnatives.so`.
pub static BUILT: LazyLock<PathBuf> = LazyLock::new(build);

pub fn classes() -> PathBuf {
    BUILT.join("classes")
}

/// The C compiler, in the folder of the sources.
pub fn cc() -> Command {
    let mut cc = Command::new("cc");
    cc.current_dir(SOURCES).args(["-pthread", "-Wall", "-Wextra", "-Wno-unused-parameter", "-Werror"]);
    cc.arg("-I").arg(JDK.join("include")).arg("-I").arg(JDK.join("include/linux"));
    cc
}

/// A further folder in [`BUILT`], which `make` fills if no earlier test has.
pub fn built_once(name: &str, make: impl FnOnce(&Path)) -> PathBuf {
    let folder = BUILT.join(name);
    make_unless_stamped(&folder, "made", make);
    folder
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
    let built = Path::new(env!("CARGO_TARGET_TMPDIR")).join("java");
    make_unless_stamped(&built, &hasher.finish().to_string(), |built| compile(&sources, built));
    built
}

fn make_unless_stamped(folder: &Path, stamp: &str, make: impl FnOnce(&Path)) {
    // Some test runners give each test a process of its own.
    let lock = File::create(folder.with_extension("lock")).unwrap();
    lock.lock().unwrap();
    if !fs::read_to_string(folder.join("stamp")).is_ok_and(|found| found == stamp) {
        if folder.exists() {
            fs::remove_dir_all(folder).unwrap();
        }
        fs::create_dir(folder).unwrap();
        make(folder);
        fs::write(folder.join("stamp"), stamp).unwrap();
    }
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

    let natives = ["natives.c", "native_edges.c", "foreign.c", "faults.c", "unloading.c"];
    run(cc().args(["-shared", "-fPIC", "-O2"]).args(natives).arg("-o").arg(built.join("libnatives.so"))).success();
}

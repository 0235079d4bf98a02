//! Finds a JDK 25 by reading `release` files, without starting a process.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::{env, fs};

use crate::error::{Error, Result};
use crate::{Environment, home};

const FEATURE_RELEASE: &str = "25";

/// Folders that hold JDKs: the system's, and then those under the user's home.
const SYSTEM_FOLDERS: [&str; 5] = ["/usr/lib/jvm", "/usr/lib64/jvm", "/usr/java", "/opt/java", "/opt"];
const HOME_FOLDERS: [&str; 5] =
    [".sdkman/candidates/java", ".jdks", ".gradle/jdks", ".asdf/installs/java", ".local/share/mise/installs/java"];

/// Where a conda prefix keeps its JDK.
const CONDA_JDK: &str = "lib/jvm";

#[derive(Debug, PartialEq)]
pub struct Jdk {
    pub home: PathBuf,
    /// Where programs are told that it is: `home`, or a made home over it.
    pub java_home: PathBuf,
    /// Such as `25.0.3+9-LTS`.
    pub version: String,
}

pub fn find_jdk(environment: Environment) -> Result<Jdk> {
    search(environment, &SYSTEM_FOLDERS)
}

pub fn jdk_of_made_home(home: &Path) -> Result<Jdk> {
    inspect(home).map_err(|problem| Error::StaleHome { home: home.into(), problem })
}

/// For `libjvm.so`: the JDK or made home in whose `lib/<folder>` it lies, or else the one that the executable would use.
pub fn jdk_of_library(library: &Path, environment: Environment) -> Result<Jdk> {
    let library = library.canonicalize().unwrap_or_default();
    let Some(home) = library.ancestors().nth(3) else { return find_jdk(environment) };
    match home::jdk_under(home) {
        Some(_) => Ok(Jdk { java_home: home.into(), ..jdk_of_made_home(home)? }),
        None => inspect(home).or_else(|_| find_jdk(environment)),
    }
}

fn search(environment: Environment, system_folders: &[&str]) -> Result<Jdk> {
    let variable = |name| environment(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    if let Some(home) = variable("DEWAR_JDK") {
        return inspect(&home).map_err(|problem| Error::WrongJdk { home, problem });
    }

    let user_home = variable("HOME");
    let path = environment("PATH").unwrap_or_default();
    let on_path = env::split_paths(&path).filter_map(|folder| home_of_launcher(&folder.join("java"))).take(1);
    // `scripts/setup.sh` makes a conda prefix here.
    let data = variable("XDG_DATA_HOME").or_else(|| Some(user_home.as_ref()?.join(".local/share")));
    let conda_prefixes = variable("CONDA_PREFIX").into_iter().chain(data.map(|data| data.join("dewar/jdk")));
    let home_folders = user_home.iter().flat_map(|home| HOME_FOLDERS.map(|folder| home.join(folder)));
    let folders = system_folders.iter().map(PathBuf::from).chain(home_folders);

    (variable("JAVA_HOME").into_iter())
        .chain(on_path)
        .chain(conda_prefixes.map(|prefix| prefix.join(CONDA_JDK)))
        .chain(folders.flat_map(|folder| children(&folder)))
        .find_map(|home| inspect(&home).ok())
        .ok_or(Error::NoJdk)
}

fn home_of_launcher(java: &Path) -> Option<PathBuf> {
    // Resolving costs a system call for each component, and most folders on the path have no `java`.
    let resolved = java.exists().then(|| java.canonicalize().ok())??;
    Some(resolved.parent()?.parent()?.to_owned())
}

/// In a fixed order, with the likely names first.
fn children(folder: &Path) -> Vec<PathBuf> {
    let mut names: Vec<_> = fs::read_dir(folder).into_iter().flatten().flatten().map(|file| file.file_name()).collect();
    names.sort_by(|a, b| b.cmp(a));
    names.sort_by_key(|name| !name.to_string_lossy().contains(FEATURE_RELEASE));
    names.into_iter().map(|name| folder.join(name)).collect()
}

/// The error says what `home` is instead.
fn inspect(home: &Path) -> Result<Jdk, String> {
    let home = &home::jdk_under(home).unwrap_or_else(|| home.into());
    let not_a_jdk = |error| format!("is not a JDK (its release file: {error})");
    let release = fs::read(home.join("release")).map_err(not_a_jdk)?;
    let release = String::from_utf8_lossy(&release);
    let field = |key| release.lines().find_map(|line| line.strip_prefix(key)).map(|value| value.trim_matches('"'));
    let version = field("JAVA_RUNTIME_VERSION=").or_else(|| field("JAVA_VERSION=")).unwrap_or("of no known version");
    if version.split(['.', '+', '-']).next() != Some(FEATURE_RELEASE) {
        return Err(format!("is a JDK {version}; Dewar needs a JDK {FEATURE_RELEASE}"));
    }
    if !home.join("lib/modules").is_file() {
        return Err("has no class library (lib/modules)".into());
    }
    if field("LIBC=").map_or_else(|| launcher_needs_musl(home), |library| library == "musl") {
        return Err("is built for musl (as on Alpine); Dewar needs a JDK built for glibc".into());
    }
    let home = home.canonicalize().map_err(not_a_jdk)?;
    Ok(Jdk { java_home: home.clone(), home, version: version.into() })
}

/// A linked image's `release` does not name the C library, but the start of its launcher names the dynamic linker.
fn launcher_needs_musl(home: &Path) -> bool {
    let mut start = [0; 2048];
    let _ = fs::File::open(home.join("bin/java")).and_then(|mut launcher| launcher.read(&mut start));
    start.split(|&byte| byte == b'/').any(|name| name.starts_with(b"ld-musl-"))
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    /// A folder that stands for a machine's file system.
    struct Machine(tempfile::TempDir);

    impl Machine {
        fn with_jdks(jdks: &[(&str, &str)]) -> Machine {
            let root = tempfile::tempdir().unwrap();
            for (home, version) in jdks {
                let home = root.path().join(home);
                for file in ["lib/modules", "bin/java"].map(|file| home.join(file)) {
                    fs::create_dir_all(file.parent().unwrap()).unwrap();
                    fs::write(file, "").unwrap();
                }
                fs::write(home.join("release"), format!("IMPLEMENTOR=\"x\"\nJAVA_VERSION=\"{version}\"\n")).unwrap();
            }
            Machine(root)
        }

        /// The JDK that is found, or the error. All paths are relative to the root.
        fn find(&self, variables: &[(&str, &str)]) -> String {
            let root = self.0.path().canonicalize().unwrap();
            let environment =
                |name: &str| variables.iter().find(|(key, _)| *key == name).map(|(_, path)| root.join(path).into());
            match search(&environment, &[root.join("jvm").to_str().unwrap()]) {
                Ok(jdk) => jdk.home.strip_prefix(root).unwrap().display().to_string(),
                Err(error) => error.to_string(),
            }
        }
    }

    #[test]
    fn dewar_jdk_wins_and_must_be_right() {
        let machine = Machine::with_jdks(&[("a", "25"), ("b", "25.0.1"), ("old", "21.0.2")]);
        assert_eq!(machine.find(&[("DEWAR_JDK", "a"), ("JAVA_HOME", "b")]), "a");
        assert!(machine.find(&[("DEWAR_JDK", "old"), ("JAVA_HOME", "b")]).contains("is a JDK 21.0.2"));
        assert!(machine.find(&[("DEWAR_JDK", "absent")]).contains("is not a JDK"));
    }

    #[test]
    fn a_jdk_for_musl_is_refused() {
        let machine = Machine::with_jdks(&[("full", "25"), ("linked", "25")]);
        fs::write(machine.0.path().join("full/release"), "JAVA_VERSION=\"25\"\nLIBC=\"musl\"\n").unwrap();
        fs::write(machine.0.path().join("linked/bin/java"), "\x7fELF\0/lib/ld-musl-x86_64.so.1\0").unwrap();
        for home in ["full", "linked"] {
            assert!(machine.find(&[("DEWAR_JDK", home)]).contains("is built for musl"));
            assert!(machine.find(&[("JAVA_HOME", home)]).contains("not musl"));
        }
    }

    #[test]
    fn java_home_counts_only_if_it_is_25() {
        let machine = Machine::with_jdks(&[("a", "25"), ("old", "17"), ("jvm/z", "250"), ("jvm/default", "25-ea")]);
        assert_eq!(machine.find(&[("JAVA_HOME", "a")]), "a");
        assert_eq!(machine.find(&[("JAVA_HOME", "old"), ("PATH", "old/bin")]), "jvm/default");
    }

    #[test]
    fn java_on_the_path_leads_to_its_home() {
        let machine = Machine::with_jdks(&[("somewhere/jdk", "25"), ("jvm/other", "25")]);
        symlink("somewhere/jdk/bin/java", machine.0.path().join("java")).unwrap();
        assert_eq!(machine.find(&[("PATH", ".")]), "somewhere/jdk");
    }

    #[test]
    fn the_users_own_folders_are_searched() {
        for home in ["me/.sdkman/candidates/java/25-tem", "me/.local/share/dewar/jdk/lib/jvm", "conda/lib/jvm"] {
            assert_eq!(Machine::with_jdks(&[(home, "25")]).find(&[("HOME", "me"), ("CONDA_PREFIX", "conda")]), home);
        }
    }

    #[test]
    fn no_jdk_is_an_error_that_says_what_to_do() {
        assert!(Machine::with_jdks(&[("jvm/old", "17")]).find(&[]).contains("set DEWAR_JDK"));
    }
}

//! A `JAVA_HOME` whose launchers are Dewar, and whose other files are links into a JDK.
//!
//! ```text
//! .dewar-home/jdk        a link to the JDK
//! .dewar-home/dewar      a copy of the executable
//! .dewar-home/library    a copy of libjvm.so, if there is one
//! .dewar-home/*_jvmci.so a copy of the optimizer for `--hotspot`, if there is one
//! bin/*                  hard links to the executable, so that resolving a launcher's path keeps its name and its home
//! lib/server/libjvm.so   a hard link to the library
//! lib/*, and the rest    links to the JDK's files of the same names
//! ```
//!
//! The first three tell Dewar's files from anyone else's, so there is no list that could fall out of step.

use std::ffi::OsString;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use crate::error::{Error, Result};
use crate::tools;

const RECORDS: &str = ".dewar-home";
const JDK_LINK: &str = ".dewar-home/jdk";
const EXECUTABLE: &str = ".dewar-home/dewar";
const LIBRARY: &str = ".dewar-home/library";
const PLUG_IN: &str = ".dewar-home/libdewar_jvmci.so";
/// Where each of those is prepared, before it is renamed into place.
const DRAFT: &str = ".dewar-home/draft";

const FOLDERS: [&str; 4] = [RECORDS, "bin", "lib", "lib/server"];
const LIBJVM: &str = "lib/server/libjvm.so";

/// Where else a JDK keeps HotSpot. A program that embeds a VM must not be handed that one unawares.
const HOTSPOT_FOLDERS: [&str; 2] = ["lib/client", "lib/minimal"];

/// The JDK that `home` was made over, if Dewar made it.
pub(crate) fn jdk_under(home: &Path) -> Option<PathBuf> {
    fs::read_link(home.join(JDK_LINK)).ok()
}

/// The made home that has `executable` among its launchers.
pub fn around(executable: &Path) -> Option<&Path> {
    let home = executable.parent()?.parent()?;
    (tools::is_launcher(executable.file_name()?) && jdk_under(home).is_some()).then_some(home)
}

/// Where the libraries that go with an executable are: beside it, or in its made home. Either may be missing.
pub struct Libraries {
    pub libjvm: PathBuf,
    /// The optimizer as HotSpot loads it.
    pub plug_in: PathBuf,
}

impl Libraries {
    pub fn of(executable: &Path) -> Libraries {
        match around(executable) {
            Some(home) => Libraries { libjvm: home.join(LIBRARY), plug_in: home.join(PLUG_IN) },
            None => Libraries {
                libjvm: executable.with_file_name("libjvm.so"),
                plug_in: executable.with_file_name("libdewar_jvmci.so"),
            },
        }
    }
}

/// Makes the home, or brings it up to date. If someone else's file is in the way, nothing is changed.
pub fn make(home: &Path, jdk: &Path, libraries: &Libraries) -> Result<()> {
    let failed = |error| Error::CannotMakeHome(home.into(), error);
    let mut wanted = wanted_entries(jdk).map_err(failed)?;
    wanted.extend(libraries.libjvm.is_file().then(|| LIBJVM.into()));
    let made = made_entries(home).map_err(failed)?;

    let is_adoptable = |folder: &str| match fs::symlink_metadata(home.join(folder)) {
        Ok(metadata) if folder == RECORDS && jdk_under(home).is_none() => {
            metadata.is_dir() && names_in(&home.join(folder)).is_ok_and(|names| names.is_empty())
        }
        Ok(metadata) => metadata.is_dir(),
        Err(_) => true,
    };
    let is_taken = |entry: &&PathBuf| !made.contains(entry) && home.join(entry).symlink_metadata().is_ok();
    let obstacle = FOLDERS.into_iter().find(|folder| !is_adoptable(folder)).map(Path::new);
    match obstacle.or_else(|| wanted.iter().find(is_taken).map(PathBuf::as_path)) {
        Some(entry) => Err(Error::InTheWay(home.join(entry))),
        None => replace(home, jdk, libraries, &made, &wanted).map_err(failed),
    }
}

/// The steps are ordered so that what an interrupted run leaves behind is still recognized as Dewar's.
fn replace(home: &Path, jdk: &Path, libraries: &Libraries, old: &[PathBuf], new: &[PathBuf]) -> io::Result<()> {
    FOLDERS.iter().try_for_each(|folder| fs::create_dir_all(home.join(folder)))?;
    let [link, executable, draft] = [JDK_LINK, EXECUTABLE, DRAFT].map(|entry| home.join(entry));
    if jdk_under(home).is_none() {
        symlink(jdk, &link)?;
    }
    if draft.symlink_metadata().is_ok() {
        fs::remove_file(&draft)?;
    }
    fs::copy(env::current_exe()?, &draft)?;
    old.iter().try_for_each(|entry| fs::remove_file(home.join(entry)))?;
    fs::rename(&draft, &executable)?;
    for (library, copy) in [(&libraries.libjvm, home.join(LIBRARY)), (&libraries.plug_in, home.join(PLUG_IN))] {
        if library.is_file() {
            fs::copy(library, &draft).and_then(|_| fs::rename(&draft, copy))?;
        } else if copy.exists() {
            // It went with another build.
            fs::remove_file(copy)?;
        }
    }
    symlink(jdk, &draft).and_then(|()| fs::rename(&draft, &link))?;
    new.iter().try_for_each(|entry| match entry.starts_with("bin") {
        true => fs::hard_link(&executable, home.join(entry)),
        false if entry == Path::new(LIBJVM) => fs::hard_link(home.join(LIBRARY), home.join(entry)),
        false => symlink(jdk.join(entry), home.join(entry)),
    })
}

fn wanted_entries(jdk: &Path) -> io::Result<Vec<PathBuf>> {
    let mut entries = entries(jdk)?;
    entries.retain(|entry| match entry.strip_prefix("bin") {
        Ok(name) => name != "java" && tools::is_launcher(name.as_os_str()),
        Err(_) => !HOTSPOT_FOLDERS.iter().any(|folder| entry == Path::new(folder)),
    });
    // An image may have been linked without launchers.
    entries.push("bin/java".into());
    Ok(entries)
}

/// What an earlier run made, and nobody has replaced since.
fn made_entries(home: &Path) -> io::Result<Vec<PathBuf>> {
    let Some(jdk) = jdk_under(home) else { return Ok(Vec::new()) };
    let mut entries = entries(home)?;
    entries.retain(|entry| match entry.strip_prefix("bin") {
        Ok(name) => {
            tools::is_launcher(name.as_os_str()) && is_copy(&home.join(entry), &home.join(EXECUTABLE)).unwrap_or(false)
        }
        Err(_) => fs::read_link(home.join(entry)).is_ok_and(|target| target == jdk.join(entry)),
    });
    entries.extend(is_copy(&home.join(LIBJVM), &home.join(LIBRARY)).unwrap_or(false).then(|| LIBJVM.into()));
    Ok(entries)
}

/// Copying a home may turn its hard links into separate files.
fn is_copy(file: &Path, original: &Path) -> io::Result<bool> {
    let (ours, theirs) = (original.symlink_metadata()?, file.symlink_metadata()?);
    let is_same_file = (ours.dev(), ours.ino()) == (theirs.dev(), theirs.ino());
    Ok(is_same_file || ours.len() == theirs.len() && fs::read(file)? == fs::read(original)?)
}

/// What is in `root`, its `bin` and its `lib`, as relative paths.
fn entries(root: &Path) -> io::Result<Vec<PathBuf>> {
    let mut entries = Vec::new();
    for folder in ["", "bin", "lib"].map(Path::new) {
        entries.extend(names_in(&root.join(folder))?.iter().map(|name| folder.join(name)));
    }
    entries.retain(|entry| !FOLDERS.iter().any(|folder| entry == Path::new(folder)));
    Ok(entries)
}

fn names_in(folder: &Path) -> io::Result<Vec<OsString>> {
    match fs::read_dir(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
        listing => listing?.map(|entry| Ok(entry?.file_name())).collect(),
    }
}

//! The project's folders, and the executable that it builds.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::process::output_of;

pub fn project() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).expect("the crate is in crates/")
}

pub fn target_folder() -> PathBuf {
    project().join(std::env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into()))
}

/// Returns the folder that holds the executable and its libraries.
pub fn build_release() -> Result<PathBuf> {
    // The project's own tools take as long again to link.
    let status = cargo().args(["build", "--release", "--lib", "--bin=dewar"]).status()?;
    ensure!(status.success(), "the release build failed");
    Ok(target_folder().join("release"))
}

pub fn cargo() -> Command {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(project());
    cargo
}

/// The executable that the user has named, or else a release build.
pub fn vm_under_test(named: Option<&Path>) -> Result<PathBuf> {
    match named {
        Some(vm) => vm.canonicalize().with_context(|| format!("cannot find {}", vm.display())),
        None => Ok(build_release()?.join("dewar")),
    }
}

pub fn jdk_of(vm: &Path) -> Result<PathBuf> {
    Ok(output_of(Command::new(vm).arg("--jdk-home"))?.trim_end_matches('\n').into())
}

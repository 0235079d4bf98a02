//! The release archive: the executable with its libraries beside it, the manual, and every licence that they come under.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use crate::process::output_of;
use crate::workspace::{build_release, cargo, jdk_of, project, target_folder};

const TARGET: &str = "x86_64-unknown-linux-gnu";
const DOCUMENTS: [&str; 5] = ["README.md", "LICENSE-APACHE", "LICENSE-MIT", "docs", "examples"];

#[derive(Deserialize)]
struct Metadata {
    packages: Vec<Package>,
}

#[derive(Deserialize)]
struct Package {
    name: String,
    version: String,
    /// `None` for the project's own.
    source: Option<String>,
    license: Option<String>,
    authors: Vec<String>,
    manifest_path: PathBuf,
    targets: Vec<Target>,
}

#[derive(Deserialize)]
struct Target {
    name: String,
    kind: Vec<String>,
    src_path: PathBuf,
}

impl Package {
    /// The file that it adds to the archive, if it does.
    fn product(&self) -> Option<String> {
        let library = self.targets.iter().find(|target| target.kind.iter().any(|kind| kind == "cdylib"));
        match library {
            _ if self.source.is_some() => None,
            Some(library) => Some(format!("lib{}.so", library.name)),
            None => (self.name == "dewar").then(|| self.name.clone()),
        }
    }
}

pub fn run() -> Result<()> {
    let metadata = output_of(cargo().args(["metadata", "--format-version=1", "--filter-platform", TARGET]))?;
    let packages = serde_json::from_str::<Metadata>(&metadata)?.packages;
    let name = format!("dewar-{}-linux-x86_64", env!("CARGO_PKG_VERSION"));
    let staging = tempfile::tempdir()?;
    let folder = staging.path().join(&name);
    fs::create_dir(&folder)?;
    add_licences(&packages, &folder.join("licenses"))?;
    output_of(Command::new("cp").arg("-r").args(DOCUMENTS).arg(&folder).current_dir(project()))?;
    let built = build_release()?;
    for product in packages.iter().filter_map(Package::product) {
        fs::copy(built.join(&product), folder.join(&product)).with_context(|| format!("cannot copy {product}"))?;
    }

    let archive = target_folder().join(format!("{name}.tar.gz"));
    let mut tar = Command::new("tar");
    tar.args(["--sort=name", "--owner=0", "--group=0", "--numeric-owner", "--mode=u+w,go-w,a+rX", "-czf"]);
    output_of(tar.arg(&archive).arg(&name).current_dir(&staging))?;
    try_out(&archive)?;
    println!("{}", archive.display());
    Ok(())
}

/// A folder for each crate that is linked in, and one for Rust's own library.
fn add_licences(packages: &[Package], folder: &Path) -> Result<()> {
    let mut tree = cargo();
    tree.args(["tree", "--edges=normal,no-proc-macro", "--prefix=none", "--target", TARGET]);
    tree.args(packages.iter().filter(|own| own.product().is_some()).map(|own| format!("--package={}", own.name)));
    let tree = output_of(&mut tree)?;
    let linked: BTreeSet<Vec<&str>> = tree.lines().map(|line| line.split(' ').take(2).collect()).collect();

    let sysroot = output_of(Command::new("rustc").args(["--print", "sysroot"]).current_dir(project()))?;
    let rust = Path::new(sysroot.trim_end()).join("share/doc/rust");
    copy_into(&rust.join("COPYRIGHT-library.html"), &folder.join("rust"))?;
    for package in packages.iter().filter(|package| package.source.is_some()) {
        if linked.contains(&vec![&package.name[..], &format!("v{}", package.version)]) {
            add_licence(
                package,
                &rust.join("licenses"),
                &folder.join(format!("{}-{}", package.name, package.version)),
            )?;
        }
    }
    Ok(())
}

fn add_licence(package: &Package, standard_texts: &Path, folder: &Path) -> Result<()> {
    for file in fs::read_dir(package.manifest_path.with_file_name(""))? {
        let file = file?;
        let name = file.file_name().to_string_lossy().to_uppercase();
        if ["LICEN", "UNLICEN", "COPY", "NOTICE"].iter().any(|start| name.starts_with(start)) {
            copy_into(&file.path(), folder)?;
        }
    }
    if folder.exists() {
        return Ok(());
    }
    // Some crates are published without the text.
    let terms = package.license.as_ref().with_context(|| format!("{} names no licence", package.name))?;
    for licence in terms.split([' ', '(', ')']).filter(|word| !["", "OR", "AND", "WITH"].contains(word)) {
        copy_into(&standard_texts.join(format!("{licence}.txt")), folder)?;
    }
    let source = fs::read_to_string(&package.targets[0].src_path)?;
    let notices = source.lines().filter_map(|line| Some(&line[line.find("Copyright")?..]));
    let lines: Vec<&str> =
        [&terms[..]].into_iter().chain(notices).chain(package.authors.iter().map(String::as_str)).collect();
    Ok(fs::write(folder.join("NOTICE"), lines.join("\n") + "\n")?)
}

fn copy_into(file: &Path, folder: &Path) -> Result<()> {
    fs::create_dir_all(folder)?;
    let copied = fs::copy(file, folder.join(file.file_name().unwrap_or_default()));
    copied.map(drop).with_context(|| format!("cannot copy {}", file.display()))
}

/// Unpacks the archive elsewhere, and runs a program on a home made from it, through the executable and the library.
fn try_out(archive: &Path) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let run = |program: &Path, arguments: &[&str]| {
        output_of(Command::new(program).args(arguments).current_dir(&folder).env("DEWAR_CACHE_DIR", "/dev/null"))
    };
    output_of(Command::new("tar").args(["--strip-components=1", "-xf"]).arg(archive).current_dir(&folder))?;
    let dewar = folder.path().join("dewar");
    run(&dewar, &["--make-home", "home"])?;
    let java = jdk_of(&dewar)?.join("bin/java");
    for (launcher, option) in [(folder.path().join("home/bin/java"), "-server"), (java, "-XXaltjvm=home/lib/server")] {
        let output = run(&launcher, &[option, "examples/Queens.java", "8"])?;
        ensure!(output.contains("on Dewar") && output.contains("92 solutions"), "{launcher:?} printed:\n{output}");
    }
    Ok(())
}

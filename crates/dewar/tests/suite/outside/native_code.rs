//! Programs that reach native code through JNI, or that embed the VM.

use std::path::Path;
use std::process::Command;

use super::{jars, same_as_hotspot};
use crate::harness::run;

/// What a program prints, started by `java` with the words `before` it.
fn output_of(before: &str, options: &str, class: &str) -> String {
    same_as_hotspot("native-code", |desk| {
        desk.output(&format!("{before}java --enable-native-access=ALL-UNNAMED {options} {class}.java"))
    })
}

const DEBIAN_LIBRARIES: &str = "-Djava.library.path=/usr/lib/x86_64-linux-gnu/jni";

#[test]
#[ignore = "needs Debian's packages"]
fn sqlite_jdbc() {
    let output = output_of("", &format!("{DEBIAN_LIBRARIES} -cp {}", jars("sqlite-jdbc")), "Database");
    assert!(output.starts_with("50000 99994 😀 éfac") && output.contains("UNIQUE"), "{output}");
}

#[test]
#[ignore = "needs Debian's packages"]
fn jna() {
    let output = output_of("", &format!("{DEBIAN_LIBRARIES} -cp {}", jars("jna")), "CLibrary");
    assert_eq!(output, "42 words 2.50 2\nsorted true\nerrno 9\non another thread true\n48.0\n");
}

#[test]
#[ignore = "needs Debian's packages"]
fn headless_imaging_and_fonts() {
    assert!(output_of("", "-Djava.awt.headless=true", "Pictures").contains("gray.jpg"));
}

#[test]
#[ignore = "needs Debian's packages"]
fn a_swing_window() {
    assert!(output_of("xvfb-run --auto-servernum ", "-Djava.awt.headless=false", "Pictures").contains("window.png"));
}

#[test]
#[ignore = "needs Debian's packages"]
fn the_vector_api() {
    assert_eq!(output_of("", "--add-modules=jdk.incubator.vector", "Lanes").lines().count(), 4);
}

/// Debian's Python is not position-independent, so its heap lies among the addresses that the VM wants.
#[test]
#[ignore = "needs Debian's packages"]
fn jpype() {
    let packages = Path::new(env!("CARGO_TARGET_TMPDIR")).join("jpype");
    let python = packages.join("bin/python");
    if !python.exists() {
        run(Command::new("/usr/bin/python3").args(["-m", "venv"]).arg(&packages)).success();
    }
    run(Command::new(&python).args(["-m", "pip", "install", "--quiet", "JPype1==1.8.1"])).success();
    let output = same_as_hotspot("native-code", |desk| {
        let path = packages.join("bin").display().to_string() + ":/usr/bin:/bin";
        run(desk.command("python embedded.py").env("PATH", path)).success().into()
    });
    assert!(output.ends_with("{0=4000, 1=4000, 2=4000}\nshutdown hook\nrunning: False\n"), "{output}");
}

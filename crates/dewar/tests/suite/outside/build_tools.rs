//! Build tools, with the JVMs that they fork.

use super::{jars, same_as_hotspot};

#[test]
#[ignore = "needs Debian's packages"]
fn ant_compiles_packages_and_forks() {
    let printed = same_as_hotspot("ant", |desk| {
        // Debian's `ant` script asks for a security manager, which stops every VM of this version.
        let ant = format!("java -Dant.home=/usr/share/ant -jar {}", jars("ant-launcher"));
        desk.output(&format!("{ant} -quiet -Dlibraries={}", jars("ant")));
        desk.read("out/report.txt")
    });
    assert_eq!(printed, "com.example.Report 1.2 in report.jar reads [a b, c]\n");
}

/// The checksums of the jars, and the lines that count tests.
fn maven_builds(arguments: &str) -> String {
    same_as_hotspot("maven", |desk| {
        let log = desk.output(&format!("mvn {arguments}"));
        let jars = log.lines().filter_map(|line| line.strip_prefix("[INFO] Building jar: "));
        let sums = jars.map(|jar| desk.output(&format!("sha256sum {jar}"))[..64].to_owned());
        let counts = log.lines().filter(|line| line.starts_with("OK (") || line.ends_with("Skipped: 0"));
        sums.chain(counts.map(String::from)).collect::<Vec<_>>().join("\n")
    })
}

#[test]
#[ignore = "needs Debian's packages"]
fn maven_builds_the_same_jars_from_three_modules() {
    let result = maven_builds("--activate-profiles exec package");
    assert!(result.ends_with("OK (2 tests)\nOK (2 tests)\nOK (1 test)"), "{result}");
    assert_eq!(result.lines().filter(|line| line.len() == 64).count(), 3);
}

#[test]
#[ignore = "needs Debian's packages"]
fn surefire_forks_a_vm_for_the_tests() {
    assert_eq!(maven_builds("--projects core test"), "[INFO] Tests run: 2, Failures: 0, Errors: 0, Skipped: 0");
}

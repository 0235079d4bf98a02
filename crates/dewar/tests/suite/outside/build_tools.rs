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

//! Libraries that work through Java agents. Each runs with a cold cache, and then as that warms.

use super::{Desk, jars, same_as_hotspot};

/// Debian's Byte Buddy is older than JDK 25's class files.
const JAVA: &str = "java -XX:+IgnoreUnrecognizedVMOptions -XX:+WaitForCache -Dnet.bytebuddy.experimental=true";

fn every_time(desk: &Desk, work: impl Fn() -> String) -> String {
    let first = work();
    if desk.java_home != *crate::harness::JDK {
        (0..2).for_each(|_| assert_eq!(work(), first));
    }
    first
}

#[test]
#[ignore = "needs Debian's packages"]
fn mockito_attaches_and_mocks_final_classes() {
    let libraries = jars("mockito-core byte-buddy byte-buddy-agent objenesis");
    let printed = same_as_hotspot("agents", |desk| {
        // This Mockito cannot read a class that has nestmates.
        desk.output(&format!("javac --release 8 -cp {libraries} Mocks.java"));
        every_time(desk, || desk.output(&format!("{JAVA} -cp .:{libraries} Mocks")))
    });
    assert_eq!(printed, "21 300\n3\n99 0\n100 5\n");
}

#[test]
#[ignore = "needs Debian's packages"]
fn jacoco_reports_the_same_coverage() {
    let libraries = jars("org.jacoco.core org.jacoco.report asm-all");
    let report = same_as_hotspot("agents", |desk| {
        desk.output(&format!("jar xf {} jacocoagent.jar", jars("org.jacoco.agent")));
        desk.output("javac --release 11 -d covered Covered.java");
        desk.output(&format!("javac -cp {libraries} CoverageReport.java"));
        every_time(desk, || {
            desk.output(&format!(
                "{JAVA} -javaagent:jacocoagent.jar=append=false,includes=Covered* -cp covered Covered"
            ));
            desk.output(&format!("java -cp .:{libraries} CoverageReport"))
        })
    });
    assert!(report.contains(r#"<counter type="BRANCH" missed="2" covered="11"/>"#), "{report}");
}

#[test]
#[ignore = "needs Debian's packages"]
fn a_byte_buddy_agent_changes_loaded_and_later_classes() {
    let libraries = jars("byte-buddy");
    let printed = same_as_hotspot("agents", |desk| {
        desk.output(&format!("javac -cp {libraries} Tracer.java"));
        desk.output("jar cfm tracer.jar tracer.txt");
        every_time(desk, || desk.output(&format!("{JAVA} -javaagent:tracer.jar -cp .:{libraries} Tracer")))
    });
    assert_eq!(printed, "java.util.StringJoiner<traced,Tracer$Own<traced>>\n");
}

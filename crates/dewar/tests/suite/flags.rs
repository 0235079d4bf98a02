//! The options that operators put in their scripts.

use crate::harness::Project;

#[test]
fn a_full_heap_runs_its_commands_once() {
    let project = Project::new();
    project.write("options", "-Xmx16m '-XX:OnOutOfMemoryError=echo %p >> seen; echo $PPID >> seen' -cp classes");
    project
        .run("@options Facts full-heap full-heap")
        .exits(0)
        .mentions("# java.lang.OutOfMemoryError: Java heap space");
    let seen = std::fs::read_to_string(project.path("seen")).unwrap();
    assert!(matches!(seen.lines().collect::<Vec<_>>()[..], [named, parent] if named == parent), "{seen}");

    project.write("kill", "'-XX:OnOutOfMemoryError=kill %p; sleep 1' -cp classes");
    project.run("@kill Facts huge-array").exits(143).mentions("Requested array size exceeds VM limit");
    project.run("-XX:+ExitOnOutOfMemoryError -cp classes Facts huge-array").exits(3);
}

#[test]
fn a_crash_runs_its_commands() {
    let project = Project::new();
    project.write("options", "'-XX:OnError=echo $((6 * 7))' -XX:+CrashOnOutOfMemoryError -Xmx16m -cp classes");
    let crashed = project.run("@options Facts full-heap");
    assert_eq!(crashed.mentions("Aborting due to java.lang.OutOfMemoryError").mentions("...\n42\n").code(), None);
}

#[test]
fn an_options_file_stands_in_its_place() {
    let project = Project::new();
    project.write("vm", "\u{feff}-Da=file -Db='c:\\my file'\r\n-Dc=#1\r\n");
    project.run("-Db=before -XX:VMOptionsFile=vm -Da=after -cp classes Echo $a $b $c").prints(&[
        "after",
        "c:\\my file",
        "#1",
    ]);
    project.run("-XX:VMOptionsFile=absent Echo").exits(1).reports("could not open `absent'");
    for refused in ["-XX:VMOptionsFile=vm", "-jar", "--add-modules"] {
        project.write("vm", refused).run("-XX:VMOptionsFile=vm Echo").exits(1).reports("is not allowed in this file");
    }
}

#[test]
fn a_flags_file_yields_to_the_command_line() {
    let project = Project::new();
    project.write("flags", "# Small\r\nActiveProcessorCount=7 MaxHeapSize=1g\r\n+UseSerialGC");
    assert_eq!(project.number("-XX:Flags=flags -cp classes Facts processors"), 7);
    assert_eq!(project.number("-XX:ActiveProcessorCount=5 -XX:Flags=flags -cp classes Facts processors"), 5);
    assert!(project.number("-Xmx48m -XX:Flags=flags -cp classes Facts heap-megabytes") <= 48);
    project.write("flags", "+UseSerialGB").run("-XX:Flags=flags Echo").exits(1).reports("Did you mean 'UseSerialGC'");
}

#[test]
fn a_flag_knows_who_set_it() {
    let project = Project::new();
    let origins = |options| {
        project.run(&format!(
            "{options} -cp classes Facts MaxHeapSize DisableExplicitGC ThreadStackSize UseCompressedOops"
        ))
    };
    origins("").prints(&["ERGONOMIC", "DEFAULT", "DEFAULT", "DEFAULT"]);
    let given = origins("-Xmx64m -XX:-DisableExplicitGC -XX:ThreadStackSize=2048 -XX:-UseCompressedOops");
    given.prints(&["VM_CREATION", "VM_CREATION", "VM_CREATION", "ERGONOMIC"]);
}

#[test]
fn exceptions_and_finalizers_follow_their_flags() {
    let project = Project::new();
    let facts = |options| project.run(&format!("{options} -cp classes Facts trace-depth null-is-explained finalizes"));
    facts("").prints(&["1024", "true", "true"]);
    facts("-XX:MaxJavaStackTraceDepth=5 -XX:-ShowCodeDetailsInExceptionMessages").prints(&["5", "false", "true"]);
    facts("-XX:MaxJavaStackTraceDepth=0 --finalization=disabled").prints(&["2002", "true", "false"]);
}

#[test]
fn a_small_memory_gives_the_heap_a_larger_share() {
    let project = Project::new();
    let heap = |options| project.number(&format!("{options} -cp classes Facts heap-megabytes"));
    assert!((90..=100).contains(&heap("-XX:MaxRAM=200m")));
    assert!((140..=160).contains(&heap("-XX:MaxRAM=640m")));
    assert!((100..=120).contains(&heap("-XX:MaxRAM=150m -XX:MinRAMPercentage=80 -XX:MaxRAMPercentage=10")));
}

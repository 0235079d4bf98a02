//! The command line: each way to name a program, the options that shape its run, and bad input.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use crate::harness::{BUILT, JDK, Project, classes, dewar, run, tool};

#[test]
fn a_class_gets_its_arguments_and_properties() {
    let project = Project::new();
    let arguments = ["-Dgreeting=grüß dich", "Echo", "", "a b", "é", "-cp", "@file", "$greeting", "$java.class.path"];
    run(project.command("-cp classes").args(arguments))
        .exits(0)
        .prints(&["", "a b", "é", "-cp", "@file", "grüß dich", "classes"])
        .reports_nothing();
    run(project.command("-cp classes Echo").arg(OsStr::from_bytes(b"a\xffb"))).prints(&["a\u{fffd}b"]);
}

#[test]
fn the_class_path_defaults_to_the_variable_and_then_the_working_folder() {
    let project = Project::new();
    run(project.command("Echo variable").env("CLASSPATH", project.path("classes"))).prints(&["variable"]);
    run(project.command("Echo here").current_dir(project.path("classes"))).prints(&["here"]);
}

#[test]
fn a_jar_names_its_main_class_and_what_it_needs() {
    let project = Project::new();
    project.jar("app.jar", "Main-Class: Facts\nAdd-Opens: java.base/java.lang\n");
    project.run("-jar app.jar lang-is-open").exits(0).prints(&["true"]);
    project.run("-cp app.jar Facts lang-is-open").exits(0).prints(&["false"]);

    // Executable jars start with a shell script.
    project.write("app", [b"#!/bin/sh\n".to_vec(), fs::read(project.path("app.jar")).unwrap()].concat());
    project.run("-jar app lang-is-open").exits(0).prints(&["true"]);
}

#[test]
fn a_manifest_leads_to_other_jars_and_to_versions_of_its_own_classes() {
    let project = Project::new();
    project.jar("my lib.jar", "").write("manifest", "Main-Class: Echo\r\nClass-Path: absent.jar my%20lib.jar\r\n");
    let jar = |line: &str| _ = run(tool("jar").current_dir(project.path("")).args(line.split(' '))).success();
    jar("cfm thin.jar manifest");
    project.run("-jar thin.jar a").exits(0).prints(&["a"]);

    project.write("classes/META-INF/versions/21/Echo.class", fs::read(classes().join("Echo.class")).unwrap());
    project.write("classes/Echo.class", "old").write("classes/META-INF/versions/26/Echo.class", "future");
    for (is_multi_release, status) in [(true, 0), (false, 1)] {
        project.write("classes/META-INF/MANIFEST.MF", format!("Main-Class: Echo\nMulti-Release: {is_multi_release}\n"));
        jar("cfM versions.jar -C classes .");
        project.run("-jar versions.jar").exits(status);
    }
}

#[test]
fn a_wildcard_finds_jars() {
    let project = Project::new();
    project.jar("lib/app.jar", "").run("-cp lib/* Echo $java.class.path").exits(0).prints(&["lib/app.jar"]);
}

#[test]
fn a_module_runs_with_its_services() {
    let modular = |line: &str| run(dewar().arg("-p").arg(BUILT.join("modules")).args(line.split(' ')));
    modular("-m app/app.Main").exits(0).prints(&["hello", "app", "false"]);
    modular("--add-opens java.base/java.lang=app --module=app/app.Main").prints(&["hello", "app", "true"]);
    modular("--list-modules").exits(0).mentions("java.base@25").mentions("greeting file:");
    modular("--describe-module app").exits(0).mentions("requires greeting");
    modular("-m absent/a.Main").exits(1).mentions("Module absent not found");
    modular("-m app/app.Absent").exits(1).reports("Could not find or load main class app.Absent in module app");
}

#[test]
fn a_source_file_is_compiled_and_run() {
    let project = Project::new();
    project.write("Hello.java", "void main() { IO.println(Helper.text()); }");
    project.write("Helper.java", "class Helper { static String text() { return \"héllo\"; } }");
    project.run("Hello.java").exits(0).prints(&["héllo"]);
    project.write("script", "#!/usr/bin/env dewar\nvoid main(String[] args) { System.exit(args.length); }");
    project.run("--source 25 script a b").exits(2);
    project.write("Broken.java", "class Broken {").run("Broken.java").exits(1).reports("compilation failed");
}

#[test]
fn the_example_runs() {
    let example = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples/Queens.java");
    run(dewar().arg(example).arg("8")).exits(0).mentions("8 queens: 92 solutions");
}

#[test]
fn an_argument_file_may_come_from_a_windows_editor() {
    let project = Project::new();
    project.write("options", "\u{feff}# Options\r\n-cp classes\r\n-Dx=\"a \\\r\n  b\" # one value\r\nEcho $x\r\n");
    project.run("@options @options").exits(0).prints(&["a b", "@options"]);
}

#[test]
fn environment_variables_add_options() {
    let project = Project::new();
    let variables = [("JAVA_TOOL_OPTIONS", "-Da=tool -Db=tool"), ("JDK_JAVA_OPTIONS", "-cp classes '-Db=jdk options'")];
    run(project.command("Echo $a $b").envs(variables))
        .prints(&["tool", "jdk options"])
        .reports("Picked up JAVA_TOOL_OPTIONS: -Da=tool");
}

#[test]
fn assertions_follow_their_switches() {
    let project = Project::new();
    let facts = |options| project.run(&format!("{options} -cp classes Facts assertions system-assertions"));
    facts("").prints(&["false", "false"]);
    facts("-ea").prints(&["true", "false"]);
    facts("-ea -da:Facts -esa").prints(&["false", "true"]);
    facts("-ea:... -ea:java...").prints(&["true", "true"]);
}

#[test]
fn sizes_take_effect() {
    let project = Project::new();
    assert!((40..=48).contains(&project.number("-Xmx48m -cp classes Facts heap-megabytes")));
    assert!(
        (40..=48).contains(&project.number("-XX:MaxRAM=96m -XX:MaxRAMPercentage=50 -cp classes Facts heap-megabytes"))
    );
    assert_eq!(project.number("-XX:ActiveProcessorCount=7 -cp classes Facts processors"), 7);
    let depth = |size| project.number(&format!("-Xint -Xss{size} -cp classes Facts stack-depth"));
    assert!(depth("8m") > 4 * depth("512k"));
}

#[test]
fn the_boot_loader_takes_appended_and_patched_classes() {
    let project = Project::new();
    project.jar("boot.jar", "");
    project.run("-Xbootclasspath/a:absent:boot.jar Facts boot-loaded").prints(&["true"]);
    project.run("-Xbootclasspath/a:classes Facts boot-loaded").prints(&["true"]);

    let patch = BUILT.join("modules/greeting");
    project.write("patch/greeting/Hello.class", fs::read(patch.join("greeting/Hello.class")).unwrap());
    project.run("--patch-module java.base=patch greeting.Hello").exits(1).reports("Main method not found in class");
}

#[test]
fn a_dry_run_does_not_call_main() {
    Project::new().run("--dry-run -cp classes Echo a").exits(0).prints(&[]);
}

#[test]
fn the_version_names_the_jdk_and_dewar() {
    run(dewar().arg("--version")).exits(0).mentions("openjdk 25").mentions("Dewar").reports_nothing();
    run(dewar().arg("-version")).exits(0).prints(&[]).reports("openjdk version \"25");
    Project::new().run("-showversion -cp classes Echo $java.vm.name").mentions("Dewar").reports("Dewar");
}

#[test]
fn help_needs_no_jdk() {
    run(dewar().arg("--help").env("DEWAR_JDK", "/absent")).exits(0).mentions("Usage: dewar");
    run(&mut dewar()).exits(1).reports("Usage: dewar");
}

#[test]
fn a_missing_or_damaged_jdk_is_named() {
    let project = Project::new();
    let with_jdk = || run(project.command("--version").env("DEWAR_JDK", "jdk"));
    with_jdk().exits(1).reports("DEWAR_JDK is jdk, which is not a JDK");
    project.write("jdk/release", "JAVA_VERSION=\"17.0.1\"");
    with_jdk().exits(1).reports("is a JDK 17.0.1; Dewar needs a JDK 25");
    project.write("jdk/release", fs::read(JDK.join("release")).unwrap()).write("jdk/lib/modules", "damaged");
    with_jdk().exits(1).reports("jdk/lib");
}

#[test]
fn a_program_starts_however_large_a_heap_it_asks_for() {
    let project = Project::new();
    project.run("-Xms31g -Xmx31g -cp classes Echo").exits(0).reports_nothing();
    project.run("-Xmx1000t -cp classes Echo").exits(0).reports("heap is at most 29 GB");
}

#[test]
fn a_bad_option_is_named() {
    let project = Project::new();
    project.run("--nonsense Echo").exits(1).reports("Unrecognized option: --nonsense");
    project.run("-XX:+Nonsense Echo").exits(1).reports("Unrecognized VM option 'Nonsense'");
    project.run("-agentlib:jdwp Echo").exits(1).reports("-agentlib:jdwp: Dewar does not support debuggers");
    project.write("utf16", b"\xff\xfe-\0e\0a\0").run("@utf16").exits(1).reports("save it as UTF-8");
    run(dewar().arg(OsStr::from_bytes(b"-\xff"))).exits(1).reports("Unrecognized option");
}

#[test]
fn a_missing_or_damaged_main_class_is_named() {
    let project = Project::new();
    project.run("Absent").exits(1).reports("Could not find or load main class Absent");
    project.run("java.lang.Object").exits(1).reports("Main method not found in class java.lang.Object");
    project.run("classes.Echo").exits(1).reports("NoClassDefFoundError").reports("wrong name");

    let mut echo = fs::read(classes().join("Echo.class")).unwrap();
    project.write("Echo.class", &echo[..echo.len() / 2]).run("Echo").exits(1).reports("java.lang.ClassFormatError");
    echo[7] = 70;
    project.write("Echo.class", &echo).run("Echo").exits(1).reports("java.lang.UnsupportedClassVersionError");
}

#[test]
fn preview_classes_need_their_option() {
    let mut echo = fs::read(classes().join("Echo.class")).unwrap();
    echo[4..6].fill(0xFF);
    let project = Project::new();
    project.write("Echo.class", echo).run("Echo").exits(1).reports("--enable-preview");
    project.run("--enable-preview Echo a").exits(0).prints(&["a"]);
}

#[test]
fn a_missing_or_damaged_jar_is_named() {
    let project = Project::new();
    project.run("-jar absent.jar").exits(1).reports("Unable to access jarfile absent.jar");
    project.jar("library.jar", "").run("-jar library.jar").exits(1).reports("no main manifest attribute");
    let whole = fs::read(project.path("library.jar")).unwrap();
    for content in [&whole[..whole.len() / 2], b""] {
        project.write("cut.jar", content).run("-jar cut.jar").exits(1).reports("Invalid or corrupt jarfile cut.jar");
    }
    project.run("-cp cut.jar:library.jar Echo a").exits(0).prints(&["a"]);
}

//! Java agents. The program `Agents` is its own agent, and checks itself.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use crate::harness::{BUILT, classes, dewar, dewar_with_cache, run, tool};

const ABILITIES: &str =
    "Can-Redefine-Classes: true\nCan-Retransform-Classes: TRUE\nCan-Set-Native-Method-Prefix: true\n";

static JAR: LazyLock<PathBuf> =
    LazyLock::new(|| jar("able", &format!("Premain-Class: Agents\nAgent-Class: Agents\n{ABILITIES}")));

/// It has nothing but a manifest.
fn jar(name: &str, manifest: &str) -> PathBuf {
    let (folder, jar) = (tempfile::tempdir_in(&*BUILT).unwrap(), BUILT.join(format!("{name} agent.jar")));
    fs::write(folder.path().join("manifest"), manifest).unwrap();
    run(tool("jar").args(["-J-XX:TieredStopAtLevel=1", "cfm", "new.jar", "manifest"]).current_dir(&folder)).success();
    fs::rename(folder.path().join("new.jar"), &jar).unwrap();
    jar
}

fn option(jar: &Path) -> String {
    format!("-javaagent:{}=a=b", jar.display())
}

fn with_program<'a>(command: &'a mut Command, options: &str) -> &'a mut Command {
    command.args(options.split_whitespace()).arg(format!("-Djava.library.path={}", BUILT.display()));
    command.arg("--enable-native-access=ALL-UNNAMED").arg("-cp").arg(classes()).arg("Agents")
}

#[test]
fn classes_are_transformed_and_redefined_in_every_tier() {
    for options in ["-Xint -Dhot=100", "-Deverything=true", "-Xbatch -XX:+VerifyIR", "-Xbatch -XX:+StressGC -Dhot=100"]
    {
        run(with_program(dewar().arg(option(&JAR)), options)).reports_nothing().prints(&["ok"]);
    }
}

#[test]
#[ignore = "confirms what the program expects"]
fn hotspot_agrees() {
    // With its compilers on, HotSpot at times reaches the old method through reflection.
    run(with_program(tool("java").arg(option(&JAR)), "-Xint")).prints(&["ok"]);
}

#[test]
fn the_cache_keys_on_transformed_bytes() {
    let folder = tempfile::tempdir().unwrap();
    let run_with = |options: &str| {
        let mut dewar = dewar_with_cache(&folder.path().join("cache"));
        run(with_program(dewar.args(["-XX:+WaitForCache", "-Xbatch", &option(&JAR)]), options))
    };
    for _ in 0..3 {
        run_with("-Dword=same").prints(&["ok"]);
    }
    run_with("-Dword=same -Xlog:cache").prints(&["ok"]).reports("hit: optimized java.lang.String Agents$Late.text()");
    run_with("-Dword=other").prints(&["ok"]);
}

#[test]
fn an_agent_may_come_from_the_environment_or_an_executable_jar() {
    run(with_program(dewar().env("JAVA_TOOL_OPTIONS", format!("'{}'", option(&JAR))), "-Dhot=100")).prints(&["ok"]);
    let manifest = format!("Main-Class: Agents\nLauncher-Agent-Class: Agents\nClass-Path: classes/\n{ABILITIES}");
    let library_path = format!("-Djava.library.path={}", BUILT.display());
    run(dewar().args(["-Doptions=", "-Dhot=100", &library_path, "-jar"]).arg(jar("executable", &manifest)))
        .prints(&["ok"]);
}

#[test]
fn a_faulty_agent_stops_the_start_and_is_named() {
    let start = |jar: &Path| run(with_program(dewar().arg(option(jar)), ""));
    start("absent.jar".as_ref()).exits(1).reports("absent.jar");
    start(&jar("plain", "Main-Class: Agents\n")).exits(1).reports("Failed to find Premain-Class manifest attribute in");
    start(&jar("classless", "Premain-Class: Absent\n")).exits(1).reports("ClassNotFoundException: Absent");
}

#[test]
fn a_program_attaches_an_agent_to_itself_with_a_warm_cache() {
    let folder = tempfile::tempdir().unwrap();
    let attach = |options: &str, jar: &Path| {
        let mut dewar = dewar_with_cache(&folder.path().join("cache"));
        dewar.args(["-XX:+WaitForCache", "-Djdk.attach.allowAttachSelf", "-Dhot=3000"]);
        run(with_program(&mut dewar, options).arg("attach").arg(jar))
    };
    attach("", &JAR).prints(&["ok"]).reports("WARNING: A Java agent has been loaded dynamically");
    attach("-XX:+EnableDynamicAgentLoading", &JAR).prints(&["ok"]).reports_nothing();
    attach("-XX:-EnableDynamicAgentLoading", &JAR).exits(1).reports("Dynamic agent loading is not enabled");
    // After a run with no agent, the next loads classes ahead that its transformers must still see and change.
    attach("-Dunattached=true", &JAR).prints(&["0"]);
    attach("", &JAR).prints(&["ok"]);
    attach("", "absent.jar".as_ref()).exits(1).reports("Agent JAR not found or no Agent-Class attribute");
}

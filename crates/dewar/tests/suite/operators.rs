//! Looking into a running VM: `SIGQUIT`, and the JDK's tools. Each test looks only at the process that it started.

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use crate::harness::{Finished, classes, clean, dewar, run, tool};

/// The program `Stuck`, which ends when this is dropped.
struct Target {
    process: Child,
    folder: tempfile::TempDir,
}

fn eventually(what: &str, condition: impl Fn() -> bool) {
    let has_held = (0..6000).any(|_| {
        std::thread::sleep(Duration::from_millis(10));
        condition()
    });
    assert!(has_held, "waited in vain for {what}");
}

impl Target {
    fn start(options: &[&str]) -> Target {
        let folder = tempfile::tempdir().unwrap();
        let mut command = dewar();
        command.args(options).arg("-cp").arg(classes()).args(["Stuck", "an argument"]).current_dir(&folder);
        command.stdin(Stdio::piped()).stdout(File::create(folder.path().join("output")).unwrap());
        let target = Target { process: command.spawn().unwrap(), folder };
        eventually("the program to be ready", || target.read("output").contains("ready"));
        target
    }

    fn read(&self, file: &str) -> String {
        fs::read_to_string(self.folder.path().join(file)).unwrap()
    }

    fn id(&self) -> String {
        self.process.id().to_string()
    }

    fn socket(&self) -> PathBuf {
        format!("/tmp/.java_pid{}", self.id()).into()
    }

    fn jcmd(&self, line: &str) -> Finished {
        run(tool("jcmd").args(["-J-XX:TieredStopAtLevel=1", &self.id(), line]))
    }
}

impl Drop for Target {
    fn drop(&mut self) {
        // This closes its input first.
        self.process.wait().unwrap();
    }
}

/// The lines of a thread's stack that are about its locks or `Stuck`'s own methods, without addresses or line numbers.
fn outline(dump: &str, thread: &str) -> String {
    let (_, rest) = dump.split_once(&format!("\"{thread}\" ")).unwrap_or_else(|| panic!("no {thread} in {dump}"));
    let lines = rest.lines().skip(1).take_while(|line| !line.starts_with(['"', '#']) && !line.starts_with("Found"));
    let is_telling = |line: &&str| line.starts_with(['-', 'j']) || line.starts_with("at Stuck.") && !line.contains('$');
    let without_numbers = |line: &str| match (line.split_once("<0x"), line.split_once(['(', '@'])) {
        (Some((before, after)), _) => format!("{before}{}", &after[18..]),
        (None, Some((before, _))) if !line.starts_with('j') => before.into(),
        _ => line.into(),
    };
    lines.map(str::trim).filter(is_telling).map(without_numbers).collect::<Vec<_>>().join("\n")
}

const SYNCHRONIZER: &str = "(a java.util.concurrent.locks.ReentrantLock$NonfairSync)";

#[test]
fn sigquit_prints_locks_and_deadlocks() {
    for tier in ["-Xint", "-Xbatch"] {
        let target = Target::start(&[tier]);
        run(Command::new("sh").args(["-c", "kill -QUIT $0", &target.id()])).success();
        eventually("the dump", || target.read("output").contains("Found 1 deadlock."));
        let dump = target.read("output");
        let expect = |thread, state, lines: &str| {
            assert_eq!(outline(&dump, thread), format!("java.lang.Thread.State: {state}\n{lines}"));
        };
        let parked = format!("- parking to wait for  {SYNCHRONIZER}\nat Stuck.leftThenRight\n- locked (a Stuck$Left)");
        expect("left", "WAITING (parking)", &parked);
        expect("right", "BLOCKED (on object monitor)", "at Stuck.rightThenLeft\n- waiting to lock (a Stuck$Left)");
        let waiting = "- waiting on (a Stuck$Awaited)\nat Stuck.await\n- locked (a Stuck$Awaited)";
        expect("waiter", "WAITING (on object monitor)", waiting);
        let sleeping = "at Stuck.holdAndSleep\n- locked (a java.lang.Class for Stuck)\nat Stuck.sleepWhenHot";
        expect("sleeper", "TIMED_WAITING (sleeping)", sleeping);
        assert!(dump.contains("which is held by \"right\"\n\n\"right\":\n  waiting to lock monitor 0x"), "{dump}");
        assert!(!target.socket().exists());
    }
}

#[test]
fn the_jdks_tools_reach_a_running_program() {
    let target = Target::start(&["-Dcolour=red", "-Xmx100m"]);
    let dump = run(tool("jstack").args(["-l", "-e", &target.id()]));
    dump.mentions(" allocated=");
    assert!(outline(dump.success(), "right").ends_with(&format!("- {SYNCHRONIZER}")), "{}", dump.stdout);
    assert_eq!(fs::metadata(target.socket()).unwrap().mode() & 0o777, 0o600);
    assert_eq!(target.read("output"), "ready\n");

    let all = "help\nhelp GC.run\nVM.version\nVM.flags\nVM.system_properties\nVM.command_line\nVM.uptime\nGC.run\n\
        GC.heap_info\nGC.class_histogram\nThread.print\nThread.dump_to_file 'all threads'";
    fs::write(target.folder.path().join("commands"), all).unwrap();
    let answers = run(tool("jcmd").args([&target.id(), "-f", "commands"]).current_dir(&target.folder));
    answers.exits(0).mentions("\nThread.dump_to_file\n").mentions("Syntax : GC.run").mentions("\nJDK 25");
    answers
        .mentions("-XX:MaxHeapSize=104857600")
        .mentions("\ncolour=red\n")
        .mentions("java_command: Stuck an argument");
    answers.mentions("max 102400K").mentions(" 1234           9872  Stuck$Counted\n").mentions("Found 1 deadlock.");
    let waiting = "- waiting on <Stuck$Awaited\nat Stuck.await\n- locked <Stuck$Awaited";
    assert_eq!(outline(&target.read("all threads"), "virtual"), waiting);

    let to_file = format!("-histo:file={}", target.folder.path().join("histogram").display());
    run(tool("jmap").args(["-J-XX:TieredStopAtLevel=1", &to_file, &target.id()])).success();
    assert!(target.read("histogram").contains("Stuck$Counted"));

    target.jcmd("GC.heap_dump file").exits(1).reports("Dewar does not support heap dumps yet");
    target.jcmd("JFR.start").exits(1).reports("Dewar does not support Flight Recorder yet");
    target.jcmd("Thread.print -z").exits(1).reports("Unknown argument '-z'");
    let socket = target.socket();
    drop(target);
    assert!(!socket.exists());
}

#[test]
fn the_tools_of_a_made_home_list_and_reach_a_program() {
    let target = Target::start(&[]);
    let home = target.folder.path().join("home");
    run(dewar().arg("--make-home").arg(&home)).success();
    let own_tool = |name: &str| {
        let mut tool = clean(&home.join("bin").join(name));
        tool.env("DEWAR_CACHE_DIR", "/dev/null");
        tool
    };
    let listed = format!("{} Stuck an argument\n", target.id());
    eventually("jps to list it", || run(tool("jps").arg("-m")).stdout.contains(&listed));
    run(own_tool("jcmd").arg("-l")).mentions(&listed);
    run(own_tool("jstack").arg(target.id())).mentions("Found 1 deadlock.");
}

#[test]
fn a_program_that_leaves_signals_alone_is_listed_and_answers() {
    let target = Target::start(&["-Xrs"]);
    let listed = format!("{} Stuck\n", target.id());
    eventually("jps to list it", || run(tool("jps").arg("-J-XX:TieredStopAtLevel=1")).stdout.contains(&listed));
    target.jcmd("VM.version").mentions("\nJDK 25");
}

#[test]
fn attaching_can_be_turned_off() {
    let target = Target::start(&["-XX:+DisableAttachMechanism"]);
    run(tool("jcmd").args(["-J-Dsun.tools.attach.attachTimeout=200", &target.id(), "help"])).exits(1);
    assert!(!target.socket().exists());
}

#[test]
fn a_log_that_nobody_reads_does_not_end_the_program() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let finished = dewar().args(["-verbose:class", "-version"]).stdout(writer).output().unwrap();
    assert!(finished.status.success(), "{finished:?}");
}

//! Homes: the ones that `--make-home` makes, and the ones that `jlink` makes.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::harness::{Finished, Folder, JDK, clean, dewar, dewar_with_cache, run, tool};

/// Prints its VM and its home, after a forked VM has done so if there is an argument.
const FORKS: &str = r#"
    void main(String[] args) throws Exception {
        String home = System.getProperty("java.home");
        if (args.length > 0) {
            new ProcessBuilder(home + "/bin/java", "-jar", "lib/forks.jar").inheritIO().start().waitFor();
        }
        IO.println(System.getProperty("java.vm.vendor") + " in " + home);
    }"#;

/// A working folder with a home in `my home`.
struct Desk(Folder);

impl Desk {
    fn new() -> Desk {
        let desk = Desk(Folder::new());
        desk.make_home().exits(0);
        desk
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path(name)
    }

    fn make_home(&self) -> Finished {
        run(dewar().current_dir(&self.0).args(["--make-home", "my home"]))
    }

    fn command(&self, line: &str) -> Command {
        let mut words = line.split(' ');
        let mut command = clean(&self.path("my home/bin").join(words.next().unwrap()));
        command.current_dir(&self.0).args(words);
        command
    }

    fn run(&self, line: &str) -> Finished {
        run(&mut self.command(line))
    }
}

#[test]
fn the_tools_and_what_they_fork_run_on_dewar() {
    let desk = Desk::new();
    fs::write(desk.path("Forks.java"), FORKS).unwrap();
    desk.run("javac -J-showversion -d classes Forks.java").exits(0).reports("Dewar");
    desk.run("jar cfe lib/forks.jar Forks -C classes .").exits(0);
    desk.run("javap -cp lib/* Forks").exits(0).mentions("void main(java.lang.String[])");
    run(desk.command("javap Forks").env("CLASSPATH", "lib/*").env("JDK_JAVA_OPTIONS", "-bad")).exits(0);
    desk.run("jar -J").exits(1).reports("-J requires a VM option");

    let line = format!("Dewar in {}", desk.path("my home").display());
    run(desk.command("java -jar lib/forks.jar fork").env("DEWAR_JDK", "/absent")).exits(0).prints(&[&line, &line]);
    assert!(!desk.path("my home/lib/server/classes.jsa").exists());

    symlink(desk.path("my home/bin/jar"), desk.path("jar-25")).unwrap();
    run(clean(&desk.path("jar-25")).args(["-J-XX:-UseCache", "--version"])).exits(0).mentions("jar 25");
}

#[test]
fn jshell_evaluates_snippets() {
    let desk = Desk::new();
    let script = r#"
        IO.println(System.getProperty("java.vm.vendor") + 6 * Integer.getInteger("factor"))
        IO.println(StableValue.of(java.net.http.HttpClient.Version.HTTP_2).orElseThrow())
        IO.println(jdk.internal.misc.VM.isBooted())
        /exit 3"#;
    fs::write(desk.path("script"), script.lines().map(str::trim).collect::<Vec<_>>().join("\n")).unwrap();
    let options =
        "-J-Djava.util.prefs.userRoot=. -R-Dfactor=7 --enable-preview --add-exports java.base/jdk.internal.misc";
    desk.run(&format!("jshell {options} script")).exits(3).prints(&["Dewar42", "HTTP_2", "true"]);
}

#[test]
fn a_home_shares_the_cache_and_the_jdk_with_dewar() {
    let desk = Desk::new();
    let cache = desk.path("cache");
    run(dewar_with_cache(&cache).args(["-XX:+WaitForCache", "--version"])).exits(0);
    run(desk.command("java -Xlog:cache --version").env("DEWAR_CACHE_DIR", &cache)).exits(0).reports("boot image: hit");
    run(dewar().arg("--jdk-home").env("DEWAR_JDK", desk.path("my home"))).prints(&[JDK.to_str().unwrap()]);
}

#[test]
fn a_home_can_be_made_again_but_other_files_are_never_replaced() {
    let desk = Desk::new();
    fs::write(desk.path("my home/bin/mine"), "mine").unwrap();
    fs::remove_file(desk.path("my home/bin/jar")).unwrap();
    run(desk.command("java --make-home").arg("my home")).exits(0);
    desk.run("jar --version").exits(0);

    for name in ["my home/bin/javac", "my home/lib/tzdb.dat", "my home/release"] {
        fs::remove_file(desk.path(name)).unwrap();
        fs::write(desk.path(name), "mine").unwrap();
        desk.make_home().exits(1).reports(name).reports("Dewar did not make");
        assert_eq!(fs::read(desk.path(name)).unwrap(), b"mine");
        fs::remove_file(desk.path(name)).unwrap();
    }
    desk.make_home().exits(0);
    assert_eq!(fs::read(desk.path("my home/bin/mine")).unwrap(), b"mine");
}

#[test]
fn a_linked_image_serves_as_the_class_library_however_it_is_compressed() {
    let folder = tempfile::tempdir().unwrap();
    for compression in ["zip-1", "1"] {
        let image = folder.path().join(compression);
        let options = ["-J-XX:TieredStopAtLevel=1", "--add-modules=java.base", "--compress", compression, "--output"];
        run(tool("jlink").args(options).arg(&image)).exits(0);
        let keytool = |cache: &Path| {
            let line = ["-XX:+WaitForCache", "-Xlog:cache", "-m", "java.base/sun.security.tools.keytool.Main", "-help"];
            run(dewar_with_cache(cache).env("DEWAR_JDK", &image).args(line))
        };
        let cache = folder.path().join("cache");
        keytool(&cache).exits(0).reports("-genkeypair");
        keytool(&cache).exits(0).reports("-genkeypair").reports("boot image: hit");
    }
}

//! The shortcuts for loading and generating classes: with them, without them and on HotSpot, a program sees the same.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::Command;

use crate::harness::{Finished, Folder, built_once, classes, dewar_with_cache, run, tool};

/// A working folder with a cache of its own.
struct Place(Folder);

impl Place {
    fn new() -> Place {
        Place(Folder::new())
    }

    /// With `MakeClassPath`'s jars and folder, and `signed.jar`.
    fn with_jars() -> Place {
        let jars = built_once("jars", |folder| {
            let run_tool = |name, line: &str| _ = run(tool(name).current_dir(folder).args(line.split(' '))).success();
            run(tool("java").current_dir(folder).arg("-cp").arg(classes()).arg("MakeClassPath")).success();
            run_tool("keytool", "-genkeypair -keyalg EC -dname CN=test -alias test -keystore keys -storepass testing");
            run_tool("jarsigner", "-keystore keys -storepass testing -signedjar signed.jar unsigned.jar test");
        });
        let place = Place::new();
        run(Command::new("cp").arg("-r").arg(jars.join(".")).arg(place.0.as_ref())).success();
        place
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path(name)
    }

    fn dewar(&self, arguments: &[&str]) -> Finished {
        let mut command = dewar_with_cache(&self.path("cache"));
        run(command.current_dir(&self.0).args(["-Xint", "-XX:+WaitForCache", "-Xlog:cache"]).args(arguments))
    }

    /// Runs a program without the shortcuts, then with them `runs` times. Returns the last run.
    #[track_caller]
    fn agrees_with_hotspot(&self, runs: usize, arguments: &[&str]) -> Finished {
        let expected = run(tool("java").current_dir(&self.0).arg("-Xint").args(arguments));
        let plain = self.dewar(&[&["-XX:-UseLoadingShortcuts", "-XX:-UseCache"], arguments].concat());
        let check = |finished: Finished| {
            assert_eq!(finished.success(), expected.success(), "{arguments:?}");
            finished
        };
        (0..runs).fold(check(plain), |_, _| check(self.dewar(arguments)))
    }

    /// Loads `names` from `path` with the application's loader, and with a `URLClassLoader`.
    #[track_caller]
    fn load(&self, path: &str, names: &str) -> Finished {
        let own = classes().display().to_string();
        let report: Vec<_> = ["ClassPathReport"].into_iter().chain(names.split(' ')).collect();
        self.agrees_with_hotspot(2, &[&["-cp", &own, &format!("-Durls=base.jar:{path}")], &report[..]].concat());
        self.agrees_with_hotspot(1, &[&["-cp", &format!("{own}:{path}")], &report[..]].concat())
    }

    fn compile(&self, source: &str) {
        fs::write(self.path("Source.java"), source).unwrap();
        run(tool("javac").current_dir(&self.0).args(["-cp", ".", "Source.java"])).success();
    }

    fn cache_holds(&self, text: &str) -> bool {
        let search = run(Command::new("grep").args(["-rlaF", text]).arg(self.path("cache")));
        !search.stdout.is_empty()
    }
}

#[test]
fn the_order_of_the_class_path_decides() {
    let place = Place::with_jars();
    let names = "p.A p.B p.C p.D p.E p.F p.G p.Grüße q.A q.B r.A r.B Plain Other p.Absent p/A p..A close p.Late";
    let warm = place.load("first.jar:second.jar:folder", names);
    assert!(!warm.mentions("p.C: first.jar").stderr.contains("miss: inflated"));
    place.load("folder:second.jar:first.jar", names).mentions("p.B: folder").mentions("p.C: second.jar");
    place.load("pointer.jar:first.jar", names).mentions("p.C: second.jar").mentions("p.G: folder");
    place.load("stored.jar:prefixed.jar", "p.A p.B Plain Other close p.C").mentions("Other: first.jar");
}

#[test]
fn a_jar_edited_with_the_same_size_and_time_is_read_again() {
    let place = Place::with_jars();
    // Only a jar that has been left alone for a while is recognized without being read.
    std::thread::sleep(std::time::Duration::from_secs(1));
    place.load("edit-1.jar", "p.A p.B p.C").mentions("p.C: edit-1.jar");
    let (jar, edited) = (place.path("edit-1.jar"), fs::read(place.path("edit-2.jar")).unwrap());
    let before = fs::metadata(&jar).unwrap();
    assert_eq!(before.len(), edited.len() as u64);
    fs::write(&jar, edited).unwrap();
    File::open(&jar).unwrap().set_modified(before.modified().unwrap()).unwrap();
    place.load("edit-1.jar", "p.A p.B p.C").mentions("p.C: edit-2.jar");
}

#[test]
fn sealing_and_signatures_are_enforced() {
    let place = Place::with_jars();
    place.load("sealed.jar:first.jar", "p.S p.T p.A p.B p.U").mentions("package p is sealed");
    place.load("sealed.jar:first.jar", "p.A p.B p.S p.T p.C").mentions("can't seal package p");
    place.load("signed.jar:first.jar", "p.X p.Y p.A p.B p.Z").mentions("signed true").mentions("signer information");
}

#[test]
fn releases_modules_and_faulty_classes_are_treated_alike() {
    let place = Place::with_jars();
    place.load("releases.jar", "p.A p.D p.B p.C p.E").mentions("p.B: releases.jar META-INF/versions/11");
    let faulty = "p.A p.B p.Cut p.Misnamed p.Orphan p.Orphan java.lang.Bad";
    let of_jdk = "java.sql.Time java.sql.Date java.sql.Absent com.sun.source.tree.Tree com.sun.source.tree.IfTree";
    place.load("faulty.jar", &format!("{faulty} {of_jdk}")).mentions("ClassFormatError").mentions("jrt:/jdk.compiler");

    let path = format!("{}:second.jar", classes().display());
    let appended = ["-Xbootclasspath/a:first.jar", "-cp", &path, "ClassPathReport", "p.D", "p.E", "p.B"];
    place.agrees_with_hotspot(2, &appended).mentions("p.B: first.jar p/B, by boot");
    let several = ["-Xbootclasspath/a:base.jar:first.jar:second.jar", "-cp", &path, "ClassPathReport", "p.A", "q.A"];
    place.agrees_with_hotspot(1, &several).mentions("version 1").mentions("version 2");
}

#[test]
fn generated_classes_come_from_the_cache() {
    let warm = Place::new().agrees_with_hotspot(3, &["-cp", classes().to_str().unwrap(), "GeneratedReport"]);
    for kind in ["lambda", "lambda form", "species", "concatenation", "pattern switch", "proxy"] {
        warm.reports(&format!("hit: generated {kind}\n"));
    }
    // They have the bytes that they had, or their code would not be found.
    assert!(!warm.stderr.contains("miss: "), "{}", warm.stderr);
}

#[test]
fn a_saved_lambda_is_not_used_once_its_types_have_changed() {
    let place = Place::new();
    place.compile(
        "class Base { String name() { return \"base\"; } }
         class Derived extends Base {}
         interface Namer { String of(Derived value); }
         class Main {
             public static void main(String[] args) {
                 try {
                     Namer namer = Base::name;
                     System.out.println(namer.of(new Derived()) + namer.getClass().getDeclaredMethods().length);
                 } catch (BootstrapMethodError error) {
                     System.out.println(error.getCause());
                 }
             }
         }",
    );
    place.agrees_with_hotspot(2, &["Main"]).prints(&["base1"]);
    place.compile("interface Namer extends java.io.Serializable { String of(Derived value); }");
    place.agrees_with_hotspot(2, &["Main"]).prints(&["base3"]);
    place.compile("class Derived {}");
    place.agrees_with_hotspot(2, &["Main"]).mentions("Invalid receiver type");
}

#[test]
fn names_and_strings_in_a_script_stay_out_of_the_cache() {
    let place = Place::new();
    let script = "
        class Script {
            interface HushHushTask { String hushHushCall(HushHushValue value); }
            record HushHushValue(String hushHushField) {}
            static String hushHushMethod(HushHushValue value) { return value.hushHushField(); }
            public static void main(String[] args) {
                HushHushTask task = Script::hushHushMethod;
                var proxy = (HushHushTask) java.lang.reflect.Proxy.newProxyInstance(Script.class.getClassLoader(),
                        new Class<?>[] {HushHushTask.class}, (self, method, values) -> \"ok\" + args.length);
                Object value = new HushHushValue(\"hushHushText\");
                System.out.println(switch (value) {
                    case HushHushValue known -> switch (task.hushHushCall(known)) {
                        case \"hushHushText\" -> proxy.hushHushCall(known);
                        case String other -> other;
                    };
                    default -> null;
                });
            }
        }";
    fs::write(place.path("Script.java"), script).unwrap();
    for _ in 0..2 {
        place.dewar(&["Script.java"]).prints(&["ok0"]);
    }
    place.dewar(&["Script.java"]).prints(&["ok0"]).reports("hit: generated proxy");
    assert!(place.cache_holds("Code") && !place.cache_holds("ushHush"));
}

#[test]
fn a_jar_that_the_program_writes_stays_out_of_the_cache() {
    let place = Place::with_jars();
    place.compile(
        "import java.nio.file.*;
         class Main {
             public static void main(String[] args) throws Exception {
                 Thread.sleep(20);
                 Path copy = Files.write(Path.of(\"made.jar\"), Files.readAllBytes(Path.of(\"second.jar\")));
                 var urls = new java.net.URL[] {Path.of(\"base.jar\").toUri().toURL(), copy.toUri().toURL()};
                 var loader = new java.net.URLClassLoader(urls);
                 for (String name : args) {
                     System.out.println(loader.loadClass(name).getField(\"FROM\").get(null));
                 }
             }
         }",
    );
    place.agrees_with_hotspot(3, &["Main", "r.A", "r.B", "q.A", "q.B"]).mentions("second.jar q/B");
    assert!(place.cache_holds("base.jar r/B") && !place.cache_holds("second.jar q/"));
}

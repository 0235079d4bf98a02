//! After any change, a run with a warm cache prints what HotSpot prints.

use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::path::Path;
use std::time::{Duration, SystemTime};

use super::{EXPECTED, PROGRAM, Site, Variables, assert_right, let_files_settle};
use crate::harness::{BUILT, JDK, run};

/// The second run uses what the first saved.
#[track_caller]
fn assert_follows(site: &Site, line: &str, variables: Variables) {
    let expected = site.on_hotspot(line, variables);
    assert_ne!(expected, *EXPECTED, "the change must show");
    for _ in 0..2 {
        assert_eq!(run(site.command(line).envs(variables.iter().copied())).success(), expected);
    }
}

#[track_caller]
fn assert_follows_edit(class: &str) {
    let site = Site::warm();
    site.edit(class);
    assert_follows(&site, PROGRAM, &[]);
}

/// Warms a cache on `file`, and then has `remake` change it with no trace in its size or modification time.
fn assert_follows_hidden_edit(file: &str, line: &str, remake: impl Fn(&Site)) {
    let site = Site::warm();
    let remake = || {
        remake(&site);
        let file = File::open(site.path(file)).unwrap();
        file.set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(1_000_000_000)).unwrap();
        file.metadata().unwrap().len()
    };
    let len = remake();
    let_files_settle();
    site.warm_up(line);
    site.edit("Rate");
    assert_eq!(remake(), len);
    assert_follows(&site, line, &[]);
}

#[test]
fn an_inlined_callee_edited_with_the_same_size_and_time() {
    assert_follows_hidden_edit("classes/Rate.class", PROGRAM, |_| {});
}

#[test]
fn a_jar_edited_with_the_same_size_and_time() {
    assert_follows_hidden_edit("app.jar", "-jar app.jar", Site::pack);
}

#[test]
fn a_custom_loaders_jar_edited_with_the_same_size_and_time() {
    assert_follows_hidden_edit("app.jar", "-cp classes Remembered app.jar", Site::pack);
}

#[test]
fn a_superclass_gains_fields_and_methods() {
    assert_follows_edit("Base");
}

#[test]
fn an_interface_gains_a_default_method() {
    assert_follows_edit("Senior");
}

#[test]
fn a_class_gains_an_initializer() {
    assert_follows_edit("Lazy");
}

#[test]
fn a_field_becomes_private() {
    assert_follows_edit("Account");
}

#[test]
fn an_unchanged_class_stops_being_verifiable() {
    assert_follows_edit("Dog");
}

#[test]
fn a_declared_class_stops_being_final() {
    let site = Site::new();
    site.warm_up("-cp classes Implied");
    site.edit("Tool");
    site.edit("Tool$Saw");
    site.run("-cp classes Implied").prints(&["0 chosen, 30000 refused"]);
}

#[test]
fn a_constant_class_object_becomes_that_of_another_constant() {
    let site = Site::new();
    site.warm_up("-cp classes Implied");
    site.run("-Dother=true -cp classes Implied").prints(&["30000 chosen, 0 refused"]);
}

#[test]
fn a_class_goes_missing() {
    let site = Site::warm();
    fs::remove_file(site.path("classes/Rate.class")).unwrap();
    assert_follows(&site, PROGRAM, &[]);
}

#[test]
fn the_class_path_changes_order_and_back() {
    let site = Site::warm();
    symlink(BUILT.join("cache/edited"), site.path("edited")).unwrap();
    assert_right(site.run("-cp classes:edited Remembered"));
    assert_follows(&site, "-cp edited:classes Remembered", &[]);
    assert_right(site.run("-cp classes:edited Remembered"));
}

#[test]
fn a_subclass_appears() {
    assert_follows(&Site::warm(), "-Dshape=Circle -cp classes Remembered", &[]);
}

#[test]
fn static_finals_take_other_values() {
    assert_follows(&Site::warm(), "-Dstep=7 -cp classes Remembered", &[("WORD", "three")]);
}

#[test]
fn the_locale_zone_heap_and_assertions_change() {
    let site = Site::warm();
    let line = "-Duser.language=tr -Dstdout.encoding=UTF-8 -Xmx32m -ea -cp classes Remembered";
    assert_follows(&site, line, &[("TZ", "Asia/Tokyo"), ("LC_ALL", "C")]);
    assert_right(site.run(PROGRAM));
}

#[test]
fn the_working_folder_changes() {
    let site = Site::warm();
    let finished = run(site.command("Remembered").current_dir(site.path("classes")));
    assert_eq!(finished.success(), EXPECTED.replace("folder: site", "folder: classes"));
}

#[test]
fn the_processor_and_the_compilers_change() {
    let site = Site::warm();
    for flag in ["-XX:UseAVX=0", "-Xint", "-XX:+StressDeopt", "-Xverify:all", ""] {
        assert_right(site.run(&format!("{flag} {PROGRAM}")));
    }
}

#[test]
fn another_jdk_shares_nothing_even_with_the_same_path_size_and_time() {
    let site = Site::warm();
    let jdk = site.path("jdk");
    fs::create_dir_all(jdk.join("lib")).unwrap();
    let libraries = fs::read_dir(JDK.join("lib")).unwrap().map(|file| Path::new("lib").join(file.unwrap().file_name()));
    for name in libraries.filter(|name| !name.ends_with("modules")).chain(["conf".into(), "release".into()]) {
        symlink(JDK.join(&name), jdk.join(name)).unwrap();
    }
    let mut modules = fs::read(JDK.join("lib/modules")).unwrap();
    for reason in ["nothing is saved for this build of Dewar and this JDK", "lib/modules has changed"] {
        // The last byte belongs to a file that the program does not use.
        *modules.last_mut().unwrap() ^= 1;
        fs::write(jdk.join("lib/modules"), &modules).unwrap();
        File::open(jdk.join("lib/modules")).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
        let finished = run(site.command(&format!("-Xint -Xlog:cache {PROGRAM}")).env("DEWAR_JDK", &jdk));
        assert_eq!(finished.reports(reason).success(), *EXPECTED);
    }
}

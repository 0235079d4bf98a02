//! Runs that start from the boot image, and runs that must not.

use super::Site;
use crate::harness::{BUILT, classes, run, tool};

fn line(options: &str) -> String {
    format!("{options} -cp {} BootLayer", classes().display())
}

impl Site {
    /// Checks the output against HotSpot's, which builds its layer afresh, and what the log says of the image.
    #[track_caller]
    fn boots(&self, options: &str, verdict: &str) {
        let line = line(options);
        let expected = run(tool("java").current_dir(self.path("")).arg("-Xshare:off").args(line.split_whitespace()));
        let finished = self.run(&format!("-Xint -Xlog:cache {line}"));
        assert_eq!(finished.reports(&format!("boot image: {verdict}")).success(), expected.success());
        let warnings = finished.stderr.lines().filter(|line| !line.starts_with("[cache]"));
        assert!(warnings.eq(expected.stderr.lines()), "{}", expected.stderr);
    }
}

#[test]
fn one_image_serves_all_options_that_leave_the_modules_alone() {
    let site = Site::new();
    site.boots("--add-exports=java.base/jdk.internal.misc=ALL-UNNAMED", "miss, and this run cannot make one");
    site.boots("--enable-native-access=ALL-UNNAMED,java.xml", "miss; made one");
    site.boots("", "hit");
    site.boots(
        "--add-exports=java.base/jdk.internal.misc=ALL-UNNAMED --add-opens=java.base/java.io=ALL-UNNAMED,absent \
         --add-reads=java.xml=java.sql --enable-native-access=ALL-UNNAMED -XX:AutoBoxCacheMax=1000 -esa",
        "hit",
    );
    site.run(&line("--add-opens=java.base=ALL-UNNAMED"))
        .exits(1)
        .mentions("Error occurred during initialization of boot layer");
    site.run(&line("-Xint -XX:+StressGC -XX:+VerifyHeap --dry-run -Xlog:cache")).reports("boot image: hit").success();
}

#[test]
fn other_root_modules_get_their_own_image() {
    let site = Site::new();
    site.boots("", "miss; made one");
    site.boots("--add-modules=jdk.incubator.vector", "miss; made one");
    site.boots("--add-modules=jdk.incubator.vector", "hit");
    for verdict in ["boot image: miss; made one", "boot image: hit"] {
        site.run("-Xint -Xlog:cache -m jdk.jartool/sun.tools.jar.Main --version").reports(verdict).mentions("jar 25");
    }
}

#[test]
fn options_that_change_the_modules_withhold_the_image() {
    let site = Site::new();
    site.boots("", "miss; made one");
    site.boots(&format!("-p {} --add-modules=greeting", BUILT.join("modules").display()), "not used");
    site.boots("--limit-modules=java.sql", "not used");
}

#[test]
fn identity_hashes_do_not_depend_on_the_image() {
    let site = Site::new();
    let hashes = |options: &str| site.run(&format!("{} hashes", line(options))).success().to_owned();
    let without = hashes("-XX:-UseCache");
    (0..3).for_each(|_| assert_eq!(hashes("-Xint"), without));
}

//! Steering the optimizer, and the logs, listings and files that show what the compilers did.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;

use crate::harness::{Finished, Folder, JDK, SOURCES, classes, dewar, run, wrapped};

const TOTAL: &str = "total 34755876858";
const ODD_FIELD: &str = "<img id=\"z\">&lt\\N\n";
const ODD_METHOD: &str = "a\"b&lt \\N'$(x)*\n";

/// A working folder with `Inspected`'s source, and its classes with odd names for a field and a method.
struct Inspection(Folder);

impl Inspection {
    fn new() -> Inspection {
        let inspection = Inspection(Folder::new());
        fs::copy(format!("{SOURCES}/Inspected.java"), inspection.path("Inspected.java")).unwrap();
        for class in ["Inspected", "Inspected$Shape", "Inspected$Square", "Inspected$Triangle"] {
            let name = format!("{class}.class");
            let mut bytes = fs::read(classes().join(&name)).unwrap();
            for (old, new) in
                [("FIELD_TO_RENAME_FOR_THE_TEST", ODD_FIELD), ("METHOD_TO_RENAME_FOR_THE_TEST", ODD_METHOD)]
            {
                if let Some(at) = bytes.windows(old.len()).position(|window| window == old.as_bytes()) {
                    let constant = (new.len() as u16).to_be_bytes().into_iter().chain(new.bytes());
                    bytes.splice(at - 2..at + old.len(), constant);
                }
            }
            fs::write(inspection.path(&name), bytes).unwrap();
        }
        inspection
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path(name)
    }

    /// A word that starts with no dash is a compile command.
    fn run(&self, line: &str) -> Finished {
        let option = |word: &str| format!("{}{word}", if word.starts_with('-') { "" } else { "-XX:CompileCommand=" });
        let options = line.split_whitespace().map(option);
        let finished =
            run(dewar().current_dir(&self.0).args(["-Xbatch", "-XX:-UseCache"]).args(options).arg("Inspected"));
        finished.exits(0).mentions(TOTAL);
        finished
    }

    /// The dump whose name ends so.
    fn dump(&self, ending: &str) -> PathBuf {
        let mut paths = fs::read_dir(self.path("dewar-ir")).unwrap().map(|entry| entry.unwrap().path());
        paths.find(|path| path.to_string_lossy().ends_with(ending)).unwrap_or_else(|| panic!("no file is *{ending}"))
    }
}

fn output(line: &str) -> String {
    Inspection::new().run(line).stdout
}

/// Finds a line that has all the parts.
#[track_caller]
fn line<'a>(text: &'a str, parts: &[&str]) -> &'a str {
    let found = text.lines().find(|line| parts.iter().all(|part| line.contains(part)));
    found.unwrap_or_else(|| panic!("no line has {parts:?} in\n{text}"))
}

/// Each optimized method, with its size.
fn compiled(options: &str) -> Vec<String> {
    let log = output(&format!("-XX:+PrintCompilation {options}"));
    let lines = log.lines().filter(|line| line.ends_with("of code"));
    lines.map(|line| line[16..=line.find(')').unwrap()].to_string()).collect()
}

#[test]
fn compileonly_and_exclude_choose_the_methods() {
    assert_eq!(compiled("compileonly,*spected.sum"), ["Inspected::sum (26 bytes)", "Inspected::sum (6 bytes)"]);
    assert_eq!(compiled("compileonly,Inspected::sum(J)"), ["Inspected::sum (6 bytes)"]);
    assert_eq!(compiled("compileonly,Inspected::sum exclude,*::*(J)J"), ["Inspected::sum (26 bytes)"]);
    assert_eq!(compiled("compileonly,*::twice exclude,*::* exclude,*::twice,false"), ["Inspected::twice (4 bytes)"]);
}

#[test]
fn xcomp_optimizes_a_method_that_runs_once() {
    assert_eq!(compiled("-Xcomp compileonly,Inspected::once"), ["Inspected::once (2 bytes)"]);
    assert_eq!(compiled("compileonly,Inspected::once"), [""; 0]);
}

#[test]
fn the_inlining_log_gives_reasons_and_commands_change_them() {
    let log = output("-XX:+PrintInlining compileonly,Inspected::caller");
    line(&log, &["@ 1 Inspected::twice (4 bytes)", "inlined: trivial"]);
    line(&log, &["java.lang.Math::abs", "inlined: intrinsic"]);
    line(&log, &["Inspected::rare", "called: cold"]);

    let log = output("PrintInlining,Inspected::caller inline,Inspected::rare dontinline,Inspected::twice");
    line(&log, &["Inspected::twice", "called: forbidden"]);
    line(&log, &["Inspected::rare", "inlined: forced"]);
    assert!(!log.contains("Inspected::sum"), "{log}");
}

#[test]
fn the_deoptimization_log_gives_reasons_and_frames() {
    let log = output("-XX:+TraceDeoptimization compileonly,Inspected::outer compileonly,Inspected::sides");
    line(&log, &["Inspected::outer", "deoptimized: an index or length was out of range"]);
    line(&log, &["at Inspected::element @2 iaload (line 52)"]);
    line(&log, &["at Inspected::outer @2 invokestatic Inspected.element (line 56)"]);
    line(&log, &["Inspected::sides", "deoptimized: met a class that the profile never saw"]);
    line(&log, &["Inspected::outer", "made not entrant: RangeCheck"]);
}

#[test]
fn each_optional_pass_can_be_switched_off() {
    let refusal = run(dewar().args(["-XX:DisablePasses=unrol", "Inspected"]));
    let (_, names) = refusal.exits(1).stderr.split_once("expected one of ").unwrap();
    let names: Vec<&str> = names.lines().next().unwrap().split(", ").collect();
    assert!(["inline", "escape", "unroll", "peephole"].iter().all(|name| names.contains(name)), "{names:?}");

    let inspection = Inspection::new();
    let passes = |disabled: &str| {
        inspection.run(&format!("-XX:+VerifyIR -XX:DisablePasses={disabled} PrintIR,*::sum(I)")).stdout
    };
    line(&passes(""), &["--- unroll"]);
    for name in &names {
        assert!(!passes(name).contains(&format!("--- {name}:")), "{name}");
    }
    line(&passes(&names.join(",")), &["phi.int"]);
    line(&output("-XX:DisablePasses=inline PrintInlining,*::caller"), &["Inspected::twice", "called: forbidden"]);
}

#[test]
fn the_graphs_print_as_text() {
    let only_sum = "compileonly,Inspected::sum(I)";
    let cfg = output(&format!("-XX:+PrintCFG {only_sum}"));
    line(&cfg, &["B2: loop -> B3, B4"]);
    line(&cfg, &["7  if_icmpge 24", "taken"]);
    assert!(!cfg.contains("phi"), "{cfg}");

    let ir = output(&format!("-XX:+PrintIR {only_sum}"));
    line(&ir, &["--- build"]);
    line(&ir, &["add.int", "@16 iadd (line 25)"]);
    line(&ir, &["--- registers"]);
    assert!(ir.split("---").any(|stage| stage.matches("@16 iadd").count() == 10), "copies keep their bytecode: {ir}");
    assert!(!ir.contains("mul.") && !ir.contains("div.") && !ir.contains("B2"), "{ir}");
}

#[test]
fn assembly_shows_positions_symbols_safepoints_and_handlers_in_both_tiers() {
    let text = output("-XX:+PrintAssembly compileonly,Inspected::guarded dontinline,Inspected::mayThrow");
    let (baseline, optimized) = text.split_once("--- optimized code of Inspected::guarded at 0x").unwrap();
    line(baseline, &["--- baseline code (Cold) of Inspected::guarded"]);
    line(baseline, &["@1 invokestatic Inspected.mayThrow (line 67)"]);
    line(baseline, &["link InvokeStatic"]);
    line(baseline, &["helper enter"]);
    line(baseline, &["safepoint @1,"]);
    line(baseline, &["lands at", "for java/lang/IllegalStateException"]);

    line(optimized, &["<Inspected.mayThrow>"]);
    line(optimized, &["[<Inspected.counter>]"]);
    line(optimized, &["@1 invokestatic Inspected.mayThrow (line 67)"]);
    let safepoint = line(optimized, &["safepoint", " call, roots {[rbp-"]).split_whitespace().nth(1).unwrap();
    line(optimized, &["at Inspected.guarded@1 {0: [rbp-"]);
    let handler = line(optimized, &[&format!("{safepoint} lands at ")]).split_whitespace().last().unwrap();
    assert!(optimized.contains(&format!("\n  {handler}  ")), "no instruction starts at {handler} in\n{optimized}");
}

#[test]
fn print_lists_only_its_methods() {
    let text = output("print,Inspected::twice");
    let titles: Vec<&str> = text.lines().filter(|line| line.starts_with("---")).collect();
    assert!(titles.len() >= 2 && titles.iter().all(|title| title.contains("of Inspected::twice at")), "{titles:?}");
}

#[test]
fn a_page_leads_from_source_to_machine_code() {
    let inspection = Inspection::new();
    inspection.run("PrintIRToFile,Inspected::caller inline,*::rare -XX:DisablePasses=intrinsics").prints(&[TOTAL]);
    for kind in ["cfg", "built", "ssa", "lir"] {
        assert!(fs::read_to_string(inspection.dump(&format!(".{kind}.dot"))).unwrap().starts_with("digraph"));
    }
    let page = fs::read_to_string(inspection.dump(".html")).unwrap();
    let titles = ["source", "bytecode", "inlining", "build", "dead", "instructions", "registers", "machine code"];
    assert!(titles.map(|title| page.find(&format!("<h2>{title} ")).expect(title)).is_sorted());
    line(&page, &["data-at", "return value + value;"]);
    if JDK.join("lib/src.zip").is_file() {
        line(&page, &["Math.abs (Math.java)"]);
    }
    assert!(!page.contains(" src=") && !page.contains(" href=") && !page.contains("url("));
}

#[test]
fn sources_are_found_on_the_source_path() {
    let inspection = Inspection::new();
    fs::create_dir(inspection.path("elsewhere")).unwrap();
    fs::rename(inspection.path("Inspected.java"), inspection.path("elsewhere/Inspected.java")).unwrap();
    let page = |options: &str| {
        inspection.run(&format!("-XX:+PrintIRToFile compileonly,*::sum(I) {options}"));
        fs::read_to_string(inspection.dump("Inspected.sum-1.html")).unwrap()
    };
    line(&page(""), &["Inspected.java not found"]);
    line(&page("-XX:SourcePath=none:elsewhere"), &["The sum's own line."]);
}

#[test]
fn odd_names_stay_text() {
    let inspection = Inspection::new();
    let text = inspection.run("-XX:+PrintIRToFile -XX:+PrintIR compileonly,Inspected::a*").stdout;
    line(&text, &[r#"Inspected::a"b&lt \N'$(x)*\n (11 bytes)"#]);
    let page = fs::read_to_string(inspection.dump("/Inspected.a_b_lt__N___x___-1.html")).unwrap();
    line(&page, &["<title>Inspected::a&quot;b&amp;lt"]);
    line(&page, &["&lt;img id=&quot;z&quot;&gt;&amp;lt"]);
    assert!(!page.contains("<b id") && !page.contains("<img") && page.matches("</script>").count() == 1);
}

#[test]
fn a_folder_that_cannot_be_made_is_reported_and_the_program_runs_on() {
    let inspection = Inspection::new();
    fs::write(inspection.path("dewar-ir"), "mine").unwrap();
    inspection.run("-XX:+PrintIRToFile").reports("cannot write the compiler's dumps in dewar-ir");
}

#[test]
fn the_perf_map_names_both_tiers_and_follows_no_link() {
    let inspection = Inspection::new();
    fs::write(inspection.path("precious"), "mine").unwrap();
    // The shell's process becomes the VM's, so its id names the map.
    let script = r#"echo $$; ln -sf "$PWD/precious" /tmp/perf-$$.map; exec "$@""#;
    let options =
        ["-Xbatch", "-XX:-UseCache", "-XX:+PerfMap", "-XX:CompileCommand=print,*::twice", "-cp", ".", "Inspected"];
    let finished = run(&mut wrapped(&["sh", "-c", script, "sh"], dewar().current_dir(&inspection.0).args(options)));
    let path = format!("/tmp/perf-{}.map", finished.success().lines().next().unwrap());
    let (map, mode) = (fs::read_to_string(&path).unwrap(), fs::symlink_metadata(&path).unwrap().permissions().mode());
    fs::remove_file(path).unwrap();

    assert_eq!((fs::read_to_string(inspection.path("precious")).unwrap().as_str(), mode & 0o777), ("mine", 0o600));
    for (title, tier) in [("--- baseline code (Cold)", "[Cold]"), ("--- optimized code", "[Optimized")] {
        let (_, address) = line(&finished.stdout, &[title]).rsplit_once("0x").unwrap();
        assert!(line(&map, &[" Inspected.twice(int) ", tier]).starts_with(&format!("{address} ")));
    }
    assert!(map.lines().all(|row| row.split(' ').take(2).all(|number| u64::from_str_radix(number, 16).is_ok())));
}

/// `.ci/run` installs the programs that these need, and runs them.
mod rendered {
    use super::*;

    #[test]
    #[ignore = "needs Graphviz"]
    fn graphviz_draws_every_graph_with_its_names_intact() {
        let inspection = Inspection::new();
        inspection.run("-XX:+PrintIRToFile compileonly,Inspected::*");
        let mut pictures = String::new();
        for entry in fs::read_dir(inspection.path("dewar-ir")).unwrap() {
            let path = entry.unwrap().path();
            if path.extension() == Some("dot".as_ref()) {
                pictures += run(Command::new("dot").arg("-Tsvg").arg(path)).reports_nothing().success();
            }
        }
        line(&pictures, &[r"putstatic Inspected.&lt;img id=&quot;z&quot;&gt;&amp;lt\N\n"]);
        line(&pictures, &[r"Inspected::a&quot;b&amp;lt \N"]);
    }

    /// Opens a page with `script` added, which gives the text to return.
    fn browse(inspection: &Inspection, script: &str) -> String {
        let page = fs::read_to_string(inspection.dump(".html")).unwrap();
        let probe = format!(r#"<script type="module">{script}</script>"#);
        fs::write(inspection.path("probed.html"), page + &probe).unwrap();
        let mut chromium = Command::new("chromium");
        // Its sandbox does not start as root, or in most containers.
        chromium.args(["--headless", "--no-sandbox", "--disable-background-networking", "--dump-dom"]);
        chromium.arg(format!("--user-data-dir={}", inspection.path("profile").display()));
        run(chromium.arg(inspection.path("probed.html"))).success().into()
    }

    #[test]
    #[ignore = "needs Chromium"]
    fn a_click_lights_a_value_in_every_stage() {
        let inspection = Inspection::new();
        inspection.run("-XX:+PrintIRToFile compileonly,Inspected::caller");
        let seen = browse(&inspection, include_str!("click.js"));
        // The doubling is in an inlined method.
        line(&seen, &["value | source |", "return value + value;"]);
        line(&seen, &["value | bytecode |", "iadd"]);
        for stage in ["build", "instructions", "registers"] {
            line(&seen, &[&format!("value | {stage} |"), " = "]);
        }
        line(&seen, &["value | machine code |"]);
        assert!(seen.matches("value | source |").count() == 1 && !seen.contains("cleared |"), "{seen}");
        line(&seen, &["call | source |", "return value + value;"]);
        line(&seen, &["call | inlining |", "Inspected::twice"]);
        line(&seen, &["call | machine code |"]);
    }
}

use dewar_jdk::config::{Config, Directive, Report, Stream, Verification};

use super::*;
use crate::configure::configure;
use crate::discovery::Jdk;
use crate::settings::Request;

fn parse_in(variables: &[(&str, &str)], line: &str) -> Result<Settings> {
    let environment = |name: &str| variables.iter().find(|(key, _)| *key == name).map(|(_, value)| value.into());
    parse(line.split_whitespace().map(Vec::from).collect(), &environment, &mut |_| {})
}

fn config_in(variables: &[(&str, &str)], line: &str) -> Config {
    let jdk = Jdk { home: "/jdk".into(), java_home: "/jdk".into(), version: "25.0.1+8".into() };
    configure(parse_in(variables, line).unwrap(), jdk, &|_| None).unwrap()
}

fn config(line: &str) -> Config {
    config_in(&[], line)
}

fn error(line: &str) -> String {
    parse_in(&[], line).unwrap_err().to_string()
}

#[track_caller]
fn assert_properties(config: &Config, expected: &[(&str, &str)]) {
    for &(key, value) in expected {
        let found = config.properties.iter().filter(|(name, _)| name == key.as_bytes());
        assert_eq!(found.map(|(_, value)| text(value)).collect::<Vec<_>>(), [value], "{key}");
    }
}

fn run(mode: LaunchMode, what: &str) -> Action {
    Action::Run { mode, what: what.into() }
}

#[test]
fn everything_after_the_main_class_belongs_to_the_program() {
    let config = config("-cp a:b -Dx=1 -ea app.Main -Dy=2 @file --help");
    assert_eq!(config.action, run(LaunchMode::Class, "app.Main"));
    assert_eq!(config.program_arguments, ["-Dy=2", "@file", "--help"]);
    assert_eq!(config.vm_arguments, ["-Dx=1", "-ea"]);
    assert_properties(&config, &[("java.class.path", "a:b"), ("sun.java.command", "app.Main -Dy=2 @file --help")]);
}

#[test]
fn the_cache_is_told_the_programs_name_and_nothing_private() {
    let cache = config("-XX:CacheSize=5m -XX:+WaitForCache -XX:+SharedCache -Xlog:cache -m app/app.Main x").cache;
    assert_eq!((cache.max_bytes, cache.wait, cache.shared, cache.log), (5 << 20, true, true, true));
    assert_eq!(cache.program, "app/app.Main");
    assert_eq!(crate::cache::name_program(&run(LaunchMode::Jar, "/home/me/app.jar")), "app.jar");
}

#[test]
fn options_may_stand_between_jar_and_its_file() {
    let config = parse_in(&[], "-cp ignored -jar -Xmx1g app.jar x").unwrap().config;
    assert_eq!((config.action, config.max_heap), (run(LaunchMode::Jar, "app.jar"), Some(1 << 30)));
    assert_eq!(config.properties.last(), Some(&("java.class.path".into(), "app.jar".into())));
}

#[test]
fn module_options_become_numbered_properties() {
    let config = config("-p mods --add-opens a/b=c --add-opens=d/e=f --patch-module m=x:y --module=app/app.Main -x");
    assert_eq!(config.action, run(LaunchMode::Module, "app/app.Main"));
    assert_eq!(config.vm_arguments[..3], ["--module-path=mods", "--add-opens=a/b=c", "--add-opens=d/e=f"]);
    assert_eq!(config.patch_modules, [(b"m".to_vec(), vec!["x".into(), "y".into()])]);
    assert_properties(
        &config,
        &[
            ("jdk.module.path", "mods"),
            ("jdk.module.main", "app"),
            ("jdk.module.addopens.0", "a/b=c"),
            ("jdk.module.addopens.1", "d/e=f"),
            ("jdk.module.patch.0", "m=x:y"),
        ],
    );
}

#[test]
fn source_mode_hands_the_file_to_the_jdks_source_launcher() {
    let config = config("--add-modules x --source 21 script a");
    assert_eq!(config.action, run(LaunchMode::Source, &text(SOURCE_LAUNCHER)));
    assert_eq!(config.program_arguments, ["script", "a"]);
    assert_properties(&config, &[("jdk.internal.javac.source", "21"), ("jdk.module.addmods.1", "ALL-DEFAULT")]);
}

#[test]
fn the_last_definition_wins_but_cannot_disguise_the_vm() {
    let config = config("-Dx=1 -Dx=a=b -Dempty -Djava.library.path=l -Djava.vm.name=n -p p -Djdk.module.path=q Main");
    assert_properties(
        &config,
        &[
            ("x", "a=b"),
            ("empty", ""),
            ("java.library.path", "l"),
            ("java.vm.name", "Dewar 64-Bit VM"),
            ("jdk.module.path", "p"),
            ("java.home", "/jdk"),
        ],
    );
}

#[test]
fn variables_surround_the_command_line() {
    let variables =
        [("JAVA_TOOL_OPTIONS", "-Da"), ("JDK_JAVA_OPTIONS", "-Db"), ("_JAVA_OPTIONS", "-Dd -De"), ("CLASSPATH", "lib")];
    let config = config_in(&variables, "-Dc Main");
    assert_eq!(config.vm_arguments, ["-Da", "-Db", "-Dc", "-Dd", "-De"]);
    assert_properties(&config, &[("java.class.path", "lib")]);
    assert_properties(&config_in(&variables, "-cp other Main"), &[("java.class.path", "other")]);
}

#[test]
fn a_variable_cannot_choose_the_program() {
    for value in ["Main", "-jar x", "-m x", "--version"] {
        let error = parse_in(&[("JDK_JAVA_OPTIONS", value)], "Main").unwrap_err();
        assert!(matches!(error, Error::NotInVariable { .. }), "{value}");
    }
}

#[test]
fn the_most_specific_assertion_switch_wins() {
    let assertions = config("-da:a.b... -ea:a... -ea:a.b.On -ea:... -esa Main").assertions;
    let enabled =
        ["a.C", "a.x.C", "a.b.C", "a.b.c.D", "a.b.On", "ab.C", "C"].map(|name| assertions.enabled(name, false));
    assert_eq!(enabled, [true, true, false, false, true, false, true]);
    assert!(assertions.enabled("java.lang.String", true));
}

#[test]
fn flags_reach_the_configuration() {
    let config = config(
        "-Xcomp -Xbatch -Xss1m -Xverify:all -XX:+StressGC -XX:UseAVX=0 -XX:DisablePasses=inline,dead -XX:CompileLimit=7 \
         -XX:TieredStopAtLevel=1 -XX:-UseCache -XX:+UseG1GC -XX:-PrintCFG -XX:MaxDirectMemorySize=1k Main",
    );
    let flags = &config.flags;
    assert!(flags.optimize_at_first_call && flags.stress_gc && !flags.background_compilation);
    assert_eq!((flags.use_avx, flags.compile_limit), (Some(0), Some(7)));
    assert_eq!(flags.disable_passes, ["inline", "dead"]);
    assert_eq!((config.stack_size, config.verification), (Some(1 << 20), Verification::All));
    assert_properties(&config, &[("sun.nio.MaxDirectMemorySize", "1024")]);
}

#[test]
fn compile_commands_take_hotspots_patterns() {
    let command = |text: &str| config(&format!("-XX:CompileCommand={text} Main")).flags.compile_commands.remove(0);
    for pattern in ["java/lang/String.index*", "java.lang.String::*Of", "*String,*dex*", "*::indexOf", "java/*.indexOf"]
    {
        let command = command(&format!("exclude,{pattern}"));
        assert_eq!((command.directive, command.is_on), (Directive::Exclude, true));
        assert!(command.matches(b"java/lang/String", b"indexOf", b"(I)I"), "{pattern}");
        assert!(!command.matches(b"java/lang/String", b"length", b"()I"), "{pattern}");
    }
    for pattern in ["*SumTest.sum(Lp/A;I)V", "p.SumTest::sum(Lp.A;I)", "p/SumTest,sum,(Lp/A;I)V", "*.*(Lp/A;I"] {
        let command = command(&format!("CompileOnly,{pattern}"));
        assert!(command.matches(b"p/SumTest", b"sum", b"(Lp/A;I)V"), "{pattern}");
        assert!(!command.matches(b"p/SumTest", b"sum", b"(Lp/A;J)V"), "{pattern}");
    }
    assert!(!command("compileonly,*SumTest.sum").matches(b"p/ControlTest", b"sum", b"(I)I"));
    assert!(command("inline,A::<init>").matches(b"A", b"<init>", b"()V"));
    assert!(command("inline,p.A$$Lambda/0x1f::run").matches(b"p/A$$Lambda+0x1f", b"run", b"()V"));
    assert!(!command("dontinline,A::b(I),false").is_on);
    assert_eq!(command("print,A::b").directive, Directive::Print(Report::Assembly));
    assert_eq!("exclude A b (I)".parse(), Ok(command("exclude,A.b(I)")));
}

#[test]
fn some_requests_need_no_program() {
    let request = |line| parse_in(&[], line).unwrap().request;
    assert_eq!(request("-Xmx1g"), Request::Nothing);
    assert_eq!(request("--help --nonsense"), Request::Help(Stream::Stdout));
    assert_eq!(config("--list-modules Main").action, Action::ListModules);
    let version = config("-version Main");
    assert_eq!((version.action, version.show_version), (Action::Exit, Some(Stream::Stderr)));
}

#[test]
fn errors_name_the_option_and_the_cause() {
    for (line, message) in [
        ("-foo Main", "Unrecognized option: -foo"),
        ("-eager Main", "Unrecognized option: -eager"),
        ("-cp=x Main", "Unrecognized option: -cp=x"),
        ("-XX:+Foo Main", "Unrecognized VM option 'Foo'"),
        ("-XX: Main", "Unrecognized VM option ''"),
        ("-XX:+UseG1Gc Main", "Did you mean 'UseG1GC'?"),
        ("-XX:MaxRamPercentge=50 Main", "Did you mean 'MaxRAMPercentage'?"),
        ("--add-open=a/b=c Main", "Did you mean '--add-opens'?"),
        ("-XX:StartFlightRecording:duration=1s Main", "does not support Flight Recorder"),
        ("--make-home=", "expected a folder"),
        ("-cp", "-cp requires a class path"),
        ("-cp -ea Main", "-cp requires a class path"),
        ("-jar", "-jar requires a jar file"),
        ("-Xmx1q Main", "Invalid option -Xmx1q: expected a size"),
        ("-Xmx1k Main", "at least 2m"),
        ("-Xss1k Main", "from 136k to 1g"),
        ("-Xms2g -Xmx1g Main", "Initial heap size set to a larger value"),
        ("-XX:CITime Main", "+ or - before the name"),
        ("-XX:+UseAVX Main", "=<value> after the name"),
        ("-XX:CompileCommand=exclude,A Main", "a pattern such as"),
        ("-XX:CompileCommand=exclude,A::b*c Main", "* only at the ends"),
        ("-XX:CompileCommand=exclude,A::b(*) Main", "* only at the ends"),
        ("-XX:CompileCommand=exlude,A::b Main", "expected one of compileonly, exclude, inline, dontinline, print"),
        ("-XX:DisablePasses=dead,nope Main", "expected one of inline, intrinsics, speculate, phis"),
        ("--patch-module m=a --patch-module m=b Main", "more than once to --patch-module: m"),
        ("--source 25 -jar a.jar", "--source cannot be combined"),
        ("--cache", "--cache requires status or clear"),
        ("--cache empty", "Invalid option --cache=empty: expected status or clear"),
        ("-XX:CacheSize=10 Main", "Invalid option -XX:CacheSize=10: expected a cache size of at least 1m"),
        ("@no-such-file", "could not open `no-such-file'"),
    ] {
        assert!(error(line).contains(message), "{line}: {}", error(line));
    }
}

#[test]
fn hotspots_tuning_and_logging_never_stop_a_start() {
    let line = "-XX:+UseZGC -XX:+ZGenerational -XX:MaxMetaspaceSize=1g -XX:G1NewSizePercent=30 -XX:MaxInlineLevel=15 \
                -XX:SharedArchiveFile=a.jsa -Xshare:auto -Xlog:all=warning:stderr -Xlog:gc*:file=gc.log:time \
                -XX:CompileCommand=blackhole,a.B::c -Xloggc:gc.log -XX:+HeapDumpOnOutOfMemoryError Main";
    let settings = parse_in(&[], line).unwrap();
    assert_eq!((settings.config.action, settings.config.verbose_gc), (run(LaunchMode::Class, "Main"), false));
    let [log, dump] = &settings.warnings[..] else { panic!("{:?}", settings.warnings) };
    assert!(log.contains("logging to a file") && dump.contains("heap dumps"));

    let logged = config("-Xlog:safepoint,gc*=debug,class+load=off:stdout:time -XX:+CrashOnOutOfMemoryError Main");
    assert!(logged.verbose_gc && !logged.verbose_class && logged.alarms.crash_on_out_of_memory);
    for archiving in ["-Xshare:dump", "-XX:AOTMode=create Main"] {
        assert_eq!(config(archiving).action, Action::Exit);
    }
}

#[test]
fn old_spellings_mean_the_same() {
    let old = config("-mx64m -ms16m -ss1m -verbosegc -verify -noclassgc Main");
    let new = config("-Xmx64m -Xms16m -Xss1m -verbose:gc -Xverify:all Main");
    assert_eq!(Config { vm_arguments: new.vm_arguments.clone(), ..old }, new);
}

#[test]
fn unknown_flags_can_be_ignored_from_anywhere_on_the_line() {
    assert_eq!(config("-XX:+Foo -XX:+IgnoreUnrecognizedVMOptions Main").action, run(LaunchMode::Class, "Main"));
}

#[test]
fn at_signs_can_be_escaped_or_disabled() {
    assert_eq!(config("@@Main").action, run(LaunchMode::Class, "@Main"));
    assert_eq!(config("--disable-@files @Main").action, run(LaunchMode::Class, "@Main"));
}

#[test]
fn arguments_need_not_be_utf8() {
    let typed = vec![b"-Dx=\xff".to_vec(), b"M\xfe".to_vec(), b"\xfd".to_vec()];
    let config = parse(typed, &|_| None, &mut |_| {}).unwrap().config;
    assert_eq!(config.properties, [(b"x".to_vec(), b"\xff".to_vec())]);
    assert_eq!(config.program_arguments[0].as_bytes(), b"\xfd");
}

#[test]
fn a_file_cannot_name_itself() {
    let file = tempfile::NamedTempFile::new().unwrap();
    for (prefix, name) in [("-XX:", "VMOptionsFile"), ("", "Flags")] {
        for (separator, message) in [('=', "is not allowed in this file"), (':', "Unrecognized VM option")] {
            let path = file.path().display();
            std::fs::write(&file, format!("{prefix}{name}{separator}{path}")).unwrap();
            let found = error(&format!("-XX:{name}={path} Main"));
            assert!(found.contains(message), "{found}");
        }
    }
}

#[test]
fn a_heap_beyond_reach_is_cut_down_and_only_a_far_larger_one_is_warned_of() {
    let most = Some(dewar_heap::layout::MAX_HEAP_BYTES);
    for (line, sizes, warnings) in [
        ("-Xms1g -Xmx28g", [Some(1 << 30), Some(28 << 30)], 0),
        ("-Xms31g -Xmx32g", [most, most], 0),
        ("-XX:MaxHeapSize=33g", [None, most], 1),
        ("-Xms64g", [most, None], 1),
        ("-Xmx64g -Xmx1g", [None, Some(1 << 30)], 0),
    ] {
        let Settings { config, warnings: given, .. } = parse_in(&[], line).unwrap();
        assert_eq!(([config.initial_heap, config.max_heap], given.len()), (sizes, warnings), "{line}");
    }
    assert!(error("-Xms40g -Xmx31g").contains("Initial heap size set to a larger value"));
}

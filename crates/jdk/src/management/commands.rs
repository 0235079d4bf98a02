//! Diagnostic commands, for `jcmd` and `DiagnosticCommandMBean`.

use std::fmt::Write;

use dewar_heap::Collection;
use dewar_runtime::monitoring::Cause;
use dewar_runtime::{
    Class, Handle, JavaMethod, Result, Thread, Value, classes, collect, exceptions, for_each_live_object, java_classes,
    java_methods,
};
use rustc_hash::FxHashMap;

use super::{dump, flags, memory, remote, runtime};
use crate::config;
use crate::objects::{SYSTEM, elements};
use crate::process::START;
use crate::table::{NativeClass, natives, nothing};

pub const NATIVES: &[NativeClass] = natives! {
    "com/sun/management/internal/DiagnosticCommandImpl" {
        "getDiagnosticCommands" => builtin(names),
        "getDiagnosticCommandInfo" => builtin(describe_all),
        "executeDiagnosticCommand" => builtin(run_for_bean),
        // The set of commands never changes.
        "setNotificationEnabled" => builtin(nothing),
    }
    "com/sun/management/internal/HotSpotDiagnostic" {
        "dumpHeap0" => builtin(dump_heap),
    }
};

java_classes! {
    pub SUPPORT = "jdk/internal/vm/VMSupport";
    DUMPER = "jdk/internal/vm/ThreadDumper";
    INFO = "com/sun/management/internal/DiagnosticCommandInfo";
    PARAMETER_INFO = "com/sun/management/internal/DiagnosticCommandArgumentInfo";
    ARRAYS = "java/util/Arrays";
}

java_methods! {
    SYSTEM_PROPERTIES = SUPPORT, "serializePropertiesToByteArray", "()[B";
    DUMP_AS_TEXT = DUMPER, "dumpThreads", "(Ljava/lang/String;Z)[B";
    DUMP_AS_JSON = DUMPER, "dumpThreadsToJson", "(Ljava/lang/String;Z)[B";
    RUN_FINALIZATION = SYSTEM, "runFinalization", "()V";
    DESCRIBE = classes::THROWABLE, "toString", "()Ljava/lang/String;";
    NEW_INFO = INFO, "<init>", "(Ljava/lang/String;Ljava/lang/String;Ljava/lang/String;ZLjava/util/List;)V";
    NEW_PARAMETER_INFO = PARAMETER_INFO, "<init>",
        "(Ljava/lang/String;Ljava/lang/String;Ljava/lang/String;Ljava/lang/String;ZZZI)V";
    AS_LIST = ARRAYS, "asList", "([Ljava/lang/Object;)Ljava/util/List;";
}

/// The output, or what went wrong.
pub type Outcome<T = String> = std::result::Result<T, String>;

struct Command {
    name: &'static str,
    description: &'static str,
    impact: &'static str,
    /// Each one's name and description. One that starts with a dash is an option, and any other the operand.
    parameters: &'static [(&'static str, &'static str)],
    run: fn(&Thread, &Arguments) -> Outcome,
}

#[derive(Default)]
struct Arguments {
    /// A bare option has the value `true`.
    options: FxHashMap<String, String>,
    operands: Vec<String>,
}

const PAUSES: &str = "Medium: pauses the program while it looks at the threads";
const COLLECTS: &str = "High: collects the whole heap";

const COMMANDS: &[Command] = &[
    Command {
        name: "GC.class_histogram",
        description: "Count the live objects of each class.",
        impact: COLLECTS,
        parameters: &[("-all", "Has no effect"), ("-parallel", "Has no effect")],
        run: histogram,
    },
    Command {
        name: "GC.heap_info",
        description: "Show the size of each part of the heap.",
        impact: "Low",
        parameters: &[],
        run: |_, _| Ok(memory::describe_pools()),
    },
    Command {
        name: "GC.run",
        description: "Collect the whole heap.",
        impact: COLLECTS,
        parameters: &[],
        run: collect_garbage,
    },
    Command {
        name: "GC.run_finalization",
        description: "Run the finalizers that are due.",
        impact: "Medium",
        parameters: &[],
        run: |thread, _| text_from(thread, RUN_FINALIZATION.call(thread, &[])),
    },
    Command {
        name: "ManagementAgent.start_local",
        description: "Let JMX clients on this machine connect.",
        impact: "Low",
        parameters: &[],
        run: |thread, _| text_from(thread, remote::start_local(thread)),
    },
    Command {
        name: "Thread.dump_to_file",
        description: "Write all stacks, virtual threads' too, to a file.",
        impact: PAUSES,
        parameters: &[
            ("filepath", "Where to write"),
            ("-overwrite", "Replace an existing file"),
            ("-format", "plain or json"),
        ],
        run: dump_to_file,
    },
    Command {
        name: "Thread.print",
        description: "Show the platform threads' stacks and locks, and deadlocks.",
        impact: PAUSES,
        parameters: &[
            ("-l", "Also show java.util.concurrent locks, which takes a collection"),
            ("-e", "Also show allocation"),
        ],
        run: print_threads,
    },
    Command {
        name: "VM.command_line",
        description: "Show how the VM was started.",
        impact: "Low",
        parameters: &[],
        run: command_line,
    },
    Command {
        name: "VM.flags",
        description: "Show the values of the flags.",
        impact: "Low",
        parameters: &[("-all", "Has no effect")],
        run: |_, _| Ok(flags::describe_all()),
    },
    Command {
        name: "VM.system_properties",
        description: "Show the system properties.",
        impact: "Low",
        parameters: &[],
        run: |thread, _| text_from(thread, SYSTEM_PROPERTIES.call(thread, &[])),
    },
    Command {
        name: "VM.uptime",
        description: "Show how long the VM has run.",
        impact: "Low",
        parameters: &[("-date", "Also show the date")],
        run: uptime,
    },
    Command {
        name: "VM.version",
        description: "Show the versions of the VM and the JDK.",
        impact: "Low",
        parameters: &[],
        run: version,
    },
    Command {
        name: "help",
        description: "List the commands, or explain one.",
        impact: "Low",
        parameters: &[("command", "The one to explain")],
        run: help,
    },
];

/// The starts of the names of HotSpot's commands for what is missing.
const NOT_BUILT: [(&str, &str); 3] =
    [("GC.heap_dump", "heap dumps"), ("JFR.", "Flight Recorder"), ("JVMTI.", "debuggers and other native agents")];

pub fn not_built(feature: &str) -> String {
    format!("Dewar does not support {feature} yet")
}

fn find(name: &str) -> Outcome<&'static Command> {
    COMMANDS.iter().find(|command| command.name == name).ok_or_else(|| {
        let missing = NOT_BUILT.iter().find(|(start, _)| name.starts_with(start));
        missing.map_or_else(
            || format!("Unknown diagnostic command '{name}'; 'help' lists them"),
            |missing| not_built(missing.1),
        )
    })
}

/// Runs a command from each line.
pub fn run(thread: &Thread, lines: &str) -> Outcome {
    let run_line = |line| {
        let words = split_words(line);
        let Some((name, words)) = words.split_first() else { return Ok(String::new()) };
        let command = find(name)?;
        (command.run)(thread, &Arguments::parse(command, words)?)
    };
    lines.lines().map(run_line).collect()
}

/// At blanks that are not between quotes.
fn split_words(line: &str) -> Vec<String> {
    let (mut words, mut quote) = (vec![String::new()], None);
    for character in line.chars() {
        match (quote, character) {
            (None, '"' | '\'') => quote = Some(character),
            (Some(open), _) if open == character => quote = None,
            (None, _) if character.is_whitespace() => words.push(String::new()),
            _ => words.last_mut().expect("there is a word").push(character),
        }
    }
    words.retain(|word| !word.is_empty());
    words
}

impl Arguments {
    fn parse(command: &Command, words: &[String]) -> Outcome<Self> {
        let mut given = Self::default();
        let takes_operand = command.parameters.iter().any(|(name, _)| !name.starts_with('-'));
        for word in words {
            let (option, value) = word.split_once('=').unwrap_or((word, "true"));
            if takes_operand && !word.starts_with('-') {
                given.operands.push(word.clone());
            } else if command.parameters.iter().any(|(name, _)| *name == option) {
                given.options.insert(option.into(), value.into());
            } else {
                return Err(format!("Unknown argument '{option}' in diagnostic command."));
            }
        }
        Ok(given)
    }

    fn is_on(&self, option: &str) -> Outcome<bool> {
        let Some(value) = self.options.get(option) else { return Ok(false) };
        value.to_ascii_lowercase().parse().map_err(|_| format!("'{option}' takes true or false, not '{value}'"))
    }
}

/// The text in the `byte[]` that a call returned, if it returned one, or else what it threw.
pub fn text_from(thread: &Thread, result: Result<Value>) -> Outcome {
    let text = |value: Value| value.object().map(|bytes| String::from_utf8_lossy(&bytes.to_vec()).into_owned());
    result.map(|value| text(value).unwrap_or_default()).map_err(|_| {
        let described = DESCRIBE.call(thread, &[thread.take_exception().into()]).ok().and_then(Value::object);
        thread.take_exception();
        described.map(Handle::to_string_lossy).unwrap_or_default()
    })
}

fn help(_: &Thread, given: &Arguments) -> Outcome {
    let Some(name) = given.operands.first() else {
        let names: String = COMMANDS.iter().map(|command| format!("{}\n", command.name)).collect();
        return Ok(format!(
            "The following commands are available:\n{names}\nFor more about one, use 'help <command>'.\n"
        ));
    };
    let Command { description, impact, parameters, .. } = find(name)?;
    let syntax: String = parameters.iter().map(|(name, _)| format!(" [{name}]")).collect();
    let details: String = parameters.iter().map(|(name, description)| format!("\t{name} : {description}\n")).collect();
    Ok(format!("{name}\n{description}\n\nImpact: {impact}\n\nSyntax : {name}{syntax}\n{details}"))
}

fn version(thread: &Thread, _: &Arguments) -> Outcome {
    let jdk = runtime::jdk_version(thread);
    Ok(format!(
        "{} version {}\nJDK {jdk}\n",
        config().property_text("java.vm.name"),
        config().property_text("java.vm.version")
    ))
}

fn command_line(_: &Thread, _: &Arguments) -> Outcome {
    Ok(format!(
        "VM Arguments:\njvm_args: {}\njava_command: {}\njava_class_path (initial): {}\nLauncher Type: {}\n",
        config().joined_vm_arguments().display(),
        config().property_text("sun.java.command"),
        config().property_text("java.class.path"),
        config().property_text("sun.java.launcher"),
    ))
}

fn uptime(_: &Thread, given: &Arguments) -> Outcome {
    let date = if given.is_on("-date")? { dump::local_time(c"%Y-%m-%dT%H:%M:%S%z: ") } else { String::new() };
    Ok(format!("{date}{:.3} s\n", START.instant.elapsed().as_secs_f64()))
}

fn collect_garbage(thread: &Thread, _: &Arguments) -> Outcome {
    collect(thread, Collection::Full, Cause::Command);
    Ok(String::new())
}

fn print_threads(thread: &Thread, given: &Arguments) -> Outcome {
    let extras = dump::Extras { synchronizers: given.is_on("-l")?, allocation: given.is_on("-e")? };
    Ok(dump::describe_threads(thread, extras))
}

fn dump_to_file(thread: &Thread, given: &Arguments) -> Outcome {
    let [path] = &given.operands[..] else { return Err("Thread.dump_to_file takes one file path".into()) };
    let dump: &JavaMethod = match given.options.get("-format").map(String::as_str) {
        None | Some("plain") => &DUMP_AS_TEXT,
        Some("json") => &DUMP_AS_JSON,
        Some(other) => return Err(format!("Unknown format '{other}'; there are plain and json")),
    };
    let overwrites = given.is_on("-overwrite")?;
    let path = thread.new_string(&path.replace("%p", &std::process::id().to_string()));
    text_from(thread, path.and_then(|path| dump.call(thread, &[path.into(), overwrites.into()])))
}

#[expect(clippy::mutable_key_type, reason = "a class is hashed by its address")]
fn histogram(thread: &Thread, _: &Arguments) -> Outcome {
    let mut totals = FxHashMap::<&Class, (usize, usize)>::default();
    let mut count = |object: Handle| {
        let total = totals.entry(object.class()).or_default();
        *total = (total.0 + object.size(), total.1 + 1);
    };
    for_each_live_object(thread, &mut count);
    Class::all(thread).into_iter().for_each(|class| count(class.mirror()));
    let mut rows: Vec<_> = totals.into_iter().collect();
    rows.sort_by_key(|(class, total)| (std::cmp::Reverse(*total), class.name()));
    let mut text = format!(" num     #instances         #bytes  class name (module)\n{:-<55}\n", "");
    for (rank, (class, (bytes, instances))) in (1..).zip(&rows) {
        let module = dump::module_of(class).map(|module| format!(" ({module})")).unwrap_or_default();
        let _ = writeln!(text, "{rank:4}: {instances:13} {bytes:14}  {class}{module}");
    }
    let (bytes, instances) = rows.iter().fold((0, 0), |sum, (_, row)| (sum.0 + row.0, sum.1 + row.1));
    Ok(text + &format!("Total {instances:13} {bytes:14}\n"))
}

fn names(thread: &Thread) -> Result<Handle> {
    thread.new_reference_array(classes::STRING.get(), COMMANDS, |command| thread.new_string(command.name))
}

fn describe_all(thread: &Thread, _: Handle, names: Handle) -> Result<Handle> {
    let text = |text: &str| thread.new_string(text).map(Value::from);
    let describe_parameter = |&(name, description): &(&str, &str)| {
        let is_option = name.starts_with('-');
        let (is_mandatory, may_repeat, position) = (false, false, -i32::from(is_option));
        let texts = [text(name)?, text(description)?, text("STRING")?, Value::NULL];
        let traits = [is_mandatory.into(), is_option.into(), may_repeat.into(), position.into()];
        NEW_PARAMETER_INFO.construct(thread, [texts, traits].as_flattened())
    };
    thread.new_reference_array(INFO.get(), elements(thread, names), |name| {
        let found = find(&thread.non_null(name)?.to_string_lossy());
        let command = found.or_else(|problem| thread.throw(&exceptions::ILLEGAL_ARGUMENT, problem))?;
        let parameters = thread.new_reference_array(PARAMETER_INFO.get(), command.parameters, describe_parameter)?;
        let parameters = AS_LIST.call(thread, &[parameters.into()])?;
        NEW_INFO.construct(
            thread,
            &[text(command.name)?, text(command.description)?, text(command.impact)?, true.into(), parameters],
        )
    })
}

fn dump_heap(thread: &Thread) -> Result<()> {
    thread.throw(&exceptions::UNSUPPORTED_OPERATION, not_built("heap dumps"))
}

fn run_for_bean(thread: &Thread, _: Handle, line: Handle) -> Result<Handle> {
    let output = run(thread, &line.to_string_lossy());
    thread.new_string(&output.or_else(|problem| thread.throw(&exceptions::ILLEGAL_ARGUMENT, problem))?)
}

#[cfg(test)]
mod tests {
    #[test]
    fn quotes_keep_blanks_in_a_word() {
        assert_eq!(super::split_words(" a  \"b 'c\" -d='e f' "), ["a", "b 'c", "-d=e f"]);
    }
}

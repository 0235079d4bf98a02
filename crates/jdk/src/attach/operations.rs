//! The operations of the attach protocol.

use std::os::unix::ffi::OsStrExt;

use dewar_runtime::{Handle, Result, Thread, java_classes, java_methods};

use super::SHARED_FOLDER;
use crate::management::commands::{self, Outcome};
use crate::objects::platform_string;
use crate::table::{NativeClass, natives};
use crate::{agents, config, management};

pub const NATIVES: &[NativeClass] = natives! {
    "jdk/internal/vm/VMSupport" {
        "initAgentProperties" => builtin(fill_in_agent_properties),
        "getVMTemporaryDirectory" => builtin(|thread: &Thread| thread.new_string(SHARED_FOLDER)),
    }
};

/// What a tool expects when an agent's jar is unusable, and when its `agentmain` throws.
const BAD_JAR: i32 = 100;
const START_FAILED: i32 = 102;

java_classes! {
    PROPERTIES = "java/util/Properties";
}

java_methods! {
    SET_PROPERTY = PROPERTIES, "setProperty", "(Ljava/lang/String;Ljava/lang/String;)Ljava/lang/Object;";
    AGENT_PROPERTIES = commands::SUPPORT, "serializeAgentPropertiesToByteArray", "()[B";
}

/// The protocol gives every operation three arguments, of which the unused are empty.
pub fn perform(thread: &Thread, name: &str, [first, second, third]: [String; 3]) -> Outcome {
    let run = |line: &str| commands::run(thread, line);
    match name {
        "jcmd" => run(&first),
        "threaddump" => run(&format!("Thread.print -l={} -e={}", first.contains('l'), first.contains('e'))),
        "datadump" => {
            management::print_threads(thread);
            Ok(String::new())
        }
        "inspectheap" if second.is_empty() => run("GC.class_histogram"),
        "inspectheap" => save_histogram(thread, &second, &run("GC.class_histogram")?),
        "dumpheap" => run("GC.heap_dump"),
        "properties" => run("VM.system_properties"),
        "agentProperties" => commands::text_from(thread, AGENT_PROPERTIES.call(thread, &[])),
        "printflag" => {
            Ok(management::describe_flag(&first).unwrap_or_else(|| format!("no such flag '{first}'")) + "\n")
        }
        "setflag" => Err(format!("flag '{first}' cannot be changed")),
        "load" if first == "instrument" => Ok(load_agent(thread, &third)),
        "load" => Err(commands::not_built("debuggers and other native agents")),
        _ => Err(format!("Operation {name} not recognized!")),
    }
}

fn save_histogram(thread: &Thread, path: &str, histogram: &str) -> Outcome {
    thread.blocking(|| std::fs::write(path, histogram)).map_err(|error| format!("cannot write {path}: {error}"))?;
    Ok(format!("Heap inspection file created: {path}\n"))
}

fn load_agent(thread: &Thread, agent: &str) -> String {
    if config().flags.enable_dynamic_agent_loading == Some(false) {
        return "Dynamic agent loading is not enabled. Use -XX:+EnableDynamicAgentLoading to launch target VM.\n"
            .into();
    }
    let started = agents::prepare_in_running_vm(thread, agent.as_bytes()).map_err(|_| BAD_JAR);
    let started = started.and_then(|prepared| prepared.call_agentmain(thread).map_err(|_| START_FAILED));
    format!("return code: {}\n", started.inspect_err(|_| agents::print_exception(thread)).err().unwrap_or(0))
}

fn fill_in_agent_properties(thread: &Thread, properties: Handle) -> Result<Handle> {
    let arguments = config().joined_vm_arguments();
    let command = config().property("sun.java.command").unwrap_or_default();
    for (key, value) in [("sun.java.command", command), ("sun.jvm.flags", b""), ("sun.jvm.args", arguments.as_bytes())]
    {
        let (key, value) = (thread.new_string(key)?, platform_string(thread, value)?);
        SET_PROPERTY.call(thread, &[properties.into(), key.into(), value.into()])?;
    }
    Ok(properties)
}

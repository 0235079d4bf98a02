//! The `-XX` options that libraries and tools ask about, through `HotSpotDiagnosticMXBean` or `jcmd`.

use dewar_classfile::Kind;
use dewar_heap::layout::OBJECT_ALIGNMENT;
use dewar_runtime::{Handle, Result, Thread, Value, classes, java_classes, java_fields, java_methods, vm};

use crate::config;
use crate::table::{NativeClass, natives, nothing};

java_classes! {
    FLAG = "com/sun/management/internal/Flag";
    ORIGIN = "com/sun/management/VMOption$Origin";
}

java_fields! {
    DEFAULT: Handle = ORIGIN, "DEFAULT";
    ERGONOMIC: Handle = ORIGIN, "ERGONOMIC";
    VM_CREATION: Handle = ORIGIN, "VM_CREATION";
}

java_methods! {
    NEW_FLAG = FLAG, "<init>", "(Ljava/lang/String;Ljava/lang/Object;ZZLcom/sun/management/VMOption$Origin;)V";
}

pub const NATIVES: &[NativeClass] = natives! {
    "com/sun/management/internal/Flag" {
        "initialize" => builtin(nothing),
        "getInternalFlagCount" => builtin(|_: &Thread| Ok(flags().len() as i32)),
        "getAllFlagNames" => builtin(names),
        "getFlags" => builtin(fill_in),
    }
};

fn flags() -> Vec<(&'static str, Kind, Value)> {
    let (given, options) = (&config().flags, &vm().options);
    let direct_memory =
        config().property("sun.nio.MaxDirectMemorySize").and_then(|text| str::from_utf8(text).ok()?.parse().ok());
    let size = |name, bytes: usize| (name, Kind::Long, Value::from(bytes as i64));
    let switch = |name, is_on: bool| (name, Kind::Boolean, Value::from(is_on));
    vec![
        switch("CompactStrings", true),
        switch("DisableAttachMechanism", given.disable_attach_mechanism),
        switch("DisableExplicitGC", given.disable_explicit_gc),
        switch("EnableDynamicAgentLoading", given.enable_dynamic_agent_loading != Some(false)),
        switch("ExitOnOutOfMemoryError", options.alarms.exit_on_out_of_memory),
        switch("HeapDumpOnOutOfMemoryError", false),
        size("InitialHeapSize", options.heap.initial_bytes),
        size("MaxDirectMemorySize", direct_memory.unwrap_or(0)),
        size("MaxHeapSize", options.heap.max_bytes),
        size("ObjectAlignmentInBytes", OBJECT_ALIGNMENT),
        size("ThreadStackSize", options.stack_size >> 10),
        switch("UseCache", given.use_cache),
        switch("UseCompactObjectHeaders", true),
        switch("UseCompressedClassPointers", true),
        switch("UseCompressedOops", true),
        switch("UseOptimizer", given.use_optimizer),
    ]
}

fn as_option((name, kind, value): (&str, Kind, Value)) -> String {
    match kind {
        Kind::Boolean => format!("-XX:{}{name}", if value.int() == 0 { '-' } else { '+' }),
        _ => format!("-XX:{name}={}", value.long()),
    }
}

fn mentions(argument: &str, flag: &str) -> bool {
    let short: &[&str] = match flag {
        "MaxHeapSize" => &["-Xmx", "-mx"],
        "InitialHeapSize" => &["-Xms", "-ms"],
        "ThreadStackSize" => &["-Xss", "-ss"],
        _ => &[],
    };
    let name = argument.strip_prefix("-XX:").and_then(|rest| rest.trim_start_matches(['+', '-']).split('=').next());
    name == Some(flag) || short.iter().any(|start| argument.starts_with(start))
}

/// Whether the user chose the value, the VM did, or nobody.
fn origin(thread: &Thread, flag @ (name, kind, value): (&str, Kind, Value)) -> Option<Handle> {
    let given = config().vm_arguments.iter().filter_map(|it| it.to_str()).rfind(|it| mentions(it, name));
    let origin = match (given, name) {
        (Some(given), _) if kind != Kind::Boolean || given == as_option(flag) => &VM_CREATION,
        (Some(_), _) | (None, "InitialHeapSize" | "MaxHeapSize") => &ERGONOMIC,
        (None, "UseCache" | "UseOptimizer") if value.int() == 0 => &ERGONOMIC,
        (None, _) => &DEFAULT,
    };
    origin.get(thread, None)
}

pub fn describe_flag(name: &str) -> Option<String> {
    flags().into_iter().find(|flag| flag.0 == name).map(as_option)
}

pub fn describe_all() -> String {
    flags().into_iter().map(as_option).collect::<Vec<_>>().join(" ") + "\n"
}

fn names(thread: &Thread) -> Result<Handle> {
    thread.new_reference_array(classes::STRING.get(), flags(), |(name, ..)| thread.new_string(name))
}

/// With no `names`, gives every flag. Says how many it found.
fn fill_in(thread: &Thread, names: Option<Handle>, results: Handle) -> Result<i32> {
    ORIGIN.initialized(thread)?;
    let mut found = 0;
    for index in 0..results.length() {
        let flag = match names {
            Some(names) => {
                let name = thread.non_null(names.element(thread, index))?.to_string_lossy();
                flags().into_iter().find(|flag| flag.0 == name)
            }
            None => flags().get(index).copied(),
        };
        if let Some(flag @ (name, kind, value)) = flag {
            let (name, value) = (thread.new_string(name)?, thread.box_value(kind, value)?);
            let arguments = [name.into(), value.into(), false.into(), false.into(), origin(thread, flag).into()];
            results.set_element(index, NEW_FLAG.construct(thread, &arguments)?);
            found += 1;
        }
    }
    Ok(found)
}

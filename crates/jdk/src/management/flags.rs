//! The few `-XX` options that libraries read through `HotSpotDiagnosticMXBean`, to learn the sizes of things.

use dewar_classfile::Kind;
use dewar_heap::layout::OBJECT_ALIGNMENT;
use dewar_runtime::{Handle, Result, Thread, Value, classes, java_classes, java_fields, java_methods, vm};

use crate::natives::{NativeClass, natives, nothing};

java_classes! {
    FLAG = "com/sun/management/internal/Flag";
    ORIGIN = "com/sun/management/VMOption$Origin";
}

java_fields! {
    OTHER_ORIGIN: Handle = ORIGIN, "OTHER";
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

fn flags() -> [(&'static str, Kind, Value); 8] {
    let size = |name, bytes: usize| (name, Kind::Long, Value::from(bytes as i64));
    let on = |name| (name, Kind::Boolean, Value::from(true));
    [
        on("CompactStrings"),
        on("UseCompactObjectHeaders"),
        on("UseCompressedClassPointers"),
        on("UseCompressedOops"),
        size("InitialHeapSize", vm().options.heap.initial_bytes),
        size("MaxHeapSize", vm().options.heap.max_bytes),
        size("ObjectAlignmentInBytes", OBJECT_ALIGNMENT),
        size("ThreadStackSize", vm().options.stack_size >> 10),
    ]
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
        if let Some((name, kind, value)) = flag {
            let (name, value) = (thread.new_string(name)?, thread.box_value(kind, value)?);
            let arguments =
                [name.into(), value.into(), false.into(), false.into(), OTHER_ORIGIN.get(thread, None).into()];
            results.set_element(index, NEW_FLAG.construct(thread, &arguments)?);
            found += 1;
        }
    }
    Ok(found)
}

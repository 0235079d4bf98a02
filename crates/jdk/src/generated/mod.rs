//! The classes that the JDK generates while a program runs, taken from the cache in place of being generated again.
//!
//! The JDK makes every such class the first time. A `recipe` lists what its bytes depend on, and a `template` is those
//! bytes without the program's names. `lambdas`, `forms` and `builders` each know one kind of generator.

mod builders;
mod forms;
mod lambdas;
mod recipe;
mod template;

use std::sync::LazyLock;

use dewar_runtime::{Class, Handle, Thread, Verification};
pub use lambdas::link_call_site;

use crate::objects::{PARAMETER_TYPES, RESULT_TYPE, elements};
use crate::table::{NativeClass, natives};
use crate::{agents, config};

pub const WRAPPERS: &[NativeClass] = natives! {
    "java/lang/invoke/LambdaForm" { "compileToBytecode()" => builtin(forms::compile) }
    "java/lang/classfile/ClassFile" { "build(Ljava/lang/constant/ClassDesc;" => builtin(builders::build_class) }
    "java/lang/reflect/ProxyGenerator" { "generateProxyClass" => builtin(builders::generate_proxy) }
};

/// The properties that change what the generators make, or ask to watch them at work.
const TUNING_PREFIXES: [&[u8]; 4] = [b"java.lang.invoke.", b"jdk.invoke.", b"jdk.internal.lambda.", b"jdk.proxy."];

/// Whether the generators are the JDK's own, with their default settings.
fn is_enabled() -> bool {
    static ENABLED: LazyLock<bool> = LazyLock::new(|| {
        let config = config();
        let is_tuning = |(name, _): &(Vec<u8>, _)| TUNING_PREFIXES.iter().any(|prefix| name.starts_with(prefix));
        config.flags.use_loading_shortcuts
            && config.verification != Verification::All
            && !config.assertions.enabled("java.lang.invoke.InvokerBytecodeGenerator", true)
            && !config.properties.iter().any(is_tuning)
            && !config.patch_modules.iter().any(|(module, _)| module == b"java.base")
    });
    *ENABLED && !agents::has_altered(agents::Part::Generators)
}

/// A `MethodType`'s parameters, then its result.
fn types_of(thread: &Thread, method_type: Handle) -> impl Iterator<Item = &'static Class> {
    let parameters = PARAMETER_TYPES.get(thread, method_type).into_iter();
    let parameters = parameters.flat_map(|array| elements(thread, array));
    parameters.chain([RESULT_TYPE.get(thread, method_type)]).flatten().map(Handle::mirrored_class)
}

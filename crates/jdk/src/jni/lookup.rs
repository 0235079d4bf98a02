//! Finding the C function for a native method.

use std::ffi::CString;

use dewar_runtime::{Class, Method, Result, Thread, classes, exceptions, java_methods};

use super::mangling;
use crate::{agents, libraries};

java_methods! {
    FIND_NATIVE = classes::CLASS_LOADER, "findNative",
        "(Ljava/lang/ClassLoader;Ljava/lang/Class;Ljava/lang/String;Ljava/lang/String;)J";
}

pub fn look_up(thread: &Thread, method: &'static Method) -> Result<usize> {
    let class = method.holder();
    let names = [method.name()].into_iter().chain(agents::name_of_wrapper(method));
    for symbol in names.filter_map(|name| mangling::symbols(class.name(), name, method.descriptor().0)).flatten() {
        let function = find_symbol(thread, class, &symbol, method.name())?;
        if function != 0 {
            method.set_c_function(function);
            return Ok(function);
        }
    }
    thread.throw(&exceptions::UNSATISFIED_LINK, format_args!("'{method}'"))
}

fn find_symbol(thread: &Thread, class: &'static Class, symbol: &str, method_name: &[u8]) -> Result<usize> {
    let loader = class.loader().object();
    if loader.is_none() {
        let symbol = CString::new(symbol).expect("a mangled name is alphanumeric");
        if let Some(function) = thread.blocking(|| libraries::find_in_libjava(&symbol)) {
            return Ok(function);
        }
    }
    let (symbol, name) = (thread.new_string(symbol)?, thread.new_mutf8_string(method_name)?);
    Ok(FIND_NATIVE.call(thread, &[loader.into(), class.into(), symbol.into(), name.into()])?.long() as usize)
}

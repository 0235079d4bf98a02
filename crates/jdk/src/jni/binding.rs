//! Finding the C function for a native method, and calling it.

use std::ffi::CString;
use std::mem::transmute;
use std::ptr;
use std::sync::atomic::{AtomicUsize, Ordering};

use dewar_classfile::Kind;
use dewar_runtime::{Class, Method, NativeBinding, Record, Result, Thread, Value, classes, exceptions, java_methods};
use parking_lot::Mutex;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::{Env, mangling, references};
use crate::{agents, libraries};

java_methods! {
    FIND_NATIVE = classes::CLASS_LOADER, "findNative",
        "(Ljava/lang/ClassLoader;Ljava/lang/Class;Ljava/lang/String;Ljava/lang/String;)J";
}

const INTEGER_REGISTERS: usize = 6;
const FLOAT_REGISTERS: usize = 8;
const REGISTERS: usize = INTEGER_REGISTERS + FLOAT_REGISTERS;
const FEW_STACK_WORDS: usize = 8;
const MOST_STACK_WORDS: usize = 256;

/// All that a call needs to know about a native method.
struct Target {
    /// 0 while the method is not bound.
    function: AtomicUsize,
    /// Where each argument goes, counting integer registers, then float registers, then stack words.
    places: Box<[u16]>,
    stack_words: usize,
    result: Kind,
}

/// By method address.
static TARGETS: Mutex<FxHashMap<u32, &'static Target>> = Mutex::new(FxHashMap::with_hasher(FxBuildHasher));

impl Target {
    fn of(method: &'static Method) -> &'static Self {
        TARGETS.lock().entry(method.address()).or_insert_with(|| Box::leak(Box::new(Self::new(method))))
    }

    fn new(method: &'static Method) -> Self {
        let descriptor = method.descriptor();
        // The first two integer registers are for the `JNIEnv *` and the receiver or class.
        let (mut integers, mut floats, mut stack) = (2..INTEGER_REGISTERS, INTEGER_REGISTERS..REGISTERS, REGISTERS..);
        let parameters = descriptor.parameters().filter_map(|parameter| {
            if parameter.kind().is_float() { floats.next() } else { integers.next() }.or_else(|| stack.next())
        });
        let places =
            (!method.is_static()).then_some(1).into_iter().chain(parameters).map(|place| place as u16).collect();
        Self {
            function: AtomicUsize::new(0),
            places,
            stack_words: stack.start - REGISTERS,
            result: descriptor.result().kind(),
        }
    }
}

/// Binds a native method to C code, which is looked up when it is called.
pub fn bind(method: &'static Method) -> NativeBinding {
    let target = Target::of(method);
    let function = match target.stack_words {
        0 => call::<0>,
        1..=FEW_STACK_WORDS => call::<FEW_STACK_WORDS>,
        _ => call::<MOST_STACK_WORDS>,
    };
    NativeBinding { function, data: ptr::from_ref(target) as usize }
}

/// With a `function` of 0, the method is looked up again at its next call.
pub(super) fn register(method: &'static Method, function: usize) {
    Target::of(method).function.store(function, Ordering::Release);
}

#[cold]
fn look_up(thread: &Thread, method: &'static Method) -> Result<usize> {
    let class = method.holder();
    let names = [method.name()].into_iter().chain(agents::name_of_wrapper(method));
    for symbol in names.filter_map(|name| mangling::symbols(class.name(), name, method.descriptor().0)).flatten() {
        let function = find_symbol(thread, class, &symbol, method.name())?;
        if function != 0 {
            register(method, function);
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

/// The arguments of a System V call, in the order of [`Target::places`].
#[repr(C)]
struct Arguments<const STACK: usize> {
    integers: [u64; INTEGER_REGISTERS],
    floats: [f64; FLOAT_REGISTERS],
    stack: StackWords<STACK>,
}

/// Passed by value, this lands where a callee expects its stack arguments.
#[derive(Clone, Copy)]
#[repr(C)]
struct StackWords<const COUNT: usize>([u64; COUNT]);

/// Returned in `rax` and `xmm0`.
#[repr(C)]
struct Returned(u64, f64);

/// A callee ignores the registers and stack words that it does not declare, so this type fits every one.
#[rustfmt::skip]
type AnyFunction<const STACK: usize> = unsafe extern "C" fn(
    u64, u64, u64, u64, u64, u64, f64, f64, f64, f64, f64, f64, f64, f64, StackWords<STACK>,
) -> Returned;

/// The crossing of each method whose C function takes at most `STACK` words on the stack.
unsafe extern "C" fn call<const STACK: usize>(thread: &Thread, _: usize, args: *mut Value) -> bool {
    let method = thread.native_method();
    // SAFETY: `bind` made the data, and targets are never freed.
    let target = unsafe { &*(method.native_data() as *const Target) };
    let function = match target.function.load(Ordering::Acquire) {
        0 => look_up(thread, method),
        function => Ok(function),
    };
    let Ok(function) = function else { return false };

    let mut arguments =
        Arguments { integers: [0; INTEGER_REGISTERS], floats: [0.0; FLOAT_REGISTERS], stack: StackWords([0; STACK]) };
    arguments.integers[0] = Env::of(thread).address() as u64;
    arguments.integers[1] = Value::from(method.holder()).bits();
    for (index, place) in target.places.iter().enumerate() {
        // SAFETY: there is an argument for each place, and `bind` chose a `STACK` that has room for them all.
        unsafe { (&raw mut arguments).cast::<Value>().add(usize::from(*place)).write(args.add(index).read()) };
    }
    let Arguments { integers: [a, b, c, d, e, f], floats: [g, h, i, j, k, l, m, n], stack } = arguments;
    let Returned(integer, float) = references::with_local_frames(|| {
        // SAFETY: the library promises that the function has the method's signature.
        thread.blocking(|| unsafe {
            transmute::<usize, AnyFunction<STACK>>(function)(a, b, c, d, e, f, g, h, i, j, k, l, m, n, stack)
        })
    });
    if thread.has_exception() {
        return false;
    }
    let bits = if target.result.is_float() { float.to_bits() } else { integer };
    // SAFETY: the result's word exists, and a reference that C returns is a handle.
    unsafe { args.write(Value::from_bits(target.result, bits)) };
    true
}

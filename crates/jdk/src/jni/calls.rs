//! Calling Java methods and constructors from C.

use std::arch::naked_asm;

use dewar_classfile::Kind;
use dewar_runtime::{Class, Handle, Method, Result, Thread, Value};

use super::types::JavaType;
use crate::c_entry::{FromC, Unused, c_functions};

/// Where a call's arguments come from.
pub trait Arguments: FromC {
    /// # Safety
    /// The next argument is of that kind.
    unsafe fn next_bits(&mut self, kind: Kind) -> u64;
}

/// # Safety
/// `cursor` points at a word.
unsafe fn take_word(cursor: &mut *const u64) -> u64 {
    // SAFETY: the caller's promise.
    unsafe { std::mem::replace(cursor, cursor.add(1)).read() }
}

/// A `const jvalue *`.
pub struct Array(*const u64);

impl FromC for Array {
    type C = *const u64;

    unsafe fn from_c(_: &Thread, values: Self::C) -> Result<Self> {
        Ok(Self(values))
    }
}

impl Arguments for Array {
    unsafe fn next_bits(&mut self, _: Kind) -> u64 {
        // SAFETY: the array has an element for each parameter.
        unsafe { take_word(&mut self.0) }
    }
}

/// System V's `va_list`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct VaList {
    integer_offset: u32,
    float_offset: u32,
    stack: *const u64,
    /// Six integer registers of 8 bytes, then eight float registers of 16.
    registers: *const u8,
}

const INTEGERS_END: u32 = 6 * 8;
const FLOATS_END: u32 = INTEGERS_END + 8 * 16;

impl FromC for VaList {
    type C = *const Self;

    unsafe fn from_c(_: &Thread, list: Self::C) -> Result<Self> {
        // SAFETY: C passes a `va_list` as its address.
        Ok(unsafe { *list })
    }
}

impl Arguments for VaList {
    unsafe fn next_bits(&mut self, kind: Kind) -> u64 {
        let (offset, step, end) = match kind.is_float() {
            true => (&mut self.float_offset, 16, FLOATS_END),
            false => (&mut self.integer_offset, 8, INTEGERS_END),
        };
        // SAFETY: the argument is in the next register of its class, or else on the stack.
        let bits = unsafe {
            if *offset < end {
                self.registers.add(std::mem::replace(offset, *offset + step) as usize).cast::<u64>().read()
            } else {
                take_word(&mut self.stack)
            }
        };
        // C promotes a variadic `float` to `double`.
        if kind == Kind::Float { (f64::from_bits(bits) as f32).to_bits().into() } else { bits }
    }
}

#[inline]
fn call<T: JavaType>(thread: &Thread, method: &Method, receiver: Value, mut source: impl Arguments) -> Result<T> {
    // SAFETY: JNI requires the arguments to match the method's descriptor.
    let next = |kind| unsafe { Value::from_bits(kind, source.next_bits(kind)) };
    thread.with_exception_aside(|| method.call_with(thread, receiver, next)).map(|(kind, result)| T::of(kind, result))
}

c_functions! {
    pub fn call_virtual<T: JavaType, A: Arguments>(
        thread, receiver: Handle, method: &'static Method, arguments: A,
    ) -> T {
        let selected = if method.is_static() { method } else { receiver.class().select_or_throw(thread, method)? };
        call(thread, selected, receiver.into(), arguments)
    }

    pub fn call_nonvirtual<T: JavaType, A: Arguments>(
        thread, receiver: Handle, _class: Unused, method: &'static Method, arguments: A,
    ) -> T {
        call(thread, method, receiver.into(), arguments)
    }

    pub fn call_static<T: JavaType, A: Arguments>(thread, _class: Unused, method: &'static Method, arguments: A) -> T {
        method.holder().initialize(thread)?;
        call(thread, method, Value::NULL, arguments)
    }

    pub fn new_object<A: Arguments>(
        thread, class: &'static Class, constructor: &'static Method, arguments: A,
    ) -> Handle {
        let object = thread.new_instance(class)?;
        call(thread, constructor, object.into(), arguments).map(|()| object)
    }
}

/// Defines C-variadic functions, which stable Rust cannot write. Each gathers what follows its `$fixed` parameters into
/// a [`VaList`], and passes that to `$target` in `$register`.
macro_rules! variadic {
    ($($name:ident $(<$generic:ident>)? = $target:path, $fixed:literal, $register:literal;)*) => {$(
        #[unsafe(naked)]
        pub unsafe extern "C" fn $name $(<$generic: JavaType>)? () {
            naked_asm!(
                "push rbp",
                "mov rbp, rsp",
                "sub rsp, {floats_end} + 32",
                "mov [rsp + 24], rcx",
                "mov [rsp + 32], r8",
                "mov [rsp + 40], r9",
                ".irp n, 0, 1, 2, 3, 4, 5, 6, 7",
                "movaps [rsp + {integers_end} + 16 * \\n], xmm\\n",
                ".endr",
                concat!("lea ", $register, ", [rsp + {floats_end}]"),
                concat!("mov dword ptr [", $register, "], 8 * ", $fixed),
                concat!("mov dword ptr [", $register, " + 4], {integers_end}"),
                "lea rax, [rbp + 16]",
                concat!("mov [", $register, " + 8], rax"),
                concat!("mov [", $register, " + 16], rsp"),
                "call {target}",
                "leave",
                "ret",
                integers_end = const INTEGERS_END,
                floats_end = const FLOATS_END,
                target = sym $target,
            )
        }
    )*};
}

variadic! {
    call_virtual_variadic<T> = call_virtual::<T, VaList>, 3, "rcx";
    call_nonvirtual_variadic<T> = call_nonvirtual::<T, VaList>, 4, "r8";
    call_static_variadic<T> = call_static::<T, VaList>, 3, "rcx";
    new_object_variadic = new_object::<VaList>, 3, "rcx";
}

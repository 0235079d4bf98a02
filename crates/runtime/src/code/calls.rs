//! Calls from Rust into Java.

use dewar_classfile::{FieldType, Kind};
use dewar_heap::ObjectRef;
use dewar_host::abi::{ArgumentAssigner, ArgumentLocation, FLOAT_ARGUMENTS, INTEGER_ARGUMENTS};
use smallvec::SmallVec;

use super::stubs::stubs;
use crate::{Handle, Method, Record, Result, Thread, Thrown, Value};

/// The words of an entry's `args` that come before the arguments.
const RESULT: usize = 0;
const THIS: usize = 1;
const METHOD: usize = 2;
const ARGUMENTS: usize = 3;

/// What the entry stub loads, and where it leaves the result: in the first word of each kind.
#[repr(C)]
pub(crate) struct MachineCall {
    pub integers: [u64; INTEGER_ARGUMENTS.len()],
    pub floats: [u64; FLOAT_ARGUMENTS.len()],
    pub stack: *const u64,
    pub stack_words: usize,
    pub method: usize,
}

impl MachineCall {
    /// On `false` the exception is pending.
    ///
    /// # Safety
    /// The words fit the method, and nothing has collected since their references were read.
    #[inline]
    pub unsafe fn run(&mut self, thread: &Thread) -> bool {
        // SAFETY: the stub has this signature.
        unsafe { std::mem::transmute::<usize, extern "C" fn(&Thread, &mut Self) -> bool>(stubs().enter)(thread, self) }
    }
}

/// The way into Java: a [`Crossing`](crate::Crossing) whose `args` are the result, `this`, the method's address, and
/// `argc` arguments.
///
/// # Safety
/// `args` is laid out so, and the arguments fit the method's descriptor.
pub unsafe extern "C" fn enter_java(thread: &Thread, argc: usize, args: *mut Value) -> bool {
    // SAFETY: the caller's promise.
    let args = unsafe { std::slice::from_raw_parts_mut(args, ARGUMENTS + argc) };
    // SAFETY: the caller's promise.
    let method = unsafe { Method::from_address(args[METHOD].int() as u32) };
    let mut arguments = args[ARGUMENTS..].iter();
    let result = method.call_with(thread, args[THIS], |_| *arguments.next().expect("an argument"));
    result.map(|(_, result)| args[RESULT] = result).is_ok()
}

impl Method {
    /// Runs exactly this method, on `receiver` unless it is static. `next` gives the argument for each parameter, and
    /// must not collect. Returns the result's kind with it.
    #[inline]
    pub fn call_with(
        &self,
        thread: &Thread,
        receiver: Value,
        mut next: impl FnMut(Kind) -> Value,
    ) -> Result<(Kind, Value)> {
        let mut call = MachineCall {
            integers: [0; _],
            floats: [0; _],
            stack: std::ptr::null(),
            stack_words: 0,
            method: self.address() as usize,
        };
        let (mut assigner, mut stack) = (ArgumentAssigner::default(), Vec::new());
        if !self.is_static() {
            (call.integers[0], assigner.integers) = (receiver.raw_object().0.into(), 1);
        }
        let mut parameters = self.descriptor().parameters();
        for kind in parameters.by_ref().map(FieldType::kind) {
            let value = next(kind);
            let word = if kind == Kind::Reference { value.raw_object().0.into() } else { value.bits() };
            match assigner.assign(kind) {
                ArgumentLocation::Integer(index) => call.integers[index] = word,
                ArgumentLocation::Float(index) => call.floats[index] = word,
                ArgumentLocation::Stack(_) => stack.push(word),
            }
        }
        (call.stack, call.stack_words) = (stack.as_ptr(), stack.len());
        let kind = parameters.result().kind();
        // SAFETY: the call's words fit the method.
        if !unsafe { call.run(thread) } {
            return Err(Thrown);
        }
        // SAFETY: the method returned a value of this kind, and nothing has collected since.
        let result = unsafe {
            match kind {
                Kind::Void => Value::NULL,
                Kind::Reference => thread.handle(ObjectRef(call.integers[0] as u32)).into(),
                _ => Value::from_bits(kind, if kind.is_float() { call.floats[0] } else { call.integers[0] }),
            }
        };
        Ok((kind, result))
    }
}

/// `arguments` are the receiver, if any, then one value of the right type for each parameter.
impl Method {
    /// Runs exactly this method. Its class must be linked.
    pub fn call(&self, thread: &Thread, arguments: &[Value]) -> Result<Value> {
        debug_assert_eq!(arguments.len(), self.argument_kinds().count());
        let (this, arguments) =
            if self.is_static() { (Value::NULL, arguments) } else { (arguments[0], &arguments[1..]) };
        let mut args = SmallVec::<[Value; 16]>::from_slice(&[Value::NULL, this, (self.address() as i32).into()]);
        args.extend_from_slice(arguments);
        // SAFETY: `args` has the entry layout.
        if unsafe { enter_java(thread, arguments.len(), args.as_mut_ptr()) } { Ok(args[RESULT]) } else { Err(Thrown) }
    }

    /// Does what the matching invoke instruction would: initializes a static method's class, or checks the receiver
    /// for null and selects on it.
    pub fn invoke(&'static self, thread: &Thread, arguments: &[Value]) -> Result<Value> {
        if self.is_static() {
            self.holder().initialize(thread)?;
            return self.call(thread, arguments);
        }
        thread.non_null(arguments[0].object())?.class().select_or_throw(thread, self)?.call(thread, arguments)
    }

    /// Makes an instance with this constructor. `arguments` leave out the receiver.
    pub fn construct(&self, thread: &Thread, arguments: &[Value]) -> Result<Handle> {
        let object = thread.new_instance(self.holder())?;
        let all: SmallVec<[Value; 8]> = [object.into()].into_iter().chain(arguments.iter().copied()).collect();
        self.call(thread, &all).map(|_| object)
    }
}

//! The conventions between Rust and Java, in a VM of this process that runs `Crossings.java` with no class library.
//!
//! The VM uses the x87 unit, with which the stubs do all that they usually do, and more.

use std::arch::{asm, naked_asm};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use dewar_host::baseline::{FrameLayout, METADATA, linkage};
use dewar_jdk::config::{Config, FloatUnit};
use dewar_runtime::{
    Attempt, Class, Crossing, Definition, Embedder, Handle, Method, Record, Shortcut, Thread, Value, Vm,
    classes as known, enter_java, vm,
};

use crate::harness::{JDK, classes};

const C_CONTROL_WORD: i32 = 0x037f;

static CLASS: LazyLock<&Class> = LazyLock::new(|| {
    let mut config = Config { jdk_home: JDK.clone(), ..Config::default() };
    (config.flags.use_cache, config.flags.use_optimizer, config.flags.float_unit) = (false, false, FloatUnit::X87);
    let thread = Vm::create(
        dewar_jdk::vm_options(&config),
        Embedder {
            builtin,
            find_native: |_, _| unreachable!("every native is a builtin"),
            shortcut,
            wrapper: |_| None,
            link_call_site: |_, _, _| Ok(None),
            jni_functions: 0,
        },
    )
    .unwrap();
    known::THROWABLE.get().package().export_to_everyone();
    let bytes = std::fs::read(classes().join("Crossings.class")).unwrap();
    let class = vm().boot_loader.define_class(thread, &bytes, Definition::default()).unwrap();
    class.initialize(thread).and_then(|()| known::THROWABLE.get().link(thread)).unwrap();
    thread.detach();
    class
});

fn attached<R>(body: impl FnOnce(&'static Thread) -> R) -> R {
    struct Attachment(&'static Thread);
    impl Drop for Attachment {
        fn drop(&mut self) {
            self.0.detach();
        }
    }
    LazyLock::force(&CLASS);
    let attachment = Attachment(Thread::attach(true));
    attachment.0.scope(|| body(attachment.0))
}

fn method(name: &str) -> &'static Method {
    CLASS.methods().iter().find(|method| method.name() == name.as_bytes()).unwrap()
}

/// Whether the method returned, and what is then in the result's slot.
fn enter(thread: &Thread, name: &str, this: Value, arguments: &[Value]) -> (bool, Value) {
    let mut args = [&[(-1).into(), this, (method(name).address() as i32).into()], arguments].concat();
    // SAFETY: this is the entry layout, and each test passes the method's arguments.
    (unsafe { enter_java(thread, arguments.len(), args.as_mut_ptr()) }, args[0])
}

/// An object whose class need not be initialized, as no constructor runs.
fn blank(thread: &Thread, class: &Class) -> Handle {
    thread.new_instance(*CLASS).unwrap();
    // SAFETY: the object is fresh.
    unsafe { thread.handle(thread.try_allocate(class, 0).unwrap()) }.unwrap()
}

fn builtin(method: &'static Method) -> Option<Crossing> {
    let function: Crossing = match method.name() {
        b"noArguments" => no_arguments,
        b"mix" => mix,
        b"raise" => raise,
        _ => inspect,
    };
    Some(function)
}

fn shortcut(method: &'static Method) -> Option<Shortcut> {
    match method.name() {
        b"framePointer" => Some(Shortcut::Leaf(frame_pointer as _)),
        b"controlWordInLeaf" => Some(Shortcut::Leaf(control_word_in_leaf as _)),
        b"controlWordInAttempt" => Some(Shortcut::Attempt(control_word_in_attempt as _)),
        b"sleepInLeaf" => Some(Shortcut::Leaf(sleep_in_leaf as _)),
        _ => None,
    }
}

unsafe extern "C" fn no_arguments(_: &Thread, argc: usize, args: *mut Value) -> bool {
    // SAFETY: the result's slot is there even with no argument.
    unsafe { *args = (41 + argc as i64).into() };
    true
}

#[test]
fn the_result_has_a_slot_when_there_is_no_argument() {
    attached(|thread| {
        let (has_returned, result) = enter(thread, "callNoArguments", Value::NULL, &[]);
        assert_eq!((has_returned, result.long()), (true, 42));
    });
}

unsafe extern "C" fn mix(_: &Thread, argc: usize, args: *mut Value) -> bool {
    // SAFETY: the convention promises `argc` words.
    let args = unsafe { std::slice::from_raw_parts_mut(args, argc) };
    let [this, a, b, c] = *args else { panic!("{argc} arguments") };
    assert!(this.object().unwrap().class() == *CLASS && b.object().unwrap().class() == known::THROWABLE.get());
    args[0] = (f64::from(a.int()) - c.double()).into();
    true
}

#[test]
fn entry_takes_result_this_and_method_first_and_a_native_takes_only_arguments() {
    attached(|thread| {
        let this = blank(thread, *CLASS);
        CLASS.declared_field(b"base", b"I").unwrap().set(Some(this), 1000.into());
        let arguments = [30.into(), blank(thread, known::THROWABLE.get()).into(), 0.5.into()];
        let (has_returned, result) = enter(thread, "callMix", this.into(), &arguments);
        assert_eq!((has_returned, result.double()), (true, 1029.5));
    });
}

unsafe extern "C" fn raise(thread: &Thread, _: usize, args: *mut Value) -> bool {
    // SAFETY: the method has one argument.
    thread.throw_object::<()>(unsafe { *args }.object().unwrap()).is_ok()
}

#[test]
fn false_leaves_the_exception_in_the_globals_for_a_handler_or_the_caller() {
    attached(|thread| {
        let exception = blank(thread, known::THROWABLE.get());
        let (has_returned, result) = enter(thread, "passOn", Value::NULL, &[exception.into(), true.into()]);
        assert!(has_returned && result.object().unwrap().is_same(exception) && !thread.has_exception());
        let (has_returned, result) = enter(thread, "passOn", Value::NULL, &[exception.into(), false.into()]);
        assert!(!has_returned && result.int() == -1 && thread.take_exception().unwrap().is_same(exception));
    });
}

#[unsafe(naked)]
extern "C" fn frame_pointer() -> usize {
    naked_asm!("mov rax, rbp", "ret")
}

unsafe extern "C" fn inspect(_: &Thread, _: usize, args: *mut Value) -> bool {
    let code = method("framed").code().unwrap();
    let layout = FrameLayout { monitors: 0, locals: code.max_locals, stack: code.max_stack };
    // SAFETY: the argument is the base of the caller's frame, which has this layout.
    unsafe {
        let word = |offset: i32| *(((*args).long() + i64::from(offset)) as *const u32);
        let mirror = *((word(METADATA) as usize + linkage::MIRROR as usize) as *const u32);
        assert_eq!(mirror, CLASS.mirror().raw().0);
        let rooted: Vec<_> = (0..layout.slots()).map(|slot| word(layout.rooted(slot))).collect();
        assert_eq!(rooted, [mirror, 0, 0, 0, 0, 0]);
        assert_eq!([layout.narrow(1), layout.wide(2), layout.wide(2) + 4].map(word), [7, 9, 8]);
        *args = 1.into();
    }
    true
}

#[test]
fn a_frame_has_its_metadata_then_zeroed_rooted_slots_then_unrooted_ones() {
    attached(|thread| {
        let arguments = [CLASS.mirror().into(), 7.into(), (8i64 << 32 | 9).into()];
        assert_eq!(enter(thread, "framed", Value::NULL, &arguments).1.int(), 1);
    });
}

fn control_word() -> i32 {
    let mut word = 0u16;
    // SAFETY: it writes two bytes to the variable.
    unsafe { asm!("fnstcw [{}]", in(reg) &raw mut word, options(nostack)) };
    word.into()
}

extern "C" fn control_word_in_leaf(_: i32, _: i32, _: i32, _: i32, _: i32, _: i32, on_stack: i32) -> i32 {
    control_word() | on_stack
}

extern "C" fn control_word_in_attempt() -> Attempt {
    Attempt::done(control_word() as u64)
}

#[test]
fn shortcuts_see_the_native_control_word_and_java_keeps_its_own() {
    attached(|thread| {
        let words = thread.new_primitive_array(&[0i32; 2]).unwrap();
        let past_a_tie = 2f64.powi(-53) + 2f64.powi(-100);
        let (_, sum) = enter(thread, "afterShortcuts", Value::NULL, &[words.into(), 1.0.into(), past_a_tie.into()]);
        assert_eq!(sum.double(), 2.0 * f64::EPSILON);
        assert_eq!(words.to_vec::<i32>(), [1 << 16 | C_CONTROL_WORD, C_CONTROL_WORD]);
        assert_eq!(control_word(), C_CONTROL_WORD);
    });
}

static IS_IN_LEAF: AtomicBool = AtomicBool::new(false);
static HAS_STOPPED: AtomicBool = AtomicBool::new(false);

extern "C" fn sleep_in_leaf() -> i32 {
    IS_IN_LEAF.store(true, SeqCst);
    std::thread::sleep(Duration::from_millis(50));
    HAS_STOPPED.load(SeqCst).into()
}

#[test]
fn the_world_does_not_stop_during_a_leaf() {
    let stopper = std::thread::spawn(|| {
        while !IS_IN_LEAF.load(SeqCst) {
            std::thread::yield_now();
        }
        attached(|thread| thread.stop_world(|_| HAS_STOPPED.store(true, SeqCst)));
    });
    assert!(!attached(|thread| enter(thread, "callSleepInLeaf", Value::NULL, &[]).1.boolean()));
    stopper.join().unwrap();
}

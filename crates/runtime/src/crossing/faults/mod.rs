//! What becomes of a hardware fault.
//!
//! A null access in compiled code becomes a call to the runtime, and a failed access to a mapped file an
//! `InternalError`. Any other fault goes to the handler of the program that embeds the VM, or ends in a crash `report`.

mod mapped_files;
mod report;
mod way_back;

use std::ffi::{CStr, c_void};
use std::mem;
use std::sync::{LazyLock, OnceLock};

use dewar_host::abi::NULL_GUARD_BYTES;
use libc::{REG_RIP, REG_RSP, SIGBUS, SIGFPE, SIGILL, SIGSEGV};

use crate::code::stubs::{self, stubs};

pub(super) use mapped_files::{throw_access_fault, throw_delayed_fault};
pub use report::report_panics;

const SIGNALS: [i32; 4] = [SIGSEGV, SIGBUS, SIGILL, SIGFPE];

/// The handlers that [`SIGNALS`] had.
static PREVIOUS: OnceLock<[usize; SIGNALS.len()]> = OnceLock::new();

/// A thread at the moment of a fault. It goes on with these registers when the handler returns.
pub(super) struct Fault<'a> {
    signal: i32,
    code: i32,
    address: usize,
    registers: &'a mut [i64; 23],
}

impl Fault<'_> {
    fn get(&self, register: i32) -> usize {
        self.registers[register as usize] as usize
    }

    fn set(&mut self, register: i32, value: usize) {
        self.registers[register as usize] = value as i64;
    }

    /// A general protection fault, or a signal that a process sent, has no address.
    fn has_address(&self) -> bool {
        self.code > 0 && self.code != libc::SI_KERNEL
    }

    /// Has the thread go on as if it had called `stub`.
    ///
    /// # Safety
    /// The registers are those of compiled code, which keeps nothing below `rsp`.
    unsafe fn call(&mut self, stub: usize, return_address: usize) {
        self.set(REG_RSP, self.get(REG_RSP) - 8);
        // SAFETY: the caller's promise; the handler's own frame is beyond the red zone, or on another stack.
        unsafe { (self.get(REG_RSP) as *mut usize).write(return_address) };
        self.set(REG_RIP, stub);
    }
}

/// The JDK's `libjsig`, if the program has preloaded it. It leaves the handlers that are installed between `begin` and
/// `end` in place for good, and keeps those that others install later for them to chain to.
struct Jsig {
    begin: extern "C" fn(),
    end: extern "C" fn(),
    action_of: extern "C" fn(i32) -> *const libc::sigaction,
}

static JSIG: LazyLock<Option<Jsig>> = LazyLock::new(|| {
    // SAFETY: these are the types of that library's functions, and null is `None`.
    unsafe {
        let find = |name: &CStr| libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr());
        let procedure = |name| mem::transmute::<*mut c_void, Option<extern "C" fn()>>(find(name));
        Some(Jsig {
            begin: procedure(c"JVM_begin_signal_setting")?,
            end: procedure(c"JVM_end_signal_setting")?,
            action_of: mem::transmute::<*mut c_void, Option<extern "C" fn(i32) -> _>>(find(c"JVM_get_signal_action"))?,
        })
    }
});

pub(crate) fn install_fault_handler() {
    // SAFETY: a zeroed `sigaction` is valid, and the handler has the signature that `SA_SIGINFO` asks for.
    let replace = |signal| unsafe {
        let [mut action, mut previous]: [libc::sigaction; 2] = mem::zeroed();
        action.sa_sigaction = on_fault as *const () as usize;
        action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART | libc::SA_NODEFER | libc::SA_ONSTACK;
        libc::sigaction(signal, &action, &mut previous);
        previous.sa_sigaction
    };
    PREVIOUS.get_or_init(|| {
        JSIG.as_ref().inspect(|jsig| (jsig.begin)());
        let previous = SIGNALS.map(replace);
        JSIG.as_ref().inspect(|jsig| (jsig.end)());
        previous
    });
}

fn next_handler(signal: i32) -> Option<usize> {
    let next = match &*JSIG {
        // SAFETY: the library gives null, or an action that it keeps.
        Some(jsig) => unsafe { (jsig.action_of)(signal).as_ref() }?.sa_sigaction,
        None => PREVIOUS.get()?[SIGNALS.iter().position(|&known| known == signal)?],
    };
    (![libc::SIG_DFL, libc::SIG_IGN].contains(&next)).then_some(next)
}

unsafe extern "C" fn on_fault(signal: i32, info: *mut libc::siginfo_t, context: *mut libc::ucontext_t) {
    // SAFETY: the kernel passes valid pointers.
    let (code, address, registers) =
        unsafe { ((*info).si_code, (*info).si_addr() as usize, &mut (*context).uc_mcontext.gregs) };
    let mut fault = Fault { signal, code, address, registers };
    let pc = fault.get(REG_RIP);
    if signal == SIGSEGV && fault.has_address() && address < NULL_GUARD_BYTES as usize && stubs::is_in_method(pc) {
        // SAFETY: the fault is in compiled code.
        return unsafe { fault.call(stubs().null_fault, pc + 1) };
    }
    if report::is_under_way() {
        report::crash(Some(&fault), None);
    }
    if signal == SIGBUS && code == libc::BUS_ADRERR && mapped_files::abandon_access(&mut fault).is_some() {
        return;
    }
    match next_handler(signal) {
        // SAFETY: it was installed as a handler, and one that takes only the signal ignores the other arguments.
        Some(handler) => unsafe {
            mem::transmute::<usize, unsafe extern "C" fn(i32, _, _)>(handler)(signal, info, context)
        },
        None => report::crash(Some(&fault), None),
    }
}

//! The report that a fault or a panic ends in. It shows code and registers, and never the heap or the environment.
//!
//! The process is broken, so any section may fault or panic in turn. That comes back here, and goes on with the next.

use std::backtrace::Backtrace;
use std::cell::Cell;
use std::ffi::CStr;
use std::fmt::{self, Write};
use std::ops::ControlFlow;
use std::panic::{self, PanicHookInfo};
use std::sync::atomic::{AtomicBool, Ordering};
use std::{mem, ptr, slice};

use libc::{REG_RIP, REG_RSP};

use super::Fault;
use super::way_back::{PRESERVED, Position, is_generated};
use crate::code::anchor::Anchor;
use crate::code::optimized::Optimized;
use crate::code::stubs;
use crate::failure::CATCHES_PANICS;
use crate::memory::{address_map, code_space};
use crate::{ABORT_HOOK, Thread, vm};

const MAX_FRAMES: usize = 64;
/// The report may need a lock that the crash has left held.
const PATIENCE_SECONDS: u32 = 60;

type Section = fn(&Crash<'_>) -> fmt::Result;

/// Those that need least of the process come first.
const SECTIONS: [(&str, Section); 7] = [
    ("dewar: fatal error: ", cause),
    ("", registers),
    ("", code),
    ("\nJava frames:\n", java_frames),
    ("\nNative frames:\n", native_frames),
    ("\n", vm_and_flags),
    ("", call_hooks),
];

#[derive(Clone, Copy)]
struct Crash<'a> {
    fault: Option<&'a Fault<'a>>,
    panic: Option<&'a PanicHookInfo<'a>>,
}

thread_local! {
    /// The crash that this thread is reporting, and how many sections it has begun.
    static UNDER_WAY: Cell<(*const Crash<'static>, usize)> = const { Cell::new((ptr::null(), 0)) };
}

/// Standard error, with no lock or buffer.
struct Unbuffered;

impl Write for Unbuffered {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        // SAFETY: the pointer and length are those of a live string.
        unsafe { libc::write(libc::STDERR_FILENO, text.as_ptr().cast(), text.len()) };
        Ok(())
    }
}

/// From now on, a panic ends the process with a report.
pub fn report_panics() {
    let usual = panic::take_hook();
    panic::set_hook(Box::new(move |panic| if CATCHES_PANICS.get() { usual(panic) } else { crash(None, Some(panic)) }));
}

pub(super) fn is_under_way() -> bool {
    !UNDER_WAY.get().0.is_null()
}

#[cold]
pub(super) fn crash(fault: Option<&Fault<'_>>, panic: Option<&PanicHookInfo<'_>>) -> ! {
    static IS_TAKEN: AtomicBool = AtomicBool::new(false);
    let own = Crash { fault, panic };
    if is_under_way() {
        let _ = writeln!(Unbuffered, "  (the rest cannot be read)");
    } else {
        while IS_TAKEN.swap(true, Ordering::SeqCst) {
            std::thread::sleep(std::time::Duration::from_secs(1));
        }
        CATCHES_PANICS.set(false);
        UNDER_WAY.set((ptr::from_ref(&own).cast(), 0));
        // SAFETY: the calls take no pointers.
        unsafe {
            libc::signal(libc::SIGALRM, libc::SIG_DFL);
            libc::alarm(PATIENCE_SECONDS);
        }
    }
    let (first, begun) = UNDER_WAY.get();
    for (position, (heading, section)) in SECTIONS.iter().enumerate().skip(begun) {
        UNDER_WAY.set((first, position + 1));
        // SAFETY: the call that owns the first crash never returns.
        let _ = Unbuffered.write_str(heading).and_then(|()| section(unsafe { &*first }));
    }
    std::process::abort()
}

fn cause(crash: &Crash<'_>) -> fmt::Result {
    if let Some(panic) = crash.panic {
        return writeln!(Unbuffered, "Dewar {panic}");
    }
    let Some(fault) = crash.fault else { return Ok(()) };
    let name = match fault.signal {
        libc::SIGSEGV => "SIGSEGV",
        libc::SIGBUS => "SIGBUS",
        libc::SIGILL => "SIGILL",
        _ => "SIGFPE",
    };
    write!(Unbuffered, "{name}")?;
    if fault.has_address() {
        write!(Unbuffered, " at address {:#x}", fault.address)?;
    } else if fault.code <= 0 {
        write!(Unbuffered, ", sent by a process,")?;
    }
    write!(Unbuffered, " in ")?;
    name_code(fault.get(REG_RIP))?;
    if fault.signal == libc::SIGBUS && fault.code == libc::BUS_ADRERR {
        let file = file_mapped_at(fault.address).unwrap_or_default();
        writeln!(Unbuffered, "The mapped file {file} has been truncated, or its disk is full or has failed.")?;
    } else if fault.signal == libc::SIGSEGV && fault.has_address() && fault.address.abs_diff(fault.get(REG_RSP)) < 4096
    {
        writeln!(Unbuffered, "Native code has overflowed its stack. -Xss sets the size.")?;
    }
    Ok(())
}

fn name_code(pc: usize) -> fmt::Result {
    if code_space::OPTIMIZED.range.contains(&pc) {
        let code = Optimized::containing(pc);
        return writeln!(Unbuffered, "optimized code #{} of {}, at +{:#x}", code.id, code.method, pc - code.start);
    } else if is_generated(pc) {
        return writeln!(Unbuffered, "baseline code or a stub, at {pc:#x}");
    }
    // SAFETY: zero is a valid `Dl_info`, and the call fills it with strings that last while the library is loaded.
    unsafe {
        let mut place: libc::Dl_info = mem::zeroed();
        if libc::dladdr(pc as _, &mut place) == 0 || place.dli_fname.is_null() {
            return writeln!(Unbuffered, "no known code, at {pc:#x}");
        }
        let library = CStr::from_ptr(place.dli_fname).to_str().unwrap_or("a library");
        if !place.dli_sname.is_null() {
            write!(Unbuffered, "{} of ", CStr::from_ptr(place.dli_sname).to_str().unwrap_or("a function"))?;
        }
        writeln!(Unbuffered, "{library}, at +{:#x}", pc - place.dli_fbase as usize)
    }
}

fn file_mapped_at(address: usize) -> Option<String> {
    address_map::mappings().ok()?.into_iter().find(|(addresses, _)| addresses.contains(&address))?.1
}

fn registers(crash: &Crash<'_>) -> fmt::Result {
    /// In the order of a signal's context.
    const NAMES: &str = "r8 r9 r10 r11 r12 r13 r14 r15 rdi rsi rbp rbx rdx rax rcx rsp rip efl";
    let Some(fault) = crash.fault else { return Ok(()) };
    write!(Unbuffered, "\nRegisters:")?;
    for (position, (name, value)) in NAMES.split(' ').zip(fault.registers.iter()).enumerate() {
        write!(Unbuffered, "{}  {name:>3} {value:016x}", if position % 4 == 0 { "\n" } else { "" })?;
    }
    writeln!(Unbuffered)
}

fn code(crash: &Crash<'_>) -> fmt::Result {
    const BYTES_AROUND: usize = 40;
    // A jump into data faults at its target, whose bytes are not for the report.
    let is_code = |fault: &&Fault<'_>| {
        fault.address != fault.get(REG_RIP) || [libc::SIGILL, libc::SIGFPE].contains(&fault.signal)
    };
    let Some(pc) = crash.fault.filter(is_code).map(|fault| fault.get(REG_RIP)) else { return Ok(()) };
    writeln!(Unbuffered, "\nCode:")?;
    // SAFETY: if the bytes are not there, the fault ends this section.
    let bytes = unsafe { slice::from_raw_parts((pc - BYTES_AROUND) as *const u8, 2 * BYTES_AROUND) };
    // Instructions cannot be decoded backwards, so this looks for a start from which they lead to the fault.
    let from = |start: usize| dewar_x64::instructions_at(&bytes[start..], pc - BYTES_AROUND + start);
    let start = (0..BYTES_AROUND).find(|&start| from(start).any(|(address, _)| address == pc)).unwrap_or(BYTES_AROUND);
    for (address, text) in from(start).take_while(|&(address, _)| address < pc + BYTES_AROUND - 15) {
        writeln!(Unbuffered, "{} {address:#x}  {text}", if address == pc { "=>" } else { "  " })?;
    }
    Ok(())
}

/// Where Java code is, if it has not left an anchor there.
fn unanchored_position(crash: &Crash<'_>) -> Option<Position> {
    match crash.fault.filter(|fault| is_generated(fault.get(REG_RIP))) {
        Some(fault) => {
            let preserved = PRESERVED.map(|(_, register)| fault.get(register));
            Some(Position { pc: fault.get(REG_RIP) + 1, stack: fault.get(REG_RSP), preserved })
        }
        None => Position::newest().filter(Position::calls_leaf),
    }
}

fn java_frames(crash: &Crash<'_>) -> fmt::Result {
    const STUB_WORDS: usize = 16;
    let Some(thread) = Thread::current() else { return writeln!(Unbuffered, "  none: this is not a Java thread") };
    // SAFETY: all zeros is a valid anchor.
    let mut anchor: Anchor = unsafe { mem::zeroed() };
    if let Some(position) = thread.is_running().then(|| unanchored_position(crash)).flatten() {
        // SAFETY: if a word is not there, the fault ends this section.
        let word = |address: usize| unsafe { (address as *const usize).read_volatile() };
        // A routine or a stub has its caller's address among the few words that it has pushed.
        let pushed = (0..STUB_WORDS).map(|index| word(position.stack + 8 * index));
        let mut pc = [position.pc].into_iter().chain(pushed).find(|&pc| stubs::is_in_method(pc)).unwrap_or(position.pc);
        let mut frame = position.frame();
        if code_space::OPTIMIZED.range.contains(&pc) {
            let code = Optimized::containing(pc);
            // Only a safepoint says which bytecode, and which inlined methods, it belongs to.
            if code.tables().safepoint_index((pc - code.start) as u32).is_none() {
                writeln!(Unbuffered, "  at {} (optimized, or in a method that it inlined)", code.method)?;
                let has_frame = frame.wrapping_sub(position.stack) == code.tables().frame_size as usize;
                (frame, pc) = if has_frame { (word(frame), word(frame + 8)) } else { (frame, word(position.stack)) };
            }
        }
        (anchor.caller_frame, anchor.return_address) = (frame, pc);
        thread.anchor.set(&raw mut anchor);
    }
    let mut remaining = MAX_FRAMES;
    thread.walk_java_frames(|frame| {
        let _ = match frame.line_number() {
            -2 => writeln!(Unbuffered, "  at {} (native)", frame.method),
            line => writeln!(Unbuffered, "  at {} (bytecode {}, line {line})", frame.method, frame.bci),
        };
        remaining -= 1;
        if remaining > 0 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    });
    Ok(())
}

/// As far as the newest Java frame.
fn native_frames(crash: &Crash<'_>) -> fmt::Result {
    if crash.fault.is_some_and(|fault| is_generated(fault.get(REG_RIP))) {
        return writeln!(Unbuffered, "  none");
    }
    // Each frame is a line `number: address - name`, and perhaps one for its source.
    let trace = format!("{:#}", Backtrace::force_capture());
    // The newest are the report's own, up to the start of the panic, or to the handler and the kernel's return from it.
    let (last_own, skipped) = if crash.fault.is_some() { ("::on_fault", 2) } else { ("rust_begin_unwind", 1) };
    let start = trace.rfind(last_own).and_then(|at| trace[..at].rfind('\n')).unwrap_or(0);
    let mut number = 0;
    for line in trace[start..].lines() {
        let frame = line
            .split_once(" - ")
            .and_then(|(head, name)| Some((usize::from_str_radix(head.rsplit_once("0x")?.1, 16).ok()?, name)));
        number += usize::from(frame.is_some());
        match frame {
            _ if number <= skipped => {}
            Some((pc, _)) if is_generated(pc) || number > MAX_FRAMES => break,
            Some((pc, "<unknown>")) => Unbuffered.write_str("  in ").and_then(|()| name_code(pc))?,
            Some((_, name)) => writeln!(Unbuffered, "  in {name}")?,
            None => writeln!(Unbuffered, "      {}", line.trim_start())?,
        }
    }
    Ok(())
}

fn vm_and_flags(_: &Crash<'_>) -> fmt::Result {
    let options = &vm().options;
    writeln!(Unbuffered, "Dewar {} on the JDK in {}", env!("CARGO_PKG_VERSION"), options.jdk_home.display())?;
    writeln!(Unbuffered, "Processor: {:?}", options.compiler.cpu)?;
    writeln!(Unbuffered, "Flags: {}", options.reported_flags)
}

fn call_hooks(_: &Crash<'_>) -> fmt::Result {
    // SAFETY: the call takes no pointers. A command may be a debugger, which takes as long as it likes.
    unsafe { libc::alarm(0) };
    vm().options.alarms.on_error.run();
    ABORT_HOOK.get().inspect(|hook| hook());
    Ok(())
}

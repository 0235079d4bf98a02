//! Turning a null access in compiled code into a call to the runtime, and naming the cause of any other fault.

use std::mem::MaybeUninit;
use std::sync::OnceLock;

use dewar_host::abi::NULL_GUARD_BYTES;

use super::{space, stubs};

static PREVIOUS: OnceLock<libc::sigaction> = OnceLock::new();

pub(super) fn install_handler() {
    // SAFETY: a zeroed `sigaction` is valid, and the call fills in the previous one.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = on_fault as *const () as usize;
        action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART | libc::SA_NODEFER;
        let mut previous = MaybeUninit::zeroed();
        libc::sigaction(libc::SIGSEGV, &action, previous.as_mut_ptr());
        PREVIOUS.get_or_init(|| previous.assume_init());
        action.sa_sigaction = on_bus_error as *const () as usize;
        action.sa_flags |= libc::SA_RESETHAND;
        libc::sigaction(libc::SIGBUS, &action, std::ptr::null_mut());
    }
}

unsafe extern "C" fn on_fault(signal: i32, info: *mut libc::siginfo_t, context: *mut libc::ucontext_t) {
    // SAFETY: the kernel passes valid pointers. Compiled code keeps nothing below `rsp`, and the handler's own frame
    // lies beyond the red zone.
    unsafe {
        let registers = &mut (*context).uc_mcontext.gregs;
        let (pc, address) = (registers[libc::REG_RIP as usize] as usize, (*info).si_addr() as usize);
        // A fault with no address, such as a general protection fault, is no null check.
        let is_access = (*info).si_code != libc::SI_KERNEL && (*info).si_code > 0;
        if is_access && space::is_in_method(pc) && address < NULL_GUARD_BYTES as usize {
            registers[libc::REG_RSP as usize] -= 8;
            (registers[libc::REG_RSP as usize] as *mut usize).write(pc + 1);
            registers[libc::REG_RIP as usize] = stubs().null_fault as i64;
            return;
        }
        match PREVIOUS.get().filter(|previous| ![libc::SIG_DFL, libc::SIG_IGN].contains(&previous.sa_sigaction)) {
            Some(previous) => {
                let handler: unsafe extern "C" fn(i32, _, _) = std::mem::transmute(previous.sa_sigaction);
                handler(signal, info, context);
            }
            None => {
                libc::signal(signal, libc::SIG_DFL);
                eprintln!("dewar: fatal error: invalid access to {address:#x} by the code at {pc:#x}");
                super::frames::print_faulting_stack(pc, registers[libc::REG_RBP as usize] as usize);
                libc::raise(signal);
            }
        }
    }
}

/// The access cannot be made, and the code that follows relies on it, so the process ends. It may be in a leaf, from
/// which the Java stack cannot be walked.
unsafe extern "C" fn on_bus_error(signal: i32, info: *mut libc::siginfo_t, _context: *mut libc::ucontext_t) {
    // SAFETY: the kernel passes a valid pointer.
    let (code, address) = unsafe { ((*info).si_code, (*info).si_addr() as usize) };
    if code == libc::BUS_ADRERR {
        let file = file_mapped_at(address).unwrap_or_else(|| format!("at {address:#x}"));
        eprintln!(
            "dewar: fatal error: cannot access the mapped file {file}: \
             it has been truncated, or its disk is full or has failed"
        );
    }
    // SAFETY: the default action is back, and ends the process.
    unsafe { libc::raise(signal) };
}

fn file_mapped_at(address: usize) -> Option<String> {
    String::from_utf8_lossy(&std::fs::read("/proc/self/maps").ok()?).lines().find_map(|line| {
        let (start, end) = line.split(' ').next()?.split_once('-')?;
        let addresses = usize::from_str_radix(start, 16).ok()?..usize::from_str_radix(end, 16).ok()?;
        addresses.contains(&address).then_some(line[line.find('/')?..].to_owned())
    })
}

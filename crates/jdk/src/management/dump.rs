//! Thread dumps, in the format that tools know from HotSpot.

use std::ffi::CStr;
use std::fmt::{Result, Write};

use dewar_classfile::mutf8::to_string_lossy;
use dewar_runtime::fields::{THREAD_HOLDER, THREAD_NAME};
use dewar_runtime::{Class, Handle, JavaFrame, Thread, ThreadStatus, classes, java_fields};

use super::snapshot::{self, Request, Snapshot, Stack};
use super::threads::{TOTAL_TIME, read_clock};
use crate::config;
use crate::jvm::modules;

java_fields! {
    PRIORITY: i32 = classes::THREAD_FIELD_HOLDER, "priority";
}

/// What the first line of a thread says that it is doing, and its `Thread.State`.
const STATES: [(ThreadStatus, &str, &str); 6] = [
    (ThreadStatus::Sleeping, "waiting on condition", "TIMED_WAITING (sleeping)"),
    (ThreadStatus::Waiting, "in Object.wait()", "WAITING (on object monitor)"),
    (ThreadStatus::TimedWaiting, "in Object.wait()", "TIMED_WAITING (on object monitor)"),
    (ThreadStatus::Parked, "waiting on condition", "WAITING (parking)"),
    (ThreadStatus::TimedParked, "waiting on condition", "TIMED_WAITING (parking)"),
    (ThreadStatus::Blocked, "waiting for monitor entry", "BLOCKED (on object monitor)"),
];

/// What a dump shows besides stacks and monitors.
#[derive(Clone, Copy, Default)]
pub struct Extras {
    pub synchronizers: bool,
    pub allocation: bool,
}

/// For `SIGQUIT`.
pub fn print_threads(thread: &Thread) {
    let text = describe_threads(thread, Extras::default());
    let _ = thread.blocking(|| std::io::Write::write_all(&mut std::io::stdout(), text.as_bytes()));
}

pub fn describe_threads(thread: &Thread, extras: Extras) -> String {
    let threads =
        snapshot::take(thread, Request { max_depth: usize::MAX, with_synchronizers: extras.synchronizers, ids: None });
    // Nothing collects from here on, so an address names one object throughout.
    let mut dump = Dump { thread, text: local_time(c"%Y-%m-%d %H:%M:%S\n"), extras };
    let _ = dump.write(&threads);
    dump.text
}

/// `format` is `strftime`'s.
pub fn local_time(format: &CStr) -> String {
    let mut text = [0u8; 64];
    // SAFETY: zero is a valid `tm`, and the text has the room that it is said to have.
    let length = unsafe {
        let mut parts: libc::tm = std::mem::zeroed();
        libc::localtime_r(&libc::time(std::ptr::null_mut()), &mut parts);
        libc::strftime(text.as_mut_ptr().cast(), text.len(), format.as_ptr(), &parts)
    };
    String::from_utf8_lossy(&text[..length]).into_owned()
}

/// With its version; `None` if it is unnamed.
pub fn module_of(class: &Class) -> Option<String> {
    let name = to_string_lossy(class.module().name()?);
    Some(
        modules::version(class.module())
            .map_or_else(|| name.clone(), |version| format!("{name}@{}", to_string_lossy(version))),
    )
}

fn address(object: Handle) -> String {
    format!("{:#018x}", object.raw().address())
}

fn lock_name(lock: Handle) -> String {
    let of =
        if lock.class() == classes::CLASS.get() { format!(" for {}", lock.mirrored_class()) } else { String::new() };
    format!("<{}> (a {}{of})", address(lock), lock.class())
}

fn frame_name(frame: &JavaFrame) -> String {
    let (method, module) = (frame.method, module_of(frame.method.holder()));
    let place = match (method.file().source_file().map(to_string_lossy), frame.line_number()) {
        _ if method.flags().is_native() => "Native Method".into(),
        (None, _) => "Unknown Source".into(),
        (Some(file), ..0) => file,
        (Some(file), line) => format!("{file}:{line}"),
    };
    let module = module.map(|module| module + "/").unwrap_or_default();
    format!("{}.{}({module}{place})", method.holder(), to_string_lossy(method.name()))
}

struct Dump<'a> {
    thread: &'a Thread,
    text: String,
    extras: Extras,
}

impl Dump<'_> {
    fn name_of(&self, thread: &Snapshot) -> String {
        format!("\"{}\"", THREAD_NAME.get(self.thread, thread.object).map(Handle::to_string_lossy).unwrap_or_default())
    }

    fn write(&mut self, threads: &[Snapshot]) -> Result {
        let [name, version, info] =
            ["java.vm.name", "java.vm.version", "java.vm.info"].map(|name| config().property_text(name));
        writeln!(self.text, "Full thread dump {name} ({version} {info}):\n")?;
        threads.iter().try_for_each(|thread| self.write_thread(thread))?;
        let deadlocks = snapshot::deadlocks(threads, true);
        deadlocks.iter().try_for_each(|cycle| self.write_deadlock(cycle))?;
        match deadlocks.len() {
            0 => Ok(()),
            1 => writeln!(self.text, "Found 1 deadlock.\n"),
            count => writeln!(self.text, "Found {count} deadlocks.\n"),
        }
    }

    fn write_thread(&mut self, thread: &Snapshot) -> Result {
        let (name, Snapshot { id, system_id, .. }) = (self.name_of(thread), thread);
        let daemon = if thread.is_daemon { " daemon" } else { "" };
        let priority = THREAD_HOLDER.get(self.thread, thread.object).map_or(0, |holder| PRIORITY.get(holder));
        let (cpu, elapsed) = (read_clock(TOTAL_TIME, *system_id) as f64 / 1e6, thread.figures.age.as_secs_f64());
        write!(
            self.text,
            "{name} #{id} [{system_id}]{daemon} prio={priority} os_prio=0 cpu={cpu:.2}ms elapsed={elapsed:.2}s "
        )?;
        if self.extras.allocation {
            write!(self.text, "allocated={}K ", thread.figures.allocated >> 10)?;
        }
        let state = STATES.iter().find(|state| state.0 as i32 == thread.status);
        let (activity, state) = state.map_or(("runnable", "RUNNABLE"), |state| (state.1, state.2));
        writeln!(
            self.text,
            "tid={:#018x} nid={system_id} {activity}  [{:#018x}]",
            thread.record,
            thread.stack_pointer & !0xfff
        )?;
        match &thread.carried {
            Some(carried) => writeln!(self.text, "   Carrying virtual thread #{}", carried.id)?,
            None => writeln!(self.text, "   java.lang.Thread.State: {state}")?,
        }
        self.write_stacks(thread)?;
        if self.extras.synchronizers {
            writeln!(self.text, "\n   Locked ownable synchronizers:")?;
            thread.synchronizers.iter().try_for_each(|lock| writeln!(self.text, "\t- {}", lock_name(*lock)))?;
            self.text += if thread.synchronizers.is_empty() { "\t- None\n" } else { "" };
        }
        writeln!(self.text)
    }

    fn write_stacks(&mut self, thread: &Snapshot) -> Result {
        let Some(carried) = &thread.carried else { return self.write_stack(&thread.stack, Some(thread)) };
        self.write_stack(&thread.stack, None)?;
        writeln!(self.text, "   Mounted virtual thread #{}", carried.id)?;
        self.write_stack(&carried.stack, Some(thread))
    }

    /// `waiter` is the thread, if this is the stack in which it would wait.
    fn write_stack(&mut self, stack: &Stack, waiter: Option<&Snapshot>) -> Result {
        let mut monitors = stack.monitors.iter().peekable();
        for (depth, frame) in stack.frames.iter().enumerate() {
            writeln!(self.text, "\tat {}", frame_name(frame))?;
            if let Some((waiter, awaited)) =
                waiter.filter(|_| depth == 0).and_then(|waiter| Some((waiter, waiter.awaited?)))
            {
                let verb = match waiter.is_blocked() {
                    _ if waiter.is_parked() => "parking to wait for ",
                    true if stack.is_in_wait() => "waiting to re-lock in wait()",
                    true => "waiting to lock",
                    false => "waiting on",
                };
                writeln!(self.text, "\t- {verb} {}", lock_name(awaited))?;
            }
            while let Some(monitor) = monitors.next_if(|monitor| monitor.depth == Some(depth)) {
                writeln!(self.text, "\t- locked {}", lock_name(monitor.object))?;
            }
        }
        monitors.try_for_each(|monitor| writeln!(self.text, "\t- locked {}", lock_name(monitor.object)))
    }

    fn write_deadlock(&mut self, cycle: &[&Snapshot]) -> Result {
        writeln!(self.text, "\nFound one Java-level deadlock:\n{:=<29}", "")?;
        for (waiter, owner) in cycle.iter().zip(cycle.iter().cycle().skip(1)) {
            let Some(lock) = waiter.awaited else { continue };
            let (place, class) = (address(lock), lock.class());
            let wish = match waiter.is_parked() {
                true => format!("waiting for ownable synchronizer {place}, (a {class})"),
                false => format!("waiting to lock monitor {place} (object {place}, a {class})"),
            };
            let [waiter, owner] = [waiter, owner].map(|thread| self.name_of(thread));
            writeln!(self.text, "{waiter}:\n  {wish},\n  which is held by {owner}\n")?;
        }
        writeln!(self.text, "Java stack information for the threads listed above:\n{:=<51}", "")?;
        for thread in cycle {
            self.text += &(self.name_of(thread) + ":\n");
            self.write_stacks(thread)?;
        }
        writeln!(self.text)
    }
}

//! The process that goes on writing after the program has exited.

use std::fs::{self, File, OpenOptions};
use std::os::fd::{AsRawFd, FromRawFd, IntoRawFd};
use std::panic::{self, AssertUnwindSafe};
use std::time::{Duration, Instant};
use std::{env, io, mem, process, ptr};

use crate::folder::BACKGROUND_TIME_LIMIT;
use crate::{Cache, Writer};

/// Leaves time to publish, even on a busy machine.
const WORKING_TIME: Duration = Duration::from_secs(12);
/// What the writer may allocate beyond the memory that it inherits.
const MEMORY_BUDGET: u64 = 512 << 20;
const LOCK_DESCRIPTOR: i32 = 3;

impl Cache {
    /// Does a [`Cache::write`] in a forked process, unless another writer is at work. Says whether one was started.
    ///
    /// Only the calling thread lives on in that process, so `fill` must not need a lock that another thread holds.
    pub fn write_after_exit(&self, program: &str, fill: impl FnOnce(&mut Writer)) -> bool {
        let started = self.start_writer(program, fill);
        match &started {
            Ok(id) => self.log(format_args!("saving in the background, as process {id}")),
            Err(error) => self.log(format_args!("not saved: {error}")),
        }
        started.is_ok()
    }

    fn start_writer(&self, program: &str, fill: impl FnOnce(&mut Writer)) -> io::Result<i32> {
        if process::id() == 1 {
            return Err(io::Error::other("no process can outlive process 1"));
        }
        // Locking first saves a needless fork, and lets whoever runs next see that a write is under way.
        let lock = self.folder.begin_write(Duration::ZERO)?;
        // SAFETY: the C library keeps its allocator usable in the child, which never returns from here.
        let child = check(unsafe { libc::fork() })?;
        if child == 0 {
            let deadline = Instant::now() + WORKING_TIME;
            let write = || self.write_locked(&detach(lock)?, Some(deadline), program, fill);
            let succeeded = matches!(panic::catch_unwind(AssertUnwindSafe(write)), Ok(Ok(())));
            // SAFETY: the program's exit handlers and buffers are the parent's to run and flush.
            unsafe { libc::_exit(i32::from(!succeeded)) }
        }
        Ok(child)
    }
}

fn check(result: i32) -> io::Result<i32> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
}

/// Lets go of all that others may be waiting for, and only then becomes slow.
fn detach(lock: File) -> io::Result<File> {
    // SAFETY: the calls take no pointers but a static string.
    unsafe {
        libc::setsid();
        libc::prctl(libc::PR_SET_NAME, c"dewar-cache".as_ptr());
    }
    let lock = close_all_but(lock)?;
    env::set_current_dir("/")?;
    reset_signals();
    limit_resources();
    become_idle();
    Ok(lock)
}

fn close_all_but(lock: File) -> io::Result<File> {
    // SAFETY: the owners of the descriptors that this replaces and closes never run again in this process.
    unsafe {
        check(libc::dup2(lock.into_raw_fd(), LOCK_DESCRIPTOR))?;
        if libc::syscall(libc::SYS_close_range, LOCK_DESCRIPTOR + 1, u32::MAX, 0) != 0 {
            let open: Vec<i32> = fs::read_dir("/proc/self/fd")?
                .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok())
                .collect();
            for descriptor in open.into_iter().filter(|&descriptor| descriptor > LOCK_DESCRIPTOR) {
                libc::close(descriptor);
            }
        }
        let null = OpenOptions::new().read(true).write(true).open("/dev/null")?;
        for standard in 0..LOCK_DESCRIPTOR {
            check(libc::dup2(null.as_raw_fd(), standard))?;
        }
        if null.as_raw_fd() < LOCK_DESCRIPTOR {
            mem::forget(null);
        }
        Ok(File::from_raw_fd(LOCK_DESCRIPTOR))
    }
}

fn reset_signals() {
    // SAFETY: no handler is installed, and an all-zero set is the empty one.
    unsafe {
        for signal in 1..=libc::SIGRTMAX() {
            libc::signal(signal, libc::SIG_DFL);
        }
        // A limit on file size should fail the write, which then cleans up.
        libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
        libc::sigprocmask(libc::SIG_SETMASK, &mem::zeroed(), ptr::null_mut());
        libc::alarm(BACKGROUND_TIME_LIMIT.as_secs() as u32);
    }
}

fn limit_resources() {
    let limit = |resource, bytes| {
        // SAFETY: the structure is live.
        unsafe { libc::setrlimit(resource, &libc::rlimit { rlim_cur: bytes, rlim_max: bytes }) == 0 }
    };
    // A core would hold the program's heap. Unlike 0, a limit of 1 also stops one from being piped to a collector.
    if !limit(libc::RLIMIT_CORE, 1) {
        // SAFETY: the call takes no pointers.
        unsafe { libc::prctl(libc::PR_SET_DUMPABLE, 0) };
    }
    if let Some(inherited) = private_bytes() {
        limit(libc::RLIMIT_DATA, inherited + MEMORY_BUDGET);
    }
    // When memory is short, the kernel should end this process before any other.
    let _ = fs::write("/proc/self/oom_score_adj", "1000");
}

/// What counts towards `RLIMIT_DATA` so far.
fn private_bytes() -> Option<u64> {
    const PAGE: u64 = 4096;
    let pages: u64 = fs::read_to_string("/proc/self/statm").ok()?.split(' ').nth(5)?.parse().ok()?;
    Some(pages * PAGE)
}

/// Each step may be refused, which leaves the writer less polite but still right.
fn become_idle() {
    const IOPRIO_WHO_PROCESS: i32 = 1;
    const IOPRIO_IDLE: i32 = 3 << 13;
    // A new session is a scheduling group of its own, which would get a full share of the processors.
    let _ = fs::write("/proc/self/autogroup", "19");
    // SAFETY: the only pointer is to a live structure.
    unsafe {
        libc::setpriority(libc::PRIO_PROCESS, 0, 19);
        libc::syscall(libc::SYS_ioprio_set, IOPRIO_WHO_PROCESS, 0, IOPRIO_IDLE);
        libc::sched_setscheduler(0, libc::SCHED_IDLE, &libc::sched_param { sched_priority: 0 });
    }
}

//! Running one process, and what it cost.

use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use crate::figures::Figures;

const TIME_LIMIT: Duration = Duration::from_secs(300);

/// Runs a command that must succeed.
pub fn output_of(command: &mut Command) -> Result<String> {
    let output = command.output().with_context(|| format!("cannot run {:?}", command.get_program()))?;
    ensure!(output.status.success(), "{command:?} failed:\n{}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?)
}

/// Makes this process the parent of whatever its children leave behind, such as a cache writer.
pub fn adopt_orphans() {
    // SAFETY: this option takes one integer.
    unsafe { libc::prctl(libc::PR_SET_CHILD_SUBREAPER, 1) };
}

/// Waits for a child, or for any if `id` is -1. Returns its wait status and usage, or `None` if there is none.
fn wait(id: i32) -> Option<(i32, libc::rusage)> {
    // SAFETY: zeroes are a valid `rusage`, and both pointers are to locals.
    unsafe {
        let (mut status, mut usage) = (0, std::mem::zeroed());
        (libc::wait4(id, &mut status, 0, &mut usage) > 0).then_some((status, usage))
    }
}

fn cpu_ms(usage: &libc::rusage) -> f64 {
    [usage.ru_utime, usage.ru_stime].iter().map(|time| time.tv_sec as f64 * 1e3 + time.tv_usec as f64 / 1e3).sum()
}

/// Returns their CPU time, in milliseconds.
pub fn wait_for_orphans() -> f64 {
    std::iter::from_fn(|| wait(-1)).map(|(_, usage)| cpu_ms(&usage)).sum()
}

/// Returns the wait status. A process that outlives the command is waited for, and its CPU time counts.
pub fn run(command: &mut Command) -> Result<(i32, Figures)> {
    // A child's peak memory starts at its parent's. This lowers that to what the parent holds now.
    std::fs::write("/proc/self/clear_refs", "5").context("cannot reset this process's peak memory")?;
    let started = Instant::now();
    let id = command.process_group(0).spawn().with_context(|| format!("cannot run {:?}", command.get_program()))?.id();
    let (running, ended) = mpsc::channel::<()>();
    std::thread::spawn(move || {
        if ended.recv_timeout(TIME_LIMIT) == Err(mpsc::RecvTimeoutError::Timeout) {
            // SAFETY: the call takes no pointers. The group is the child's, which has not been reaped.
            unsafe { libc::killpg(id as i32, libc::SIGKILL) };
        }
    });
    let (status, usage) = wait(id as i32).context("the process was lost")?;
    let elapsed = started.elapsed();
    drop(running);
    let orphans = wait_for_orphans();
    ensure!(elapsed < TIME_LIMIT, "it ran for more than {TIME_LIMIT:?}");
    let (time_ms, rss_mb) = (elapsed.as_secs_f64() * 1e3, usage.ru_maxrss as f64 / 1024.0);
    Ok((status, Figures { time_ms, cpu_ms: cpu_ms(&usage) + orphans, rss_mb }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn memory_that_this_process_once_had_is_not_counted() {
        drop(std::hint::black_box(vec![1u8; 200 << 20]));
        let (status, figures) = run(&mut Command::new("true")).unwrap();
        assert!(status == 0 && figures.rss_mb < 100.0, "{} MB", figures.rss_mb);
    }
}

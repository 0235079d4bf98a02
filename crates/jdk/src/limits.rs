//! The share of the machine that this process may use.

use std::fs::read_to_string;
use std::num::NonZero;
use std::path::Path;
use std::sync::LazyLock;

use dewar_heap::layout::{MAX_HEAP_BYTES, MIN_HEAP_BYTES};

use crate::config;
use crate::config::Config;

/// With little memory, the heap may take a larger share of it, up to this much.
const SMALL_HEAP: usize = 128 << 20;
/// The addresses that the VM, the JDK's files and the C library reserve with the smallest heap.
const FIXED_ADDRESS_SPACE: usize = 4300 << 20;

pub fn processors() -> usize {
    static AVAILABLE: LazyLock<usize> = LazyLock::new(|| std::thread::available_parallelism().map_or(1, NonZero::get));
    let flags = &config().flags;
    flags
        .active_processor_count
        .unwrap_or_else(|| if flags.use_container_support { *AVAILABLE } else { allowed_processors() })
}

/// Quicker than [`processors`], as it leaves out the control groups' quota.
pub fn has_second_processor() -> bool {
    allowed_processors() > 1 && config().flags.active_processor_count != Some(1)
}

fn allowed_processors() -> usize {
    // SAFETY: zero is a valid set, and the call is given its size.
    unsafe {
        let mut set = std::mem::zeroed();
        match libc::sched_getaffinity(0, size_of::<libc::cpu_set_t>(), &mut set) {
            0 => libc::CPU_COUNT(&set) as usize,
            _ => libc::sysconf(libc::_SC_NPROCESSORS_ONLN) as usize,
        }
    }
}

pub fn page_size() -> usize {
    // SAFETY: `sysconf` has no preconditions.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

/// In bytes.
pub fn max_heap(config: &Config) -> usize {
    config.max_heap.unwrap_or_else(|| {
        let limit = || config.flags.use_container_support.then(container_memory)?;
        let memory = config.max_ram.or_else(limit).unwrap_or_else(physical_memory);
        let share = |percentage: f64| (memory as f64 * percentage / 100.0) as usize;
        let bytes = match (share(config.min_ram_percentage.unwrap_or(50.0)), config.max_ram_percentage) {
            (small @ ..SMALL_HEAP, None) => small,
            (small @ ..SMALL_HEAP, Some(_)) if config.min_ram_percentage.is_some() => small,
            (_, Some(percentage)) => share(percentage),
            (_, None) => share(25.0).max(SMALL_HEAP),
        };
        // A heap also needs addresses for the collector's tables, and threads need some too.
        let bytes = address_space().map_or(bytes, |limit| bytes.min(limit.saturating_sub(FIXED_ADDRESS_SPACE) / 4));
        bytes.clamp(MIN_HEAP_BYTES, MAX_HEAP_BYTES).max(config.initial_heap.unwrap_or(0))
    })
}

/// Under `ulimit -v`, says what is needed before some allocation fails without a reason.
pub fn fit_address_space(max_heap: usize) -> Result<(), String> {
    let needed = FIXED_ADDRESS_SPACE + max_heap + max_heap / 128 + 2 * max_heap.min(1 << 30);
    match address_space() {
        None => Ok(()),
        Some(limit) if limit >= needed => {
            // Each arena of the C heap reserves 64 MB, and there would be eight for each processor.
            // SAFETY: this only tunes the allocator.
            unsafe { libc::mallopt(libc::M_ARENA_MAX, 2) };
            Ok(())
        }
        Some(limit) => Err(format!(
            "Address space is limited to {} MB (ulimit -v), and Dewar reserves {} MB with a heap of {} MB. It touches \
             only what it uses: raise the limit, or bound memory with -Xmx or a control group instead.",
            limit >> 20,
            needed >> 20,
            max_heap >> 20
        )),
    }
}

/// Whether a control group holds the process to less than the machine has.
pub fn is_contained() -> bool {
    let has_quota = || std::thread::available_parallelism().is_ok_and(|count| count.get() < allowed_processors());
    config().flags.use_container_support && (container_memory().is_some() || has_quota())
}

/// What `ulimit -v` has set, in bytes.
fn address_space() -> Option<usize> {
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: libc::RLIM_INFINITY };
    // SAFETY: the pointer is valid.
    unsafe { libc::getrlimit(libc::RLIMIT_AS, &mut limit) };
    (limit.rlim_cur != libc::RLIM_INFINITY).then_some(limit.rlim_cur as usize)
}

fn physical_memory() -> usize {
    // SAFETY: `sysconf` has no preconditions.
    page_size() * unsafe { libc::sysconf(libc::_SC_PHYS_PAGES) as usize }
}

/// The control groups' limit, if it is less than the machine has.
fn container_memory() -> Option<usize> {
    let limit = memory_limit(&read_to_string("/proc/self/cgroup").ok()?, Path::new("/sys/fs/cgroup"));
    limit.filter(|&limit| limit < physical_memory())
}

/// The tightest limit on the groups in `membership` and those above them.
fn memory_limit(membership: &str, mount: &Path) -> Option<usize> {
    let hierarchies = membership.lines().filter_map(|line| match line.split_once(':')?.1.split_once(":/")? {
        ("", group) => Some(("", group, "memory.max")),
        ("memory", group) => Some(("memory", group, "memory.limit_in_bytes")),
        _ => None,
    });
    let files = hierarchies.flat_map(|(controller, group, file)| {
        Path::new(group).ancestors().map(move |group| mount.join(controller).join(group).join(file))
    });
    files.filter_map(|file| read_to_string(file).ok()?.trim().parse().ok()).min()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tightest_enclosing_group_limits_memory() {
        let mount = tempfile::tempdir().unwrap();
        for (file, limit) in
            [("a/b/memory.max", "max"), ("a/memory.max", "4096"), ("memory/memory.limit_in_bytes", "8192")]
        {
            let path = mount.path().join(file);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, format!("{limit}\n")).unwrap();
        }
        assert_eq!(memory_limit("0::/a/b\n", mount.path()), Some(4096));
        assert_eq!(memory_limit("0::/\n", mount.path()), None);
        assert_eq!(memory_limit("3:cpu:/a\n2:memory:/docker/unmounted\n", mount.path()), Some(8192));
    }
}

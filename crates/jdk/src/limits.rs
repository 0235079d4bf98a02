//! The share of the machine that this process may use.

use std::fs::read_to_string;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use dewar_heap::layout::{MAX_HEAP_BYTES, MIN_HEAP_BYTES};

use crate::config;
use crate::config::Config;

/// With little memory, the heap may take a larger share of it, up to this much.
const SMALL_HEAP: usize = 128 << 20;
/// The addresses that the VM, the JDK's files and the C library reserve with the smallest heap.
const FIXED_ADDRESS_SPACE: usize = 4300 << 20;

pub fn processors() -> usize {
    static AVAILABLE: LazyLock<usize> = LazyLock::new(|| {
        allowed_processors().min(Groups::own(config()).and_then(|groups| groups.processors()).unwrap_or(usize::MAX))
    });
    config().flags.active_processor_count.unwrap_or_else(|| *AVAILABLE)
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
        let memory = config.max_ram.or_else(|| container_memory(config)).unwrap_or_else(physical_memory);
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
    let quota = Groups::own(config()).and_then(|groups| groups.processors());
    quota.is_some_and(|quota| quota < allowed_processors()) || container_memory(config()).is_some()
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
fn container_memory(config: &Config) -> Option<usize> {
    Groups::own(config)?.memory().filter(|&limit| limit < physical_memory())
}

/// A process's control groups, of either version. Its limit is the tightest on them and on the groups above them.
struct Groups<'a> {
    membership: String,
    mount: &'a Path,
}

impl Groups<'_> {
    fn own(config: &Config) -> Option<Groups<'static>> {
        let membership = config.flags.use_container_support.then(|| read_to_string("/proc/self/cgroup").ok())??;
        Some(Groups { membership, mount: Path::new("/sys/fs/cgroup") })
    }

    /// Version 2 has one tree, for the controller "".
    fn folders(&self, controller: &str) -> impl Iterator<Item = PathBuf> {
        let lines = self.membership.lines().filter_map(|line| line.split_once(':')?.1.split_once(":/"));
        let groups = lines.filter(move |(controllers, _)| controllers.split(',').any(|name| name == controller));
        groups
            .flat_map(|(_, group)| Path::new(group).ancestors())
            .map(move |group| self.mount.join(controller).join(group))
    }

    fn memory(&self) -> Option<usize> {
        let new = self.folders("").map(|folder| folder.join("memory.max"));
        let old = self.folders("memory").map(|folder| folder.join("memory.limit_in_bytes"));
        new.chain(old).filter_map(|file| read_to_string(file).ok()?.trim().parse().ok()).min()
    }

    /// Part of a processor counts as one, as on HotSpot.
    fn processors(&self) -> Option<usize> {
        let read = |folder: &Path, name| read_to_string(folder.join(name)).ok();
        let new = self.folders("").filter_map(|folder| read(&folder, "cpu.max"));
        let old = self.folders("cpu").filter_map(|folder| {
            Some(format!("{} {}", read(&folder, "cpu.cfs_quota_us")?, read(&folder, "cpu.cfs_period_us")?))
        });
        let count = |text: String| {
            let mut numbers = text.split_whitespace().map(|word| word.parse().ok().filter(|&time: &usize| time > 0));
            Some(numbers.next()??.div_ceil(numbers.next()??))
        };
        new.chain(old).filter_map(count).min()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tightest_enclosing_group_sets_the_limit() {
        let mount = tempfile::tempdir().unwrap();
        for (file, limit) in [
            ("a/b/memory.max", "max"),
            ("a/b/cpu.max", "max 100000"),
            ("a/memory.max", "4096"),
            ("a/cpu.max", "150000 100000"),
            ("memory/memory.limit_in_bytes", "8192"),
            ("cpu/cpu.cfs_quota_us", "-1"),
            ("cpu/cpu.cfs_period_us", "100000"),
            ("cpu/a/cpu.cfs_quota_us", "20000"),
            ("cpu/a/cpu.cfs_period_us", "100000"),
        ] {
            let path = mount.path().join(file);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, format!("{limit}\n")).unwrap();
        }
        let limits = |membership: &str| {
            let groups = Groups { membership: membership.into(), mount: mount.path() };
            (groups.memory(), groups.processors())
        };
        assert_eq!(limits("0::/a/b\n"), (Some(4096), Some(2)));
        assert_eq!(limits("0::/\n1:cpu:/\n"), (None, None));
        assert_eq!(limits("3:cpu,cpuacct:/a\n2:memory:/docker/unmounted\n"), (Some(8192), Some(1)));
    }
}

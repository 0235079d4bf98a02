//! The share of the machine that this process may use.

use std::fs::read_to_string;
use std::num::NonZero;
use std::path::Path;
use std::sync::LazyLock;

use crate::config;

pub fn processors() -> usize {
    static AVAILABLE: LazyLock<usize> = LazyLock::new(|| std::thread::available_parallelism().map_or(1, NonZero::get));
    config().flags.active_processor_count.unwrap_or_else(|| *AVAILABLE)
}

/// Quicker than [`processors`], as it leaves out the control groups' quota.
pub fn has_second_processor() -> bool {
    // SAFETY: zero is a valid set, and the call is given its size.
    let allowed = unsafe {
        let mut set = std::mem::zeroed();
        libc::sched_getaffinity(0, size_of::<libc::cpu_set_t>(), &mut set) != 0 || libc::CPU_COUNT(&set) > 1
    };
    allowed && config().flags.active_processor_count != Some(1)
}

pub fn page_size() -> usize {
    // SAFETY: `sysconf` has no preconditions.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

/// In bytes.
pub fn memory() -> usize {
    container_memory().unwrap_or_else(physical_memory)
}

fn physical_memory() -> usize {
    // SAFETY: `sysconf` has no preconditions.
    page_size() * unsafe { libc::sysconf(libc::_SC_PHYS_PAGES) as usize }
}

/// The control groups' limit, if it is less than the machine has.
pub fn container_memory() -> Option<usize> {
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

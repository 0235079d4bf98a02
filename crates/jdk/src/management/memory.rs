//! The memory, memory pool and garbage collector beans.

use std::sync::OnceLock;

use dewar_runtime::monitoring::{GENERATIONS, Usage};
use dewar_runtime::{Global, Handle, JavaClass, Result, Thread, Value, java_classes, java_fields, java_methods, vm};

use crate::process::START;
use crate::table::{NativeClass, natives};

java_classes! {
    pub MEMORY_USAGE = "java/lang/management/MemoryUsage";
    POOL_BEAN = "java/lang/management/MemoryPoolMXBean";
    MANAGER_BEAN = "java/lang/management/MemoryManagerMXBean";
    POOL = "sun/management/MemoryPoolImpl";
    MANAGER = "sun/management/MemoryManagerImpl";
    pub COLLECTOR = "com/sun/management/internal/GarbageCollectorExtImpl";
    BASIC_COLLECTOR = "sun/management/GarbageCollectorImpl";
}

java_fields! {
    POOL_NAME: Handle = POOL, "name";
    MANAGER_NAME: Handle = MANAGER, "name";
}

java_methods! {
    NEW_USAGE = MEMORY_USAGE, "<init>", "(JJJJ)V";
    NEW_POOL = POOL, "<init>", "(Ljava/lang/String;ZJJ)V";
    NEW_MANAGER = MANAGER, "<init>", "(Ljava/lang/String;)V";
    NEW_COLLECTOR = COLLECTOR, "<init>", "(Ljava/lang/String;)V";
    NEW_BASIC_COLLECTOR = BASIC_COLLECTOR, "<init>", "(Ljava/lang/String;)V";
}

pub const NATIVES: &[NativeClass] = natives! {
    "sun/management/MemoryImpl" {
        "getMemoryPools0" => builtin(|thread: &Thread| pool_beans(thread, &ALL_POOLS)),
        "getMemoryManagers0" => builtin(|thread: &Thread| manager_beans(thread, None)),
        "getMemoryUsage0" => builtin(total_usage),
    }
    "sun/management/MemoryPoolImpl" {
        "getUsage0" => builtin(current_usage),
        "getPeakUsage0" => builtin(peak_usage),
        "resetPeakUsage0" => builtin(reset_peak_usage),
        "getCollectionUsage0" => builtin(usage_after_collection),
        "getMemoryManagers0" => builtin(managers_of_pool),
    }
    "sun/management/MemoryManagerImpl" {
        "getMemoryPools0" => builtin(pools_of_manager),
    }
    "sun/management/GarbageCollectorImpl" {
        "getCollectionCount" => builtin(collection_count),
        "getCollectionTime" => builtin(collection_time),
    }
};

/// In the order of [`Usage::of_pools`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pool {
    Nursery,
    Old,
    Metadata,
    Code,
}

struct Manager {
    name: &'static str,
    pools: &'static [Pool],
}

pub const ALL_POOLS: [Pool; 4] = [Pool::Nursery, Pool::Old, Pool::Metadata, Pool::Code];
/// Tools recognize pools by these words of HotSpot's.
const POOL_NAMES: [&str; 4] = ["Eden Space", "Tenured Gen", "Metaspace", "CodeCache"];
const MANAGERS: [Manager; 4] = [
    Manager { name: "Dewar Young", pools: &[Pool::Nursery] },
    Manager { name: "Dewar Full", pools: &[Pool::Nursery, Pool::Old] },
    Manager { name: "Metaspace Manager", pools: &[Pool::Metadata] },
    Manager { name: "CodeCacheManager", pools: &[Pool::Code] },
];
/// For a size, or a threshold that cannot be set.
const UNDEFINED: i64 = -1;

impl Pool {
    pub fn of(thread: &Thread, bean: Handle) -> Self {
        let name = POOL_NAME.get(thread, bean).map(Handle::to_string_lossy).unwrap_or_default();
        ALL_POOLS[POOL_NAMES.iter().position(|known| *known == name).unwrap_or_default()]
    }

    fn is_heap(self) -> bool {
        matches!(self, Self::Nursery | Self::Old)
    }

    pub fn usage(self) -> Usage {
        Usage::of_pools()[self as usize]
    }

    /// Only the old space can grow to the heap's limit.
    pub fn report(self, thread: &Thread, usage: Usage) -> Result<Handle> {
        new_usage(thread, UNDEFINED, usage, (self == Self::Old).then(|| vm().heap.statistics().max))
    }
}

/// Its place in [`MANAGERS`]: 0 for young collections, and 1 for full ones.
pub fn manager_of(thread: &Thread, bean: Handle) -> usize {
    let name = MANAGER_NAME.get(thread, bean).map(Handle::to_string_lossy).unwrap_or_default();
    MANAGERS.iter().position(|known| known.name == name).unwrap_or_default()
}

/// `MemoryUsage` insists that each figure is within the next, though a full heap may pass its limit a little.
fn new_usage(thread: &Thread, initial: i64, usage: Usage, max: Option<usize>) -> Result<Handle> {
    let committed = usage.committed.max(usage.used).min(max.unwrap_or(usize::MAX));
    let (used, max) = (usage.used.min(committed), max.map_or(UNDEFINED, |max| max as i64));
    NEW_USAGE.construct(thread, &[initial, used as i64, committed as i64, max].map(Value::from))
}

/// An array of the beans at `indices`. Each is made once, by `make`.
fn beans(
    thread: &Thread,
    (class, made): (&JavaClass, &'static [OnceLock<Global>]),
    indices: Vec<usize>,
    make: impl Fn(usize) -> Result<Handle>,
) -> Result<Handle> {
    thread.new_reference_array(class.get(), indices, |index| match made[index].get() {
        Some(bean) => Ok(bean.handle()),
        None => make(index).map(|bean| made[index].get_or_init(|| Global::new(bean)).handle()),
    })
}

fn pool_beans(thread: &Thread, pools: &[Pool]) -> Result<Handle> {
    static MADE: [OnceLock<Global>; ALL_POOLS.len()] = [const { OnceLock::new() }; _];
    beans(thread, (&POOL_BEAN, &MADE), pools.iter().map(|pool| *pool as usize).collect(), |index| {
        let (name, is_heap) = (thread.new_string(POOL_NAMES[index])?, ALL_POOLS[index].is_heap());
        // Eden fills up as a matter of course, so only what is left after a collection can have a threshold.
        let thresholds =
            [ALL_POOLS[index] == Pool::Old, is_heap].map(|is_supported| if is_supported { 0 } else { UNDEFINED });
        NEW_POOL.construct(thread, &[name.into(), is_heap.into(), thresholds[0].into(), thresholds[1].into()])
    })
}

fn manager_beans(thread: &Thread, of_pool: Option<Pool>) -> Result<Handle> {
    static MADE: [OnceLock<Global>; MANAGERS.len()] = [const { OnceLock::new() }; _];
    let manages = |index: &usize| of_pool.is_none_or(|pool| MANAGERS[*index].pools.contains(&pool));
    beans(thread, (&MANAGER_BEAN, &MADE), (0..MANAGERS.len()).filter(manages).collect(), |index| {
        let Manager { name, pools } = MANAGERS[index];
        let constructor = match vm().boot_loader.find_package(b"com/sun/management/internal") {
            _ if !pools[0].is_heap() => &NEW_MANAGER,
            Some(_) => &NEW_COLLECTOR,
            // The module `jdk.management` is left out.
            None => &NEW_BASIC_COLLECTOR,
        };
        constructor.construct(thread, &[thread.new_string(name)?.into()])
    })
}

/// Its name and its bean.
pub fn collector(thread: &Thread, is_full: bool) -> Result<(&'static str, Handle)> {
    let index = usize::from(is_full);
    Ok((MANAGERS[index].name, thread.non_null(manager_beans(thread, None)?.element(thread, index))?))
}

/// For `GC.heap_info`.
pub fn describe_pools() -> String {
    let heap = vm().heap.statistics();
    let line =
        |name, usage: Usage| format!("{name:<12} committed {}K, used {}K", usage.committed >> 10, usage.used >> 10);
    let whole = line("heap", Usage { used: heap.used, committed: heap.committed });
    let pools: String =
        POOL_NAMES.into_iter().zip(Usage::of_pools()).map(|(name, usage)| line(name, usage) + "\n").collect();
    format!("{whole}, max {}K\n{pools}", heap.max >> 10)
}

fn managers_of_pool(thread: &Thread, bean: Handle) -> Result<Handle> {
    manager_beans(thread, Some(Pool::of(thread, bean)))
}

fn pools_of_manager(thread: &Thread, bean: Handle) -> Result<Handle> {
    pool_beans(thread, MANAGERS[manager_of(thread, bean)].pools)
}

fn total_usage(thread: &Thread, _: Handle, of_heap: bool) -> Result<Handle> {
    if of_heap {
        let heap = vm().heap.statistics();
        let usage = Usage { used: heap.used, committed: heap.committed };
        return new_usage(thread, vm().options.heap.initial_bytes as i64, usage, Some(heap.max));
    }
    let used = Pool::Metadata.usage().used + Pool::Code.usage().used;
    new_usage(thread, UNDEFINED, Usage { used, committed: used }, None)
}

fn current_usage(thread: &Thread, bean: Handle) -> Result<Handle> {
    let pool = Pool::of(thread, bean);
    pool.report(thread, pool.usage())
}

/// A pool shrinks only in a collection, and those outside the heap never do.
fn peak_usage(thread: &Thread, bean: Handle) -> Result<Handle> {
    let pool = Pool::of(thread, bean);
    let mut peak = pool.usage();
    if let Some(history) = GENERATIONS.lock().get(pool as usize) {
        peak.raise_to(history.peak);
    }
    pool.report(thread, peak)
}

fn reset_peak_usage(thread: &Thread, bean: Handle) -> Result<()> {
    let pool = Pool::of(thread, bean);
    if let Some(history) = GENERATIONS.lock().get_mut(pool as usize) {
        history.peak = pool.usage();
    }
    Ok(())
}

fn usage_after_collection(thread: &Thread, bean: Handle) -> Result<Option<Handle>> {
    let pool = Pool::of(thread, bean);
    let usage = GENERATIONS.lock().get(pool as usize).map(|history| history.collected);
    usage.map(|usage| pool.report(thread, usage)).transpose()
}

fn makes_full_collections(thread: &Thread, bean: Handle) -> bool {
    MANAGERS[manager_of(thread, bean)].pools.contains(&Pool::Old)
}

fn collection_count(thread: &Thread, bean: Handle) -> Result<i64> {
    let heap = vm().heap.statistics();
    Ok(if makes_full_collections(thread, bean) { heap.full_collections } else { heap.young_collections } as i64)
}

/// In milliseconds.
fn collection_time(thread: &Thread, bean: Handle) -> Result<i64> {
    let heap = vm().heap.statistics();
    Ok(if makes_full_collections(thread, bean) { heap.full_time } else { heap.young_time }.as_millis() as i64)
}

/// The milliseconds since the whole heap was collected, by which RMI times its own collections.
#[unsafe(no_mangle)]
extern "C" fn JVM_MaxObjectInspectionAge() -> i64 {
    GENERATIONS.lock()[Pool::Old as usize].collected_at.unwrap_or(START.instant).elapsed().as_millis() as i64
}

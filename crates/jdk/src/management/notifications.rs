//! Telling listeners of collections, and of pools that pass their thresholds.

use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Instant, SystemTime};

use dewar_runtime::monitoring::{self, Cause, CollectionRecord, Usage};
use dewar_runtime::{Global, Handle, Result, Thread, Value, classes, java_classes, java_methods};
use parking_lot::Mutex;

use super::memory::{self, ALL_POOLS, COLLECTOR, MEMORY_USAGE, Pool};
use crate::adoption;
use crate::process::START;
use crate::table::{NativeClass, natives, nothing};

pub const NATIVES: &[NativeClass] = natives! {
    "com/sun/management/internal/GarbageCollectorExtImpl" { "setNotificationEnabled" => builtin(set_listening) }
    "com/sun/management/internal/GcInfoBuilder" {
        "getNumGcExtAttributes" => builtin(|_: &Thread| Ok(0i32)),
        "fillGcAttributeInfo" => builtin(nothing),
        "getLastGcInfo0" => builtin(last_collection),
    }
    "sun/management/MemoryPoolImpl" {
        "setPoolUsageSensor" => builtin(set_sensor::<USAGE>),
        "setPoolCollectionSensor" => builtin(set_sensor::<AFTER_COLLECTION>),
        "setUsageThreshold0" => builtin(set_threshold::<USAGE>),
        "setCollectionThreshold0" => builtin(set_threshold::<AFTER_COLLECTION>),
    }
};

java_classes! {
    INFO = "com/sun/management/GcInfo";
    SENSOR = "sun/management/Sensor";
}

java_methods! {
    NEW_INFO = INFO, "<init>",
        "(Lcom/sun/management/internal/GcInfoBuilder;JJJ[Ljava/lang/management/MemoryUsage;\
         [Ljava/lang/management/MemoryUsage;[Ljava/lang/Object;)V";
    BUILDER_OF = COLLECTOR, "getGcInfoBuilder", "()Lcom/sun/management/internal/GcInfoBuilder;";
    NOTIFY = COLLECTOR, "createGCNotification",
        "(JLjava/lang/String;Ljava/lang/String;Ljava/lang/String;Lcom/sun/management/GcInfo;)V";
    TRIGGER = SENSOR, "trigger", "(ILjava/lang/management/MemoryUsage;)V";
    CLEAR = SENSOR, "clear", "()V";
}

/// The kinds of threshold.
const USAGE: usize = 0;
const AFTER_COLLECTION: usize = 1;

struct Threshold {
    sensor: Option<Global>,
    /// 0 for none.
    bytes: usize,
    is_passed: bool,
}

/// For each generation, by kind.
static THRESHOLDS: Mutex<[[Threshold; 2]; 2]> =
    Mutex::new([const { [const { Threshold { sensor: None, bytes: 0, is_passed: false } }; 2] }; 2]);
/// For young collections, then full ones.
static IS_LISTENING: [AtomicBool; 2] = [const { AtomicBool::new(false) }; 2];

/// Listeners never run on one of the program's threads. `task` may be lost, if no thread can be made for it.
fn in_background(task: impl FnOnce(&Thread) + Send + 'static) {
    let _ = adoption::start_system_thread(c"Notification Thread", task);
}

/// A listener that throws costs the others only this piece of news.
fn deliver(thread: &Thread, news: impl FnOnce() -> Result<()>) {
    let _ = thread.scope(news);
    thread.take_exception();
}

fn start_reporting() {
    static STARTED: Once = Once::new();
    STARTED.call_once(|| {
        let collections = monitoring::watch_collections();
        in_background(move |thread| {
            while let Ok(record) = thread.blocking(|| collections.recv()) {
                deliver(thread, || report(thread, &record));
            }
        });
    });
}

fn set_listening(thread: &Thread, collector: Handle, _: Handle, is_listening: bool) -> Result<()> {
    IS_LISTENING[memory::manager_of(thread, collector)].store(is_listening, Relaxed);
    start_reporting();
    Ok(())
}

fn set_sensor<const KIND: usize>(thread: &Thread, pool: Handle, sensor: Handle) -> Result<()> {
    THRESHOLDS.lock()[Pool::of(thread, pool) as usize][KIND].sensor = Some(Global::new(sensor));
    Ok(())
}

fn set_threshold<const KIND: usize>(thread: &Thread, pool: Handle, _old: i64, bytes: i64) -> Result<()> {
    let pool = Pool::of(thread, pool);
    let (bytes, usage) = (bytes as usize, pool.usage());
    THRESHOLDS.lock()[pool as usize][KIND].bytes = bytes;
    start_reporting();
    match KIND {
        USAGE if (1..=usage.used).contains(&bytes) => {
            in_background(move |thread| deliver(thread, || check(thread, pool, USAGE, usage)));
            Ok(())
        }
        // This can only clear the sensor, which tells no listener.
        USAGE => check(thread, pool, USAGE, usage),
        _ => Ok(()),
    }
}

/// A usage threshold reports once each time that it is passed, and the other kind after every collection.
fn check(thread: &Thread, pool: Pool, kind: usize, usage: Usage) -> Result<()> {
    let mut thresholds = THRESHOLDS.lock();
    let threshold = &mut thresholds[pool as usize][kind];
    let Some(sensor) = threshold.sensor.as_ref().map(|sensor| thread.local(sensor.handle())) else { return Ok(()) };
    let is_passed = threshold.bytes != 0 && usage.used >= threshold.bytes;
    let was_passed = std::mem::replace(&mut threshold.is_passed, is_passed);
    drop(thresholds);
    match (was_passed, is_passed) {
        (true, false) => CLEAR.call(thread, &[sensor.into()]).map(drop),
        (_, true) if !was_passed || kind == AFTER_COLLECTION => {
            TRIGGER.call(thread, &[sensor.into(), 1i32.into(), pool.report(thread, usage)?.into()]).map(drop)
        }
        _ => Ok(()),
    }
}

fn report(thread: &Thread, record: &CollectionRecord) -> Result<()> {
    let old = Pool::Old as usize;
    check(thread, Pool::Old, USAGE, record.before[old])?;
    check(thread, Pool::Old, USAGE, record.after[old])?;
    for &pool in &ALL_POOLS[..=usize::from(record.is_full)] {
        check(thread, pool, AFTER_COLLECTION, record.after[pool as usize])?;
    }
    if !IS_LISTENING[usize::from(record.is_full)].load(Relaxed) {
        return Ok(());
    }
    let (name, collector) = memory::collector(thread, record.is_full)?;
    let info = new_info(thread, BUILDER_OF.call(thread, &[collector.into()])?, record)?;
    let cause = match record.cause {
        Cause::Allocation => "Allocation Failure",
        Cause::Metadata => "Metadata GC Threshold",
        Cause::Program => "System.gc()",
        Cause::Command => "Diagnostic Command",
        Cause::Inspection => "Heap Inspection Initiated GC",
    };
    let action = if record.is_full { "end of major GC" } else { "end of minor GC" };
    let [name, action, cause] = [name, action, cause].map(|text| thread.new_string(text).map(Value::from));
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as i64;
    NOTIFY.call(thread, &[collector.into(), now.into(), name?, action?, cause?, info.into()]).map(drop)
}

fn new_info(thread: &Thread, builder: Value, record: &CollectionRecord) -> Result<Handle> {
    let usages = |usages: [Usage; 4]| {
        thread.new_reference_array(MEMORY_USAGE.get(), ALL_POOLS, |pool| pool.report(thread, usages[pool as usize]))
    };
    let uptime = |time: Instant| Value::from((time - START.instant).as_millis() as i64);
    let extras = thread.new_array(classes::OBJECT.get().array_class(), 0)?;
    let (number, before, after) = (record.number as i64, usages(record.before)?, usages(record.after)?);
    let arguments =
        [builder, number.into(), uptime(record.start), uptime(record.end), before.into(), after.into(), extras.into()];
    NEW_INFO.construct(thread, &arguments)
}

fn last_collection(thread: &Thread, builder: Handle, collector: Handle) -> Result<Option<Handle>> {
    let last = monitoring::LAST_COLLECTIONS.lock()[memory::manager_of(thread, collector)];
    last.map(|record| new_info(thread, builder.into(), &record)).transpose()
}

//! Showing a class's bytes to the agents' transformers, and noting which parts of the JDK they have changed.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use dewar_runtime::{Result, Subject, Thread, Transformed, java_methods};
use parking_lot::Mutex;

use super::{AGENTS, Agent, INSTRUMENTATION};
use crate::objects::MODULES;

java_methods! {
    TRANSFORM = INSTRUMENTATION, "transform",
        "(Ljava/lang/Module;Ljava/lang/ClassLoader;Ljava/lang/String;Ljava/lang/Class;\
         Ljava/security/ProtectionDomain;[BZ)[B";
    LET_READ_AGENTS = MODULES, "transformedByAgent", "(Ljava/lang/Module;)V";
}

/// Every agent's transformers of one kind have their turn before any of the next.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    First,
    Retransforming,
}

/// Java code in the JDK that Rust code stands in for only while it is the JDK's own.
#[derive(Clone, Copy)]
pub enum Part {
    Loaders,
    Generators,
}

/// The starts of its classes' names, for each [`Part`].
const PARTS: [&[&str]; 2] = [
    &[
        "java/lang/ClassLoader",
        "java/net/URLClassLoader",
        "java/security/SecureClassLoader",
        "java/util/jar/",
        "java/util/zip/",
        "jdk/internal/loader/",
    ],
    &[
        "java/lang/classfile/",
        "java/lang/invoke/",
        "java/lang/reflect/Proxy",
        "java/lang/runtime/",
        "jdk/internal/classfile/",
    ],
];

static IS_ALTERED: [AtomicBool; PARTS.len()] = [const { AtomicBool::new(false) }; _];

/// The addresses of each thread that is inside a transformer, and of its agent. The classes that the thread loads
/// meanwhile are not shown to that agent.
static BUSY: Mutex<Vec<(usize, usize)>> = Mutex::new(Vec::new());

#[inline]
pub fn has_altered(part: Part) -> bool {
    IS_ALTERED[part as usize].load(Relaxed)
}

/// The runtime's [`Transformer`](dewar_runtime::Transformer).
pub fn on_definition(thread: &Thread, subject: Subject<'_>, bytes: &[u8]) -> Result<Option<Transformed>> {
    let transformed =
        apply(thread, subject, bytes, Stage::First)?.filter(|new| new.bytes != bytes || new.base.is_some());
    transformed.map(|transformed| note_altered(thread, subject).map(|()| transformed)).transpose()
}

/// `None` if no transformer returns any bytes.
pub fn apply(thread: &Thread, subject: Subject<'_>, bytes: &[u8], from: Stage) -> Result<Option<Transformed>> {
    let first = if from == Stage::First { run_stage(thread, subject, bytes, Stage::First)? } else { None };
    let base = first.as_deref().unwrap_or(bytes);
    Ok(match run_stage(thread, subject, base, Stage::Retransforming)? {
        Some(bytes) => Some(Transformed { base: (bytes != base).then(|| base.to_vec()), bytes }),
        None => first.map(|bytes| Transformed { bytes, base: None }),
    })
}

fn run_stage(thread: &Thread, subject: Subject<'_>, bytes: &[u8], stage: Stage) -> Result<Option<Vec<u8>>> {
    let agents = AGENTS.read().clone();
    let mut changed: Option<Vec<u8>> = None;
    for agent in agents.into_iter().filter(|agent| agent.kinds[stage as usize].has_any.load(Relaxed)) {
        let turn = (std::ptr::from_ref(thread) as usize, std::ptr::from_ref(agent) as usize);
        if !BUSY.lock().contains(&turn) {
            BUSY.lock().push(turn);
            let result = thread.scope(|| run_agent(thread, agent, subject, changed.as_deref().unwrap_or(bytes), stage));
            BUSY.lock().retain(|other| *other != turn);
            changed = result?.or(changed);
        }
    }
    Ok(changed)
}

fn run_agent(
    thread: &Thread,
    agent: &Agent,
    subject: Subject<'_>,
    bytes: &[u8],
    stage: Stage,
) -> Result<Option<Vec<u8>>> {
    let Some(instrumentation) = agent.instrumentation.get() else { return Ok(None) };
    let arguments = [
        instrumentation.handle().into(),
        subject.named_module().into(),
        subject.loader.object().into(),
        subject.name.map(|name| thread.new_mutf8_string(name)).transpose()?.into(),
        subject.redefined.into(),
        subject.protection_domain.into(),
        thread.new_primitive_array(bytes)?.into(),
        (stage == Stage::Retransforming).into(),
    ];
    Ok(TRANSFORM.call(thread, &arguments)?.object().map(|array| array.to_vec()))
}

/// A class that an agent has changed may call that agent's classes, whichever module it is in.
pub fn note_altered(thread: &Thread, subject: Subject<'_>) -> Result<()> {
    let name = subject.name.filter(|_| subject.loader.is_boot()).unwrap_or_default();
    for (starts, is_altered) in PARTS.iter().zip(&IS_ALTERED) {
        is_altered.fetch_or(starts.iter().any(|start| name.starts_with(start.as_bytes())), Relaxed);
    }
    subject.named_module().map_or(Ok(()), |module| LET_READ_AGENTS.call(thread, &[module.into()]).map(drop))
}

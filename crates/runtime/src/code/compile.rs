//! Getting a method its baseline code, from the compiler or from the cache.

use std::cell::RefCell;
use std::sync::atomic::{AtomicI32, AtomicU32, Ordering};

use dewar_baseline::Compiler;
use dewar_host::baseline::Variant;

use super::baseline::Baseline;
use super::linkage::{COLD_BUDGET, Linkage, scaled};
use super::report;
use super::stubs::stubs;
use crate::memory::low::{AtomicLow, Low};
use crate::{Method, fatal};

thread_local! {
    static COMPILER: RefCell<Compiler> = RefCell::new(Compiler::new());
}

impl Baseline {
    pub fn compile(method: &Method, variant: Variant) -> &'static Self {
        let mode = Self::mode(method);
        let code = report::BASELINE_TIMES.measure(|| {
            let compile =
                |compiler: &mut Compiler| compiler.set_mode(mode).compile(method.file(), method.member(), variant);
            // A thread that C started may run Java code after its thread-locals are gone, as it detaches.
            let compiled = COMPILER
                .try_with(|compiler| compile(&mut compiler.borrow_mut()))
                .unwrap_or_else(|_| compile(&mut Compiler::new()));
            // Verified code always compiles.
            let code = compiled.unwrap_or_else(|error| fatal(format_args!("cannot compile {method}: {error}")));
            let installed = Self::install(method.holder().owner(), &code);
            let _ = COMPILER.try_with(|compiler| compiler.borrow_mut().recycle(code));
            (installed, method.code().map_or(0, |code| code.bytecode.len()), installed.bytes.len())
        });
        report::installed_baseline(method, variant, &code.bytes);
        code
    }

    /// From the cache, if it is there.
    fn cold(method: &Method) -> &'static Self {
        // The mark depends on the class's loader as well as on its bytes.
        if method.is_uninterruptible() {
            return Self::compile(method, Variant::Cold);
        }
        let Some(saved) = method.version().keys().entry.baseline_code(method.index()).and_then(Self::from_cache) else {
            method.version().note_compiled(method);
            return Self::compile(method, Variant::Cold);
        };
        report::installed_baseline(method, Variant::Cold, &saved.bytes);
        method.holder().owner().allocate(saved)
    }
}

impl Linkage {
    /// Compiles the method, which has bytecode, if it has no record yet.
    pub(crate) fn of(method: &'static Method) -> &'static Self {
        method.linkage.get_or_init(|| {
            let code = Baseline::cold(method);
            let words = code.links.iter().map(|link| link.word + link.kind.words()).max().unwrap_or(0);
            let record = Self {
                counter: AtomicI32::new(scaled(COLD_BUDGET)),
                profile: AtomicU32::new(0),
                mirror: method.holder().mirror().raw().0,
                method: Low::new(method),
                cold: Low::new(code),
                warm: AtomicLow::none(),
                unused: [0; 2],
            };
            let record = method.holder().owner().allocate_with_tail(record, 4 * words as usize);
            let resolver = stubs().resolver_cell;
            for link in code.links.iter().filter(|link| link.kind.has_resolver()) {
                record.words(*link)[0].store(resolver, Ordering::Relaxed);
            }
            record
        })
    }
}

//! A VM for tests: classes written as text, behind a [`Host`](dewar_host::Host).
//!
//! ```text
//! class final Point extends Shape implements Sized   # or: interface, abstract, uninitialized
//! field x I                                          # or: static, final, volatile
//! field static final LIMIT I = 10
//! method static area (LPoint;)I                      # or: final, native, abstract, synchronized, dont_inline, ..
//!     aload_0; getfield Point.x; ifeq zero @ 0 900   # profile: taken, not taken
//!     aload_0; invokevirtual Shape.size @ Point=90 null=1 other=9
//!     ireturn
//!   zero: iconst_1; iconst_0; idiv !DivisionByZero   # this trap has happened here
//!     lookupswitch zero 1=zero 5=zero @ 3 0 7        # the default, then the cases
//!     catch zero end handler java/lang/Throwable     # or: any
//! ```
//! Statements are split at `; `, so end a line after a descriptor that ends with `;`. A member that is not
//! declared is written `Class.name:descriptor`, and is unresolved, as is any class that is not declared.
//! `ldc` takes `7`, `7L`, `7.5f`, `7.5`, `"text"` or a class. The classes in [`assemble::PRELUDE`] are always
//! there, and a class whose name starts with `java/` or `jdk/` is a boot class.

mod assemble;
mod host;

pub use host::MockHost;

use crate::ir::Graph;
use crate::{Options, Request};

/// The verified graph of `Class.method`, as built.
pub fn graph(host: &MockHost, method: &str) -> Graph {
    graph_at(host, method, None)
}

pub fn graph_at(host: &MockHost, method: &str, osr_bci: Option<u16>) -> Graph {
    let options = Options { verify: true, ..Options::default() };
    let request = Request { method: host.method_id(method), osr_bci };
    let graph = crate::build::build(host, &request, &options).unwrap_or_else(|bailout| panic!("{method}: {bailout}"));
    options.checkpoint("build", &graph, host);
    graph
}

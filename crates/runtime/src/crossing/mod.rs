//! The ways from compiled code into Rust and C. Each module uses only those before it:
//!
//! | Job | Modules |
//! |---|---|
//! | Pieces of stubs | `generator`, `continuation` |
//! | C functions | `leaves`, `foreign` |
//! | Getting a call to its code | `links`, `native`, `uninterruptible`, `first_call` |
//! | Exceptions and hardware faults | `unwind`, `faults` |
//! | The rest of what compiled code asks for | `helpers` |
//! | The stubs that lead to all of these | `generate` |

mod continuation;
mod faults;
mod first_call;
mod foreign;
mod generate;
mod generator;
mod helpers;
mod leaves;
mod links;
mod native;
mod uninterruptible;
mod unwind;

pub(crate) use faults::install_fault_handler;
pub use faults::report_panics;
pub use foreign::{CPlace, CSignature, downcall_stub, free_upcall_stub, upcall_stub};
pub(crate) use generate::generate_stubs;

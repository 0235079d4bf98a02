//! Seeing inside a compilation.
//!
//! A [`Trace`] in the options collects what each stage did, even if a later one fails. Without one, a stage pays one
//! untaken branch at each hook. The finished [`Dump`] holds a [`Listing`] for each stage, and renders as text, as
//! Graphviz graphs or as one page.
//!
//! Values and blocks keep the names of their arena slots from the first graph to the machine code, and each line
//! knows the bytecode that it came from. That is all that links the stages.
//!
//! Each module uses only those above it.
//!
//! ```text
//! text, print                       names, and instructions, as text
//! listing, record                   a stage as lines in blocks, and what the stages have recorded
//! source, bytecode, ssa, assembly   the listing of each stage
//! graphviz, page                    listings as graphs and as HTML
//! dump, files                       all the listings, and writing them out
//! trace                             the hooks that the compiler calls
//! ```

mod assembly;
mod bytecode;
mod dump;
mod files;
mod graphviz;
mod listing;
mod page;
mod print;
mod record;
mod source;
mod ssa;
#[cfg(test)]
mod tests;
mod text;
mod trace;

pub use assembly::Disassembly;
pub use bytecode::describe_bytecode;
pub use dump::Dump;
pub use files::{Subject, create_file, find_source};
pub use listing::Listing;
pub(crate) use listing::{Edge, Line, Section, Style};
pub(crate) use print::Printer;
#[cfg(test)]
pub(crate) use print::print;
pub(crate) use record::{BytecodeBlock, CodeMark};
pub use text::printable;
pub(crate) use text::{dotted, short_name};
pub use trace::Trace;

//! The heap, driven through its public interface by a mock VM.

mod allocation;
mod mock;
mod mortal;
mod random_mutator;
mod references;
mod roots;
mod sizing;

//! Runs the built executable as a user would.
//!
//! `harness` is what the tests share, and `programs` runs the self-checking Java programs in `tests/java` in each of the
//! VM's modes. Each other module tries one side of the product. `crossings` alone runs a VM in this process.

mod agents;
mod branchless;
mod cache;
mod crossings;
mod damage;
mod embedding;
mod endings;
mod flags;
mod harness;
mod home;
mod hotspot;
mod inspecting;
mod jdk;
mod launcher;
mod limits;
mod loading;
mod operators;
mod outside;
mod programs;
mod uninterruptible;

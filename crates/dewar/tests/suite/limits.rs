//! Spaces that fill up, hierarchies that are very deep, and output that nobody reads.

use std::io::pipe;

use crate::harness::{dewar, run};
use crate::programs::prepare;

#[test]
fn logs_that_nobody_reads_do_not_end_the_program() {
    let (reader, writer) = pipe().unwrap();
    drop(reader);
    let mut command = dewar();
    command.args(["-verbose:gc", "-XX:+CITime"]);
    let ended = prepare(command, "References").stdout(writer).output().unwrap();
    assert!(ended.status.success(), "{}", String::from_utf8_lossy(&ended.stderr));
}

#[test]
fn a_chain_of_classes_takes_memory_in_proportion_to_its_length() {
    let mut command = dewar();
    command.args(["-XX:-BackgroundCompilation"]);
    run(&mut prepare(command, "DeepChain")).exits(0).prints(&["ok"]);
}

#[test]
fn a_full_code_space_is_an_error_that_can_be_caught() {
    let mut command = dewar();
    command.args(["-XX:-BackgroundCompilation"]);
    run(&mut prepare(command, "FullCodeSpace")).exits(0).prints(&["ok"]);
}

#[test]
fn methods_stay_unoptimized_once_the_space_for_that_is_full() {
    let mut command = dewar();
    command.args(["-Xcomp", "-XX:ReservedCodeCacheSize=128k", "-XX:+PrintCompilation"]);
    run(&mut prepare(command, "Switches"))
        .exits(0)
        .mentions("COMPILE SKIPPED: the code space is full")
        .mentions("ok\n");
}

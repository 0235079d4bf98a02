//! Collector micro-benchmarks: `cargo run --release -p dewar-heap --example gc_bench -- start|trees|live|graph`.

#[allow(dead_code)]
#[path = "../tests/heap/mock.rs"]
mod mock;

use std::time::Instant;

use dewar_heap::*;
use mock::*;

fn main() {
    let benchmark: fn(&mut Vm) = match std::env::args().nth(1).as_deref() {
        Some("start") => start,
        Some("trees") => trees,
        Some("live") => live,
        Some("graph") => graph,
        _ => return eprintln!("usage: gc_bench start|trees|live|graph"),
    };
    let started = Instant::now();
    let mut vm = Vm::with(HeapOptions { max_bytes: 4096 * MB, ..HeapOptions::default() });
    println!("created in {:.1?}", started.elapsed());
    benchmark(&mut vm);
    let Statistics { young_collections, young_time, full_collections, full_time, .. } = vm.heap.statistics();
    println!(
        "total {:.1?}; {young_collections} young in {young_time:.1?}; {full_collections} full in {full_time:.1?}",
        started.elapsed()
    );
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    status.lines().filter(|line| line.starts_with("VmHWM")).for_each(|line| println!("{line}"));
}

/// About what a small program allocates.
fn start(vm: &mut Vm) {
    for _ in 0..MB / 64 {
        vm.try_new(*BYTES, 48).unwrap();
    }
}

/// Binary trees: many short-lived ones of each depth, beside one that lives throughout.
fn trees(vm: &mut Vm) {
    const DEPTH: u32 = 20;
    fn push_tree(vm: &mut Vm, pair: Class, depth: u32) {
        if depth > 0 {
            push_tree(vm, pair, depth - 1);
            push_tree(vm, pair, depth - 1);
        }
        let node = vm.try_new(pair, 0).unwrap();
        if depth > 0 {
            store(node.slot(RIGHT), vm.roots.pop().unwrap());
            store(node.slot(LEFT), vm.roots.pop().unwrap());
        }
        vm.roots.push(node);
    }
    fn count(node: ObjectRef) -> usize {
        load(node.slot(LEFT)).non_null().map_or(1, |left| 1 + count(left) + count(load(node.slot(RIGHT))))
    }
    push_tree(vm, *PAIR, DEPTH);
    for depth in (4..=DEPTH).step_by(4) {
        for _ in 0..1 << (DEPTH - depth + 4) {
            push_tree(vm, *PAIR, depth);
            assert_eq!(count(vm.roots.pop().unwrap()), (2 << depth) - 1);
        }
    }
}

/// A cache of 4 million entries (about 270 MB) that are replaced at random, amid short-lived garbage.
fn live(vm: &mut Vm) {
    const ENTRIES: usize = 4 << 20;
    let (pair, bytes, table) = (*PAIR, *BYTES, vm.push(*OBJECTS, ENTRIES));
    let mut rng = fastrand::Rng::with_seed(1);
    for step in 0..6 * ENTRIES {
        vm.try_new(bytes, 100).unwrap();
        vm.push(bytes, 36);
        let entry = vm.try_new(pair, 0).unwrap();
        store(entry.slot(LEFT), vm.roots.pop().unwrap());
        store(vm.roots[table].element_slot(if step < ENTRIES { step } else { rng.usize(..ENTRIES) }), entry);
    }
    for _ in 0..2 {
        println!("requested full collection: {:.1?}", vm.collect(Collection::Full).pause);
    }
}

/// The worst case for the caches: a million nodes that point at each other at random.
fn graph(vm: &mut Vm) {
    const NODES: usize = 1 << 20;
    let node = Class::new(Shape::instance(32, &[8, 12, 16]));
    let mut rng = fastrand::Rng::with_seed(1);
    for collection in [Collection::Young, Collection::Full, Collection::Young, Collection::Full].repeat(3) {
        vm.roots.clear();
        (0..NODES).for_each(|_| _ = vm.push(node, 0));
        for slot in vm.roots.iter().flat_map(|source| [8, 12, 16].map(|offset| source.slot(offset))) {
            store(slot, vm.roots[rng.usize(..NODES)]);
        }
        vm.roots.truncate(1);
        print!("{collection:?} {:.1?}; ", vm.collect(collection).pause);
    }
}

//! Running out of memory, growing and shrinking.

use dewar_heap::layout::*;
use dewar_heap::*;

use crate::mock::*;

fn unchecked(max_bytes: usize) -> Vm {
    Vm::with(HeapOptions { max_bytes, ..HeapOptions::default() })
}

/// Keeps arrays until memory runs out, and returns their bytes.
fn fill(vm: &mut Vm, length: usize) -> usize {
    let mut total = 0;
    while let Some(array) = vm.try_new(*BYTES, length) {
        vm.roots.push(array);
        total += BYTES.size(length);
    }
    total
}

fn resident_heap_bytes() -> usize {
    let resident = |start: usize| {
        let mut pages = vec![0; 256 * MB / 4096];
        // SAFETY: the vector has a byte for each page.
        assert_eq!(unsafe { libc::mincore(start as _, 256 * MB, pages.as_mut_ptr()) }, 0);
        pages.iter().filter(|&&page| page & 1 != 0).count() * 4096
    };
    resident(OLD_START) + (YOUNG_START..HEAP_END).step_by(256 * MB).map(resident).sum::<usize>()
}

#[test]
fn nearly_all_of_the_maximum_holds_live_data() {
    for (max, length) in [(2 * MB, 100), (16 * MB, 1000), (16 * MB, 100_000)] {
        let mut vm = unchecked(max);
        for _ in 0..2 {
            let total = fill(&mut vm, length);
            let statistics = vm.heap.statistics();
            assert!((max / 100 * 98..=max).contains(&total), "{total} of {max}");
            assert!(statistics.used <= statistics.committed && statistics.committed <= max, "{statistics:?}");
            vm.roots.clear();
        }
        assert!(vm.heap.statistics().full_collections < 40);
    }
}

#[test]
fn one_array_can_take_the_whole_heap() {
    let mut vm = unchecked(64 * MB);
    assert!(vm.try_new(*BYTES, 64 * MB).is_none());
    assert!(vm.try_new(*BYTES, i32::MAX as usize).is_none());
    for _ in 0..3 {
        assert!(vm.try_new(*BYTES, 64 * MB - 16).is_some());
        assert!(vm.try_new(*PAIR, 0).is_some());
    }
}

#[test]
fn a_nearly_full_heap_still_takes_short_lived_objects() {
    let mut vm = unchecked(32 * MB);
    vm.push(*BYTES, 32 * MB / 100 * 99);
    assert!((0..50_000).all(|_| vm.try_new(*BYTES, 1000).is_some()));
    assert!(vm.heap.statistics().full_collections < 4);
}

#[test]
fn futile_collections_end_in_a_refusal() {
    let mut vm = unchecked(32 * MB);
    vm.push(*BYTES, 32 * MB - 300_000);
    // Each array would fit, but only after a full collection.
    let granted = (0..100).take_while(|_| vm.try_new(*BYTES, 200_000).is_some()).count();
    assert!((1..10).contains(&granted), "{granted}");
    assert!(vm.try_new(*BYTES, 1000).is_some(), "there is no room to handle the error");
}

#[test]
fn the_heap_grows_with_live_data_and_gives_memory_back() {
    let mut vm = unchecked(1024 * MB);
    assert_eq!(resident_heap_bytes(), 0);
    for _ in 0..2400 {
        vm.push(*BYTES, 64 << 10);
    }
    let grown = vm.heap.statistics();
    assert!(grown.full_collections <= 6 && grown.committed < 450 * MB, "{grown:?}");
    assert!(resident_heap_bytes() >= 130 * MB);

    vm.roots.clear();
    vm.collect(Collection::Full);
    assert!(vm.heap.statistics().committed <= 128 * MB);
    assert!(resident_heap_bytes() <= 48 * MB, "{}", resident_heap_bytes());
}

#[test]
fn the_initial_size_puts_off_full_collections() {
    let mut vm = Vm::with(HeapOptions { initial_bytes: 128 * MB, ..HeapOptions::default() });
    for _ in 0..20 {
        vm.try_new(*BYTES, 5 * MB).unwrap();
    }
    let statistics = vm.heap.statistics();
    assert_eq!((statistics.full_collections, statistics.total_allocated), (0, 20 * BYTES.size(5 * MB) as u64));
}

#[test]
fn a_dense_prefix_stays_put_in_a_routine_collection() {
    let mut vm = Vm::checked(64 * MB);
    let arrays: Vec<_> = (0..100).map(|_| vm.push(*OBJECTS, 300)).collect();
    let empty = vm.push(Class::new(Shape::instance(8, &[])), 0);
    let last = vm.push(*PAIR, 0);
    vm.collect(Collection::Full);
    let young = vm.push_tagged(7);
    for slot in [vm.roots[arrays[50]].element_slot(299), vm.roots[last].slot(RIGHT)] {
        store(slot, vm.roots[young]);
    }
    for dead in [arrays[3], arrays[70], empty] {
        vm.roots[dead] = ObjectRef::NULL;
    }
    let before = vm.roots[..young].to_vec();

    vm.try_new(*BYTES, 30 * MB).unwrap();
    assert_eq!(vm.heap.statistics().full_collections, 2);
    assert_eq!(vm.roots[..young], before);
    assert_eq!(load(vm.roots[arrays[50]].element_slot(299)), vm.roots[young]);
    assert_eq!(load(vm.roots[last].slot(RIGHT)), vm.roots[young]);
    assert_eq!(vm.collect(Collection::Full).used_after, 98 * OBJECTS.size(300) + 32);
}

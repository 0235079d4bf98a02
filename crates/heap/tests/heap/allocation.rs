//! Creating a heap, and allocating in it.

use dewar_heap::layout::*;
use dewar_heap::*;

use crate::mock::*;

#[test]
fn impossible_heaps_are_refused() {
    let _addresses = lock_addresses();
    let new = |max_bytes, initial_bytes| Heap::new(HeapOptions { max_bytes, initial_bytes, ..HeapOptions::default() });
    assert!(matches!(new(MAX_HEAP_BYTES + 1, 0), Err(HeapError::TooLarge(_))));
    assert!(matches!(new(MIN_HEAP_BYTES - 1, 0), Err(HeapError::TooSmall(_))));
    assert!(matches!(new(8 * MB, 9 * MB), Err(HeapError::InitialAboveMax)));
    let _first = new(MAX_HEAP_BYTES, 0).unwrap();
    assert!(matches!(new(8 * MB, 0), Err(HeapError::AddressesTaken { start: PINNED_START, .. })));
}

#[test]
fn array_sizes_agree() {
    for (element_size, length, size) in [(1, 0, 16), (1, 4, 16), (1, 5, 24), (2, 3, 24), (4, 1, 16), (8, 1, 24)] {
        assert_eq!(array_size(element_size, length), size);
        assert_eq!(Shape::primitive_array(element_size).array_size(length), size);
    }
    assert_eq!(Shape::primitive_array(8).array_size(i32::MAX as u32), (16 << 30) + 8);
}

#[test]
fn reused_memory_is_zeroed() {
    let mut vm = Vm::with(HeapOptions { max_bytes: 16 * MB, ..HeapOptions::default() });
    let zeroes = vec![0; 5 * MB];
    for length in [100, 5000, 100_000, 5 * MB].repeat(12) {
        // Keeping one for a while dirties the survivor spaces, and the old space beyond its top.
        let array = vm.try_new(*BYTES, length).unwrap();
        vm.roots = vec![array];
        assert!(*bytes(array, 12..12 + length) == zeroes[..length]);
        bytes(array, 12..12 + length).fill(0xff);
        vm.collect(Collection::Young);
    }
}

#[test]
fn a_large_array_can_be_initialized_without_barriers() {
    let mut vm = Vm::checked(32 * MB);
    let (young, array) = (vm.push_tagged(7), vm.push(*OBJECTS, 600_000));
    assert!(!vm.roots[array].is_young());
    // SAFETY: there has been no safepoint since the allocation.
    unsafe { vm.roots[array].element_slot(500_000).store_unbarriered(vm.roots[young]) };
    vm.collect(Collection::Young);
    assert_eq!(load(vm.roots[array].element_slot(500_000)), vm.roots[young]);
}

#[test]
fn objects_beyond_four_gigabytes_are_traced() {
    let mut vm = Vm::with(HeapOptions { max_bytes: 8 << 30, ..HeapOptions::default() });
    // The array's pages are never touched.
    let (ballast, pair) = (vm.push(Class::new(Shape::primitive_array(8)), 540 << 20), vm.push_tagged(7));
    vm.collect(Collection::Full);
    let child = vm.push_tagged(8);
    put_field(vm.roots[pair], LEFT, vm.roots[child]);
    vm.roots.pop();
    vm.collect(Collection::Young);
    vm.collect(Collection::Full);
    assert!(vm.roots[pair].address() > vm.roots[ballast].address() + (4 << 30));
    assert_eq!(tag(load(vm.roots[pair].slot(LEFT))), 8);
}

#[test]
fn threads_get_disjoint_objects() {
    let vm = Vm::with(HeapOptions { nursery_bytes: Some(8 * MB), ..HeapOptions::default() });
    let heap = &vm.heap;
    let fill = |seed| {
        let (mut tlab, mut rng) = (Tlab::default(), fastrand::Rng::with_seed(seed));
        let next = || {
            let size = 8 * if rng.u32(..50) == 0 { rng.usize(1..2000) } else { rng.usize(1..10) };
            heap.allocate(&mut tlab, size).map(|object| (object.address(), size))
        };
        std::iter::from_fn(next).collect::<Vec<_>>()
    };
    let mut objects = std::thread::scope(|scope| {
        [1, 2, 3, 4].map(|seed| scope.spawn(move || fill(seed))).map(|thread| thread.join().unwrap()).concat()
    });
    objects.sort();
    assert!(objects.windows(2).all(|pair| pair[0].0 + pair[0].1 <= pair[1].0));
    assert!(objects.iter().map(|(_, size)| size).sum::<usize>() > 7 * MB);
}

#[test]
fn the_pinned_space_has_an_end() {
    let vm = Vm::checked(8 * MB);
    assert!(vm.heap.allocate_pinned(30 * MB).is_some());
    assert!(vm.heap.allocate_pinned(30 * MB).is_none());
    assert_eq!(vm.heap.statistics().pinned_used, 30 * MB);
}

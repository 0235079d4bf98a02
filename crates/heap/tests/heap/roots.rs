//! Roots, handles, pinned objects, and the verifier's eye for mistakes with them.

use dewar_heap::*;

use crate::mock::*;

struct WideRoots(Vec<u64>);

impl Roots for WideRoots {
    fn visit(&mut self, visitor: &mut dyn FnMut(Root)) {
        self.0.iter_mut().for_each(|cell| visitor(Root::Wide(cell)));
    }
}

#[test]
fn wide_roots_follow_their_objects() {
    let mut vm = Vm::checked(8 * MB);
    let (index, pinned) = (vm.push_tagged(7), vm.new_pinned(*PAIR, 0).address() as u64);
    let mut roots = WideRoots(vec![vm.roots[index].address() as u64, 0, pinned]);
    for collection in [Collection::Young, Collection::Full] {
        let before = roots.0[0];
        // SAFETY: the VM is not used again.
        unsafe { vm.heap.collect(Request::new(collection), &mut roots) };
        assert_ne!(roots.0[0], before);
        assert_eq!((tag(ObjectRef::from_address(roots.0[0] as usize)), &roots.0[1..]), (7, &[0, pinned][..]));
    }
}

#[test]
fn pinned_arrays_and_strong_handles_are_roots() {
    let mut vm = Vm::checked(8 * MB);
    let statics = vm.new_pinned(*OBJECTS, 1000);
    let (first, second) = (vm.push_tagged(1), vm.push_tagged(2));
    store(statics.element_slot(999), vm.roots[first]);
    let handle = vm.heap.new_strong(vm.roots[second]).unwrap();
    vm.roots.clear();
    for collection in [Collection::Young; 6].into_iter().chain([Collection::Full]) {
        assert_eq!(vm.collect(collection).used_after, 32);
        assert_eq!((tag(load(statics.element_slot(999))), tag(load(handle))), (1, 2));
    }
    // SAFETY: the handle is not used again.
    unsafe { vm.heap.free_strong(handle) };
    assert_eq!(vm.collect(Collection::Full).used_after, 16);
    assert_eq!(vm.heap.new_strong(ObjectRef::NULL), Some(handle));
}

#[test]
fn a_slot_tells_its_table() {
    let mut vm = Vm::checked(8 * MB);
    let field = vm.new_pinned(*PAIR, 0).slot(LEFT);
    let slots = [vm.heap.new_strong(ObjectRef::NULL).unwrap(), vm.heap.new_weak(ObjectRef::NULL).unwrap(), field];
    assert_eq!(slots.map(|slot| vm.heap.handle_kind(slot)), [Some(HandleKind::Strong), Some(HandleKind::Weak), None]);
}

#[test]
fn atomic_and_bulk_stores_have_barriers() {
    let mut vm = Vm::checked(8 * MB);
    let array = vm.push(*OBJECTS, 1000);
    vm.collect(Collection::Full);
    vm.push_tagged(7);
    let (old, young) = (vm.roots[array], vm.roots.pop().unwrap());
    // SAFETY: both objects are live.
    unsafe {
        assert_eq!(old.element_slot(0).compare_exchange(young, old), Err(ObjectRef::NULL));
        assert_eq!(old.element_slot(0).compare_exchange(ObjectRef::NULL, young), Ok(ObjectRef::NULL));
        assert_eq!(old.element_slot(300).swap(young), ObjectRef::NULL);
        (600..1000).for_each(|index| old.element_slot(index).store_unbarriered(young));
        old.mark_cards(12 + 4 * 600..12 + 4 * 1000);
    }
    vm.collect(Collection::Young);
    assert_eq!([0, 300, 600, 999].map(|index| tag(load(old.element_slot(index)))), [7; 4]);
}

#[test]
fn a_long_list_and_a_wide_array_are_traced() {
    const COUNT: usize = 100_000;
    for collection in [Collection::Young, Collection::Full] {
        let mut vm = Vm::with(HeapOptions { nursery_bytes: Some(16 * MB), ..HeapOptions::default() });
        let (array, list) = (vm.push(*OBJECTS, COUNT), vm.push(*PAIR, 0));
        for index in 0..COUNT {
            let [element, head] = [(); 2].map(|()| vm.try_new(*PAIR, 0).unwrap());
            store(vm.roots[array].element_slot(index), element);
            store(head.slot(LEFT), vm.roots[list]);
            vm.roots[list] = head;
        }
        assert_eq!(vm.collect(collection).used_after, OBJECTS.size(COUNT) + 16 * (2 * COUNT + 1));
    }
}

fn fault(vm: &mut Vm) -> String {
    // SAFETY: there is one thread.
    unsafe { vm.heap.verify(&mut vm.roots) }.unwrap_err()
}

#[test]
fn the_verifier_finds_a_missing_barrier() {
    let mut vm = Vm::checked(8 * MB);
    let old = vm.push(*PAIR, 0);
    vm.collect(Collection::Full);
    let young = vm.push(*PAIR, 0);
    // SAFETY: no collection follows.
    unsafe { vm.roots[old].slot(RIGHT).store_unbarriered(vm.roots[young]) };
    assert!(fault(&mut vm).contains("offset 12: the card is clean"));
}

#[test]
fn the_verifier_finds_a_stale_root() {
    let mut vm = Vm::checked(8 * MB);
    let stale = vm.try_new(*PAIR, 0).unwrap();
    vm.collect(Collection::Young);
    vm.roots.push(stale);
    assert!(fault(&mut vm).contains("there is no object"));
}

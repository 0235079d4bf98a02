//! `java.lang.ref` and weak handles, under both collectors.

use std::sync::LazyLock;

use dewar_heap::Strength::*;
use dewar_heap::*;

use crate::mock::*;

const BOTH: [Collection; 2] = [Collection::Young, Collection::Full];

static CLASSES: LazyLock<[Class; 4]> = LazyLock::new(|| {
    [Soft, Weak, Final, Phantom]
        .map(|strength| Class::new(Shape::instance(32, &[8, 12, 16]).with_reference(strength, FIELDS)))
});

fn push_reference(vm: &mut Vm, strength: Strength, referent: usize) -> usize {
    let index = vm.push(CLASSES[strength as usize], 0);
    store(vm.roots[index].slot(FIELDS.referent as usize), vm.roots[referent]);
    index
}

fn referent(vm: &Vm, reference: usize) -> ObjectRef {
    load(vm.roots[reference].slot(FIELDS.referent as usize))
}

/// Unlinks the pending list as the reference handler does, and returns its members' sorted indices in the roots.
fn take_pending(vm: &Vm) -> Vec<usize> {
    let (mut reference, mut indices) = (vm.heap.take_pending_references(), Vec::new());
    while !reference.is_null() {
        indices.push(vm.roots.iter().position(|&root| root == reference).unwrap());
        let link = reference.slot(FIELDS.discovered as usize);
        reference = load(link);
        store(link, ObjectRef::NULL);
    }
    assert!(!vm.heap.has_pending_references());
    indices.sort();
    indices
}

#[test]
fn references_follow_a_live_referent() {
    let mut vm = Vm::checked(8 * MB);
    let object = vm.push_tagged(7);
    let references = [Soft, Weak, Final, Phantom].map(|strength| push_reference(&mut vm, strength, object));
    for collection in [Collection::Young; 5].into_iter().chain([Collection::FullClearingSoft]) {
        assert_eq!(vm.collect(collection).newly_pending, 0);
        assert_eq!(references.map(|reference| referent(&vm, reference)), [vm.roots[object]; 4]);
    }
}

#[test]
fn weak_and_phantom_references_are_cleared_and_pending_once() {
    for collection in BOTH {
        let mut vm = Vm::checked(8 * MB);
        let object = vm.push_tagged(7);
        let references = [Weak, Weak, Phantom].map(|strength| push_reference(&mut vm, strength, object));
        vm.roots[object] = ObjectRef::NULL;
        assert_eq!(vm.collect(collection).newly_pending, 3);
        assert_eq!(references.map(|reference| referent(&vm, reference)), [ObjectRef::NULL; 3]);
        assert_eq!(vm.collect(collection).newly_pending, 0);
        assert_eq!(take_pending(&vm), references);
    }
}

#[test]
fn an_unreachable_reference_is_not_enqueued() {
    for collection in BOTH {
        let mut vm = Vm::checked(8 * MB);
        let object = vm.push_tagged(7);
        push_reference(&mut vm, Weak, object);
        vm.roots.clear();
        let outcome = vm.collect(collection);
        assert_eq!((outcome.newly_pending, outcome.used_after), (0, 0));
    }
}

#[test]
fn the_pending_list_is_a_root_that_collections_add_to() {
    let mut vm = Vm::checked(8 * MB);
    for (number, collection) in (1..).zip([BOTH, BOTH, BOTH].concat()) {
        let object = vm.push_tagged(100);
        let reference = push_reference(&mut vm, Weak, object);
        set_tag(vm.roots[reference], number);
        vm.roots[object] = ObjectRef::NULL;
        assert_eq!(vm.collect(collection).newly_pending, 1);
        vm.roots.clear();
    }
    let next = |reference: &ObjectRef| load(reference.slot(FIELDS.discovered as usize)).non_null();
    let list = std::iter::successors(Some(vm.heap.take_pending_references()), next);
    assert_eq!(list.map(tag).collect::<Vec<_>>(), [6, 5, 4, 3, 2, 1]);
}

#[test]
fn finalization_comes_after_weak_and_before_phantom() {
    for collection in BOTH {
        let mut vm = Vm::checked(8 * MB);
        let (object, child) = (vm.push_tagged(7), vm.push_tagged(8));
        store(vm.roots[object].slot(LEFT), vm.roots[child]);
        let [weak, phantom] = [Weak, Phantom].map(|strength| push_reference(&mut vm, strength, child));
        let finalizer = push_reference(&mut vm, Final, object);
        let handle = vm.heap.new_weak(vm.roots[child]).unwrap();
        vm.roots[..2].fill(ObjectRef::NULL);

        vm.collect(collection);
        assert_eq!(take_pending(&vm), [weak, finalizer]);
        assert_eq!(load(vm.roots[finalizer].slot(FIELDS.next as usize)), vm.roots[finalizer]);
        assert_eq!(referent(&vm, weak), ObjectRef::NULL);

        // Until its finalizer has run, the object is held strongly.
        assert_eq!(vm.collect(collection).newly_pending, 0);
        let resurrected = load(referent(&vm, finalizer).slot(LEFT));
        assert_eq!((tag(resurrected), referent(&vm, phantom), load(handle)), (8, resurrected, resurrected));

        store(vm.roots[finalizer].slot(FIELDS.referent as usize), ObjectRef::NULL);
        assert_eq!(vm.collect(collection).cleared_weak_handles, 1);
        assert_eq!((take_pending(&vm), load(handle)), (vec![phantom], ObjectRef::NULL));
    }
}

#[test]
fn objects_that_reach_each_other_are_finalized_together() {
    for collection in BOTH {
        let mut vm = Vm::checked(8 * MB);
        let objects = [vm.push_tagged(1), vm.push_tagged(2)];
        store(vm.roots[0].slot(LEFT), vm.roots[1]);
        store(vm.roots[1].slot(LEFT), vm.roots[0]);
        let finalizers = objects.map(|object| push_reference(&mut vm, Final, object));
        vm.roots[..2].fill(ObjectRef::NULL);
        vm.collect(collection);
        assert_eq!(take_pending(&vm), finalizers);
        assert_eq!(finalizers.map(|finalizer| tag(referent(&vm, finalizer))), [1, 2]);
    }
}

#[test]
fn a_soft_referent_lasts_a_second_for_each_free_megabyte() {
    for collection in BOTH {
        let mut vm = Vm::checked(8 * MB + MB / 2);
        let object = vm.push_tagged(7);
        let references = [Soft, Weak].map(|strength| push_reference(&mut vm, strength, object));
        vm.roots[object] = ObjectRef::NULL;
        vm.clock = 8000;
        vm.collect(collection);
        assert_eq!(references.map(|reference| tag(referent(&vm, reference))), [7, 7]);
        vm.clock = 8001;
        vm.collect(collection);
        assert_eq!(take_pending(&vm), references);
    }
}

#[test]
fn soft_references_give_way_before_memory_runs_out() {
    let mut vm = Vm::checked(8 * MB);
    for _ in 0..40 {
        let array = vm.push(*BYTES, MB);
        push_reference(&mut vm, Soft, array);
        vm.roots[array] = ObjectRef::NULL;
    }
    assert!(take_pending(&vm).len() >= 32);
}

#[test]
fn an_old_reference_keeps_a_young_referent_until_a_full_collection() {
    let mut vm = Vm::checked(8 * MB);
    let reference = vm.push(CLASSES[Weak as usize], 0);
    vm.collect(Collection::Full);
    vm.push_tagged(7);
    let object = vm.roots.pop().unwrap();
    put_field(vm.roots[reference], FIELDS.referent as usize, object);
    vm.collect(Collection::Young);
    assert_eq!(tag(referent(&vm, reference)), 7);
    vm.collect(Collection::Full);
    assert_eq!(take_pending(&vm), [reference]);
}

#[test]
fn pinned_referents_never_die() {
    for collection in BOTH {
        let mut vm = Vm::checked(8 * MB);
        let pinned = vm.new_pinned(*PAIR, 0);
        vm.roots.push(pinned);
        let (reference, handle) = (push_reference(&mut vm, Weak, 0), vm.heap.new_weak(pinned).unwrap());
        vm.roots[0] = ObjectRef::NULL;
        vm.collect(collection);
        assert_eq!((referent(&vm, reference), load(handle)), (pinned, pinned));
    }
}

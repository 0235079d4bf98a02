//! Pinned objects that die, and the handles that only a full collection clears.

use dewar_heap::layout::CLASS_MIRROR_OFFSET;
use dewar_heap::*;

use crate::mock::*;

fn new_mortal(vm: &Vm) -> ObjectRef {
    PAIR.initialize(vm.heap.allocate_mortal(PAIR.size(0)).unwrap(), 0)
}

fn is_freed(object: ObjectRef) -> bool {
    // SAFETY: a mortal object's place always holds an object.
    unsafe { object.is_filler() }
}

#[test]
fn an_instance_keeps_its_mirror_and_what_that_holds() {
    let mut vm = Vm::checked(16 * MB);
    let (class, mirror, stray) = (Class::new(Shape::instance(8, &[])), new_mortal(&vm), new_mortal(&vm));
    // SAFETY: the record has a page to itself.
    unsafe { Slot(class.0 as usize + CLASS_MIRROR_OFFSET).store_unbarriered(mirror) };
    vm.push(class, 0);
    vm.push_tagged(7);
    store(mirror.slot(LEFT), vm.roots.pop().unwrap());

    vm.collect(Collection::Young);
    assert!(!is_freed(stray));
    vm.collect(Collection::Full);
    assert_eq!((is_freed(stray), tag(load(mirror.slot(LEFT)))), (true, 7));
    assert_eq!(new_mortal(&vm), stray);

    vm.roots.clear();
    assert_eq!(vm.collect(Collection::Full).used_after, 0);
    assert!(is_freed(mirror));
    assert_eq!(vm.heap.statistics().mortal_used, 0);
}

#[test]
fn a_frail_handle_holds_until_a_full_collection() {
    let mut vm = Vm::checked(16 * MB);
    let [kept, lost] = [1, 2].map(|tag| vm.push_tagged(tag)).map(|index| vm.heap.new_frail(vm.roots[index]).unwrap());
    vm.roots.pop();
    vm.collect(Collection::Young);
    assert_eq!([kept, lost].map(|handle| tag(load(handle))), [1, 2]);
    vm.collect(Collection::Full);
    assert_eq!([kept, lost].map(load), [vm.roots[0], ObjectRef::NULL]);
}

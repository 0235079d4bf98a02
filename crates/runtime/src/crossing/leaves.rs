//! The uninterruptible functions that compiled code calls. None is given a thread, so none can collect, throw or block.

use dewar_heap::ObjectRef;
use dewar_host::abi::Leaf;

use crate::identity_hash;

pub(super) fn function(leaf: Leaf) -> *const () {
    match leaf {
        Leaf::CopyReferences => copy_references as _,
        Leaf::IdentityHash => hash as _,
        _ => dewar_leaves::function(leaf).expect("the others need nothing of the heap"),
    }
}

unsafe extern "C" fn copy_references(destination: *mut u8, source: *const u8, bytes: usize) {
    // SAFETY: compiled code has checked both ranges. Cards depend on addresses alone, so any base will do to mark them.
    unsafe {
        dewar_leaves::copy(destination, source, bytes);
        let (base, offset) = (destination as usize & !7, destination as usize & 7);
        ObjectRef::from_address(base).mark_cards(offset..offset + bytes);
    }
}

unsafe extern "C" fn hash(object: ObjectRef) -> i32 {
    // SAFETY: compiled code passes a live object or null, from a running thread.
    object.non_null().map_or(0, |object| unsafe { identity_hash(object) })
}

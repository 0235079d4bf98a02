//! Where a class's fields and virtual methods go. It follows from the bytes of the class and its superclasses, and
//! holds no address.

use crate::memory::low::LowSlice;

pub(super) type Injected = &'static [(&'static [u8], &'static [u8])];

/// The names and descriptors of the fields that the VM adds to a boot class.
pub(super) fn injected_fields(class: &[u8]) -> Injected {
    match class {
        b"java/lang/Class" | b"java/lang/ClassLoader" => &[(b"vmrecord", b"I"), (b"vmkeeper", b"Ljava/lang/Object;")],
        b"java/lang/Module" => &[(b"vmrecord", b"I")],
        b"java/lang/invoke/MemberName" => &[(b"vmindex", b"J")],
        b"java/lang/invoke/ResolvedMethodName" => &[(b"vmtarget", b"I")],
        b"jdk/internal/vm/StackChunk" => &[(b"vmframes", b"[J"), (b"vmreferences", b"[Ljava/lang/Object;")],
        _ => &[],
    }
}

/// What a subclass's layout starts from.
#[derive(Clone, Copy, Default)]
pub(super) struct Layout {
    /// The end of the last instance field.
    pub end: u32,
    /// Four bytes left free by aligning an eight-byte field, or 0.
    pub gap: u32,
    /// Of the reference fields, inherited ones included.
    pub reference_offsets: LowSlice<u32>,
    pub vtable_length: u32,
}

impl Layout {
    /// Processors fetch cache lines in pairs.
    pub fn pad(&mut self) {
        (self.end, self.gap) = (self.end.next_multiple_of(8) + 128, 0);
    }
}

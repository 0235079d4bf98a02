//! What the collector knows about a class.

use crate::layout::*;

/// How many of an instance's first four-byte cells the bitmap describes.
const BITMAP_CELLS: usize = u64::BITS as usize;

/// The size of a class's objects and where their references are. Every class record begins with one.
#[derive(Clone, Debug)]
#[repr(C)]
pub struct Shape {
    /// Bytes, a multiple of 8. For an array, the size when it is empty.
    pub instance_size: u32,
    pub(crate) kind: Kind,
    element_size: u8,
    /// Bit `n` is set if the cell at `HEADER_SIZE + 4 * n` is a strong reference.
    bitmap: u64,
    extra: Option<Box<Extra>>,
}

const _: () = assert!(size_of::<Shape>() <= 32);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub(crate) enum Kind {
    /// An instance that the bitmap describes in full.
    Plain,
    /// An instance with an [`Extra`].
    Special,
    PrimitiveArray,
    ReferenceArray,
}

#[derive(Clone, Debug, Default)]
struct Extra {
    /// The offsets of strong references beyond the bitmap.
    overflow: Vec<u32>,
    reference: Option<(Strength, ReferenceFields)>,
}

/// The kinds of `java.lang.ref.Reference`, strongest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Strength {
    Soft,
    Weak,
    Final,
    Phantom,
}

/// Byte offsets of the fields of `java.lang.ref.Reference`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ReferenceFields {
    pub referent: u32,
    pub next: u32,
    pub discovered: u32,
    /// `SoftReference.timestamp`; unused for the other strengths.
    pub timestamp: u32,
}

impl Shape {
    /// `size` includes the header and is rounded up to 8. `reference_offsets` includes the inherited fields.
    pub fn instance(size: u32, reference_offsets: &[u32]) -> Self {
        assert!(size as usize >= HEADER_SIZE, "an instance of {size} bytes has no room for its header");
        let mut shape = Self::new(Kind::Plain, size.next_multiple_of(OBJECT_ALIGNMENT as u32), 0);
        for &offset in reference_offsets {
            assert!(
                (HEADER_SIZE as u32..size).contains(&offset) && offset.is_multiple_of(REFERENCE_SIZE as u32),
                "no reference fits at offset {offset} of {size} bytes"
            );
            match bitmap_bit(offset) {
                Some(bit) => shape.bitmap |= bit,
                None => shape.extra_mut().overflow.push(offset),
            }
        }
        shape
    }

    /// Makes an instance shape that of a `Reference` subclass. Its reference offsets must include `next` and
    /// `discovered`, and may include `referent`.
    pub fn with_reference(mut self, strength: Strength, fields: ReferenceFields) -> Self {
        assert!(!self.is_array(), "an array is no Reference");
        self.bitmap &= !bitmap_bit(fields.referent).unwrap_or(0);
        let extra = self.extra_mut();
        extra.overflow.retain(|&offset| offset != fields.referent);
        extra.reference = Some((strength, fields));
        self
    }

    /// `element_size` is 1, 2, 4 or 8 bytes.
    pub fn primitive_array(element_size: usize) -> Self {
        assert!(matches!(element_size, 1 | 2 | 4 | 8), "no primitive has {element_size} bytes");
        Self::new(Kind::PrimitiveArray, array_size(element_size, 0) as u32, element_size as u8)
    }

    pub fn reference_array() -> Self {
        Self::new(Kind::ReferenceArray, array_size(REFERENCE_SIZE, 0) as u32, REFERENCE_SIZE as u8)
    }

    fn new(kind: Kind, instance_size: u32, element_size: u8) -> Self {
        Self { instance_size, kind, element_size, bitmap: 0, extra: None }
    }

    fn extra_mut(&mut self) -> &mut Extra {
        self.kind = Kind::Special;
        self.extra.get_or_insert_default()
    }

    #[inline]
    pub fn is_array(&self) -> bool {
        matches!(self.kind, Kind::PrimitiveArray | Kind::ReferenceArray)
    }

    #[inline]
    pub fn is_reference_array(&self) -> bool {
        self.kind == Kind::ReferenceArray
    }

    /// An array's element size in bytes; 0 for an instance.
    #[inline]
    pub fn element_size(&self) -> usize {
        self.element_size as usize
    }

    /// The bytes to allocate for an array of this shape.
    #[inline]
    pub fn array_size(&self, length: u32) -> usize {
        // Eight-byte elements need no case of their own: rounding up adds their padding.
        (ARRAY_ELEMENTS_OFFSET + self.element_size() * length as usize + OBJECT_ALIGNMENT - 1) & !(OBJECT_ALIGNMENT - 1)
    }

    /// What [`Shape::with_reference`] was given.
    #[inline]
    pub fn reference(&self) -> Option<(Strength, ReferenceFields)> {
        self.extra.as_ref()?.reference
    }

    /// Visits the offsets of the strong references that the bitmap holds, last first: a tracer that stacks them then
    /// follows them in field order.
    #[inline(always)]
    pub(crate) fn for_each_bitmap_offset(&self, mut visit: impl FnMut(usize)) {
        let mut bits = self.bitmap;
        while bits != 0 {
            let cell = bits.ilog2();
            bits ^= 1 << cell;
            visit(HEADER_SIZE + cell as usize * REFERENCE_SIZE);
        }
    }

    /// Visits the offsets of all of an instance's references but a referent.
    #[inline(always)]
    pub(crate) fn for_each_strong_offset(&self, mut visit: impl FnMut(usize)) {
        self.for_each_bitmap_offset(&mut visit);
        if let Some(extra) = &self.extra {
            extra.overflow.iter().for_each(|&offset| visit(offset as usize));
        }
    }
}

fn bitmap_bit(offset: u32) -> Option<u64> {
    let cell = (offset as usize - HEADER_SIZE) / REFERENCE_SIZE;
    (cell < BITMAP_CELLS).then(|| 1 << cell)
}

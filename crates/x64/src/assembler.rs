//! The code buffer, its labels, and raw data.

/// A position in the code, named before it is known. Labels are indices, so two never collide.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Label(pub(crate) u32);

impl Label {
    /// Labels are numbered from zero in the order that they were made.
    pub const fn index(self) -> usize {
        self.0 as usize
    }
}

/// A field that [`Assembler::finish`] fills with `target - origin`.
#[derive(Clone, Copy)]
pub(crate) struct Fixup {
    pub at: u32,
    pub target: Label,
    pub origin: Origin,
}

#[derive(Clone, Copy)]
pub(crate) enum Origin {
    /// A one-byte field that ends its instruction.
    Short,
    /// A four-byte field, measured from this offset.
    Offset(u32),
    /// A four-byte field, measured from a label.
    Label(Label),
}

const UNBOUND: u32 = u32::MAX;

/// Bytes kept free past the end of the code, so that an instruction is written as whole words after one check.
pub(crate) const WINDOW: usize = 32;

/// Turns instructions into bytes. [`Assembler::reset`] readies it for the next method and keeps its memory.
#[derive(Default)]
pub struct Assembler {
    buffer: Vec<u8>,
    pub(crate) len: u32,
    pub(crate) patchable_displacement: u32,
    labels: Vec<u32>,
    pub(crate) fixups: Vec<Fixup>,
}

impl Assembler {
    pub fn new() -> Assembler {
        Assembler::default()
    }

    /// Forgets all code and labels.
    pub fn reset(&mut self) {
        self.len = 0;
        self.labels.clear();
        self.fixups.clear();
    }

    /// The offset of the next instruction.
    #[inline]
    pub fn offset(&self) -> u32 {
        self.len
    }

    /// Resolves every reference to a label, and returns the code.
    ///
    /// # Panics
    /// If a label in use is unbound, or out of a short jump's reach.
    pub fn finish(&mut self) -> &[u8] {
        for Fixup { at, target, origin } in self.fixups.drain(..) {
            let position = |label: Label| {
                let offset = self.labels[label.index()];
                assert!(offset != UNBOUND, "{label:?} is used but never bound");
                offset
            };
            let from = match origin {
                Origin::Short => at + 1,
                Origin::Offset(offset) => offset,
                Origin::Label(label) => position(label),
            };
            let distance = position(target).wrapping_sub(from) as i32;
            let at = at as usize;
            match origin {
                Origin::Short => self.buffer[at] = short_distance(distance),
                _ => self.buffer[at..at + 4].copy_from_slice(&distance.to_le_bytes()),
            }
        }
        &self.buffer[..self.len as usize]
    }

    #[inline]
    pub fn new_label(&mut self) -> Label {
        self.labels.push(UNBOUND);
        Label(self.labels.len() as u32 - 1)
    }

    /// Places `label` at the next instruction.
    #[inline]
    pub fn bind(&mut self, label: Label) {
        debug_assert!(self.label_offset(label).is_none(), "{label:?} is bound twice");
        self.labels[label.index()] = self.len;
    }

    /// A new label at the next instruction.
    #[inline]
    pub fn here(&mut self) -> Label {
        self.labels.push(self.len);
        Label(self.labels.len() as u32 - 1)
    }

    /// Where `label` is, once bound.
    #[inline]
    pub fn label_offset(&self, label: Label) -> Option<u32> {
        Some(self.labels[label.index()]).filter(|&offset| offset != UNBOUND)
    }

    /// The offset of the four-byte displacement of the last [`crate::Mem::patchable`] operand emitted.
    #[inline]
    pub fn patchable_displacement(&self) -> u32 {
        self.patchable_displacement
    }

    /// Overwrites bytes that were already emitted.
    #[inline]
    pub fn patch(&mut self, offset: u32, bytes: &[u8]) {
        self.buffer[..self.len as usize][offset as usize..][..bytes.len()].copy_from_slice(bytes);
    }

    /// Emits raw bytes.
    pub fn data(&mut self, bytes: &[u8]) {
        for chunk in bytes.chunks(WINDOW) {
            self.window()[..chunk.len()].copy_from_slice(chunk);
            self.len += chunk.len() as u32;
        }
    }

    /// Emits a jump table's entry: the four-byte distance from `table` to `target`.
    pub fn table_entry(&mut self, table: Label, target: Label) {
        self.fixups.push(Fixup { at: self.len, target, origin: Origin::Label(table) });
        self.put(0, 4);
    }

    /// Pads with the fewest no-ops to a multiple of `alignment`, a power of two.
    pub fn align(&mut self, alignment: u32) {
        self.nops(self.len.wrapping_neg() & (alignment - 1));
    }

    /// Emits `bytes` bytes of no-ops.
    pub fn nops(&mut self, mut bytes: u32) {
        const NOPS: [u64; 9] = [0, 0x90, 0x9066, 0x1f0f, 0x40_1f0f, 0x44_1f0f, 0x441f_0f66, 0x80_1f0f, 0x84_1f0f];
        while bytes > 0 {
            let len = bytes.min(8);
            self.put(NOPS[len as usize], len);
            bytes -= len;
        }
    }

    /// Emits the low `len` bytes of `bits`, least significant first.
    #[inline(always)]
    pub(crate) fn put(&mut self, bits: u64, len: u32) {
        self.window()[..8].copy_from_slice(&bits.to_le_bytes());
        self.len += len;
    }

    /// The free bytes at the end of the code.
    #[inline(always)]
    pub(crate) fn window(&mut self) -> &mut [u8] {
        let start = self.len as usize;
        if start + WINDOW > self.buffer.len() {
            return self.grow();
        }
        &mut self.buffer[start..start + WINDOW]
    }

    #[cold]
    fn grow(&mut self) -> &mut [u8] {
        self.buffer.resize((self.buffer.len() * 2).max(4096), 0);
        &mut self.buffer[self.len as usize..][..WINDOW]
    }
}

pub(crate) fn short_distance(distance: i32) -> u8 {
    i8::try_from(distance).expect("a short jump's target is within reach") as u8
}

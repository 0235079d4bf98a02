//! Big-endian reads that cannot run off the end.

/// The input ended inside a structure.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Truncated;

/// A cursor over bytes.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Reader<'a> {
    pub rest: &'a [u8],
}

impl<'a> Reader<'a> {
    #[inline]
    pub fn new(rest: &'a [u8]) -> Self {
        Reader { rest }
    }

    #[inline]
    pub fn bytes(&mut self, length: usize) -> Result<&'a [u8], Truncated> {
        self.rest.split_off(..length).ok_or(Truncated)
    }

    #[inline]
    pub fn array<const N: usize>(&mut self) -> Result<[u8; N], Truncated> {
        let (first, rest) = self.rest.split_first_chunk().ok_or(Truncated)?;
        self.rest = rest;
        Ok(*first)
    }

    #[inline]
    pub fn u8(&mut self) -> Result<u8, Truncated> {
        self.array().map(u8::from_be_bytes)
    }

    #[inline]
    pub fn u16(&mut self) -> Result<u16, Truncated> {
        self.array().map(u16::from_be_bytes)
    }

    #[inline]
    pub fn u32(&mut self) -> Result<u32, Truncated> {
        self.array().map(u32::from_be_bytes)
    }

    /// Bytes that follow their 32-bit length.
    #[inline]
    pub fn block(&mut self) -> Result<&'a [u8], Truncated> {
        let length = self.u32()?;
        self.bytes(length as usize)
    }

    /// Rows of `N` bytes that follow their 16-bit count.
    #[inline]
    pub fn table<const N: usize>(&mut self) -> Result<&'a [[u8; N]], Truncated> {
        let count = usize::from(self.u16()?);
        Ok(self.bytes(count * N)?.as_chunks().0)
    }
}

/// The `index`th 16-bit item of `bytes`, or zero past the end.
#[inline]
pub(crate) fn item(bytes: &[u8], index: usize) -> u16 {
    bytes.as_chunks().0.get(index).map_or(0, |&pair| u16::from_be_bytes(pair))
}

/// The counted rows at the start of `bytes`, or none if they are cut short.
#[inline]
pub(crate) fn rows<const N: usize>(bytes: &[u8]) -> &[[u8; N]] {
    Reader::new(bytes).table().unwrap_or_default()
}

/// A constant pool index for which zero means "none".
#[inline]
pub(crate) fn optional(index: u16) -> Option<u16> {
    (index != 0).then_some(index)
}

/// A list of constant pool indices.
#[derive(Clone, Debug)]
pub struct Indices<'a>(std::slice::Iter<'a, [u8; 2]>);

impl<'a> Indices<'a> {
    /// The list whose count starts `bytes`.
    pub(crate) fn counted(bytes: &'a [u8]) -> Self {
        Indices(rows(bytes).iter())
    }
}

impl Iterator for Indices<'_> {
    type Item = u16;

    #[inline]
    fn next(&mut self) -> Option<u16> {
        self.0.next().map(|&pair| u16::from_be_bytes(pair))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.0.size_hint()
    }
}

impl ExactSizeIterator for Indices<'_> {}

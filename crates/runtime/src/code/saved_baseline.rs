//! Cold baseline code as the cache holds it. It runs, and its tables are read, straight from the mapped file.
//!
//! ```text
//! | header | code | links | sites | handlers | entry points |      each part 4-aligned
//! ```

use bytemuck::{CheckedBitPattern, NoUninit, Pod, Zeroable};
use dewar_host::baseline::FrameLayout;

use super::baseline::Baseline;
use crate::Method;
use crate::memory::low::LowSlice;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Header {
    frame: FrameLayout,
    unused: [u16; 3],
    /// Of each part, in bytes.
    lengths: [u32; 5],
}

struct Parts<'a> {
    rest: &'static [u8],
    lengths: std::slice::Iter<'a, u32>,
}

impl Parts<'_> {
    fn next<T: CheckedBitPattern>(&mut self) -> Option<LowSlice<T>> {
        let length = *self.lengths.next()? as usize;
        let (part, rest) = self.rest.split_at_checked(length.next_multiple_of(4))?;
        self.rest = rest;
        bytemuck::checked::try_cast_slice(&part[..length]).ok().map(LowSlice::borrow)
    }
}

fn bytes_of<T: NoUninit>(table: LowSlice<T>) -> &'static [u8] {
    bytemuck::cast_slice(table.get())
}

impl Baseline {
    pub(super) fn from_cache(saved: &'static [u8]) -> Option<Self> {
        let (header, rest) = saved.split_at_checked(size_of::<Header>())?;
        let header: &Header = bytemuck::try_from_bytes(header).ok()?;
        let mut parts = Parts { rest, lengths: header.lengths.iter() };
        Some(Self {
            bytes: parts.next()?,
            frame: header.frame,
            links: parts.next()?,
            sites: parts.next()?,
            handlers: parts.next()?,
            entries: parts.next()?,
            ..Self::default()
        })
    }

    fn to_cache(&self) -> Vec<u8> {
        let parts = [
            self.bytes.get(),
            bytes_of(self.links),
            bytes_of(self.sites),
            bytes_of(self.handlers),
            bytes_of(self.entries),
        ];
        let header = Header { frame: self.frame, unused: [0; 3], lengths: parts.map(|part| part.len() as u32) };
        let mut saved = bytemuck::bytes_of(&header).to_vec();
        for part in parts {
            saved.extend(part);
            saved.resize(saved.len().next_multiple_of(4), 0);
        }
        saved
    }
}

/// The code that the method has run, or else what an earlier run saved for it.
pub(crate) fn baseline_for_cache(method: &Method, saved: Option<&'static [u8]>) -> Option<Vec<u8>> {
    match method.linkage.get().filter(|_| !method.is_uninterruptible()) {
        Some(linkage) => Some(linkage.cold().to_cache()),
        None => Some(Baseline::from_cache(saved?)?.to_cache()),
    }
}

//! What a boot image holds. It has no address in it.

use dewar_runtime::SavedModule;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub struct Image<'a> {
    #[serde(borrow)]
    pub graph: Graph<'a>,
    /// The `ArchivedClassLoaders`.
    pub loaders: Link,
    pub layer: Link,
    /// The `java.lang.Module` of each of `modules`.
    pub module_objects: Vec<Link>,
    pub modules: Vec<SavedModule<'a>>,
    #[serde(with = "serde_bytes")]
    pub base_version: Option<&'a [u8]>,
}

#[derive(Serialize, Deserialize)]
pub struct Graph<'a> {
    /// Objects as in the heap, back to back, with a position in `classes` for a class and a [`Link`] for a reference.
    #[serde(with = "serde_bytes")]
    pub objects: &'a [u8],
    /// The names of boot classes.
    pub classes: Vec<&'a serde_bytes::Bytes>,
    pub outsiders: Vec<Outsider<'a>>,
}

/// An object that each run has its own of, and whose identity matters.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Outsider<'a> {
    /// An interned string, in modified UTF-8.
    Literal(#[serde(with = "serde_bytes")] &'a [u8]),
    /// The value of a static field.
    Constant {
        #[serde(with = "serde_bytes")]
        class: &'a [u8],
        field: usize,
        /// Its identity hash, by which tables in the image may have placed it, or 0.
        hash: u32,
    },
}

/// A reference within the image. 0 is null.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Link(pub u32);

pub enum Target {
    Null,
    /// An offset into [`Graph::objects`].
    Object(usize),
    /// A position in [`Graph::outsiders`].
    Outsider(usize),
}

impl Link {
    // Objects are aligned, which leaves an offset's low bits for a tag.
    const OBJECT: u32 = 1;
    const OUTSIDER: u32 = 2;
    const TAG_BITS: u32 = 2;

    pub fn to(target: Target) -> Self {
        Self(match target {
            Target::Null => 0,
            Target::Object(offset) => offset as u32 | Self::OBJECT,
            Target::Outsider(position) => (position as u32) << Self::TAG_BITS | Self::OUTSIDER,
        })
    }

    pub fn target(self) -> Target {
        match self.0 & (Self::OBJECT | Self::OUTSIDER) {
            Self::OBJECT => Target::Object((self.0 ^ Self::OBJECT) as usize),
            Self::OUTSIDER => Target::Outsider((self.0 >> Self::TAG_BITS) as usize),
            _ => Target::Null,
        }
    }
}

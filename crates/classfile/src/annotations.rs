//! Finding the constants that annotations name (JVMS 4.7.16 to 4.7.22).

use crate::reader::{Reader, Truncated};

/// Far beyond what source code has, and within any stack.
const MAX_NESTING: usize = 256;

/// A copy of the attribute called `name`, with each index of a constant replaced. Whoever parses the copy is left to
/// complain about the part from the first malformed byte on.
pub fn renumber_annotations(name: &[u8], body: &[u8], renumber: impl FnMut(u16) -> u16) -> Vec<u8> {
    let mut walk = Walk { reader: Reader::new(body), copy: body.to_vec(), renumber };
    let _ = match name {
        b"AnnotationDefault" => walk.value(0),
        b"RuntimeVisibleParameterAnnotations" => {
            walk.reader.u8().and_then(|count| (0..count).try_for_each(|_| walk.list(|walk| walk.annotation(0))))
        }
        b"RuntimeVisibleTypeAnnotations" => walk.list(Walk::type_annotation),
        _ => walk.list(|walk| walk.annotation(0)),
    };
    walk.copy
}

struct Walk<'a, F> {
    reader: Reader<'a>,
    copy: Vec<u8>,
    renumber: F,
}

impl<F: FnMut(u16) -> u16> Walk<'_, F> {
    fn list(&mut self, mut element: impl FnMut(&mut Self) -> Result<(), Truncated>) -> Result<(), Truncated> {
        (0..self.reader.u16()?).try_for_each(|_| element(self))
    }

    fn constant(&mut self) -> Result<(), Truncated> {
        let index = (self.renumber)(self.reader.u16()?);
        let end = self.copy.len() - self.reader.rest.len();
        self.copy[end - 2..end].copy_from_slice(&index.to_be_bytes());
        Ok(())
    }

    fn annotation(&mut self, depth: usize) -> Result<(), Truncated> {
        self.constant()?;
        self.list(|walk| walk.constant().and_then(|()| walk.value(depth)))
    }

    fn value(&mut self, depth: usize) -> Result<(), Truncated> {
        match self.reader.u8()? {
            _ if depth == MAX_NESTING => Err(Truncated),
            b'e' => self.constant().and_then(|()| self.constant()),
            b'@' => self.annotation(depth + 1),
            b'[' => self.list(|walk| walk.value(depth + 1)),
            _ => self.constant(),
        }
    }

    /// Of a class, field or method, and not of code.
    fn type_annotation(&mut self) -> Result<(), Truncated> {
        let target_bytes = match self.reader.u8()? {
            0x00 | 0x01 | 0x16 => 1,
            0x10..=0x12 | 0x17 => 2,
            _ => 0,
        };
        self.reader.bytes(target_bytes)?;
        let path_length = self.reader.u8()?;
        self.reader.bytes(2 * usize::from(path_length))?;
        self.annotation(0)
    }
}

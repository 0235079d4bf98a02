//! Walking annotations to find the constants that they name (JVMS 4.7.16 to 4.7.22).

use smallvec::{SmallVec, smallvec};

use crate::reader::{Reader, Truncated};

/// A copy of the attribute called `name`, with each index of a constant replaced. Whoever parses the copy is left to
/// complain about the part from the first malformed byte on.
pub fn renumber_annotations(name: &[u8], body: &[u8], mut renumber: impl FnMut(u16) -> u16) -> Vec<u8> {
    let mut copy = body.to_vec();
    let _ = read_attribute(name, &mut Reader::new(body), &mut |index, bytes_after| {
        let end = body.len() - bytes_after;
        copy[end - 2..end].copy_from_slice(&renumber(index).to_be_bytes());
    });
    copy
}

/// `visit` gets each index of a constant, and the number of bytes that follow it.
fn read_attribute(name: &[u8], reader: &mut Reader<'_>, visit: &mut impl FnMut(u16, usize)) -> Result<(), Truncated> {
    let lists = match name {
        b"AnnotationDefault" => return read_values(reader, Values::Elements(1), visit),
        b"RuntimeVisibleParameterAnnotations" => reader.u8()?,
        _ => 1,
    };
    for _ in 0..lists {
        for _ in 0..reader.u16()? {
            if name == b"RuntimeVisibleTypeAnnotations" {
                skip_type_target(reader)?;
            }
            read_annotation(reader, visit)?;
        }
    }
    Ok(())
}

/// Steps over what a type annotation applies to, in a class, field or method, and not in code.
fn skip_type_target(reader: &mut Reader<'_>) -> Result<(), Truncated> {
    let target_bytes = match reader.u8()? {
        0x00 | 0x01 | 0x16 => 1,
        0x10..=0x12 | 0x17 => 2,
        _ => 0,
    };
    reader.bytes(target_bytes)?;
    let path_length = reader.u8()?;
    reader.bytes(2 * usize::from(path_length)).map(drop)
}

/// Takes one annotation from `reader` and gives the index of its type.
pub(crate) fn read_annotation(reader: &mut Reader<'_>, visit: &mut impl FnMut(u16, usize)) -> Result<u16, Truncated> {
    let annotation_type = read_constant(reader, visit)?;
    let pairs = Values::Pairs(reader.u16()?);
    read_values(reader, pairs, visit).map(|()| annotation_type)
}

/// A list, with the number of values that it has left.
#[derive(Clone, Copy)]
enum Values {
    /// An annotation's, each after its name.
    Pairs(u16),
    /// An array's.
    Elements(u16),
}

fn read_values(reader: &mut Reader<'_>, list: Values, visit: &mut impl FnMut(u16, usize)) -> Result<(), Truncated> {
    // Values nest as deep as the file likes, so the open lists are not kept on the call stack.
    let mut open: SmallVec<[Values; 8]> = smallvec![list];
    while let Some(list) = open.pop() {
        match list {
            Values::Pairs(0) | Values::Elements(0) => continue,
            Values::Pairs(left) => {
                read_constant(reader, visit)?;
                open.push(Values::Pairs(left - 1));
            }
            Values::Elements(left) => open.push(Values::Elements(left - 1)),
        }
        match reader.u8()? {
            b'[' => open.push(Values::Elements(reader.u16()?)),
            b'@' => {
                read_constant(reader, visit)?;
                open.push(Values::Pairs(reader.u16()?));
            }
            b'e' => _ = (read_constant(reader, visit)?, read_constant(reader, visit)?),
            _ => _ = read_constant(reader, visit)?,
        }
    }
    Ok(())
}

fn read_constant(reader: &mut Reader<'_>, visit: &mut impl FnMut(u16, usize)) -> Result<u16, Truncated> {
    let index = reader.u16()?;
    visit(index, reader.rest.len());
    Ok(index)
}

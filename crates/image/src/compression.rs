//! Undoes `jlink --compress`.
//!
//! A compressed resource is a header and a payload, which may itself be a compressed resource:
//!
//! ```text
//! u32 magic, u64 payload size, u64 expanded size, u32 the method's name among the strings, 5 unused bytes
//! ```

use miniz_oxide::inflate::decompress_to_vec_zlib_with_limit;

const MAGIC: [u8; 4] = 0xCAFE_FAFA_u32.to_le_bytes();
const HEADER_SIZE: usize = 29;

const UTF8: u8 = 1;
/// Constants that stand for a `UTF8` whose text is among the image's strings: whole, or with its class names apart.
const SHARED_STRING: u8 = 23;
const SHARED_DESCRIPTOR: u8 = 25;

/// Gives the image's string at an offset.
type Strings<'a> = &'a dyn Fn(usize) -> Option<&'static [u8]>;

/// `None` if the resource is damaged.
pub fn expand(resource: &[u8], strings: Strings) -> Option<Vec<u8>> {
    let (header, payload) = resource.split_at_checked(HEADER_SIZE)?;
    let size = usize::from_le_bytes(*header[12..].first_chunk()?);
    let expanded = match strings(u32::from_le_bytes(*header[20..].first_chunk()?) as usize)? {
        b"zip" => decompress_to_vec_zlib_with_limit(payload, size).ok()?,
        b"compact-cp" => restore_constants(payload, strings)?,
        _ => return None,
    };
    if expanded.starts_with(&MAGIC) { expand(&expanded, strings) } else { Some(expanded) }
}

/// Puts the shared strings back into a class file's constant pool.
fn restore_constants(mut rest: &[u8], strings: Strings) -> Option<Vec<u8>> {
    let mut class = rest.split_off(..10)?.to_vec();
    let count = usize::from(u16::from_be_bytes(*class.last_chunk()?));
    let mut index = 1;
    while index < count {
        let tag = *rest.split_off_first()?;
        index += if matches!(tag, 5 | 6) { 2 } else { 1 };
        let text = match tag {
            SHARED_STRING => strings(number(&mut rest)?)?.to_vec(),
            SHARED_DESCRIPTOR => descriptor(&mut rest, strings)?,
            _ => {
                let size = constant_size(tag, rest)?;
                class.push(tag);
                class.extend(rest.split_off(..size)?);
                continue;
            }
        };
        class.push(UTF8);
        class.extend(u16::try_from(text.len()).ok()?.to_be_bytes());
        class.extend(text);
    }
    class.extend(rest);
    Some(class)
}

/// How many bytes follow the tag of an ordinary constant (JVMS 4.4).
fn constant_size(tag: u8, body: &[u8]) -> Option<usize> {
    match tag {
        UTF8 => Some(2 + usize::from(u16::from_be_bytes(*body.first_chunk()?))),
        7 | 8 | 16 | 19 | 20 => Some(2),
        15 => Some(3),
        3 | 4 | 9..=12 | 17 | 18 => Some(4),
        5 | 6 => Some(8),
        _ => None,
    }
}

/// Reads an outline such as `(L;I)V`, and then a package and a class for each `L` in it.
fn descriptor(rest: &mut &[u8], strings: Strings) -> Option<Vec<u8>> {
    let outline = strings(number(rest)?)?;
    let size = number(rest)?;
    let mut names = rest.split_off(..size)?;
    let mut text = Vec::new();
    for piece in outline.split_inclusive(|&byte| byte == b'L') {
        text.extend(piece);
        if piece.ends_with(b"L") {
            let (package, class) = (strings(number(&mut names)?)?, strings(number(&mut names)?)?);
            text.extend(if package.is_empty() { class.to_vec() } else { [package, class].join(&b'/') });
        }
    }
    Some(text)
}

/// A big-endian number of four bytes, unless the top bit is set: then the next two bits give its size.
fn number(rest: &mut &[u8]) -> Option<usize> {
    let first = usize::from(*rest.split_off_first()?);
    let (size, high) = if first < 0x80 { (4, first) } else { (first >> 5 & 3, first & 0x1F) };
    Some(rest.split_off(..size.checked_sub(1)?)?.iter().fold(high, |value, &byte| value << 8 | usize::from(byte)))
}

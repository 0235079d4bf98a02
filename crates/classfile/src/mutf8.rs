//! Modified UTF-8 (JVMS 4.4.7): each UTF-16 unit is encoded on its own, and zero takes two bytes.

/// Splits off the first UTF-16 unit, with the length of its encoding.
#[inline]
fn first_unit(bytes: &[u8]) -> Option<(u16, usize)> {
    let low = |byte: u8| u16::from(byte & 0x3f);
    match *bytes {
        [a @ 0x01..=0x7f, ..] => Some((a.into(), 1)),
        [a @ 0xc0..=0xdf, b @ 0x80..=0xbf, ..] => Some((low(a) << 6 | low(b), 2)),
        [a @ 0xe0..=0xef, b @ 0x80..=0xbf, c @ 0x80..=0xbf, ..] => Some((u16::from(a) << 12 | low(b) << 6 | low(c), 3)),
        _ => None,
    }
}

/// How many bytes encode `unit`.
#[inline]
pub fn encoded_length(unit: u16) -> usize {
    match unit {
        0x01..=0x7f => 1,
        0 | 0x80..=0x7ff => 2,
        _ => 3,
    }
}

/// Decodes `bytes`. A byte that starts no valid sequence stands for itself, which is what JNI callers expect.
#[inline]
pub fn to_utf16(mut bytes: &[u8]) -> impl Iterator<Item = u16> + Clone {
    std::iter::from_fn(move || {
        let (unit, length) = first_unit(bytes).or_else(|| Some((u16::from(*bytes.first()?), 1)))?;
        bytes = &bytes[length..];
        Some(unit)
    })
}

pub fn from_utf16(units: impl IntoIterator<Item = u16>) -> Vec<u8> {
    let units = units.into_iter();
    let mut bytes = Vec::with_capacity(units.size_hint().0);
    for unit in units {
        let continuation = |shift: u32| 0x80 | (unit >> shift) as u8 & 0x3f;
        match encoded_length(unit) {
            1 => bytes.push(unit as u8),
            2 => bytes.extend([0xc0 | (unit >> 6) as u8, continuation(0)]),
            _ => bytes.extend([0xe0 | (unit >> 12) as u8, continuation(6), continuation(0)]),
        }
    }
    bytes
}

pub fn from_str(text: &str) -> Vec<u8> {
    from_utf16(text.encode_utf16())
}

/// Decodes `bytes`, replacing unpaired surrogates.
pub fn to_string_lossy(bytes: &[u8]) -> String {
    if let Ok(text) = str::from_utf8(bytes) {
        return text.into();
    }
    char::decode_utf16(to_utf16(bytes)).map(|decoded| decoded.unwrap_or(char::REPLACEMENT_CHARACTER)).collect()
}

/// Whether `bytes` is well formed, with every unit in its shortest encoding.
pub fn is_valid(bytes: &[u8]) -> bool {
    is_well_formed(bytes, false)
}

pub(crate) fn is_well_formed(mut bytes: &[u8], allow_overlong: bool) -> bool {
    // No early exit, so that the usual case compiles to vector code.
    if bytes.iter().fold(true, |ascii, &byte| ascii & (byte as i8 > 0)) {
        return true;
    }
    while let Some((unit, length)) = first_unit(bytes) {
        if length != encoded_length(unit) && !allow_overlong {
            return false;
        }
        bytes = &bytes[length..];
    }
    bytes.is_empty()
}

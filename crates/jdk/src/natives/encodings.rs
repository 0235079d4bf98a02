//! Shortcuts for Base64's whole groups. They have too many arguments to be attempts, and the JDK checks their bounds.

use std::sync::LazyLock;

use base64::Engine;
use base64::engine::Simd;
use base64::engine::general_purpose::NO_PAD;
use dewar_heap::ObjectRef;

use super::leaf::{part, view, writable_part};
use super::{NativeClass, natives};

pub const NATIVES: &[NativeClass] = natives! {
    "java/util/Base64$Encoder" { "encodeBlock" => leaf(encode_block) }
    "java/util/Base64$Decoder" { "decodeBlock" => leaf(decode_block) }
};

/// Indexed by whether the alphabet is the one for URLs.
static ENGINES: LazyLock<[Simd; 2]> = LazyLock::new(|| [Simd::standard(NO_PAD), Simd::url_safe(NO_PAD)]);

/// Lets `convert` write what it makes of a range of `source`, in the room that `destination` has from `to` on. It is
/// given a copy if the arrays are one, so `prepare` should first cut the range down to what will be converted.
///
/// # Safety
/// The arrays are null or `byte[]`s.
unsafe fn transcode(
    (source, from, end): (ObjectRef, i32, i32),
    (destination, to): (ObjectRef, i32),
    prepare: impl FnOnce(&[u8]) -> usize,
    convert: impl FnOnce(&[u8], &mut [u8]) -> Option<usize>,
) -> Option<usize> {
    // SAFETY: the caller's promise, and the input is not borrowed from the destination.
    unsafe {
        let input = part(view::<u8, u8>(source)?, from, end.checked_sub(from)?)?;
        let input = &input[..prepare(input)];
        let copy = (source == destination).then(|| input.to_vec());
        let room = (destination.non_null()?.array_length() as i32).checked_sub(to)?;
        convert(copy.as_deref().unwrap_or(input), writable_part::<u8, u8>(destination, to, room)?)
    }
}

unsafe extern "C" fn encode_block(
    _: ObjectRef,
    source: ObjectRef,
    from: i32,
    end: i32,
    destination: ObjectRef,
    to: i32,
    is_url: i32,
) {
    let engine = &ENGINES[usize::from(is_url != 0)];
    let encode =
        |input: &[u8], output: &mut [u8]| engine.encode_slice(input, output.get_mut(..input.len() / 3 * 4)?).ok();
    // SAFETY: the arguments have their Java types.
    unsafe { transcode((source, from, end), (destination, to), <[u8]>::len, encode) };
}

/// Tests a block at a time with no early exit, which compiles to vector code.
fn count_while(bytes: &[u8], holds: impl Fn(u8) -> bool) -> usize {
    const BLOCK: usize = 16;
    let all_hold = |block: &&[u8; BLOCK]| block.iter().fold(true, |all, &byte| all & holds(byte));
    let start = BLOCK * bytes.as_chunks().0.iter().take_while(all_hold).count();
    start + bytes[start..].iter().take_while(|&&byte| holds(byte)).count()
}

/// Stops before the first group that has a stray character, and leaves that to its caller.
unsafe extern "C" fn decode_block(
    _: ObjectRef,
    source: ObjectRef,
    from: i32,
    end: i32,
    destination: ObjectRef,
    to: i32,
    is_url: i32,
    _is_mime: i32,
) -> i32 {
    let (engine, [first_sign, second_sign]) = if is_url != 0 { (&ENGINES[1], *b"-_") } else { (&ENGINES[0], *b"+/") };
    let is_digit = |byte: u8| {
        ((byte | 0x20).wrapping_sub(b'a') < 26)
            | (byte.wrapping_sub(b'0') < 10)
            | (byte == first_sign)
            | (byte == second_sign)
    };
    let whole_groups = |input: &[u8]| count_while(input, is_digit) / 4 * 4;
    let decode =
        |input: &[u8], output: &mut [u8]| engine.decode_slice(input, output.get_mut(..input.len() / 4 * 3)?).ok();
    // SAFETY: the arguments have their Java types.
    unsafe { transcode((source, from, end), (destination, to), whole_groups, decode) }.unwrap_or(0) as i32
}

//! Shortcuts for checksums and message digests. The crates behind them choose instructions by the processor.

use dewar_heap::ObjectRef;
use dewar_runtime::Attempt;

use super::instance_field::InstanceField;
use super::leaf::{attempt, part, view, writable_part};
use super::{NativeClass, natives};

pub const NATIVES: &[NativeClass] = natives! {
    "java/util/zip/CRC32" {
        "update(II)" => leaf(crc32_of_byte),
        "updateBytes0" => attempt(of_array::<Crc32>),
        "updateByteBuffer0" => attempt(of_memory::<Crc32>),
    }
    "java/util/zip/CRC32C" {
        "updateBytes" => attempt(of_array::<Crc32c>),
        "updateDirectByteBuffer" => attempt(of_memory::<Crc32c>),
    }
    "java/util/zip/Adler32" {
        "updateBytes" => attempt(of_array::<Adler32>),
        "updateByteBuffer" => attempt(of_memory::<Adler32>),
    }
    "sun/security/provider/MD5" { "implCompress0" => attempt(compress_md5) }
    "sun/security/provider/SHA" { "implCompress0" => attempt(compress_sha1) }
    "sun/security/provider/SHA2" { "implCompress0" => attempt(compress_sha256) }
    "sun/security/provider/SHA5" { "implCompress0" => attempt(compress_sha512) }
};

trait Checksum {
    fn update(sum: u32, bytes: &[u8]) -> u32;

    /// How many bytes the Java method's last argument stands for.
    fn length(_start: i32, last_argument: i32) -> Option<i32> {
        Some(last_argument)
    }
}

struct Crc32;
struct Crc32c;
struct Adler32;

impl Checksum for Crc32 {
    fn update(sum: u32, bytes: &[u8]) -> u32 {
        let mut hasher = crc32fast::Hasher::new_with_initial(sum);
        hasher.update(bytes);
        hasher.finalize()
    }
}

impl Checksum for Crc32c {
    /// Java keeps this one inverted.
    fn update(sum: u32, bytes: &[u8]) -> u32 {
        !crc32c::crc32c_append(!sum, bytes)
    }

    fn length(start: i32, end: i32) -> Option<i32> {
        end.checked_sub(start)
    }
}

impl Checksum for Adler32 {
    fn update(sum: u32, bytes: &[u8]) -> u32 {
        let mut hasher = simd_adler32::Adler32::from_checksum(sum);
        hasher.write(bytes);
        hasher.finish()
    }
}

extern "C" fn crc32_of_byte(sum: u32, byte: i32) -> u32 {
    Crc32::update(sum, &[byte as u8])
}

unsafe extern "C" fn of_array<C: Checksum>(sum: u32, array: ObjectRef, start: i32, last: i32) -> Attempt {
    // SAFETY: the arguments have their Java types.
    attempt(|| Some(C::update(sum, part(unsafe { view::<u8, u8>(array) }?, start, C::length(start, last)?)?)))
}

unsafe extern "C" fn of_memory<C: Checksum>(sum: u32, address: *const u8, start: i32, last: i32) -> Attempt {
    attempt(|| {
        let (length, start) = (usize::try_from(C::length(start, last)?).ok()?, usize::try_from(start).ok()?);
        // SAFETY: the JDK passes a range of a direct buffer, which it keeps alive.
        (!address.is_null()).then(|| C::update(sum, unsafe { std::slice::from_raw_parts(address.add(start), length) }))
    })
}

/// Declares, for each digest, the shortcut that runs one block into its `state` field.
macro_rules! compressors {
    ($($name:ident: $class:literal, [$word:ty; $words:literal], $compress:path;)*) => {$(
        unsafe extern "C" fn $name(digest: ObjectRef, input: ObjectRef, start: i32) -> Attempt {
            static STATE: InstanceField = InstanceField::new($class, "state");
            attempt(|| {
                // SAFETY: the arguments have their Java types, and the state is an array of another type than the input.
                let (state, input) = unsafe {
                    (writable_part::<$word, $word>(STATE.reference(digest)?, 0, $words)?, view::<u8, u8>(input)?)
                };
                let block = input.get(usize::try_from(start).ok()?..)?.first_chunk()?;
                $compress(state.try_into().ok()?, std::slice::from_ref(block));
                Some(0)
            })
        }
    )*};
}

compressors! {
    compress_md5: "sun/security/provider/MD5", [u32; 4], md5::block_api::compress;
    compress_sha1: "sun/security/provider/SHA", [u32; 5], sha1::block_api::compress;
    compress_sha256: "sun/security/provider/SHA2", [u32; 8], sha2::block_api::compress256;
    compress_sha512: "sun/security/provider/SHA5", [u64; 8], sha2::block_api::compress512;
}

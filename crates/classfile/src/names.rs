//! Facts about member names.

/// A fast hash of a name that is the same in every run. It does not resist crafted collisions.
#[inline]
pub fn name_hash(name: &[u8]) -> u32 {
    fn mix(state: u64, word: u64) -> u64 {
        let product = u128::from(state ^ word) * 0x9e37_79b9_7f4a_7c15;
        product as u64 ^ (product >> 64) as u64
    }
    let mut state = (name.len() as u64).wrapping_mul(0xd6e8_feb8_6659_fd93);
    // Thousands of members can share one huge name, and parsing must not take the product of the two.
    let name = &name[..name.len().min(256)];
    // The tail is read as whole words that may overlap what came before, which needs no loop over bytes.
    let tail = if let Some(last) = name.last_chunk() {
        for word in name[..name.len() - 1].as_chunks().0 {
            state = mix(state, u64::from_le_bytes(*word));
        }
        u64::from_le_bytes(*last)
    } else if let (Some(first), Some(last)) = (name.first_chunk(), name.last_chunk()) {
        u64::from(u32::from_le_bytes(*first)) << 32 | u64::from(u32::from_le_bytes(*last))
    } else {
        name.iter().fold(0, |word, &byte| word << 8 | u64::from(byte))
    };
    let hash = mix(state, tail);
    (hash ^ hash >> 32) as u32
}

/// Whether a method takes its descriptor from the call site (JVMS 2.9.3).
#[inline]
pub fn is_signature_polymorphic(class: &[u8], name: &[u8]) -> bool {
    match class {
        b"java/lang/invoke/MethodHandle" => matches!(
            name,
            b"invoke"
                | b"invokeExact"
                | b"invokeBasic"
                | b"linkToVirtual"
                | b"linkToStatic"
                | b"linkToSpecial"
                | b"linkToInterface"
                | b"linkToNative"
        ),
        b"java/lang/invoke/VarHandle" => is_access_mode(name),
        _ => false,
    }
}

fn is_access_mode(name: &[u8]) -> bool {
    let ordered = name.strip_suffix(b"Acquire").or(name.strip_suffix(b"Release"));
    matches!(
        ordered.unwrap_or(name),
        b"weakCompareAndSet"
            | b"compareAndExchange"
            | b"getAndSet"
            | b"getAndAdd"
            | b"getAndBitwiseOr"
            | b"getAndBitwiseAnd"
            | b"getAndBitwiseXor"
    ) || matches!(
        name,
        b"get"
            | b"set"
            | b"getVolatile"
            | b"setVolatile"
            | b"getAcquire"
            | b"setRelease"
            | b"getOpaque"
            | b"setOpaque"
            | b"compareAndSet"
            | b"weakCompareAndSetPlain"
    )
}

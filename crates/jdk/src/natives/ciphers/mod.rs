//! Shortcuts for AES with its chaining and counter modes, GHASH, ChaCha20 and Poly1305.
//!
//! Crates take whole keys and give whole results. Java has already expanded the key, and keeps the running state, so
//! only ChaCha20 can come from one.

mod aes;
mod blocks;
mod chacha;
mod ghash;

use super::NativeClass;

pub fn natives() -> impl Iterator<Item = &'static NativeClass> {
    // A method with a shortcut is never optimized, so a processor without the instructions gets no rows.
    let on_blocks = blocks::Width::best().map(|_| aes::NATIVES.iter().chain(ghash::NATIVES));
    on_blocks.into_iter().flatten().chain(chacha::NATIVES)
}

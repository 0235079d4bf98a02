//! Copying and filling memory that other threads may be using.
//!
//! A racing thread must never see part of an element, and a copy must never take part of one. `memmove` does not
//! promise that: it may use `rep movsb`, which can stop after any byte. Here each access is an instruction that is
//! written out, and is as wide as the length allows. It starts a whole number of widths from one end of the range, or
//! from an aligned address. So it takes whole elements, of whatever size up to 8 bytes divides both addresses and the
//! length.

use std::arch::asm;
use std::arch::x86_64::{__m128i, __m256i, __m512i};
use std::mem::{transmute, transmute_copy};
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

/// A string instruction takes a while to start, but writes whole cache lines without reading them first.
const LEAST_FOR_STRING_INSTRUCTION: usize = 24 << 10;

type Writer<S> = unsafe extern "C" fn(to: *mut u8, source: S, bytes: usize);

/// The writers in use. Asking what the processor has at each copy would double the time of a short one.
static COPY: AtomicPtr<()> = AtomicPtr::new(write_with_sse2::<*const u8> as _);
static FILL: AtomicPtr<()> = AtomicPtr::new(write_with_sse2::<u8> as _);

/// Those that this processor can run, the best last.
fn writers<S: Source>() -> impl Iterator<Item = Writer<S>> {
    let all: [(bool, Writer<S>); 3] = [
        (true, write_with_sse2),
        (is_x86_feature_detected!("avx"), write_with_avx),
        // The processors that lack VBMI2 slow their clocks for AVX-512.
        (is_x86_feature_detected!("avx512vbmi2"), write_with_avx512),
    ];
    all.into_iter().filter_map(|(can_run, writer)| can_run.then_some(writer))
}

/// The C function behind [`copy`]. Until a VM has asked for it, copies and fills keep to SSE2.
pub(crate) fn choose_writers() -> *const () {
    writers::<*const u8>().for_each(|writer| COPY.store(writer as _, Relaxed));
    writers::<u8>().for_each(|writer| FILL.store(writer as _, Relaxed));
    COPY.load(Relaxed)
}

/// Like `memmove`.
///
/// # Safety
/// The ranges are readable and writable. They may overlap.
#[inline]
pub unsafe fn copy(to: *mut u8, from: *const u8, bytes: usize) {
    // SAFETY: the caller's promise; the pointer is to such a writer.
    unsafe { transmute::<*mut (), Writer<*const u8>>(COPY.load(Relaxed))(to, from, bytes) }
}

/// [`copy`], with a length in elements.
///
/// # Safety
/// As for `copy`.
#[inline]
pub unsafe fn copy_elements<T>(to: *mut T, from: *const T, length: usize) {
    // SAFETY: the caller's promise.
    unsafe { copy(to.cast(), from.cast(), length * size_of::<T>()) }
}

/// Like `memset`.
///
/// # Safety
/// The range is writable.
#[inline]
pub unsafe fn fill(to: *mut u8, value: u8, bytes: usize) {
    // SAFETY: the caller's promise; the pointer is to such a writer.
    unsafe { transmute::<*mut (), Writer<u8>>(FILL.load(Relaxed))(to, value, bytes) }
}

/// What one instruction moves. The methods need that many bytes at the address, and a processor with the instruction.
trait Piece: Copy {
    unsafe fn load(from: *const u8) -> Self;
    unsafe fn store(self, to: *mut u8);
}

macro_rules! pieces {
    ($($piece:ty: $feature:literal, $class:ident, $load:literal, $store:literal;)*) => {$(
        impl Piece for $piece {
            #[inline]
            #[target_feature(enable = $feature)]
            unsafe fn load(from: *const u8) -> Self {
                let piece;
                // SAFETY: see the trait.
                unsafe { asm!($load, out($class) piece, in(reg) from, options(readonly, nostack, preserves_flags)) };
                piece
            }

            #[inline]
            #[target_feature(enable = $feature)]
            unsafe fn store(self, to: *mut u8) {
                // SAFETY: see the trait.
                unsafe { asm!($store, in(reg) to, in($class) self, options(nostack, preserves_flags)) }
            }
        }
    )*};
}

pieces! {
    u8: "sse2", reg_byte, "mov {}, [{}]", "mov [{}], {}";
    u16: "sse2", reg, "movzx {:e}, word ptr [{}]", "mov [{}], {:x}";
    u32: "sse2", reg, "mov {:e}, [{}]", "mov [{}], {:e}";
    u64: "sse2", reg, "mov {}, [{}]", "mov [{}], {}";
    __m128i: "sse2", xmm_reg, "movups {}, [{}]", "movups [{}], {}";
    __m256i: "avx", ymm_reg, "vmovups {}, [{}]", "vmovups [{}], {}";
    __m512i: "avx512f", zmm_reg, "vmovups {}, [{}]", "vmovups [{}], {}";
}

/// What is to be written: the bytes at an address, or one byte again and again.
trait Source: Copy {
    unsafe fn piece<P: Piece>(self, offset: usize) -> P;

    /// How far `to` is above it, if it is in memory.
    fn distance_to(self, to: *mut u8) -> Option<usize>;

    /// Writes its `words` of 8 bytes from `offset` on, with one string instruction.
    unsafe fn write_words(self, to: *mut u8, offset: usize, words: usize);
}

impl Source for *const u8 {
    #[inline(always)]
    unsafe fn piece<P: Piece>(self, offset: usize) -> P {
        // SAFETY: the callers keep within the range.
        unsafe { P::load(self.add(offset)) }
    }

    #[inline(always)]
    fn distance_to(self, to: *mut u8) -> Option<usize> {
        Some(to.addr().wrapping_sub(self.addr()))
    }

    #[inline(always)]
    unsafe fn write_words(self, to: *mut u8, offset: usize, words: usize) {
        // SAFETY: the callers keep within the ranges.
        unsafe {
            let (to, from) = (to.add(offset), self.add(offset));
            asm!("rep movsq", inout("rdi") to => _, inout("rsi") from => _, inout("rcx") words => _, options(nostack));
        }
    }
}

impl Source for u8 {
    #[inline(always)]
    unsafe fn piece<P: Piece>(self, _: usize) -> P {
        // SAFETY: no piece is wider, and any bytes are a piece.
        unsafe { transmute_copy(&[self; size_of::<__m512i>()]) }
    }

    #[inline(always)]
    fn distance_to(self, _: *mut u8) -> Option<usize> {
        None
    }

    #[inline(always)]
    unsafe fn write_words(self, to: *mut u8, offset: usize, words: usize) {
        // SAFETY: the callers keep within the range.
        unsafe {
            let (to, word) = (to.add(offset), self.piece::<u64>(0));
            asm!("rep stosq", inout("rdi") to => _, in("rax") word, inout("rcx") words => _, options(nostack));
        }
    }
}

/// Adjacent pieces that have been read, and their offset.
struct Run<P, const COUNT: usize>([P; COUNT], usize);

impl<P: Piece, const COUNT: usize> Run<P, COUNT> {
    const BYTES: usize = COUNT * size_of::<P>();

    #[inline(always)]
    unsafe fn read(source: impl Source, offset: usize) -> Self {
        // SAFETY: the callers keep within the range. A closure would lose their target features.
        unsafe {
            let mut pieces = [source.piece(offset); COUNT];
            for (index, piece) in pieces.iter_mut().enumerate().skip(1) {
                *piece = source.piece(offset + index * size_of::<P>());
            }
            Self(pieces, offset)
        }
    }

    #[inline(always)]
    unsafe fn write(self, to: *mut u8) {
        for (index, piece) in self.0.iter().enumerate() {
            // SAFETY: the callers keep within the range.
            unsafe { piece.store(to.add(self.1 + index * size_of::<P>())) };
        }
    }

    /// For a length of one to two runs. All is read before any is written, so the ranges may overlap.
    #[inline(always)]
    unsafe fn write_both_ends(to: *mut u8, source: impl Source, bytes: usize) {
        // SAFETY: both runs are within the range.
        unsafe {
            let (head, tail) = (Self::read(source, 0), Self::read(source, bytes - Self::BYTES));
            head.write(to);
            tail.write(to);
        }
    }
}

unsafe extern "C" fn write_with_sse2<S: Source>(to: *mut u8, source: S, bytes: usize) {
    // SAFETY: the callers vouch for the ranges and the processor.
    unsafe { write::<__m128i>(to, source, bytes) }
}

#[target_feature(enable = "avx")]
unsafe extern "C" fn write_with_avx<S: Source>(to: *mut u8, source: S, bytes: usize) {
    // SAFETY: the callers vouch for the ranges and the processor.
    unsafe { write::<__m256i>(to, source, bytes) }
}

#[target_feature(enable = "avx512vbmi2")]
unsafe extern "C" fn write_with_avx512<S: Source>(to: *mut u8, source: S, bytes: usize) {
    // SAFETY: the callers vouch for the ranges and the processor.
    unsafe { write::<__m512i>(to, source, bytes) }
}

/// `P` is the widest piece. The loops store at aligned addresses, and leave the ends for last.
#[inline(always)]
unsafe fn write<P: Piece>(to: *mut u8, source: impl Source, bytes: usize) {
    let (width, stride) = (size_of::<P>(), Run::<P, 4>::BYTES);
    // SAFETY: the callers vouch for the ranges, and every run is within them.
    unsafe {
        if bytes < width {
            match bytes {
                32.. => Run::<__m128i, 2>::write_both_ends(to, source, bytes),
                16.. => Run::<__m128i, 1>::write_both_ends(to, source, bytes),
                8.. => Run::<u64, 1>::write_both_ends(to, source, bytes),
                4.. => Run::<u32, 1>::write_both_ends(to, source, bytes),
                2.. => Run::<u16, 1>::write_both_ends(to, source, bytes),
                1 => Run::<u8, 1>::read(source, 0).write(to),
                0 => {}
            }
        } else if bytes <= 2 * width {
            Run::<P, 1>::write_both_ends(to, source, bytes)
        } else if bytes <= 4 * width {
            Run::<P, 2>::write_both_ends(to, source, bytes)
        } else if bytes <= 8 * width {
            Run::<P, 4>::write_both_ends(to, source, bytes)
        } else if source.distance_to(to).is_some_and(|distance| distance < bytes) {
            let (head, tail) = (Run::<P, 4>::read(source, 0), Run::<P, 1>::read(source, bytes - width));
            let mut end = bytes - (to.addr() + bytes) % width;
            while end > stride {
                end -= stride;
                Run::<P, 4>::read(source, end).write(to);
            }
            head.write(to);
            tail.write(to);
        } else {
            let (head, tail) = (Run::<P, 1>::read(source, 0), Run::<P, 4>::read(source, bytes - stride));
            let mut start = width - to.addr() % width;
            let overlaps = source.distance_to(to).is_some_and(|distance| distance.wrapping_neg() < bytes);
            if bytes >= LEAST_FOR_STRING_INSTRUCTION && !overlaps {
                source.write_words(to, start, (bytes - start) / 8);
            } else {
                while start < bytes - stride {
                    Run::<P, 4>::read(source, start).write(to);
                    start += stride;
                }
            }
            head.write(to);
            tail.write(to);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use super::*;

    fn lengths() -> impl Iterator<Item = usize> {
        (0..800).chain([0, 1, 8, 63].map(|more| LEAST_FOR_STRING_INSTRUCTION + more))
    }

    #[test]
    fn copies_and_fills_like_the_standard_library() {
        for bytes in lengths() {
            let original: Vec<u8> = (0..2 * bytes + 200).map(|index| (index % 251) as u8).collect();
            for (from, to) in [(0, 1), (1, 0), (7, 7), (3, 100), (100, 30), (5, bytes + 64), (bytes + 9, 8)] {
                let mut expected = original.clone();
                expected.copy_within(from..from + bytes, to);
                for writer in writers() {
                    let mut memory = original.clone();
                    let start = memory.as_mut_ptr();
                    // SAFETY: both ranges are in the vector.
                    unsafe { writer(start.add(to), start.add(from).cast_const(), bytes) };
                    assert!(memory == expected, "{bytes} bytes from {from} to {to}");
                }
                expected[to..to + bytes].fill(0xfe);
                for writer in writers() {
                    let mut memory = original.clone();
                    // SAFETY: the range is in the vector.
                    unsafe { writer(memory.as_mut_ptr().add(to), 0xfe, bytes) };
                    assert!(memory == expected, "{bytes} bytes at {to}");
                }
            }
        }
    }

    /// Notes the edges of each access. What is read at an offset is written at the same one.
    #[derive(Clone, Copy)]
    struct Spy<'a> {
        edges: &'a RefCell<Vec<usize>>,
        distance: Option<usize>,
    }

    impl Source for Spy<'_> {
        unsafe fn piece<P: Piece>(self, offset: usize) -> P {
            self.edges.borrow_mut().extend([offset, offset + size_of::<P>()]);
            // SAFETY: a byte has a piece at every offset.
            unsafe { 0.piece(offset) }
        }

        fn distance_to(self, _: *mut u8) -> Option<usize> {
            self.distance
        }

        unsafe fn write_words(self, _: *mut u8, offset: usize, _: usize) {
            self.edges.borrow_mut().push(offset);
        }
    }

    #[test]
    fn no_access_ends_within_an_element() {
        let mut memory = vec![0u64; LEAST_FOR_STRING_INSTRUCTION / 4];
        for (size, bytes) in [2, 4, 8].into_iter().flat_map(|size| lengths().map(move |bytes| (size, bytes))) {
            let edges = RefCell::default();
            for (index, distance) in [(0, None), (1, None), (3, Some(size)), (6, Some(size))] {
                for writer in writers().filter(|_| bytes.is_multiple_of(size)) {
                    // SAFETY: the range is in the vector.
                    unsafe {
                        writer(
                            memory.as_mut_ptr().cast::<u8>().add(index * size),
                            Spy { edges: &edges, distance },
                            bytes,
                        )
                    };
                }
            }
            assert!(edges.borrow().iter().all(|edge: &usize| edge.is_multiple_of(size)), "{bytes} bytes by {size}");
        }
    }
}

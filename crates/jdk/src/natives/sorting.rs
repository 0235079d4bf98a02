//! Sorting arrays of numbers with sorts that hardly branch on the data.

use dewar_runtime::{Handle, Primitive, Result, Thread, Value};
use smallvec::SmallVec;

use super::{NativeClass, natives};

pub const WRAPPERS: &[NativeClass] = natives! {
    "java/util/DualPivotQuicksort" {
        "sort(Ljava/util/DualPivotQuicksort$Sorter;[I" => builtin(sort::<i32>),
        "sort(Ljava/util/DualPivotQuicksort$Sorter;[J" => builtin(sort::<i64>),
        "sort(Ljava/util/DualPivotQuicksort$Sorter;[F" => builtin(sort::<f32>),
        "sort(Ljava/util/DualPivotQuicksort$Sorter;[D" => builtin(sort::<f64>),
    }
};

/// A range is sorted in a copy, which neither a collection nor a racing thread disturbs. Java partitions a longer one.
const LONGEST_COPY: usize = 1 << 20;
/// A shorter range is not worth letting collections go ahead for.
const SHORT: usize = 64;
/// Ranges whose runs are this long, on average, are merged.
const LONG_RUN: usize = 512;

/// A radix sort pays from this many elements for each byte of a key.
const LEAST_FOR_RADIX: usize = 128;

/// A number, and an integer that is ordered as Java orders it. Java has set aside the NaNs.
trait Sortable: Primitive + Copy + Send {
    type Key: radsort::Key + Ord + Copy + Send + Sync;

    fn key(self) -> Self::Key;
    fn from_key(key: Self::Key) -> Self;
}

macro_rules! sortable {
    ($($integer:ty, $float:ty;)*) => {$(
        impl Sortable for $integer {
            type Key = Self;

            fn key(self) -> Self {
                self
            }

            fn from_key(key: Self) -> Self {
                key
            }
        }

        impl Sortable for $float {
            type Key = $integer;

            fn key(self) -> $integer {
                let bits = self.to_bits() as $integer;
                if bits < 0 { bits ^ <$integer>::MAX } else { bits }
            }

            fn from_key(key: $integer) -> Self {
                Self::from_bits(Self::from_bits(key as _).key() as _)
            }
        }
    )*};
}

sortable! {
    i32, f32;
    i64, f64;
}

fn sort<T: Sortable>(
    thread: &Thread,
    sorter: Option<Handle>,
    array: Handle,
    bits: i32,
    low: i32,
    high: i32,
) -> Result<Value> {
    let range = low as usize..high.max(low) as usize;
    let mut keys = SmallVec::<[T::Key; SHORT]>::new();
    if range.len() > LONGEST_COPY || range.end > array.length() || keys.try_reserve_exact(range.len()).is_err() {
        return thread.run_wrapped(&[sorter.into(), array.into(), bits.into(), low.into(), high.into()]);
    }
    // Plain loops could become `memcpy`, which may tear an element.
    array.with_elements::<T, _>(|elements| {
        // SAFETY: the pointer is a cell's.
        keys.extend(elements[range.clone()].iter().map(|each| unsafe { each.as_ptr().read_volatile() }.key()))
    });
    if keys.is_sorted() {
        return Ok(().into());
    } else if keys.len() <= SHORT {
        keys.sort_unstable();
    } else {
        thread.blocking(|| sort_long(&mut keys));
    }
    array.with_elements::<T, _>(|elements| {
        for (element, &key) in elements[range].iter().zip(&keys) {
            // SAFETY: the pointer is a cell's.
            unsafe { element.as_ptr().write_volatile(T::from_key(key)) };
        }
    });
    Ok(().into())
}

fn sort_long<Key: radsort::Key + Ord>(keys: &mut [Key]) {
    let turns = keys.array_windows().filter(|[a, b, c]| (a > b) != (b > c)).count();
    if turns < keys.len() / LONG_RUN {
        keys.sort();
    } else if keys.len() >= LEAST_FOR_RADIX * size_of::<Key>() {
        radsort::sort(keys);
    } else {
        keys.sort_unstable();
    }
}

//! Shortcuts for `BigInteger`'s inner loops, on 64-bit limbs. Each declines whatever would throw.
//!
//! Java keeps 32-bit digits, the most significant first. Limbs here have the least significant first.

use dewar_heap::ObjectRef;
use dewar_runtime::Attempt;
use smallvec::{SmallVec, smallvec};

use super::leaf::{attempt, part, view, writable_part};
use super::{NativeClass, natives};

pub const NATIVES: &[NativeClass] = natives! {
    "java/math/BigInteger" {
        "implMultiplyToLen" => attempt(multiply_to_length),
        "implSquareToLen" => attempt(square_to_length),
        "implMulAdd" => attempt(multiply_add),
        "implMontgomeryMultiply" => attempt(montgomery_multiply),
        "implMontgomerySquare" => attempt(montgomery_square),
        "shiftLeftImplWorker" => attempt(shift_left),
        "shiftRightImplWorker" => attempt(shift_right),
    }
};

/// Holds the operands of schoolbook multiplication, and the product for a 2048-bit modulus, with no allocation.
type Limbs = SmallVec<[u64; 64]>;

#[inline(always)]
fn join([high, low]: [u32; 2]) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}

#[inline(always)]
fn split(limb: u64) -> [u32; 2] {
    [(limb >> 32) as u32, limb as u32]
}

/// Sets `limbs` to the first `length` digits of an array.
///
/// # Safety
/// As for [`view`] of an `int[]`.
#[inline(always)]
unsafe fn read(limbs: &mut Limbs, array: ObjectRef, length: i32) -> Option<()> {
    // SAFETY: the caller's promise.
    let (odd, pairs) = part(unsafe { view::<u32, u32>(array) }?, 0, length)?.as_rchunks();
    *limbs = smallvec![odd.first().map_or(0, |&digit| digit.into()); pairs.len() + odd.len()];
    for (limb, &pair) in limbs.iter_mut().zip(pairs.iter().rev()) {
        *limb = join(pair);
    }
    (length > 0).then_some(())
}

/// Fills `digits` from the least significant end with the limbs that `next` gives for 0, 1 and so on.
#[inline(always)]
fn write(digits: &mut [u32], mut next: impl FnMut(usize) -> u64) {
    let (odd, pairs) = digits.as_rchunks_mut();
    for (index, pair) in pairs.iter_mut().rev().enumerate() {
        *pair = split(next(index));
    }
    odd.iter_mut().for_each(|digit| *digit = next(pairs.len()) as u32);
}

/// The running sum of one column of a long multiplication.
#[derive(Clone, Copy, Default)]
struct Column {
    low: u128,
    high: u64,
}

impl Column {
    #[inline(always)]
    fn add(&mut self, addend: u128) {
        let (sum, carry) = self.low.overflowing_add(addend);
        (self.low, self.high) = (sum, self.high + u64::from(carry));
    }

    /// Adds the products of the first of `a` with the last of `b`, and so on.
    #[inline(always)]
    fn add_crosswise(&mut self, a: &[u64], b: &[u64]) {
        a.iter().zip(b.iter().rev()).for_each(|(&a, &b)| self.add(u128::from(a) * u128::from(b)));
    }

    /// Adds each `a[i] * b[j]` for which `i + j` is `number`.
    #[inline(always)]
    fn add_products(&mut self, number: usize, a: &[u64], b: &[u64]) {
        let top = number.min(b.len() - 1);
        self.add_crosswise(a.get(number - top..).unwrap_or_default(), &b[..=top]);
    }

    /// Like [`Self::add_products`] of `a` with itself, in half the multiplications.
    #[inline(always)]
    fn add_squares(&mut self, number: usize, a: &[u64]) {
        let (top, mut half) = (number.min(a.len() - 1), Column::default());
        let (lower, upper) = a.get(number - top..=top).map_or((&[][..], &[][..]), |span| span.split_at(span.len() / 2));
        half.add_crosswise(lower, upper);
        self.add(half.low);
        self.add(half.low);
        self.high += 2 * half.high;
        if upper.len() > lower.len() {
            self.add(u128::from(upper[0]) * u128::from(upper[0]));
        }
    }

    /// Gives the finished limb, and keeps the carry for the next column.
    #[inline(always)]
    fn advance(&mut self) -> u64 {
        let limb = self.low as u64;
        *self = Column { low: self.low >> 64 | u128::from(self.high) << 64, high: 0 };
        limb
    }
}

#[inline(always)]
fn write_columns(digits: &mut [u32], gather: impl Fn(&mut Column, usize)) {
    let mut column = Column::default();
    write(digits, |number| {
        gather(&mut column, number);
        column.advance()
    });
}

unsafe extern "C" fn multiply_to_length(
    x: ObjectRef,
    x_length: i32,
    y: ObjectRef,
    y_length: i32,
    z: ObjectRef,
) -> Attempt {
    attempt(|| {
        let (mut a, mut b) = (Limbs::new(), Limbs::new());
        // SAFETY: the arguments have their Java types, and the operands are copies.
        let digits = unsafe {
            read(&mut a, x, x_length)?;
            read(&mut b, y, y_length)?;
            writable_part::<u32, u32>(z, 0, x_length.checked_add(y_length)?)?
        };
        let (a, b) = (&a[..], &b[..]);
        write_columns(digits, |column, number| column.add_products(number, a, b));
        Some(z.0)
    })
}

unsafe extern "C" fn square_to_length(x: ObjectRef, length: i32, z: ObjectRef, z_length: i32) -> Attempt {
    attempt(|| {
        let mut a = Limbs::new();
        // SAFETY: the arguments have their Java types, and the operand is a copy.
        let digits = unsafe {
            read(&mut a, x, length)?;
            writable_part::<u32, u32>(z, 0, length.checked_mul(2).filter(|&double| double == z_length)?)?
        };
        write_columns(digits, |column, number| column.add_squares(number, &a));
        Some(z.0)
    })
}

/// Adds `factor` times the first `length` digits of `terms` to `sum`, above its `skipped` lowest digits.
unsafe extern "C" fn multiply_add(sum: ObjectRef, terms: ObjectRef, skipped: i32, length: i32, factor: u32) -> Attempt {
    attempt(|| {
        (sum != terms).then_some(())?;
        // SAFETY: the arguments have their Java types, and are distinct.
        let (terms, sum) = unsafe {
            let start = (sum.non_null()?.array_length() as i32).checked_sub(skipped)?.checked_sub(length)?;
            (part(view::<u32, u32>(terms)?, 0, length)?, writable_part::<u32, u32>(sum, start, length)?)
        };
        let ((odd_term, terms), (odd_sum, sums), factor) =
            (terms.as_rchunks(), sum.as_rchunks_mut(), u64::from(factor));
        let mut carry = 0;
        for (sum, &term) in sums.iter_mut().zip(terms).rev() {
            let total = u128::from(join(term)) * u128::from(factor) + u128::from(join(*sum)) + u128::from(carry);
            (*sum, carry) = (split(total as u64), (total >> 64) as u64);
        }
        for (sum, &term) in odd_sum.iter_mut().zip(odd_term) {
            let total = u64::from(term) * factor + u64::from(*sum) + carry;
            (*sum, carry) = (total as u32, total >> 32);
        }
        Some(carry as i32)
    })
}

/// The low limb of `a * b + addend + carry`. The carry is added last, since each limb waits for it.
#[inline(always)]
fn multiply_with_carry(a: u64, b: u64, addend: u64, carry: &mut u64) -> u64 {
    let total = u128::from(a) * u128::from(b) + u128::from(addend);
    let (low, overflows) = (total as u64).overflowing_add(*carry);
    *carry = (total >> 64) as u64 + u64::from(overflows);
    low
}

/// `a * b / 2^(64 * limbs)`, modulo `modulus`. `inverse` is minus the reciprocal of the modulus, modulo 2^64.
fn montgomery(a: &[u64], b: &[u64], modulus: &[u64], inverse: u64, digits: &mut [u32]) {
    let (length, mut excess) = (modulus.len(), false);
    let mut sum: Limbs = smallvec![0; 2 * length];
    let (a, sum) = (&a[..length], &mut sum[..]);
    for (start, &factor) in b.iter().enumerate() {
        let row = &mut sum[start..=start + length];
        // Adding this multiple of the modulus clears the row's lowest limb.
        let multiple = a[0].wrapping_mul(factor).wrapping_add(row[0]).wrapping_mul(inverse);
        let (mut first_carry, mut second_carry) = (0, 0);
        for index in 0..length {
            let partial = multiply_with_carry(a[index], factor, row[index], &mut first_carry);
            row[index] = multiply_with_carry(modulus[index], multiple, partial, &mut second_carry);
        }
        (row[length], excess) = first_carry.carrying_add(second_carry, excess);
    }
    let limbs = &mut sum[length..];
    while excess || limbs.iter().rev().ge(modulus.iter().rev()) {
        let mut borrow = false;
        limbs.iter_mut().zip(modulus).for_each(|(limb, &other)| (*limb, borrow) = limb.borrowing_sub(other, borrow));
        excess &= !borrow;
    }
    write(digits, |index| limbs[index]);
}

unsafe extern "C" fn montgomery_multiply(
    x: ObjectRef,
    y: ObjectRef,
    modulus: ObjectRef,
    length: i32,
    inverse: u64,
    product: ObjectRef,
) -> Attempt {
    attempt(|| {
        let (mut a, mut b, mut n) = (Limbs::new(), Limbs::new(), Limbs::new());
        // SAFETY: the arguments have their Java types, and the operands are copies.
        let digits = unsafe {
            read(&mut a, x, length)?;
            if x != y {
                read(&mut b, y, length)?;
            }
            read(&mut n, modulus, length)?;
            writable_part::<u32, u32>(product, 0, length)?
        };
        (length % 2 == 0 && n[0].wrapping_mul(inverse) == u64::MAX).then_some(())?;
        montgomery(&a, if x == y { &a } else { &b }, &n, inverse, digits);
        Some(product.0)
    })
}

unsafe extern "C" fn montgomery_square(
    x: ObjectRef,
    modulus: ObjectRef,
    length: i32,
    inverse: u64,
    product: ObjectRef,
) -> Attempt {
    // SAFETY: the arguments have their Java types.
    unsafe { montgomery_multiply(x, x, modulus, length, inverse, product) }
}

/// Sets each of `count` digits of `to`, from `start` on, to 32 bits of two neighbours in `from`: all but `bits` of the
/// first. In place, a left shift goes forward and a right shift backward, so that no digit is read once written.
///
/// # Safety
/// The arrays are null or `int[]`s.
#[inline(always)]
unsafe fn funnel<const FORWARD: bool>(
    to: ObjectRef,
    from: ObjectRef,
    start: i32,
    bits: i32,
    count: i32,
) -> Option<i32> {
    const BLOCK: usize = 8;
    ((1..32).contains(&bits) && (to != from || start == i32::from(!FORWARD))).then_some(())?;
    // SAFETY: the caller's promise. The slices only check the bounds, since they may overlap.
    let (source, target) = unsafe {
        part(view::<u32, u32>(from)?, 0, count.checked_add(1)?)?;
        part(view::<u32, u32>(to)?, start, count)?;
        (from.elements::<u32>(), to.elements::<u32>().add(start as usize))
    };
    let (count, digit) = (count as usize, |high: u32, low: u32| high << bits | low >> (32 - bits));
    let place = |done: usize, size: usize| if FORWARD { done } else { count - done - size };
    // SAFETY: `at` is below `count`, by a whole block in the first loop.
    unsafe {
        for at in (0..count / BLOCK).map(|block| place(block * BLOCK, BLOCK)) {
            let [high, low] = [at, at + 1].map(|first| source.add(first).cast::<[u32; BLOCK]>().read());
            target.add(at).cast::<[u32; BLOCK]>().write(std::array::from_fn(|lane| digit(high[lane], low[lane])));
        }
        for at in (count - count % BLOCK..count).map(|done| place(done, 1)) {
            *target.add(at) = digit(*source.add(at), *source.add(at + 1));
        }
    }
    Some(0)
}

unsafe extern "C" fn shift_left(to: ObjectRef, from: ObjectRef, start: i32, bits: i32, count: i32) -> Attempt {
    // SAFETY: the arguments have their Java types.
    attempt(|| unsafe { funnel::<true>(to, from, start, bits, count) })
}

unsafe extern "C" fn shift_right(to: ObjectRef, from: ObjectRef, start: i32, bits: i32, count: i32) -> Attempt {
    attempt(|| {
        matches!(start, 0 | 1).then_some(())?;
        // SAFETY: the arguments have their Java types.
        unsafe { funnel::<false>(to, from, start, 32i32.wrapping_sub(bits), count) }
    })
}

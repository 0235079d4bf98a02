//! The unit of an index, and the header of an entry: a pair of little-endian words.

pub const ROW: usize = 16;

pub type Row = [u8; ROW];

pub fn row(first: u64, second: u64) -> Row {
    (u128::from(first) | u128::from(second) << 64).to_le_bytes()
}

pub fn words(row: &Row) -> (u64, u64) {
    let both = u128::from_le_bytes(*row);
    (both as u64, (both >> 64) as u64)
}

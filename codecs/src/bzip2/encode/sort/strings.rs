//! Strings that start within one cycle of packed symbols, and the integers that stand for them.
//!
//! Each string has a class, such as the byte before it. While it is sorted it is an entry:
//!
//! ```text
//! | key: the next bits of the string | exact | class | index of its first symbol |
//! ```
//!
//! The fields are as narrow as the block allows, which leaves 35 bits of key at level 9. Keys end
//! at any bit, so the same code sorts bytes and the ranks of phrases.

use super::super::word_at;

/// A string to sort.
#[derive(Clone, Copy)]
pub(super) struct Row {
    /// Its entry without a key.
    pub low: i64,
    /// Its first bits.
    pub window: u64,
}

/// A cycle of packed symbols, and the layout of the entries for strings that start in it.
#[derive(Clone, Copy)]
pub(super) struct Strings<'a> {
    packed: &'a [u8],
    symbol_bits: usize,
    cycle_bits: usize,
    index_bits: usize,
    /// The bits of an entry below its key.
    row_bits: usize,
}

impl<'a> Strings<'a> {
    /// `packed` holds `length` symbols, first bit highest, and then 8 more bytes. They must repeat
    /// its start if any two strings agree up to its end.
    pub fn new(packed: &'a [u8], symbol_bits: usize, length: usize, class_bits: usize) -> Self {
        let index_bits = bits_for(length).max(8);
        Self {
            packed,
            symbol_bits,
            cycle_bits: length * symbol_bits,
            index_bits,
            // At these widths, a bucket's bits and the first key fit one window.
            row_bits: index_bits + class_bits.max(4) + 1,
        }
    }

    pub fn symbol_count(self) -> usize {
        self.cycle_bits / self.symbol_bits
    }

    #[inline(always)]
    pub fn key_bits(self) -> u32 {
        64 - self.row_bits as u32
    }

    /// The bits of an entry below its key.
    #[inline(always)]
    pub fn row_mask(self) -> i64 {
        (1 << self.row_bits) - 1
    }

    #[inline(always)]
    pub fn index_mask(self) -> i64 {
        (1 << self.index_bits) - 1
    }

    /// The string that starts at symbol `index`.
    #[inline(always)]
    pub fn row(self, index: usize, class: u32, exact: bool) -> Row {
        let label = u64::from(exact) << (self.row_bits - 1) | u64::from(class) << self.index_bits;
        Row {
            low: (label | index as u64) as i64,
            window: self.window(index * self.symbol_bits),
        }
    }

    /// Says again that symbols are bytes, so that an inlined loop can drop the shifts.
    #[inline(always)]
    pub fn of_bytes(self) -> Self {
        Self {
            symbol_bits: 8,
            ..self
        }
    }

    #[inline(always)]
    pub fn index(self, entry: i64) -> usize {
        (entry & self.index_mask()) as usize
    }

    #[inline(always)]
    pub fn class(self, entry: i64) -> u32 {
        ((entry & self.row_mask() >> 1) >> self.index_bits) as u32
    }

    /// The rotation after `values[before]`, which is its class. The first rotation is exact.
    #[inline(always)]
    pub fn rotation<T: Copy + Into<u32>>(self, values: &[T], before: usize) -> Row {
        let index = if before + 1 < values.len() {
            before + 1
        } else {
            0
        };
        self.row(index, values[before].into(), index == 0)
    }

    /// Writes the classes of all rotations in sorted order, and returns the row of the first.
    pub fn last_column<T>(
        self,
        sorted: &[i64],
        column: &mut [T],
        convert: impl Fn(u32) -> T,
    ) -> usize {
        let mut origin = 0;
        for (row, (slot, &entry)) in column.iter_mut().zip(sorted).enumerate() {
            *slot = convert(self.class(entry));
            origin |= if self.index(entry) == 0 { row } else { 0 };
        }
        origin
    }

    /// At least 57 bits from `offset_bits` on, in the high end.
    #[inline(always)]
    fn window(self, offset_bits: usize) -> u64 {
        u64::from_be_bytes(word_at(self.packed, offset_bits / 8)) << (offset_bits % 8)
    }

    /// The window `depth_bits` into a string.
    #[inline(always)]
    pub fn window_within(self, entry: i64, depth_bits: usize) -> u64 {
        let offset_bits = self.index(entry) * self.symbol_bits + depth_bits;
        self.window(offset_bits.min(offset_bits.wrapping_sub(self.cycle_bits)))
    }

    /// Keys a row with the start of `window`. Entries are signed, as vector comparisons are.
    #[inline(always)]
    pub fn with_key(self, entry: i64, window: u64) -> i64 {
        (window as i64 ^ i64::MIN) & !self.row_mask() | entry & self.row_mask()
    }
}

/// The number of bits that can tell `count` things apart, and at least one.
pub(super) fn bits_for(count: usize) -> usize {
    (count.max(2) - 1).ilog2() as usize + 1
}

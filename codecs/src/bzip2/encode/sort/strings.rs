//! Strings that start within one cycle of packed symbols, and the integers that stand for them.
//!
//! A string is known by the symbol before it, which is its class. While it is sorted it is an entry:
//!
//! ```text
//! | 00 | key: the next bits of the string | class | exact | the string's number |
//! ```
//!
//! The fields are as narrow as the block allows, which leaves at least 26 bits of key. Keys end at
//! any bit, so the same code sorts bytes and the ranks of phrases. The two zeros make every entry
//! a finite `f64`, in the same order.

use super::super::word_at;

/// Marks a listed string that must find its exact row, even among others of its class.
pub(super) const EXACT: u32 = 1 << 31;

/// Where the fields of an entry are.
#[derive(Clone, Copy)]
pub(super) struct Layout {
    number_bits: u32,
    class_bits: u32,
}

impl Layout {
    #[inline(always)]
    pub fn class_bits(self) -> u32 {
        self.class_bits
    }

    #[inline(always)]
    pub fn key_bits(self) -> u32 {
        61 - self.number_bits - self.class_bits
    }

    /// The bits below the key.
    #[inline(always)]
    pub fn row_mask(self) -> i64 {
        (self.exact_bit() << (self.class_bits + 1)) - 1
    }

    #[inline(always)]
    pub fn exact_bit(self) -> i64 {
        1 << self.number_bits
    }

    #[inline(always)]
    pub fn number(self, entry: i64) -> usize {
        (entry & (self.exact_bit() - 1)) as usize
    }

    #[inline(always)]
    pub fn class(self, entry: i64) -> usize {
        (entry & self.row_mask()) as usize >> (self.number_bits + 1)
    }

    /// An entry without a key. `window` starts with the class, and `marks` may have [`EXACT`].
    #[inline(always)]
    pub fn row(self, number: usize, window: u64, marks: u32) -> i64 {
        let class = window >> (64 - self.class_bits);
        ((class << 1 | u64::from(marks / EXACT)) << self.number_bits | number as u64) as i64
    }

    /// Keys an entry with the start of `window`.
    #[inline(always)]
    pub fn with_key(self, entry: i64, window: u64) -> i64 {
        (window >> 2) as i64 & !self.row_mask() | entry & self.row_mask()
    }

    /// Writes the classes of all rotations in sorted order, and returns the sequence's own row.
    #[inline(always)]
    pub fn last_column<T>(
        self,
        sorted: &[i64],
        column: &mut [T],
        convert: impl Fn(usize) -> T,
    ) -> usize {
        for (slot, &entry) in column.iter_mut().zip(sorted) {
            *slot = convert(self.class(entry));
        }
        self.find(sorted, sorted.len() - 1)
    }

    /// Where a string is among `entries`.
    #[inline(always)]
    pub fn find(self, entries: &[i64], number: usize) -> usize {
        position(entries, |entry| self.number(entry) == number)
    }
}

/// Distinct strings to sort.
///
/// Symbols are packed first bit highest, and 8 more bytes follow them. Those must repeat the start
/// if any two strings agree up to the end.
#[derive(Clone, Copy)]
pub(super) struct Strings<'a> {
    packed: &'a [u8],
    cycle_bits: usize,
    /// The place of each string's class. Without a list, it is the string's number.
    listed: Option<&'a [u32]>,
    pub count: usize,
    pub layout: Layout,
}

impl<'a> Strings<'a> {
    /// All rotations of `count` symbols. The last of them is the sequence itself, and is exact.
    pub fn rotations(packed: &'a [u8], symbol_bits: usize, count: usize) -> Self {
        Self {
            packed,
            cycle_bits: count * symbol_bits,
            listed: None,
            count,
            layout: Layout {
                number_bits: bits_for(count).max(5) as u32,
                class_bits: symbol_bits as u32,
            },
        }
    }

    /// The string after each of these places in `bytes`.
    pub fn after(bytes: &'a [u8], places: &'a [u32]) -> Self {
        Self {
            cycle_bits: 8 * bytes.len(),
            listed: Some(places),
            ..Self::rotations(bytes, 8, places.len())
        }
    }

    pub fn symbol_count(self) -> usize {
        self.cycle_bits / self.layout.class_bits as usize
    }

    /// How many of the first bits to deal by. The class, these and the first key fit one window.
    ///
    /// Text uses few of its possible starts, so it gets a bucket for every 2 to 4 strings, and ranks
    /// one for every 16 to 32. Nearby choices were within 1%.
    pub fn bucket_bits(self) -> usize {
        let spared_bits = if self.layout.class_bits == 8 { 2 } else { 5 };
        bits_for(self.count).saturating_sub(spared_bits).max(1)
    }

    /// Reads at least 57 bits of each string from number `first` on, starting with its class.
    #[inline(always)]
    pub fn read_windows(self, first: usize, windows: &mut [u64]) {
        if let Some(places) = self.listed {
            for (window, &place) in windows.iter_mut().zip(&places[first..]) {
                *window = self.window(8 * (place & !EXACT) as usize);
            }
        } else if self.layout.class_bits == 8 {
            for (window, &bytes) in windows.iter_mut().zip(self.packed[first..].array_windows()) {
                *window = u64::from_be_bytes(bytes);
            }
        } else {
            let mut offset_bits = first * self.layout.class_bits as usize;
            for window in windows {
                *window = self.window(offset_bits);
                offset_bits += self.layout.class_bits as usize;
            }
        }
    }

    /// Writes [`EXACT`] or not for each string from number `first` on, among other bits.
    #[inline(always)]
    pub fn read_marks(self, first: usize, marks: &mut [u32]) {
        if let Some(places) = self.listed {
            marks.copy_from_slice(&places[first..][..marks.len()]);
        } else {
            marks.fill(0);
            if let Some(last) = marks.get_mut(self.count - 1 - first) {
                *last = EXACT;
            }
        }
    }

    /// Keys entries from `depth_bits` past the start of their classes. Says whether any differ.
    #[inline(always)]
    pub fn load_keys(self, entries: &mut [i64], depth_bits: usize) -> bool {
        let layout = self.layout;
        if let Some(places) = self.listed {
            for entry in &mut *entries {
                let place = (places[layout.number(*entry)] & !EXACT) as usize;
                *entry = layout.with_key(*entry, self.window(8 * place + depth_bits));
            }
        } else {
            for entry in &mut *entries {
                let offset_bits = layout.number(*entry) * layout.class_bits as usize + depth_bits;
                let wrapped_bits = offset_bits.min(offset_bits.wrapping_sub(self.cycle_bits));
                *entry = layout.with_key(*entry, self.window(wrapped_bits));
            }
        }
        let last = entries[entries.len() - 1];
        (entries.iter()).any(|entry| entry ^ last > layout.row_mask())
    }

    #[inline(always)]
    fn window(self, offset_bits: usize) -> u64 {
        u64::from_be_bytes(word_at(self.packed, offset_bits / 8)) << (offset_bits % 8)
    }
}

/// The number of bits that can tell `count` things apart, and at least one.
pub(super) fn bits_for(count: usize) -> usize {
    (count.max(2) - 1).ilog2() as usize + 1
}

/// Where the first wanted value is. There must be one. Searching in stretches lets it use vectors.
#[inline(always)]
pub(super) fn position<T: Copy>(values: &[T], is_wanted: impl Fn(T) -> bool) -> usize {
    let mut start = 0;
    for stretch in values.as_chunks::<64>().0 {
        if (stretch.iter()).fold(false, |any, &value| any | is_wanted(value)) {
            break;
        }
        start += stretch.len();
    }
    let offset = values[start..].iter().position(|&value| is_wanted(value));
    start + offset.expect("a wanted value")
}

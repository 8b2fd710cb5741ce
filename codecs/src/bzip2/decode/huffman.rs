//! Huffman tables that decode up to three symbols in one look-up.
//!
//! Codes are canonical. As in bzip2, a table may leave codes unassigned, which is an error only
//! if one occurs, or have more symbols than codes, which makes the surplus unreachable.

use super::header::{CODE_BITS_MAX, SYMBOLS_MAX};

/// Every slot is equally likely, so all six tables must fit the first-level cache.
pub const LOOKUP_BITS: u32 = 10;
/// A table that codes fewer groups holds single symbols, which are quicker to fill in.
const JOIN_GROUPS_MIN: usize = 24;

/// The symbols whose codes fit in a slot's bits: their total length in bits 0 to 5, their number
/// in bits 6 and 7, and then a byte each. Empty for a long or unassigned code, the end of the
/// block, and the one other symbol that exceeds a byte.
#[derive(Clone, Copy, PartialEq)]
pub struct Slot(u32);

impl Slot {
    pub const EMPTY: Self = Self(0);

    pub fn bits(self) -> usize {
        self.0 as usize % 64
    }

    /// Rotates the codes out of the way. A rotation ignores all of the slot but the length.
    pub fn skip(self, window: u64) -> u64 {
        window.rotate_left(self.0)
    }

    pub fn count(self) -> usize {
        (self.0 as usize >> 6) % 4
    }

    pub fn symbols(self) -> [u8; 4] {
        (self.0 >> 8).to_le_bytes()
    }

    /// Appends a symbol that fits a byte.
    pub fn then(self, code: Code) -> Self {
        let symbol = u32::from(code.symbol) << 8 << (8 * self.count());
        Self(self.0 + symbol + (1 << 6) + u32::from(code.bits))
    }
}

#[derive(Clone, Copy)]
pub struct Code {
    pub symbol: u16,
    pub bits: u8,
}

#[derive(Clone)]
pub struct Table {
    /// Indexed by the next [`LOOKUP_BITS`] bits.
    pub slots: [Slot; 1 << LOOKUP_BITS],
    /// Each symbol's code length.
    pub lengths: [u8; SYMBOLS_MAX],
    /// The last symbol, which ends the block.
    pub end_symbol: u16,
    /// In the order of their bit patterns.
    codes: [Code; SYMBOLS_MAX],
    /// For each length: the first pattern, padded to 20 bits, that is past all codes so short.
    limits: [u32; CODE_BITS_MAX as usize + 1],
    /// For each length: how many codes are so short.
    counts: [u16; CODE_BITS_MAX as usize + 1],
}

impl Table {
    pub const EMPTY: Self = Self {
        slots: [Slot::EMPTY; _],
        lengths: [0; _],
        end_symbol: 0,
        codes: [Code { symbol: 0, bits: 0 }; _],
        limits: [0; _],
        counts: [0; _],
    };

    /// Rebuilds the table from each symbol's code length, to decode `group_count` groups.
    pub fn assign(&mut self, lengths: &[u8], group_count: usize) {
        self.lengths[..lengths.len()].copy_from_slice(lengths);
        self.end_symbol = lengths.len() as u16 - 1;
        let mut histogram = [0_u16; CODE_BITS_MAX as usize + 1];
        for &bits in lengths {
            histogram[usize::from(bits)] += 1;
        }
        for (bits, &count) in histogram.iter().enumerate().skip(1) {
            let patterns = u32::from(count) << (CODE_BITS_MAX as usize - bits);
            self.limits[bits] = self.limits[bits - 1] + patterns;
            self.counts[bits] = self.counts[bits - 1] + count;
        }
        let mut places = self.counts;
        for (symbol, &bits) in (0..).zip(lengths) {
            let place = &mut places[usize::from(bits) - 1];
            self.codes[usize::from(*place)] = Code { symbol, bits };
            *place += 1;
        }
        let depth = if group_count < JOIN_GROUPS_MIN { 1 } else { 3 };
        let codes = &self.codes[..lengths.len()];
        fill(&mut self.slots, Slot::EMPTY, codes, depth);
    }

    /// The one code at the top of `window`, unless those bits are unassigned.
    #[inline(always)]
    pub fn code(&self, window: u64) -> Option<Code> {
        let pattern = (window >> (64 - CODE_BITS_MAX)) as u32;
        let count_passed = |limits: &[u32]| -> u32 {
            limits
                .iter()
                .map(|&limit| u32::from(limit <= pattern))
                .sum()
        };
        // Nearly all codes that get here are just too long for a slot.
        let likely = &self.limits[LOOKUP_BITS as usize..][..5];
        let shorter = if (likely[0]..likely[4]).contains(&pattern) {
            LOOKUP_BITS + count_passed(&likely[1..4])
        } else {
            count_passed(&self.limits[1..])
        };
        let spare_bits = (CODE_BITS_MAX - 1).checked_sub(shorter)?;
        let place = (pattern - self.limits[shorter as usize]) >> spare_bits;
        Some(self.codes[usize::from(self.counts[shorter as usize]) + place as usize])
    }
}

/// Fills the slots of all patterns that begin with `prefix`, adding up to `depth` symbols.
fn fill(mut slots: &mut [Slot], prefix: Slot, codes: &[Code], depth: u32) {
    let slot_count = slots.len();
    let symbols_end = (codes.len() as u16 - 1).min(256);
    for &code in codes {
        let share = slot_count >> code.bits;
        let Some(own @ [_, ..]) = slots.split_off_mut(..share) else {
            break;
        };
        if code.symbol >= symbols_end {
            own.fill(prefix);
        } else if depth > 1 && share >> codes[0].bits > 0 {
            fill(own, prefix.then(code), codes, depth - 1);
        } else {
            own.fill(prefix.then(code));
        }
    }
    slots.fill(prefix);
}

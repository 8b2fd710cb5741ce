//! Writes blocks that no encoder would.

use super::{Dice, expand_plainly, invert_plainly};
use crate::bzip2::crc::block_crc;

/// A block with every choice left open.
pub struct Crafted {
    column: Vec<u8>,
    origin_row: usize,
    pub surplus_selectors: usize,
    /// Added to the lengths of some codes in a complete table.
    pub length_error: i32,
}

impl Crafted {
    pub fn new(column: Vec<u8>, origin_row: usize) -> Self {
        Self {
            column,
            origin_row,
            surplus_selectors: 0,
            length_error: 0,
        }
    }

    fn symbols(&self, alphabet: &[u8]) -> Vec<usize> {
        let (mut recent, mut symbols) = (alphabet.to_vec(), Vec::new());
        for run in self.column.chunk_by(u8::eq) {
            let rank = recent.iter().position(|&byte| byte == run[0]).unwrap();
            recent[..=rank].rotate_right(1);
            symbols.extend((rank > 0).then_some(rank + 1));
            let mut repeats = run.len() - usize::from(rank > 0);
            while repeats > 0 {
                symbols.push((repeats - 1) % 2);
                repeats = (repeats - 1) / 2;
            }
        }
        symbols.push(alphabet.len() + 1);
        symbols
    }

    /// A random table, as each symbol's length and code.
    fn table(&self, dice: &mut Dice, symbol_count: usize) -> Vec<(usize, usize)> {
        let mut lengths = vec![0_i32];
        while lengths.len() < symbol_count {
            let leaf = lengths.len() - 1 - dice.scaled(lengths.len());
            if lengths[leaf] < 20 {
                lengths[leaf] += 1;
                lengths.push(lengths[leaf]);
            }
        }
        let mut table = vec![(0, 0); symbol_count];
        for (length, _) in &mut table {
            let error = if dice.below(symbol_count) < 2 {
                self.length_error
            } else {
                0
            };
            *length =
                (lengths.swap_remove(dice.below(lengths.len())) + error).clamp(1, 20) as usize;
        }
        let mut next_code = 0;
        for length in 1..=20 {
            next_code *= 2;
            for entry in table.iter_mut().filter(|entry| entry.0 == length) {
                entry.1 = next_code;
                next_code += 1;
            }
        }
        table
    }

    pub fn stream(&self, dice: &mut Dice) -> Vec<u8> {
        let mut bits = Vec::new();
        let mut put = |count: usize, value: usize| {
            bits.extend((0..count).rev().map(|bit| (value >> bit) as u8 & 1))
        };
        let text = invert_plainly(&self.column, self.origin_row % self.column.len());
        let crc = block_crc(&[&expand_plainly(&text).unwrap_or(text)]) as usize;
        put(32, 0x425a_6839);
        put(48, 0x3141_5926_5359);
        put(32, crc);
        put(25, self.origin_row);
        put(16, 0xffff);
        let alphabet: Vec<u8> = (0..=255)
            .filter(|byte| self.column.contains(byte))
            .collect();
        (0..=255).for_each(|byte| put(1, alphabet.contains(&byte).into()));

        let symbols = self.symbols(&alphabet);
        let mut recent: Vec<usize> = (0..2 + dice.below(5)).collect();
        let selector_count = (symbols.len().div_ceil(50) + self.surplus_selectors).min(32_767);
        put(3, recent.len());
        put(15, selector_count);
        let mut selectors = Vec::new();
        for _ in 0..selector_count {
            let rank = dice.below(recent.len());
            put(rank + 1, usize::MAX - 1);
            recent[..=rank].rotate_right(1);
            selectors.push(recent[0]);
        }
        let tables: Vec<_> = recent
            .iter()
            .map(|_| self.table(dice, alphabet.len() + 2))
            .collect();
        for table in &tables {
            let mut length = 1 + dice.below(20);
            put(5, length);
            for &(wanted, _) in table {
                for goal in [1 + dice.below(20), wanted] {
                    let step = if goal > length { 0b10 } else { 0b11 };
                    (0..goal.abs_diff(length)).for_each(|_| put(2, step));
                    length = goal;
                }
                put(1, 0);
            }
        }
        for (place, &symbol) in symbols.iter().enumerate() {
            let (length, code) = tables[selectors[place / 50]][symbol];
            put(length, code);
        }
        put(48, 0x1772_4538_5090);
        put(32, crc);
        put(7, 0);
        let bytes = bits
            .as_chunks::<8>()
            .0
            .iter()
            .map(|bits| bits.iter().fold(0, |byte, bit| byte << 1 | bit));
        bytes.collect()
    }
}

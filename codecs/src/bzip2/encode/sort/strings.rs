//! Sorts strings only as far as the last column needs.
//!
//! Each string has a class, such as the byte before it. Neighbours of one class give the same
//! column in any order, so a tie is followed up only if its classes differ, or if it holds a
//! string marked as exact. Most long matches are therefore never read.
//!
//! Strings are dealt into buckets by their first bits. From then on each is one integer, an entry:
//!
//! ```text
//! | key: the next bits of the string | exact | class | index of its first symbol |
//! ```
//!
//! A round sorts the entries of each open tie by key, and loads new keys for the ties that remain.

use fearless_simd::{Level, dispatch, prelude::*};

use super::super::{low_bits, room, word_at};
use super::GaveUp;
use super::keys::{self, KeySorter, Tie};

const BUCKET_BITS_MAX: usize = 16;

/// Buckets are worked on together up to this many entries, which stay in the first-level cache.
const BATCH_ENTRIES: usize = 2048;

/// A larger bucket means that the strings are too alike. This also bounds the spare memory.
const BUCKET_ENTRIES_MAX: usize = 1 << 18;

/// The work allowed for each string up front, and again once it has been sorted. The unit is one
/// entry in one partition, about 0.2 ns.
const WORK_ADVANCE: isize = 30;
const WORK_PER_STRING: isize = 100;
const WORK_PER_KEY: usize = 4;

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
            row_bits: index_bits + class_bits + 1,
        }
    }

    /// The low part of an entry.
    #[inline(always)]
    pub fn row(self, index: usize, class: u32, exact: bool) -> u64 {
        u64::from(exact) << (self.row_bits - 1) | u64::from(class) << self.index_bits | index as u64
    }

    #[inline(always)]
    pub fn index(self, entry: i64) -> usize {
        entry as usize & ((1 << self.index_bits) - 1)
    }

    #[inline(always)]
    pub fn class(self, entry: i64) -> u32 {
        ((entry as u64 & ((1 << (self.row_bits - 1)) - 1)) >> self.index_bits) as u32
    }

    /// A row for every rotation, with the value before it as its class. The first is exact.
    pub fn rotations<T: Copy + Into<u32>>(self, values: &[T]) -> impl Iterator<Item = u64> + Clone {
        let (&last, others) = values.split_last().expect("a block is not empty");
        let row = move |(index, &value): (usize, &T)| self.row(index + 1, value.into(), false);
        std::iter::once(self.row(0, last.into(), true)).chain(others.iter().enumerate().map(row))
    }

    /// Writes the classes of sorted [`Strings::rotations`], and returns the row of the first.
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

    /// At least 57 bits of a string from `depth_bits` on, in the high end. The rest are zero.
    #[inline(always)]
    fn window(self, entry: i64, depth_bits: usize) -> u64 {
        let offset_bits = self.index(entry) * self.symbol_bits + depth_bits;
        let offset_bits = offset_bits.min(offset_bits.wrapping_sub(self.cycle_bits));
        u64::from_be_bytes(word_at(self.packed, offset_bits / 8)) << (offset_bits % 8)
    }

    /// Puts the key at `depth_bits` on a row. Entries are signed, as vector comparisons are.
    #[inline(always)]
    fn with_key(self, entry: i64, depth_bits: usize) -> i64 {
        let row_mask = (1 << self.row_bits) - 1;
        (self.window(entry, depth_bits) as i64 ^ i64::MIN) & !row_mask | entry & row_mask
    }
}

/// The number of bits that can tell `count` things apart, and at least one.
pub(super) fn bits_for(count: usize) -> usize {
    (count.max(2) - 1).ilog2() as usize + 1
}

#[derive(Default)]
pub(super) struct StringSorter {
    entries: Vec<i64>,
    spare: Vec<i64>,
    bucket_ends: Vec<u32>,
}

impl StringSorter {
    /// Sorts `count` rows, whose strings are distinct.
    pub fn sort(
        &mut self,
        cpu: Level,
        strings: Strings,
        count: usize,
        rows: impl Iterator<Item = u64> + Clone,
    ) -> Result<&[i64], GaveUp> {
        let bucket_bits = bits_for(count).saturating_sub(2).clamp(1, BUCKET_BITS_MAX);
        let ends = room(&mut self.bucket_ends, 1 << bucket_bits);
        let bucket_of =
            move |row: u64| (strings.window(row as i64, 0) >> (64 - bucket_bits)) as usize;
        ends.fill(0);
        dispatch!(cpu, _ => rows.clone().for_each(|row| ends[bucket_of(row)] += 1));
        let (mut before, mut largest) = (0, 0);
        for end in ends.iter_mut() {
            largest = largest.max(*end as usize);
            before += std::mem::replace(end, before);
        }
        if largest > BUCKET_ENTRIES_MAX {
            return Err(GaveUp);
        }

        let entries = room(&mut self.entries, count + keys::PADDING_ENTRIES);
        dispatch!(cpu, _ => rows.for_each(|row| {
            let end = &mut ends[bucket_of(row)];
            entries[*end as usize] = strings.with_key(row as i64, bucket_bits);
            *end += 1;
        }));
        let spare = room(&mut self.spare, largest + keys::PADDING_ENTRIES);
        dispatch!(cpu, simd => sort_buckets(simd, strings, ends, entries, spare))?;
        Ok(&entries[..count])
    }
}

#[inline(always)]
fn sort_buckets<S: Simd>(
    simd: S,
    strings: Strings,
    bucket_ends: &[u32],
    entries: &mut [i64],
    spare: &mut [i64],
) -> Result<(), GaveUp> {
    let depth_bits = bucket_ends.len().ilog2();
    let mut sorter = KeySorter {
        work_left: WORK_ADVANCE * entries.len() as isize,
        entries,
        spare,
        row_mask: low_bits(strings.row_bits) as i64,
        index_mask: low_bits(strings.index_bits) as i64,
        pending: Vec::new(),
        ties: Vec::new(),
    };
    let mut round = Vec::new();
    let mut bucket_ends = bucket_ends.iter();
    let mut start = 0;
    while bucket_ends.len() > 0 {
        let batch_start = start;
        for &end in &mut bucket_ends {
            if end - start > 1 {
                round.push(Tie {
                    start,
                    end,
                    depth_bits,
                });
            }
            start = end;
            if (end - batch_start) as usize >= BATCH_ENTRIES {
                break;
            }
        }
        while !round.is_empty() {
            for tie in round.drain(..) {
                let depth_bits = tie.depth_bits + 64 - strings.row_bits as u32;
                sorter.sort(simd, Tie { depth_bits, ..tie })?;
            }
            std::mem::swap(&mut round, &mut sorter.ties);
            // Loading all keys before sorting any lets the cache misses overlap.
            for tie in &mut round {
                load_keys(strings, tie, &mut sorter)?;
            }
        }
        sorter.work_left += WORK_PER_STRING * (start - batch_start) as isize;
    }
    Ok(())
}

/// Gives a tie its next keys, skipping ahead for as long as they would all be equal.
#[inline(always)]
fn load_keys(strings: Strings, tie: &mut Tie, sorter: &mut KeySorter) -> Result<(), GaveUp> {
    loop {
        sorter.spend(WORK_PER_KEY * (tie.end - tie.start) as usize)?;
        let (mut any, mut all) = (0, -1);
        for entry in &mut sorter.entries[tie.start as usize..tie.end as usize] {
            *entry = strings.with_key(*entry, tie.depth_bits as usize);
            (any, all) = (any | *entry, all & *entry);
        }
        if (any ^ all) & !sorter.row_mask != 0 {
            return Ok(());
        }
        tie.depth_bits += 64 - strings.row_bits as u32;
    }
}

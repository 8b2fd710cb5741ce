//! Sorts one table.
//!
//! An entry is one integer: a window of a few key bytes, how many of them the key has, and the
//! row. Sorting entries orders the windows and keeps ties in order of row. Rows that tie on a full
//! window make a group, which skips all that its keys share and is sorted by its next window.

use std::ops::Range;

use super::table::Table;

/// Below this, comparing beats counting.
const COUNTING_ROWS_MIN: usize = 384;

/// The length of a key within its window, or one more if it goes on.
const LENGTH_BITS: u32 = 3;

/// How far a group's shared bytes are sought at first. It doubles while they go on, so that one
/// odd key late in a group wastes little.
const PROBE_BYTES: usize = 256;

/// Working memory for sorting.
#[derive(Default)]
pub struct Radix {
    entries: Vec<u64>,
    spare: Vec<u64>,
    /// Entries whose keys agree in this many bytes, and are not yet in order.
    groups: Vec<(Range<usize>, usize)>,
}

impl Radix {
    /// The rows of `table` in order.
    pub fn sort(&mut self, table: &Table<'_>) -> &[u64] {
        let row_count = table.len();
        self.entries.clear();
        self.entries.extend(0..row_count as u64);
        if (0..row_count).map(|row| table.rank(row)).is_sorted() {
            return &self.entries;
        }
        self.spare.resize(self.spare.len().max(row_count), 0);
        if row_count <= 1 << (64 - 8 * 5 - LENGTH_BITS) {
            self.sort_by_windows::<5>(table);
        } else {
            self.sort_by_windows::<4>(table);
        }
        &self.entries
    }

    fn sort_by_windows<const WINDOW_BYTES: usize>(&mut self, table: &Table<'_>) {
        let row_bits = 64 - 8 * WINDOW_BYTES as u32 - LENGTH_BITS;
        let all = 0..table.len();
        if table.has_partitions() {
            let partition = |row| u64::from(table.partition(row));
            self.split(all, row_bits, partition, |_| Some(0));
        } else {
            self.groups.push((all, 0));
        }
        while let Some((group, depth)) = self.groups.pop() {
            if let [first, second] = &mut self.entries[group.clone()] {
                if table.key(*second as usize)[depth..] < table.key(*first as usize)[depth..] {
                    std::mem::swap(first, second);
                }
            } else if let Some(depth) = first_difference(table, &self.entries[group.clone()], depth)
            {
                let deeper = |window: u64| {
                    let length = window as usize & ((1 << LENGTH_BITS) - 1);
                    (length > WINDOW_BYTES).then_some(depth + WINDOW_BYTES)
                };
                let window = |row| window::<WINDOW_BYTES>(table, row, depth);
                self.split(group, row_bits, window, deeper);
            }
        }
    }

    /// Sorts `group` by `value`, and queues each run of ties for which `deeper` gives a depth.
    #[inline]
    fn split(
        &mut self,
        group: Range<usize>,
        row_bits: u32,
        value: impl Fn(usize) -> u64,
        deeper: impl Fn(u64) -> Option<usize>,
    ) {
        let entries = &mut self.entries[group.clone()];
        let (mut in_any, mut in_all) = (0, u64::MAX);
        for entry in entries.iter_mut() {
            *entry |= value(*entry as usize) << row_bits;
            (in_any, in_all) = (in_any | *entry, in_all & *entry);
        }
        let row_mask = (1 << row_bits) - 1;
        if entries.len() < COUNTING_ROWS_MIN {
            entries.sort_unstable();
        } else if !entries.is_sorted() {
            let spare = &mut self.spare[..entries.len()];
            sort_by_counting(entries, spare, (in_any ^ in_all) & !row_mask);
        }
        let mut start = group.start;
        for ties in entries.chunk_by_mut(|left, right| left ^ right <= row_mask) {
            if ties.len() > 1
                && let Some(depth) = deeper(ties[0] >> row_bits)
            {
                self.groups.push((start..start + ties.len(), depth));
            }
            start += ties.len();
            ties.iter_mut().for_each(|entry| *entry &= row_mask);
        }
    }
}

/// The key's bytes from `depth`, padded with zeros, above their count.
#[inline]
fn window<const WINDOW_BYTES: usize>(table: &Table<'_>, row: usize, depth: usize) -> u64 {
    let key = table.key_range(row);
    let (onward, length) = (&table.keys[key.start + depth..], key.len() - depth);
    let word = onward
        .first_chunk()
        .copied()
        .unwrap_or_else(|| std::array::from_fn(|at| onward.get(at).copied().unwrap_or(0)));
    let kept = u64::from_be_bytes(word) & !(u64::MAX >> (8 * length.min(WINDOW_BYTES)));
    kept >> (64 - 8 * WINDOW_BYTES) << LENGTH_BITS | length.min(WINDOW_BYTES + 1) as u64
}

/// Where the keys of `rows`, which agree up to `depth`, stop agreeing. `None` if they are equal.
fn first_difference(table: &Table<'_>, rows: &[u64], mut depth: usize) -> Option<usize> {
    let (first, others) = rows.split_first()?;
    let first = table.key(*first as usize);
    let mut probe_bytes = PROBE_BYTES;
    loop {
        let probe_end = first.len().min(depth + probe_bytes);
        let (mut end, mut has_one_length) = (probe_end, true);
        for row in others {
            let key = table.key(*row as usize);
            has_one_length &= key.len() == first.len();
            end = depth + shared_bytes(&first[depth..end], &key[depth..]);
            if end == depth && (end < probe_end || !has_one_length) {
                return Some(depth);
            }
        }
        if end < probe_end || end == first.len() {
            return (end < first.len() || !has_one_length).then_some(end);
        }
        (depth, probe_bytes) = (end, probe_bytes * 2);
    }
}

/// The length of the longest common prefix.
#[inline]
pub fn shared_bytes(left: &[u8], right: &[u8]) -> usize {
    let mut shared = 0;
    for (left, right) in left.as_chunks().0.iter().zip(right.as_chunks().0) {
        let difference = u128::from_le_bytes(*left) ^ u128::from_le_bytes(*right);
        if difference != 0 {
            return shared + difference.trailing_zeros() as usize / 8;
        }
        shared += size_of::<u128>();
    }
    let pairs = left[shared..].iter().zip(&right[shared..]);
    shared + pairs.take_while(|(left, right)| left == right).count()
}

/// A stable sort by the bits in `varying`, lowest digit first.
fn sort_by_counting<'a>(mut from: &'a mut [u64], mut to: &'a mut [u64], mut varying: u64) {
    let mut is_in_spare = false;
    while varying != 0 {
        let shift = varying.trailing_zeros();
        let digit_bits = match from.len() {
            ..4096 => scatter::<256>(from, to, shift),
            _ => scatter::<1024>(from, to, shift),
        };
        varying &= u64::MAX << shift << digit_bits;
        (from, to, is_in_spare) = (to, from, !is_in_spare);
    }
    if is_in_spare {
        to.copy_from_slice(from);
    }
}

/// One pass of a counting sort, on the digit at `shift`. Returns the digit's width.
fn scatter<const DIGITS: usize>(from: &[u64], to: &mut [u64], shift: u32) -> u32 {
    let digit = |entry: &u64| (entry >> shift) as usize % DIGITS;
    let mut offsets = [0_u32; DIGITS];
    from.iter().for_each(|entry| offsets[digit(entry)] += 1);
    let mut total = 0;
    for offset in &mut offsets {
        (*offset, total) = (total, total + *offset);
    }
    for entry in from {
        let offset = &mut offsets[digit(entry)];
        to[*offset as usize] = *entry;
        *offset += 1;
    }
    DIGITS.ilog2()
}

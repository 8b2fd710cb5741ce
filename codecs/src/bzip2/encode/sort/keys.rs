//! Sorts entries by key with a vector quicksort, and reports the ties that still matter.
//!
//! Pivots fall between keys, so a tie is never split, and a large tie is never sorted.

use fearless_simd::{i64x8, prelude::*};

use super::super::low_bits;
use super::GaveUp;

/// Up to this many entries are sorted by comparing all pairs, which has no branches to miss.
const LEAF_ENTRIES: usize = 32;

/// The slack that vector loads and stores need behind the entries and the spare.
pub(super) const PADDING_ENTRIES: usize = LEAF_ENTRIES + 8;

/// A range of entries whose strings agree on their first `depth_bits`.
#[derive(Clone, Copy)]
pub(super) struct Tie {
    pub start: u32,
    pub end: u32,
    pub depth_bits: u32,
}

pub(super) struct KeySorter<'a> {
    pub entries: &'a mut [i64],
    /// As long as the longest range to sort.
    pub spare: &'a mut [i64],
    /// The bits below the key, of which the highest marks an entry as exact.
    pub row_mask: i64,
    /// The bits below the class.
    pub index_mask: i64,
    pub work_left: usize,
    /// Ranges still to sort, each with a bound that no key in it is below.
    pub pending: Vec<(usize, usize, i64)>,
    /// The ties found that hold an exact entry or several classes.
    pub ties: Vec<Tie>,
}

impl KeySorter<'_> {
    #[inline(always)]
    pub fn spend(&mut self, work: usize) -> Result<(), GaveUp> {
        self.work_left = self.work_left.checked_sub(work).ok_or(GaveUp::TooAlike)?;
        Ok(())
    }

    /// Sorts a range. The ties within it get its `depth_bits`.
    #[inline(always)]
    pub fn sort<S: Simd>(&mut self, simd: S, range: Tie) -> Result<(), GaveUp> {
        let (mut start, mut end, mut floor) = (range.start as usize, range.end as usize, i64::MIN);
        loop {
            while end - start > LEAF_ENTRIES {
                self.spend(end - start)?;
                let pivot = pivot(&self.entries[start..end]) & !self.row_mask;
                if pivot == floor {
                    let middle = self.partition(simd, start, end, pivot | self.row_mask);
                    if self.matters(start, middle) {
                        self.ties.push(Tie {
                            start: start as u32,
                            end: middle as u32,
                            ..range
                        });
                    }
                    start = middle;
                } else {
                    let middle = self.partition(simd, start, end, pivot - 1);
                    self.pending.push((middle, end, pivot));
                    end = middle;
                }
            }
            let leaf = Tie {
                start: start as u32,
                end: end as u32,
                ..range
            };
            match end - start {
                0 | 1 => {}
                2..=8 => self.sort_leaf::<S, 1>(simd, leaf),
                9..=16 => self.sort_leaf::<S, 2>(simd, leaf),
                17..=24 => self.sort_leaf::<S, 3>(simd, leaf),
                _ => self.sort_leaf::<S, 4>(simd, leaf),
            }
            match self.pending.pop() {
                Some(next) => (start, end, floor) = next,
                None => return Ok(()),
            }
        }
    }

    #[inline(always)]
    fn exact_bit(&self) -> i64 {
        self.row_mask ^ self.row_mask >> 1
    }

    /// Whether the order within a tie can change the result.
    #[inline(always)]
    fn matters(&self, start: usize, end: usize) -> bool {
        let (mut any, mut all) = (0, !self.exact_bit());
        for entry in &self.entries[start..end] {
            (any, all) = (any | entry, all & entry);
        }
        end - start > 1 && (any ^ all) & self.row_mask & !self.index_mask != 0
    }

    /// Moves the entries above `limit` to the end of the range, and returns where they start.
    #[inline(always)]
    fn partition<S: Simd>(&mut self, simd: S, start: usize, end: usize, limit: i64) -> usize {
        let lanes = S::i64s::LEN;
        let count = end - start;
        let (entries, spare) = (&mut self.entries[start..end + lanes], &mut *self.spare);
        let neighbours = S::i64s::from_slice(simd, &entries[count..]);
        let limit = S::i64s::splat(simd, limit);
        let (mut low, mut high) = (0, 0);
        let mut last_lows = 0;
        let mut read = 0;
        while read < count {
            let vector = S::i64s::from_slice(simd, &entries[read..read + lanes]);
            let is_high = vector.simd_gt(limit);
            vector
                .compress(!is_high)
                .store_slice(&mut entries[low..low + lanes]);
            vector
                .compress(is_high)
                .store_slice(&mut spare[high..high + lanes]);
            last_lows = is_high.to_bitmask() ^ low_bits(lanes);
            read += lanes;
            low += last_lows.count_ones() as usize;
            high = read - low;
        }
        // The last vector may have reached into the neighbours, which then came last on each side.
        low -= (last_lows >> (count + lanes - read)).count_ones() as usize;
        let mut copied = 0;
        while low + copied < count {
            let vector = S::i64s::from_slice(simd, &spare[copied..copied + lanes]);
            vector.store_slice(&mut entries[low + copied..][..lanes]);
            copied += lanes;
        }
        neighbours.store_slice(&mut entries[count..]);
        start + low
    }

    /// Sorts at most `8 * VECTORS` entries: each goes where the count of smaller ones says.
    #[inline(always)]
    fn sort_leaf<S: Simd, const VECTORS: usize>(&mut self, simd: S, leaf: Tie) {
        let count = (leaf.end - leaf.start) as usize;
        let exact_bit = self.exact_bit();
        let entries: &mut [i64; LEAF_ENTRIES + 1] = self.entries[leaf.start as usize..]
            .first_chunk_mut()
            .expect("padded");
        let unsorted: [[i64; 8]; VECTORS] = *entries.as_chunks().0.first_chunk().expect("a leaf");
        let mut places = [i64x8::splat(simd, 0); VECTORS];
        for &other in &unsorted.as_flattened()[..count] {
            for (places, vector) in places.iter_mut().zip(&unsorted) {
                let is_above = i64x8::from_slice(simd, vector).simd_gt(other);
                *places = is_above.select(*places + 1, *places);
            }
        }
        let mut stored = [[0; 8]; VECTORS];
        for (places, stored) in places.iter().zip(&mut stored) {
            places.store_slice(stored);
        }
        for (&entry, &place) in unsorted.as_flattened()[..count]
            .iter()
            .zip(stored.as_flattened())
        {
            entries[place as usize % LEAF_ENTRIES] = entry;
        }

        // Bit `i` compares entry `i` with the next. In a tie, exact entries come last.
        let (mut tied, mut alike) = (0, 0);
        for index in 0..VECTORS {
            let this = i64x8::from_slice(simd, &entries[index * 8..][..8]);
            let next = i64x8::from_slice(simd, &entries[index * 8 + 1..][..8]);
            let difference = (this & !exact_bit) ^ next;
            tied |= (difference & !self.row_mask).simd_eq(0).to_bitmask() << (index * 8);
            alike |= (difference & !self.index_mask).simd_eq(0).to_bitmask() << (index * 8);
        }
        tied &= low_bits(count - 1);
        // Adding carries each mismatch to the last entry of its tie.
        let mut lasts = (tied + (tied & !alike)) & !tied;
        while lasts != 0 {
            let last = lasts.trailing_zeros();
            lasts &= lasts - 1;
            let first = last - (tied << (64 - last)).leading_ones();
            self.ties.push(Tie {
                start: leaf.start + first,
                end: leaf.start + last + 1,
                ..leaf
            });
        }
    }
}

/// The median of three entries, or of three such medians in a long range.
#[inline(always)]
fn pivot(entries: &[i64]) -> i64 {
    let median = |a: i64, b: i64, c: i64| a.min(b).max(a.max(b).min(c));
    let step = entries.len() / 9;
    let at = |index: usize| entries[index * step + step / 2];
    if entries.len() < 128 {
        return median(at(1), at(4), at(7));
    }
    let third = |first| median(at(first), at(first + 3), at(first + 6));
    median(third(0), third(1), third(2))
}

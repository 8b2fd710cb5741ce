//! Sorts entries by key with a vector quicksort, and reports the ties that still matter.
//!
//! Pivots fall between keys, so a tie is never split, and a large tie is never sorted. Each
//! partition moves a range from the entries to the spare or back; what is finished goes home.

use fearless_simd::{f64x4, i64x4, prelude::*};

use super::super::low_bits;
use super::GaveUp;
use super::network::{self, for_each_vector};
use super::partition::partition;
use super::strings::Layout;

/// Up to this many entries go through a sorting network.
const LEAF_ENTRIES: usize = 64;

/// The slack that vector loads and stores need behind the entries and the spare.
pub(super) const PADDING_ENTRIES: usize = LEAF_ENTRIES;

/// A range of entries whose strings agree on their first `depth_bits`.
#[derive(Clone, Copy)]
pub(super) struct Tie {
    pub start: u32,
    pub end: u32,
    pub depth_bits: u32,
}

/// A range within a tie.
#[derive(Clone, Copy)]
pub(super) struct Part {
    start: usize,
    count: usize,
    /// No entry in it is below this.
    floor: i64,
    is_in_spare: bool,
}

pub(super) struct KeySorter<'a> {
    pub entries: &'a mut [i64],
    /// As long as the longest range to sort.
    pub spare: &'a mut [i64],
    pub layout: Layout,
    pub work_left: usize,
    pub pending: Vec<Part>,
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
        let mut part = Part {
            start: 0,
            count: (range.end - range.start) as usize,
            floor: 0,
            is_in_spare: false,
        };
        loop {
            while part.count > LEAF_ENTRIES {
                self.spend(part.count)?;
                part = self.split(simd, range, part);
            }
            match part.count {
                0..=8 => self.sort_leaf::<S, 2>(simd, range, part),
                9..=16 => self.sort_leaf::<S, 4>(simd, range, part),
                17..=32 => self.sort_leaf::<S, 8>(simd, range, part),
                _ => self.sort_leaf::<S, 16>(simd, range, part),
            }
            match self.pending.pop() {
                Some(next) => part = next,
                None => return Ok(()),
            }
        }
    }

    /// Partitions a part, and returns the side to go on with.
    #[inline(always)]
    fn split<S: Simd>(&mut self, simd: S, range: Tie, part: Part) -> Part {
        let home = range.start as usize + part.start;
        let mut from = &mut self.entries[home..][..part.count];
        let mut to = &mut self.spare[part.start..][..part.count];
        if part.is_in_spare {
            (from, to) = (to, from);
        }
        let row_mask = self.layout.row_mask();
        let pivot = pivot(from) & !row_mask;
        // If no key is below the pivot's, its equals are split off instead.
        let are_lows_tied = pivot == part.floor;
        let limit = if are_lows_tied {
            pivot + row_mask + 1
        } else {
            pivot
        };
        let low_count = partition(simd, from, to, limit);
        let is_in_spare = !part.is_in_spare;
        let highs = Part {
            start: part.start + low_count,
            count: part.count - low_count,
            floor: pivot,
            is_in_spare,
        };
        if !are_lows_tied {
            self.pending.push(highs);
            return Part {
                count: low_count,
                is_in_spare,
                ..part
            };
        }
        if is_in_spare {
            from[..low_count].copy_from_slice(&to[..low_count]);
        }
        if matters(self.layout, &to[..low_count]) {
            self.ties.push(Tie {
                start: home as u32,
                end: (home + low_count) as u32,
                ..range
            });
        }
        highs
    }

    /// Sorts at most `4 * VECTORS` entries.
    #[inline(always)]
    fn sort_leaf<S: Simd, const VECTORS: usize>(&mut self, simd: S, range: Tie, part: Part) {
        let home = range.start as usize + part.start;
        let from = match part.is_in_spare {
            true => &self.spare[part.start..],
            false => &self.entries[home..],
        };
        let from: &[[i64; 4]; VECTORS] = from.as_chunks().0.first_chunk().expect("padded");
        let lanes_left = i64x4::from_fn(simd, |lane| -(lane as i64)) + part.count as i64;
        let mut vectors = [f64x4::splat(simd, 0.0); VECTORS];
        for (index, vector) in vectors.iter_mut().enumerate() {
            let entries = i64x4::from_slice(simd, &from[index]).bitcast();
            let is_inside = lanes_left.simd_gt(4 * index as i64);
            *vector = is_inside.select(entries, f64x4::splat(simd, f64::MAX));
        }
        let vectors = network::sort(simd, vectors);

        // Bit `i` compares entry `i` with the next.
        let (mut tied, mut alike) = (0, 0);
        let (row_mask, exact_bit) = (self.layout.row_mask(), self.layout.exact_bit());
        let to = self.entries[home..].as_chunks_mut().0;
        let to: &mut [[i64; 4]; VECTORS] = to.first_chunk_mut().expect("padded");
        for_each_vector!(index < VECTORS, {
            let to = &mut to[index];
            let this: i64x4<S> = vectors[index].bitcast();
            let is_inside = lanes_left.simd_gt(4 * index as i64);
            is_inside
                .select(this, i64x4::from_slice(simd, to))
                .store_slice(to);
            let next = this.slide::<1>(vectors[(index + 1) % VECTORS].bitcast::<i64x4<S>>());
            let difference = this ^ next | this & exact_bit;
            tied |= difference.simd_lt(row_mask + 1).to_bitmask() << (index * 4);
            alike |= difference.simd_lt(exact_bit).to_bitmask() << (index * 4);
        });
        tied &= low_bits(part.count) >> 1;
        // Adding carries each mismatch to the last entry of its tie.
        let mut lasts = (tied + (tied & !alike)) & !tied;
        while lasts != 0 {
            let last = lasts.trailing_zeros();
            lasts &= lasts - 1;
            let first = last - (tied << (64 - last)).leading_ones();
            self.ties.push(Tie {
                start: home as u32 + first,
                end: home as u32 + last + 1,
                ..range
            });
        }
    }
}

/// Whether the order within a tie can change the result.
#[inline(always)]
fn matters(layout: Layout, tie: &[i64]) -> bool {
    let (mut any, mut all) = (0, !layout.exact_bit());
    for entry in tie {
        (any, all) = (any | entry, all & entry);
    }
    tie.len() > 1 && any ^ all >= layout.exact_bit()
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

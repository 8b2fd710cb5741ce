//! Sorts strings only as far as the last column needs.
//!
//! Neighbours of one class give the same column in any order, so a tie is followed up only if its
//! classes differ, or if it holds a string marked as exact. Most long matches are never read.
//!
//! Strings are dealt into buckets by their first bits. Then each round sorts the entries of every
//! open tie by key, and loads the next keys for the ties that remain.

use fearless_simd::{Level, dispatch, prelude::*};

use super::super::for_each_batched;
use super::GaveUp;
use super::keys::{self, KeySorter, Tie};
use super::strings::Strings;
use crate::bzip2::arena::Arena;
use crate::bzip2::prefetch::prefetch;

/// More buckets than this would miss the cache.
const BUCKET_BITS_MAX: usize = 16;

/// A larger bucket means that the strings are too alike. With a batch added, its ties number less
/// than 2^16.
const BUCKET_ENTRIES_MAX: usize = 128_000;

/// Buckets are worked on together up to this many entries, which stay in the first-level cache.
const BATCH_ENTRIES: usize = 2048;

/// Entries are read, made, placed and stored this many at a time, in a short loop each.
const TILE_ROWS: usize = 256;

/// Work is drawn from an account that starts full, at so much for each symbol, and that each sorted
/// string tops up. The unit is one entry in one partition, about 0.2 ns.
const WORK_PER_SYMBOL: usize = 25;
const WORK_PER_STRING: usize = 80;
const WORK_PER_KEY: usize = 4;

/// Returns the entries of `strings` in order.
pub(super) fn sort<'a>(
    cpu: Level,
    mut arena: Arena<'a>,
    strings: Strings,
) -> Result<&'a [i64], GaveUp> {
    let bucket_bits = strings.bucket_bits().min(BUCKET_BITS_MAX);
    let ends = arena.take(1 << bucket_bits)?;
    let entries = arena.take(strings.count + keys::PADDING_ENTRIES)?;
    let largest = dispatch!(cpu, _ => find_starts(strings, ends));
    if largest > BUCKET_ENTRIES_MAX {
        return Err(GaveUp::TooAlike);
    }
    dispatch!(cpu, _ => deal(strings, ends, entries));
    let spare = arena.take(largest + keys::PADDING_ENTRIES)?;
    sort_buckets(cpu, strings, ends, entries, spare)?;
    Ok(&entries[..strings.count])
}

/// Writes where each bucket starts, and returns the size of the largest.
#[inline(always)]
fn find_starts(strings: Strings, starts: &mut [u32]) -> usize {
    let (class_bits, bucket_bits) = (strings.layout.class_bits(), starts.len().ilog2());
    let mask = starts.len() - 1;
    let bucket_of = |window: u64| (window >> (64 - class_bits - bucket_bits)) as usize & mask;
    let mut tile = [0; TILE_ROWS];
    starts.fill(0);
    for first in (0..strings.count).step_by(TILE_ROWS) {
        let windows = &mut tile[..TILE_ROWS.min(strings.count - first)];
        strings.read_windows(first, windows);
        for_each_batched::<4, _, _>(windows, bucket_of, |_, bucket| starts[bucket] += 1);
    }
    let largest = starts.iter().fold(0, |largest, &size| size.max(largest));
    let mut before = 0;
    for start in starts {
        before += std::mem::replace(start, before);
    }
    largest as usize
}

/// Fills the buckets with entries, which turns their starts into their ends.
#[inline(always)]
fn deal(strings: Strings, ends: &mut [u32], entries: &mut [i64]) {
    let (layout, bucket_bits, mask) = (strings.layout, ends.len().ilog2(), ends.len() - 1);
    let (mut windows, mut marks) = ([0; TILE_ROWS], [0; TILE_ROWS]);
    let (mut buckets, mut places, mut keyed) = ([0; TILE_ROWS], [0; TILE_ROWS], [0; TILE_ROWS]);
    for first in (0..strings.count).step_by(TILE_ROWS) {
        let count = TILE_ROWS.min(strings.count - first);
        strings.read_windows(first, &mut windows[..count]);
        strings.read_marks(first, &mut marks[..count]);
        for index in 0..TILE_ROWS {
            let row = layout.row(first + index, windows[index], marks[index]);
            let string = windows[index] << layout.class_bits();
            buckets[index] = (string >> (64 - bucket_bits)) as usize;
            keyed[index] = layout.with_key(row, string << bucket_bits);
        }
        for_each_batched::<4, _, _>(
            &buckets[..count],
            |bucket| bucket & mask,
            |index, bucket| {
                let place = ends[bucket];
                ends[bucket] = place + 1;
                places[index % TILE_ROWS] = place;
                prefetch(entries, place as usize);
            },
        );
        for_each_batched::<4, _, _>(
            &places[..count],
            |place| place as usize,
            |index, place| {
                entries[place] = keyed[index % TILE_ROWS];
            },
        );
    }
}

/// Sorts every bucket, whose entries have their first keys.
fn sort_buckets(
    cpu: Level,
    strings: Strings,
    bucket_ends: &[u32],
    entries: &mut [i64],
    spare: &mut [i64],
) -> Result<(), GaveUp> {
    let depth_bits = strings.layout.class_bits() + bucket_ends.len().ilog2();
    let work_max = WORK_PER_SYMBOL * strings.symbol_count();
    let mut sorter = KeySorter {
        work_left: work_max,
        entries,
        spare,
        layout: strings.layout,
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
            dispatch!(cpu, simd => sort_ties(simd, &round, &mut sorter))?;
            round.clear();
            std::mem::swap(&mut round, &mut sorter.ties);
            // Loading all keys before sorting any lets the cache misses overlap.
            dispatch!(cpu, _ => load_keys(strings, &mut round, &mut sorter))?;
        }
        let earned = WORK_PER_STRING * (start - batch_start) as usize;
        sorter.work_left = work_max.min(sorter.work_left + earned);
    }
    Ok(())
}

#[inline(always)]
fn sort_ties<S: Simd>(simd: S, ties: &[Tie], sorter: &mut KeySorter) -> Result<(), GaveUp> {
    for &tie in ties {
        let depth_bits = tie.depth_bits + sorter.layout.key_bits();
        sorter.sort(simd, Tie { depth_bits, ..tie })?;
    }
    Ok(())
}

/// Gives each tie its next keys, skipping ahead for as long as they would all be equal.
#[inline(always)]
fn load_keys(strings: Strings, ties: &mut [Tie], sorter: &mut KeySorter) -> Result<(), GaveUp> {
    for tie in ties {
        let range = tie.start as usize..tie.end as usize;
        loop {
            sorter.spend(WORK_PER_KEY * range.len())?;
            if strings.load_keys(&mut sorter.entries[range.clone()], tie.depth_bits as usize) {
                break;
            }
            tie.depth_bits += strings.layout.key_bits();
        }
    }
    Ok(())
}

//! Sorts strings only as far as the last column needs.
//!
//! Neighbours of one class give the same column in any order, so a tie is followed up only if its
//! classes differ, or if it holds a string marked as exact. Most long matches are never read.
//!
//! Strings are dealt into buckets by their first bits. Then each round sorts the entries of every
//! open tie by key, and loads the next keys for the ties that remain.

use fearless_simd::{Level, dispatch, prelude::*};

use super::GaveUp;
use super::keys::{self, KeySorter, Tie};
use super::strings::{Row, Strings, bits_for};
use crate::bzip2::arena::Arena;
use crate::bzip2::prefetch::prefetch;

/// There is a bucket for every 8 to 16 strings, up to this many bits. With one for each string,
/// blocks of 20 kB take 3% longer.
const BUCKET_BITS_MAX: usize = 16;

/// A larger bucket means that the strings are too alike. With a batch added, its ties number less
/// than 2^16.
const BUCKET_ENTRIES_MAX: usize = 128_000;

/// Buckets are worked on together up to this many entries, which stay in the first-level cache.
const BATCH_ENTRIES: usize = 2048;

/// Rows are made, counted and stored this many at a time, in a loop each. One loop takes twice as
/// long, because every count then waits to learn whether an earlier store has changed it.
const TILE_ROWS: usize = 256;

/// Work is drawn from an account that starts full, at so much for each symbol, and that each sorted
/// string tops up. The unit is one entry in one partition, about 0.2 ns.
const WORK_PER_SYMBOL: usize = 25;
const WORK_PER_STRING: usize = 80;
const WORK_PER_KEY: usize = 4;

/// Returns the sorted entries of the rows that `row` makes of `0..count`. Their strings differ.
pub(super) fn sort<'a>(
    cpu: Level,
    mut arena: Arena<'a>,
    strings: Strings,
    count: usize,
    row: impl Fn(usize) -> Row + Copy,
) -> Result<&'a [i64], GaveUp> {
    let bucket_bits = bits_for(count).saturating_sub(4).clamp(1, BUCKET_BITS_MAX);
    let ends = arena.take(1 << bucket_bits)?;
    let entries = arena.take(count + keys::PADDING_ENTRIES)?;
    let largest = dispatch!(cpu, _ => deal(strings, count, row, ends, entries))?;
    let spare = arena.take(largest + keys::PADDING_ENTRIES)?;
    dispatch!(cpu, simd => sort_buckets(simd, strings, ends, entries, spare))?;
    Ok(&entries[..count])
}

/// Fills the buckets with entries, and returns the size of the largest.
#[inline(always)]
fn deal(
    strings: Strings,
    count: usize,
    row: impl Fn(usize) -> Row,
    ends: &mut [u32],
    entries: &mut [i64],
) -> Result<usize, GaveUp> {
    let bucket_bits = ends.len().ilog2();
    let bucket_of = |row: Row| (row.window >> (64 - bucket_bits)) as u16;
    let (mut buckets, mut places, mut keyed) = ([0; TILE_ROWS], [0; TILE_ROWS], [0; TILE_ROWS]);
    ends.fill(0);
    for start in (0..count).step_by(TILE_ROWS) {
        let buckets = &mut buckets[..TILE_ROWS.min(count - start)];
        for (offset, bucket) in buckets.iter_mut().enumerate() {
            *bucket = bucket_of(row(start + offset));
        }
        for &mut bucket in buckets {
            ends[usize::from(bucket)] += 1;
        }
    }
    let (mut before, mut largest) = (0, 0);
    for end in ends.iter_mut() {
        largest = largest.max(*end as usize);
        before += std::mem::replace(end, before);
    }
    if largest > BUCKET_ENTRIES_MAX {
        return Err(GaveUp::TooAlike);
    }
    for start in (0..count).step_by(TILE_ROWS) {
        let buckets = &mut buckets[..TILE_ROWS.min(count - start)];
        for (offset, (bucket, entry)) in buckets.iter_mut().zip(&mut keyed).enumerate() {
            let row = row(start + offset);
            *bucket = bucket_of(row);
            *entry = strings.with_key(row.low, row.window << bucket_bits);
        }
        for (&bucket, place) in buckets.iter().zip(&mut places) {
            *place = ends[usize::from(bucket)];
            ends[usize::from(bucket)] = *place + 1;
            prefetch(entries, *place as usize);
        }
        for (&place, &entry) in places[..buckets.len()].iter().zip(&keyed) {
            entries[place as usize] = entry;
        }
    }
    Ok(largest)
}

/// Sorts every bucket, whose entries have their first keys.
#[inline(always)]
fn sort_buckets<S: Simd>(
    simd: S,
    strings: Strings,
    bucket_ends: &[u32],
    entries: &mut [i64],
    spare: &mut [i64],
) -> Result<(), GaveUp> {
    let depth_bits = bucket_ends.len().ilog2();
    let work_max = WORK_PER_SYMBOL * strings.symbol_count();
    let mut sorter = KeySorter {
        work_left: work_max,
        entries,
        spare,
        row_mask: strings.row_mask(),
        index_mask: strings.index_mask(),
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
                let depth_bits = tie.depth_bits + strings.key_bits();
                sorter.sort(simd, Tie { depth_bits, ..tie })?;
            }
            std::mem::swap(&mut round, &mut sorter.ties);
            // Loading all keys before sorting any lets the cache misses overlap.
            for tie in &mut round {
                load_keys(strings, tie, &mut sorter)?;
            }
        }
        let earned = WORK_PER_STRING * (start - batch_start) as usize;
        sorter.work_left = work_max.min(sorter.work_left + earned);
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
            *entry = strings.with_key(
                *entry,
                strings.window_within(*entry, tie.depth_bits as usize),
            );
            (any, all) = (any | *entry, all & *entry);
        }
        if (any ^ all) & !sorter.row_mask != 0 {
            return Ok(());
        }
        tie.depth_bits += strings.key_bits();
    }
}

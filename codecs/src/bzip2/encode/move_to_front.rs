//! Turns the last column into symbols: each byte's rank in a most-recently-used list, with runs
//! of rank 0 written as numbers.
//!
//! Only the first byte of each run, its head, moves the list. One list is a chain of dependent
//! steps, so the heads are cut into 64 segments that advance together, one in each vector lane.
//! A segment's starting list follows from where each byte last occurs in the segment before it.

use std::hint::select_unpredictable;

use fearless_simd::{Level, dispatch, i16x32, mask8x64, prelude::*, u8x64};

use super::symbols::{WORD_ROOM, write_symbols};
use super::{low_bits, vector_at};
use crate::bzip2::arena::{Arena, Exhausted};

const LANES: usize = 64;

/// A block as the Huffman stage sees it.
pub(super) struct Symbols<'a> {
    /// 0 and 1 are digits of a run's length, `rank + 1` is a rank, and the last ends the block.
    pub values: &'a [u16],
    /// Which bytes the block holds.
    pub used: [bool; 256],
    /// The number of used bytes, plus two.
    pub alphabet_size: usize,
}

/// Codes the first `length` bytes of `column`, which is padded.
pub(super) fn encode<'a>(
    cpu: Level,
    arena: &mut Arena<'a>,
    column: &[u8],
    length: usize,
) -> Result<Symbols<'a>, Exhausted> {
    let run_starts = arena.take(length.div_ceil(64))?;
    let heads = arena.take(length + 2 * LANES * TILE_STEPS)?;
    let run_count = dispatch!(cpu, simd => find_runs(simd, column, length, run_starts, heads));
    let used = dispatch!(cpu, simd => rank_heads(simd, heads, run_count));
    let alphabet_size = used.iter().filter(|&&used| used).count() + 2;

    let symbols = arena.take(length + 2 * WORD_ROOM)?;
    let count = dispatch!(cpu, simd => write_symbols(simd, run_starts, heads, length, symbols));
    symbols[count] = alphabet_size as u16 - 1;
    Ok(Symbols {
        values: &symbols[..=count],
        used,
        alphabet_size,
    })
}

/// Collects the heads and counts them. Bit `i` of `run_starts` marks a head at `i + 1`.
#[inline(always)]
fn find_runs<S: Simd>(
    simd: S,
    column: &[u8],
    length: usize,
    run_starts: &mut [u64],
    heads: &mut [u8],
) -> usize {
    heads[0] = column[0];
    let mut count = 1;
    for (index, starts) in run_starts.iter_mut().enumerate() {
        let bytes = vector_at(simd, column, index * 64 + 1);
        let changes = bytes.simd_ne(vector_at(simd, column, index * 64));
        *starts = changes.to_bitmask() & low_bits(length - 1 - index * 64);
        bytes
            .compress(changes)
            .store_slice(&mut heads[count..count + 64]);
        count += starts.count_ones() as usize;
    }
    count
}

/// How many heads of each segment are turned into lanes at a time.
const TILE_STEPS: usize = 8;

/// Replaces the first `count` heads with their ranks, and tells which bytes occur.
#[inline(always)]
fn rank_heads<S: Simd>(simd: S, heads: &mut [u8], count: usize) -> [bool; 256] {
    let segment_length = count.div_ceil(LANES).next_multiple_of(TILE_STEPS);
    let heads = &mut heads[..segment_length * LANES];
    let last = heads[count - 1];
    heads[count..].fill(last);
    let mut lists = [[0; LANES]; 256];
    let used = starting_lists(simd, heads, segment_length, &mut lists);

    for start in (0..segment_length).step_by(TILE_STEPS) {
        let mut by_lane = [[0; TILE_STEPS]; LANES];
        for (steps, segment) in by_lane.iter_mut().zip(heads.chunks_exact(segment_length)) {
            steps.copy_from_slice(&segment[start..start + TILE_STEPS]);
        }
        let mut tile = [u8x64::splat(simd, 0); TILE_STEPS];
        for (index, vector) in tile.iter_mut().enumerate() {
            *vector = vector_at(simd, by_lane.as_flattened(), index * LANES);
        }
        // Each round rotates the bits of a byte's place by one, so three of them transpose.
        for _ in 0..TILE_STEPS.ilog2() {
            let old = tile;
            for pair in 0..TILE_STEPS / 2 {
                (tile[pair], tile[pair + TILE_STEPS / 2]) =
                    old[2 * pair].deinterleave(old[2 * pair + 1]);
            }
        }
        for step in &mut tile {
            *step = move_to_front(simd, &mut lists, *step);
        }
        for _ in 0..TILE_STEPS.ilog2() {
            let old = tile;
            for pair in 0..TILE_STEPS / 2 {
                (tile[2 * pair], tile[2 * pair + 1]) =
                    old[pair].interleave(old[pair + TILE_STEPS / 2]);
            }
        }
        for (vector, bytes) in tile
            .iter()
            .zip(by_lane.as_flattened_mut().as_chunks_mut::<LANES>().0)
        {
            vector.store_slice(bytes);
        }
        for (steps, segment) in by_lane.iter().zip(heads.chunks_exact_mut(segment_length)) {
            segment[start..start + TILE_STEPS].copy_from_slice(steps);
        }
    }
    used
}

/// Moves each lane's byte to the front of that lane's list, and returns where it was.
#[inline(always)]
fn move_to_front<S: Simd>(simd: S, lists: &mut [[u8; LANES]; 256], bytes: u8x64<S>) -> u8x64<S> {
    let mut searching = mask8x64::splat(simd, true);
    let mut ranks = u8x64::splat(simd, 0);
    let mut displaced = bytes;
    for rows in lists.as_chunks_mut::<8>().0 {
        for row in rows {
            let listed = u8x64::from_slice(simd, row);
            searching.select(displaced, listed).store_slice(row);
            displaced = listed;
            searching &= listed.simd_ne(bytes);
            ranks -= searching.to_vector().bitcast::<u8x64<S>>();
        }
        if searching.all_false() {
            break;
        }
    }
    ranks
}

/// Fills `lists[rank][lane]` as it stands before each segment, and tells which bytes occur.
#[inline(always)]
fn starting_lists<S: Simd>(
    simd: S,
    heads: &[u8],
    segment_length: usize,
    lists: &mut [[u8; LANES]; 256],
) -> [bool; 256] {
    // By lane and byte: its last place in the segment, counted from 1.
    let mut latest = [[0_i16; 256]; LANES];
    let mut any = [0; 256];
    for (latest, segment) in latest.iter_mut().zip(heads.chunks_exact(segment_length)) {
        for (index, heads) in segment.as_chunks::<TILE_STEPS>().0.iter().enumerate() {
            for (step, head) in { *heads }.into_iter().enumerate() {
                latest[usize::from(head)] = (index * TILE_STEPS + step + 1) as i16;
            }
        }
        for (any, latest) in any.iter_mut().zip(latest) {
            *any |= *latest;
        }
    }
    let used = any.map(|any| any != 0);
    let alphabet: Vec<u8> = (0..=255).filter(|&byte| used[usize::from(byte)]).collect();

    // A byte's rank is the number of later ones. Those not in a segment keep their order.
    let mut ranks: [i16; 256] = std::array::from_fn(|rank| rank as i16);
    let mut times = [0; 256];
    for (lane, latest) in latest.iter().enumerate() {
        for ((time, &rank), &byte) in times.iter_mut().zip(&ranks).zip(&alphabet) {
            lists[rank as usize % 256][lane] = byte;
            let place = latest[usize::from(byte)];
            *time = select_unpredictable(place == 0, -rank, place);
        }
        for first in (0..alphabet.len()).step_by(32) {
            let own = i16x32::from_slice(simd, &times[first..first + 32]);
            let mut later = i16x32::splat(simd, 0);
            for &time in &times[..alphabet.len()] {
                later = own.simd_lt(time).select(later + 1, later);
            }
            later.store_slice(&mut ranks[first..first + 32]);
        }
    }
    used
}

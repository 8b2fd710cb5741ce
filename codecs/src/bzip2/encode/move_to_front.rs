//! Turns the last column into symbols: each byte's rank in a most-recently-used list, with runs
//! of rank 0 written as numbers.
//!
//! Only the first byte of each run, its head, moves the list. One list is a chain of dependent
//! steps, so the heads are cut into 64 segments that advance together, one in each vector lane.
//! A segment's starting list follows from a backward scan of the segment before it.

use fearless_simd::{Level, dispatch, mask8x64, prelude::*, u8x64};

use super::arena::{Arena, Exhausted};
use super::{low_bits, set_bits, vector_at};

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
    mut arena: Arena<'a>,
    column: &[u8],
    length: usize,
) -> Result<Symbols<'a>, Exhausted> {
    let run_starts = arena.take(length.div_ceil(64))?;
    let heads = arena.take(length + 2 * LANES * TILE_STEPS)?;
    let run_count = dispatch!(cpu, simd => find_runs(simd, column, length, run_starts, heads));
    let used = dispatch!(cpu, simd => rank_heads(simd, heads, run_count));
    let alphabet_size = used.iter().filter(|&&used| used).count() + 2;

    let symbols = arena.take(length + 16)?;
    let count = dispatch!(cpu, _ => write_symbols(run_starts, heads, length, symbols));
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
    let used = starting_lists(heads, segment_length, &mut lists);

    for start in (0..segment_length).step_by(TILE_STEPS) {
        let mut tile = [[0; LANES]; TILE_STEPS];
        for lane in 0..LANES {
            let segment = &heads[lane * segment_length + start..][..TILE_STEPS];
            for step in 0..TILE_STEPS {
                tile[step][lane] = segment[step];
            }
        }
        for step in &mut tile {
            move_to_front(simd, &mut lists, u8x64::from_slice(simd, step)).store_slice(step);
        }
        for lane in 0..LANES {
            let segment = &mut heads[lane * segment_length + start..][..TILE_STEPS];
            for step in 0..TILE_STEPS {
                segment[step] = tile[step][lane];
            }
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
            ranks = searching.select(ranks + 1, ranks);
        }
        if searching.all_false() {
            break;
        }
    }
    ranks
}

/// Fills `lists[rank][lane]` as it stands before each segment, and tells which bytes occur.
fn starting_lists(
    heads: &[u8],
    segment_length: usize,
    lists: &mut [[u8; LANES]; 256],
) -> [bool; 256] {
    let mut used = [false; 256];
    for &head in heads {
        used[usize::from(head)] = true;
    }
    let mut list: Vec<u8> = (0..=255).filter(|&byte| used[usize::from(byte)]).collect();
    for (lane, segment) in heads.chunks_exact(segment_length).enumerate() {
        for (row, &byte) in lists.iter_mut().zip(&list) {
            row[lane] = byte;
        }
        let mut unseen = [1_u8; 256];
        let mut next = [0; 512];
        let mut count = 0;
        let mut note = |&byte: &u8| {
            next[count % 512] = byte;
            count += usize::from(std::mem::take(&mut unseen[usize::from(byte)]));
        };
        segment.iter().rev().for_each(&mut note);
        list.iter().for_each(&mut note);
        list.copy_from_slice(&next[..count]);
    }
    used
}

/// The bits of each number, lowest first.
static DIGITS: [[u16; 8]; 256] = {
    let mut digits = [[0; 8]; 256];
    let mut index = 0;
    while index < 256 * 8 {
        digits[index / 8][index % 8] = (index as u16 / 8) >> (index % 8) & 1;
        index += 1;
    }
    digits
};

/// Writes each run's rank and length, and returns the number of symbols.
#[inline(always)]
fn write_symbols(run_starts: &[u64], ranks: &[u8], length: usize, symbols: &mut [u16]) -> usize {
    // A first run of rank 0 has no symbol for its head, and so one more repeat.
    symbols[0] = u16::from(ranks[0]) + 1;
    let mut count = usize::from(ranks[0] != 0);
    let mut run_start = count;
    let mut run = 1;
    for (index, &starts) in run_starts.iter().enumerate() {
        for bit in set_bits(starts) {
            let next_start = index * 64 + bit + 2;
            count = write_length(next_start - run_start, symbols, count);
            symbols[count] = u16::from(ranks[run]) + 1;
            (count, run, run_start) = (count + 1, run + 1, next_start);
        }
    }
    write_length(length + 1 - run_start, symbols, count)
}

/// A run's repeats are in bijective base 2, which is its length without the leading 1 bit.
#[inline(always)]
fn write_length(mut length: usize, symbols: &mut [u16], mut count: usize) -> usize {
    loop {
        symbols[count..count + 8].copy_from_slice(&DIGITS[length % 256]);
        if length < 256 {
            return count + (length | 1).ilog2() as usize;
        }
        (count, length) = (count + 8, length >> 8);
    }
}

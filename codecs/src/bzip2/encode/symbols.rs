//! Writes runs as symbols: a rank, and then the digits of its repeats.

use fearless_simd::{mask8x64, prelude::*};

use super::vector_at;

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

/// From this many runs in 64 bytes, writing them as one vector pays. It saves 5% on random ids.
const DENSE_RUNS_MIN: u32 = 16;

/// Room for the symbols of 64 bytes, such that any `u8` is a place to store a vector at.
pub(super) const WORD_ROOM: usize = 256 + 16;

/// Writes each run's rank and length, and returns the number of symbols.
///
/// Bit `i` of `run_starts` marks a run at `i + 1`. `ranks` is padded, and `symbols` has
/// [`WORD_ROOM`] to spare.
#[inline(always)]
pub(super) fn write_symbols<S: Simd>(
    simd: S,
    run_starts: &[u64],
    ranks: &[u8],
    length: usize,
    symbols: &mut [u16],
) -> usize {
    // A first run of rank 0 has no symbol for its head, and so one more repeat.
    symbols[0] = u16::from(ranks[0]) + 1;
    let mut count = usize::from(ranks[0] != 0);
    // The bit of the open run's start, counted from the word in hand. Before it, that wraps.
    let mut run_start = count.wrapping_sub(2);
    let mut ranks = &ranks[1..];
    for &starts in run_starts {
        let (mut used, room) = (0_u8, &mut symbols[count..][..WORD_ROOM]);
        let mut bits = starts;
        let padded_ranks = ranks;
        let mut word_ranks;
        (word_ranks, ranks) = ranks.split_at(starts.count_ones() as usize);
        // Among random bytes, runs are of one or two, so that each byte makes one symbol.
        let first = starts.trailing_zeros() as usize % 64;
        let last = (starts | 1).ilog2() as usize;
        let shifted = starts >> first;
        let has_long_run = (shifted | shifted >> 1).trailing_ones() as usize <= last - first;
        if (starts.count_ones() >= DENSE_RUNS_MIN) & !has_long_run {
            used = write_length(first.wrapping_sub(run_start), room, 0);
            let is_head = mask8x64::from_bitmask(simd, shifted);
            let spread = vector_at(simd, padded_ranks, 0).expand(is_head);
            // These ranks are not 0, which the other lanes are, as is the digit for a run of two.
            let (low, high) = spread.widen();
            let room = &mut room[usize::from(used % 64)..];
            (low + low.min(1)).store_slice(&mut room[..32]);
            (high + high.min(1)).store_slice(&mut room[32..64]);
            (used, run_start, word_ranks) = (used + (last + 1 - first) as u8, last, &[]);
        }
        for &rank in word_ranks {
            let bit = bits.trailing_zeros() as usize;
            bits &= bits.wrapping_sub(1);
            used = write_length(bit.wrapping_sub(run_start), room, used);
            room[usize::from(used)] = u16::from(rank) + 1;
            (used, run_start) = (used + 1, bit);
        }
        count += usize::from(used);
        run_start = run_start.wrapping_sub(64);
    }
    let end_bit = (length - 1).wrapping_sub(64 * run_starts.len());
    count
        + usize::from(write_length(
            end_bit.wrapping_sub(run_start),
            &mut symbols[count..],
            0,
        ))
}

/// A run's repeats are in bijective base 2, which is its length without the leading 1 bit.
#[inline(always)]
fn write_length(mut length: usize, symbols: &mut [u16], mut count: u8) -> u8 {
    while length >= 256 {
        std::hint::cold_path();
        symbols[usize::from(count)..][..8].copy_from_slice(&DIGITS[length % 256]);
        (count, length) = (count + 8, length >> 8);
    }
    symbols[usize::from(count)..][..8].copy_from_slice(&DIGITS[length]);
    count + (length | 1).ilog2() as u8
}

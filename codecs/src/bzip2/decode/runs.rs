//! Turns symbols into runs of the last column of the sorted rotations.
//!
//! A rank starts a run of one row, and the digits after it add a count in bijective base 2, least
//! significant first. So each symbol adds a number of rows that depends only on how many digits
//! come just before it, and the runs start at the sums of those.

use fearless_simd::{Level, dispatch, prelude::*, u8x64};

use super::BLOCK_BYTES_MAX;

/// Vector stores may write this many elements past the last run.
pub const SLACK: usize = 64;
/// A count with more digits makes any block too long.
const DIGITS_MAX: u32 = 20;

/// What carries over from one batch of symbols to the next.
#[derive(Clone, Copy, Default, Debug, PartialEq)]
pub struct Tally {
    pub row_count: u32,
    /// How many digits have come since the last rank.
    digit_count: u32,
}

impl Tally {
    /// Writes the rank and first row of each run that starts in `symbols`, and returns their
    /// number, or `None` if the block has become too long.
    pub fn split(&mut self, symbols: &[u8], ranks: &mut [u8], starts: &mut [u32]) -> Option<usize> {
        #[cfg(target_arch = "x86_64")]
        if let Some(cpu) = Level::new().as_avx512() {
            return split_avx512(cpu, self, symbols, ranks, starts);
        }
        dispatch!(Level::new(), simd => self.split_portable(simd, symbols, ranks, starts))
    }

    /// Works run by run on masks. A run's digits, with a one bit for the rank that ends it, read
    /// as the run's length.
    #[inline(always)]
    fn split_portable<S: Simd>(
        &mut self,
        simd: S,
        symbols: &[u8],
        ranks: &mut [u8],
        starts: &mut [u32],
    ) -> Option<usize> {
        let (mut row_count, mut digit_count) = (u64::from(self.row_count), self.digit_count);
        let mut run_count = 0;
        for chunk in symbols.chunks(64) {
            let vector = chunk.try_into().unwrap_or_else(|_| {
                let mut padded = [0; 64];
                padded[..chunk.len()].copy_from_slice(chunk);
                padded
            });
            let vector = u8x64::from_slice(simd, &vector);
            let is_rank = vector.simd_gt(1);
            (vector - 1)
                .compress(is_rank)
                .store_slice(&mut ranks[run_count..][..64]);
            let (mut rank_bits, one_bits) = (is_rank.to_bitmask(), vector.simd_ne(0).to_bitmask());
            let starts = &mut starts[run_count..][..rank_bits.count_ones() as usize];
            run_count += starts.len();

            // Digits at either end of the chunk belong to counts that reach beyond it.
            let rows_of = |from: u32, to: u32, earlier: u32| {
                (earlier + to - from <= DIGITS_MAX).then(|| {
                    let end = 1 << (to - from);
                    ((one_bits.wrapping_shr(from) & (end - 1) | end) - 1) << earlier
                })
            };
            let mut place = 0;
            if let [first, others @ ..] = starts {
                place = rank_bits.trailing_zeros() + 1;
                row_count += rows_of(0, place - 1, std::mem::take(&mut digit_count))?;
                *first = row_count as u32;
                for start in others {
                    rank_bits &= rank_bits - 1;
                    let through_rank = rank_bits ^ (rank_bits - 1);
                    row_count += (one_bits & through_rank) >> place;
                    place = through_rank.count_ones();
                    *start = row_count as u32;
                }
                row_count += 1;
            }
            row_count += rows_of(place, chunk.len() as u32, digit_count)?;
            digit_count += chunk.len() as u32 - place;
            if row_count > BLOCK_BYTES_MAX as u64 {
                return None;
            }
        }
        (self.row_count, self.digit_count) = (row_count as u32, digit_count);
        Some(run_count)
    }
}

#[cfg(target_arch = "x86_64")]
fearless_simd::kernel!(
    fn split_avx512(
        cpu: Avx512,
        tally: &mut Tally,
        symbols: &[u8],
        ranks: &mut [u8],
        starts: &mut [u32],
    ) -> Option<usize> {
        use std::arch::x86_64::*;

        // A digit this far into a count makes the block too long, so later ones need weigh no more.
        let digits_max = _mm512_set1_epi32(DIGITS_MAX as i32);
        let (zero, one) = (_mm512_setzero_si512(), _mm512_set1_epi32(1));
        let lanes = _mm512_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
        let lanes_from_top = _mm512_sub_epi32(_mm512_set1_epi32(32), lanes);
        // Which of the last 32 symbols were ranks, the latest highest.
        let mut history = 0x8000_0000_u32 >> tally.digit_count;
        let mut row_count = _mm512_set1_epi32(tally.row_count as i32);
        let mut highest = row_count;
        let mut run_count = 0;
        let (vectors, rest) = symbols.as_chunks::<16>();
        for vector in vectors {
            // SAFETY: `vector` is 16 bytes.
            let narrow = unsafe { _mm_loadu_si128(vector.as_ptr().cast()) };
            let is_rank = _mm_cmpgt_epu8_mask(narrow, _mm_set1_epi8(1));
            let histories = _mm512_or_si512(
                _mm512_srlv_epi32(_mm512_set1_epi32(history as i32), lanes),
                _mm512_sllv_epi32(_mm512_set1_epi32(is_rank.into()), lanes_from_top),
            );
            history = history >> 16 | u32::from(is_rank) << 16;
            let digit_counts = _mm512_lzcnt_epi32(histories);
            let shifts = _mm512_min_epu32(digit_counts, digits_max);
            let symbols = _mm512_cvtepu8_epi32(narrow);
            let rows =
                _mm512_mask_sllv_epi32(one, !is_rank, _mm512_add_epi32(symbols, one), shifts);

            let mut sums = _mm512_add_epi32(rows, _mm512_alignr_epi32::<15>(rows, zero));
            sums = _mm512_add_epi32(sums, _mm512_alignr_epi32::<14>(sums, zero));
            sums = _mm512_add_epi32(sums, _mm512_alignr_epi32::<12>(sums, zero));
            sums = _mm512_add_epi32(sums, _mm512_alignr_epi32::<8>(sums, zero));
            let firsts = _mm512_sub_epi32(_mm512_add_epi32(row_count, sums), one);
            let total = _mm512_permutexvar_epi32(_mm512_set1_epi32(15), sums);
            row_count = _mm512_add_epi32(row_count, total);
            highest = _mm512_max_epu32(highest, row_count);

            let new_starts = _mm512_maskz_compress_epi32(is_rank, firsts);
            let new_ranks = _mm512_maskz_compress_epi32(is_rank, _mm512_sub_epi32(symbols, one));
            let starts = &mut starts[run_count..run_count + 16];
            let ranks = &mut ranks[run_count..run_count + 16];
            // SAFETY: both slices have 16 elements.
            unsafe {
                _mm512_storeu_si512(starts.as_mut_ptr().cast(), new_starts);
                _mm_storeu_si128(ranks.as_mut_ptr().cast(), _mm512_cvtepi32_epi8(new_ranks));
            }
            run_count += is_rank.count_ones() as usize;
        }
        // The count may have wrapped round, but only after being too high.
        tally.row_count = _mm512_cvtsi512_si32(highest) as u32;
        tally.digit_count = history.leading_zeros();
        if tally.row_count as usize > BLOCK_BYTES_MAX {
            return None;
        }
        Some(
            run_count
                + tally.split_portable(
                    cpu,
                    rest,
                    &mut ranks[run_count..],
                    &mut starts[run_count..],
                )?,
        )
    }
);

#[cfg(test)]
mod tests {
    use super::super::tests::Dice;
    use super::*;
    use crate::bzip2::cpus;

    fn split_plainly(tally: &mut Tally, symbols: &[u8]) -> Option<(Vec<u8>, Vec<u32>)> {
        let (mut ranks, mut starts) = (Vec::new(), Vec::new());
        for &symbol in symbols {
            if symbol > 1 {
                ranks.push(symbol - 1);
                starts.push(tally.row_count);
                (tally.row_count, tally.digit_count) = (tally.row_count + 1, 0);
            } else {
                tally.row_count += (u32::from(symbol) + 1) << tally.digit_count;
                tally.digit_count += 1;
            }
            if tally.row_count as usize > BLOCK_BYTES_MAX {
                return None;
            }
        }
        Some((ranks, starts))
    }

    #[test]
    fn every_kernel_matches_a_plain_loop() {
        let mut dice = Dice(1);
        let kernels: Vec<_> = cpus().into_iter().map(Some).chain([None]).collect();
        for portable_on in kernels.into_iter().cycle().take(6000) {
            let (mut tally, mut plain) = (Tally::default(), Tally::default());
            let rank_odds = 1 + dice.scaled(40);
            for _ in 0..4 {
                let mut symbols = vec![0; dice.below(200)];
                for symbol in &mut symbols {
                    let bound = if dice.below(rank_odds) == 0 { 256 } else { 2 };
                    *symbol = dice.below(bound) as u8;
                }
                let (mut ranks, mut starts) = ([0; 200 + SLACK], [0; 200 + SLACK]);
                let count = match portable_on {
                    Some(cpu) => dispatch!(cpu, simd => {
                        tally.split_portable(simd, &symbols, &mut ranks, &mut starts)
                    }),
                    None => tally.split(&symbols, &mut ranks, &mut starts),
                };
                let runs = count.map(|count| (ranks[..count].to_vec(), starts[..count].to_vec()));
                assert_eq!(runs, split_plainly(&mut plain, &symbols));
                if runs.is_none() {
                    break;
                }
                assert_eq!(tally, plain);
            }
        }
    }

    #[test]
    fn a_count_that_wraps_round_is_too_long() {
        for length in (20..5000).step_by(4) {
            let split = Tally::default().split(&vec![1; length], &mut [0; SLACK], &mut [0; SLACK]);
            assert_eq!(split, None, "{length} digits");
        }
    }
}

//! Turns symbols into runs of the last column of the sorted rotations.
//!
//! A rank starts a run of one row, and the digits after it add a count in bijective base 2, least
//! significant first. So each symbol adds a number of rows that depends only on how many digits
//! come just before it, and the runs start at the sums of those.

use std::hint::select_unpredictable;

use fearless_simd::{Level, dispatch};

use super::BLOCK_BYTES_MAX;

/// Vector stores may write this many elements past the last run.
pub const SLACK: usize = 16;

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
        dispatch!(Level::new(), _ => self.split_portable(symbols, ranks, starts))
    }

    #[inline(always)]
    fn split_portable(
        &mut self,
        symbols: &[u8],
        ranks: &mut [u8],
        starts: &mut [u32],
    ) -> Option<usize> {
        let Self {
            mut row_count,
            mut digit_count,
        } = *self;
        let mut run_count = 0;
        for &symbol in symbols {
            // A digit writes a run too, but the next symbol overwrites it.
            ranks[run_count] = symbol.wrapping_sub(1);
            starts[run_count] = row_count;
            let is_rank = symbol > 1;
            run_count += usize::from(is_rank);
            row_count += select_unpredictable(is_rank, 1, (u32::from(symbol) + 1) << digit_count);
            digit_count = select_unpredictable(is_rank, 0, digit_count + 1);
            if row_count as usize > BLOCK_BYTES_MAX {
                return None;
            }
        }
        *self = Self {
            row_count,
            digit_count,
        };
        Some(run_count)
    }
}

#[cfg(target_arch = "x86_64")]
fearless_simd::kernel!(
    fn split_avx512(
        _cpu: Avx512,
        tally: &mut Tally,
        symbols: &[u8],
        ranks: &mut [u8],
        starts: &mut [u32],
    ) -> Option<usize> {
        use std::arch::x86_64::*;

        // A digit this far into a count makes the block too long, so later ones need weigh no more.
        let digits_max = _mm512_set1_epi32(20);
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
            let starts = &mut starts[run_count..run_count + SLACK];
            let ranks = &mut ranks[run_count..run_count + SLACK];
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
                + tally.split_portable(rest, &mut ranks[run_count..], &mut starts[run_count..])?,
        )
    }
);

#[cfg(test)]
mod tests {
    use super::super::tests::Dice;
    use super::*;

    #[test]
    fn the_fastest_kernel_matches_the_portable_one() {
        let mut dice = Dice(1);
        for _ in 0..2000 {
            let (mut fast, mut portable) = (Tally::default(), Tally::default());
            let rank_odds = 1 + dice.below(12);
            for _ in 0..4 {
                let symbols: Vec<u8> = (0..dice.below(120))
                    .map(|_| if dice.below(rank_odds) == 0 { dice.below(256) } else { dice.below(2) } as u8)
                    .collect();
                let (mut ranks, mut starts) = ([[0; 140]; 2], [[0; 140]; 2]);
                let count = fast.split(&symbols, &mut ranks[0], &mut starts[0]);
                assert_eq!(
                    count,
                    portable.split_portable(&symbols, &mut ranks[1], &mut starts[1])
                );
                let Some(count) = count else { break };
                assert_eq!(ranks[0][..count], ranks[1][..count]);
                assert_eq!(starts[0][..count], starts[1][..count]);
                assert_eq!(fast, portable);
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

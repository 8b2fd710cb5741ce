//! The quicksort's inner loop, which moves four entries a step.

use fearless_simd::{i64x4, prelude::*, u8x32};

use super::super::lanes_first;

/// Copies at least 8 entries so that those below `limit` come first, and counts them.
///
/// Each vector is stored at both ends of the gap between the sides, and the lanes that do not belong
/// are overwritten later. The last vector fills the gap exactly.
#[inline(always)]
pub(super) fn partition<S: Simd>(simd: S, from: &[i64], to: &mut [i64], limit: i64) -> usize {
    let (odd, vectors) = from.as_rchunks::<4>();
    let to = &mut to[..from.len()];

    // The first step takes the odd entries. Its other lanes land in the gap.
    let first = i64x4::from_slice(simd, &from[..4]);
    let (lows, others) = (
        first.simd_lt(limit).to_bitmask() as usize,
        15 << odd.len() & 15,
    );
    let arranged = arrange(simd, first, lows | others);
    arranged.store_slice(&mut to[..4]);
    arranged.store_slice(&mut to[from.len() - 4..]);

    let mut low_count = (lows & !others).count_ones() as usize;
    // Loads run ahead of the stores, for the reason that `for_each_batched` gives.
    let load = |index: usize| i64x4::from_slice(simd, &vectors[index.min(vectors.len() - 1)]);
    let mut loaded = [load(0), load(1), load(2)];
    for index in 0..vectors.len() {
        let vector = loaded[0];
        loaded = [loaded[1], loaded[2], load(index + 3)];
        let lows = vector.simd_lt(limit).to_bitmask() as usize % 16;
        let arranged = arrange(simd, vector, lows);
        let last_start = low_count + 4 * (vectors.len() - 1 - index);
        // SAFETY: `low_count` is at most the number of entries taken so far, which is
        // `odd.len() + 4 * index`, so both ranges end within `odd.len() + 4 * vectors.len()`. That is
        // the length of `to`. Checking would add half to the loop.
        unsafe {
            arranged.store_slice(to.get_unchecked_mut(low_count..low_count + 4));
            arranged.store_slice(to.get_unchecked_mut(last_start..last_start + 4));
        }
        low_count += lows.count_ones() as usize;
    }
    low_count
}

/// Moves the lanes whose bits are set before the others.
#[inline(always)]
fn arrange<S: Simd>(simd: S, vector: i64x4<S>, lanes: usize) -> i64x4<S> {
    #[cfg(target_arch = "x86_64")]
    if let Some(avx2) = simd.level().as_avx2() {
        use std::arch::x86_64::{
            __m256i, _mm_cvtsi64_si128, _mm256_cvtepu8_epi32, _mm256_permutevar8x32_epi32,
        };

        // One instruction moves halves of lanes, where moving bytes takes six.
        static SHUFFLES: [[u8; 8]; 16] = lanes_first();
        fearless_simd::kernel!(
            #[inline(always)]
            fn shuffle(avx2: Avx2, vector: __m256i, halves: i64) -> __m256i {
                _mm256_permutevar8x32_epi32(vector, _mm256_cvtepu8_epi32(_mm_cvtsi64_si128(halves)))
            }
        );
        return shuffle(avx2, vector.into(), i64::from_le_bytes(SHUFFLES[lanes])).simd_into(simd);
    }
    static SHUFFLES: [[u8; 32]; 16] = lanes_first();
    let shuffle = u8x32::from_slice(simd, &SHUFFLES[lanes]);
    vector.bitcast::<u8x32<S>>().swizzle_dyn(shuffle).bitcast()
}

//! Undoes move-to-front coding.

use fearless_simd::{Level, dispatch, prelude::*, u8x32};

/// The byte values, the most recently used first.
#[derive(Clone)]
pub struct RecentBytes([u8; 256]);

impl RecentBytes {
    pub fn new(alphabet: &[u8]) -> Self {
        let mut list = [0; 256];
        list[..alphabet.len()].copy_from_slice(alphabet);
        Self(list)
    }

    /// Replaces each rank, none of which is zero, by its byte.
    pub fn resolve(&mut self, ranks: &mut [u8]) {
        #[cfg(target_arch = "x86_64")]
        if let Some(cpu) = Level::new().as_avx512() {
            return avx512::resolve(cpu, &mut self.0, ranks);
        }
        dispatch!(Level::new(), simd => resolve_portable(simd, &mut self.0, ranks));
    }
}

/// For each rank below `N`, the permutation that brings it to the front.
const fn moves<const N: usize>() -> [[u8; N]; N] {
    let mut moves = [[0; N]; N];
    let mut cell = 0;
    while cell < N * N {
        let (rank, place) = (cell / N, cell % N);
        moves[rank][place] = match place {
            0 => rank,
            _ if place <= rank => place - 1,
            _ => place,
        } as u8;
        cell += 1;
    }
    moves
}

/// Keeps the first 32 bytes in a vector, and goes to memory for the rest.
///
/// Bytes are read from a stored copy. Indexing the vector makes the compiler take it apart, which
/// is three times slower.
#[inline(always)]
fn resolve_portable<S: Simd>(simd: S, list: &mut [u8; 256], ranks: &mut [u8]) {
    static MOVES: [[u8; 32]; 32] = moves();
    let mut head = u8x32::from_slice(simd, &list[..32]);
    let mut next = 0;
    while next < ranks.len() {
        if let Some(pair @ &mut [..32, ..32]) = ranks[next..].first_chunk_mut() {
            // Composing moves does not wait for the list, which shortens the critical path.
            let first = u8x32::from_slice(simd, &MOVES[usize::from(pair[0])]);
            let second = u8x32::from_slice(simd, &MOVES[usize::from(pair[1])]);
            head = head.swizzle_dyn(first.swizzle_dyn(second));
            // The second rank is not zero, so it leaves the first's byte right behind its own.
            head.store_slice(&mut list[..32]);
            *pair = [list[1], list[0]];
            next += 2;
            continue;
        }
        let rank = ranks[next];
        if let Some(permutation) = MOVES.get(usize::from(rank)) {
            head = head.swizzle_dyn(u8x32::from_slice(simd, permutation));
        } else {
            let byte = u8x32::splat(simd, list[usize::from(rank)]);
            let (mut before, mut places) = (head, u8x32::from_slice(simd, &MOVES[0]));
            head = byte.slide::<31>(head);
            for stored in &mut list.as_chunks_mut::<32>().0[1..=usize::from(rank / 32)] {
                places += 32;
                let part = u8x32::from_slice(simd, stored);
                let moved = before.slide::<31>(part);
                places.simd_le(rank).select(moved, part).store_slice(stored);
                before = part;
            }
        }
        head.store_slice(&mut list[..32]);
        ranks[next] = list[0];
        next += 1;
    }
}

#[cfg(target_arch = "x86_64")]
mod avx512 {
    use std::arch::x86_64::*;
    use std::mem::transmute;

    // SAFETY: any 64 bytes are a vector.
    static MOVES: [__m512i; 64] = unsafe { transmute(super::moves::<64>()) };

    fearless_simd::kernel!(
        /// Keeps the list in four registers, and composes four moves at a time.
        pub fn resolve(_cpu: Avx512, list: &mut [u8; 256], ranks: &mut [u8]) {
            // SAFETY: any 64 bytes are a vector.
            let mut parts = unsafe { transmute::<[u8; 256], [__m512i; 4]>(*list) };
            let compose = |first: u8, second: u8| {
                _mm512_permutexvar_epi8(
                    MOVES[usize::from(second % 64)],
                    MOVES[usize::from(first % 64)],
                )
            };
            let last_two = |front| (_mm512_cvtsi512_si32(front) as u16).to_be_bytes();
            let (quads, rest) = ranks.as_chunks_mut();
            for quad in quads {
                let [a, b, c, d] = *quad;
                let middle;
                if a | b | c | d < 64 {
                    let all = _mm512_permutexvar_epi8(compose(c, d), compose(a, b));
                    middle = _mm512_permutexvar_epi8(compose(a, b), parts[0]);
                    parts[0] = _mm512_permutexvar_epi8(all, parts[0]);
                } else {
                    parts = promote(promote(parts, a), b);
                    middle = parts[0];
                    parts = promote(promote(parts, c), d);
                }
                quad[..2].copy_from_slice(&last_two(middle));
                quad[2..].copy_from_slice(&last_two(parts[0]));
            }
            for cell in rest {
                parts = promote(parts, *cell);
                *cell = _mm512_cvtsi512_si32(parts[0]) as u8;
            }
            // SAFETY: a vector is 64 bytes.
            *list = unsafe { transmute::<[__m512i; 4], [u8; 256]>(parts) };
        }
    );

    #[inline]
    #[target_feature(enable = "avx512bw,avx512vbmi")]
    fn promote([a, b, c, d]: [__m512i; 4], rank: u8) -> [__m512i; 4] {
        let ranks = _mm512_set1_epi8(rank as i8);
        let byte = _mm512_mask_blend_epi8(
            _mm512_movepi8_mask(ranks),
            _mm512_permutex2var_epi8(a, ranks, b),
            _mm512_permutex2var_epi8(c, ranks, d),
        );
        let places = MOVES[0];
        let previous = _mm512_sub_epi8(places, _mm512_set1_epi8(1));
        let shift = |part, before, first: u8| {
            let own = _mm512_add_epi8(places, _mm512_set1_epi8(first as i8));
            let moved = _mm512_cmple_epu8_mask(own, ranks);
            _mm512_mask_permutex2var_epi8(part, moved, previous, before)
        };
        let front = _mm512_mask_blend_epi8(1, shift(a, a, 0), byte);
        [front, shift(b, a, 64), shift(c, b, 128), shift(d, c, 192)]
    }
}

#[cfg(test)]
mod tests {
    use super::super::tests::Dice;
    use super::*;

    #[test]
    fn every_kernel_matches_a_plain_list() {
        let mut dice = Dice(2);
        let mut plain: Vec<u8> = (0..=255).rev().collect();
        let mut fast = RecentBytes::new(&plain);
        let mut portable = fast.clone();
        for length in 0..600 {
            let rank_max = [3, 20, 70, 255][length / 4 % 4];
            let ranks: Vec<u8> = (0..length)
                .map(|_| 1 + dice.below(rank_max) as u8)
                .collect();
            let promote = |&rank| {
                plain[..=usize::from(rank)].rotate_right(1);
                plain[0]
            };
            let expected: Vec<u8> = ranks.iter().map(promote).collect();
            let mut bytes = [ranks.clone(), ranks];
            fast.resolve(&mut bytes[0]);
            let cpu = [Level::new(), Level::baseline()][length % 7 % 2];
            dispatch!(cpu, simd => resolve_portable(simd, &mut portable.0, &mut bytes[1]));
            assert_eq!(bytes, [&expected[..]; 2]);
            assert_eq!([fast.0, portable.0], [&plain[..]; 2]);
        }
    }
}

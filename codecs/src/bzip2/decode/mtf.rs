//! Undoes move-to-front coding.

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
        if super::cpu::has_avx512() {
            // SAFETY: the features were just detected.
            return unsafe { avx512::resolve(&mut self.0, ranks) };
        }
        resolve_portable(&mut self.0, ranks);
    }
}

/// The first 16 bytes are an integer, so that most moves have no branch and touch no memory.
fn resolve_portable(list: &mut [u8; 256], ranks: &mut [u8]) {
    let moved: [u128; 16] = std::array::from_fn(|rank| u128::MAX >> (120 - 8 * rank));
    let (stored_head, tail) = list.split_first_chunk_mut().expect("the list is longer");
    let mut head = u128::from_le_bytes(*stored_head);
    for cell in ranks {
        let rank = usize::from(*cell);
        if let Some(moved) = moved.get(rank) {
            *cell = (head >> (8 * rank)) as u8;
            head = (head & !moved) | (head << 8 & moved) | u128::from(*cell);
        } else {
            *cell = tail[rank - 16];
            tail.copy_within(..rank - 16, 1);
            tail[0] = (head >> 120) as u8;
            head = head << 8 | u128::from(*cell);
        }
    }
    *stored_head = head.to_le_bytes();
}

#[cfg(target_arch = "x86_64")]
mod avx512 {
    use std::arch::x86_64::*;
    use std::mem::transmute;

    /// For each rank below 64, the permutation that brings it to the front.
    static MOVES: [__m512i; 64] = {
        let mut moves = [[0_u8; 64]; 64];
        let mut cell = 0;
        while cell < 64 * 64 {
            let (rank, place) = (cell / 64, cell % 64);
            moves[rank][place] = match place {
                0 => rank,
                _ if place <= rank => place - 1,
                _ => place,
            } as u8;
            cell += 1;
        }
        // SAFETY: any 64 bytes are a vector.
        unsafe { transmute(moves) }
    };

    /// Keeps the list in four registers. Text rarely reaches past the first.
    #[target_feature(enable = "avx512bw,avx512vl,avx512vbmi,movbe")]
    pub fn resolve(list: &mut [u8; 256], ranks: &mut [u8]) {
        // SAFETY: any 64 bytes are a vector.
        let mut parts = unsafe { transmute::<[u8; 256], [__m512i; 4]>(*list) };
        let compose = |first: u8, second: u8| {
            _mm512_permutexvar_epi8(
                MOVES[usize::from(second % 64)],
                MOVES[usize::from(first % 64)],
            )
        };
        // The second of two ranks is not zero, so it leaves the first's byte right behind its own.
        let last_two = |front| (_mm512_cvtsi512_si32(front) as u16).to_be_bytes();
        let (quads, rest) = ranks.as_chunks_mut();
        for quad in quads {
            let [a, b, c, d] = *quad;
            let middle;
            if a | b | c | d < 64 {
                // Composing moves does not wait for the list, which shortens the critical path.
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
            resolve_portable(&mut portable.0, &mut bytes[1]);
            assert_eq!(bytes, [&expected[..]; 2]);
            assert_eq!([fast.0, portable.0], [&plain[..]; 2]);
        }
    }
}

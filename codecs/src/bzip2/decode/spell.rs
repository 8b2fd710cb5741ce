//! Turns the steps of a walk with jumps back into text.

use super::links::{PLAIN_STEPS, plain_byte};
use super::walk::STRETCH_MARKS_MAX;

/// Twice this saves as much in the walk as the further round of joining costs.
pub const TEXT_BYTES_MAX: usize = 16;
/// Plain bytes are copied this many at a time.
const COPY_BYTES: usize = 32;
/// The room needed past the end of the text: the most that one stretch can write.
pub const SLACK_BYTES: usize = STRETCH_MARKS_MAX * TEXT_BYTES_MAX + COPY_BYTES;

/// The text of every step.
#[derive(Default)]
pub struct Spelling {
    /// Padded with zeros.
    texts: Vec<[u8; TEXT_BYTES_MAX]>,
    /// None exceeds [`TEXT_BYTES_MAX`].
    lengths: Vec<u8>,
}

impl Spelling {
    /// Forgets all but the plain steps.
    pub fn clear(&mut self) {
        let plain = |step| u128::from(plain_byte((step as u32) << 16)).to_le_bytes();
        self.texts.truncate(PLAIN_STEPS);
        self.texts
            .extend((self.texts.len()..PLAIN_STEPS).map(plain));
        self.lengths.resize(PLAIN_STEPS, 1);
    }

    /// Adds a step with the texts of two others.
    #[inline]
    pub fn push_joined(&mut self, earlier: usize, later: usize) {
        let length = self.lengths[earlier] + self.lengths[later];
        assert!(usize::from(length) <= TEXT_BYTES_MAX);
        let text = |step: usize| u128::from_le_bytes(self.texts[step]);
        let joined = text(earlier) | text(later) << (8 * self.lengths[earlier]);
        self.texts.push(joined.to_le_bytes());
        self.lengths.push(length);
    }

    /// Writes the texts of all steps in `stretches`, and returns their length.
    pub fn spell_all<'a>(
        &self,
        stretches: impl Iterator<Item = &'a [u16]>,
        output: &mut [u8],
    ) -> usize {
        #[cfg(target_arch = "x86_64")]
        if let Some(cpu) = fearless_simd::Level::new().as_avx512() {
            return spell_avx512(cpu, self, stretches, output);
        }
        self.spell_portable(stretches, output)
    }

    fn spell_portable<'a>(
        &self,
        stretches: impl Iterator<Item = &'a [u16]>,
        output: &mut [u8],
    ) -> usize {
        let lengths = &self.lengths[..self.texts.len()];
        stretches.flatten().fold(0, |length, &step| {
            output[length..length + TEXT_BYTES_MAX].copy_from_slice(&self.texts[usize::from(step)]);
            length + usize::from(lengths[usize::from(step)])
        })
    }
}

#[cfg(target_arch = "x86_64")]
fearless_simd::kernel!(
    /// Most steps are plain. This finds the jumps first, and copies what is between them in bulk.
    fn spell_avx512<'a>(
        _cpu: Avx512,
        spelling: &Spelling,
        stretches: impl Iterator<Item = &'a [u16]>,
        output: &mut [u8],
    ) -> usize {
        use std::arch::x86_64::*;

        let texts = &spelling.texts[..];
        let lengths = &spelling.lengths[..texts.len()];
        // Each step's byte, taking it for plain.
        let mut plain = [0_u8; STRETCH_MARKS_MAX + COPY_BYTES];
        let mut jump_places = [0_u16; STRETCH_MARKS_MAX + 32];
        let first_places: [u16; 32] = std::array::from_fn(|place| place as u16);
        let mut length = 0;
        let mut stretches = stretches.peekable();
        while let Some(steps) = stretches.next() {
            assert!(steps.len() <= STRETCH_MARKS_MAX);
            if let Some(next) = stretches.peek() {
                for line in 0..8 {
                    _mm_prefetch::<_MM_HINT_T0>(next.as_ptr().wrapping_add(32 * line).cast());
                }
            }
            // SAFETY: the array has 32 elements.
            let mut places = unsafe { _mm512_loadu_epi16(first_places.as_ptr().cast()) };
            let mut jump_count = 0;
            for (steps, plain) in steps.chunks(32).zip(plain.as_chunks_mut::<32>().0) {
                let is_present = _bzhi_u32(u32::MAX, steps.len() as u32);
                // SAFETY: the mask admits only elements of `steps`.
                let steps = unsafe { _mm512_maskz_loadu_epi16(is_present, steps.as_ptr().cast()) };
                let bytes = _mm512_cvtepi16_epi8(_mm512_srli_epi16::<4>(steps));
                let is_jump = _mm512_cmpge_epu16_mask(steps, _mm512_set1_epi16(PLAIN_STEPS as i16));
                let found = _mm512_maskz_compress_epi16(is_jump, places);
                let room = &mut jump_places[jump_count..jump_count + 32];
                // SAFETY: both destinations have 32 elements.
                unsafe {
                    _mm256_storeu_epi8(plain.as_mut_ptr().cast(), bytes);
                    _mm512_storeu_epi16(room.as_mut_ptr().cast(), found);
                }
                jump_count += is_jump.count_ones() as usize;
                places = _mm512_add_epi16(places, _mm512_set1_epi16(32));
            }

            // The steps before `from` have given `written` bytes, at most `TEXT_BYTES_MAX` each.
            let (mut from, mut written) = (0, 0);
            let room = output[length..length + SLACK_BYTES].as_mut_ptr();
            let mut copy_plain_up_to = |to: usize, written: usize| {
                let count = to - from;
                // SAFETY: `from <= to <= steps.len()`, as places ascend. Both `plain` and `room`
                // have `COPY_BYTES` more than all of `steps` can need.
                unsafe {
                    let (source, target) = (plain.as_ptr().add(from), room.add(written));
                    source.copy_to_nonoverlapping(target, COPY_BYTES);
                    if count > COPY_BYTES {
                        std::hint::cold_path();
                        source.copy_to_nonoverlapping(target, count);
                    }
                }
                from = to + 1;
                count
            };
            for &place in &jump_places[..jump_count] {
                let step = usize::from(steps[usize::from(place)]);
                written += copy_plain_up_to(place.into(), written);
                // SAFETY: `room` has `TEXT_BYTES_MAX` for this step and each one before it.
                unsafe { *room.add(written).cast() = texts[step] };
                written += usize::from(lengths[step]);
            }
            length += written + copy_plain_up_to(steps.len(), written);
        }
        length
    }
);

#[cfg(test)]
mod tests {
    use super::super::tests::Dice;
    use super::*;

    #[test]
    fn the_fastest_kernel_matches_the_portable_one() {
        let (mut dice, mut spelling) = (Dice(13), Spelling::default());
        spelling.clear();
        // Step `PLAIN_STEPS + n` has `n + 2` bytes.
        for step in PLAIN_STEPS..PLAIN_STEPS + TEXT_BYTES_MAX - 1 {
            spelling.push_joined(step - 1, dice.below(PLAIN_STEPS));
        }
        for _ in 0..500 {
            let jump_odds = 1 + dice.scaled(200);
            let steps: Vec<u16> = (0..dice.below(2000))
                .map(|_| match dice.below(jump_odds) {
                    0 => spelling.texts.len() - 1 - dice.scaled(TEXT_BYTES_MAX - 1),
                    _ => dice.below(PLAIN_STEPS),
                } as u16)
                .collect();
            let stretches = steps.chunks(STRETCH_MARKS_MAX - dice.scaled(STRETCH_MARKS_MAX));
            let mut portable = vec![0; steps.len() * TEXT_BYTES_MAX + SLACK_BYTES];
            let length = spelling.spell_portable(stretches.clone(), &mut portable);
            let mut fast = vec![0; length + SLACK_BYTES];
            assert_eq!(spelling.spell_all(stretches, &mut fast), length);
            assert!(fast[..length] == portable[..length]);
        }
    }
}

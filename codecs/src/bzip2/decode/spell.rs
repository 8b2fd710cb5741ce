//! Turns the steps of a walk with jumps back into text.

use std::ops::Range;

use fearless_simd::{Level, dispatch, prelude::*, u8x32, u16x32};

use super::super::prefetch::prefetch;
use super::links::{PLAIN_STEPS, plain_byte};
use super::walk::{SPARE_MARKS, STRETCH_MARKS_MAX};

/// Twice this saves as much in the walk as the further round of joining costs.
pub const TEXT_BYTES_MAX: usize = 16;
/// Plain bytes are copied this many at a time.
const COPY_BYTES: usize = 32;
/// Powers of two above the steps of a stretch and its text, so that masks replace bounds checks.
const STEPS_BOUND: usize = (STRETCH_MARKS_MAX + 1).next_power_of_two();
const TEXT_BOUND: usize = STEPS_BOUND * TEXT_BYTES_MAX;
/// The room needed past the end of the text.
pub const SLACK_BYTES: usize = TEXT_BOUND + COPY_BYTES;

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

    /// Writes the texts of the steps in `stretches` of a padded `trail`, and returns their length.
    pub fn spell_all(
        &self,
        cpu: Level,
        trail: &[u16],
        stretches: impl Iterator<Item = Range<usize>>,
        output: &mut [u8],
    ) -> usize {
        let mut sifted = Sifted {
            plain: [0; _],
            jump_places: [0; _],
        };
        let mut length = 0;
        let mut stretches = stretches.peekable();
        dispatch!(cpu, simd => while let Some(stretch) = stretches.next() {
            if let Some(next) = stretches.peek() {
                (0..8).for_each(|line| prefetch(trail, next.start + 32 * line));
            }
            let jump_count = sifted.fill(simd, &trail[stretch.start..], stretch.len());
            let room = output[length..].first_chunk_mut().expect("there is slack");
            length += self.spell(&trail[stretch], &sifted, jump_count, room);
        });
        length
    }

    /// Most steps are plain, so what lies between two jumps is copied in bulk.
    #[inline(always)]
    fn spell(
        &self,
        steps: &[u16],
        sifted: &Sifted,
        jump_count: usize,
        room: &mut [u8; SLACK_BYTES],
    ) -> usize {
        let (texts, lengths) = (&self.texts[..], &self.lengths[..self.texts.len()]);
        let (mut from, mut written) = (0, 0);
        for &place in &sifted.jump_places[..jump_count] {
            let place = usize::from(place);
            written += sifted.copy_plain(from..place, &mut room[written % TEXT_BOUND..]);
            let step = usize::from(steps[place]);
            room[written % TEXT_BOUND..][..TEXT_BYTES_MAX].copy_from_slice(&texts[step]);
            (from, written) = (place + 1, written + usize::from(lengths[step]));
        }
        written + sifted.copy_plain(from..steps.len(), &mut room[written..])
    }
}

/// The steps of one stretch, told apart.
struct Sifted {
    /// Each step's byte, taking it for plain.
    plain: [u8; STEPS_BOUND + COPY_BYTES],
    jump_places: [u16; STEPS_BOUND + SPARE_MARKS],
}

impl Sifted {
    /// Takes the first `count` of `steps`, and returns the number of jumps.
    #[inline(always)]
    fn fill<S: Simd>(&mut self, simd: S, steps: &[u16], count: usize) -> usize {
        let lanes = u8x32::from_fn(simd, |lane| lane as u8);
        let mut jump_count = 0;
        let vectors = &steps.as_chunks::<SPARE_MARKS>().0[..count.div_ceil(SPARE_MARKS)];
        let plain = self.plain.as_chunks_mut::<SPARE_MARKS>().0;
        for (index, (steps, plain)) in vectors.iter().zip(plain).enumerate() {
            let first = index * SPARE_MARKS;
            let (low, high) = (u16x32::from_slice(simd, steps) >> 4).split();
            low.narrow(high).store_slice(plain);
            // Bytes are quicker to compress than words.
            let is_inside = lanes.simd_lt((count - first).min(SPARE_MARKS) as u8);
            let is_jump = (low >> 8).narrow(high >> 8).simd_ne(0) & is_inside;
            let (low, high) = lanes.compress(is_jump).widen();
            let room = &mut self.jump_places[jump_count % STEPS_BOUND..][..SPARE_MARKS];
            (low.combine(high) + first as u16).store_slice(room);
            jump_count += is_jump.to_bitmask().count_ones() as usize;
        }
        jump_count
    }

    #[inline(always)]
    fn copy_plain(&self, places: Range<usize>, room: &mut [u8]) -> usize {
        let count = places.end - places.start;
        let plain = &self.plain[places.start % STEPS_BOUND..];
        room[..COPY_BYTES].copy_from_slice(&plain[..COPY_BYTES]);
        if count > COPY_BYTES {
            std::hint::cold_path();
            room[..count].copy_from_slice(&plain[..count]);
        }
        count
    }
}

#[cfg(test)]
mod tests {
    use super::super::tests::Dice;
    use super::*;
    use crate::bzip2::cpus;

    #[test]
    fn every_cpu_spells_each_step_in_turn() {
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
            let text_of = |&step: &u16| {
                let step = usize::from(step);
                &spelling.texts[step][..spelling.lengths[step].into()]
            };
            let expected: Vec<u8> = steps.iter().flat_map(text_of).copied().collect();
            let trail = [&steps[..], &[u16::MAX; SPARE_MARKS]].concat();
            let marks = STRETCH_MARKS_MAX - dice.scaled(STRETCH_MARKS_MAX);
            for cpu in cpus() {
                let starts = (0..steps.len()).step_by(marks);
                let stretches = starts.map(|start| start..steps.len().min(start + marks));
                let mut text = vec![0; expected.len() + SLACK_BYTES];
                let length = spelling.spell_all(cpu, &trail, stretches, &mut text);
                assert!(text[..length] == expected);
            }
        }
    }
}

//! The hash table that gives each distinct phrase a number and a place in the dictionary.

use fearless_simd::{prelude::*, u8x64, u32x16};

use super::super::{PADDING_BYTES, for_each_batched, vector_at};
use super::GaveUp;
use super::dictionary::Phrase;
use crate::bzip2::prefetch::prefetch;

/// Numbers have 16 bits, and the table stays at most half full.
pub(super) const DISTINCT_MAX: usize = u16::MAX as usize;
pub(super) const SLOTS_MAX: usize = 1 << 17;

pub(super) struct Table<'a> {
    /// A power of two of them, each 0 or the high half of a hash over a phrase's number plus one.
    pub slots: &'a mut [u32],
    pub phrases: Vec<Phrase>,
    pub dictionary: &'a mut [u8],
    pub used_bytes: usize,
    /// Bounds the time that colliding hashes can take.
    pub misses_left: usize,
}

impl Table<'_> {
    /// Numbers and counts the phrase between each two `ends`.
    #[inline(always)]
    pub fn number_all<S: Simd>(
        &mut self,
        simd: S,
        text: &[u8],
        ends: &[u32],
        hashes: &[u32],
        numbers: &mut [u16],
    ) -> Result<(), GaveUp> {
        for ((number, &hash), &[first, last]) in
            numbers.iter_mut().zip(hashes).zip(ends.array_windows())
        {
            // Most phrases are short, known, and in the first slot tried. No phrase is the start of
            // another, so matching for the length of one makes two equal.
            let guess = number_in(self.slots[hash as usize & (self.slots.len() - 1)], hash);
            *number = if let Some(known) = self.phrases.get(guess)
                && let equal = vector_at(simd, text, first as usize).simd_eq(vector_at(
                    simd,
                    self.dictionary,
                    known.first as usize,
                ))
                && equal.to_bitmask().trailing_ones() > last - first
            {
                guess as u16
            } else {
                self.find_or_add(&text[first as usize..], (last - first) as usize + 1, hash)?
            };
        }
        let phrases = &mut self.phrases[..];
        for_each_batched::<4, _, _>(numbers, usize::from, |_, number| phrases[number].count += 1);
        Ok(())
    }

    /// The number of the phrase that the padded `text` starts with.
    #[inline(never)]
    fn find_or_add(&mut self, text: &[u8], length: usize, hash: u32) -> Result<u16, GaveUp> {
        let mask = self.slots.len() - 1;
        let mut slot = hash as usize & mask;
        while self.slots[slot] != 0 {
            let (number, mut work) = (number_in(self.slots[slot], hash), 1);
            if let Some(known) = self.phrases.get(number) {
                if self.dictionary[known.first as usize..=known.last as usize] == text[..length] {
                    return Ok(number as u16);
                }
                work += length / 64;
            }
            self.misses_left = self.misses_left.checked_sub(work).ok_or(GaveUp::Unsuited)?;
            slot = (slot + 1) & mask;
        }
        let (first, number) = (self.used_bytes, self.phrases.len());
        self.used_bytes += length;
        if number == DISTINCT_MAX || self.used_bytes + PADDING_BYTES > self.dictionary.len() {
            return Err(GaveUp::Unsuited);
        }
        // A copy of a fixed size needs no call, and the excess is overwritten.
        self.dictionary[first..][..PADDING_BYTES].copy_from_slice(&text[..PADDING_BYTES]);
        if length > PADDING_BYTES {
            self.dictionary[first..][..length].copy_from_slice(&text[..length]);
        }
        self.phrases.push(Phrase {
            first: first as u32,
            last: self.used_bytes as u32 - 1,
            count: 0,
        });
        self.slots[slot] = hash & 0xffff_0000 | (number as u32 + 1);
        Ok(number as u16)
    }
}

/// The number in a slot, or one that no phrase has if the slot is empty or has another hash.
#[inline(always)]
fn number_in(slot: u32, hash: u32) -> usize {
    (slot ^ hash & 0xffff_0000).wrapping_sub(1) as usize
}

/// From `64 - n` on, a mask of `n` bytes.
static MASKS: [[u8; 64]; 2] = [[0xff; 64], [0; 64]];

/// Hashes the phrase between each two `ends`, and asks for its slot.
#[inline(always)]
pub(super) fn hash_all<S: Simd>(
    simd: S,
    text: &[u8],
    ends: &[u32],
    slots: &[u32],
    hashes: &mut [u32],
) {
    let factors = u32x16::from_fn(simd, |lane| {
        (2 * lane as u32 + 1)
            .wrapping_pow(7)
            .wrapping_mul(0x9e37_79b1)
    });
    for (hash, &[first, last]) in hashes.iter_mut().zip(ends.array_windows()) {
        let (mut start, mut last_offset) = (first as usize, (last - first) as usize);
        let mut state = u32x16::splat(simd, 0);
        while last_offset >= 64 {
            std::hint::cold_path();
            state = (state ^ vector_at(simd, text, start).bitcast::<u32x16<S>>()) * factors;
            state ^= state >> 15;
            (start, last_offset) = (start + 64, last_offset - 64);
        }
        let bytes: u8x64<S> =
            vector_at(simd, text, start) & vector_at(simd, MASKS.as_flattened(), 63 - last_offset);
        let (low, high) = ((state ^ bytes.bitcast::<u32x16<S>>()) * factors).split();
        let sums = low + high;
        let sum = ((sums ^ sums >> 15) * factors.split().1).reduce_sum();
        *hash = sum ^ sum >> 16;
        prefetch(slots, *hash as usize & (slots.len() - 1));
    }
}

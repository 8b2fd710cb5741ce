//! Cuts a block into phrases, and keeps each distinct phrase once.

use fearless_simd::{Level, dispatch, prelude::*, u8x16, u8x64, u32x16};

use super::super::{PADDING_BYTES, low_bits, vector_at};
use super::cuts::Cuts;
use super::{GaveUp, wrap_around};
use crate::bzip2::arena::Arena;
use crate::bzip2::prefetch::prefetch;

/// Near these limits, sorting directly is about as fast. They also bound the memory.
const PHRASES_MAX: usize = 360_000;
const DISTINCT_MAX: usize = 100_000;
const DICTIONARY_BYTES_MAX: usize = 640_000;

/// A slot of the hash table is 0, or the high bits of a hash over a phrase's number plus one.
const NUMBER_BITS: u32 = 17;

/// The unused bytes before the first phrase, which let a word be read backwards from any other.
const LEAD_BYTES: usize = 8;

/// The slack behind a list of numbers: one vector.
pub(super) const SPARE_NUMBERS: usize = 16;

/// A distinct phrase. It starts and ends with a cut, and has none between.
#[derive(Clone, Copy)]
pub(super) struct Phrase {
    /// The position of its first byte in the dictionary.
    pub first: u32,
    /// The position of its last.
    pub last: u32,
    /// How often it occurs in the block.
    pub count: u32,
}

/// A block as a cycle of phrases, each sharing its last byte with the next.
pub(super) struct Parse<'a> {
    /// The distinct phrases end to end, and then padding.
    pub dictionary: &'a [u8],
    pub phrases: Vec<Phrase>,
    /// The number of each phrase of the block, from its first cut on, and then slack.
    pub numbers: &'a mut [u32],
    /// The position of that cut in the block.
    pub first_cut: usize,
}

/// Parses the first `length` bytes of `text`, which has been wrapped around beyond them.
pub(super) fn parse<'a>(
    cpu: Level,
    arena: &mut Arena<'a>,
    text: &mut Vec<u8>,
    length: usize,
    cuts: &Cuts,
) -> Result<Parse<'a>, GaveUp> {
    let positions = arena.take(length.min(PHRASES_MAX) + SPARE_NUMBERS)?;
    let count = dispatch!(cpu, simd => find_cuts(simd, text, length, cuts, positions))?;
    let first_cut = positions[0] as usize;
    positions[count] = (length + first_cut) as u32;
    wrap_around(text, length, first_cut + 1 + PADDING_BYTES);

    let distinct_max = count.min(DISTINCT_MAX);
    let dictionary_bytes = (LEAD_BYTES + length + distinct_max).min(DICTIONARY_BYTES_MAX);
    let dictionary = arena.take(dictionary_bytes + PADDING_BYTES)?;
    let mut loan = arena.lend();
    let mut table = Table {
        slots: loan.take((2 * distinct_max).next_power_of_two())?,
        phrases: Vec::with_capacity(distinct_max),
        dictionary,
        used_bytes: LEAD_BYTES,
        misses_left: 4 * count + 64,
    };
    table.slots.fill(0);
    dispatch!(cpu, simd => table.number_all(simd, text, &mut positions[..=count]))?;
    let Table {
        phrases,
        used_bytes,
        ..
    } = table;
    Ok(Parse {
        dictionary: &dictionary[..used_bytes + PADDING_BYTES],
        phrases,
        numbers: &mut positions[..count + SPARE_NUMBERS],
        first_cut,
    })
}

/// Writes the position of every cut, and counts them.
#[inline(always)]
fn find_cuts<S: Simd>(
    simd: S,
    text: &[u8],
    length: usize,
    cuts: &Cuts,
    positions: &mut [u32],
) -> Result<usize, GaveUp> {
    // A byte's low four bits pick a row of the set, and its high four a bit of that row.
    let mut rows = [[0; 16]; 2];
    for (byte, &is_cut) in cuts.iter().enumerate() {
        rows[byte / 128][byte % 16] |= u8::from(is_cut) << (byte / 16 % 8);
    }
    let ascii_rows = u8x64::block_splat(u8x16::from_slice(simd, &rows[0]));
    let other_rows = u8x64::block_splat(u8x16::from_slice(simd, &rows[1]));
    let bits = u8x64::from_fn(simd, |lane| 1 << (lane % 8));

    let mut count = 0;
    for start in (0..length).step_by(64) {
        let bytes = vector_at(simd, text, start);
        let row = bytes.simd_lt(128).select(
            ascii_rows.swizzle_dyn_within_blocks(bytes & 15),
            other_rows.swizzle_dyn_within_blocks(bytes & 15),
        );
        let is_cut = (row & bits.swizzle_dyn_within_blocks(bytes >> 4)).simd_ne(0);
        let mut found = is_cut.to_bitmask() & low_bits(length - start);
        let mut written = count;
        count += found.count_ones() as usize;
        if count > PHRASES_MAX {
            return Err(GaveUp::Unsuited);
        }
        // Writing eight at a time, whether or not they are there, makes the loop predictable.
        loop {
            for position in &mut positions[written..written + 8] {
                *position = start as u32 + found.trailing_zeros();
                found &= found.wrapping_sub(1);
            }
            written += 8;
            if found == 0 {
                break;
            }
        }
    }
    if count == 0 {
        Err(GaveUp::Unsuited)
    } else {
        Ok(count)
    }
}

struct Table<'a> {
    slots: &'a mut [u32],
    phrases: Vec<Phrase>,
    dictionary: &'a mut [u8],
    used_bytes: usize,
    /// Bounds the time that colliding hashes can take.
    misses_left: usize,
}

impl Table<'_> {
    /// Replaces each position but the last with the number of the phrase that starts there.
    #[inline(always)]
    fn number_all<S: Simd>(
        &mut self,
        simd: S,
        text: &[u8],
        positions: &mut [u32],
    ) -> Result<(), GaveUp> {
        // Hashing a little ahead keeps it out of the shadow of mispredicted look-ups.
        let mut hashes = [0; 128];
        let count = positions.len() - 1;
        for first in (0..count).step_by(hashes.len()) {
            let positions = &mut positions[first..=count.min(first + hashes.len())];
            for (hash, ends) in hashes.iter_mut().zip(positions.windows(2)) {
                *hash = hash_phrase(
                    simd,
                    text,
                    ends[0] as usize,
                    (ends[1] - ends[0]) as usize + 1,
                );
                prefetch(self.slots, *hash as usize & (self.slots.len() - 1));
            }
            for (index, &hash) in hashes[..positions.len() - 1].iter().enumerate() {
                let start = positions[index] as usize;
                let length = positions[index + 1] as usize - start + 1;
                positions[index] = self.number(simd, text, start, length, hash)?;
            }
        }
        Ok(())
    }

    /// Counts an occurrence of a phrase, adds the phrase if it is new, and returns its number.
    #[inline(always)]
    fn number<S: Simd>(
        &mut self,
        simd: S,
        text: &[u8],
        start: usize,
        length: usize,
        hash: u32,
    ) -> Result<u32, GaveUp> {
        let tag = hash >> NUMBER_BITS << NUMBER_BITS;
        let mut slot = hash as usize;
        loop {
            slot &= self.slots.len() - 1;
            if self.slots[slot] == 0 {
                break;
            }
            let number = (self.slots[slot] ^ tag).wrapping_sub(1);
            let mut work = 1;
            if let Some(phrase) = self.phrases.get_mut(number as usize) {
                if starts_alike(
                    simd,
                    &text[start..],
                    &self.dictionary[phrase.first as usize..],
                    length,
                ) {
                    phrase.count += 1;
                    return Ok(number);
                }
                work += length / 64;
            }
            self.misses_left = self.misses_left.checked_sub(work).ok_or(GaveUp::Unsuited)?;
            slot += 1;
        }
        if self.phrases.len() == DISTINCT_MAX || self.used_bytes + length > DICTIONARY_BYTES_MAX {
            return Err(GaveUp::Unsuited);
        }
        let first = self.used_bytes;
        for offset in (0..length).step_by(64) {
            vector_at(simd, text, start + offset)
                .store_slice(&mut self.dictionary[first + offset..][..64]);
        }
        self.used_bytes += length;
        self.phrases.push(Phrase {
            first: first as u32,
            last: self.used_bytes as u32 - 1,
            count: 1,
        });
        self.slots[slot] = tag | self.phrases.len() as u32;
        Ok(self.phrases.len() as u32 - 1)
    }
}

#[inline(always)]
fn hash_phrase<S: Simd>(simd: S, text: &[u8], mut start: usize, mut length: usize) -> u32 {
    let lanes = u8x64::from_fn(simd, |lane| lane as u8);
    let factors = u32x16::from_fn(simd, |lane| {
        (2 * lane as u32 + 1)
            .wrapping_pow(7)
            .wrapping_mul(0x9e37_79b1)
    });
    let mut state = u32x16::splat(simd, 0);
    loop {
        let inside = lanes.simd_lt(length.min(64) as u8);
        let bytes = inside.select(vector_at(simd, text, start), u8x64::splat(simd, 0));
        state = (state ^ bytes.bitcast::<u32x16<S>>()) * factors;
        state = (state ^ state >> 15) * factors;
        if length <= 64 {
            let sum = state.reduce_sum();
            return sum ^ sum >> 16;
        }
        (start, length) = (start + 64, length - 64);
    }
}

/// Whether two padded strings agree on their first `length` bytes. No phrase is the start of
/// another, so that makes two phrases equal.
#[inline(always)]
fn starts_alike<S: Simd>(simd: S, left: &[u8], right: &[u8], length: usize) -> bool {
    let mut offset = 0;
    loop {
        let equal = vector_at(simd, left, offset).simd_eq(vector_at(simd, right, offset));
        let matched = offset + equal.to_bitmask().trailing_ones() as usize;
        offset += 64;
        if matched >= length || matched < offset {
            return matched >= length;
        }
    }
}

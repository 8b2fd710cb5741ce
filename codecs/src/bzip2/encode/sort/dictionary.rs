//! Cuts a block into phrases, and keeps each distinct phrase once.

use std::ops::Range;

use fearless_simd::{Level, dispatch, prelude::*, u8x16, u8x64};

use super::super::{PADDING_BYTES, low_bits, vector_at};
use super::cuts::Cuts;
use super::phrase_table::{DISTINCT_MAX, SLOTS_MAX, Table, hash_all};
use super::{GaveUp, wrap_around};
use crate::bzip2::arena::Arena;

/// Near these limits, sorting directly is about as fast. They also bound the memory.
const PHRASES_MAX: usize = 360_000;
const DICTIONARY_BYTES_MAX: usize = 800_000;

/// The text is cut, hashed and looked up this much at a time, in a loop each. That keeps hashing out
/// of the shadow of mispredicted look-ups, and gives the slots time to arrive.
const TILE_BYTES: usize = 2048;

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
    pub numbers: &'a mut [u16],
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
    let first_cut = text[..length]
        .iter()
        .position(|&byte| cuts[usize::from(byte)]);
    let first_cut = first_cut.ok_or(GaveUp::Unsuited)?;
    wrap_around(text, length, first_cut + 1 + PADDING_BYTES);
    let (text, cuts) = (&text[first_cut..], CutRows::new(cuts));

    let distinct_max = length.min(DISTINCT_MAX);
    let dictionary_bytes = (LEAD_BYTES + length + distinct_max).min(DICTIONARY_BYTES_MAX);
    let numbers_bytes = size_of::<u16>() * (length.min(PHRASES_MAX) + SPARE_NUMBERS);
    let mut loan = arena.lend();
    let dictionary_room = (dictionary_bytes + PADDING_BYTES).next_multiple_of(64);
    let room = loan.take(dictionary_room + numbers_bytes)?;
    let (dictionary, numbers) = room.split_at_mut(dictionary_room);
    let numbers: &mut [u16] = bytemuck::cast_slice_mut(numbers);
    let mut table = Table {
        slots: loan.take((length + 1).next_power_of_two().min(SLOTS_MAX))?,
        phrases: Vec::with_capacity(distinct_max),
        dictionary,
        used_bytes: LEAD_BYTES,
        misses_left: length,
    };
    table.slots.fill(0);

    // The cut that the tile's first phrase starts at, the cuts in the tile, and slack.
    let mut ends = [0; 1 + TILE_BYTES + 8];
    let (mut hashes, mut count) = ([0; TILE_BYTES], 0);
    for start in (1..=length).step_by(TILE_BYTES) {
        let tile = start..(start + TILE_BYTES).min(length + 1);
        let found = dispatch!(cpu, simd => cuts.find(simd, text, tile, &mut ends[1..]));
        if count + found > PHRASES_MAX {
            return Err(GaveUp::Unsuited);
        }
        let (hashes, numbers) = (&mut hashes[..found], &mut numbers[count..count + found]);
        dispatch!(cpu, simd => hash_all(simd, text, &ends, table.slots, hashes));
        dispatch!(cpu, simd => table.number_all(simd, text, &ends, hashes, numbers))?;
        ends[0] = ends[found];
        count += found;
    }
    let Table {
        phrases,
        used_bytes,
        ..
    } = table;
    // Closing the gaps leaves fewer pages to touch, which shows on a file of a few blocks.
    let lengths = [
        used_bytes + PADDING_BYTES,
        size_of::<u16>() * (count + SPARE_NUMBERS),
    ];
    let numbers_start = lengths[0].next_multiple_of(64);
    room.copy_within(dictionary_room..dictionary_room + lengths[1], numbers_start);
    // The loan has ended, so this starts where `room` did.
    let (dictionary, numbers) = arena
        .take(numbers_start + lengths[1])?
        .split_at_mut(numbers_start);
    Ok(Parse {
        dictionary: &dictionary[..lengths[0]],
        phrases,
        numbers: bytemuck::cast_slice_mut(numbers),
        first_cut,
    })
}

/// A set of bytes. A byte's low four bits pick a row, and its high four a bit of that row.
struct CutRows([[u8; 16]; 2]);

impl CutRows {
    fn new(cuts: &Cuts) -> Self {
        let mut rows = [[0; 16]; 2];
        for (byte, &is_cut) in cuts.iter().enumerate() {
            rows[byte / 128][byte % 16] |= u8::from(is_cut) << (byte / 16 % 8);
        }
        Self(rows)
    }

    /// Writes the position of every cut within `range`, and counts them.
    #[inline(always)]
    fn find<S: Simd>(
        &self,
        simd: S,
        text: &[u8],
        range: Range<usize>,
        positions: &mut [u32],
    ) -> usize {
        let ascii_rows = u8x64::block_splat(u8x16::from_slice(simd, &self.0[0]));
        let other_rows = u8x64::block_splat(u8x16::from_slice(simd, &self.0[1]));
        let bits = u8x64::from_fn(simd, |lane| 1 << (lane % 8));
        let mut count = 0;
        for start in range.clone().step_by(64) {
            let bytes = vector_at(simd, text, start);
            let row = bytes.simd_lt(128).select(
                ascii_rows.swizzle_dyn_within_blocks(bytes & 15),
                other_rows.swizzle_dyn_within_blocks(bytes & 15),
            );
            let is_cut = (row & bits.swizzle_dyn_within_blocks(bytes >> 4)).simd_ne(0);
            let mut found = is_cut.to_bitmask() & low_bits(range.end - start);
            let mut written = count;
            count += found.count_ones() as usize;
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
        count
    }
}

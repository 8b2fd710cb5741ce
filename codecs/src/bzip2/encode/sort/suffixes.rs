//! The distinct suffixes of the phrases, each with its stretch of the last column.

use fearless_simd::{prelude::*, u32x16};

use super::super::PADDING_BYTES;
use super::GaveUp;
use super::dictionary::{Parse, Phrase};
use crate::bzip2::arena::{Arena, Exhausted};
use crate::bzip2::prefetch::prefetch;

/// With more suffixes, sorting directly is as fast: 14 ns/B either way on machine code.
const SUFFIXES_MAX: usize = 450_000;

/// Marks a suffix's position, and the number of its stretch, when the stretch is spelled out.
const SPELLED: u32 = 1 << 31;

/// The distinct suffixes. Each is known by its position in the first phrase that has it.
#[derive(Clone, Copy)]
pub(super) struct Suffixes<'a> {
    positions: &'a [u32],
    /// By position: the length of a run of the byte before, or the number of a spelled stretch.
    stretches: &'a [u32],
    /// The spelled stretches end to end, and where each starts.
    spelled: &'a [u8],
    spelled_starts: &'a [u32],
}

impl Suffixes<'_> {
    pub fn count(self) -> usize {
        self.positions.len()
    }

    /// A suffix's position, and whether its stretch is spelled out.
    #[inline(always)]
    pub fn get(self, number: usize) -> (usize, bool) {
        let marked = self.positions[number];
        ((marked & !SPELLED) as usize, marked & SPELLED != 0)
    }

    /// Announces a call of [`Suffixes::write_stretch`].
    #[inline(always)]
    pub fn prefetch(self, position: usize) {
        prefetch(self.stretches, position);
    }

    /// Writes the stretch of the suffix at `position`, which follows `byte` in the dictionary, to
    /// the start of a padded `column`. Returns its length.
    #[inline(always)]
    pub fn write_stretch(self, position: usize, byte: u8, column: &mut [u8]) -> usize {
        // Most stretches fit one vector, which is written whole.
        const SHORT_BYTES: usize = 32;
        let stretch = self.stretches[position];
        if stretch & SPELLED == 0 {
            let length = stretch as usize;
            column[..SHORT_BYTES].fill(byte);
            if length > SHORT_BYTES {
                column[..length].fill(byte);
            }
            return length;
        }
        let number = (stretch & !SPELLED) as usize;
        let start = self.spelled_starts[number] as usize;
        let length = self.spelled_starts[number + 1] as usize - start;
        column[..SHORT_BYTES].copy_from_slice(&self.spelled[start..start + SHORT_BYTES]);
        if length > SHORT_BYTES {
            column[..length].copy_from_slice(&self.spelled[start..start + length]);
        }
        length
    }
}

/// [`Suffixes`] in the making.
pub(super) struct Found<'a> {
    positions: &'a mut [u32],
    count: usize,
    stretches: &'a mut [u32],
    /// The spelled stretches end to end, and then padding.
    pub spelled: &'a mut [u8],
    spelled_starts: &'a mut [u32],
    spelled_count: usize,
}

impl<'a> Found<'a> {
    /// Room for the suffixes of a block of `length` bytes.
    pub fn new(arena: &mut Arena<'a>, parse: &Parse, length: usize) -> Result<Self, Exhausted> {
        let found = Self {
            positions: arena.take(parse.dictionary.len().min(SUFFIXES_MAX) + 16)?,
            count: 0,
            stretches: arena.take(parse.dictionary.len())?,
            spelled_starts: arena.take(parse.phrases.len() + 1)?,
            spelled_count: 0,
            spelled: arena.take(length + PADDING_BYTES)?,
        };
        found.spelled_starts[0] = 0;
        Ok(found)
    }

    /// Starts by giving each suffix the run that it has if no other phrase shares it.
    #[inline(always)]
    pub fn assume_unshared<S: Simd>(&mut self, simd: S, phrases: &[Phrase]) {
        let stretches = &mut *self.stretches;
        for phrase in phrases {
            // Any excess is overwritten by the next phrase.
            let mut position = phrase.first as usize;
            while position <= phrase.last as usize {
                u32x16::splat(simd, phrase.count).store_slice(&mut stretches[position..][..16]);
                position += 16;
            }
        }
    }

    /// Adds `count` suffixes from `position` on.
    #[inline(always)]
    pub fn add<S: Simd>(&mut self, simd: S, position: usize, count: usize) -> Result<(), GaveUp> {
        if self.count + count > SUFFIXES_MAX {
            return Err(GaveUp::Unsuited);
        }
        let mut offset = 0;
        loop {
            let positions = u32x16::from_fn(simd, |lane| lane as u32) + (position + offset) as u32;
            positions.store_slice(&mut self.positions[self.count + offset..][..16]);
            offset += 16;
            if offset >= count {
                self.count += count;
                return Ok(());
            }
        }
    }

    /// Adds a suffix with a spelled stretch, and the `run_count` after it with runs, all of
    /// `row_count` rows. Returns where that stretch is to be spelled.
    #[inline(always)]
    pub fn add_shared<S: Simd>(
        &mut self,
        simd: S,
        position: usize,
        run_count: usize,
        row_count: u32,
    ) -> Result<usize, GaveUp> {
        let number = self.count;
        self.add(simd, position, 1 + run_count)?;
        let stretches = &mut self.stretches[position..=position + run_count];
        // Most have few runs, and a fixed number of stores is never mispredicted.
        if run_count <= 4 {
            (1..5).for_each(|offset| stretches[run_count.min(offset)] = row_count);
        } else {
            stretches.fill(row_count);
        }
        stretches[0] = SPELLED | self.spelled_count as u32;
        self.positions[number] = SPELLED | position as u32;
        let start = self.spelled_starts[self.spelled_count];
        self.spelled_count += 1;
        self.spelled_starts[self.spelled_count] = start + row_count;
        Ok(start as usize)
    }

    pub fn finish(self) -> Suffixes<'a> {
        Suffixes {
            positions: &self.positions[..self.count],
            stretches: self.stretches,
            spelled: self.spelled,
            spelled_starts: self.spelled_starts,
        }
    }
}

//! The distinct suffixes of the phrases, each with its stretch of the last column.

use fearless_simd::{prelude::*, u32x16};

use super::super::PADDING_BYTES;
use super::GaveUp;
use super::dictionary::Parse;
use super::strings::{EXACT, Layout, position};
use crate::bzip2::arena::{Arena, Exhausted};

/// With more suffixes, sorting directly is faster.
const SUFFIXES_MAX: usize = 500_000;

/// Marks the number of a stretch that is spelled out.
const SPELLED: u32 = 1 << 31;

/// Stretches are looked up this many at a time, so that their cache misses overlap.
const TILE_STRETCHES: usize = 256;

/// The distinct suffixes. Each is taken from the first phrase that has it.
pub(super) struct Suffixes<'a> {
    /// The position in the dictionary of the byte before each. Spelled ones are [`EXACT`].
    pub places: &'a mut [u32],
    /// For each, the length of a run of that byte, or the number of a spelled stretch.
    stretches: &'a mut [u32],
    count: usize,
    /// The suffixes after this many have one row each, and no entry in `stretches`. In a log with
    /// ids that is most, and joining them misses no cache.
    stretch_count: usize,
    /// The spelled stretches end to end, and then padding.
    pub spelled: &'a mut [u8],
    spelled_starts: &'a mut [u32],
    spelled_count: usize,
}

impl<'a> Suffixes<'a> {
    /// Room for the suffixes of a block of `length` bytes.
    pub fn new(arena: &mut Arena<'a>, parse: &Parse, length: usize) -> Result<Self, Exhausted> {
        let room = parse.dictionary.len().min(SUFFIXES_MAX) + 16;
        let suffixes = Self {
            places: arena.take(room)?,
            stretches: arena.take(room)?,
            count: 0,
            stretch_count: 0,
            spelled_starts: arena.take(parse.phrases.len() + 1)?,
            spelled_count: 0,
            spelled: arena.take(length + PADDING_BYTES)?,
        };
        suffixes.spelled_starts[0] = 0;
        Ok(suffixes)
    }

    /// Adds `count` suffixes from `position` on, each with a run of `row_count` rows.
    #[inline(always)]
    pub fn add<S: Simd>(
        &mut self,
        simd: S,
        position: usize,
        count: usize,
        row_count: u32,
    ) -> Result<(), GaveUp> {
        self.append(simd, position, count, Some(row_count))?;
        self.stretch_count = self.count;
        Ok(())
    }

    /// Adds `count` suffixes from `position` on, each with one row. No others may follow.
    #[inline(always)]
    pub fn add_singles<S: Simd>(
        &mut self,
        simd: S,
        position: usize,
        count: usize,
    ) -> Result<(), GaveUp> {
        self.append(simd, position, count, None)
    }

    #[inline(always)]
    fn append<S: Simd>(
        &mut self,
        simd: S,
        position: usize,
        count: usize,
        stretch: Option<u32>,
    ) -> Result<(), GaveUp> {
        let (mut number, end) = (self.count, self.count + count);
        if end > SUFFIXES_MAX {
            return Err(GaveUp::Unsuited);
        }
        self.count = end;
        let mut places = u32x16::from_fn(simd, |lane| lane as u32) + (position as u32 - 1);
        loop {
            places.store_slice(&mut self.places[number..][..16]);
            if let Some(stretch) = stretch {
                u32x16::splat(simd, stretch).store_slice(&mut self.stretches[number..][..16]);
            }
            (number, places) = (number + 16, places + 16);
            if number >= end {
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
        self.add(simd, position, 1 + run_count, row_count)?;
        self.stretches[number] = SPELLED | self.spelled_count as u32;
        self.places[number] = EXACT | (position as u32 - 1);
        let start = self.spelled_starts[self.spelled_count];
        self.spelled_count += 1;
        self.spelled_starts[self.spelled_count] = start + row_count;
        Ok(start as usize)
    }

    /// Drops the room for more.
    pub fn finish(self) -> Self {
        self.stretches[self.stretch_count] = 1;
        Self {
            stretches: &mut self.stretches[..=self.stretch_count],
            places: &mut self.places[..self.count],
            ..self
        }
    }

    /// Marks the suffix at `start` in the dictionary as [`EXACT`], and returns its number.
    #[inline(always)]
    pub fn make_exact(&mut self, start: usize) -> usize {
        let number = position(self.places, |place| place & !EXACT == start as u32 - 1);
        self.places[number] |= EXACT;
        number
    }

    /// Writes the stretches of these entries to a padded `column`, and returns their length.
    #[inline(always)]
    pub fn join(&self, layout: Layout, entries: &[i64], column: &mut [u8]) -> usize {
        // Most stretches fit one vector, which is written whole.
        const SHORT_BYTES: usize = 32;
        let (mut row, mut stretches, mut bytes) = (0, [0; TILE_STRETCHES], [0; TILE_STRETCHES]);
        let known = &*self.stretches;
        for entries in entries.chunks(TILE_STRETCHES) {
            for (stretch, &entry) in stretches.iter_mut().zip(entries) {
                *stretch = known[layout.number(entry).min(known.len() - 1)];
            }
            for (byte, &entry) in bytes.iter_mut().zip(entries) {
                *byte = layout.class(entry) as u8;
            }
            for (&byte, &stretch) in bytes[..entries.len()].iter().zip(&stretches) {
                let mut length = stretch as usize;
                if length <= SHORT_BYTES {
                    column[row as usize..row as usize + SHORT_BYTES].fill(byte);
                    row += stretch;
                    continue;
                }
                std::hint::cold_path();
                let rest = &mut column[row as usize..];
                if stretch & SPELLED == 0 {
                    rest[..length].fill(byte);
                } else {
                    let number = (stretch & !SPELLED) as usize;
                    let start = self.spelled_starts[number] as usize;
                    length = self.spelled_starts[number + 1] as usize - start;
                    rest[..SHORT_BYTES].copy_from_slice(&self.spelled[start..start + SHORT_BYTES]);
                    if length > SHORT_BYTES {
                        rest[..length].copy_from_slice(&self.spelled[start..start + length]);
                    }
                }
                row += length as u32;
            }
        }
        row as usize
    }
}

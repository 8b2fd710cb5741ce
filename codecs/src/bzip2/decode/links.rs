//! For each row of the sorted rotations: the text just before it, and the row that starts with
//! that text. Following links from the origin spells the block backwards.
//!
//! A link is one word. Its top half is a *step*, which stands for some text and for an amount
//! that, added to the link, gives the next row. So consecutive rows that move together have
//! consecutive links. A plain link is `byte << 20 | earlier rows with that byte`, which can be
//! written before the counts of all bytes are known; those take the first 4,096 steps.

use fearless_simd::{Level, dispatch, prelude::*, u32x16};

use super::symbols::BATCH_SYMBOLS;
use crate::bzip2::arena::Arena;

pub const PLAIN_STEPS: usize = 1 << 12;
/// Narrower runs cost more to join than they save in the walk. On logs, half or twice this was
/// some 5% slower.
pub const WIDE_ROWS_MIN: u32 = 128;
/// One fixed store writes the head of each run, and the next run overwrites any excess.
const HEAD_ROWS: usize = 8;
/// Vector stores may reach this far past the last row.
const SPARE_ROWS: usize = 16;
/// A table this small stays in cache.
pub const SMALL_BLOCK_ROWS: usize = 1 << 16;

/// Consecutive rows with consecutive links.
#[derive(Clone, Copy, Default)]
pub struct Span {
    pub start: u32,
    pub end: u32,
    /// The link of the first row.
    pub link: u32,
}

impl Span {
    pub fn rows(self) -> u32 {
        self.end - self.start
    }

    pub fn part(self, start: u32, end: u32) -> Self {
        let link = self.link + (start - self.start);
        Self { start, end, link }
    }
}

pub fn step_of(link: u32) -> usize {
    (link >> 16) as usize
}

pub fn plain_byte(link: u32) -> u8 {
    (link >> 20) as u8
}

pub struct Links<'a> {
    /// By row, with room to spare after the last.
    pub table: &'a mut [u32],
    /// By step.
    pub amounts: Vec<u32>,
    /// The wide runs, in order. Only their heads are in the table until someone writes them.
    pub wide: Vec<Span>,
    pub row_count: u32,
    /// By byte: the link of its next row.
    upcoming: [u32; 256],
    /// Scratch: the runs of a batch that are longer than their heads, and those not wide.
    longer: [u16; 1 + BATCH_SYMBOLS],
    middling: Vec<Span>,
}

impl<'a> Links<'a> {
    /// An empty table, in an arena with room for the largest.
    pub fn new(arena: Arena<'a>) -> Self {
        Self {
            table: arena.take_all(),
            amounts: vec![0; PLAIN_STEPS],
            wide: Vec::new(),
            row_count: 0,
            upcoming: std::array::from_fn(|byte| (byte as u32) << 20),
            longer: [0; _],
            middling: Vec::new(),
        }
    }

    /// Appends a batch of runs, of `bytes[i]` from row `starts[i]` up to `starts[i + 1]`.
    pub fn push_runs(&mut self, bytes: &[u8], starts: &[u32]) {
        self.row_count = starts[bytes.len()];
        let (upcoming, table, longer) = (&mut self.upcoming, &mut *self.table, &mut self.longer);
        let longer_count =
            dispatch!(Level::new(), _ => write_heads(bytes, starts, upcoming, table, longer));
        // Each span goes to both lists, and stays in one.
        let (mut middling_count, mut wide_count) = (0, self.wide.len());
        self.middling.resize(longer_count, Span::default());
        self.wide.resize(wide_count + longer_count, Span::default());
        for &run in &self.longer[..longer_count] {
            let (start, end) = (starts[usize::from(run)], starts[usize::from(run) + 1]);
            let span = Span {
                start,
                end,
                link: self.table[start as usize],
            };
            (self.middling[middling_count], self.wide[wide_count]) = (span, span);
            middling_count += usize::from(span.rows() < WIDE_ROWS_MIN);
            wide_count += usize::from(span.rows() >= WIDE_ROWS_MIN);
        }
        self.wide.truncate(wide_count);
        write_spans(self.table, &self.middling[..middling_count]);
    }

    /// Sets the amounts of the plain steps, once all runs are in. Returns the rest of the arena.
    pub fn finish(&mut self) -> Arena<'a> {
        let mut first_row = 0_u32;
        let by_byte = self.amounts.as_chunks_mut::<16>().0;
        for ((byte, amounts), upcoming) in (0..).zip(by_byte).zip(&self.upcoming) {
            amounts.fill(first_row.wrapping_sub(byte << 20));
            first_row += upcoming - (byte << 20);
        }
        Arena::after(&mut self.table, self.row_count as usize + SPARE_ROWS)
    }

    pub fn target(&self, link: u32) -> u32 {
        link.wrapping_add(self.amounts[step_of(link)])
    }
}

/// Writes the first rows of each run, and lists the runs that have more. Returns their number.
#[inline(always)]
fn write_heads(
    bytes: &[u8],
    starts: &[u32],
    upcoming: &mut [u32; 256],
    table: &mut [u32],
    longer: &mut [u16],
) -> usize {
    let mut longer_count = 0;
    for (run, (&byte, &[start, end])) in bytes.iter().zip(starts.array_windows()).enumerate() {
        let link = upcoming[usize::from(byte)];
        upcoming[usize::from(byte)] = link + (end - start);
        let links: [u32; HEAD_ROWS] = std::array::from_fn(|row| link + row as u32);
        table[start as usize..start as usize + HEAD_ROWS].copy_from_slice(&links);
        longer[longer_count] = run as u16;
        longer_count += usize::from(end - start > HEAD_ROWS as u32);
    }
    longer_count
}

pub fn write_spans(table: &mut [u32], spans: &[Span]) {
    #[cfg(target_arch = "x86_64")]
    if let Some(cpu) = Level::new().as_avx512() {
        return write_spans_avx512(cpu, table, spans);
    }
    dispatch!(Level::new(), simd => write_spans_portable(simd, table, spans));
}

/// Writes whole vectors and repairs the excess, as loops for a remainder are mispredicted.
#[inline(always)]
fn write_spans_portable<S: Simd>(simd: S, table: &mut [u32], spans: &[Span]) {
    let offsets = u32x16::from_fn(simd, |offset| offset as u32);
    for span in spans {
        let end = span.end as usize;
        let after = u32x16::from_slice(simd, &table[end..end + SPARE_ROWS]);
        let mut links = offsets + span.link;
        for row in (span.start as usize..end).step_by(SPARE_ROWS) {
            links.store_slice(&mut table[row..row + SPARE_ROWS]);
            links += SPARE_ROWS as u32;
        }
        after.store_slice(&mut table[end..end + SPARE_ROWS]);
    }
}

#[cfg(target_arch = "x86_64")]
fearless_simd::kernel!(
    /// Masks need no repair, and let four vectors go without a branch.
    fn write_spans_avx512(_cpu: Avx512, table: &mut [u32], spans: &[Span]) {
        use std::arch::x86_64::*;

        let lanes = _mm512_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
        for span in spans {
            let mut links = _mm512_add_epi32(_mm512_set1_epi32(span.link as i32), lanes);
            for rows in table[span.start as usize..span.end as usize].chunks_mut(64) {
                let mask = _bzhi_u64(u64::MAX, rows.len() as u32);
                for first in [0, 16, 32, 48] {
                    let place = rows.as_mut_ptr().wrapping_add(first);
                    // SAFETY: the mask admits only elements of `rows`.
                    unsafe {
                        _mm512_mask_storeu_epi32(place.cast(), (mask >> first) as u16, links)
                    };
                    links = _mm512_add_epi32(links, _mm512_set1_epi32(16));
                }
            }
        }
    }
);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_kernel_writes_the_span_and_nothing_else() {
        for (start, rows) in (0..20).flat_map(|start| (0..150).map(move |rows| (start, rows))) {
            let (end, link) = (start + rows, 0xfff0);
            let spans = [Span { start, end, link }];
            let link_of = |row| {
                if (start..end).contains(&row) {
                    link + row - start
                } else {
                    7
                }
            };
            let (mut fast, mut portable) = ([7; 256], [7; 256]);
            write_spans(&mut fast, &spans);
            dispatch!(Level::new(), simd => write_spans_portable(simd, &mut portable, &spans));
            assert_eq!(
                [fast, portable],
                [std::array::from_fn(|row| link_of(row as u32)); 2]
            );
        }
    }
}

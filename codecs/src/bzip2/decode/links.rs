//! For each row of the sorted rotations: the text just before it, and the row that starts with
//! that text. Following links from the origin spells the block backwards.
//!
//! A link is one word. Its top half is a *step*, which stands for some text and for an amount
//! that, added to the link, gives the next row. So consecutive rows that move together have
//! consecutive links. A plain link is `byte << 20 | earlier rows with that byte`, which can be
//! written before the counts of all bytes are known; those take the first 4,096 steps.

use super::{BLOCK_BYTES_MAX, cpu, grow};

pub const PLAIN_STEPS: usize = 1 << 12;
/// Narrower runs cost more to join than they save in the walk. Half of this was 10% slower on
/// logs, and twice this much the same.
pub const WIDE_ROWS_MIN: u32 = 64;
/// One fixed store writes the head of each run, and the next run overwrites any excess.
const HEAD_ROWS: usize = 8;
/// A decoder that sees only small blocks keeps a table this small, which stays in cache.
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

#[derive(Default)]
pub struct Links {
    /// By row, with room to spare after the last.
    pub table: Vec<u32>,
    /// By step.
    pub amounts: Vec<u32>,
    /// The wide runs, in order. Only their heads are in the table until someone writes them.
    pub wide: Vec<Span>,
    pub row_count: u32,
    /// By byte: the link of its next row.
    upcoming: Vec<u32>,
    /// Scratch: the runs of a batch that are longer than their heads, and those not wide.
    longer: Vec<u16>,
    middling: Vec<Span>,
}

impl Links {
    pub fn clear(&mut self) {
        self.wide.clear();
        self.upcoming.clear();
        self.upcoming.extend((0..256).map(|byte| byte << 20));
    }

    /// Appends runs of `bytes[i]` from row `starts[i]` up to `starts[i + 1]`.
    pub fn push_runs(&mut self, bytes: &[u8], starts: &[u32]) {
        self.row_count = starts[bytes.len()];
        let rows = self.row_count as usize;
        if self.table.len() < rows + HEAD_ROWS {
            // Zeroed memory costs nothing until it is touched.
            let room = if rows <= SMALL_BLOCK_ROWS {
                SMALL_BLOCK_ROWS
            } else {
                BLOCK_BYTES_MAX
            };
            let old = std::mem::replace(&mut self.table, vec![0; room + HEAD_ROWS]);
            self.table[..old.len()].copy_from_slice(&old);
        }
        let upcoming = self.upcoming.first_chunk_mut().expect("`clear` came first");
        grow(&mut self.longer, bytes.len());
        let longer_count = cpu::tuned(
            #[inline(always)]
            || write_heads(bytes, starts, upcoming, &mut self.table, &mut self.longer),
        );
        // Each span goes to both lists, and stays in one.
        let (mut middling_count, mut wide_count) = (0, self.wide.len());
        grow(&mut self.middling, longer_count);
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
        write_spans(&mut self.table, &self.middling[..middling_count]);
    }

    /// Sets the amounts of the plain steps, once all runs are in.
    pub fn finish(&mut self) {
        self.amounts.resize(PLAIN_STEPS, 0);
        let mut first_row = 0_u32;
        let by_byte = self.amounts.as_chunks_mut::<16>().0;
        for ((byte, amounts), upcoming) in (0..).zip(by_byte).zip(&self.upcoming) {
            amounts.fill(first_row.wrapping_sub(byte << 20));
            first_row += upcoming - (byte << 20);
        }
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
    if cpu::has_avx512() {
        // SAFETY: the features were just detected.
        return unsafe { write_spans_avx512(table, spans) };
    }
    write_spans_portable(table, spans);
}

fn write_spans_portable(table: &mut [u32], spans: &[Span]) {
    for span in spans {
        let rows = &mut table[span.start as usize..span.end as usize];
        for (offset, row) in rows.iter_mut().enumerate() {
            *row = span.link + offset as u32;
        }
    }
}

/// Masks do away with the loops for a remainder, whose branches would be mispredicted.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx512f,bmi2")]
fn write_spans_avx512(table: &mut [u32], spans: &[Span]) {
    use std::arch::x86_64::*;

    let lanes = _mm512_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
    for span in spans {
        let mut links = _mm512_add_epi32(_mm512_set1_epi32(span.link as i32), lanes);
        for rows in table[span.start as usize..span.end as usize].chunks_mut(64) {
            let mask = _bzhi_u64(u64::MAX, rows.len() as u32);
            for first in [0, 16, 32, 48] {
                let place = rows.as_mut_ptr().wrapping_add(first);
                // SAFETY: the mask admits only elements of `rows`.
                unsafe { _mm512_mask_storeu_epi32(place.cast(), (mask >> first) as u16, links) };
                links = _mm512_add_epi32(links, _mm512_set1_epi32(16));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_fastest_kernel_matches_the_portable_one() {
        for (start, rows) in (0..20).flat_map(|start| (0..150).map(move |rows| (start, rows))) {
            let spans = [Span {
                start,
                end: start + rows,
                link: 0xfff0,
            }];
            let (mut fast, mut portable) = ([7; 256], [7; 256]);
            write_spans(&mut fast, &spans);
            write_spans_portable(&mut portable, &spans);
            assert_eq!(fast, portable);
        }
    }
}

//! Links that cover up to 16 bytes, for repetitive blocks.
//!
//! In a log, a few thousand wide runs hold most of the rows. All rows of a run move together, so
//! where a wide span lands on another, the rows that they share can take both steps as one. Each
//! round of joining doubles the longest step, at a cost that depends on the number of spans and
//! not of rows. Rows outside the wide runs are never jumped over.

use std::hint::select_unpredictable;

use super::links::{Links, PLAIN_STEPS, Span, WIDE_ROWS_MIN, step_of, write_spans};

/// For each round, the fewest rows worth joining. The walk visits ever fewer of a span's rows.
const ROUNDS_ROWS_MIN: [u32; 4] = [WIDE_ROWS_MIN, WIDE_ROWS_MIN, 128, 128];
pub const TEXT_BYTES_MAX: usize = 1 << ROUNDS_ROWS_MIN.len();
/// Leaves the highest step to the walk.
const STEPS_MAX: usize = u16::MAX as usize;

#[derive(Default)]
pub struct Jumps {
    /// By step: its text, padded with zeros.
    texts: Vec<[u8; TEXT_BYTES_MAX]>,
    lengths: Vec<u8>,
    /// The spans that may still be joined, in order.
    open: Vec<Span>,
    next_open: Vec<Span>,
    closed: Vec<Span>,
    /// For each open span: the row where it lands, and the first span that ends after that row.
    landings: Vec<(u32, u32)>,
}

impl Jumps {
    /// Writes the wide runs into the table, with their steps joined.
    pub fn write(&mut self, links: &mut Links) {
        if self.texts.is_empty() {
            let plain = |step| ((step / 16) as u128).to_le_bytes();
            self.texts.extend((0..PLAIN_STEPS).map(plain));
        }
        self.texts.truncate(PLAIN_STEPS);
        self.lengths.resize(PLAIN_STEPS, 1);
        self.closed.clear();
        self.open.clone_from(&links.wide);
        for rows_min in ROUNDS_ROWS_MIN {
            self.join(links, rows_min);
        }
        write_spans(&mut links.table, &self.closed);
        write_spans(&mut links.table, &self.open);
    }

    fn join(&mut self, links: &mut Links, rows_min: u32) {
        let open = std::mem::take(&mut self.open);
        // All the binary searches take each step together, so that their loads overlap.
        self.landings.clear();
        self.landings
            .extend(open.iter().map(|span| (links.target(span.link), 0)));
        let mut candidates = open.len() as u32 + 1;
        while candidates > 1 {
            let half = candidates / 2;
            for (target, index) in &mut self.landings {
                let is_past = open[(*index + half - 1) as usize].end <= *target;
                *index = select_unpredictable(is_past, *index + half, *index);
            }
            candidates -= half;
        }
        self.next_open.clear();
        for (index, &span) in open.iter().enumerate() {
            let (target, landing) = self.landings[index];
            let target_end = target + span.rows();
            let mut done = span.start;
            for &other in &open[landing as usize..] {
                if other.start >= target_end {
                    break;
                }
                let shared = other.part(other.start.max(target), other.end.min(target_end));
                if shared.rows() < rows_min {
                    continue;
                }
                let Some(link) = self.add_step(links, span.link, shared) else {
                    break;
                };
                let start = span.start + (shared.start - target);
                self.keep(span.part(done, start), rows_min);
                done = start + shared.rows();
                self.next_open.push(Span {
                    start,
                    end: done,
                    link,
                });
            }
            self.keep(span.part(done, span.end), rows_min);
        }
        self.open = std::mem::replace(&mut self.next_open, open);
    }

    fn keep(&mut self, span: Span, rows_min: u32) {
        if span.rows() >= rows_min {
            self.next_open.push(span);
        } else if span.rows() > 0 {
            self.closed.push(span);
        }
    }

    /// Returns a link that does the step of `first` and then goes where `second` does.
    fn add_step(&mut self, links: &mut Links, first: u32, second: Span) -> Option<u32> {
        let step = self.texts.len();
        let step_end = step + second.rows().div_ceil(1 << 16) as usize;
        if step_end > STEPS_MAX {
            return None;
        }
        let (later, earlier) = (step_of(first), step_of(second.link));
        let text = u128::from_le_bytes(self.texts[earlier])
            | u128::from_le_bytes(self.texts[later]) << (8 * self.lengths[earlier]);
        let length = self.lengths[earlier] + self.lengths[later];
        let link = (step as u32) << 16;
        let amount = links.target(second.link).wrapping_sub(link);
        for _ in step..step_end {
            self.texts.push(text.to_le_bytes());
            self.lengths.push(length);
            links.amounts.push(amount);
        }
        Some(link)
    }

    /// Writes the texts of `steps` and returns their length. Needs [`TEXT_BYTES_MAX`] to spare.
    pub fn spell(&self, steps: &[u16], output: &mut [u8]) -> usize {
        let lengths = &self.lengths[..self.texts.len()];
        let mut length = 0;
        for &step in steps {
            output[length..length + TEXT_BYTES_MAX].copy_from_slice(&self.texts[usize::from(step)]);
            length += usize::from(lengths[usize::from(step)]);
        }
        length
    }
}

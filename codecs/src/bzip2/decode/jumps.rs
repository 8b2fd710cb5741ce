//! Links that cover up to 16 bytes, for repetitive blocks.
//!
//! In a log, a few thousand wide runs hold most of the rows. All rows of a run move together, so
//! where a wide span lands on another, the rows that they share can take both steps as one. Each
//! round of joining doubles the longest step, at a cost that depends on the number of spans and
//! not of rows. Rows outside the wide runs are never jumped over.

use std::hint::select_unpredictable;

use super::BLOCK_BYTES_MAX;
use super::links::{Links, PLAIN_STEPS, Span, WIDE_ROWS_MIN, step_of, write_spans};
use super::spell::{Spelling, TEXT_BYTES_MAX};

const JOIN_ROUNDS: usize = TEXT_BYTES_MAX.ilog2() as usize;
// A round adds at most a step for each wide span, so steps never run out.
const _: () =
    assert!(PLAIN_STEPS + JOIN_ROUNDS * BLOCK_BYTES_MAX / (WIDE_ROWS_MIN as usize) < 0xffff);

#[derive(Default)]
pub struct Jumps {
    pub spelling: Spelling,
    /// The spans that may still be joined, in order.
    open: Vec<Span>,
    next_open: Vec<Span>,
    /// What is left of wide spans where they land on narrow ones.
    closed: Vec<Span>,
    /// For each open span: the row where it lands, and the first span that ends after that row.
    landings: Vec<(u32, u32)>,
}

impl Jumps {
    /// Writes the wide runs into the table, with their steps joined.
    pub fn write(&mut self, links: &mut Links) {
        self.spelling.clear();
        self.closed.clear();
        self.open.clone_from(&links.wide);
        for _ in 0..JOIN_ROUNDS {
            self.join(links);
        }
        write_spans(links.table, &self.closed);
        write_spans(links.table, &self.open);
    }

    fn join(&mut self, links: &mut Links) {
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
                if shared.rows() < WIDE_ROWS_MIN {
                    continue;
                }
                let link = self.add_step(links, span.link, shared);
                let start = span.start + (shared.start - target);
                self.keep(span.part(done, start));
                done = start + shared.rows();
                self.next_open.push(Span {
                    start,
                    end: done,
                    link,
                });
            }
            self.keep(span.part(done, span.end));
        }
        self.open = std::mem::replace(&mut self.next_open, open);
    }

    fn keep(&mut self, span: Span) {
        if span.rows() >= WIDE_ROWS_MIN {
            self.next_open.push(span);
        } else if span.rows() > 0 {
            self.closed.push(span);
        }
    }

    /// Returns a link that does the step of `first` and then goes where `second` does.
    fn add_step(&mut self, links: &mut Links, first: u32, second: Span) -> u32 {
        let step = links.amounts.len();
        // The links of a very wide span carry over into further steps.
        let step_end = step + second.rows().div_ceil(1 << 16) as usize;
        let link = (step as u32) << 16;
        let amount = links.target(second.link).wrapping_sub(link);
        for _ in step..step_end {
            self.spelling
                .push_joined(step_of(second.link), step_of(first));
            links.amounts.push(amount);
        }
        link
    }
}

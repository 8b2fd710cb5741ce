//! Undoes the Burrows-Wheeler transform.

use fearless_simd::Level;

use super::jumps::Jumps;
use super::links::{Links, SMALL_BLOCK_ROWS, Span, plain_byte, step_of, write_spans};
use super::spell::SLACK_BYTES;
use super::walk::Walk;

#[derive(Default)]
pub struct Inverter {
    jumps: Jumps,
    walk: Walk,
    stop_rows: Vec<u32>,
}

impl Inverter {
    /// Returns the text whose rotation `origin_row` is, using up `links`.
    pub fn invert<'a>(&mut self, links: &mut Links<'a>, origin_row: u32) -> &'a [u8] {
        let wide_rows: u32 = links.wide.iter().map(|span| span.rows()).sum();
        // Jumps make every step dearer, and on real files break even at about this share.
        let jumps_pay =
            links.row_count as usize > SMALL_BLOCK_ROWS && wide_rows > links.row_count / 2;
        self.invert_by(links, origin_row, jumps_pay)
    }

    fn invert_by<'a>(
        &mut self,
        links: &mut Links<'a>,
        origin_row: u32,
        with_jumps: bool,
    ) -> &'a [u8] {
        let row_count = links.row_count as usize;
        let mut arena = links.finish();
        let text = arena
            .take(row_count + SLACK_BYTES)
            .expect("the arena fits any block");
        let mut length = 0;
        if with_jumps {
            isolate(links, origin_row);
            choose_stops(
                &mut self.stop_rows,
                origin_row,
                links.row_count,
                &links.wide,
            );
            self.jumps.write(links);
            let mark = |link| step_of(link) as u16;
            let trail = self.walk.run(links, &self.stop_rows, arena, mark);
            length =
                self.jumps
                    .spelling
                    .spell_all(Level::new(), trail, self.walk.stretches(), text);
        } else {
            choose_stops(&mut self.stop_rows, origin_row, links.row_count, &[]);
            write_spans(links.table, &links.wide);
            let trail = self.walk.run(links, &self.stop_rows, arena, plain_byte);
            for stretch in self.walk.stretches() {
                let bytes = &trail[stretch];
                text[length..][..bytes.len()].copy_from_slice(bytes);
                length += bytes.len();
            }
        }
        // A periodic text has a cycle for each period. bzip2 goes round the origin's until it has
        // a byte for every row, whatever the other cycles hold.
        while length < row_count {
            let repeated = length.min(row_count - length);
            text.copy_within(..repeated, length);
            length += repeated;
        }
        &text[..row_count]
    }
}

/// Takes `row` out of the wide runs, so that no link jumps over it.
fn isolate(links: &mut Links, row: u32) {
    let index = links.wide.partition_point(|span| span.end <= row);
    if let Some(&span) = links.wide.get(index).filter(|span| span.start <= row) {
        write_spans(links.table, &[span.part(row, row + 1)]);
        let sides = [span.part(span.start, row), span.part(row + 1, span.end)];
        links.wide.splice(
            index..=index,
            sides.into_iter().filter(|side| side.rows() > 0),
        );
    }
}

/// Picks the origin, and rows spread over those not in `avoided`.
fn choose_stops(rows: &mut Vec<u32>, origin_row: u32, row_count: u32, avoided: &[Span]) {
    let free_rows = row_count - avoided.iter().map(|span| span.rows()).sum::<u32>();
    // Each stop costs a mispredicted branch, and each row between stops leaves lanes idle at the
    // end of the walk. The square root balances the two.
    let spacing = (free_rows / 2).isqrt() + 2;
    rows.clear();
    rows.push(origin_row);
    let mut avoided = avoided.iter().peekable();
    let mut skipped_rows = 0;
    for index in 0..free_rows / spacing {
        // Evenly spaced rows could all fall in one copy of a repeated passage.
        let jitter = ((index.wrapping_mul(0x9e37_79b9) >> 16) * spacing) >> 16;
        let free_row = index * spacing + jitter;
        while let Some(span) = avoided.next_if(|span| span.start <= free_row + skipped_rows) {
            skipped_rows += span.rows();
        }
        if free_row + skipped_rows != origin_row {
            rows.push(free_row + skipped_rows);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::ARENA_BYTES;
    use super::super::tests::{Dice, invert_plainly, last_column, sample};
    use super::*;
    use crate::bzip2::arena::Arena;

    fn check(inverter: &mut Inverter, column: &[u8], origin_row: usize) {
        let expected = invert_plainly(column, origin_row);
        for with_jumps in [false, true] {
            let mut memory = vec![0xa5c3_e1f7_0a20_6101; ARENA_BYTES / 8];
            let mut links = Links::new(Arena::new(&mut memory, ARENA_BYTES));
            for run in column.chunk_by(u8::eq) {
                links.push_runs(
                    &run[..1],
                    &[links.row_count, links.row_count + run.len() as u32],
                );
            }
            let text = inverter.invert_by(&mut links, origin_row as u32, with_jumps);
            assert!(
                text == expected,
                "{} rows from {origin_row}, jumps: {with_jumps}",
                column.len()
            );
        }
    }

    #[test]
    fn both_paths_match_a_plain_walk_on_texts() {
        let (mut dice, mut inverter) = (Dice(4), Inverter::default());
        for _ in 0..40 {
            let length = 1 + dice.scaled(40_000);
            let (column, origin_row) = last_column(&sample(&mut dice, length));
            check(&mut inverter, &column, origin_row);
        }
    }

    /// Such columns come from no text, and have any number of cycles.
    #[test]
    fn both_paths_match_a_plain_walk_on_any_column() {
        let (mut dice, mut inverter) = (Dice(5), Inverter::default());
        for case in 0..300 {
            let length = if case % 60 == 0 {
                900_000
            } else {
                1 + dice.scaled(100_000)
            };
            let (variety, run_max) = (1 + dice.scaled(256), 1 + dice.scaled(length));
            let mut column = Vec::new();
            while column.len() < length {
                let end = length.min(column.len() + 1 + dice.scaled(run_max));
                column.resize(end, dice.below(variety) as u8);
            }
            check(&mut inverter, &column, dice.below(length));
        }
    }
}

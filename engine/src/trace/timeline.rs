//! When each task ran. Memory does not grow with the job: as a timeline fills up, neighbouring
//! tasks share a bar.

use std::time::Duration;

use super::{Stage, Trace};
use crate::context::lock;
use crate::control::Counters;

/// The most bars in one row of a timeline, and in all rows as long as each gets the least.
const ROW_BARS_MAX: usize = 256;
const ROW_BARS_MIN: usize = 8;
const BARS_MAX: usize = 8192;

/// One attempt at a task, or several short ones that followed each other.
#[derive(Clone, Debug)]
pub struct Bar {
    /// What the first of them did.
    pub stage: Stage,
    /// What the first of them read.
    pub input: String,
    /// Since the trace began.
    pub start: Duration,
    /// Since the trace began.
    pub end: Duration,
    /// How many attempts it stands for.
    pub attempt_count: u64,
    /// How many of them failed.
    pub failed_count: u64,
}

#[derive(Debug, Default)]
pub struct Row {
    is_taken: bool,
    bars: Vec<Bar>,
}

impl Trace {
    /// The tasks that have ended, in rows whose bars do not overlap.
    pub fn timeline(&self) -> Vec<Vec<Bar>> {
        (lock(&self.rows).iter().map(|row| row.bars.clone())).collect()
    }

    fn take_row(&self) -> usize {
        let mut rows = lock(&self.rows);
        let index = rows
            .iter()
            .position(|row| !row.is_taken)
            .unwrap_or_else(|| {
                rows.push(Row::default());
                rows.len() - 1
            });
        rows[index].is_taken = true;
        index
    }

    fn release_row(&self, index: usize, bar: Bar) {
        let mut rows = lock(&self.rows);
        let bars_max = (BARS_MAX / rows.len()).clamp(ROW_BARS_MIN, ROW_BARS_MAX);
        let Row { is_taken, bars } = &mut rows[index];
        *is_taken = false;
        // After joining, any two neighbours span more than this, so about half the room is free.
        let grain = bar.end / (bars_max / 4) as u32;
        bars.push(bar);
        if bars.len() >= bars_max {
            bars.dedup_by(|next, bar| {
                let is_joined = next.end - bar.start <= grain;
                if is_joined {
                    bar.end = next.end;
                    bar.attempt_count += next.attempt_count;
                    bar.failed_count += next.failed_count;
                }
                is_joined
            });
        }
    }
}

impl Counters {
    /// Runs `work` as one attempt in the timeline.
    pub(crate) fn attempt<T>(
        &self,
        stage: Stage,
        input: impl FnOnce() -> String,
        work: impl FnOnce() -> T,
        is_failure: impl FnOnce(&T) -> bool,
    ) -> T {
        let trace = self.trace.get();
        let begun = trace.map(|trace| (trace.take_row(), trace.started.elapsed()));
        let result = work();
        let has_failed = is_failure(&result);
        if has_failed {
            self.failed_attempts.add(1);
        }
        if let Some((trace, (row, start))) = trace.zip(begun) {
            let bar = Bar {
                stage,
                input: input(),
                start,
                end: trace.started.elapsed(),
                attempt_count: 1,
                failed_count: has_failed.into(),
            };
            trace.release_row(row, bar);
        }
        result
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_timeline_stays_small_and_loses_no_attempt() {
        let counters = Counters::default();
        let trace = counters.start_trace();
        for number in 0..50_000 {
            counters.attempt(Stage::Mapper, String::new, || number, |it| it % 10 == 0);
        }
        let [bars] = &trace.timeline()[..] else {
            panic!("one task at a time needs one row");
        };
        assert!(bars.len() < ROW_BARS_MAX && bars.is_sorted_by(|a, b| a.end <= b.start));
        let total = |count: fn(&Bar) -> u64| bars.iter().map(count).sum::<u64>();
        assert_eq!(total(|bar| bar.attempt_count), 50_000);
        assert_eq!(total(|bar| bar.failed_count), 5000);
    }
}

//! Where a job's time goes: each stage's share, and when each task ran.
//!
//! Nothing is recorded, and no clock is read, until [`Counters::start_trace`] is called. Memory
//! does not grow with the job: as a timeline fills up, neighbouring tasks share a bar.

use std::cell::Cell;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use pipemill_codecs::Workers;
use rustix::time::{ClockId, clock_gettime};

use crate::context::lock;
use crate::control::Counters;
use crate::step::Role;

/// The most bars in one row of a timeline, and in all rows as long as each gets the least.
const ROW_BARS_MAX: usize = 256;
const ROW_BARS_MIN: usize = 8;
const BARS_MAX: usize = 8192;

/// A kind of work, in the order that data meets them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// Reading files and pipes into memory.
    Read,
    /// Decoding inputs, and archives that are being verified.
    Decompress,
    /// Mapper processes.
    Mapper,
    /// Combiner processes.
    Combiner,
    /// Partitioning, sorting, merging and the built-in functions.
    Sort,
    /// Writing and reading temporary data.
    Spill,
    /// Reducer processes.
    Reducer,
    /// Encoding the output.
    Compress,
    /// Writing the output.
    Write,
}

impl Stage {
    /// Every stage.
    pub const ALL: [Self; 9] = [
        Self::Read,
        Self::Decompress,
        Self::Mapper,
        Self::Combiner,
        Self::Sort,
        Self::Spill,
        Self::Reducer,
        Self::Compress,
        Self::Write,
    ];

    /// Whether it is done by child processes.
    pub fn is_program(self) -> bool {
        matches!(self, Self::Mapper | Self::Combiner | Self::Reducer)
    }
}

impl From<Role> for Stage {
    fn from(role: Role) -> Self {
        match role {
            Role::Mapper => Self::Mapper,
            Role::Combiner => Self::Combiner,
            Role::Reducer => Self::Reducer,
        }
    }
}

/// Time added up over all threads or processes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Times {
    /// On a core.
    pub cpu: Duration,
    /// On a core or waiting.
    pub busy: Duration,
}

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
struct Row {
    is_taken: bool,
    bars: Vec<Bar>,
}

/// The record of one job.
#[derive(Debug)]
pub struct Trace {
    started: Instant,
    times: Mutex<[Times; Stage::ALL.len()]>,
    rows: Mutex<Vec<Row>>,
    pub(crate) partition_bytes: Mutex<Vec<u64>>,
}

impl Trace {
    /// What `stage` has taken so far, apart from other stages that it called.
    pub fn times(&self, stage: Stage) -> Times {
        lock(&self.times)[stage as usize]
    }

    /// The tasks that have ended, in rows whose bars do not overlap.
    pub fn timeline(&self) -> Vec<Vec<Bar>> {
        (lock(&self.rows).iter().map(|row| row.bars.clone())).collect()
    }

    /// The sorted bytes that each partition has given its reducer.
    pub fn partition_bytes(&self) -> Vec<u64> {
        lock(&self.partition_bytes).clone()
    }

    pub(crate) fn add(&self, stage: Stage, more: Times) {
        let times = &mut lock(&self.times)[stage as usize];
        times.cpu += more.cpu;
        times.busy += more.busy;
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
    /// Begins to record the job's time, or gives the record that has begun.
    pub fn start_trace(&self) -> &Trace {
        self.trace.get_or_init(|| {
            Arc::new(Trace {
                started: Instant::now(),
                times: Mutex::default(),
                rows: Mutex::default(),
                partition_bytes: Mutex::default(),
            })
        })
    }

    /// Charges this thread's time to `stage`, until the result is dropped.
    #[must_use]
    pub(crate) fn time(&self, stage: Stage) -> Option<Timer> {
        self.trace.get().map(|trace| Timer::start(trace, stage))
    }

    /// A handle to `workers` whose tasks are charged to `stage`.
    pub(crate) fn metered(&self, workers: &Workers, stage: Stage) -> Workers {
        match self.trace.get().cloned() {
            Some(trace) => workers.metered(move || Timer::start(&trace, stage)),
            None => workers.clone(),
        }
    }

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

thread_local! {
    /// What this thread's finished timers have charged, which an enclosing one leaves out.
    static CHARGED: Cell<Times> = Cell::default();
}

/// See [`Counters::time`].
pub(crate) struct Timer {
    trace: Arc<Trace>,
    stage: Stage,
    start: Times,
}

impl Timer {
    fn start(trace: &Arc<Trace>, stage: Stage) -> Self {
        Self {
            trace: Arc::clone(trace),
            stage,
            start: uncharged(),
        }
    }
}

/// This thread's clocks, which stand still while another timer runs.
fn uncharged() -> Times {
    let read = |clock| Duration::try_from(clock_gettime(clock)).unwrap_or_default();
    Times {
        cpu: read(ClockId::ThreadCPUTime).saturating_sub(CHARGED.get().cpu),
        busy: read(ClockId::Monotonic).saturating_sub(CHARGED.get().busy),
    }
}

impl Drop for Timer {
    fn drop(&mut self) {
        let now = uncharged();
        let cpu = now.cpu.saturating_sub(self.start.cpu);
        let busy = now.busy.saturating_sub(self.start.busy);
        self.trace.add(self.stage, Times { cpu, busy });
        let before = CHARGED.get();
        CHARGED.set(Times {
            cpu: before.cpu + cpu,
            busy: before.busy + busy,
        });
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

    #[test]
    fn time_in_an_inner_stage_is_charged_once() {
        let (counters, started) = (Counters::default(), Instant::now());
        let (trace, nap) = (counters.start_trace(), Duration::from_millis(30));
        let outer = counters.time(Stage::Sort);
        let workers = counters.metered(&Workers::new(1), Stage::Write);
        workers.run(|_| std::thread::sleep(nap));
        drop(outer);
        let (outer, inner) = (trace.times(Stage::Sort), trace.times(Stage::Write));
        assert!(inner.busy >= nap && outer.busy + inner.busy <= started.elapsed());
    }
}

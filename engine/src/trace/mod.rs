//! Where a job's time goes: each stage's share, what more cores could not share ([`serial`]), and
//! when each task ran ([`timeline`]).
//!
//! Nothing is recorded, and no clock is read, until [`Counters::start_trace`] is called.

mod serial;
mod timeline;

use std::cell::Cell;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use pipemill_codecs::Workers;
use rustix::time::{ClockId, clock_gettime};

pub use serial::Serial;
pub(crate) use serial::Strand;
pub use timeline::Bar;
use timeline::Row;

use crate::context::lock;
use crate::control::Counters;
use crate::step::Role;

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

/// The record of one job.
#[derive(Debug)]
pub struct Trace {
    started: Instant,
    times: Mutex<[Times; Stage::ALL.len()]>,
    serial: Mutex<[Duration; Serial::ALL.len()]>,
    rows: Mutex<Vec<Row>>,
    pub(crate) partition_bytes: Mutex<Vec<u64>>,
}

impl Trace {
    /// What `stage` has taken so far, apart from other stages that it called.
    pub fn times(&self, stage: Stage) -> Times {
        lock(&self.times)[stage as usize]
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
}

impl Counters {
    /// Begins to record the job's time, or gives the record that has begun.
    pub fn start_trace(&self) -> &Trace {
        self.trace.get_or_init(|| {
            Arc::new(Trace {
                started: Instant::now(),
                times: Mutex::default(),
                serial: Mutex::default(),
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

fn read(clock: ClockId) -> Duration {
    Duration::try_from(clock_gettime(clock)).unwrap_or_default()
}

/// This thread's clocks, which stand still while another timer runs.
fn uncharged() -> Times {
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

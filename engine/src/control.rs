//! A running job as seen from outside: stopping it, counting its work and hearing from it.

use std::io;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use pipemill_codecs::{Bytes, Source};

use crate::archive::FileOutcome;
use crate::context::lock;
use crate::error::{Error, Result};
use crate::input::Input;
use crate::trace::Trace;

/// How long anything that waits on a pipe goes without looking at its [`Cancel`].
pub(crate) const TICK: Duration = Duration::from_millis(50);

/// A request to stop, shared by its clones.
#[derive(Clone, Debug, Default)]
pub struct Cancel(Arc<AtomicBool>);

impl Cancel {
    /// Asks the work to stop. It ends its children and removes its temporary files first.
    pub fn cancel(&self) {
        self.0.store(true, Relaxed);
    }

    /// Whether [`Cancel::cancel`] has been called.
    pub fn is_cancelled(&self) -> bool {
        self.0.load(Relaxed)
    }

    /// [`Error::Cancelled`] once cancelled.
    pub fn check(&self) -> Result<()> {
        if self.is_cancelled() {
            return Err(Error::Cancelled);
        }
        Ok(())
    }
}

/// A number that any thread may add to or read.
#[derive(Debug, Default)]
pub struct Counter(AtomicU64);

impl Counter {
    /// Adds to the total.
    pub fn add(&self, amount: u64) {
        self.0.fetch_add(amount, Relaxed);
    }

    /// The total so far.
    pub fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

/// A part of a job that has begun.
#[derive(Clone, Copy, Debug)]
pub struct Phase {
    /// When it began.
    pub started: Instant,
    /// How much it has to get through.
    pub total_bytes: u64,
}

/// What a job has done so far.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Counters {
    /// Bytes taken from the inputs, as stored.
    pub input_bytes: Counter,
    /// The size of the inputs that a [`PerFile`](crate::PerFile) job has passed over.
    pub skipped_bytes: Counter,
    /// Bytes written to the output, as stored.
    pub output_bytes: Counter,
    /// Bytes written to the temporary folder.
    pub spilled_bytes: Counter,
    /// Map tasks that succeeded.
    pub map_tasks: Counter,
    /// Reduce tasks that succeeded.
    pub reduce_tasks: Counter,
    /// Records that a combiner or the built-in functions took in.
    pub combine_input_records: Counter,
    /// Records that they gave in their place.
    pub combine_output_records: Counter,
    /// Records that the sort gave to reducers, or to the built-in functions' last round.
    pub reduce_input_records: Counter,
    /// Runs of identical keys among those. Counted for [`Frame`](crate::Frame)s only.
    pub reduce_input_groups: Counter,
    /// Tasks that an earlier run had finished.
    pub restored_tasks: Counter,
    /// Lines that were set aside because they make the mapper fail.
    pub bad_lines: Counter,
    /// Attempts that failed and were tried again.
    pub retried_attempts: Counter,
    /// Attempts that failed, whether or not they were tried again.
    pub failed_attempts: Counter,
    /// Set when the reduce phase begins.
    pub reduce_phase: OnceLock<Phase>,
    /// How many of that phase's bytes are done.
    pub reduced_bytes: Counter,
    /// What the programs of a Hadoop Streaming job counted, by `group,name`, once it has ended.
    pub reported: OnceLock<Vec<(String, i64)>>,
    pub(crate) trace: OnceLock<Arc<Trace>>,
}

impl Counters {
    pub(crate) fn begin_reduce(&self, total_bytes: u64, partition_count: usize) {
        let started = Instant::now();
        (self.reduce_phase).get_or_init(|| Phase {
            started,
            total_bytes,
        });
        if let Some(trace) = self.trace.get() {
            lock(&trace.partition_bytes).resize(partition_count, 0);
        }
    }
}

/// Counts one attempt's way through a sorted partition.
pub(crate) struct Reduced<S> {
    source: S,
    partition: usize,
    counters: Arc<Counters>,
    pulled_bytes: u64,
}

impl<S> Reduced<S> {
    pub fn new(source: S, partition: usize, counters: &Arc<Counters>) -> Self {
        Self {
            source,
            partition,
            counters: Arc::clone(counters),
            pulled_bytes: 0,
        }
    }
}

impl<S: Source> Source for Reduced<S> {
    fn pull(&mut self) -> io::Result<Option<Bytes>> {
        let piece = self.source.pull()?;
        let length = piece.as_ref().map_or(0, Bytes::len) as u64;
        self.counters.reduced_bytes.add(length);
        self.pulled_bytes += length;
        if let Some(trace) = self.counters.trace.get()
            && let Some(bytes) = lock(&trace.partition_bytes).get_mut(self.partition)
        {
            *bytes = self.pulled_bytes;
        }
        Ok(piece)
    }
}

/// Hears what a job has to say while it runs, on any of its threads. The engine prints nothing.
pub trait Observer: Send + Sync {
    /// Whole lines that a program wrote to its standard error.
    fn program_stderr(&self, _lines: &[u8]) {}

    /// Something that the user should know, though the job goes on.
    fn warning(&self, _message: &str) {}

    /// What became of one input of a [`PerFile`](crate::PerFile) job.
    fn file_ended(&self, _input: &Input, _outcome: FileOutcome) {}
}

struct Deaf;

impl Observer for Deaf {}

/// The caller's hold on one job. Clones share it.
#[derive(Clone)]
pub struct Control {
    /// Stops the job. The job sets it too, when it fails.
    pub cancel: Cancel,
    /// May be read while the job runs.
    pub counters: Arc<Counters>,
    /// Hears warnings and programs' messages.
    pub observer: Arc<dyn Observer>,
}

impl Control {
    /// A control whose job reports to `observer`.
    pub fn new(observer: Arc<dyn Observer>) -> Self {
        Self {
            cancel: Cancel::default(),
            counters: Arc::default(),
            observer,
        }
    }
}

impl Default for Control {
    fn default() -> Self {
        Self::new(Arc::new(Deaf))
    }
}

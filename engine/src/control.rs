//! A running job as seen from outside: stopping it, counting its work and hearing from it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use crate::archive::FileOutcome;
use crate::error::{Error, Result};
use crate::input::Input;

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

/// What a job has done so far.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Counters {
    /// Bytes taken from the inputs, as stored.
    pub input_bytes: Counter,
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
    /// Attempts that failed and were tried again.
    pub retried_attempts: Counter,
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

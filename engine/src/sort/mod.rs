//! The stable external sorter.
//!
//! Each task's output is cut into batches ([`intake`]). A lane finds a batch's records and keys
//! ([`keying`], [`table`]), sorts them ([`radix`]) and writes a run of small blocks ([`run`]), which
//! stays in memory while there is room. Runs are merged a stretch of keys at a time ([`merge`]),
//! each stretch in a lane of its own, after earlier [`passes`] if there are too many at once.
//!
//! The order is by partition, then by normalised key ([`order`]), then by place in the input.

mod budget;
mod cursor;
mod fields;
mod intake;
mod keep;
mod keying;
mod merge;
mod order;
mod partition;
mod passes;
mod radix;
mod records;
mod run;
mod segment;
mod stretch;
mod subject;
mod table;

use std::collections::BTreeMap;
use std::sync::atomic::AtomicU32;
use std::sync::{Arc, Mutex};

use pipemill_codecs::Workers;

pub(crate) use budget::SortBudget;
pub(crate) use cursor::Cursors;
pub use fields::{KeyFields, KeySpec};
pub(crate) use intake::{Intake, Sorted, locate};
pub(crate) use keying::Keying;
pub use order::KeyOrder;
pub(crate) use order::push_delimited;
pub use partition::{PARTITIONS_MAX, Partitioner};
pub(crate) use radix::Radix;
pub(crate) use records::Splitter;
pub use records::{Frame, RECORD_BYTES_MAX, Records};
pub(crate) use subject::Subject;
pub(crate) use table::Index;

use crate::context::{Context, lock};
use crate::error::Result;
use crate::gather::{Attempt, Gather, Place, Ticket};
use crate::resume::Shelf;
use crate::spool::SpoolSpace;
use crate::step::Task;
use crate::trace::Stage;

/// The memory and the disk space of one job's sorting.
pub(crate) struct Store {
    pub context: Context,
    pub workers: Workers,
    pub budget: SortBudget,
    space: Arc<SpoolSpace>,
    batches: intake::Batches,
    /// How many tables have been written as runs.
    table_count: AtomicU32,
}

impl Store {
    pub fn new(context: &Context, budget: SortBudget) -> Arc<Self> {
        let counters = &context.control.counters;
        Arc::new(Self {
            context: context.clone(),
            workers: context.workers_for(Stage::Sort),
            budget,
            space: SpoolSpace::new(budget.kept_bytes, &context.tmp_dir, counters),
            batches: intake::Batches::new(budget.batch_count),
            table_count: AtomicU32::new(0),
        })
    }

    /// Gives the batches' memory to the merge. Nothing can be taken in after this.
    pub fn end_intake(&self) {
        self.batches.free();
    }
}

/// Sorts the output of many tasks.
pub(crate) struct Sorter {
    store: Arc<Store>,
    keying: Keying,
    committed: Mutex<BTreeMap<Place, Sorted>>,
    /// Whether its runs are kept for a job that can be resumed.
    is_kept: bool,
}

impl Sorter {
    pub fn new(store: &Arc<Store>, keying: Keying) -> Self {
        Self {
            store: Arc::clone(store),
            keying,
            committed: Mutex::default(),
            is_kept: false,
        }
    }

    /// The job's own sorter, whose runs a later run of the job can take over.
    pub fn kept(self) -> Self {
        Self {
            is_kept: true,
            ..self
        }
    }

    /// Takes the output of the task at `place`.
    pub fn commit(&self, place: Place, sorted: Sorted) -> Result<()> {
        if let Some(state) = self.store.context.state.as_ref().filter(|_| self.is_kept) {
            sorted.save(&mut state.shelve(Shelf::Runs, place.position()))?;
        }
        self.insert(place, sorted);
        Ok(())
    }

    fn insert(&self, place: Place, sorted: Sorted) {
        if !sorted.runs.is_empty() {
            lock(&self.committed).insert(place, sorted);
        }
    }

    /// All that was committed, in order of place.
    pub fn take(&self) -> Sorted {
        let mut all = Sorted::default();
        for sorted in std::mem::take(&mut *lock(&self.committed)).into_values() {
            all.append(sorted);
        }
        all
    }
}

impl Gather for Sorter {
    fn attempt<'a>(&'a self, task: &Task<'a>, place: Place) -> Result<Box<dyn Attempt + 'a>> {
        let commit = move |sorted| self.commit(place, sorted);
        let intake = Intake::new(&self.store, &self.keying, task, commit);
        Ok(Box::new(intake))
    }

    fn restore(&self, place: Place, _: &mut Ticket) -> Result<bool> {
        let Some(mut kept) = self.store.context.unshelve(Shelf::Runs, place.position())? else {
            return Ok(false);
        };
        let sorted = Sorted::load(&self.store, &mut kept)?;
        self.insert(place, sorted);
        Ok(true)
    }
}

//! Takes map output, and when that is all in runs the reducer on each partition.

use std::io;
use std::sync::{Arc, Mutex};

use pipemill_codecs::{Bytes, Source};

use super::combine::Combining;
use super::{Combine, Reduce};
use crate::aggregate::{Partials, Results};
use crate::context::{Context, lock};
use crate::control::{Counter, Reduced};
use crate::error::Result;
use crate::feed::Feed;
use crate::gather::{Gather, Place, restore_task, run_task};
use crate::job::Job;
use crate::sort::{Cursors, Frame, Keying, Records, SortBudget, Sorted, Sorter, Store};
use crate::step::{Role, Task};
use crate::trace::Serial;

pub(crate) struct Shuffle<'a> {
    job: &'a Job,
    pub reduce: &'a Reduce,
    pub(super) store: Arc<Store>,
    keying: Keying,
    pub(super) sorter: Sorter,
    /// Whether the sorter folds records for the built-in functions.
    pub(super) is_folding: bool,
}

impl<'a> Shuffle<'a> {
    pub fn new(context: &Context, job: &'a Job, reduce: &'a Reduce, budget: SortBudget) -> Self {
        let store = Store::new(context, budget);
        let keying = Keying::new(reduce, job.terminator);
        Self {
            job,
            reduce,
            sorter: Sorter::new(&store, keying.clone()).kept(),
            is_folding: matches!(reduce.combine, Some(Combine::Aggregate(_))),
            store,
            keying,
        }
    }

    /// Gives `map` the place for all the map output.
    pub fn gather(&self, map: impl FnOnce(&dyn Gather) -> Result<()>) -> Result<()> {
        let (step, is_by_partition, first_keying) = match &self.reduce.combine {
            Some(Combine::Task(step)) => (step, false, self.keying.unpartitioned()),
            Some(Combine::Partition(step)) => (step, true, self.keying.clone()),
            Some(Combine::Aggregate(aggregate)) => {
                return map(&Partials {
                    aggregate,
                    store: &self.store,
                    sorter: &self.sorter,
                    keying: &self.keying,
                    idle: Mutex::default(),
                });
            }
            None => return map(&self.sorter),
        };
        map(&Combining {
            store: &self.store,
            sorter: &self.sorter,
            step: step.as_ref(),
            retries: self.job.retries,
            first_keying,
            keying: &self.keying,
            is_by_partition,
        })
    }

    /// Ends the gathering.
    pub(super) fn take_sorted(&self) -> Sorted {
        self.store.end_intake();
        let (counters, sorted) = (&self.store.context.control.counters, self.sorter.take());
        if self.is_folding {
            counters.combine_input_records.add(sorted.input_count);
            counters.combine_output_records.add(sorted.record_count());
        }
        sorted
    }

    /// Reduces each partition into a unit of `output`, trying again up to `retries` times.
    pub fn reduce(self, output: &dyn Gather, retries: u32) -> Result<()> {
        let (context, sorted) = (&self.store.context, self.take_sorted());
        let counters = &context.control.counters;
        counters.reduce_input_records.add(sorted.record_count());
        let partition_count = self.reduce.partition_count;
        let slot_count = context.budget.slot_count.min(partition_count);
        counters.begin_reduce(sorted.record_bytes(), partition_count);
        let cursors = sorted.open_for_reducers(&self.store)?;
        let unclaimed = Mutex::new((0..partition_count, cursors));
        let claim = || {
            let (partitions, cursors) = &mut *lock(&unclaimed);
            let seek = |partition| cursors.seek(partition as u32).map(|at| (partition, at));
            partitions.next().map(seek).transpose()
        };
        context.on_threads(slot_count, |_| {
            while let Some((partition, cursors)) = claim()? {
                let task = Task::new(context, Role::Reducer, partition);
                let mut delivery = (output, Place::whole(partition), None);
                if restore_task(self.reduce.step.as_ref(), &task, &mut delivery)? {
                    continue;
                }
                let mut group_count = Arc::default();
                let feed = || {
                    group_count = Arc::default();
                    Ok(self.feed(partition, cursors.clone(), Arc::clone(&group_count)))
                };
                run_task(self.reduce.step.as_ref(), task, retries, feed, delivery)?;
                counters.reduce_input_groups.add(group_count.get());
                counters.reduce_tasks.add(1);
            }
            Ok(())
        })
    }

    fn feed(&self, partition: usize, cursors: Cursors, group_count: Arc<Counter>) -> Feed<'a> {
        let context = &self.store.context;
        let source = Reduced::new(cursors.into_source(), partition, &context.control.counters);
        let source: Box<dyn Source> = match (&self.reduce.combine, self.reduce.records) {
            (Some(Combine::Aggregate(aggregate)), _) => {
                let splitter = self.keying.splitter();
                Box::new(Results::new(aggregate, splitter, source, group_count))
            }
            (_, Records::Frames) => Box::new(Groups {
                source,
                key: None,
                group_count,
            }),
            (_, Records::Lines) => Box::new(source),
        };
        Feed::new(
            context,
            context.control.counters.strand(Serial::Merge, source),
        )
    }
}

/// Counts the runs of identical keys in frames that pass.
struct Groups<S> {
    source: S,
    /// That of the last frame so far.
    key: Option<Bytes>,
    group_count: Arc<Counter>,
}

impl<S: Source> Source for Groups<S> {
    fn pull(&mut self) -> io::Result<Option<Bytes>> {
        let Some(piece) = self.source.pull()? else {
            return Ok(None);
        };
        let mut key = self.key.as_deref();
        let starts = Frame::all(&piece).filter(|frame| key.replace(frame.key) != Some(frame.key));
        self.group_count.add(starts.count() as u64);
        self.key = key.map(|key| piece.slice_ref(key));
        Ok(Some(piece))
    }
}

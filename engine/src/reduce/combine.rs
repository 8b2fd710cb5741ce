//! Passes each map task's sorted output through a combiner, and sorts what that writes.

use std::sync::Arc;

use crate::error::Result;
use crate::feed::Feed;
use crate::gather::{Attempt, Gather, Place, Ticket, run_task};
use crate::sort::{Cursors, Intake, Keying, Sorted, Sorter, Store};
use crate::step::{Role, Step, Task};

/// Stands in front of the job's sorter.
pub struct Combining<'a> {
    pub store: &'a Arc<Store>,
    pub sorter: &'a Sorter,
    pub step: &'a dyn Step,
    pub retries: u32,
    /// How map output is sorted for the combiner.
    pub first_keying: Keying,
    pub keying: &'a Keying,
    pub is_by_partition: bool,
}

impl Gather for Combining<'_> {
    fn attempt<'a>(&'a self, task: &Task<'a>, place: Place) -> Result<Box<dyn Attempt + 'a>> {
        let combiner = Task {
            role: Role::Combiner,
            attempt: 0,
            excerpt: None,
            ..*task
        };
        let commit = move |mapped| self.sorter.commit(place, self.combine(combiner, mapped)?);
        Ok(Box::new(Intake::new(
            self.store,
            &self.first_keying,
            task,
            commit,
        )))
    }

    fn restore(&self, place: Place, ticket: &mut Ticket) -> Result<bool> {
        self.sorter.restore(place, ticket)
    }
}

impl Combining<'_> {
    fn combine(&self, task: Task<'_>, mapped: Sorted) -> Result<Sorted> {
        let (context, input_count) = (task.context, mapped.input_count);
        let mut cursors = mapped.open_for_combiner(self.store)?;
        let mut combined = Sorted::default();
        if self.is_by_partition {
            for partition in 0..self.keying.reduce().partition_count as u32 {
                let cursors = cursors.seek(partition)?;
                if !cursors.is_empty()? {
                    combined.append(self.run(task, &cursors, self.keying.within(partition))?);
                }
            }
        } else if input_count > 0 {
            combined = self.run(task, &cursors, self.keying.clone())?;
        }
        let counters = &context.control.counters;
        counters.combine_input_records.add(input_count);
        counters.combine_output_records.add(combined.input_count);
        Ok(combined)
    }

    fn run(&self, task: Task<'_>, cursors: &Cursors, keying: Keying) -> Result<Sorted> {
        let sorter = Sorter::new(self.store, keying);
        let feed = || Ok(Feed::new(task.context, cursors.clone().into_source()));
        run_task(
            self.step,
            task,
            self.retries,
            feed,
            (&sorter, Place::default(), None),
        )?;
        Ok(sorter.take())
    }
}

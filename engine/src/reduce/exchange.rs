//! A shuffle between processes. Mappers send sorted, combined partitions, and a reducer sorts what
//! it gets again. Its sort is stable, so ties stay in the order in which they came.

use pipemill_codecs::{Bytes, Source, copy};

use super::{Combine, Reduce, Shuffle};
use crate::context::Context;
use crate::error::Result;
use crate::gather::{Gather, Place};
use crate::job::Job;
use crate::sort::{KeyOrder, Keying, Records, SortBudget, Sorter};
use crate::step::{Role, Task};

impl<'a> Shuffle<'a> {
    /// Hands `send` all that was gathered, in pieces, each with its partition.
    pub fn send(self, send: &mut dyn FnMut(usize, Bytes) -> Result<()>) -> Result<()> {
        let mut cursors = self.take_sorted().open_for_reducers(&self.store)?;
        for partition in 0..self.reduce.partition_count {
            let mut records = cursors.seek(partition as u32)?.into_source();
            while let Some(piece) = records.pull()? {
                send(partition, piece)?;
            }
        }
        Ok(())
    }

    /// A shuffle that has gathered what mappers sent for the one partition of `reduce`.
    pub fn receive(
        context: &Context,
        job: &'a Job,
        reduce: &'a Reduce,
        sent: &mut dyn Source,
    ) -> Result<Self> {
        // Whatever the job combines, this only sorts.
        let budget = SortBudget::new(&context.budget, &Reduce::default());
        let mut shuffle = Self::new(context, job, reduce, budget);
        if let Some(Combine::Aggregate(_)) = reduce.combine {
            let partials = Reduce {
                records: Records::Frames,
                order: KeyOrder::Bytes,
                ..Reduce::default()
            };
            let keying = Keying::new(&partials, job.terminator);
            shuffle.sorter = Sorter::new(&shuffle.store, keying);
        }
        shuffle.is_folding = false;
        let task = Task::new(context, Role::Mapper, 0);
        let mut attempt = shuffle.sorter.attempt(&task, Place::whole(0))?;
        copy(sent, &mut attempt)?;
        attempt.commit(None)?;
        Ok(shuffle)
    }
}

//! The reduce phase: map output is partitioned and sorted, and each partition goes through the
//! reducer.

mod combine;
mod exchange;
mod shuffle;
#[cfg(test)]
mod tests;

use std::sync::Arc;

pub(crate) use shuffle::Shuffle;

use crate::aggregate::Aggregate;
use crate::error::{Error, Result};
use crate::sort::{KeyFields, KeyOrder, PARTITIONS_MAX, Partitioner, Records};
use crate::step::{Identity, Step};

/// The sort and the reduce phase of a job. The default is `LC_ALL=C sort -s -t TAB -k1,1`.
#[derive(Clone)]
pub struct Reduce {
    /// What each sorted partition goes through, even an empty one. What it writes is the output.
    pub step: Arc<dyn Step>,
    /// The form of what the mapper writes and the reducer reads.
    pub records: Records,
    /// The order within a partition.
    pub order: KeyOrder,
    /// How many partitions there are, from 1 to [`PARTITIONS_MAX`].
    pub partition_count: usize,
    /// Which records go to which.
    pub partitioner: Partitioner,
    /// What shrinks map output before the reducer gets it.
    pub combine: Option<Combine>,
}

/// A way to shrink map output.
#[derive(Clone)]
pub enum Combine {
    /// A step that each map task's output goes through, sorted, unless it is empty. What it writes
    /// is partitioned and sorted in its place. Its task has the mapper's number and spans.
    Task(Arc<dyn Step>),
    /// As in Hadoop: the same, but run on each partition that a map task has records for. What it
    /// writes is sorted, and stays in that partition.
    Partition(Arc<dyn Step>),
    /// Built-in functions. The reducer reads their results, one record for each key.
    Aggregate(Aggregate),
}

impl Default for Reduce {
    fn default() -> Self {
        Self {
            step: Arc::new(Identity),
            records: Records::Lines,
            order: KeyOrder::Fields(KeyFields::sort(&[], b'\t')),
            partition_count: 1,
            partitioner: Partitioner::SortKey,
            combine: None,
        }
    }
}

impl Reduce {
    pub(crate) fn validate(&self) -> Result<()> {
        let count = self.partition_count;
        let problem = match &self.partitioner {
            _ if !(1..=PARTITIONS_MAX).contains(&count) => {
                format!("the number of partitions must be from 1 to {PARTITIONS_MAX}")
            }
            Partitioner::CutPoints(cuts) if count > 1 && cuts.len() + 1 != count => {
                format!(
                    "{count} partitions need {} cut points, not {}",
                    count - 1,
                    cuts.len()
                )
            }
            Partitioner::CutPoints(cuts) if !cuts.is_sorted_by(|low, high| low < high) => {
                "the partitions' cut points must ascend".into()
            }
            _ => return Ok(()),
        };
        Err(Error::Invalid(problem))
    }
}

//! Finds the records of a batch, and gives each its key and its partition.

use std::sync::Arc;

use super::records::{RECORD_BYTES_MAX, Splitter, too_long};
use super::subject::Subject;
use super::table::{Index, Table};
use crate::error::Result;
use crate::reduce::Reduce;

/// More short records than this are sorted faster as several tables, which stay in the cache.
const ROWS_MAX: usize = 1 << 18;

/// Records as they are, in the job's order.
#[derive(Clone)]
pub(crate) struct Keying {
    reduce: Arc<Reduce>,
    splitter: Splitter,
    choice: Choice,
}

#[derive(Clone, Copy)]
enum Choice {
    None,
    Fixed(u32),
    Partitioner,
}

impl Keying {
    pub fn new(reduce: &Reduce, terminator: u8) -> Self {
        Self {
            reduce: Arc::new(reduce.clone()),
            splitter: Splitter::new(reduce.records, terminator),
            choice: match reduce.partition_count {
                1 => Choice::None,
                _ => Choice::Partitioner,
            },
        }
    }

    /// The same order, with no partitions.
    pub fn unpartitioned(&self) -> Self {
        Self {
            choice: Choice::None,
            ..self.clone()
        }
    }

    /// The same order, with every record in `partition`.
    pub fn within(&self, partition: u32) -> Self {
        let choice = match self.choice {
            Choice::None => Choice::None,
            _ => Choice::Fixed(partition),
        };
        Self {
            choice,
            ..self.clone()
        }
    }

    pub fn reduce(&self) -> &Reduce {
        &self.reduce
    }

    /// The partition of `subject`, whose normalised key is `key`, if there are several.
    #[inline]
    pub fn partition(&self, subject: &[u8], key: &[u8]) -> Option<u32> {
        let Reduce {
            partitioner,
            partition_count,
            ..
        } = &*self.reduce;
        match self.choice {
            Choice::None => None,
            Choice::Fixed(partition) => Some(partition),
            Choice::Partitioner => {
                Some(partitioner.partition(subject, key, *partition_count as u32))
            }
        }
    }

    /// Appends the normalised key of `subject`. Many long keys in one record are refused.
    #[inline]
    pub fn normalise(&self, subject: Subject<'_>, keys: &mut Vec<u8>) -> Result<()> {
        let start = keys.len();
        self.reduce.order.normalise(subject, keys);
        if keys.len() - start > RECORD_BYTES_MAX + (1 << 20) {
            return Err(too_long("the sort key of a record"));
        }
        Ok(())
    }

    /// The form of the records.
    pub fn splitter(&self) -> Splitter {
        self.splitter
    }

    /// Hands `sort` the tables for `batch`, which holds whole records, in order. Each takes about
    /// `index_bytes` of memory at most. Returns how many records were read.
    pub(super) fn tabulate(
        &self,
        mut batch: &[u8],
        index: &mut Index,
        index_bytes: usize,
        mut sort: impl FnMut(Table<'_>) -> Result<()>,
    ) -> Result<u64> {
        let order = &self.reduce.order;
        let is_in_place = order.is_in_place();
        let mut record_count = 0;
        while !batch.is_empty() {
            index.clear();
            while index.record_bytes() < batch.len()
                && index.cost_bytes() < index_bytes
                && index.len() < ROWS_MAX
            {
                let rest = &batch[index.record_bytes()..];
                let (record_bytes, subject_range) = self.splitter.first(rest)?;
                let subject_start = index.record_bytes() + subject_range.start;
                let subject = Subject::new(&rest[subject_range.start..], subject_range.len());
                let (key, partition) = if is_in_place {
                    let key = order.range_in(subject);
                    let partition = self.partition(&subject, &subject[key.clone()]);
                    (
                        subject_start + key.start..subject_start + key.end,
                        partition,
                    )
                } else {
                    let start = index.keys.len();
                    self.normalise(subject, &mut index.keys)?;
                    let partition = self.partition(&subject, &index.keys[start..]);
                    (start..index.keys.len(), partition)
                };
                index.push(record_bytes, key, partition);
            }
            sort(index.over(batch))?;
            record_count += index.len() as u64;
            batch = &batch[index.record_bytes()..];
        }
        Ok(record_count)
    }
}

//! How the sort's share of memory is divided.
//!
//! Working memory holds batches while mappers run, and the merge afterwards. The rest keeps runs.

use crate::reduce::{Combine, Reduce};
use crate::resources::Budget;

const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;

/// A whole chunk of an identity mapper and its last line. Gathering from more misses the cache.
const BATCH_BYTES_MAX: usize = 17 * MIB;

const INDEX_BYTES_MAX: usize = 64 * MIB;

/// The most that one merge has open, which keeps the offsets in a stretch within 32 bits.
pub(super) const OPEN_BYTES_MAX: usize = 512 * MIB;

/// What a lane has for merging, in stretches: a copy to sort with its entries, the blocks and the
/// output of two in flight, and one output in use.
const STRETCHES_PER_LANE: usize = 8;

/// Blocks are sized so that this many runs can be merged at once.
const RUNS_WANTED: usize = 1200;

#[derive(Clone, Copy, Debug)]
pub(crate) struct SortBudget {
    /// For runs. Those that come later go to disk.
    pub kept_bytes: u64,
    /// At least one for each slot, so that an attempt that waits for one waits only for a lane.
    pub batch_count: usize,
    /// For the records of a batch.
    pub batch_bytes: usize,
    /// For their keys and rows. A batch that needs more makes several runs.
    /// The built-in functions have it for a hash table.
    pub index_bytes: usize,
    /// The usual size of a run's blocks.
    pub block_bytes: usize,
    /// For the one block of each run that each merge keeps open.
    pub open_bytes: usize,
    /// How many blocks of each run the reducers can have open among them.
    pub open_count: usize,
    /// The most that a lane should merge at once.
    pub stretch_bytes: usize,
}

impl SortBudget {
    pub fn new(budget: &Budget, reduce: &Reduce) -> Self {
        let (share, lane_count) = (budget.sort_bytes as usize, budget.lane_count);
        let batch_count = budget.slot_count.max(lane_count) + 1;
        let small_job_bytes = (share * 3 / 4).min(12 * MIB * batch_count);
        let work_bytes = (share / 4).max(small_job_bytes);
        let work_bytes = work_bytes.min(OPEN_BYTES_MAX + INDEX_BYTES_MAX * batch_count);
        let (phase_bytes, record_thirds) = match reduce.combine {
            None => (work_bytes, 2),
            // There are no batches, and a hash table saves the more, the more keys it holds.
            Some(Combine::Aggregate(_)) => (work_bytes, 0),
            // Merges for the combiner go on while batches are in use.
            Some(_) => (work_bytes / 2, 2),
        };
        let each_bytes = (phase_bytes / batch_count).max(192 * KIB);
        let batch_bytes = (each_bytes / 3 * record_thirds).min(BATCH_BYTES_MAX);
        let open_bytes = (phase_bytes / 2).max(MIB);
        // Each reader of a partition keeps the blocks that it started in, for another attempt.
        let open_count = match reduce.partition_count {
            1 => 1,
            count => 2 * count.min(budget.slot_count),
        };
        let stretch_bytes = phase_bytes / 2 / (STRETCHES_PER_LANE * lane_count);
        Self {
            kept_bytes: (share - work_bytes) as u64,
            batch_count,
            batch_bytes,
            index_bytes: (each_bytes - batch_bytes).min(INDEX_BYTES_MAX),
            block_bytes: (open_bytes / open_count / RUNS_WANTED).clamp(8 * KIB, 64 * KIB),
            open_bytes,
            open_count,
            stretch_bytes: stretch_bytes.max(64 * KIB),
        }
    }
}

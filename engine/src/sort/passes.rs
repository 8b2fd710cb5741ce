//! Merges runs into fewer, until the rest can be open at once.
//!
//! Only neighbours are merged, which keeps ties in order, and no more of them than need be.

use std::sync::Arc;

use super::Store;
use super::budget::OPEN_BYTES_MAX;
use super::cursor::Cursors;
use super::intake::Sorted;
use super::run::Run;
use crate::error::Result;

/// More runs than this cost more in searching than another pass does.
const RUNS_MAX: usize = 4096;

impl Sorted {
    /// Cursors at the start of the records, for the reducers.
    pub fn open_for_reducers(self, store: &Arc<Store>) -> Result<Cursors> {
        self.open(store, store.budget.open_bytes, store.budget.open_count)
    }

    /// The same for a combiner, of which each slot may have one.
    pub fn open_for_combiner(self, store: &Arc<Store>) -> Result<Cursors> {
        self.open(
            store,
            store.budget.open_bytes / store.context.budget.slot_count,
            2,
        )
    }

    /// Leaves so few runs that `open_count` blocks of each fit in `open_bytes`.
    fn open(self, store: &Arc<Store>, open_bytes: usize, open_count: usize) -> Result<Cursors> {
        let [pass_bytes, final_bytes] =
            [1, open_count].map(|count| (open_bytes / count).min(OPEN_BYTES_MAX));
        // Any three runs fit: no merging makes a long record shorter.
        let weight = |run: &Run| {
            run.open_bytes
                .clamp(final_bytes / RUNS_MAX, final_bytes / 3)
        };
        let mut runs = self.runs;
        loop {
            let mut total_bytes: usize = runs.iter().map(weight).sum();
            if total_bytes <= final_bytes {
                return Cursors::new(store, runs);
            }
            let mut unmerged = std::mem::take(&mut runs).into_iter().peekable();
            while total_bytes > final_bytes && unmerged.len() > 1 {
                let (mut group, mut group_bytes, mut heaviest_bytes) = (Vec::new(), 0, 0);
                while total_bytes - group_bytes + 2 * heaviest_bytes > final_bytes
                    && group.len() < RUNS_MAX
                    && let Some(run) =
                        unmerged.next_if(|run| group_bytes + weight(run) <= pass_bytes)
                {
                    group_bytes += weight(&run);
                    heaviest_bytes = heaviest_bytes.max(weight(&run));
                    group.push(run);
                }
                let merged = Cursors::new(store, group)?.into_run()?;
                total_bytes = total_bytes - group_bytes + weight(&merged);
                runs.push(merged);
            }
            runs.extend(unmerged);
        }
    }
}

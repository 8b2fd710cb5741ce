//! Places in runs, and the planning of a merge from there.
//!
//! Blocks are opened in the order of their fences. A stretch opens some, and ends at the next fence:
//! whatever ranks below that lies in the blocks that it opened, or in those that were open already,
//! one for each run. Planning reads no records, so it keeps any number of lanes busy.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;
use std::sync::Arc;

use pipemill_codecs::Bytes;

use super::Store;
use super::run::{Block, Fence, Fences, Run};
use super::stretch::{Bound, Stretch};
use crate::error::Result;

/// A stretch is sorted fastest while it fits a core's own cache.
const STRETCH_BYTES_MIN: usize = 1 << 20;

/// A stretch searches a block of every run, which this much from each repays.
const STRETCH_BYTES_PER_RUN: usize = 8 << 10;

#[derive(Clone)]
struct Cursor {
    fences: Fences,
    /// The block before `next`, unless it is known to be used up.
    open: Option<Arc<Block>>,
    next: Option<Fence>,
}

impl Cursor {
    /// Opens the next block.
    fn advance(&mut self) -> Result<()> {
        self.open = self
            .next
            .as_ref()
            .map(|fence| self.fences.block(fence).into());
        self.next = self.fences.next()?;
        Ok(())
    }

    /// The next fence, if it comes before partition `end`.
    fn next_before(&self, end: u32) -> Option<&Fence> {
        self.next.as_ref().filter(|fence| fence.partition < end)
    }
}

/// A place in each of some runs, at the start of some partitions.
#[derive(Clone)]
pub(crate) struct Cursors {
    pub(super) store: Arc<Store>,
    cursors: Vec<Cursor>,
    partitions: Range<u32>,
}

impl Cursors {
    /// For all the partitions of `runs`.
    pub(super) fn new(store: &Arc<Store>, runs: impl IntoIterator<Item = Run>) -> Result<Self> {
        let start = |mut fences: Fences| {
            Ok(Cursor {
                next: fences.next()?,
                open: None,
                fences,
            })
        };
        Ok(Self {
            store: Arc::clone(store),
            cursors: runs
                .into_iter()
                .map(Fences::new)
                .map(start)
                .collect::<Result<_>>()?,
            partitions: 0..u32::MAX,
        })
    }

    /// Moves on to `partition`, and returns cursors for it alone.
    pub fn seek(&mut self, partition: u32) -> Result<Self> {
        for cursor in &mut self.cursors {
            while cursor.next_before(partition).is_some() {
                cursor.advance()?;
            }
        }
        self.partitions.start = partition;
        Ok(Self {
            partitions: partition..partition + 1,
            ..self.clone()
        })
    }

    /// Whether these partitions have no records.
    pub fn is_empty(&self) -> Result<bool> {
        let mut plan = self.clone().plan();
        while let Some(stretch) = plan.next(0)? {
            if !stretch.slices()?.is_empty() {
                return Ok(false);
            }
        }
        Ok(true)
    }

    pub(super) fn plan(self) -> Plan {
        let wanted_bytes = (self.cursors.len() * STRETCH_BYTES_PER_RUN).max(STRETCH_BYTES_MIN);
        let mut plan = Plan {
            stretch_bytes: wanted_bytes.min(self.store.budget.stretch_bytes),
            cursors: self.cursors,
            fences: BinaryHeap::new(),
            start: Some(Bound::before(self.partitions.start)),
            end_partition: self.partitions.end,
        };
        (0..plan.cursors.len()).for_each(|run| plan.queue(run));
        plan
    }
}

/// The stretches of one merge.
pub(super) struct Plan {
    /// How many bytes of blocks a stretch should open.
    pub stretch_bytes: usize,
    cursors: Vec<Cursor>,
    /// Each run's next fence.
    fences: BinaryHeap<Reverse<(u32, Bytes, usize)>>,
    /// `None` after the last stretch.
    start: Option<Bound>,
    end_partition: u32,
}

impl Plan {
    fn queue(&mut self, run: usize) {
        if let Some(fence) = self.cursors[run].next_before(self.end_partition) {
            self.fences
                .push(Reverse((fence.partition, fence.key.clone(), run)));
        }
    }

    /// The next stretch, which opens blocks until they hold more than `bytes`.
    pub fn next(&mut self, bytes: usize) -> Result<Option<Stretch>> {
        let Some(start) = self.start.take() else {
            return Ok(None);
        };
        let open = self.cursors.iter().enumerate();
        let open = open.filter_map(|(run, cursor)| Some((run, cursor.open.clone()?)));
        let (mut blocks, mut opened_bytes): (Vec<_>, _) = (open.collect(), 0);
        let inherited_count = blocks.len();
        while opened_bytes <= bytes
            && let Some(Reverse((_, _, run))) = self.fences.pop()
        {
            let cursor = &mut self.cursors[run];
            opened_bytes += cursor.next.as_ref().map_or(0, |fence| fence.block_bytes);
            cursor.advance()?;
            blocks.extend(cursor.open.clone().map(|block| (run, block)));
            self.queue(run);
        }
        if let Some(Reverse((partition, key, run))) = self.fences.peek().cloned() {
            self.cursors[run].open = None;
            self.start = Some(Bound {
                partition,
                key,
                run: Some(run),
            });
        }
        let end = self
            .start
            .clone()
            .unwrap_or(Bound::before(self.end_partition));
        Ok(Some(Stretch {
            blocks,
            inherited_count,
            start,
            end,
        }))
    }
}

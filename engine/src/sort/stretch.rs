//! The records of all runs between two ranks: what one lane merges at a time.
//!
//! They are laid end to end in order of run and sorted again. That is stable, stays in the cache,
//! and unlike a tournament costs no more for a thousand runs than for ten.

use std::ops::Range;
use std::sync::Arc;

use pipemill_codecs::Bytes;

use super::radix::Radix;
use super::run::Block;
use super::table::{Index, Table};
use crate::error::Result;

/// A cut through all the runs.
#[derive(Clone)]
pub struct Bound {
    pub partition: u32,
    pub key: Bytes,
    /// The run whose fence this is. Records that tie with it fall before it if their run is
    /// earlier, and in its own run if their block is.
    pub run: Option<usize>,
}

impl Bound {
    pub fn before(partition: u32) -> Self {
        Self {
            partition,
            key: Bytes::new(),
            run: None,
        }
    }

    /// The first of `rows` that falls after the cut, in a block of another run than its own.
    fn search(&self, table: &Table<'_>, run: usize, mut rows: Range<usize>) -> usize {
        let bound = ((self.partition, &self.key[..]), self.run);
        while !rows.is_empty() {
            let middle = rows.start.midpoint(rows.end);
            if (table.rank(middle), Some(run)) < bound {
                rows.start = middle + 1;
            } else {
                rows.end = middle;
            }
        }
        rows.start
    }
}

pub struct Stretch {
    /// With their runs. Those of one run are in order.
    pub blocks: Vec<(usize, Arc<Block>)>,
    /// How many of the blocks an earlier stretch opened. They come first.
    pub inherited_count: usize,
    pub start: Bound,
    pub end: Bound,
}

/// Some rows of a block, at least one.
pub struct Slice<'a> {
    run: usize,
    block: &'a Bytes,
    table: Table<'a>,
    rows: Range<usize>,
}

impl Slice<'_> {
    pub fn records(&self) -> &[u8] {
        self.table.records(self.rows.clone())
    }

    /// The same, with no copy made.
    pub fn shared_records(&self) -> Bytes {
        self.block.slice_ref(self.records())
    }

    /// Whether `later` can follow with no merging.
    pub fn precedes(&self, later: &Self) -> bool {
        self.table.rank(self.rows.end - 1) <= later.table.rank(later.rows.start)
    }
}

impl Stretch {
    /// Its records, in order of run.
    pub fn slices(&self) -> Result<Vec<Slice<'_>>> {
        // The next stretch is under way in another lane, and is about to need these too.
        for (_, block) in &self.blocks[self.inherited_count..] {
            block.load()?;
        }
        let mut slices = Vec::with_capacity(self.blocks.len());
        for (position, &(run, ref block)) in self.blocks.iter().enumerate() {
            let block = block.load()?;
            let table = Table::of_block(block);
            let mut rows = 0..table.len();
            if position < self.inherited_count {
                rows.start = self.start.search(&table, run, rows.clone());
            }
            if self.end.run != Some(run) {
                rows.end = self.end.search(&table, run, rows.clone());
            }
            if !rows.is_empty() {
                slices.push(Slice {
                    run,
                    block,
                    table,
                    rows,
                });
            }
        }
        slices.sort_by_key(|slice| slice.run);
        Ok(slices)
    }
}

/// A lane's memory for merging.
#[derive(Default)]
pub struct Merger {
    records: Vec<u8>,
    index: Index,
    radix: Radix,
}

impl Merger {
    /// One table of all the `slices`, and its order.
    pub fn merge(&mut self, slices: &[Slice<'_>]) -> (Table<'_>, &[u64]) {
        self.records.clear();
        self.index.clear();
        for slice in slices {
            self.index
                .copy(&slice.table, slice.rows.clone(), &mut self.records);
        }
        let table = self.index.over(&self.records);
        (table, self.radix.sort(&table))
    }
}

//! A run: sorted records, stored as segments, and read back a block at a time.

use std::io;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use pipemill_codecs::{Bytes, lz4_block};

use super::Store;
use super::segment::{FENCE_HEADER_BYTES, Segment};
use crate::error::Result;
use crate::spool::Spool;

pub struct Run {
    spool: Spool,
    /// Where each segment's fences are. The next segment starts after them.
    fences: Vec<Range<u64>>,
    /// The most that a merge holds of this run at once. Ordinary blocks in memory are free.
    pub open_bytes: usize,
    pub record_count: u64,
    pub record_bytes: u64,
    /// What `open_bytes` would be with all of it on disk.
    widest_bytes: usize,
}

impl Run {
    pub fn new(store: &Store) -> Self {
        Self {
            spool: Spool::new(&store.space),
            fences: Vec::new(),
            open_bytes: 0,
            record_count: 0,
            record_bytes: 0,
            widest_bytes: 0,
        }
    }

    pub fn append(&mut self, segment: Segment) -> Result<()> {
        let unkept = self.spool.try_keep(segment.bytes).err();
        if unkept.is_some() || segment.has_long_record {
            self.open_bytes = self.open_bytes.max(segment.open_bytes);
        }
        unkept.map_or(Ok(()), |bytes| self.spool.keep(bytes))?;
        let end = self.spool.length_bytes();
        self.fences.push(end - segment.fences_bytes as u64..end);
        self.record_count += segment.record_count as u64;
        self.record_bytes += segment.record_bytes as u64;
        self.widest_bytes = self.widest_bytes.max(segment.open_bytes);
        Ok(())
    }

    pub fn segment_count(&self) -> usize {
        self.fences.len()
    }

    /// Segments that make the same run again. The first counts all the records.
    pub fn segments(&self) -> impl Iterator<Item = Result<Segment>> {
        let starts = std::iter::once(0).chain(self.fences.iter().map(|fences| fences.end));
        starts.zip(&self.fences).map(|(start, fences)| {
            Ok(Segment {
                bytes: self.spool.read(start..fences.end)?,
                fences_bytes: (fences.end - fences.start) as usize,
                record_bytes: if start == 0 {
                    self.record_bytes as usize
                } else {
                    0
                },
                open_bytes: self.widest_bytes,
                has_long_record: self.open_bytes > 0,
                record_count: if start == 0 {
                    self.record_count as usize
                } else {
                    0
                },
            })
        })
    }
}

/// Where a block is, and a rank that parts it from the blocks before it.
#[derive(Clone)]
pub struct Fence {
    pub partition: u32,
    pub key: Bytes,
    stored: Range<u64>,
    /// The block's length, unpacked.
    pub block_bytes: usize,
}

/// Reads the fences of a run, in order.
#[derive(Clone)]
pub struct Fences {
    run: Arc<Run>,
    next_segment: usize,
    unread: Bytes,
    next_offset: u64,
}

impl Fences {
    pub fn new(run: Run) -> Self {
        Self {
            run: run.into(),
            next_segment: 0,
            unread: Bytes::new(),
            next_offset: 0,
        }
    }

    pub fn next(&mut self) -> Result<Option<Fence>> {
        if self.unread.is_empty() {
            let (begun, later) = self.run.fences.split_at(self.next_segment);
            let Some(fences) = later.first() else {
                return Ok(None);
            };
            self.unread = self.run.spool.read(fences.clone())?;
            self.next_offset = begun.last().map_or(0, |fences| fences.end);
            self.next_segment += 1;
        }
        let header = self.unread.split_to(FENCE_HEADER_BYTES);
        let [stored_bytes, block_bytes, partition, key_bytes] =
            std::array::from_fn(|at| u32::from_ne_bytes(header.as_chunks().0[at]));
        let start = self.next_offset;
        self.next_offset += u64::from(stored_bytes);
        Ok(Some(Fence {
            partition,
            key: self.unread.split_to(key_bytes as usize),
            stored: start..self.next_offset,
            block_bytes: block_bytes as usize,
        }))
    }

    /// The block behind one of this run's fences.
    pub fn block(&self, fence: &Fence) -> Block {
        Block {
            run: Arc::clone(&self.run),
            stored: fence.stored.clone(),
            block_bytes: fence.block_bytes,
            loaded: OnceLock::new(),
        }
    }
}

/// A block, loaded by the first lane that needs it.
pub struct Block {
    run: Arc<Run>,
    stored: Range<u64>,
    block_bytes: usize,
    loaded: OnceLock<Bytes>,
}

impl Block {
    pub fn load(&self) -> Result<&Bytes> {
        if let Some(bytes) = self.loaded.get() {
            return Ok(bytes);
        }
        let mut bytes = self.run.spool.read(self.stored.clone())?;
        if bytes.len() < self.block_bytes {
            let damaged = || {
                self.run
                    .spool
                    .space()
                    .error(io::Error::other("it came back damaged"))
            };
            let unpacked = lz4_block::decompress(&bytes, self.block_bytes);
            bytes = unpacked.ok_or_else(damaged)?.into();
        }
        Ok(self.loaded.get_or_init(|| bytes))
    }
}

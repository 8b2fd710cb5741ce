//! Writes sorted records as segments: about a buffer of blocks, and then a fence for each block.
//!
//! A fence is four native 32-bit numbers (the block's length as stored and unpacked, a partition
//! and the length of a key) and the key. No record of the block ranks below the partition and key,
//! and no earlier record of the run above them. So a merge can be planned from fences alone.
//!
//! Segments, with their keys, are part of a resumed job's state: see [`crate::resume`].

use std::sync::atomic::Ordering::Relaxed;

use pipemill_codecs::{BUFFER_BYTES, Buffer, Bytes, lz4_block};

use super::Store;
use super::radix::shared_bytes;
use super::table::{Index, Table};
use crate::error::Result;

pub const FENCE_HEADER_BYTES: usize = 16;

/// How many blocks are stored as they are after one that LZ4 did not shrink by a third.
const BLOCKS_UNTRIED: u32 = 63;

/// Any start of its key can stand before a run. This much keeps runs that do not overlap apart.
const FIRST_KEY_BYTES_MAX: usize = 1 << 10;

pub struct Segment {
    pub bytes: Bytes,
    pub fences_bytes: usize,
    /// What a merge holds while it is in this segment: the fences and the largest block.
    pub open_bytes: usize,
    /// Whether a record has made a block far larger than usual.
    pub has_long_record: bool,
    pub record_count: usize,
    pub record_bytes: usize,
}

/// Hands `emit` the segments that hold the rows of `table` in `order`. Unless it `starts_run`,
/// they follow others whose keys are not known.
pub fn write_segments(
    store: &Store,
    (table, order): (&Table<'_>, &[u64]),
    starts_run: bool,
    mut emit: impl FnMut(Segment) -> Result<()>,
) -> Result<()> {
    let block_bytes = store.budget.block_bytes;
    // First blocks vary in size, by the golden ratio. Otherwise the fences of like runs would come
    // in crowds, with too many records between them for one stretch.
    let phase = store
        .table_count
        .fetch_add(1, Relaxed)
        .wrapping_mul(0x9E37_79B9);
    let mut room_bytes = (block_bytes * phase as usize) >> 32;
    let mut writer = Writer::default();
    let (mut first, mut before_first, mut previous) = (0, None, None);
    for row in table.visit(order) {
        let row_bytes = table.stored_bytes(row);
        if row_bytes > room_bytes && writer.index.len() > 0 {
            writer.end_block(store, fence(table, before_first, first, starts_run));
            room_bytes = block_bytes;
            let next_bytes = row_bytes.max(block_bytes) * 3 / 2;
            if writer.blocks.len() + writer.fences.len() + next_bytes > BUFFER_BYTES {
                emit(writer.end_segment())?;
            }
        }
        if writer.index.len() == 0 {
            (first, before_first) = (row, previous);
        }
        writer.index.copy(table, row..row + 1, &mut writer.blocks);
        (previous, room_bytes) = (Some(row), room_bytes.saturating_sub(row_bytes));
    }
    if writer.index.len() > 0 {
        writer.end_block(store, fence(table, before_first, first, starts_run));
        emit(writer.end_segment())?;
    }
    Ok(())
}

/// The rank of `first`, with no more of its key than sets it apart from the row before it.
fn fence<'a>(
    table: &Table<'a>,
    before: Option<usize>,
    first: usize,
    starts_run: bool,
) -> (u32, &'a [u8]) {
    let (partition, key) = table.rank(first);
    let needed_bytes = match before {
        Some(row) => shared_bytes(table.key(row), key) + 1,
        None if starts_run => FIRST_KEY_BYTES_MAX,
        None => key.len(),
    };
    (partition, &key[..needed_bytes.min(key.len())])
}

#[derive(Default)]
struct Writer {
    /// The segment's finished blocks, and the records of the open one.
    blocks: Buffer,
    index: Index,
    fences: Vec<u8>,
    packed: Vec<u8>,
    untried_count: u32,
    largest_bytes: usize,
    has_long_record: bool,
    record_count: usize,
    record_bytes: usize,
}

impl Writer {
    fn end_block(&mut self, store: &Store, (partition, key): (u32, &[u8])) {
        let start = self.blocks.len() - self.index.record_bytes();
        self.record_count += self.index.len();
        self.record_bytes += self.index.record_bytes();
        self.index.seal(&mut self.blocks);
        let block_bytes = self.blocks.len() - start;
        self.largest_bytes = self.largest_bytes.max(block_bytes);
        self.has_long_record |= block_bytes > 2 * store.budget.block_bytes;
        if !store.space.has_room(self.blocks.len().max(BUFFER_BYTES)) {
            self.pack(start);
        }
        let header = [
            self.blocks.len() - start,
            block_bytes,
            partition as usize,
            key.len(),
        ];
        let header = header.map(|number| (number as u32).to_ne_bytes());
        self.fences.extend_from_slice(header.as_flattened());
        self.fences.extend_from_slice(key);
    }

    /// Compresses the block at `start`, which is bound for the disk, if that pays.
    fn pack(&mut self, start: usize) {
        if self.untried_count > 0 {
            self.untried_count -= 1;
            return;
        }
        self.packed.clear();
        lz4_block::compress(&self.blocks[start..], &mut self.packed);
        if self.packed.len() < (self.blocks.len() - start) * 2 / 3 {
            self.blocks.truncate(start);
            self.blocks.extend_from_slice(&self.packed);
        } else {
            self.untried_count = BLOCKS_UNTRIED;
        }
    }

    fn end_segment(&mut self) -> Segment {
        let (mut bytes, fences_bytes) = (std::mem::take(&mut self.blocks), self.fences.len());
        bytes.append(&mut self.fences);
        // The store counts the length of what it keeps, so little may be pinned beyond that.
        let is_nearly_full = bytes.len() >= bytes.capacity() / 8 * 7;
        Segment {
            bytes: match is_nearly_full || bytes.len() > BUFFER_BYTES {
                true => Bytes::from_owner(bytes),
                false => Bytes::copy_from_slice(&bytes),
            },
            fences_bytes,
            open_bytes: fences_bytes + std::mem::take(&mut self.largest_bytes),
            has_long_record: std::mem::take(&mut self.has_long_record),
            record_count: std::mem::take(&mut self.record_count),
            record_bytes: std::mem::take(&mut self.record_bytes),
        }
    }
}

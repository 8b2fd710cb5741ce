//! Decodes blocks before it is known where they start.
//!
//! Every block marker ahead gets an attempt, which sees the input up to the marker after it. Only
//! the chain of blocks, each starting where the last one ended, says which results are used. So a
//! marker that occurs by chance costs at most one attempt on bytes that no other reads, and a
//! second attempt at the block that it cut short.

use std::collections::VecDeque;
use std::io;

use bytes::Bytes;

use super::decode::{BlockContent, BlockDecoder, BlockError};
use super::{Coders, markers};
use crate::backlog::with_joined;
use crate::decoder::Input;
use crate::workers::IN_FLIGHT_PER_LANE;
use crate::{BUFFER_BYTES, InOrder, Scratch, Source, Workers};

/// Above what 900,000 symbols of the longest code take, with their tables.
const SPAN_BYTES_MAX: u64 = 3 << 20;
const SCAN_BYTES: usize = 64 << 10;
/// Tiny blocks, as in a log that was appended to line by line, share a task up to these limits.
const BATCH_BYTES: u64 = 64 << 10;
const BATCH_BLOCKS_MAX: u64 = 64;
/// What stays unreleased: enough for a header before a marker, or a trailer before the end.
pub(super) const LOOK_BACK_BYTES: u64 = 11;

/// A task expands this many pieces of its block, and leaves any more until they are wanted.
const PIECES_MAX: usize = 2;

/// A lane has a decoder and its joined input. Each task, and the block being read, holds its
/// pieces and a third buffer, of input or of what is still to be expanded.
pub(super) const LANE_BYTES: usize =
    BlockDecoder::MEMORY_BYTES + (1 + (IN_FLIGHT_PER_LANE + 1) * (PIECES_MAX + 1)) * BUFFER_BYTES;

/// A block that matched its checksum.
pub(super) struct Block {
    pub end_bits: u64,
    pub crc: u32,
    pub level_min: u32,
    /// The content, or the start of it.
    pub pieces: Vec<Bytes>,
    pub rest: Option<BlockContent>,
}

impl Block {
    /// The size of `pieces`.
    pub fn raw_bytes(&self) -> u64 {
        self.pieces.iter().map(|piece| piece.len() as u64).sum()
    }
}

type Outcome = io::Result<Result<Block, BlockError>>;

pub(super) struct ReadAhead {
    workers: Workers,
    tasks: InOrder<Vec<Outcome>>,
    /// What is left of the oldest task's results.
    outcomes: VecDeque<Outcome>,
    /// How many attempts go in a task, judging by the last block.
    batch_count: u64,
    /// For each attempt, its marker's offset in bits and the end of its input in bytes.
    queued: VecDeque<(u64, u64)>,
    /// The markers after those, up to `scanned_bytes`.
    found: VecDeque<u64>,
    scanned_bytes: u64,
}

impl ReadAhead {
    pub fn new(workers: &Workers) -> Self {
        Self {
            workers: workers.clone(),
            tasks: InOrder::new(workers),
            outcomes: VecDeque::new(),
            batch_count: 1,
            queued: VecDeque::new(),
            found: VecDeque::new(),
            scanned_bytes: 0,
        }
    }

    /// The first marker from `from_bits` on. The input before it is released.
    pub fn next_marker(&mut self, input: &mut Input, from_bits: u64) -> io::Result<Option<u64>> {
        loop {
            self.forget_before(from_bits);
            let queued = self.queued.front().map(|&(marker_bits, _)| marker_bits);
            let marker_bits = queued.or(self.found.front().copied());
            let needed_bytes = marker_bits.map_or(self.scanned_bytes, |bits| bits / 8);
            input.release(needed_bytes.saturating_sub(LOOK_BACK_BYTES));
            if marker_bits.is_some() || !self.scan(input)? {
                return Ok(marker_bits);
            }
        }
    }

    /// Decodes the block at `marker_bits`, which must hold a marker and never go back.
    pub fn decode(&mut self, input: &mut Input, marker_bits: u64) -> Outcome {
        self.next_marker(input, marker_bits)?;
        self.fill_queue(input)?;
        let start_bytes = marker_bits / 8;
        let (mut outcome, mut span_bytes) = (Err(BlockError::Truncated), SCAN_BYTES as u64);
        match self.queued.pop_front_if(|task| task.0 == marker_bits) {
            Some((_, end_bytes)) => {
                outcome = self.next_outcome()?;
                span_bytes = end_bytes - start_bytes;
            }
            None => span_bytes = span_bytes.max(self.scanned_bytes - start_bytes),
        }
        // Growing by a factor keeps the copying in proportion to the block.
        while matches!(outcome, Err(BlockError::Truncated)) {
            span_bytes = (span_bytes * 4).min(SPAN_BYTES_MAX);
            let pieces = input.slice(start_bytes..start_bytes + span_bytes)?;
            outcome = (self.workers).run(|scratch| decode(&pieces, marker_bits, scratch))?;
            if !input.reaches(start_bytes + span_bytes + 1)? {
                break;
            }
            if span_bytes == SPAN_BYTES_MAX && matches!(outcome, Err(BlockError::Truncated)) {
                outcome = Err(BlockError::Damaged("the block has no end"));
            }
        }
        if let Ok(block) = &outcome {
            self.batch_count = (BATCH_BYTES / (block.raw_bytes() + 1)).clamp(1, BATCH_BLOCKS_MAX);
        }
        Ok(outcome)
    }

    fn next_outcome(&mut self) -> Outcome {
        if self.outcomes.is_empty() {
            self.outcomes.extend(self.tasks.pop().into_iter().flatten());
        }
        self.outcomes.pop_front().expect("one for each attempt")
    }

    fn forget_before(&mut self, offset_bits: u64) {
        while (self.queued.pop_front_if(|task| task.0 < offset_bits)).is_some() {
            drop(self.next_outcome());
        }
        while self.found.pop_front_if(|at| *at < offset_bits).is_some() {}
        self.scanned_bytes = self.scanned_bytes.max(offset_bits / 8);
    }

    /// Looks at the next stretch of input, and says whether there was any.
    fn scan(&mut self, input: &mut Input) -> io::Result<bool> {
        let start_bytes = self.scanned_bytes;
        let bytes = input.peek(start_bytes, SCAN_BYTES + markers::OVERHANG_BYTES)?;
        markers::find(&bytes, |at_bits| {
            if at_bits < 8 * SCAN_BYTES {
                self.found.push_back(8 * start_bytes + at_bits as u64);
            }
        });
        self.scanned_bytes += bytes.len().min(SCAN_BYTES) as u64;
        Ok(!bytes.is_empty())
    }

    fn fill_queue(&mut self, input: &mut Input) -> io::Result<()> {
        while !self.tasks.is_full() {
            let (mut batch, mut length_bytes) = (Vec::new(), 0);
            while (batch.len() as u64) < self.batch_count
                && length_bytes < BATCH_BYTES
                && let Some((marker_bits, end_bytes)) = self.next_span(input)?
            {
                batch.push((marker_bits, input.slice(marker_bits / 8..end_bytes)?));
                length_bytes += end_bytes - marker_bits / 8;
                self.queued.push_back((marker_bits, end_bytes));
            }
            if batch.is_empty() {
                break;
            }
            self.tasks.push(|scratch| decode_batch(batch, scratch));
        }
        Ok(())
    }

    /// Takes the next marker, and finds where its input ends. It stops at a gap too long to be a
    /// block, so that junk is never buffered, and leaves a block with no other in sight to the
    /// caller's thread.
    fn next_span(&mut self, input: &mut Input) -> io::Result<Option<(u64, u64)>> {
        let Some(&marker_bits) = self.found.front() else {
            return Ok(None);
        };
        let limit_bytes = marker_bits / 8 + SPAN_BYTES_MAX;
        while self.found.len() < 2 && self.scanned_bytes < limit_bytes && self.scan(input)? {}
        let end_bytes = match self.found.get(1) {
            Some(next_bits) => next_bits.div_ceil(8),
            None if self.queued.is_empty() => return Ok(None),
            None => self.scanned_bytes,
        };
        self.found.pop_front();
        Ok(Some((marker_bits, end_bytes)))
    }
}

/// Once the blocks turn out large, the rest are left to a second attempt, to bound the memory.
fn decode_batch(batch: Vec<(u64, Vec<Bytes>)>, scratch: &mut Scratch) -> Vec<Outcome> {
    let mut raw_bytes = 0;
    let attempt = |(marker_bits, pieces): (u64, Vec<Bytes>)| {
        if raw_bytes > 4 * BATCH_BYTES {
            return Ok(Err(BlockError::Truncated));
        }
        let outcome = decode(&pieces, marker_bits, scratch)?;
        raw_bytes += outcome.as_ref().map_or(0, Block::raw_bytes);
        Ok(outcome)
    };
    batch.into_iter().map(attempt).collect()
}

/// `pieces` start with the byte that holds the first bit of the marker.
fn decode(pieces: &[Bytes], marker_bits: u64, scratch: &mut Scratch) -> Outcome {
    let decoded = with_joined(pieces, scratch, |bytes, scratch| {
        scratch
            .get::<Coders>()
            .decoder()
            .decode(bytes, marker_bits % 8)
    });
    let mut decoded = match decoded {
        Ok(decoded) => decoded,
        Err(error) => return Ok(Err(error)),
    };
    let mut pieces = Vec::new();
    while pieces.len() < PIECES_MAX
        && let Some(piece) = decoded.content.pull()?
    {
        pieces.push(piece);
    }
    let has_more = pieces.len() == PIECES_MAX && decoded.content.may_have_more();
    Ok(Ok(Block {
        end_bits: marker_bits / 8 * 8 + decoded.end_bits,
        crc: decoded.crc,
        level_min: decoded.level_min,
        pieces,
        rest: has_more.then_some(decoded.content),
    }))
}

//! Follows the chain of streams and blocks through a file, checking what ties them together.

use std::collections::VecDeque;
use std::io;

use bytes::Bytes;

use super::decode::{BlockContent, BlockError};
use super::read_ahead::{Block, LOOK_BACK_BYTES, ReadAhead};
use super::salvage::WholeLines;
use super::{BLOCK_MARKER, END_MARKER, HEADER_BYTES, MAGIC, MARKER_BITS};
use super::{add_to_stream_crc, header_level, markers};
use crate::decoder::{Failure, Input, Reader};
use crate::{DecodeCause, DecodeNote, Source, Workers};

const HEADER_BITS: u64 = 8 * HEADER_BYTES as u64;
const TRAILER_BITS: u64 = MARKER_BITS + 32;
/// A trailer, its padding and a header. No block is this short.
const SEAM_BITS_MAX: u64 = TRAILER_BITS + 7 + HEADER_BITS;

#[derive(Clone, Copy, PartialEq)]
enum Place {
    BetweenStreams,
    /// The checksum so far is unknown once salvage has skipped something.
    InStream {
        level: u32,
        crc: Option<u32>,
    },
    End,
}

pub(super) struct Streams {
    workers: Workers,
    blocks: ReadAhead,
    place: Place,
    /// Where the next header, block or trailer starts.
    offset_bits: u64,
    /// Where the block starts that the last piece came from.
    pub block_bits: u64,
    ready: VecDeque<Bytes>,
    /// What the last block holds beyond `ready`.
    rest: Option<BlockContent>,
    /// Present when salvaging.
    lines: Option<WholeLines>,
}

impl Streams {
    pub fn new(salvage: bool, workers: &Workers) -> Self {
        Self {
            workers: workers.clone(),
            blocks: ReadAhead::new(workers),
            place: Place::BetweenStreams,
            offset_bits: 0,
            block_bits: 0,
            ready: VecDeque::new(),
            rest: None,
            lines: salvage.then(WholeLines::default),
        }
    }

    fn header(&mut self, input: &mut Input, notes: &mut Vec<DecodeNote>) -> Result<(), Failure> {
        let offset_bytes = self.offset_bits / 8;
        input.release(offset_bytes.saturating_sub(LOOK_BACK_BYTES));
        let head = input.peek(offset_bytes, HEADER_BYTES)?;
        if let Some(level) = header_level(&head) {
            self.offset_bits += HEADER_BITS;
            self.place = Place::InStream {
                level,
                crc: Some(0),
            };
            return Ok(());
        }
        if offset_bytes == 0 || !head.is_empty() {
            if MAGIC.starts_with(&head) {
                return Err(input.truncated());
            }
            match self.blocks.next_marker(input, self.offset_bits)? {
                Some(marker_bits) if marker_bits == self.offset_bits + HEADER_BITS => {
                    return Err(DecodeCause::BAD_HEADER.at(offset_bytes));
                }
                Some(_) => return Err(DecodeCause::JUNK_BEFORE_DATA.at(offset_bytes)),
                None if offset_bytes == 0 => return Err(DecodeCause::WrongFormat.at(0)),
                None if ends_with_trailer(input, offset_bytes)? => {
                    return Err(DecodeCause::BAD_HEADER.at(offset_bytes));
                }
                None => notes.push(DecodeNote::TrailingJunk { offset_bytes }),
            }
        }
        self.end();
        Ok(())
    }

    fn block_or_trailer(
        &mut self,
        input: &mut Input,
        level: u32,
        crc: Option<u32>,
    ) -> Result<(), Failure> {
        let start_bits = self.offset_bits;
        let damaged = |what| Err(DecodeCause::Damaged(what).at(start_bits / 8));
        match read_bits(input, start_bits, MARKER_BITS)? {
            Some(BLOCK_MARKER) => match self.blocks.decode(input, start_bits)? {
                Ok(block) if block.level_min > level => {
                    damaged("the block is larger than its stream's level allows")
                }
                Ok(block) => {
                    let crc = crc.map(|crc| add_to_stream_crc(crc, block.crc));
                    self.accept(start_bits, block, Place::InStream { level, crc });
                    Ok(())
                }
                Err(BlockError::Truncated) => Err(input.truncated()),
                Err(BlockError::Damaged(what)) => damaged(what),
            },
            Some(END_MARKER) => {
                let recorded = read_bits(input, start_bits + MARKER_BITS, 32)?;
                let recorded = recorded.ok_or_else(|| input.truncated())?;
                if crc.is_some_and(|crc| u64::from(crc) != recorded) {
                    return damaged("the stream's checksum does not match its blocks");
                }
                self.lines.iter_mut().for_each(WholeLines::stream_ended);
                self.offset_bits = (start_bits + TRAILER_BITS).next_multiple_of(8);
                self.place = Place::BetweenStreams;
                Ok(())
            }
            Some(_) => damaged("a block marker is missing"),
            None => Err(input.truncated()),
        }
    }

    fn accept(&mut self, start_bits: u64, block: Block, place: Place) {
        self.block_bits = start_bits;
        (self.offset_bits, self.place, self.rest) = (block.end_bits, place, block.rest);
        block.pieces.into_iter().for_each(|piece| self.emit(piece));
    }

    fn emit(&mut self, piece: Bytes) {
        match &mut self.lines {
            Some(lines) => lines.push(piece, &mut self.ready),
            None => self.ready.push_back(piece),
        }
    }

    fn end(&mut self) {
        self.place = Place::End;
        if let Some(lines) = &mut self.lines {
            lines.flush(&mut self.ready);
        }
    }

    /// Skips from a fault to the next intact block, or to the end.
    fn salvage(&mut self, input: &mut Input) -> io::Result<DecodeNote> {
        let lost_bits = self.offset_bits;
        let has_stream_ended = self.place == Place::BetweenStreams
            || read_bits(input, lost_bits, MARKER_BITS)?.is_some_and(|bits| bits != BLOCK_MARKER);
        let next = self.next_intact_block(input)?;
        let lines = self.lines.as_mut().expect("present when salvaging");
        let resume_bits = next.as_ref().map_or(8 * input.end_bytes(), |next| next.0);
        let is_only_seam_lost = resume_bits - lost_bits <= SEAM_BITS_MAX;
        match &next {
            Some(_) if is_only_seam_lost => {}
            None if is_only_seam_lost && has_stream_ended => {}
            None => lines.gap(false, &mut self.ready),
            Some((_, block)) => {
                let header_bytes = (resume_bits / 8).saturating_sub(HEADER_BYTES as u64);
                let starts_stream = resume_bits.is_multiple_of(8)
                    && header_level(&input.peek(header_bytes, HEADER_BYTES)?).is_some();
                let has_more = read_bits(input, block.end_bits, MARKER_BITS)? == Some(BLOCK_MARKER);
                let starts_line = starts_stream && lines.stream_starts_line(block, has_more);
                lines.gap(starts_line, &mut self.ready);
            }
        }
        let note = DecodeNote::Lost {
            compressed_bytes: lost_bits / 8..resume_bits.div_ceil(8),
            output_offset_bytes: lines.released_bytes(),
        };
        self.resume_at(next);
        Ok(note)
    }

    /// Starts at the first intact block, in input that starts anywhere in a file.
    pub fn seek(&mut self, input: &mut Input) -> io::Result<()> {
        let first = self.next_intact_block(input)?;
        self.resume_at(first);
        Ok(())
    }

    fn resume_at(&mut self, next: Option<(u64, Block)>) {
        let place = Place::InStream {
            level: 9,
            crc: None,
        };
        match next {
            Some((start_bits, block)) => self.accept(start_bits, block, place),
            None => self.end(),
        }
    }

    /// The first block from here on that matches its checksum, and where it starts.
    fn next_intact_block(&mut self, input: &mut Input) -> io::Result<Option<(u64, Block)>> {
        let mut from_bits = self.offset_bits;
        while let Some(marker_bits) = self.blocks.next_marker(input, from_bits)? {
            if let Ok(block) = self.blocks.decode(input, marker_bits)? {
                return Ok(Some((marker_bits, block)));
            }
            from_bits = marker_bits + 1;
        }
        Ok(None)
    }
}

impl Reader for Streams {
    fn pull(
        &mut self,
        input: &mut Input,
        notes: &mut Vec<DecodeNote>,
    ) -> Result<Option<Bytes>, Failure> {
        while self.ready.is_empty() {
            if let Some(rest) = &mut self.rest {
                match self.workers.run(|_| rest.pull())? {
                    Some(piece) => self.emit(piece),
                    None => self.rest = None,
                }
                continue;
            }
            let result = match self.place {
                Place::BetweenStreams => self.header(input, notes),
                Place::InStream { level, crc } => self.block_or_trailer(input, level, crc),
                Place::End => break,
            };
            match result {
                Err(Failure::Data { cause, .. }) if self.lines.is_some() && cause.is_damage() => {
                    notes.push(self.salvage(input)?);
                }
                result => result?,
            }
        }
        Ok(self.ready.pop_front())
    }
}

/// Whether the junk from `junk_bytes` on, all of which has been read, ends as a stream does.
fn ends_with_trailer(input: &mut Input, junk_bytes: u64) -> io::Result<bool> {
    for padding_bits in 0..8 {
        if let Some(start_bits) = (8 * input.end_bytes()).checked_sub(TRAILER_BITS + padding_bits)
            && start_bits >= 8 * junk_bytes
            && read_bits(input, start_bits, MARKER_BITS)? == Some(END_MARKER)
        {
            return Ok(true);
        }
    }
    Ok(false)
}

fn read_bits(input: &mut Input, offset_bits: u64, count: u64) -> io::Result<Option<u64>> {
    let bytes = input.peek(offset_bits / 8, 8)?;
    let skipped_bits = (offset_bits % 8) as usize;
    Ok(markers::bits_at(&bytes, skipped_bits, count as usize))
}

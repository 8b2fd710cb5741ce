//! Hadoop's framing of Snappy and LZ4, which has no magic number and no checksum.
//!
//! A file is a series of groups: the size of the content, then chunks until that size is reached.
//! A chunk is its length and one bare Snappy or LZ4 block. Numbers are 32 bits, big-endian.

use std::io;

use super::liblz4::{self, INVALID_BLOCK};
use super::lz4::{self, Lz4};
use crate::decoder::frames::{Frame, FrameReader, Framing, Whole};
use crate::decoder::{Failure, Input, Reader};
use crate::format::{Block, Facts, Format, Joiner};
use crate::{DecodeCause, DecodeOptions, Workers};

const BLOCK_BYTES: usize = 1 << 20;
/// The largest chunk that is read, compressed or not: 256 times Hadoop's default buffer.
const CHUNK_BYTES_MAX: usize = 64 << 20;
const CHUNK_TOO_LARGE: DecodeCause = DecodeCause::Damaged("a chunk claims more than 64 MiB");

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Hadoop {
    Snappy,
    Lz4,
}

impl Hadoop {
    /// The most content that Hadoop, with its default buffer of 256 KiB, puts in a chunk.
    fn chunk_bytes(self) -> usize {
        match self {
            Self::Snappy => 218_422,
            Self::Lz4 => 261_100,
        }
    }

    /// How many times larger than a block its content can be.
    fn expansion_max(self) -> usize {
        match self {
            Self::Snappy => 22,
            Self::Lz4 => 255,
        }
    }

    fn decode(self, block: &[u8], raw_bytes: usize, out: &mut Vec<u8>) -> Result<(), DecodeCause> {
        let written_bytes = match self {
            Self::Lz4 => liblz4::decompress_block(block, raw_bytes, out)?,
            Self::Snappy => {
                let start = out.len();
                out.resize(start + raw_bytes, 0);
                let result = snap::raw::Decoder::new().decompress(block, &mut out[start..]);
                result.or(Err(INVALID_BLOCK))?
            }
        };
        (written_bytes == raw_bytes)
            .then_some(())
            .ok_or(INVALID_BLOCK)
    }
}

struct SnappyEncoder(snap::raw::Encoder);

impl Default for SnappyEncoder {
    fn default() -> Self {
        Self(snap::raw::Encoder::new())
    }
}

impl Format for Hadoop {
    fn facts(&self) -> Facts {
        let (name, suffix, level_max) = match self {
            Self::Snappy => ("hadoop-snappy", "snappy", 1),
            Self::Lz4 => ("hadoop-lz4", "lz4", Lz4.facts().level_max),
        };
        Facts {
            name,
            suffix,
            level_max,
            default_level: 1,
            magic: &[],
            decode_lane_bytes: 8 << 20,
        }
    }

    fn block_bytes(&self, _level: u32) -> usize {
        BLOCK_BYTES
    }

    fn context_bytes(&self, _level: u32) -> usize {
        1 << 20
    }

    fn write_frame(&self, block: Block, out: &mut Vec<u8>) -> io::Result<()> {
        if block.raw().is_empty() {
            out.extend([0; 4]);
        }
        for raw in block.raw().chunks(self.chunk_bytes()) {
            out.extend((raw.len() as u32).to_be_bytes());
            out.extend([0; 4]);
            let start = out.len();
            match self {
                Self::Lz4 => liblz4::compress_block(raw, block.level, out),
                Self::Snappy => {
                    out.resize(start + snap::raw::max_compress_len(raw.len()), 0);
                    let encoder = &mut block.scratch.get::<SnappyEncoder>().0;
                    let written_bytes = encoder.compress(raw, &mut out[start..])?;
                    out.truncate(start + written_bytes);
                }
            }
            let length = (out.len() - start) as u32;
            out[start - 4..start].copy_from_slice(&length.to_be_bytes());
        }
        Ok(())
    }

    fn joiner(&self, _level: u32, _single_stream: bool) -> Option<Box<dyn Joiner>> {
        None
    }

    fn reader(&self, _options: &DecodeOptions, workers: &Workers) -> Box<dyn Reader> {
        let chunks = Chunks {
            codec: *self,
            group_bytes_left: 0,
            standard: None,
        };
        // Only standard frames can have junk after them; elsewhere any bytes are a length.
        FrameReader::boxed(&Lz4, chunks, workers)
    }
}

struct Chunks {
    codec: Hadoop,
    group_bytes_left: usize,
    /// Takes over if the file turns out to hold standard LZ4 frames, which share its suffix.
    standard: Option<lz4::Frames>,
}

impl Framing for Chunks {
    fn next(&mut self, input: &mut Input, offset_bytes: u64) -> Result<Frame, Failure> {
        if offset_bytes == 0 && self.codec == Hadoop::Lz4 && Lz4.is_start(&input.peek(0, 4)?) {
            self.standard = Some(lz4::Frames::default());
        }
        if let Some(standard) = &mut self.standard {
            return standard.next(input, offset_bytes);
        }
        if self.group_bytes_left == 0 && !input.reaches(offset_bytes + 1)? {
            return Ok(Frame::Absent);
        }
        let number = u32::from_be_bytes(input.require(offset_bytes)?) as usize;
        if self.group_bytes_left == 0 {
            self.group_bytes_left = number;
            return Ok(Frame::Skipped { length_bytes: 4 });
        }
        if number > CHUNK_BYTES_MAX {
            let is_first = offset_bytes == 4;
            let cause = if is_first {
                DecodeCause::WrongFormat
            } else {
                CHUNK_TOO_LARGE
            };
            return Err(cause.at(offset_bytes));
        }
        let length_bytes = 4 + number as u64;
        input.require_to(offset_bytes + length_bytes)?;
        let raw_bytes_max = (self.group_bytes_left).min(number * self.codec.expansion_max());
        let raw_bytes = match self.content_bytes(input, offset_bytes + 4, number)? {
            Some(size) if size > raw_bytes_max => return Err(INVALID_BLOCK.at(offset_bytes)),
            Some(size) if size > CHUNK_BYTES_MAX => return Err(CHUNK_TOO_LARGE.at(offset_bytes)),
            Some(size) => size,
            None => return Err(INVALID_BLOCK.at(offset_bytes)),
        };
        self.group_bytes_left -= raw_bytes;
        let codec = self.codec;
        Ok(Frame::Whole(Whole::new(
            length_bytes,
            raw_bytes,
            move |chunk, _, out| codec.decode(&chunk[4..], raw_bytes, out),
        )))
    }

    fn may_be_empty(&self) -> bool {
        true
    }
}

impl Chunks {
    /// The size of a block's content, found without decoding it.
    fn content_bytes(
        &self,
        input: &mut Input,
        offset_bytes: u64,
        length_bytes: usize,
    ) -> io::Result<Option<usize>> {
        if self.codec == Hadoop::Snappy {
            let head = input.peek(offset_bytes, length_bytes.min(5))?;
            return Ok(snap::raw::decompress_len(&head).ok());
        }
        // A group's last chunk holds all that is left, and usually it is the only one. Two numbers
        // after it, the next group's size and a chunk's length, show that it is the last: a length
        // starts with a byte below 16, which no LZ4 block can, since it starts with a literal.
        match input.peek(offset_bytes + length_bytes as u64, 5)?[..] {
            [] | [_, _, _, _, 0..16] if self.group_bytes_left <= self.codec.chunk_bytes() => {
                Ok(Some(self.group_bytes_left))
            }
            _ => Ok(lz4_content_bytes(&input.peek(offset_bytes, length_bytes)?)),
        }
    }
}

/// Adds up the literals and matches of a bare LZ4 block.
fn lz4_content_bytes(mut block: &[u8]) -> Option<usize> {
    const MATCH_BYTES_MIN: usize = 4;
    fn length(nibble: u8, block: &mut &[u8]) -> Option<usize> {
        let (mut total, mut continues) = (usize::from(nibble), nibble == 15);
        while continues {
            let &byte = block.split_off_first()?;
            (total, continues) = (total + usize::from(byte), byte == 255);
        }
        Some(total)
    }

    let mut total_bytes = 0;
    loop {
        let &token = block.split_off_first()?;
        let literal_bytes = length(token >> 4, &mut block)?;
        total_bytes += block.split_off(..literal_bytes)?.len();
        if block.is_empty() {
            return Some(total_bytes);
        }
        block.split_off(..2)?; // The match's offset.
        total_bytes += MATCH_BYTES_MIN + length(token & 15, &mut block)?;
    }
}

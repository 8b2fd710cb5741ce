//! The LZ4 frame format, and for reading its forerunner, which `lz4 -l` still writes.

use std::hash::Hasher;
use std::io;

use twox_hash::XxHash32;

use super::liblz4::{FrameDecoder, bound_bytes, compress_block, decompress_block};
use super::{is_skippable, skippable_frame};
use crate::decoder::frames::{Frame, FrameReader, Framing};
use crate::decoder::streamed::inflate_whole;
use crate::decoder::{Failure, Input, Reader};
use crate::format::{Block, Facts, Format, Joiner, Part};
use crate::{DecodeCause, DecodeOptions, Scratch, Workers};

const MAGIC: [u8; 4] = [0x04, 0x22, 0x4d, 0x18];
const LEGACY_MAGIC: [u8; 4] = [0x02, 0x21, 0x4c, 0x18];
const BLOCK_BYTES: usize = 1 << 20;
const LEGACY_BLOCK_BYTES: usize = 8 << 20;
const WHOLE_BYTES_MAX: usize = 8 << 20;

const VERSION_1: u8 = 0x40;
const INDEPENDENT_BLOCKS: u8 = 0x20;
const HAS_BLOCK_CHECKSUMS: u8 = 0x10;
const HAS_CONTENT_SIZE: u8 = 0x08;
const HAS_CONTENT_CHECKSUM: u8 = 0x04;
const HAS_DICTIONARY_ID: u8 = 0x01;
/// Set in a block's length if it is not compressed.
const STORED: u32 = 1 << 31;

pub(crate) struct Lz4;

impl Format for Lz4 {
    fn facts(&self) -> Facts {
        Facts {
            name: "lz4",
            suffix: "lz4",
            level_max: 12,
            default_level: 1,
            magic: &MAGIC,
            decode_lane_bytes: 5 * WHOLE_BYTES_MAX,
        }
    }

    fn is_start(&self, head: &[u8]) -> bool {
        head.starts_with(&MAGIC) || head.starts_with(&LEGACY_MAGIC)
    }

    fn block_bytes(&self, _level: u32) -> usize {
        BLOCK_BYTES
    }

    fn context_bytes(&self, _level: u32) -> usize {
        1 << 20
    }

    fn write_frame(&self, block: Block, out: &mut Vec<u8>) -> io::Result<()> {
        let mut frame = OneFrame::new(block.raw.len());
        frame.observe(block.raw);
        out.extend(frame.header());
        if !block.raw.is_empty() {
            self.write_part(block, out)?;
        }
        out.extend(frame.trailer());
        Ok(())
    }

    fn write_part(&self, Block { raw, level, .. }: Block, out: &mut Vec<u8>) -> io::Result<Part> {
        out.extend([0; 4]);
        let start = out.len();
        compress_block(raw, level, out);
        let mut length = (out.len() - start) as u32;
        if length as usize >= raw.len() {
            out.truncate(start);
            out.extend_from_slice(raw);
            length = raw.len() as u32 | STORED;
        }
        out[start - 4..start].copy_from_slice(&length.to_le_bytes());
        Ok(Part::default())
    }

    fn joiner(&self, _level: u32, single_stream: bool) -> Option<Box<dyn Joiner>> {
        single_stream.then(|| Box::new(OneFrame::new(BLOCK_BYTES)) as _)
    }

    fn reader(&self, _options: &DecodeOptions, workers: &Workers) -> Box<dyn Reader> {
        FrameReader::boxed(&Self, Frames::default(), workers)
    }
}

/// The largest block that a header's size code allows.
fn block_bytes_max(size_code: u8) -> usize {
    1 << (8 + 2 * size_code)
}

struct OneFrame {
    size_code: u8,
    checksum: XxHash32,
}

impl OneFrame {
    fn new(block_bytes: usize) -> Self {
        let fitting = (4..7).find(|&code| block_bytes <= block_bytes_max(code));
        Self {
            size_code: fitting.unwrap_or(7),
            checksum: XxHash32::with_seed(0),
        }
    }
}

impl Joiner for OneFrame {
    fn header(&self) -> Vec<u8> {
        let flags = VERSION_1 | INDEPENDENT_BLOCKS | HAS_CONTENT_CHECKSUM;
        let descriptor = [flags, self.size_code << 4];
        let check = (XxHash32::oneshot(0, &descriptor) >> 8) as u8;
        [&MAGIC[..], &descriptor, &[check]].concat()
    }

    fn observe(&mut self, raw: &[u8]) {
        self.checksum.write(raw);
    }

    fn trailer(&mut self) -> Vec<u8> {
        [[0; 4], self.checksum.finish_32().to_le_bytes()].concat()
    }
}

#[derive(Default)]
pub(super) struct Frames {
    /// A legacy frame has no end mark: it is bare blocks, up to the next magic number.
    is_in_legacy_frame: bool,
}

impl Framing for Frames {
    fn next(&mut self, input: &mut Input, offset_bytes: u64) -> Result<Frame, Failure> {
        let head = input.peek(offset_bytes, 4)?;
        if is_skippable(&head) {
            return skippable_frame(input, offset_bytes);
        }
        if head[..] == LEGACY_MAGIC {
            self.is_in_legacy_frame = true;
            return Ok(Frame::Skipped { length_bytes: 4 });
        }
        if head[..] == MAGIC {
            self.is_in_legacy_frame = false;
            let whole = measure(input, offset_bytes)?;
            return Ok(whole.unwrap_or_else(|| Frame::Streamed(Box::<FrameDecoder>::default())));
        }
        if self.is_in_legacy_frame && !head.is_empty() {
            return legacy_block(input, offset_bytes);
        }
        Ok(Frame::Absent)
    }
}

/// Walks a frame's blocks. `None` if it is cut short or may be large.
fn measure(input: &mut Input, offset_bytes: u64) -> Result<Option<Frame>, Failure> {
    let [flags, sizes] = input.require(offset_bytes + 4)?;
    let optional = |flag: u8, bytes: u64| if flags & flag == 0 { 0 } else { bytes };
    let block_bytes_max = block_bytes_max(sizes >> 4 & 7);
    let mut length_bytes = 7 + optional(HAS_CONTENT_SIZE, 8) + optional(HAS_DICTIONARY_ID, 4);
    let mut room_bytes = 0;
    while room_bytes <= WHOLE_BYTES_MAX
        && let Some(length) = input.array(offset_bytes + length_bytes)?
    {
        let length = u32::from_le_bytes(length);
        if length == 0 {
            length_bytes += 4 + optional(HAS_CONTENT_CHECKSUM, 4);
            let is_complete = input.reaches(offset_bytes + length_bytes)?;
            return Ok(is_complete.then(|| Frame::Whole {
                length_bytes,
                room_bytes,
                decode: Box::new(decode_frame),
            }));
        }
        if (length & !STORED) as usize > block_bytes_max {
            break;
        }
        length_bytes += 4 + u64::from(length & !STORED) + optional(HAS_BLOCK_CHECKSUMS, 4);
        room_bytes += block_bytes_max;
    }
    Ok(None)
}

fn decode_frame(frame: &[u8], scratch: &mut Scratch, out: &mut Vec<u8>) -> Result<(), DecodeCause> {
    let decoder = scratch.get::<FrameDecoder>();
    decoder.reset();
    inflate_whole(decoder, frame, out)
}

fn legacy_block(input: &mut Input, offset_bytes: u64) -> Result<Frame, Failure> {
    let block_bytes = u32::from_le_bytes(input.require(offset_bytes)?) as usize;
    if !(1..=bound_bytes(LEGACY_BLOCK_BYTES)).contains(&block_bytes) {
        return Err(DecodeCause::BAD_HEADER.at(offset_bytes));
    }
    let length_bytes = 4 + block_bytes as u64;
    if !input.reaches(offset_bytes + length_bytes)? {
        return Err(input.truncated());
    }
    Ok(Frame::Whole {
        length_bytes,
        room_bytes: LEGACY_BLOCK_BYTES,
        decode: Box::new(|block, _, out| {
            decompress_block(&block[4..], LEGACY_BLOCK_BYTES, out).map(drop)
        }),
    })
}

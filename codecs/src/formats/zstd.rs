//! Zstandard (RFC 8878).

use std::hash::Hasher;
use std::io::{self, Cursor};

use twox_hash::XxHash64;
use zstd_safe::{DCtx, DParameter, FrameHeader, FrameHeaderStatus, InBuffer, OutBuffer};

use super::libzstd::Compressor;
use super::{is_skippable, skippable_frame};
use crate::decoder::frames::{Frame, FrameReader, Framing, Whole};
use crate::decoder::streamed::Inflater;
use crate::decoder::{Failure, Input, Reader};
use crate::format::{Block, Facts, Format, Joiner, Part};
use crate::{DecodeCause, DecodeOptions, Scratch, Workers};

const MAGIC: [u8; 4] = [0x28, 0xb5, 0x2f, 0xfd];
const HEADER_BYTES_MAX: usize = 18;
const WINDOW_BITS_MAX: u32 = 31;
const WHOLE_BYTES_MAX: usize = 8 << 20;

pub(crate) struct Zstd;

impl Format for Zstd {
    fn facts(&self) -> Facts {
        Facts {
            name: "zstd",
            suffix: "zst",
            level_max: 19,
            default_level: 3,
            magic: &MAGIC,
            decode_lane_bytes: 5 * WHOLE_BYTES_MAX,
        }
    }

    fn is_start(&self, head: &[u8]) -> bool {
        head.starts_with(&MAGIC) || is_skippable(head)
    }

    fn block_bytes(&self, level: u32) -> usize {
        // On logs at level 3, 4 MiB is 0.7% larger than `zstd -T0` and 8 MiB 0.2%, for twice the
        // memory. Higher levels have windows that a block of 4 MiB would cut short.
        if level <= 8 { 4 << 20 } else { WHOLE_BYTES_MAX }
    }

    fn context_bytes(&self, level: u32) -> usize {
        Compressor::memory_bytes(level, self.block_bytes(level))
    }

    fn write_frame(&self, block: Block, out: &mut Vec<u8>) -> io::Result<()> {
        let (raw, compressor) = (block.raw(), block.scratch.get::<Compressor>());
        compressor.write_frame(raw, block.level, out)
    }

    fn write_part(&self, block: Block, out: &mut Vec<u8>) -> io::Result<Part> {
        let (raw, compressor) = (block.raw(), block.scratch.get::<Compressor>());
        compressor.write_blocks(raw, block.level, out)?;
        Ok(Part::default())
    }

    fn joiner(&self, level: u32, single_stream: bool) -> Option<Box<dyn Joiner>> {
        single_stream.then(|| {
            Box::new(OneFrame {
                window_bits: self.block_bytes(level).next_power_of_two().ilog2() as u8,
                checksum: XxHash64::with_seed(0),
            }) as _
        })
    }

    fn reader(&self, options: &DecodeOptions, workers: &Workers) -> Box<dyn Reader> {
        FrameReader::boxed(&Self, Frames(options.clone()), workers)
    }
}

struct OneFrame {
    window_bits: u8,
    checksum: XxHash64,
}

impl Joiner for OneFrame {
    fn header(&self) -> Vec<u8> {
        const HAS_CHECKSUM: u8 = 4;
        [&MAGIC[..], &[HAS_CHECKSUM, (self.window_bits - 10) << 3]].concat()
    }

    fn observe(&mut self, raw: &[u8]) {
        self.checksum.write(raw);
    }

    fn trailer(&mut self) -> Vec<u8> {
        const EMPTY_LAST_BLOCK: &[u8] = &[1, 0, 0];
        let checksum = self.checksum.finish() as u32;
        [EMPTY_LAST_BLOCK, &checksum.to_le_bytes()].concat()
    }
}

struct Frames(DecodeOptions);

impl Framing for Frames {
    fn next(&mut self, input: &mut Input, offset_bytes: u64) -> Result<Frame, Failure> {
        let head = input.peek(offset_bytes, HEADER_BYTES_MAX)?;
        if is_skippable(&head) {
            return skippable_frame(input, offset_bytes);
        }
        if !head.starts_with(&MAGIC) {
            return Ok(Frame::Absent);
        }
        let header = match zstd_safe::get_frame_header(&head) {
            Ok(FrameHeaderStatus::Complete(header)) => header,
            Ok(FrameHeaderStatus::Incomplete { .. }) => return Err(input.truncated()),
            Err(code) => return Err(damaged(code).at(offset_bytes)),
        };
        if header.dictID != 0 {
            return Err(DecodeCause::Unsupported("a dictionary").at(offset_bytes));
        }
        let window_bytes = header.windowSize.min(header.frameContentSize);
        (self.0.allow_window(window_bytes)).map_err(|cause| cause.at(offset_bytes))?;

        if header.frameContentSize <= WHOLE_BYTES_MAX as u64
            && let Some(length_bytes) = measure(input, offset_bytes, &header)?
        {
            return Ok(Frame::Whole(Whole::new(
                length_bytes,
                header.frameContentSize as usize,
                decode_frame,
            )));
        }
        let mut context = DCtx::create();
        (context.set_parameter(DParameter::WindowLogMax(WINDOW_BITS_MAX)))
            .map_err(|code| damaged(code).at(offset_bytes))?;
        Ok(Frame::Streamed(Box::new(context)))
    }
}

/// Walks a frame's blocks to find its length. `None` if it is cut short or longer than it need be.
fn measure(input: &mut Input, offset_bytes: u64, header: &FrameHeader) -> io::Result<Option<u64>> {
    const REPEATED_BYTE: u32 = 1;
    let length_bytes_max = zstd_safe::compress_bound(header.frameContentSize as usize) as u64;
    let mut length_bytes = u64::from(header.headerSize);
    while length_bytes <= length_bytes_max
        && let Some([low, middle, high]) = input.array(offset_bytes + length_bytes)?
    {
        let block = u32::from_le_bytes([low, middle, high, 0]);
        let (is_last, kind, size) = (block & 1 == 1, block >> 1 & 3, block >> 3);
        length_bytes += 3 + u64::from(if kind == REPEATED_BYTE { 1 } else { size });
        if is_last {
            length_bytes += 4 * u64::from(header.checksumFlag);
            let is_complete = input.reaches(offset_bytes + length_bytes)?;
            return Ok(is_complete.then_some(length_bytes));
        }
    }
    Ok(None)
}

fn decode_frame(frame: &[u8], scratch: &mut Scratch, out: &mut Vec<u8>) -> Result<(), DecodeCause> {
    let end = out.len() as u64;
    let mut out = Cursor::new(out);
    out.set_position(end);
    let context = scratch.get::<DCtx<'static>>();
    context.decompress(&mut out, frame).map_err(damaged)?;
    Ok(())
}

impl Inflater for DCtx<'static> {
    fn inflate(&mut self, input: &mut &[u8], out: &mut Vec<u8>) -> Result<bool, DecodeCause> {
        let (mut from, end) = (InBuffer::around(input), out.len());
        let result = self.decompress_stream(&mut OutBuffer::around_pos(out, end), &mut from);
        *input = &input[from.pos()..];
        Ok(result.map_err(damaged)? == 0)
    }
}

fn damaged(code: usize) -> DecodeCause {
    DecodeCause::Damaged(zstd_safe::get_error_name(code))
}

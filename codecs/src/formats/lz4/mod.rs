//! The LZ4 frame format, and for reading its forerunner, which `lz4 -l` still writes.

mod read;

use std::hash::Hasher;
use std::io;

use twox_hash::XxHash32;

use super::liblz4::compress_block;
use crate::decoder::Reader;
use crate::decoder::frames::FrameReader;
use crate::format::{Block, Facts, Format, Joiner, Part};
use crate::{DecodeOptions, Workers};
pub(super) use read::Frames;

const MAGIC: [u8; 4] = [0x04, 0x22, 0x4d, 0x18];
const LEGACY_MAGIC: [u8; 4] = [0x02, 0x21, 0x4c, 0x18];
const BLOCK_BYTES: usize = 1 << 20;
const LEGACY_BLOCK_BYTES: usize = 8 << 20;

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
            decode_lane_bytes: 3 * LEGACY_BLOCK_BYTES,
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
        let mut frame = OneFrame::new(block.raw().len());
        frame.observe(block.raw());
        out.extend(frame.header());
        if !block.raw().is_empty() {
            self.write_part(block, out)?;
        }
        out.extend(frame.trailer());
        Ok(())
    }

    fn write_part(&self, block: Block, out: &mut Vec<u8>) -> io::Result<Part> {
        let (raw, level) = (block.raw(), block.level);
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
        [&MAGIC[..], &descriptor, &[descriptor_check(&descriptor)]].concat()
    }

    fn observe(&mut self, raw: &[u8]) {
        self.checksum.write(raw);
    }

    fn trailer(&mut self) -> Vec<u8> {
        [[0; 4], self.checksum.finish_32().to_le_bytes()].concat()
    }
}

fn descriptor_check(descriptor: &[u8]) -> u8 {
    (XxHash32::oneshot(0, descriptor) >> 8) as u8
}

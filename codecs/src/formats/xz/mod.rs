//! xz. liblzma codes the blocks; the container round them is handled here, so that blocks can go
//! to different lanes.

mod lzma2;
mod read;

use std::io;

use bytes::Bytes;
use crc_fast::CrcAlgorithm::Crc64Xz;
use zlib_rs::crc32::crc32;

use crate::decoder::Reader;
use crate::decoder::frames::FrameReader;
use crate::format::{Block, Facts, Format, Joiner, Part};
use crate::{DecodeOptions, Workers};

const MAGIC: &[u8] = b"\xfd7zXZ\0";
const FOOTER_MAGIC: &[u8] = b"YZ";
/// The stream flags that choose CRC-64 as the check.
const FLAGS: [u8; 2] = [0, 4];
const HAS_LENGTH: u8 = 0x40;
const HAS_CONTENT_SIZE: u8 = 0x80;
const LZMA2: u8 = 0x21;
const DICTIONARY_BITS_MIN: u32 = 12;
const BLOCK_BYTES_MAX: usize = 32 << 20;

pub(crate) struct Xz;

/// The dictionary of xz's preset, but no larger than a block.
fn dictionary_bytes(level: u32) -> usize {
    [1, 2, 4, 4, 8, 8, 16, 32, 32][level as usize - 1] << 20
}

impl Format for Xz {
    fn facts(&self) -> Facts {
        Facts {
            name: "xz",
            suffix: "xz",
            level_max: 9,
            default_level: 6,
            magic: MAGIC,
            decode_lane_bytes: 4 * BLOCK_BYTES_MAX,
        }
    }

    fn block_bytes(&self, level: u32) -> usize {
        (2 * dictionary_bytes(level)).min(BLOCK_BYTES_MAX)
    }

    fn context_bytes(&self, level: u32) -> usize {
        12 * dictionary_bytes(level)
    }

    fn write_frame(&self, block: Block, out: &mut Vec<u8>) -> io::Result<()> {
        let mut stream = OneStream::default();
        out.extend(stream.header());
        if !block.raw().is_empty() {
            stream.record(self.write_part(block, out)?);
        }
        out.extend(stream.trailer());
        Ok(())
    }

    fn write_part(&self, block: Block, out: &mut Vec<u8>) -> io::Result<Part> {
        let (raw, level, start) = (block.raw(), block.level, out.len());
        // The match finder's memory follows the dictionary, so a small input gets a small one.
        let useful_bytes = raw.len().next_power_of_two().min(dictionary_bytes(level));
        let dictionary_bits = useful_bytes.ilog2().max(DICTIONARY_BITS_MIN);
        let compressor = block.scratch.get::<lzma2::Compressor>();
        compressor.compress(raw, level, 1 << dictionary_bits, out)?;

        let mut header = vec![0, HAS_LENGTH | HAS_CONTENT_SIZE];
        write_number((out.len() - start) as u64, &mut header);
        write_number(raw.len() as u64, &mut header);
        header.extend([LZMA2, 1, 2 * (dictionary_bits - DICTIONARY_BITS_MIN) as u8]);
        header[0] = header.len().div_ceil(4) as u8;
        out.splice(start..start, sealed(header));

        let check = crc_fast::checksum(Crc64Xz, raw).to_le_bytes();
        let length_bytes = out.len() - start;
        out.resize(start + length_bytes.next_multiple_of(4), 0);
        out.extend(check);
        Ok(Part {
            raw_bytes: raw.len() as u64,
            length_bits: 8 * (length_bytes + check.len()) as u64,
            ..Part::default()
        })
    }

    fn joiner(&self, _level: u32, single_stream: bool) -> Option<Box<dyn Joiner>> {
        single_stream.then(|| Box::<OneStream>::default() as _)
    }

    fn reader(&self, options: &DecodeOptions, workers: &Workers) -> Box<dyn Reader> {
        FrameReader::boxed(&Self, read::Blocks::new(options), workers)
    }
}

#[derive(Default)]
struct OneStream {
    block_count: u64,
    /// The entries of the index.
    records: Vec<u8>,
}

impl OneStream {
    fn record(&mut self, part: Part) {
        self.block_count += 1;
        write_number(part.length_bits / 8, &mut self.records);
        write_number(part.raw_bytes, &mut self.records);
    }
}

impl Joiner for OneStream {
    fn header(&self) -> Vec<u8> {
        stream_header(FLAGS)
    }

    fn add(&mut self, part: Part, compressed: Bytes) -> Bytes {
        self.record(part);
        compressed
    }

    fn trailer(&mut self) -> Vec<u8> {
        let mut index = vec![0];
        write_number(self.block_count, &mut index);
        index.append(&mut self.records);
        let mut out = sealed(index);
        out.extend(stream_footer(out.len() as u64, FLAGS));
        out
    }
}

fn stream_header(flags: [u8; 2]) -> Vec<u8> {
    [MAGIC, &flags, &crc32(0, &flags).to_le_bytes()].concat()
}

fn stream_footer(index_bytes: u64, flags: [u8; 2]) -> Vec<u8> {
    let fields = [&((index_bytes / 4 - 1) as u32).to_le_bytes()[..], &flags].concat();
    [&crc32(0, &fields).to_le_bytes(), &fields[..], FOOTER_MAGIC].concat()
}

/// Pads a block header or an index to a multiple of four bytes, and appends its checksum.
fn sealed(mut fields: Vec<u8>) -> Vec<u8> {
    fields.resize(fields.len().next_multiple_of(4), 0);
    fields.extend(crc32(0, &fields).to_le_bytes());
    fields
}

/// Seven bits to a byte, lowest first.
fn write_number(mut number: u64, out: &mut Vec<u8>) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}

//! The bzip2 format. [`encode`] and [`decode`] handle single blocks; for files, use
//! [`crate::Encoder`] and [`crate::Decoder`].
//!
//! A stream is `BZh`, a level digit, blocks that each start with a 48-bit marker, an end marker and
//! a checksum of the blocks' checksums. Only the stream as a whole is padded to a byte.

mod arena;
mod crc;
pub mod decode;
pub mod encode;
mod markers;
mod prefetch;
mod read;
mod read_ahead;
mod salvage;
mod split;
mod write;

use std::io;
use std::mem::take;

use crate::decoder::Reader;
use crate::format::{Block, Facts, Format, Gauge, Joiner, Part, Span};
use crate::{DecodeOptions, Workers};
use decode::BlockDecoder;
use encode::{BlockEncoder, BlockFill};
pub use split::SplitDecoder;
use write::OneStream;

const MAGIC: &[u8] = b"BZh";
const HEADER_BYTES: usize = 4;
const BLOCK_MARKER: u64 = 0x3141_5926_5359;
const END_MARKER: u64 = 0x1772_4538_5090;
const MARKER_BITS: u64 = 48;

/// Runs shrink fiftyfold before they count towards a block's size. This caps what they stand for.
const RAW_BYTES_MAX: usize = 4 << 20;

/// The level of the stream that `head` starts.
fn header_level(head: &[u8]) -> Option<u32> {
    match head.strip_prefix(MAGIC)? {
        [digit @ b'1'..=b'9', ..] => Some(u32::from(digit - b'0')),
        _ => None,
    }
}

fn add_to_stream_crc(stream_crc: u32, block_crc: u32) -> u32 {
    stream_crc.rotate_left(1) ^ block_crc
}

/// Every instruction set that this CPU has, from the best down to the baseline.
#[cfg(test)]
fn cpus() -> Vec<fearless_simd::Level> {
    use fearless_simd::Level;

    let best = Level::new();
    let mut cpus = vec![best];
    #[cfg(target_arch = "x86_64")]
    cpus.extend(
        [
            best.as_avx2().map(Level::Avx2),
            best.as_sse4_2().map(Level::Sse4_2),
        ]
        .iter()
        .flatten(),
    );
    cpus.push(Level::baseline());
    cpus
}

/// A lane's encoder and decoder. They pass one arena between them, so that verifying what was
/// written takes little more memory than writing it.
#[derive(Default)]
struct Coders(BlockEncoder, BlockDecoder);

impl Coders {
    fn encoder(&mut self) -> &mut BlockEncoder {
        if self.0.memory.is_empty() {
            self.0.memory = take(&mut self.1.memory);
        }
        &mut self.0
    }

    fn decoder(&mut self) -> &mut BlockDecoder {
        if self.1.memory.is_empty() {
            self.1.memory = take(&mut self.0.memory);
        }
        &mut self.1
    }
}

impl Gauge for BlockFill {
    fn take(&mut self, raw: &[u8]) -> usize {
        BlockFill::take(self, raw)
    }

    fn skip(&mut self, cost: usize) -> bool {
        self.take_whole_runs(cost)
    }
}

pub(crate) struct Bzip2;

impl Format for Bzip2 {
    fn facts(&self) -> Facts {
        Facts {
            name: "bzip2",
            suffix: "bz2",
            level_max: 9,
            default_level: 9,
            magic: MAGIC,
            decode_lane_bytes: read_ahead::LANE_BYTES,
        }
    }

    fn is_start(&self, head: &[u8]) -> bool {
        let marker = markers::bits_at(head, 8 * HEADER_BYTES, MARKER_BITS as usize);
        header_level(head).is_some() && matches!(marker, Some(BLOCK_MARKER | END_MARKER))
    }

    fn block_bytes(&self, _level: u32) -> usize {
        RAW_BYTES_MAX
    }

    fn gauge(&self, level: u32) -> Option<Box<dyn Gauge>> {
        Some(Box::new(BlockFill::new(level)))
    }

    fn survey(&self, raw: &[u8], offset_bytes: u64) -> Vec<Span> {
        // Spans start where runs do, about this far apart.
        const SPAN_BYTES: usize = 8 << 10;
        let run_start =
            |from: usize| (from..raw.len().min(from + 256)).find(|&at| raw[at] != raw[at - 1]);
        let starts: Vec<_> = (1..raw.len())
            .step_by(SPAN_BYTES)
            .filter_map(run_start)
            .collect();
        let span = |&[start, end]: &[usize; 2]| Span {
            range: offset_bytes + start as u64..offset_bytes + end as u64,
            cost: BlockFill::coded_bytes(&raw[start..end]),
        };
        starts.array_windows().map(span).collect()
    }

    fn accepts_pieces(&self) -> bool {
        true
    }

    fn output_bytes(&self, _level: u32) -> usize {
        // Noise grows by 0.5%.
        1 << 20
    }

    fn context_bytes(&self, _level: u32) -> usize {
        BlockEncoder::MEMORY_BYTES
    }

    fn write_frame(&self, block: Block, out: &mut Vec<u8>) -> io::Result<()> {
        let mut stream = OneStream::new(block.level);
        out.extend(stream.header());
        if block.raw_bytes() > 0 {
            stream.adopt(&self.write_part(block, out)?, out);
        }
        out.extend(stream.trailer());
        Ok(())
    }

    fn write_part(&self, block: Block, out: &mut Vec<u8>) -> io::Result<Part> {
        let encoded = block
            .scratch
            .get::<Coders>()
            .encoder()
            .encode(block.pieces, out);
        Ok(Part {
            raw_bytes: block.raw_bytes() as u64,
            length_bits: encoded.length_bits,
            checksum: encoded.crc,
        })
    }

    fn joiner(&self, level: u32, single_stream: bool) -> Option<Box<dyn Joiner>> {
        single_stream.then(|| Box::new(OneStream::new(level)) as _)
    }

    fn reader(&self, options: &DecodeOptions, workers: &Workers) -> Box<dyn Reader> {
        Box::new(read::Streams::new(options.salvage, workers))
    }
}

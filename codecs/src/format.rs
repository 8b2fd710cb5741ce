//! What a format provides. Cutting, threads, ordering and junk are handled once, for all of them.

use std::io;
use std::ops::Range;

use bytes::Bytes;

use crate::decoder::Reader;
use crate::{DecodeOptions, Scratch, Workers};

/// Every format's signature ends within this many bytes.
const SIGNATURE_BYTES_MAX: usize = 10;

pub(crate) struct Facts {
    pub name: &'static str,
    pub suffix: &'static str,
    pub level_max: u32,
    pub default_level: u32,
    /// The bytes that every frame starts with.
    pub magic: &'static [u8],
    pub decode_lane_bytes: usize,
}

/// A compressed format. A *frame* is what can stand alone as a file: a bzip2 or xz stream, a gzip
/// member, a zstd or LZ4 frame. A *block* is the input that one task compresses.
pub(crate) trait Format: Sync {
    fn facts(&self) -> Facts;

    /// Whether `head`, of up to [`crate::Codec::DETECT_BYTES`], is the start of a frame.
    fn is_start(&self, head: &[u8]) -> bool {
        head.starts_with(self.facts().magic)
    }

    /// The most input in one block.
    fn block_bytes(&self, level: u32) -> usize;

    /// A further limit on each block, which depends on its content.
    fn gauge(&self, _level: u32) -> Option<Box<dyn Gauge>> {
        None
    }

    /// Spans that cover most of `raw`, which starts at `offset_bytes` of the stream, in order.
    fn survey(&self, _raw: &[u8], _offset_bytes: u64) -> Vec<Span> {
        Vec::new()
    }

    /// Whether a block may come in several pieces, which saves joining them.
    fn accepts_pieces(&self) -> bool {
        false
    }

    /// The most room that a compressed block takes.
    fn output_bytes(&self, level: u32) -> usize {
        self.block_bytes(level)
    }

    /// The working memory that compressing a block takes.
    fn context_bytes(&self, level: u32) -> usize;

    /// Appends a frame that holds `block`, which is empty only if the whole input is.
    fn write_frame(&self, block: Block, out: &mut Vec<u8>) -> io::Result<()>;

    /// Appends `block` as part of a longer frame, which the [`Joiner`] completes.
    fn write_part(&self, block: Block, out: &mut Vec<u8>) -> io::Result<Part> {
        self.write_frame(block, out).map(|()| Part::default())
    }

    /// What makes one frame of several blocks, or `None` if each is to be a frame of its own.
    fn joiner(&self, level: u32, single_stream: bool) -> Option<Box<dyn Joiner>>;

    fn reader(&self, options: &DecodeOptions, workers: &Workers) -> Box<dyn Reader>;
}

impl dyn Format {
    /// Whether the magic is long enough to tell this format from plain data.
    pub fn has_signature(&self) -> bool {
        self.facts().magic.len() >= 3
    }

    /// Whether `head` is the start of a frame, or would be but for one bit.
    pub fn is_nearly_start(&self, head: &[u8]) -> bool {
        let mut trial = head.to_vec();
        self.is_start(head)
            || (0..head.len().min(SIGNATURE_BYTES_MAX) * 8).any(|bit| {
                trial[bit / 8] ^= 1 << (bit % 8);
                let is_start = self.is_start(&trial);
                trial[bit / 8] = head[bit / 8];
                is_start
            })
    }
}

/// Is offered a block's bytes in order.
pub(crate) trait Gauge: Send {
    /// Says how many of these still fit.
    fn take(&mut self, raw: &[u8]) -> usize;

    /// Takes the whole of a [`Span`] unseen, or says that it does not fit.
    fn skip(&mut self, cost: usize) -> bool;
}

/// Input that costs a [`Gauge`] the same whatever comes before it. It is never empty.
pub(crate) struct Span {
    pub range: Range<u64>,
    pub cost: usize,
}

/// A block to compress, in the lane that owns `scratch`.
pub(crate) struct Block<'a> {
    /// Exactly one, unless the format [accepts pieces](Format::accepts_pieces).
    pub pieces: &'a [&'a [u8]],
    pub level: u32,
    pub scratch: &'a mut Scratch,
}

impl<'a> Block<'a> {
    /// The content, for a format that takes it in one piece.
    pub fn raw(&self) -> &'a [u8] {
        let [raw] = self.pieces else {
            unreachable!("the pieces have been joined");
        };
        raw
    }

    pub fn raw_bytes(&self) -> usize {
        self.pieces.iter().map(|piece| piece.len()).sum()
    }
}

/// What a [`Joiner`] needs to know about a compressed block.
#[derive(Default)]
pub(crate) struct Part {
    pub raw_bytes: u64,
    /// The compressed length without any padding.
    pub length_bits: u64,
    pub checksum: u32,
}

/// Joins compressed blocks into one frame. It runs serially, so it does little.
pub(crate) trait Joiner: Send {
    fn header(&self) -> Vec<u8>;

    /// Is shown all input in order, for checksums that cannot be combined from those of blocks.
    fn observe(&mut self, _raw: &[u8]) {}

    /// Returns what to write for the next block.
    fn add(&mut self, _part: Part, compressed: Bytes) -> Bytes {
        compressed
    }

    fn trailer(&mut self) -> Vec<u8>;
}

//! Decodes one bzip2 block, accepting exactly what bzip2 1.0.8 accepts.

mod bits;
mod header;
mod randomised;

use std::io::{self, Read};

use bytes::Bytes;

use crate::{BUFFER_BYTES, Buffer, Source};
use bits::Bits;
use header::{CODE_BITS_MAX, Header, SYMBOLS_MAX};

const LEVEL_BYTES: usize = 100_000;
const BLOCK_BYTES_MAX: usize = 9 * LEVEL_BYTES;

/// Why a block could not be decoded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BlockError {
    /// The input ended before the block did.
    #[error("the data ends inside a block")]
    Truncated,
    /// No further input can make the block valid.
    #[error("{0}")]
    Damaged(&'static str),
}

impl BlockError {
    const BAD_CHECKSUM: Self = Self::Damaged("the block's checksum does not match its content");
}

/// A block whose checksum was right.
pub struct DecodedBlock {
    /// The offset of the first bit after the block.
    pub end_bits: u64,
    pub crc: u32,
    /// The lowest stream level that permits this block's size.
    pub level_min: u32,
    pub content: BlockContent,
}

/// The bytes of a block. It holds about 2 MiB at most, however far the block expands.
pub struct BlockContent(randomised::Reader);

impl Source for BlockContent {
    fn pull(&mut self) -> io::Result<Option<Bytes>> {
        let mut piece = Buffer::new();
        (&mut self.0)
            .take(BUFFER_BYTES as u64)
            .read_to_end(&mut piece)?;
        piece.freeze().pull()
    }
}

/// Scratch space for decoding blocks, allocated on first use and in proportion to the block.
#[derive(Default)]
pub struct BlockDecoder {
    recent: Vec<u8>,
}

impl BlockDecoder {
    /// The most memory that a decoder holds, apart from the content that it returns.
    pub const MEMORY_BYTES: usize = 16 << 20;

    /// Decodes the block whose marker starts at `offset_bits`. Any bits may be there.
    pub fn decode(&mut self, input: &[u8], offset_bits: u64) -> Result<DecodedBlock, BlockError> {
        let start = Bits { input, offset_bits };
        let mut bits = start;
        let header = Header::read(&mut bits)?;
        let _ = (header.is_randomised, header.origin_row, SYMBOLS_MAX);
        self.recent.clone_from(&header.alphabet);
        let block_bytes = measure(&mut bits, &header)?;
        if bits.is_overrun() {
            return Err(BlockError::Truncated);
        }
        Ok(DecodedBlock {
            end_bits: bits.offset_bits,
            crc: header.crc,
            level_min: block_bytes.div_ceil(LEVEL_BYTES) as u32,
            content: BlockContent(randomised::open(start, bits.offset_bits, header.crc)?),
        })
    }
}

/// Reads the block's symbols, and returns the number of bytes that they stand for.
fn measure(bits: &mut Bits, header: &Header) -> Result<usize, BlockError> {
    let tables: Vec<Vec<(u64, u8, usize)>> = (header.code_lengths.iter())
        .map(|lengths| {
            let mut codes: Vec<_> = (0..).zip(lengths).map(|(s, &l)| (0, l, s)).collect();
            codes.sort();
            let mut limit = 0;
            for code in &mut codes {
                limit += 1 << (CODE_BITS_MAX - u32::from(code.1));
                code.0 = limit;
            }
            codes
        })
        .collect();
    let (mut total, mut weight) = (0, 1);
    for &selector in &header.selectors {
        let codes = &tables[usize::from(selector)];
        for _ in 0..50 {
            let window = bits.peek() >> (64 - CODE_BITS_MAX);
            let Some(&(_, length, symbol)) = codes.iter().find(|code| window < code.0) else {
                bits.take(CODE_BITS_MAX);
                return Err(bits.blame("a Huffman code is not in its table"));
            };
            bits.take(length.into());
            if symbol == codes.len() - 1 {
                return Ok(total);
            }
            if symbol < 2 {
                total += weight << symbol;
                weight *= 2;
            } else {
                total += 1;
                weight = 1;
            }
            if total > BLOCK_BYTES_MAX {
                return Err(bits.blame("the block is longer than 900,000 bytes"));
            }
        }
    }
    Err(bits.blame("the block has no end"))
}

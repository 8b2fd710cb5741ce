//! Decodes one bzip2 block, accepting exactly what bzip2 1.0.8 accepts.
//!
//! After the `header`, `column` passes batches through `symbols` (Huffman codes), `runs` (repeat
//! counts) and `mtf` (move-to-front) into a table of `links`, so nothing before the table works
//! byte by byte. `invert` turns the table into text by a `walk`, and `spell`s out the `jumps` that
//! shorten it in a repetitive block. `content` then `expand`s the text's own runs and checks the
//! result.

mod bits;
mod column;
mod content;
mod expand;
mod header;
mod huffman;
mod invert;
mod jumps;
mod links;
mod mtf;
mod randomised;
mod runs;
mod spell;
mod symbols;
#[cfg(test)]
mod tests;
mod walk;

use super::arena::Arena;
use bits::Bits;
use column::ColumnReader;
pub use content::BlockContent;
use header::Header;
use invert::Inverter;
use links::Links;

const LEVEL_BYTES: usize = 100_000;
const BLOCK_BYTES_MAX: usize = 9 * LEVEL_BYTES;
/// A row takes 4 bytes of link, up to 2 of trail and 1 of text. The last two need some slack.
const ARENA_BYTES: usize = 13 << 19;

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
    /// The checksum of its content.
    pub crc: u32,
    /// The lowest stream level that permits this block's size.
    pub level_min: u32,
    /// The decoded bytes.
    pub content: BlockContent,
}

/// Scratch space for decoding blocks, of which a block touches a part in proportion to its size.
#[derive(Default)]
pub struct BlockDecoder {
    column: ColumnReader,
    inverter: Inverter,
    pub(super) memory: Vec<u64>,
}

impl BlockDecoder {
    /// The most memory that a decoder holds, apart from the content that it returns.
    ///
    /// Beside the arena there are mainly the jumps.
    pub const MEMORY_BYTES: usize = ARENA_BYTES + (3 << 19);

    /// Decodes the block whose marker starts at `offset_bits`. Any bits may be there.
    pub fn decode(&mut self, input: &[u8], offset_bits: u64) -> Result<DecodedBlock, BlockError> {
        let start = Bits { input, offset_bits };
        if start.is_overrun() {
            return Err(BlockError::Truncated);
        }
        let mut bits = start;
        let header = Header::read(&mut bits)?;
        let mut links = Links::new(Arena::new(&mut self.memory, ARENA_BYTES));
        self.column.read(&mut bits, &header, &mut links)?;
        if header.origin_row >= links.row_count {
            return Err(BlockError::Damaged("the block's origin is past its end"));
        }
        let content = if header.is_randomised {
            BlockContent::randomised(randomised::open(start, bits.offset_bits, header.crc)?)
        } else {
            let packed = self.inverter.invert(&mut links, header.origin_row);
            BlockContent::check(packed, header.crc)?
        };
        Ok(DecodedBlock {
            end_bits: bits.offset_bits,
            crc: header.crc,
            level_min: links.row_count.div_ceil(LEVEL_BYTES as u32),
            content,
        })
    }
}

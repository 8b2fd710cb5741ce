//! Compresses one bzip2 block.

mod run_length;

use std::io::Write;

pub use run_length::BlockFill;

use super::crc::block_crc;

/// What a stream needs to know about a block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EncodedBlock {
    /// The block's length, without the padding.
    pub length_bits: u64,
    /// The checksum of its input.
    pub crc: u32,
}

/// Working memory for encoding blocks, allocated on demand and in proportion to the block.
#[derive(Default)]
pub struct BlockEncoder {
    stream: Vec<u8>,
}

impl BlockEncoder {
    /// The most memory that an encoder holds, at level 9.
    pub const MEMORY_BYTES: usize = 20 << 20;

    /// Appends one block to `out`, from its magic number on and padded with zero bits.
    ///
    /// The concatenation of `pieces` is not empty, and is a prefix of what a [`BlockFill`] took.
    pub fn encode(&mut self, pieces: &[&[u8]], out: &mut Vec<u8>) -> EncodedBlock {
        self.stream.clear();
        let mut encoder =
            bzip2::write::BzEncoder::new(&mut self.stream, bzip2::Compression::best());
        for piece in pieces {
            encoder.write_all(piece).expect("writes to memory");
        }
        let body = &encoder.finish().expect("writes to memory")[4..];
        let tail = u128::from_be_bytes(*body.last_chunk().expect("holds a block"));
        let padding_bits = (0..8)
            .find(|bits| (tail >> (32 + bits)) & 0xffff_ffff_ffff == 0x1772_4538_5090)
            .expect("ends with a trailer");
        out.extend_from_slice(&body[..body.len() - 10]);
        *out.last_mut().expect("holds a block") &= 0xff << padding_bits;
        EncodedBlock {
            length_bits: body.len() as u64 * 8 - 80 - padding_bits,
            crc: block_crc(pieces),
        }
    }
}

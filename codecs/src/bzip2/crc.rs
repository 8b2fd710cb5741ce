//! The checksum of a block's uncompressed bytes.

use crc_fast::{CrcAlgorithm, Digest};

/// CRC-32/BZIP2 of the concatenation of `pieces`.
pub(crate) fn block_crc(pieces: &[&[u8]]) -> u32 {
    let mut digest = Digest::new(CrcAlgorithm::Crc32Bzip2);
    for piece in pieces {
        digest.update(piece);
    }
    digest.finalize() as u32
}

//! Bare LZ4 blocks of under 2,000 MiB, with no frame or checksum, for a program's temporary data.

use crate::formats::liblz4;

/// Appends `raw` as one block.
pub fn compress(raw: &[u8], out: &mut Vec<u8>) {
    liblz4::compress_block(raw, 1, out);
}

/// The content of `block`, if it is a block that holds exactly `raw_bytes`.
pub fn decompress(block: &[u8], raw_bytes: usize) -> Option<Vec<u8>> {
    let mut raw = Vec::new();
    let written_bytes = liblz4::decompress_block(block, raw_bytes, &mut raw).ok()?;
    (written_bytes == raw_bytes).then_some(raw)
}

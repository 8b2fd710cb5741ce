//! The formats whose blocks are compressed by libraries.

pub(crate) mod deflate;
pub(crate) mod hadoop;
mod libdeflate;
pub(crate) mod liblz4;
mod libzstd;
pub(crate) mod lz4;
pub(crate) mod xz;
pub(crate) mod zstd;

use crate::decoder::frames::Frame;
use crate::decoder::{Failure, Input};

/// Whether `head` starts one of the metadata frames that zstd and LZ4 have in common.
fn is_skippable(head: &[u8]) -> bool {
    matches!(head, [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..])
}

fn skippable_frame(input: &mut Input, offset_bytes: u64) -> Result<Frame, Failure> {
    let content_bytes = u32::from_le_bytes(input.require(offset_bytes + 4)?);
    Ok(Frame::Skipped {
        length_bytes: 8 + u64::from(content_bytes),
    })
}

//! Tells harmless padding after the last frame from the remains of further frames.

use memchr::memmem::Finder;

use super::{DecodeCause, DecodeNote, Failure, Input};
use crate::Codec;
use crate::format::Format;

const STRIDE_BYTES: usize = 64 << 10;

/// Judges the rest of the input, from `offset_bytes` where a frame should start but none does.
pub(super) fn judge(
    format: &'static dyn Format,
    input: &mut Input,
    offset_bytes: u64,
) -> Result<DecodeNote, Failure> {
    let magic = format.facts().magic;
    let head = input.peek(offset_bytes, Codec::DETECT_BYTES)?;
    let wrong_bytes = magic.iter().zip(&head).filter(|(a, b)| a != b).count();
    if wrong_bytes == 0 && head.len() < Codec::DETECT_BYTES {
        return Err(input.truncated());
    }
    let is_one_byte_off = format.has_signature() && head.len() >= magic.len() && wrong_bytes <= 1;
    if is_one_byte_off || format.is_nearly_start(&head) {
        return Err(DecodeCause::BAD_HEADER.at(offset_bytes));
    }
    if offset_bytes == 0 {
        return Err(DecodeCause::WrongFormat.at(0));
    }
    if Codec::detect(&head).is_some() {
        return Err(DecodeCause::Damaged("data in another format follows").at(offset_bytes));
    }

    let finder = Finder::new(magic);
    for from_bytes in (offset_bytes..).step_by(STRIDE_BYTES) {
        input.release(from_bytes);
        let junk = input.peek(from_bytes, STRIDE_BYTES + Codec::DETECT_BYTES)?;
        if finder
            .find_iter(&junk)
            .any(|at| format.is_start(&junk[at..]))
        {
            return Err(DecodeCause::JUNK_BEFORE_DATA.at(offset_bytes));
        }
        if junk.len() <= STRIDE_BYTES {
            break;
        }
    }
    Ok(DecodeNote::TrailingJunk { offset_bytes })
}

//! Safe calls into liblz4.

use std::ffi::{CStr, c_int};
use std::ptr::{null, null_mut};

use lz4_sys as sys;

use crate::DecodeCause;
use crate::decoder::streamed::Inflater;

/// The lowest level of the slower, stronger compressor: `LZ4HC_CLEVEL_MIN` since liblz4 1.10.
const HIGH_LEVEL_MIN: u32 = 2;

/// The most that a block of `raw_bytes` can grow to.
pub(super) const fn bound_bytes(raw_bytes: usize) -> usize {
    raw_bytes + raw_bytes / 255 + 16
}

fn as_int(length_bytes: usize) -> c_int {
    length_bytes.try_into().expect("blocks are far below 2 GiB")
}

/// Appends one bare block.
pub(crate) fn compress_block(raw: &[u8], level: u32, out: &mut Vec<u8>) {
    let room_bytes = bound_bytes(raw.len());
    out.reserve(room_bytes);
    let (from, to) = (
        raw.as_ptr().cast(),
        out.spare_capacity_mut().as_mut_ptr().cast(),
    );
    let (length, room) = (as_int(raw.len()), as_int(room_bytes));
    // SAFETY: the lengths passed are those of `raw` and of the room reserved. The library returns
    // how many bytes of that room it has written.
    unsafe {
        let written_bytes = if level < HIGH_LEVEL_MIN {
            sys::LZ4_compress_default(from, to, length, room)
        } else {
            sys::LZ4_compress_HC(from, to, length, room, level as c_int)
        };
        assert!(written_bytes > 0, "out of memory");
        out.set_len(out.len() + written_bytes as usize);
    }
}

/// Appends the content of one bare block, and returns its size, which is at most `room_bytes`.
pub(crate) fn decompress_block(
    block: &[u8],
    room_bytes: usize,
    out: &mut Vec<u8>,
) -> Result<usize, DecodeCause> {
    out.reserve(room_bytes);
    let (from, to) = (
        block.as_ptr().cast(),
        out.spare_capacity_mut().as_mut_ptr().cast(),
    );
    // SAFETY: as above. This entry point is the one that is safe on any input.
    unsafe {
        let code = sys::LZ4_decompress_safe(from, to, as_int(block.len()), as_int(room_bytes));
        let written_bytes = usize::try_from(code).or(Err(INVALID_BLOCK))?;
        out.set_len(out.len() + written_bytes);
        Ok(written_bytes)
    }
}

pub(super) const INVALID_BLOCK: DecodeCause = DecodeCause::Damaged("a block is invalid");
pub(super) const BAD_CHECKSUM: DecodeCause =
    DecodeCause::Damaged("the content does not match its checksum or size");

pub(super) struct FrameDecoder(sys::LZ4FDecompressionContext);

impl Default for FrameDecoder {
    fn default() -> Self {
        let mut context = sys::LZ4FDecompressionContext(null_mut());
        // SAFETY: the call only fills in `context`, which stays null on failure.
        unsafe { sys::LZ4F_createDecompressionContext(&mut context, sys::LZ4F_VERSION) };
        assert!(!context.0.is_null(), "out of memory");
        Self(context)
    }
}

impl Inflater for FrameDecoder {
    fn inflate(&mut self, input: &mut &[u8], out: &mut Vec<u8>) -> Result<bool, DecodeCause> {
        let spare = out.spare_capacity_mut();
        let (mut read_bytes, mut written_bytes) = (input.len(), spare.len());
        // SAFETY: the context is live, and the lengths passed are those of the slices; on success
        // the library replaces them by how much it has read and written. Without options it keeps
        // no pointer into either. Error names are static C strings.
        unsafe {
            let (to, from) = (spare.as_mut_ptr().cast(), input.as_ptr());
            let code = sys::LZ4F_decompress(
                self.0,
                to,
                &mut written_bytes,
                from,
                &mut read_bytes,
                null(),
            );
            if sys::LZ4F_isError(code) != 0 {
                return Err(explain(CStr::from_ptr(sys::LZ4F_getErrorName(code))));
            }
            out.set_len(out.len() + written_bytes);
            *input = &input[read_bytes..];
            Ok(code == 0)
        }
    }
}

fn explain(error_name: &CStr) -> DecodeCause {
    match error_name.to_bytes() {
        b"ERROR_contentChecksum_invalid" | b"ERROR_blockChecksum_invalid" => BAD_CHECKSUM,
        _ => INVALID_BLOCK,
    }
}

impl Drop for FrameDecoder {
    fn drop(&mut self) {
        // SAFETY: allocated in `default`, and freed only here.
        unsafe { sys::LZ4F_freeDecompressionContext(self.0) };
    }
}

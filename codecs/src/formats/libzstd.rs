//! Safe calls into libzstd's compressor, at the level where blocks of one frame can be made apart.

use std::io;
use std::ptr::{NonNull, null};

use zstd_safe::zstd_sys::{self as sys, ZSTD_CCtx};

unsafe extern "C" {
    /// What libzstd's own threads call for the same purpose. It is in no public header, but the
    /// library is linked statically.
    fn ZSTD_invalidateRepCodes(context: *mut ZSTD_CCtx);
}

pub(super) struct Compressor(NonNull<ZSTD_CCtx>);

// SAFETY: the context is plain memory, tied to no thread and reached only through `&mut self`.
unsafe impl Send for Compressor {}

impl Default for Compressor {
    fn default() -> Self {
        // SAFETY: the call has no preconditions.
        Self(NonNull::new(unsafe { sys::ZSTD_createCCtx() }).expect("out of memory"))
    }
}

impl Compressor {
    /// The memory that compressing `raw_bytes` at once takes.
    pub fn memory_bytes(level: u32, raw_bytes: usize) -> usize {
        // SAFETY: both calls only compute with their arguments.
        unsafe { sys::ZSTD_estimateCCtxSize_usingCParams(parameters(level, raw_bytes).cParams) }
    }

    /// Appends a frame with its content size and checksum.
    pub fn write_frame(&mut self, raw: &[u8], level: u32, out: &mut Vec<u8>) -> io::Result<()> {
        let mut parameters = parameters(level, raw.len());
        parameters.fParams.contentSizeFlag = 1;
        parameters.fParams.checksumFlag = 1;
        self.begin(parameters, raw.len())?;
        self.append(sys::ZSTD_compressEnd, raw, out)
    }

    /// Appends blocks that can follow any others in a frame whose window is at least as large as
    /// `raw`. None of them is marked as the last.
    pub fn write_blocks(&mut self, raw: &[u8], level: u32, out: &mut Vec<u8>) -> io::Result<()> {
        self.begin(parameters(level, raw.len()), raw.len())?;
        let start = out.len();
        self.append(sys::ZSTD_compressContinue, &[], out)?;
        out.truncate(start); // That was the frame header.
        // SAFETY: the context is live and has just begun a frame with no dictionary. From here on
        // it will not rely on the recent offsets, which earlier blocks leave in the decoder.
        unsafe { ZSTD_invalidateRepCodes(self.0.as_ptr()) };
        self.append(sys::ZSTD_compressContinue, raw, out)
    }

    fn begin(&mut self, parameters: sys::ZSTD_parameters, raw_bytes: usize) -> io::Result<()> {
        // SAFETY: the context is live, and a null dictionary of no bytes means none. This also
        // makes it forget the input of the frame before.
        let code = unsafe {
            sys::ZSTD_compressBegin_advanced(self.0.as_ptr(), null(), 0, parameters, raw_bytes as _)
        };
        check(code).map(drop)
    }

    fn append(&mut self, compress: Compress, raw: &[u8], out: &mut Vec<u8>) -> io::Result<()> {
        out.reserve(zstd_safe::compress_bound(raw.len()));
        let spare = out.spare_capacity_mut();
        // SAFETY: the context is live, and the lengths passed are those of the slices. The library
        // returns how many bytes of the spare capacity it has written.
        unsafe {
            let (to, from) = (spare.as_mut_ptr().cast(), raw.as_ptr().cast());
            let written_bytes = check(compress(self.0.as_ptr(), to, spare.len(), from, raw.len()))?;
            out.set_len(out.len() + written_bytes);
        }
        Ok(())
    }
}

type Compress = unsafe extern "C" fn(
    *mut ZSTD_CCtx,
    *mut std::ffi::c_void,
    usize,
    *const std::ffi::c_void,
    usize,
) -> usize;

impl Drop for Compressor {
    fn drop(&mut self) {
        // SAFETY: allocated in `default`, and freed only here.
        unsafe { sys::ZSTD_freeCCtx(self.0.as_ptr()) };
    }
}

fn parameters(level: u32, raw_bytes: usize) -> sys::ZSTD_parameters {
    // SAFETY: the call only computes with its arguments. A size of zero would mean "unknown".
    unsafe { sys::ZSTD_getParams(level as i32, raw_bytes.max(1) as u64, 0) }
}

fn check(code: usize) -> io::Result<usize> {
    // SAFETY: the call only computes with its argument.
    match unsafe { sys::ZSTD_isError(code) } {
        0 => Ok(code),
        _ => Err(io::Error::other(zstd_safe::get_error_name(code))),
    }
}

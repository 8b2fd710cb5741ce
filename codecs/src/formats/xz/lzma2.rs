//! Safe calls into liblzma's LZMA2 compressor. Unlike the `liblzma` crate's, this one can start
//! again in the memory that it has, which for small blocks saves a fifth of the time.

use std::alloc::{self, Layout};
use std::ffi::c_void;
use std::io;
use std::mem::zeroed;
use std::ptr::null_mut;

use liblzma_sys as sys;

pub(super) struct Compressor(sys::lzma_stream);

// SAFETY: the stream is plain memory, tied to no thread and reached only through `&mut self`.
unsafe impl Send for Compressor {}

impl Default for Compressor {
    fn default() -> Self {
        // SAFETY: all zeros is the documented state of a stream that has no coder yet.
        let mut stream: sys::lzma_stream = unsafe { zeroed() };
        stream.allocator = ALLOCATOR;
        Self(stream)
    }
}

impl Compressor {
    /// Appends the LZMA2 chunks of `raw` and their end mark.
    pub fn compress(
        &mut self,
        raw: &[u8],
        level: u32,
        dictionary_bytes: u32,
        out: &mut Vec<u8>,
    ) -> io::Result<()> {
        self.begin(level, dictionary_bytes)?;
        (self.0.next_in, self.0.avail_in) = (raw.as_ptr(), raw.len());
        loop {
            out.reserve(raw.len() / 8 + 64);
            let spare = out.spare_capacity_mut();
            (self.0.next_out, self.0.avail_out) = (spare.as_mut_ptr().cast(), spare.len());
            // SAFETY: the stream has a coder, and points at the rest of `raw` and at the spare
            // capacity, all of which but `avail_out` it has written afterwards.
            let code = unsafe {
                let code = sys::lzma_code(&mut self.0, sys::LZMA_FINISH);
                out.set_len(out.capacity() - self.0.avail_out);
                code
            };
            if code == sys::LZMA_STREAM_END {
                return Ok(());
            }
            check(code)?;
        }
    }

    fn begin(&mut self, level: u32, dictionary_bytes: u32) -> io::Result<()> {
        // SAFETY: the options are integers and pointers, for which zero is valid. The list of
        // filters has its terminator, and the library copies what it needs from it.
        unsafe {
            let mut options: sys::lzma_options_lzma = zeroed();
            assert_eq!(sys::lzma_lzma_preset(&mut options, level), 0, "a level");
            options.dict_size = dictionary_bytes;
            let filters = [
                (sys::LZMA_FILTER_LZMA2, (&raw mut options).cast()),
                (sys::LZMA_VLI_UNKNOWN, null_mut()),
            ];
            let filters = filters.map(|(id, options)| sys::lzma_filter { id, options });
            check(sys::lzma_raw_encoder(&mut self.0, filters.as_ptr()))
        }
    }
}

impl Drop for Compressor {
    fn drop(&mut self) {
        // SAFETY: this frees the stream's coder, if it has one.
        unsafe { sys::lzma_end(&mut self.0) }
    }
}

/// The match finder jumps all over some 100 MB. Taking them from the program's own allocator, which
/// may use huge pages where the C library's does not, makes it about a sixth faster.
const ALLOCATOR: &sys::lzma_allocator = &sys::lzma_allocator {
    alloc: Some(allocate),
    free: Some(free),
    opaque: null_mut(),
};

/// Each allocation starts with its layout, in this many bytes, and is aligned to as many.
const HEADER_BYTES: usize = 64;

extern "C" fn allocate(_: *mut c_void, count: usize, size_bytes: usize) -> *mut c_void {
    let total_bytes = count
        .saturating_mul(size_bytes)
        .saturating_add(HEADER_BYTES);
    let Ok(layout) = Layout::from_size_align(total_bytes, HEADER_BYTES) else {
        return null_mut();
    };
    // SAFETY: the layout is not empty, and has the room and the alignment for the header.
    unsafe {
        let header = alloc::alloc(layout);
        if header.is_null() {
            return null_mut();
        }
        header.cast::<Layout>().write(layout);
        header.add(HEADER_BYTES).cast()
    }
}

extern "C" fn free(_: *mut c_void, memory: *mut c_void) {
    if !memory.is_null() {
        // SAFETY: only liblzma calls this, once for each result of `allocate`.
        unsafe {
            let header = memory.cast::<u8>().sub(HEADER_BYTES);
            alloc::dealloc(header, header.cast::<Layout>().read());
        }
    }
}

fn check(code: sys::lzma_ret) -> io::Result<()> {
    match code {
        sys::LZMA_OK => Ok(()),
        sys::LZMA_MEM_ERROR => Err(io::ErrorKind::OutOfMemory.into()),
        _ => Err(io::Error::other(format!("liblzma failed with code {code}"))),
    }
}

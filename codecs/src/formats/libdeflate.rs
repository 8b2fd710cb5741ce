//! Safe calls into libdeflate, which works on whole buffers only.

use std::ptr::NonNull;

use libdeflate_sys as sys;

pub(super) struct Compressor(NonNull<sys::libdeflate_compressor>);

// SAFETY: the object is plain memory, tied to no thread and reached only through `&mut self`.
unsafe impl Send for Compressor {}

impl Compressor {
    /// `level` is 1 to 12.
    pub fn new(level: u32) -> Self {
        // SAFETY: any level may be passed; a bad one gives null.
        let compressor = unsafe { sys::libdeflate_alloc_compressor(level as i32) };
        Self(NonNull::new(compressor).expect("out of memory"))
    }

    /// Appends a complete raw deflate stream.
    pub fn compress(&mut self, raw: &[u8], out: &mut Vec<u8>) {
        // SAFETY: the compressor is live, and the lengths passed are those of the slices. The
        // library returns how many bytes of the spare capacity it has written.
        unsafe {
            let compressor = self.0.as_ptr();
            out.reserve(sys::libdeflate_deflate_compress_bound(
                compressor,
                raw.len(),
            ));
            let spare = out.spare_capacity_mut();
            let written_bytes = sys::libdeflate_deflate_compress(
                compressor,
                raw.as_ptr().cast(),
                raw.len(),
                spare.as_mut_ptr().cast(),
                spare.len(),
            );
            assert!(written_bytes > 0, "the bound is enough");
            out.set_len(out.len() + written_bytes);
        }
    }
}

impl Drop for Compressor {
    fn drop(&mut self) {
        // SAFETY: allocated in `new`, and freed only here.
        unsafe { sys::libdeflate_free_compressor(self.0.as_ptr()) }
    }
}

pub(super) struct Decompressor(NonNull<sys::libdeflate_decompressor>);

// SAFETY: as for `Compressor`.
unsafe impl Send for Decompressor {}

impl Default for Decompressor {
    fn default() -> Self {
        // SAFETY: the call has no preconditions.
        Self(NonNull::new(unsafe { sys::libdeflate_alloc_decompressor() }).expect("out of memory"))
    }
}

impl Decompressor {
    /// Decodes into the spare capacity of `out`, and says whether `member` is exactly one intact
    /// gzip member.
    pub fn gunzip(&mut self, member: &[u8], out: &mut Vec<u8>) -> bool {
        let (mut read_bytes, mut written_bytes) = (0, 0);
        let spare = out.spare_capacity_mut();
        // SAFETY: the decompressor is live, and the lengths passed are those of the slices. On
        // success the library reports how many bytes of the spare capacity it has written.
        unsafe {
            let result = sys::libdeflate_gzip_decompress_ex(
                self.0.as_ptr(),
                member.as_ptr().cast(),
                member.len(),
                spare.as_mut_ptr().cast(),
                spare.len(),
                &mut read_bytes,
                &mut written_bytes,
            );
            if result != sys::libdeflate_result_LIBDEFLATE_SUCCESS {
                return false;
            }
            out.set_len(out.len() + written_bytes);
        }
        read_bytes == member.len()
    }
}

impl Drop for Decompressor {
    fn drop(&mut self) {
        // SAFETY: allocated in `default`, and freed only here.
        unsafe { sys::libdeflate_free_decompressor(self.0.as_ptr()) }
    }
}

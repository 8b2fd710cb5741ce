//! Positioned reads through an io_uring, several in flight at once.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;

use io_uring::{IoUring, Probe, opcode, types};

/// A buffer is read as this many requests, so that a cold read keeps the device's queue filled.
const READS_IN_FLIGHT: usize = 4;
const READ_BYTES_MIN: usize = 256 << 10;

/// A ring with nothing in flight between calls.
pub struct Ring(IoUring);

impl Ring {
    /// Fails where the kernel lacks or forbids io_uring or its plain read.
    pub fn new() -> io::Result<Self> {
        let ring = IoUring::new(READS_IN_FLIGHT as u32)?;
        let mut probe = Probe::new();
        ring.submitter().register_probe(&mut probe)?;
        if !probe.is_supported(opcode::Read::CODE) {
            return Err(io::ErrorKind::Unsupported.into());
        }
        Ok(Self(ring))
    }

    /// Appends up to `length` bytes from `offset` to `buffer` and returns how many. As with
    /// `pread`, fewer may come, and none means the end of the file.
    ///
    /// The ring is consumed on failure, since it may then have requests left in it.
    pub fn read_at(
        mut self,
        file: &File,
        offset: u64,
        length: usize,
        buffer: &mut Vec<u8>,
    ) -> io::Result<(Self, usize)> {
        let part_bytes = length.div_ceil(READS_IN_FLIGHT).max(READ_BYTES_MIN);
        let parts = buffer.spare_capacity_mut()[..length].chunks_mut(part_bytes);
        let part_count = parts.len();
        for (index, part) in parts.enumerate() {
            let fd = types::Fd(file.as_raw_fd());
            let read = opcode::Read::new(fd, part.as_mut_ptr().cast(), part.len() as u32)
                .offset(offset + (index * part_bytes) as u64)
                .build()
                .user_data(index as u64);
            // SAFETY: `part` stays allocated and untouched until its completion is taken below.
            // If we cannot wait for that, the allocation is leaked instead of freed.
            unsafe { self.0.submission().push(&read) }.expect("the queue was empty");
        }

        let mut results = [0; READS_IN_FLIGHT];
        let mut awaited = part_count;
        while awaited > 0 {
            match self.0.submit_and_wait(awaited) {
                Err(error) if error.kind() != io::ErrorKind::Interrupted => {
                    std::mem::take(buffer).leak();
                    return Err(error);
                }
                _ => {}
            }
            for completion in self.0.completion() {
                results[completion.user_data() as usize] = completion.result();
                awaited -= 1;
            }
        }

        // Whatever follows a short part is not contiguous, and is read again by the caller.
        let mut filled = 0;
        for &result in &results[..part_count] {
            let count =
                usize::try_from(result).map_err(|_| io::Error::from_raw_os_error(-result))?;
            filled += count;
            if count < part_bytes {
                break;
            }
        }
        // SAFETY: the kernel has written the first `filled` bytes of the spare capacity.
        unsafe { buffer.set_len(buffer.len() + filled) };
        Ok((self, filled))
    }
}

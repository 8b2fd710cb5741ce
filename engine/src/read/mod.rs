//! How bytes enter memory: files through io_uring or `pread`, pipes through `read`.
//!
//! One ring copies cached data on one thread, so a file's pieces are read in lanes of their own,
//! each with its ring, ahead of whoever pulls them. Files are never mapped: touching a mapping
//! of a log that has just been truncated raises SIGBUS.

mod file;
mod pipe;
mod relay;
mod uring;

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use pipemill_codecs::{BUFFER_BYTES, Buffer, Bytes, Scratch, Workers};

pub(crate) use file::Backing;
pub use file::{FileRange, FileSource, OpenFile};
pub(crate) use pipe::{PipeSource, PipeWatch, is_writable, pace, read_some};
use uring::Ring;

use crate::control::Counters;
use crate::error::{Error, Result};
use crate::resources::ReaderKind;
use crate::trace::Stage;

/// This many lanes copy faster than memory delivers.
const LANES_MAX: usize = 8;

/// The reading lanes of one job.
#[derive(Clone)]
pub(crate) struct Reader {
    lanes: Workers,
    /// `Auto` only where the probe got a ring.
    kind: ReaderKind,
}

impl Reader {
    /// Probes for io_uring, once.
    pub fn new(kind: ReaderKind, lane_count: usize, counters: &Counters) -> Result<Self> {
        let ring = match kind {
            ReaderKind::Pread => None,
            ReaderKind::Auto => Ring::new().ok(),
            ReaderKind::Uring => Some(Ring::new().map_err(|error| {
                Error::Invalid(format!(
                    "io_uring is not available: {error}; a container's seccomp profile or \
                     kernel.io_uring_disabled may forbid it, and the pread reader works without"
                ))
            })?),
        };
        let lane_count = lane_count.min(LANES_MAX);
        let lanes = Workers::new(lane_count);
        let kind = ring.as_ref().map_or(ReaderKind::Pread, |_| kind);
        lanes.run(|scratch| *scratch.get() = ring);
        // Lanes take turns, and the first read should get the one that has the ring.
        (1..lane_count).for_each(|_| lanes.run(|_| ()));
        let lanes = counters.metered(&lanes, Stage::Read);
        Ok(Self { lanes, kind })
    }
}

/// Reads `length` bytes from `offset`, or as many as the file has there.
fn read_at(
    scratch: &mut Scratch,
    kind: ReaderKind,
    file: &File,
    offset: u64,
    length: usize,
) -> io::Result<Bytes> {
    let mut uses_ring = kind != ReaderKind::Pread;
    let mut fill = |buffer: &mut Vec<u8>, scratch: &mut Scratch| {
        while buffer.len() < length {
            let (offset, wanted) = (offset + buffer.len() as u64, length - buffer.len());
            let count = if uses_ring {
                ring_read(scratch.get(), file, offset, wanted, buffer)
            } else {
                plain_read(file, offset, wanted, buffer)
            };
            match count {
                Ok(0) => break,
                // A further ring can be refused, for locked memory or descriptors.
                Err(_) if uses_ring && kind == ReaderKind::Auto => uses_ring = false,
                Err(error) if error.kind() != io::ErrorKind::Interrupted => return Err(error),
                _ => {}
            }
        }
        Ok(())
    };
    if length < BUFFER_BYTES / 2 {
        let mut exact = Vec::with_capacity(length);
        fill(&mut exact, scratch).map(|()| exact.into())
    } else {
        let mut pooled = Buffer::new();
        fill(&mut pooled, scratch).map(|()| pooled.freeze())
    }
}

fn ring_read(
    kept: &mut Option<Ring>,
    file: &File,
    offset: u64,
    length: usize,
    buffer: &mut Vec<u8>,
) -> io::Result<usize> {
    let ring = kept.take().map_or_else(Ring::new, Ok)?;
    let (ring, count) = ring.read_at(file, offset, length, buffer)?;
    *kept = Some(ring);
    Ok(count)
}

fn plain_read(file: &File, offset: u64, length: usize, buffer: &mut Vec<u8>) -> io::Result<usize> {
    let start = buffer.len();
    buffer.resize(start + length, 0);
    let count = file.read_at(&mut buffer[start..], offset);
    buffer.truncate(start + *count.as_ref().unwrap_or(&0));
    count
}

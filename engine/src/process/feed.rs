//! The thread that writes a child's standard input.

use std::cell::Cell;
use std::io;
use std::process::ChildStdin;

use pipemill_codecs::BUFFER_BYTES;
use rustix::io::Errno;
use rustix::pipe::{SpliceFlags, splice};

use super::watch::Watch;
use crate::error::{Error, Result};
use crate::feed::{Feed, Segment};
use crate::read::{FileRange, is_writable, pace};

/// Feeds until the feed ends or the child wants no more.
pub fn feed(watch: &Watch<'_>, mut feed: Feed<'_>, stdin: ChildStdin) -> Result<()> {
    rustix::io::ioctl_fionbio(&stdin, true).map_err(io::Error::from)?;
    let feeder = Feeder {
        watch,
        stdin,
        unpaced_bytes: Cell::new(0),
    };
    match feeder.feed(&mut feed) {
        Err(Error::Cancelled) if feed.abandon.is_cancelled() => Ok(()),
        // The child is stopped before its input closes, lest it take a part for the whole.
        result => {
            watch.attend(result);
            Ok(())
        }
    }
}

struct Feeder<'a> {
    watch: &'a Watch<'a>,
    stdin: ChildStdin,
    /// What has been written since the pipe was last full.
    unpaced_bytes: Cell<usize>,
}

impl Feeder<'_> {
    fn feed(&self, feed: &mut Feed<'_>) -> Result<()> {
        while let Some(segment) = self.watch.detained(|| feed.next_segment())? {
            let mut source = match segment {
                Segment::Stream(source) => source,
                Segment::File(mut range) => {
                    if !self.splice(&mut range)? {
                        return Ok(());
                    }
                    Box::new(range.into_source(self.watch.context))
                }
            };
            while let Some(piece) = self.watch.detained(|| source.pull())? {
                let mut rest = &piece[..];
                while !rest.is_empty() {
                    let written = self.when_writable(|| rustix::io::write(&self.stdin, rest));
                    match written.map_err(io::Error::from)? {
                        Some(count) => rest = &rest[count..],
                        None => return Ok(()),
                    }
                }
            }
        }
        Ok(())
    }

    /// Moves the file's pages into the pipe, and returns whether the child wants more. Whatever
    /// the file system cannot splice is left in `unfed`, where reading it gives bytes or the cause.
    fn splice(&self, unfed: &mut FileRange) -> Result<bool> {
        let FileRange { file, range } = unfed;
        let Some(descriptor) = file.local() else {
            return Ok(true);
        };
        while !range.is_empty() {
            let length = (range.end - range.start).min(BUFFER_BYTES as u64) as usize;
            let moved = self.when_writable(|| {
                let offset = Some(&mut range.start);
                splice(
                    descriptor,
                    offset,
                    &self.stdin,
                    None,
                    length,
                    SpliceFlags::NONBLOCK,
                )
            });
            match moved {
                Ok(None) => return Ok(false),
                Ok(Some(0)) | Err(_) => break,
                Ok(Some(count)) => self
                    .watch
                    .context
                    .control
                    .counters
                    .input_bytes
                    .add(count as u64),
            }
        }
        self.watch.check_at_end(file);
        Ok(true)
    }

    /// Repeats `write` until it moves something. `None` when nobody will read it.
    fn when_writable(
        &self,
        mut write: impl FnMut() -> Result<usize, Errno>,
    ) -> Result<Option<usize>, Errno> {
        while !self.watch.is_stopped() && self.watch.time_since_end().is_none() {
            match write() {
                Ok(count) => {
                    self.watch.note_progress();
                    self.unpaced_bytes.update(|bytes| bytes + count);
                    return Ok(Some(count));
                }
                Err(Errno::PIPE) => break,
                Err(Errno::AGAIN | Errno::INTR) => {
                    pace(&self.stdin, self.unpaced_bytes.take())
                        .and_then(|()| is_writable(&self.stdin))
                        .map_err(|_| Errno::IO)?;
                }
                Err(error) => return Err(error),
            }
        }
        Ok(None)
    }
}

//! Pipes, terminals and devices: read in order, and never waited on without an eye on [`Cancel`].

use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use pipemill_codecs::{BUFFER_BYTES, Buffer, Bytes, Source};
use rustix::buffer::spare_capacity;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno;

use crate::context::Context;
use crate::control::{Cancel, TICK};
use crate::error::{Doing, Result};
use crate::trace::Stage;

fn is_ready(fd: impl AsFd, flags: PollFlags, patience: Duration) -> io::Result<bool> {
    let timeout = patience.try_into().map_err(io::Error::other)?;
    match poll(&mut [PollFd::new(&fd, flags)], Some(&timeout)) {
        Err(Errno::INTR) => Ok(false),
        ready => Ok(ready? > 0),
    }
}

/// Waits up to `patience` until a read would not block.
pub fn is_readable(fd: impl AsFd, patience: Duration) -> io::Result<bool> {
    is_ready(fd, PollFlags::IN, patience)
}

/// Waits up to a tick until a write would not block.
pub fn is_writable(fd: impl AsFd) -> io::Result<bool> {
    is_ready(fd, PollFlags::OUT, TICK)
}

/// Call this after `moved_bytes` have passed through a pipe that can take or give no more. A peer
/// that moves a few kilobytes at a time, as stdio does, would wake us for each, which costs it as
/// much as awk's own work on them. So we stay away until a peer moving 2 GB/s would need us, or
/// until it closes its end.
pub fn pace(pipe: impl AsFd, moved_bytes: usize) -> io::Result<()> {
    const SMALL_BYTES: usize = 32 << 10;
    if (1..=SMALL_BYTES).contains(&moved_bytes)
        && let Ok(pipe_bytes) = rustix::pipe::fcntl_getpipe_size(&pipe)
    {
        is_ready(
            pipe,
            PollFlags::empty(),
            Duration::from_nanos(pipe_bytes as u64 / 2),
        )?;
    }
    Ok(())
}

/// Reads into the spare capacity of `buffer`. `Some(0)` is the end, and `None` a tick of silence.
pub fn read_some(fd: impl AsFd, buffer: &mut Vec<u8>) -> io::Result<Option<usize>> {
    if !is_readable(&fd, TICK)? {
        return Ok(None);
    }
    let count = match rustix::io::read(&fd, spare_capacity(buffer)) {
        Err(Errno::INTR | Errno::AGAIN) => return Ok(None),
        count => count?,
    };
    if buffer.len() < buffer.capacity() {
        pace(&fd, count)?;
    }
    Ok(Some(count))
}

/// An input that can be read only once. A piece ends early when its writer is slow.
pub struct PipeSource {
    context: Context,
    file: Arc<File>,
    path: PathBuf,
    abandon: Cancel,
    ended: bool,
}

impl PipeSource {
    pub fn new(context: &Context, file: Arc<File>, path: &Path, abandon: &Cancel) -> Self {
        // Fewer, larger reads. It fails harmlessly on anything but a pipe, or past the user's quota.
        let _ = rustix::pipe::fcntl_setpipe_size(&file, BUFFER_BYTES);
        Self {
            context: context.clone(),
            file,
            path: path.to_owned(),
            abandon: abandon.clone(),
            ended: false,
        }
    }

    fn fill(&mut self, buffer: &mut Vec<u8>) -> Result<()> {
        let _timer = self.context.control.counters.time(Stage::Read);
        let started = Instant::now();
        while !self.ended && buffer.len() < buffer.capacity() {
            self.context.control.cancel.check()?;
            self.abandon.check()?;
            match read_some(&self.file, buffer).doing("read", &self.path)? {
                Some(0) => self.ended = true,
                None if !buffer.is_empty() => break,
                Some(_) if started.elapsed() > TICK * 4 => break,
                _ => {}
            }
        }
        Ok(())
    }
}

impl Source for PipeSource {
    fn pull(&mut self) -> io::Result<Option<Bytes>> {
        let mut buffer = Buffer::new();
        self.fill(&mut buffer)?;
        self.context
            .control
            .counters
            .input_bytes
            .add(buffer.len() as u64);
        Ok((!buffer.is_empty()).then(|| buffer.freeze()))
    }
}

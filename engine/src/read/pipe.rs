//! Pipes, terminals and devices: read in order, and never waited on without an eye on [`Cancel`].

use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use pipemill_codecs::{BUFFER_BYTES, Buffer, Bytes, Source};
use rustix::buffer::spare_capacity;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno;

use super::relay::Relays;
use crate::context::Context;
use crate::control::{Cancel, TICK};
use crate::error::{Doing, Result};
use crate::trace::Stage;

/// Copying out of a pipe is a thirtieth of the work of bzip2, and a fifth of zstd's. A narrower job
/// than this is not held back by doing it on one thread.
const RELAYING_SLOTS_MIN: usize = 8;

fn is_ready(fd: impl AsFd, flags: PollFlags, patience: Duration) -> io::Result<bool> {
    let timeout = patience.try_into().map_err(io::Error::other)?;
    match poll(&mut [PollFd::new(&fd, flags)], Some(&timeout)) {
        Err(Errno::INTR) => Ok(false),
        ready => Ok(ready? > 0),
    }
}

/// Waits up to `patience` until a read would not block.
fn is_readable(fd: impl AsFd, patience: Duration) -> io::Result<bool> {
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

/// Reads into the spare capacity of `buffer`, which has some. `Some(0)` is the end, and `None` a
/// tick of silence.
pub fn read_some(fd: impl AsFd, buffer: &mut Vec<u8>) -> io::Result<Option<usize>> {
    let room_bytes = buffer.capacity() - buffer.len();
    take_some(&fd, room_bytes, || {
        rustix::io::read(&fd, spare_capacity(buffer))
    })
}

/// The same for any way to `take` up to `room_bytes`.
fn take_some(
    fd: impl AsFd,
    room_bytes: usize,
    take: impl FnOnce() -> Result<usize, Errno>,
) -> io::Result<Option<usize>> {
    if !is_readable(&fd, TICK)? {
        return Ok(None);
    }
    let count = match take() {
        Err(Errno::INTR | Errno::AGAIN) => return Ok(None),
        count => count?,
    };
    if count < room_bytes {
        pace(&fd, count)?;
    }
    Ok(Some(count))
}

/// An input that can be read only once. A piece ends early when its writer is slow.
pub struct PipeSource {
    pipe: Pipe,
    /// Tried once, when the pipe has proved fast enough to half fill a buffer.
    relays: Option<io::Result<Relays>>,
    has_read_ahead: Arc<AtomicBool>,
}

/// Tells whether a [`PipeSource`] has more to give.
#[derive(Clone)]
pub struct PipeWatch {
    file: Arc<File>,
    has_read_ahead: Arc<AtomicBool>,
}

impl PipeWatch {
    /// Waits up to `patience` until a pull would not wait for the writer.
    pub fn has_more(&self, patience: Duration) -> io::Result<bool> {
        Ok(self.has_read_ahead.load(Relaxed) || is_readable(&self.file, patience)?)
    }
}

struct Pipe {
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
        let pipe = Pipe {
            context: context.clone(),
            file,
            path: path.to_owned(),
            abandon: abandon.clone(),
            ended: false,
        };
        Self {
            pipe,
            relays: None,
            has_read_ahead: Arc::default(),
        }
    }

    pub fn watch(&self) -> PipeWatch {
        PipeWatch {
            file: Arc::clone(&self.pipe.file),
            has_read_ahead: Arc::clone(&self.has_read_ahead),
        }
    }
}

impl Pipe {
    /// Has `take` gather a piece, of at most the bytes that it is told, and returns its length.
    fn fill(
        &mut self,
        mut take: impl FnMut(&File, usize) -> Result<usize, Errno>,
    ) -> Result<usize> {
        let control = &self.context.control;
        let _timer = control.counters.time(Stage::Read);
        let (started, mut length) = (Instant::now(), 0);
        // A pipe in packet mode discards what a read has no room for.
        while !self.ended && length + rustix::pipe::PIPE_BUF <= BUFFER_BYTES {
            control.cancel.check()?;
            self.abandon.check()?;
            let room_bytes = BUFFER_BYTES - length;
            let count = take_some(&self.file, room_bytes, || take(&self.file, room_bytes));
            let count = count.doing("read", &self.path)?;
            self.ended = count == Some(0);
            length += count.unwrap_or(0);
            if length > 0 && (count.is_none() || started.elapsed() > TICK * 4) {
                break;
            }
        }
        control.counters.input_bytes.add(length as u64);
        Ok(length)
    }

    fn read(&mut self) -> Result<Option<Bytes>> {
        let mut buffer = Buffer::new();
        let length = self.fill(|file, _| rustix::io::read(file, spare_capacity(&mut buffer)))?;
        Ok((length > 0).then(|| buffer.freeze()))
    }

    /// Runs ahead only while the writer does, so that nothing that has come is kept waiting.
    fn read_through(&mut self, relays: &mut Relays) -> Result<Option<Bytes>> {
        while !self.ended
            && (relays.is_empty() || is_readable(&self.file, Duration::ZERO)?)
            && let Some(relay) = relays.idle.pop()
        {
            let length = self.fill(|file, room_bytes| relay.take_from(file, room_bytes))?;
            relays.push(relay, length);
        }
        relays.pop().doing("read", &self.path)
    }
}

impl Source for PipeSource {
    fn pull(&mut self) -> io::Result<Option<Bytes>> {
        if let Some(Ok(relays)) = &mut self.relays {
            let piece = self.pipe.read_through(relays)?;
            self.has_read_ahead.store(!relays.is_empty(), Relaxed);
            return Ok(piece);
        }
        let piece = self.pipe.read()?;
        let Pipe { context, file, .. } = &self.pipe;
        let is_full = piece.as_ref().is_some_and(|it| it.len() > BUFFER_BYTES / 2);
        if is_full && context.budget.slot_count >= RELAYING_SLOTS_MIN {
            (self.relays).get_or_insert_with(|| Relays::new(file, &context.reader.lanes));
        }
        Ok(piece)
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;
    use std::os::fd::OwnedFd;

    use rustix::pipe::{PipeFlags, pipe_with};

    use super::*;
    use crate::resources::Budget;
    use crate::{Control, Resources};

    fn wide_context() -> Context {
        let resources = Resources {
            jobs: Some(RELAYING_SLOTS_MIN),
            memory_bytes: Some(1 << 30),
            ..Resources::default()
        };
        let budget = Budget::new(&resources, 0, 0, false).unwrap();
        Context::new(&resources, budget, &Control::default(), None).unwrap()
    }

    #[test]
    fn what_relays_have_read_ahead_is_not_waited_for() {
        let (context, (reader, mut writer)) = (wide_context(), io::pipe().unwrap());
        let reader = Arc::new(File::from(OwnedFd::from(reader)));
        let mut relays = Relays::new(&reader, &context.reader.lanes).unwrap();
        for _ in 0..2 {
            writer.write_all(b"line\n").unwrap();
            let relay = relays.idle.pop().unwrap();
            let length = relay.take_from(&reader, BUFFER_BYTES).unwrap();
            relays.push(relay, length);
        }
        let mut source = PipeSource::new(&context, reader, "-".as_ref(), &Cancel::default());
        source.relays = Some(Ok(relays));
        for has_more in [true, false] {
            assert_eq!(source.pull().unwrap().unwrap(), "line\n");
            assert_eq!(source.watch().has_more(Duration::ZERO).unwrap(), has_more);
        }
    }

    #[test]
    fn relays_pass_on_writes_of_any_size_in_order() {
        let context = wide_context();
        let sent: Vec<u8> = (0..3_000_000_u32).flat_map(u32::to_le_bytes).collect();
        for (flags, write_bytes) in [
            (PipeFlags::empty(), 300_007),
            (PipeFlags::empty(), 2_049),
            (PipeFlags::DIRECT, 3_001),
        ] {
            let (reader, writer): (OwnedFd, _) = pipe_with(flags | PipeFlags::CLOEXEC).unwrap();
            let (reader, mut writer) = (Arc::new(File::from(reader)), File::from(writer));
            let relays = Relays::new(&reader, &context.reader.lanes).unwrap();
            let mut source = PipeSource::new(&context, reader, "-".as_ref(), &Cancel::default());
            source.relays = Some(Ok(relays));
            let (mut writes, mut received) = (sent.chunks(write_bytes), Vec::new());
            std::thread::scope(|scope| {
                scope.spawn(move || writes.try_for_each(|it| writer.write_all(it)).unwrap());
                pipemill_codecs::copy(&mut source, &mut received).unwrap();
            });
            assert!(received == sent, "{flags:?} {write_bytes}");
        }
    }
}

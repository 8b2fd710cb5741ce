//! Threads of their own for the two ends of a stream. In a very wide job, one thread cannot read a
//! pipe, cut blocks and write them as fast as the lanes compress.

use std::io;
use std::panic::resume_unwind;
use std::thread::{Builder, JoinHandle};

use crossbeam_channel::{Receiver, Sender, bounded};
use pipemill_codecs::{Bytes, Sink, Source};

use crate::context::Context;
use crate::control::Cancel;
use crate::trace::Serial;

/// Each of the three takes up to a hundredth of bzip2's work, so one thread feeds fewer lanes than 40.
const LANES_MIN: usize = 32;

const QUEUED_PIECES_MAX: usize = 4;

/// Whether the job is wide enough to gain.
pub fn pays(context: &Context) -> bool {
    context.budget.lane_count >= LANES_MIN
}

/// Dropping it waits for the thread.
struct Helper(Option<JoinHandle<io::Result<()>>>);

impl Helper {
    fn start(
        name: &str,
        work: impl FnOnce() -> io::Result<()> + Send + 'static,
    ) -> io::Result<Self> {
        Ok(Self(Some(Builder::new().name(name.into()).spawn(work)?)))
    }

    fn outcome(&mut self) -> io::Result<()> {
        let joined = self.0.take().map_or(Ok(Ok(())), JoinHandle::join);
        joined.unwrap_or_else(|panic| resume_unwind(panic))
    }
}

impl Drop for Helper {
    fn drop(&mut self) {
        drop(self.0.take().map(JoinHandle::join));
    }
}

/// A source that is read ahead.
pub struct Ahead {
    abandon: Cancel,
    // Declared before the thread, which may be waiting to send.
    pieces: Receiver<Bytes>,
    reader: Helper,
}

impl Ahead {
    /// `abandon` must end any wait in `source`.
    pub fn new(
        context: &Context,
        source: impl Source + 'static,
        abandon: Cancel,
    ) -> io::Result<Self> {
        let mut source = context.control.counters.strand(Serial::Pipe, source);
        let (sender, pieces) = bounded(QUEUED_PIECES_MAX);
        let reader = Helper::start("read", move || {
            while source
                .pull()?
                .is_some_and(|piece| sender.send(piece).is_ok())
            {}
            Ok(())
        })?;
        Ok(Self {
            abandon,
            pieces,
            reader,
        })
    }
}

impl Source for Ahead {
    fn pull(&mut self) -> io::Result<Option<Bytes>> {
        match self.pieces.recv() {
            Ok(piece) => Ok(Some(piece)),
            Err(_) => self.reader.outcome().map(|()| None),
        }
    }
}

impl Drop for Ahead {
    fn drop(&mut self) {
        self.abandon.cancel();
    }
}

/// A sink that is written behind. Its error comes with a later piece, or on finishing.
pub struct Behind {
    /// `None` finishes the sink. Declared before the thread, which ends when this does.
    pieces: Sender<Option<Bytes>>,
    writer: Helper,
}

impl Behind {
    pub fn new(context: &Context, sink: impl Sink + 'static) -> io::Result<Self> {
        let mut sink = context.control.counters.strand(Serial::Write, sink);
        let (pieces, receiver) = bounded(QUEUED_PIECES_MAX);
        let writer = Helper::start("write", move || {
            for piece in receiver {
                match piece {
                    Some(piece) => sink.push(piece)?,
                    None => return sink.finish(),
                }
            }
            Ok(())
        })?;
        Ok(Self { pieces, writer })
    }
}

impl Sink for Behind {
    fn push(&mut self, piece: Bytes) -> io::Result<()> {
        (self.pieces.send(Some(piece))).or_else(|_| self.writer.outcome())
    }

    fn finish(&mut self) -> io::Result<()> {
        // If the thread has gone, its outcome says why.
        let _ = self.pieces.send(None);
        self.writer.outcome()
    }
}

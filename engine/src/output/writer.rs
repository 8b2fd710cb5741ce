//! The last stage: bytes into a file, a pipe or a device.

use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use pipemill_codecs::{Bytes, Encoder, Encoding, Sink};

use crate::context::Context;
use crate::control::Cancel;
use crate::error::{Doing, Error};
use crate::read::is_writable;
use crate::trace::Stage;

/// Times what `sink` does, and counts its bytes as the job's output.
pub struct Counted<S> {
    context: Context,
    sink: S,
}

impl<S> Counted<S> {
    pub fn new(context: &Context, sink: S) -> Self {
        let context = context.clone();
        Self { context, sink }
    }
}

impl<S: Sink> Sink for Counted<S> {
    fn push(&mut self, piece: Bytes) -> io::Result<()> {
        let counters = &self.context.control.counters;
        let (_timer, length_bytes) = (counters.time(Stage::Write), piece.len() as u64);
        self.sink.push(piece)?;
        counters.output_bytes.add(length_bytes);
        Ok(())
    }

    fn finish(&mut self) -> io::Result<()> {
        self.sink.finish()
    }
}

/// Writes what it is given, and names `path` if that fails.
pub struct Writer {
    cancel: Cancel,
    file: Arc<File>,
    path: PathBuf,
}

impl Writer {
    pub fn counted(context: &Context, file: Arc<File>, path: &Path) -> Counted<Self> {
        let writer = Self {
            cancel: context.control.cancel.clone(),
            file,
            path: path.to_owned(),
        };
        Counted::new(context, writer)
    }
}

impl Sink for Writer {
    fn push(&mut self, piece: Bytes) -> io::Result<()> {
        let mut rest = &piece[..];
        while !rest.is_empty() {
            self.cancel.check()?;
            let written = match (&*self.file).write(rest) {
                Ok(0) => Err(ErrorKind::WriteZero.into()),
                Err(error) => match error.kind() {
                    ErrorKind::Interrupted => Ok(0),
                    // Whoever shares our standard output may have made it non-blocking.
                    ErrorKind::WouldBlock => is_writable(&self.file).map(|_| 0),
                    ErrorKind::BrokenPipe => return Err(Error::OutputClosed.into()),
                    _ => Err(error),
                },
                written => written,
            };
            rest = &rest[written.doing("write", &self.path)?..];
        }
        Ok(())
    }

    fn finish(&mut self) -> io::Result<()> {
        Ok(check_closing(&self.file).doing("write", &self.path)?)
    }
}

/// NFS reports a full disk or quota when a descriptor is closed, which dropping a file hides.
pub fn check_closing(file: &File) -> io::Result<()> {
    let duplicate = std::os::fd::IntoRawFd::into_raw_fd(file.try_clone()?);
    // SAFETY: the descriptor was ours alone, and is not used again.
    Ok(unsafe { rustix::io::try_close(duplicate) }?)
}

/// `sink`, behind an encoder that works in the job's lanes.
pub fn encoder<S: Sink>(context: &Context, encoding: Encoding, sink: S) -> Encoder<S> {
    Encoder::new(encoding, &context.workers_for(Stage::Compress), sink)
}

/// `sink`, behind an encoder if there is an encoding.
pub fn encoded<'a>(
    context: &Context,
    encoding: Option<Encoding>,
    sink: impl Sink + 'a,
) -> Box<dyn Sink + 'a> {
    match encoding {
        Some(encoding) => Box::new(encoder(context, encoding, sink)),
        None => Box::new(sink),
    }
}

//! The last stage: bytes into a file, a pipe or a device.

use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use pipemill_codecs::{Bytes, Encoder, Encoding, Sink};

use crate::context::Context;
use crate::error::{Doing, Error};
use crate::read::is_writable;
use crate::trace::Stage;

/// Writes what it is given, and names `path` if that fails.
pub struct Writer {
    context: Context,
    file: Arc<File>,
    path: PathBuf,
}

impl Writer {
    pub fn new(context: &Context, file: Arc<File>, path: &Path) -> Self {
        Self {
            context: context.clone(),
            file,
            path: path.to_owned(),
        }
    }
}

impl Sink for Writer {
    fn push(&mut self, piece: Bytes) -> io::Result<()> {
        let _timer = self.context.control.counters.time(Stage::Write);
        let mut rest = &piece[..];
        while !rest.is_empty() {
            self.context.control.cancel.check()?;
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
        self.context
            .control
            .counters
            .output_bytes
            .add(piece.len() as u64);
        Ok(())
    }

    /// NFS reports a full disk or quota when a descriptor is closed, which dropping a file hides.
    fn finish(&mut self) -> io::Result<()> {
        let duplicate = self.file.try_clone().doing("write", &self.path)?;
        // SAFETY: the descriptor was ours alone, and is not used again.
        let closed =
            unsafe { rustix::io::try_close(std::os::fd::IntoRawFd::into_raw_fd(duplicate)) };
        Ok(closed.doing("write", &self.path)?)
    }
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

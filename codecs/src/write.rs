//! Compression through [`std::io::Write`].

use std::io::{self, Write};
use std::mem::take;
use std::thread;

use bytes::Bytes;

use crate::{BUFFER_BYTES, Buffer, Encoding, Sink, Workers};

struct ToWrite<W>(W);

impl<W: Write + Send> Sink for ToWrite<W> {
    fn push(&mut self, piece: Bytes) -> io::Result<()> {
        self.0.write_all(&piece)
    }

    fn finish(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

type Inner<W> = crate::Encoder<ToWrite<W>>;

/// Compresses what is written to it into `W`. Neither side needs a buffer.
///
/// [`Write::flush`] ends the current block, which costs some compression. Dropping the encoder
/// finishes the stream too, but only [`Encoder::finish`] can report an error.
pub struct Encoder<W: Write + Send> {
    /// Gone after an error, so that a stream with a hole is never continued.
    encoder: Option<Inner<W>>,
    buffer: Buffer,
}

impl<W: Write + Send> Encoder<W> {
    /// An encoder that has written nothing yet.
    pub fn new(encoding: Encoding, workers: &Workers, writer: W) -> Self {
        Self {
            encoder: Some(crate::Encoder::new(encoding, workers, ToWrite(writer))),
            buffer: Buffer::new(),
        }
    }

    /// Ends the stream, flushes the writer and returns it.
    pub fn finish(mut self) -> io::Result<W> {
        self.end()
    }

    fn end(&mut self) -> io::Result<W> {
        let mut encoder = self.take_up_to_date()?;
        encoder.finish()?;
        Ok(encoder.into_inner().0)
    }

    /// Takes the encoder out, having given it the buffer's content.
    fn take_up_to_date(&mut self) -> io::Result<Inner<W>> {
        let failed = || io::Error::other("encoding has already failed");
        let mut encoder = self.encoder.take().ok_or_else(failed)?;
        encoder.push(take(&mut self.buffer).freeze())?;
        Ok(encoder)
    }
}

impl<W: Write + Send> Write for Encoder<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.buffer.len() == BUFFER_BYTES || self.encoder.is_none() {
            self.encoder = Some(self.take_up_to_date()?);
        }
        let length_bytes = bytes.len().min(BUFFER_BYTES - self.buffer.len());
        self.buffer.extend_from_slice(&bytes[..length_bytes]);
        Ok(length_bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        let mut encoder = self.take_up_to_date()?;
        encoder.drain()?;
        self.encoder.insert(encoder).sink_mut().0.flush()
    }
}

impl<W: Write + Send> Drop for Encoder<W> {
    fn drop(&mut self) {
        if self.encoder.is_some() && !thread::panicking() {
            drop(self.end());
        }
    }
}

//! Decompression through [`std::io::Read`].

use std::io::{self, BufRead, Read};

use bytes::{Buf, Bytes};

use crate::{BUFFER_BYTES, Buffer, Codec, DecodeNote, DecodeOptions, Source, Workers};

struct FromRead<R>(R);

impl<R: Read + Send> Source for FromRead<R> {
    fn pull(&mut self) -> io::Result<Option<Bytes>> {
        let mut piece = Buffer::new();
        (self.0.by_ref().take(BUFFER_BYTES as u64)).read_to_end(&mut piece)?;
        piece.freeze().pull()
    }
}

/// Reads the decompressed content of `R`, through to its last stream, frame or member.
///
/// It reads far ahead, so `R` needs no buffer and must be blocking. Errors are those of
/// [`crate::Decoder`].
pub struct Decoder<R: Read + Send> {
    decoder: crate::Decoder<FromRead<R>>,
    unread: Bytes,
}

impl<R: Read + Send> Decoder<R> {
    /// A decoder that has read nothing yet.
    pub fn new(codec: Codec, options: DecodeOptions, workers: &Workers, reader: R) -> Self {
        Self {
            decoder: crate::Decoder::new(codec, options, workers, FromRead(reader)),
            unread: Bytes::new(),
        }
    }

    /// See [`crate::Decoder::take_notes`].
    pub fn take_notes(&mut self) -> Vec<DecodeNote> {
        self.decoder.take_notes()
    }
}

impl<R: Read + Send> BufRead for Decoder<R> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.unread.is_empty() {
            self.unread = self.decoder.pull()?.unwrap_or_default();
        }
        Ok(&self.unread)
    }

    fn consume(&mut self, length_bytes: usize) {
        self.unread.advance(length_bytes);
    }
}

impl<R: Read + Send> Read for Decoder<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let length_bytes = self.fill_buf()?.read(out)?;
        self.consume(length_bytes);
        Ok(length_bytes)
    }
}

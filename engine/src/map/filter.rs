//! The few changes that the map phase makes to a stream of lines.

use std::io;

use pipemill_codecs::{Buffer, Bytes, Sink, Source};

use crate::error::{Error, Result};
use crate::step::Task;

/// Supplies a missing final terminator.
pub struct Terminated<S> {
    source: S,
    terminator: u8,
    is_mid_line: bool,
}

impl<S> Terminated<S> {
    pub fn new(source: S, terminator: u8) -> Self {
        Self {
            source,
            terminator,
            is_mid_line: false,
        }
    }
}

impl<S: Source> Source for Terminated<S> {
    fn pull(&mut self) -> io::Result<Option<Bytes>> {
        let supplied = || self.is_mid_line.then(|| Bytes::from(vec![self.terminator]));
        let piece = self.source.pull()?.or_else(supplied);
        self.is_mid_line = piece
            .as_ref()
            .is_some_and(|piece| !piece.ends_with(&[self.terminator]));
        Ok(piece)
    }
}

/// Turns CRLF, and a lone CR, into LF, a piece at a time.
#[derive(Default)]
pub struct LfConverter {
    follows_cr: bool,
}

impl LfConverter {
    /// The result may be empty. Where nothing changes it is `piece` itself.
    pub fn convert(&mut self, piece: Bytes) -> Bytes {
        let mut start = usize::from(self.follows_cr && piece.starts_with(b"\n"));
        self.follows_cr = piece.last().map_or(self.follows_cr, |last| *last == b'\r');
        let mut converted = None;
        for cr in memchr::memchr_iter(b'\r', &piece) {
            let converted: &mut Buffer = converted.get_or_insert_default();
            converted.extend_from_slice(&piece[start..cr]);
            converted.push(b'\n');
            start = cr + 1 + usize::from(piece.get(cr + 1) == Some(&b'\n'));
        }
        let Some(mut converted) = converted else {
            return piece.slice(start..);
        };
        converted.extend_from_slice(&piece[start..]);
        converted.freeze()
    }
}

/// A source behind an [`LfConverter`].
pub struct LfOnly<S> {
    source: S,
    converter: LfConverter,
}

impl<S> LfOnly<S> {
    pub fn new(source: S) -> Self {
        let converter = LfConverter::default();
        Self { source, converter }
    }
}

impl<S: Source> Source for LfOnly<S> {
    fn pull(&mut self) -> io::Result<Option<Bytes>> {
        while let Some(piece) = self.source.pull()? {
            if let Some(piece) = self.converter.convert(piece).pull()? {
                return Ok(Some(piece));
            }
        }
        Ok(None)
    }
}

/// Takes the output's header off the start of one task's output.
pub struct WithoutHeader<'a> {
    awaited: Bytes,
    task: &'a Task<'a>,
    output: &'a mut dyn Sink,
}

impl<'a> WithoutHeader<'a> {
    pub fn new(header: Bytes, task: &'a Task<'a>, output: &'a mut dyn Sink) -> Self {
        Self {
            awaited: header,
            task,
            output,
        }
    }

    pub fn check_complete(&self) -> Result<()> {
        if self.awaited.is_empty() {
            Ok(())
        } else {
            Err(self.mismatch())
        }
    }

    fn mismatch(&self) -> Error {
        Error::Invalid(format!(
            "the mapper's output for {} does not start with what it prints for the first header \
             alone; do the inputs differ in their headers, line ends or byte order marks?",
            self.task.describe_input()
        ))
    }
}

impl Sink for WithoutHeader<'_> {
    fn push(&mut self, mut piece: Bytes) -> io::Result<()> {
        let shared = piece.len().min(self.awaited.len());
        if shared > 0 && piece.split_to(shared) != self.awaited.split_to(shared) {
            return Err(self.mismatch().into());
        }
        self.output.push(piece)
    }

    fn finish(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::collections::VecDeque;

    use super::*;

    #[test]
    fn line_ends_become_lf_however_the_stream_is_cut() {
        let text = b"a\r\nb\rc\n\r\n\r\r\nd";
        for piece_bytes in 1..=text.len() {
            let pieces: VecDeque<_> = text.chunks(piece_bytes).map(Bytes::from_static).collect();
            let mut converted = Vec::new();
            let mut source = Terminated::new(LfOnly::new(pieces), b'\n');
            pipemill_codecs::copy(&mut source, &mut converted).unwrap();
            assert_eq!(converted, b"a\nb\nc\n\n\n\nd\n");
        }
    }
}

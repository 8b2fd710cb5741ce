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

/// Turns CRLF, and a lone CR, into LF.
pub struct LfOnly<S> {
    source: S,
    follows_cr: bool,
}

impl<S> LfOnly<S> {
    pub fn new(source: S) -> Self {
        Self {
            source,
            follows_cr: false,
        }
    }
}

impl<S: Source> Source for LfOnly<S> {
    fn pull(&mut self) -> io::Result<Option<Bytes>> {
        while let Some(piece) = self.source.pull()? {
            let mut start = usize::from(self.follows_cr && piece[0] == b'\n');
            self.follows_cr = piece.ends_with(b"\r");
            let mut converted = Buffer::new();
            for cr in memchr::memchr_iter(b'\r', &piece) {
                converted.extend_from_slice(&piece[start..cr]);
                converted.push(b'\n');
                start = cr + 1 + usize::from(piece.get(cr + 1) == Some(&b'\n'));
            }
            if !converted.is_empty() {
                converted.extend_from_slice(&piece[start..]);
                return Ok(Some(converted.freeze()));
            } else if start < piece.len() {
                return Ok(Some(piece.slice(start..)));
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

//! Where lines end in an input's own bytes, before any conversion.

use std::ops::Range;

use pipemill_codecs::Source;

use super::Chunking;
use crate::error::Result;
use crate::job::Job;
use crate::spool::Spool;

/// What ends a line, as the mapper will see it.
#[derive(Clone, Copy)]
pub struct LineEnds {
    terminator: u8,
    /// Whether a lone CR does too, and a CRLF is one end.
    include_cr: bool,
}

impl LineEnds {
    pub fn of(job: &Job) -> Self {
        Self {
            terminator: job.terminator,
            include_cr: job.map.normalises_line_ends
                || matches!(job.map.chunking, Chunking::Splits(_)),
        }
    }

    /// The bytes that a line end may be made of.
    pub fn bytes(self) -> (u8, u8) {
        match self.include_cr {
            true => (self.terminator, b'\r'),
            false => (self.terminator, self.terminator),
        }
    }

    /// Whether one line ends with `left` and another starts with `right`.
    pub fn fall_between(self, left: u8, right: u8) -> bool {
        left == self.terminator || self.include_cr && left == b'\r' && right != b'\n'
    }

    /// Where the text of the last line in `range` ends. The range is not empty.
    pub fn text_end(self, lines: &Spool, range: &Range<u64>) -> Result<u64> {
        let tail = lines.read(range.end.saturating_sub(2).max(range.start)..range.end)?;
        let end_bytes = match tail[..] {
            [b'\r', b'\n'] if self.include_cr => 2,
            [.., last] if <[u8; 2]>::from(self.bytes()).contains(&last) => 1,
            _ => 0,
        };
        Ok(range.end - end_bytes)
    }
}

/// How much text there is.
#[derive(Clone, Copy, Default)]
pub struct Tally {
    pub line_count: u64,
    pub length_bytes: u64,
    ends_in_cr: bool,
}

impl Tally {
    pub fn new(line_count: u64, length_bytes: u64) -> Self {
        Self {
            line_count,
            length_bytes,
            ends_in_cr: false,
        }
    }

    pub fn add(&mut self, bytes: &[u8], ends: LineEnds) {
        let mut count = memchr::memchr_iter(ends.terminator, bytes).count();
        if ends.include_cr && !bytes.is_empty() {
            let crs = memchr::memchr_iter(b'\r', bytes);
            count += crs.filter(|at| bytes.get(at + 1) != Some(&b'\n')).count();
            count -= usize::from(self.ends_in_cr && bytes.starts_with(b"\n"));
            self.ends_in_cr = bytes.ends_with(b"\r");
        }
        self.line_count += count as u64;
        self.length_bytes += bytes.len() as u64;
    }

    pub fn add_all(&mut self, source: &mut dyn Source, ends: LineEnds) -> Result<()> {
        while let Some(piece) = source.pull()? {
            self.add(&piece, ends);
        }
        Ok(())
    }
}

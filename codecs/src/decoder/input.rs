//! Compressed input with lookahead. A source is read once and in order, so pipes work as files do.

use std::io;
use std::ops::Range;

use bytes::Bytes;

use super::{DecodeCause, Failure};
use crate::backlog::Backlog;
use crate::{BUFFER_BYTES, Source};

pub(crate) type Input<'a> = Buffered<dyn Source + 'a>;

pub(crate) struct Buffered<S: ?Sized> {
    backlog: Backlog,
    has_ended: bool,
    source: S,
}

impl<S> Buffered<S> {
    pub fn new(source: S) -> Self {
        Self {
            backlog: Backlog::default(),
            has_ended: false,
            source,
        }
    }
}

impl Input<'_> {
    /// Reads up to `end_bytes`, and says whether the input is that long.
    pub fn reaches(&mut self, end_bytes: u64) -> io::Result<bool> {
        while self.backlog.end_bytes() < end_bytes && !self.has_ended {
            match self.source.pull()? {
                Some(piece) => self.backlog.push(piece),
                None => self.has_ended = true,
            }
        }
        Ok(self.backlog.end_bytes() >= end_bytes)
    }

    /// As much of `range` as the input has.
    pub fn slice(&mut self, range: Range<u64>) -> io::Result<Vec<Bytes>> {
        self.reaches(range.end)?;
        Ok(self.backlog.slice(range))
    }

    /// `length_bytes` in one piece, or fewer at the end of the input.
    pub fn peek(&mut self, offset_bytes: u64, length_bytes: usize) -> io::Result<Bytes> {
        let mut pieces = self.slice(offset_bytes..offset_bytes + length_bytes as u64)?;
        Ok(match pieces.len() {
            1 => pieces.swap_remove(0),
            _ => pieces.concat().into(),
        })
    }

    /// The `N` bytes at an offset, or `None` if the input ends first.
    pub fn array<const N: usize>(&mut self, offset_bytes: u64) -> io::Result<Option<[u8; N]>> {
        Ok(self.peek(offset_bytes, N)?.first_chunk().copied())
    }

    /// The `N` bytes at an offset, which the format says must be there.
    pub fn require<const N: usize>(&mut self, offset_bytes: u64) -> Result<[u8; N], Failure> {
        self.array(offset_bytes)?.ok_or_else(|| self.truncated())
    }

    /// Reads up to `end_bytes`, which the format says must be there.
    pub fn require_to(&mut self, end_bytes: u64) -> Result<(), Failure> {
        (self.reaches(end_bytes)?.then_some(())).ok_or_else(|| self.truncated())
    }

    /// Gives up the bytes before `offset_bytes`, which must not be asked for again.
    pub fn release(&mut self, offset_bytes: u64) {
        self.backlog.release(offset_bytes);
    }

    /// Reads and releases everything before `offset_bytes`, which the format says must be there.
    pub fn skip_to(&mut self, offset_bytes: u64) -> Result<(), Failure> {
        self.release(offset_bytes);
        while self.end_bytes() < offset_bytes {
            self.require_to(offset_bytes.min(self.end_bytes() + BUFFER_BYTES as u64))?;
            self.release(offset_bytes);
        }
        Ok(())
    }

    /// How much has been read: the input's length, once a request has fallen short.
    pub fn end_bytes(&self) -> u64 {
        self.backlog.end_bytes()
    }

    /// The failure for a request that has fallen short.
    pub fn truncated(&self) -> Failure {
        match self.end_bytes() {
            0 => DecodeCause::Empty.at(0),
            end_bytes => DecodeCause::Truncated.at(end_bytes),
        }
    }
}

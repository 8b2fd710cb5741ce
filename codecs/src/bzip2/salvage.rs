//! Keeps the output of a damaged file to whole lines.

use std::collections::VecDeque;

use bytes::Bytes;

use super::read_ahead::Block;

/// A longer line is released before its end is known, and ended with a newline if that is lost.
const HELD_BYTES_MAX: usize = 16 << 20;

/// Holds back each line until its end arrives, and drops the half lines on both sides of a gap.
#[derive(Default)]
pub(super) struct WholeLines {
    held: Vec<u8>,
    is_line_partly_released: bool,
    is_skipping: bool,
    released_bytes: u64,
    has_stream_ended_at_line_end: bool,
    has_stream_ended_mid_line: bool,
}

impl WholeLines {
    pub fn released_bytes(&self) -> u64 {
        self.released_bytes
    }

    pub fn push(&mut self, mut piece: Bytes, out: &mut VecDeque<Bytes>) {
        if self.is_skipping {
            let Some(newline) = memchr::memchr(b'\n', &piece) else {
                return;
            };
            piece = piece.slice(newline + 1..);
            self.is_skipping = false;
        }
        if let Some(newline) = memchr::memrchr(b'\n', &piece) {
            self.flush(out);
            self.release(piece.split_to(newline + 1), out);
        }
        self.held.extend_from_slice(&piece);
        if self.held.len() > HELD_BYTES_MAX {
            self.flush(out);
        }
    }

    /// Releases the unfinished line.
    pub fn flush(&mut self, out: &mut VecDeque<Bytes>) {
        let held = std::mem::take(&mut self.held);
        self.release(held.into(), out);
    }

    fn release(&mut self, piece: Bytes, out: &mut VecDeque<Bytes>) {
        if let Some(&last) = piece.last() {
            self.is_line_partly_released = last != b'\n';
            self.released_bytes += piece.len() as u64;
            out.push_back(piece);
        }
    }

    /// Notes that content is missing here, and whether what follows starts a line.
    pub fn gap(&mut self, resumes_at_line_start: bool, out: &mut VecDeque<Bytes>) {
        self.held.clear();
        if self.is_line_partly_released {
            self.release(Bytes::from_static(b"\n"), out);
        }
        self.is_skipping = !resumes_at_line_start;
    }

    pub fn stream_ended(&mut self) {
        if self.held.is_empty() && !self.is_line_partly_released && !self.is_skipping {
            self.has_stream_ended_at_line_end |= self.released_bytes > 0;
        } else {
            self.has_stream_ended_mid_line = true;
        }
    }

    /// Whether a stream starts a line, judged by its first block and the streams before it.
    ///
    /// The format does not say. Our streams and whole files that were joined hold whole lines;
    /// pbzip2's hold one block of a round size each, and seldom end with a newline.
    pub fn stream_starts_line(&self, first_block: &Block, has_more_blocks: bool) -> bool {
        let ends_line = first_block
            .pieces
            .last()
            .is_some_and(|last| last.ends_with(b"\n"));
        !self.has_stream_ended_mid_line
            && !first_block.raw_bytes().is_multiple_of(100_000)
            && (ends_line || has_more_blocks || self.has_stream_ended_at_line_end)
    }
}

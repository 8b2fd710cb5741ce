//! The part of a stream that is still needed, addressed by offset and shared without copying.

use std::collections::VecDeque;
use std::mem::take;
use std::ops::Range;

use bytes::{Bytes, BytesMut};

use crate::Scratch;

/// Neighbours are merged up to this size, so that tiny pieces cannot multiply the bookkeeping.
const MERGED_BYTES_MAX: usize = 16 << 10;

#[derive(Default)]
pub(crate) struct Backlog {
    /// Adjacent pieces, each with the offset of its end.
    pieces: VecDeque<(Bytes, u64)>,
    end_bytes: u64,
}

impl Backlog {
    /// The number of bytes ever pushed.
    pub fn end_bytes(&self) -> u64 {
        self.end_bytes
    }

    pub fn push(&mut self, piece: Bytes) {
        self.end_bytes += piece.len() as u64;
        match self.pieces.back_mut() {
            Some((last, end)) if last.len() + piece.len() <= MERGED_BYTES_MAX => {
                let mut merged = BytesMut::from(take(last));
                merged.extend_from_slice(&piece);
                (*last, *end) = (merged.freeze(), self.end_bytes);
            }
            _ => self.pieces.push_back((piece, self.end_bytes)),
        }
    }

    /// Gives up the bytes before `offset_bytes`, which must not be asked for again.
    pub fn release(&mut self, offset_bytes: u64) {
        self.pieces.drain(..self.index_of(offset_bytes));
    }

    /// As much of `range` as has been pushed.
    pub fn slice(&self, range: Range<u64>) -> Vec<Bytes> {
        let tail = self.pieces.range(self.index_of(range.start)..);
        tail.map_while(|(piece, end)| {
            let start = end - piece.len() as u64;
            let (from, to) = (range.start.max(start), range.end.min(*end));
            (start < range.end).then(|| piece.slice((from - start) as usize..(to - start) as usize))
        })
        .collect()
    }

    fn index_of(&self, offset_bytes: u64) -> usize {
        self.pieces.partition_point(|(_, end)| *end <= offset_bytes)
    }
}

#[derive(Default)]
struct Joined(Vec<u8>);

/// Runs `work` on the concatenation of `pieces`, copied into the lane's memory if there are several.
pub(crate) fn with_joined<T>(
    pieces: &[Bytes],
    scratch: &mut Scratch,
    work: impl FnOnce(&[u8], &mut Scratch) -> T,
) -> T {
    if let [only] = pieces {
        return work(only, scratch);
    }
    let mut joined = take(&mut scratch.get::<Joined>().0);
    joined.clear();
    joined.reserve_exact(pieces.iter().map(Bytes::len).sum());
    for piece in pieces {
        joined.extend_from_slice(piece);
    }
    let result = work(&joined, scratch);
    scratch.get::<Joined>().0 = joined;
    result
}

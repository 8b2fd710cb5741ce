//! Decoding from the middle of a file, so that several readers can share it.

use std::io;

use bytes::Bytes;

use super::read::Streams;
use crate::decoder::{Buffered, Failure, Reader};
use crate::{Codec, DecodeNote, Source, Workers};

/// Decodes a bzip2 file from the first intact block at or after an offset, and says which block
/// each piece came from.
///
/// Damage before that block goes unnoticed. So each reader of a file must go on to the first piece
/// of the next reader's first block, and then every byte has been checked by someone.
pub struct SplitDecoder<S: Source> {
    streams: Streams,
    input: Buffered<S>,
    start_bytes: u64,
    notes: Vec<DecodeNote>,
}

impl<S: Source> SplitDecoder<S> {
    /// `source` gives the file from `start_bytes` to its end.
    pub fn new(workers: &Workers, source: S, start_bytes: u64) -> io::Result<Self> {
        let (mut streams, mut input) = (Streams::new(false, workers), Buffered::new(source));
        if start_bytes > 0 {
            streams.seek(&mut input)?;
        }
        Ok(Self {
            streams,
            input,
            start_bytes,
            notes: Vec::new(),
        })
    }

    /// Where in the file the block starts that the last piece came from.
    pub fn block_offset_bytes(&self) -> u64 {
        self.start_bytes + self.streams.block_bits / 8
    }

    /// See [`crate::Decoder::take_notes`].
    pub fn take_notes(&mut self) -> Vec<DecodeNote> {
        let mut notes = std::mem::take(&mut self.notes);
        for note in &mut notes {
            if let DecodeNote::TrailingJunk { offset_bytes } = note {
                *offset_bytes += self.start_bytes;
            }
        }
        notes
    }
}

/// After an error, the decoder is only good for dropping.
impl<S: Source> Source for SplitDecoder<S> {
    fn pull(&mut self) -> io::Result<Option<Bytes>> {
        let result = self.streams.pull(&mut self.input, &mut self.notes);
        result.map_err(|mut failure| {
            if let Failure::Data { offset_bytes, .. } = &mut failure {
                *offset_bytes += self.start_bytes;
            }
            failure.into_io(Codec::Bzip2)
        })
    }
}

//! Decoding, whatever the format.

mod error;
pub(crate) mod frames;
mod input;
mod junk;
pub(crate) mod streamed;

use std::io;

use bytes::Bytes;

use crate::{Codec, Source, Workers};
pub(crate) use error::Failure;
pub use error::{DecodeCause, DecodeError, DecodeNote};
pub(crate) use input::{Buffered, Input};

/// Settings for a [`Decoder`].
#[derive(Clone, Debug, Default)]
pub struct DecodeOptions {
    /// Skip the damaged parts of a bzip2 file, reporting each as a [`DecodeNote::Lost`].
    pub salvage: bool,
    /// Refuse zstd windows and xz dictionaries larger than this.
    pub memory_bytes_max: Option<u64>,
}

impl DecodeOptions {
    pub(crate) fn allow_window(&self, needed_bytes: u64) -> Result<(), DecodeCause> {
        match self.memory_bytes_max {
            Some(allowed_bytes) if needed_bytes > allowed_bytes => {
                Err(DecodeCause::WindowTooLarge {
                    needed_bytes,
                    allowed_bytes,
                })
            }
            _ => Ok(()),
        }
    }
}

/// One file's decoding in progress.
pub(crate) trait Reader: Send {
    /// As [`Source::pull`], but never called again after a failure.
    fn pull(
        &mut self,
        input: &mut Input,
        notes: &mut Vec<DecodeNote>,
    ) -> Result<Option<Bytes>, Failure>;
}

/// A [`Source`] that decompresses another, in parallel wherever the file allows.
///
/// Bad input gives an error of kind [`io::ErrorKind::InvalidData`] that carries a [`DecodeError`],
/// after all intact data before it. Errors of the wrapped source pass through untouched.
pub struct Decoder<S: Source> {
    codec: Codec,
    reader: Box<dyn Reader>,
    input: Buffered<S>,
    notes: Vec<DecodeNote>,
    has_failed: bool,
}

impl<S: Source> Decoder<S> {
    /// A decoder that has read nothing yet.
    pub fn new(codec: Codec, options: DecodeOptions, workers: &Workers, source: S) -> Self {
        Self {
            codec,
            reader: codec.format().reader(&options, workers),
            input: Buffered::new(source),
            notes: Vec::new(),
            has_failed: false,
        }
    }

    /// What was noticed since the last call. The list is complete once the stream has ended.
    pub fn take_notes(&mut self) -> Vec<DecodeNote> {
        std::mem::take(&mut self.notes)
    }
}

impl<S: Source> Source for Decoder<S> {
    fn pull(&mut self) -> io::Result<Option<Bytes>> {
        if self.has_failed {
            return Err(io::Error::other("decoding has already failed"));
        }
        let result = self.reader.pull(&mut self.input, &mut self.notes);
        self.has_failed = result.is_err();
        result.map_err(|failure| failure.into_io(self.codec))
    }
}

//! What can be wrong with compressed input.

use std::ops::Range;
use std::{fmt, io};

use crate::Codec;

/// Compressed input that cannot be decoded. It travels inside an [`io::Error`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub struct DecodeError {
    /// The format that was expected.
    pub codec: Codec,
    /// Where in the compressed input the bad block or frame starts, or where the fault showed.
    pub offset_bytes: u64,
    /// What is wrong there.
    pub cause: DecodeCause,
}

impl DecodeError {
    /// The decoding error that `error` carries, if any.
    pub fn inside(error: &io::Error) -> Option<&DecodeError> {
        error.get_ref()?.downcast_ref()
    }

    /// Whether [`crate::DecodeOptions::salvage`] could get past this.
    pub fn can_salvage(&self) -> bool {
        self.codec == Codec::Bzip2 && self.cause.is_damage()
    }
}

impl fmt::Display for DecodeError {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let (codec, offset) = (self.codec, self.offset_bytes);
        match self.cause {
            DecodeCause::WrongFormat => write!(out, "not in {codec} format"),
            DecodeCause::Empty => write!(out, "not in {codec} format: it is empty"),
            DecodeCause::Truncated => write!(
                out,
                "{codec} data is truncated: it ends unexpectedly at offset {offset}"
            ),
            DecodeCause::Damaged(what) => {
                write!(out, "{codec} data is damaged at offset {offset}: {what}")
            }
            DecodeCause::Unsupported(what) => {
                write!(out, "{codec} data at offset {offset} needs {what}")
            }
            DecodeCause::WindowTooLarge {
                needed_bytes,
                allowed_bytes,
            } => write!(
                out,
                "{codec} data at offset {offset} needs {} MiB of memory, but the limit is {} MiB",
                needed_bytes.div_ceil(1 << 20),
                allowed_bytes >> 20
            ),
        }
    }
}

/// The kind of a [`DecodeError`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DecodeCause {
    /// The input does not start as this format does.
    WrongFormat,
    /// The input has no bytes at all, which even the shortest stream would have.
    Empty,
    /// The input ends too early, at the error's offset.
    Truncated,
    /// The input contradicts the format or its own checksum.
    Damaged(&'static str),
    /// The input may be valid, but needs the named thing, which this decoder lacks.
    Unsupported(&'static str),
    /// The window or dictionary exceeds [`crate::DecodeOptions::memory_bytes_max`].
    WindowTooLarge {
        /// Its size.
        needed_bytes: u64,
        /// The limit.
        allowed_bytes: u64,
    },
}

impl DecodeCause {
    pub(crate) const JUNK_BEFORE_DATA: Self = Self::Damaged("junk stands before further data");
    pub(crate) const BAD_HEADER: Self = Self::Damaged("a header is invalid");

    pub(crate) fn is_damage(self) -> bool {
        matches!(self, Self::Truncated | Self::Damaged(_))
    }

    pub(crate) fn at(self, offset_bytes: u64) -> Failure {
        Failure::Data {
            offset_bytes,
            cause: self,
        }
    }
}

/// Something that did not stop decoding, but that the user should hear of.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum DecodeNote {
    /// The input goes on after the compressed data, with nothing that resembles more of it.
    TrailingJunk {
        /// Where the junk starts.
        offset_bytes: u64,
    },
    /// Salvage skipped damaged input, and any half lines on either side of it.
    Lost {
        /// The input that was skipped.
        compressed_bytes: Range<u64>,
        /// Where the gap is in the output.
        output_offset_bytes: u64,
    },
}

impl fmt::Display for DecodeNote {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::TrailingJunk { offset_bytes } => {
                write!(out, "ignored trailing junk from offset {offset_bytes}")
            }
            Self::Lost {
                compressed_bytes: Range { start, end },
                output_offset_bytes,
            } => write!(
                out,
                "lost the compressed data from offset {start} to {end}, \
                 at offset {output_offset_bytes} of the output"
            ),
        }
    }
}

/// Why a reader stopped.
pub(crate) enum Failure {
    Source(io::Error),
    Data {
        offset_bytes: u64,
        cause: DecodeCause,
    },
}

impl Failure {
    pub fn into_io(self, codec: Codec) -> io::Error {
        match self {
            Self::Source(error) => error,
            Self::Data {
                offset_bytes,
                cause,
            } => {
                let error = DecodeError {
                    codec,
                    offset_bytes,
                    cause,
                };
                io::Error::new(io::ErrorKind::InvalidData, error)
            }
        }
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Source(error)
    }
}

//! The two forms that records take between steps.

use std::ops::Range;

use super::subject::Subject;
use crate::error::{Error, Result};

/// The longest record that can be sorted.
pub const RECORD_BYTES_MAX: usize = 512 << 20;

/// What mappers and combiners write, and what combiners and reducers read. Each form has a
/// *subject*: the part of a record that orders and partitioners look at.
///
/// Steps may cut what they write anywhere. Every piece of a combiner's or reducer's feed holds
/// whole records.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Records {
    /// Lines that end in the job's terminator. The subject is the line without it.
    #[default]
    Lines,
    /// [`Frame`]s. The subject is the key.
    Frames,
}

/// A key and a value of any bytes. It is stored as their lengths (32 bits each, little-endian),
/// the flag, the key and the value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Frame<'a> {
    /// What the record is ordered and partitioned by.
    pub key: &'a [u8],
    /// The rest of the record.
    pub value: &'a [u8],
    /// The writer's own, which comes back unchanged.
    pub flag: u8,
}

impl<'a> Frame<'a> {
    /// How many bytes come before the key.
    pub const HEADER_BYTES: usize = 9;

    /// Appends the frame.
    #[inline]
    pub fn write(&self, output: &mut Vec<u8>) {
        // A length that does not fit stays far past the limit, and is refused by the sorter.
        let length = |bytes: &[u8]| u32::try_from(bytes.len()).unwrap_or(u32::MAX).to_le_bytes();
        let ([a, b, c, d], [e, f, g, h]) = (length(self.key), length(self.value));
        output.extend_from_slice(&[a, b, c, d, e, f, g, h, self.flag]);
        output.extend_from_slice(self.key);
        output.extend_from_slice(self.value);
    }

    /// The frame at the start of `bytes` and what follows it, if all of it is there.
    #[inline]
    pub fn read(bytes: &'a [u8]) -> Option<(Self, &'a [u8])> {
        let (key_bytes, value_bytes) = Self::lengths(bytes)?;
        let (key, rest) = bytes[Self::HEADER_BYTES..].split_at_checked(key_bytes)?;
        let (value, rest) = rest.split_at_checked(value_bytes)?;
        Some((
            Self {
                key,
                value,
                flag: bytes[Self::HEADER_BYTES - 1],
            },
            rest,
        ))
    }

    /// The whole frames at the start of `bytes`.
    pub fn all(mut bytes: &'a [u8]) -> impl Iterator<Item = Self> {
        std::iter::from_fn(move || {
            let frame;
            (frame, bytes) = Self::read(bytes)?;
            Some(frame)
        })
    }

    /// The lengths of the key and the value, if the header is there.
    #[inline]
    pub(super) fn lengths(bytes: &[u8]) -> Option<(usize, usize)> {
        let &[a, b, c, d, e, f, g, h, _] = bytes.first_chunk()?;
        Some((
            u32::from_le_bytes([a, b, c, d]) as usize,
            u32::from_le_bytes([e, f, g, h]) as usize,
        ))
    }
}

/// Finds where records end.
#[derive(Clone, Copy)]
pub(crate) enum Splitter {
    Lines { terminator: u8 },
    Frames,
}

impl Splitter {
    pub fn new(records: Records, terminator: u8) -> Self {
        match records {
            Records::Lines => Self::Lines { terminator },
            Records::Frames => Self::Frames,
        }
    }

    /// The length of the first of some whole records, and where its subject is.
    #[inline(always)]
    pub fn first(self, records: &[u8]) -> Result<(usize, Range<usize>)> {
        let (length, subject) = match self {
            Self::Lines { terminator } => {
                let end = Subject::from(records)
                    .find(terminator, 0)
                    .expect("the line is whole");
                (end + 1, 0..end)
            }
            Self::Frames => {
                let (key_bytes, value_bytes) = Frame::lengths(records).expect("the frame is whole");
                let key = Frame::HEADER_BYTES..Frame::HEADER_BYTES + key_bytes;
                (key.end + value_bytes, key)
            }
        };
        self.check_length(length)?;
        Ok((length, subject))
    }

    /// The length of the whole records that `bytes` starts with. None ends within `seen_bytes`.
    pub fn whole_bytes(self, bytes: &[u8], seen_bytes: usize) -> usize {
        match self {
            Self::Lines { terminator } => {
                let last = memchr::memrchr(terminator, &bytes[seen_bytes..]);
                last.map_or(0, |last| seen_bytes + last + 1)
            }
            Self::Frames => {
                let length = |it: Frame<'_>| Frame::HEADER_BYTES + it.key.len() + it.value.len();
                Frame::all(bytes).map(length).sum()
            }
        }
    }

    /// Ends the last line of a task's output, as for [`Splitter::whole_bytes`]. A frame cannot be.
    pub fn complete(self, bytes: &mut Vec<u8>, seen_bytes: usize) -> Result<()> {
        match self {
            _ if self.whole_bytes(bytes, seen_bytes) == bytes.len() => {}
            Self::Lines { terminator } => bytes.push(terminator),
            Self::Frames => return Err(Error::Invalid("it ends inside a record".into())),
        }
        Ok(())
    }

    /// Refuses a record that has reached `length_bytes` as it is stored, if that is too long.
    #[inline]
    pub fn check_length(self, length_bytes: usize) -> Result<()> {
        let framing_bytes = match self {
            Self::Lines { .. } => 1,
            Self::Frames => Frame::HEADER_BYTES,
        };
        if length_bytes > RECORD_BYTES_MAX + framing_bytes {
            return Err(too_long("a record"));
        }
        Ok(())
    }
}

#[cold]
pub(super) fn too_long(what: &str) -> Error {
    let limit = RECORD_BYTES_MAX >> 20;
    Error::Invalid(format!(
        "{what} is longer than {limit} MiB, the most that can be sorted"
    ))
}

//! The record of what has been finished. It is only appended to, and is read up to the first
//! record that is not whole.
//!
//! A record is eight numbers, a text, and the CRC-64/NVME of both. Numbers are 64 bits,
//! little-endian. The first is the kind, the last is the length of the text.

use std::fs::File;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use crc_fast::{CrcAlgorithm, Digest};

use crate::context::lock;
use crate::error::{Doing, Result};
use crate::gather::Position;
use crate::output::claim::try_lock;

const HEAD_BYTES: usize = 8 * 8;

/// The length and checksum of some bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Sum {
    pub length_bytes: u64,
    pub crc: u64,
}

/// A [`Sum`] in the making.
#[derive(Clone, Copy)]
pub struct Summing(Digest);

impl Default for Summing {
    fn default() -> Self {
        Self(Digest::new(CrcAlgorithm::Crc64Nvme))
    }
}

impl Summing {
    pub fn add(&mut self, bytes: &[u8]) {
        self.0.update(bytes);
    }

    /// Adds all that `reader` has.
    pub fn read(&mut self, reader: impl Read) -> std::io::Result<Sum> {
        let mut reader = std::io::BufReader::with_capacity(256 << 10, reader);
        std::io::copy(&mut reader, &mut self.0).map(|_| self.sum())
    }

    pub fn sum(&self) -> Sum {
        Sum {
            length_bytes: self.0.get_amount(),
            crc: self.0.finalize(),
        }
    }
}

/// The start of a part holds all before `next`, and `skip_bytes` of the chunk there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Written {
    pub part: usize,
    pub next: Position,
    pub skip_bytes: u64,
    /// Of that start. `None` for a part that was left out as empty.
    pub sum: Option<Sum>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Record {
    Shelved {
        shelf: u8,
        position: Position,
        sum: Sum,
    },
    Written(Written),
    Note {
        topic: u8,
        position: Position,
        is_first: bool,
        text: Vec<u8>,
    },
    Finished,
}

impl Record {
    fn encode(&self) -> Vec<u8> {
        let (kind, (unit, chunk), [first, second], sum, text): (_, _, _, _, &[u8]) = match self {
            Self::Shelved {
                shelf,
                position,
                sum,
            } => (1, *position, [u64::from(*shelf), 0], *sum, &[]),
            Self::Written(Written {
                part,
                next,
                skip_bytes,
                sum,
            }) => {
                let kind = if sum.is_some() { 2 } else { 3 };
                (
                    kind,
                    *next,
                    [*part as u64, *skip_bytes],
                    sum.unwrap_or_default(),
                    &[],
                )
            }
            Self::Note {
                topic,
                position,
                is_first,
                text,
            } => (
                4,
                *position,
                [u64::from(*topic), u64::from(*is_first)],
                Sum::default(),
                text,
            ),
            Self::Finished => (5, (0, 0), [0, 0], Sum::default(), &[]),
        };
        let numbers = [
            kind,
            unit as u64,
            chunk,
            first,
            second,
            sum.length_bytes,
            sum.crc,
            text.len() as u64,
        ];
        let mut bytes = [numbers.map(u64::to_le_bytes).as_flattened(), text].concat();
        bytes.extend(checksum(&bytes));
        bytes
    }

    /// Takes the record at the start of `rest`, if it is whole.
    fn decode(rest: &mut &[u8]) -> Option<Self> {
        let numbers = rest.get(..HEAD_BYTES)?.as_chunks().0;
        let [
            kind,
            unit,
            chunk,
            first,
            second,
            length_bytes,
            crc,
            text_bytes,
        ] = std::array::from_fn(|at| u64::from_le_bytes(numbers[at]));
        let (body, after) = rest.split_at_checked(HEAD_BYTES.checked_add(text_bytes as usize)?)?;
        let after = after.strip_prefix(&checksum(body))?;
        let (position, sum) = ((unit as usize, chunk), Sum { length_bytes, crc });
        let record = match kind {
            1 => Self::Shelved {
                shelf: first as u8,
                position,
                sum,
            },
            2 | 3 => Self::Written(Written {
                part: first as usize,
                next: position,
                skip_bytes: second,
                sum: (kind == 2).then_some(sum),
            }),
            4 => Self::Note {
                topic: first as u8,
                position,
                is_first: second == 1,
                text: body[HEAD_BYTES..].to_vec(),
            },
            5 => Self::Finished,
            _ => return None,
        };
        *rest = after;
        Some(record)
    }
}

fn checksum(bytes: &[u8]) -> [u8; 8] {
    crc_fast::checksum(CrcAlgorithm::Crc64Nvme, bytes).to_le_bytes()
}

pub struct Journal {
    file: Mutex<File>,
    path: PathBuf,
}

impl Journal {
    /// Opens and locks it, unless another job has.
    pub fn open(path: &Path) -> Result<Option<Self>> {
        let file = File::options()
            .read(true)
            .append(true)
            .create(true)
            .open(path)
            .doing("open", path)?;
        if !try_lock(&file).doing("lock", path)? {
            return Ok(None);
        }
        Ok(Some(Self {
            file: file.into(),
            path: path.to_owned(),
        }))
    }

    /// The whole records, if they are `wanted`. All else is cut off.
    pub fn recover(&self, are_wanted: bool) -> Result<Vec<Record>> {
        let (mut file, mut bytes) = (lock(&self.file), Vec::new());
        if are_wanted {
            file.read_to_end(&mut bytes).doing("read", &self.path)?;
        }
        let mut rest = &bytes[..];
        let records = std::iter::from_fn(|| Record::decode(&mut rest)).collect();
        file.set_len((bytes.len() - rest.len()) as u64)
            .doing("write", &self.path)?;
        Ok(records)
    }

    pub fn append(&self, record: &Record) -> Result<()> {
        let bytes = record.encode();
        lock(&self.file)
            .write_all(&bytes)
            .doing("write", &self.path)
    }

    pub fn sync(&self) -> Result<()> {
        lock(&self.file).sync_data().doing("sync", &self.path)
    }

    pub fn is_empty(&self) -> bool {
        lock(&self.file)
            .metadata()
            .is_ok_and(|metadata| metadata.len() == 0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_journal_cut_anywhere_gives_its_whole_records() {
        let sum = Sum {
            length_bytes: 7,
            crc: 8,
        };
        let records = [
            Record::Shelved {
                shelf: 1,
                position: (2, 3),
                sum,
            },
            Record::Written(Written {
                part: 4,
                next: (5, 6),
                skip_bytes: 9,
                sum: Some(sum),
            }),
            Record::Note {
                topic: 1,
                position: (2, 3),
                is_first: true,
                text: b"text".into(),
            },
            Record::Written(Written {
                part: 4,
                next: (5, 6),
                skip_bytes: 0,
                sum: None,
            }),
            Record::Finished,
        ];
        let bytes: Vec<_> = records.iter().flat_map(Record::encode).collect();
        for length in 0..=bytes.len() {
            let padded = [&bytes[..length], &[0xAA; 99]].concat();
            let mut rest = &padded[..];
            let found: Vec<_> = std::iter::from_fn(|| Record::decode(&mut rest)).collect();
            let whole_count = [72, 144, 220, 292, 364].partition_point(|end| *end <= length);
            assert_eq!(found, records[..whole_count]);
        }
    }
}

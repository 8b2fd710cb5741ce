//! Keys and values, and the ways in which Hadoop lays them out as bytes.
//!
//! Every boundary in a Hadoop job parses records and writes them again. Here that is one
//! [`Parse`] joined to one [`Format`] by [`recode`]. Neither allocates for a record, and no length
//! that a record claims is trusted: memory grows only with bytes that have arrived.

pub mod binary;
pub mod cursor;
pub mod lines;
pub mod recode;
pub mod select;
pub mod shuffle;
mod sortable;
pub mod tally;
pub mod text;
pub mod typed;
pub mod value;
pub mod xml;

use std::io;

pub use cursor::{Cursor, Fault};
pub use value::{Class, Value};

/// A record is shorter than this. Any text that is mistaken for a length claims more.
pub const RECORD_BYTES_LIMIT: usize = 512 << 20;

/// One record.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Pair<'a> {
    pub key: Value<'a>,
    pub value: Value<'a>,
    /// Whether the value is empty because the line had no separator, and none should be invented.
    pub is_bare: bool,
}

impl<'a> Pair<'a> {
    pub fn new(key: Value<'a>, value: Value<'a>) -> Self {
        Self {
            key,
            value,
            is_bare: false,
        }
    }

    /// A line that is all key.
    pub fn bare(line: &'a [u8]) -> Self {
        Self {
            key: Value::Text(line),
            value: Value::Text(b""),
            is_bare: true,
        }
    }
}

/// What one call of a parser found.
pub enum Parsed<'a> {
    Pair(Pair<'a>),
    /// Bytes that hold no record.
    Skipped,
    /// The rest belongs to another split.
    Done,
}

/// Bytes to records.
pub trait Parse: Send {
    /// Takes the next record off `input`. After [`Fault::Incomplete`] it is given the same bytes
    /// again with more behind them, so it must have changed nothing.
    fn next<'a>(&'a mut self, input: &mut Cursor<'a>) -> Result<Parsed<'a>, Fault>;
}

/// Records to bytes.
pub trait Format: Send {
    fn write(&mut self, pair: Pair<'_>, out: &mut Vec<u8>) -> io::Result<()>;

    /// Writes whatever has been held back.
    fn finish(&mut self, _out: &mut Vec<u8>) -> io::Result<()> {
        Ok(())
    }
}

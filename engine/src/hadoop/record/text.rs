//! Records as lines of text, one at a time.

use std::io;
use std::ops::Range;

use memchr::memmem::Finder;

use super::{Cursor, Fault, Format, Pair, Parse, Parsed, Value};
use crate::control::Counter;
use crate::map::UTF8_BOM;

/// What ends a record.
#[derive(Clone, Debug, Default)]
pub enum Terminator {
    /// LF, CRLF or a lone CR.
    #[default]
    Newline,
    Custom(Box<Finder<'static>>),
}

impl Terminator {
    pub fn new(delimiter: Option<&[u8]>) -> Self {
        delimiter.map_or(Self::Newline, |bytes| {
            Self::Custom(Finder::new(bytes).into_owned().into())
        })
    }

    pub fn length_max(&self) -> usize {
        match self {
            Self::Newline => 2,
            Self::Custom(finder) => finder.needle().len(),
        }
    }

    /// The first terminator in `bytes` that no further byte could lengthen.
    #[inline]
    pub fn find(&self, bytes: &[u8], is_last: bool) -> Option<Range<usize>> {
        match self {
            Self::Custom(finder) => finder.find(bytes).map(|at| at..at + finder.needle().len()),
            Self::Newline => {
                let at = memchr::memchr2(b'\n', b'\r', bytes)?;
                match bytes[at..] {
                    [b'\r', b'\n', ..] => Some(at..at + 2),
                    [b'\r'] if !is_last => None,
                    _ => Some(at..at + 1),
                }
            }
        }
    }
}

/// How a line becomes a key and a value.
#[derive(Clone, Debug)]
pub enum Keying {
    /// The key is the line's offset, and the value all of it.
    Offset,
    /// The key is the line, and there is no value.
    KeyOnly,
    /// The key ends at this occurrence of the separator, counted from 1.
    Fields(Box<Finder<'static>>, usize),
    /// Whichever of two gives the shorter key.
    Earlier(Box<[Keying; 2]>),
}

impl Keying {
    pub fn fields(separator: &[u8], count: usize) -> Self {
        Self::Fields(Finder::new(separator).into_owned().into(), count.max(1))
    }

    #[inline]
    fn pair<'a>(&self, line: &'a [u8], offset: u64) -> Pair<'a> {
        let (separator, count) = match self {
            Self::Offset => return Pair::new(Value::Long(offset as i64), Value::Text(line)),
            Self::KeyOnly => return Pair::new(Value::Text(line), Value::Null),
            Self::Fields(separator, count) => (separator, *count),
            Self::Earlier(keyings) => {
                let [first, second] = keyings.each_ref().map(|keying| keying.pair(line, offset));
                return std::cmp::min_by_key(first, second, |pair| pair.key.stored_bytes());
            }
        };
        let mut value = line;
        for _ in 0..count {
            let Some(at) = separator.find(value) else {
                return Pair::bare(line);
            };
            value = &value[at + separator.needle().len()..];
        }
        let key = &line[..line.len() - value.len() - separator.needle().len()];
        Pair::new(Value::Text(key), Value::Text(value))
    }
}

/// Parses lines.
pub struct LineParser<'a> {
    terminator: Terminator,
    keying: Keying,
    drops_bom: bool,
    /// The length, with its terminator, from which a line is skipped, and the count of those.
    limit: Option<(usize, &'a Counter)>,
    is_skipping: bool,
}

impl<'a> LineParser<'a> {
    /// For what a program prints.
    pub fn printed(keying: Keying) -> Self {
        Self {
            drops_bom: false,
            ..Self::stored(Terminator::Newline, keying, None)
        }
    }

    /// For an input file.
    pub fn stored(
        terminator: Terminator,
        keying: Keying,
        limit: Option<(usize, &'a Counter)>,
    ) -> Self {
        Self {
            terminator,
            keying,
            drops_bom: true,
            limit,
            is_skipping: false,
        }
    }
}

impl Parse for LineParser<'_> {
    fn next<'a>(&'a mut self, input: &mut Cursor<'a>) -> Result<Parsed<'a>, Fault> {
        let offset = input.offset;
        if offset == 0 && self.drops_bom && input.rest.starts_with(UTF8_BOM) {
            input.take(UTF8_BOM.len())?;
        }
        let length = input.rest.len();
        let is_over =
            |length| self.is_skipping || self.limit.is_some_and(|limit| length >= limit.0);
        let end = match self.terminator.find(input.rest, input.is_last) {
            Some(end) => end,
            None if input.is_last && input.offset > offset && length == 0 => {
                return Ok(Parsed::Skipped);
            }
            None if input.is_last && length > 0 => length..length,
            // A line that will be skipped is not kept meanwhile, bar what may start its terminator.
            None if is_over(length) && length > self.terminator.length_max() + UTF8_BOM.len() => {
                input.take(length - self.terminator.length_max())?;
                self.is_skipping = true;
                return Ok(Parsed::Skipped);
            }
            None => return Err(Fault::Incomplete),
        };
        let line = &input.take(end.end)?[..end.start];
        if let Some((_, skipped_count)) = self.limit.filter(|_| is_over(end.end)) {
            skipped_count.add(1);
            self.is_skipping = false;
            return Ok(Parsed::Skipped);
        }
        Ok(Parsed::Pair(self.keying.pair(line, offset)))
    }
}

/// What a program in text mode reads.
pub enum Piped<'a> {
    Key,
    Value,
    /// Both, around `separator`. With `keeps_bare`, a line that had none is given none.
    Both {
        separator: &'a [u8],
        keeps_bare: bool,
    },
}

impl Format for Piped<'_> {
    fn write(&mut self, pair: Pair<'_>, out: &mut Vec<u8>) -> io::Result<()> {
        match *self {
            Self::Key => pair.key.write_piped(out),
            Self::Value => pair.value.write_piped(out),
            Self::Both {
                keeps_bare: true, ..
            } if pair.is_bare => pair.key.write_piped(out),
            Self::Both { separator, .. } => {
                pair.key.write_piped(out);
                out.extend_from_slice(separator);
                pair.value.write_piped(out);
            }
        }
        out.push(b'\n');
        Ok(())
    }
}

/// Hadoop's `TextOutputFormat`. With `keeps_bare`, a line that had no separator is given none.
pub struct TextOutput<'a> {
    pub separator: &'a [u8],
    pub keeps_bare: bool,
}

impl Format for TextOutput<'_> {
    fn write(&mut self, pair: Pair<'_>, out: &mut Vec<u8>) -> io::Result<()> {
        match (pair.key, pair.value) {
            (Value::Null, Value::Null) => return Ok(()),
            (Value::Null, only) | (only, Value::Null) => only.write_shown(out),
            (key, _) if pair.is_bare && self.keeps_bare => key.write_shown(out),
            (key, value) => {
                key.write_shown(out);
                out.extend_from_slice(self.separator);
                value.write_shown(out);
            }
        }
        out.push(b'\n');
        Ok(())
    }
}

/// Hadoop's `NullOutputFormat`.
pub struct Discard;

impl Format for Discard {
    fn write(&mut self, _: Pair<'_>, _: &mut Vec<u8>) -> io::Result<()> {
        Ok(())
    }
}

//! Hadoop's `FieldSelectionMapReduce`: a `cut` that makes keys and values.

use std::io;
use std::ops::{Range, RangeInclusive};

use regex::bytes::Regex;

use super::xml::literal_pattern;
use super::{Format, Pair, Value};
use crate::error::{Error, Result};

/// The highest field that a spec may name.
const FIELD_MAX: usize = 100_000;

/// Which fields make the key, and which the value.
#[derive(Clone, Debug)]
pub struct FieldSelection {
    separator: Vec<u8>,
    splitter: Regex,
    key: Side,
    value: Side,
}

#[derive(Clone, Debug, Default)]
struct Side {
    listed: Vec<RangeInclusive<usize>>,
    /// All fields from this one on come last.
    rest_from: Option<usize>,
}

impl FieldSelection {
    /// `spec` is `KEYS:VALUES`, each a list such as `3,0-1,5-`. As in Hadoop, `separator` splits as
    /// a regular expression and joins as it is.
    pub fn new(spec: &str, separator: &[u8]) -> Result<Self> {
        let mut sides = spec.split(':').map(Side::parse);
        let mut next_side = || {
            sides.next().unwrap_or(Some(Side::default())).ok_or_else(|| {
                Error::Invalid(format!(
                    "`{spec}` is not a field selection such as 2,0-1:3- with fields up to {FIELD_MAX}"
                ))
            })
        };
        let key = Side {
            rest_from: None,
            ..next_side()?
        };
        let pattern =
            str::from_utf8(separator).map_or_else(|_| literal_pattern(separator), str::to_owned);
        let splitter = Regex::new(&pattern).map_err(|error| {
            Error::Invalid(format!(
                "the field separator is a regular expression: {error}"
            ))
        })?;
        Ok(Self {
            separator: separator.to_owned(),
            splitter,
            key,
            value: next_side()?,
        })
    }

    /// As Java's `String.split`, which drops empty fields at the end.
    fn split(&self, text: &[u8], fields: &mut Vec<Range<usize>>) {
        fields.clear();
        let mut start = 0;
        let is_in_character = |at: usize| text.get(at).is_some_and(|byte| byte & 0xC0 == 0x80);
        for found in self.splitter.find_iter(text) {
            if !found.is_empty() || (found.end() > 0 && !is_in_character(found.end())) {
                fields.push(start..found.start());
                start = found.end();
            }
        }
        fields.push(start..text.len());
        while start > 0 && fields.pop_if(|field| field.start == field.end).is_some() {}
    }

    /// Whether `side` selects anything.
    fn join(&self, side: &Side, text: &[u8], fields: &[Range<usize>], out: &mut Vec<u8>) -> bool {
        out.clear();
        let rest = side.rest_from.unwrap_or(usize::MAX)..fields.len();
        for index in side.listed.iter().cloned().flatten().chain(rest) {
            out.extend_from_slice(&text[fields.get(index).cloned().unwrap_or_default()]);
            out.extend_from_slice(&self.separator);
        }
        let has_any = !out.is_empty();
        // Hadoop takes off one character, however long the separator is.
        let last_character = self.separator.iter().rposition(|byte| byte & 0xC0 != 0x80);
        out.truncate(
            out.len()
                .saturating_sub(self.separator.len() - last_character.unwrap_or(0)),
        );
        has_any
    }
}

impl Side {
    fn parse(list: &str) -> Option<Self> {
        let field = |text: &str| text.parse().ok().filter(|field| *field <= FIELD_MAX);
        let mut side = Self::default();
        for item in list.split(',').filter(|item| !item.is_empty()) {
            let (first, last) = item.split_once('-').unwrap_or((item, item));
            let first = if first.is_empty() { 0 } else { field(first)? };
            match last {
                "" => side.rest_from = Some(first),
                last => side.listed.push(first..=field(last)?),
            }
        }
        Some(side)
    }
}

/// What a record's fields are cut from.
#[derive(Clone, Copy, PartialEq)]
pub enum Subject {
    /// A mapper's line of text.
    Line,
    /// Any other mapper's key and value, with nothing between them.
    MapPair,
    /// A reducer's key and value, with the separator between them.
    ReducePair,
}

/// Selects fields, and passes the result on to another format.
pub struct Selector<'a> {
    selection: &'a FieldSelection,
    subject: Subject,
    next: Box<dyn Format + 'a>,
    fields: Vec<Range<usize>>,
    /// The text that is cut, the key and the value.
    buffers: [Vec<u8>; 3],
}

impl<'a> Selector<'a> {
    pub fn new(
        selection: &'a FieldSelection,
        subject: Subject,
        next: Box<dyn Format + 'a>,
    ) -> Self {
        Self {
            selection,
            subject,
            next,
            fields: Vec::new(),
            buffers: Default::default(),
        }
    }
}

impl Format for Selector<'_> {
    fn write(&mut self, pair: Pair<'_>, out: &mut Vec<u8>) -> io::Result<()> {
        let (selection, [text, key, value]) = (self.selection, &mut self.buffers);
        text.clear();
        if self.subject != Subject::Line {
            pair.key.write_shown(text);
        }
        if self.subject == Subject::ReducePair {
            text.extend_from_slice(&selection.separator);
        }
        pair.value.write_shown(text);
        selection.split(text, &mut self.fields);
        let has_key = selection.join(&selection.key, text, &self.fields, key);
        let has_value = selection.join(&selection.value, text, &self.fields, value);
        let selected = match (has_key, has_value) {
            (true, true) => Pair::new(Value::Text(key), Value::Text(value)),
            (true, false) if self.subject == Subject::ReducePair => {
                Pair::new(Value::Text(key), Value::Null)
            }
            (false, true) if self.subject == Subject::ReducePair => {
                Pair::new(Value::Null, Value::Text(value))
            }
            (false, false) if self.subject == Subject::ReducePair => {
                Pair::new(Value::Null, Value::Null)
            }
            (true, false) => Pair::bare(key),
            (false, _) => Pair::bare(value),
        };
        self.next.write(selected, out)
    }

    fn finish(&mut self, out: &mut Vec<u8>) -> io::Result<()> {
        self.next.finish(out)
    }
}

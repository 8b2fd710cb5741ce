//! Hadoop's counters for lines that pass the sorter without being parsed.

use std::io;

use memchr::{memchr, memchr2};
use pipemill_codecs::{Buffer, Bytes, Sink, Source};

use super::cursor::vint_bytes;
use super::shuffle::KeyedLines;
use crate::control::Counter;

/// What Hadoop stores for a `Text` of `length`.
fn text_bytes(length: usize) -> usize {
    vint_bytes(length as i64) + length
}

/// Adds up the size that Hadoop would store for the lines that pass, which all end in LF.
pub struct Weighed<'a, S> {
    sink: S,
    lines: KeyedLines,
    /// Of the line that the last piece ended in.
    separator_count: usize,
    /// How much has passed of that line's key, or else of its value.
    side_bytes: usize,
    stored_bytes: &'a Counter,
}

impl<'a, S> Weighed<'a, S> {
    pub fn new(sink: S, lines: KeyedLines, stored_bytes: &'a Counter) -> Self {
        Self {
            sink,
            lines,
            separator_count: 0,
            side_bytes: 0,
            stored_bytes,
        }
    }

    fn weigh(&mut self, mut rest: &[u8]) -> usize {
        let KeyedLines {
            separator,
            key_field_count,
        } = self.lines;
        let mut stored_bytes = 0;
        loop {
            let is_in_key = self.separator_count < key_field_count;
            let found = if is_in_key {
                memchr2(separator, b'\n', rest)
            } else {
                memchr(b'\n', rest)
            };
            let Some(at) = found else {
                self.side_bytes += rest.len();
                return stored_bytes;
            };
            let is_line_end = rest[at] == b'\n';
            self.separator_count = if is_line_end {
                0
            } else {
                self.separator_count + 1
            };
            if is_line_end || self.separator_count == key_field_count {
                let length = std::mem::take(&mut self.side_bytes) + at;
                // A line that is all key has an empty value, whose length takes a byte.
                stored_bytes += text_bytes(length) + usize::from(is_in_key && is_line_end);
            } else {
                self.side_bytes += at + 1;
            }
            rest = &rest[at + 1..];
        }
    }
}

impl<S: Sink> Sink for Weighed<'_, S> {
    fn push(&mut self, piece: Bytes) -> io::Result<()> {
        let stored_bytes = self.weigh(&piece);
        self.stored_bytes.add(stored_bytes as u64);
        self.sink.push(piece)
    }

    fn finish(&mut self) -> io::Result<()> {
        self.sink.finish()
    }
}

/// What [`Grouped`] adds to.
pub struct GroupCounters<'a> {
    pub groups: &'a Counter,
    pub lines: Option<&'a Counter>,
    /// As for [`Weighed`].
    pub stored_bytes: Option<&'a Counter>,
}

/// Counts the runs of equal keys in what the sorter gives, whose pieces hold whole lines.
pub struct Grouped<'a, S> {
    source: S,
    lines: KeyedLines,
    /// Whether a line that is all key is given a separator.
    fills_bare: bool,
    last_key: Option<Vec<u8>>,
    counters: GroupCounters<'a>,
}

impl<'a, S> Grouped<'a, S> {
    pub fn new(
        source: S,
        lines: KeyedLines,
        fills_bare: bool,
        counters: GroupCounters<'a>,
    ) -> Self {
        Self {
            source,
            lines,
            fills_bare,
            last_key: None,
            counters,
        }
    }
}

impl<S: Source> Source for Grouped<'_, S> {
    fn pull(&mut self) -> io::Result<Option<Bytes>> {
        let Some(piece) = self.source.pull()? else {
            return Ok(None);
        };
        let (mut group_count, mut line_count, mut stored_bytes) = (0, 0, 0);
        let mut last_key = self.last_key.as_deref();
        let filled = scan_lines(&piece, self.lines, self.fills_bare, |key, value_bytes| {
            // Neighbours differ at their end if anywhere, and that saves calling `memcmp`.
            let is_same = |last: &[u8]| last.last() == key.last() && last == key;
            group_count += u64::from(!last_key.replace(key).is_some_and(is_same));
            line_count += 1;
            stored_bytes += (text_bytes(key.len()) + text_bytes(value_bytes)) as u64;
        });
        self.last_key = last_key.map(<[u8]>::to_vec);
        let counters = &self.counters;
        counters.groups.add(group_count);
        counters.lines.inspect(|lines| lines.add(line_count));
        counters
            .stored_bytes
            .inspect(|total| total.add(stored_bytes));
        Ok(Some(filled.unwrap_or(piece)))
    }
}

/// Shows `visit` each key and its value's length. With `fills_bare`, returns the lines anew if any
/// lacked a separator.
fn scan_lines<'a>(
    bytes: &'a [u8],
    lines: KeyedLines,
    fills_bare: bool,
    mut visit: impl FnMut(&'a [u8], usize),
) -> Option<Bytes> {
    let (mut filled, mut copied_bytes) = (None::<Buffer>, 0);
    let (mut start, mut offset, mut separator_count) = (0, 0, 0);
    while let Some(length) = memchr2(lines.separator, b'\n', &bytes[offset..]) {
        let key_end = offset + length;
        offset = key_end + 1;
        if bytes[key_end] != b'\n' {
            separator_count += 1;
            if separator_count < lines.key_field_count {
                continue;
            }
            offset =
                memchr(b'\n', &bytes[offset..]).map_or(bytes.len(), |length| offset + length + 1);
        } else if fills_bare {
            let filled = filled.get_or_insert_default();
            filled.extend_from_slice(&bytes[copied_bytes..key_end]);
            filled.push(lines.separator);
            copied_bytes = key_end;
        }
        visit(&bytes[start..key_end], (offset - key_end).saturating_sub(2));
        (start, separator_count) = (offset, 0);
    }
    filled.map(|mut filled| {
        filled.extend_from_slice(&bytes[copied_bytes..]);
        filled.freeze()
    })
}

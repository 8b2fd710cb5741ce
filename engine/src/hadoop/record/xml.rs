//! Hadoop's `StreamXmlRecordReader`: a record runs from a begin marker through an end marker.

use std::ops::Range;

use memchr::memmem;
use regex::bytes::Regex;

use super::{Cursor, Fault, Pair, Parse, Parsed};
use crate::control::Counter;
use crate::error::{Error, Result};

const CDATA_OPEN: &[u8] = b"<![CDATA[";
const CDATA_CLOSE: &[u8] = b"]]>";

/// How far a marker may reach, and how far the end of a CDATA section that a split starts in is
/// looked for. Hadoop's default window is the same.
const LOOKAHEAD_BYTES: usize = 100_000;

/// What begins and ends an XML record.
#[derive(Clone, Debug)]
pub struct XmlMarkers {
    begin: Regex,
    end: Regex,
    skips_cdata: bool,
}

impl XmlMarkers {
    /// With `are_patterns` the markers are regular expressions, which do not match inside CDATA.
    pub fn new(begin: &[u8], end: &[u8], are_patterns: bool) -> Result<Self> {
        let compile = |marker: &[u8]| {
            let text = String::from_utf8_lossy(marker);
            let pattern = match are_patterns {
                true => format!("{}|{text}", literal_pattern(CDATA_OPEN)),
                false => literal_pattern(marker),
            };
            let problem = match Regex::new(&pattern) {
                Ok(regex) if !regex.is_match(b"") => return Ok(regex),
                Ok(_) => "it matches where there is nothing".to_owned(),
                Err(error) => error.to_string(),
            };
            Err(Error::Invalid(format!(
                "cannot use the XML marker `{text}`: {problem}"
            )))
        };
        Ok(Self {
            begin: compile(begin)?,
            end: compile(end)?,
            skips_cdata: are_patterns,
        })
    }

    /// The first match from `start` on, or else how many bytes are sure to precede it.
    fn find(
        &self,
        marker: &Regex,
        input: &Cursor<'_>,
        mut start: usize,
    ) -> Result<Range<usize>, usize> {
        let bytes = input.rest;
        let settled_bytes =
            bytes
                .len()
                .saturating_sub(if input.is_last { 0 } else { LOOKAHEAD_BYTES });
        loop {
            let found = marker
                .find_at(bytes, start)
                .filter(|found| found.start() < settled_bytes);
            let found = found.ok_or(settled_bytes.max(start))?;
            if !self.skips_cdata || found.as_bytes() != CDATA_OPEN {
                return Ok(found.range());
            }
            let unclosed = if input.is_last {
                bytes.len()
            } else {
                found.start()
            };
            let length = memmem::find(&bytes[found.end()..], CDATA_CLOSE).ok_or(unclosed)?;
            start = found.end() + length + CDATA_CLOSE.len();
        }
    }
}

/// A regular expression that matches just `bytes`.
pub fn literal_pattern(bytes: &[u8]) -> String {
    bytes
        .iter()
        .map(|byte| format!("(?-u:\\x{byte:02X})"))
        .collect()
}

/// Parses the records that begin in one split.
pub struct XmlParser<'a> {
    markers: &'a XmlMarkers,
    end_offset: u64,
    may_be_in_cdata: bool,
    unclosed_count: &'a Counter,
}

impl<'a> XmlParser<'a> {
    pub fn new(markers: &'a XmlMarkers, split: Range<u64>, unclosed_count: &'a Counter) -> Self {
        let may_be_in_cdata = markers.skips_cdata && split.start > 0;
        Self {
            markers,
            end_offset: split.end,
            may_be_in_cdata,
            unclosed_count,
        }
    }

    /// XML has `]]>` only at the end of CDATA, so one with no start shows where the split began.
    fn leave_cdata(&mut self, input: &mut Cursor<'_>) -> Result<(), Fault> {
        let whole = input.is_last.then_some(input.rest);
        let window = input
            .rest
            .get(..LOOKAHEAD_BYTES)
            .or(whole)
            .ok_or(Fault::Incomplete)?;
        self.may_be_in_cdata = false;
        match memmem::find(window, CDATA_CLOSE) {
            Some(at) if memmem::find(&window[..at], CDATA_OPEN).is_none() => {
                input.take(at).map(drop)
            }
            _ => Ok(()),
        }
    }
}

impl Parse for XmlParser<'_> {
    fn next<'a>(&'a mut self, input: &mut Cursor<'a>) -> Result<Parsed<'a>, Fault> {
        if input.offset >= self.end_offset {
            return Ok(Parsed::Done);
        }
        if self.may_be_in_cdata {
            return self.leave_cdata(input).map(|()| Parsed::Skipped);
        }
        let markers = self.markers;
        let begin = match markers.find(&markers.begin, input, 0) {
            Err(0) => return Err(Fault::Incomplete),
            Err(passed_bytes) => return input.take(passed_bytes).map(|_| Parsed::Skipped),
            Ok(begin) if input.offset + begin.start as u64 >= self.end_offset => {
                return Ok(Parsed::Done);
            }
            Ok(begin) => begin,
        };
        match markers.find(&markers.end, input, begin.end) {
            // Two patterns that match no bytes, such as word boundaries, would never move on.
            Ok(end) if end.end == begin.start => Fault::invalid("the XML markers enclose nothing"),
            Ok(end) => Ok(Parsed::Pair(Pair::bare(
                &input.take(end.end)?[begin.start..],
            ))),
            Err(_) if input.is_last => {
                self.unclosed_count.add(1);
                Ok(Parsed::Done)
            }
            Err(_) => Err(Fault::Incomplete),
        }
    }
}

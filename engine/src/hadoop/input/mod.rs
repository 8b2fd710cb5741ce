//! From the paths that a user names to each split's records.

mod boundary;
mod glob;
mod lines;
mod list;
mod splits;
mod text;

use std::ops::Range;
use std::path::Path;

use pipemill_codecs::{BUFFER_BYTES, Source, Workers};

pub use glob::{expand_glob, glob_entries, literal_path};
pub use lines::SpanLines;
pub use list::{Found, Location, Subfolders, list};
pub use splits::{SplitSizes, shown_range, splits};
pub use text::as_text;

use super::record::binary::TypedBytes;
use super::record::recode::{RecordStream, Records, recode_all};
use super::record::shuffle::SortableKeys;
use super::record::text::{Keying, LineParser, Terminator};
use super::record::xml::XmlParser;
use super::record::{Cursor, Fault, Parse};
use super::sequence::{Header, MAGIC, SequenceParser};
use super::{Class, InputFormat, LineRules, Tally};
use crate::error::{Doing, Error, Result};
use crate::{Context, Decoding, OpenFile, Span};

/// The stored bytes that `span` stands for.
pub fn stored_range(span: &Span) -> Range<u64> {
    span.range
        .clone()
        .unwrap_or(0..span.input.size_bytes().unwrap_or(0))
}

impl InputFormat {
    /// Whether the values are all the lines of the input, which end in the usual ways.
    pub(super) fn has_plain_lines(&self) -> bool {
        matches!(self, Self::Text(rules) | Self::CombineText(rules) | Self::NLine(rules, _)
            if rules.delimiter.is_none() && rules.skipped_from_bytes.is_none())
    }

    /// The bytes of the lines that `span` owns.
    pub(super) fn open_lines(
        &self,
        context: &Context,
        span: &Span,
        terminator: &Terminator,
    ) -> Result<SpanLines> {
        let is_cut_at_lines = matches!(self, Self::NLine(..));
        SpanLines::open(context, span, (!is_cut_at_lines).then_some(terminator))
    }

    /// The records that `span` owns.
    pub(super) fn open<'a>(
        &'a self,
        context: &Context,
        span: &Span,
        tally: &'a Tally,
    ) -> Result<RecordStream<'a>> {
        let stream = |source: Box<dyn Source>, offset, parser: Box<dyn Parse + 'a>| {
            (
                source as _,
                Records::new(parser, &span.input.path, offset, &tally.input_records),
            )
        };
        let lines = |rules: &LineRules, keying| {
            let terminator = Terminator::new(rules.delimiter.as_deref());
            let lines = self.open_lines(context, span, &terminator)?;
            let limit = rules
                .skipped_from_bytes
                .map(|bytes| (bytes, &tally.skipped_lines));
            let parser = LineParser::stored(terminator, keying, limit);
            Ok(stream(lines.source, lines.offset, Box::new(parser)))
        };
        let rest_of =
            |file: &OpenFile, offset| Box::new(file.range(offset..u64::MAX).into_source(context));
        let sequence = |as_text| {
            let (file, split) = (span.input.open_file()?, stored_range(span));
            let (header, header_bytes) =
                read_header(&span.input.path, &file.read_at(context, 0, BUFFER_BYTES)?)?;
            let offset = split.start.max(header_bytes);
            let parser = SequenceParser::new(header, split, as_text, &context.workers);
            Ok(stream(rest_of(&file, offset), offset, Box::new(parser)))
        };
        match self {
            Self::Auto(_) if span.input.open_file()?.read_at(context, 0, MAGIC.len())? == MAGIC => {
                sequence(false)
            }
            Self::Text(rules)
            | Self::CombineText(rules)
            | Self::NLine(rules, _)
            | Self::Auto(rules) => lines(rules, Keying::Offset),
            Self::KeyValue(rules, separator) => lines(rules, Keying::fields(&[*separator], 1)),
            Self::Sequence { as_text } => sequence(*as_text),
            Self::Xml(markers) => {
                let split = span.range.clone().unwrap_or(0..u64::MAX);
                let source = match span.input.decoding {
                    Decoding::Plain => rest_of(&span.input.open_file()?, split.start),
                    _ => SpanLines::open(context, span, None)?.source,
                };
                let parser = XmlParser::new(markers, split.clone(), &tally.unclosed_records);
                Ok(stream(source, split.start, Box::new(parser)))
            }
            Self::TypedBytes => Ok(stream(
                Box::new(span.input.open(context)?),
                0,
                Box::new(TypedBytes),
            )),
        }
    }
}

/// The header at the start of `head`, and its length.
fn read_header(path: &Path, head: &[u8]) -> Result<(Header, u64)> {
    let mut input = Cursor::whole(head);
    match Header::read(&mut input) {
        Ok(header) => Ok((header, input.offset)),
        Err(Fault::Invalid(cause)) => Err(Error::input(path, cause)),
        Err(Fault::Incomplete) => Err(Error::input(
            path,
            "the SequenceFile's header is cut short, or over 1 MiB",
        )),
    }
}

/// The keys in a `TotalOrderPartitioner`'s SequenceFile, which must be of `class`.
pub fn cut_points(path: &Path, class: Class) -> Result<Vec<Vec<u8>>> {
    let bytes = std::fs::read(path).doing("read", path)?;
    let (header, header_bytes) = read_header(path, &bytes)?;
    if header.classes.key != class {
        let cause = format!(
            "its keys are {}, and the job's are {class}",
            header.classes.key
        );
        return Err(Error::input(path, cause));
    }
    let parser = SequenceParser::new(header, 0..u64::MAX, false, &Workers::new(1));
    let mut keys = SortableKeys::default();
    recode_all(
        Box::new(parser),
        path,
        header_bytes,
        &bytes[header_bytes as usize..],
        &mut keys,
    )?;
    Ok(keys.0)
}

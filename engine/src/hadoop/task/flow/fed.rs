//! What a worker reads.

use std::iter;
use std::path::Path;

use pipemill_codecs::Source;

use super::Flow;
use crate::feed::Segment;
use crate::hadoop::input::SpanLines;
use crate::hadoop::record::Format;
use crate::hadoop::record::binary::{RawBytes, TypedBytes};
use crate::hadoop::record::lines::{LineSegments, WholeLines};
use crate::hadoop::record::recode::{Recoded, RecordStream, Records};
use crate::hadoop::record::shuffle::Shuffled;
use crate::hadoop::record::tally::{GroupCounters, Grouped};
use crate::hadoop::record::text::{Piped, Terminator};
use crate::hadoop::{InputFormat, Pipes, Protocol, Worker};
use crate::{Cancel, Context, Feed, Result, Role, Span};

/// A program's input. What is left when the program has stopped reading can still be counted.
pub type Segments<'a> = Box<dyn Iterator<Item = Result<Segment<'static>>> + Send + 'a>;

type Streams<'a> = Box<dyn Iterator<Item = Result<RecordStream<'a>>> + Send + 'a>;

impl<'a> Flow<'a> {
    /// Whether a command reads just the lines of the input.
    pub(super) fn reads_input_lines(self) -> bool {
        self.task.role == Role::Mapper && self.spec.feeds_input_lines()
    }

    /// Whether the sorter gives lines that have `separator` after their key.
    pub(super) fn reads_sorted_lines(self, separator: &[u8]) -> bool {
        let own = self.shuffled.separator();
        self.task.role != Role::Mapper && own.is_some_and(|own| [own] == separator)
    }

    /// Those lines, counted.
    pub(super) fn sorted_lines(
        self,
        sorted: impl Source + 'a,
        fills_bare: bool,
    ) -> Box<dyn Source + 'a> {
        match self.worker {
            Worker::Aggregate { .. } => {
                Box::new(WholeLines::new(sorted, &self.tally.input_records))
            }
            _ => self.grouped(sorted, fills_bare, true),
        }
    }

    /// The sorter counts groups itself, except in plain lines.
    fn grouped(
        self,
        sorted: impl Source + 'a,
        fills_bare: bool,
        counts_lines: bool,
    ) -> Box<dyn Source + 'a> {
        let counters = GroupCounters {
            groups: &self.tally.input_groups,
            lines: counts_lines.then_some(&self.tally.input_records),
            stored_bytes: self
                .reduces_mapped_lines()
                .then_some(&self.tally.mapped_bytes),
        };
        match (*self.shuffled, self.worker) {
            (Shuffled::Frames(_), _) | (_, Worker::Aggregate { .. }) => Box::new(sorted),
            (Shuffled::Lines(lines), _) => {
                Box::new(Grouped::new(sorted, lines, fills_bare, counters))
            }
        }
    }

    /// The records of a mapper's spans, or else of `sorted`.
    pub(super) fn streams(self, sorted: impl Source + 'a) -> Streams<'a> {
        if self.task.role == Role::Mapper {
            let open = move |span| {
                self.spec
                    .input_format
                    .open(self.task.context, span, self.tally)
            };
            return Box::new(self.task.spans.iter().map(open));
        }
        let (parser, origin) = (self.shuffled.parser(), Path::new("the sorted records"));
        let records = Records::new(parser, origin, 0, &self.tally.input_records);
        Box::new(iter::once(Ok((
            self.grouped(sorted, false, false),
            records,
        ))))
    }

    /// What a command reads. A mapper ignores `sorted`, unless that is an excerpt of its lines.
    pub fn fed(self, sorted: impl Source + 'a) -> Segments<'a> {
        if self.reads_input_lines() {
            let mut excerpt = self.task.excerpt.map(|_| sorted);
            let segments = move |span| -> Segments<'a> {
                match self.line_segments(span, excerpt.take()) {
                    Ok(segments) => Box::new(segments),
                    Err(error) => Box::new(iter::once(Err(error))),
                }
            };
            return Box::new(self.task.spans.iter().flat_map(segments));
        }
        let (separator, keeps_bare) = (&self.pipes.input_separator[..], self.feeds_bare_lines());
        let hides_key = self.task.role == Role::Mapper && self.spec.hides_input_key;
        let format: Box<dyn Format> = match self.pipes.input {
            Protocol::Text if self.reads_sorted_lines(separator) => {
                return pieces(self.sorted_lines(sorted, !keeps_bare));
            }
            Protocol::Text if hides_key => Box::new(Piped::Value),
            Protocol::Text => Box::new(Piped::Both {
                separator,
                keeps_bare,
            }),
            Protocol::KeyOnlyText => Box::new(Piped::Key),
            Protocol::RawBytes => Box::new(RawBytes),
            Protocol::TypedBytes => Box::new(TypedBytes),
        };
        pieces(Recoded::new(self.streams(sorted), format))
    }

    fn line_segments(self, span: &Span, excerpt: Option<impl Source>) -> Result<LineSegments<'a>> {
        let (format, context) = (&self.spec.input_format, self.task.context);
        let lines = match excerpt {
            Some(lines) => SpanLines::standing_in(context, span, lines)?,
            None => format.open_lines(context, span, &Terminator::Newline)?,
        };
        LineSegments::new(context, lines, !self.is_cat, &self.tally.input_records)
    }

    /// `cat` is spared the separator after a line that had none, unless that could change a key.
    fn feeds_bare_lines(self) -> bool {
        let Pipes {
            input_separator,
            output_separator,
            key_field_count,
            ..
        } = self.pipes;
        let is_split_alike = matches!(self.spec.input_format, InputFormat::KeyValue(_, separator)
            if *input_separator == [separator] && *key_field_count == 1);
        let keeps_keys =
            input_separator == output_separator && (self.spec.shuffle.is_none() || is_split_alike);
        self.is_cat && !self.spec.is_exact && (self.task.role != Role::Mapper || keeps_keys)
    }
}

/// `segments` as the feed of a step.
pub fn feed_of<'a>(
    context: &Context,
    mut segments: impl Iterator<Item = Result<Segment<'static>>> + Send + 'a,
) -> Feed<'a> {
    // The closure lets each segment take on the feed's shorter lifetime.
    let segments = iter::from_fn(move || segments.next());
    Feed::of_segments(context, Cancel::default(), segments)
}

fn pieces<'a>(mut source: impl Source + 'a) -> Segments<'a> {
    let next = move || source.pull().transpose();
    Box::new(iter::from_fn(next).map(|piece| Ok(Segment::stream(piece?))))
}

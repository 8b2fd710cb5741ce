//! How one attempt's records get to its worker, and from there to the output.
//!
//! Any parser can be joined to any format. Where both are lines and the join would give back what
//! it was given, whole buffers are passed on instead.

use std::iter;
use std::path::Path;

use pipemill_codecs::{Sink, Source, copy};

use super::Tasks;
use crate::feed::Segment;
use crate::hadoop::input::SpanLines;
use crate::hadoop::record::binary::{RawBytes, TypedBytes};
use crate::hadoop::record::lines::{LineCounter, LineSegments, WholeLines};
use crate::hadoop::record::recode::{Recoded, Recoder, RecordStream, Records};
use crate::hadoop::record::select::{Selector, Subject};
use crate::hadoop::record::shuffle::Shuffled;
use crate::hadoop::record::tally::{Grouped, Weighed};
use crate::hadoop::record::text::{Discard, Keying, LineParser, Piped, Terminator, TextOutput};
use crate::hadoop::record::{Format, Parse};
use crate::hadoop::sequence::SequenceWriter;
use crate::hadoop::{InputFormat, OutputFormat, Pipes, Protocol, Streaming, Tally, Worker};
use crate::{Cancel, Context, Feed, Result, Role, Target, Task};

/// A program's input. What is left when the program has stopped reading can still be counted.
pub type Segments<'a> = Box<dyn Iterator<Item = Result<Segment<'static>>> + Send + 'a>;

#[derive(Clone, Copy)]
pub struct Flow<'a> {
    spec: &'a Streaming,
    shuffled: &'a Shuffled,
    task: &'a Task<'a>,
    tally: &'a Tally,
    worker: &'a Worker,
    pipes: &'a Pipes,
    /// Whether the worker is `cat`, for which no process is started.
    is_cat: bool,
}

impl<'a> Flow<'a> {
    pub fn new(tasks: &'a Tasks, task: &'a Task<'a>, tally: &'a Tally) -> Self {
        let spec = &tasks.spec;
        let worker = spec.worker(task.role).unwrap_or(&Worker::Identity);
        let pipes_of = if task.role == Role::Mapper {
            Role::Mapper
        } else {
            Role::Reducer
        };
        Self {
            spec,
            shuffled: &tasks.shuffled,
            task,
            tally,
            worker,
            pipes: &spec.phase(pipes_of).pipes,
            is_cat: matches!(worker, Worker::Command(_))
                && tasks.executables[task.role as usize].is_none(),
        }
    }

    /// Does all of an attempt that needs no process. A mapper ignores `sorted`.
    pub fn run_built_in(self, sorted: impl Source + 'a, output: &mut dyn Sink) -> Result<()> {
        if self.is_copy() {
            self.copy_input(output)?;
        } else if self.is_cat {
            let mut printed = self.printed(output);
            copy(
                &mut feed_of(self.task.context, self.fed(sorted)),
                &mut printed,
            )?;
            return Ok(printed.finish()?);
        } else if let Worker::Selection(selection) = self.worker {
            let subject = match (self.task.role, &self.spec.input_format) {
                (Role::Mapper, InputFormat::Text(_)) => Subject::Line,
                (Role::Mapper, _) => Subject::MapPair,
                _ => Subject::ReducePair,
            };
            let format = Box::new(Selector::new(selection, subject, self.next_format()));
            copy(&mut Recoded::new(self.streams(sorted), format), output)?;
        } else if self
            .text_separator()
            .is_some_and(|separator| self.reads_sorted_lines(separator))
        {
            copy(&mut self.sorted_lines(sorted, self.spec.is_exact), output)?;
        } else {
            copy(
                &mut Recoded::new(self.streams(sorted), self.next_format()),
                output,
            )?;
        }
        self.tally
            .output_records
            .add(self.tally.input_records.get());
        Ok(())
    }

    /// Whether this is `cat` with nothing after it and everything as by default.
    fn is_copy(self) -> bool {
        self.is_cat
            && self.reads_input_lines()
            && matches!(self.spec.input_format, InputFormat::Text(_))
            && matches!(self.pipes.output, Protocol::Text | Protocol::KeyOnlyText)
            && self.pipes.output_separator == b"\t"
            && self.text_separator() == Some(b"\t")
            && !self.spec.is_exact
    }

    fn copy_input(self, output: &mut dyn Sink) -> Result<()> {
        for span in self.task.spans {
            let mut lines =
                self.spec
                    .input_format
                    .open_lines(self.task.context, span, &Terminator::Newline)?;
            let mut counter = LineCounter::new(lines.offset);
            while let Some(piece) = lines.source.pull()? {
                counter.add(&piece);
                output.push(piece)?;
            }
            self.tally.input_records.add(counter.total());
        }
        Ok(())
    }

    /// Whether a command reads just the lines of the input.
    fn reads_input_lines(self) -> bool {
        self.task.role == Role::Mapper && self.spec.feeds_input_lines()
    }

    /// Whether the sorter gives lines that have `separator` after their key.
    fn reads_sorted_lines(self, separator: &[u8]) -> bool {
        self.task.role != Role::Mapper
            && self
                .shuffled
                .separator()
                .is_some_and(|own| [own] == separator)
    }

    fn sorted_lines(self, sorted: impl Source + 'a, fills_bare: bool) -> impl Source + 'a {
        WholeLines::new(self.grouped(sorted, fills_bare), &self.tally.input_records)
    }

    /// The sorter counts groups itself, except in plain lines.
    fn grouped(self, sorted: impl Source + 'a, fills_bare: bool) -> Box<dyn Source + 'a> {
        match (*self.shuffled, self.worker) {
            (Shuffled::Frames(_), _) | (_, Worker::Aggregate { .. }) => Box::new(sorted),
            (Shuffled::Lines(lines), _) => Box::new(Grouped::new(
                sorted,
                lines,
                fills_bare,
                &self.tally.input_groups,
            )),
        }
    }

    fn streams(
        self,
        sorted: impl Source + 'a,
    ) -> Box<dyn Iterator<Item = Result<RecordStream<'a>>> + Send + 'a> {
        let Self {
            spec, task, tally, ..
        } = self;
        if task.role == Role::Mapper {
            return Box::new(
                task.spans
                    .iter()
                    .map(move |span| spec.input_format.open(task.context, span, tally)),
            );
        }
        let records = Records::new(
            self.shuffled.parser(),
            Path::new("the sorted records"),
            0,
            &tally.input_records,
        );
        Box::new(iter::once(Ok((self.grouped(sorted, false), records))))
    }

    /// What a command reads. A mapper ignores `sorted`, unless that is an excerpt of its lines.
    pub fn fed(self, sorted: impl Source + 'a) -> Segments<'a> {
        let Self {
            spec,
            task,
            tally,
            pipes,
            ..
        } = self;
        if self.reads_input_lines() {
            let mut excerpt = task.excerpt.map(|_| sorted);
            return Box::new(task.spans.iter().flat_map(move |span| -> Segments<'a> {
                let lines = match excerpt.take() {
                    Some(lines) => SpanLines::standing_in(task.context, span, lines),
                    None => spec
                        .input_format
                        .open_lines(task.context, span, &Terminator::Newline),
                };
                match lines.and_then(|lines| {
                    LineSegments::new(task.context, lines, !self.is_cat, &tally.input_records)
                }) {
                    Ok(segments) => Box::new(segments),
                    Err(error) => Box::new(iter::once(Err(error))),
                }
            }));
        }
        let separator = &pipes.input_separator[..];
        let format: Box<dyn Format> = match pipes.input {
            Protocol::Text if self.reads_sorted_lines(separator) => {
                return pieces(self.sorted_lines(sorted, !self.feeds_bare_lines()));
            }
            Protocol::Text if task.role == Role::Mapper && spec.hides_input_key => {
                Box::new(Piped::Value)
            }
            Protocol::Text => Box::new(Piped::Both {
                separator,
                keeps_bare: self.feeds_bare_lines(),
            }),
            Protocol::KeyOnlyText => Box::new(Piped::Key),
            Protocol::RawBytes => Box::new(RawBytes),
            Protocol::TypedBytes => Box::new(TypedBytes),
        };
        pieces(Recoded::new(self.streams(sorted), format))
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

    /// Takes what a command prints. It must be finished.
    pub fn printed<'o>(self, output: &'o mut dyn Sink) -> Box<dyn Sink + 'o>
    where
        'a: 'o,
    {
        let Self { tally, pipes, .. } = self;
        let is_unchanged = |separator: &[u8]| match pipes.output {
            Protocol::Text => pipes.output_separator == separator && !self.spec.is_exact,
            other => other == Protocol::KeyOnlyText,
        };
        let parser: Box<dyn Parse> = match (pipes.output, *self.shuffled) {
            (_, Shuffled::Lines(lines)) if !self.writes_output() => {
                let weighed = Weighed::new(output, lines, &tally.output_bytes);
                return Box::new(WholeLines::new(weighed, &tally.output_records));
            }
            _ if self.text_separator().is_some_and(is_unchanged) => {
                return Box::new(WholeLines::new(output, &tally.output_records));
            }
            (Protocol::Text, _) => Box::new(LineParser::printed(self.keying())),
            (Protocol::KeyOnlyText, _) => Box::new(LineParser::printed(Keying::KeyOnly)),
            (Protocol::RawBytes, _) => Box::new(RawBytes),
            (Protocol::TypedBytes, _) => Box::new(TypedBytes),
        };
        let origin = format!(
            "the {}'s output for {}",
            self.task.role,
            self.task.describe_input()
        );
        let records = Records::new(parser, Path::new(&origin), 0, &tally.output_records);
        Box::new(Recoder::new(records, self.next_format(), output))
    }

    /// A combiner may print as the reducer does or echo what it read, and its keys are the mapper's.
    fn keying(self) -> Keying {
        let (own, map) = (self.pipes, &self.spec.map.pipes);
        if self.task.role != Role::Combiner {
            return Keying::fields(&own.output_separator, own.key_field_count);
        }
        let at = |separator: &[u8], count| {
            Keying::fields(
                separator,
                if separator == map.output_separator {
                    map.key_field_count
                } else {
                    count
                },
            )
        };
        let printed = at(&own.output_separator, own.key_field_count);
        match own.input_separator == own.output_separator {
            true => printed,
            false => Keying::Earlier(Box::new([printed, at(&own.input_separator, 1)])),
        }
    }

    fn writes_output(self) -> bool {
        self.task.role == Role::Reducer || self.spec.shuffle.is_none()
    }

    /// The separator, if what this task writes is the job's output and is text.
    fn text_separator(self) -> Option<&'a [u8]> {
        match &self.spec.output_format {
            OutputFormat::Text { separator } if self.writes_output() => Some(separator),
            _ => None,
        }
    }

    fn next_format(self) -> Box<dyn Format + 'a> {
        let output = &self.spec.output;
        match &self.spec.output_format {
            _ if !self.writes_output() => self.shuffled.format(&self.tally.output_bytes),
            OutputFormat::Text { separator } => Box::new(TextOutput {
                separator,
                keeps_bare: !self.spec.is_exact,
            }),
            OutputFormat::Sequence(sequence) => {
                let is_lazy = matches!(&output.target, Target::Folder(folder) if folder.is_lazy);
                Box::new(SequenceWriter::new(
                    sequence,
                    output.encoding,
                    is_lazy,
                    &self.task.context.workers,
                ))
            }
            OutputFormat::TypedBytes => Box::new(TypedBytes),
            OutputFormat::Null => Box::new(Discard),
        }
    }
}

/// `segments` as the feed of a step.
pub fn feed_of<'a>(
    context: &Context,
    mut segments: impl Iterator<Item = Result<Segment<'static>>> + Send + 'a,
) -> Feed<'a> {
    Feed::of_segments(
        context,
        Cancel::default(),
        iter::from_fn(move || segments.next()),
    )
}

fn pieces<'a>(mut source: impl Source + 'a) -> Segments<'a> {
    let next = move || source.pull().transpose();
    Box::new(iter::from_fn(next).map(|piece| Ok(Segment::stream(piece?))))
}

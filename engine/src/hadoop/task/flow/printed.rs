//! What becomes of a worker's output.

use std::path::Path;

use pipemill_codecs::Sink;

use super::Flow;
use crate::hadoop::record::binary::{RawBytes, TypedBytes};
use crate::hadoop::record::lines::WholeLines;
use crate::hadoop::record::recode::{Recoder, Records};
use crate::hadoop::record::shuffle::Shuffled;
use crate::hadoop::record::tally::Weighed;
use crate::hadoop::record::text::{Discard, Keying, LineParser, TextOutput};
use crate::hadoop::record::{Format, Parse};
use crate::hadoop::sequence::SequenceWriter;
use crate::hadoop::{OutputFormat, Protocol};
use crate::{Role, Target};

impl<'a: 'o, 'o> Flow<'a> {
    /// Takes what a command prints. It must be finished.
    pub fn printed(self, output: &'o mut dyn Sink) -> Box<dyn Sink + 'o> {
        let record_count = &self.tally.output_records;
        let parser: Box<dyn Parse> = match self.pipes.output {
            _ if self.passes_lines_on() => {
                return Box::new(WholeLines::new(self.weighed(output), record_count));
            }
            Protocol::Text => Box::new(LineParser::printed(self.keying())),
            Protocol::KeyOnlyText => Box::new(LineParser::printed(Keying::KeyOnly)),
            Protocol::RawBytes => Box::new(RawBytes),
            Protocol::TypedBytes => Box::new(TypedBytes),
        };
        let (role, input) = (self.task.role, self.task.describe_input());
        let origin = format!("the {role}'s output for {input}");
        let records = Records::new(parser, Path::new(&origin), 0, record_count);
        Box::new(Recoder::new(records, self.next_format(), output))
    }

    /// Whether a command's lines go on as it prints them, but for their ends.
    pub(super) fn passes_lines_on(self) -> bool {
        match (self.pipes.output, self.text_separator()) {
            _ if !self.writes_output() => matches!(self.shuffled, Shuffled::Lines(_)),
            (Protocol::Text, Some(separator)) => {
                self.pipes.output_separator == separator && !self.spec.is_exact
            }
            (Protocol::KeyOnlyText, Some(_)) => true,
            _ => false,
        }
    }

    /// `output` for such lines, which are weighed here if the reducers will not see them.
    pub(super) fn weighed(self, output: &'o mut dyn Sink) -> Box<dyn Sink + 'o> {
        match *self.shuffled {
            Shuffled::Lines(lines)
                if self.task.role == Role::Mapper && !self.reduces_mapped_lines() =>
            {
                Box::new(Weighed::new(output, lines, &self.tally.mapped_bytes))
            }
            _ => Box::new(output),
        }
    }

    /// A combiner may print as the reducer does or echo what it read, and its keys are the mapper's.
    fn keying(self) -> Keying {
        let (own, map) = (self.pipes, &self.spec.map.pipes);
        if self.task.role != Role::Combiner {
            return Keying::fields(&own.output_separator, own.key_field_count);
        }
        let at = |separator: &[u8], count| {
            let is_mappers = separator == map.output_separator;
            let count = if is_mappers {
                map.key_field_count
            } else {
                count
            };
            Keying::fields(separator, count)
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
    pub(super) fn text_separator(self) -> Option<&'a [u8]> {
        match &self.spec.output_format {
            OutputFormat::Text { separator } if self.writes_output() => Some(separator),
            _ => None,
        }
    }

    /// How the sorter or the job's output wants records.
    pub(super) fn next_format(self) -> Box<dyn Format + 'a> {
        let (output, keeps_bare) = (&self.spec.output, !self.spec.is_exact);
        match &self.spec.output_format {
            _ if !self.writes_output() => self.shuffled.format(&self.tally.mapped_bytes),
            OutputFormat::Text { separator } => Box::new(TextOutput {
                separator,
                keeps_bare,
            }),
            OutputFormat::Sequence(sequence) => {
                let is_lazy = matches!(&output.target, Target::Folder(folder) if folder.is_lazy);
                let workers = &self.task.context.workers;
                Box::new(SequenceWriter::new(
                    sequence,
                    output.encoding,
                    is_lazy,
                    workers,
                ))
            }
            OutputFormat::TypedBytes => Box::new(TypedBytes),
            OutputFormat::Null => Box::new(Discard),
        }
    }
}

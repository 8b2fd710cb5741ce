//! How one attempt's records get to its worker (`fed`), and from there to the output (`printed`).
//!
//! Any parser can be joined to any format. Where both are lines and the join would give back what
//! it was given, whole buffers are passed on instead.

mod fed;
mod printed;

use pipemill_codecs::{Sink, Source, copy};

pub use fed::{Segments, feed_of};

use super::Tasks;
use crate::hadoop::record::lines::LineCounter;
use crate::hadoop::record::recode::Recoded;
use crate::hadoop::record::select::{Selector, Subject};
use crate::hadoop::record::shuffle::Shuffled;
use crate::hadoop::record::text::Terminator;
use crate::hadoop::{InputFormat, Pipes, Protocol, Streaming, Tally, Worker};
use crate::{Result, Role, Task};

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
        let text_separator = self.text_separator();
        if self.is_copy() {
            self.copy_input(output)?;
        } else if self.is_cat {
            let is_fed_lines = self.reads_input_lines()
                || self.pipes.input == Protocol::Text
                    && self.reads_sorted_lines(&self.pipes.input_separator);
            let mut feed = feed_of(self.task.context, self.fed(sorted));
            if !(is_fed_lines && self.passes_lines_on()) {
                let mut printed = self.printed(output);
                copy(&mut feed, &mut printed)?;
                return Ok(printed.finish()?);
            }
            copy(&mut feed, &mut self.weighed(output))?;
        } else if let Worker::Selection(selection) = self.worker {
            let subject = match (self.task.role, &self.spec.input_format) {
                (Role::Mapper, InputFormat::Text(_)) => Subject::Line,
                (Role::Mapper, _) => Subject::MapPair,
                _ => Subject::ReducePair,
            };
            let format = Box::new(Selector::new(selection, subject, self.next_format()));
            copy(&mut Recoded::new(self.streams(sorted), format), output)?;
        } else if text_separator.is_some_and(|separator| self.reads_sorted_lines(separator)) {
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
        let (format, context) = (&self.spec.input_format, self.task.context);
        for span in self.task.spans {
            let mut lines = format.open_lines(context, span, &Terminator::Newline)?;
            let mut counter = LineCounter::new(lines.offset);
            while let Some(piece) = lines.source.pull()? {
                counter.add(&piece);
                output.push(piece)?;
            }
            self.tally.input_records.add(counter.total());
        }
        Ok(())
    }

    /// Whether the sorter gives the reducers just the lines that the mappers printed. Then one look
    /// at each line, on their side, does for all the counters.
    fn reduces_mapped_lines(self) -> bool {
        let is_combined = self.spec.shuffle.as_ref().is_none_or(|shuffle| {
            !matches!(shuffle.combiner, Worker::Identity)
                || matches!(shuffle.reduce.worker, Worker::Aggregate { .. })
        });
        matches!(self.shuffled, Shuffled::Lines(_)) && !is_combined
    }
}

//! The map phase: inputs are cut into chunks, and each chunk goes through the mapper.
//!
//! Chunks end on a record boundary. Every input byte lands in exactly one chunk. A final record
//! needs no terminator, and is given one only where another input follows.

mod bad_lines;
mod chunk;
mod cut;
mod filter;
mod hold;
mod line_ends;
mod open;
mod pack;
mod schedule;
mod unordered;

use std::ops::Range;
use std::sync::Arc;

use pipemill_codecs::{Bytes, Sink};

pub use bad_lines::BadLines;
pub(crate) use bad_lines::SetAside;
use bad_lines::Sieve;
use chunk::{Chunk, Lines};
pub(crate) use cut::line_cuts;
pub(crate) use filter::LfConverter;
use filter::WithoutHeader;
pub(crate) use open::{Opener, UTF8_BOM, UTF16_BOMS};
use schedule::{Claimed, Schedule};

use crate::context::Context;
use crate::error::{Error, Result};
use crate::feed::Feed;
use crate::gather::{Delivery, Gather, Nowhere, Place, restore_task, retried, run_task};
use crate::job::Job;
use crate::step::{Identity, Role, Span, Step, Task};

/// The map phase of a job.
#[derive(Clone)]
pub struct Map {
    /// What each chunk goes through.
    pub step: Arc<dyn Step>,
    /// What a chunk is.
    pub chunking: Chunking,
    /// How many lines at the top of each input are a header. Every task gets them, and what the
    /// mapper prints for them alone is written once, on top of the output.
    pub header_lines: u64,
    /// Whether a UTF-8 byte order mark at the start of an input is left out.
    pub drops_bom: bool,
    /// Whether CRLF and a lone CR become LF.
    pub normalises_line_ends: bool,
}

impl Default for Map {
    fn default() -> Self {
        Self {
            step: Arc::new(Identity),
            chunking: Chunking::default(),
            header_lines: 0,
            drops_bom: false,
            normalises_line_ends: false,
        }
    }
}

/// What one run of the mapper gets.
#[derive(Clone, Debug, Default)]
pub enum Chunking {
    /// Whole lines of one input, in amounts that keep every core busy to the end. Many small
    /// inputs share a run if the mapper [is blind to files](Step::is_blind_to_files).
    #[default]
    Auto,
    /// Whole lines of one input, up to the first line end at or after this many bytes.
    Bytes(u64),
    /// One input.
    WholeFiles,
    /// As `Bytes`, or as `Auto` with no size, but small inputs share a run.
    Packed(Option<u64>),
    /// All the input.
    Single,
    /// Whatever it is ready for: there is one run for each worker, and lines come in any order.
    Unordered,
    /// One of these, numbered as listed. The feed is their bytes, decoded where a span is a whole
    /// input and as stored otherwise, with nothing added or removed.
    Splits(Vec<Vec<Span>>),
}

impl Job {
    /// Whether each input is one chunk, whatever the chunk size. A plain copy gains nothing from
    /// chunks, but for points to resume from: reading and coding are parallel as they are.
    pub(crate) fn keeps_files_whole(&self) -> bool {
        let is_copy = self.map.step.is_identity() && self.reduce.is_none();
        match self.map.chunking {
            Chunking::WholeFiles => true,
            Chunking::Single | Chunking::Splits(_) => false,
            Chunking::Auto | Chunking::Bytes(_) => is_copy && self.resume.is_none(),
            Chunking::Packed(_) | Chunking::Unordered => is_copy,
        }
    }
}

/// The map phase, ready to run.
pub(crate) struct Plan<'a> {
    context: &'a Context,
    job: &'a Job,
    opener: Opener<'a>,
    units: Vec<chunk::Unit<'a>>,
    header: Bytes,
    sieve: Sieve,
    set_aside: Option<&'a SetAside>,
}

impl<'a> Plan<'a> {
    /// Runs the mapper on the header, if there is one.
    pub fn new(
        context: &'a Context,
        job: &'a Job,
        set_aside: Option<&'a SetAside>,
    ) -> Result<Self> {
        let mut plan = Self {
            context,
            job,
            opener: Opener::new(context, job),
            units: chunk::units(context, job),
            header: Bytes::new(),
            sieve: Sieve::default(),
            set_aside,
        };
        if let Some((input, lines)) = plan.opener.first_header()? {
            let spans = [Span::whole(&input)];
            plan.header = retried(plan.task(0, &spans), job.retries, |task| {
                let feed = plan.opener.converted(Feed::new(context, lines.clone()));
                let mut printed = Vec::new();
                job.map.step.run(task, feed, &mut printed)?;
                Ok(printed.into())
            })?;
        }
        Ok(plan)
    }

    /// How many units the output will have.
    pub fn unit_count(&self) -> usize {
        if self.is_unordered() {
            1
        } else {
            self.units.len()
        }
    }

    fn is_unordered(&self) -> bool {
        matches!(self.job.map.chunking, Chunking::Unordered) && !self.job.map.step.is_identity()
    }

    /// What belongs on top of the output, and has been taken off every task's.
    pub fn header(&self) -> Bytes {
        match self.context.portion.is_preceded {
            true => Bytes::new(),
            false => self.header.clone(),
        }
    }

    /// Maps all the input into `gather`.
    pub fn run(&self, gather: &dyn Gather) -> Result<()> {
        let schedule = Schedule::new(&self.opener, &self.units, gather);
        let slot_count = self.context.budget.slot_count;
        if self.is_unordered() {
            return unordered::run(self, &schedule, gather);
        }
        let is_divisible = self.units.iter().any(chunk::Unit::is_divisible);
        let slot_count = if is_divisible {
            slot_count
        } else {
            slot_count.min(self.units.len())
        };
        self.context.on_threads(slot_count, |_| {
            while let Some(claimed) = schedule.claim()? {
                self.map_chunk(claimed, gather)?;
            }
            Ok(())
        })?;
        self.sieve.check_some_good(self)
    }

    fn task<'t>(&'t self, number: usize, spans: &'t [Span]) -> Task<'t> {
        let shares_runs = matches!(
            self.job.map.chunking,
            Chunking::Packed(_) | Chunking::Unordered
        );
        Task {
            spans,
            has_one_file: spans.len() == 1 && !shares_runs,
            ..Task::new(self.context, Role::Mapper, number)
        }
    }

    /// Maps the bytes in `window` of all the inputs as one chunk, to see whether that fails.
    pub fn search(&self, window: Range<u64>) -> Result<()> {
        if let Chunking::Splits(splits) = &self.job.map.chunking {
            let search = |spans: &Vec<Span>| {
                self.sieve.map(
                    self,
                    &mut Chunk::of_split(spans),
                    0,
                    (&Nowhere, Place::default(), None),
                )
            };
            return splits.iter().try_for_each(search);
        }
        let mut chunk = Chunk::of_inputs(self.job, 0..self.job.inputs.len());
        let held = chunk.hold(&self.opener, window.clone())?;
        if held.is_none_or(|lines| lines.length_bytes() == 0) {
            return Err(Error::Invalid(format!(
                "the input has no lines from byte {} on",
                window.start
            )));
        }
        let range = Some(window).filter(|window| window.end < u64::MAX);
        chunk
            .spans
            .iter_mut()
            .for_each(|span| span.range = range.clone());
        self.sieve
            .map(self, &mut chunk, 0, (&Nowhere, Place::default(), None))
    }

    fn map_chunk(&self, claimed: Claimed, gather: &dyn Gather) -> Result<()> {
        let Claimed {
            mut chunk,
            place,
            number,
            ticket,
        } = claimed;
        let (task, mut delivery) = (self.task(number, &chunk.spans), (gather, place, ticket));
        if restore_task(self.job.map.step.as_ref(), &task, &mut delivery)? {
            self.context
                .control
                .counters
                .skipped_bytes
                .add(chunk.unread_bytes());
            return Ok(());
        }
        self.set_aside.map_or(Ok(()), |lines| lines.forget(place))?;
        if self.job.retries > 0 || self.job.bad_lines.is_some() {
            chunk.make_repeatable(&self.opener)?;
        }
        if let (Chunking::Auto, Lines::Inputs(inputs)) = (&self.job.map.chunking, &chunk.lines)
            && inputs.len() > 1
        {
            let inputs = inputs.clone();
            return self.map_unseen_pack(chunk, inputs, number, delivery);
        }
        match self.job.bad_lines {
            Some(_) => self.sieve.map(self, &mut chunk, number, delivery),
            None => {
                self.run_chunk(&chunk, number, delivery)?;
                self.sieve.note_mapped(self, &chunk)
            }
        }
    }

    fn run_chunk(&self, chunk: &Chunk, number: usize, delivery: Delivery<'_>) -> Result<()> {
        self.run_chunk_through(self, chunk, number, delivery)
    }

    fn run_chunk_through(
        &self,
        step: &dyn Step,
        chunk: &Chunk,
        number: usize,
        (gather, place, ticket): Delivery<'_>,
    ) -> Result<()> {
        let task = self.task(number, &chunk.spans);
        // As in a shell pipeline, the mapper runs once even if there is no input at all.
        let is_first = number == 0 && !self.context.portion.is_preceded;
        let is_only_run = is_first && self.header.is_empty() && !self.opener.has_input_after(0);
        if chunk.is_empty() && !(is_only_run && place.unit == 0) {
            return gather.attempt(&task, place)?.commit(ticket);
        }
        let feed = || Ok(chunk.feed(&self.opener));
        run_task(step, task, self.job.retries, feed, (gather, place, ticket))?;
        self.context.control.counters.map_tasks.add(1);
        Ok(())
    }
}

/// The mapper, less the header.
impl Step for Plan<'_> {
    fn run(&self, task: &Task<'_>, feed: Feed<'_>, output: &mut dyn Sink) -> Result<()> {
        let mut output = WithoutHeader::new(self.header.clone(), task, output);
        self.job.map.step.run(task, feed, &mut output)?;
        output.check_complete()
    }
}

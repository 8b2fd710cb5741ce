//! Finding the lines that make a mapper fail, and going on without them.
//!
//! The search throws away all that its runs print. A chunk's output then comes from one more run
//! on all its good lines, so each counts once and the mapper sees the chunk as usual.

mod bisect;
mod locate;
mod queue;
mod set_aside;

use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use bisect::{Bisection, Finding};
use locate::{Location, Locator};
use queue::Queue;
pub(crate) use set_aside::SetAside;

use super::Plan;
use super::chunk::Chunk;
use super::line_ends::LineEnds;
use crate::error::{Error, Result};
use crate::gather::{Delivery, Nowhere, Place, run_task};
use crate::process::ProgramFailure;
use crate::resume::Topic;
use crate::spool::Spool;
use crate::step::{Excerpt, Role, Step, Task};

/// How much of a line a message shows.
const SHOWN_BYTES_MAX: u64 = 1000;

/// What is done about a mapper that fails for good. Each of these runs it again on parts of what
/// it failed on.
#[derive(Clone, Debug)]
pub enum BadLines {
    /// The job still fails, but its error names the first line that makes the mapper fail.
    Find,
    /// The same, but one mapper gets just the lines that start in these decoded bytes of the inputs,
    /// or just the job's splits, and nothing is written.
    FindIn(Range<u64>),
    /// Such lines are set aside, and the job goes on. It fails if no line is left.
    Skip {
        /// Where they go: for each its input, line number, offset and text, between TABs.
        path: PathBuf,
        /// How many there may be.
        count_max: u64,
    },
}

/// What the searches of one job share.
#[derive(Default)]
pub(super) struct Sieve {
    queue: Queue,
    locator: Locator,
    has_good_line: AtomicBool,
}

impl Sieve {
    /// Notes that the mapper has accepted all of `chunk`.
    pub fn note_mapped(&self, plan: &Plan<'_>, chunk: &Chunk) -> Result<()> {
        let has_bytes = chunk
            .spans
            .iter()
            .any(|span| span.input.size_bytes() != Some(0));
        match has_bytes && !chunk.is_empty() {
            true => self.note_good_line(plan),
            false => Ok(()),
        }
    }

    /// Any job records this, since it may be resumed as one that skips lines.
    fn note_good_line(&self, plan: &Plan<'_>) -> Result<()> {
        match self.has_good_line.swap(true, Relaxed) {
            true => Ok(()),
            false => plan.context.note(Topic::GoodLine, (0, 0), true, Vec::new),
        }
    }

    /// Called once all is mapped: a mapper that fails on every line is simply broken.
    pub fn check_some_good(&self, plan: &Plan<'_>) -> Result<()> {
        let state = plan.context.state.as_ref();
        let has_good_line = self.has_good_line.load(Relaxed)
            || state.is_some_and(|state| !state.take_all_notes(Topic::GoodLine).is_empty());
        match has_good_line || plan.set_aside.is_none_or(SetAside::is_empty) {
            true => Ok(()),
            false => Err(Error::Invalid(
                "the mapper fails on every line, so none is skipped".into(),
            )),
        }
    }

    /// Maps `chunk`, and searches it if the mapper fails.
    pub fn map(
        &self,
        plan: &Plan<'_>,
        chunk: &mut Chunk,
        number: usize,
        delivery: Delivery<'_>,
    ) -> Result<()> {
        let (gather, place) = (delivery.0, delivery.1);
        let cancel = &plan.context.control.cancel;
        self.queue.enter(place, cancel)?;
        let failure = match plan.run_chunk(chunk, number, delivery) {
            Err(Error::Program(failure)) if failure.role == Role::Mapper => failure,
            Err(error) => return Err(error),
            Ok(()) => {
                self.queue.leave(place);
                return self.note_mapped(plan, chunk);
            }
        };
        if plan.set_aside.is_none() {
            self.queue.fail(place, cancel)?;
        }
        let Some(lines) = chunk.hold(&plan.opener, 0..u64::MAX)? else {
            return Err(failure
                .explained("it is not fed plain lines of one file, so they cannot be searched"));
        };
        let search = Search {
            plan,
            locator: &self.locator,
            chunk,
            lines,
            task: plan.task(number, &chunk.spans),
        };
        if search.probe(&[])?.is_some() {
            return Err(failure.explained("no line is to blame: it fails without any"));
        }
        let Some(set_aside) = plan.set_aside else {
            return Err(search.first(failure)?);
        };
        let (good, doubt) = search.sift(set_aside, place)?;
        if good.iter().any(|lines| !lines.is_empty()) {
            self.note_good_line(plan)?;
        }
        let task = Task {
            excerpt: Some(Excerpt::GoodLines),
            ..search.task
        };
        let feed = || Ok(chunk.excerpt(&plan.opener, &search.lines, good.clone()));
        match run_task(plan, task, plan.job.retries, feed, (gather, place, None)) {
            Err(Error::Program(failure)) if failure.role == Role::Mapper => {
                Err(failure.explained(doubt.unwrap_or_else(|| "no single line is to blame".into())))
            }
            result => result.map(|()| self.queue.leave(place)),
        }
    }
}

/// The search of one chunk.
struct Search<'a> {
    plan: &'a Plan<'a>,
    locator: &'a Locator,
    chunk: &'a Chunk,
    lines: Arc<Spool>,
    task: Task<'a>,
}

impl Search<'_> {
    fn probe(&self, ranges: &[Range<u64>]) -> Result<Option<Box<ProgramFailure>>> {
        let task = Task {
            excerpt: Some(Excerpt::Probe),
            ..self.task
        };
        let feed = self
            .chunk
            .excerpt(&self.plan.opener, &self.lines, ranges.to_vec());
        match Step::run(self.plan, &task, feed, &mut Nowhere) {
            Err(Error::Program(failure)) => Ok(Some(failure)),
            result => result.map(|()| None),
        }
    }

    fn locate(&self, offset: u64) -> Result<Location> {
        self.locator
            .locate(self.plan, &self.lines, &self.chunk.origins, offset)
    }

    /// The error that says what the first finding is.
    fn first(&self, failure: Box<ProgramFailure>) -> Result<Error> {
        let probe = |ranges: &[Range<u64>]| self.probe(ranges);
        Ok(
            match Bisection::new(&self.lines, LineEnds::of(self.plan.job), &probe).next()? {
                Some(Finding::Line(line, failure)) => failure.explained(self.accuse(line)?),
                Some(Finding::Together(lines)) => failure.explained(self.acquit(lines)?),
                None => failure.explained("it did not fail again, without any line"),
            },
        )
    }

    /// Sets the bad lines aside. Returns the rest, and what is known if that may still fail.
    fn sift(
        &self,
        set_aside: &SetAside,
        place: Place,
    ) -> Result<(Vec<Range<u64>>, Option<String>)> {
        let probe = |ranges: &[Range<u64>]| self.probe(ranges);
        let mut bisection = Bisection::new(&self.lines, LineEnds::of(self.plan.job), &probe);
        let (mut good, mut start, mut doubt) = (Vec::new(), 0, None);
        while let Some(finding) = bisection.next()? {
            match finding {
                Finding::Together(lines) => doubt = Some(self.acquit(lines)?),
                Finding::Line(line, failure) => {
                    let text = self.lines.read(line.clone())?;
                    if !set_aside.add(place, &self.locate(line.start)?, &text)? {
                        let (limit, accusation) = (set_aside.count_max, self.accuse(line)?);
                        return Err(failure.explained(format!(
                            "more than {limit} lines are bad, the limit; {accusation}"
                        )));
                    }
                    good.push(start..line.start);
                    start = line.end;
                }
            }
        }
        good.push(start..self.lines.length_bytes());
        Ok((good, doubt))
    }

    fn accuse(&self, line: Range<u64>) -> Result<String> {
        let shown = line.start..line.end.min(line.start + SHOWN_BYTES_MAX);
        let more = if shown.end < line.end { " ..." } else { "" };
        let (location, bytes) = (self.locate(line.start)?, self.lines.read(shown)?);
        let mut text = String::new();
        for chunk in bytes
            .strip_suffix(&[self.plan.job.terminator])
            .unwrap_or(&bytes)
            .utf8_chunks()
        {
            for letter in chunk.valid().chars() {
                match letter.is_control() && letter != '\t' {
                    true => text.extend(letter.escape_default()),
                    false => text.push(letter),
                }
            }
            text.extend(chunk.invalid().escape_ascii().map(char::from));
        }
        Ok(format!("{location} makes it fail:\n    {text}{more}"))
    }

    fn acquit(&self, lines: Range<u64>) -> Result<String> {
        let end = LineEnds::of(self.plan.job).text_end(&self.lines, &lines)?;
        let (first, last) = (self.locate(lines.start)?, self.locate(end)?);
        Ok(format!(
            "no single line is to blame: it failed from {first} to {last}, but not when those were \
             divided; it may depend on several lines, on their number, or on chance"
        ))
    }
}

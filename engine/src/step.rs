//! Mappers, combiners and reducers: whatever turns one task's input into its output.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use pipemill_codecs::{Sink, Source, copy};

use crate::context::Context;
use crate::error::Result;
use crate::feed::Feed;
use crate::input::Input;
use crate::resume::Topic;

/// A mapper, combiner or reducer. Many tasks run through one step at once.
pub trait Step: Send + Sync {
    /// Makes one attempt at `task`. What it writes counts only if it returns `Ok`. It may finish
    /// `output`, and need not.
    fn run(&self, task: &Task<'_>, feed: Feed<'_>, output: &mut dyn Sink) -> Result<()>;

    /// Whether the output is always the feed, so that nothing is gained by running it in parts.
    fn is_identity(&self) -> bool {
        false
    }

    /// Whether, as a mapper, it is sure not to learn or care which file its lines come from.
    fn is_blind_to_files(&self) -> bool {
        self.is_identity()
    }

    /// For a mapper of [`Chunking::Splits`](crate::Chunking::Splits) whose input is lines: those
    /// that `span` owns, which end in LF, CRLF or CR. Such a mapper can be searched for bad lines,
    /// and must read its feed in place of its spans when its task is an [`Excerpt`].
    fn split_lines(&self, _context: &Context, _span: &Span) -> Result<Option<Box<dyn Source>>> {
        Ok(None)
    }

    /// Takes back what a task that is not run again [remembered](Task::remember).
    fn recall(&self, _task: &Task<'_>, _note: &[u8]) -> Result<()> {
        Ok(())
    }
}

/// Why a mapper gets only some of its lines.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Excerpt {
    /// To see whether it fails. Nothing else that it does counts, or is shown.
    Probe,
    /// The others have been set aside.
    GoodLines,
}

/// The step that changes nothing and needs no process.
#[derive(Clone, Copy, Debug, Default)]
pub struct Identity;

impl Step for Identity {
    fn run(&self, _: &Task<'_>, mut feed: Feed<'_>, output: &mut dyn Sink) -> Result<()> {
        copy(&mut feed, output)?;
        Ok(())
    }

    fn is_identity(&self) -> bool {
        true
    }
}

/// What a step is there for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// It reads the input.
    Mapper,
    /// It shrinks sorted map output.
    Combiner,
    /// It reads one sorted partition.
    Reducer,
}

impl fmt::Display for Role {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Mapper => "mapper",
            Self::Combiner => "combiner",
            Self::Reducer => "reducer",
        })
    }
}

/// A part of one input.
#[derive(Clone, Debug)]
pub struct Span {
    /// The input.
    pub input: Arc<Input>,
    /// Which of its bytes, or `None` for all. Under [`Chunking::Splits`](crate::Chunking::Splits)
    /// these are stored bytes, and otherwise decoded ones.
    pub range: Option<Range<u64>>,
}

impl Span {
    /// All of `input`.
    pub fn whole(input: &Arc<Input>) -> Self {
        Self {
            input: Arc::clone(input),
            range: None,
        }
    }
}

/// One attempt at one piece of work.
#[derive(Clone, Copy)]
pub struct Task<'a> {
    /// The running job.
    pub context: &'a Context,
    /// What the step is there for.
    pub role: Role,
    /// The number of a reducer's partition or of a mapper's split, or else of its chunk.
    pub number: usize,
    /// How many attempts came before this one.
    pub attempt: u32,
    /// What a mapper reads, or what the mapper read whose output a combiner gets.
    pub spans: &'a [Span],
    /// Whether the feed is sure to come from the one input in `spans`.
    pub has_one_file: bool,
    /// Set if the feed is not all that `spans` holds.
    pub excerpt: Option<Excerpt>,
}

impl<'a> Task<'a> {
    /// The first attempt at a task that names no input.
    pub(crate) fn new(context: &'a Context, role: Role, number: usize) -> Self {
        Self {
            context,
            role,
            number: context.portion.first_unit + number,
            attempt: context.portion.attempt,
            spans: &[],
            has_one_file: false,
            excerpt: None,
        }
    }

    /// Keeps `note` for [`Step::recall`], if the job can be resumed. It is for the tasks of splits
    /// and partitions, whose numbers never change. A combiner's notes go with its mapper's.
    pub fn remember(&self, note: impl FnOnce() -> Vec<u8>) -> Result<()> {
        self.context.note(
            self.topic(),
            (self.number, 0),
            self.role != Role::Combiner,
            note,
        )
    }

    pub(crate) fn topic(&self) -> Topic {
        match self.role {
            Role::Mapper | Role::Combiner => Topic::MapTask,
            Role::Reducer => Topic::ReduceTask,
        }
    }

    /// What the task reads, as a phrase to follow "on". Empty where there is nothing to say.
    pub fn describe_input(&self) -> String {
        match self.spans {
            _ if self.role == Role::Reducer => format!("partition {}", self.number),
            [] => String::new(),
            [Span { input, range: None }] => input.path.display().to_string(),
            [
                Span {
                    input,
                    range: Some(range),
                },
            ] => {
                format!(
                    "{} (bytes {} to {})",
                    input.path.display(),
                    range.start,
                    range.end
                )
            }
            [first, rest @ ..] => {
                format!("{} and {} more", first.input.path.display(), rest.len())
            }
        }
    }
}

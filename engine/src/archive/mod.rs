//! Jobs that compress, decompress or test each input by itself.
//!
//! A few drivers take the inputs in order. All share the job's lanes, so one large file and many
//! small ones both fill every core. A file that fails is reported, and the rest go on.

mod compare;
mod convert;
mod mirror;
mod names;
mod original;
mod removal;
mod select;

use std::io::ErrorKind::{QuotaExceeded, StorageFull};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use pipemill_codecs::{Sink, Source};

use convert::Converter;
pub use names::is_named_for;
use removal::Removals;
pub use select::{Selected, Selection};

use crate::context::{Context, lock};
use crate::control::{Cancel, Counter};
use crate::error::{Error, Result};
use crate::gather::{Gather, Place};
use crate::handoff::{self, Ahead};
use crate::input::{Content, Decoding, Flaw, Input};
use crate::job::Job;
use crate::output::{Deliveries, Destination, Ordered};
use crate::step::{Role, Task};
use crate::storage::{self, Traffic};
use crate::trace::Stage;

/// How a job treats each input by itself. Its bytes are decoded as the input says and encoded as
/// the job's output says, and nothing else changes them.
#[derive(Clone, Debug, Default)]
pub struct PerFile {
    /// Where each result goes.
    pub target: PerFileTarget,
    /// Whether a source is removed, once its result has been read back, matched and synced.
    pub removes_sources: bool,
    /// Whether the intact blocks of a damaged bzip2 file are recovered.
    pub salvages: bool,
    /// Whether a named file that has another codec's suffix is compressed all the same.
    pub nests_codecs: bool,
    /// Whether files are only reported as [`FileOutcome::Planned`].
    pub is_dry_run: bool,
}

/// Where the result for each input goes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum PerFileTarget {
    /// A file beside it, with a suffix added or taken off, and the same owner, mode and times.
    #[default]
    Beside,
    /// The same, but in a tree under this folder that mirrors the one walked.
    Under(PathBuf),
    /// The job's output, one after another.
    Joined,
    /// Nowhere: the input is only checked.
    Nowhere,
}

impl PerFileTarget {
    /// Whether each input gets a file of its own.
    pub fn is_files(&self) -> bool {
        matches!(self, Self::Beside | Self::Under(_))
    }
}

/// What became of one input of a [`PerFile`] job.
#[derive(Debug)]
pub enum FileOutcome {
    /// Its result is complete.
    Done {
        /// The file that holds the result, and its size.
        result: Option<(PathBuf, u64)>,
        /// What was passed over. A source with a flaw is never removed.
        flaw: Option<Flaw>,
    },
    /// It would be done, into this file, but for the dry run.
    Planned(Option<PathBuf>),
    /// It is not what the job works on, as this phrase says.
    Skipped(&'static str),
    /// It may still be written to, as this phrase says, so it stays and has no result.
    InUse(&'static str),
    /// It stays as it was, and has no file of its own.
    Failed(Error),
}

impl From<Error> for FileOutcome {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

/// One [`PerFile`] job under way.
struct Run<'a> {
    context: &'a Context,
    job: &'a Job,
    options: &'a PerFile,
    next_index: AtomicUsize,
    failed_count: Counter,
    /// Set once a store gives no answer, so that the other files do not each wait for one.
    is_cut_off: AtomicBool,
}

pub(crate) fn run(context: &Context, job: &Job, options: &PerFile) -> Result<()> {
    let run = Run {
        context,
        job,
        options,
        next_index: AtomicUsize::new(0),
        failed_count: Counter::default(),
        is_cut_off: AtomicBool::new(false),
    };
    match options.target {
        PerFileTarget::Beside | PerFileTarget::Under(_) => run.write_files()?,
        PerFileTarget::Joined if !options.is_dry_run => run.join()?,
        _ => run.each(|index| run.stream(index, None))?,
    }
    context.control.cancel.check()?;
    let untried_count = job.inputs.len().saturating_sub(run.next_index.into_inner());
    match run.failed_count.get() {
        0 => Ok(()),
        _ if untried_count > 0 => Err(Error::Invalid(format!(
            "stopped, as a store cannot be reached; files not tried: {untried_count}"
        ))),
        count => Err(Error::FilesFailed(count)),
    }
}

impl Run<'_> {
    /// Syncing is waiting, so a job that syncs has a second driver for each slot. So is asking a
    /// remote store, which gets as many as it has memory for.
    fn driver_count(&self) -> usize {
        let budget = &self.context.budget;
        let local_count = budget.slot_count * (1 + usize::from(self.options.removes_sources));
        let count = match (budget.traffic_bytes / Traffic::REQUEST_BYTES) as usize {
            0 => local_count,
            remote_count => remote_count
                .min(budget.descriptor_count / 8)
                .max(budget.slot_count),
        };
        match self.options.is_dry_run {
            true => 1,
            false => count.min(self.job.inputs.len()),
        }
    }

    fn next(&self) -> Result<Option<usize>> {
        self.context.control.cancel.check()?;
        if self.is_cut_off.load(Relaxed) {
            return Ok(None);
        }
        let index = self.next_index.fetch_add(1, Relaxed);
        Ok((index < self.job.inputs.len()).then_some(index))
    }

    fn report(&self, index: usize, outcome: FileOutcome) {
        match &outcome {
            FileOutcome::Failed(Error::Cancelled) => return,
            FileOutcome::Failed(error) => {
                self.failed_count.add(1);
                self.is_cut_off
                    .fetch_or(storage::is_unreachable(error), Relaxed);
            }
            FileOutcome::Skipped(_) | FileOutcome::InUse(_) => {
                let size_bytes = self.job.inputs[index].size_bytes().unwrap_or(0);
                self.context.control.counters.skipped_bytes.add(size_bytes);
            }
            _ => {}
        }
        let observer = &self.context.control.observer;
        observer.file_ended(&self.job.inputs[index], outcome);
    }

    /// Runs the work on one input as a task in the job's timeline.
    fn attempt<T>(
        &self,
        index: usize,
        work: impl FnOnce() -> T,
        outcome: fn(&T) -> Option<&FileOutcome>,
    ) -> T {
        let stage = self
            .job
            .output
            .encoding
            .map_or(Stage::Decompress, |_| Stage::Compress);
        let name = || self.job.inputs[index].path.display().to_string();
        let is_failure = |result: &T| matches!(outcome(result), Some(FileOutcome::Failed(error)) if error.is_failure());
        self.context
            .control
            .counters
            .attempt(stage, name, work, is_failure)
    }

    fn each(&self, work: impl Fn(usize) -> Result<FileOutcome> + Sync) -> Result<()> {
        self.context.on_threads(self.driver_count(), |_| {
            while let Some(index) = self.next()? {
                let outcome = self.attempt(index, || work(index), |it| it.as_ref().ok());
                self.report(index, outcome?);
            }
            Ok(())
        })
    }

    fn write_files(&self) -> Result<()> {
        // A missing bucket or a refused login is said once, and not for every file.
        if let PerFileTarget::Under(root) = &self.options.target
            && storage::is_remote(root)
        {
            storage::status(&root.join(""))?;
        }
        let converter = Converter::new(self);
        let may_gain_room = self.options.removes_sources && self.job.inputs.len() > 1;
        let crowded_out = Mutex::new(Vec::new());
        self.context.on_threads(self.driver_count(), |_| {
            let mut removals = Removals::new(self);
            while let Some(index) = self.next()? {
                match self.attempt(index, || converter.convert(index), |it| it.as_ref().err()) {
                    Ok(removal) => removals.add(removal),
                    Err(FileOutcome::Failed(error)) if may_gain_room && is_disk_full(&error) => {
                        lock(&crowded_out).push(index);
                        removals.settle();
                    }
                    Err(outcome) => self.report(index, outcome),
                }
            }
            removals.settle();
            Ok(())
        })?;

        // Each removal makes room, so what did not fit gets the disk to itself, smallest first.
        let mut crowded_out = lock(&crowded_out);
        crowded_out.sort_by_key(|index| self.job.inputs[*index].size_bytes());
        let mut removals = Removals::new(self);
        for &index in crowded_out.iter() {
            self.context.control.cancel.check()?;
            match converter.convert(index) {
                Ok(removal) => removals.add(removal),
                Err(outcome) => self.report(index, outcome),
            }
            removals.settle();
        }
        Ok(())
    }

    fn join(&self) -> Result<()> {
        let (context, inputs) = (self.context, &self.job.inputs);
        let destination = Destination::open(
            context,
            &self.job.output,
            inputs.iter().map(AsRef::as_ref),
            None,
        )?;
        let ordered = Ordered::new(
            context,
            &destination,
            inputs.len(),
            Deliveries::Copies,
            Default::default(),
        )?;
        self.each(|index| {
            let task = Task::new(context, Role::Mapper, index);
            let mut attempt = ordered.attempt(&task, Place::whole(index))?;
            let outcome = self.stream(index, Some(&mut attempt))?;
            attempt.commit(None).map(|()| outcome)
        })?;
        match self.failed_count.get() {
            0 => destination.publish(),
            _ => Ok(()),
        }
    }

    /// A fault of the input is its outcome. Only a fault of `output` is an error.
    fn stream(&self, index: usize, mut output: Option<&mut dyn Sink>) -> Result<FileOutcome> {
        let input = &self.job.inputs[index];
        let abandon = Cancel::default();
        let stored = match input.open_stored(self.context, &abandon) {
            Err(Error::NotCompressed(_)) if input.found_as.is_some() => {
                return Ok(FileOutcome::Skipped(names::NOT_COMPRESSED));
            }
            Err(error) => return Ok(error.into()),
            Ok(_) if self.options.is_dry_run => return Ok(FileOutcome::Planned(None)),
            Ok(stored) => stored,
        };
        let source: Box<dyn Source> = match stored.pipe.is_some() && handoff::pays(self.context) {
            true => Box::new(Ahead::new(self.context, stored.source, abandon)?),
            false => Box::new(stored.source),
        };
        let mut content = self.content(&input.path, stored.codec, source);
        loop {
            match (content.pull(), &mut output) {
                (Ok(Some(piece)), Some(output)) => output.push(piece)?,
                (Ok(Some(_)), None) => {}
                (Ok(None), _) => break,
                (Err(error), _) => return Ok(Error::from(error).into()),
            }
        }
        let flaw = content.flaw();
        Ok(FileOutcome::Done { result: None, flaw })
    }

    fn content(
        &self,
        path: &Path,
        codec: Option<pipemill_codecs::Codec>,
        stored: impl Source + 'static,
    ) -> Content {
        Content::new(self.context, path, codec, self.options.salvages, stored)
    }
}

fn is_disk_full(error: &Error) -> bool {
    matches!(error, Error::Io { source, .. } if matches!(source.kind(), StorageFull | QuotaExceeded))
}

/// Whether `input` is taken as it is stored, and so could end up compressed twice.
fn is_verbatim(input: &Input) -> bool {
    input.decoding == Decoding::Plain
}

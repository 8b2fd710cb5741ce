//! The one step that is a streaming job's mapper, combiner and reducer.
//!
//! An attempt's counters and side files are its own until it has succeeded.

mod archive;
mod command;
mod environment;
mod flow;
mod program;
mod reporter;
mod side_files;
mod workspace;

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::SystemTime;

use pipemill_codecs::{Sink, Source};

use command::Executable;
use flow::Flow;
use reporter::StatusClock;
pub use side_files::move_contents;
pub use workspace::{Shipped, Workspace, download_tree};

use super::input::stored_range;
use super::record::shuffle::Shuffled;
use super::record::text::Terminator;
use super::{InputFormat, Phase, Protocol, Site, Streaming, Tally, Totals, Worker, counters};
use crate::gather::Nowhere;
use crate::input::Peeked;
use crate::spool::Spool;
use crate::{Context, Control, Error, Excerpt, Feed, Result, Role, Span, Step, Task};

pub struct Tasks {
    pub spec: Streaming,
    pub shuffled: Shuffled,
    pub totals: Totals,
    workspace: Workspace,
    /// For each role, unless it needs no process.
    executables: [Option<Executable>; 3],
    uris: HashMap<PathBuf, OsString>,
    /// What all the job's ids share.
    stamp: String,
    /// For each role, the tasks that have failed for good.
    abandoned_counts: [AtomicU64; 3],
    status_clock: StatusClock,
}

impl Tasks {
    pub fn new(spec: Streaming, mut workspace: Workspace, control: &Control) -> Result<Self> {
        let mut executables = [None, None, None];
        for role in [Role::Mapper, Role::Combiner, Role::Reducer] {
            let is_run = match (&spec.programs.site, role) {
                (Site::Elsewhere, _) => false,
                (Site::Task { is_reduce, .. }, Role::Reducer) => *is_reduce,
                _ => role == Role::Reducer || !spec.splits.is_empty(),
            };
            if let Some(Worker::Command(command)) = spec.worker(role).filter(|_| is_run) {
                let search_path = environment::search_path(&spec.phase(role).variables);
                executables[role as usize] =
                    Executable::find(command, role, &search_path, &workspace, control)?;
            }
        }
        if executables.iter().any(Option::is_some) {
            workspace.create()?;
        }
        let uris = spec
            .inputs
            .iter()
            .map(|found| (found.input.path.clone(), found.uri.clone()));
        Ok(Self {
            shuffled: Shuffled::choose(&spec),
            totals: Totals::default(),
            workspace,
            executables,
            uris: uris.collect(),
            stamp: match &spec.programs.site {
                Site::Task { stamp, .. } => stamp.clone(),
                _ => {
                    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
                    format!("{}_0001", now.as_micros())
                }
            },
            abandoned_counts: Default::default(),
            status_clock: StatusClock::default(),
            spec,
        })
    }

    pub fn job_id(&self) -> String {
        format!("job_{}", self.stamp)
    }

    fn attempt(&self, task: &Task<'_>, feed: Feed<'_>, output: &mut dyn Sink) -> Result<()> {
        let totals = self.totals.of(task.role);
        totals.launched_attempts.add(1);
        let tally = Tally::default();
        let flow = Flow::new(self, task, &tally);
        let mut sorted = Peeked::new(feed);
        let executable = self.executables[task.role as usize].as_ref();
        // Hadoop starts a program for an empty partition, and heeds only how it ends.
        let is_unheeded = executable.is_some() && task.role == Role::Reducer && !sorted.extend()?;

        let reported = match executable {
            None => flow
                .run_built_in(sorted, output)
                .map(|()| Default::default()),
            Some(executable) if is_unheeded => {
                let reported =
                    self.run_program(executable, task, flow.fed(sorted), &mut Nowhere, &tally);
                reported
                    .and_then(|_| Ok(flow.printed(output).finish()?))
                    .map(|()| Default::default())
            }
            Some(executable) => self.run_program(
                executable,
                task,
                flow.fed(sorted),
                &mut flow.printed(output),
                &tally,
            ),
        };
        let reported = reported.inspect_err(|_| totals.failed_attempts.add(1))?;
        for range in task.spans.iter().map(stored_range) {
            tally.read_bytes.add(range.end - range.start);
        }
        task.remember(|| counters::note(task.role, &tally, &reported))?;
        self.totals.commit(task.role, &tally, reported)
    }

    /// Runs the mapper to see whether it fails, and counts nothing.
    fn probe(&self, task: &Task<'_>, feed: Feed<'_>) -> Result<()> {
        let (tally, mapper) = (
            Tally::default(),
            self.executables[Role::Mapper as usize].as_ref(),
        );
        let fed = Flow::new(self, task, &tally).fed(feed);
        mapper.map_or(Ok(()), |it| {
            self.run_program(it, task, fed, &mut Nowhere, &tally)
                .map(drop)
        })
    }

    /// Whether one more task of this kind may fail for good.
    fn tolerates_failure(&self, role: Role, percent_max: u32) -> bool {
        let task_count = match &self.spec.shuffle {
            Some(shuffle) if role == Role::Reducer => shuffle.partition_count,
            _ => self.spec.splits.len(),
        };
        let failed_count = self.abandoned_counts[role as usize].fetch_add(1, Relaxed) + 1;
        failed_count * 100 <= u64::from(percent_max) * task_count as u64
    }
}

impl Step for Tasks {
    fn run(&self, task: &Task<'_>, feed: Feed<'_>, output: &mut dyn Sink) -> Result<()> {
        if task.excerpt == Some(Excerpt::Probe) {
            return self.probe(task, feed);
        }
        let phase = self.spec.phase(task.role);
        if task.attempt + 1 < phase.attempts_max {
            return self.attempt(task, feed, output);
        }
        let may_be_given_up = phase.failure_percent_max > 0 && task.role != Role::Combiner;
        let mut held = Spool::new(&task.context.spool_space);
        match self.attempt(task, feed, if may_be_given_up { &mut held } else { output }) {
            Ok(()) => held.drain_into(output),
            Err(Error::Program(failure))
                if may_be_given_up
                    && self.tolerates_failure(task.role, phase.failure_percent_max) =>
            {
                let warning = format!(
                    "the output lacks a task's records, as failures.maxpercent allows: {failure}"
                );
                task.context.control.observer.warning(&warning);
                task.remember(|| vec![task.role as u8])?;
                Ok(Flow::new(self, task, &Tally::default())
                    .printed(output)
                    .finish()?)
            }
            // The engine would try a program again as often as the other phase allows.
            Err(Error::Program(failure)) => Err(failure.for_good()),
            Err(error) => Err(error),
        }
    }

    /// Only where the mapper cannot see that lines have moved or gone: no keys, and one file.
    fn split_lines(&self, context: &Context, span: &Span) -> Result<Option<Box<dyn Source>>> {
        let has_packs = matches!(self.spec.input_format, InputFormat::CombineText(_));
        if !self.spec.feeds_input_lines() || has_packs {
            return Ok(None);
        }
        Ok(Some(
            self.spec
                .input_format
                .open_lines(context, span, &Terminator::Newline)?
                .source,
        ))
    }

    /// A role alone is a task that was given up.
    fn recall(&self, task: &Task<'_>, note: &[u8]) -> Result<()> {
        if note.len() > 1 {
            return self.totals.recall(note);
        }
        self.abandoned_counts[task.role as usize].fetch_add(1, Relaxed);
        let warning = format!(
            "the output lacks the records of {}, which an earlier run gave up",
            task.describe_input()
        );
        task.context.control.observer.warning(&warning);
        Ok(())
    }
}

impl Streaming {
    /// Whether a mapper that is a command reads just the lines of the input.
    fn feeds_input_lines(&self) -> bool {
        self.map.pipes.input == Protocol::Text
            && self.hides_input_key
            && self.input_format.has_plain_lines()
    }

    fn worker(&self, role: Role) -> Option<&Worker> {
        match (role, &self.shuffle) {
            (Role::Mapper, _) => Some(&self.map.worker),
            (Role::Combiner, shuffle) => shuffle.as_ref().map(|shuffle| &shuffle.combiner),
            (Role::Reducer, shuffle) => shuffle.as_ref().map(|shuffle| &shuffle.reduce.worker),
        }
    }

    /// A combiner is a part of its map task.
    fn phase(&self, role: Role) -> &Phase {
        match &self.shuffle {
            Some(shuffle) if role == Role::Reducer => &shuffle.reduce,
            _ => &self.map,
        }
    }
}

//! Hadoop Streaming's rules, as steps for an ordinary [`Job`].
//!
//! A [`Streaming`] job is a plain description, with no property names in it. [`list`] and
//! [`splits`] find its input, a [`Workspace`] holds its shipped files, and [`Streaming::prepare`]
//! makes the job.
//!
//! `input` turns a split into records, `record` and `sequence` lay records out as bytes, and
//! `task` joins them around a program.

mod counters;
#[cfg(any(test, feature = "fuzzing"))]
pub mod fuzzing;
mod input;
mod record;
mod sequence;
mod spec;
mod task;

use std::path::PathBuf;
use std::sync::Arc;

pub use counters::{PhaseTotals, Tally, Totals, USER_COUNTERS_MAX};
pub(crate) use input::as_text;
pub use input::{
    Found, Location, SplitSizes, Subfolders, cut_points, expand_glob, glob_entries, list,
    literal_path, splits,
};
pub use record::select::FieldSelection;
pub use record::value::{Class, Classes};
pub use record::xml::XmlMarkers;
pub use sequence::CODEC_CLASSES;
pub use spec::*;
pub use task::{Shipped, Workspace, download_tree};

use task::Tasks;

use crate::{Aggregate, Chunking, Combine, Control, Error, Job, Reduce, Result, Target};

/// A job that is ready to run. Dropping it removes its workspace.
pub struct Prepared {
    /// What the engine runs.
    pub job: Job,
    tasks: Arc<Tasks>,
    /// A folder that exists already, and is to take in what the job's own folder gets.
    existing_folder: Option<PathBuf>,
}

impl Streaming {
    /// Finds the programs, or says which one is missing, and builds the job.
    pub fn prepare(self, workspace: Workspace, control: &Control) -> Result<Prepared> {
        let tasks = Arc::new(Tasks::new(self, workspace, control)?);
        let spec = &tasks.spec;
        let mut job = Job::new([]);
        job.inputs = spec
            .inputs
            .iter()
            .map(|found| Arc::clone(&found.input))
            .collect();
        job.map.step = tasks.clone();
        job.map.chunking = Chunking::Splits(spec.splits.clone());
        job.retries = spec.attempts_max() - 1;
        job.resources = spec.resources.clone();
        job.reduce = spec.shuffle.as_ref().map(|shuffle| reduce(shuffle, &tasks));
        job.output = spec.output.clone();
        if !matches!(spec.output_format, OutputFormat::Text { .. }) {
            job.output.encoding = None;
        }

        let mut existing_folder = None;
        if let (OutputFormat::Null, Target::Folder(folder)) =
            (&spec.output_format, &mut job.output.target)
        {
            folder.is_lazy = true;
            if folder.path.is_dir() {
                existing_folder = Some(folder.path.clone());
                folder.path.push(format!("_{}", tasks.job_id()));
            }
        }
        Ok(Prepared {
            job,
            tasks,
            existing_folder,
        })
    }
}

fn reduce(shuffle: &Shuffle, tasks: &Arc<Tasks>) -> Reduce {
    let (records, order, partitioner) = tasks.shuffled.sorting(shuffle);
    let combine = match (&shuffle.reduce.worker, &shuffle.combiner) {
        (Worker::Aggregate { unique_values_max }, _) => Some(Combine::Aggregate(Aggregate {
            separator: tasks.shuffled.separator().unwrap_or(b'\t'),
            wraps_sums: true,
            unique_values_max: *unique_values_max,
        })),
        (_, Worker::Identity) => None,
        _ => Some(Combine::Partition(tasks.clone())),
    };
    Reduce {
        step: tasks.clone(),
        records,
        order,
        partition_count: shuffle.partition_count,
        partitioner,
        combine,
    }
}

impl Prepared {
    /// Has `run` run the job, as by [`Job::run`], and completes its output.
    pub fn run(&self, control: &Control, run: impl FnOnce(&Job) -> Result<()>) -> Result<()> {
        if self.existing_folder.is_some() && self.job.resume.is_some() {
            return Err(Error::Invalid(
                "a job whose output folder exists cannot be resumed".into(),
            ));
        }
        let result = run(&self.job);
        (control.counters.reported).get_or_init(|| self.totals().reported());
        result?;
        if let (Some(existing), Target::Folder(own)) =
            (&self.existing_folder, &self.job.output.target)
        {
            task::move_contents(&own.path, existing, control)?;
        }
        Ok(())
    }

    /// What its programs are told that the job is called.
    pub fn job_id(&self) -> String {
        self.tasks.job_id()
    }

    /// What the attempts that succeeded have counted so far.
    pub fn totals(&self) -> &Totals {
        &self.tasks.totals
    }
}

//! Where a job runs, and how it is to be submitted.

use std::path::PathBuf;

use clap::{Args, ValueEnum};
use pipemill_engine::{Error, Job, Result};

use crate::units::parse_size;

/// A container takes seconds to start, which is as long as a core takes to compress this much.
const COMPRESS_TASK_BYTES: u64 = 512 << 20;

/// Programs are slower than that.
const TASK_BYTES: u64 = 256 << 20;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Place {
    Local,
    Hadoop,
}

#[derive(Args)]
#[command(next_help_heading = "Cluster")]
pub struct ClusterOptions {
    /// Where the job runs: hadoop submits it to YARN, and -j and --memory are then for each task
    #[arg(long, value_name = "PLACE", default_value = "local")]
    on: Place,

    /// About how much input each task gets [default: 256M; 512M for compress]
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    task_size: Option<u64>,

    /// A folder that every node can reach, for the job's temporary files [default: your home on HDFS]
    #[arg(long, value_name = "DIR")]
    staging: Option<PathBuf>,

    /// A property for Hadoop, such as mapreduce.job.queuename=etl; may be repeated
    #[arg(short = 'D', long, value_name = "NAME=VALUE", value_parser = parse_property)]
    property: Vec<(String, Vec<u8>)>,
}

fn parse_property(text: &str) -> Result<(String, Vec<u8>), &'static str> {
    let (name, value) = text.split_once('=').ok_or("expected NAME=VALUE")?;
    Ok((name.trim().to_owned(), value.into()))
}

impl ClusterOptions {
    /// Its options' long names.
    pub const NAMES: [&str; 4] = ["on", "task-size", "staging", "property"];

    /// The settings, if the job is for a cluster. Stores that are opened later follow its properties.
    pub fn settings(&self) -> Result<Option<Settings>> {
        if self.on == Place::Local {
            let is_given =
                self.task_size.is_some() || self.staging.is_some() || !self.property.is_empty();
            return match is_given {
                true => Err(Error::Invalid(
                    "--task-size, --staging and -D need --on hadoop".into(),
                )),
                false => Ok(None),
            };
        }
        super::task::configure_storage(&self.property);
        Ok(Some(Settings {
            task_size: self.task_size,
            task_count_min: 1,
            staging: self.staging.clone(),
            properties: self.property.clone(),
            passes: |_| true,
        }))
    }
}

pub struct Settings {
    pub task_size: Option<u64>,
    pub task_count_min: u64,
    pub staging: Option<PathBuf>,
    /// What tasks get. Later ones win.
    pub properties: Vec<(String, Vec<u8>)>,
    /// Which of those are meant for Hadoop too. It never gets secret ones.
    pub passes: fn(&str) -> bool,
}

impl Settings {
    pub(super) fn task_bytes(&self, job: &Job) -> u64 {
        self.task_size.unwrap_or(match job.per_file {
            Some(_) => COMPRESS_TASK_BYTES,
            None => TASK_BYTES,
        })
    }
}

/// Refuses the first of `options` that was given.
pub fn refuse<'a>(options: impl IntoIterator<Item = (&'a str, bool)>) -> Result<()> {
    match options.into_iter().find(|(_, is_given)| *is_given) {
        Some((name, _)) => Err(Error::Invalid(format!(
            "{name} does not work on a cluster; leave it out, or run the job on this machine"
        ))),
        None => Ok(()),
    }
}

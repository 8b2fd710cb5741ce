//! `-D pipemill.on=hadoop`: what is shipped, and the same job in a task.
//!
//! Tasks get the properties as they were worked out here, and the options that describe programs and
//! formats. They never list or locate anything.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use clap::ValueEnum;
use pipemill_engine::hadoop::{InputFormat, Prepared, Shipped, Site, Streaming, Workspace};
use pipemill_engine::{Result, storage};
use serde::{Deserialize, Serialize};

use super::arguments::Arguments;
use super::locations::FileSystems;
use super::options::Opt;
use super::phases::Phases;
use super::properties::Properties;
use super::shipping::with_shipped_program;
use super::{catalog, invalid, submit};
use crate::cluster::task::Task;
use crate::cluster::{Bundle, Place, Settings, Submission, Work, refuse};
use crate::console::{Console, Verbosity};
use crate::units::parse_size;

/// The starts of the names of the properties that say how Hadoop schedules a job, or where it is.
/// The others describe the work, which is pipemill's.
const FOR_HADOOP: [&str; 20] = [
    "dfs.",
    "fs.",
    "yarn.",
    "mapreduce.am.",
    "mapreduce.client.",
    "mapreduce.framework.name",
    "mapreduce.job.acl-",
    "mapreduce.job.am.",
    "mapreduce.job.end-notification.",
    "mapreduce.job.hdfs-servers",
    "mapreduce.job.name",
    "mapreduce.job.node-label",
    "mapreduce.job.priority",
    "mapreduce.job.queuename",
    "mapreduce.job.reduce.slowstart.",
    "mapreduce.job.running.",
    "mapreduce.job.speculative.",
    "mapreduce.job.tags",
    "mapreduce.job.ubertask.",
    "mapreduce.jobhistory.",
];

/// The same, after `mapreduce.map.` or `mapreduce.reduce.`.
const FOR_HADOOP_PHASES: [&str; 6] = [
    "cpu.vcores",
    "maxattempts",
    "memory.mb",
    "node-label",
    "resource.",
    "speculative",
];

#[derive(Serialize, Deserialize)]
pub struct Described {
    options: Vec<(Opt, Vec<u8>)>,
    /// Each item's path from the bundle, its link, and whether it is unpacked.
    shipped: Vec<(OsString, OsString, bool)>,
}

fn is_for_hadoop(name: &str) -> bool {
    let in_phase = (name.strip_prefix("mapreduce.map.")).or(name.strip_prefix("mapreduce.reduce."));
    match in_phase {
        Some(rest) => FOR_HADOOP_PHASES.iter().any(|it| rest.starts_with(it)),
        None => FOR_HADOOP.iter().any(|it| name.starts_with(it)),
    }
}

/// The settings, if the job is for a cluster.
pub fn settings(arguments: &Arguments, properties: &Properties) -> Result<Option<Settings>> {
    let place = properties.parsed(&catalog::ON, |text| {
        Place::from_str(text, false).or(Err("expected local or hadoop"))
    })?;
    if place != Some(Place::Hadoop) {
        return match properties.flag(&catalog::DRY_RUN) {
            true => invalid("pipemill.dry-run needs -D pipemill.on=hadoop"),
            false => Ok(None),
        };
    }
    let local_only = [
        catalog::RESUME,
        catalog::FIND_BAD,
        catalog::SKIP_BAD,
        catalog::REPORT,
        catalog::MAP_FAILURES,
        catalog::REDUCE_FAILURES,
    ];
    refuse(local_only.map(|it| (it.name, properties.text(&it) != it.default)))?;
    refuse([("-background", arguments.has(Opt::Background))])?;
    let owned = |(name, value): (&str, &[u8])| (name.to_owned(), value.to_vec());
    Ok(Some(Settings {
        task_size: properties.parsed(&catalog::TASK_SIZE, parse_size)?,
        task_count_min: properties.positive(&catalog::MAPS)?.unwrap_or(1),
        staging: (properties.given(&catalog::STAGING)).map(|it| OsStr::from_bytes(it).into()),
        properties: properties.iter().map(owned).collect(),
        passes: is_for_hadoop,
    }))
}

pub fn submission<'a>(
    mut settings: Settings,
    phases: &Phases<'_>,
    job: &Streaming,
) -> Result<Submission<'a>> {
    // Each such split stands for a piece of work, however short its lines are.
    if let InputFormat::NLine(..) = job.input_format {
        settings.task_count_min = job.splits.len() as u64;
    }
    let (mut options, mut program_variables) = (Vec::new(), Vec::new());
    for (opt, value) in &phases.arguments.given {
        let value = match opt {
            Opt::Mapper | Opt::Combiner | Opt::Reducer => {
                with_shipped_program(value, phases.arguments)
            }
            Opt::CommandEnv => {
                program_variables.push(phases.properties.expand(value)?);
                continue;
            }
            Opt::InputFormat
            | Opt::InputReader
            | Opt::OutputFormat
            | Opt::Partitioner
            | Opt::Io
            | Opt::ReduceCount
            | Opt::LazyOutput => value.clone(),
            _ => continue,
        };
        options.push((*opt, value));
    }

    let (mut bundle, mut shipped) = (Bundle::default(), Vec::new());
    for (index, item) in phases.shipped.iter().enumerate() {
        let own_name = item.source.file_name().unwrap_or("files".as_ref());
        let name = PathBuf::from(format!("shipped/{index}")).join(own_name);
        let source = bundle.add(name, &item.source)?;
        shipped.push((source.into(), item.link.clone().into(), item.is_archive));
    }
    let uris = (job.inputs.iter()).map(|found| (found.input.path.clone(), found.uri.clone()));
    let work = Work::Streaming(Described { options, shipped });
    Ok(Submission {
        program_variables,
        names: HashMap::from_iter(uris),
        ..Submission::new(settings, work, bundle, phases.console)
    })
}

impl Described {
    pub fn prepare(&self, task: &Task<'_>) -> Result<Prepared> {
        let item = |(source, link, is_archive): &(OsString, OsString, bool)| Shipped {
            source: match storage::is_remote(Path::new(source)) {
                true => source.into(),
                false => task.bundle.join(source),
            },
            link: link.into(),
            is_archive: *is_archive,
        };
        let shipped: Vec<_> = self.shipped.iter().map(item).collect();
        let properties = Properties::of(task.properties);
        let variables = (task.program_variables.iter()).map(|it| (Opt::CommandEnv, it.clone()));
        let phases = Phases {
            arguments: &Arguments {
                given: self.options.iter().cloned().chain(variables).collect(),
                operands: Vec::new(),
            },
            properties: &properties,
            file_systems: &FileSystems::new(&properties)?,
            shipped: &shipped,
            console: Console::new(Verbosity::Quiet),
        };
        // The worker chooses the output.
        let mut job = submit::describe(&phases, Path::new(""))?;
        if let Some(share) = task.share {
            (job.inputs, job.splits) = share.splits()?;
        }
        job.resources = task.resources.clone();
        job.programs.site = Site::Task {
            stamp: task.id.stamp.clone(),
            split_count: task.outline.split_count,
            is_reduce: task.id.is_reduce,
        };
        let workspace = Workspace::new(&shipped, &job.resources, task.control)?;
        job.prepare(workspace, task.control)
    }
}

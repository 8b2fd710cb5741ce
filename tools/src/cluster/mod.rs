//! `--on hadoop`: the same job on a YARN cluster, through the user's own Hadoop client.
//!
//! What is submitted is a Hadoop Streaming job whose mapper and reducer are this program, in
//! [`task`]. Its input is a line for each share of the real input, and its output a [`Receipt`] for
//! each task. Tasks read and write the data themselves, each attempt in a folder of its own. So
//! Hadoop's committer decides which attempts count, and only their folders are published.

mod bundle;
mod client;
mod options;
mod receipt;
mod secrets;
mod shuffle;
mod staging;
mod submission;
pub mod task;
mod watch;

use std::collections::HashMap;
use std::ffi::OsString;
use std::io::Write;
use std::path::PathBuf;

use pipemill_engine::hadoop::Totals;
use pipemill_engine::spread::{Coordinator, Outline, ShareSizes};
use pipemill_engine::{Control, Error, Job, Observer, Result, storage};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub use bundle::Bundle;
use client::Client;
pub use options::{ClusterOptions, Place, Settings, refuse};
use receipt::Receipt;
use secrets::Secrets;
use staging::Staging;

use crate::console::Console;
use crate::recovery::{command_line, sets_variables};

/// What a task rebuilds its job from, by front end.
#[derive(Serialize, Deserialize)]
pub enum Work {
    Run(crate::run::Described),
    Compress(crate::archive::Described),
    Streaming(crate::streaming::Described),
}

/// What every task is told. It holds no secrets.
#[derive(Serialize, Deserialize)]
struct Description {
    work: Work,
    outline: Outline,
    properties: Vec<(String, Vec<u8>)>,
    jobs: usize,
    memory_bytes: u64,
    /// Where attempts make their folders, and where they say how they ended.
    attempts: OsString,
    notices: OsString,
}

/// A job on its way to a cluster, less the [`Job`] itself.
pub struct Submission<'a> {
    pub settings: Settings,
    pub work: Work,
    pub bundle: Bundle,
    /// Each `NAME=VALUE` for programs. Any may be a credential, so all travel as such.
    pub program_variables: Vec<Vec<u8>>,
    /// What programs are to call inputs, where that is not their path.
    pub names: HashMap<PathBuf, OsString>,
    /// Where a streaming job's counters are added up.
    pub totals: Option<&'a Totals>,
    pub console: Console,
}

impl Submission<'_> {
    pub fn new(settings: Settings, work: Work, bundle: Bundle, console: Console) -> Self {
        Self {
            settings,
            work,
            bundle,
            program_variables: Vec::new(),
            names: HashMap::new(),
            totals: None,
            console,
        }
    }

    /// Prints the command that would be run, and changes nothing.
    pub fn print(&self, job: &Job) -> Result<()> {
        Coordinator::check(job)?;
        let (client, staging) = (Client::find()?, Staging::plan(&self.settings, job)?);
        let words = submission::words(&client, &self.settings, &staging, job);
        for source in self.bundle.sources() {
            (self.console).note(format_args!("would ship {}", source.display()));
        }
        let program = client.program.into_os_string();
        let line = command_line(std::iter::once(program).chain(words));
        Ok(writeln!(std::io::stdout(), "{line}")?)
    }

    /// Runs `job` on the cluster, with the promises of [`Job::run`].
    pub fn run(self, job: &Job, control: &Control) -> Result<()> {
        let (settings, console) = (&self.settings, self.console);
        let (client, mut staging) = (Client::find()?, Staging::plan(settings, job)?);
        let words = submission::words(&client, settings, &staging, job);
        let mut coordinator = Coordinator::new(job, control)?;
        if coordinator.is_idle() {
            return coordinator.publish(&[], &[]);
        }

        staging.create(console)?;
        let sizes = ShareSizes {
            bytes_max: settings.task_bytes(job),
            count_min: settings.task_count_min,
        };
        let (outline, shares) = coordinator.divide(sizes, &staging.uploads(), &self.names)?;
        let lines: String = shares.iter().map(|it| to_json(it) + "\n").collect();
        staging::write(&staging.shares(), lines, &control.cancel)?;

        let (hidden, properties) = (settings.properties.iter().cloned())
            .partition(|(name, _): &(String, _)| storage::is_secret(name) || sets_variables(name));
        let mut secrets = Secrets {
            properties: hidden,
            variables: Vec::new(),
            program_variables: self.program_variables,
        };
        let notices = staging.notices();
        let paths = job.inputs.iter().map(|input| input.path.as_path());
        let mut paths = paths
            .chain(self.bundle.fetched())
            .chain([&*staging.attempts, &notices]);
        if paths.any(|it| {
            storage::is_remote(it) && it.as_os_str().as_encoded_bytes().starts_with(b"s3")
        }) {
            secrets.add_s3_login();
        }
        let (jobs, memory_bytes) = submission::task_resources(job);
        let description = Description {
            work: self.work,
            outline,
            properties,
            jobs,
            memory_bytes,
            attempts: staging.attempts.clone().into(),
            notices: notices.clone().into(),
        };
        (self.bundle).write(&staging.bundle(), &to_json(&description), &control.cancel)?;
        std::fs::write(staging.secrets(), secrets.to_json())?;

        let partition_count = job.reduce.as_ref().map_or(0, |it| it.partition_count);
        let task_counts = [shares.len(), partition_count];
        watch::run(&client, &words, &staging, task_counts, (console, control))?;

        let (mut folders, mut left) = (Vec::new(), Vec::new());
        let mut warned = std::collections::HashSet::new();
        for receipt in Receipt::read_all(&staging.receipts(), task_counts)? {
            receipt.count(&control.counters, self.totals)?;
            let warnings = receipt.warnings.into_iter();
            (warnings.filter(|it| warned.insert(it.clone()))).for_each(|it| console.warning(&it));
            folders.push(staging.attempts.join(receipt.attempt));
            left.extend(receipt.left_inputs);
        }
        coordinator.publish(&folders, &left)
    }
}

fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("it has no paths, and no keys but text")
}

/// The parser's own message could quote a secret.
fn from_json<T: DeserializeOwned>(json: &[u8]) -> Result<T> {
    serde_json::from_slice(json).or(Err(Error::Invalid(
        "a message between the job and its tasks arrived damaged".into(),
    )))
}

/// For `map_err`: says what was being done to `path`.
fn doing(action: &'static str, path: &std::path::Path) -> impl Fn(std::io::Error) -> Error {
    move |source| Error::Io {
        action,
        path: path.to_owned(),
        source,
    }
}

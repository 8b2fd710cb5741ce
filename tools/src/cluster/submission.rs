//! The arguments that submit a job.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use pipemill_engine::{Chunking, Job, storage};

use super::Settings;
use super::client::Client;
use super::staging::Staging;
use super::task::REPORTER_PREFIX;

/// What the bundle is called in a task's folder.
const LINK: &str = "pipemill-job";

/// pipemill's own memory in a task, for each core.
const CORE_MEMORY_BYTES: u64 = 256 << 20;

/// The rest of a container: the JVM, and for each core its programs.
const JVM_MEMORY_MB: u64 = 512;
const PROGRAM_MEMORY_MB: u64 = 256;

const USUAL_CONTAINER_MB: u64 = 1024;

/// A task's JVM only passes on large records, and its heap would otherwise fill the container.
const JVM_OPTIONS: &str = "-Xmx256m -XX:+UseSerialGC -XX:TieredStopAtLevel=1";

/// What tasks rely on, whatever the site's files and the user say.
const PLUMBING: [(&str, &str); 10] = [
    ("mapreduce.input.lineinputformat.linespermap", "1"),
    ("stream.map.input", "text"),
    ("stream.map.input.ignoreKey", "true"),
    ("stream.reduce.input", "rawbytes"),
    ("stream.reduce.output", "text"),
    ("stream.non.zero.exit.is.failure", "true"),
    ("stream.stderr.reporter.prefix", REPORTER_PREFIX),
    ("mapreduce.output.fileoutputformat.compress", "false"),
    ("mapreduce.fileoutputcommitter.marksuccessfuljobs", "true"),
    ("mapreduce.task.io.sort.mb", "64"),
];

/// The cores and the memory that pipemill has in each task.
pub fn task_resources(job: &Job) -> (usize, u64) {
    let jobs = job.resources.jobs.unwrap_or(1);
    let memory_bytes = job.resources.memory_bytes;
    (
        jobs,
        memory_bytes.unwrap_or(CORE_MEMORY_BYTES * jobs as u64),
    )
}

pub fn words(client: &Client, settings: &Settings, staging: &Staging, job: &Job) -> Vec<OsString> {
    let mut words = vec!["jar".into(), client.streaming_jar.clone().into()];
    let given = settings.properties.iter();
    let given = given.filter(|(name, _)| (settings.passes)(name) && !storage::is_secret(name));
    let given = given.map(|(name, value)| (name.clone(), OsStr::from_bytes(value).to_owned()));
    let map_output = job.reduce.as_ref().map_or("text", |_| "rawbytes");
    let fixed = PLUMBING
        .into_iter()
        .chain([("stream.map.output", map_output)]);
    let fixed = fixed.map(|(name, value)| (name.to_owned(), value.into()));
    let secrets = (
        "mapreduce.job.credentials.json".into(),
        staging.secrets().into(),
    );
    let defaults = defaults(job)
        .into_iter()
        .map(|(name, it)| (name, it.into()));
    // Of two with one name, Hadoop takes the later.
    for (name, value) in defaults.chain(given).chain(fixed).chain([secrets]) {
        words.extend(["-D".into(), [name.into(), value].join(OsStr::new("="))]);
    }

    let partition_count = job.reduce.as_ref().map_or(0, |it| it.partition_count);
    let options = [
        ("-archives", format!("{}#{LINK}", uri(&staging.bundle()))),
        ("-input", uri(&staging.shares())),
        (
            "-inputformat",
            "org.apache.hadoop.mapred.lib.NLineInputFormat".into(),
        ),
        ("-output", uri(&staging.receipts())),
        ("-numReduceTasks", partition_count.to_string()),
        ("-mapper", format!("{LINK}/pipemill task map")),
    ];
    let reducer = ("-reducer", format!("{LINK}/pipemill task reduce"));
    for (name, value) in options
        .into_iter()
        .chain(job.reduce.as_ref().map(|_| reducer))
    {
        words.extend([name.into(), value.into()]);
    }
    words
}

/// What the user may override.
fn defaults(job: &Job) -> Vec<(String, String)> {
    let (jobs, memory_bytes) = task_resources(job);
    let needed_mb =
        JVM_MEMORY_MB + memory_bytes.div_ceil(1 << 20) + PROGRAM_MEMORY_MB * jobs as u64;
    let mut defaults = vec![
        ("mapreduce.job.name".into(), "pipemill".into()),
        // Where the site sets no size for containers, Hadoop works one out from the heap's.
        ("mapreduce.job.heap.memory-mb.ratio".into(), "0.25".into()),
    ];
    for phase in ["map", "reduce"] {
        let name = |setting| format!("mapreduce.{phase}.{setting}");
        defaults.extend([
            (name("cpu.vcores"), jobs.to_string()),
            (name("java.opts"), JVM_OPTIONS.into()),
        ]);
        // Otherwise the site's size stays, which programs may count on.
        if needed_mb > USUAL_CONTAINER_MB {
            defaults.push((name("memory.mb"), needed_mb.to_string()));
        }
        if job.retries > 0 && !matches!(job.map.chunking, Chunking::Splits(_)) {
            defaults.push((
                name("maxattempts"),
                (u64::from(job.retries) + 1).to_string(),
            ));
        }
    }
    defaults
}

/// Staging folders have plain names.
fn uri(path: &Path) -> String {
    let scheme = if storage::is_remote(path) {
        ""
    } else {
        "file://"
    };
    format!("{scheme}{}", path.display())
}

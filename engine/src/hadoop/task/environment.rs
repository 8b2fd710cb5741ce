//! A program's environment. From the bottom: the submitter's, the phase's own variables, the job's
//! properties, the task's, the job's own variables, and `TMPDIR`.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::Command;

use super::Tasks;
use super::workspace::TaskFolder;
use crate::hadoop::Variables;
use crate::hadoop::input::shown_range;
use crate::{Role, Task};

pub struct TaskIds {
    pub task: String,
    pub attempt: String,
}

impl TaskIds {
    pub fn new(stamp: &str, task: &Task<'_>) -> Self {
        let kind = if task.role == Role::Reducer { 'r' } else { 'm' };
        let id = format!("{stamp}_{kind}_{:06}", task.number);
        Self {
            task: format!("task_{id}"),
            attempt: format!("attempt_{id}_{}", task.attempt),
        }
    }
}

/// The task's own PATH, which on a cluster ends with its folder.
pub fn search_path(variables: &Variables) -> OsString {
    let own = variables
        .iter()
        .rfind(|(name, _)| name == "PATH")
        .map(|(_, value)| value.clone());
    let mut path = own
        .or_else(|| std::env::var_os("PATH"))
        .unwrap_or_else(|| "/usr/bin:/bin".into());
    path.push(":.");
    path
}

pub fn set(
    command: &mut Command,
    tasks: &Tasks,
    task: &Task<'_>,
    ids: &TaskIds,
    (folder, side_dir): (&TaskFolder, &Path),
) {
    let (spec, variables) = (&tasks.spec, &tasks.spec.phase(task.role).variables);
    command
        .envs(variables.iter().cloned())
        .env("PATH", search_path(variables))
        .env("PWD", folder.path());

    let mut export = |names: &[&str], value: &OsStr| {
        for name in names {
            let name = name.replace(|it: char| !it.is_ascii_alphanumeric(), "_");
            command.env(name, shortened(value, spec.programs.property_chars_max));
        }
    };
    for (name, value) in &spec.programs.properties {
        export(&[name], value);
    }
    let text = |value: &dyn ToString| OsString::from(value.to_string());
    let mut output_uri = OsString::from("file:");
    output_uri.push(side_dir);
    export(&["mapreduce.job.maps"], &text(&spec.split_count()));
    export(
        &["mapreduce.job.id", "mapred.job.id"],
        &text(&tasks.job_id()),
    );
    export(&["mapreduce.task.id", "mapred.tip.id"], ids.task.as_ref());
    export(
        &["mapreduce.task.attempt.id", "mapred.task.id"],
        ids.attempt.as_ref(),
    );
    export(
        &["mapreduce.task.ismap", "mapred.task.is.map"],
        &text(&(task.role != Role::Reducer)),
    );
    export(
        &["mapreduce.task.partition", "mapred.task.partition"],
        &text(&task.number),
    );
    export(
        &["mapreduce.task.output.dir", "mapred.work.output.dir"],
        &output_uri,
    );
    if let Some(span) = task.spans.first() {
        let range = shown_range(span, &spec.input_format);
        export(
            &["mapreduce.map.input.file", "map.input.file"],
            &tasks.uris[&span.input.path],
        );
        export(
            &["mapreduce.map.input.start", "map.input.start"],
            &text(&range.start),
        );
        export(
            &["mapreduce.map.input.length", "map.input.length"],
            &text(&(range.end - range.start)),
        );
    }

    command
        .env("HADOOP_ROOT_LOGGER", "")
        .envs(spec.programs.variables.iter().cloned());
    command.env("TMPDIR", &folder.tmp_dir);
}

fn shortened(value: &OsStr, chars_max: Option<usize>) -> &OsStr {
    let bytes = value.as_bytes();
    let mut starts = (0..bytes.len()).filter(|at| bytes[*at] & 0xC0 != 0x80);
    chars_max
        .and_then(|count| starts.nth(count))
        .map_or(value, |end| OsStr::from_bytes(&bytes[..end]))
}

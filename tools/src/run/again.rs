//! Running a job again: what a resumed job must share with its first run, and the command that
//! searches what a mapper failed on.

use std::ffi::OsString;

use clap::parser::ValueSource;
use clap::{ArgMatches, Args, Command};
use pipemill_engine::process::ProgramFailure;
use pipemill_engine::{Resume, Shell};

use super::RunOptions;
use crate::recovery::{command_line, range_text};

pub const PROGRAMS: [&str; 3] = ["map", "combiner", "reduce"];

/// The options that may differ when a job is resumed. The engine looks at the codec itself.
const FREE: [&str; 18] = [
    "output",
    "force",
    "jobs",
    "memory",
    "tmp-dir",
    "reader",
    "quiet",
    "verbose",
    "report",
    "retries",
    "timeout",
    "find-bad",
    "skip-bad",
    "max-bad",
    "resume",
    "allow-exit",
    "codec",
    "level",
];

/// The options that decide what a mapper is fed, and whether it has failed.
const MAPPING: [&str; 6] = [
    "map",
    "header",
    "line-ends",
    "zero-terminated",
    "allow-exit",
    "timeout",
];

/// The options that the user wrote, by long name, with their values.
pub fn given(matches: &ArgMatches) -> Vec<(String, Vec<OsString>)> {
    let command = RunOptions::augment_args(Command::new("run"));
    let options = command.get_arguments().filter_map(|option| {
        let id = option.get_id().as_str();
        matches
            .value_source(id)
            .filter(|source| *source == ValueSource::CommandLine)?;
        let values = matches
            .get_raw(id)
            .into_iter()
            .flatten()
            .filter(|_| option.get_action().takes_values());
        Some((
            option.get_long()?.to_owned(),
            values.map(OsString::from).collect(),
        ))
    });
    options.collect()
}

pub fn resume(matches: &ArgMatches, accepts_changed_programs: bool) -> Resume {
    let mut resume = Resume {
        accepts_changed_programs,
        ..Resume::default()
    };
    for (name, values) in given(matches) {
        let pair = (format!("--{name}"), values.join(" ".as_ref()));
        if PROGRAMS.contains(&name.as_str()) {
            resume.files.extend(Shell::new(&pair.1).named_files());
            resume.programs.push(pair);
        } else if !FREE.contains(&name.as_str()) {
            resume.settings.push(pair);
        }
    }
    resume
}

/// The command that searches just what `failure` was reading.
pub fn search_command(matches: &ArgMatches, failure: &ProgramFailure) -> String {
    let mut words: Vec<OsString> =
        vec![std::env::args_os().next().unwrap_or_default(), "run".into()];
    for (name, values) in given(matches)
        .into_iter()
        .filter(|(name, _)| MAPPING.contains(&name.as_str()))
    {
        words.push(format!("--{name}").into());
        words.extend((!values.is_empty()).then(|| values.join(",".as_ref())));
    }
    // The mapper of a job that sorts gets no byte order mark.
    if given(matches)
        .iter()
        .any(|(name, _)| ["sort", "reduce"].contains(&name.as_str()))
    {
        words.push("--sort".into());
    }
    let range = failure.spans.first().map(range_text).unwrap_or_default();
    words.extend([format!("--find-bad={range}").into(), "--".into()]);
    let names = failure
        .spans
        .iter()
        .map(|span| match span.input.is_stdin() {
            true => "-".into(),
            false => span.input.path.clone().into(),
        });
    command_line(words.into_iter().chain(names))
}

//! The options that get a job past failures.

use std::ffi::{OsStr, OsString};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, ValueEnum};
use pipemill_engine::{BadLines, Counters, Span, storage};

use crate::units::{format_count, parse_duration};

const BAD_LINES_MAX: u64 = 100;

/// Bounds a search whose mapper hangs, where the user has set no timeout.
const SEARCH_TIMEOUT: Duration = Duration::from_secs(600);

#[derive(Args)]
#[command(next_help_heading = "Surviving failures")]
pub struct RecoveryOptions {
    /// Try a failed mapper, combiner or reducer up to N more times
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub retries: u32,

    /// End a program, with all its children, that neither reads nor writes for this long, such as 90s or 10m
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    timeout: Option<Duration>,

    /// If the mapper fails, rerun it on halves to name the line at fault; with a range of bytes, only search that
    #[arg(long, value_name = "START-END", require_equals = true, value_parser = parse_range)]
    find_bad: Option<Option<Range<u64>>>,

    /// Write the lines that make the mapper fail to FILE, and finish the job without them
    #[arg(long, value_name = "FILE", conflicts_with = "find_bad")]
    skip_bad: Option<PathBuf>,

    /// How many lines may be skipped
    #[arg(long, value_name = "N", default_value_t = BAD_LINES_MAX, requires = "skip_bad")]
    max_bad: u64,

    /// Keep finished work beside the output, and go on from what an earlier run kept; force accepts a changed program
    #[arg(
        long,
        value_name = "force",
        require_equals = true,
        hide_possible_values = true,
        requires = "output"
    )]
    pub resume: Option<Option<Force>>,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Force {
    Force,
}

/// `100-200`, or `100-` for all from there.
pub fn parse_range(text: &str) -> Result<Range<u64>, &'static str> {
    let parse = || match text.split_once('-')? {
        (start, "") => Some(start.parse().ok()?..u64::MAX),
        (start, end) => Some(start.parse().ok()?..end.parse().ok()?),
    };
    parse()
        .filter(|range| !range.is_empty())
        .ok_or("expected a range of bytes, such as 4096-8192 or 0-")
}

/// What [`parse_range`] reads as the range of `span`.
pub fn range_text(span: &Span) -> String {
    span.range.as_ref().map_or("0-".into(), |range| {
        format!("{}-{}", range.start, range.end)
    })
}

impl RecoveryOptions {
    /// A timeout of zero is none.
    pub fn timeout(&self) -> Option<Duration> {
        let timeout = self
            .timeout
            .or(self.find_bad.as_ref().map(|_| SEARCH_TIMEOUT));
        timeout.filter(|timeout| !timeout.is_zero())
    }

    /// The options that only one machine can follow, and whether each was given.
    pub fn local_only(&self) -> [(&'static str, bool); 3] {
        [
            ("--resume", self.resume.is_some()),
            ("--find-bad", self.find_bad.is_some()),
            ("--skip-bad", self.skip_bad.is_some()),
        ]
    }

    pub fn bad_lines(&self) -> Option<BadLines> {
        let skip = self.skip_bad.clone().map(|path| BadLines::Skip {
            path,
            count_max: self.max_bad,
        });
        let find = self
            .find_bad
            .clone()
            .map(|range| range.map_or(BadLines::Find, BadLines::FindIn));
        skip.or(find)
    }
}

/// What the summary of a job that succeeded should say about its troubles.
pub fn remarks(bad_lines: Option<&BadLines>, counters: &Counters) -> Vec<String> {
    let counted = |count, noun, what: &str| {
        (count > 0).then(|| format!("{} {what}", format_count(count, noun)))
    };
    let searched = match bad_lines {
        Some(BadLines::Skip { path, .. }) => counted(
            counters.bad_lines.get(),
            "bad line",
            &format!("set aside in {}", path.display()),
        ),
        Some(_) => Some("the mapper did not fail on any line".into()),
        None => None,
    };
    let resumed = counted(counters.restored_tasks.get(), "finished task", "taken over");
    let retried = counted(
        counters.retried_attempts.get(),
        "failed attempt",
        "tried again",
    );
    [resumed, retried, searched].into_iter().flatten().collect()
}

/// Stands for a credential.
pub const HIDDEN: &str = "<hidden>";

/// Whether a property gives programs their variables, as `mapreduce.map.env` does.
pub fn sets_variables(name: &str) -> bool {
    name.split('.').skip(1).any(|part| part == "env")
}

/// Whether a property or variable is a credential, or sets a variable that is one.
pub fn holds_secret(name: &str, value: &[u8]) -> bool {
    storage::is_secret(name)
        || sets_variables(name) && storage::is_secret(&String::from_utf8_lossy(value))
}

/// `word`, less its value if it gives a credential as `NAME=VALUE`.
fn without_secret(word: OsString) -> OsString {
    match word.to_string_lossy().split_once('=') {
        Some((name, value)) if holds_secret(name, value.as_bytes()) && !name.contains(' ') => {
            format!("{name}={HIDDEN}").into()
        }
        _ => word,
    }
}

/// `words` as text that bash reads back as the same words, but for credentials.
pub fn command_line(words: impl IntoIterator<Item = OsString>) -> String {
    words
        .into_iter()
        .map(|word| quoted(&without_secret(word)))
        .collect::<Vec<_>>()
        .join(" ")
}

fn quoted(word: &OsStr) -> String {
    let is_bare = |byte: &u8| byte.is_ascii_alphanumeric() || b"+,-./:=@_".contains(byte);
    match word.to_str() {
        Some(text) if !text.is_empty() && text.as_bytes().iter().all(is_bare) => text.to_owned(),
        Some(text) if !text.contains(char::is_control) => {
            format!("'{}'", text.replace('\'', r"'\''"))
        }
        _ => format!("$'{}'", word.as_bytes().escape_ascii()),
    }
}

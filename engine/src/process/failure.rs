//! What is said about a program that failed.

use std::fmt;

use crate::error::Error;
use crate::step::{Role, Span, Task};

const TAIL_LINES: usize = 5;

/// A mapper, combiner or reducer that failed.
#[derive(Debug)]
#[non_exhaustive]
pub struct ProgramFailure {
    /// What it was there for.
    pub role: Role,
    /// The command as the user wrote it.
    pub command: String,
    /// What happened, such as "exited with status 2".
    pub cause: String,
    /// What it was reading.
    pub spans: Vec<Span>,
    /// The end of its standard error.
    pub stderr_tail: Vec<u8>,
    /// Whether it, or a command that a shell was to run for it, could not be started.
    pub is_unstarted: bool,
    input: String,
    finding: Option<String>,
    pub(crate) is_for_good: bool,
}

impl ProgramFailure {
    /// A failure of `command` at `task`, whose cause is still to be filled in.
    pub fn new(task: &Task<'_>, command: &str) -> Self {
        Self {
            role: task.role,
            command: command.to_owned(),
            cause: String::new(),
            spans: task.spans.to_vec(),
            stderr_tail: Vec::new(),
            is_unstarted: false,
            input: task.describe_input(),
            finding: None,
            is_for_good: false,
        }
    }

    /// The error for a task that is not to be tried again, whatever the job allows.
    pub(crate) fn for_good(mut self: Box<Self>) -> Error {
        self.is_for_good = true;
        Error::Program(self)
    }

    /// The error, with what a search for its cause has found.
    pub(crate) fn explained(mut self: Box<Self>, finding: impl Into<String>) -> Error {
        self.finding = Some(finding.into());
        Error::Program(self)
    }
}

impl From<ProgramFailure> for Error {
    fn from(failure: ProgramFailure) -> Self {
        Self::Program(failure.into())
    }
}

impl fmt::Display for ProgramFailure {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            formatter,
            "the {} `{}` {}",
            self.role, self.command, self.cause
        )?;
        if !self.input.is_empty() {
            write!(formatter, " on {}", self.input)?;
        }
        let tail = String::from_utf8_lossy(&self.stderr_tail);
        let lines: Vec<_> = tail.lines().collect();
        if !lines.is_empty() {
            write!(formatter, "\n  its last lines on stderr:")?;
        }
        let last_lines = &lines[lines.len().saturating_sub(TAIL_LINES)..];
        last_lines
            .iter()
            .try_for_each(|line| write!(formatter, "\n    {line}"))?;
        self.finding
            .iter()
            .try_for_each(|finding| write!(formatter, "\n  {finding}"))
    }
}

/// "exited with status 2", or the signal for a status as a shell reports one: 128 and its number.
pub fn describe_status(code: i32) -> String {
    let signal = match code - 128 {
        libc::SIGABRT => "SIGABRT",
        libc::SIGBUS => "SIGBUS",
        libc::SIGKILL => "SIGKILL, perhaps for lack of memory",
        libc::SIGPIPE => "SIGPIPE",
        libc::SIGSEGV => "SIGSEGV",
        libc::SIGTERM => "SIGTERM",
        _ => return format!("exited with status {code}"),
    };
    format!("ended with status {code} ({signal})")
}

//! What every command shares: a path that fails is reported, and the others go on.

use std::ffi::OsString;
use std::fmt::Display;
use std::io::{self, ErrorKind, Write};
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use pipemill_engine::{Control, Error, Resources, Result, Transfer, storage};

use super::commands::Call;
use super::item::{Item, Problem};
use super::names::Names;
use crate::console::{Console, Verbosity};
use crate::session::Session;
use crate::streaming;

pub struct Shell {
    /// The command as it was called, which starts each message.
    name: String,
    pub names: Names,
    pub control: Control,
    resources: Resources,
    has_failed: AtomicBool,
    /// Set once a store has given no answer: every further path would wait as long.
    is_cut_off: AtomicBool,
}

impl Shell {
    /// Runs `call` under the `generic` options, and gives its exit status.
    pub fn run(name: &str, generic: &[OsString], call: &Call) -> ExitCode {
        if !call.advice.is_empty() {
            say(
                name,
                format!("DEPRECATED: Please use '{}' instead.", call.advice),
            );
        }
        let console = Console::new(Verbosity::Normal);
        let (file_systems, resources) = match streaming::generic_options(generic, console) {
            Ok(settings) => settings,
            Err(error) => {
                say(name, error);
                return super::MISUSED.into();
            }
        };
        let shell = Self {
            name: name.to_owned(),
            names: Names(file_systems),
            control: Control::new(Arc::new(console)),
            resources,
            has_failed: AtomicBool::new(false),
            is_cut_off: AtomicBool::new(false),
        };
        shell.note((call.definition.run)(&shell, call));
        u8::from(shell.has_failed()).into()
    }

    /// Makes the exit status 1.
    pub fn fail(&self) {
        self.has_failed.store(true, Relaxed);
    }

    pub fn has_failed(&self) -> bool {
        self.has_failed.load(Relaxed)
    }

    /// Reports an error, or gives the value.
    pub fn note<T>(&self, result: Result<T>) -> Option<T> {
        let report = |error: Error| {
            self.fail();
            self.is_cut_off
                .fetch_or(storage::is_unreachable(&error), Relaxed);
            match error {
                Error::OutputClosed => say(&self.name, "Unable to write to output stream."),
                Error::OutputExists(path) => say(&self.name, Problem::Exists.at(path)),
                error => say(&self.name, error),
            }
        };
        result.map_err(report).ok()
    }

    /// As [`Shell::note`], unless work has had to stop.
    pub fn attempt<T>(&self, work: impl FnOnce() -> Result<T>) -> Option<T> {
        match self.is_cut_off.load(Relaxed) {
            true => None,
            false => self.note(work()),
        }
    }

    /// What `operands` name. A glob that matches nothing is reported, but a plain name that leads
    /// nowhere is an item.
    pub fn expand(&self, operands: &[OsString]) -> Vec<Item> {
        let matches = |operand| self.attempt(|| self.names.expand_to_some(operand));
        let operands = operands.iter().map(OsString::as_os_str);
        operands.filter_map(matches).flatten().collect()
    }

    pub fn each(&self, items: &[Item], mut work: impl FnMut(&Item) -> Result<()>) {
        for item in items {
            self.attempt(|| work(item));
        }
    }

    /// Writes to standard output. As in Hadoop, it is no failure if nobody reads it any more.
    pub fn print(&self, text: &[u8]) -> Result<()> {
        match io::stdout().write_all(text) {
            Err(source) if source.kind() != ErrorKind::BrokenPipe => Err(Error::Io {
                action: "write",
                path: "standard output".into(),
                source,
            }),
            _ => Ok(()),
        }
    }

    pub fn transfer(&self, width: Option<usize>) -> Result<Transfer> {
        Transfer::new(&self.resources, width, &self.control)
    }

    /// Runs `work` so that it can remove what it has half written before a signal ends the process.
    pub fn writing(&self, work: impl FnOnce() -> Result<()>) -> Result<()> {
        let session = Session {
            console: Console::new(Verbosity::Normal),
            report: None,
            logs_percentages: false,
        };
        session.attend(&self.control, |_| work())
    }
}

/// In one write, since copies fail on many threads.
fn say(name: &str, message: impl Display) {
    let _ = io::stderr().write_all(format!("{name}: {message}\n").as_bytes());
}

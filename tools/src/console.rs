//! Everything that is said on standard error.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::time::Instant;

use pipemill_codecs::DecodeError;
use pipemill_engine::{Counters, Error, Observer};

use crate::units::format_size;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verbosity {
    Quiet,
    Normal,
    Verbose,
}

#[derive(Clone, Copy)]
pub struct Console {
    verbosity: Verbosity,
    started: Instant,
}

/// Writes in one call, so that lines from different threads stay whole. If standard error has
/// gone there is nobody to tell, and the work goes on.
fn print(bytes: &[u8]) {
    let _ = io::stderr().write_all(bytes);
}

impl Console {
    pub fn new(verbosity: Verbosity) -> Self {
        Self {
            verbosity,
            started: Instant::now(),
        }
    }

    fn say(&self, least: Verbosity, message: impl Display) {
        if self.verbosity >= least {
            print(format!("pipemill: {message}\n").as_bytes());
        }
    }

    pub fn note(&self, message: impl Display) {
        self.say(Verbosity::Normal, message);
    }

    pub fn detail(&self, message: impl Display) {
        self.say(Verbosity::Verbose, message);
    }

    /// Says what failed and, where an option helps, what to try.
    pub fn error(&self, error: &Error) {
        let advice = match error {
            Error::OutputExists(_) => "; -f replaces it",
            Error::Spill { .. } => {
                "; free some space there, or choose another folder with --tmp-dir"
            }
            Error::Damaged { source, .. } if can_salvage(source) => {
                "; `pipemill decompress --salvage` recovers the intact blocks"
            }
            _ => "",
        };
        self.say(Verbosity::Quiet, format_args!("error: {error}{advice}"));
    }

    /// The closing line: on a terminal, if asked for, or if something in `remarks` needs telling.
    pub fn summary(&self, subject: &str, counters: &Counters, remarks: &[String]) {
        let is_wanted = !remarks.is_empty() || io::stderr().is_terminal();
        let seconds = self.started.elapsed().as_secs_f64();
        let (input_bytes, output_bytes) = (counters.input_bytes.get(), counters.output_bytes.get());
        let rate = format_size((input_bytes.max(output_bytes) as f64 / seconds) as u64);
        let (input, output) = (format_size(input_bytes), format_size(output_bytes));
        let remarks: String = remarks.iter().map(|remark| format!("; {remark}")).collect();
        self.say(
            if is_wanted {
                Verbosity::Normal
            } else {
                Verbosity::Verbose
            },
            format_args!("{subject}, {input} in, {output} out, {seconds:.2} s ({rate}/s){remarks}"),
        );
    }
}

fn can_salvage(error: &io::Error) -> bool {
    DecodeError::inside(error).is_some_and(DecodeError::can_salvage)
}

impl Observer for Console {
    fn program_stderr(&self, lines: &[u8]) {
        print(lines);
    }

    fn warning(&self, message: &str) {
        self.note(format_args!("warning: {message}"));
    }
}

//! Everything that is said on standard error.

use std::collections::VecDeque;
use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use chrono::Local;
use pipemill_codecs::DecodeError;
use pipemill_engine::{Counters, Error, Observer};
use rustix::process::getpgrp;
use rustix::termios::{tcgetpgrp, tcgetwinsize};

use crate::units::{format_rate, format_ratio, format_seconds, format_size};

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

/// How much of the end of what was said a report shows.
const TRANSCRIPT_BYTES: usize = 32 << 10;

const ERASE_LINE: &str = "\r\x1b[K";

/// The state of standard error, of which the process has one.
struct Screen {
    shows_progress: bool,
    transcript: Option<VecDeque<u8>>,
}

static SCREEN: Mutex<Screen> = Mutex::new(Screen {
    shows_progress: false,
    transcript: None,
});

static IS_HADOOP_LOG: AtomicBool = AtomicBool::new(false);

/// From now on each message starts with a time and a level, as in Hadoop's log, and no progress
/// line is drawn. Programs that drive Hadoop parse that log, some of them through a terminal.
pub fn log_as_hadoop() {
    IS_HADOOP_LOG.store(true, Relaxed);
}

/// Whether [`log_as_hadoop`] has been called.
pub fn is_hadoop_log() -> bool {
    IS_HADOOP_LOG.load(Relaxed)
}

impl Screen {
    fn lock() -> MutexGuard<'static, Self> {
        SCREEN.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Writes in place of any progress line. If standard error has gone there is nobody to tell,
    /// and the work goes on.
    fn write(&mut self, bytes: &[u8]) {
        if std::mem::take(&mut self.shows_progress) {
            let _ = io::stderr().write_all(&[ERASE_LINE.as_bytes(), bytes].concat());
        } else {
            let _ = io::stderr().write_all(bytes);
        }
    }
}

/// Writes in one call, so that lines from different threads stay whole.
fn print(bytes: &[u8]) {
    let mut screen = Screen::lock();
    screen.write(bytes);
    if let Some(transcript) = &mut screen.transcript {
        transcript.extend(bytes);
        transcript.drain(..transcript.len().saturating_sub(TRANSCRIPT_BYTES));
    }
}

/// Shows `line` until the next is shown or anything is said. An empty one only erases.
pub fn show_progress(line: &str) {
    let mut screen = Screen::lock();
    let is_background = tcgetpgrp(io::stderr()).is_ok_and(|group| group != getpgrp());
    if is_background {
        screen.shows_progress = false;
        return;
    }
    // A line that wrapped could not be erased.
    let columns = tcgetwinsize(io::stderr()).map_or(0, |size| usize::from(size.ws_col));
    let width = columns.checked_sub(1).unwrap_or(79);
    screen.write(format!("{line:.width$}").as_bytes());
    screen.shows_progress = !line.is_empty();
}

/// Begins to keep what is said.
pub fn start_transcript() {
    Screen::lock().transcript = Some(VecDeque::new());
}

/// The end of what has been said since then.
pub fn take_transcript() -> String {
    let transcript = Screen::lock().transcript.take().unwrap_or_default();
    String::from_utf8_lossy(&Vec::from(transcript)).into_owned()
}

impl Console {
    pub fn new(verbosity: Verbosity) -> Self {
        Self {
            verbosity,
            started: Instant::now(),
        }
    }

    fn say(&self, least: Verbosity, message: impl Display) {
        self.log(least, "INFO", message);
    }

    fn log(&self, least: Verbosity, level: &str, message: impl Display) {
        if self.verbosity >= least {
            let stamp = || format!("{} {level} ", Local::now().format("%F %T,%3f"));
            let stamp = is_hadoop_log().then(stamp).unwrap_or_default();
            print(format!("{stamp}pipemill: {message}\n").as_bytes());
        }
    }

    pub fn is_verbose(&self) -> bool {
        self.verbosity == Verbosity::Verbose
    }

    /// Whether somebody watches a terminal that can erase a line.
    pub fn has_audience(&self) -> bool {
        self.verbosity > Verbosity::Quiet
            && !is_hadoop_log()
            && io::stderr().is_terminal()
            && std::env::var_os("TERM").is_none_or(|name| name != "dumb")
    }

    /// What was asked for, and so is said even under `-q`.
    pub fn answer(&self, message: impl Display) {
        self.say(Verbosity::Quiet, message);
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
        let message = format_args!("error: {error}{advice}");
        self.log(Verbosity::Quiet, "ERROR", message);
    }

    /// The closing line: on a terminal, if asked for, or if something in `remarks` needs telling.
    pub fn summary(&self, subject: &str, counters: &Counters, remarks: &[String]) {
        let is_wanted = !remarks.is_empty() || io::stderr().is_terminal();
        let seconds = self.started.elapsed().as_secs_f64();
        let (input_bytes, output_bytes) = (counters.input_bytes.get(), counters.output_bytes.get());
        let rate = format_rate(input_bytes.max(output_bytes) as f64 / seconds);
        let ratio = format_ratio(input_bytes, output_bytes)
            .map_or(String::new(), |ratio| format!(" ({ratio})"));
        let (input, output) = (format_size(input_bytes), format_size(output_bytes));
        let remarks: String = remarks.iter().map(|remark| format!("; {remark}")).collect();
        self.say(
            if is_wanted {
                Verbosity::Normal
            } else {
                Verbosity::Verbose
            },
            format_args!(
                "{subject}, {input} in, {output} out{ratio}, {} ({rate}){remarks}",
                format_seconds(seconds)
            ),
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
        self.log(
            Verbosity::Normal,
            "WARN",
            format_args!("warning: {message}"),
        );
    }
}

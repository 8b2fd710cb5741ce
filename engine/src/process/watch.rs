//! What the threads around one child share: whether it has exited, and why it must be stopped.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Condvar, Mutex, OnceLock};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process_group};

use super::Program;
use crate::context::{Context, lock};
use crate::control::{Cancel, TICK};
use crate::error::{Error, Result};
use crate::read::OpenFile;

/// How long a program has between SIGTERM and SIGKILL.
const CLEAN_UP_TIME: Duration = Duration::from_millis(500);

/// How long standard output may stay open and silent after the program has exited, where that
/// fails the attempt. It leaves time for `exec > >(sort)` and the like.
const STRAGGLER_PATIENCE: Duration = Duration::from_secs(10);

/// The same, where stragglers are simply ended.
const STRAGGLER_GRACE: Duration = Duration::from_secs(1);

/// A longer gap between two patrols means that the job was suspended, by Ctrl-Z say, and is not
/// held against the program.
const PATROL_GAP_MAX_MS: u64 = 500;

enum Reason {
    /// Something on our side failed.
    Error(Error),
    /// The program is at fault, as described.
    Program(String),
    /// It has exited, and what it left behind is not wanted.
    Stragglers,
}

pub struct Watch<'a> {
    pub context: &'a Context,
    group: Pid,
    timeout: Option<Duration>,
    ends_stragglers: bool,
    abandon: Cancel,
    pub started: Instant,
    last_progress_ms: AtomicU64,
    last_patrol_ms: AtomicU64,
    /// Threads that are waiting on our own stages, which is not the program's delay.
    detained_count: AtomicU64,
    has_exited: AtomicBool,
    output_ended: Mutex<Option<Instant>>,
    end_of_output: Condvar,
    stopped: OnceLock<Instant>,
    reason: Mutex<Option<Reason>>,
    last_spliced: Mutex<Option<OpenFile>>,
}

impl<'a> Watch<'a> {
    pub fn new(context: &'a Context, group: Pid, program: &Program<'_>, abandon: Cancel) -> Self {
        Self {
            context,
            group,
            timeout: program.timeout,
            ends_stragglers: program.ends_stragglers,
            abandon,
            started: Instant::now(),
            last_progress_ms: AtomicU64::new(0),
            last_patrol_ms: AtomicU64::new(0),
            detained_count: AtomicU64::new(0),
            has_exited: AtomicBool::new(false),
            output_ended: Mutex::new(None),
            end_of_output: Condvar::new(),
            stopped: OnceLock::new(),
            reason: Mutex::new(None),
            last_spliced: Mutex::new(None),
        }
    }

    /// Stops the program if `result` is an error. Only the first reason is kept.
    pub fn attend(&self, result: Result<()>) {
        if let Err(error) = result {
            self.stop(Reason::Error(error));
        }
    }

    /// Stops the program for a fault of its own.
    pub fn blame(&self, cause: &str) {
        self.stop(Reason::Program(cause.into()));
    }

    pub fn note_progress(&self) {
        self.last_progress_ms
            .store(self.started.elapsed().as_millis() as u64, Relaxed);
    }

    /// Runs a wait on another stage of ours, with the program's clock stopped.
    pub fn detained<T>(&self, wait: impl FnOnce() -> T) -> T {
        self.detained_count.fetch_add(1, Relaxed);
        let result = wait();
        self.note_progress();
        self.detained_count.fetch_sub(1, Relaxed);
        result
    }

    /// Truncating a file zeroes the end of a page that may still be in the pipe, so the size of a
    /// spliced file is checked after the child has read it: at the end, or at the next file.
    pub fn check_at_end(&self, file: &OpenFile) {
        let previous = lock(&self.last_spliced).replace(file.clone());
        self.attend(previous.map_or(Ok(()), |file| file.check_size()));
    }

    pub fn note_exit(&self) {
        self.note_progress();
        self.has_exited.store(true, Relaxed);
    }

    /// The program has exited and its output is complete, so nothing more is fed.
    pub fn note_end_of_output(&self) {
        *lock(&self.output_ended) = Some(Instant::now());
        self.end_of_output.notify_all();
        self.abandon.cancel();
    }

    /// How long ago the program had both exited and ended its output.
    pub fn time_since_end(&self) -> Option<Duration> {
        lock(&self.output_ended).map(|ended| ended.elapsed())
    }

    /// Waits up to a tick for that, and returns whether it has happened.
    pub fn wait_for_end(&self) -> bool {
        let ended = lock(&self.output_ended);
        let waited = self
            .end_of_output
            .wait_timeout_while(ended, TICK, |ended| ended.is_none());
        waited.map_or(true, |(ended, _)| ended.is_some())
    }

    pub fn is_stopped(&self) -> bool {
        self.stopped.get().is_some()
    }

    /// Whether it was stopped for a reason that makes its output worthless.
    pub fn has_failed(&self) -> bool {
        self.is_stopped() && !matches!(*lock(&self.reason), Some(Reason::Stragglers))
    }

    /// Looks at the clocks and at the job. Called at least every tick while the child lives.
    pub fn patrol(&self) {
        if (self.stopped.get()).is_some_and(|stopped| stopped.elapsed() > CLEAN_UP_TIME) {
            self.signal(Signal::KILL);
        }
        if self.context.control.cancel.is_cancelled() {
            self.stop(Reason::Error(Error::Cancelled));
        } else if let Some(reason) = self.reason_in_silence() {
            self.stop(reason);
        }
    }

    fn reason_in_silence(&self) -> Option<Reason> {
        let now_ms = self.started.elapsed().as_millis() as u64;
        if now_ms - self.last_patrol_ms.swap(now_ms, Relaxed) > PATROL_GAP_MAX_MS {
            self.note_progress();
        }
        if self.detained_count.load(Relaxed) > 0 || self.time_since_end().is_some() {
            return None;
        }
        let silence_ms = now_ms.saturating_sub(self.last_progress_ms.load(Relaxed));
        let silence = Duration::from_millis(silence_ms);
        if !self.has_exited.load(Relaxed) {
            let timeout = self.timeout.filter(|timeout| silence > *timeout)?;
            Some(Reason::Program(format!(
                "made no progress for {timeout:?} and was stopped"
            )))
        } else if self.ends_stragglers {
            (silence > STRAGGLER_GRACE).then_some(Reason::Stragglers)
        } else {
            let cause = "exited, but left a background process holding its output \
                         (`wait` for it, or redirect it)";
            (silence > STRAGGLER_PATIENCE).then(|| Reason::Program(cause.into()))
        }
    }

    fn stop(&self, reason: Reason) {
        // Ending stragglers is no failure, and must not hide one.
        let mut first = lock(&self.reason);
        if matches!(*first, None | Some(Reason::Stragglers)) {
            *first = Some(reason);
        }
        drop(first);
        self.stopped.get_or_init(|| {
            self.signal(Signal::TERM);
            Instant::now()
        });
    }

    pub fn end_group_if_stopped(&self) {
        if self.is_stopped() {
            self.signal(Signal::KILL);
        }
    }

    fn signal(&self, signal: Signal) {
        // It fails only when nobody is left in the group that we may signal.
        let _ = kill_process_group(self.group, signal);
    }

    /// Our own error, or else the program's fault if it was stopped for one.
    pub fn verdict(&self) -> Result<Option<String>> {
        if let Some(file) = lock(&self.last_spliced).take() {
            file.check_size()?;
        }
        match lock(&self.reason).take() {
            Some(Reason::Error(error)) => Err(error),
            Some(Reason::Program(cause)) => Ok(Some(cause)),
            Some(Reason::Stragglers) | None => Ok(None),
        }
    }
}

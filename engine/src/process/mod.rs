//! One child process, from its start to its end.
//!
//! Each child leads a process group, and has four threads: one feeds it, one collects its output,
//! one drains its standard error, and the caller waits for its exit. None waits on another, and
//! those on a pipe wake every [`TICK`](crate::control::TICK) to see whether they should give up.
//! Exit and end of output are watched separately, since a grandchild can hold the pipes.

mod collect;
mod failure;
mod feed;
mod guardian;
mod stderr;
mod watch;

use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, Stdio};
use std::thread::{self, Scope, ScopedJoinHandle};
use std::time::Duration;

use pipemill_codecs::{BUFFER_BYTES, Sink};
use rustix::io::retry_on_intr;
use rustix::process::{Pid, WaitId, WaitIdOptions, waitid};
use wait4::{ResUse, Wait4};

pub use failure::{ProgramFailure, describe_status};
pub(crate) use guardian::Guardian;
use watch::Watch;

use crate::error::{Error, Result};
use crate::feed::Feed;
use crate::step::{Excerpt, Role, Task};
use crate::trace::{Serial, Times};

/// An ordinary user has 64 MiB of pipe buffers in all, and gets tiny pipes past that.
const PIPE_BYTES_PER_JOB: usize = 16 << 20;

/// A program to run for one task.
pub struct Program<'a> {
    /// What to start. Its standard streams and process group are set here.
    pub command: Command,
    /// The command as the user wrote it, for messages.
    pub name: &'a str,
    /// How long it may go without reading or writing anything.
    pub timeout: Option<Duration>,
    /// Whether a background process that keeps standard output open, in silence, after the
    /// program has exited is simply ended. Otherwise that fails the attempt, as output may be lost.
    pub ends_stragglers: bool,
}

/// Sees each line of a program's standard error, without its LF, and returns how much of its
/// start is the program's own message: `None` consumes the line, and `Some(0)` leaves it empty.
pub type StderrFilter<'a> = &'a mut (dyn FnMut(&[u8]) -> Option<usize> + Send);

/// How a program ended. Whether that is a failure is for the step to judge.
pub struct Outcome {
    /// Its exit status as a shell reports it: 128 and the number of a fatal signal.
    pub status: i32,
    failure: ProgramFailure,
}

impl Outcome {
    /// The error for an outcome judged a failure, with `cause` such as "exited with status 2".
    pub fn into_error(mut self, cause: String) -> Error {
        self.failure.cause = cause;
        // What shells and env exit with for a command that is missing or not executable.
        self.failure.is_unstarted = matches!(self.status, 126 | 127);
        self.failure.into()
    }
}

impl Program<'_> {
    /// Runs the program on `feed`, pushing what it prints into `output`, which is not finished.
    /// A program that closes its input early has not failed by that.
    pub fn run(
        mut self,
        task: &Task<'_>,
        feed: Feed<'_>,
        output: &mut dyn Sink,
        filter: StderrFilter<'_>,
    ) -> Result<Outcome> {
        let context = task.context;
        context.control.cancel.check()?;
        let mut failure = ProgramFailure::new(task, self.name);
        context.guardian.mark(&mut self.command)?;
        self.command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let mut child = match self.command.process_group(0).spawn() {
            Ok(child) => child,
            Err(error) => {
                failure.cause = format!("could not be started ({})", Error::Other(error));
                failure.is_unstarted = true;
                return Err(failure.into());
            }
        };
        let pipes = (child.stdin.take(), child.stdout.take(), child.stderr.take());
        let (Some(stdin), Some(stdout), Some(stderr)) = pipes else {
            unreachable!("all three were piped");
        };
        let group = Pid::from_child(&child);
        context.guardian.add(group);
        let pipe_bytes = (PIPE_BYTES_PER_JOB / 2 / context.budget.slot_count).min(BUFFER_BYTES);
        // Larger pipes only save wake-ups, so being refused them is no error.
        let _ = rustix::pipe::fcntl_setpipe_size(&stdin, 1 << pipe_bytes.max(1 << 16).ilog2());
        let _ = rustix::pipe::fcntl_setpipe_size(&stdout, 1 << pipe_bytes.max(1 << 16).ilog2());

        let watch = &Watch::new(context, group, &self, feed.abandon.clone());
        let is_shown = task.excerpt != Some(Excerpt::Probe);
        thread::scope(|scope| {
            start(scope, watch, "feeder", || feed::feed(watch, feed, stdin));
            let drain = || stderr::drain(watch, stderr, filter, is_shown, &mut failure.stderr_tail);
            if start(scope, watch, "stderr", drain).is_none() {
                // Nobody keeps the watch, to follow SIGTERM with SIGKILL.
                watch.end_group_if_stopped();
            }
            let collector = start(scope, watch, "collector", || {
                collect::collect(watch, stdout, output)
            });
            watch.attend(wait_unreaped(group, watch));
            watch.note_exit();
            let collected = collector.map(ScopedJoinHandle::join);
            watch.note_end_of_output();
            if let Some(Err(panic)) = collected {
                std::panic::resume_unwind(panic);
            }
        });
        let status = reap(child, watch, task)?;
        match watch.verdict()? {
            None => Ok(Outcome { status, failure }),
            Some(cause) => Err(Outcome { status, failure }.into_error(cause)),
        }
    }
}

fn start<'scope>(
    scope: &'scope Scope<'scope, '_>,
    watch: &'scope Watch<'_>,
    name: &str,
    work: impl FnOnce() -> Result<()> + Send + 'scope,
) -> Option<ScopedJoinHandle<'scope, ()>> {
    let builder = thread::Builder::new().name(name.into());
    let started = builder.spawn_scoped(scope, || watch.attend(work()));
    started
        .map_err(|error| watch.attend(Err(error.into())))
        .ok()
}

/// Leaves the child a zombie, so that its number cannot pass to a stranger's group while we may
/// still signal it.
fn wait_unreaped(child: Pid, watch: &Watch<'_>) -> Result<()> {
    let wait = |options| retry_on_intr(|| waitid(WaitId::Pid(child), options));
    let peek = || wait(WaitIdOptions::EXITED | WaitIdOptions::STOPPED | WaitIdOptions::NOWAIT);
    while let Some(signal) = peek()
        .map_err(io::Error::from)?
        .and_then(|it| it.stopping_signal())
    {
        // Outside the terminal's foreground group, it would wait for ever.
        if matches!(signal, libc::SIGTTIN | libc::SIGTTOU) {
            watch.blame("tried to use the terminal, as a password prompt does");
        }
        // Takes the news of the stop, unless the child has moved on since.
        let _ = wait(WaitIdOptions::STOPPED | WaitIdOptions::NOHANG);
    }
    Ok(())
}

fn reap(child: Child, watch: &Watch<'_>, task: &Task<'_>) -> Result<i32> {
    watch.end_group_if_stopped();
    let guardian = &watch.context.guardian;
    guardian.remove(Pid::from_child(&child), watch.is_stopped());
    let ResUse { status, rusage } = child.wait4()?;
    if let Some(trace) = task.context.control.counters.trace.get() {
        let (cpu, busy) = (rusage.utime + rusage.stime, watch.started.elapsed());
        trace.add(task.role.into(), Times { cpu, busy });
        if task.role == Role::Reducer {
            trace.note_serial(Serial::Reducer, cpu);
        }
    }
    Ok(status
        .code()
        .unwrap_or_else(|| 128 + status.signal().unwrap_or(0)))
}

//! Runs a job in a process that can be interrupted, watched and asked how it is doing.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::Duration;

use pipemill_engine::{Cancel, Control, Error, Job, Result, Target};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use signal_hook::consts::{SIGHUP, SIGINT, SIGPIPE, SIGTERM, SIGUSR1, SIGXFSZ};
use signal_hook::iterator::Signals;
use signal_hook::low_level::emulate_default_handler;

use crate::allocator;
use crate::console::{self, Console};
use crate::progress::{self, Progress};
use crate::report::{JobReport, ReportFile, Throughput};

/// How long a stopped job is given if it may be stuck on a pipe that nobody reads.
const STALL_TIME: Duration = Duration::from_secs(1);

/// How much longer it is given otherwise, for a sync under way and for removing large files.
const CLEAN_UP_TIME: Duration = Duration::from_secs(30);

/// How often a watched job is looked at.
const TICK: Duration = Duration::from_millis(20);

/// What the user wants to hear of a job.
pub struct Session {
    pub console: Console,
    pub report: Option<ReportFile>,
    /// Whether Hadoop's "map 40% reduce 0%" is logged where no progress line can be shown.
    pub logs_percentages: bool,
}

/// Runs a job within a session.
pub type Runner<'a> = &'a dyn Fn(&Job) -> Result<()>;

impl Session {
    /// Runs `job`. After Ctrl-C, SIGTERM or SIGHUP, or when the reader of the output has gone, it
    /// does not return: the job cleans up, and the process ends by that signal, as a shell expects.
    pub fn run(&self, job: &Job, control: &Control) -> Result<()> {
        self.attend(control, |run| run(job))
    }

    /// The same, for `work` that prepares one job, passes it to the [`Runner`] and cleans up.
    pub fn attend(
        &self,
        control: &Control,
        work: impl FnOnce(Runner<'_>) -> Result<()>,
    ) -> Result<()> {
        if let Some(report) = &self.report {
            report.check()?;
            console::start_transcript();
        }
        let progress = Arc::new(OnceLock::new());
        let may_stall = Arc::new(AtomicBool::new(false));
        let received = attend_to_signals(
            control.cancel.clone(),
            &progress,
            Arc::clone(&may_stall),
            self.console,
        )?;
        let report = Cell::new(None);
        let mut result = work(&|job| {
            may_stall.store(writes_in_place(job), Relaxed);
            let progress = progress.get_or_init(|| Progress::new(job, &control.counters));
            self.trace(job, control, progress, &report)
        });
        let broken_pipe = matches!(result, Err(Error::OutputClosed)).then_some(SIGPIPE);
        if let Some((file, report)) = self.report.as_ref().zip(report.take()) {
            match file.write(&report.close(&control.counters)) {
                Err(error) if result.is_err() => self.console.error(&error),
                written => result = result.and(written),
            }
        }
        if let Some(signal) = received.get().copied().or(broken_pipe) {
            emulate_default_handler(signal)?;
        }
        result
    }

    /// Runs `job`, and says where its time went if somebody wants to know.
    fn trace(
        &self,
        job: &Job,
        control: &Control,
        progress: &Progress,
        kept: &Cell<Option<JobReport>>,
    ) -> Result<()> {
        let job = &Job {
            resources: job.resources.settled(),
            ..job.clone()
        };
        allocator::fit(job);
        let is_traced = self.report.is_some() || self.console.is_verbose();
        if is_traced {
            control.counters.start_trace();
        }
        let mut throughput = Throughput::default();
        let result = self.watch(job, control, progress, &mut throughput);
        if is_traced {
            let report = JobReport::new(job, &control.counters, &result, throughput);
            if result.is_ok() {
                self.console.detail(report.time_spent());
            }
            kept.set(Some(report));
        }
        result
    }

    /// Runs `job`, with a thread to look at it only if somebody wants to know.
    fn watch(
        &self,
        job: &Job,
        control: &Control,
        progress: &Progress,
        throughput: &mut Throughput,
    ) -> Result<()> {
        let is_shown = self.console.has_audience() && !progress::would_mingle(job);
        let is_logged = self.logs_percentages && !is_shown;
        let mut logged = String::new();
        let mut log = |percentages: String| {
            if percentages != logged {
                self.console.note(&percentages);
                logged = percentages;
            }
        };
        let (running, ended) = mpsc::channel::<()>();
        let result = thread::scope(|scope| {
            let (throughput, log) = (&mut *throughput, &mut log);
            let look = move || {
                let mut due = progress::FIRST_SHOWN;
                while ended.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) {
                    let elapsed = progress.elapsed();
                    throughput.offer(elapsed, &control.counters);
                    if is_shown && elapsed >= due {
                        console::show_progress(&progress.line());
                        due = elapsed + progress::INTERVAL;
                    } else if is_logged && elapsed >= due {
                        log(progress.percentages());
                        due = elapsed + progress::LOG_INTERVAL;
                    }
                }
                if is_shown {
                    console::show_progress("");
                }
            };
            if is_shown || is_logged || self.report.is_some() {
                let builder = thread::Builder::new().name("progress".into());
                builder.spawn_scoped(scope, look)?;
            }
            let _running = running;
            job.run(control)
        });
        if is_logged && result.is_ok() {
            log(progress::percentages(
                100,
                job.reduce.as_ref().map_or(0, |_| 100),
            ));
        }
        throughput.push(progress.elapsed(), &control.counters);
        result
    }
}

/// Keeps SIGUSR1 from ending the process while it has no job to tell of.
pub fn survive_status_requests() {
    let _ = signal_hook::flag::register(SIGUSR1, Arc::default());
}

/// Returns where the signal that stopped the job will be noted.
fn attend_to_signals(
    cancel: Cancel,
    progress: &Arc<OnceLock<Progress>>,
    may_stall: Arc<AtomicBool>,
    console: Console,
) -> Result<Arc<OnceLock<i32>>> {
    // With SIGXFSZ caught, a write past `ulimit -f` is an ordinary error.
    let wanted = [SIGINT, SIGTERM, SIGHUP, SIGXFSZ, SIGUSR1]
        .into_iter()
        .filter(|signal| !is_ignored(*signal));
    let mut signals = Signals::new(wanted)?;
    let received = Arc::new(OnceLock::new());
    let (first, progress) = (Arc::clone(&received), Arc::clone(progress));
    let attend = move || {
        for signal in signals.forever().filter(|signal| *signal != SIGXFSZ) {
            if signal == SIGUSR1 {
                // Standard error may be stalled, and this thread must still hear Ctrl-C.
                let line = progress.get().map_or("preparing".into(), Progress::line);
                let _ = thread::Builder::new().spawn(move || console.answer(line));
                continue;
            }
            first.get_or_init(|| signal);
            cancel.cancel();
            pipemill_engine::storage::hurry();
            thread::sleep(STALL_TIME);
            if !may_stall.load(Relaxed) && !is_stderr_stalled() {
                thread::sleep(CLEAN_UP_TIME);
            }
            let _ = emulate_default_handler(signal);
        }
    };
    thread::Builder::new()
        .name("signals".into())
        .spawn(attend)?;
    Ok(received)
}

/// Whether the output is a pipe or the like, which can block and leaves no files to remove.
fn writes_in_place(job: &Job) -> bool {
    match &job.output.target {
        Target::Stdout => !job.per_file.as_ref().is_some_and(|it| it.target.is_files()),
        Target::File(path) => path.metadata().is_ok_and(|metadata| !metadata.is_file()),
        Target::Folder(_) => false,
    }
}

fn is_stderr_stalled() -> bool {
    let stderr = std::io::stderr();
    let at_once = Timespec::default();
    poll(&mut [PollFd::new(&stderr, PollFlags::OUT)], Some(&at_once)) == Ok(0)
}

/// Whether our parent, `nohup` say, wants `signal` ignored.
fn is_ignored(signal: i32) -> bool {
    // SAFETY: all zeros is a valid `sigaction`, and with no new action the call only fills it in.
    unsafe {
        let mut current: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut current) == 0
            && current.sa_sigaction == libc::SIG_IGN
    }
}

//! How far a running job has got, in one line.

use std::io::{self, IsTerminal};
use std::sync::Arc;
use std::time::{Duration, Instant};

use pipemill_engine::{Counter, Counters, Job, PerFileTarget, Target};
use rustix::fs::{FileType, fstat};

use crate::units::{format_rate, format_ratio, format_seconds, format_size};

/// A job that ends sooner needs no progress line.
pub const FIRST_SHOWN: Duration = Duration::from_millis(400);

pub const INTERVAL: Duration = Duration::from_millis(200);

pub const LOG_INTERVAL: Duration = Duration::from_secs(1);

pub struct Progress {
    counters: Arc<Counters>,
    started: Instant,
    first_phase: &'static str,
    /// Unknown where a pipe is read.
    input_bytes_total: Option<u64>,
    /// Whether output keeps pace with input, so that their ratio means something before the end.
    is_streamed: bool,
}

impl Progress {
    pub fn new(job: &Job, counters: &Arc<Counters>) -> Self {
        Self {
            counters: Arc::clone(counters),
            started: Instant::now(),
            first_phase: match job.output.encoding {
                _ if job.reduce.is_some() || !job.map.step.is_identity() => "mapping",
                Some(_) => "compressing",
                None if job.per_file.is_some() => "decoding",
                None => "copying",
            },
            input_bytes_total: job.inputs.iter().map(|it| it.size_bytes()).sum(),
            is_streamed: job.reduce.is_none(),
        }
    }

    pub fn elapsed(&self) -> Duration {
        self.started.elapsed()
    }

    /// How far each phase has got, in Hadoop's words.
    pub fn percentages(&self) -> String {
        let percent = |done: &Counter, total: u64| done.get().min(total) * 100 / total.max(1);
        let counters = &self.counters;
        match counters.reduce_phase.get() {
            Some(phase) => percentages(100, percent(&counters.reduced_bytes, phase.total_bytes)),
            None => percentages(
                percent(&counters.input_bytes, self.input_bytes_total.unwrap_or(0)),
                0,
            ),
        }
    }

    /// Such as "mapping 42%, 1.2 GB of 2.9 GB, 310.0 MB/s, 12.1:1, 5 s left, 1 failed".
    pub fn line(&self) -> String {
        let counters = &self.counters;
        let (phase, started, done, total) = match counters.reduce_phase.get() {
            Some(phase) => {
                let done = counters.reduced_bytes.get();
                ("reducing", phase.started, done, Some(phase.total_bytes))
            }
            None => {
                let done = counters.input_bytes.get();
                let total = self
                    .input_bytes_total
                    .map(|all| all - counters.skipped_bytes.get());
                (self.first_phase, self.started, done, total)
            }
        };
        let done = done.min(total.unwrap_or(u64::MAX));
        let rate = done as f64 / started.elapsed().as_secs_f64();
        let amount = match total.filter(|total| *total > 0) {
            Some(total) => {
                let percent = done * 100 / total;
                format!(
                    "{percent}%, {} of {}",
                    format_size(done),
                    format_size(total)
                )
            }
            None => format_size(done),
        };
        let ratio = format_ratio(done, counters.output_bytes.get()).filter(|_| self.is_streamed);
        let left = total.filter(|total| (1..*total).contains(&done));
        let left = left.map(|total| match (total - done) as f64 / rate {
            seconds @ ..59.0 => format!("{} s left", seconds.ceil()),
            seconds => format!("{} left", format_seconds(seconds)),
        });
        let failed = Some(counters.failed_attempts.get()).filter(|count| *count > 0);
        let failed = failed.map(|count| format!("{count} failed"));
        let parts = [Some(format_rate(rate)), ratio, left, failed];
        (parts.iter().flatten()).fold(format!("{phase} {amount}"), |line, it| line + ", " + it)
    }
}

pub fn percentages(map: u64, reduce: u64) -> String {
    format!("map {map}% reduce {reduce}%")
}

/// Whether the job prints text that is likely to reach the terminal, by itself or through a pager.
pub fn would_mingle(job: &Job) -> bool {
    let is_fifo = |mode| FileType::from_raw_mode(mode) == FileType::Fifo;
    let is_piped = fstat(io::stdout()).is_ok_and(|stat| is_fifo(stat.st_mode));
    let is_joined = job
        .per_file
        .as_ref()
        .is_none_or(|it| it.target == PerFileTarget::Joined || it.is_dry_run);
    let prints = is_joined && matches!(job.output.target, Target::Stdout);
    let is_typed = job.inputs.iter().any(|it| it.is_stdin()) && io::stdin().is_terminal();
    is_typed || prints && (io::stdout().is_terminal() || is_piped && job.output.encoding.is_none())
}

//! Timing commands, and describing the machine that they ran on.

use std::io::{self, Read, Seek};
use std::process::{Command, Stdio};
use std::time::Instant;
use std::{fmt, fs};

use pipemill_engine::Resources;
use serde::Serialize;
use wait4::{ResUse, Wait4};

/// One run of a command, with the descendants that it waited for.
#[derive(Clone, Copy, Debug)]
pub struct Timing {
    pub seconds: f64,
    pub cpu_seconds: f64,
    /// The resident size of the largest process. Linux starts a child's at its parent's, so this
    /// is only telling where the parent stays small.
    pub peak_bytes: u64,
}

/// Runs `command` to its end. If it fails, the error holds the end of its standard error.
pub fn time(command: &mut Command) -> io::Result<Timing> {
    let mut stderr = tempfile::tempfile()?;
    command.stderr(stderr.try_clone()?);
    let started = Instant::now();
    let ResUse { status, rusage } = command.spawn()?.wait4()?;
    if status.success() {
        return Ok(Timing {
            seconds: started.elapsed().as_secs_f64(),
            cpu_seconds: (rusage.utime + rusage.stime).as_secs_f64(),
            peak_bytes: rusage.maxrss,
        });
    }
    let (mut tail, length) = (Vec::new(), stderr.metadata()?.len());
    stderr.seek(io::SeekFrom::Start(length.saturating_sub(2048)))?;
    stderr.read_to_end(&mut tail)?;
    let tail = String::from_utf8_lossy(tail.trim_ascii_end());
    Err(io::Error::other(format!("{status}\n{tail}")))
}

/// The middle one of some values, or the mean of the middle two.
pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values: Vec<f64> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    (values[(values.len() - 1) / 2] + values[values.len() / 2]) / 2.0
}

/// The first version number that `command` prints, or `None` if it cannot be run.
pub fn version(command: &mut Command) -> Option<String> {
    let output = command.stdin(Stdio::null()).output().ok()?;
    let text = [output.stdout, output.stderr].join(&b'\n');
    let text = String::from_utf8_lossy(&text);
    let mut numbers = text.split(|it: char| !it.is_ascii_digit() && it != '.');
    let number = numbers.find(|word| word.len() >= 3 && !word.ends_with('.'));
    (output.status.success()).then(|| number.unwrap_or("?").to_owned())
}

/// What figures were measured on.
#[derive(Debug, Serialize)]
pub struct Machine {
    pub cpu: String,
    /// Those that affinity and cgroup allow.
    pub cores: usize,
    pub kernel: String,
}

impl Machine {
    pub fn this() -> Self {
        let info = fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
        let model = info
            .lines()
            .find_map(|line| line.strip_prefix("model name")?.split_once(": "));
        let kernel = fs::read_to_string("/proc/sys/kernel/osrelease").unwrap_or_default();
        Self {
            cpu: model.map_or(std::env::consts::ARCH, |it| it.1).to_owned(),
            cores: Resources::default().jobs(),
            kernel: kernel.trim().to_owned(),
        }
    }
}

impl fmt::Display for Machine {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cores = crate::units::format_count(self.cores as u64, "core");
        write!(formatter, "{}, {cores}, Linux {}", self.cpu, self.kernel)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sh(script: &str) -> Command {
        let mut command = Command::new("sh");
        command.args(["-c", script]);
        command
    }

    #[test]
    fn a_timing_covers_descendants_and_a_failure_quotes_stderr() {
        let timing = time(&mut sh("dd if=/dev/zero of=/dev/null bs=90M count=1; :")).unwrap();
        assert!(timing.peak_bytes > 90 << 20 && timing.cpu_seconds > 0.0);
        let error = time(&mut sh("echo no luck >&2; exit 3")).unwrap_err();
        assert_eq!(error.to_string(), "exit status: 3\nno luck");
    }

    #[test]
    fn versions_are_picked_out_of_banners() {
        let banner = "echo 'bzip2, a block-sorting file compressor.  Version 1.0.8, 13-Jul' >&2";
        assert_eq!(version(&mut sh(banner)).unwrap(), "1.0.8");
        assert_eq!(version(&mut sh("exit 127")), None);
    }
}

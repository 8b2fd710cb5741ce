//! What a job may use.

mod budget;

use std::fs;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use rustix::process::{Resource, getrlimit};

pub(crate) use budget::{Budget, CutRule};

use crate::error::{Error, Result};

const MIB: u64 = 1 << 20;

/// The least memory that a job can be given.
pub const MEMORY_BYTES_MIN: u64 = 32 * MIB;

/// The most workers that a job can be given.
pub const JOBS_MAX: usize = 4096;

/// How files are read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ReaderKind {
    /// io_uring, or `pread` where the kernel refuses a ring.
    #[default]
    Auto,
    /// io_uring, or an error.
    Uring,
    /// `pread`.
    Pread,
}

impl std::str::FromStr for ReaderKind {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        match name {
            "auto" => Ok(Self::Auto),
            "uring" => Ok(Self::Uring),
            "pread" => Ok(Self::Pread),
            _ => Err("expected auto, uring or pread"),
        }
    }
}

/// What a job may use. Anything left out is chosen to suit the machine.
#[derive(Clone, Debug, Default)]
pub struct Resources {
    /// How many programs, and how many blocks, are worked on at once. By default, the CPUs that
    /// affinity and cgroup allow.
    pub jobs: Option<usize>,
    /// The job's own memory, not its children's. By default, a third of the lowest of RAM, the
    /// cgroup's limit and the process's own.
    pub memory_bytes: Option<u64>,
    /// Where data waits that outgrows memory. By default `$TMPDIR`, or else `/var/tmp`, which
    /// unlike `/tmp` is on disk.
    pub tmp_dir: Option<PathBuf>,
    /// How files are read.
    pub reader: ReaderKind,
}

impl Resources {
    /// The number of workers in force.
    pub fn jobs(&self) -> usize {
        let cpu_count = || std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
        self.jobs.unwrap_or_else(cpu_count)
    }

    /// The memory limit in force.
    pub fn memory_bytes(&self) -> u64 {
        let share = || (machine_memory_bytes() / 3).max(MEMORY_BYTES_MIN);
        self.memory_bytes.unwrap_or_else(share)
    }

    /// The same, with the machine asked now for what is left out, and not again.
    pub fn settled(&self) -> Self {
        Self {
            jobs: Some(self.jobs()),
            memory_bytes: Some(self.memory_bytes()),
            ..self.clone()
        }
    }

    /// Whether a limit, with its slack of a quarter, allows one lane that needs `lane_bytes`.
    pub fn affords(memory_bytes: u64, lane_bytes: u64) -> bool {
        lane_bytes <= memory_bytes.saturating_add(memory_bytes / 4)
    }

    /// The temporary folder in force.
    pub fn tmp_dir(&self) -> PathBuf {
        let chosen = || std::env::var_os("TMPDIR").filter(|dir| !dir.is_empty());
        let default = || chosen().map_or_else(|| "/var/tmp".into(), PathBuf::from);
        self.tmp_dir.clone().unwrap_or_else(default)
    }

    pub(crate) fn validate(&self) -> Result<()> {
        let problem = if self
            .jobs
            .is_some_and(|jobs| !(1..=JOBS_MAX).contains(&jobs))
        {
            format!("the number of jobs must be from 1 to {JOBS_MAX}")
        } else if self
            .memory_bytes
            .is_some_and(|bytes| bytes < MEMORY_BYTES_MIN)
        {
            format!("memory must be at least {}M", MEMORY_BYTES_MIN / MIB)
        } else if let Some(dir) = self.tmp_dir.as_ref().filter(|dir| !dir.is_dir()) {
            format!("the temporary folder {} is not a folder", dir.display())
        } else {
            return Ok(());
        };
        Err(Error::Invalid(problem))
    }
}

/// The lowest of RAM, `ulimit -v` and `-d`, and the limits of our cgroup and its ancestors.
fn machine_memory_bytes() -> u64 {
    let info = rustix::system::sysinfo();
    let ram_bytes = info.totalram as u64 * u64::from(info.mem_unit);
    let groups = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    let limit_files =
        groups
            .lines()
            .filter_map(|line| match line.splitn(3, ':').collect::<Vec<_>>()[..] {
                [_, "", group] => Some(("/sys/fs/cgroup", group, "memory.max")),
                [_, "memory", group] => {
                    Some(("/sys/fs/cgroup/memory", group, "memory.limit_in_bytes"))
                }
                _ => None,
            });
    let limits = limit_files.flat_map(|(root, group, file)| {
        Path::new(group).ancestors().filter_map(move |group| {
            let limit = fs::read_to_string(format!("{root}{}/{file}", group.display())).ok()?;
            limit.trim().parse().ok()
        })
    });
    let own_limits = [Resource::As, Resource::Data].map(|resource| getrlimit(resource).current);
    (limits.chain(own_limits.into_iter().flatten())).fold(ram_bytes, u64::min)
}

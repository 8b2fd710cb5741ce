//! What a job may use, and how that is shared among its stages.

use std::fs;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use rustix::process::{Resource, getrlimit};

use crate::error::{Error, Result};
use crate::storage::Traffic;

const MIB: u64 = 1 << 20;

/// The least memory that a job can be given.
pub const MEMORY_BYTES_MIN: u64 = 32 * MIB;

/// The most workers that a job can be given.
pub const JOBS_MAX: usize = 4096;

/// The program itself, its stacks and the allocator's slack.
const BASE_BYTES: u64 = 11 * MIB;

/// A running task's buffers: one being fed, one being collected and one on its way to disk.
const SLOT_BYTES: u64 = 3 * MIB;

/// Output waiting for its turn gains nothing from more memory than a chunk or two for each slot.
const SPOOL_BYTES_PER_SLOT: u64 = 24 * MIB;

/// With less than this for each lane, a sort gains more from larger batches than from more lanes.
const SORT_LANE_BYTES: u64 = 10 * MIB;

/// Of that, the buffers that a lane reads into and writes runs from.
const SORT_BUFFER_BYTES: u64 = 2 * MIB;

/// Three pipes, their other ends while the child starts, an input and an output.
const FILES_PER_SLOT: u64 = 8;

/// Standard streams, rings, locks and temporary files.
const FILES_RESERVED: u64 = 40;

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

/// The part of a budget that decides where inputs are cut. A resumed job keeps its first one.
#[derive(Clone, Copy, Debug)]
pub(crate) struct CutRule {
    pub slot_count: u64,
    pub spool_bytes: u64,
}

/// One job's resources, shared out. Short of memory or descriptors, a job runs less wide.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Budget {
    /// The whole limit.
    pub memory_bytes: u64,
    /// Tasks that run at once.
    pub slot_count: usize,
    /// Blocks that are coded or sorted at once.
    pub lane_count: usize,
    /// How many files the tasks may have open among them.
    pub descriptor_count: usize,
    /// For data that waits for its turn.
    pub spool_bytes: u64,
    /// What is left for sorting.
    pub sort_bytes: u64,
    /// For requests to HDFS and S3.
    pub traffic_bytes: u64,
}

impl Budget {
    /// Shares out `resources`, given what one lane needs to encode and to decode, and whether the
    /// job `is_remote` at either end.
    pub fn new(
        resources: &Resources,
        encode_bytes: u64,
        decode_bytes: u64,
        is_remote: bool,
    ) -> Result<Self> {
        let (jobs, memory_bytes) = (resources.jobs(), resources.memory_bytes());
        if !Resources::affords(memory_bytes, encode_bytes) {
            return Err(Error::Invalid(format!(
                "this codec and level need {}M of memory, and the limit is {}M",
                encode_bytes.div_ceil(MIB),
                memory_bytes / MIB
            )));
        }
        let lane_bytes = encode_bytes + decode_bytes;
        let up_to_jobs = |count: u64| (count as usize).clamp(1, jobs);
        let usable_bytes = memory_bytes - BASE_BYTES;
        let traffic_bytes =
            is_remote.then(|| (usable_bytes / 3).min(jobs as u64 * Traffic::STREAM_BYTES));
        let usable_bytes = usable_bytes - traffic_bytes.unwrap_or(0);
        let slots_by_traffic =
            traffic_bytes.map_or(u64::MAX, |bytes| bytes / Traffic::REQUEST_BYTES);
        let file_limit = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
        let descriptor_count = file_limit.saturating_sub(FILES_RESERVED);
        let slots_by_files = descriptor_count / FILES_PER_SLOT;
        let slot_count = up_to_jobs(
            slots_by_files
                .min(slots_by_traffic)
                .min(usable_bytes / 4 / SLOT_BYTES),
        );
        let lane_count = up_to_jobs(usable_bytes * 5 / 8 / lane_bytes.max(1));
        let taken_bytes = slot_count as u64 * SLOT_BYTES + lane_count as u64 * lane_bytes;
        let spare_bytes = usable_bytes.saturating_sub(taken_bytes);
        let spool_bytes = (spare_bytes / 2).min(slot_count as u64 * SPOOL_BYTES_PER_SLOT);
        Ok(Self {
            memory_bytes,
            slot_count,
            lane_count,
            descriptor_count: descriptor_count as usize,
            spool_bytes,
            sort_bytes: spare_bytes - spool_bytes,
            traffic_bytes: traffic_bytes.unwrap_or(0),
        })
    }

    pub fn cut_rule(&self) -> CutRule {
        CutRule {
            slot_count: self.slot_count as u64,
            spool_bytes: self.spool_bytes,
        }
    }

    /// The same for a job that sorts, where map output does not wait for its turn.
    pub fn sorting(self) -> Self {
        let spare_bytes = self.spool_bytes + self.sort_bytes;
        let spool_bytes = self.spool_bytes.min(spare_bytes / 6);
        let left_bytes = spare_bytes - spool_bytes;
        let lane_count = self
            .lane_count
            .min((left_bytes / SORT_LANE_BYTES).max(2) as usize);
        let sort_bytes = left_bytes.saturating_sub(lane_count as u64 * SORT_BUFFER_BYTES);
        Self {
            lane_count,
            spool_bytes,
            sort_bytes,
            ..self
        }
    }
}

//! How a job's resources are shared among its stages.

use rustix::process::{Resource, getrlimit};

use super::{MIB, Resources};
use crate::error::{Error, Result};
use crate::storage::Traffic;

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

//! Where spools keep their bytes.
//!
//! All spools of a job share a few unnamed files, which are private and vanish however the job
//! ends. They are handed out in extents of one buffer, which are reused.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use pipemill_codecs::BUFFER_BYTES;

use crate::context::lock;
use crate::control::Counters;
use crate::error::Error;

/// The kernel lets one thread at a time write a file.
const FILE_COUNT: usize = 4;

/// The memory and the disk space of one job's spools.
pub(crate) struct SpoolSpace {
    free_bytes: AtomicU64,
    dir: PathBuf,
    disk: Mutex<Disk>,
    pub(super) counters: Arc<Counters>,
}

#[derive(Default)]
struct Disk {
    files: Vec<Arc<File>>,
    extent_count: usize,
    free_extents: Vec<(Arc<File>, u64)>,
}

impl SpoolSpace {
    pub fn new(memory_bytes: u64, dir: &Path, counters: &Arc<Counters>) -> Arc<Self> {
        Arc::new(Self {
            free_bytes: AtomicU64::new(memory_bytes),
            dir: dir.to_owned(),
            disk: Mutex::default(),
            counters: Arc::clone(counters),
        })
    }

    /// Whether `bytes` more would stay in memory just now.
    pub fn has_room(&self, bytes: usize) -> bool {
        self.free_bytes.load(Relaxed) >= bytes as u64
    }

    pub fn error(&self, source: io::Error) -> Error {
        let dir = self.dir.clone();
        Error::Spill { dir, source }
    }

    /// Takes `bytes` of the memory, if there is that much.
    pub(super) fn take_memory(&self, bytes: usize) -> bool {
        let take = |free: u64| free.checked_sub(bytes as u64);
        self.free_bytes.try_update(Relaxed, Relaxed, take).is_ok()
    }

    pub(super) fn release_memory(&self, bytes: usize) {
        self.free_bytes.fetch_add(bytes as u64, Relaxed);
    }

    pub(super) fn release_extent(&self, file: Arc<File>, offset: u64) {
        lock(&self.disk).free_extents.push((file, offset));
    }

    /// A file, and an offset in it with room for a buffer.
    pub(super) fn new_extent(&self) -> io::Result<(Arc<File>, u64)> {
        let mut disk = lock(&self.disk);
        if let Some(extent) = disk.free_extents.pop() {
            return Ok(extent);
        }
        if disk.files.len() < FILE_COUNT {
            let file = tempfile::tempfile_in(&self.dir)?;
            // With no name it is out of reach, so a file system without modes is no error.
            let _ = rustix::fs::fchmod(&file, 0o600.into());
            disk.files.push(file.into());
        }
        let file = Arc::clone(&disk.files[disk.extent_count % FILE_COUNT]);
        let offset = (disk.extent_count / FILE_COUNT) as u64 * BUFFER_BYTES as u64;
        disk.extent_count += 1;
        Ok((file, offset))
    }
}

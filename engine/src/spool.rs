//! Bytes that wait for their turn: in memory while the job's share lasts, then on disk.
//!
//! All spools of a job share a few unnamed files, which are private and vanish however the job
//! ends. They are handed out in extents of one buffer, which are reused.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use pipemill_codecs::{BUFFER_BYTES, Buffer, Bytes, Sink, Source};

use crate::context::lock;
use crate::control::Counters;
use crate::error::{Error, Result};
use crate::trace::Stage;

/// The kernel lets one thread at a time write a file.
const FILE_COUNT: usize = 4;

/// The memory and the disk space of one job's spools.
pub(crate) struct SpoolSpace {
    free_bytes: AtomicU64,
    dir: PathBuf,
    disk: Mutex<Disk>,
    counters: Arc<Counters>,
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

    fn new_extent(&self) -> io::Result<(Arc<File>, u64)> {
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

enum Stored {
    Memory(Bytes),
    Disk {
        file: Arc<File>,
        offset: u64,
        length: usize,
    },
}

impl Stored {
    fn len(&self) -> usize {
        match self {
            Self::Memory(piece) => piece.len(),
            Self::Disk { length, .. } => *length,
        }
    }
}

/// A stream that is written once and can then be read any number of times.
pub(crate) struct Spool {
    space: Arc<SpoolSpace>,
    /// Each with its offset in the stream.
    pieces: Vec<(u64, Stored)>,
    length_bytes: u64,
}

impl Spool {
    pub fn new(space: &Arc<SpoolSpace>) -> Self {
        Self {
            space: Arc::clone(space),
            pieces: Vec::new(),
            length_bytes: 0,
        }
    }

    pub fn space(&self) -> &SpoolSpace {
        &self.space
    }

    pub fn length_bytes(&self) -> u64 {
        self.length_bytes
    }

    /// Keeps `piece` if there is memory for it, and otherwise hands it back.
    pub fn try_keep(&mut self, piece: Bytes) -> Result<(), Bytes> {
        let length = piece.len() as u64;
        let take = |free: u64| free.checked_sub(length);
        if self
            .space
            .free_bytes
            .try_update(Relaxed, Relaxed, take)
            .is_err()
        {
            return Err(piece);
        }
        if length > 0 {
            self.pieces.push((self.length_bytes, Stored::Memory(piece)));
            self.length_bytes += length;
        }
        Ok(())
    }

    /// Keeps `piece`, on disk if need be.
    pub fn keep(&mut self, piece: Bytes) -> Result<()> {
        match self.try_keep(piece) {
            Ok(()) => Ok(()),
            Err(piece) => self.spill(&piece).map_err(|error| self.space.error(error)),
        }
    }

    fn spill(&mut self, mut bytes: &[u8]) -> io::Result<()> {
        let _timer = self.space.counters.time(Stage::Spill);
        self.space.counters.spilled_bytes.add(bytes.len() as u64);
        while !bytes.is_empty() {
            if let Some((
                _,
                Stored::Disk {
                    file,
                    offset,
                    length,
                },
            )) = self.pieces.last_mut()
                && *length < BUFFER_BYTES
            {
                let (now, later) = bytes.split_at(bytes.len().min(BUFFER_BYTES - *length));
                file.write_all_at(now, *offset + *length as u64)?;
                *length += now.len();
                self.length_bytes += now.len() as u64;
                bytes = later;
            } else {
                let (file, offset) = self.space.new_extent()?;
                self.pieces.push((
                    self.length_bytes,
                    Stored::Disk {
                        file,
                        offset,
                        length: 0,
                    },
                ));
            }
        }
        Ok(())
    }

    fn load(&self, stored: &Stored) -> Result<Bytes> {
        match stored {
            Stored::Memory(piece) => Ok(piece.clone()),
            Stored::Disk {
                file,
                offset,
                length,
            } => {
                let _timer = self.space.counters.time(Stage::Spill);
                let mut buffer = Buffer::new();
                buffer.resize(*length, 0);
                let read = file.read_exact_at(&mut buffer, *offset);
                read.map_err(|error| self.space.error(error))?;
                Ok(buffer.freeze())
            }
        }
    }

    /// Some of the content, which must not be none.
    pub fn read(&self, range: Range<u64>) -> Result<Bytes> {
        let first = self
            .pieces
            .partition_point(|(start, _)| *start <= range.start)
            - 1;
        let length = (range.end - range.start) as usize;
        let mut skipped = (range.start - self.pieces[first].0) as usize;
        if let (_, Stored::Memory(piece)) = &self.pieces[first]
            && skipped + length <= piece.len()
        {
            return Ok(piece.slice(skipped..skipped + length));
        }
        let _timer = self.space.counters.time(Stage::Spill);
        let mut bytes = vec![0; length];
        let mut unfilled = &mut bytes[..];
        for (_, stored) in self.pieces[first..]
            .iter()
            .take_while(|(start, _)| *start < range.end)
        {
            let part;
            (part, unfilled) = unfilled.split_at_mut(unfilled.len().min(stored.len() - skipped));
            match stored {
                Stored::Memory(piece) => part.copy_from_slice(&piece[skipped..][..part.len()]),
                Stored::Disk { file, offset, .. } => {
                    let read = file.read_exact_at(part, offset + skipped as u64);
                    read.map_err(|error| self.space.error(error))?;
                }
            }
            skipped = 0;
        }
        Ok(bytes.into())
    }

    /// The content, from its start.
    pub fn replay(self: &Arc<Self>) -> impl Source + use<> {
        self.replay_range(0..self.length_bytes)
    }

    /// Some of the content.
    pub fn replay_range(self: &Arc<Self>, range: Range<u64>) -> impl Source + use<> {
        Replay {
            spool: Arc::clone(self),
            unread: range,
        }
    }

    /// Gives `sink` the content, and keeps it.
    pub fn copy_into(&self, sink: &mut dyn Sink) -> Result<()> {
        self.pieces
            .iter()
            .try_for_each(|(_, stored)| Ok(sink.push(self.load(stored)?)?))
    }

    /// Moves the content into `sink`, giving each piece's space back as it goes.
    pub fn drain_into(&mut self, sink: &mut dyn Sink) -> Result<()> {
        self.pieces.reverse();
        while let Some((_, stored)) = self.pieces.pop() {
            let piece = self.load(&stored);
            self.release(stored);
            sink.push(piece?)?;
        }
        self.length_bytes = 0;
        Ok(())
    }

    fn release(&self, stored: Stored) {
        match stored {
            Stored::Memory(piece) => {
                self.space.free_bytes.fetch_add(piece.len() as u64, Relaxed);
            }
            Stored::Disk { file, offset, .. } => {
                lock(&self.space.disk).free_extents.push((file, offset))
            }
        }
    }
}

impl Drop for Spool {
    fn drop(&mut self) {
        for (_, stored) in std::mem::take(&mut self.pieces) {
            self.release(stored);
        }
    }
}

impl Sink for Spool {
    fn push(&mut self, piece: Bytes) -> io::Result<()> {
        Ok(self.keep(piece)?)
    }

    fn finish(&mut self) -> io::Result<()> {
        Ok(())
    }
}

struct Replay {
    spool: Arc<Spool>,
    unread: Range<u64>,
}

impl Source for Replay {
    fn pull(&mut self) -> io::Result<Option<Bytes>> {
        if self.unread.is_empty() {
            return Ok(None);
        }
        let (pieces, start) = (&self.spool.pieces, self.unread.start);
        let (offset, stored) = &pieces[pieces.partition_point(|(offset, _)| *offset <= start) - 1];
        self.unread.start = self.unread.end.min(offset + stored.len() as u64);
        Ok(Some(
            match self.unread.start - start == stored.len() as u64 {
                true => self.spool.load(stored)?,
                false => self.spool.read(start..self.unread.start)?,
            },
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn interleaved_spools_come_back_whole_and_return_their_space() {
        let dir = tempfile::tempdir().unwrap();
        let space = SpoolSpace::new(1_000_000, dir.path(), &Arc::default());
        let mut spools = [Spool::new(&space), Spool::new(&space)];
        let mut expected = [Vec::new(), Vec::new()];
        for round in 0..40 {
            let piece = vec![round as u8; round * 7919 % 400_000];
            expected[round % 2].extend(&piece);
            spools[round % 2].keep(piece.into()).unwrap();
        }
        assert!(space.counters.spilled_bytes.get() > 2 * BUFFER_BYTES as u64);

        let [mut drained, replayed] = spools;
        let mut found = [Vec::new(), Vec::new()];
        drained.drain_into(&mut found[0]).unwrap();
        pipemill_codecs::copy(&mut Arc::new(replayed).replay(), &mut found[1]).unwrap();
        assert!(found == expected);
        assert_eq!(space.free_bytes.load(Relaxed), 1_000_000);
        assert_eq!(dir.path().read_dir().unwrap().count(), 0);
    }
}

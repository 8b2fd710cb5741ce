//! Bytes that wait for their turn: in memory while the job's share lasts, then on disk.

mod space;

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use pipemill_codecs::{BUFFER_BYTES, Buffer, Bytes, Sink, Source};

pub(crate) use space::SpoolSpace;

use crate::error::Result;
use crate::trace::Stage;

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
        if !self.space.take_memory(piece.len()) {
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
            Stored::Memory(piece) => self.space.release_memory(piece.len()),
            Stored::Disk { file, offset, .. } => self.space.release_extent(file, offset),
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
        let mut expected = [Vec::<u8>::new(), Vec::new()];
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
        assert!(space.has_room(1_000_000) && !space.has_room(1_000_001));
        assert_eq!(dir.path().read_dir().unwrap().count(), 0);
    }
}

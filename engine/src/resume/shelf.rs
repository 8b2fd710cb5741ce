//! Finished work that waits, a file to a task. A file counts once the journal has its checksum.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;

use pipemill_codecs::{Bytes, Sink, Source};

use super::State;
use super::journal::{Record, Summing};
use crate::context::Context;
use crate::error::{Doing, Result};
use crate::gather::Position;
use crate::read::OpenFile;

/// What kind of work.
#[derive(Clone, Copy)]
pub enum Shelf {
    /// A task's output, for which the job's output is not ready.
    Chunks = 0,
    /// A map task's sorted runs.
    Runs = 1,
}

/// One task's file while it is written. Nothing needs no file.
pub struct Shelved<'a> {
    state: &'a State,
    shelf: Shelf,
    position: Position,
    file: Option<File>,
    summing: Summing,
}

impl State {
    pub(super) fn shelf_path(&self, shelf: Shelf, (unit, chunk): Position) -> PathBuf {
        let name = ["chunk", "runs"][shelf as usize];
        self.dir.join(format!("{name}-{unit}-{chunk}"))
    }

    /// Begins the file of the task at `position`.
    pub fn shelve(&self, shelf: Shelf, position: Position) -> Shelved<'_> {
        Shelved {
            state: self,
            shelf,
            position,
            file: None,
            summing: Summing::default(),
        }
    }

    /// Whether an earlier run left a whole file for `position`.
    pub(super) fn has_whole(&self, shelf: Shelf, position: Position) -> bool {
        let Some(sum) = self.shelved.get(&(shelf as u8, position)).copied() else {
            return false;
        };
        let found = || Summing::default().read(File::open(self.shelf_path(shelf, position))?);
        sum.length_bytes == 0 || found().is_ok_and(|found| found == sum)
    }

    /// Frees the space of a chunk that is now in the output.
    pub(super) fn release(&self, position: Position) {
        // Most chunks have no file, and one that stays goes with the folder.
        let _ = fs::remove_file(self.shelf_path(Shelf::Chunks, position));
    }
}

impl Context {
    /// What an earlier run left for `position`, if that is whole.
    pub(crate) fn unshelve(
        &self,
        shelf: Shelf,
        position: Position,
    ) -> Result<Option<Box<dyn Source>>> {
        let Some(state) = self
            .state
            .as_ref()
            .filter(|state| state.has_whole(shelf, position))
        else {
            return Ok(None);
        };
        let length_bytes = state.shelved[&(shelf as u8, position)].length_bytes;
        if length_bytes == 0 {
            return Ok(Some(Box::new(Bytes::new())));
        }
        let path = state.shelf_path(shelf, position);
        let file = OpenFile::new(File::open(&path).doing("read", &path)?, &path, length_bytes);
        Ok(Some(Box::new(
            file.range(0..length_bytes).into_source(self).uncounted(),
        )))
    }
}

impl Sink for Shelved<'_> {
    fn push(&mut self, piece: Bytes) -> io::Result<()> {
        if piece.is_empty() {
            return Ok(());
        }
        let path = self.state.shelf_path(self.shelf, self.position);
        let file = self.file.take().map_or_else(|| File::create(&path), Ok);
        let file = self.file.insert(file.doing("create", &path)?);
        self.summing.add(&piece);
        Ok(file.write_all(&piece).doing("write", &path)?)
    }

    /// Makes the file count.
    fn finish(&mut self) -> io::Result<()> {
        let (shelf, position, sum) = (self.shelf as u8, self.position, self.summing.sum());
        Ok(self.state.journal.append(&Record::Shelved {
            shelf,
            position,
            sum,
        })?)
    }
}

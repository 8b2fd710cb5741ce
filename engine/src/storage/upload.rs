//! A new file on any store, which appears whole or not at all.

use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use pipemill_codecs::{Bytes, Sink};

use super::{Entry, Traffic, list_only, named, on_store, remove};
use crate::error::{Error, Result};
use crate::output::claim::{NEW_SUFFIX, SUFFIX, beside, folder_of};

/// The part of an [`Upload`] that differs by store. Dropping it takes back what it has written.
pub(super) trait Draft: Send {
    fn push(&mut self, piece: Bytes) -> io::Result<()>;

    /// Nothing more will be pushed. If `is_synced`, it must then survive a power cut.
    fn finish(&mut self, is_synced: bool) -> io::Result<()>;

    /// Lets go of any bytes that a finished draft still holds.
    fn park(&mut self) -> io::Result<()> {
        Ok(())
    }

    /// Gives a finished draft the times of `model`, where the store allows.
    fn take_times(&mut self, _model: &Entry) -> io::Result<()> {
        Ok(())
    }

    fn publish(self: Box<Self>, may_replace: bool) -> io::Result<()>;
}

/// A file being written. It has no name until it is published, and dropping it leaves nothing.
pub struct Upload {
    draft: Box<dyn Draft>,
    path: PathBuf,
    is_finished: bool,
    /// Whether finishing waits for the disk.
    pub(crate) is_synced: bool,
}

impl Upload {
    /// With a `model`, the file is no less private than that.
    pub(crate) fn new(path: &Path, model: Option<&Entry>, traffic: &Traffic) -> Result<Self> {
        Ok(Self {
            draft: on_store("create", path, |store| store.create(path, model, traffic))?,
            path: path.to_owned(),
            is_finished: false,
            is_synced: false,
        })
    }

    /// One that is finished already, as `file` on the same store. Publishing moves that.
    pub(crate) fn of_file(file: &Path, path: &Path) -> Self {
        Self {
            draft: Box::new(Move(file.to_owned(), path.to_owned())),
            path: path.to_owned(),
            is_finished: true,
            is_synced: false,
        }
    }

    /// Finishes it, and frees its memory while it waits to be published.
    pub(crate) fn park(&mut self) -> Result<()> {
        self.finish()?;
        named(self.draft.park(), "write", &self.path)
    }

    /// Finishes it, and gives it the times of `model` where the store allows.
    pub fn take_times(&mut self, model: &Entry) -> Result<()> {
        self.finish()?;
        named(self.draft.take_times(model), "write", &self.path)
    }

    /// Finishes it, and gives it its name.
    pub fn publish(mut self, may_replace: bool) -> Result<()> {
        self.finish()?;
        match self.draft.publish(may_replace) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                Err(Error::OutputExists(self.path))
            }
            published => named(published, "create", &self.path),
        }
    }
}

impl Sink for Upload {
    fn push(&mut self, piece: Bytes) -> io::Result<()> {
        Ok(named(self.draft.push(piece), "write", &self.path)?)
    }

    fn finish(&mut self) -> io::Result<()> {
        if !self.is_finished {
            named(self.draft.finish(self.is_synced), "write", &self.path)?;
            self.is_finished = true;
        }
        Ok(())
    }
}

/// A file, and the name that it is to get.
struct Move(PathBuf, PathBuf);

impl Draft for Move {
    fn push(&mut self, _: Bytes) -> io::Result<()> {
        Err(ErrorKind::Unsupported.into())
    }

    fn finish(&mut self, _: bool) -> io::Result<()> {
        Ok(())
    }

    fn publish(self: Box<Self>, may_replace: bool) -> io::Result<()> {
        if may_replace && super::status(&self.1)?.is_some() {
            remove(&self.1, false)?;
        }
        Ok(super::rename(&self.0, &self.1)?)
    }
}

/// The digits that tell one writer's hidden name from another's.
const MARK_DIGITS: usize = 8;

/// A hidden name beside `target` that no other job uses: HDFS has no locks that end with a process.
pub(crate) fn unique_beside(target: &Path, suffix: &str) -> PathBuf {
    beside(
        target,
        &format!(".{:0MARK_DIGITS$x}{suffix}", fastrand::u32(..)),
    )
}

/// A hidden name beside `target` to build a folder under, which walks pass over.
pub fn staging_name(target: &Path) -> PathBuf {
    unique_beside(target, NEW_SUFFIX)
}

/// Removes what killed jobs left beside `target`, now that it is published. A job that is still
/// writing there fails, and publishes nothing. What cannot be removed is left for the next.
pub(crate) fn sweep_beside(target: &Path) {
    let start = beside(target, ".");
    let start = start.file_name().unwrap_or_default().as_bytes();
    let leftovers = list_only(folder_of(target), &|name| {
        let rest = name.as_bytes().strip_prefix(start);
        let suffix = rest.and_then(|rest| rest.get(MARK_DIGITS..));
        [SUFFIX, NEW_SUFFIX]
            .iter()
            .any(|it| Some(it.as_bytes()) == suffix)
    });
    for leftover in leftovers.into_iter().flatten() {
        let _ = remove(&leftover.path, true);
    }
}

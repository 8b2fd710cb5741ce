//! What a job reads. Inputs are listed once, and [`Input::open`] is the only way to their bytes.

mod content;
mod decoding;
mod list;

use std::fs::{File, Metadata};
use std::io::{self, Seek, SeekFrom};
use std::os::fd::AsFd;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

pub use content::{Content, Flaw};
pub(crate) use content::{Peeked, Stored};
pub use decoding::Decoding;
pub(crate) use decoding::split_suffix;
pub(crate) use list::expand_glob;
pub use list::{Listing, list};

use crate::error::{Doing, Error, Result};
use crate::read::OpenFile;
use crate::storage::{self, Entry, FileId, Kind, RemoteFile};

/// One file or pipe, as it was when listed.
#[derive(Clone, Debug)]
pub struct Input {
    /// Its name as the user would give it.
    pub path: PathBuf,
    /// How it is decoded.
    pub decoding: Decoding,
    /// Its path from the folder that was named, if a [`Selection`](crate::Selection) found it there.
    pub found_as: Option<PathBuf>,
    /// Whether it has other hard links, and so may not be removed.
    pub(crate) is_shared: bool,
    pub(crate) id: FileId,
    /// When its content, and when anything about it, last changed.
    pub(crate) modified_ns: i128,
    pub(crate) changed_ns: i128,
    size_bytes: Option<u64>,
    stdin: Option<Arc<File>>,
    remote: Option<Arc<Entry>>,
}

impl Input {
    /// The file, FIFO or device at `path`, through any link. It may be on any [store](storage).
    pub fn at(path: impl Into<PathBuf>) -> Result<Self> {
        match storage::existing(&path.into())? {
            entry if entry.kind == Kind::Folder => Err(Error::input(&entry.path, "is a folder")),
            entry => Ok(Self::of(entry)),
        }
    }

    /// The file that a store has described.
    pub fn of(entry: Entry) -> Self {
        if let Some(metadata) = entry.local().cloned() {
            return Self::listed(entry.path, &metadata);
        }
        let modified = entry.modified.duration_since(SystemTime::UNIX_EPOCH);
        // S3's times are whole seconds, and its tags tell versions apart.
        let tag = entry
            .tag()
            .map_or(0, |tag| crc_fast::crc32_iscsi(tag.as_bytes()));
        let modified_ns = modified.unwrap_or_default().as_nanos() as i128 + i128::from(tag);
        Self {
            path: entry.path.clone(),
            decoding: Decoding::default(),
            found_as: None,
            is_shared: false,
            id: entry.id,
            modified_ns,
            changed_ns: modified_ns,
            size_bytes: Some(entry.size_bytes),
            stdin: None,
            remote: Some(entry.into()),
        }
    }

    /// The file at `path`, whose `metadata` the caller already has.
    pub fn listed(path: PathBuf, metadata: &Metadata) -> Self {
        // Files in /proc claim to be empty, and those in /sys to fill a page.
        let is_virtual = || {
            let kinds = [libc::PROC_SUPER_MAGIC, libc::SYSFS_MAGIC].map(|kind| kind as u32);
            rustix::fs::statfs(&path).is_ok_and(|fs| kinds.contains(&(fs.f_type as u32)))
        };
        let nanoseconds =
            |whole: i64, part: i64| i128::from(whole) * 1_000_000_000 + i128::from(part);
        let has_size = metadata.is_file() && (metadata.blocks() > 0 || !is_virtual());
        Self {
            decoding: Decoding::default(),
            found_as: None,
            is_shared: false,
            id: metadata.into(),
            modified_ns: nanoseconds(metadata.mtime(), metadata.mtime_nsec()),
            changed_ns: nanoseconds(metadata.ctime(), metadata.ctime_nsec()),
            size_bytes: has_size.then_some(metadata.len()),
            stdin: None,
            remote: None,
            path,
        }
    }

    /// Standard input. If that is a whole file, it is read as one.
    pub fn stdin() -> Result<Self> {
        let path = Path::new("standard input");
        let describe = || {
            let mut file = File::from(io::stdin().as_fd().try_clone_to_owned()?);
            let metadata = file.metadata()?;
            let is_whole = metadata.is_file() && metadata.len() > 0 && file.stream_position()? == 0;
            if is_whole {
                // Whoever shares the descriptor expects what we read to be consumed.
                file.seek(SeekFrom::Start(metadata.len()))?;
            }
            io::Result::Ok(Self {
                size_bytes: is_whole.then_some(metadata.len()),
                stdin: Some(file.into()),
                ..Self::listed(path.to_owned(), &metadata)
            })
        };
        describe().doing("read", path)
    }

    /// The same input, decoded as given.
    pub fn with_decoding(self, decoding: Decoding) -> Self {
        Self { decoding, ..self }
    }

    /// Its stored size when listed, which is as far as it is read. A pipe has none.
    pub fn size_bytes(&self) -> Option<u64> {
        self.size_bytes
    }

    /// Whether this is standard input, whose path is only a description.
    pub fn is_stdin(&self) -> bool {
        self.stdin.is_some()
    }

    /// What its store said of it, unless it is local.
    pub fn remote(&self) -> Option<&Entry> {
        self.remote.as_deref()
    }

    /// Opens a regular file for reading at any offset.
    pub fn open_file(&self) -> Result<OpenFile> {
        if let Some(entry) = &self.remote {
            return RemoteFile::open(entry).map(OpenFile::remote);
        }
        let size_bytes = self.size_bytes;
        let size_bytes =
            size_bytes.ok_or_else(|| Error::input(&self.path, "is not a regular file"))?;
        Ok(OpenFile::new(
            self.open_descriptor()?,
            &self.path,
            size_bytes,
        ))
    }

    /// Opens a regular file to be read as far as it goes now, and describes it.
    pub(crate) fn open_file_as_it_is(&self) -> Result<(OpenFile, Entry)> {
        if let Some(entry) = self.remote() {
            return Ok((self.open_file()?, entry.clone()));
        }
        if self.size_bytes.is_none() || self.is_stdin() {
            return Err(Error::input(
                &self.path,
                "is not a regular file; -c reads it",
            ));
        }
        let file = self.open_descriptor()?;
        let metadata = file.metadata().doing("open", &self.path)?;
        let file = OpenFile::new(file, &self.path, metadata.len());
        Ok((file, Entry::of_local(self.path.clone(), metadata)))
    }

    /// Whether its name no longer leads to the file that was listed, as after a log's rotation.
    pub(crate) fn has_left_its_name(&self) -> bool {
        let is_other = |now: Option<Entry>| now.is_none_or(|now| now.id != self.id);
        !self.is_stdin() && storage::status(&self.path).is_ok_and(is_other)
    }

    fn open_descriptor(&self) -> Result<File> {
        if let Some(stdin) = &self.stdin {
            return stdin.try_clone().doing("read", &self.path);
        }
        // A FIFO with no writer yet must be waited for in `poll`, where the job can be stopped.
        let flags = if self.size_bytes.is_none() {
            libc::O_NONBLOCK
        } else {
            0
        };
        let file = File::options()
            .read(true)
            .custom_flags(flags)
            .open(&self.path);
        let file = file.doing("open", &self.path)?;
        let metadata = file.metadata().doing("open", &self.path)?;
        if self.size_bytes.is_some() && FileId::from(&metadata) != self.id {
            return Err(Error::input(
                &self.path,
                "the file was replaced after it was listed",
            ));
        }
        Ok(file)
    }
}

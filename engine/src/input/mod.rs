//! What a job reads. Inputs are listed once, and [`Input::open`] is the only way to their bytes.

mod content;
mod decoding;
mod list;
pub(crate) mod walk;

use std::fs::{File, Metadata};
use std::io::{self, Seek, SeekFrom};
use std::os::fd::AsFd;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use content::{Content, Flaw};
pub(crate) use content::{Peeked, Stored};
pub use decoding::Decoding;
pub(crate) use decoding::split_suffix;
pub(crate) use list::expand_glob;
pub use list::{Listing, list};

use crate::error::{Doing, Error, Result};
use crate::read::OpenFile;

/// What makes two names the same file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct FileId {
    device: u64,
    inode: u64,
}

impl From<&Metadata> for FileId {
    fn from(metadata: &Metadata) -> Self {
        Self {
            device: metadata.dev(),
            inode: metadata.ino(),
        }
    }
}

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
}

impl Input {
    /// The file, FIFO or device at `path`, through any link.
    pub fn at(path: impl Into<PathBuf>) -> Result<Self> {
        let path = path.into();
        let metadata = path.metadata().doing("read", &path)?;
        if metadata.is_dir() {
            return Err(Error::input(&path, "is a folder"));
        }
        Ok(Self::listed(path, &metadata))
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

    /// Opens a regular file for reading at any offset.
    pub fn open_file(&self) -> Result<OpenFile> {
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
    pub(crate) fn open_file_as_it_is(&self) -> Result<(OpenFile, Metadata)> {
        if self.size_bytes.is_none() || self.is_stdin() {
            return Err(Error::input(
                &self.path,
                "is not a regular file; -c reads it",
            ));
        }
        let file = self.open_descriptor()?;
        let metadata = file.metadata().doing("open", &self.path)?;
        Ok((OpenFile::new(file, &self.path, metadata.len()), metadata))
    }

    /// Whether its name no longer leads to the file that was listed, as after a log's rotation.
    pub(crate) fn has_left_its_name(&self) -> bool {
        let is_other = |now: Metadata| FileId::from(&now) != self.id;
        let is_gone = |error: io::Error| error.kind() == io::ErrorKind::NotFound;
        !self.is_stdin() && self.path.metadata().map_or_else(is_gone, is_other)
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

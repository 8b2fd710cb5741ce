//! What a store says of one name.

use std::fs::Metadata;
use std::hash::{BuildHasher, Hash};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::SystemTime;

use crate::error::{Doing, Result};

/// What makes two names the same file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct FileId {
    device: u64,
    inode: u64,
}

impl FileId {
    /// Remote files have no numbers, so one is made of whatever tells them apart.
    pub(super) fn remote(identity: impl Hash) -> Self {
        Self {
            device: u64::MAX,
            inode: foldhash::quality::FixedState::default().hash_one(identity),
        }
    }
}

impl From<&Metadata> for FileId {
    fn from(metadata: &Metadata) -> Self {
        Self {
            device: metadata.dev(),
            inode: metadata.ino(),
        }
    }
}

/// What a name stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A regular file, or an object.
    File,
    /// A folder, or on S3 a prefix that objects share.
    Folder,
    /// A pipe, a device, a socket, or a link that was not followed.
    Other,
}

/// A file or folder, as it was when looked at.
#[derive(Clone, Debug)]
pub struct Entry {
    /// Its name as the user would give it.
    pub path: PathBuf,
    /// What it is.
    pub kind: Kind,
    /// Its length.
    pub size_bytes: u64,
    /// When it was last written. On HDFS, that is when it was last closed.
    pub modified: SystemTime,
    pub(crate) id: FileId,
    pub(super) detail: Detail,
}

#[derive(Clone, Debug)]
pub(super) enum Detail {
    Local(Metadata),
    Hdfs {
        mode: u32,
        accessed: SystemTime,
        owner: String,
        group: String,
        replication: u32,
        block_bytes: u64,
    },
    S3 {
        tag: Option<String>,
    },
}

impl Entry {
    /// The local file at `path`, whose `metadata` the caller already has.
    pub fn of_local(path: PathBuf, metadata: Metadata) -> Self {
        Self {
            path,
            kind: match metadata.file_type() {
                kind if kind.is_file() => Kind::File,
                kind if kind.is_dir() => Kind::Folder,
                _ => Kind::Other,
            },
            size_bytes: metadata.len(),
            modified: metadata.modified().unwrap_or(SystemTime::UNIX_EPOCH),
            id: (&metadata).into(),
            detail: Detail::Local(metadata),
        }
    }

    /// All that the system says of it, if it is local.
    pub fn local(&self) -> Option<&Metadata> {
        match &self.detail {
            Detail::Local(metadata) => Some(metadata),
            _ => None,
        }
    }

    /// Its permission bits, which S3 has not.
    pub fn mode(&self) -> Option<u32> {
        match &self.detail {
            Detail::Local(metadata) => Some(metadata.mode() & 0o7777),
            Detail::Hdfs { mode, .. } => Some(*mode),
            Detail::S3 { .. } => None,
        }
    }

    /// When it was last read, as far as its store keeps track. S3 does not.
    pub fn accessed(&self) -> SystemTime {
        match &self.detail {
            Detail::Local(metadata) => metadata.accessed().unwrap_or(self.modified),
            Detail::Hdfs { accessed, .. } => *accessed,
            Detail::S3 { .. } => self.modified,
        }
    }

    /// Its owner on HDFS.
    pub fn owner(&self) -> Option<&str> {
        match &self.detail {
            Detail::Hdfs { owner, .. } => Some(owner),
            _ => None,
        }
    }

    /// Its group on HDFS.
    pub fn group(&self) -> Option<&str> {
        match &self.detail {
            Detail::Hdfs { group, .. } => Some(group),
            _ => None,
        }
    }

    /// How many copies HDFS keeps of it.
    pub fn replication(&self) -> Option<u32> {
        match self.detail {
            Detail::Hdfs { replication, .. } => Some(replication),
            _ => None,
        }
    }

    /// The size of its blocks on HDFS.
    pub fn block_bytes(&self) -> Option<u64> {
        match self.detail {
            Detail::Hdfs { block_bytes, .. } => Some(block_bytes),
            _ => None,
        }
    }

    /// What S3 calls this version of its content.
    pub(crate) fn tag(&self) -> Option<&str> {
        match &self.detail {
            Detail::S3 { tag } => tag.as_deref(),
            _ => None,
        }
    }

    /// The mode for a copy on another store, where its group means nothing: the group's rights
    /// are cut to those that everyone has.
    pub(crate) fn mode_elsewhere(&self) -> Option<u32> {
        self.mode().map(crate::attributes::without_group_rights)
    }

    /// Whether `other` is the same file with the same content, as far as its store tells.
    pub(crate) fn is_same_version(&self, other: &Self) -> bool {
        let version = |it: &Self| (it.id, it.size_bytes, it.modified);
        version(self) == version(other) && self.tag() == other.tag()
    }

    /// Itself, or for a link that leads nowhere the reason.
    pub fn reachable(self) -> Result<Self> {
        if !self.local().is_some_and(Metadata::is_symlink) {
            return Ok(self);
        }
        let metadata = self.path.metadata().doing("read", &self.path)?;
        Ok(Self::of_local(self.path, metadata))
    }
}

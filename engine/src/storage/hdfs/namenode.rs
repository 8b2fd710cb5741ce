//! What a NameNode can do and other stores cannot.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use hdfs_native::acl::FsAction;
use hdfs_native::{Client, HdfsError};

use super::error::Answer;
use super::{Hdfs, key_of};
use crate::error::Result;
use crate::storage::traffic::wait;
use crate::storage::{connect, is_remote, named};

/// One path on HDFS, for the requests that only HDFS takes.
pub struct OnHdfs {
    store: Arc<Hdfs>,
    path: PathBuf,
    key: String,
}

/// The totals of the files under a path.
#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    /// Their lengths.
    pub size_bytes: u64,
    /// The same, with every replica.
    pub stored_bytes: u64,
    /// How many there are.
    pub file_count: u64,
}

/// What came of [`OnHdfs::trash`].
#[derive(Debug)]
pub enum Trashed {
    /// It has moved to this path from the root.
    To(PathBuf),
    /// It was in the trash, and has not moved.
    Already,
    /// The NameNode's own settings enable no trash.
    NotEnabled,
}

impl OnHdfs {
    /// `None` if `path` is on another store.
    pub fn at(path: &Path) -> Result<Option<Self>> {
        let store = is_remote(path)
            .then(|| connect::store_of(path))
            .transpose()?;
        let Some(store) = store.and_then(|store| store.into_hdfs()) else {
            return Ok(None);
        };
        Ok(Some(Self {
            store,
            path: path.to_owned(),
            key: named(key_of(path), "use", path)?,
        }))
    }

    fn client(&self) -> &Client {
        &self.store.client
    }

    fn ask<T>(&self, action: &'static str, request: impl Answer<T>) -> Result<T> {
        named(wait(request.answer()), action, &self.path)
    }

    /// Counted by the NameNode, in one request.
    pub fn usage(&self) -> Result<Usage> {
        let summary = self.ask("measure", self.client().get_content_summary(&self.key))?;
        Ok(Usage {
            size_bytes: summary.length,
            stored_bytes: summary.space_consumed,
            file_count: summary.file_count,
        })
    }

    /// Whether we may write it, or with `false` read it.
    pub fn permits(&self, is_writing: bool) -> Result<bool> {
        let action = if is_writing {
            FsAction::Write
        } else {
            FsAction::Read
        };
        let answer = match wait(self.client().check_access(&self.key, action).answer()) {
            Err(error) if error.kind() == ErrorKind::PermissionDenied => Ok(false),
            answer => answer.map(|()| true),
        };
        named(answer, "check", &self.path)
    }

    /// Moves it to the user's trash, if the NameNode has one.
    pub fn trash(&self) -> Result<Trashed> {
        self.ask("trash", async {
            match self.client().trash(&self.key).await {
                Err(HdfsError::TrashNotEnabled) => Ok(Trashed::NotEnabled),
                moved => Ok(moved?.map_or(Trashed::Already, |key| Trashed::To(key.into()))),
            }
        })
    }

    /// Makes it a folder. That and any new parents have `mode`, less the umask.
    pub fn create_folder(&self, mode: u32) -> Result<()> {
        self.ask("create", self.client().mkdirs(&self.key, mode, true))
    }

    /// Sets its permission bits.
    pub fn set_mode(&self, mode: u32) -> Result<()> {
        self.ask(
            "set the mode of",
            self.client().set_permission(&self.key, mode),
        )
    }

    /// Only the superuser may name another owner.
    pub fn set_owner(&self, owner: &str, group: &str) -> Result<()> {
        let request = self.client().set_owner(&self.key, Some(owner), Some(group));
        self.ask("set the owner of", request)
    }

    /// To the millisecond.
    pub fn set_times(&self, modified: SystemTime, accessed: SystemTime) -> Result<()> {
        let age = |time: SystemTime| {
            time.duration_since(SystemTime::UNIX_EPOCH)
                .unwrap_or_default()
        };
        let [modified_ms, accessed_ms] = [modified, accessed].map(|it| age(it).as_millis() as u64);
        let request = self.client().set_times(&self.key, modified_ms, accessed_ms);
        self.ask("set the times of", request)
    }
}

//! HDFS, through hdfs-native.

mod error;
mod namenode;
mod read;
mod write;

use std::ffi::OsStr;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use hadoop_native::config::Configuration;
use hdfs_native::client::FileStatus;
use hdfs_native::{Client, ClientBuilder, HdfsError, WriteOptions};

use error::{Answer, plain};
pub use namenode::{OnHdfs, Trashed, Usage};

use super::entry::Detail;
use super::traffic::{Tidier, runtime, wait};
use super::uri::{Scheme, Uri};
use super::{Draft, Entry, FileId, Kind, Ranges, RemoteStore, Store, Traffic, connect};
use crate::output::claim::folder_of;

/// Hadoop's own, for a URI that names a host and no port.
const DEFAULT_PORT: u16 = 8020;

/// Hadoop's 15 attempts take three minutes, to give a standby time to take over. These are for a
/// NameNode that has none.
const LONE_ATTEMPTS: (&str, &str) = ("dfs.client.failover.max.attempts", "5");

pub struct Hdfs {
    client: Client,
    tidier: Tidier,
}

impl Hdfs {
    pub fn new(scheme: Scheme, authority: &str, settings: &Configuration) -> io::Result<Self> {
        let is_service = settings
            .get(&format!("dfs.ha.namenodes.{authority}"))
            .is_some();
        let url = match scheme {
            Scheme::ViewFs => format!("viewfs://{authority}"),
            _ if authority.contains(':') || is_service => format!("hdfs://{authority}"),
            _ => match connect::value(settings, &format!("dfs.namenode.rpc-address.{authority}")) {
                Some(address) => format!("hdfs://{address}"),
                None => format!("hdfs://{authority}:{DEFAULT_PORT}"),
            },
        };
        let attempts = (!is_service).then_some(LONE_ATTEMPTS);
        let builder = ClientBuilder::new()
            .with_url(url)
            .with_config(attempts.into_iter().chain(settings.iter()));
        let client = builder.with_io_runtime(runtime()?.handle().clone()).build();
        Ok(Self {
            client: client.map_err(plain)?,
            tidier: Tidier::default(),
        })
    }

    async fn look_up(&self, key: &str) -> io::Result<Option<FileStatus>> {
        match self.client.get_file_info(key).answer().await {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Err(error) if error.kind() == ErrorKind::NotADirectory => Ok(None),
            status => status.map(Some),
        }
    }

    /// Gives `key` the owner, mode and access control list of `model`, and `extra_mode` besides.
    /// Rights that would go to a different group are not granted.
    async fn copy_access(&self, model: &Entry, key: &str, extra_mode: u32) -> io::Result<()> {
        let client = &self.client;
        let mut mode = model.mode_elsewhere();
        // A list inherited from the folder would come into force with the mode. Lists may be off.
        let _ = client.remove_acl(key).answer().await;
        if let Detail::Hdfs { owner, group, .. } = &model.detail {
            let give = |owner| client.set_owner(key, owner, Some(group)).answer();
            let has_group = give(Some(owner)).await.is_ok() || give(None).await.is_ok();
            // With a list, the mode's group bits are the most that anyone on it has.
            let list = client.get_acl_status(&key_of(&model.path)?).answer().await;
            let has_list = match list {
                Ok(list) if list.entries.is_empty() => true,
                Ok(list) if has_group => client
                    .modify_acl_entries(key, list.entries)
                    .answer()
                    .await
                    .is_ok(),
                Ok(_) => false,
                Err(error) => error.to_string().contains("dfs.namenode.acls.enabled"),
            };
            mode = model.mode().filter(|_| has_group && has_list).or(mode);
        }
        match mode {
            Some(mode) => {
                client
                    .set_permission(key, mode & 0o1777 | extra_mode)
                    .answer()
                    .await
            }
            None => Ok(()),
        }
    }
}

fn key_of(path: &Path) -> io::Result<String> {
    Ok(format!("/{}", Uri::parse(path)?.key))
}

fn time_of(milliseconds: u64) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_millis(milliseconds)
}

fn entry(path: PathBuf, status: FileStatus) -> Entry {
    Entry {
        path,
        kind: if status.isdir {
            Kind::Folder
        } else {
            Kind::File
        },
        size_bytes: status.length as u64,
        modified: time_of(status.modification_time),
        // One cluster goes by many names, so its name is left out.
        id: FileId::remote((status.path, status.length, status.modification_time)),
        detail: Detail::Hdfs {
            mode: status.permission.into(),
            accessed: time_of(status.access_time),
            owner: status.owner,
            group: status.group,
            replication: status.replication.unwrap_or(0),
            block_bytes: status.blocksize.unwrap_or(0),
        },
    }
}

impl Store for Hdfs {
    fn status(&self, path: &Path) -> io::Result<Option<Entry>> {
        let status = wait(self.look_up(&key_of(path)?))?;
        Ok(status.map(|status| entry(path.to_owned(), status)))
    }

    fn list(&self, folder: &Path, wanted: &dyn Fn(&OsStr) -> bool) -> io::Result<Vec<Entry>> {
        let key = key_of(folder)?;
        let pages = self.client.list_status_iter(&key, false);
        let mut entries = Vec::new();
        while let Some(status) = wait(async { pages.next().await.transpose() }.answer())? {
            if status.path == key {
                return Err(io::Error::from_raw_os_error(libc::ENOTDIR));
            }
            let name = status.path.rsplit('/').next().unwrap_or_default();
            if wanted(name.as_ref()) {
                entries.push(entry(folder.join(name), status));
            }
        }
        Ok(entries)
    }

    fn create_folder(&self, folder: &Path, model: Option<&Entry>) -> io::Result<()> {
        let key = key_of(folder)?;
        wait(async {
            let Some(model) = model.filter(|model| model.mode().is_some()) else {
                return self.client.mkdirs(&key, 0o777, true).answer().await;
            };
            if self.look_up(&key).await?.is_some_and(|old| old.isdir) {
                return Ok(());
            }
            let parent = key_of(folder_of(folder))?;
            self.client.mkdirs(&parent, 0o777, true).answer().await?;
            self.client.mkdirs(&key, 0o700, false).answer().await?;
            self.copy_access(model, &key, 0o700).await
        })
    }

    fn remove(&self, path: &Path, is_recursive: bool) -> io::Result<()> {
        match wait(self.client.delete(&key_of(path)?, is_recursive).answer())? {
            true => Ok(()),
            false => Err(io::Error::from_raw_os_error(libc::ENOENT)),
        }
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        wait(
            self.client
                .rename(&key_of(from)?, &key_of(to)?, false)
                .answer(),
        )
    }

    fn create(
        self: Arc<Self>,
        path: &Path,
        model: Option<&Entry>,
        traffic: &Traffic,
    ) -> io::Result<Box<dyn Draft>> {
        Ok(Box::new(write::HiddenFile::new(
            self, path, model, traffic,
        )?))
    }
}

impl RemoteStore for Hdfs {
    fn into_hdfs(self: Arc<Self>) -> Option<Arc<Self>> {
        Some(self)
    }

    fn open(self: Arc<Self>, file: &Entry) -> io::Result<Arc<dyn Ranges>> {
        Ok(Arc::new(read::ListedFile::new(self, file)?))
    }

    fn discard(&self, folder: &Path) {
        self.tidier.tidy(async {
            self.client
                .delete(&key_of(folder)?, true)
                .answer()
                .await
                .map(drop)
        });
    }

    /// A file's time does not move while it is open. But the NameNode words its refusal to create
    /// a file that exists differently while someone holds the lease.
    fn has_writer(&self, path: &Path) -> io::Result<bool> {
        let key = key_of(path)?;
        wait(async {
            let create = self
                .client
                .create(&key, WriteOptions::default().create_parent(false));
            match async { Ok(create.await) }.answer().await? {
                Err(HdfsError::AlreadyExists(refusal)) => Ok(!refusal
                    .split("\n\tat ")
                    .next()
                    .is_some_and(|it| it.trim_end().ends_with("already exists"))),
                Err(HdfsError::RPCError(class, _))
                    if class.ends_with("RecoveryInProgressException") =>
                {
                    Ok(true)
                }
                Err(error) => Err(plain(error)),
                // It had gone, and the empty one is ours.
                Ok(_) => self
                    .client
                    .delete(&key, false)
                    .answer()
                    .await
                    .map(|_| false),
            }
        })
    }
}

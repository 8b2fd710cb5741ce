//! Owner, group and mode as Hadoop shows them on every store, and `-p`, which keeps them.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::path::Path;
use std::time::SystemTime;

use pipemill_engine::storage::{Entry, Kind, OnHdfs};
use pipemill_engine::{Error, Result};
use rustix::fs::{AtFlags, CWD, Timespec, Timestamps, utimensat};
use uzers::{Groups, Users, UsersCache};

use crate::streaming::hadoop_user_name;

thread_local! {
    static ACCOUNTS: UsersCache = UsersCache::new();
}

/// S3 has no modes, and Hadoop makes these up.
pub fn mode(entry: &Entry) -> u32 {
    let open = if entry.kind == Kind::Folder {
        0o777
    } else {
        0o666
    };
    entry.mode().unwrap_or(open) & 0o1777
}

/// The owner and the group. All of S3 belongs to whoever asks.
pub fn owners(entry: &Entry) -> [String; 2] {
    let Some(metadata) = entry.local() else {
        return [entry.owner(), entry.group()]
            .map(|it| it.map_or_else(hadoop_user_name, String::from));
    };
    let (uid, gid) = (metadata.uid(), metadata.gid());
    ACCOUNTS.with(|accounts| {
        let user = accounts
            .get_user_by_uid(uid)
            .map(|it| it.name().display().to_string());
        let group = accounts
            .get_group_by_gid(gid)
            .map(|it| it.name().display().to_string());
        [
            user.unwrap_or(uid.to_string()),
            group.unwrap_or(gid.to_string()),
        ]
    })
}

/// Which of a source's attributes its copy gets.
#[derive(Clone, Copy)]
pub struct Kept {
    pub times: bool,
    pub owner: bool,
    pub mode: bool,
}

impl Kept {
    pub fn is_any(self) -> bool {
        self.times || self.owner || self.mode
    }

    /// The owner comes last, since that may be refused, or end our right to change the rest.
    pub fn copy(self, source: &Entry, target: &Path) -> Result<()> {
        if self.mode {
            set_mode(target, mode(source))?;
        }
        if self.times {
            set_times(target, source.modified, source.accessed())?;
        }
        if self.owner {
            copy_owners(source, target)?;
        }
        Ok(())
    }
}

fn set_mode(path: &Path, mode: u32) -> Result<()> {
    match OnHdfs::at(path)? {
        Some(file) => file.set_mode(mode),
        None => fs::set_permissions(path, Permissions::from_mode(mode))
            .map_err(failure("set the mode of", path)),
    }
}

/// Not for S3.
pub fn set_times(path: &Path, modified: SystemTime, accessed: SystemTime) -> Result<()> {
    if let Some(file) = OnHdfs::at(path)? {
        return file.set_times(modified, accessed);
    }
    let times = Timestamps {
        last_access: timespec(accessed),
        last_modification: timespec(modified),
    };
    let result = utimensat(CWD, path, &times, AtFlags::empty()).map_err(io::Error::from);
    result.map_err(failure("set the times of", path))
}

fn copy_owners(source: &Entry, target: &Path) -> Result<()> {
    let [owner, group] = owners(source);
    if let Some(file) = OnHdfs::at(target)? {
        return file.set_owner(&owner, &group);
    }
    let by_name = |accounts: &UsersCache| {
        let (user, group) = (
            accounts.get_user_by_name(&owner)?,
            accounts.get_group_by_name(&group)?,
        );
        Some((user.uid(), group.gid()))
    };
    let numbers = source
        .local()
        .map(|metadata| (metadata.uid(), metadata.gid()));
    let result = match numbers.or_else(|| ACCOUNTS.with(by_name)) {
        Some((uid, gid)) => chown(target, Some(uid), Some(gid)),
        None => Err(io::Error::other(format!(
            "this machine does not know {owner}:{group}"
        ))),
    };
    result.map_err(failure("set the owner of", target))
}

/// For `map_err`, on a local file.
pub fn failure(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |source| Error::Io {
        action,
        path: path.to_owned(),
        source,
    }
}

fn timespec(time: SystemTime) -> Timespec {
    let age = time
        .duration_since(SystemTime::UNIX_EPOCH)
        .unwrap_or_default();
    age.try_into().unwrap_or_default()
}

//! Files and folders on any store: this machine's disks, HDFS and S3.
//!
//! A remote file is named by a path that holds its URI: `hdfs://host:port/a`, `hdfs:///a` on the
//! default file system, `s3://bucket/a` or `s3a://bucket/a`. Any other path is local. Nothing is
//! started, read or connected until the first remote path is used.

mod connect;
mod download;
mod entry;
mod glob;
mod hdfs;
mod local;
mod s3;
mod traffic;
mod upload;
mod uri;
mod walk;

use std::ffi::OsStr;
use std::io::{self, ErrorKind};
use std::path::Path;
use std::sync::Arc;

pub use connect::{configure, is_secret, property};
use download::Ranges;
pub(crate) use download::{Download, RemoteFile};
pub(crate) use entry::FileId;
pub use entry::{Entry, Kind};
pub(crate) use glob::{Component, matches};
pub use hdfs::{OnHdfs, Trashed, Usage};
pub(crate) use traffic::Traffic;
pub use traffic::hurry;
use upload::Draft;
pub use upload::{Upload, staging_name};
pub(crate) use upload::{sweep_beside, unique_beside};
pub use uri::{check_name, is_remote};
pub(crate) use uri::{normal, root_of};
pub use walk::{Links, files_under};
pub(crate) use walk::{describe, each, path_bytes};

use crate::control::Cancel;
use crate::error::{Doing, Error, Result};

/// What every store does. Paths are whole, as the user would give them.
trait Store: Send + Sync {
    fn status(&self, path: &Path) -> io::Result<Option<Entry>>;

    /// What is in `folder` under a `wanted` name, in any order.
    fn list(&self, folder: &Path, wanted: &dyn Fn(&OsStr) -> bool) -> io::Result<Vec<Entry>>;

    /// Creates `folder` and its parents, unless they exist. With a `model`, it is no less private.
    fn create_folder(&self, folder: &Path, model: Option<&Entry>) -> io::Result<()>;

    fn remove(&self, path: &Path, is_recursive: bool) -> io::Result<()>;

    /// Never replaces anything.
    fn rename(&self, from: &Path, to: &Path) -> io::Result<()>;

    /// With a `model`, the file is no less private than that.
    fn create(
        self: Arc<Self>,
        path: &Path,
        model: Option<&Entry>,
        traffic: &Traffic,
    ) -> io::Result<Box<dyn Draft>>;

    /// Whether folders are real: made before they are filled, and renamed in one step.
    fn has_folders(&self) -> bool {
        true
    }
}

/// What a store across a network does besides. Local files have faster ways, in `read`.
trait RemoteStore: Store {
    fn open(self: Arc<Self>, file: &Entry) -> io::Result<Arc<dyn Ranges>>;

    /// Whether anyone has the file open for writing.
    fn has_writer(&self, path: &Path) -> io::Result<bool>;

    /// Removes a failed job's hidden folder, if the store answers soon.
    fn discard(&self, _folder: &Path) {}

    fn into_hdfs(self: Arc<Self>) -> Option<Arc<hdfs::Hdfs>> {
        None
    }
}

/// Does `work` on the store of `path`, and names `action` and `path` if it fails.
fn on_store<T>(
    action: &'static str,
    path: &Path,
    work: impl FnOnce(Arc<dyn Store>) -> io::Result<T>,
) -> Result<T> {
    let store: Arc<dyn Store> = match is_remote(path) {
        true => connect::store_of(path)?,
        false => Arc::new(local::Local),
    };
    named(work(store), action, path)
}

/// As [`Doing::doing`], but an error that is already the engine's passes unchanged.
fn named<T>(result: io::Result<T>, action: &'static str, path: &Path) -> Result<T> {
    result.or_else(|error| match error.downcast::<Error>() {
        Ok(own) => Err(own),
        Err(error) => Err(error).doing(action, path),
    })
}

/// What is at `path`, through any link, if anything is. A link that leads nowhere is
/// [`Kind::Other`].
pub fn status(path: &Path) -> Result<Option<Entry>> {
    on_store("read", path, |store| store.status(path))
}

/// As [`status`], where it is an error that nothing is there.
pub fn existing(path: &Path) -> Result<Entry> {
    let missing = io::Error::from_raw_os_error(libc::ENOENT);
    status(path)?
        .ok_or(missing)
        .doing("read", path)?
        .reachable()
}

/// What is in `folder`, by name.
pub fn list(folder: &Path) -> Result<Vec<Entry>> {
    list_only(folder, &|_| true)
}

fn list_only(folder: &Path, wanted: &dyn Fn(&OsStr) -> bool) -> Result<Vec<Entry>> {
    let mut entries = on_store("read", folder, |store| store.list(folder, wanted))?;
    walk::sort(&mut entries);
    Ok(entries)
}

/// Creates `folder` and its parents, unless they exist.
pub fn create_folder(folder: &Path) -> Result<()> {
    create_folder_like(folder, None)
}

/// The same, and no less private than `model`.
pub fn create_folder_like(folder: &Path, model: Option<&Entry>) -> Result<()> {
    on_store("create", folder, |store| store.create_folder(folder, model))
}

/// Whether the store of `path` has real folders, which S3 has not.
pub fn has_folders(path: &Path) -> Result<bool> {
    on_store("use", path, |store| Ok(store.has_folders()))
}

/// Creates the folder that is to hold `path`, where the store needs one.
pub fn create_parents(path: &Path) -> Result<()> {
    match has_folders(path)? {
        true => create_folder(crate::output::claim::folder_of(path)),
        false => Ok(()),
    }
}

/// Removes a file, a link or an empty folder, or if `is_recursive` any folder.
pub fn remove(path: &Path, is_recursive: bool) -> Result<()> {
    on_store("remove", path, |store| store.remove(path, is_recursive))
}

/// Gives a file or folder a free name on the same store. S3 copies each object, and then
/// removes the originals.
pub fn rename(from: &Path, to: &Path) -> Result<()> {
    if !is_same_store(from, to)? {
        let cause = format!("is not on the same file system as {}", to.display());
        return Err(Error::input(from, cause));
    }
    on_store("move", from, |store| match store.rename(from, to) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {
            Err(Error::OutputExists(to.to_owned()).into())
        }
        renamed => renamed,
    })
}

/// Whether two paths are both local, or in one file system or bucket.
pub fn is_same_store(one: &Path, other: &Path) -> Result<bool> {
    Ok(match (is_remote(one), is_remote(other)) {
        (true, true) => Arc::ptr_eq(&connect::store_of(one)?, &connect::store_of(other)?),
        (one, other) => one == other,
    })
}

/// Starts the file `path`, in a folder that exists.
pub fn create(path: &Path, cancel: &Cancel) -> Result<Upload> {
    Upload::new(path, None, &Traffic::for_one_stream(cancel))
}

/// Whether anyone has the remote file at `path` open for writing.
pub(crate) fn has_writer(path: &Path) -> Result<bool> {
    named(connect::store_of(path)?.has_writer(path), "check", path)
}

/// Removes a failed job's hidden folder, or else leaves it to [`sweep_beside`].
pub(crate) fn discard(folder: &Path) {
    if let Ok(store) = connect::store_of(folder) {
        store.discard(folder);
    }
}

/// Whether `error` says that a store gives no answer, so that further requests would only wait.
pub fn is_unreachable(error: &Error) -> bool {
    matches!(error, Error::Io { source, .. } if source.kind() == ErrorKind::NotConnected)
}

fn unreachable(store: &str, cause: impl std::fmt::Display) -> io::Error {
    let message = format!("{store} cannot be reached: {cause}");
    io::Error::new(ErrorKind::NotConnected, message)
}

//! The files under a folder, in byte order of path.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Mutex;
use std::thread;

use walkdir::WalkDir;

use super::{Entry, Kind, is_remote, list};
use crate::context::lock;
use crate::error::{Doing, Error, Result};

/// How many questions a remote store is asked at once.
const ASKERS_MAX: usize = 16;

/// What a walk does about symbolic links.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Links {
    /// Each stands for what it leads to.
    Followed,
    /// Each is an entry of [`Kind::Other`].
    Listed,
}

/// Everything under `root` but folders, leaving out what `enter` turns down and all below it.
/// Errors come first.
pub fn files_under(
    root: &Path,
    links: Links,
    enter: impl FnMut(&OsStr) -> bool,
) -> Vec<Result<Entry>> {
    match is_remote(root) {
        true => remote_files(root, enter),
        false => local_files(root, links == Links::Followed, enter),
    }
}

fn local_files(
    root: &Path,
    follow_links: bool,
    mut enter: impl FnMut(&OsStr) -> bool,
) -> Vec<Result<Entry>> {
    let entries = WalkDir::new(root)
        .min_depth(1)
        .follow_links(follow_links)
        .into_iter();
    let (mut files, mut errors) = (Vec::new(), Vec::new());
    for entry in entries.filter_entry(|entry| enter(entry.file_name())) {
        match entry {
            Ok(entry) if entry.file_type().is_dir() => {}
            Ok(entry) => files.push(entry.into_path()),
            // An editor's dangling lock link, say: a name that would have been left out anyway.
            Err(error) if error.depth() > 0 && is_dot_name(&error) && follow_links => {}
            Err(error) => errors.push(Err(describe(error))),
        }
    }
    files.sort_unstable_by(|a, b| path_bytes(a).cmp(path_bytes(b)));
    let described = files.into_iter().map(|path| {
        let metadata = if follow_links {
            path.metadata()
        } else {
            path.symlink_metadata()
        };
        let metadata = metadata.doing("read", &path)?;
        Ok(Entry::of_local(path, metadata))
    });
    errors.into_iter().chain(described).collect()
}

/// A level at a time. S3's flat listing would not tell a folder's marker from an empty file.
fn remote_files(root: &Path, mut enter: impl FnMut(&OsStr) -> bool) -> Vec<Result<Entry>> {
    let (mut folders, mut files, mut errors) = (vec![root.to_owned()], Vec::new(), Vec::new());
    while !folders.is_empty() {
        let listings = each(std::mem::take(&mut folders), true, |folder| {
            match list(&folder) {
                Err(error) if super::is_unreachable(&error) => Err(error),
                listing => Ok(listing),
            }
        });
        for listing in listings.unwrap_or_else(|error| vec![Err(error)]) {
            let entries = listing.map_err(|error| errors.push(Err(error)));
            for entry in entries.into_iter().flatten() {
                match entry.kind {
                    _ if !enter(entry.path.file_name().unwrap_or_default()) => {}
                    Kind::Folder => folders.push(entry.path),
                    _ => files.push(entry),
                }
            }
        }
    }
    sort(&mut files);
    errors
        .into_iter()
        .chain(files.into_iter().map(Ok))
        .collect()
}

/// The answer to `ask` for each of `items`, in order, or the first error. If `is_slow`, several
/// are asked at once.
pub(crate) fn each<I: Send, T: Send>(
    items: Vec<I>,
    is_slow: bool,
    ask: impl Fn(I) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let asker_count = if is_slow {
        items.len().min(ASKERS_MAX)
    } else {
        1
    };
    let unasked = Mutex::new(items.into_iter().enumerate());
    let answers = Mutex::new(Vec::new());
    let next = || lock(&unasked).next();
    let work = || {
        while let Some((index, item)) = next() {
            let answer = ask(item);
            if answer.is_err() {
                lock(&unasked).by_ref().for_each(drop);
            }
            lock(&answers).push((index, answer));
        }
    };
    thread::scope(|scope| {
        for _ in 1..asker_count {
            // With fewer threads it only takes longer.
            let _ = thread::Builder::new().spawn_scoped(scope, work);
        }
        work();
    });
    let mut answers = std::mem::take(&mut *lock(&answers));
    answers.sort_unstable_by_key(|(index, _)| *index);
    answers.into_iter().map(|(_, answer)| answer).collect()
}

pub(super) fn sort(entries: &mut [Entry]) {
    fn rank(entry: &Entry) -> (&[u8], bool) {
        (path_bytes(&entry.path), entry.kind == Kind::Folder)
    }
    entries.sort_unstable_by(|a, b| rank(a).cmp(&rank(b)));
}

/// Paths compare by component otherwise, which is not the order of `ls` or `sort`.
pub(crate) fn path_bytes(path: &Path) -> &[u8] {
    path.as_os_str().as_bytes()
}

fn is_dot_name(error: &walkdir::Error) -> bool {
    let name = error.path().and_then(Path::file_name);
    name.is_some_and(|name| name.as_bytes().starts_with(b"."))
}

pub(crate) fn describe(error: walkdir::Error) -> Error {
    let path = error.path().map(Path::to_owned).unwrap_or_default();
    match error.into_io_error() {
        Some(source) => Error::Io {
            action: "read",
            path,
            source,
        },
        None => Error::input(&path, "this link leads back to a folder that contains it"),
    }
}

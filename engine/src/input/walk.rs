//! The files under a folder, in byte order of path.

use std::ffi::OsStr;
use std::fs::Metadata;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use crate::error::{Doing, Error, Result};

/// Everything under `root` but folders, with its metadata, leaving out what `enter` turns down and all below it.
pub fn files_under(
    root: &Path,
    follow_links: bool,
    mut enter: impl FnMut(&OsStr) -> bool,
) -> Vec<Result<(PathBuf, Metadata)>> {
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
        metadata
            .doing("read", &path)
            .map(|metadata| (path, metadata))
    });
    errors.into_iter().chain(described).collect()
}

/// Paths compare by component otherwise, which is not the order of `ls` or `sort`.
pub fn path_bytes(path: &Path) -> &[u8] {
    path.as_os_str().as_bytes()
}

fn is_dot_name(error: &walkdir::Error) -> bool {
    let name = error.path().and_then(Path::file_name);
    name.is_some_and(|name| name.as_bytes().starts_with(b"."))
}

pub fn describe(error: walkdir::Error) -> Error {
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

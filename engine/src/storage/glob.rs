//! Finding what matches a pattern, a component at a time. Each dialect of globs reads its own.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use super::{Entry, Kind, is_remote, list_only, root_of, status, walk};
use crate::error::Result;

/// One component of a pattern.
pub(crate) enum Component {
    Name(OsString),
    Wild(Box<dyn Fn(&OsStr) -> bool + Sync>),
}

/// What exists and matches any of `patterns`, sorted by path. `read` is given each component but
/// those that name the store.
pub(crate) fn matches(
    patterns: impl IntoIterator<Item = PathBuf>,
    read: impl Fn(&OsStr) -> Result<Component>,
) -> Result<Vec<Entry>> {
    let mut found = Vec::new();
    for pattern in patterns {
        found.extend(matches_of(&pattern, &read)?);
    }
    walk::sort(&mut found);
    // On S3, a file and a folder may share a name.
    found.dedup_by(|a, b| a.path == b.path && a.kind == b.kind);
    Ok(found)
}

fn matches_of(pattern: &Path, read: impl Fn(&OsStr) -> Result<Component>) -> Result<Vec<Entry>> {
    let root = root_of(pattern).unwrap_or(Path::new(""));
    let rest = pattern.strip_prefix(root).unwrap_or(pattern);
    // Each path, with its entry if a listing has just given it.
    let mut paths = vec![(root.to_owned(), None)];
    for component in rest {
        paths = match read(component)? {
            Component::Name(name) => {
                let longer = paths.into_iter().map(|(path, _)| (path.join(&name), None));
                longer.collect()
            }
            Component::Wild(is_match) => {
                let listed = walk::each(paths, is_remote(pattern), |(path, known)| {
                    let is_here = path.as_os_str().is_empty();
                    match is_here
                        || looked_up(&path.join(""), known)?
                            .is_some_and(|it| it.kind == Kind::Folder)
                    {
                        true => list_only(&path, &is_match),
                        false => Ok(Vec::new()),
                    }
                })?;
                let entries = listed.into_iter().flatten();
                entries.map(|it| (it.path.clone(), Some(it))).collect()
            }
        };
    }
    let found = walk::each(paths, is_remote(pattern), |(path, known)| {
        looked_up(&path, known)
    })?;
    Ok(found.into_iter().flatten().collect())
}

/// As in a shell, what a local folder does not let us see is no match.
fn looked_up(path: &Path, known: Option<Entry>) -> Result<Option<Entry>> {
    match known {
        None if is_remote(path) => status(path),
        None => Ok(status(path).unwrap_or(None)),
        known => Ok(known),
    }
}

//! From the files, folders and globs that a user names to the list of inputs.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use globset::Glob;

use super::Input;
use crate::error::{Error, Result};
use crate::storage::{self, Component, Entry, Kind, Links, path_bytes};

/// The inputs of a job, in order.
#[derive(Debug, Default)]
pub struct Listing {
    /// What will be read.
    pub inputs: Vec<Input>,
    /// How many names were left out of folders: `_SUCCESS`, dot names, and what is not a file.
    pub skipped_count: u64,
}

/// Lists files, folders (recursively, in byte order of path), globs, and `-` for standard input.
/// A name that exists is never taken for a glob.
pub fn list(names: &[impl AsRef<Path>]) -> Result<Listing> {
    let mut listing = Listing::default();
    for name in names.iter().map(AsRef::as_ref) {
        if name == Path::new("-") {
            listing.inputs.push(Input::stdin()?);
        } else {
            for entry in expand_glob(name)? {
                listing.add(entry.reachable()?)?;
            }
        }
    }
    Ok(listing)
}

impl Listing {
    fn add(&mut self, named: Entry) -> Result<()> {
        if named.kind != Kind::Folder {
            self.inputs.push(Input::of(named));
            return Ok(());
        }
        let found = storage::files_under(&named.path, Links::Followed, |name| {
            let is_hidden = name.as_bytes().starts_with(b".") || name == "_SUCCESS";
            self.skipped_count += u64::from(is_hidden);
            !is_hidden
        });
        for entry in found {
            let entry = entry?;
            if entry.kind == Kind::File {
                self.inputs.push(Input::of(entry));
            } else {
                self.skipped_count += 1;
            }
        }
        Ok(())
    }
}

fn is_glob(name: &Path) -> bool {
    path_bytes(name).iter().any(|byte| b"*?[{".contains(byte))
}

/// What `pattern` stands for: itself, unless it is a glob and no file's name. Matches one component
/// at a time, as a shell does, and by bytes, so that no name is passed over.
pub fn expand_glob(pattern: &Path) -> Result<Vec<Entry>> {
    if !is_glob(pattern) {
        return Ok(vec![storage::existing(pattern)?]);
    }
    match storage::status(pattern) {
        Ok(Some(entry)) => return Ok(vec![entry]),
        Err(error) if storage::is_unreachable(&error) => return Err(error),
        _ => {}
    }
    let entries = storage::matches([pattern.to_owned()], |component| {
        if !is_glob(component.as_ref()) {
            return Ok(Component::Name(component.to_owned()));
        }
        let text = component.to_string_lossy();
        let glob = Glob::new(&text).map_err(|error| {
            let cause = format!("no such file, and not a glob: {}", error.kind());
            Error::input(pattern, cause)
        })?;
        let (matcher, wants_dot_names) = (glob.compile_matcher(), text.starts_with('.'));
        Ok(Component::Wild(Box::new(move |name: &OsStr| {
            (wants_dot_names || !name.as_bytes().starts_with(b".")) && matcher.is_match(name)
        })))
    })?;
    if entries.is_empty() {
        return Err(Error::input(pattern, "no file matches this pattern"));
    }
    Ok(entries)
}

//! From the files, folders and globs that a user names to the list of inputs.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use globset::Glob;

use super::Input;
use super::walk::{files_under, path_bytes};
use crate::error::{Doing, Error, Result};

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
            for path in expand_glob(name)? {
                listing.add(path)?;
            }
        }
    }
    Ok(listing)
}

impl Listing {
    fn add(&mut self, path: PathBuf) -> Result<()> {
        let metadata = path.metadata().doing("read", &path)?;
        if !metadata.is_dir() {
            self.inputs.push(Input::listed(path, &metadata));
            return Ok(());
        }
        let found = files_under(&path, true, |name| {
            let is_hidden = name.as_bytes().starts_with(b".") || name == "_SUCCESS";
            self.skipped_count += u64::from(is_hidden);
            !is_hidden
        });
        for entry in found {
            let (path, metadata) = entry?;
            if metadata.is_file() {
                self.inputs.push(Input::listed(path, &metadata));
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
pub fn expand_glob(pattern: &Path) -> Result<Vec<PathBuf>> {
    if !is_glob(pattern) || pattern.symlink_metadata().is_ok() {
        return Ok(vec![pattern.to_owned()]);
    }
    let mut paths = vec![PathBuf::new()];
    for component in pattern.iter().map(Path::new) {
        if !is_glob(component) {
            paths.iter_mut().for_each(|path| path.push(component));
            continue;
        }
        let text = component.to_string_lossy();
        let glob = Glob::new(&text).map_err(|error| {
            Error::input(
                pattern,
                format!("no such file, and not a glob: {}", error.kind()),
            )
        })?;
        let matcher = glob.compile_matcher();
        for parent in std::mem::take(&mut paths) {
            let folder = Path::new(".").join(&parent);
            if !folder.is_dir() {
                continue;
            }
            for entry in folder.read_dir().doing("read", &parent)? {
                let name = entry.doing("read", &parent)?.file_name();
                let is_hidden = name.as_bytes().starts_with(b".") && !text.starts_with('.');
                if !is_hidden && matcher.is_match(&name) {
                    paths.push(parent.join(name));
                }
            }
        }
    }
    paths.retain(|path| path.symlink_metadata().is_ok());
    if paths.is_empty() {
        return Err(Error::input(pattern, "no file matches this pattern"));
    }
    paths.sort_unstable_by(|a, b| path_bytes(a).cmp(path_bytes(b)));
    Ok(paths)
}

//! From the names that a user gives to the files that a [`PerFile`] job works on.

use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use globset::{GlobBuilder, GlobSet};

use super::{PerFile, original};
use crate::error::{Doing, Error, Result};
use crate::input::{Input, expand_glob};
use crate::output::claim;
use crate::storage::{self, Entry, Kind, Links, files_under, is_remote};

/// How old a hidden file on HDFS must be to be taken for a killed job's. It has no lock to tell by.
const STALE_AGE: Duration = Duration::from_hours(24);

/// Which files are wanted. Links found in folders are never followed.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// Whether folders are walked. Otherwise naming one is an error.
    pub recurses: bool,
    /// Whether dot names found in folders are left out.
    pub skips_dot_names: bool,
    /// If there are any, a file must match one of these globs. A glob matches the file's name, the
    /// name of a folder on the way to it, or its path from the named folder.
    pub includes: Vec<String>,
    /// A file must match none of these.
    pub excludes: Vec<String>,
    /// How long ago a file must have been last modified.
    pub older_than: Option<Duration>,
    /// Whether a named symbolic link may get a file of its own, and a file with other hard links
    /// may be removed.
    pub accepts_links: bool,
}

/// What a [`Selection`] found.
#[derive(Debug, Default)]
pub struct Selected {
    /// The files, in order.
    pub inputs: Vec<Input>,
    /// Why others cannot be worked on.
    pub errors: Vec<Error>,
    /// How many names found in folders are links or not files.
    pub special_count: u64,
}

impl Selection {
    /// Lists `names` for `job`, with `-` for standard input. If the job writes files, this first
    /// puts in order whatever a killed one left among them.
    pub fn list(&self, names: &[impl AsRef<Path>], job: &PerFile) -> Result<Selected> {
        let mut lister = Lister {
            selection: self,
            job,
            includes: compile(&self.includes)?,
            excludes: compile(&self.excludes)?,
            selected: Selected::default(),
        };
        for name in names {
            match lister.add_name(name.as_ref()) {
                Err(error) if storage::is_unreachable(&error) => return Err(error),
                listed => lister.selected.errors.extend(listed.err()),
            }
        }
        Ok(lister.selected)
    }
}

fn compile(globs: &[String]) -> Result<GlobSet> {
    let invalid = |error: globset::Error| Error::Invalid(error.to_string());
    let compile = |glob: &String| {
        let glob = glob.trim_start_matches("./").trim_end_matches('/');
        GlobBuilder::new(glob).literal_separator(true).build()
    };
    let globs: Result<Vec<_>, _> = globs.iter().map(compile).collect();
    GlobSet::new(globs.map_err(invalid)?).map_err(invalid)
}

fn is_not_found(error: &Error) -> bool {
    matches!(error, Error::Io { source, .. } if source.kind() == ErrorKind::NotFound)
}

struct Lister<'a> {
    selection: &'a Selection,
    job: &'a PerFile,
    includes: GlobSet,
    excludes: GlobSet,
    selected: Selected,
}

impl Lister<'_> {
    fn may_tidy(&self) -> bool {
        self.job.target.is_files() && !self.job.is_dry_run
    }

    fn add_name(&mut self, name: &Path) -> Result<()> {
        if name == Path::new("-") {
            self.selected.inputs.push(Input::stdin()?);
        } else if self.job.target.is_files() {
            // Never a glob: a rerun with `a[1].log` must not go on to remove `a1.log`.
            if self.may_tidy() && !is_remote(name) {
                original::put_back(name)?;
            }
            self.add_named(storage::existing(name)?)?;
        } else {
            expand_glob(name)?
                .into_iter()
                .try_for_each(|entry| self.add_named(entry.reachable()?))?;
        }
        Ok(())
    }

    fn add_named(&mut self, entry: Entry) -> Result<()> {
        let path = &entry.path;
        let problem = if entry.kind == Kind::Folder {
            if self.selection.recurses {
                self.walk(path);
                return Ok(());
            }
            "is a folder; -r walks it"
        } else if self.job.target.is_files() && entry.kind != Kind::File {
            "is not a regular file; -c reads it"
        } else if self.job.target.is_files() && !self.selection.accepts_links && path.is_symlink() {
            "is a symbolic link; -f follows it"
        } else {
            return self.add_file(entry, None);
        };
        Err(Error::input(path, problem))
    }

    fn walk(&mut self, root: &Path) {
        let found = files_under(root, Links::Listed, |name| {
            let is_hidden = self.selection.skips_dot_names && name.as_bytes().starts_with(b".");
            let is_leftover =
                claim::is_temporary(name) || original::name_before_removal(name.as_ref()).is_some();
            is_leftover || !is_hidden && !claim::is_staging(name) && !self.excludes.is_match(name)
        });
        for entry in found {
            let added = entry.and_then(|entry| self.add_found(root, entry));
            // Files come and go in a live folder, but a reader of them all must hear of that.
            let matters = |error: &Error| !self.job.target.is_files() || !is_not_found(error);
            self.selected.errors.extend(added.err().filter(matters));
        }
    }

    fn add_found(&mut self, root: &Path, mut entry: Entry) -> Result<()> {
        let (path, is_local) = (&entry.path, entry.local().is_some());
        if claim::is_temporary(path.file_name().unwrap_or_default()) {
            if self.may_tidy() && is_local {
                claim::clear_if_stale(path).doing("remove", path)?;
            } else if self.may_tidy() && original::age(&entry) > STALE_AGE {
                storage::remove(path, false)?;
            }
            return Ok(());
        }
        if let Some(name) = original::name_before_removal(path) {
            match (self.may_tidy() && is_local).then(|| original::put_back(&name)) {
                Some(restored) => entry.path = restored?.unwrap_or(name),
                None => return Ok(()),
            }
        }
        if entry.kind != Kind::File {
            self.selected.special_count += 1;
            return Ok(());
        }
        let below = entry.path.strip_prefix(root).ok().map(Path::to_owned);
        self.add_file(entry, below)
    }

    fn add_file(&mut self, entry: Entry, below: Option<PathBuf>) -> Result<()> {
        let path = &entry.path;
        let matches = |globs: &GlobSet| {
            let own = below.as_deref().or(path.file_name().map(Path::new));
            let mut ways = own.into_iter().flat_map(Path::ancestors);
            globs.is_match(path.strip_prefix(".").unwrap_or(path))
                || ways.any(|way| {
                    let name = way.file_name();
                    name.is_some_and(|name| globs.is_match(name) || globs.is_match(way))
                })
        };
        let is_old = |age| original::age(&entry) >= age;
        if matches(&self.excludes)
            || !(self.includes.is_empty() || matches(&self.includes))
            || !self.selection.older_than.is_none_or(is_old)
        {
            return Ok(());
        }
        let is_linked = entry.local().is_some_and(|it| it.nlink() > 1);
        let mut input = Input::of(entry);
        input.found_as = below;
        input.is_shared = is_linked && !self.selection.accepts_links;
        self.selected.inputs.push(input);
        Ok(())
    }
}

//! A name in some store, and what was found there.
//!
//! Hadoop keeps the checksums of a local file `x` in `.x.crc`, and hides that. We write none, but
//! its local runner's output has them. So they are hidden here too, and never left to describe
//! other content, which would make Hadoop refuse the file.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use pipemill_engine::storage::{self, Entry, Kind, OnHdfs, Usage};
use pipemill_engine::{Error, Input, Result};

use super::names::path_of;
use crate::streaming::split_uri;

#[derive(Clone)]
pub struct Item {
    /// Its name in the style of the operand that led to it.
    pub shown: OsString,
    /// Its full name, such as `file:/logs/a`.
    pub uri: OsString,
    /// What the engine opens.
    pub path: PathBuf,
    pub entry: Option<Entry>,
}

/// What scripts expect to read when a path will not do.
#[derive(Clone, Copy)]
pub enum Problem {
    Missing,
    Exists,
    IsSource,
    IsFolder,
    NotFolder,
    NotEmpty,
    Ambiguous,
    OtherStore,
    NotLocal,
    Special,
    Root,
}

impl Problem {
    pub fn at(self, name: impl AsRef<OsStr>) -> Error {
        let cause = match self {
            Self::Missing => "No such file or directory",
            Self::Exists => "File exists",
            Self::IsSource => "Is also a source, which is never replaced",
            Self::IsFolder => "Is a directory",
            Self::NotFolder => "Is not a directory",
            Self::NotEmpty => "Not a zero-length file",
            Self::Ambiguous => "Too many matches",
            Self::OtherStore => "Does not match target filesystem",
            Self::NotLocal => "Not a local path",
            Self::Special => "Neither a file nor a directory",
            Self::Root => "Is the root of a file system, which is never removed",
        };
        Error::Invalid(format!("`{}': {cause}", name.as_ref().display()))
    }
}

impl Item {
    /// One that has not been looked up.
    pub fn new(uri: OsString, path: PathBuf) -> Self {
        Self {
            shown: uri.clone(),
            uri,
            path,
            entry: None,
        }
    }

    pub fn looked_up(self) -> Result<Self> {
        let entry = storage::status(&self.path)?;
        Ok(Self { entry, ..self })
    }

    pub fn found(&self) -> Result<&Entry> {
        (self.entry.as_ref()).ok_or_else(|| Problem::Missing.at(&self.shown))
    }

    pub fn is_folder(&self) -> bool {
        self.entry
            .as_ref()
            .is_some_and(|it| it.kind == Kind::Folder)
    }

    /// The scheme and authority of its URI.
    pub fn store(&self) -> &[u8] {
        split_uri(self.uri.as_bytes()).0
    }

    pub fn uri_path(&self) -> &Path {
        path_of(&self.uri)
    }

    /// A root has an empty one.
    pub fn name(&self) -> &OsStr {
        self.uri_path().file_name().unwrap_or_default()
    }

    /// What is the same for all its names, and starts with the same of each folder above it.
    pub fn real_path(&self) -> PathBuf {
        if storage::is_remote(&self.path) {
            return path_of(self.path.as_os_str()).to_owned();
        }
        let unborn = || Some(self.path.parent()?.canonicalize().ok()?.join(self.name()));
        let real = self.path.canonicalize().ok().or_else(unborn);
        real.unwrap_or_else(|| self.path.clone())
    }

    pub fn check_not_root(&self) -> Result<()> {
        match self
            .uri_path()
            .parent()
            .and(path_of(self.path.as_os_str()).parent())
        {
            Some(_) => Ok(()),
            None => Err(Problem::Root.at(&self.shown)),
        }
    }

    /// For what is found in a folder: a FIFO that nobody named could keep us waiting for ever.
    pub fn check_not_special(&self) -> Result<()> {
        match self.found()?.kind {
            Kind::Other => Err(Problem::Special.at(&self.shown)),
            _ => Ok(()),
        }
    }

    /// The item of this name in this folder, not looked up.
    pub fn child(&self, name: &OsStr) -> Self {
        let within = |folder: &OsStr| Path::new(folder).join(name).into_os_string();
        Self {
            shown: if self.shown == "." {
                name.into()
            } else {
                within(&self.shown)
            },
            ..Self::new(within(&self.uri), self.path.join(name))
        }
    }

    /// In order of name.
    pub fn children(&self) -> Result<Vec<Self>> {
        let child = |entry: Entry| Self {
            entry: Some(entry.clone()),
            ..self.child(entry.path.file_name().unwrap_or_default())
        };
        let children = entries_of(&self.path)?.into_iter().map(child);
        Ok(children.filter(|child| !child.is_checksums()).collect())
    }

    pub fn input(&self) -> Result<Input> {
        match self.is_folder() {
            true => Err(Problem::IsFolder.at(&self.shown)),
            false => self.found()?.clone().reachable().map(Input::of),
        }
    }

    /// The totals of the files in it, at any depth.
    pub fn usage(&self) -> Result<Usage> {
        let size_bytes = self.found()?.size_bytes;
        if let Some(item) = OnHdfs::at(&self.path)? {
            return item.usage();
        }
        if !self.is_folder() {
            return Ok(Usage {
                size_bytes,
                stored_bytes: size_bytes,
                file_count: 1,
            });
        }
        let mut total = Usage::default();
        for child in self.children()? {
            let usage = child.usage()?;
            total.size_bytes += usage.size_bytes;
            total.stored_bytes += usage.stored_bytes;
            total.file_count += usage.file_count;
        }
        Ok(total)
    }

    /// Gives it the name of `target`, unless that is taken.
    pub fn rename(&self, target: &Self) -> Result<()> {
        storage::rename(&self.path, &target.path)?;
        target.drop_checksums()?;
        match self
            .checksums()
            .filter(|it| it.is_file())
            .zip(target.checksums())
        {
            Some((from, to)) => storage::rename(&from, &to),
            None => Ok(()),
        }
    }

    fn checksums(&self) -> Option<PathBuf> {
        let name = OsString::from_iter([".".as_ref(), self.name(), ".crc".as_ref()]);
        (!storage::is_remote(&self.path)).then(|| self.path.with_file_name(name))
    }

    /// Whether it holds the checksums of a file beside it.
    pub fn is_checksums(&self) -> bool {
        let name = self.name().as_bytes().strip_prefix(b".");
        let name = name.and_then(|name| name.strip_suffix(b".crc"));
        !storage::is_remote(&self.path)
            && !self.is_folder()
            && name.is_some_and(|it| self.path.with_file_name(OsStr::from_bytes(it)).is_file())
    }

    /// For when the file under this name has been replaced or removed.
    pub fn drop_checksums(&self) -> Result<()> {
        let stale = self.checksums().filter(|path| path.is_file());
        stale.map_or(Ok(()), |path| storage::remove(&path, false))
    }
}

/// What is in `folder`. Links are followed, but not back to a folder above, which would never end.
fn entries_of(folder: &Path) -> Result<Vec<Entry>> {
    if !storage::is_remote(folder)
        && folder.is_symlink()
        && let Ok(real) = folder.canonicalize()
        && let mut above = folder.ancestors().skip(1)
        && above.any(|it| it.canonicalize().is_ok_and(|it| it == real))
    {
        return Err(Error::input(folder, "is a link to a folder that holds it"));
    }
    storage::list(folder)
}

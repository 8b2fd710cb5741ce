//! Lists input files as Hadoop's `FileInputFormat` does, but in name order.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use pipemill_codecs::Codec;

use super::glob_entries;
use crate::error::{Doing, Error, Result};
use crate::hadoop::sequence::CODEC_CLASSES;
use crate::storage::{self, Entry, Kind, root_of};
use crate::{Decoding, Input};

/// A path that we can open, and what Hadoop would call it.
#[derive(Clone, Debug)]
pub struct Location {
    /// The path, which for an input may be a glob.
    pub path: PathBuf,
    /// The URI and the folder of the mount that it lies in, unless it was given as a local path.
    pub mount: Option<(OsString, PathBuf)>,
}

impl Location {
    /// Its qualified name, such as `file:/logs/a b.txt`.
    pub fn uri(&self) -> Result<OsString> {
        self.uri_of(&self.path)
    }

    fn uri_of(&self, path: &Path) -> Result<OsString> {
        let mounted = self
            .mount
            .as_ref()
            .and_then(|(uri, folder)| Some((uri, path.strip_prefix(folder).ok()?)));
        let remote = || {
            let root = root_of(path)?;
            Some((
                root.components().as_path().as_os_str(),
                path.strip_prefix(root).ok()?,
            ))
        };
        let (mut uri, path) = match mounted.map(|(uri, path)| (&**uri, path)).or_else(remote) {
            Some((uri, path)) => (uri.to_owned(), path.to_owned()),
            None => (
                "file:".into(),
                std::path::absolute(path).doing("find", path)?,
            ),
        };
        let mut normal = PathBuf::from("/");
        for component in path.components() {
            match component {
                Component::ParentDir => drop(normal.pop()),
                Component::Normal(name) => normal.push(name),
                _ => {}
            }
        }
        uri.push(normal);
        Ok(uri)
    }
}

/// One input file.
#[derive(Clone, Debug)]
pub struct Found {
    /// The file, with the codec that its suffix names.
    pub input: Arc<Input>,
    /// What programs are told it is called.
    pub uri: OsString,
}

/// What becomes of a folder inside an input folder.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Subfolders {
    /// It is an error.
    Refused,
    /// It is passed over.
    Ignored,
    /// It is read, at any depth.
    Entered,
    /// It is a MapFile, and stands for its `data`.
    MapFiles,
}

/// The files that `locations` name, and how many hidden names were left out. Every location that
/// names nothing is reported in one error.
pub fn list(locations: &[Location], subfolders: Subfolders) -> Result<(Vec<Found>, u64)> {
    let mut lister = Lister {
        subfolders,
        found: Vec::new(),
        hidden_count: 0,
    };
    let mut missing = Vec::new();
    for location in locations {
        let mut matches = glob_entries(&location.path)?;
        let match_count = matches.len();
        matches.retain(|entry| lister.is_visible(&entry.path));
        let path = location.path.display();
        match (match_count, matches.len()) {
            (0, _) => missing.push(match storage::status(&location.path) {
                Ok(Some(_)) => format!(
                    "the input {path} is read as a glob; put \\ before each of * ? [ {{ and \\"
                ),
                Ok(None) => {
                    format!("the input {path} does not exist, or matches no file")
                }
                Err(error) => error.to_string(),
            }),
            (_, 0) => missing.push(format!(
                "the input {path} is hidden: names that start with _ or . are never read"
            )),
            _ => matches
                .into_iter()
                .try_for_each(|entry| lister.add(location, entry, 0))?,
        }
    }
    if !missing.is_empty() {
        return Err(Error::Invalid(missing.join("\n  ")));
    }
    Ok((lister.found, lister.hidden_count))
}

struct Lister {
    subfolders: Subfolders,
    found: Vec<Found>,
    hidden_count: u64,
}

impl Lister {
    fn is_visible(&mut self, path: &Path) -> bool {
        let is_hidden = matches!(
            path.file_name().map(OsStr::as_bytes),
            Some([b'_' | b'.', ..])
        );
        self.hidden_count += u64::from(is_hidden);
        !is_hidden
    }

    /// The system ends a loop of links, by refusing a path through too many.
    fn add(&mut self, location: &Location, entry: Entry, depth: usize) -> Result<()> {
        let entry = entry.reachable()?;
        if entry.kind != Kind::Folder {
            let (uri, decoding) = (location.uri_of(&entry.path)?, decoding_of(&entry.path));
            let input = Input::of(entry).with_decoding(decoding);
            if input.size_bytes().is_none() {
                return Err(Error::input(
                    &input.path,
                    "is not a regular file; `pipemill run` reads pipes",
                ));
            }
            self.found.push(Found {
                input: input.into(),
                uri,
            });
            return Ok(());
        }
        let path = entry.path;
        let data = (depth > 0 && self.subfolders == Subfolders::MapFiles)
            .then(|| storage::status(&path.join("data")));
        if let Some(data) = data
            .transpose()?
            .flatten()
            .filter(|it| it.kind == Kind::File)
        {
            return self.add(location, data, depth);
        }
        match self.subfolders {
            _ if depth == 0 => self.enter(location, &path, depth),
            Subfolders::Entered => self.enter(location, &path, depth),
            Subfolders::Ignored => Ok(()),
            Subfolders::Refused | Subfolders::MapFiles => Err(Error::input(
                &path,
                "not a file; -D mapreduce.input.fileinputformat.input.dir.recursive=true reads subfolders",
            )),
        }
    }

    fn enter(&mut self, location: &Location, folder: &Path, depth: usize) -> Result<()> {
        let mut entries = storage::list(folder)?;
        entries.retain(|entry| self.is_visible(&entry.path));
        entries
            .into_iter()
            .try_for_each(|entry| self.add(location, entry, depth + 1))
    }
}

/// Hadoop goes by the suffix alone.
pub(super) fn decoding_of(path: &Path) -> Decoding {
    let is_named = |codec: &Codec| {
        path.extension()
            .is_some_and(|suffix| suffix.eq_ignore_ascii_case(codec.suffix()))
    };
    let mut codecs = CODEC_CLASSES.into_iter().map(|(_, codec)| codec);
    codecs.find(is_named).map_or(Decoding::Plain, Decoding::As)
}

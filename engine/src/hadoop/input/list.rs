//! Lists input files as Hadoop's `FileInputFormat` does, but in name order.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use pipemill_codecs::Codec;

use super::expand_glob;
use crate::error::{Doing, Error, Result};
use crate::hadoop::sequence::CODEC_CLASSES;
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
        let (mut uri, path) = match mounted {
            Some((uri, path)) => (uri.clone(), path.to_owned()),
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
        let mut matches = expand_glob(&location.path)?;
        let match_count = matches.len();
        matches.retain(|path| lister.is_visible(path));
        let path = location.path.display();
        match (match_count, matches.len()) {
            (0, _) => missing.push(match location.path.metadata() {
                Ok(_) => format!(
                    "the input {path} is read as a glob; put \\ before each of * ? [ {{ and \\"
                ),
                Err(error) if error.kind() == std::io::ErrorKind::NotFound => {
                    format!("the input {path} does not exist, or matches no file")
                }
                Err(error) => format!("cannot read the input {path}: {}", Error::Other(error)),
            }),
            (_, 0) => missing.push(format!(
                "the input {path} is hidden: names that start with _ or . are never read"
            )),
            _ => matches
                .into_iter()
                .try_for_each(|path| lister.add(location, path, 0))?,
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
    fn add(&mut self, location: &Location, path: PathBuf, depth: usize) -> Result<()> {
        let metadata = path.metadata().doing("read", &path)?;
        if !metadata.is_dir() {
            let (uri, decoding) = (location.uri_of(&path)?, decoding_of(&path));
            let input = Input::listed(path, &metadata).with_decoding(decoding);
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
        match self.subfolders {
            _ if depth == 0 => self.enter(location, &path, depth),
            Subfolders::Entered => self.enter(location, &path, depth),
            Subfolders::Ignored => Ok(()),
            Subfolders::MapFiles if path.join("data").is_file() => {
                self.add(location, path.join("data"), depth)
            }
            Subfolders::Refused | Subfolders::MapFiles => Err(Error::input(
                &path,
                "not a file; -D mapreduce.input.fileinputformat.input.dir.recursive=true reads subfolders",
            )),
        }
    }

    fn enter(&mut self, location: &Location, folder: &Path, depth: usize) -> Result<()> {
        let entries = folder.read_dir().doing("read", folder)?;
        let paths: std::io::Result<Vec<_>> = entries.map(|entry| Ok(entry?.path())).collect();
        let mut paths = paths.doing("read", folder)?;
        paths.retain(|path| self.is_visible(path));
        paths.sort_unstable();
        paths
            .into_iter()
            .try_for_each(|path| self.add(location, path, depth + 1))
    }
}

/// Hadoop goes by the suffix alone.
fn decoding_of(path: &Path) -> Decoding {
    let is_named = |codec: &Codec| {
        path.extension()
            .is_some_and(|suffix| suffix.eq_ignore_ascii_case(codec.suffix()))
    };
    let mut codecs = CODEC_CLASSES.into_iter().map(|(_, codec)| codec);
    codecs.find(is_named).map_or(Decoding::Plain, Decoding::As)
}

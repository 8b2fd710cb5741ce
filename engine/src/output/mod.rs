//! Where a job's result goes. A file or folder appears whole or not at all.

pub(crate) mod claim;
mod destination;
mod folder;
mod ordered;
mod remote;
pub(crate) mod writer;

use std::path::{Path, PathBuf};

use pipemill_codecs::{Codec, Encoding};

pub(crate) use destination::{Destination, PartSink};
pub(crate) use folder::part_name;
pub(crate) use ordered::{Deliveries, Ordered};

/// Where the result goes, and in what form.
#[derive(Clone, Debug, Default)]
pub struct Output {
    /// Where.
    pub target: Target,
    /// How it is compressed, if at all.
    pub encoding: Option<Encoding>,
    /// Whether an existing output is replaced, once the new one is complete.
    pub may_replace: bool,
}

/// Where the result goes.
#[derive(Clone, Debug, Default)]
pub enum Target {
    /// Standard output.
    #[default]
    Stdout,
    /// One file, on any [store](crate::storage). A device or FIFO is written in place.
    File(PathBuf),
    /// A part for each partition, or without a sort for each input or split.
    Folder(Folder),
}

impl Target {
    /// The codec that its suffix names, if it is one file.
    pub fn named_codec(&self) -> Option<Codec> {
        match self {
            Self::File(path) => Codec::from_suffix(path.extension()?.as_encoded_bytes()),
            Self::Stdout | Self::Folder(_) => None,
        }
    }

    /// Its name, if it has one.
    pub fn path(&self) -> Option<&Path> {
        match self {
            Self::Stdout => None,
            Self::File(path) | Self::Folder(Folder { path, .. }) => Some(path),
        }
    }
}

/// A folder of parts: `part-00000` and so on.
#[derive(Clone, Debug)]
pub struct Folder {
    /// Its name, on any [store](crate::storage). Its parents are created.
    pub path: PathBuf,
    /// Whether parts that would be empty are left out.
    pub is_lazy: bool,
    /// Whether an empty `_SUCCESS` is added.
    pub marks_success: bool,
}

impl Folder {
    /// A folder with all its parts and `_SUCCESS`.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self {
            path: path.into(),
            is_lazy: false,
            marks_success: true,
        }
    }
}

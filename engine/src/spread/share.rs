//! What a coordinator tells its workers. Both are the same program, so this is no stored format.

use std::ffi::OsString;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use pipemill_codecs::Codec;
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::hadoop::Found;
use crate::input::{Decoding, Input};
use crate::step::Span;

/// What every worker has to know of the job's division.
#[derive(Debug, Serialize, Deserialize)]
pub struct Outline {
    /// How many shares there are.
    pub share_count: usize,
    /// How many splits they hold.
    pub split_count: usize,
    pub(super) part_count: usize,
    /// Whether a share or a partition makes one part, in place of one for each unit.
    pub(super) has_part_per_share: bool,
    /// The first header, and the input that it is from.
    pub(super) header: Option<(Listed, Vec<u8>)>,
}

/// A stretch of the input, which one worker maps.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Share {
    /// Its place among the shares.
    pub number: usize,
    pub(super) first_unit: usize,
    pub(super) files: Vec<Listed>,
    /// For a job of splits, each span's file and range.
    pub(super) splits: Vec<Vec<(usize, Option<Range<u64>>)>>,
    /// Otherwise, where it starts in its first file and ends in its last.
    pub(super) start: u64,
    pub(super) end: Option<u64>,
    pub(super) is_followed: bool,
}

impl Share {
    pub(super) fn new(number: usize, first_unit: usize) -> Self {
        Self {
            number,
            first_unit,
            ..Self::default()
        }
    }

    pub(super) fn inputs(&self) -> Result<Vec<Arc<Input>>> {
        (self.files.iter().map(|file| file.input().map(Arc::new))).collect()
    }

    /// Its files and splits, for a [`Streaming`](crate::hadoop::Streaming) job.
    pub fn splits(&self) -> Result<(Vec<Found>, Vec<Vec<Span>>)> {
        let inputs = self.inputs()?;
        let span = |(file, range): &(usize, Option<Range<u64>>)| Span {
            input: Arc::clone(&inputs[*file]),
            range: range.clone(),
        };
        let splits = self.splits.iter().map(|it| it.iter().map(span).collect());
        let found = inputs.iter().zip(&self.files).map(|(input, file)| Found {
            input: Arc::clone(input),
            uri: file.name.clone().unwrap_or_default(),
        });
        Ok((found.collect(), splits.collect()))
    }
}

/// An input as the coordinator found it.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Listed {
    /// Where every worker can read it.
    pub path: OsString,
    /// What programs are told that it is called.
    pub name: Option<OsString>,
    /// A place among [`decodings`].
    decoding: usize,
    size_bytes: u64,
    modified_ns: i128,
}

impl Listed {
    pub fn new(input: &Input, name: Option<OsString>) -> Self {
        let decoding = decodings().position(|it| it == input.decoding);
        Self {
            path: input.path.clone().into(),
            name,
            decoding: decoding.expect("all are listed"),
            size_bytes: input.size_bytes().unwrap_or(0),
            modified_ns: input.modified_ns,
        }
    }

    /// Every worker must read the same bytes, so a file that has changed in any way is refused.
    pub fn input(&self) -> Result<Input> {
        let input = Input::at(&self.path)?;
        if (input.size_bytes(), input.modified_ns) != (Some(self.size_bytes), self.modified_ns) {
            let path = Path::new(&self.path);
            return Err(Error::input(path, "the file changed after it was listed"));
        }
        Ok(input.with_decoding(decodings().nth(self.decoding).unwrap_or_default()))
    }
}

fn decodings() -> impl Iterator<Item = Decoding> {
    let with_codec = |codec| [Decoding::As(codec), Decoding::DetectOr(codec)];
    let plain = [Decoding::Detect, Decoding::Compressed, Decoding::Plain];
    (plain.into_iter()).chain(Codec::ALL.into_iter().flat_map(with_codec))
}

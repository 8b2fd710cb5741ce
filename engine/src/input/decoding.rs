//! Which codec an input is stored in.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use pipemill_codecs::{Bytes, Codec};

use crate::error::{Error, Result};

/// Suffixes besides each codec's own, and what each becomes when decompressed.
const OTHER_SUFFIXES: [(&str, Codec, &str); 7] = [
    ("bz", Codec::Bzip2, ""),
    ("tbz", Codec::Bzip2, "tar"),
    ("tbz2", Codec::Bzip2, "tar"),
    ("tgz", Codec::Gzip, "tar"),
    ("txz", Codec::Xz, "tar"),
    ("tzst", Codec::Zstd, "tar"),
    ("zstd", Codec::Zstd, ""),
];

/// How an input's stored bytes become its content.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Decoding {
    /// By its first bytes, or by its suffix for the formats that have no signature. Anything else
    /// is plain, unless it has a codec's suffix and is not text: then it is a damaged archive.
    #[default]
    Detect,
    /// As `Detect`, but through this codec in place of plain.
    DetectOr(Codec),
    /// As `Detect`, but a plain input is an error.
    Compressed,
    /// They are the content.
    Plain,
    /// Through this codec.
    As(Codec),
}

impl Decoding {
    /// The codec of the input at `path`, whose first bytes `head` reads if they matter.
    pub fn codec(self, path: &Path, head: impl FnOnce() -> Result<Bytes>) -> Result<Option<Codec>> {
        let head = match self {
            Self::Plain => return Ok(None),
            Self::As(codec) => return Ok(Some(codec)),
            _ => head()?,
        };
        let by_suffix = || match named_by_suffix(path)? {
            Codec::Lz4 if !head.is_empty() => Some(Codec::HadoopLz4),
            codec @ (Codec::Deflate | Codec::HadoopSnappy) => Some(codec),
            codec => (self != Self::Detect || !is_text(&head)).then_some(codec),
        };
        match (Codec::detect(&head).or_else(by_suffix), self) {
            (None, Self::DetectOr(codec)) => Ok(Some(codec)),
            (None, Self::Compressed) => Err(Error::NotCompressed(path.to_owned())),
            (codec, _) => Ok(codec),
        }
    }

    /// The codec to plan memory for, before anything is read.
    pub(crate) fn expected_codec(self, path: &Path, is_pipe: bool) -> Option<Codec> {
        match self {
            Self::Plain => None,
            Self::As(codec) => Some(codec),
            Self::Detect if !is_pipe => named_by_suffix(path),
            _ => named_by_suffix(path).or(Some(Codec::Bzip2)),
        }
    }
}

/// The codec that the suffix of `path` names, and the name of its content.
pub(crate) fn split_suffix(path: &Path) -> Option<(Codec, PathBuf)> {
    let suffix = path.extension()?;
    let other = || {
        let mut others = OTHER_SUFFIXES.into_iter();
        let (_, codec, plain) = others.find(|other| suffix.eq_ignore_ascii_case(other.0))?;
        Some((codec, plain))
    };
    let own = Codec::from_suffix(suffix.as_bytes()).map(|codec| (codec, ""));
    let (codec, plain_suffix) = own.or_else(other)?;
    Some((codec, path.with_extension(plain_suffix)))
}

fn named_by_suffix(path: &Path) -> Option<Codec> {
    split_suffix(path).map(|(codec, _)| codec)
}

/// A few letters with no line end may be a signature that was cut short.
fn is_text(head: &[u8]) -> bool {
    let head = &head[..head.len().min(Codec::DETECT_BYTES)];
    let is_utf8 = str::from_utf8(head).map_or_else(|error| error.error_len().is_none(), |_| true);
    let is_control = |byte: &u8| byte.is_ascii_control() && !byte.is_ascii_whitespace();
    is_utf8
        && !head.iter().any(is_control)
        && (head.len() == Codec::DETECT_BYTES || head.contains(&b'\n'))
}

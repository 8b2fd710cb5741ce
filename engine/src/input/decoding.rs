//! Which codec an input is stored in.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use pipemill_codecs::{Bytes, Codec};

use crate::error::{Error, Result};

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

fn named_by_suffix(path: &Path) -> Option<Codec> {
    Codec::from_suffix(path.extension()?.as_bytes())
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

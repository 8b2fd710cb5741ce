//! The bytes of the lines that a span owns, decoded and otherwise untouched.

use std::io;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use pipemill_codecs::bzip2::SplitDecoder;
use pipemill_codecs::{BUFFER_BYTES, Bytes, Codec, Source, copy};

use super::boundary::BoundarySearch;
use super::stored_range;
use crate::error::{Error, Result};
use crate::hadoop::record::text::Terminator;
use crate::map::UTF16_BOMS;
use crate::spool::Spool;
use crate::{Content, Context, Decoding, FileRange, FileSource, OpenFile, Span};

/// A bzip2 file's first block starts before this, and belongs to the first split however short.
const FIRST_BLOCK_END_BYTES: u64 = 5;

pub struct SpanLines {
    pub source: Box<dyn Source>,
    /// What Hadoop takes for the offset of the first line.
    pub offset: u64,
    /// Where the same bytes are, if they are stored plain.
    pub stored: Option<FileRange>,
}

impl SpanLines {
    /// `lines` in place of those that `span` owns.
    pub fn standing_in(context: &Context, span: &Span, mut lines: impl Source) -> Result<Self> {
        let mut spool = Spool::new(&context.spool_space);
        copy(&mut lines, &mut spool)?;
        let source = Box::new(Arc::new(spool).replay());
        Ok(Self {
            source,
            offset: stored_range(span).start,
            stored: None,
        })
    }

    /// With no `terminator`, the span is known to start and end with a line.
    pub fn open(context: &Context, span: &Span, terminator: Option<&Terminator>) -> Result<Self> {
        let input = &span.input;
        let decoded = |source: Box<dyn Source>, offset| Self {
            source,
            offset,
            stored: None,
        };
        Ok(match (input.decoding, span.range.clone().zip(terminator)) {
            (Decoding::Plain, split) => {
                let file = input.open_file()?;
                if stored_range(span).start == 0 {
                    warn_if_not_text(context, &file)?;
                }
                let stored = file.range(match split {
                    Some((split, terminator)) => owned_range(context, &file, split, terminator)?,
                    None => stored_range(span),
                });
                let source = Box::new(stored.clone().into_source(context));
                Self {
                    source,
                    offset: stored.range.start,
                    stored: Some(stored),
                }
            }
            (Decoding::As(Codec::Bzip2), _) if input.size_bytes() == Some(0) => {
                decoded(Box::new(Bytes::new()), 0)
            }
            (_, Some((split, terminator))) => {
                let lines =
                    Bzip2Lines::open(context, &input.open_file()?, split.clone(), terminator)?;
                let offset = split.start + lines.skipped_bytes;
                decoded(Box::new(lines), offset)
            }
            (Decoding::As(Codec::Bzip2), None) => decoded(Box::new(input.open(context)?), 0),
            (_, None) => decoded(
                Box::new(WithoutJunk(input.open(context)?, input.path.clone())),
                0,
            ),
        })
    }
}

/// Hadoop cuts such a file into lines like any other, which is seldom what was meant.
fn warn_if_not_text(context: &Context, file: &OpenFile) -> Result<()> {
    let head = file.read_at(context, 0, Codec::DETECT_BYTES)?;
    let (kind, remedy): (String, String) = match Codec::detect(&head) {
        Some(Codec::Xz) => ("xz data".into(), "decompress it first".into()),
        Some(codec) => (
            format!("{} data", codec.name()),
            format!("end its name in .{}", codec.suffix()),
        ),
        None if UTF16_BOMS.iter().any(|bom| head.starts_with(bom)) => (
            "UTF-16 text".into(),
            "convert it first, with `iconv -f UTF-16 -t UTF-8`".into(),
        ),
        None => return Ok(()),
    };
    context.control.observer.warning(&format!(
        "{}: this looks like {kind}, which is read undecoded as in Hadoop; {remedy}",
        file.path().display()
    ));
    Ok(())
}

fn owned_range(
    context: &Context,
    file: &OpenFile,
    split: Range<u64>,
    terminator: &Terminator,
) -> Result<Range<u64>> {
    let boundary = |mut offset: u64, limit: u64| {
        let (mut search, mut probe_bytes) = (BoundarySearch::new(terminator), 4 << 10);
        while offset < limit.min(file.size_bytes()) {
            context.control.cancel.check()?;
            let probe = file.read_at(context, offset, probe_bytes)?;
            if let Some(at) = search.feed(&probe) {
                return Ok(Some(offset + at as u64));
            }
            offset += probe.len() as u64;
            probe_bytes = BUFFER_BYTES.min(probe_bytes * 16);
        }
        Result::<_>::Ok(None)
    };
    // From this limit on, the search from the split's end would find the same boundary.
    let start = match split.start {
        0 => Some(0),
        start => boundary(start, split.end + 2 * terminator.length_max() as u64)?,
    };
    Ok(match start {
        Some(start) => start..boundary(split.end, u64::MAX)?.unwrap_or(u64::MAX),
        None => split.end..split.end,
    })
}

/// Fails, as Hadoop does, where something else follows the compressed data.
struct WithoutJunk(Content, PathBuf);

impl Source for WithoutJunk {
    fn pull(&mut self) -> io::Result<Option<Bytes>> {
        let piece = self.0.pull()?;
        if self.0.flaw().is_some() {
            return Err(Error::input(&self.1, "something else follows the compressed data").into());
        }
        Ok(piece)
    }
}

/// A bzip2 split owns the blocks that start in it, and its lines follow from their content as a
/// plain split's do.
struct Bzip2Lines {
    context: Context,
    path: PathBuf,
    decoder: SplitDecoder<FileSource>,
    end_bytes: u64,
    /// `None` once the end has been found.
    end_search: Option<BoundarySearch>,
    skipped_bytes: u64,
    first: Bytes,
}

impl Bzip2Lines {
    fn open(
        context: &Context,
        file: &OpenFile,
        split: Range<u64>,
        terminator: &Terminator,
    ) -> Result<Self> {
        let [start_bytes, end_bytes] = [split.start, split.end].map(|at| {
            if at == 0 {
                0
            } else {
                at.max(FIRST_BLOCK_END_BYTES)
            }
        });
        let stored = file.range(start_bytes..u64::MAX).into_source(context);
        let mut lines = Self {
            context: context.clone(),
            path: file.path().to_owned(),
            decoder: SplitDecoder::new(&context.workers, stored, start_bytes)?,
            end_bytes,
            end_search: Some(BoundarySearch::new(terminator)),
            skipped_bytes: 0,
            first: Bytes::new(),
        };
        let mut search = BoundarySearch::new(terminator);
        while start_bytes > 0
            && let Some(piece) = lines.pull()?
        {
            let boundary = search.feed(&piece);
            lines.skipped_bytes += boundary.unwrap_or(piece.len()) as u64;
            if let Some(at) = boundary {
                lines.first = piece.slice(at..);
                break;
            }
        }
        Ok(lines)
    }
}

impl Source for Bzip2Lines {
    fn pull(&mut self) -> io::Result<Option<Bytes>> {
        let Some(end_search) = self.end_search.as_mut().filter(|_| self.first.is_empty()) else {
            return self.first.pull();
        };
        self.context.control.cancel.check()?;
        let piece = self
            .decoder
            .pull()
            .map_err(|error| match Error::from(error) {
                Error::Other(source) => Error::Damaged {
                    path: self.path.clone(),
                    source,
                },
                named => named,
            })?;
        for note in self.decoder.take_notes() {
            self.context
                .control
                .observer
                .warning(&format!("{}: {note}", self.path.display()));
        }
        let mut piece = piece.unwrap_or_default();
        if self.decoder.block_offset_bytes() >= self.end_bytes
            && let Some(at) = end_search.feed(&piece)
        {
            piece.truncate(at);
            self.end_search = None;
        }
        piece.pull()
    }
}

//! Units, the chunks that they yield, and a chunk's feed.

use std::ops::Range;
use std::sync::Arc;

use pipemill_codecs::Bytes;

use super::Chunking;
use super::hold::Origin;
use super::open::{Body, Opener};
use super::pack;
use crate::context::Context;
use crate::control::Cancel;
use crate::error::{Error, Result};
use crate::feed::{Feed, Segment};
use crate::input::Input;
use crate::job::Job;
use crate::read::FileRange;
use crate::spool::Spool;
use crate::step::Span;

/// A stretch of the input that makes one part of a folder.
#[derive(Clone)]
pub enum Unit<'a> {
    /// An input to be cut into chunks.
    Divisible(usize),
    /// Inputs that make one chunk together.
    Whole(Range<usize>),
    Split(&'a [Span]),
}

impl Unit<'_> {
    pub fn is_divisible(&self) -> bool {
        matches!(self, Self::Divisible(_))
    }
}

pub fn units<'a>(context: &Context, job: &'a Job) -> Vec<Unit<'a>> {
    let count = job.inputs.len();
    match &job.map.chunking {
        Chunking::Splits(splits) => splits.iter().map(|spans| Unit::Split(spans)).collect(),
        _ if count == 0 => vec![Unit::Whole(0..0)],
        Chunking::Single => vec![Unit::Whole(0..count)],
        _ if job.keeps_files_whole() => (0..count).map(|at| Unit::Whole(at..at + 1)).collect(),
        Chunking::Packed(chunk_bytes) => pack::asked(context, job, *chunk_bytes),
        _ if pack::is_unseen(job) => pack::unseen(context, job),
        _ => (0..count).map(Unit::Divisible).collect(),
    }
}

/// What one task reads. It can be fed more than once.
pub struct Chunk {
    pub spans: Vec<Span>,
    pub header: Bytes,
    pub lines: Lines,
    /// Known once the lines are held for a search.
    pub origins: Vec<Origin>,
}

pub enum Lines {
    File(FileRange, Bytes),
    Spooled(Arc<Spool>),
    /// These inputs, opened as they are reached.
    Inputs(Range<usize>),
    /// The chunk's spans, as they are.
    Spans,
}

impl Chunk {
    pub fn of_inputs(job: &Job, indices: Range<usize>) -> Self {
        Self {
            spans: job.inputs[indices.clone()]
                .iter()
                .map(Span::whole)
                .collect(),
            header: Bytes::new(),
            lines: Lines::Inputs(indices),
            origins: Vec::new(),
        }
    }

    pub fn of_split(spans: &[Span]) -> Self {
        Self {
            spans: spans.to_vec(),
            header: Bytes::new(),
            lines: Lines::Spans,
            origins: Vec::new(),
        }
    }

    /// Whether cutting left nothing for it. Whole inputs and splits are run even when empty.
    pub fn is_empty(&self) -> bool {
        match &self.lines {
            Lines::File(lines, _) => lines.range.is_empty(),
            Lines::Spooled(spool) => spool.length_bytes() == 0,
            Lines::Inputs(_) | Lines::Spans => false,
        }
    }

    /// How many stored bytes feeding it would read.
    pub fn unread_bytes(&self) -> u64 {
        let stored = |span: &Span| match &span.range {
            Some(range) => range.end - range.start,
            None => span.input.size_bytes().unwrap_or(0),
        };
        match self.lines {
            Lines::Spooled(_) => 0,
            _ => self.spans.iter().map(stored).sum(),
        }
    }

    pub fn feed<'a>(&self, opener: &'a Opener<'a>) -> Feed<'a> {
        let context = opener.context;
        let segments = match &self.lines {
            Lines::File(range, supplied) => {
                Body::File(range.clone(), supplied.clone()).into_segments()
            }
            Lines::Spooled(spool) => vec![Segment::stream(spool.replay())],
            Lines::Inputs(indices) => {
                return opener.converted(inputs_feed(opener, indices.clone()));
            }
            Lines::Spans => {
                let segments = self
                    .spans
                    .clone()
                    .into_iter()
                    .map(|span| span_segment(context, span));
                return Feed::of_segments(context, Cancel::default(), segments);
            }
        };
        self.under_header(opener, segments)
    }

    pub(super) fn under_header<'a>(
        &self,
        opener: &'a Opener<'a>,
        mut segments: Vec<Segment<'a>>,
    ) -> Feed<'a> {
        segments.insert(0, Segment::stream(self.header.clone()));
        let segments = segments.into_iter().map(Ok);
        opener.converted(Feed::of_segments(
            opener.context,
            Cancel::default(),
            segments,
        ))
    }
}

fn span_segment<'a>(context: &Context, span: Span) -> Result<Segment<'a>> {
    Ok(match span.range {
        Some(range) => Segment::File(span.input.open_file()?.range(range)),
        None => Segment::stream(span.input.open(context)?),
    })
}

/// The inputs one after another, under the first header.
fn inputs_feed<'a>(opener: &'a Opener<'a>, indices: Range<usize>) -> Feed<'a> {
    let abandon = opener.abandon_for(&indices);
    let (mut first_header, end) = (Bytes::new(), indices.end);
    let mut open = {
        let abandon = abandon.clone();
        move |index: usize| {
            let mut opened = opener.open(index, &abandon)?;
            if first_header.is_empty() && opened.header.is_empty() && index + 1 == end {
                opened.header = opener.stand_in_header();
            }
            let mut segments = opened.body.into_segments();
            if share_header(&mut first_header, &opened.header, &opener.job.inputs[index])? {
                segments.insert(0, Segment::stream(opened.header));
            }
            Ok(segments)
        }
    };
    let segments = indices.flat_map(move |index| match open(index) {
        Ok(segments) => segments.into_iter().map(Ok).collect(),
        Err(error) => vec![Err(error)],
    });
    Feed::of_segments(opener.context, abandon, segments)
}

/// Makes `header` that of the inputs that share a mapper if they have none yet, and says so.
pub fn share_header(shared: &mut Bytes, header: &Bytes, input: &Input) -> Result<bool> {
    let is_first = shared.is_empty();
    if is_first {
        *shared = header.clone();
    } else if !header.is_empty() && !is_same_header(header, shared) {
        let cause = "its header differs from that of an input that shares its mapper";
        return Err(Error::input(&input.path, cause));
    }
    Ok(is_first)
}

/// Whether two headers differ only in their byte order marks and line ends.
fn is_same_header(left: &[u8], right: &[u8]) -> bool {
    fn lines(header: &[u8]) -> impl Iterator<Item = &[u8]> {
        let header = header.strip_prefix(super::open::UTF8_BOM).unwrap_or(header);
        let lines = header.split(|byte| b"\r\n".contains(byte));
        lines.filter(|line| !line.is_empty())
    }
    lines(left).eq(lines(right))
}

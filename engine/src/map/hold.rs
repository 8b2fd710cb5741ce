//! Holding a chunk's lines in a spool, so that they or any of them can be fed again.

use std::ops::Range;
use std::sync::Arc;

use pipemill_codecs::{Source, copy};

use super::chunk::{Chunk, Lines, share_header};
use super::open::{Body, Opener};
use crate::control::Cancel;
use crate::error::Result;
use crate::feed::{Feed, Segment};
use crate::input::Input;
use crate::spool::Spool;

/// How much text there is.
#[derive(Clone, Copy, Default)]
pub struct Tally {
    pub line_count: u64,
    pub length_bytes: u64,
}

impl Tally {
    pub fn add(&mut self, bytes: &[u8], terminator: u8) {
        self.line_count += memchr::memchr_iter(terminator, bytes).count() as u64;
        self.length_bytes += bytes.len() as u64;
    }

    pub fn add_all(&mut self, source: &mut dyn Source, terminator: u8) -> Result<()> {
        while let Some(piece) = source.pull()? {
            self.add(&piece, terminator);
        }
        Ok(())
    }
}

/// Where the held lines from `held_start` on came from.
pub struct Origin {
    pub held_start: u64,
    pub input: Arc<Input>,
    /// As in a span's range.
    pub start: u64,
    /// What came before them, where that cannot be read again.
    pub before: Option<Tally>,
}

impl Chunk {
    /// Reads now whatever could not be read a second time.
    pub fn make_repeatable(&mut self, opener: &Opener<'_>) -> Result<()> {
        let has_pipe = self
            .spans
            .iter()
            .any(|span| span.input.size_bytes().is_none());
        if has_pipe && matches!(self.lines, Lines::Inputs(_)) {
            self.hold(opener, 0..u64::MAX)?;
        }
        Ok(())
    }

    /// Holds the lines, and notes their origins. Of whole inputs, only the bytes in `window` are
    /// taken. `None` for a split that is not lines.
    pub fn hold(&mut self, opener: &Opener<'_>, window: Range<u64>) -> Result<Option<Arc<Spool>>> {
        let (context, terminator) = (opener.context, opener.job.terminator);
        let mut spool = Spool::new(&context.spool_space);
        let feed_of = |body: Body| {
            Feed::of_segments(
                context,
                Cancel::default(),
                body.into_segments().into_iter().map(Ok),
            )
        };
        let mut note = |spool: &Spool, index: usize, before| {
            let span = &self.spans[index];
            let start = span.range.as_ref().map_or(0, |range| range.start);
            let (held_start, input) = (spool.length_bytes(), Arc::clone(&span.input));
            self.origins.push(Origin {
                held_start,
                input,
                start,
                before,
            });
        };
        match &self.lines {
            Lines::Spooled(spool) => return Ok(Some(Arc::clone(spool))),
            Lines::File(range, supplied) => {
                note(&spool, 0, None);
                copy(
                    &mut feed_of(Body::File(range.clone(), supplied.clone())),
                    &mut spool,
                )?;
            }
            Lines::Inputs(indices) => {
                for index in indices.clone() {
                    let opened = opener.open(index, &Cancel::default())?;
                    share_header(&mut self.header, &opened.header, &opener.job.inputs[index])?;
                    let mut before = opened.taken;
                    let held_start = spool.length_bytes();
                    keep_window(
                        &mut feed_of(opened.body),
                        &window,
                        (&mut before, terminator),
                        &mut spool,
                    )?;
                    let input = Arc::clone(&opener.job.inputs[index]);
                    self.origins.push(Origin {
                        held_start,
                        input,
                        start: 0,
                        before: Some(before),
                    });
                }
            }
            Lines::Spans => {
                for (index, span) in self.spans.iter().enumerate() {
                    let Some(mut lines) = opener.job.map.step.split_lines(context, span)? else {
                        return Ok(None);
                    };
                    note(&spool, index, None);
                    copy(&mut lines, &mut spool)?;
                }
            }
        }
        let spool = Arc::new(spool);
        self.lines = Lines::Spooled(Arc::clone(&spool));
        Ok(Some(spool))
    }

    /// The header, and these ranges of the held `lines`.
    pub fn excerpt<'a>(
        &self,
        opener: &'a Opener<'a>,
        lines: &Arc<Spool>,
        ranges: Vec<Range<u64>>,
    ) -> Feed<'a> {
        let segments = ranges
            .into_iter()
            .map(|range| Segment::stream(lines.replay_range(range)));
        self.under_header(opener, segments.collect())
    }
}

/// Keeps what `source` has in `window`, and adds what comes before that to `before`.
fn keep_window(
    source: &mut dyn Source,
    window: &Range<u64>,
    (before, terminator): (&mut Tally, u8),
    spool: &mut Spool,
) -> Result<()> {
    let mut offset = before.length_bytes;
    while offset < window.end
        && let Some(piece) = source.pull()?
    {
        let within = |at: u64| at.saturating_sub(offset).min(piece.len() as u64) as usize;
        let (start, end) = (within(window.start), within(window.end));
        before.add(&piece[..start], terminator);
        spool.keep(piece.slice(start..end.max(start)))?;
        offset += piece.len() as u64;
    }
    Ok(())
}

//! Holding a chunk's lines in a spool, so that they or any of them can be fed again.

use std::ops::Range;
use std::sync::Arc;

use pipemill_codecs::{Source, copy};

use super::chunk::{Chunk, Lines, share_header};
use super::line_ends::{LineEnds, Tally};
use super::open::{Body, Opener};
use crate::control::Cancel;
use crate::error::Result;
use crate::feed::{Feed, Segment};
use crate::input::Input;
use crate::spool::Spool;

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

    /// Holds the lines, and notes their origins. Of whole inputs, only those that start in `window`
    /// are taken. `None` for a split that is not lines.
    pub fn hold(&mut self, opener: &Opener<'_>, window: Range<u64>) -> Result<Option<Arc<Spool>>> {
        let (context, ends) = (opener.context, LineEnds::of(opener.job));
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
                        (&mut before, ends),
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

/// Keeps the lines of `source` that start in `window`, and adds the earlier ones to `before`.
fn keep_window(
    source: &mut dyn Source,
    window: &Range<u64>,
    (before, ends): (&mut Tally, LineEnds),
    spool: &mut Spool,
) -> Result<()> {
    let (mut offset, mut last_byte, mut has_begun) = (before.length_bytes, None, false);
    while let Some(piece) = source.pull()? {
        let starts_line = |at: &usize| {
            let left = piece[..*at].last().copied().or(last_byte);
            left.is_none_or(|left| ends.fall_between(left, piece[*at]))
        };
        let line_from = |from: u64| {
            let within = from.saturating_sub(offset).min(piece.len() as u64) as usize;
            (within..piece.len()).find(starts_line)
        };
        let start = has_begun.then_some(0).or_else(|| line_from(window.start));
        let end = line_from(window.end);
        has_begun = start.is_some();
        let start = start.unwrap_or(piece.len());
        before.add(&piece[..start], ends);
        spool.keep(piece.slice(start..end.unwrap_or(piece.len()).max(start)))?;
        if end.is_some() {
            break;
        }
        offset += piece.len() as u64;
        last_byte = piece.last().copied().or(last_byte);
    }
    Ok(())
}

//! Cuts one input into chunks of whole lines. Only the bytes near a cut are scanned.
//!
//! The cuts are part of the format of a resumed job's state: see [`crate::resume`].

use std::path::Path;
use std::time::{Duration, Instant};

use pipemill_codecs::{BUFFER_BYTES, Bytes, Source};

use super::Chunking;
use super::chunk::{Chunk, Lines};
use super::hold::Origin;
use super::line_ends::LineEnds;
use super::open::{Body, Opened, Opener};
use crate::context::Context;
use crate::control::Cancel;
use crate::error::{Error, Result};
use crate::job::Job;
use crate::read::{FileRange, PipeWatch};
use crate::resources::CutRule;
use crate::sort::RECORD_BYTES_MAX;
use crate::spool::Spool;
use crate::step::Span;

/// Below this, starting a process costs more than a second core saves.
const AUTO_BYTES_MIN: u64 = 256 << 10;

/// The same for standard filters, which do little to a byte.
pub const FILTER_BYTES_MIN: u64 = 1 << 20;

/// Starting `cat` costs a tenth of passing this much through it, and the output still fits memory.
const AUTO_BYTES_MAX: u64 = 16 << 20;

/// Long-lived mappers take small chunks, which cost nothing and balance well.
const UNORDERED_BYTES: u64 = 1 << 20;

/// How long lines from a slow pipe, such as `tail -f`, wait for their chunk to fill.
const PIPE_PATIENCE: Duration = Duration::from_millis(500);

/// Chunks shrink with what remains, so that all the workers finish together. Each costs a start,
/// which for Python is as much as a megabyte of work, so they stop at a 24th of a worker's share.
pub fn auto_bytes(context: &Context, job_bytes: u64, remaining_bytes: u64) -> u64 {
    let share_bytes = (remaining_bytes / 3 * 2).max(job_bytes / 24) / context.cut_rule().slot_count;
    share_bytes.clamp(AUTO_BYTES_MIN, AUTO_BYTES_MAX)
}

/// The limit on chunks that wait in memory, as their output does too unless it is sorted.
pub fn held_bytes_max(context: &Context, job: &Job) -> u64 {
    let CutRule {
        slot_count,
        spool_bytes,
    } = context.cut_rule();
    let waiting_count = match job.reduce {
        Some(_) => slot_count + 1,
        None => 3 * slot_count,
    };
    (spool_bytes / waiting_count).max(BUFFER_BYTES as u64)
}

pub struct Cutter {
    index: usize,
    opened: Opened,
    /// What the last cut left of a piece of a stream.
    rest: Bytes,
}

impl Cutter {
    pub fn open(opener: &Opener<'_>, index: usize) -> Result<Self> {
        let opened = opener.open(index, &Cancel::default())?;
        Ok(Self {
            index,
            opened,
            rest: Bytes::new(),
        })
    }

    /// Whether a cut is a matter of one small read.
    pub fn is_quick(&self) -> bool {
        matches!(self.opened.body, Body::File(..))
    }

    /// The next chunk, its length, and whether it is the last.
    pub fn cut(&mut self, opener: &Opener<'_>) -> Result<(Chunk, u64, bool)> {
        let (context, ends) = (opener.context, LineEnds::of(opener.job));
        let (target_bytes, is_auto) = self.target_bytes(opener);
        let (lines, length, is_last) = match &mut self.opened.body {
            Body::File(uncut, supplied) => {
                let start = uncut.range.start;
                uncut.range.start = line_end(opener, uncut, target_bytes)?;
                let is_last = uncut.range.is_empty();
                let supplied = if is_last {
                    supplied.clone()
                } else {
                    Bytes::new()
                };
                let lines = Lines::File(uncut.file.range(start..uncut.range.start), supplied);
                (lines, uncut.range.start - start, is_last)
            }
            Body::Stream(source, pipe) => {
                let mut spool = Spool::new(&context.spool_space);
                let pipe = pipe.as_ref().filter(|_| is_auto);
                let limit = (
                    target_bytes,
                    opener,
                    opener.job.inputs[self.index].path.as_path(),
                );
                let is_last = fill(&mut spool, &mut self.rest, source, pipe, limit)?;
                let length = spool.length_bytes();
                (Lines::Spooled(spool.into()), length, is_last)
            }
        };
        let mut span = Span::whole(&opener.job.inputs[self.index]);
        let (before, mut origins) = (self.opened.taken, Vec::new());
        let start = before.length_bytes;
        match &lines {
            // A stream's lines can be counted only as they pass.
            Lines::Spooled(spool) if opener.job.bad_lines.is_some() => {
                self.opened.taken.add_all(&mut spool.replay(), ends)?;
                let input = span.input.clone();
                origins.push(Origin {
                    held_start: 0,
                    input,
                    start,
                    before: Some(before),
                });
            }
            _ => self.opened.taken.length_bytes += length,
        }
        span.range = (start > 0 || !is_last).then_some(start..start + length);
        let header = self.opened.header.clone();
        Ok((
            Chunk {
                spans: vec![span],
                header,
                lines,
                origins,
            },
            length,
            is_last,
        ))
    }

    /// The size to aim for, and whether it was ours to choose.
    fn target_bytes(&self, opener: &Opener<'_>) -> (u64, bool) {
        let (job, (bytes, is_auto)) = (opener.job, self.bytes_by_rule(opener));
        let is_filter = job.map.step.is_blind_to_files() && !job.map.step.is_identity();
        match is_auto && is_filter && job.resume.is_none() {
            true => (bytes.max(FILTER_BYTES_MIN), true),
            false => (bytes, is_auto),
        }
    }

    /// The same, by the rule that a resumed job keeps to.
    fn bytes_by_rule(&self, opener: &Opener<'_>) -> (u64, bool) {
        let (context, bytes_after) = (opener.context, opener.bytes_after(self.index));
        match (&opener.job.map.chunking, &self.opened.body) {
            _ if self.opened.is_utf16 => (u64::MAX, false),
            (Chunking::Bytes(bytes) | Chunking::Packed(Some(bytes)), _) => (*bytes, false),
            (Chunking::Unordered, _) => (UNORDERED_BYTES, true),
            (_, Body::File(uncut, _)) => (
                auto_bytes(
                    context,
                    opener.job_bytes(),
                    uncut.range.end - uncut.range.start + bytes_after,
                ),
                true,
            ),
            // A stream of unknown length is taken to go on for 1.5 times as long again.
            (_, Body::Stream(..)) => {
                let bytes = auto_bytes(
                    context,
                    opener.job_bytes(),
                    self.opened.taken.length_bytes * 3 / 2 + bytes_after,
                );
                (bytes.min(held_bytes_max(context, opener.job)), true)
            }
        }
    }
}

/// The line ends inside input `index` that cut it into stretches of about `target_bytes`. Only a
/// large plain file has any.
pub fn line_cuts(opener: &Opener<'_>, index: usize, target_bytes: u64) -> Result<Vec<u64>> {
    let (opened, mut cuts) = (opener.open(index, &Cancel::default())?, Vec::new());
    if let (Body::File(mut uncut, _), false) = (opened.body, opened.is_utf16) {
        while let cut = line_end(opener, &uncut, target_bytes)?
            && cut < uncut.range.end
        {
            cuts.push(cut);
            uncut.range.start = cut;
        }
    }
    Ok(cuts)
}

/// The offset just past the first terminator that makes a chunk of at least `target_bytes`.
fn line_end(opener: &Opener<'_>, uncut: &FileRange, target_bytes: u64) -> Result<u64> {
    let context = opener.context;
    let mut offset = uncut.range.start.saturating_add(target_bytes - 1);
    let mut probe_bytes = 4 << 10;
    while offset < uncut.range.end {
        context.control.cancel.check()?;
        let probe = uncut.file.read_at(context, offset, probe_bytes)?;
        if let Some(end) = opener.line_end(&probe) {
            return Ok(offset + end as u64);
        }
        offset += probe.len() as u64;
        probe_bytes = BUFFER_BYTES.min(probe_bytes * 16);
    }
    Ok(uncut.range.end)
}

/// Moves one chunk from `rest` and `source` into `spool`, and returns whether the stream ended.
/// A line has to be held whole, so an endless one is refused before it fills the disk.
fn fill(
    spool: &mut Spool,
    rest: &mut Bytes,
    source: &mut dyn Source,
    slow_pipe: Option<&PipeWatch>,
    (target_bytes, opener, path): (u64, &Opener<'_>, &Path),
) -> Result<bool> {
    let (started, mut follows_cr) = (Instant::now(), false);
    loop {
        if rest.is_empty() {
            let Some(piece) = source.pull()? else {
                return Ok(true);
            };
            *rest = piece;
        }
        // The cut falls in the same place wherever the stream's pieces end.
        if follows_cr {
            spool.keep(rest.split_to(rest.starts_with(b"\n").into()))?;
            return Ok(false);
        }
        let missing_bytes = (target_bytes - 1).saturating_sub(spool.length_bytes());
        let skipped = missing_bytes.min(rest.len() as u64) as usize;
        let mut end = opener.line_end(&rest[skipped..]).map(|end| skipped + end);
        follows_cr = opener.job.map.normalises_line_ends && rest[skipped..].ends_with(b"\r");
        if let Some(pipe) = slow_pipe.filter(|_| end.is_none()) {
            let patience = PIPE_PATIENCE.saturating_sub(started.elapsed());
            if patience.is_zero() || !pipe.has_more(patience)? {
                end = memchr::memrchr(opener.job.terminator, rest).map(|last| last + 1);
            }
        }
        spool.keep(rest.split_to(end.unwrap_or(rest.len())))?;
        if spool.length_bytes().saturating_sub(target_bytes) > RECORD_BYTES_MAX as u64 {
            let cause = format!(
                "a record is longer than {} MiB, the limit; is this text?",
                RECORD_BYTES_MAX >> 20
            );
            return Err(Error::input(path, cause));
        }
        if end.is_some() {
            return Ok(false);
        }
    }
}

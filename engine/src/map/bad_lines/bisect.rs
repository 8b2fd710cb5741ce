//! Narrows lines that make a mapper fail down to single ones.
//!
//! Each step halves the bytes, so one bad line costs about `log2(bytes)` runs, which together read
//! the lines once more. The search ends at the first failure that no single line explains.

use std::ops::Range;
use std::slice;
use std::sync::Arc;

use pipemill_codecs::Source;

use crate::error::Result;
use crate::map::line_ends::LineEnds;
use crate::process::ProgramFailure;
use crate::spool::Spool;

/// Runs the mapper on these ranges, joined, and returns its failure if it fails.
pub type Probe<'a> = &'a dyn Fn(&[Range<u64>]) -> Result<Option<Box<ProgramFailure>>>;

/// What the search comes upon next.
pub enum Finding {
    /// This line fails alone, in this way.
    Line(Range<u64>, Box<ProgramFailure>),
    /// These lines failed together, but not when divided. The search is over.
    Together(Range<u64>),
}

pub struct Bisection<'a> {
    lines: &'a Arc<Spool>,
    ends: LineEnds,
    probe: Probe<'a>,
    /// What is left to search, last first, and for each the range whose failure it is taken to
    /// explain. Without one, it has yet to be tried.
    suspects: Vec<(Range<u64>, Option<Range<u64>>)>,
}

impl<'a> Bisection<'a> {
    /// All of `lines`, which are not none, are known to fail.
    pub fn new(lines: &'a Arc<Spool>, ends: LineEnds, probe: Probe<'a>) -> Self {
        let all = 0..lines.length_bytes();
        Self {
            lines,
            ends,
            probe,
            suspects: vec![(all.clone(), Some(all))],
        }
    }

    /// The next finding, in the order of the lines.
    pub fn next(&mut self) -> Result<Option<Finding>> {
        while let Some((range, failed)) = self.suspects.pop() {
            let failed = match failed {
                Some(failed) => failed,
                None if (self.probe)(slice::from_ref(&range))?.is_some() => range.clone(),
                None => continue,
            };
            let Some(middle) = self.middle(&range)? else {
                return self.try_alone(range, failed).map(Some);
            };
            let (left, right) = (range.start..middle, middle..range.end);
            match (self.probe)(slice::from_ref(&left))? {
                Some(_) => self
                    .suspects
                    .extend([(right, None), (left.clone(), Some(left))]),
                None => self.suspects.push((right, Some(failed))),
            }
        }
        Ok(None)
    }

    /// A line is blamed only if it fails three times running, lest chance convict it. Once it
    /// follows the first line, lest it be blamed for not being the header that the mapper expects.
    fn try_alone(&mut self, line: Range<u64>, failed: Range<u64>) -> Result<Finding> {
        let mut first = 0..line.start;
        while !first.is_empty()
            && let Some(middle) = self.middle(&first)?
        {
            first.end = middle;
        }
        let pair = [first, line.clone()];
        let runs = [&pair[..], &pair[1..], &pair[1..]];
        let failures = runs.iter().map(|ranges| (self.probe)(ranges).transpose());
        let failures: Option<Result<Vec<_>>> = failures.collect();
        Ok(
            match failures
                .transpose()?
                .and_then(|mut failures| failures.pop())
            {
                Some(failure) => Finding::Line(line, failure),
                None => {
                    self.suspects.clear();
                    Finding::Together(failed)
                }
            },
        )
    }

    /// The start of a line near the middle of `range`, unless that is one line.
    fn middle(&self, range: &Range<u64>) -> Result<Option<u64>> {
        let (end, (one, other)) = (self.ends.text_end(self.lines, range)?, self.ends.bytes());
        let half = range.start.midpoint(end);
        for (part, is_first_wanted) in [(half..end, true), (range.start..half, false)] {
            let (mut offset, mut found) = (part.start, None);
            let mut source = self.lines.replay_range(part);
            while let Some(piece) = source
                .pull()?
                .filter(|_| found.is_none() || !is_first_wanted)
            {
                let search = if is_first_wanted {
                    memchr::memchr2
                } else {
                    memchr::memrchr2
                };
                found = search(one, other, &piece)
                    .map(|at| offset + at as u64)
                    .or(found);
                offset += piece.len() as u64;
            }
            if let Some(at) = found {
                let pair = self.lines.read(at..at + 2)?;
                let is_crlf = !self.ends.fall_between(pair[0], pair[1]);
                return Ok(Some(at + 1 + u64::from(is_crlf)));
            }
        }
        Ok(None)
    }
}

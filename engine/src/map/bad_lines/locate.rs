//! From a place in a chunk's held lines to a line of an input.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, Mutex};

use pipemill_codecs::Source;

use crate::context::lock;
use crate::error::Result;
use crate::input::Input;
use crate::map::Plan;
use crate::map::hold::Origin;
use crate::map::line_ends::{LineEnds, Tally};
use crate::spool::Spool;
use crate::step::Span;

/// Where a line starts.
pub struct Location {
    pub input: Arc<Input>,
    /// What comes before it in the input's content.
    pub before: Tally,
}

impl fmt::Display for Location {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (line, path) = (self.before.line_count + 1, self.input.path.display());
        write!(formatter, "line {line} of {path}")
    }
}

/// Lines are counted only when one has to be named, and then on from the nearest earlier count.
#[derive(Default)]
pub struct Locator(Mutex<BTreeMap<(usize, u64), Tally>>);

impl Locator {
    pub fn locate(
        &self,
        plan: &Plan<'_>,
        lines: &Arc<Spool>,
        origins: &[Origin],
        offset: u64,
    ) -> Result<Location> {
        let origin = &origins[origins.partition_point(|it| it.held_start <= offset) - 1];
        let mut before = origin
            .before
            .map_or_else(|| self.before(plan, origin), Ok)?;
        before.add_all(
            &mut lines.replay_range(origin.held_start..offset),
            LineEnds::of(plan.job),
        )?;
        Ok(Location {
            input: Arc::clone(&origin.input),
            before,
        })
    }

    fn before(&self, plan: &Plan<'_>, origin: &Origin) -> Result<Tally> {
        let (mut counted, input) = (lock(&self.0), Arc::as_ptr(&origin.input) as usize);
        let nearest = counted
            .range((input, 0)..=(input, origin.start))
            .next_back();
        let (from, mut before) = nearest
            .map(|(key, tally)| (key.1, *tally))
            .unwrap_or_default();
        if from < origin.start {
            let between = Span {
                input: Arc::clone(&origin.input),
                range: Some(from..origin.start),
            };
            let mut source: Box<dyn Source> =
                match plan.job.map.step.split_lines(plan.context, &between)? {
                    Some(source) => source,
                    None => {
                        let range = origin.input.open_file()?.range(from..origin.start);
                        Box::new(range.into_source(plan.context).uncounted())
                    }
                };
            before.add_all(&mut source, LineEnds::of(plan.job))?;
        }
        counted.insert((input, origin.start), before);
        Ok(before)
    }
}

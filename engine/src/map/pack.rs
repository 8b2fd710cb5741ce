//! Small inputs that share a run of the mapper: on request, or where nothing could tell.

use std::sync::Arc;

use pipemill_codecs::{Sink, Source};

use super::chunk::{Chunk, Unit};
use super::cut::auto_bytes;
use super::{Chunking, Plan};
use crate::context::Context;
use crate::error::Result;
use crate::feed::Feed;
use crate::job::Job;
use crate::output::Target;
use crate::reduce::Combine;
use crate::spool::Spool;
use crate::step::{Step, Task};
use crate::storage::is_remote;

/// With fewer inputs little time is saved, and a failure is better told by its one file.
const INPUTS_MIN: usize = 32;

/// Whether small inputs are packed unasked. Otherwise they show in a program's environment, as the
/// parts of a folder, by their headers, and in the places that a resumed job or a search goes by.
pub fn is_unseen(job: &Job) -> bool {
    let has_no_trace_of_files = match &job.reduce {
        Some(reduce) => matches!(reduce.combine, None | Some(Combine::Aggregate(_))),
        None => !matches!(job.output.target, Target::Folder(_)),
    };
    matches!(job.map.chunking, Chunking::Auto)
        && job.inputs.len() >= INPUTS_MIN
        && job.map.step.is_blind_to_files()
        && has_no_trace_of_files
        && job.map.header_lines == 0
        && job.resume.is_none()
        && job.bad_lines.is_none()
        // A pack's inputs are opened in turn, which a network would make slow.
        && !job.inputs.iter().any(|input| is_remote(&input.path))
}

pub fn units<'a>(context: &Context, job: &Job, chunk_bytes: Option<u64>) -> Vec<Unit<'a>> {
    let sizes = || job.inputs.iter().map(|input| input.size_bytes());
    let job_bytes: u64 = sizes().flatten().sum();
    let mut remaining_bytes = job_bytes;
    let (mut units, mut room_bytes) = (Vec::new(), 0);
    for (index, size) in sizes().enumerate() {
        let pack_bytes =
            chunk_bytes.unwrap_or_else(|| auto_bytes(context, job_bytes, remaining_bytes));
        match (size, units.last_mut()) {
            (Some(size), Some(Unit::Whole(pack))) if size <= room_bytes => {
                pack.end += 1;
                room_bytes -= size;
            }
            (Some(size), _) if size <= pack_bytes => {
                units.push(Unit::Whole(index..index + 1));
                room_bytes = pack_bytes - size;
            }
            _ => units.push(Unit::Divisible(index)),
        }
        remaining_bytes -= size.unwrap_or(0);
    }
    units
}

/// The mapper, run on each input of a pack by itself.
pub struct Apart<'a> {
    plan: &'a Plan<'a>,
    chunk: &'a Chunk,
    lines: Arc<Spool>,
}

impl<'a> Apart<'a> {
    /// The way to map a pack that was not asked for, if its held `lines` have a NUL. grep stops
    /// printing at one, which must not cost other files their matches.
    pub fn if_binary(
        plan: &'a Plan<'a>,
        chunk: &'a Chunk,
        lines: Arc<Spool>,
    ) -> Result<Option<Self>> {
        let mut pieces = lines.replay();
        while let Some(piece) = pieces.pull()? {
            if memchr::memchr(0, &piece).is_some() {
                return Ok(Some(Self { plan, chunk, lines }));
            }
        }
        Ok(None)
    }
}

impl Step for Apart<'_> {
    fn run(&self, task: &Task<'_>, _: Feed<'_>, output: &mut dyn Sink) -> Result<()> {
        let Self { plan, chunk, lines } = self;
        let starts = || chunk.origins.iter().map(|origin| origin.held_start);
        let ends = starts().skip(1).chain([lines.length_bytes()]);
        for (spans, (start, end)) in chunk.spans.chunks(1).zip(starts().zip(ends)) {
            let feed = chunk.excerpt(&plan.opener, lines, std::iter::once(start..end).collect());
            Step::run(*plan, &Task { spans, ..*task }, feed, output)?;
        }
        Ok(())
    }
}

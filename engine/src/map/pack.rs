//! Small inputs that share a run of the mapper: on request, or where nothing could tell.

use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;

use pipemill_codecs::{Codec, Sink, Source};

use super::chunk::{Chunk, Unit};
use super::cut::{FILTER_BYTES_MIN, auto_bytes, held_bytes_max};
use super::{Chunking, Plan};
use crate::context::Context;
use crate::error::{Error, Result};
use crate::feed::Feed;
use crate::gather::{Delivery, Gather, Nowhere};
use crate::input::Input;
use crate::job::Job;
use crate::output::Target;
use crate::reduce::Combine;
use crate::spool::Spool;
use crate::step::{Excerpt, Step, Task};
use crate::storage::is_remote;

/// With fewer inputs little time is saved.
const INPUTS_MIN: usize = 32;

/// How much a compressed log grows. A wrong guess costs some speed or temporary space.
const ASSUMED_RATIO: u64 = 16;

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

/// Packs of `chunk_bytes` as stored, or else of a size that suits the job.
pub fn asked<'a>(context: &Context, job: &Job, chunk_bytes: Option<u64>) -> Vec<Unit<'a>> {
    units(job, Input::size_bytes, |job_bytes, remaining_bytes| {
        chunk_bytes.unwrap_or_else(|| auto_bytes(context, job_bytes, remaining_bytes))
    })
}

/// Packs that fit in memory once decoded, since they are held there.
pub fn unseen<'a>(context: &Context, job: &Job) -> Vec<Unit<'a>> {
    let small_bytes = |input: &Input| {
        let codec = (input.path.extension()).and_then(|it| Codec::from_suffix(it.as_bytes()));
        let ratio = codec.map_or(1, |_| ASSUMED_RATIO);
        let decoded_bytes = input.size_bytes()?.saturating_mul(ratio);
        (decoded_bytes <= FILTER_BYTES_MIN).then_some(decoded_bytes)
    };
    units(job, small_bytes, |job_bytes, remaining_bytes| {
        auto_bytes(context, job_bytes, remaining_bytes).min(held_bytes_max(context, job))
    })
}

/// An input takes `weigh` of a pack's room, or stays out. `pack_bytes` is as [`auto_bytes`].
fn units<'a>(
    job: &Job,
    weigh: impl Fn(&Input) -> Option<u64>,
    pack_bytes: impl Fn(u64, u64) -> u64,
) -> Vec<Unit<'a>> {
    let share = |input: &Input| weigh(input).or(input.size_bytes()).unwrap_or(0);
    let job_bytes: u64 = job.inputs.iter().map(|input| share(input)).sum();
    let mut remaining_bytes = job_bytes;
    let (mut units, mut room_bytes) = (Vec::new(), 0);
    for (index, input) in job.inputs.iter().enumerate() {
        let pack_bytes = pack_bytes(job_bytes, remaining_bytes);
        match (weigh(input), units.last_mut()) {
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
        remaining_bytes -= share(input);
    }
    units
}

impl Plan<'_> {
    /// Maps a pack of these `inputs` that was not asked for.
    pub(super) fn map_unseen_pack(
        &self,
        mut chunk: Chunk,
        inputs: Range<usize>,
        number: usize,
        delivery: Delivery<'_>,
    ) -> Result<()> {
        let (gather, place) = (delivery.0, delivery.1);
        let mapped = if !self.job.map.step.is_identity()
            && let Some(lines) = chunk.hold(&self.opener, 0..u64::MAX)?
            && let Some(apart) = Apart::if_binary(self, &chunk, lines)?
        {
            self.run_chunk_through(&apart, &chunk, number, delivery)
        } else {
            self.run_chunk(&chunk, number, delivery)
        };
        // A sort may be what refuses a line, and shows nothing of an attempt that is dropped.
        let gather: &dyn Gather = match self.job.reduce {
            Some(_) => gather,
            None => &Nowhere,
        };
        let probe = |inputs| {
            let chunk = Chunk::of_inputs(self.job, inputs);
            let task = Task {
                excerpt: Some(Excerpt::Probe),
                ..self.task(number, &chunk.spans)
            };
            let mut attempt = gather.attempt(&task, place)?;
            Step::run(self, &task, chunk.feed(&self.opener), &mut attempt)
        };
        mapped.map_err(|error| blame_one(error, inputs, probe))
    }
}

/// The `error` of a pack as that of the first of its `inputs` to fail by itself, if there is one.
/// Running them again is harmless, since a mapper that is blind to files does nothing but print.
fn blame_one(
    error: Error,
    mut inputs: Range<usize>,
    probe: impl Fn(Range<usize>) -> Result<()>,
) -> Error {
    let is_of_lines = |error: &Error| matches!(error, Error::Program(_) | Error::Invalid(_));
    if !is_of_lines(&error) {
        return error;
    }
    while inputs.len() > 1 {
        let middle = inputs.start.midpoint(inputs.end);
        match probe(inputs.start..middle) {
            Ok(()) => inputs.start = middle,
            Err(_) => inputs.end = middle,
        }
    }
    probe(inputs).err().filter(is_of_lines).unwrap_or(error)
}

/// The mapper, run on each input of a pack by itself.
struct Apart<'a> {
    plan: &'a Plan<'a>,
    chunk: &'a Chunk,
    lines: Arc<Spool>,
}

impl<'a> Apart<'a> {
    /// The way to map a pack that was not asked for, if its held `lines` have a NUL. grep stops
    /// printing at one, which must not cost other files their matches.
    fn if_binary(plan: &'a Plan<'a>, chunk: &'a Chunk, lines: Arc<Spool>) -> Result<Option<Self>> {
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

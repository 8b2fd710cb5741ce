//! The file of lines that were skipped. It appears just before the job's output does.

use std::collections::BTreeMap;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Mutex;

use pipemill_codecs::Bytes;

use super::BadLines;
use super::locate::Location;
use crate::context::{Context, lock};
use crate::error::{Error, Result};
use crate::gather::{Place, Position};
use crate::job::Job;
use crate::output::{Destination, Output, Target};
use crate::resume::Topic;

pub struct SetAside {
    pub count_max: u64,
    context: Context,
    destination: Destination,
    terminator: u8,
    rows: Mutex<Rows>,
}

#[derive(Default)]
struct Rows {
    by_chunk: BTreeMap<Position, Vec<Vec<u8>>>,
    count: u64,
}

impl SetAside {
    /// Claims the file, if the job has one, and takes over the rows of earlier runs.
    pub fn open(context: &Context, job: &Job) -> Result<Option<Self>> {
        let state = context.state.as_ref();
        let mut by_chunk = state
            .map(|state| state.take_all_notes(Topic::BadLines))
            .unwrap_or_default();
        by_chunk
            .values_mut()
            .for_each(|rows| rows.retain(|row| !row.is_empty()));
        let count = by_chunk.values().map(Vec::len).sum::<usize>() as u64;
        let Some(BadLines::Skip { path, count_max }) = &job.bad_lines else {
            let problem =
                "the job being resumed has skipped bad lines, so it still needs a file for them";
            return if count == 0 {
                Ok(None)
            } else {
                Err(Error::Invalid(problem.into()))
            };
        };
        let output = Output {
            target: Target::File(path.clone()),
            encoding: None,
            may_replace: job.output.may_replace || state.is_some_and(|state| state.is_finished),
        };
        check_outside(path, &job.output.target)?;
        Ok(Some(Self {
            count_max: *count_max,
            context: context.clone(),
            destination: Destination::open(
                context,
                &output,
                job.inputs.iter().map(AsRef::as_ref),
                None,
            )?,
            terminator: job.terminator,
            rows: Rows { by_chunk, count }.into(),
        }))
    }

    /// Drops the rows that an earlier run had for a chunk that is to be mapped again.
    pub fn forget(&self, place: Place) -> Result<()> {
        let mut rows = lock(&self.rows);
        let Some(old) = rows.by_chunk.remove(&place.position()) else {
            return Ok(());
        };
        rows.count -= old.len() as u64;
        self.context
            .note(Topic::BadLines, place.position(), true, Vec::new)
    }

    /// Adds a line, unless there are too many.
    pub(super) fn add(&self, place: Place, location: &Location, text: &[u8]) -> Result<bool> {
        let mut row = Vec::new();
        for byte in location.input.path.as_os_str().as_bytes() {
            match byte {
                b'\t' | b'\n' | b'\\' => row.extend(byte.escape_ascii()),
                _ => row.push(*byte),
            }
        }
        let before = location.before;
        row.extend(format!("\t{}\t{}\t", before.line_count + 1, before.length_bytes).bytes());
        row.extend(text.strip_suffix(&[self.terminator]).unwrap_or(text));
        row.push(self.terminator);

        let mut rows = lock(&self.rows);
        if rows.count >= self.count_max {
            return Ok(false);
        }
        self.context
            .note(Topic::BadLines, place.position(), false, || row.clone())?;
        rows.count += 1;
        rows.by_chunk.entry(place.position()).or_default().push(row);
        Ok(true)
    }

    pub(super) fn is_empty(&self) -> bool {
        lock(&self.rows).count == 0
    }

    pub fn publish(self) -> Result<()> {
        let rows = std::mem::take(&mut *lock(&self.rows));
        let mut file = self
            .destination
            .part(&self.context, (0, 1), None, Bytes::new())?;
        for rows in rows.by_chunk.into_values() {
            file.push(rows.concat().into())?;
        }
        file.finish()?;
        drop(file);
        self.context.control.counters.bad_lines.add(rows.count);
        self.destination.publish()
    }
}

/// The output folder does not exist until it is whole, so nothing else can be written in it.
fn check_outside(path: &Path, target: &Target) -> Result<()> {
    let absolute = |path| std::path::absolute(path).unwrap_or_default();
    match target.path() {
        Some(output) if absolute(path).starts_with(absolute(output)) => Err(Error::input(
            path,
            "the file for bad lines must be apart from the output",
        )),
        _ => Ok(()),
    }
}

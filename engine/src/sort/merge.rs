//! Merges stretches in parallel, and hands on the results in order.

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;

use pipemill_codecs::{BUFFER_BYTES, Buffer, Bytes, InOrder, Source};

use super::Store;
use super::cursor::{Cursors, Plan};
use super::run::Run;
use super::segment::{Segment, write_segments};
use super::stretch::{Merger, Slice};
use crate::error::Result;

/// What a lane makes of one stretch.
type Work<T> = fn(&Store, &[Slice<'_>], &mut Merger) -> Result<Vec<T>>;

struct Merge<T> {
    store: Arc<Store>,
    plan: Plan,
    work: Work<T>,
    merging: InOrder<Result<Vec<T>>>,
    merged: VecDeque<T>,
}

impl<T: Send + 'static> Merge<T> {
    fn new(cursors: Cursors, work: Work<T>) -> Self {
        Self {
            store: Arc::clone(&cursors.store),
            merging: InOrder::new(&cursors.store.workers),
            merged: VecDeque::new(),
            plan: cursors.plan(),
            work,
        }
    }

    fn next(&mut self) -> Result<Option<T>> {
        while self.merged.is_empty() {
            self.store.context.control.cancel.check()?;
            while !self.merging.is_full()
                && let Some(stretch) = self.plan.next(self.plan.stretch_bytes)?
            {
                let (store, work) = (Arc::clone(&self.store), self.work);
                self.merging
                    .push(move |scratch| work(&store, &stretch.slices()?, scratch.get()));
            }
            let Some(merged) = self.merging.pop() else {
                return Ok(None);
            };
            self.merged = merged?.into();
        }
        Ok(self.merged.pop_front())
    }
}

impl Source for Merge<Bytes> {
    fn pull(&mut self) -> io::Result<Option<Bytes>> {
        Ok(self.next()?)
    }
}

impl Cursors {
    /// The records in order, in pieces of whole records.
    pub fn into_source(self) -> impl Source + use<> {
        Merge::new(self, to_pieces)
    }

    /// The records as one run.
    pub(super) fn into_run(self) -> Result<Run> {
        let mut run = Run::new(&self.store);
        let mut merge = Merge::new(self, to_segments);
        while let Some(segment) = merge.next()? {
            run.append(segment)?;
        }
        Ok(run)
    }
}

fn to_pieces(_: &Store, slices: &[Slice<'_>], merger: &mut Merger) -> Result<Vec<Bytes>> {
    if slices.is_sorted_by(Slice::precedes) {
        // A block that a long record has made large is passed on as it is.
        let is_short = |slice: &Slice<'_>| slice.records().len() < BUFFER_BYTES;
        let groups = slices.chunk_by(|left, right| is_short(left) && is_short(right));
        let pieces = groups.flat_map(|group| match group {
            [long] if !is_short(long) => vec![long.shared_records()],
            _ => join(group.iter().map(Slice::records)),
        });
        return Ok(pieces.collect());
    }
    let (table, order) = merger.merge(slices);
    Ok(join(
        table.visit(order).map(|row| table.records(row..row + 1)),
    ))
}

/// `parts` in buffers, none of them cut.
fn join<'a>(parts: impl Iterator<Item = &'a [u8]>) -> Vec<Bytes> {
    let (mut pieces, mut buffer) = (Vec::new(), Buffer::new());
    for part in parts {
        if buffer.len() + part.len() > BUFFER_BYTES && !buffer.is_empty() {
            pieces.push(std::mem::take(&mut buffer).freeze());
        }
        buffer.extend_from_slice(part);
    }
    pieces.extend((!buffer.is_empty()).then(|| buffer.freeze()));
    pieces
}

fn to_segments(store: &Store, slices: &[Slice<'_>], merger: &mut Merger) -> Result<Vec<Segment>> {
    let (table, order) = merger.merge(slices);
    let mut segments = Vec::new();
    write_segments(store, (&table, order), false, |segment| {
        segments.push(segment);
        Ok(())
    })?;
    Ok(segments)
}

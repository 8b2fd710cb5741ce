//! A part of the output that a later run can go on with.
//!
//! After each chunk the journal is told how far the file is good. Plain output is good to the end
//! of that chunk. Compressed output is good to the end of its last block, which is somewhere in an
//! earlier chunk: that one and those after it stay on the shelf. An encoder that starts at a
//! block's first byte cuts the same blocks, so the bytes come out as if nothing had happened.

use std::collections::{HashMap, VecDeque};
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use pipemill_codecs::{Bytes, Encoder, Encoding, Sink};

use super::journal::{Record, Summing, Written};
use super::{Shelf, State};
use crate::context::Context;
use crate::error::{Doing, Result};
use crate::gather::{Place, Position};
use crate::output::PartSink;
use crate::output::writer::{Counted, Writer, encoder};

/// A position after all others, on any width of `usize`.
const END: Position = (u32::MAX as usize, u64::MAX);

/// How often compressed output is given a point that survives a power cut. Shelved chunks are
/// otherwise removed before they ever reach the disk.
const ANCHOR_INTERVAL: Duration = Duration::from_secs(30);

/// How far earlier runs got with a part.
#[derive(Clone, Copy)]
pub struct Progress {
    written: Written,
    summing: Summing,
}

impl Progress {
    /// The first chunk that is not all in the part.
    pub fn next(&self) -> Position {
        self.written.next
    }
}

impl State {
    /// Checks the parts that earlier runs began. If the job `is_copy`, any chunk can be had again
    /// with the same bytes, and needs no shelf.
    pub fn survey(
        &self,
        context: &Context,
        path_of: impl Fn(usize) -> PathBuf,
        is_copy: bool,
    ) -> Result<HashMap<usize, Progress>> {
        let mut parts = HashMap::new();
        for (part, records) in &self.written {
            let path = path_of(*part);
            let intact = intact_starts(context, &path, records)?;
            let can_go_on = |it: &Progress| {
                it.written.skip_bytes == 0 || is_copy || self.has_whole(Shelf::Chunks, it.next())
            };
            parts.extend(
                intact
                    .into_iter()
                    .rev()
                    .find(can_go_on)
                    .map(|best| (*part, best)),
            );
        }
        Ok(parts)
    }

    /// Records that a part is left out as empty.
    pub fn note_omitted(&self, part: usize) -> Result<()> {
        self.journal.append(&Record::Written(Written {
            part,
            next: END,
            skip_bytes: 0,
            sum: None,
        }))
    }
}

/// The `records` that the file at `path` bears out, shortest first.
fn intact_starts(context: &Context, path: &Path, records: &[Written]) -> Result<Vec<Progress>> {
    let mut records = records.to_vec();
    records.sort_by_key(|it| (it.sum.map(|sum| sum.length_bytes), it.next));
    let (mut summing, mut intact) = (Summing::default(), Vec::new());
    let file = match File::open(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => None,
        file => Some(file.doing("read", path)?),
    };
    for written in records {
        context.control.cancel.check()?;
        let mut found = None;
        if let Some(file) = &file {
            let length_bytes = written.sum.unwrap_or_default().length_bytes;
            let unread = file.take(length_bytes - summing.sum().length_bytes);
            let sum = summing.read(unread).doing("read", path)?;
            // A finished part is not opened again, so nothing would cut off an excess.
            let has_excess =
                written.next == END && file.metadata().doing("read", path)?.len() > length_bytes;
            found = (!has_excess).then_some(sum);
        }
        intact.extend((found == written.sum).then_some(Progress { written, summing }));
    }
    Ok(intact)
}

struct Summed(Counted<Writer>, Summing);

impl Sink for Summed {
    fn push(&mut self, piece: Bytes) -> io::Result<()> {
        self.1.add(&piece);
        self.0.push(piece)
    }

    fn finish(&mut self) -> io::Result<()> {
        self.0.finish()
    }
}

enum Body {
    Plain(Box<Summed>),
    Coded(Box<Encoder<Summed>>),
}

/// Offsets count uncompressed bytes from the start of this run's first push.
pub struct KeptPart {
    state: Arc<State>,
    part: usize,
    file: Arc<File>,
    body: Body,
    /// How many bytes an earlier run has already written.
    skip_bytes: u64,
    pushed_bytes: u64,
    chunk_start: u64,
    /// The chunks that are not all in the file yet.
    unwritten: VecDeque<(Position, Range<u64>)>,
    recorded: Option<Written>,
    anchor: Option<Position>,
    anchored: Instant,
}

impl KeptPart {
    /// Opens the file at `path`, which will be called `name`, to go on from `progress`. `header`
    /// is written if nothing has been.
    pub fn open(
        context: &Context,
        state: &Arc<State>,
        (part, [path, name]): (usize, [PathBuf; 2]),
        encoding: Option<Encoding>,
        progress: Option<Progress>,
        header: Bytes,
    ) -> Result<Self> {
        let summing = progress.map(|it| it.summing).unwrap_or_default();
        let good_bytes = summing.sum().length_bytes;
        let mut file = File::options()
            .write(true)
            .create(true)
            .truncate(false)
            .open(path)
            .doing("create", &name)?;
        if file.seek(SeekFrom::End(0)).doing("write", &name)? != good_bytes {
            file.set_len(good_bytes)
                .and_then(|()| file.seek(SeekFrom::End(0)))
                .doing("write", &name)?;
        }
        let file = Arc::new(file);
        let summed = Summed(Writer::counted(context, Arc::clone(&file), &name), summing);
        let mut kept = Self {
            state: Arc::clone(state),
            part,
            file,
            body: match encoding {
                Some(encoding) => Body::Coded(encoder(context, encoding, summed).into()),
                None => Body::Plain(summed.into()),
            },
            skip_bytes: progress.map_or(0, |it| it.written.skip_bytes),
            pushed_bytes: 0,
            chunk_start: 0,
            unwritten: VecDeque::new(),
            recorded: None,
            anchor: None,
            anchored: Instant::now(),
        };
        if good_bytes == 0 {
            kept.push(header)?;
            kept.chunk_start = kept.pushed_bytes;
        }
        Ok(kept)
    }

    fn sink(&mut self) -> &mut dyn Sink {
        match &mut self.body {
            Body::Plain(summed) => summed,
            Body::Coded(encoder) => encoder,
        }
    }

    /// Records that the file holds all before `next`, and `skip_bytes` of that.
    fn record(&mut self, next: Position, skip_bytes: u64) -> Result<()> {
        let sum = match &self.body {
            Body::Plain(summed) => summed.1.sum(),
            Body::Coded(encoder) => encoder.get_ref().1.sum(),
        };
        let written = Written {
            part: self.part,
            next,
            skip_bytes,
            sum: Some(sum),
        };
        if self.recorded.replace(written) != Some(written) {
            self.state.journal.append(&Record::Written(written))?;
        }
        Ok(())
    }

    /// Syncs what it takes to go on from within the chunk at `position`, and keeps that chunk.
    fn drop_anchor(&mut self, position: Position) -> Result<()> {
        let path = self.state.shelf_path(Shelf::Chunks, position);
        if let Ok(chunk) = File::open(&path) {
            chunk
                .sync_all()
                .and_then(|()| self.file.sync_data())
                .doing("sync", &path)?;
            self.state.journal.sync()?;
            let old = self.anchor.replace(position).filter(|old| *old != position);
            old.inspect(|old| self.state.release(*old));
        }
        self.anchored = Instant::now();
        Ok(())
    }
}

impl Sink for KeptPart {
    fn push(&mut self, piece: Bytes) -> io::Result<()> {
        let skipped = self
            .skip_bytes
            .saturating_sub(self.pushed_bytes)
            .min(piece.len() as u64);
        self.pushed_bytes += piece.len() as u64;
        self.sink().push(piece.slice(skipped as usize..))
    }

    fn finish(&mut self) -> io::Result<()> {
        self.sink().finish()?;
        self.record(END, 0)?;
        let positions = self.unwritten.iter().map(|(position, _)| *position);
        positions
            .chain(self.anchor)
            .for_each(|position| self.state.release(position));
        Ok(())
    }
}

impl PartSink for KeptPart {
    fn end_chunk(&mut self, place: Place) -> Result<()> {
        self.unwritten
            .push_back((place.position(), self.chunk_start..self.pushed_bytes));
        self.chunk_start = self.pushed_bytes;
        let written_bytes = match &self.body {
            Body::Plain(_) => Some(self.pushed_bytes),
            Body::Coded(encoder) => encoder.whole_bytes().map(|bytes| self.skip_bytes + bytes),
        };
        // There is no going on from inside a single stream, or inside the header.
        let Some(written_bytes) = written_bytes.filter(|bytes| *bytes >= self.unwritten[0].1.start)
        else {
            return Ok(());
        };
        let whole_count = self
            .unwritten
            .partition_point(|(_, bytes)| bytes.end <= written_bytes);
        let (next, skip_bytes) = match self.unwritten.get(whole_count) {
            Some((position, bytes)) => (*position, written_bytes - bytes.start),
            None => (place.next(), 0),
        };
        self.record(next, skip_bytes)?;
        if skip_bytes > 0 && self.anchored.elapsed() > ANCHOR_INTERVAL {
            self.drop_anchor(next)?;
        }
        let whole = self
            .unwritten
            .drain(..whole_count)
            .map(|(position, _)| position);
        whole
            .filter(|it| Some(*it) != self.anchor)
            .for_each(|it| self.state.release(it));
        Ok(())
    }
}

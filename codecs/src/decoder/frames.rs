//! Reads formats whose frames start on bytes.
//!
//! The format's [`Framing`] walks the headers. Frames whose sizes it can tell are decoded in
//! parallel; anything else, faults included, waits until all that came before has been released.

use std::mem::{replace, take};
use std::ops::Range;

use bytes::Bytes;

use super::streamed::{Inflater, Progress};
use super::{DecodeCause, DecodeNote, Failure, Input, Reader, junk};
use crate::backlog::with_joined;
use crate::format::Format;
use crate::{BUFFER_BYTES, InOrder, Pending, Scratch, Workers};

/// Small frames share a task until it has this much to read or write.
const BATCH_BYTES: usize = BUFFER_BYTES / 2;
const BATCH_FRAMES_MAX: usize = 1024;

type Verdict = Result<(), DecodeCause>;
type Decode = Box<dyn FnOnce(&[u8], &mut Scratch, &mut Vec<u8>) -> Verdict + Send>;
type Review = Box<dyn FnOnce(&[u8]) -> Verdict + Send>;

/// Data that can be decoded on its own, in bounded memory. The input holds all of it.
pub(crate) struct Whole {
    length_bytes: u64,
    room_bytes: usize,
    decode: Decode,
    review: Option<Review>,
}

impl Whole {
    /// `decode` appends the content to a vector with `room_bytes` to spare, and checks it.
    pub fn new(
        length_bytes: u64,
        room_bytes: usize,
        decode: impl FnOnce(&[u8], &mut Scratch, &mut Vec<u8>) -> Verdict + Send + 'static,
    ) -> Self {
        Self {
            length_bytes,
            room_bytes,
            decode: Box::new(decode),
            review: None,
        }
    }

    /// Adds a check that sees the content in stream order, for checksums that span several.
    pub fn reviewed(mut self, review: impl FnOnce(&[u8]) -> Verdict + Send + 'static) -> Self {
        self.review = Some(Box::new(review));
        self
    }
}

/// What stands at some offset of the input.
pub(crate) enum Frame {
    Whole(Whole),
    /// Data that must be decoded to find its end.
    Streamed(Box<dyn Inflater>),
    /// Bytes that stand for no output.
    Skipped {
        length_bytes: u64,
    },
    /// No frame: the end of the input, or junk.
    Absent,
}

pub(crate) trait Framing: Send {
    fn next(&mut self, input: &mut Input, offset_bytes: u64) -> Result<Frame, Failure>;

    /// Learns where a [`Frame::Streamed`] ended, and the size of its content.
    fn streamed(&mut self, _end_bytes: u64, _raw_bytes: u64) {}

    /// Whether a file of no bytes is valid.
    fn may_be_empty(&self) -> bool {
        false
    }
}

#[derive(Default)]
struct Batch {
    frames: Vec<(u64, Vec<Bytes>, Whole)>,
    length_bytes: usize,
    room_bytes: usize,
}

impl Batch {
    fn is_full(&self) -> bool {
        self.length_bytes.max(self.room_bytes) >= BATCH_BYTES
            || self.frames.len() >= BATCH_FRAMES_MAX
    }

    fn decode(self, scratch: &mut Scratch) -> Decoded {
        let mut out = Vec::with_capacity(self.room_bytes);
        let (mut reviews, mut failure) = (Vec::new(), None);
        for (offset_bytes, pieces, whole) in self.frames {
            let start = out.len();
            let verdict = with_joined(&pieces, scratch, |frame, scratch| {
                (whole.decode)(frame, scratch, &mut out)
            });
            if let Err(cause) = verdict {
                out.truncate(start);
                failure = Some(cause.at(offset_bytes));
                break;
            }
            reviews.extend((whole.review).map(|review| (offset_bytes, start..out.len(), review)));
        }
        // As for any piece, what it pins must not be far above its length.
        if out.len() < out.capacity() / 2 {
            out = out.as_slice().to_vec();
        }
        Decoded {
            content: out.into(),
            reviews,
            failure,
        }
    }
}

struct Decoded {
    content: Bytes,
    reviews: Vec<(u64, Range<usize>, Review)>,
    failure: Option<Failure>,
}

impl Decoded {
    /// The intact content, and what cut it short.
    fn review(self) -> (Bytes, Option<Failure>) {
        for (offset_bytes, range, review) in self.reviews {
            if let Err(cause) = review(&self.content[range.clone()]) {
                let intact = self.content.slice(..range.start);
                return (intact, Some(cause.at(offset_bytes)));
            }
        }
        (self.content, self.failure)
    }
}

/// What to do once the queued tasks are through.
enum Next {
    Walk,
    Start(Box<dyn Inflater>),
    Await(Pending<Progress>),
    Fail(Failure),
    End(Option<DecodeNote>),
}

pub(crate) struct FrameReader {
    format: &'static dyn Format,
    framing: Box<dyn Framing>,
    workers: Workers,
    tasks: InOrder<Decoded>,
    /// Where the next frame starts.
    offset_bytes: u64,
    next: Next,
}

impl FrameReader {
    pub fn boxed(
        format: &'static dyn Format,
        framing: impl Framing + 'static,
        workers: &Workers,
    ) -> Box<dyn Reader> {
        Box::new(Self {
            format,
            framing: Box::new(framing),
            workers: workers.clone(),
            tasks: InOrder::new(workers),
            offset_bytes: 0,
            next: Next::Walk,
        })
    }

    /// Fills `batch` with whole frames, until it is full or something else comes.
    fn walk(&mut self, input: &mut Input, batch: &mut Batch) -> Result<Next, Failure> {
        loop {
            let start = self.offset_bytes;
            input.skip_to(start)?;
            let has_more = input.reaches(start + 1)?;
            if has_more && batch.is_full() {
                return Ok(Next::Walk);
            }
            match self.framing.next(input, start)? {
                Frame::Whole(whole) => {
                    self.offset_bytes += whole.length_bytes;
                    let pieces = input.slice(start..self.offset_bytes)?;
                    batch.length_bytes += whole.length_bytes as usize;
                    batch.room_bytes += whole.room_bytes;
                    batch.frames.push((start, pieces, whole));
                }
                Frame::Streamed(inflater) => return Ok(Next::Start(inflater)),
                Frame::Skipped { length_bytes } => self.offset_bytes += length_bytes,
                Frame::Absent if !has_more && (start > 0 || self.framing.may_be_empty()) => {
                    return Ok(Next::End(None));
                }
                Frame::Absent => {
                    return Ok(Next::End(Some(junk::judge(self.format, input, start)?)));
                }
            }
        }
    }

    /// The content of the oldest batch, if there is one.
    fn next_batch(&mut self, input: &mut Input) -> Option<Decoded> {
        while matches!(self.next, Next::Walk) && !self.tasks.is_full() {
            let mut batch = Batch::default();
            self.next = self.walk(input, &mut batch).unwrap_or_else(Next::Fail);
            if batch.frames.is_empty() {
                break;
            }
            if self.tasks.is_empty() && !matches!(self.next, Next::Walk) {
                return Some(self.workers.run(|scratch| batch.decode(scratch)));
            }
            self.tasks.push(|scratch| batch.decode(scratch));
        }
        self.tasks.pop()
    }

    /// Takes a step's output, having set the next step going.
    fn advance(&mut self, mut progress: Progress, input: &mut Input) -> Bytes {
        let output = take(&mut progress.output);
        self.offset_bytes = progress.offset_bytes;
        self.next = match progress.outcome {
            Ok(true) => {
                self.framing.streamed(self.offset_bytes, progress.raw_bytes);
                Next::Walk
            }
            Ok(false) => {
                (progress.resume(input, &self.workers)).map_or_else(Next::Fail, Next::Await)
            }
            Err(cause) => Next::Fail(cause.at(self.offset_bytes)),
        };
        output
    }
}

impl Reader for FrameReader {
    fn pull(
        &mut self,
        input: &mut Input,
        notes: &mut Vec<DecodeNote>,
    ) -> Result<Option<Bytes>, Failure> {
        loop {
            let output = if let Some(decoded) = self.next_batch(input) {
                let (output, failure) = decoded.review();
                if let Some(failure) = failure {
                    self.tasks = InOrder::new(&self.workers);
                    self.next = Next::Fail(failure);
                }
                output
            } else {
                let progress = match replace(&mut self.next, Next::End(None)) {
                    Next::Start(inflater) => {
                        Progress::start(inflater, self.offset_bytes, input, &self.workers)?
                    }
                    Next::Await(pending) => pending.wait(),
                    Next::Fail(failure) => return Err(failure),
                    Next::End(note) => {
                        notes.extend(note);
                        return Ok(None);
                    }
                    Next::Walk => unreachable!("walking yields a batch or something else to do"),
                };
                self.advance(progress, input)
            };
            if !output.is_empty() {
                return Ok(Some(output));
            }
        }
    }
}

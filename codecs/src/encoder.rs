//! Cuts a stream into blocks, compresses them in parallel and writes them in order.

use std::collections::VecDeque;
use std::io;
use std::mem::take;

use bytes::Bytes;

use crate::backlog::with_joined;
use crate::cutter::Cutter;
use crate::format::{Block, Format, Joiner, Part};
use crate::{Encoding, InOrder, Scratch, Sink, Workers};

type Compressed = io::Result<(Part, Bytes)>;

/// A stream that may have this many tasks in flight has its input surveyed, a piece ahead for every
/// [`TASKS_PER_SURVEY`]. With fewer, cutting alone keeps up and takes no more memory.
const SURVEYING_TASKS_MIN: usize = 64;
const TASKS_PER_SURVEY: usize = 16;

/// A [`Sink`] that compresses into another. After an error, it is only good for dropping.
pub struct Encoder<S: Sink> {
    format: &'static dyn Format,
    level: u32,
    workers: Workers,
    sink: S,
    cutter: Cutter,
    joiner: Option<Box<dyn Joiner>>,
    tasks: InOrder<Compressed>,
    task_starts: VecDeque<u64>,
}

impl<S: Sink> Encoder<S> {
    /// An encoder that has written nothing yet.
    pub fn new(encoding: Encoding, workers: &Workers, sink: S) -> Self {
        let (format, level) = (encoding.codec.format(), encoding.valid_level());
        Self {
            format,
            level,
            workers: workers.clone(),
            sink,
            cutter: Cutter::new(format, level),
            joiner: format.joiner(level, encoding.single_stream),
            tasks: InOrder::new(workers),
            task_starts: VecDeque::new(),
        }
    }

    /// The wrapped sink, which holds a whole stream only after [`Sink::finish`].
    pub fn into_inner(self) -> S {
        self.sink
    }

    /// The wrapped sink.
    pub fn get_ref(&self) -> &S {
        &self.sink
    }

    /// How much of the input the sink has been given, as streams or frames that stand by
    /// themselves. A new encoder that gets the rest writes what this one would. `None` where all
    /// blocks make one stream.
    pub fn whole_bytes(&self) -> Option<u64> {
        let written_bytes = self
            .task_starts
            .front()
            .copied()
            .unwrap_or(self.cutter.start_bytes());
        self.joiner.is_none().then_some(written_bytes)
    }

    pub(crate) fn sink_mut(&mut self) -> &mut S {
        &mut self.sink
    }

    /// Closes the open block early, and writes all blocks.
    pub(crate) fn drain(&mut self) -> io::Result<()> {
        self.submit_full(0)?;
        let rest = self.cutter.rest();
        if !rest.is_empty() {
            self.submit(rest)?;
        }
        while !self.tasks.is_empty() {
            self.write_oldest()?;
        }
        Ok(())
    }

    /// Queues the blocks that are full. See [`Cutter::next_block`].
    fn submit_full(&mut self, waiting_max: usize) -> io::Result<()> {
        while let Some(pieces) = self.cutter.next_block(waiting_max) {
            self.submit(pieces)?;
        }
        Ok(())
    }

    /// Queues the block that has just been closed.
    fn submit(&mut self, pieces: Vec<Bytes>) -> io::Result<()> {
        let length_bytes: usize = pieces.iter().map(Bytes::len).sum();
        let start_bytes = self.cutter.start_bytes() - length_bytes as u64;
        if let Some(joiner) = &mut self.joiner {
            if start_bytes == 0 {
                self.sink.push(joiner.header().into())?;
            }
            pieces.iter().for_each(|piece| joiner.observe(piece));
        }
        self.task_starts.push_back(start_bytes);

        while self.tasks.is_full() {
            self.write_oldest()?;
        }
        let (format, level, is_part) = (self.format, self.level, self.joiner.is_some());
        self.tasks
            .push(move |scratch| compress(format, level, is_part, &pieces, scratch));
        while self.tasks.is_ready() {
            self.write_oldest()?;
        }
        Ok(())
    }

    fn write_oldest(&mut self) -> io::Result<()> {
        let (part, compressed) = self.tasks.pop().expect("a task is queued")?;
        self.task_starts.pop_front();
        self.sink.push(match &mut self.joiner {
            Some(joiner) => joiner.add(part, compressed),
            None => compressed,
        })
    }
}

impl<S: Sink> Sink for Encoder<S> {
    fn push(&mut self, mut piece: Bytes) -> io::Result<()> {
        while !piece.is_empty() {
            let share = self.tasks.share();
            let surveyors = (share >= SURVEYING_TASKS_MIN).then_some(&self.workers);
            self.cutter.push_from(&mut piece, surveyors);
            self.submit_full(share / TASKS_PER_SURVEY)?;
        }
        Ok(())
    }

    fn finish(&mut self) -> io::Result<()> {
        self.submit_full(0)?;
        if self.cutter.start_bytes() == 0 {
            let (format, level, pieces) = (self.format, self.level, self.cutter.rest());
            let only_frame = |scratch: &mut _| compress(format, level, false, &pieces, scratch);
            self.sink.push(self.workers.run(only_frame)?.1)?;
        } else {
            self.drain()?;
            if let Some(joiner) = &mut self.joiner {
                self.sink.push(joiner.trailer().into())?;
            }
        }
        self.sink.finish()
    }
}

/// Room for the worst case stays with the lane; only what was used leaves it.
#[derive(Default)]
struct Output(Vec<u8>);

fn compress(
    format: &dyn Format,
    level: u32,
    is_part: bool,
    pieces: &[Bytes],
    scratch: &mut Scratch,
) -> Compressed {
    let mut out = take(&mut scratch.get::<Output>().0);
    out.clear();
    let mut write = |pieces: &[&[u8]], scratch: &mut Scratch| {
        let block = Block {
            pieces,
            level,
            scratch,
        };
        if is_part {
            format.write_part(block, &mut out)
        } else {
            (format.write_frame(block, &mut out)).map(|()| Part::default())
        }
    };
    let part = if format.accepts_pieces() {
        write(&Vec::from_iter(pieces.iter().map(Bytes::as_ref)), scratch)
    } else {
        with_joined(pieces, scratch, |raw, scratch| write(&[raw], scratch))
    }?;
    let compressed = Bytes::copy_from_slice(&out);
    scratch.get::<Output>().0 = out;
    Ok((part, compressed))
}

//! Cuts a stream into blocks, compresses them in parallel and writes them in order.
//!
//! A block is cut only once a byte beyond it has arrived, and then at its last line end. So the
//! cuts depend on the bytes alone.

use std::collections::VecDeque;
use std::io;
use std::mem::take;

use bytes::Bytes;

use crate::backlog::{Backlog, with_joined};
use crate::format::{Block, Format, Gauge, Joiner, Part};
use crate::{Encoding, InOrder, Scratch, Sink, Workers};

type Compressed = io::Result<(Part, Bytes)>;

/// A [`Sink`] that compresses into another. After an error, it is only good for dropping.
pub struct Encoder<S: Sink> {
    format: &'static dyn Format,
    level: u32,
    workers: Workers,
    sink: S,
    input: Backlog,
    /// Where the open block starts.
    start_bytes: u64,
    /// Up to where the input is known to fit in the open block.
    fitted_bytes: u64,
    gauge: Option<Gauge>,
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
            input: Backlog::default(),
            start_bytes: 0,
            fitted_bytes: 0,
            gauge: format.gauge(level),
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
        let written_bytes = self.task_starts.front().unwrap_or(&self.start_bytes);
        self.joiner.is_none().then_some(*written_bytes)
    }

    pub(crate) fn sink_mut(&mut self) -> &mut S {
        &mut self.sink
    }

    /// Closes the open block early, and writes all blocks.
    pub(crate) fn drain(&mut self) -> io::Result<()> {
        if self.start_bytes < self.input.end_bytes() {
            self.submit(self.input.end_bytes())?;
        }
        while !self.tasks.is_empty() {
            self.write_oldest()?;
        }
        Ok(())
    }

    /// Fits new input into the open block, and says whether some is left over.
    fn overflows(&mut self) -> bool {
        let limit_bytes = self.start_bytes + self.format.block_bytes(self.level) as u64;
        for piece in self.input.slice(self.fitted_bytes..limit_bytes) {
            let fitting_bytes = self.gauge.as_mut().map_or(piece.len(), |fit| fit(&piece));
            self.fitted_bytes += fitting_bytes as u64;
            if fitting_bytes < piece.len() {
                break;
            }
        }
        self.fitted_bytes < self.input.end_bytes()
    }

    /// The offset after the last newline in the open block.
    fn last_line_end(&self) -> Option<u64> {
        let pieces = self.input.slice(self.start_bytes..self.fitted_bytes);
        let mut offset_bytes = self.fitted_bytes;
        pieces.iter().rev().find_map(|piece| {
            offset_bytes -= piece.len() as u64;
            memchr::memrchr(b'\n', piece).map(|index| offset_bytes + index as u64 + 1)
        })
    }

    /// Closes the open block at `end_bytes` and queues it.
    fn submit(&mut self, end_bytes: u64) -> io::Result<()> {
        let pieces = self.input.slice(self.start_bytes..end_bytes);
        if let Some(joiner) = &mut self.joiner {
            if self.start_bytes == 0 {
                self.sink.push(joiner.header().into())?;
            }
            pieces.iter().for_each(|piece| joiner.observe(piece));
        }
        self.input.release(end_bytes);
        self.task_starts.push_back(self.start_bytes);
        (self.start_bytes, self.fitted_bytes) = (end_bytes, end_bytes);
        self.gauge = self.format.gauge(self.level);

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
    fn push(&mut self, piece: Bytes) -> io::Result<()> {
        self.input.push(piece);
        while self.overflows() {
            self.submit(self.last_line_end().unwrap_or(self.fitted_bytes))?;
        }
        Ok(())
    }

    fn finish(&mut self) -> io::Result<()> {
        let end_bytes = self.input.end_bytes();
        if self.start_bytes == 0 {
            let (format, level, pieces) = (self.format, self.level, self.input.slice(0..end_bytes));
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

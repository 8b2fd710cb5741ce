//! Decodes a frame of unknown or great size serially, one step ahead of the consumer.

use bytes::Bytes;

use super::{DecodeCause, Failure, Input};
use crate::{BUFFER_BYTES, Buffer, Pending, Workers};

/// A library's streaming decoder for one frame.
pub(crate) trait Inflater: Send {
    /// Decodes from the front of `input` into the spare capacity of `out`, and says whether the
    /// frame has ended. It makes progress unless it needs more of either.
    fn inflate(&mut self, input: &mut &[u8], out: &mut Vec<u8>) -> Result<bool, DecodeCause>;
}

/// Calls `inflater` until the frame ends or it can make no progress, and says which.
fn exhaust(
    inflater: &mut dyn Inflater,
    input: &mut &[u8],
    out: &mut Vec<u8>,
) -> Result<bool, DecodeCause> {
    loop {
        let before = (input.len(), out.len());
        let has_ended = inflater.inflate(input, out)?;
        if has_ended || before == (input.len(), out.len()) {
            return Ok(has_ended);
        }
    }
}

/// Decodes `frame`, which must be exactly one frame, into the spare capacity of `out`.
pub(crate) fn inflate_whole(
    inflater: &mut dyn Inflater,
    mut frame: &[u8],
    out: &mut Vec<u8>,
) -> Result<(), DecodeCause> {
    if exhaust(inflater, &mut frame, out)? && frame.is_empty() {
        Ok(())
    } else {
        Err(DecodeCause::Damaged("a recorded size is wrong"))
    }
}

/// A frame between two steps.
pub(super) struct Progress {
    inflater: Box<dyn Inflater>,
    pub offset_bytes: u64,
    pub raw_bytes: u64,
    /// The last step's output.
    pub output: Bytes,
    /// Whether the last step ended the frame.
    pub outcome: Result<bool, DecodeCause>,
}

impl Progress {
    /// Takes the first step on this thread: for a small frame it is the only one.
    pub fn start(
        inflater: Box<dyn Inflater>,
        offset_bytes: u64,
        input: &mut Input,
        workers: &Workers,
    ) -> Result<Self, Failure> {
        let progress = Self {
            inflater,
            offset_bytes,
            raw_bytes: 0,
            output: Bytes::new(),
            outcome: Ok(false),
        };
        let pieces = progress.next_input(input)?;
        Ok(workers.run(|_| progress.step(&pieces)))
    }

    pub fn resume(self, input: &mut Input, workers: &Workers) -> Result<Pending<Self>, Failure> {
        let pieces = self.next_input(input)?;
        Ok(workers.spawn(move |_| self.step(&pieces)))
    }

    fn next_input(&self, input: &mut Input) -> Result<Vec<Bytes>, Failure> {
        input.release(self.offset_bytes);
        Ok(input.slice(self.offset_bytes..self.offset_bytes + BUFFER_BYTES as u64)?)
    }

    /// Fills one buffer, or uses up `pieces`, which are none only at the end of the input.
    fn step(mut self, pieces: &[Bytes]) -> Self {
        let mut out = Buffer::new();
        let nothing = [Bytes::new()];
        for piece in if pieces.is_empty() { &nothing } else { pieces } {
            let mut rest = &piece[..];
            self.outcome = exhaust(&mut *self.inflater, &mut rest, &mut out);
            self.offset_bytes += (piece.len() - rest.len()) as u64;
            if self.outcome != Ok(false) || !rest.is_empty() {
                break;
            }
        }
        if self.outcome == Ok(false) && pieces.is_empty() && out.is_empty() {
            self.outcome = Err(DecodeCause::Truncated);
        }
        self.raw_bytes += out.len() as u64;
        self.output = out.freeze();
        self
    }
}

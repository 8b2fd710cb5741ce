//! The work that more cores could not share.
//!
//! A strand is work that is done a step at a time, such as cutting one input or writing one part.
//! Those of different inputs, partitions and parts run side by side, so the longest of each kind
//! counts. A strand's time includes any work that it does in a lane on its own thread.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use pipemill_codecs::{Bytes, Sink, Source};
use rustix::time::ClockId;

use super::{Trace, read};
use crate::context::lock;
use crate::control::Counters;

/// A kind of work that one thread at a time does for a stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Serial {
    /// Reading a pipe, where that has a thread of its own.
    Pipe,
    /// Taking an input from its pipe, putting its decoded blocks in order, and cutting chunks.
    Input,
    /// Planning a partition's merge, and the last round of the built-in functions.
    Merge,
    /// One reducer process.
    Reducer,
    /// Putting a part's chunks in order, cutting them into blocks, and writing.
    Output,
    /// Writing, where that has a thread of its own.
    Write,
}

impl Serial {
    /// Every kind, in the order that data meets them.
    pub const ALL: [Self; 6] = [
        Self::Pipe,
        Self::Input,
        Self::Merge,
        Self::Reducer,
        Self::Output,
        Self::Write,
    ];
}

impl Trace {
    /// The CPU time of the longest strand of `kind` so far.
    pub fn serial_cpu(&self, kind: Serial) -> Duration {
        lock(&self.serial)[kind as usize]
    }

    pub(crate) fn note_serial(&self, kind: Serial, cpu: Duration) {
        let longest = &mut lock(&self.serial)[kind as usize];
        *longest = cpu.max(*longest);
    }
}

/// Something whose uses make one strand. As a source or a sink it is `T`, timed.
pub(crate) struct Strand<T> {
    inner: T,
    trace: Option<Arc<Trace>>,
    kind: Serial,
    cpu: Duration,
}

impl Counters {
    pub(crate) fn strand<T>(&self, kind: Serial, inner: T) -> Strand<T> {
        Strand {
            inner,
            trace: self.trace.get().cloned(),
            kind,
            cpu: Duration::ZERO,
        }
    }
}

impl<T> Strand<T> {
    pub fn time<R>(&mut self, work: impl FnOnce(&mut T) -> R) -> R {
        let Some(trace) = &self.trace else {
            return work(&mut self.inner);
        };
        let start = read(ClockId::ThreadCPUTime);
        let result = work(&mut self.inner);
        self.cpu += read(ClockId::ThreadCPUTime).saturating_sub(start);
        trace.note_serial(self.kind, self.cpu);
        result
    }
}

impl<S: Source> Source for Strand<S> {
    fn pull(&mut self) -> io::Result<Option<Bytes>> {
        self.time(S::pull)
    }
}

impl<S: Sink> Sink for Strand<S> {
    fn push(&mut self, piece: Bytes) -> io::Result<()> {
        self.time(|sink| sink.push(piece))
    }

    fn finish(&mut self) -> io::Result<()> {
        self.time(S::finish)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_steps_of_a_strand_add_up_and_strands_do_not() {
        let (counters, step) = (Counters::default(), Duration::from_millis(3));
        let (trace, now) = (counters.start_trace(), || read(ClockId::ThreadCPUTime));
        let spin = |(): &mut ()| {
            let start = now();
            while now() - start < step {}
        };
        let start = now();
        let [mut long, mut short] = [(); 2].map(|()| counters.strand(Serial::Input, ()));
        long.time(spin);
        long.time(spin);
        short.time(spin);
        assert!((2 * step..=now() - start - step).contains(&trace.serial_cpu(Serial::Input)));
        assert!(trace.serial_cpu(Serial::Output).is_zero());
    }
}

//! A task's sorted runs as one stream, for a job that may be resumed.
//!
//! Numbers are 64 bits, little-endian. The stream is the number of input records and of runs. Each
//! run is its number of segments, and each segment six numbers and its bytes.

use pipemill_codecs::{Bytes, Sink, Source};

use super::run::Run;
use super::segment::Segment;
use super::{Sorted, Store};
use crate::error::{Error, Result};

impl Sorted {
    pub(super) fn save(&self, sink: &mut dyn Sink) -> Result<()> {
        push_numbers(sink, [self.input_count, self.runs.len() as u64])?;
        for run in &self.runs {
            push_numbers(sink, [run.segment_count() as u64])?;
            for segment in run.segments() {
                let Segment {
                    bytes,
                    fences_bytes,
                    open_bytes,
                    has_long_record,
                    record_count,
                    record_bytes,
                } = segment?;
                let numbers = [
                    bytes.len(),
                    fences_bytes,
                    open_bytes,
                    has_long_record.into(),
                    record_count,
                    record_bytes,
                ];
                push_numbers(sink, numbers.map(|number| number as u64))?;
                sink.push(bytes)?;
            }
        }
        Ok(sink.finish()?)
    }

    pub(super) fn load(store: &Store, source: &mut dyn Source) -> Result<Self> {
        let mut saved = Saved {
            source,
            rest: Bytes::new(),
        };
        let [input_count, run_count] = saved.numbers()?;
        let mut runs = Vec::new();
        for _ in 0..run_count {
            let (mut run, [segment_count]) = (Run::new(store), saved.numbers()?);
            for _ in 0..segment_count {
                let [
                    length,
                    fences_bytes,
                    open_bytes,
                    is_long,
                    record_count,
                    record_bytes,
                ] = saved.numbers()?;
                let (bytes, has_long_record) = (saved.take(length)?.into(), is_long == 1);
                run.append(Segment {
                    bytes,
                    fences_bytes,
                    open_bytes,
                    has_long_record,
                    record_count,
                    record_bytes,
                })?;
            }
            runs.push(run);
        }
        Ok(Self {
            runs,
            input_count: input_count as u64,
        })
    }
}

fn push_numbers<const N: usize>(sink: &mut dyn Sink, numbers: [u64; N]) -> Result<()> {
    Ok(sink.push(Bytes::copy_from_slice(
        numbers.map(u64::to_le_bytes).as_flattened(),
    ))?)
}

struct Saved<'a> {
    source: &'a mut dyn Source,
    rest: Bytes,
}

impl Saved<'_> {
    fn take(&mut self, length: usize) -> Result<Vec<u8>> {
        let mut bytes = Vec::with_capacity(length);
        while bytes.len() < length {
            if self.rest.is_empty() {
                self.rest = self
                    .source
                    .pull()?
                    .ok_or_else(|| Error::Invalid("a kept run is cut short".into()))?;
            }
            bytes.extend_from_slice(
                &self
                    .rest
                    .split_to(self.rest.len().min(length - bytes.len())),
            );
        }
        Ok(bytes)
    }

    fn numbers<const N: usize>(&mut self) -> Result<[usize; N]> {
        let bytes = self.take(8 * N)?;
        Ok(std::array::from_fn(|at| {
            u64::from_le_bytes(bytes.as_chunks().0[at]) as usize
        }))
    }
}

//! Pieces of the input, taken from all over it. A compressed file gives its beginning.

use std::fs::File;
use std::ops::Range;
use std::time::{Duration, Instant};

use pipemill_codecs::{Bytes, Workers};
use pipemill_engine::{Error, Input, Result};

use super::Bench;
use super::taken::Taken;

/// Just fits a bzip2 block.
pub const PIECE_BYTES: usize = 880_000;

const PIECES_MIN: usize = 36;

/// Small files are taken up to this many from one place.
const FILES_PER_WINDOW: usize = 200;

/// After this, a slow disk or codec gives a smaller sample.
pub const PATIENCE: Duration = Duration::from_millis(1500);

pub struct Sample {
    /// Whole lines of one file each, in an order in which any first few are a fair sample.
    pub pieces: Vec<Bytes>,
    pub input_count: usize,
    pub stored_bytes: u64,
    /// The size of all the input once decoded, as the sample suggests.
    pub content_bytes: u64,
    /// How long decoding all the input would take, if any is compressed.
    pub decode_seconds: Option<f64>,
}

/// `count` evenly spaced stretches of the inputs laid end to end, each as the parts of the inputs
/// that it covers. They cover everything, where that is no more than they hold.
pub fn windows(inputs: &[Input], count: u64, bytes: u64) -> Vec<Vec<(usize, Range<u64>)>> {
    let mut starts = vec![0];
    for input in inputs {
        starts.push(starts[starts.len() - 1] + input.size_bytes().unwrap_or(0));
    }
    let total_bytes = starts[inputs.len()];
    let stride = total_bytes.div_ceil(count).max(bytes);
    let window = |start: u64| {
        let end = start + bytes;
        let indices = starts.partition_point(|it| *it <= start) - 1..inputs.len();
        let parts = indices
            .take_while(|index| starts[*index] < end)
            .map(|index| {
                let (offset, limit) = (starts[index], starts[index + 1]);
                (index, start.max(offset) - offset..end.min(limit) - offset)
            });
        let parts = parts.filter(|(_, range)| !range.is_empty());
        parts.take(FILES_PER_WINDOW).collect()
    };
    (0..total_bytes)
        .step_by(stride as usize)
        .map(window)
        .collect()
}

/// Puts the first, then the middle one, then those at the quarters, and so on.
fn scatter<T>(items: Vec<T>) -> Vec<T> {
    let mut numbered: Vec<(usize, T)> = items.into_iter().enumerate().collect();
    numbered.sort_by_key(|(number, _)| number.reverse_bits());
    numbered.into_iter().map(|(_, item)| item).collect()
}

pub fn length(ranges: &[Range<u64>]) -> u64 {
    ranges.iter().map(|range| range.end - range.start).sum()
}

impl Sample {
    pub fn take(bench: &Bench, inputs: &[Input]) -> Result<Self> {
        bench.announce("the input");
        let affordable = bench.resources.memory_bytes() as usize / 4 / PIECE_BYTES;
        let piece_count = (4 * bench.resources.jobs()).max(PIECES_MIN).min(affordable);
        let parts = windows(inputs, piece_count as u64, PIECE_BYTES as u64).concat();
        let files = parts.chunk_by(|a, b| a.0 == b.0).map(|parts| {
            let ranges: Vec<_> = parts.iter().map(|(_, range)| range.clone()).collect();
            (&inputs[parts[0].0], ranges)
        });
        let files = scatter(files.collect());
        let workers = Workers::new(bench.resources.jobs());
        // Each file gets the share of the sample that its weight is of all the weights.
        let take_all = |weights: Vec<f64>| {
            let scale = (piece_count * PIECE_BYTES) as f64 / weights.iter().sum::<f64>();
            let started = Instant::now();
            let shares = files.iter().zip(weights);
            let taken =
                shares
                    .take_while(|_| started.elapsed() < PATIENCE)
                    .map(|(file, weight)| {
                        Taken::from(file.0, &file.1, (weight * scale) as usize + 1, &workers)
                    });
            taken.collect::<Result<Vec<_>>>()
        };
        let mut taken = take_all(files.iter().map(|it| length(&it.1) as f64).collect())?;
        // Only now is it known how much content each file stands for.
        if taken.len() > 1 && taken.iter().any(|it| it.decode_seconds > 0.0) {
            let weights = taken.drain(..).map(|it| it.content_bytes).collect();
            taken = take_all(weights)?;
        }
        let total = |amount: fn(&Taken) -> f64| taken.iter().map(amount).sum::<f64>();
        let (stored, content) = (total(|it| it.stored_bytes), total(|it| it.content_bytes));
        let decode_seconds = total(|it| it.decode_seconds);
        let pieces = scatter(taken.into_iter().flat_map(|it| it.pieces).collect());
        if pieces.is_empty() {
            return Err(Error::Invalid("the input holds nothing to measure".into()));
        }
        let stored_bytes: u64 = inputs.iter().filter_map(Input::size_bytes).sum();
        let scale = stored_bytes as f64 / stored;
        Ok(Self {
            pieces,
            input_count: inputs.len(),
            stored_bytes,
            content_bytes: (content * scale).round() as u64,
            decode_seconds: (decode_seconds > 0.0).then_some(decode_seconds * scale),
        })
    }

    pub fn bytes(&self) -> usize {
        self.pieces.iter().map(Bytes::len).sum()
    }

    /// A file of the first lines, up to the first line end after `bytes`.
    pub fn file(&self, bench: &Bench, mut bytes: usize) -> Result<File> {
        let parts = self.pieces.iter().map_while(|piece| {
            let least = bytes.checked_sub(1)?.min(piece.len());
            let end = memchr::memchr(b'\n', &piece[least..]).map_or(piece.len(), |at| least + at);
            bytes = bytes.saturating_sub(end + 1);
            Some([
                piece[..end].strip_suffix(b"\n").unwrap_or(&piece[..end]),
                b"\n",
            ])
        });
        bench.scratch_file(parts.flatten())
    }
}

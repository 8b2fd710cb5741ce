//! Cuts input files into splits by Hadoop's formulas, and leaves them in input order.

use std::ops::Range;
use std::sync::Arc;

use pipemill_codecs::Codec;

use super::{Found, stored_range};
use crate::error::{Error, Result};
use crate::hadoop::InputFormat;
use crate::hadoop::sequence::SYNC_INTERVAL_BYTES;
use crate::storage::Entry;
use crate::{Control, Decoding, Input, Span};

/// The most splits, and pieces of combined ones, that a job can have.
const SPANS_MAX: usize = 10_000_000;

/// A file's last split may be this much longer than the others.
const SLOP: f64 = 1.1;

/// What Hadoop's formulas take.
#[derive(Clone, Copy, Debug)]
pub struct SplitSizes {
    /// The usual size, for files that are not on HDFS. Those have their own.
    pub block_bytes: u64,
    /// The least size.
    pub min_bytes: u64,
    /// The size of a combined split. Other formats ignore it.
    pub max_bytes: Option<u64>,
    /// How many splits are wanted at least.
    pub map_count: u64,
}

/// What each mapper reads.
pub fn splits(
    files: &[Found],
    format: &InputFormat,
    sizes: SplitSizes,
    control: &Control,
) -> Result<Vec<Vec<Span>>> {
    let inputs = || files.iter().map(|found| &found.input);
    let total_bytes: u64 = inputs().map(|input| size_bytes(input)).sum();
    let is_sequence = matches!(format, InputFormat::Sequence { .. });
    let min_bytes = sizes
        .min_bytes
        .max(if is_sequence { SYNC_INTERVAL_BYTES } else { 1 });
    let goal_bytes = total_bytes / sizes.map_count.max(1);

    let mut spans = Spans(Vec::new());
    for input in inputs() {
        let block_bytes = input
            .remote()
            .and_then(Entry::block_bytes)
            .unwrap_or(sizes.block_bytes);
        let split_bytes = goal_bytes.min(block_bytes).max(min_bytes);
        let is_plain = input.decoding == Decoding::Plain;
        let is_splittable = match format {
            InputFormat::Sequence { .. } => true,
            InputFormat::Xml(_) | InputFormat::NLine(..) => is_plain,
            InputFormat::TypedBytes => false,
            _ => is_plain || input.decoding == Decoding::As(Codec::Bzip2),
        };
        match format {
            InputFormat::NLine(..) if !is_plain => {
                let path = input.path.display();
                control.observer.warning(&format!(
                    "{path} is compressed, so one mapper gets all its lines"
                ));
                spans.0.push(Span::whole(input));
            }
            _ if !is_splittable => spans.0.push(Span::whole(input)),
            InputFormat::NLine(_, line_count) => spans.add_lines(input, *line_count, control)?,
            InputFormat::CombineText(_) => {
                spans.add_cut(input, |left_bytes| match sizes.max_bytes {
                    Some(max_bytes) if left_bytes / 2 >= max_bytes => max_bytes,
                    Some(max_bytes) if left_bytes > max_bytes => left_bytes / 2,
                    _ => left_bytes,
                })?
            }
            _ => spans.add_cut(input, |left_bytes| {
                match left_bytes as f64 / split_bytes as f64 > SLOP {
                    true => split_bytes,
                    false => left_bytes,
                }
            })?,
        }
    }
    Ok(match format {
        InputFormat::CombineText(_) => combined(spans.0, sizes.max_bytes.unwrap_or(u64::MAX)),
        _ => spans.0.into_iter().map(|span| vec![span]).collect(),
    })
}

/// The range that a mapper is told of. Hadoop moves an NLine split one byte back.
pub fn shown_range(span: &Span, format: &InputFormat) -> Range<u64> {
    match (format, &span.range) {
        (InputFormat::NLine(..), Some(range)) => range.start.saturating_sub(1)..range.end - 1,
        _ => stored_range(span),
    }
}

fn size_bytes(input: &Input) -> u64 {
    input.size_bytes().unwrap_or(0)
}

struct Spans(Vec<Span>);

impl Spans {
    fn add(&mut self, input: &Arc<Input>, range: Range<u64>) -> Result<()> {
        if self.0.len() == SPANS_MAX {
            let cause =
                format!("the job would have more than {SPANS_MAX} splits; make them larger");
            return Err(Error::input(&input.path, cause));
        }
        self.0.push(Span {
            input: Arc::clone(input),
            range: Some(range),
        });
        Ok(())
    }

    /// `next_bytes` is told how much of the file is left.
    fn add_cut(&mut self, input: &Arc<Input>, next_bytes: impl Fn(u64) -> u64) -> Result<()> {
        let mut start = 0;
        loop {
            let end = start + next_bytes(size_bytes(input) - start);
            self.add(input, start..end)?;
            if end == size_bytes(input) {
                return Ok(());
            }
            start = end;
        }
    }

    fn add_lines(
        &mut self,
        input: &Arc<Input>,
        lines_per_split: u64,
        control: &Control,
    ) -> Result<()> {
        let mut source = input.open_file()?.into_plain_source(&control.cancel);
        let (mut start, mut line_count) = (0, 0);
        let mut end_line = |end: u64| {
            line_count += 1;
            match line_count % lines_per_split {
                0 => self.add(input, std::mem::replace(&mut start, end)..end),
                _ => Ok(()),
            }
        };
        // Whether a CR ends a line is known only at the next line end.
        let (mut offset, mut past_cr) = (0, None);
        while let Some(piece) = source.pull()? {
            control.cancel.check()?;
            for at in memchr::memchr2_iter(b'\n', b'\r', &piece) {
                let (place, is_lf) = (offset + at as u64, piece[at] == b'\n');
                let lone_cr = past_cr.take().filter(|end| !is_lf || *end != place);
                lone_cr
                    .into_iter()
                    .chain(is_lf.then_some(place + 1))
                    .try_for_each(&mut end_line)?;
                past_cr = (!is_lf).then_some(place + 1);
            }
            offset += piece.len() as u64;
        }
        past_cr.map_or(Ok(()), end_line)?;
        match start < offset {
            true => self.add(input, start..offset),
            false => Ok(()),
        }
    }
}

/// Packs spans until they reach `max_bytes`. As in Hadoop, empty files go with the leftovers.
fn combined(mut spans: Vec<Span>, max_bytes: u64) -> Vec<Vec<Span>> {
    spans.sort_by_key(|span| stored_range(span).is_empty());
    let (mut splits, mut packed_bytes) = (Vec::<Vec<Span>>::new(), max_bytes);
    for span in spans {
        if packed_bytes >= max_bytes {
            splits.push(Vec::new());
            packed_bytes = 0;
        }
        let range = stored_range(&span);
        packed_bytes += range.end - range.start;
        splits.last_mut().expect("one was pushed").push(span);
    }
    splits
}

//! Cuts input files into splits by Hadoop's formulas, and leaves them in input order.

use std::io::{BufRead, BufReader, Read};
use std::ops::Range;
use std::sync::Arc;

use pipemill_codecs::{BUFFER_BYTES, Codec};

use super::{Found, stored_range};
use crate::error::{Doing, Error, Result};
use crate::hadoop::InputFormat;
use crate::hadoop::sequence::SYNC_INTERVAL_BYTES;
use crate::{Control, Decoding, Input, Span};

/// The most splits, and pieces of combined ones, that a job can have.
const SPANS_MAX: usize = 10_000_000;

/// A file's last split may be this much longer than the others.
const SLOP: f64 = 1.1;

/// What Hadoop's formulas take.
#[derive(Clone, Copy, Debug)]
pub struct SplitSizes {
    /// The usual size.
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
    let split_bytes = (total_bytes / sizes.map_count.max(1))
        .min(sizes.block_bytes)
        .max(min_bytes);

    let mut spans = Spans(Vec::new());
    for input in inputs() {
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
        let file = input.open_file()?;
        let mut reader =
            BufReader::with_capacity(BUFFER_BYTES, file.file().take(file.size_bytes()));
        let (mut start, mut offset, mut line_count) = (0, 0, 0);
        loop {
            control.cancel.check()?;
            let bytes = reader.fill_buf().doing("read", &input.path)?;
            let found = memchr::memchr2(b'\n', b'\r', bytes);
            let (length, is_cr) =
                found.map_or((bytes.len(), false), |at| (at + 1, bytes[at] == b'\r'));
            if length == 0 {
                return if start < offset {
                    self.add(input, start..offset)
                } else {
                    Ok(())
                };
            }
            reader.consume(length);
            offset += length as u64;
            let is_crlf = is_cr
                && reader
                    .fill_buf()
                    .doing("read", &input.path)?
                    .starts_with(b"\n");
            line_count += u64::from(found.is_some() && !is_crlf);
            if line_count == lines_per_split {
                self.add(input, start..offset)?;
                (start, line_count) = (offset, 0);
            }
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

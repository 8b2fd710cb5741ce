//! Divides a job's input into shares of about equal work. A share is a stretch of the input, so the
//! shares' outputs, joined in order, are the job's.

use std::ops::Range;

use pipemill_codecs::BUFFER_BYTES;

use super::share::{Listed, Share};
use crate::context::Context;
use crate::error::Result;
use crate::input::Input;
use crate::job::Job;
use crate::map::{Chunking, Opener, line_cuts};
use crate::step::Span;

/// Opening a file and starting a process on it is as much work as this many bytes.
const FILE_WEIGHT: u64 = BUFFER_BYTES as u64;

/// Text is rarely compressed by less.
const COMPRESSED_WEIGHT: u64 = 4;

/// How much work a share is to be.
#[derive(Clone, Copy, Debug)]
pub struct ShareSizes {
    /// The most, in bytes of plain input, where the input can be divided that finely.
    pub bytes_max: u64,
    /// Shares shrink until there are this many.
    pub count_min: u64,
}

impl ShareSizes {
    /// The weight that shares `total` out evenly.
    fn weight(self, total: u64) -> u64 {
        let count = total.div_ceil(self.bytes_max.max(1)).max(self.count_min);
        total.div_ceil(count.max(1)).max(1)
    }
}

fn is_compressed(input: &Input) -> bool {
    input.decoding.expected_codec(&input.path, false).is_some()
}

fn weigh(input: &Input, range: Option<&Range<u64>>) -> u64 {
    let stored = range.map_or(input.size_bytes().unwrap_or(0), |it| it.end - it.start);
    let scale = if is_compressed(input) {
        COMPRESSED_WEIGHT
    } else {
        1
    };
    (stored * scale).max(FILE_WEIGHT)
}

/// Cuts a sequence into groups, at least one. An item goes to the group that its middle falls in.
fn group(weights: impl IntoIterator<Item = u64>, group_weight: u64) -> Vec<Range<usize>> {
    let (mut groups, mut before, mut current) = (Vec::<Range<usize>>::new(), 0, None);
    for (index, weight) in weights.into_iter().enumerate() {
        let number = Some((before + weight / 2) / group_weight);
        match groups.last_mut() {
            Some(last) if number == current => last.end += 1,
            _ => groups.push(index..index + 1),
        }
        (before, current) = (before + weight, number);
    }
    groups.extend(groups.is_empty().then_some(0..0));
    groups
}

/// Shares of whole splits. `listed` describes each input.
pub fn of_splits(
    splits: &[Vec<Span>],
    sizes: ShareSizes,
    listed: impl Fn(&Input) -> Listed,
) -> Vec<Share> {
    let weigh_span = |span: &Span| weigh(&span.input, span.range.as_ref());
    let weights = || splits.iter().map(|it| it.iter().map(weigh_span).sum());
    let groups = match sizes.count_min >= splits.len().max(2) as u64 {
        true => group(weights().map(|_| 1), 1),
        false => group(weights(), sizes.weight(weights().sum())),
    };
    let share = |(number, group): (usize, Range<usize>)| {
        let mut share = Share::new(number, group.start);
        for spans in &splits[group] {
            let mut split = Vec::new();
            for span in spans {
                let file = listed(&span.input);
                if share.files.last() != Some(&file) {
                    share.files.push(file);
                }
                split.push((share.files.len() - 1, span.range.clone()));
            }
            share.splits.push(split);
        }
        share
    };
    groups.into_iter().enumerate().map(share).collect()
}

/// Shares of whole inputs and, if `may_cut`, of whole lines of large plain ones.
pub fn of_inputs(
    (context, job): (&Context, &Job),
    sizes: ShareSizes,
    may_cut: bool,
    listed: impl Fn(&Input) -> Listed,
) -> Result<Vec<Share>> {
    let share_weight = match job.map.chunking {
        Chunking::Single => u64::MAX,
        _ => sizes.weight(job.inputs.iter().map(|it| weigh(it, None)).sum()),
    };
    let (opener, mut stretches) = (Opener::new(context, job), Vec::new());
    for (index, input) in job.inputs.iter().enumerate() {
        let size_bytes = input.size_bytes().unwrap_or(0);
        let count = size_bytes.div_ceil(share_weight.max(FILE_WEIGHT));
        let mut cuts = vec![0];
        if may_cut && count > 1 && !is_compressed(input) {
            cuts.extend(line_cuts(&opener, index, size_bytes.div_ceil(count))?);
        }
        cuts.push(size_bytes);
        stretches.extend(cuts.array_windows().map(|&[from, to]| (index, from..to)));
    }

    let weights = (stretches.iter()).map(|(index, range)| weigh(&job.inputs[*index], Some(range)));
    let last_filled = stretches.iter().rposition(|(_, range)| !range.is_empty());
    let share = |(number, group): (usize, Range<usize>)| {
        let mut share = Share::new(number, 0);
        share.is_followed = last_filled.is_some_and(|last| last >= group.end);
        let own = &stretches[group];
        if let Some(((first, head), (last, tail))) = own.first().zip(own.last()) {
            let inputs = &job.inputs[*first..=*last];
            share.files = inputs.iter().map(|input| listed(input)).collect();
            (share.first_unit, share.start) = (*first, head.start);
            share.end = Some(tail.end).filter(|end| Some(*end) < job.inputs[*last].size_bytes());
        }
        share
    };
    let groups = group(weights, share_weight).into_iter();
    Ok(groups.enumerate().map(share).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn groups_are_even_and_cover_everything() {
        assert_eq!(group([1; 6], 2), [0..2, 2..4, 4..6]);
        assert_eq!(group([101, 100, 99], 100), [0..1, 1..2, 2..3]);
        assert_eq!(group([1, 1, 500, 1], 100), [0..2, 2..3, 3..4]);
        assert_eq!(group([], 5).len(), 1);
    }
}

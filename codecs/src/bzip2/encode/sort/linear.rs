//! Sorts rotations in linear time, with libsais.
//!
//! That library sorts suffixes. When a sequence is smaller than all of its other rotations, its
//! suffixes are in the same order as its rotations, so the sequence is first turned that way.

use libsais::SuffixArrayConstruction;

use crate::bzip2::arena::{Arena, Exhausted};

const NEVER_FAILS: &str = "libsais fails only for want of memory";

/// Replaces `text`, whose rotations are distinct, with its last column, and returns its own row.
pub(super) fn sort_bytes(mut arena: Arena, text: &mut [u8]) -> Result<usize, Exhausted> {
    let (starts, column) = (arena.take(text.len())?, arena.take(text.len())?);
    let origin = turn_to_least(text);
    let sorter = SuffixArrayConstruction::for_text(text).in_borrowed_buffer(starts);
    sorter.single_threaded().run().expect(NEVER_FAILS);
    let row = last_column(starts, origin, column, text);
    text.copy_from_slice(column);
    Ok(row)
}

/// Writes the last column of numbers that compare by their `ranks`, and returns their own row.
pub(super) fn sort_numbers(
    mut arena: Arena,
    numbers: &mut [u16],
    ranks: &[u16],
    column: &mut [u16],
) -> Result<usize, Exhausted> {
    let (ranked, starts) = (arena.take(numbers.len())?, arena.take(numbers.len())?);
    for (rank, &number) in ranked.iter_mut().zip(&*numbers) {
        *rank = i32::from(ranks[usize::from(number)]);
    }
    let origin = turn_to_least(ranked);
    numbers.rotate_right(origin);
    let sorter = SuffixArrayConstruction::for_text_mut(ranked).in_borrowed_buffer(starts);
    sorter.single_threaded().run().expect(NEVER_FAILS);
    Ok(last_column(starts, origin, column, numbers))
}

fn last_column<T: Copy>(starts: &[i32], origin: usize, column: &mut [T], values: &[T]) -> usize {
    for (slot, &start) in column.iter_mut().zip(starts) {
        *slot = values[(start as usize).checked_sub(1).unwrap_or(values.len() - 1)];
    }
    let row = starts.iter().position(|&start| start as usize == origin);
    row.expect("every rotation has a row")
}

/// Turns `sequence` to its least rotation, and returns where its first element went.
fn turn_to_least<T: Ord + Copy>(sequence: &mut [T]) -> usize {
    let length = sequence.len();
    let at = |index: usize| {
        sequence[if index < length {
            index
        } else {
            index - length
        }]
    };
    // Every start before `rival`, other than `best`, has lost. A start that loses after a match
    // takes the starts within the match with it.
    let (mut best, mut rival, mut matched) = (0, 1, 0);
    while rival < length && matched < length {
        let (ours, theirs) = (at(best + matched), at(rival + matched));
        if ours == theirs {
            matched += 1;
            continue;
        }
        if ours < theirs {
            rival += matched + 1;
        } else {
            best = rival.max(best + matched + 1);
            rival = best + 1;
        }
        matched = 0;
    }
    sequence.rotate_left(best);
    (length - best) % length
}

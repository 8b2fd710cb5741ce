//! The Burrows-Wheeler transform: the byte before each rotation of a block, in sorted order.
//!
//! There are three ways to the same answer, tried in this order.
//!
//! 1. Text repeats, so [`phrases`] cuts it at a few byte values that [`cuts`] learns from a
//!    sample, and sorts each distinct piece once.
//! 2. Where that would not pay, [`buckets`] sorts the rotations as they are.
//! 3. Either gives up when it has done too much work, and [`linear`] takes over, which is slower
//!    on most blocks but takes linear time on all.
//!
//! The first is about three times as fast as the second on logs, and half as fast again on prose.

mod buckets;
mod cuts;
mod dictionary;
mod keyed;
mod keys;
mod linear;
mod network;
mod partition;
mod phrase_table;
mod phrases;
mod strings;
mod suffix_tree;
mod suffixes;
#[cfg(test)]
mod tests;

use fearless_simd::{Level, dispatch};

use super::{ARENA_FITS, PADDING_BYTES};
use crate::bzip2::arena::{Arena, Exhausted};
use strings::Strings;

/// Why a method has stopped.
#[derive(Debug)]
enum GaveUp {
    /// The block does not suit the method's limits, or the memory.
    Unsuited,
    /// Matches are too long for any method that compares strings.
    TooAlike,
}

impl From<Exhausted> for GaveUp {
    fn from(Exhausted: Exhausted) -> Self {
        Self::Unsuited
    }
}

/// Replaces `text` with its last column and padding, and returns the first row that held it.
///
/// Each method writes the column only once it can no longer give up.
pub(super) fn last_column(cpu: Level, arena: Arena, text: &mut Vec<u8>) -> usize {
    // The methods need distinct rotations. Each row of one period stands for as many equal rows
    // as there are periods.
    let length = period_bytes(text);
    let periods = text.len() / length;
    text.truncate(length);
    let origin = sort_distinct(cpu, arena, text);
    text.resize(length * periods + PADDING_BYTES, 0);
    if periods > 1 {
        for row in (0..length).rev() {
            let byte = text[row];
            text[row * periods..][..periods].fill(byte);
        }
    }
    origin * periods
}

fn sort_distinct(cpu: Level, mut arena: Arena, text: &mut Vec<u8>) -> usize {
    let length = text.len();
    let cuts = cuts::learn(cpu, arena.lend(), text);
    wrap_around(text, length, PADDING_BYTES);
    cuts.and_then(|cuts| phrases::sort(cpu, arena.lend(), text, length, &cuts))
        .or_else(|reason| match reason {
            GaveUp::Unsuited => sort_directly(cpu, arena.lend(), text, length),
            GaveUp::TooAlike => Err(reason),
        })
        .or_else(|_| linear::sort_bytes(arena, &mut text[..length]))
        .expect(ARENA_FITS)
}

/// `text` has been wrapped around beyond `length`.
fn sort_directly(
    cpu: Level,
    arena: Arena,
    text: &mut [u8],
    length: usize,
) -> Result<usize, GaveUp> {
    let strings = Strings::rotations(text, 8, length);
    let sorted = buckets::sort(cpu, arena, strings)?;
    let layout = strings.layout;
    Ok(dispatch!(cpu, _ => layout.last_column(sorted, text, |class| class as u8)))
}

/// Extends `text` with at least `extra_bytes` of what follows its first `length` in a cycle.
fn wrap_around(text: &mut Vec<u8>, length: usize, extra_bytes: usize) {
    text.reserve_exact((length + extra_bytes).saturating_sub(text.len()));
    while text.len() < length + extra_bytes {
        let start = text.len() - length;
        text.extend_from_within(start..extra_bytes.min(text.len()));
    }
}

/// The length of the shortest string that `text` is a whole number of copies of.
fn period_bytes(text: &[u8]) -> usize {
    let (mut period, mut unfactored) = (text.len(), text.len());
    let mut factor = 2;
    while unfactored > 1 {
        if factor * factor > unfactored {
            factor = unfactored;
        }
        while unfactored.is_multiple_of(factor) {
            unfactored /= factor;
            let shorter = period / factor;
            if text[shorter..period] == text[..period - shorter] {
                period = shorter;
            }
        }
        factor += 1;
    }
    period
}

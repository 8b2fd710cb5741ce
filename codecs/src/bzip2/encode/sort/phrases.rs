//! Sorts a block by prefix-free parsing (Boucher et al., 2019), made cyclic.
//!
//! A phrase runs from one cut through the next. Every rotation starts with a suffix of a phrase,
//! and since such a suffix ends at its first cut, none is the start of another. Rotations with
//! different suffixes are therefore in the order of those suffixes, and rotations with the same
//! one are in the order of the phrases that follow. That leaves three small sorts:
//!
//! 1. the distinct phrases, to rank them;
//! 2. the rotations of the block as a sequence of ranks, which orders every phrase's occurrences;
//! 3. the distinct suffixes, each of which stands for a whole stretch of the last column.
//!
//! In a log, the last two each have about a tenth as many rows as the block has bytes.

use fearless_simd::{Level, dispatch};

use super::super::write::BitWriter;
use super::cuts::Cuts;
use super::dictionary::{self, Parse, Phrase, SPARE_NUMBERS};
use super::strings::{EXACT, Strings, bits_for};
use super::{GaveUp, buckets, linear, suffix_tree};
use crate::bzip2::arena::Arena;

/// Replaces the first `length` bytes of `text`, which has been wrapped around beyond them and has
/// distinct rotations, with their last column. Returns the row of the text itself.
pub(super) fn sort(
    cpu: Level,
    mut arena: Arena,
    text: &mut Vec<u8>,
    length: usize,
    cuts: &Cuts,
) -> Result<usize, GaveUp> {
    let mut parse = dictionary::parse(cpu, &mut arena, text, length, cuts)?;
    let occurrences = arena.take(parse.numbers.len())?;
    let last_row = sort_occurrences(cpu, arena.lend(), &mut parse, occurrences)?;
    let origin = Origin::locate(&parse, &occurrences[..=last_row]);
    let dictionary = parse.dictionary;
    let mut suffixes = suffix_tree::find(cpu, &mut arena, parse, occurrences, length)?;

    let origin_number = dispatch!(cpu, _ => suffixes.make_exact(origin.position));
    let strings = Strings::after(dictionary, suffixes.places);
    let sorted = buckets::sort(cpu, arena, strings)?;
    Ok(dispatch!(cpu, _ => {
        let (before, after) = sorted.split_at(strings.layout.find(sorted, origin_number));
        let row = suffixes.join(strings.layout, before, text);
        suffixes.join(strings.layout, after, &mut text[row..]);
        row + origin.rows_before
    }))
}

/// Writes the numbers of the distinct phrases in sorted order.
fn sort_phrases(
    cpu: Level,
    mut arena: Arena,
    parse: &Parse,
    numbers: &mut [u16],
) -> Result<(), GaveUp> {
    let places = arena.take(parse.phrases.len())?;
    for (place, phrase) in places.iter_mut().zip(&parse.phrases) {
        *place = EXACT | (phrase.first - 1);
    }
    let strings = Strings::after(parse.dictionary, places);
    for (number, &entry) in numbers.iter_mut().zip(buckets::sort(cpu, arena, strings)?) {
        *number = strings.layout.number(entry) as u16;
    }
    Ok(())
}

/// Orders the block's phrases by what follows them, and returns the row of the last one.
fn sort_occurrences(
    cpu: Level,
    mut arena: Arena,
    parse: &mut Parse,
    occurrences: &mut [u16],
) -> Result<usize, GaveUp> {
    let (by_rank, ranks) = (
        arena.take(parse.phrases.len())?,
        arena.take(parse.phrases.len())?,
    );
    sort_phrases(cpu, arena.lend(), parse, by_rank)?;
    for (rank, &number) in by_rank.iter().enumerate() {
        ranks[usize::from(number)] = rank as u16;
    }

    let count = parse.numbers.len() - SPARE_NUMBERS;
    let numbers = &mut parse.numbers[..count];
    let rank_bits = bits_for(ranks.len());
    let packed = arena.take(((count + 64) * rank_bits).div_ceil(8) + 8)?;
    dispatch!(cpu, _ => pack(numbers, ranks, rank_bits, packed));
    let strings = Strings::rotations(packed, rank_bits, count);
    match buckets::sort(cpu, arena.lend(), strings) {
        Ok(sorted) => Ok(
            dispatch!(cpu, _ => strings.layout.last_column(sorted, occurrences, |rank| by_rank[rank])),
        ),
        Err(_) => Ok(linear::sort_numbers(arena, numbers, ranks, occurrences)?),
    }
}

/// Packs the rank of each of `numbers`, and then of the 64 that follow in a cycle.
#[inline(always)]
fn pack(numbers: &[u16], ranks: &[u16], rank_bits: usize, packed: &mut [u8]) {
    let rank = |number: u16| u64::from(ranks[usize::from(number)]);
    let mut writer = BitWriter::new(packed);
    let (triples, rest) = numbers.as_chunks::<3>();
    for &[a, b, c] in triples {
        writer.put(
            (rank(a) << rank_bits | rank(b)) << rank_bits | rank(c),
            3 * rank_bits,
        );
    }
    for &number in rest.iter().chain(numbers.iter().cycle().take(64)) {
        writer.put(rank(number), rank_bits);
    }
}

/// Where the row of the block itself is.
#[derive(Clone, Copy)]
struct Origin {
    /// The suffix that the block starts with, as a position in the dictionary.
    position: usize,
    /// How many of that suffix's rows come first.
    rows_before: usize,
}

impl Origin {
    /// The block starts within its last phrase, which must be the last of `occurrences`.
    fn locate(parse: &Parse, occurrences: &[u16]) -> Self {
        let (&last, earlier) = occurrences.split_last().expect("the last phrase has a row");
        let bytes =
            |phrase: &Phrase| &parse.dictionary[phrase.first as usize..=phrase.last as usize];
        let last = bytes(&parse.phrases[last as usize]);
        let suffix = &last[last.len() - 1 - parse.first_cut..];
        let ends_alike = |phrase: &Phrase| {
            // Nearly all fail this first test, which takes no call.
            let start = (phrase.last as usize).saturating_sub(parse.first_cut);
            parse.dictionary[start] == suffix[0] && bytes(phrase).ends_with(suffix)
        };
        let has_suffix: Vec<_> = parse.phrases.iter().map(ends_alike).collect();
        let first = has_suffix
            .iter()
            .position(|&has| has)
            .expect("the last phrase has it");
        Self {
            position: parse.phrases[first].last as usize - parse.first_cut,
            rows_before: earlier
                .iter()
                .filter(|&&number| has_suffix[number as usize])
                .count(),
        }
    }
}

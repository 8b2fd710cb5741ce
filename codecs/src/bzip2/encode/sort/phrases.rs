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

use super::super::PADDING_BYTES;
use super::super::write::BitWriter;
use super::cuts::Cuts;
use super::dictionary::{self, Parse, Phrase, SPARE_NUMBERS};
use super::strings::{Strings, bits_for};
use super::suffixes::Suffixes;
use super::{GaveUp, buckets, linear, suffix_tree};
use crate::bzip2::arena::Arena;

/// Writes the last column of the first `length` bytes of `text`, which has been wrapped around
/// beyond them and has distinct rotations. Returns the row of the text itself.
pub(super) fn sort(
    cpu: Level,
    mut arena: Arena,
    text: &mut Vec<u8>,
    length: usize,
    cuts: &Cuts,
    column: &mut [u8],
) -> Result<usize, GaveUp> {
    let mut parse = dictionary::parse(cpu, &mut arena, text, length, cuts)?;
    let occurrences = arena.take(parse.numbers.len())?;
    let last_row = sort_occurrences(cpu, arena.lend(), &mut parse, occurrences)?;
    let origin = Origin::locate(&parse, &occurrences[..=last_row]);
    let dictionary = parse.dictionary;
    let suffixes = suffix_tree::find(cpu, &mut arena, parse, occurrences, length)?;
    write_column(cpu, arena, dictionary, suffixes, origin, column)
}

/// Writes the rank of each distinct phrase.
fn rank_phrases(cpu: Level, arena: Arena, parse: &Parse, ranks: &mut [u32]) -> Result<(), GaveUp> {
    let phrases = &parse.phrases[..];
    let length = parse.dictionary.len() - PADDING_BYTES;
    // Each phrase is a class of its own, so no tie is left open.
    let strings = Strings::new(parse.dictionary, 8, length, bits_for(phrases.len()));
    let row = move |number: usize| {
        strings
            .of_bytes()
            .row(phrases[number].first as usize, number as u32, false)
    };
    let sorted = buckets::sort(cpu, arena, strings, phrases.len(), row)?;
    for (rank, &entry) in sorted.iter().enumerate() {
        ranks[strings.class(entry) as usize] = rank as u32;
    }
    Ok(())
}

/// Orders the block's phrases by what follows them, and returns the row of the last one.
fn sort_occurrences(
    cpu: Level,
    mut arena: Arena,
    parse: &mut Parse,
    occurrences: &mut [u32],
) -> Result<usize, GaveUp> {
    let ranks = arena.take(parse.phrases.len())?;
    rank_phrases(cpu, arena.lend(), parse, ranks)?;

    let count = parse.numbers.len() - SPARE_NUMBERS;
    let numbers = &parse.numbers[..count];
    let rank_bits = bits_for(ranks.len());
    let packed = arena.take(((count + 64) * rank_bits).div_ceil(8) + 8)?;
    dispatch!(cpu, _ => pack(numbers, ranks, rank_bits, packed));
    let strings = Strings::new(packed, rank_bits, count, rank_bits);
    let row = move |before| strings.rotation(numbers, before);
    match buckets::sort(cpu, arena.lend(), strings, count, row) {
        Ok(sorted) => Ok(strings.last_column(sorted, occurrences, |number| number)),
        Err(_) => Ok(linear::sort_numbers(
            arena,
            &mut parse.numbers[..count],
            ranks,
            occurrences,
        )?),
    }
}

/// Packs the rank of each of `numbers`, and then of the 64 that follow in a cycle.
#[inline(always)]
fn pack(numbers: &[u32], ranks: &[u32], rank_bits: usize, packed: &mut [u8]) {
    let rank = |number: u32| u64::from(ranks[number as usize]);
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

/// Sorts the suffixes and joins their stretches. Returns the row of the origin.
fn write_column(
    cpu: Level,
    arena: Arena,
    dictionary: &[u8],
    suffixes: Suffixes,
    origin: Origin,
    column: &mut [u8],
) -> Result<usize, GaveUp> {
    let strings = Strings::new(dictionary, 8, dictionary.len() - PADDING_BYTES, 8);

    let row = move |number: usize| {
        let (position, is_spelled) = suffixes.get(number);
        let exact = is_spelled | (position == origin.position);
        strings
            .of_bytes()
            .row(position, dictionary[position - 1].into(), exact)
    };
    let sorted = buckets::sort(cpu, arena, strings, suffixes.count(), row)?;
    Ok(dispatch!(cpu, _ => join_stretches(strings, sorted, suffixes, origin, column)))
}

#[inline(always)]
fn join_stretches(
    strings: Strings,
    sorted: &[i64],
    suffixes: Suffixes,
    origin: Origin,
    column: &mut [u8],
) -> usize {
    let (mut row, mut origin_row) = (0, 0);
    for (index, &entry) in sorted.iter().enumerate() {
        if let Some(&later) = sorted.get(index + 24) {
            suffixes.prefetch(strings.index(later));
        }
        let position = strings.index(entry);
        if position == origin.position {
            origin_row = row + origin.rows_before;
        }
        row += suffixes.write_stretch(position, strings.class(entry) as u8, &mut column[row..]);
    }
    origin_row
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
    fn locate(parse: &Parse, occurrences: &[u32]) -> Self {
        let (&last, earlier) = occurrences.split_last().expect("the last phrase has a row");
        let bytes =
            |phrase: &Phrase| &parse.dictionary[phrase.first as usize..=phrase.last as usize];
        let last = bytes(&parse.phrases[last as usize]);
        let suffix = &last[last.len() - 1 - parse.first_cut..];
        let ends_alike = |phrase| bytes(phrase).ends_with(suffix);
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

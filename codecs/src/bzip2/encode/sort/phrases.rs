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
use super::super::{PADDING_BYTES, room};
use super::cuts::Cuts;
use super::dictionary::{Parse, Parser, Phrase};
use super::strings::{StringSorter, Strings, bits_for};
use super::suffix_tree::SuffixTree;
use super::{GaveUp, linear};

#[derive(Default)]
pub(super) struct PhraseSorter {
    parser: Parser,
    tree: SuffixTree,
    packed_ranks: Vec<u8>,
    occurrences: Vec<u32>,
}

impl PhraseSorter {
    /// Writes the last column of the first `length` bytes of `text`, which has been wrapped around
    /// beyond them and has distinct rotations. Returns the row of the text itself.
    pub fn sort(
        &mut self,
        cpu: Level,
        sorter: &mut StringSorter,
        text: &mut Vec<u8>,
        length: usize,
        cuts: &Cuts,
        column: &mut [u8],
    ) -> Result<usize, GaveUp> {
        let mut parse = self.parser.parse(cpu, text, length, cuts)?;
        let ranks = rank_phrases(cpu, sorter, &parse)?;
        let occurrences = room(&mut self.occurrences, parse.numbers.len());
        let last_row = sort_occurrences(
            cpu,
            sorter,
            &mut parse,
            &ranks,
            &mut self.packed_ranks,
            occurrences,
        );
        let (origin_position, origin_offset) = locate_origin(&parse, &occurrences[..=last_row]);

        let (dictionary, tree) = (parse.dictionary, &mut self.tree);
        dispatch!(cpu, _ => tree.build(dictionary, parse.phrases, cuts, occurrences, length))?;
        let strings = Strings::new(dictionary, 8, dictionary.len() - PADDING_BYTES, 8);
        let rows = tree.suffixes().iter().map(move |suffix| {
            let position = suffix.position();
            let exact = suffix.is_spelled() | (position == origin_position);
            strings.row(position, dictionary[position - 1].into(), exact)
        });
        let sorted = sorter.sort(cpu, strings, rows.len(), rows)?;

        Ok(dispatch!(cpu, _ => {
            let (mut row, mut origin) = (0, 0);
            for &entry in sorted {
                let position = strings.index(entry);
                if position == origin_position {
                    origin = row + origin_offset;
                }
                row += tree.write_stretch(position, strings.class(entry) as u8, &mut column[row..]);
            }
            origin
        }))
    }
}

/// The rank of each distinct phrase.
fn rank_phrases(cpu: Level, sorter: &mut StringSorter, parse: &Parse) -> Result<Vec<u32>, GaveUp> {
    let count = parse.phrases.len();
    let length = parse.dictionary.len() - PADDING_BYTES;
    let strings = Strings::new(parse.dictionary, 8, length, bits_for(count));
    let row = move |(number, phrase): (usize, &Phrase)| {
        strings.row(phrase.first as usize, number as u32, false)
    };
    let sorted = sorter.sort(
        cpu,
        strings,
        count,
        parse.phrases.iter().enumerate().map(row),
    )?;
    let mut ranks = vec![0; count];
    for (rank, &entry) in sorted.iter().enumerate() {
        ranks[strings.class(entry) as usize] = rank as u32;
    }
    Ok(ranks)
}

/// Orders the block's phrases by what follows them, and returns the row of the last one.
fn sort_occurrences(
    cpu: Level,
    sorter: &mut StringSorter,
    parse: &mut Parse,
    ranks: &[u32],
    packed: &mut Vec<u8>,
    occurrences: &mut [u32],
) -> usize {
    let (count, rank_bits) = (parse.numbers.len(), bits_for(ranks.len()));
    let rank = |&number: &u32| ranks[number as usize];
    let packed = room(packed, ((count + 64) * rank_bits).div_ceil(8) + 8);
    let mut writer = BitWriter::new(packed);
    let wrapped = parse.numbers.iter().cycle().take(64);
    parse
        .numbers
        .iter()
        .chain(wrapped)
        .for_each(|number| writer.put(rank(number).into(), rank_bits));

    let strings = Strings::new(packed, rank_bits, count, rank_bits);
    match sorter.sort(cpu, strings, count, strings.rotations(parse.numbers)) {
        Ok(sorted) => strings.last_column(sorted, occurrences, |number| number),
        Err(GaveUp) => {
            let mut sequence: Vec<_> = parse
                .numbers
                .iter()
                .map(|number| rank(number) as i32)
                .collect();
            linear::sort_numbers(&mut sequence, parse.numbers, occurrences)
        }
    }
}

/// The block starts within its last phrase, which ends `occurrences`. Returns the position of
/// that suffix in the dictionary, and the number of its rows before the block's own.
fn locate_origin(parse: &Parse, occurrences: &[u32]) -> (usize, usize) {
    let (&last, earlier) = occurrences.split_last().expect("the last phrase has a row");
    let bytes = |phrase: &Phrase| &parse.dictionary[phrase.first as usize..=phrase.last as usize];
    let last = bytes(&parse.phrases[last as usize]);
    let suffix = &last[last.len() - 1 - parse.first_cut..];
    let has_suffix: Vec<_> = parse
        .phrases
        .iter()
        .map(|phrase| bytes(phrase).ends_with(suffix))
        .collect();
    let first = has_suffix
        .iter()
        .position(|&has| has)
        .expect("the last phrase has it");
    let offset = earlier
        .iter()
        .filter(|&&number| has_suffix[number as usize])
        .count();
    (parse.phrases[first].last as usize - parse.first_cut, offset)
}

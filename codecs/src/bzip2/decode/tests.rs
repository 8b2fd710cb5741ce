//! Holds the decoder to the `bzip2` crate, on blocks that it wrote and on blocks that no encoder
//! would write.

use std::io::Read;

use bzip2::Compression;
use bzip2::bufread::{BzDecoder, BzEncoder};

use super::super::crc::block_crc;
use super::*;

const STREAM_HEADER_BITS: u64 = 32;

/// Seeded random numbers (SplitMix64).
pub struct Dice(pub u64);

impl Dice {
    pub fn below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((mixed ^ mixed >> 31) % limit as u64) as usize
    }

    /// Below `limit`, with every order of magnitude as likely.
    pub fn scaled(&mut self, limit: usize) -> usize {
        let shift = self.below(limit.ilog2() as usize + 1);
        self.below(limit >> shift)
    }
}

/// A mixture of some phrases, from noise to a single repeated line.
pub fn sample(dice: &mut Dice, length: usize) -> Vec<u8> {
    let variety = 256 >> dice.below(8);
    let phrases: Vec<Vec<u8>> = (0..=dice.scaled(2000))
        .map(|_| {
            (0..=dice.scaled(200))
                .map(|_| dice.below(variety) as u8)
                .collect()
        })
        .collect();
    let mut text = Vec::new();
    while text.len() < length {
        text.extend(&phrases[dice.scaled(phrases.len())]);
    }
    text.truncate(length);
    text
}

/// Sorts rotations by prefix doubling. Returns their last bytes and the row of `text` itself.
pub fn last_column(text: &[u8]) -> (Vec<u8>, usize) {
    let length = text.len();
    let mut ranks: Vec<usize> = text.iter().map(|&byte| byte.into()).collect();
    let mut order: Vec<usize> = (0..length).collect();
    for round in 0..=length.ilog2() {
        let keys: Vec<_> = (0..length)
            .map(|at| (ranks[at], ranks[(at + (1 << round)) % length]))
            .collect();
        order.sort_by_key(|&at| keys[at]);
        for (rank, equals) in order.chunk_by(|&a, &b| keys[a] == keys[b]).enumerate() {
            equals.iter().for_each(|&at| ranks[at] = rank);
        }
    }
    let column = order.iter().map(|at| text[(at + length - 1) % length]);
    (
        column.collect(),
        order.iter().position(|&at| at == 0).unwrap(),
    )
}

pub fn invert_plainly(column: &[u8], origin_row: usize) -> Vec<u8> {
    let mut next: Vec<usize> = (0..column.len()).collect();
    next.sort_by_key(|&row| column[row]);
    let rows = std::iter::successors(Some(next[origin_row]), |&row| Some(next[row]));
    rows.take(column.len()).map(|row| column[row]).collect()
}

pub fn expand_plainly(packed: &[u8]) -> Option<Vec<u8>> {
    let (mut output, mut equal_count) = (Vec::new(), 0);
    for &byte in packed {
        if equal_count == 4 {
            output.resize(output.len() + usize::from(byte), output[output.len() - 1]);
            equal_count = 0;
        } else {
            equal_count = if output.last() == Some(&byte) {
                equal_count + 1
            } else {
                1
            };
            output.push(byte);
        }
    }
    (equal_count < 4).then_some(output)
}

fn compress(text: &[u8]) -> Vec<u8> {
    let mut stream = Vec::new();
    BzEncoder::new(text, Compression::best())
        .read_to_end(&mut stream)
        .unwrap();
    stream
}

/// Decodes a level 9 stream of one block, whose trailer must be right too.
fn decode(decoder: &mut BlockDecoder, input: &[u8]) -> Result<Vec<u8>, BlockError> {
    let mut block = decoder.decode(input, STREAM_HEADER_BITS)?;
    let mut bits = Bits {
        input,
        offset_bits: block.end_bits,
    };
    if [24, 24, 32].map(|count| bits.take(count)) != [0x17_7245, 0x38_5090, block.crc]
        || bits.is_overrun()
    {
        return Err(BlockError::Damaged("bad trailer"));
    }
    let mut output = Vec::new();
    crate::copy(&mut block.content, &mut output).unwrap();
    Ok(output)
}

/// Returns whether both decoders accept the stream.
fn agree(decoder: &mut BlockDecoder, stream: &[u8]) -> bool {
    let mut output = Vec::new();
    let theirs = BzDecoder::new(stream)
        .read_to_end(&mut output)
        .map(|_| output);
    let ours = decode(decoder, stream);
    let verdicts = (ours.as_ref().map(Vec::len), theirs.as_ref().map(Vec::len));
    assert!(ours.as_ref().ok() == theirs.as_ref().ok(), "{verdicts:?}");
    ours.is_ok()
}

/// A block with every choice left open.
struct Crafted {
    column: Vec<u8>,
    origin_row: usize,
    surplus_selectors: usize,
    /// Added to the lengths of some codes in a complete table.
    length_error: i32,
}

impl Crafted {
    fn new(column: Vec<u8>, origin_row: usize) -> Self {
        Self {
            column,
            origin_row,
            surplus_selectors: 0,
            length_error: 0,
        }
    }

    fn symbols(&self, alphabet: &[u8]) -> Vec<usize> {
        let (mut recent, mut symbols) = (alphabet.to_vec(), Vec::new());
        for run in self.column.chunk_by(u8::eq) {
            let rank = recent.iter().position(|&byte| byte == run[0]).unwrap();
            recent[..=rank].rotate_right(1);
            symbols.extend((rank > 0).then_some(rank + 1));
            let mut repeats = run.len() - usize::from(rank > 0);
            while repeats > 0 {
                symbols.push((repeats - 1) % 2);
                repeats = (repeats - 1) / 2;
            }
        }
        symbols.push(alphabet.len() + 1);
        symbols
    }

    /// A random table, as each symbol's length and code.
    fn table(&self, dice: &mut Dice, symbol_count: usize) -> Vec<(usize, usize)> {
        let mut lengths = vec![0_i32];
        while lengths.len() < symbol_count {
            let leaf = lengths.len() - 1 - dice.scaled(lengths.len());
            if lengths[leaf] < 20 {
                lengths[leaf] += 1;
                lengths.push(lengths[leaf]);
            }
        }
        let mut table = vec![(0, 0); symbol_count];
        for (length, _) in &mut table {
            let error = if dice.below(symbol_count) < 2 {
                self.length_error
            } else {
                0
            };
            *length =
                (lengths.swap_remove(dice.below(lengths.len())) + error).clamp(1, 20) as usize;
        }
        let mut next_code = 0;
        for length in 1..=20 {
            next_code *= 2;
            for entry in table.iter_mut().filter(|entry| entry.0 == length) {
                entry.1 = next_code;
                next_code += 1;
            }
        }
        table
    }

    fn stream(&self, dice: &mut Dice) -> Vec<u8> {
        let mut bits = Vec::new();
        let mut put = |count: usize, value: usize| {
            bits.extend((0..count).rev().map(|bit| (value >> bit) as u8 & 1))
        };
        let text = invert_plainly(&self.column, self.origin_row % self.column.len());
        let crc = block_crc(&[&expand_plainly(&text).unwrap_or(text)]) as usize;
        put(32, 0x425a_6839);
        put(48, 0x3141_5926_5359);
        put(32, crc);
        put(25, self.origin_row);
        put(16, 0xffff);
        let alphabet: Vec<u8> = (0..=255)
            .filter(|byte| self.column.contains(byte))
            .collect();
        (0..=255).for_each(|byte| put(1, alphabet.contains(&byte).into()));

        let symbols = self.symbols(&alphabet);
        let mut recent: Vec<usize> = (0..2 + dice.below(5)).collect();
        let selector_count = (symbols.len().div_ceil(50) + self.surplus_selectors).min(32_767);
        put(3, recent.len());
        put(15, selector_count);
        let mut selectors = Vec::new();
        for _ in 0..selector_count {
            let rank = dice.below(recent.len());
            put(rank + 1, usize::MAX - 1);
            recent[..=rank].rotate_right(1);
            selectors.push(recent[0]);
        }
        let tables: Vec<_> = recent
            .iter()
            .map(|_| self.table(dice, alphabet.len() + 2))
            .collect();
        for table in &tables {
            let mut length = 1 + dice.below(20);
            put(5, length);
            for &(wanted, _) in table {
                for goal in [1 + dice.below(20), wanted] {
                    let step = if goal > length { 0b10 } else { 0b11 };
                    (0..goal.abs_diff(length)).for_each(|_| put(2, step));
                    length = goal;
                }
                put(1, 0);
            }
        }
        for (place, &symbol) in symbols.iter().enumerate() {
            let (length, code) = tables[selectors[place / 50]][symbol];
            put(length, code);
        }
        put(48, 0x1772_4538_5090);
        put(32, crc);
        put(7, 0);
        let bytes = bits
            .chunks_exact(8)
            .map(|bits| bits.iter().fold(0, |byte, bit| byte << 1 | bit));
        bytes.collect()
    }
}

#[test]
fn decodes_what_bzip2_writes() {
    let (mut dice, mut decoder) = (Dice(6), BlockDecoder::default());
    for case in 0..150 {
        let length = if case % 30 == 9 {
            300_000
        } else {
            1 + dice.scaled(50_000)
        };
        let text = sample(&mut dice, length);
        assert!(
            decode(&mut decoder, &compress(&text)) == Ok(text),
            "case {case}"
        );
    }
}

#[test]
fn agrees_on_mutated_blocks() {
    let (mut dice, mut decoder) = (Dice(7), BlockDecoder::default());
    for _ in 0..100 {
        let length = 1 + dice.scaled(5000);
        let stream = compress(&sample(&mut dice, length));
        for _ in 0..30 {
            let mut mutant = stream.clone();
            for _ in 0..=dice.scaled(4) {
                mutant[4 + dice.below(stream.len() - 4)] ^= 1 << dice.below(8);
            }
            agree(&mut decoder, &mutant);
        }
    }
}

#[test]
fn agrees_on_odd_tables_and_any_column() {
    let (mut dice, mut decoder) = (Dice(8), BlockDecoder::default());
    // By length error: too many codes, a complete table, and too few.
    let mut accepted = [0; 3];
    for case in 0..600 {
        let length = 1 + dice.scaled(20_000);
        let mut block = Crafted::new(sample(&mut dice, length), dice.below(length));
        block.surplus_selectors = dice.scaled(40_000);
        block.length_error = case as i32 % 3 - 1;
        accepted[case % 3] += usize::from(agree(&mut decoder, &block.stream(&mut dice)));
    }
    assert!(
        accepted[0] > 5 && accepted[1] > 150 && accepted[2] > 150,
        "{accepted:?}"
    );
}

#[test]
fn agrees_at_the_limits() {
    let (mut dice, mut decoder) = (Dice(9), BlockDecoder::default());
    let every_rank_255 = || (0..=255).rev().cycle();
    let cases = [
        (vec![1], 0, true),
        (vec![1], 1, false),
        (vec![1; 4], 0, false),
        (vec![1; 5], 4, true),
        (vec![1; 900_000], 899_999, true),
        (vec![1; 900_000], 900_000, false),
        (vec![1; 900_001], 0, false),
        (every_rank_255().take(900_000).collect(), 77, true),
        (every_rank_255().take(900_001).collect(), 77, false),
    ];
    for (case, (column, origin_row, is_valid)) in cases.into_iter().enumerate() {
        let mut block = Crafted::new(column, origin_row);
        block.surplus_selectors = 32_767;
        assert_eq!(
            agree(&mut decoder, &block.stream(&mut dice)),
            is_valid,
            "case {case}"
        );
    }
}

#[test]
fn reports_the_lowest_level() {
    for (length, level) in [(1, 1), (100_000, 1), (100_001, 2), (899_996, 9)] {
        let stream = Crafted::new(vec![0; length], 0).stream(&mut Dice(10));
        let block = BlockDecoder::default().decode(&stream, STREAM_HEADER_BITS);
        assert_eq!(block.unwrap().level_min, level);
    }
}

#[test]
fn every_cut_of_a_block_is_truncated_and_not_damaged() {
    let (mut dice, mut decoder) = (Dice(11), BlockDecoder::default());
    for _ in 0..10 {
        let stream = compress(&sample(&mut dice, 3000));
        let end_bits = decoder
            .decode(&stream, STREAM_HEADER_BITS)
            .unwrap()
            .end_bits;
        for length in 0..=end_bits.div_ceil(8) {
            let result = decoder.decode(&stream[..length as usize], STREAM_HEADER_BITS);
            assert_eq!(
                result.err(),
                (length * 8 < end_bits).then_some(BlockError::Truncated)
            );
        }
        assert_eq!(
            decoder.decode(&stream, u64::MAX).err(),
            Some(BlockError::Truncated)
        );
    }
}

#[test]
fn long_runs_come_out_in_buffer_sized_pieces() {
    for length in [1_040_000, 1_100_000, 2_090_000, 2_100_000, 9_000_000] {
        let text: Vec<u8> = (0..length).map(|at| (at / 1000) as u8).collect();
        let block = BlockDecoder::default().decode(&compress(&text), STREAM_HEADER_BITS);
        let mut content = block.unwrap().content;
        let pieces: Vec<_> =
            std::iter::from_fn(|| crate::Source::pull(&mut content).unwrap()).collect();
        assert!(
            pieces
                .iter()
                .all(|piece| (1..=crate::BUFFER_BYTES).contains(&piece.len()))
        );
        assert!(pieces.concat() == text);
    }
}

/// Randomising first changes byte 617, so a shorter block needs only its flag set.
#[test]
fn decodes_randomised_blocks_that_end_at_any_bit() {
    let (mut dice, mut decoder) = (Dice(12), BlockDecoder::default());
    for length in (1..100).chain([5000]) {
        let text: Vec<u8> = (0..length).map(|_| dice.below(256) as u8).collect();
        let mut stream = compress(&text);
        stream[14] |= 0x80;
        assert_eq!(agree(&mut decoder, &stream), length < 617);
    }
}

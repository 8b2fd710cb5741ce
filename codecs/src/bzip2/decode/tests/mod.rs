//! Holds the decoder to the `bzip2` crate, on blocks that it wrote and on blocks that no encoder
//! would write.

mod crafted;
mod plain;

use std::io::Read;

use bzip2::Compression;
use bzip2::bufread::{BzDecoder, BzEncoder};

use super::*;
use crafted::Crafted;
pub use plain::{Dice, expand_plainly, invert_plainly, last_column, sample};

const STREAM_HEADER_BITS: u64 = 32;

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

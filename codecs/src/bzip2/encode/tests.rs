//! Whole blocks, checked by the reference decoder, and the inputs that all encoder tests share.

use std::io::Read;

use proptest::prelude::RngExt;
use proptest::test_runner::{RngAlgorithm, TestRng};

use super::*;
use crate::bzip2::cpus;

pub(super) fn seeded() -> TestRng {
    TestRng::deterministic_rng(RngAlgorithm::XorShift)
}

pub(super) const SHAPE_COUNT: usize = 8;

/// `length` bytes in one of the shapes that take different paths through the encoder.
pub(super) fn input(rng: &mut TestRng, shape: usize, length: usize) -> Vec<u8> {
    let alphabet = [2, 3, 5, 40, 256][rng.random_range(0..5)];
    let noise = |rng: &mut TestRng, length: usize| -> Vec<u8> {
        (0..length)
            .map(|_| (rng.random_range(0..alphabet) * 77 % 256) as u8)
            .collect()
    };
    let mut bytes = Vec::new();
    let words: Vec<_> = (1..30)
        .map(|index| noise(rng, 1 + index * index / 6))
        .collect();
    let unit = &words[rng.random_range(0..words.len())];
    while bytes.len() < length {
        match shape % SHAPE_COUNT {
            0 => bytes = noise(rng, length),
            1 => bytes.extend(&words[rng.random_range(0..words.len())]),
            2 => {
                let (second, host) = (bytes.len() / 700, rng.random_range(0..20));
                let (task, state) = (
                    rng.random_range(0..9000),
                    ["done", "failed:     retry"][host % 2],
                );
                bytes.extend(
                    format!("12:{second:04} INFO [node-{host}] org.Task_{task} {state}\n").bytes(),
                );
            }
            3 => {
                let run_bytes =
                    [1, 2, 3, 4, 5, 62, 64, 254, 255, 256, 259, 510, 514][rng.random_range(0..13)];
                bytes.extend(noise(rng, 1).repeat(run_bytes));
            }
            4 => bytes.extend(unit),
            5 => bytes.extend(&words[if rng.random_ratio(1, 300) { 5 } else { 4 }]),
            6 => {
                let mut shorter = noise(rng, 1);
                bytes = b"ab\n".to_vec();
                while bytes.len() < length {
                    shorter = [bytes.as_slice(), &shorter].concat();
                    std::mem::swap(&mut bytes, &mut shorter);
                }
            }
            _ => bytes = noise(rng, length / 3 + 1).repeat(3),
        }
    }
    bytes.truncate(length);
    bytes
}

fn random_pieces<'a>(rng: &mut TestRng, mut bytes: &'a [u8]) -> Vec<&'a [u8]> {
    let longest = [3, 400, 5000][rng.random_range(0..3)];
    let mut pieces = Vec::new();
    while !bytes.is_empty() {
        let length = rng.random_range(0..longest).min(bytes.len());
        pieces.extend(bytes.split_off(..length));
    }
    pieces
}

/// Encodes `raw` as a stream of one block, which the reference decoder must turn back into it.
fn check_round_trip(encoder: &mut BlockEncoder, level: u32, raw: &[u8]) -> Vec<u8> {
    let mut stream = format!("BZh{level}").into_bytes();
    let block = encoder.encode(&[raw], &mut stream);
    assert_eq!(stream.len() as u64, 4 + block.length_bits.div_ceil(8));
    let padding_bits = block.length_bits.wrapping_neg() % 8;
    let trailer = ((0x1772_4538_5090 << 32 | u128::from(block.crc)) << padding_bits).to_be_bytes();
    let encoded = stream[4..].to_vec();
    *stream.last_mut().unwrap() |= trailer[5];
    stream.extend(&trailer[6..]);
    let mut decoded = Vec::new();
    bzip2::read::BzDecoder::new(&stream[..])
        .read_to_end(&mut decoded)
        .unwrap();
    assert!(
        decoded == raw,
        "{} bytes at level {level} came back changed",
        raw.len()
    );
    encoded
}

fn naive_run_lengths(raw: &[u8]) -> Vec<u8> {
    let runs = raw.chunk_by(|a, b| a == b).flat_map(|run| run.chunks(255));
    let code = |run: &[u8]| match run.len() {
        0..4 => run.to_vec(),
        length => [&run[..4], &[length as u8 - 4]].concat(),
    };
    runs.flat_map(code).collect()
}

#[test]
fn blocks_decode_and_depend_on_nothing_but_their_bytes() {
    let (mut rng, mut used) = (seeded(), BlockEncoder::default());
    for case in 0..400 {
        let length = rng.random_range(1..[10, 200, 3000, 3000, 40_000][case % 5]);
        let raw = input(&mut rng, case, length);
        let expected = check_round_trip(&mut used, 1, &raw);
        for cpu in cpus() {
            let mut out = Vec::new();
            BlockEncoder::default().encode_with(cpu, &random_pieces(&mut rng, &raw), &mut out);
            assert!(out == expected, "case {case} differs on {cpu:?}");
        }
    }
}

#[test]
fn full_blocks_decode_at_every_level() {
    let (mut rng, mut encoder) = (seeded(), BlockEncoder::default());
    let cases = (1..=8)
        .map(|level| (level, level as usize))
        .chain((0..SHAPE_COUNT).map(|shape| (9, shape)));
    for (level, shape) in cases {
        let raw = input(&mut rng, shape, level as usize * 130_000);
        let taken = BlockFill::new(level).take(&raw);
        check_round_trip(&mut encoder, level, &raw[..taken]);
    }
}

#[test]
fn full_blocks_decode_on_both_sides_of_the_phrase_sorters_limits() {
    let (mut rng, mut encoder) = (seeded(), BlockEncoder::default());
    for token_bytes in [4, 40, 70, 100, 130, 200] {
        let mut raw = Vec::new();
        while raw.len() < 900_000 {
            raw.extend(b"{\"level\":\"debug\",\"message\":\"token issued\",\"token\":\"");
            raw.extend((0..token_bytes).map(|_| rng.random_range(b'0'..b'p')));
            raw.extend(b"\"}\n");
        }
        let taken = BlockFill::new(9).take(&raw);
        check_round_trip(&mut encoder, 9, &raw[..taken]);
    }
}

#[test]
fn runs_of_every_length_decode() {
    let mut encoder = BlockEncoder::default();
    for length in (1..780).chain([255 * 19_996]) {
        check_round_trip(&mut encoder, 1, &vec![length as u8; length]);
    }
}

#[test]
fn a_block_is_full_exactly_when_the_next_byte_would_not_fit() {
    let mut rng = seeded();
    let capacity = run_length::capacity_bytes(1);
    for case in 0..48 {
        let mut raw = input(&mut rng, case, 5000);
        let filler_bytes = capacity - naive_run_lengths(&raw).len() - case;
        raw.extend((0..filler_bytes).map(|index| index as u8));
        raw.extend(input(&mut rng, 3, 100_000));
        let taken = BlockFill::new(1).take(&raw);
        let expected = naive_run_lengths(&raw[..taken]);
        assert!(expected.len() <= capacity);
        assert!(naive_run_lengths(&raw[..=taken]).len() > capacity);

        for cpu in cpus() {
            let (mut fill, mut accepted) = (BlockFill::new(1), Vec::new());
            for piece in random_pieces(&mut rng, &raw) {
                let count = fill.take_with(cpu, piece);
                accepted.push(&piece[..count]);
                if count < piece.len() {
                    break;
                }
            }
            assert_eq!(accepted.concat().len(), taken, "case {case} on {cpu:?}");
            let mut text = Vec::new();
            run_length::encode(cpu, &accepted, &mut text);
            assert!(text == expected, "case {case} on {cpu:?}");
        }
    }
}

#[test]
fn output_is_within_a_hundredth_of_the_reference_size() {
    let (mut rng, mut encoder) = (seeded(), BlockEncoder::default());
    for (shape, length) in [
        (2, 1000),
        (2, 20_000),
        (2, 500_000),
        (1, 200_000),
        (0, 100_000),
    ] {
        let raw = input(&mut rng, shape, length);
        let reference = bzip2::read::BzEncoder::new(&raw[..], bzip2::Compression::best());
        let reference_bytes = std::io::copy(&mut { reference }, &mut std::io::sink()).unwrap();
        let bytes = check_round_trip(&mut encoder, 9, &raw).len() as u64 + 14;
        assert!(
            bytes * 100 <= reference_bytes * 101,
            "{bytes} against {reference_bytes}"
        );
    }
}

#[test]
fn codes_are_complete_and_short_enough_for_any_counts() {
    let mut rng = seeded();
    for size in 3..=huffman::SYMBOLS_MAX {
        // Powers of two make the deepest trees.
        let steep = (0..size)
            .map(|symbol| 450_000_u32.unbounded_shr(symbol as u32))
            .collect();
        let random = (0..size).map(|_| 3000 >> rng.random_range(0..14)).collect();
        for counts in [steep, random, vec![0; size]] {
            let lengths = &huffman::code_lengths(&counts)[..size];
            assert!(
                lengths
                    .iter()
                    .all(|length| (1..=huffman::CODE_BITS_MAX).contains(length))
            );
            assert_eq!(
                lengths.iter().map(|length| 1 << (20 - length)).sum::<u32>(),
                1 << 20
            );
        }
    }
}

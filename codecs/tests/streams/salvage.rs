use std::io::Read;

use pipemill_codecs::{Codec, DecodeNote, DecodeOptions, Workers};

use crate::support::*;

fn salvage(archive: &[u8]) -> Outcome {
    let options = DecodeOptions {
        salvage: true,
        ..DecodeOptions::default()
    };
    let outcome = decode_on(&Workers::new(2), Codec::Bzip2, options, archive, 20_000);
    assert_eq!(outcome.error, None);
    outcome
}

fn stream(raw: &[u8]) -> Vec<u8> {
    encode(fastest(Codec::Bzip2, false), raw)
}

fn damaged(mut archive: Vec<u8>, offset_bytes: usize) -> Vec<u8> {
    archive[offset_bytes] ^= 0x10;
    archive
}

#[test]
fn any_flipped_bit_costs_at_most_the_lines_of_one_stream() {
    let blocks: [&[u8]; 3] = [b"a1\na2\n", b"b1\nb2\n", b"c1\nc2"];
    let streams = blocks.map(stream);
    for (index, bad) in streams.iter().enumerate() {
        let (before, after) = (streams[..index].concat(), streams[index + 1..].concat());
        let others = [blocks[..index].concat(), blocks[index + 1..].concat()].concat();
        for bit in 0..8 * bad.len() {
            let mut bad = bad.clone();
            bad[bit / 8] ^= 1 << (bit % 8);
            let outcome = salvage(&[&before[..], &bad, &after].concat());
            let is_reported = matches!(outcome.notes[..], [DecodeNote::Lost { .. }]);
            assert!(
                outcome.output == blocks.concat() || (outcome.output == others && is_reported),
                "stream {index}, bit {bit}: {}",
                outcome.output.escape_ascii()
            );
        }
    }
}

#[test]
fn the_lost_range_is_reported() {
    let (first, bad, last) = (stream(b"a\n"), damaged(stream(b"b\n"), 12), stream(b"c\n"));
    let outcome = salvage(&[&first[..], &bad, &last].concat());
    let start = first.len() as u64 + 4;
    let lost = DecodeNote::Lost {
        compressed_bytes: start..start + bad.len() as u64,
        output_offset_bytes: 2,
    };
    assert_eq!(
        (&outcome.output[..], outcome.notes),
        (&b"a\nc\n"[..], vec![lost])
    );
}

#[test]
fn half_lines_on_both_sides_of_a_gap_are_dropped() {
    let blocks: [&[u8]; 4] = [b"one\ntw", b"o\nthree\nfo", b"u", b"r\nfive\n"];
    for single_stream in [false, true] {
        let archive = encode_blocks(fastest(Codec::Bzip2, single_stream), &blocks);
        let second_bytes = block_markers(&archive)[1] / 8;
        assert_eq!(salvage(&archive[..second_bytes + 12]).output, b"one\n");
        assert_eq!(
            salvage(&damaged(archive, second_bytes + 8)).output,
            b"one\nfive\n"
        );
    }
}

#[test]
fn junk_between_streams_and_a_cut_before_an_append_lose_no_intact_line() {
    let (first, last) = (stream(b"a\nb\n"), stream(b"c\nd\n"));
    for between in [b"x".to_vec(), noise(4 << 20), first[..25].to_vec()] {
        let outcome = salvage(&[&first[..], &between, &last].concat());
        assert_eq!(
            (&outcome.output[..], outcome.notes.len()),
            (&b"a\nb\nc\nd\n"[..], 1)
        );
    }
}

#[test]
fn a_stock_file_loses_one_block_and_keeps_to_whole_lines() {
    let (raw, mut archive) = (log(550_000), Vec::new());
    let mut stock = bzip2::read::BzEncoder::new(&raw[..], bzip2::Compression::fast());
    stock.read_to_end(&mut archive).unwrap();
    let middle = block_markers(&archive)[2] / 8 + 100;
    let outcome = salvage(&damaged(archive, middle));
    let [
        DecodeNote::Lost {
            output_offset_bytes,
            ..
        },
    ] = outcome.notes[..]
    else {
        panic!("{:?}", outcome.notes);
    };
    let (before, after) = outcome.output.split_at(output_offset_bytes as usize);
    assert!(raw.starts_with(before) && before.ends_with(b"\n"));
    assert!(raw.ends_with(&[b"\n", after].concat()));
    assert!((99_000..100_200).contains(&(raw.len() - outcome.output.len())));
}

#[test]
fn a_line_too_long_to_hold_back_is_ended_at_the_gap() {
    let long = vec![b'x'; 20 << 20];
    let archive = [
        stream(&long),
        damaged(stream(b"x\nlost\nhal"), 12),
        stream(b"f\nend\n"),
    ];
    let output = salvage(&archive.concat()).output;
    assert!(output.len() > 16 << 20 && output.ends_with(b"x\nend\n"));
}

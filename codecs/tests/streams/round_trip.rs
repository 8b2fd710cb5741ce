use std::io::{self, Read};

use pipemill_codecs::{Bytes, Codec, DecodeOptions, Decoder, Encoding, Source, Workers};

use crate::support::*;

#[test]
fn small_inputs_come_back_at_every_level() {
    let workers = Workers::new(1);
    for codec in Codec::ALL {
        for level in codec.levels() {
            for raw in [vec![], vec![b'\n'], log(3000), noise(3000), vec![0; 70_000]] {
                let encoding = Encoding {
                    level,
                    ..Encoding::new(codec)
                };
                let archive = encode_on(&workers, encoding, &raw, 7);
                for piece_bytes in [1, WHOLE] {
                    let options = DecodeOptions::default();
                    decode_on(&workers, codec, options, &archive, piece_bytes).assert_clean(&raw);
                }
            }
        }
    }
}

#[test]
fn output_depends_on_neither_lanes_nor_pieces() {
    for codec in Codec::ALL {
        let mut raw = log(several_blocks_bytes(codec));
        raw.splice(1000..1000, noise(150_000));
        for single_stream in [false, true] {
            let encoding = fastest(codec, single_stream);
            let archive = encode_on(&Workers::new(1), encoding, &raw, WHOLE);
            for (lane_count, piece_bytes) in [(1, 999), (8, 70_001)] {
                let workers = Workers::new(lane_count);
                let again = encode_on(&workers, encoding, &raw, piece_bytes);
                assert!(again == archive, "{encoding:?}");
                let options = DecodeOptions::default();
                decode_on(&workers, codec, options, &archive, piece_bytes).assert_clean(&raw);
            }
        }
    }
}

/// With so many lanes, they size the input before it is cut.
#[test]
fn many_lanes_cut_bzip2_where_one_does() {
    let mut raw = log(400_000);
    for (index, byte) in noise(30_000).into_iter().enumerate() {
        let run_bytes = [1, 3, 4, 5, 255, 256, 700][index % 7];
        raw.extend(std::iter::repeat_n(byte % 12, run_bytes));
    }
    raw.extend([vec![b'x'; 5 << 20], log(300_000), noise(300_000)].concat());
    let encoding = fastest(Codec::Bzip2, false);
    let archive = encode_on(&Workers::new(1), encoding, &raw, WHOLE);
    let workers = Workers::new(32);
    for piece_bytes in [WHOLE, 150_001, 1_100_000] {
        assert!(
            encode_on(&workers, encoding, &raw, piece_bytes) == archive,
            "{piece_bytes}"
        );
    }
}

/// A single stream comes from zlib-rs, and members from libdeflate.
#[test]
fn gzip_members_of_repetitive_json_are_within_a_tenth_of_a_single_stream() {
    let flags = noise(14 * 3000);
    let line = |flags: &[u8]| {
        let fields = flags
            .iter()
            .enumerate()
            .map(|(index, &flag)| format!("\"flag{index}\": {}", flag < 26));
        format!("{{{}}}\n", fields.collect::<Vec<_>>().join(", "))
    };
    let raw = flags
        .chunks(14)
        .map(line)
        .collect::<String>()
        .repeat(2)
        .into_bytes();
    let members = Encoding::new(Codec::Gzip);
    let single = Encoding {
        single_stream: true,
        ..members
    };
    let archive = encode(members, &raw);
    assert!(archive.len() * 100 <= encode(single, &raw).len() * 110);
    decode(Codec::Gzip, &archive).assert_clean(&raw);
}

#[test]
fn a_line_longer_than_a_block_comes_back() {
    for codec in Codec::ALL {
        let mut raw = b"short\n".to_vec();
        raw.resize(several_blocks_bytes(codec).max(9 << 20), b'x');
        decode(codec, &encode(fastest(codec, false), &raw)).assert_clean(&raw);
    }
}

/// Each block starts with a run, which tempts the compressor to use the offsets that a frame starts
/// with. In the middle of a frame, the decoder has others.
#[test]
fn zstd_blocks_in_one_frame_do_not_rely_on_each_other() {
    let mut raw = Vec::new();
    for (number, line) in (log(3 << 20).split_inclusive(|&byte| byte == b'\n')).enumerate() {
        raw.extend([&[b'a' + (number % 26) as u8; 150][..], line].concat());
    }
    for level in [1, 3, 5, 9] {
        let encoding = Encoding {
            level,
            ..fastest(Codec::Zstd, true)
        };
        decode(Codec::Zstd, &encode(encoding, &raw)).assert_clean(&raw);
    }
}

#[test]
fn a_tiny_file_expands_in_pieces_of_bounded_size() {
    const RAW_BYTES: usize = 100 << 20;
    let workers = Workers::new(2);
    let mut stock = bzip2::write::BzEncoder::new(Vec::new(), bzip2::Compression::best());
    io::copy(&mut io::repeat(0).take(RAW_BYTES as u64), &mut stock).unwrap();
    let zstd = encode(fastest(Codec::Zstd, true), &vec![0; RAW_BYTES]);
    for (codec, archive) in [(Codec::Bzip2, stock.finish().unwrap()), (Codec::Zstd, zstd)] {
        assert!(archive.len() < 10_000);
        let mut decoder = Decoder::new(
            codec,
            DecodeOptions::default(),
            &workers,
            Bytes::from(archive),
        );
        let mut total_bytes = 0;
        while let Some(piece) = decoder.pull().unwrap() {
            assert!(piece.len() <= 8 << 20);
            total_bytes += piece.len();
        }
        assert_eq!(total_bytes, RAW_BYTES);
    }
}

#[test]
fn tiny_and_large_bzip2_streams_can_alternate() {
    let (mut raw, mut archive) = (Vec::new(), Vec::new());
    for number in 0..400 {
        let line = format!("{number}\n").repeat(if number % 100 < 90 { 1 } else { 25_000 });
        archive.extend(encode(fastest(Codec::Bzip2, false), line.as_bytes()));
        raw.extend(line.bytes());
    }
    decode(Codec::Bzip2, &archive).assert_clean(&raw);
}

/// A block lists the byte values that it uses as rows of 16 bits, so an alphabet can spell a marker.
#[test]
fn markers_inside_bzip2_blocks_do_not_confuse_the_decoder() {
    let marker_bit = |value: &usize| 0x3141_5926_5359_u64 >> (47 - value % 48) & 1 == 1;
    let alphabet: Vec<usize> = (0..240).filter(marker_bit).collect();
    let mut raw: Vec<u8> = (noise(450_000).into_iter())
        .map(|byte| alphabet[usize::from(byte) % alphabet.len()] as u8)
        .collect();
    raw.dedup(); // The length of a run would join the alphabet.
    for single_stream in [false, true] {
        let archive = encode(fastest(Codec::Bzip2, single_stream), &raw);
        assert_eq!(block_markers(&archive).len(), 5 * 6);
        for lane_count in [1, 8] {
            let (workers, options) = (Workers::new(lane_count), DecodeOptions::default());
            decode_on(&workers, Codec::Bzip2, options, &archive, 4096).assert_clean(&raw);
        }
    }
}

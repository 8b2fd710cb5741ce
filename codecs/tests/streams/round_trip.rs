use pipemill_codecs::{Codec, DecodeOptions, Encoding, Workers};

use crate::support::*;

/// Enough for three blocks at level 1.
pub fn several_blocks_bytes(codec: Codec) -> usize {
    match codec {
        Codec::Bzip2 => 350_000,
        Codec::Zstd => 17 << 20,
        Codec::Xz => 9 << 19,
        _ => 5 << 19,
    }
}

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

#[test]
fn a_line_longer_than_a_block_comes_back() {
    for codec in Codec::ALL {
        let mut raw = b"short\n".to_vec();
        raw.resize(several_blocks_bytes(codec).max(9 << 20), b'x');
        decode(codec, &encode(fastest(codec, false), &raw)).assert_clean(&raw);
    }
}

use pipemill_codecs::{Codec, DecodeCause, DecodeNote, DecodeOptions, Workers};

use crate::support::*;

/// Two blocks are equal, so that one could pass for the other.
const BLOCKS: [&[u8]; 4] = [
    b"first line, first line, first line\n",
    b"again\n",
    b"again\n",
    b"the last line has no newline, no newline",
];

fn cause(codec: Codec, archive: &[u8]) -> Option<DecodeCause> {
    decode(codec, archive).error.map(|error| error.cause)
}

#[test]
fn no_flipped_bit_goes_unnoticed() {
    let (workers, raw) = (Workers::new(2), BLOCKS.concat());
    for codec in checked_codecs() {
        for single_stream in [false, true] {
            let intact = encode_blocks(fastest(codec, single_stream), &BLOCKS);
            decode(codec, &intact).assert_clean(&raw);
            for bit in 0..8 * intact.len() {
                let mut archive = intact.clone();
                archive[bit / 8] ^= 1 << (bit % 8);
                let outcome = decode_on(&workers, codec, DecodeOptions::default(), &archive, WHOLE);
                let case = format!("{codec}, single stream {single_stream}, bit {bit}");
                assert!(outcome.error.is_some() || outcome.output == raw, "{case}");
                if codec != Codec::Deflate {
                    assert_eq!(Codec::detect(&archive), Some(codec), "{case}");
                }
            }
        }
    }
}

/// Checksums inside headers stop most flips early, so this also repeats and drops whole stretches.
#[test]
fn scrambled_archives_cause_no_panic_and_no_offset_beyond_their_end() {
    let workers = Workers::new(2);
    let mut choices = noise(100_000).into_iter().map(usize::from);
    for codec in Codec::ALL {
        let intact =
            [false, true].map(|single| encode_blocks(fastest(codec, single), &BLOCKS[..2]));
        for round in 0..1000 {
            let mut archive = intact[round % 2].clone();
            for _ in 0..3 {
                let [from, to, length] = [(); 3].map(|()| choices.next().unwrap() % archive.len());
                let stretch = archive[from..archive.len().min(from + length % 16 + 1)].to_vec();
                archive.splice(to..archive.len().min(to + length / 16), stretch);
            }
            let options = DecodeOptions {
                salvage: round % 4 < 2,
                ..DecodeOptions::default()
            };
            let outcome = decode_on(&workers, codec, options, &archive, 9);
            let offset_bytes = outcome.error.map_or(0, |error| error.offset_bytes);
            assert!(
                offset_bytes <= archive.len() as u64,
                "{codec}, round {round}"
            );
        }
    }
}

#[test]
fn a_cut_is_an_error_unless_it_falls_between_frames() {
    let (workers, raw) = (Workers::new(2), BLOCKS.concat());
    for codec in Codec::ALL {
        for single_stream in [false, true] {
            let encoding = fastest(codec, single_stream);
            let archive = encode_blocks(encoding, &BLOCKS);
            let mut intact_blocks = 0;
            for length in 1..archive.len() {
                let (cut, options) = (&archive[..length], DecodeOptions::default());
                let outcome = decode_on(&workers, codec, options, cut, WHOLE);
                let case = format!("{encoding:?} cut at {length}: {:?}", outcome.error);
                if cut == encode_blocks(encoding, &BLOCKS[..intact_blocks + 1]) {
                    intact_blocks += 1;
                    outcome.assert_clean(&BLOCKS[..intact_blocks].concat());
                    continue;
                }
                let error = outcome.error.expect(&case);
                assert_eq!(error.cause, DecodeCause::Truncated, "{case}");
                assert_eq!(error.offset_bytes, length as u64, "{case}");
                assert!(raw.starts_with(&outcome.output), "{case}");
                assert!(
                    outcome
                        .output
                        .starts_with(&BLOCKS[..intact_blocks].concat()),
                    "{case}"
                );
            }
        }
    }
}

#[test]
fn all_before_a_damaged_frame_is_released_and_its_offset_named() {
    for codec in checked_codecs().filter(|&codec| codec != Codec::Deflate) {
        let raw = log(several_blocks_bytes(codec));
        let good = encode(fastest(codec, false), &raw);
        let mut bad = encode(fastest(codec, false), &noise(1000));
        bad[500] ^= 1;
        let outcome = decode(codec, &[&good[..], &bad, &good].concat());
        let error = outcome.error.unwrap();
        assert!(outcome.output == raw, "{codec}");
        assert!(
            (0..20).contains(&(error.offset_bytes - good.len() as u64)),
            "{error}"
        );
        assert_eq!(error.can_salvage(), codec == Codec::Bzip2);
    }
}

#[test]
fn only_harmless_junk_is_a_note() {
    let raw = BLOCKS.concat();
    for codec in checked_codecs() {
        let archive = encode_blocks(fastest(codec, false), &BLOCKS);
        for junk in [
            b"\n".to_vec(),
            b"end of tape".to_vec(),
            vec![1; 65_534],
            vec![1; 200_000],
        ] {
            let outcome = decode(codec, &[&archive[..], &junk].concat());
            let offset_bytes = archive.len() as u64;
            assert_eq!(outcome.error, None);
            assert_eq!(outcome.notes, [DecodeNote::TrailingJunk { offset_bytes }]);
            assert_eq!(outcome.output, raw);

            let outcome = decode(codec, &[&archive[..], &junk, &archive].concat());
            assert_eq!(outcome.error.unwrap().offset_bytes, offset_bytes, "{codec}");
            assert_eq!(outcome.output, raw);
        }
    }
}

#[test]
fn data_is_never_taken_for_junk() {
    let archive = |codec| encode(fastest(codec, false), &log(1000));
    let mixed = [archive(Codec::Gzip), archive(Codec::Zstd)].concat();
    assert!(matches!(
        cause(Codec::Gzip, &mixed),
        Some(DecodeCause::Damaged(_))
    ));

    let mut headless = archive(Codec::Bzip2);
    headless[..20].fill(0);
    let joined = [archive(Codec::Bzip2), headless].concat();
    assert!(matches!(
        cause(Codec::Bzip2, &joined),
        Some(DecodeCause::Damaged(_))
    ));
}

#[test]
fn plain_and_empty_files_are_refused() {
    for codec in Codec::ALL {
        assert_eq!(
            cause(codec, &log(1000)),
            Some(DecodeCause::WrongFormat),
            "{codec}"
        );
        let is_checked = checked_codecs().any(|checked| checked == codec);
        assert_eq!(cause(codec, b""), is_checked.then_some(DecodeCause::Empty));
    }
}

#[test]
fn windows_above_the_limit_are_refused() {
    for (codec, needed_bytes) in [(Codec::Zstd, 4 << 20), (Codec::Xz, 1 << 20)] {
        let raw = log(several_blocks_bytes(codec));
        let archive = encode(fastest(codec, true), &raw);
        let limited = |allowed_bytes| {
            let options = DecodeOptions {
                salvage: false,
                memory_bytes_max: Some(allowed_bytes),
            };
            decode_on(&Workers::new(2), codec, options, &archive, 5000)
        };
        limited(needed_bytes).assert_clean(&raw);
        let allowed_bytes = needed_bytes - 1;
        let expected = DecodeCause::WindowTooLarge {
            needed_bytes,
            allowed_bytes,
        };
        assert_eq!(limited(allowed_bytes).error.unwrap().cause, expected);
    }
}

#[test]
fn a_length_in_hadoop_framing_is_not_believed() {
    let huge_group = b"\x7f\xff\xff\xff\0\0\0\x06\xff\xff\xff\xff\x07\0";
    let huge_chunk = b"\0\0\0\x09\x03\xff\xff\xff\0";
    for codec in [Codec::HadoopSnappy, Codec::HadoopLz4] {
        assert!(matches!(
            cause(codec, huge_group),
            Some(DecodeCause::Damaged(_))
        ));
        assert_eq!(cause(codec, huge_chunk), Some(DecodeCause::Truncated));
    }
}

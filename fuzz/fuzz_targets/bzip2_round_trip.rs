//! Whatever our encoder writes, the `bzip2` crate and our decoder must turn back into its input.

#![no_main]

use std::io::Write;

use fastrand::Rng;
use pipemill_codecs::{Codec, Encoder, Encoding, Sink, copy};
use pipemill_fuzz::{Ending, WORKERS, decode_ours, decode_theirs, pieces};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Some((&[settings, piece_scale, ref recipe @ ..], material)) = data.split_first_chunk::<7>()
    else {
        return;
    };
    let raw = expand(*recipe, material);
    let encoding = Encoding {
        codec: Codec::Bzip2,
        level: u32::from(settings / 2 % 9) + 1,
        single_stream: settings % 2 == 1,
    };
    let piece_bytes = (1 << (piece_scale % 21)) + raw.len() / 1000;
    let mut encoder = Encoder::new(encoding, &WORKERS, Vec::new());
    copy(&mut pieces(&raw, piece_bytes), &mut encoder).expect("memory takes any write");
    encoder.finish().expect("memory takes any write");
    let archive = encoder.into_inner();

    let expected = (raw, Ending::Clean);
    assert!(
        decode_theirs(&archive).as_ref() == Some(&expected),
        "the bzip2 crate disagrees"
    );
    assert!(
        decode_ours(&archive, piece_bytes) == expected,
        "our decoder disagrees"
    );
});

/// Grows `material` into a text of 1 kB to 1.3 MB. Only long, repetitive blocks reach the encoder's
/// phrase sorter and the decoder's jumps, and the fuzzer's own inputs are neither.
fn expand([shape, scale, separator, rarity, seed]: [u8; 5], material: &[u8]) -> Vec<u8> {
    let length = (1000.0 * 1.0285_f64.powi(scale.into())) as usize;
    let words: Vec<&[u8]> = material
        .split_inclusive(|&byte| byte == separator)
        .collect();
    if shape % 8 == 0 || words.is_empty() {
        return material.to_vec();
    }
    let mut random = Rng::with_seed(seed.into());
    let (mut text, mut next_word) = (Vec::new(), 0);
    while text.len() < length {
        text.extend_from_slice(words[next_word % words.len()]);
        next_word += 1;
        if random.u32(..1 << (rarity % 16)) != 0 {
            continue;
        }
        match shape % 8 {
            1 => {}
            2 => next_word = random.usize(..words.len()),
            3 => write!(text, "{next_word}").expect("memory takes any write"),
            4 => text.push(random.u8(..)),
            5 => text.resize(text.len() + random.usize(..600), separator),
            6 => text.extend_from_within(random.usize(..text.len())..),
            _ => {
                write!(text, "{:x} ", random.u16(..)).expect("memory takes any write");
                next_word = random.usize(..words.len());
            }
        }
    }
    // Odd seeds keep whole words, so that the text can be exactly periodic.
    if seed % 2 == 0 {
        text.truncate(length);
    }
    text
}

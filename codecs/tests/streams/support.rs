use std::collections::VecDeque;
use std::io::Write;
use std::process::{Command, Stdio};

use pipemill_codecs::{Bytes, Codec, DecodeError, DecodeNote, DecodeOptions, Decoder};
use pipemill_codecs::{Encoder, Encoding, Sink, Workers, copy, write};

/// A piece size that leaves any input whole.
pub const WHOLE: usize = usize::MAX;

fn numbers(mut state: u64) -> impl Iterator<Item = u64> {
    std::iter::repeat_with(move || {
        state = state
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1);
        state >> 33
    })
}

pub fn noise(length_bytes: usize) -> Vec<u8> {
    numbers(1).take(length_bytes).map(|n| n as u8).collect()
}

/// Distinct lines, at least `length_bytes` of them.
pub fn log(length_bytes: usize) -> Vec<u8> {
    let mut out = Vec::new();
    for (line, number) in numbers(2).enumerate() {
        if out.len() >= length_bytes {
            break;
        }
        let (host, size) = (number % 7, number % 1000);
        let request = "GET /images/products/thumbnails/index.html HTTP/1.1";
        writeln!(
            out,
            "{line} host-{host}.example.org \"{request}\" 200 {size}"
        )
        .unwrap();
    }
    out
}

/// Enough for three blocks at level 1.
pub fn several_blocks_bytes(codec: Codec) -> usize {
    match codec {
        Codec::Bzip2 => 350_000,
        Codec::Zstd => 9 << 20,
        Codec::Xz => 9 << 19,
        _ => 5 << 19,
    }
}

/// The codecs that write checksums.
pub fn checked_codecs() -> impl Iterator<Item = Codec> {
    (Codec::ALL.into_iter())
        .filter(|codec| !matches!(codec, Codec::HadoopSnappy | Codec::HadoopLz4))
}

/// The bit offsets of all that looks like a bzip2 block marker.
pub fn block_markers(archive: &[u8]) -> Vec<usize> {
    let mut window = 0_u64;
    let ends_marker = |&bit: &usize| {
        window = window << 1 | u64::from(archive[bit / 8] >> (7 - bit % 8) & 1);
        window << 16 >> 16 == 0x3141_5926_5359
    };
    (0..8 * archive.len())
        .filter(ends_marker)
        .map(|bit| bit - 47)
        .collect()
}

/// The output of a bash command, which must succeed.
pub fn filter(command: &str, input: &[u8]) -> Vec<u8> {
    let mut child = (Command::new("bash").args(["-o", "pipefail", "-c", command]))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut stdin = child.stdin.take().unwrap();
    let output = std::thread::scope(|scope| {
        scope.spawn(move || stdin.write_all(input));
        child.wait_with_output().unwrap()
    });
    assert!(output.status.success(), "{command}");
    output.stdout
}

pub fn pieces(bytes: &[u8], piece_bytes: usize) -> VecDeque<Bytes> {
    (bytes.chunks(piece_bytes).map(Bytes::copy_from_slice)).collect()
}

pub fn fastest(codec: Codec, single_stream: bool) -> Encoding {
    Encoding {
        codec,
        level: 1,
        single_stream,
    }
}

pub fn encode_on(workers: &Workers, encoding: Encoding, raw: &[u8], piece_bytes: usize) -> Vec<u8> {
    let mut encoder = Encoder::new(encoding, workers, Vec::new());
    copy(&mut pieces(raw, piece_bytes), &mut encoder).unwrap();
    encoder.finish().unwrap();
    encoder.into_inner()
}

pub fn encode(encoding: Encoding, raw: &[u8]) -> Vec<u8> {
    encode_on(&Workers::new(2), encoding, raw, WHOLE)
}

/// An archive with a block for each of `blocks`, however small.
pub fn encode_blocks(encoding: Encoding, blocks: &[&[u8]]) -> Vec<u8> {
    let mut encoder = write::Encoder::new(encoding, &Workers::new(1), Vec::new());
    for block in blocks {
        encoder.write_all(block).unwrap();
        encoder.flush().unwrap();
    }
    encoder.finish().unwrap()
}

/// All that a decoder gave.
pub struct Outcome {
    pub output: Vec<u8>,
    pub notes: Vec<DecodeNote>,
    pub error: Option<DecodeError>,
}

impl Outcome {
    #[track_caller]
    pub fn assert_clean(&self, raw: &[u8]) {
        assert_eq!((&self.error, &self.notes[..]), (&None, &[][..]));
        assert!(self.output == raw, "the output differs");
    }
}

pub fn decode_on(
    workers: &Workers,
    codec: Codec,
    options: DecodeOptions,
    archive: &[u8],
    piece_bytes: usize,
) -> Outcome {
    let mut decoder = Decoder::new(codec, options, workers, pieces(archive, piece_bytes));
    let mut output = Vec::new();
    let error = copy(&mut decoder, &mut output).err();
    Outcome {
        output,
        notes: decoder.take_notes(),
        error: error.map(|error| DecodeError::inside(&error).unwrap().clone()),
    }
}

pub fn decode(codec: Codec, archive: &[u8]) -> Outcome {
    let options = DecodeOptions::default();
    decode_on(&Workers::new(2), codec, options, archive, WHOLE)
}

//! Both sides of the comparison: pipemill's bzip2 decoder and the `bzip2` crate's.

use std::collections::VecDeque;
use std::sync::LazyLock;

use bzip2::{Decompress, Error, Status};
use pipemill_codecs::{Bytes, Codec, DecodeNote, DecodeOptions, Decoder, Workers, copy};

/// Shared by all inputs, so that each meets scratch space that others have used.
pub static WORKERS: LazyLock<Workers> = LazyLock::new(|| Workers::new(2));

/// A few bytes can stand for gigabytes, which would leave the fuzzer no time for anything else.
const OUTPUT_BYTES_MAX: usize = 4 << 20;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ending {
    Clean,
    Junk { offset_bytes: usize },
    Failed,
}

pub fn pieces(bytes: &[u8], piece_bytes: usize) -> VecDeque<Bytes> {
    bytes
        .chunks(piece_bytes)
        .map(Bytes::copy_from_slice)
        .collect()
}

pub fn decode_ours(archive: &[u8], piece_bytes: usize) -> (Vec<u8>, Ending) {
    let source = pieces(archive, piece_bytes);
    let mut decoder = Decoder::new(Codec::Bzip2, DecodeOptions::default(), &WORKERS, source);
    let mut output = Vec::new();
    let ending = match (copy(&mut decoder, &mut output), &decoder.take_notes()[..]) {
        (Err(_), _) => Ending::Failed,
        (Ok(_), []) => Ending::Clean,
        (Ok(_), &[DecodeNote::TrailingJunk { offset_bytes }]) => Ending::Junk {
            offset_bytes: offset_bytes as usize,
        },
        (Ok(_), notes) => panic!("unexpected notes: {notes:?}"),
    };
    (output, ending)
}

/// Decodes as `bzip2 -d` does, which writes a block before checking it. `None` if the output is
/// too long.
pub fn decode_theirs(archive: &[u8]) -> Option<(Vec<u8>, Ending)> {
    let mut output = Vec::with_capacity(OUTPUT_BYTES_MAX);
    let mut offset_bytes = 0;
    let ending = loop {
        let mut stream = Decompress::new(false);
        match stream.decompress_vec(&archive[offset_bytes..], &mut output) {
            _ if output.len() == OUTPUT_BYTES_MAX => return None,
            Ok(Status::StreamEnd) => offset_bytes += stream.total_in() as usize,
            Err(Error::DataMagic) if offset_bytes > 0 => break Ending::Junk { offset_bytes },
            _ => break Ending::Failed,
        }
        if offset_bytes == archive.len() {
            break Ending::Clean;
        }
    };
    Some((output, ending))
}

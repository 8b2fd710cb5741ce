//! Any bytes must get the same verdict and output from our decoder as from the `bzip2` crate.

#![no_main]

use crc_fast::{CrcAlgorithm, checksum};
use pipemill_fuzz::{Ending, decode_ours, decode_theirs};

const MARKER_BITS: usize = 48;
const BLOCK_MARKER: u64 = 0x3141_5926_5359;
const END_MARKER: u64 = 0x1772_4538_5090;

libfuzzer_sys::fuzz_target!(|archive: &[u8]| {
    // Most mutations only spoil the checksum. Mending it makes the outputs comparable.
    if let Some(unchecked) = compare(archive) {
        let crc = checksum(CrcAlgorithm::Crc32Bzip2, &unchecked) as u32;
        let mut mended = archive.to_vec();
        for marker in [BLOCK_MARKER, END_MARKER] {
            if let Some(end_bits) = find_end(archive, marker) {
                overwrite(&mut mended, end_bits, crc);
            }
        }
        compare(&mended);
    }
});

/// Returns the `bzip2` crate's output if it wrote a block that we refused.
fn compare(archive: &[u8]) -> Option<Vec<u8>> {
    let (theirs, their_ending) = decode_theirs(archive)?;
    let expected = match their_ending {
        Ending::Junk { offset_bytes } if hides_data(&archive[offset_bytes..]) => Ending::Failed,
        ending => ending,
    };
    let piece_bytes = 1 << archive.last().map_or(0, |byte| byte % 16);
    let (ours, our_ending) = decode_ours(archive, piece_bytes);
    assert_eq!(our_ending, expected);
    assert!(theirs.starts_with(&ours), "the outputs differ");
    let is_whole = ours.len() == theirs.len();
    assert!(
        is_whole || their_ending == Ending::Failed,
        "output is missing"
    );
    (!is_whole).then_some(theirs)
}

/// bzip2 ignores all junk. We refuse junk that has a block marker or ends as a stream does: with
/// an end marker, a checksum and less than a byte of padding.
fn hides_data(junk: &[u8]) -> bool {
    let tail = &junk[junk.len().saturating_sub(11)..];
    let after_marker_bits = find_end(tail, END_MARKER).map(|end_bits| 8 * tail.len() - end_bits);
    find_end(junk, BLOCK_MARKER).is_some() || matches!(after_marker_bits, Some(32..40))
}

/// The offset of the bit after the first `marker`.
fn find_end(bytes: &[u8], marker: u64) -> Option<usize> {
    let mut window = 0;
    (1..=8 * bytes.len()).find(|&end_bits| {
        let bit = bytes[(end_bits - 1) / 8] >> (7 - (end_bits - 1) % 8) & 1;
        window = (window << 1 | u64::from(bit)) % (1 << MARKER_BITS);
        window == marker && end_bits >= MARKER_BITS
    })
}

fn overwrite(bytes: &mut [u8], offset_bits: usize, value: u32) {
    for (at_bits, shift) in (offset_bits..8 * bytes.len()).zip((0..32).rev()) {
        let mask = 0x80 >> (at_bits % 8);
        bytes[at_bits / 8] &= !mask;
        bytes[at_bits / 8] |= mask * (value >> shift & 1) as u8;
    }
}

//! The first stage: a run of 4 to 255 equal bytes becomes four of them and a count of the rest.

use fearless_simd::{Level, dispatch, prelude::*};

use super::vector_at;

const RUN_BYTES_MAX: usize = 255;

/// Room for the sorter to repeat the start of the text, usually one line, without moving it.
const SPARE_BYTES: usize = 4096;

/// The most that a block holds after this stage. The margin is the reference encoder's, so no
/// reader meets a larger block than it has been tried on.
pub(super) const fn capacity_bytes(level: u32) -> usize {
    level as usize * 100_000 - 20
}

/// The coded size of a run, for as long as it can grow in one vector.
const CODED_BYTES: [u8; RUN_BYTES_MAX + 65] = {
    let mut sizes = [0; RUN_BYTES_MAX + 65];
    let mut run_bytes = 0;
    while run_bytes < sizes.len() {
        let rest = run_bytes % RUN_BYTES_MAX;
        sizes[run_bytes] = (run_bytes / RUN_BYTES_MAX * 5 + if rest < 4 { rest } else { 5 }) as u8;
        run_bytes += 1;
    }
    sizes
};

/// The run that the input so far ends with. Its length restarts from 0 at the longest run.
#[derive(Clone, Copy, Debug, Default)]
struct Run {
    byte: u8,
    length: usize,
}

impl Run {
    /// How many bytes of this run `byte` would follow.
    fn length_before(self, byte: u8) -> usize {
        if byte == self.byte { self.length } else { 0 }
    }

    fn push(&mut self, byte: u8) {
        let length = (self.length_before(byte) + 1) % RUN_BYTES_MAX;
        *self = Self { byte, length };
    }
}

/// Bit `i` tells whether the byte at `start + i` equals the next.
#[inline(always)]
fn repeats<S: Simd>(simd: S, bytes: &[u8], start: usize) -> u64 {
    let next = vector_at(simd, bytes, start + 1);
    vector_at(simd, bytes, start).simd_eq(next).to_bitmask()
}

/// Tracks how much raw input fits one block, which limits its size after run-length coding.
#[derive(Clone, Debug)]
pub struct BlockFill {
    room_bytes: usize,
    run: Run,
}

impl BlockFill {
    /// An empty block of `level`, from 1 to 9.
    pub fn new(level: u32) -> Self {
        assert!((1..=9).contains(&level), "bzip2 has no level {level}");
        Self {
            room_bytes: capacity_bytes(level),
            run: Run::default(),
        }
    }

    /// Adds the leading bytes that still fit, and counts them. Fewer than all means full.
    pub fn take(&mut self, bytes: &[u8]) -> usize {
        self.take_with(Level::new(), bytes)
    }

    /// The size of `bytes` after run-length coding.
    pub(crate) fn coded_bytes(bytes: &[u8]) -> usize {
        let mut fill = Self {
            room_bytes: usize::MAX,
            run: Run::default(),
        };
        fill.take(bytes);
        usize::MAX - fill.room_bytes
    }

    /// Adds input of this coded size, if it fits. No run may reach into it or out of it.
    pub(crate) fn take_whole_runs(&mut self, coded_bytes: usize) -> bool {
        let fits = coded_bytes <= self.room_bytes;
        if fits {
            (self.room_bytes, self.run) = (self.room_bytes - coded_bytes, Run::default());
        }
        fits
    }

    pub(super) fn take_with(&mut self, cpu: Level, bytes: &[u8]) -> usize {
        if self.take_singly(&bytes[..bytes.len().min(1)]) == 0 {
            return 0;
        }
        let taken = dispatch!(cpu, simd => self.take_vectors(simd, bytes));
        taken + self.take_singly(&bytes[taken..])
    }

    fn take_singly(&mut self, bytes: &[u8]) -> usize {
        for (index, &byte) in bytes.iter().enumerate() {
            let before = self.run.length_before(byte);
            let cost = usize::from(CODED_BYTES[before + 1] - CODED_BYTES[before]);
            if cost > self.room_bytes {
                return index;
            }
            self.room_bytes -= cost;
            self.run.push(byte);
        }
        bytes.len()
    }

    /// Continues after the first byte, which has been taken, and returns where it stopped.
    #[inline(always)]
    fn take_vectors<S: Simd>(&mut self, simd: S, bytes: &[u8]) -> usize {
        let (mut room_bytes, mut run_bytes) = (self.room_bytes, self.run.length);
        let mut taken = 1;
        while taken + 64 <= bytes.len() {
            let seconds = repeats(simd, bytes, taken - 1);
            let continued = seconds.trailing_ones() as usize;
            // In the runs that start here, a fourth byte costs two and any later one nothing.
            let fresh = seconds & seconds.wrapping_add(1);
            let fourths = fresh & fresh << 1 & fresh << 2;
            let fifths = fourths & fourths << 1;
            let cost = usize::from(CODED_BYTES[run_bytes + continued] - CODED_BYTES[run_bytes])
                + (64 - continued + fourths.count_ones() as usize)
                - 2 * fifths.count_ones() as usize;
            if cost > room_bytes {
                break;
            }
            room_bytes -= cost;
            run_bytes = match seconds {
                u64::MAX => (run_bytes + 64) % RUN_BYTES_MAX,
                _ => seconds.leading_ones() as usize + 1,
            };
            taken += 64;
        }
        self.room_bytes = room_bytes;
        self.run = Run {
            byte: bytes[taken - 1],
            length: run_bytes,
        };
        taken
    }
}

/// Replaces `text` with the coded form of the concatenation of `pieces`.
pub(super) fn encode(cpu: Level, pieces: &[&[u8]], text: &mut Vec<u8>) {
    let raw_bytes: usize = pieces.iter().map(|piece| piece.len()).sum();
    text.clear();
    text.reserve((raw_bytes + raw_bytes / 4).min(capacity_bytes(9)) + SPARE_BYTES);
    let mut run = Run::default();
    for mut piece in pieces.iter().copied() {
        while let [byte, rest @ ..] = piece {
            let before = run.length_before(*byte);
            if before == 0 && piece.len() >= LOOKAHEAD_BYTES {
                piece = dispatch!(cpu, simd => encode_vectors(simd, piece, text));
                run = Run::default();
                continue;
            }
            match before {
                0..3 => text.push(*byte),
                3 => text.extend([*byte, 0]),
                _ => *text.last_mut().expect("the run's count") += 1,
            }
            run.push(*byte);
            piece = rest;
        }
    }
}

/// Enough to find a run in one vector and measure it in four more.
const LOOKAHEAD_BYTES: usize = 5 * 64 + 1;

/// Codes from the start of a run. No run to be shortened straddles the returned rest's start.
#[inline(always)]
fn encode_vectors<'a, S: Simd>(simd: S, mut raw: &'a [u8], text: &mut Vec<u8>) -> &'a [u8] {
    while raw.len() >= LOOKAHEAD_BYTES {
        let pairs = repeats(simd, raw, 0);
        let runs = pairs & pairs >> 1 & pairs >> 2;
        let text_start = text.len();
        text.extend_from_slice(&raw[..64]);
        if runs == 0 {
            // The last two bytes may start a run that cannot be seen yet.
            text.truncate(text_start + 62);
            raw = &raw[62..];
            continue;
        }
        let start = runs.trailing_zeros() as usize;
        let mut length = 1;
        loop {
            let more = repeats(simd, raw, start + length - 1).trailing_ones() as usize;
            length += more;
            if more < 64 || length >= RUN_BYTES_MAX {
                break;
            }
        }
        length = length.min(RUN_BYTES_MAX);
        let byte = raw[start];
        text.truncate(text_start + start);
        text.extend_from_slice(&[byte, byte, byte, byte, (length - 4) as u8]);
        raw = &raw[start + length..];
    }
    raw
}

//! Compresses one bzip2 block.
//!
//! The modules follow the format: `run_length` shortens runs, `sort` finds the last column
//! of the sorted rotations, `move_to_front` turns it into symbols, `tables` picks their
//! Huffman codes, and `write` packs the bits.
//!
//! The output is a function of the input bytes alone. Vector code is written once, for every
//! instruction set that `fearless_simd` knows, and all decisions that reach the output are made
//! in integers.

mod huffman;
mod move_to_front;
mod run_length;
mod sort;
mod symbols;
mod tables;
#[cfg(test)]
mod tests;
mod write;

use fearless_simd::{Level, prelude::*, u8x64};

use super::crc::block_crc;
use crate::bzip2::arena::Arena;
pub use run_length::BlockFill;
use tables::Tables;

/// The arena has this much for each byte of a block, within these bounds. The fast sorts give up
/// if it runs out. The other stages need at most 5 bytes for each, and 4 KiB.
const ARENA_BYTES_PER_BYTE: usize = 32;
const ARENA_BYTES_MIN: usize = 1 << 18;
const ARENA_BYTES_MAX: usize = 15 << 20;

const ARENA_FITS: &str = "the arena is sized for the block";

/// The slack behind a buffer that lets loops read or write a whole vector at its last byte.
const PADDING_BYTES: usize = 64;

/// What a stream needs to know about a block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EncodedBlock {
    /// The block's length, without the padding.
    pub length_bits: u64,
    /// The checksum of its input.
    pub crc: u32,
}

/// Working memory for encoding blocks, allocated on demand and in proportion to the block.
#[derive(Default)]
pub struct BlockEncoder {
    text: Vec<u8>,
    pub(super) memory: Vec<u64>,
}

impl BlockEncoder {
    /// The most memory that an encoder holds, at level 9.
    ///
    /// Beside the arena there is at most the text twice (1.7 MiB), the list of phrases (0.8 MiB)
    /// and two lists of ties (1.5 MiB).
    pub const MEMORY_BYTES: usize = ARENA_BYTES_MAX + (5 << 20);

    /// Appends one block to `out`, from its magic number on and padded with zero bits.
    ///
    /// The concatenation of `pieces` is not empty, and is a prefix of what a [`BlockFill`] took.
    pub fn encode(&mut self, pieces: &[&[u8]], out: &mut Vec<u8>) -> EncodedBlock {
        self.encode_with(Level::new(), pieces, out)
    }

    fn encode_with(&mut self, cpu: Level, pieces: &[&[u8]], out: &mut Vec<u8>) -> EncodedBlock {
        let crc = block_crc(pieces);
        run_length::encode(cpu, pieces, &mut self.text);
        let length = self.text.len();
        assert!(
            (1..=run_length::capacity_bytes(9)).contains(&length),
            "a block cannot hold {length} bytes"
        );
        let arena_bytes = (length * ARENA_BYTES_PER_BYTE).next_power_of_two();
        let mut arena = Arena::new(
            &mut self.memory,
            arena_bytes.clamp(ARENA_BYTES_MIN, ARENA_BYTES_MAX),
        );
        let origin = sort::last_column(cpu, arena.lend(), &mut self.text);
        let symbols = move_to_front::encode(cpu, &mut arena, &self.text, length).expect(ARENA_FITS);
        let tables = Tables::choose(cpu, arena, &symbols);
        let length_bits = write::block(cpu, crc, origin, &symbols, &tables, out);
        EncodedBlock { length_bits, crc }
    }
}

/// Calls `write` with the index of each value and what `read` makes of it, reading `N` at a time.
///
/// Many virtual machines do not let a load pass an earlier store whose address is not yet known.
/// There, this makes counting twice as fast. It also unrolls loops that check bounds.
#[inline(always)]
fn for_each_batched<const N: usize, T: Copy, U: Copy + Default>(
    values: &[T],
    read: impl Fn(T) -> U,
    mut write: impl FnMut(usize, U),
) {
    let (batches, rest) = values.as_chunks::<N>();
    for (number, batch) in batches.iter().enumerate() {
        let mut results = [U::default(); N];
        for index in 0..N {
            results[index] = read(batch[index]);
        }
        for (index, result) in results.into_iter().enumerate() {
            write(number * N + index, result);
        }
    }
    for (index, &value) in rest.iter().enumerate() {
        write(batches.len() * N + index, read(value));
    }
}

/// For each set of a vector's lanes, the shuffle of bytes that moves them before the others.
const fn lanes_first<const BYTES: usize, const SETS: usize>() -> [[u8; BYTES]; SETS] {
    let lane_bytes = BYTES / SETS.ilog2() as usize;
    let mut shuffles = [[0; BYTES]; SETS];
    let mut set = 0;
    while set < SETS {
        // Two passes over the bytes: for the lanes in the set, and then for the others.
        let (mut written, mut step) = (0, 0);
        while step < 2 * BYTES {
            if set >> (step % BYTES / lane_bytes) & 1 != step / BYTES {
                shuffles[set][written] = (step % BYTES) as u8;
                written += 1;
            }
            step += 1;
        }
        set += 1;
    }
    shuffles
}

/// A mask of the lowest `count` bits, or of all 64.
#[inline(always)]
fn low_bits(count: usize) -> u64 {
    if count < 64 {
        (1 << count) - 1
    } else {
        u64::MAX
    }
}

/// The 64 bytes from `start` on.
#[inline(always)]
fn vector_at<S: Simd>(simd: S, bytes: &[u8], start: usize) -> u8x64<S> {
    u8x64::from_slice(simd, &bytes[start..start + 64])
}

/// The 8 bytes from `start` on.
#[inline(always)]
fn word_at(bytes: &[u8], start: usize) -> [u8; 8] {
    bytes[start..start + 8].try_into().expect("eight bytes")
}

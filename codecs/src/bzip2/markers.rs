//! Finds block markers at any bit offset.
//!
//! A marker covers at least five whole bytes, and so the first two bytes of some group of four.
//! Only 32 of the 65,536 values of such a pair occur in a marker, so one table look-up rules out
//! nearly every group.

use super::{BLOCK_MARKER, MARKER_BITS};

/// How many bytes a marker can reach beyond the one it starts in.
pub(super) const OVERHANG_BYTES: usize = 6;

const GROUP_BYTES: usize = 4;
const GROUP_BITS: usize = 8 * GROUP_BYTES;
/// Groups are tested this many bytes at a time, without a branch.
const STRIDE_BYTES: usize = 64;

/// Whether a pair of bytes, read as little-endian, stands within the first 47 bits of a marker.
static IS_MARKER_PAIR: [bool; 1 << 16] = {
    let mut table = [false; 1 << 16];
    let mut skipped_bits = 0;
    while skipped_bits < GROUP_BITS {
        let pair = (BLOCK_MARKER >> (MARKER_BITS as usize - 16 - skipped_bits)) as u16;
        table[pair.swap_bytes() as usize] = true;
        skipped_bits += 1;
    }
    table
};

/// The `count` bits at `offset_bits`, if `bytes` holds them. `count` is 1 to 57.
pub(super) fn bits_at(bytes: &[u8], offset_bits: usize, count: usize) -> Option<u64> {
    let covering = bytes.get(offset_bits / 8..(offset_bits + count).div_ceil(8))?;
    let mut word = [0; 8];
    word[..covering.len()].copy_from_slice(covering);
    Some(u64::from_be_bytes(word) << (offset_bits % 8) >> (64 - count))
}

/// Reports the bit offset of every block marker that lies wholly in `bytes`, in order.
pub(super) fn find(bytes: &[u8], mut report: impl FnMut(usize)) {
    let is_suspect = |group: &[u8; GROUP_BYTES]| {
        IS_MARKER_PAIR[usize::from(u16::from_le_bytes([group[0], group[1]]))]
    };
    let mut examine = |start_bytes: usize, stride: &[u8]| {
        for (index, pair) in stride.chunks(GROUP_BYTES).enumerate() {
            let &[first, second, ..] = pair else { break };
            if is_suspect(&[first, second, 0, 0]) {
                let pair_bits = 8 * start_bytes + GROUP_BITS * index;
                (pair_bits.saturating_sub(GROUP_BITS - 1)..=pair_bits)
                    .filter(|&at| bits_at(bytes, at, MARKER_BITS as usize) == Some(BLOCK_MARKER))
                    .for_each(&mut report);
            }
        }
    };
    let (strides, rest) = bytes.as_chunks::<STRIDE_BYTES>();
    for (index, stride) in strides.iter().enumerate() {
        let groups = stride.as_chunks().0.iter();
        if groups.fold(false, |any, group| any | is_suspect(group)) {
            examine(index * STRIDE_BYTES, stride);
        }
    }
    examine(bytes.len() - rest.len(), rest);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_marker_is_found_at_every_bit_offset() {
        for length_bytes in [6, 7, 9, 10, 64, 130, 135] {
            for offset_bits in 0..=8 * length_bytes - 48 {
                let mut bytes = vec![0; length_bytes];
                for bit in (0..48).filter(|bit| BLOCK_MARKER >> (47 - bit) & 1 == 1) {
                    bytes[(offset_bits + bit) / 8] |= 0x80 >> ((offset_bits + bit) % 8);
                }
                let mut found = Vec::new();
                find(&bytes, |at| found.push(at));
                assert_eq!(found, [offset_bits]);
            }
        }
    }
}

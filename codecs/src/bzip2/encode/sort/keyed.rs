//! Divides a list of numbers by a byte that each has, keeping their order.

use fearless_simd::{prelude::*, u8x16, u16x8};

use super::super::lanes_first;

/// For each set of eight lanes, the shuffle that gathers them.
static TO_FRONT: [[u8; 16]; 256] = lanes_first();

/// `count` numbers with a byte each. Both lists have slack.
#[derive(Clone, Copy)]
pub(super) struct Keyed<'a> {
    pub numbers: &'a [u16],
    pub bytes: &'a [u8],
    pub count: usize,
}

impl Keyed<'_> {
    /// Puts each number in the next place for its byte.
    #[inline(always)]
    pub fn deal(self, places: &mut [u32; 256], dealt: &mut [u16]) {
        let mut take_place = |byte: u8| {
            places[usize::from(byte)] += 1;
            places[usize::from(byte)] - 1
        };
        let (numbers, last_numbers) = self.numbers[..self.count].as_chunks::<4>();
        let (bytes, last_bytes) = self.bytes[..self.count].as_chunks::<4>();
        // Places are taken before any is stored to, for the reason that `for_each_batched` gives.
        for (&numbers, &bytes) in numbers.iter().zip(bytes) {
            for (place, number) in bytes.map(&mut take_place).into_iter().zip(numbers) {
                dealt[place as usize] = number;
            }
        }
        for (&number, &byte) in last_numbers.iter().zip(last_bytes) {
            dealt[take_place(byte) as usize] = number;
        }
    }

    /// Copies the numbers that have `byte`, and up to a vector of junk after them.
    #[inline(always)]
    pub fn filter<S: Simd>(self, simd: S, byte: u8, mut kept: &mut [u16]) {
        let padded_count = self.count.next_multiple_of(16);
        let numbers = self.numbers[..padded_count].as_chunks::<16>().0;
        let bytes = self.bytes[..padded_count].as_chunks::<16>().0;
        for (numbers, bytes) in numbers.iter().zip(bytes) {
            let has_byte = u8x16::from_slice(simd, bytes).simd_eq(byte).to_bitmask();
            let [low, high, ..] = has_byte.to_le_bytes();
            let keep = |lanes: u8, numbers: &[u16]| -> u16x8<S> {
                let numbers: u8x16<S> = u16x8::from_slice(simd, numbers).bitcast();
                numbers
                    .swizzle_dyn(u8x16::from_slice(simd, &TO_FRONT[usize::from(lanes)]))
                    .bitcast()
            };
            let (lows, highs) = (keep(low, &numbers[..8]), keep(high, &numbers[8..]));
            let (room, low_count) = (&mut kept[..16], low.count_ones() as usize);
            lows.store_slice(&mut room[..8]);
            highs.store_slice(&mut room[low_count..][..8]);
            kept = &mut kept[low_count + high.count_ones() as usize..];
        }
    }
}

//! Chooses up to six Huffman tables, and one of them for each group of 50 symbols.
//!
//! This is k-means, trained on a sample. Groups start out ordered by their mean symbol, which tells
//! predictable stretches from noisy ones. Each round prices every group under all tables at once,
//! one in each vector lane, and recounts only the groups that move. Training prices symbols by
//! logarithms, which are cheap. The final choice uses real code lengths, which saves 0.4% on logs
//! and up to 2% on very repetitive data.

use fearless_simd::{Level, dispatch, prelude::*, u16x8};

use super::huffman::{CODE_BITS_MAX, SYMBOLS_MAX, code_lengths};
use super::move_to_front::Symbols;
use super::{ARENA_FITS, for_each_batched};
use crate::bzip2::arena::Arena;

pub(super) const GROUP_SYMBOLS: usize = 50;
const TABLES_MAX: usize = 6;

/// A power of two above any symbol, so that a mask can stand in for a bounds check.
pub(super) const SYMBOL_SLOTS: usize = 512;

/// Each further round takes 0.3% longer on a full block, and saves 0.03% of its size.
const TRAINING_ROUNDS: usize = 3;

/// Training on all symbols takes 3% longer and saves 0.1%. Half as many lose another 0.2%.
const SAMPLE_SYMBOLS_MIN: usize = 25_000;

/// Prices are in these fractions of a bit. A group's price and its table then fit 16 bits.
const PRICE_PER_BIT: u32 = 8;

/// What a selector costs beyond a repeat of the previous one. Ignoring it loses 0.1%.
const SWITCH_PRICE: u16 = 2 * PRICE_PER_BIT as u16;

/// By symbol, then by table.
type Prices = [[u16; 8]; SYMBOL_SLOTS];

/// By table, then by symbol.
type Counts = [[u32; SYMBOL_SLOTS]];

pub(super) struct Tables {
    /// The code lengths of each of 2 to 6 tables.
    pub lengths: Vec<[u8; SYMBOLS_MAX]>,
    /// The table of each group.
    pub selectors: Vec<u8>,
    /// The size of all symbols in these codes.
    pub symbol_bits: usize,
}

impl Tables {
    pub fn choose(cpu: Level, arena: Arena, symbols: &Symbols) -> Self {
        let (values, alphabet_size) = (symbols.values, symbols.alphabet_size);
        // Another table pays for its own description at about these sizes. Logs of 20 kB come
        // out 0.8% smaller than with the reference encoder's earlier steps.
        let steps = [1200, 3000, 7000, 14_000];
        let table_count = 2 + steps.iter().filter(|&&step| values.len() >= step).count();

        let (counts, mut prices) = (
            &mut [[0; SYMBOL_SLOTS]; TABLES_MAX][..table_count],
            [[0; 8]; SYMBOL_SLOTS],
        );
        train(
            cpu,
            sample(arena, values),
            alphabet_size,
            counts,
            &mut prices,
        );
        for (table, counts) in counts.iter().enumerate() {
            for (prices, bits) in prices
                .iter_mut()
                .zip(code_lengths(&counts[..alphabet_size]))
            {
                prices[table] = u16::from(bits) * PRICE_PER_BIT as u16;
            }
        }
        let selectors = dispatch!(cpu, simd => select(simd, values, &prices, table_count));
        count(values, &selectors, counts);

        let mut symbol_bits = 0;
        let lengths = counts.iter().map(|counts| {
            let lengths = code_lengths(&counts[..alphabet_size]);
            let sizes = counts
                .iter()
                .zip(lengths)
                .map(|(&count, bits)| count * u32::from(bits));
            symbol_bits += sizes.sum::<u32>() as usize;
            lengths
        });
        Self {
            lengths: lengths.collect(),
            selectors,
            symbol_bits,
        }
    }
}

/// Evenly spaced stretches of whole groups, or all of `values` if they are few.
fn sample<'a>(mut arena: Arena<'a>, values: &'a [u16]) -> &'a [u16] {
    const STRETCH_SYMBOLS: usize = 4 * GROUP_SYMBOLS;
    let step @ 2.. = values.len() / SAMPLE_SYMBOLS_MIN else {
        return values;
    };
    let stretches = values.chunks(STRETCH_SYMBOLS).step_by(step);
    let sample = arena
        .take(stretches.clone().map(<[u16]>::len).sum())
        .expect(ARENA_FITS);
    for (room, stretch) in sample.chunks_mut(STRETCH_SYMBOLS).zip(stretches) {
        room.copy_from_slice(stretch);
    }
    sample
}

/// Clusters the groups of `values`, and writes each cluster's counts. `prices` is scratch.
fn train(
    cpu: Level,
    values: &[u16],
    alphabet_size: usize,
    counts: &mut Counts,
    prices: &mut Prices,
) {
    let table_count = counts.len();
    let mut selectors = dispatch!(cpu, _ => first_selectors(values, table_count));
    count(values, &selectors, counts);
    for _ in 0..TRAINING_ROUNDS {
        price_ideally(counts, alphabet_size, prices);
        let better = dispatch!(cpu, simd => select(simd, values, prices, table_count));
        for ((group, &from), &to) in values.chunks(GROUP_SYMBOLS).zip(&selectors).zip(&better) {
            if from != to {
                for &symbol in group {
                    counts[usize::from(from)][usize::from(symbol) % SYMBOL_SLOTS] -= 1;
                    counts[usize::from(to)][usize::from(symbol) % SYMBOL_SLOTS] += 1;
                }
            }
        }
        selectors = better;
    }
}

fn count(values: &[u16], selectors: &[u8], counts: &mut Counts) {
    counts.as_flattened_mut().fill(0);
    for (group, &selector) in values.chunks(GROUP_SYMBOLS).zip(selectors) {
        let counts = &mut counts[usize::from(selector)];
        let slot = |symbol| usize::from(symbol) % SYMBOL_SLOTS;
        for_each_batched::<5, _, _>(group, slot, |_, slot| counts[slot] += 1);
    }
}

/// Gives each table an equal share of the groups, in order of their symbols' sum.
#[inline(always)]
fn first_selectors(values: &[u16], table_count: usize) -> Vec<u8> {
    const SYMBOL_CAP: u16 = 20;
    let mut sums = Vec::with_capacity(values.len().div_ceil(GROUP_SYMBOLS));
    let mut places = [0; GROUP_SYMBOLS * SYMBOL_CAP as usize + 1];
    for group in values.chunks(GROUP_SYMBOLS) {
        let sum: u16 = group.iter().map(|&symbol| symbol.min(SYMBOL_CAP)).sum();
        places[usize::from(sum)] += 1;
        sums.push(sum);
    }
    let mut before = 0;
    for place in &mut places {
        before += std::mem::replace(place, before);
    }
    let table_of = |&sum| (places[usize::from(sum)] * table_count as u32 / before) as u8;
    sums.iter().map(table_of).collect()
}

/// `256 * log2(value)`, at most 3 out: the mantissa with a parabola for its bend.
#[inline(always)]
fn log2_fixed(value: u32) -> u32 {
    // Counts are below 2^24, so the conversion is exact on any CPU.
    let linear = ((value as i32 as f32).to_bits() >> 15) - (127 << 8);
    let fraction = linear % 256;
    linear + ((fraction * (256 - fraction) * 88) >> 16)
}

/// Prices each symbol at its information content, within the lengths that a code can have.
fn price_ideally(counts: &Counts, alphabet_size: usize, prices: &mut Prices) {
    let weight = |count: u32| (2 * count).max(1);
    let price_max = u32::from(CODE_BITS_MAX) * PRICE_PER_BIT;
    for (table, counts) in counts.iter().enumerate() {
        let counts = &counts[..alphabet_size];
        let total = log2_fixed(counts.iter().map(|&count| weight(count)).sum());
        for (prices, &count) in prices.iter_mut().zip(counts) {
            let price = ((total - log2_fixed(weight(count))) * PRICE_PER_BIT + 128) / 256;
            prices[table] = price.clamp(PRICE_PER_BIT, price_max) as u16;
        }
    }
}

/// The cheapest table for each group.
#[inline(always)]
fn select<S: Simd>(simd: S, values: &[u16], prices: &Prices, table_count: usize) -> Vec<u8> {
    let price = |symbol: u16| u16x8::from_slice(simd, &prices[usize::from(symbol) % SYMBOL_SLOTS]);
    let tables = u16x8::from_fn(simd, |lane| {
        if lane < table_count {
            lane as u16
        } else {
            u16::MAX
        }
    });
    let mut selectors = Vec::with_capacity(values.len().div_ceil(GROUP_SYMBOLS));
    let mut previous = 0;
    let (groups, rest) = values.as_chunks::<GROUP_SYMBOLS>();
    for group in groups {
        let mut sums = [u16x8::splat(simd, 0); 2];
        for pair in group.as_chunks::<2>().0 {
            sums = [sums[0] + price(pair[0]), sums[1] + price(pair[1])];
        }
        let sum = sums[0] + sums[1];
        let sum = tables.simd_eq(previous).select(sum, sum + SWITCH_PRICE);
        previous = ((sum << 3) | tables).reduce_min() % 8;
        selectors.push(previous as u8);
    }
    if !rest.is_empty() {
        selectors.push(previous as u8);
    }
    selectors
}

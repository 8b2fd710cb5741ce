//! Learns which byte values to cut a block at. The choice changes the speed, never the result.
//!
//! A position costs nothing to sort if the text from it to the next cut also occurs elsewhere.
//! So for a few hundred positions, the probes, we find the longest match in a sample. Any byte
//! within that match would, as a cut, cover the probe. Each cut also costs a phrase wherever it
//! occurs. That makes a weighted set cover, which is solved greedily.

use fearless_simd::{Level, dispatch, prelude::*};

use super::super::vector_at;
use super::GaveUp;
use crate::bzip2::arena::Arena;

/// Smaller blocks repeat too little. Logs break even at 3 kB, and gain a fifth at 8 kB.
const BLOCK_BYTES_MIN: usize = 4_000;

/// Learning takes 2% of the time of a full block. Twice the sample or the probes gained nothing,
/// and a far longer search over the whole block found cuts only about 5% faster.
const SAMPLE_BYTES_MAX: usize = 1 << 15;
const SAMPLE_SLICES: usize = 8;
const PROBE_WORDS: usize = 8;
const CANDIDATES_MAX: usize = 16;
const HASH_BITS: u32 = 13;

/// Costs are relative to an uncovered position, which takes about 15 ns.
const PHRASE_COST: f32 = 2.25;

/// A cut must save this much a byte, or it merely fits the probes.
const GAIN_MIN: f32 = 0.0025;

/// Above this cost for each byte, sorting directly is faster.
const COST_MAX: f32 = 0.8;

/// Whether each byte value is a cut.
pub(super) type Cuts = [bool; 256];

/// What some byte values would do as cuts.
#[derive(Clone, Copy, Default)]
struct Effect {
    /// A bit for each probe that they cover.
    covers: [u64; PROBE_WORDS],
    /// Their share of all bytes.
    share: f32,
}

impl Effect {
    #[inline(always)]
    fn with(self, other: Self) -> Self {
        Self {
            covers: std::array::from_fn(|word| self.covers[word] | other.covers[word]),
            share: self.share + other.share,
        }
    }

    /// The cost for each byte of the block.
    #[inline(always)]
    fn cost(self, probe_count: usize) -> f32 {
        let covered: u32 = self.covers.iter().map(|word| word.count_ones()).sum();
        PHRASE_COST * self.share + 1.0 - covered as f32 / probe_count as f32
    }
}

/// The cuts for `text`, unless it is better sorted directly.
pub(super) fn learn(cpu: Level, mut arena: Arena, text: &[u8]) -> Result<Cuts, GaveUp> {
    if text.len() < BLOCK_BYTES_MIN {
        return Err(GaveUp::Unsuited);
    }
    let slice_bytes = (text.len() / 4).min(SAMPLE_BYTES_MAX) / SAMPLE_SLICES;
    let sample = arena.take(slice_bytes * SAMPLE_SLICES)?;
    let parts = text.chunks_exact(text.len() / SAMPLE_SLICES);
    for (slice, part) in sample.chunks_exact_mut(slice_bytes).zip(parts) {
        slice.copy_from_slice(&part[(part.len() - slice_bytes) / 2..][..slice_bytes]);
    }
    let earlier = arena.take(sample.len() - 64)?;
    let probe_count = (sample.len() / 32).min(64 * PROBE_WORDS);
    let effects = dispatch!(cpu, simd => measure(simd, sample, earlier, probe_count));

    // Rare cuts first suits most logs, and the largest gain first suits prose.
    let (rare, large) = dispatch!(cpu, _ => {
        (choose(&effects, probe_count, 0.01), choose(&effects, probe_count, 1.0))
    });
    let (cost, cuts) = if rare.0 < large.0 { rare } else { large };
    if cost < COST_MAX {
        Ok(cuts)
    } else {
        Err(GaveUp::Unsuited)
    }
}

/// The effect of each byte value. `earlier` is scratch, for each position that has a vector.
#[inline(always)]
fn measure<S: Simd>(
    simd: S,
    sample: &[u8],
    earlier: &mut [u16],
    probe_count: usize,
) -> Vec<Effect> {
    let length = earlier.len();
    let hash = |position: usize| {
        let bytes = sample[position..position + 4]
            .try_into()
            .expect("four bytes");
        (u32::from_le_bytes(bytes).wrapping_mul(0x9e37_79b1) >> (32 - HASH_BITS)) as usize
    };
    // Chains of the positions that start with the same four bytes. Position 0 ends a chain.
    let mut latest = [0_u16; 1 << HASH_BITS];

    let mut counts = [0_u32; 256];
    for (position, earlier) in earlier.iter_mut().enumerate() {
        *earlier = std::mem::replace(&mut latest[hash(position)], position as u16);
        counts[usize::from(sample[position])] += 1;
    }

    let mut effects = vec![Effect::default(); 256];
    for (effect, count) in effects.iter_mut().zip(counts) {
        effect.share = count as f32 / length as f32;
    }
    for probe in 0..probe_count {
        // Steps of the golden ratio spread evenly, and keep in step with no line length.
        let fraction = (probe as u32).wrapping_mul(0x9e37_79b9);
        let position = ((u64::from(fraction) * length as u64) >> 32) as usize;
        let bytes = vector_at(simd, sample, position);
        // Every pair of bytes is taken to occur somewhere.
        let mut match_bytes = 2;
        let mut candidate = position;
        for _ in 0..CANDIDATES_MAX {
            candidate = match earlier[candidate] {
                0 => latest[hash(position)],
                next => next,
            }
            .into();
            if candidate == position {
                break;
            }
            let equal = bytes
                .simd_eq(vector_at(simd, sample, candidate))
                .to_bitmask();
            match_bytes = match_bytes.max(equal.trailing_ones() as usize);
        }
        let (word, bit) = (probe % PROBE_WORDS, 1 << (probe / PROBE_WORDS));

        for &byte in &sample[position + 1..position + match_bytes] {
            effects[usize::from(byte)].covers[word] |= bit;
        }
    }
    effects
}

/// Adds cuts in order of their gain over their share plus `share_bias`. Returns their cost too.
#[inline(always)]
fn choose(effects: &[Effect], probe_count: usize, share_bias: f32) -> (f32, Cuts) {
    // Line ends are cheap, and keep phrases short in whatever the sample missed.
    let mut next = usize::from(b'\n');
    let (mut cuts, mut chosen) = ([false; 256], Effect::default());
    let mut candidates: Vec<_> = (0..256).filter(|&byte| effects[byte].share > 0.0).collect();
    loop {
        cuts[next] = true;
        chosen = chosen.with(effects[next]);
        let cost = chosen.cost(probe_count);
        let (mut best_merit, mut kept) = (0.0, 0);
        for index in 0..candidates.len() {
            let byte = candidates[index];
            let gain = cost - chosen.with(effects[byte]).cost(probe_count) - GAIN_MIN;
            let merit = gain / (effects[byte].share + share_bias);
            if merit > best_merit {
                (best_merit, next) = (merit, byte);
            }
            // Gains only ever fall.
            candidates[kept] = byte;
            kept += usize::from(merit > 0.0);
        }
        candidates.truncate(kept);
        if candidates.is_empty() {
            return (cost, cuts);
        }
    }
}

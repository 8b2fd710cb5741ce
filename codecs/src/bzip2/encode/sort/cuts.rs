//! Learns which byte values to cut a block at. The choice changes the speed, never the result.
//!
//! A position costs nothing to sort if the text from it to the next cut also occurs elsewhere.
//! So for a few hundred positions, the probes, we find the longest match in a sample. Any byte
//! within that match would, as a cut, cover the probe. Each cut also costs a phrase wherever it
//! occurs. That makes a weighted set cover, which is solved greedily.

use fearless_simd::{Level, dispatch, prelude::*};

use super::super::vector_at;

/// Smaller blocks repeat too little to pay for learning.
const BLOCK_BYTES_MIN: usize = 8_000;

const SAMPLE_BYTES_MAX: usize = 1 << 15;
const SAMPLE_SLICES: usize = 8;
const PROBE_WORDS: usize = 8;
const CANDIDATES_MAX: usize = 16;
const HASH_BITS: u32 = 13;

/// Nanoseconds for each phrase, distinct phrase and uncovered position, and for a byte sorted
/// directly.
const PHRASE_COST: f32 = 25.0;
const DISTINCT_COST: f32 = 20.0;
const UNCOVERED_COST: f32 = 8.0;
const DIRECT_COST: f32 = 8.0;

/// Whether each byte value is a cut.
pub(super) type Cuts = [bool; 256];

/// A bit for each probe.
type Probes = [u64; PROBE_WORDS];

/// What one byte value would do as a cut.
#[derive(Clone, Copy, Default)]
struct Effect {
    covers: Probes,
    /// The probes that are at this byte, and so would start a phrase.
    starts: Probes,
    /// Its share of all bytes.
    share: f32,
}

impl Effect {
    #[inline(always)]
    fn with(mut self, other: &Self) -> Self {
        for word in 0..PROBE_WORDS {
            self.covers[word] |= other.covers[word];
            self.starts[word] |= other.starts[word];
        }
        self.share += other.share;
        self
    }

    /// Nanoseconds for each byte of the block.
    #[inline(always)]
    fn cost(&self, probe_count: usize) -> f32 {
        let (mut covered, mut distinct) = (0, 0);
        for word in 0..PROBE_WORDS {
            covered += self.covers[word].count_ones();
            distinct += (self.starts[word] & !self.covers[word]).count_ones();
        }
        let probed = DISTINCT_COST * distinct as f32 - UNCOVERED_COST * covered as f32;
        PHRASE_COST * self.share + UNCOVERED_COST + probed / probe_count as f32
    }
}

/// The cuts for `text`, unless it is better sorted directly.
pub(super) fn learn(cpu: Level, text: &[u8]) -> Option<Cuts> {
    if text.len() < BLOCK_BYTES_MIN {
        return None;
    }
    let slice_bytes = (text.len() / 4).min(SAMPLE_BYTES_MAX) / SAMPLE_SLICES;
    let mut sample = Vec::with_capacity(slice_bytes * SAMPLE_SLICES);
    for part in text.chunks_exact(text.len() / SAMPLE_SLICES) {
        sample.extend_from_slice(&part[(part.len() - slice_bytes) / 2..][..slice_bytes]);
    }
    let probe_count = (sample.len() / 32).min(64 * PROBE_WORDS);
    dispatch!(cpu, simd => choose(&measure(simd, &sample, probe_count), probe_count))
}

#[inline(always)]
fn measure<S: Simd>(simd: S, sample: &[u8], probe_count: usize) -> Vec<Effect> {
    let length = sample.len() - 64;
    let hash = |position: usize| {
        let bytes = sample[position..position + 4]
            .try_into()
            .expect("four bytes");
        (u32::from_le_bytes(bytes).wrapping_mul(0x9e37_79b1) >> (32 - HASH_BITS)) as usize
    };
    // Chains of the positions that start with the same four bytes. Position 0 ends a chain.
    let mut latest = [0_u16; 1 << HASH_BITS];
    let mut earlier = vec![0_u16; length];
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
        effects[usize::from(sample[position])].starts[word] |= bit;
        for &byte in &sample[position + 1..position + match_bytes] {
            effects[usize::from(byte)].covers[word] |= bit;
        }
    }
    effects
}

#[inline(always)]
fn choose(effects: &[Effect], probe_count: usize) -> Option<Cuts> {
    // Line ends are cheap, and keep phrases short in whatever the sample missed.
    let mut cuts = [false; 256];
    cuts[usize::from(b'\n')] = true;
    let mut chosen = effects[usize::from(b'\n')];
    let mut candidates: Vec<usize> = (0..256).filter(|&byte| effects[byte].share > 0.0).collect();
    loop {
        let cost = chosen.cost(probe_count);
        let mut best = (0.0, 0);
        let mut kept = 0;
        for index in 0..candidates.len() {
            let byte = candidates[index];
            let gain = cost - chosen.with(&effects[byte]).cost(probe_count);
            let merit = gain / (effects[byte].share + 0.01);
            if merit > best.0 {
                best = (merit, byte);
            }
            candidates[kept] = byte;
            kept += usize::from(gain > 0.0);
        }
        candidates.truncate(kept);
        if candidates.is_empty() {
            return (cost < DIRECT_COST).then_some(cuts);
        }
        cuts[best.1] = true;
        chosen = chosen.with(&effects[best.1]);
    }
}

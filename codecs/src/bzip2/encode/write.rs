//! Packs a block's header, tables and symbols into bits, most significant first.

use fearless_simd::{Level, dispatch};

use super::huffman::{self, CODE_BITS_MAX};
use super::move_to_front::Symbols;
use super::tables::{GROUP_SYMBOLS, SYMBOL_SLOTS, Tables};

const BLOCK_MAGIC: u64 = 0x3141_5926_5359;
const PUT_BITS_MAX: usize = 56;

/// Writes into a buffer with 8 bytes to spare. The last byte is always written, zero-padded.
pub(super) struct BitWriter<'a> {
    bytes: &'a mut [u8],
    length_bits: usize,
    /// The latest bits, in the low end.
    recent: u64,
}

impl<'a> BitWriter<'a> {
    pub fn new(bytes: &'a mut [u8]) -> Self {
        Self {
            bytes,
            length_bits: 0,
            recent: 0,
        }
    }

    /// Appends `value`, which fits `bits`, from 1 to [`PUT_BITS_MAX`].
    #[inline(always)]
    pub fn put(&mut self, value: u64, bits: usize) {
        let start = self.length_bits / 8;
        self.recent = self.recent << bits | value;
        let aligned = self.recent << (64 - bits - self.length_bits % 8);
        self.bytes[start..start + 8].copy_from_slice(&aligned.to_be_bytes());
        self.length_bits += bits;
    }
}

/// Appends the block to `out`, and returns its length in bits.
pub(super) fn block(
    cpu: Level,
    crc: u32,
    origin: usize,
    symbols: &Symbols,
    tables: &Tables,
    out: &mut Vec<u8>,
) -> u64 {
    let table_bits_max = symbols.alphabet_size * 2 * usize::from(CODE_BITS_MAX);
    let bits_max =
        512 + (tables.selectors.len() + table_bits_max) * tables.lengths.len() + tables.symbol_bits;
    let start = out.len();
    out.resize(start + bits_max / 8 + 8, 0);

    let mut writer = BitWriter::new(&mut out[start..]);
    writer.put(BLOCK_MAGIC, 48);
    writer.put(crc.into(), 32);
    // The bit before the origin says that the block is not randomised.
    writer.put(origin as u64, 1 + 24);
    put_used_bytes(&mut writer, &symbols.used);
    writer.put(tables.lengths.len() as u64, 3);
    put_selectors(&mut writer, &tables.selectors);
    for lengths in &tables.lengths {
        put_lengths(&mut writer, &lengths[..symbols.alphabet_size]);
    }
    let length_bits = dispatch!(cpu, _ => put_symbols(writer, symbols, tables));
    out.truncate(start + length_bits.div_ceil(8));
    length_bits as u64
}

fn put_used_bytes(writer: &mut BitWriter, used: &[bool; 256]) {
    let ranges = used.as_chunks::<16>().0;
    for range in ranges {
        writer.put(range.contains(&true).into(), 1);
    }
    for range in ranges.iter().filter(|range| range.contains(&true)) {
        writer.put(
            range
                .iter()
                .fold(0, |bits, &used| bits << 1 | u64::from(used)),
            16,
        );
    }
}

/// Selectors are moved to front, and their ranks written in unary.
fn put_selectors(writer: &mut BitWriter, selectors: &[u8]) {
    writer.put(selectors.len() as u64, 15);
    let mut ranks: [u8; 8] = [0, 1, 2, 3, 4, 5, 6, 7];
    for &selector in selectors {
        let rank = ranks[usize::from(selector)];
        ranks = ranks.map(|other| {
            if other == rank {
                0
            } else {
                other + u8::from(other < rank)
            }
        });
        writer.put((2 << rank) - 2, usize::from(rank) + 1);
    }
}

/// Each length is reached from the one before by steps: 10 goes up, 11 down, and 0 stops.
fn put_lengths(writer: &mut BitWriter, lengths: &[u8]) {
    let mut current = lengths[0];
    writer.put(current.into(), 5);
    for &length in lengths {
        let steps = if length > current {
            0xaaaa_aaaa
        } else {
            0xffff_ffff
        };
        let step_bits = 2 * usize::from(length.abs_diff(current));
        writer.put((steps & ((1 << step_bits) - 1)) << 1, step_bits + 1);
        current = length;
    }
}

/// Ends the block, and returns its length in bits.
#[inline(always)]
fn put_symbols(mut writer: BitWriter, symbols: &Symbols, tables: &Tables) -> usize {
    let mut books = vec![([0_u64; SYMBOL_SLOTS], [0_usize; SYMBOL_SLOTS]); tables.lengths.len()];
    for ((codes, bits), lengths) in books.iter_mut().zip(&tables.lengths) {
        let lengths = &lengths[..symbols.alphabet_size];
        for (symbol, code) in huffman::codes(lengths).enumerate() {
            (codes[symbol], bits[symbol]) = (code.into(), lengths[symbol].into());
        }
    }
    for (group, &selector) in symbols.values.chunks(GROUP_SYMBOLS).zip(&tables.selectors) {
        let (codes, lengths) = &books[usize::from(selector)];
        let join = |symbols: &[u16]| {
            let (mut value, mut bits) = (0, 0);
            for &symbol in symbols {
                let slot = usize::from(symbol) % SYMBOL_SLOTS;
                value = value << lengths[slot] | codes[slot];
                bits += lengths[slot];
            }
            (value, bits)
        };
        // Five codes nearly always fit one step.
        let mut rest = group;
        while let Some((five, later)) = rest.split_first_chunk::<5>()
            && let (value, bits @ ..=PUT_BITS_MAX) = join(five)
        {
            writer.put(value, bits);
            rest = later;
        }
        for triple in rest.chunks(3) {
            let (value, bits) = join(triple);
            writer.put(value, bits);
        }
    }
    writer.length_bits
}

//! Everything in a block that comes before its coded symbols.

use super::BlockError;
use super::bits::Bits;

pub const TABLES_MAX: usize = 6;
pub const CODE_BITS_MAX: u32 = 20;
/// Two run digits, 255 move-to-front ranks and the end of the block.
pub const SYMBOLS_MAX: usize = 258;
/// The largest block needs no more. bzip2 reads any others and ignores them.
const SELECTORS_MAX: usize = 18_002;
const MAGIC: [u32; 2] = [0x31_4159, 0x26_5359];

pub struct Header {
    pub crc: u32,
    pub is_randomised: bool,
    /// The row of the sorted rotations that is the block itself.
    pub origin_row: u32,
    /// The byte values in use, ascending.
    pub alphabet: Vec<u8>,
    /// Which table codes each group of symbols.
    pub selectors: Vec<u8>,
    /// For each table, the length of each symbol's code.
    pub code_lengths: Vec<Vec<u8>>,
}

impl Header {
    pub fn read(bits: &mut Bits) -> Result<Self, BlockError> {
        for half in MAGIC {
            if bits.take(24) != half {
                return Err(bits.blame("the block marker is missing"));
            }
        }
        let crc = bits.take(32);
        let is_randomised = bits.take(1) == 1;
        let origin_row = bits.take(24);
        let alphabet = read_alphabet(bits)?;
        let table_count = bits.take(3) as usize;
        if !(2..=TABLES_MAX).contains(&table_count) {
            return Err(bits.blame("the number of Huffman tables is not from 2 to 6"));
        }
        let selectors = read_selectors(bits, table_count)?;
        let code_lengths = (0..table_count)
            .map(|_| read_code_lengths(bits, alphabet.len() + 2))
            .collect::<Result<_, _>>()?;
        Ok(Self {
            crc,
            is_randomised,
            origin_row,
            alphabet,
            selectors,
            code_lengths,
        })
    }
}

fn read_alphabet(bits: &mut Bits) -> Result<Vec<u8>, BlockError> {
    let members = |set: u32| (0..16u8).filter(move |index| set & (0x8000 >> index) != 0);
    let mut alphabet = Vec::with_capacity(256);
    for high in members(bits.take(16)) {
        alphabet.extend(members(bits.take(16)).map(|low| high * 16 + low));
    }
    if alphabet.is_empty() {
        return Err(bits.blame("the block uses no byte values"));
    }
    Ok(alphabet)
}

/// Selectors are move-to-front ranks, written in unary.
fn read_selectors(bits: &mut Bits, table_count: usize) -> Result<Vec<u8>, BlockError> {
    let count = bits.take(15) as usize;
    if count == 0 {
        return Err(bits.blame("the block selects no Huffman table"));
    }
    let mut selectors = vec![0; count];
    // One table number in each nibble, the most recent lowest.
    let mut recent = 0x54_3210_u32;
    for batch in selectors.chunks_mut(8) {
        let mut window = !bits.peek();
        for selector in batch {
            let rank = window.leading_zeros();
            if rank as usize >= table_count {
                bits.offset_bits += table_count as u64;
                return Err(bits.blame("a selector names a missing Huffman table"));
            }
            window <<= rank + 1;
            bits.offset_bits += u64::from(rank) + 1;
            let table = (recent >> (4 * rank)) & 15;
            let moved = (16 << (4 * rank)) - 1;
            recent = (recent & !moved) | ((recent << 4) & moved) | table;
            *selector = table as u8;
        }
    }
    selectors.truncate(SELECTORS_MAX);
    Ok(selectors)
}

/// Each length is the one before, changed by any number of steps: `10` up, `11` down, `0` done.
fn read_code_lengths(bits: &mut Bits, symbol_count: usize) -> Result<Vec<u8>, BlockError> {
    let mut lengths = Vec::with_capacity(symbol_count);
    let mut length = bits.take(5) as i32;
    let is_valid = |length| (1..=CODE_BITS_MAX as i32).contains(&length);
    while lengths.len() < symbol_count {
        // All the steps in one direction at once. Writers never turn round.
        let window = bits.peek();
        let ups = (window ^ 0xaaaa_aaaa_aaaa_aaaa).leading_zeros() / 2;
        let downs = window.leading_ones() / 2;
        let step_bits = 2 * (ups + downs);
        let before = length;
        length += ups as i32 - downs as i32;
        bits.offset_bits += u64::from(step_bits);
        if !is_valid(before) || !is_valid(length) {
            return Err(bits.blame("a Huffman code length is not from 1 to 20"));
        }
        if window << step_bits >> 63 == 0 {
            bits.offset_bits += 1;
            lengths.push(length as u8);
        }
    }
    Ok(lengths)
}

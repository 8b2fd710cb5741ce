//! Undoes Huffman coding, a batch of groups at a time.
//!
//! Symbols 0 and 1 are the digits of a repeat count, and any other is a move-to-front rank plus
//! one. Each group of 50 has its own choice of table.

use std::hint::{cold_path, select_unpredictable};

use fearless_simd::{Level, dispatch};

use super::BlockError;
use super::bits::Bits;
use super::header::{CODE_BITS_MAX, Header, TABLES_MAX};
use super::huffman::{Code, LOOKUP_BITS, Slot, Table};

const GROUP_SYMBOLS: usize = 50;
/// Small enough for a batch to stay in the first-level cache from stage to stage.
pub const BATCH_GROUPS: usize = 32;
pub const BATCH_SYMBOLS: usize = BATCH_GROUPS * GROUP_SYMBOLS;
/// Room for the longest group, and for reading a word at any of its bits.
const GROUP_INPUT_BYTES: usize = 144;
/// A slot is stored whole, even if it starts at the last symbol of a group.
const GROUP_ROOM: usize = GROUP_SYMBOLS + 3;

/// The window of bits is kept rotated, so that one mask makes it the byte offset of a slot. That
/// saves one of the seven cycles that each look-up would wait for the one before.
const TURN_BITS: u32 = LOOKUP_BITS + 2;

#[derive(Default)]
pub struct SymbolReader {
    tables: Vec<Table>,
    symbols: Vec<u8>,
    overflows: Vec<usize>,
}

pub struct Batch<'a> {
    pub symbols: &'a [u8],
    /// The places of symbol 256, which `symbols` holds as 255.
    pub overflows: &'a [usize],
    pub ends_block: bool,
}

impl SymbolReader {
    pub fn start(&mut self, header: &Header) {
        let mut group_counts = [0; TABLES_MAX];
        for &selector in &header.selectors {
            group_counts[usize::from(selector)] += 1;
        }
        self.tables.resize(TABLES_MAX, Table::EMPTY);
        for (index, lengths) in header.code_lengths.iter().enumerate() {
            self.tables[index].assign(lengths, group_counts[index]);
        }
        self.symbols.resize(BATCH_SYMBOLS + GROUP_ROOM, 0);
    }

    /// Reads one group for each of at most [`BATCH_GROUPS`] selectors, or up to the block's end.
    pub fn read(&mut self, bits: &mut Bits, selectors: &[u8]) -> Result<Batch<'_>, BlockError> {
        self.overflows.clear();
        let end = dispatch!(Level::new(), _ => self.read_groups(bits, selectors))?;
        Ok(Batch {
            symbols: &self.symbols[..end.unwrap_or(selectors.len() * GROUP_SYMBOLS)],
            overflows: &self.overflows,
            ends_block: end.is_some(),
        })
    }

    /// Returns the place where the block ended, if it did.
    #[inline(always)]
    fn read_groups(
        &mut self,
        bits: &mut Bits,
        selectors: &[u8],
    ) -> Result<Option<usize>, BlockError> {
        let mut padded;
        for (group, &selector) in selectors.iter().enumerate() {
            let table = &self.tables[usize::from(selector)];
            let first = group * GROUP_SYMBOLS;
            let symbols = self.symbols[first..]
                .first_chunk_mut()
                .expect("a batch has room");
            let rest = bits.rest();
            let input = if let Some(input) = rest.first_chunk() {
                input
            } else {
                padded = [0; GROUP_INPUT_BYTES];
                padded[..rest.len()].copy_from_slice(rest);
                &padded
            };
            let byte_bits = bits.offset_bits / 8 * 8;
            let (mut at_bits, mut count) = ((bits.offset_bits % 8) as usize, 0);
            loop {
                let stop = read_common(table, input, &mut at_bits, symbols, &mut count);
                bits.offset_bits = byte_bits + at_bits as u64;
                match stop {
                    Stop::GroupEnd => break,
                    Stop::BlockEnd => return Ok(Some(first + count)),
                    Stop::Overflow => self.overflows.push(first + count - 1),
                    Stop::Unassigned => {
                        return Err(bits.blame("a Huffman code is not in its table"));
                    }
                }
            }
        }
        Ok(None)
    }
}

enum Stop {
    GroupEnd,
    BlockEnd,
    Overflow,
    Unassigned,
}

/// Adds to the `count` symbols of a group, until it is full or something rare has been read.
#[inline(always)]
fn read_common(
    table: &Table,
    input: &[u8; GROUP_INPUT_BYTES],
    at_bits: &mut usize,
    symbols: &mut [u8; GROUP_ROOM],
    count: &mut usize,
) -> Stop {
    let peek = |at_bits: usize| {
        let word = input[at_bits / 8 % 128..]
            .first_chunk()
            .expect("the input has room");
        u64::from_be_bytes(*word).rotate_left(at_bits as u32 % 8 + TURN_BITS)
    };
    let mut window = peek(*at_bits);
    let mut ahead = window;
    let mut slot = Slot::EMPTY;
    while *count < GROUP_SYMBOLS {
        slot = table.slots[(ahead as usize >> 2) % (1 << LOOKUP_BITS)];
        if slot == Slot::EMPTY {
            cold_path();
            let Some(code @ Code { symbol, bits }) = table.code(window.rotate_right(TURN_BITS))
            else {
                *at_bits += CODE_BITS_MAX as usize;
                return Stop::Unassigned;
            };
            if symbol == table.end_symbol {
                *at_bits += usize::from(bits);
                return Stop::BlockEnd;
            } else if symbol == 256 {
                *at_bits += usize::from(bits);
                symbols[*count] = 255;
                *count += 1;
                return Stop::Overflow;
            }
            slot = Slot::EMPTY.then(code);
        }
        // The next look-up uses bits already at hand, so that it does not wait for the refill.
        ahead = slot.skip(window);
        window = slot.skip(peek(*at_bits));
        *at_bits += slot.bits();
        symbols[*count..][..4].copy_from_slice(&slot.symbols());
        *count += slot.count();
    }
    // The last slot may have run into the next group, whose table differs: give those bits back.
    let kept = slot.count() + GROUP_SYMBOLS - *count;
    for place in 1..3 {
        let bits = table.lengths[usize::from(slot.symbols()[place])];
        let is_surplus = (kept <= place) & (place < slot.count());
        *at_bits -= usize::from(select_unpredictable(is_surplus, bits, 0));
    }
    Stop::GroupEnd
}

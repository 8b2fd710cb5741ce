//! Reads the last column of the sorted rotations, passing each batch of symbols through every
//! stage while it is in cache.

use super::BlockError;
use super::bits::Bits;
use super::header::Header;
use super::links::Links;
use super::mtf::RecentBytes;
use super::runs::{SLACK, Tally};
use super::symbols::{BATCH_GROUPS, BATCH_SYMBOLS, Batch, SymbolReader};

#[derive(Default)]
pub struct ColumnReader {
    symbols: SymbolReader,
    /// Each run's rank, and then its byte. The first is the run that the last batch left open.
    bytes: Vec<u8>,
    /// Each run's first row.
    starts: Vec<u32>,
}

impl ColumnReader {
    /// Reads a block's symbols, through the one that ends it, into `links`.
    pub fn read(
        &mut self,
        bits: &mut Bits,
        header: &Header,
        links: &mut Links,
    ) -> Result<(), BlockError> {
        let Self {
            symbols,
            bytes,
            starts,
        } = self;
        symbols.start(header);
        bytes.resize(1 + BATCH_SYMBOLS + SLACK, 0);
        starts.resize(1 + BATCH_SYMBOLS + SLACK, 0);
        let mut recent = RecentBytes::new(&header.alphabet);
        let mut tally = Tally::default();
        // Digits before any rank repeat the front of the list. Without them this run stays empty.
        (bytes[0], starts[0]) = (header.alphabet[0], 0);
        for selectors in header.selectors.chunks(BATCH_GROUPS) {
            let batch = symbols.read(bits, selectors)?;
            if bits.is_overrun() {
                return Err(BlockError::Truncated);
            }
            let count = tally
                .split(batch.symbols, &mut bytes[1..], &mut starts[1..])
                .ok_or(BlockError::Damaged(
                    "the block is longer than 900,000 bytes",
                ))?;
            restore_overflows(&batch, &mut bytes[1..]);
            recent.resolve(&mut bytes[1..=count]);
            if batch.ends_block {
                starts[count + 1] = tally.row_count;
                links.push_runs(&bytes[..=count], &starts[..=count + 1]);
                return Ok(());
            }
            links.push_runs(&bytes[..count], &starts[..=count]);
            (bytes[0], starts[0]) = (bytes[count], starts[count]);
        }
        Err(BlockError::Damaged(
            "the block has more symbols than its selectors cover",
        ))
    }
}

/// Corrects the ranks of the symbols that did not fit a byte.
fn restore_overflows(batch: &Batch, ranks: &mut [u8]) {
    let (mut from, mut run) = (0, 0);
    for &place in batch.overflows {
        let between = batch.symbols[from..place].iter();
        run += usize::from(between.map(|&symbol| u16::from(symbol > 1)).sum::<u16>());
        ranks[run] = 255;
        from = place;
    }
}

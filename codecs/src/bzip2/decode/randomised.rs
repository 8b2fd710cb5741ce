//! Randomised blocks, which no bzip2 has written since 0.9.5, go to the `bzip2` crate.

use std::io::{self, Cursor};

use bzip2::bufread::BzDecoder;

use super::BlockError;
use super::bits::Bits;

const END_OF_STREAM: u128 = 0x1772_4538_5090;

pub type Reader = BzDecoder<Cursor<Vec<u8>>>;

/// Checks the block that runs from `bits` to `end_bits`, and returns a reader of its content.
pub fn open(mut bits: Bits, end_bits: u64, crc: u32) -> Result<Reader, BlockError> {
    // A stream of this block alone, whose checksum is therefore the block's.
    let mut stream = b"BZh9".to_vec();
    while bits.offset_bits + 8 <= end_bits {
        stream.push(bits.take(8) as u8);
    }
    let odd_bits = end_bits - bits.offset_bits;
    let odd = u128::from(bits.take(8) >> (8 - odd_bits));
    let tail = (odd << 80 | END_OF_STREAM << 32 | u128::from(crc)) << (48 - odd_bits);
    stream.extend_from_slice(&tail.to_be_bytes()[..11]);

    io::copy(&mut BzDecoder::new(&stream[..]), &mut io::sink())
        .map_err(|_| BlockError::BAD_CHECKSUM)?;
    Ok(BzDecoder::new(Cursor::new(stream)))
}

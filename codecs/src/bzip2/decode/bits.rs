//! Reading bits, most significant first.

use super::BlockError;

/// A position in the input. Bits past the end read as zero, so that hot loops need not check:
/// [`Bits::blame`] sorts out afterwards whether the input was damaged or only short.
#[derive(Clone, Copy)]
pub struct Bits<'a> {
    pub input: &'a [u8],
    pub offset_bits: u64,
}

impl<'a> Bits<'a> {
    /// The input from the byte that holds the next bit.
    #[inline(always)]
    pub fn rest(&self) -> &'a [u8] {
        let start = usize::try_from(self.offset_bits / 8).unwrap_or(usize::MAX);
        self.input.get(start..).unwrap_or_default()
    }

    /// The next 57 bits or more, at the top of a word.
    #[inline(always)]
    pub fn peek(&self) -> u64 {
        let rest = self.rest();
        let word = rest.first_chunk().copied().unwrap_or_else(|| padded(rest));
        u64::from_be_bytes(word) << (self.offset_bits % 8)
    }

    /// Reads from 1 to 32 bits.
    #[inline]
    pub fn take(&mut self, count: u32) -> u32 {
        let value = self.peek() >> (64 - count);
        self.offset_bits += u64::from(count);
        value as u32
    }

    /// Whether more bits were taken than the input has.
    pub fn is_overrun(&self) -> bool {
        self.offset_bits > self.input.len() as u64 * 8
    }

    /// The error for a fault in the bits taken so far.
    pub fn blame(&self, cause: &'static str) -> BlockError {
        if self.is_overrun() {
            BlockError::Truncated
        } else {
            BlockError::Damaged(cause)
        }
    }
}

#[cold]
fn padded(rest: &[u8]) -> [u8; 8] {
    let mut word = [0; 8];
    word[..rest.len()].copy_from_slice(rest);
    word
}

//! Finds separators in records, which are mostly too short to repay a call to `memchr`.

use std::ops::Deref;

use fearless_simd::{Level, dispatch, prelude::*, u8x32};

/// A part of a record. It knows the bytes that follow it, so a search can load a whole vector.
#[derive(Clone, Copy)]
pub(crate) struct Subject<'a> {
    onward: &'a [u8],
    length: usize,
}

impl<'a> Subject<'a> {
    /// The first `length` bytes of `onward`.
    #[inline]
    pub fn new(onward: &'a [u8], length: usize) -> Self {
        Self { onward, length }
    }

    /// Where `byte` first occurs at or after `from`.
    #[inline(always)]
    pub fn find(self, byte: u8, mut from: usize) -> Option<usize> {
        if let Some(head) = self.onward[from..].first_chunk::<32>() {
            // Choosing a wider instruction set here would cost more than it saves.
            let matches = dispatch!(Level::baseline(), simd => {
                u8x32::from_slice(simd, head).simd_eq(u8x32::splat(simd, byte)).to_bitmask()
            });
            if matches != 0 || from + head.len() >= self.length {
                return Some(from + matches.trailing_zeros() as usize)
                    .filter(|at| *at < self.length);
            }
            from += head.len();
        }
        Some(from + memchr::memchr(byte, &self[from..])?)
    }
}

impl<'a> From<&'a [u8]> for Subject<'a> {
    #[inline]
    fn from(bytes: &'a [u8]) -> Self {
        Self::new(bytes, bytes.len())
    }
}

impl Deref for Subject<'_> {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        &self.onward[..self.length]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_byte_is_found_only_within_the_subject() {
        for at in 0..80 {
            let mut bytes = [b'a'; 80];
            bytes[at] = b',';
            for (length, from) in
                (0..=80).flat_map(|length| (0..=length).map(move |from| (length, from)))
            {
                let expected = (from..length).contains(&at).then_some(at);
                assert_eq!(Subject::new(&bytes, length).find(b',', from), expected);
            }
        }
    }
}

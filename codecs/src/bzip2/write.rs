//! Joins blocks, which end on any bit, into a stream.

use bytes::Bytes;

use super::{END_MARKER, MAGIC, MARKER_BITS, add_to_stream_crc};
use crate::format::{Joiner, Part};

pub(super) struct OneStream {
    level: u32,
    crc: u32,
    /// The unfinished last byte, of which the top `open_bits` are used and the rest are zero.
    open_byte: u8,
    open_bits: u32,
}

impl OneStream {
    pub fn new(level: u32) -> Self {
        Self {
            level,
            crc: 0,
            open_byte: 0,
            open_bits: 0,
        }
    }

    /// Counts in the block that `out` ends with, and takes back its last byte if unfinished.
    pub fn adopt(&mut self, part: &Part, out: &mut Vec<u8>) {
        self.crc = add_to_stream_crc(self.crc, part.checksum);
        self.open_bits = ((u64::from(self.open_bits) + part.length_bits) % 8) as u32;
        self.open_byte = out.pop_if(|_| self.open_bits > 0).unwrap_or(0);
    }

    /// The open bits and then `length_bits` of `bytes`, padded with zeros as `bytes` is.
    fn shifted(&self, bytes: &[u8], length_bits: u64) -> Vec<u8> {
        let shift = |high, low| (u16::from_be_bytes([high, low]) >> self.open_bits) as u8;
        let mut out = Vec::with_capacity(bytes.len() + 1);
        out.push(self.open_byte | shift(0, bytes[0]));
        out.extend((bytes.iter().zip(&bytes[1..])).map(|(&high, &low)| shift(high, low)));
        out.push(shift(bytes[bytes.len() - 1], 0));
        out.truncate((u64::from(self.open_bits) + length_bits).div_ceil(8) as usize);
        out
    }
}

impl Joiner for OneStream {
    fn header(&self) -> Vec<u8> {
        [MAGIC, &[b'0' + self.level as u8]].concat()
    }

    fn add(&mut self, part: Part, compressed: Bytes) -> Bytes {
        let mut out = self.shifted(&compressed, part.length_bits);
        self.adopt(&part, &mut out);
        out.into()
    }

    fn trailer(&mut self) -> Vec<u8> {
        let trailer = [&END_MARKER.to_be_bytes()[2..], &self.crc.to_be_bytes()].concat();
        self.shifted(&trailer, MARKER_BITS + 32)
    }
}

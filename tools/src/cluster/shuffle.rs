//! Sorted map output as records for Hadoop's shuffle, in its `rawbytes` form.
//!
//! A record is a piece of up to a megabyte, so Java handles few. Its key is its share, its place
//! among what that share sends to the partition, and a suffix that makes Hadoop's `HashPartitioner`
//! choose the partition. Hadoop's order of keys is then the order that a reducer needs.
//!
//! Each share sends each partition a last record. So a reducer can tell that nothing is missing, and
//! none is without records, which would make Hadoop ignore it.

use std::io::{self, BufRead, Read, Write};

use pipemill_codecs::{BUFFER_BYTES, Bytes, Source, lz4_block};

/// Digits in base 31, enough for 32 bits.
const SUFFIX_BYTES: usize = 7;
const KEY_BYTES: usize = 8 + SUFFIX_BYTES;

/// Where other values start with the length of their piece, the last has this, and then a note.
const LAST: u32 = u32::MAX;

/// The key whose hash, as Java's `BytesWritable` has it, is `partition` itself.
fn key(share: usize, place: u32, partition: usize) -> [u8; KEY_BYTES] {
    let mut key = [0; KEY_BYTES];
    key[..4].copy_from_slice(&(share as u32).to_be_bytes());
    key[4..8].copy_from_slice(&place.to_be_bytes());
    let mix = |hash: u32, byte: &u8| hash.wrapping_mul(31).wrapping_add(*byte as i8 as u32);
    let mut lacking = (partition as u32).wrapping_sub(key.iter().fold(1, mix));
    for digit in key[8..].iter_mut().rev() {
        (*digit, lacking) = ((lacking % 31) as u8, lacking / 31);
    }
    key
}

/// Writes what one share sends.
pub struct Sender<W> {
    output: W,
    share: usize,
    /// How many records each partition has been sent.
    counts: Vec<u32>,
}

impl<W: Write> Sender<W> {
    pub fn new(output: W, share: usize, partition_count: usize) -> Self {
        Self {
            output,
            share,
            counts: vec![0; partition_count],
        }
    }

    pub fn send(&mut self, partition: usize, bytes: &[u8]) -> io::Result<()> {
        let mut packed = Vec::new();
        bytes.chunks(BUFFER_BYTES).try_for_each(|piece| {
            packed.clear();
            lz4_block::compress(piece, &mut packed);
            self.write(partition, piece.len() as u32, &packed)
        })
    }

    /// Ends every partition. The first gets `note`.
    pub fn finish(mut self, mut note: &[u8]) -> io::Result<()> {
        for partition in 0..self.counts.len() {
            self.write(partition, LAST, std::mem::take(&mut note))?;
        }
        self.output.flush()
    }

    fn write(&mut self, partition: usize, head: u32, body: &[u8]) -> io::Result<()> {
        let key = key(self.share, self.counts[partition], partition);
        self.counts[partition] += 1;
        let [key_bytes, value_bytes, head] =
            [KEY_BYTES as u32, 4 + body.len() as u32, head].map(u32::to_be_bytes);
        let parts = [&key_bytes[..], &key, &value_bytes, &head, body];
        parts.iter().try_for_each(|it| self.output.write_all(it))
    }
}

/// Reads the pieces of one partition, and fails unless they are all there, once and in order.
pub struct Receiver<R> {
    input: R,
    partition: usize,
    share_count: usize,
    /// The share and the place that are due.
    due: (usize, u32),
    /// The notes so far, end to end.
    pub notes: Vec<u8>,
}

impl<R: BufRead> Receiver<R> {
    pub fn new(input: R, partition: usize, share_count: usize) -> Self {
        Self {
            input,
            partition,
            share_count,
            due: (0, 0),
            notes: Vec::new(),
        }
    }

    fn field(&mut self) -> io::Result<Vec<u8>> {
        let (mut length, mut field) = ([0; 4], Vec::new());
        self.input.read_exact(&mut length).or(Err(self.amiss()))?;
        let length = u32::from_be_bytes(length).into();
        let is_whole = (&mut self.input).take(length).read_to_end(&mut field)? as u64 == length;
        is_whole.then_some(field).ok_or_else(|| self.amiss())
    }

    fn amiss(&self) -> io::Error {
        io::Error::other(format!(
            "Hadoop's shuffle did not bring partition {} what map task {} sent",
            self.partition, self.due.0
        ))
    }
}

impl<R: BufRead + Send> Source for Receiver<R> {
    fn pull(&mut self) -> io::Result<Option<Bytes>> {
        while let (share, place) = self.due
            && share < self.share_count
        {
            let (found, value) = (self.field()?, self.field()?);
            let is_due = found == key(share, place, self.partition);
            let parts = value.split_first_chunk().filter(|_| is_due);
            let (head, body) = parts.ok_or_else(|| self.amiss())?;
            if u32::from_be_bytes(*head) != LAST {
                let piece = lz4_block::decompress(body, u32::from_be_bytes(*head) as usize);
                self.due.1 += 1;
                return Ok(Some(piece.ok_or_else(|| self.amiss())?.into()));
            }
            self.notes.extend(body);
            self.due = (share + 1, 0);
        }
        match self.input.fill_buf()? {
            [] => Ok(None),
            _ => Err(self.amiss()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sent(share: usize, pieces: &[&str]) -> Vec<u8> {
        let mut records = Vec::new();
        let mut sender = Sender::new(&mut records, share, 1);
        for piece in pieces {
            sender.send(0, piece.as_bytes()).unwrap();
        }
        sender.finish(b"note ").unwrap();
        records
    }

    fn received(records: &[u8]) -> io::Result<Vec<u8>> {
        let (mut receiver, mut all) = (Receiver::new(records, 0, 2), Vec::new());
        pipemill_codecs::copy(&mut receiver, &mut all)?;
        Ok([all, receiver.notes].concat())
    }

    #[test]
    fn only_a_whole_partition_in_order_is_taken() {
        let (first, second) = (sent(0, &["a", "b"]), sent(1, &["c"]));
        let whole = [&first[..], &second].concat();
        assert_eq!(received(&whole).unwrap(), b"abcnote note ");
        for length in 0..whole.len() {
            assert!(received(&whole[..length]).is_err(), "{length}");
        }
        assert!(received(&[&second[..], &first].concat()).is_err());
        assert!(received(&[&whole[..], &second].concat()).is_err());
    }
}

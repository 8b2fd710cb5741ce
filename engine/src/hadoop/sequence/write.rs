//! Writes one SequenceFile.

use std::hash::{BuildHasher, RandomState};
use std::io;

use pipemill_codecs::{Bytes, Encoder, Encoding, Sink, Workers};

use super::{Header, SYNC_INTERVAL_BYTES};
use crate::hadoop::record::cursor::{write_string, write_vint};
use crate::hadoop::record::{Format, Pair};
use crate::hadoop::spec::SequenceOutput;

pub struct SequenceWriter {
    header: Header,
    codec_class: &'static str,
    encoding: Option<Encoding>,
    workers: Workers,
    block_bytes: usize,
    is_lazy: bool,
    has_started: bool,
    unmarked_bytes: u64,
    /// Key lengths, keys, value lengths and values that have not been written.
    columns: [Vec<u8>; 4],
    held_count: usize,
}

impl SequenceWriter {
    /// With `is_lazy`, no records make no header either.
    pub fn new(
        output: &SequenceOutput,
        encoding: Option<Encoding>,
        is_lazy: bool,
        workers: &Workers,
    ) -> Self {
        // A mark that could be foreseen might occur in a value, such as another SequenceFile.
        let random = || u128::from(RandomState::new().hash_one(()));
        Self {
            header: Header {
                classes: output.classes,
                codec: encoding.map(|encoding| encoding.codec),
                has_blocks: encoding.is_some() && output.block_bytes.is_some(),
                sync: (random() << 64 | random()).to_be_bytes(),
            },
            codec_class: output.codec_class,
            encoding: encoding.map(|encoding| Encoding {
                single_stream: true,
                ..encoding
            }),
            workers: workers.clone(),
            block_bytes: output.block_bytes.unwrap_or(0),
            is_lazy,
            has_started: false,
            unmarked_bytes: 0,
            columns: Default::default(),
            held_count: 0,
        }
    }

    fn start(&mut self, out: &mut Vec<u8>) {
        if !std::mem::replace(&mut self.has_started, true) {
            self.header.write(self.codec_class, out);
        }
    }

    fn compress(&mut self, column: usize) -> io::Result<()> {
        if let Some(encoding) = self.encoding {
            let column = &mut self.columns[column];
            let raw = Bytes::copy_from_slice(column);
            column.clear();
            let mut encoder = Encoder::new(encoding, &self.workers, column);
            encoder.push(raw)?;
            encoder.finish()?;
        }
        Ok(())
    }

    fn write_held(&mut self, out: &mut Vec<u8>) -> io::Result<()> {
        if self.header.has_blocks || self.unmarked_bytes >= SYNC_INTERVAL_BYTES {
            out.extend(self.header.mark());
            self.unmarked_bytes = 0;
        }
        if self.header.has_blocks {
            write_vint(self.held_count as i64, out);
            for column in 0..self.columns.len() {
                self.compress(column)?;
                write_string(&self.columns[column], out);
            }
        } else {
            self.compress(3)?;
            let ([_, key, _, value], start) = (&self.columns, out.len());
            out.extend(((key.len() + value.len()) as u32).to_be_bytes());
            out.extend((key.len() as u32).to_be_bytes());
            out.extend_from_slice(key);
            out.extend_from_slice(value);
            self.unmarked_bytes += (out.len() - start) as u64;
        }
        self.columns.iter_mut().for_each(Vec::clear);
        self.held_count = 0;
        Ok(())
    }
}

impl Format for SequenceWriter {
    fn write(&mut self, pair: Pair<'_>, out: &mut Vec<u8>) -> io::Result<()> {
        self.header.classes.check(&pair, "mapreduce.job.output")?;
        self.start(out);
        let [key_lengths, keys, value_lengths, values] = &mut self.columns;
        for (side, lengths, items) in [
            (pair.key, key_lengths, &mut *keys),
            (pair.value, value_lengths, &mut *values),
        ] {
            let start = items.len();
            side.write_stored(items);
            write_vint((items.len() - start) as i64, lengths);
        }
        self.held_count += 1;
        if !self.header.has_blocks
            || (keys.len() + values.len()).max(self.held_count) >= self.block_bytes
        {
            self.write_held(out)?;
        }
        Ok(())
    }

    fn finish(&mut self, out: &mut Vec<u8>) -> io::Result<()> {
        if !self.is_lazy {
            self.start(out);
        }
        if self.held_count > 0 {
            self.write_held(out)?;
        }
        Ok(())
    }
}

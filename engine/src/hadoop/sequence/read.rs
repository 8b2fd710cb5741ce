//! The records of one split: those after each mark that starts in it, up to the next mark. The
//! first split also has those before any mark.

use std::ops::Range;

use memchr::memmem;
use pipemill_codecs::{Bytes, Codec, DecodeOptions, Decoder, Source, Workers};

use super::{Header, SYNC_ESCAPE};
use crate::hadoop::record::{Cursor, Fault, Pair, Parse, Parsed, RECORD_BYTES_LIMIT, Value};

/// Parses what follows the header.
pub struct SequenceParser {
    header: Header,
    mark: Vec<u8>,
    workers: Workers,
    end_offset: u64,
    /// Whether the split's first mark is still to be found.
    is_seeking: bool,
    block: Block,
    /// A value that was compressed on its own.
    value: Vec<u8>,
    /// The key and value as text, where they are wanted so.
    shown: Option<[Vec<u8>; 2]>,
}

/// A decompressed block: key lengths, keys, value lengths and values, and how far each is read.
#[derive(Default)]
struct Block {
    columns: [(Vec<u8>, usize); 4],
    unread_count: usize,
}

impl SequenceParser {
    /// With `as_text`, keys and values become `Text`.
    pub fn new(header: Header, split: Range<u64>, as_text: bool, workers: &Workers) -> Self {
        Self {
            mark: header.mark(),
            header,
            workers: workers.clone(),
            end_offset: split.end,
            is_seeking: split.start > 0,
            block: Block::default(),
            value: Vec::new(),
            shown: as_text.then(Default::default),
        }
    }

    fn seek(&mut self, input: &mut Cursor<'_>) -> Result<Parsed<'static>, Fault> {
        let passed_bytes = match memmem::find(input.rest, &self.mark) {
            Some(at) => {
                self.is_seeking = false;
                at
            }
            None if input.is_last || input.offset >= self.end_offset => return Ok(Parsed::Done),
            None if input.rest.len() <= self.mark.len() => return Err(Fault::Incomplete),
            None => input.rest.len() - self.mark.len(),
        };
        input.take(passed_bytes).map(|_| Parsed::Skipped)
    }

    /// The mark is checked even where it is the next split's, which would pass over a damaged one.
    fn pass_mark(&mut self, input: &mut Cursor<'_>) -> Result<Parsed<'static>, Fault> {
        let is_ours = input.offset < self.end_offset;
        if input.take(self.mark.len())? != self.mark {
            return Fault::invalid("a sync mark is damaged");
        }
        if is_ours && self.header.has_blocks {
            let count = input.vint_length()?;
            let stored = [
                input.string()?,
                input.string()?,
                input.string()?,
                input.string()?,
            ];
            for (stored, (column, read_bytes)) in stored.into_iter().zip(&mut self.block.columns) {
                decompress(self.header.codec, stored, &self.workers, column)?;
                *read_bytes = 0;
            }
            self.block.unread_count = count;
        }
        Ok(if is_ours {
            Parsed::Skipped
        } else {
            Parsed::Done
        })
    }
}

impl Parse for SequenceParser {
    fn next<'a>(&'a mut self, input: &mut Cursor<'a>) -> Result<Parsed<'a>, Fault> {
        if self.is_seeking {
            return self.seek(input);
        }
        let (key, value) = if self.block.unread_count > 0 {
            self.block.next().map_err(|fault| fault.within("a block"))?
        } else if self.header.has_blocks || input.rest.starts_with(&SYNC_ESCAPE) {
            return self.pass_mark(input);
        } else {
            let (record_bytes, key_bytes) = (input.length()?, input.length()?);
            let Some((key, value)) = input.take(record_bytes)?.split_at_checked(key_bytes) else {
                return Fault::invalid("a key is longer than its record");
            };
            decompress(self.header.codec, value, &self.workers, &mut self.value)?;
            (key, &self.value[..])
        };
        let key = Value::from_stored(self.header.classes.key, key)?;
        let value = Value::from_stored(self.header.classes.value, value)?;
        Ok(Parsed::Pair(match &mut self.shown {
            Some([key_text, value_text]) => {
                Pair::new(as_text(key, key_text), as_text(value, value_text))
            }
            None => Pair::new(key, value),
        }))
    }
}

impl Block {
    fn next(&mut self) -> Result<(&[u8], &[u8]), Fault> {
        fn item<'a>(
            lengths: &mut (Vec<u8>, usize),
            items: &'a mut (Vec<u8>, usize),
        ) -> Result<&'a [u8], Fault> {
            let mut input = Cursor::whole(&lengths.0[lengths.1..]);
            let item = Cursor::whole(&items.0[items.1..]).take(input.vint_length()?)?;
            lengths.1 += input.offset as usize;
            items.1 += item.len();
            Ok(item)
        }
        let [key_lengths, keys, value_lengths, values] = &mut self.columns;
        self.unread_count -= 1;
        if self.unread_count == 0 {
            let mut last_length = Cursor::whole(&key_lengths.0[key_lengths.1..]);
            last_length.vint()?;
            if !last_length.rest.is_empty() {
                return Fault::invalid("a block holds more records than it says");
            }
        }
        Ok((item(key_lengths, keys)?, item(value_lengths, values)?))
    }
}

fn as_text<'a>(value: Value<'_>, text: &'a mut Vec<u8>) -> Value<'a> {
    text.clear();
    value.write_shown(text);
    Value::Text(text)
}

fn decompress(
    codec: Option<Codec>,
    stored: &[u8],
    workers: &Workers,
    out: &mut Vec<u8>,
) -> Result<(), Fault> {
    out.clear();
    let Some(codec) = codec.filter(|_| !stored.is_empty()) else {
        out.extend_from_slice(stored);
        return Ok(());
    };
    let options = DecodeOptions {
        salvage: false,
        memory_bytes_max: Some(RECORD_BYTES_LIMIT as u64),
    };
    let mut decoder = Decoder::new(codec, options, workers, Bytes::copy_from_slice(stored));
    while let Some(piece) = decoder
        .pull()
        .map_err(|error| Fault::Invalid(error.to_string()))?
    {
        if out.len() + piece.len() >= RECORD_BYTES_LIMIT {
            return Fault::invalid(format!(
                "a value or block is longer than {} MiB",
                RECORD_BYTES_LIMIT >> 20
            ));
        }
        out.extend_from_slice(&piece);
    }
    Ok(())
}

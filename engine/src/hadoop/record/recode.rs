//! Joins a parser to a format, as a source or as a sink.

use std::io;
use std::path::{Path, PathBuf};

use pipemill_codecs::{BUFFER_BYTES, Buffer, Bytes, Sink, Source};

use super::{Cursor, Fault, Format, Parse, Parsed, RECORD_BYTES_LIMIT};
use crate::control::Counter;
use crate::error::Error;

/// Output is passed on while its buffer still has room for any ordinary record.
const FULL_BYTES: usize = BUFFER_BYTES - BUFFER_BYTES / 16;

/// The records of one stream, as its pieces arrive.
pub struct Records<'a> {
    parser: Box<dyn Parse + 'a>,
    /// What the stream is called in errors.
    origin: PathBuf,
    record_count: &'a Counter,
    bytes: Vec<u8>,
    parsed_bytes: usize,
    /// Where the unparsed bytes start in the stream.
    offset: u64,
    /// An incomplete record is tried again only once it has doubled, which keeps the time linear.
    awaited_bytes: usize,
    has_ended: bool,
}

#[derive(PartialEq)]
enum Pause {
    OutputFull,
    InputNeeded,
    Done,
}

impl<'a> Records<'a> {
    /// The first piece will come from `offset` of `origin`.
    pub fn new(
        parser: Box<dyn Parse + 'a>,
        origin: &Path,
        offset: u64,
        record_count: &'a Counter,
    ) -> Self {
        Self {
            parser,
            origin: origin.to_owned(),
            record_count,
            bytes: Vec::new(),
            parsed_bytes: 0,
            offset,
            awaited_bytes: 0,
            has_ended: false,
        }
    }

    /// `None` ends the stream.
    fn add(&mut self, piece: Option<Bytes>) {
        self.bytes.drain(..std::mem::take(&mut self.parsed_bytes));
        self.has_ended = piece.is_none();
        self.bytes.extend_from_slice(&piece.unwrap_or_default());
    }

    fn convert(&mut self, format: &mut dyn Format, out: &mut Vec<u8>) -> io::Result<Pause> {
        if self.bytes.len() - self.parsed_bytes < self.awaited_bytes && !self.has_ended {
            return Ok(Pause::InputNeeded);
        }
        self.awaited_bytes = 0;
        let mut record_count = 0;
        let pause = loop {
            if out.len() >= FULL_BYTES {
                break Ok(Pause::OutputFull);
            }
            let rest = &self.bytes[self.parsed_bytes..];
            let mut input = Cursor {
                rest,
                offset: self.offset,
                is_last: self.has_ended,
            };
            match self.parser.next(&mut input) {
                Ok(Parsed::Pair(pair)) => {
                    record_count += 1;
                    format.write(pair, out)?;
                }
                Ok(Parsed::Skipped) => {}
                Ok(Parsed::Done) => break Ok(Pause::Done),
                Err(fault) => break self.judge(fault),
            }
            self.parsed_bytes += rest.len() - input.rest.len();
            self.offset = input.offset;
        };
        self.record_count.add(record_count);
        pause
    }

    fn judge(&mut self, fault: Fault) -> io::Result<Pause> {
        let unparsed_bytes = self.bytes.len() - self.parsed_bytes;
        let cause = match fault {
            Fault::Invalid(cause) => cause,
            Fault::Incomplete if self.has_ended && unparsed_bytes == 0 => return Ok(Pause::Done),
            Fault::Incomplete if self.has_ended => "the data ends inside a record".into(),
            Fault::Incomplete if unparsed_bytes >= RECORD_BYTES_LIMIT => {
                format!("a record is longer than {} MiB", RECORD_BYTES_LIMIT >> 20)
            }
            Fault::Incomplete => {
                self.awaited_bytes = (2 * unparsed_bytes).min(RECORD_BYTES_LIMIT);
                return Ok(Pause::InputNeeded);
            }
        };
        Err(Error::input(&self.origin, format!("{cause}, at byte {}", self.offset)).into())
    }
}

/// Gives `format` the records of `bytes`, which come from `offset` of `origin`.
pub fn recode_all(
    parser: Box<dyn Parse>,
    origin: &Path,
    offset: u64,
    bytes: &[u8],
    format: &mut dyn Format,
) -> io::Result<()> {
    let (record_count, mut out) = (Counter::default(), Vec::new());
    let mut records = Records::new(parser, origin, offset, &record_count);
    (records.bytes, records.has_ended) = (bytes.to_vec(), true);
    while records.convert(format, &mut out)? == Pause::OutputFull {
        out.clear();
    }
    Ok(())
}

/// A stream, with what parses it.
pub type RecordStream<'a> = (Box<dyn Source + 'a>, Records<'a>);

/// The records of several streams, opened as they are reached, in one format.
pub struct Recoded<'a, I> {
    streams: I,
    current: Option<RecordStream<'a>>,
    /// `None` once it has been finished.
    format: Option<Box<dyn Format + 'a>>,
}

impl<'a, I> Recoded<'a, I> {
    pub fn new(streams: I, format: Box<dyn Format + 'a>) -> Self {
        Self {
            streams,
            current: None,
            format: Some(format),
        }
    }
}

impl<'a, I: Iterator<Item = Result<RecordStream<'a>, Error>> + Send> Source for Recoded<'a, I> {
    fn pull(&mut self) -> io::Result<Option<Bytes>> {
        let mut out = Buffer::new();
        while let Some(format) = &mut self.format {
            let Some((source, records)) = &mut self.current else {
                self.current = self.streams.next().transpose()?;
                if self.current.is_none() {
                    format.finish(&mut out)?;
                    self.format = None;
                }
                continue;
            };
            match records.convert(format.as_mut(), &mut out)? {
                Pause::OutputFull => break,
                Pause::InputNeeded => records.add(source.pull()?),
                Pause::Done => self.current = None,
            }
        }
        out.freeze().pull()
    }
}

/// Parses what it is given, and passes the records on in another format.
pub struct Recoder<'a, S> {
    records: Records<'a>,
    format: Box<dyn Format + 'a>,
    out: Buffer,
    sink: S,
}

impl<'a, S: Sink> Recoder<'a, S> {
    pub fn new(records: Records<'a>, format: Box<dyn Format + 'a>, sink: S) -> Self {
        Self {
            records,
            format,
            out: Buffer::new(),
            sink,
        }
    }

    fn add(&mut self, piece: Option<Bytes>) -> io::Result<()> {
        self.records.add(piece);
        while self.records.convert(self.format.as_mut(), &mut self.out)? == Pause::OutputFull {
            self.flush()?;
        }
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.sink.push(std::mem::take(&mut self.out).freeze())
    }
}

impl<S: Sink> Sink for Recoder<'_, S> {
    fn push(&mut self, piece: Bytes) -> io::Result<()> {
        self.add(Some(piece))
    }

    fn finish(&mut self) -> io::Result<()> {
        self.add(None)?;
        self.format.finish(&mut self.out)?;
        self.flush()?;
        self.sink.finish()
    }
}

//! One file's part of the sample.

use std::io;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Instant;

use pipemill_codecs::{Bytes, Codec, DecodeOptions, Decoder, Source, Workers};
use pipemill_engine::{Cancel, Counter, Error, Input, Result};

use super::sample::{PATIENCE, PIECE_BYTES, length};

/// What one file gave, and what its ranges would hold and take if they were like that.
pub struct Taken {
    pub pieces: Vec<Bytes>,
    pub stored_bytes: f64,
    pub content_bytes: f64,
    pub decode_seconds: f64,
}

impl Taken {
    pub fn from(
        input: &Input,
        ranges: &[Range<u64>],
        wanted: usize,
        workers: &Workers,
    ) -> Result<Self> {
        let file = input.open_file()?;
        let size_bytes = file.size_bytes();
        let open = |range| file.range(range).into_plain_source(&Cancel::default());
        let read = |range: Range<u64>| {
            let (mut source, mut bytes) = (open(range), Vec::new());
            while let Some(piece) = source.pull()? {
                bytes.extend_from_slice(&piece);
            }
            Ok(Bytes::from(bytes))
        };
        let stored_bytes = length(ranges) as f64;
        let head = || read(0..Codec::DETECT_BYTES as u64);
        if let Some(codec) = input.decoding.codec(&input.path, head)? {
            let path = input.path.clone();
            let damaged = |source| Error::Damaged { path, source };
            return Self::decoded(open(0..size_bytes), codec, stored_bytes, wanted, workers)
                .map_err(|error| error.downcast().unwrap_or_else(damaged));
        }
        let mut pieces = Vec::new();
        for adjoining in ranges.chunk_by(|a, b| a.end == b.start) {
            let start = adjoining[0].start;
            let share = (wanted as f64 / stored_bytes).min(1.0);
            let end = start + (length(adjoining) as f64 * share).ceil() as u64;
            pieces.extend(cut(read(start..end)?, start == 0, end == size_bytes));
        }
        Ok(Self {
            pieces,
            stored_bytes,
            content_bytes: stored_bytes,
            decode_seconds: 0.0,
        })
    }

    /// The decoder reads ahead, so once enough has come it is starved and drained, to learn how
    /// much content the bytes that it took hold.
    fn decoded(
        stored: Box<dyn Source>,
        codec: Codec,
        stored_bytes: f64,
        wanted: usize,
        workers: &Workers,
    ) -> io::Result<Self> {
        let (has_enough, taken) = (AtomicBool::new(false), Counter::default());
        let source = Tap(stored, Bytes::new(), &has_enough, &taken);
        let mut decoder = Decoder::new(codec, DecodeOptions::default(), workers, source);
        let (started, mut kept, mut decoded_bytes) = (Instant::now(), Vec::new(), 0);
        while started.elapsed() < PATIENCE || kept.is_empty() {
            let piece = match decoder.pull() {
                Ok(Some(piece)) => piece,
                Err(error) if !has_enough.load(Relaxed) => return Err(error),
                _ => break,
            };
            decoded_bytes += piece.len();
            kept.extend(&piece[..piece.len().min(wanted - kept.len())]);
            has_enough.store(kept.len() == wanted, Relaxed);
        }
        let scale = stored_bytes / taken.get() as f64;
        let is_whole = kept.len() < wanted;
        Ok(Self {
            pieces: cut(kept.into(), true, is_whole),
            stored_bytes,
            content_bytes: decoded_bytes as f64 * scale,
            decode_seconds: started.elapsed().as_secs_f64() * scale,
        })
    }
}

/// A file that gives a little at a time, can be turned off, and counts what it has given.
struct Tap<'a>(Box<dyn Source>, Bytes, &'a AtomicBool, &'a Counter);

impl Source for Tap<'_> {
    fn pull(&mut self) -> io::Result<Option<Bytes>> {
        let Self(file, held, is_off, given) = self;
        if is_off.load(Relaxed) {
            return Ok(None);
        }
        if held.is_empty() {
            *held = file.pull()?.unwrap_or_default();
        }
        let mut piece = held.split_to(held.len().min(64 << 10));
        given.add(piece.len() as u64);
        piece.pull()
    }
}

/// Cuts `text` into pieces at line ends, less any part of a line that it begins or ends with.
fn cut(mut text: Bytes, starts_line: bool, ends_line: bool) -> Vec<Bytes> {
    let last_end = |text: &[u8]| memchr::memrchr(b'\n', text).map_or(text.len(), |at| at + 1);
    if !ends_line {
        text.truncate(last_end(&text));
    }
    if !starts_line {
        text = text.slice(memchr::memchr(b'\n', &text).map_or(0, |at| at + 1)..);
    }
    let mut pieces = Vec::new();
    while text.len() > PIECE_BYTES {
        pieces.push(text.split_to(last_end(&text[..PIECE_BYTES])));
    }
    pieces.extend((!text.is_empty()).then_some(text));
    pieces
}

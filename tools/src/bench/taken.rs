//! One file's part of the sample.

use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Instant;

use pipemill_codecs::{Bytes, Codec, DecodeOptions, Decoder, Source, Workers};
use pipemill_engine::{Counter, Error, Input, Result};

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
        let unreadable = |source| Error::Io {
            action: "read",
            path: input.path.clone(),
            source,
        };
        let file = File::open(&input.path).map_err(unreadable)?;
        let size_bytes = input.size_bytes().unwrap_or(0);
        let read = |range: Range<u64>| {
            let mut bytes = vec![0; (range.end.min(size_bytes) - range.start) as usize];
            (file.read_exact_at(&mut bytes, range.start)).map_err(unreadable)?;
            Ok(Bytes::from(bytes))
        };
        let stored_bytes = length(ranges) as f64;
        let head = || read(0..Codec::DETECT_BYTES as u64);
        if let Some(codec) = input.decoding.codec(&input.path, head)? {
            let path = input.path.clone();
            return Self::decoded(&file, codec, stored_bytes, wanted, workers)
                .map_err(|source| Error::Damaged { path, source });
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
        file: &File,
        codec: Codec,
        stored_bytes: f64,
        wanted: usize,
        workers: &Workers,
    ) -> io::Result<Self> {
        let (has_enough, taken) = (AtomicBool::new(false), Counter::default());
        let source = Tap(file, &has_enough, &taken);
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

/// A file that can be turned off, and counts what it has given.
struct Tap<'a>(&'a File, &'a AtomicBool, &'a Counter);

impl Source for Tap<'_> {
    fn pull(&mut self) -> io::Result<Option<Bytes>> {
        let (Self(file, is_off, given), mut piece) = (self, Vec::new());
        if !is_off.load(Relaxed) {
            given.add(file.take(64 << 10).read_to_end(&mut piece)? as u64);
        }
        Bytes::from(piece).pull()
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

//! Speed and ratio of each codec at its useful levels.
//!
//! Each worker codes whole pieces by itself, so a slow level still uses every core in the short
//! time that it has. It then sees only a few pieces. Its ratio on those is scaled by how typical
//! they are, as told by a quick codec that sees them all.

use std::time::Duration;

use pipemill_codecs::{
    Bytes, Codec, DecodeOptions, Decoder, Encoder, Encoding, Sink, Source, Workers,
};
use pipemill_engine::{Error, Resources, Result};
use serde::Serialize;

use super::Bench;
use super::sample::Sample;
use super::stages::on_threads;

const LEVELS: [(Codec, &[u32]); 5] = [
    (Codec::Bzip2, &[1, 9]),
    (Codec::Zstd, &[1, 3, 9, 19]),
    (Codec::Gzip, &[1, 6, 9]),
    (Codec::Xz, &[1, 6]),
    (Codec::Lz4, &[1, 9]),
];

const TIME_PER_LEVEL: Duration = Duration::from_millis(350);

#[derive(Serialize)]
pub struct CodecRate {
    pub codec: &'static str,
    pub level: u32,
    pub is_default_level: bool,
    pub compress_bytes_per_second: f64,
    pub decompress_bytes_per_second: f64,
    pub ratio: f64,
    pub projected_seconds: f64,
    pub projected_bytes: u64,
}

pub fn measure(bench: &Bench, sample: &Sample) -> Result<Vec<CodecRate>> {
    let (jobs, memory_bytes) = (bench.resources.jobs(), bench.resources.memory_bytes());
    let pieces = &sample.pieces;
    let (_, yardstick) = compress(Encoding::new(Codec::Zstd), pieces, jobs, Duration::MAX)?;
    let yardstick: Vec<usize> = yardstick.iter().map(Bytes::len).collect();
    let yardstick_bytes = |count: usize| yardstick[..count].iter().sum::<usize>() as f64;

    let mut rates = Vec::new();
    for (codec, level) in LEVELS
        .iter()
        .flat_map(|(codec, all)| all.iter().map(|it| (*codec, *it)))
    {
        bench.announce(&format!("{codec} -{level}"));
        let encoding = Encoding {
            level,
            ..Encoding::new(codec)
        };
        if !Resources::affords(memory_bytes, encoding.lane_bytes()) {
            (bench.console).note(format_args!(
                "{codec} -{level} needs more --memory, and is left out"
            ));
            continue;
        }
        let lanes = ((memory_bytes / encoding.lane_bytes()) as usize).clamp(1, jobs);
        let (rate, archives) = compress(encoding, pieces, lanes, TIME_PER_LEVEL)?;
        let restore = |workers: &mut Workers, index: usize| {
            check(codec, archives[index].clone(), &pieces[index], workers)?;
            Ok((pieces[index].len(), ()))
        };
        let (restore_rate, _) =
            on_threads(lanes, archives.len(), Duration::MAX, one_lane, restore)?;
        let seen_share = yardstick_bytes(archives.len()) / yardstick_bytes(pieces.len());
        let archive_bytes = archives.iter().map(Bytes::len).sum::<usize>() as f64 / seen_share;
        let ratio = sample.bytes() as f64 / archive_bytes;
        rates.push(CodecRate {
            codec: codec.name(),
            level,
            is_default_level: level == codec.default_level(),
            compress_bytes_per_second: rate,
            decompress_bytes_per_second: restore_rate,
            ratio,
            projected_seconds: sample.content_bytes as f64 / rate,
            projected_bytes: (sample.content_bytes as f64 / ratio).round() as u64,
        });
    }
    Ok(rates)
}

fn one_lane() -> Workers {
    Workers::new(1)
}

fn compress(
    encoding: Encoding,
    pieces: &[Bytes],
    lanes: usize,
    patience: Duration,
) -> Result<(f64, Vec<Bytes>)> {
    on_threads(lanes, pieces.len(), patience, one_lane, |workers, index| {
        let mut encoder = Encoder::new(encoding, workers, Vec::new());
        encoder.push(pieces[index].clone())?;
        encoder.finish()?;
        Ok((pieces[index].len(), encoder.into_inner().into()))
    })
}

/// A timing counts only with the right answer.
pub fn check(codec: Codec, archive: Bytes, mut original: &[u8], workers: &Workers) -> Result<()> {
    let wrong = || Error::Invalid(format!("a {codec} archive did not decode to the sample"));
    let mut decoder = Decoder::new(codec, DecodeOptions::default(), workers, archive);
    while let Some(piece) = decoder.pull()? {
        original = original.strip_prefix(&piece[..]).ok_or_else(wrong)?;
    }
    original.is_empty().then_some(()).ok_or_else(wrong)
}

//! The list of codecs, and the choice of one.

use std::fmt;
use std::ops::RangeInclusive;

use crate::format::Format;
use crate::formats::{deflate, hadoop, lz4, xz, zstd};
use crate::workers::IN_FLIGHT_PER_LANE;

/// A compressed format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Codec {
    /// bzip2.
    Bzip2,
    /// Zstandard.
    Zstd,
    /// gzip.
    Gzip,
    /// xz.
    Xz,
    /// The standard LZ4 frame format.
    Lz4,
    /// A zlib stream, which Hadoop names `.deflate`.
    Deflate,
    /// Snappy in Hadoop's block framing, which has no checksum.
    HadoopSnappy,
    /// LZ4 in Hadoop's block framing, which has no checksum.
    HadoopLz4,
}

impl Codec {
    /// Every codec.
    pub const ALL: [Codec; 8] = [
        Self::Bzip2,
        Self::Zstd,
        Self::Gzip,
        Self::Xz,
        Self::Lz4,
        Self::Deflate,
        Self::HadoopSnappy,
        Self::HadoopLz4,
    ];

    /// How many leading bytes [`Codec::detect`] looks at.
    pub const DETECT_BYTES: usize = 32;

    pub(crate) fn format(self) -> &'static dyn Format {
        match self {
            Self::Bzip2 => &crate::bzip2::Bzip2,
            Self::Zstd => &zstd::Zstd,
            Self::Gzip => &deflate::Deflate::Gzip,
            Self::Xz => &xz::Xz,
            Self::Lz4 => &lz4::Lz4,
            Self::Deflate => &deflate::Deflate::Zlib,
            Self::HadoopSnappy => &hadoop::Hadoop::Snappy,
            Self::HadoopLz4 => &hadoop::Hadoop::Lz4,
        }
    }

    /// The name that users know it by, such as `bzip2`.
    pub fn name(self) -> &'static str {
        self.format().facts().name
    }

    /// The suffix of its files, without the dot.
    pub fn suffix(self) -> &'static str {
        self.format().facts().suffix
    }

    /// The codec that a suffix names, in any case and without the dot. `lz4` is [`Codec::Lz4`].
    pub fn from_suffix(suffix: &[u8]) -> Option<Codec> {
        let is_named = |codec: &Codec| suffix.eq_ignore_ascii_case(codec.suffix().as_bytes());
        Self::ALL.into_iter().find(is_named)
    }

    /// The codec of a stream that starts with `head`, which holds [`Codec::DETECT_BYTES`] unless
    /// the stream is shorter. A signature with one flipped bit counts, so that a damaged archive
    /// fails to decode instead of passing for plain data.
    ///
    /// [`Codec::Deflate`] and Hadoop's framing have no signature, and are never detected.
    pub fn detect(head: &[u8]) -> Option<Codec> {
        let head = &head[..head.len().min(Self::DETECT_BYTES)];
        // bzip2's signature is all letters, and others are a bit away from being so.
        if (head.iter()).all(|byte| byte.is_ascii_graphic() || byte.is_ascii_whitespace()) {
            return None;
        }
        Self::ALL.into_iter().find(|codec| {
            let format = codec.format();
            format.has_signature() && format.is_nearly_start(head)
        })
    }

    /// The compression levels, from fastest to smallest.
    pub fn levels(self) -> RangeInclusive<u32> {
        1..=self.format().facts().level_max
    }

    /// The level that the format's own tool uses.
    pub fn default_level(self) -> u32 {
        self.format().facts().default_level
    }

    /// The memory that decoding needs for each lane, apart from the window of a file that has to
    /// be decoded serially.
    pub fn decode_lane_bytes(self) -> u64 {
        self.format().facts().decode_lane_bytes as u64
    }
}

impl fmt::Display for Codec {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(self.name())
    }
}

/// How to compress. These settings and the input alone decide the output's bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Encoding {
    /// The format.
    pub codec: Codec,
    /// One of [`Codec::levels`]; any other counts as the nearest.
    pub level: u32,
    /// Write one stream, frame or member in all, instead of one for each block.
    pub single_stream: bool,
}

impl Encoding {
    /// The default level, and independent blocks.
    pub fn new(codec: Codec) -> Self {
        Self {
            codec,
            level: codec.default_level(),
            single_stream: false,
        }
    }

    /// The peak memory for each lane, with its scratch space and the blocks in flight.
    pub fn lane_bytes(&self) -> u64 {
        let (format, level) = (self.codec.format(), self.valid_level());
        // Each task holds its input or its result. Besides them there is the block being filled,
        // and the lane's joined input.
        let block_count = IN_FLIGHT_PER_LANE + 1 + usize::from(!format.accepts_pieces());
        let own_bytes = format.output_bytes(level) + format.context_bytes(level);
        (block_count * format.block_bytes(level) + own_bytes) as u64
    }

    pub(crate) fn valid_level(&self) -> u32 {
        let levels = self.codec.levels();
        self.level.clamp(*levels.start(), *levels.end())
    }
}

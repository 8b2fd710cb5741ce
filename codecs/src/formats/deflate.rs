//! gzip (RFC 1952) and zlib (RFC 1950): two wrappers round deflate.
//!
//! libdeflate handles whole members. It can neither leave a stream open nor decode in steps, so
//! zlib-rs writes the parts of a single stream and reads members of unknown size.

use std::io;

use bytes::Bytes;
use zlib_rs::{DeflateFlush, Inflate, InflateError, InflateFlush, Status, adler32, crc32};

use super::libdeflate::{Compressor, Decompressor};
use crate::decoder::frames::{Frame, FrameReader, Framing, Whole};
use crate::decoder::streamed::Inflater;
use crate::decoder::{Failure, Input, Reader};
use crate::format::{Block, Facts, Format, Joiner, Part};
use crate::{DecodeCause, DecodeOptions, Scratch, Workers};

/// Blocks of 4 MiB save only 0.5%, and leave cores idle on files of a few MiB.
const BLOCK_BYTES: usize = 1 << 20;
const WHOLE_BYTES_MAX: u64 = 2 << 20;
const WINDOW_BITS: u8 = 15;

/// No name, no time and an unknown system, so that equal input gives equal output.
const GZIP_HEADER: [u8; 10] = [0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 0xff];
const HAS_EXTRA: u8 = 4;
/// The length of the extra field and the head of its one subfield, `PM`, whose four bytes are the
/// length of the whole member.
const SIZE_FIELD: [u8; 6] = [8, 0, b'P', b'M', 4, 0];
/// BGZF's counterpart, whose two bytes are the length less one.
const BGZF_SIZE_FIELD: [u8; 6] = [6, 0, b'B', b'C', 2, 0];
const SIZED_HEADER_BYTES: usize = 20;
const EMPTY_FINAL_BLOCK: [u8; 2] = [3, 0];

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Deflate {
    Gzip,
    Zlib,
}

impl Deflate {
    fn header(self) -> &'static [u8] {
        match self {
            Self::Gzip => &GZIP_HEADER,
            Self::Zlib => &[0x78, 0x9c],
        }
    }

    fn checksum(self, raw: &[u8]) -> u32 {
        match self {
            Self::Gzip => crc32::crc32(0, raw),
            Self::Zlib => adler32::adler32(1, raw),
        }
    }

    fn write_trailer(self, checksum: u32, raw_bytes: u64, out: &mut Vec<u8>) {
        match self {
            Self::Gzip => out.extend([checksum, raw_bytes as u32].map(u32::to_le_bytes).concat()),
            Self::Zlib => out.extend(checksum.to_be_bytes()),
        }
    }
}

/// libdeflate's level 6 stops at shorter matches than gzip's, which can make a block that shrinks by
/// more than this a third larger. Level 7 does not, but takes half as long again on other logs.
const REPETITIVE_RATIO: usize = 24;

/// The lane's compressors, by level.
#[derive(Default)]
struct Context([Option<Compressor>; 10]);

/// Appends a complete raw deflate stream.
fn compress(raw: &[u8], level: u32, scratch: &mut Scratch, out: &mut Vec<u8>) {
    let start = out.len();
    let compressor = &mut scratch.get::<Context>().0[level as usize];
    compressor
        .get_or_insert_with(|| Compressor::new(level))
        .compress(raw, out);
    if level == 6 && (out.len() - start) * REPETITIVE_RATIO < raw.len() {
        out.truncate(start);
        compress(raw, 7, scratch, out);
    }
}

impl Format for Deflate {
    fn facts(&self) -> Facts {
        let (name, suffix, magic) = match self {
            Self::Gzip => ("gzip", "gz", &GZIP_HEADER[..3]),
            Self::Zlib => ("deflate", "deflate", &self.header()[..1]),
        };
        Facts {
            name,
            suffix,
            level_max: 9,
            default_level: 6,
            magic,
            decode_lane_bytes: 5 * WHOLE_BYTES_MAX as usize,
        }
    }

    fn is_start(&self, head: &[u8]) -> bool {
        match (self, head) {
            (Self::Gzip, &[0x1f, 0x8b, 8, flags, ..]) => flags < 0x20,
            (Self::Zlib, &[method, flags, ..]) => {
                method & 0x8f == 8 && u16::from_be_bytes([method, flags]).is_multiple_of(31)
            }
            _ => false,
        }
    }

    fn block_bytes(&self, _level: u32) -> usize {
        BLOCK_BYTES
    }

    fn context_bytes(&self, _level: u32) -> usize {
        2 << 20
    }

    fn write_frame(&self, block: Block, out: &mut Vec<u8>) -> io::Result<()> {
        let start = out.len();
        out.extend(self.header());
        if *self == Self::Gzip {
            out[start + 3] = HAS_EXTRA;
            out.extend(SIZE_FIELD);
            out.extend([0; 4]);
        }
        let raw = block.raw();
        compress(raw, block.level, block.scratch, out);
        self.write_trailer(self.checksum(raw), raw.len() as u64, out);
        if *self == Self::Gzip {
            let member = &mut out[start..];
            let length = (member.len() as u32).to_le_bytes();
            member[SIZED_HEADER_BYTES - 4..SIZED_HEADER_BYTES].copy_from_slice(&length);
        }
        Ok(())
    }

    fn write_part(&self, block: Block, out: &mut Vec<u8>) -> io::Result<Part> {
        let start = out.len();
        out.resize(start + zlib_rs::compress_bound(block.raw().len()) + 16, 0);
        // A fresh state, because what an earlier block left in the window can sway the matches.
        let mut stream = zlib_rs::Deflate::new(block.level as i32, false, WINDOW_BITS);
        (stream.compress(block.raw(), &mut out[start..], DeflateFlush::SyncFlush))
            .map_err(|error| io::Error::other(error.as_str()))?;
        let end = start + stream.total_out() as usize;
        assert!(end < out.len(), "the bound is enough");
        out.truncate(end);
        Ok(Part {
            raw_bytes: block.raw().len() as u64,
            checksum: self.checksum(block.raw()),
            ..Part::default()
        })
    }

    fn joiner(&self, _level: u32, single_stream: bool) -> Option<Box<dyn Joiner>> {
        (single_stream || *self == Self::Zlib).then(|| {
            Box::new(OneStream {
                wrapper: *self,
                checksum: self.checksum(&[]),
                raw_bytes: 0,
            }) as _
        })
    }

    fn reader(&self, _options: &DecodeOptions, workers: &Workers) -> Box<dyn Reader> {
        let format = match self {
            Self::Gzip => &Self::Gzip,
            Self::Zlib => &Self::Zlib,
        };
        FrameReader::boxed(format, *self, workers)
    }
}

struct OneStream {
    wrapper: Deflate,
    checksum: u32,
    raw_bytes: u64,
}

impl Joiner for OneStream {
    fn header(&self) -> Vec<u8> {
        self.wrapper.header().to_vec()
    }

    fn add(&mut self, part: Part, compressed: Bytes) -> Bytes {
        let combine = match self.wrapper {
            Deflate::Gzip => crc32::crc32_combine,
            Deflate::Zlib => adler32::adler32_combine,
        };
        self.checksum = combine(self.checksum, part.checksum, part.raw_bytes);
        self.raw_bytes += part.raw_bytes;
        compressed
    }

    fn trailer(&mut self) -> Vec<u8> {
        let mut out = EMPTY_FINAL_BLOCK.to_vec();
        (self.wrapper).write_trailer(self.checksum, self.raw_bytes, &mut out);
        out
    }
}

impl Framing for Deflate {
    fn next(&mut self, input: &mut Input, offset_bytes: u64) -> Result<Frame, Failure> {
        let head = input.peek(offset_bytes, SIZED_HEADER_BYTES)?;
        if !self.is_start(&head) {
            return Ok(Frame::Absent);
        }
        if *self == Self::Zlib {
            return Ok(Frame::Streamed(Box::new(Inflate::new(true, WINDOW_BITS))));
        }
        if let Some(length_bytes) = recorded_length(&head)
            && (SIZED_HEADER_BYTES as u64..=WHOLE_BYTES_MAX).contains(&length_bytes)
            && let Some(size) = input.array(offset_bytes + length_bytes - 4)?
            && let raw_bytes @ 0..=WHOLE_BYTES_MAX = u32::from_le_bytes(size).into()
        {
            return Ok(Frame::Whole(Whole::new(
                length_bytes,
                raw_bytes as usize,
                decode_member,
            )));
        }
        let gzip_only = Inflate::new(true, 16 + WINDOW_BITS);
        Ok(Frame::Streamed(Box::new(gzip_only)))
    }
}

/// The length of a gzip member, if its header has it.
fn recorded_length(head: &[u8]) -> Option<u64> {
    let (field, value) = head.get(GZIP_HEADER.len()..)?.split_first_chunk()?;
    match *field {
        _ if head[3] & HAS_EXTRA == 0 => None,
        SIZE_FIELD => Some(u32::from_le_bytes(*value.first_chunk()?).into()),
        BGZF_SIZE_FIELD => Some(u64::from(u16::from_le_bytes(*value.first_chunk()?)) + 1),
        _ => None,
    }
}

fn decode_member(
    member: &[u8],
    scratch: &mut Scratch,
    out: &mut Vec<u8>,
) -> Result<(), DecodeCause> {
    let is_intact = scratch.get::<Decompressor>().gunzip(member, out);
    let cause = DecodeCause::Damaged("the member does not match its checksum and size");
    is_intact.then_some(()).ok_or(cause)
}

impl Inflater for Inflate {
    fn inflate(&mut self, input: &mut &[u8], out: &mut Vec<u8>) -> Result<bool, DecodeCause> {
        let (read_before, written_before) = (self.total_in(), self.total_out());
        let result = self.decompress_uninit(input, out.spare_capacity_mut(), InflateFlush::NoFlush);
        *input = &input[(self.total_in() - read_before) as usize..];
        // SAFETY: the total has grown by the number of bytes written to the spare capacity.
        unsafe { out.set_len(out.len() + (self.total_out() - written_before) as usize) };
        match result {
            Ok(status) => Ok(status == Status::StreamEnd),
            Err(InflateError::NeedDict { .. }) => Err(DecodeCause::Unsupported("a dictionary")),
            Err(error) => Err(DecodeCause::Damaged(
                self.error_message().unwrap_or(error.as_str()),
            )),
        }
    }
}

//! Walks the xz container. Each block goes to a liblzma decoder of its own, as if it were the first
//! of its stream; the index and the footer, which cover all blocks, are checked here.

use std::hash::{DefaultHasher, Hash, Hasher};

use liblzma::stream::{Action, Error, Stream};
use zlib_rs::crc32::crc32;

use super::{BLOCK_BYTES_MAX, HAS_CONTENT_SIZE, HAS_LENGTH, LZMA2, MAGIC};
use super::{sealed, stream_footer, stream_header};
use crate::decoder::frames::{Frame, Framing, Whole};
use crate::decoder::streamed::{Inflater, inflate_whole};
use crate::decoder::{Failure, Input};
use crate::{DecodeCause, DecodeOptions};

const STREAM_HEADER_BYTES: usize = 12;
const NUMBER_BYTES_MAX: usize = 9;
const INDEX_MARK: u8 = 0;

pub(super) struct Blocks {
    options: DecodeOptions,
    /// The flags of the open stream.
    flags: Option<[u8; 2]>,
    block_start_bytes: u64,
    block_count: u64,
    /// A digest of the padded length and content size of the open stream's blocks.
    sizes: DefaultHasher,
}

impl Blocks {
    pub fn new(options: &DecodeOptions) -> Self {
        Self {
            options: options.clone(),
            flags: None,
            block_start_bytes: 0,
            block_count: 0,
            sizes: DefaultHasher::new(),
        }
    }

    fn between_streams(&mut self, input: &mut Input, offset_bytes: u64) -> Result<Frame, Failure> {
        let head = input.peek(offset_bytes, 4096)?;
        let padding_bytes = head.iter().take_while(|&&byte| byte == 0).count() / 4 * 4;
        if offset_bytes > 0 && padding_bytes > 0 {
            return Ok(Frame::Skipped {
                length_bytes: padding_bytes as u64,
            });
        }
        if !head.starts_with(MAGIC) {
            return Ok(Frame::Absent);
        }
        let header: [u8; STREAM_HEADER_BYTES] = input.require(offset_bytes)?;
        let flags = [0, header[7] & 0xf];
        if stream_header(flags) != header {
            return Err(DecodeCause::BAD_HEADER.at(offset_bytes));
        }
        *self = Self::new(&self.options);
        self.flags = Some(flags);
        Ok(Frame::Skipped {
            length_bytes: STREAM_HEADER_BYTES as u64,
        })
    }

    fn block(
        &mut self,
        input: &mut Input,
        offset_bytes: u64,
        header_bytes: usize,
        flags: [u8; 2],
    ) -> Result<Frame, Failure> {
        input.require_to(offset_bytes + header_bytes as u64)?;
        let header = input.peek(offset_bytes, header_bytes)?;
        let header = BlockHeader::parse(&header).ok_or(DecodeCause::BAD_HEADER.at(offset_bytes))?;
        (self.options.allow_window(header.dictionary_bytes))
            .map_err(|cause| cause.at(offset_bytes))?;
        self.block_start_bytes = offset_bytes;
        let start = move || BlockInflater::new(flags, header_bytes);

        let whole_bytes_max =
            (self.options.memory_bytes_max.unwrap_or(u64::MAX)).min(BLOCK_BYTES_MAX as u64);
        if let (Some(data_bytes), Some(raw_bytes)) = (header.data_bytes, header.raw_bytes)
            && raw_bytes <= whole_bytes_max
            && data_bytes <= raw_bytes + (64 << 10)
            && let padded_bytes = (header_bytes as u64 + data_bytes).next_multiple_of(4)
            && let length_bytes = padded_bytes + check_bytes(flags) as u64
            && input.reaches(offset_bytes + length_bytes)?
        {
            self.streamed(offset_bytes + length_bytes, raw_bytes);
            return Ok(Frame::Whole(Whole::new(
                length_bytes,
                raw_bytes as usize,
                move |block, _, out| inflate_whole(&mut start()?, block, out),
            )));
        }
        let inflater = start().map_err(|cause| cause.at(offset_bytes))?;
        Ok(Frame::Streamed(Box::new(inflater)))
    }

    /// Checks the index and the footer, and closes the stream.
    fn index(&mut self, input: &mut Input, start: u64, flags: [u8; 2]) -> Result<Frame, Failure> {
        let wrong = || DecodeCause::Damaged("the index does not match the blocks").at(start);
        let (mut offset_bytes, mut checksum) = (start + 1, crc32(0, &[INDEX_MARK]));
        let mut next_number = || {
            input.release(offset_bytes);
            // Even the footer is longer than this.
            let bytes: [u8; NUMBER_BYTES_MAX] = input.require(offset_bytes)?;
            let mut rest = &bytes[..];
            let number = read_number(&mut rest).ok_or_else(wrong)?;
            let used = &bytes[..bytes.len() - rest.len()];
            checksum = crc32(checksum, used);
            offset_bytes += used.len() as u64;
            Ok::<_, Failure>(number)
        };
        if next_number()? != self.block_count {
            return Err(wrong());
        }
        let mut sizes = DefaultHasher::new();
        for _ in 0..self.block_count {
            (next_number()?.next_multiple_of(4), next_number()?).hash(&mut sizes);
        }

        let padded_bytes = (offset_bytes - start).next_multiple_of(4);
        let mut expected = vec![0; (start + padded_bytes - offset_bytes) as usize];
        expected.extend(crc32(checksum, &expected).to_le_bytes());
        expected.extend(stream_footer(padded_bytes + 4, flags));
        let end_bytes = offset_bytes + expected.len() as u64;
        input.require_to(end_bytes)?;
        let found = input.peek(offset_bytes, expected.len())?;
        if found != expected || sizes.finish() != self.sizes.finish() {
            return Err(wrong());
        }
        self.flags = None;
        Ok(Frame::Skipped {
            length_bytes: end_bytes - start,
        })
    }
}

impl Framing for Blocks {
    fn next(&mut self, input: &mut Input, offset_bytes: u64) -> Result<Frame, Failure> {
        let Some(flags) = self.flags else {
            return self.between_streams(input, offset_bytes);
        };
        match input.require(offset_bytes)? {
            [INDEX_MARK] => self.index(input, offset_bytes, flags),
            [words] => self.block(input, offset_bytes, 4 * usize::from(words) + 4, flags),
        }
    }

    fn streamed(&mut self, end_bytes: u64, raw_bytes: u64) {
        self.block_count += 1;
        (end_bytes - self.block_start_bytes, raw_bytes).hash(&mut self.sizes);
    }
}

fn check_bytes([_, check]: [u8; 2]) -> usize {
    if check == 0 {
        0
    } else {
        4 << ((check - 1) / 3)
    }
}

fn read_number(bytes: &mut &[u8]) -> Option<u64> {
    let last = bytes
        .iter()
        .take(NUMBER_BYTES_MAX)
        .position(|&byte| byte < 0x80)?;
    let digits = bytes.split_off(..=last)?.iter().rev();
    Some(digits.fold(0, |number, byte| number << 7 | u64::from(byte & 0x7f)))
}

struct BlockHeader {
    data_bytes: Option<u64>,
    raw_bytes: Option<u64>,
    dictionary_bytes: u64,
}

impl BlockHeader {
    fn parse(header: &[u8]) -> Option<Self> {
        let fields = &header[..header.len() - 4];
        if sealed(fields.to_vec()) != header {
            return None;
        }
        let (flags, mut rest) = (fields[1], &fields[2..]);
        let mut optional = |flag: u8| match flags & flag {
            0 => Some(None),
            _ => read_number(&mut rest).map(Some),
        };
        let (data_bytes, raw_bytes) = (optional(HAS_LENGTH)?, optional(HAS_CONTENT_SIZE)?);
        for _filter_before_lzma2 in 0..flags & 3 {
            read_number(&mut rest)?;
            let properties_bytes = read_number(&mut rest)?;
            rest.split_off(..properties_bytes as usize)?;
        }
        let &[LZMA2, 1, size @ 0..=40, ..] = rest else {
            return None;
        };
        Some(Self {
            data_bytes,
            raw_bytes,
            dictionary_bytes: u64::from(2 | size & 1) << (size / 2 + 11),
        })
    }
}

/// Passes exactly one block to liblzma, following the LZMA2 chunk headers to find its end.
struct BlockInflater {
    decoder: Stream,
    check_bytes: usize,
    /// How much may be passed on before the next chunk header, or the end.
    known_bytes: usize,
    /// The part of a chunk header that has been passed on.
    chunk_header: Vec<u8>,
    is_past_chunks: bool,
}

impl BlockInflater {
    fn new(flags: [u8; 2], header_bytes: usize) -> Result<Self, DecodeCause> {
        let mut decoder = Stream::new_stream_decoder(u64::MAX, 0).map_err(explain)?;
        (decoder.process(&stream_header(flags), &mut [], Action::Run)).map_err(explain)?;
        Ok(Self {
            decoder,
            check_bytes: check_bytes(flags),
            known_bytes: header_bytes,
            chunk_header: Vec::new(),
            is_past_chunks: false,
        })
    }

    /// Passes on up to `limit_bytes`, and returns what the decoder took.
    fn pass<'a>(
        &mut self,
        input: &mut &'a [u8],
        limit_bytes: usize,
        out: &mut Vec<u8>,
    ) -> Result<&'a [u8], DecodeCause> {
        let before = self.decoder.total_in();
        let offered = &input[..input.len().min(limit_bytes)];
        let result = self.decoder.process_vec(offered, out, Action::Run);
        let taken;
        (taken, *input) = input.split_at((self.decoder.total_in() - before) as usize);
        result.map(|_| taken).map_err(explain)
    }
}

impl Inflater for BlockInflater {
    fn inflate(&mut self, input: &mut &[u8], out: &mut Vec<u8>) -> Result<bool, DecodeCause> {
        if self.known_bytes > 0 {
            self.known_bytes -= self.pass(input, self.known_bytes, out)?.len();
            return Ok(false);
        }
        if self.is_past_chunks {
            // The decoder looks for an index only after it has released and checked the block.
            return Ok(!self.pass(&mut &[INDEX_MARK][..], 1, out)?.is_empty());
        }
        let taken = self.pass(input, 1, out)?;
        self.chunk_header.extend(taken);
        let size = |high, low| usize::from(u16::from_be_bytes([high, low])) + 1;
        self.known_bytes = match self.chunk_header[..] {
            [0] => {
                self.is_past_chunks = true;
                (self.decoder.total_in().wrapping_neg() % 4) as usize + self.check_bytes
            }
            [1 | 2, high, low] | [0x80..0xc0, _, _, high, low] => size(high, low),
            [0xc0..=0xff, _, _, high, low, _] => size(high, low),
            _ => return Ok(false),
        };
        self.chunk_header.clear();
        Ok(false)
    }
}

fn explain(error: Error) -> DecodeCause {
    match error {
        Error::Mem => DecodeCause::Unsupported("more memory than the system gives"),
        Error::Options => DecodeCause::Unsupported("an unknown filter or option"),
        _ => DecodeCause::Damaged("a block is invalid or does not match its checksum"),
    }
}

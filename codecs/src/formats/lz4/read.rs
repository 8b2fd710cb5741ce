//! Walks LZ4 frames. Independent blocks go to different lanes; linked ones are left to liblz4.

use std::hash::Hasher;
use std::sync::{Arc, Mutex, PoisonError};

use twox_hash::XxHash32;

use super::{HAS_BLOCK_CHECKSUMS, HAS_CONTENT_CHECKSUM, HAS_CONTENT_SIZE, HAS_DICTIONARY_ID};
use super::{INDEPENDENT_BLOCKS, LEGACY_BLOCK_BYTES, LEGACY_MAGIC, MAGIC, STORED, VERSION_1};
use super::{block_bytes_max, descriptor_check};
use crate::DecodeCause;
use crate::decoder::frames::{Frame, Framing, Whole};
use crate::decoder::{Failure, Input};
use crate::formats::liblz4::{BAD_CHECKSUM, FrameDecoder, INVALID_BLOCK};
use crate::formats::liblz4::{bound_bytes, decompress_block};
use crate::formats::{is_skippable, skippable_frame};

const END_MARK: [u8; 4] = [0; 4];
const VERSION_AND_RESERVED: u8 = 0xc2;

#[derive(Default)]
pub(in crate::formats) enum Frames {
    #[default]
    Between,
    /// In a legacy frame, which has no end mark: it is bare blocks, up to the next magic number.
    Legacy,
    /// In a frame of independent blocks. From the second on, they share a running checksum.
    Open(Header, Option<Arc<Mutex<XxHash32>>>),
}

impl Framing for Frames {
    fn next(&mut self, input: &mut Input, offset_bytes: u64) -> Result<Frame, Failure> {
        if let Self::Open(header, checksum) = self {
            let (whole, is_last) = header.next(checksum, input, offset_bytes)?;
            if is_last {
                *self = Self::Between;
            }
            return Ok(Frame::Whole(whole));
        }
        let head = input.peek(offset_bytes, MAGIC.len())?;
        if is_skippable(&head) {
            skippable_frame(input, offset_bytes)
        } else if head[..] == LEGACY_MAGIC {
            *self = Self::Legacy;
            Ok(Frame::Skipped { length_bytes: 4 })
        } else if head[..] == MAGIC {
            let (header, length_bytes) = Header::read(input, offset_bytes)?;
            if header.flags & INDEPENDENT_BLOCKS == 0 {
                *self = Self::Between;
                return Ok(Frame::Streamed(Box::<FrameDecoder>::default()));
            }
            *self = Self::Open(header, None);
            Ok(Frame::Skipped { length_bytes })
        } else if matches!(self, Self::Legacy) && !head.is_empty() {
            legacy_block(input, offset_bytes).map(Frame::Whole)
        } else {
            Ok(Frame::Absent)
        }
    }
}

#[derive(Clone, Copy)]
pub(in crate::formats) struct Header {
    flags: u8,
    block_bytes_max: usize,
    raw_bytes: Option<u64>,
}

impl Header {
    /// The header and its length.
    fn read(input: &mut Input, offset_bytes: u64) -> Result<(Self, u64), Failure> {
        let start = offset_bytes + MAGIC.len() as u64;
        let [flags, sizes] = input.require(start)?;
        let is_sized = flags & HAS_CONTENT_SIZE != 0;
        let has_dictionary = flags & HAS_DICTIONARY_ID != 0;
        let descriptor_bytes = 2 + 8 * u64::from(is_sized) + 4 * u64::from(has_dictionary);
        let [check] = input.require(start + descriptor_bytes)?;
        if flags & VERSION_AND_RESERVED != VERSION_1
            || !matches!(sizes, 0x40 | 0x50 | 0x60 | 0x70)
            || check != descriptor_check(&input.peek(start, descriptor_bytes as usize)?)
        {
            return Err(DecodeCause::BAD_HEADER.at(offset_bytes));
        }
        if has_dictionary {
            return Err(DecodeCause::Unsupported("a dictionary").at(offset_bytes));
        }
        let size = is_sized.then(|| input.require(start + 2)).transpose()?;
        let header = Self {
            flags,
            block_bytes_max: block_bytes_max(sizes >> 4),
            raw_bytes: size.map(u64::from_le_bytes),
        };
        Ok((header, start + descriptor_bytes + 1 - offset_bytes))
    }

    /// The length of the checksum that `flag` stands for.
    fn checksum_bytes(self, flag: u8) -> u64 {
        4 * u64::from(self.flags & flag != 0)
    }

    /// The next block or the trailer, and whether that ends the frame.
    fn next(
        self,
        checksum: &mut Option<Arc<Mutex<XxHash32>>>,
        input: &mut Input,
        offset_bytes: u64,
    ) -> Result<(Whole, bool), Failure> {
        let length = u32::from_le_bytes(input.require(offset_bytes)?);
        let trailer_bytes = 4 + self.checksum_bytes(HAS_CONTENT_CHECKSUM);
        if length == 0 {
            input.require_to(offset_bytes + trailer_bytes)?;
            let trailer = input.peek(offset_bytes, trailer_bytes as usize)?;
            let checksum = checksum.take().unwrap_or_default();
            let whole = Whole::new(trailer_bytes, 0, |_, _, _| Ok(())).reviewed(move |_| {
                let checksum = checksum.lock().unwrap_or_else(PoisonError::into_inner);
                self.check_trailer(&trailer, &checksum)
            });
            return Ok((whole, true));
        }

        if (length & !STORED) as usize > self.block_bytes_max {
            return Err(INVALID_BLOCK.at(offset_bytes));
        }
        let data_bytes = u64::from(length & !STORED);
        let length_bytes = 4 + data_bytes + self.checksum_bytes(HAS_BLOCK_CHECKSUMS);
        let end_bytes = offset_bytes + length_bytes;
        input.require_to(end_bytes)?;
        let room_bytes = self.block_bytes_max;

        // The checksum of a frame with one block, as ours are, is checked in that block's lane.
        if checksum.is_none()
            && input.array(end_bytes)? == Some(END_MARK)
            && input.reaches(end_bytes + trailer_bytes)?
        {
            let whole = Whole::new(
                length_bytes + trailer_bytes,
                room_bytes,
                move |all, _, out| {
                    let (block, trailer) = all.split_at(length_bytes as usize);
                    let (start, mut checksum) = (out.len(), XxHash32::default());
                    self.decode_block(block, length, out)?;
                    checksum.write(&out[start..]);
                    self.check_trailer(trailer, &checksum)
                },
            );
            return Ok((whole, true));
        }
        let checksum = Arc::clone(checksum.get_or_insert_default());
        let whole = Whole::new(length_bytes, room_bytes, move |block, _, out| {
            self.decode_block(block, length, out)
        });
        let whole = whole.reviewed(move |raw| {
            (checksum.lock().unwrap_or_else(PoisonError::into_inner)).write(raw);
            Ok(())
        });
        Ok((whole, false))
    }

    /// `block` is `length`, the data, and its checksum if any.
    fn decode_block(self, block: &[u8], length: u32, out: &mut Vec<u8>) -> Result<(), DecodeCause> {
        let (data, checksum) = block[4..].split_at((length & !STORED) as usize);
        if !checksum.is_empty() && checksum != XxHash32::oneshot(0, data).to_le_bytes() {
            return Err(BAD_CHECKSUM);
        }
        if length & STORED == 0 {
            decompress_block(data, self.block_bytes_max, out)?;
        } else {
            out.extend_from_slice(data);
        }
        Ok(())
    }

    fn check_trailer(self, trailer: &[u8], checksum: &XxHash32) -> Result<(), DecodeCause> {
        let recorded = &trailer[END_MARK.len()..];
        let is_intact = (recorded.is_empty() || recorded == checksum.finish_32().to_le_bytes())
            && (self.raw_bytes).is_none_or(|raw_bytes| raw_bytes == checksum.total_len());
        is_intact.then_some(()).ok_or(BAD_CHECKSUM)
    }
}

fn legacy_block(input: &mut Input, offset_bytes: u64) -> Result<Whole, Failure> {
    let block_bytes = u32::from_le_bytes(input.require(offset_bytes)?) as usize;
    if !(1..=bound_bytes(LEGACY_BLOCK_BYTES)).contains(&block_bytes) {
        return Err(DecodeCause::BAD_HEADER.at(offset_bytes));
    }
    let length_bytes = 4 + block_bytes as u64;
    input.require_to(offset_bytes + length_bytes)?;
    Ok(Whole::new(
        length_bytes,
        LEGACY_BLOCK_BYTES,
        |block, _, out| decompress_block(&block[4..], LEGACY_BLOCK_BYTES, out).map(drop),
    ))
}

//! The bytes of a checked block, held in bounded memory.

use std::collections::VecDeque;
use std::io::{self, Read};

use bytes::{Buf, Bytes};
use crc_fast::{CrcAlgorithm, Digest};

use super::expand::expand;
use super::{BlockError, randomised};
use crate::{BUFFER_BYTES, Buffer, Source};

/// The bytes of a block. It holds about 2 MiB at most, however far the block expands.
pub struct BlockContent(Form);

enum Form {
    /// The start of the block, and any rest that is still run-length coded.
    Expanded {
        ready: VecDeque<Bytes>,
        packed: Bytes,
    },
    Randomised(randomised::Reader),
}

impl BlockContent {
    /// Expands run-length coded bytes, and checks the result against `crc`.
    pub(super) fn check(packed: &[u8], crc: u32) -> Result<Self, BlockError> {
        let mut digest = Digest::new(CrcAlgorithm::Crc32Bzip2);
        let mut expand_piece = |packed, piece: &mut Buffer| {
            piece.clear();
            let rest = expand(packed, piece)?;
            digest.update(piece);
            Ok(rest)
        };
        let mut first = Buffer::new();
        let mut kept = expand_piece(packed, &mut first)?;
        let mut ready = VecDeque::from([first.freeze()]);
        if !kept.is_empty() {
            let mut piece = Buffer::new();
            let mut unchecked = expand_piece(kept, &mut piece)?;
            if unchecked.is_empty() {
                ready.push_back(piece.freeze());
                kept = unchecked;
            } else {
                while !unchecked.is_empty() {
                    unchecked = expand_piece(unchecked, &mut piece)?;
                }
            }
        }
        if digest.finalize() != u64::from(crc) {
            return Err(BlockError::BAD_CHECKSUM);
        }
        let packed = Bytes::copy_from_slice(kept);
        Ok(Self(Form::Expanded { ready, packed }))
    }

    pub(super) fn randomised(reader: randomised::Reader) -> Self {
        Self(Form::Randomised(reader))
    }

    /// False if all of it is known to have been pulled.
    pub fn may_have_more(&self) -> bool {
        !matches!(&self.0, Form::Expanded { ready, packed } if ready.is_empty() && packed.is_empty())
    }
}

impl Source for BlockContent {
    fn pull(&mut self) -> io::Result<Option<Bytes>> {
        let mut piece;
        match &mut self.0 {
            Form::Expanded { ready, packed } if !ready.is_empty() || packed.is_empty() => {
                return ready.pull();
            }
            Form::Expanded { packed, .. } => {
                piece = Buffer::new();
                let rest = expand(packed, &mut piece).map_err(io::Error::other)?;
                packed.advance(packed.len() - rest.len());
            }
            Form::Randomised(reader) => {
                piece = Buffer::new();
                reader.take(BUFFER_BYTES as u64).read_to_end(&mut piece)?;
            }
        }
        piece.freeze().pull()
    }
}

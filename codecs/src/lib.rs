//! Parallel compression and decompression: bytes in, bytes out.
//!
//! Data moves as large shared buffers ([`Bytes`]), pulled from a [`Source`] or pushed into a
//! [`Sink`]. The heavy work runs on [`Workers`].

mod backlog;
mod buffer;
pub mod bzip2;
mod codec;
mod decoder;
mod encoder;
mod format;
mod formats;
mod stream;
mod workers;

pub use buffer::{BUFFER_BYTES, Buffer};
pub use bytes::Bytes;
pub use codec::{Codec, Encoding};
pub use decoder::{DecodeCause, DecodeError, DecodeNote, DecodeOptions, Decoder};
pub use encoder::Encoder;
pub use stream::{Sink, Source, copy};
pub use workers::{InOrder, Pending, Scratch, Workers};

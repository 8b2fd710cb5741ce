//! Parallel compression and decompression: bytes in, bytes out.
//!
//! Data moves as large shared buffers ([`Bytes`]), pulled from a [`Source`] or pushed into a
//! [`Sink`]. The heavy work runs on [`Workers`].

mod buffer;
pub mod bzip2;
mod stream;
mod workers;

pub use buffer::{BUFFER_BYTES, Buffer};
pub use bytes::Bytes;
pub use stream::{Sink, Source, copy};
pub use workers::{InOrder, Pending, Scratch, Workers};

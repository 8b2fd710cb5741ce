//! Parallel compression and decompression: bytes in, bytes out.
//!
//! Every [`Codec`] compresses on all the lanes of a [`Workers`] pool, and decompresses on them
//! wherever the file allows. The output is the same for any number of lanes.
//!
//! # With `Read` and `Write`
//!
//! ```
//! use std::io::{Read, Write};
//!
//! use pipemill_codecs::{Codec, DecodeOptions, Encoding, Workers, read, write};
//!
//! let workers = Workers::new(4);
//! let mut encoder = write::Encoder::new(Encoding::new(Codec::Bzip2), &workers, Vec::new());
//! encoder.write_all(b"GET /index.html 200\n")?;
//! let archive = encoder.finish()?;
//!
//! let codec = Codec::detect(&archive).expect("bzip2 has a signature");
//! let mut decoder = read::Decoder::new(codec, DecodeOptions::default(), &workers, &archive[..]);
//! let mut text = String::new();
//! decoder.read_to_string(&mut text)?;
//! assert_eq!(text, "GET /index.html 200\n");
//! # Ok::<(), std::io::Error>(())
//! ```
//!
//! # Without copying
//!
//! Underneath, data moves as large shared buffers ([`Bytes`]), pulled from a [`Source`] or pushed
//! into a [`Sink`]. A [`Decoder`] is a source and an [`Encoder`] a sink, so they chain:
//!
//! ```
//! use pipemill_codecs::{Bytes, Codec, DecodeError, DecodeOptions, Decoder, Encoder, Encoding};
//! use pipemill_codecs::{Sink, Workers, copy};
//!
//! fn gzip_to_zstd(gzip: Bytes, workers: &Workers) -> std::io::Result<Vec<u8>> {
//!     let mut decoder = Decoder::new(Codec::Gzip, DecodeOptions::default(), workers, gzip);
//!     let mut encoder = Encoder::new(Encoding::new(Codec::Zstd), workers, Vec::new());
//!     copy(&mut decoder, &mut encoder)?;
//!     encoder.finish()?;
//!     Ok(encoder.into_inner())
//! }
//!
//! let error = gzip_to_zstd(Bytes::from("plain text"), &Workers::new(4)).unwrap_err();
//! assert_eq!(error.to_string(), "not in gzip format");
//! assert_eq!(DecodeError::inside(&error).unwrap().offset_bytes, 0);
//! ```

#![warn(missing_docs)]

mod backlog;
mod buffer;
pub mod bzip2;
mod codec;
mod cutter;
mod decoder;
mod encoder;
mod format;
mod formats;
pub mod lz4_block;
pub mod read;
mod stream;
mod workers;
pub mod write;

pub use buffer::{BUFFER_BYTES, Buffer};
pub use bytes::Bytes;
pub use codec::{Codec, Encoding};
pub use decoder::{DecodeCause, DecodeError, DecodeNote, DecodeOptions, Decoder};
pub use encoder::Encoder;
pub use stream::{Sink, Source, copy};
pub use workers::{InOrder, Pending, Scratch, Workers};

//! The two ends of a stream of bytes.
//!
//! A stream is cut into pieces at arbitrary places: no stage may let the cuts change its result.
//! Stages pass on each other's errors untouched, so that context added at either end survives.

use std::collections::VecDeque;
use std::io;

use bytes::Bytes;

/// Something that bytes are pulled from.
pub trait Source: Send {
    /// The next piece, which is never empty, or `None` from the end onwards.
    fn pull(&mut self) -> io::Result<Option<Bytes>>;
}

/// Something that bytes are pushed into. A sink dropped before [`Sink::finish`] is abandoned.
pub trait Sink: Send {
    /// Takes the next piece, which may be empty.
    fn push(&mut self, piece: Bytes) -> io::Result<()>;

    /// Ends the stream, and then the stream of any sink that this one wraps. Called once.
    fn finish(&mut self) -> io::Result<()>;
}

/// Moves all of `source` into `sink`, without finishing it, and returns the number of bytes.
pub fn copy(
    source: &mut (impl Source + ?Sized),
    sink: &mut (impl Sink + ?Sized),
) -> io::Result<u64> {
    let mut total_bytes = 0;
    while let Some(piece) = source.pull()? {
        total_bytes += piece.len() as u64;
        sink.push(piece)?;
    }
    Ok(total_bytes)
}

impl Source for Bytes {
    fn pull(&mut self) -> io::Result<Option<Bytes>> {
        Ok(Some(std::mem::take(self)).filter(|piece| !piece.is_empty()))
    }
}

impl Source for VecDeque<Bytes> {
    fn pull(&mut self) -> io::Result<Option<Bytes>> {
        Ok(std::iter::from_fn(|| self.pop_front()).find(|piece| !piece.is_empty()))
    }
}

impl Sink for Vec<u8> {
    fn push(&mut self, piece: Bytes) -> io::Result<()> {
        self.extend_from_slice(&piece);
        Ok(())
    }

    fn finish(&mut self) -> io::Result<()> {
        Ok(())
    }
}

macro_rules! forward_through {
    ($($pointer:ty),*) => {$(
        impl<T: Source + ?Sized> Source for $pointer {
            fn pull(&mut self) -> io::Result<Option<Bytes>> {
                (**self).pull()
            }
        }

        impl<T: Sink + ?Sized> Sink for $pointer {
            fn push(&mut self, piece: Bytes) -> io::Result<()> {
                (**self).push(piece)
            }

            fn finish(&mut self) -> io::Result<()> {
                (**self).finish()
            }
        }
    )*};
}

forward_through!(&mut T, Box<T>);

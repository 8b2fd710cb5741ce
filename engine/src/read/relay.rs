//! Lets several lanes copy out of one pipe.
//!
//! A read holds the pipe's lock while it copies, so one pipe has one reader at a time, and its
//! writer waits meanwhile. `splice` only moves references to pages. So the pipe's content is dealt
//! out to pipes of our own, and those are read side by side.
//!
//! As with any reader that splices, a writer must not reuse memory that it has given to `vmsplice`.

use std::fs::File;
use std::io::{self, PipeReader, PipeWriter};

use pipemill_codecs::{BUFFER_BYTES, Buffer, Bytes, InOrder, Workers};
use rustix::buffer::spare_capacity;
use rustix::io::retry_on_intr;
use rustix::pipe::{SpliceFlags, fcntl_getpipe_size, fcntl_setpipe_size, splice};

/// These copy faster than one writer fills a pipe.
const RELAY_COUNT: usize = 4;

/// A pipe with room for a buffer, unless its pages come part filled.
pub struct Relay(PipeReader, PipeWriter);

impl Relay {
    /// Takes up to `length` bytes from `pipe`. `AGAIN` means that that is empty or this is full.
    pub fn take_from(&self, pipe: &File, length: usize) -> rustix::io::Result<usize> {
        splice(pipe, None, &self.1, None, length, SpliceFlags::NONBLOCK)
    }

    /// Never waits, since it holds `length` bytes. A read may stop at the end of a packet.
    fn empty(self, length: usize) -> io::Result<(Self, Bytes)> {
        let mut buffer = Buffer::new();
        while buffer.len() < length {
            retry_on_intr(|| rustix::io::read(&self.0, spare_capacity(&mut buffer)))?;
        }
        Ok((self, buffer.freeze()))
    }
}

pub struct Relays {
    pub idle: Vec<Relay>,
    emptying: InOrder<io::Result<(Relay, Bytes)>>,
}

impl Relays {
    /// Fails if `pipe` is no pipe, or past the user's quota of pipe buffers.
    pub fn new(pipe: &File, lanes: &Workers) -> io::Result<Self> {
        fcntl_getpipe_size(pipe)?;
        let relay = |_| {
            let (reader, writer) = io::pipe()?;
            fcntl_setpipe_size(&writer, BUFFER_BYTES)?;
            Ok(Relay(reader, writer))
        };
        Ok(Self {
            idle: (0..RELAY_COUNT).map(relay).collect::<io::Result<_>>()?,
            emptying: InOrder::new(lanes),
        })
    }

    /// Whether nothing is on its way.
    pub fn is_empty(&self) -> bool {
        self.emptying.is_empty()
    }

    /// Has a lane read the `length` bytes that `relay` has taken.
    pub fn push(&mut self, relay: Relay, length: usize) {
        match length {
            0 => self.idle.push(relay),
            _ => self.emptying.push(move |_| relay.empty(length)),
        }
    }

    /// The oldest piece on its way.
    pub fn pop(&mut self) -> io::Result<Option<Bytes>> {
        let emptied = self.emptying.pop().transpose()?;
        Ok(emptied.map(|(relay, piece)| {
            self.idle.push(relay);
            piece
        }))
    }
}

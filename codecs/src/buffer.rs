//! Large buffers that circulate: filled once, shared as [`Bytes`], and reused when the last
//! reference is dropped.

use std::ops::{Deref, DerefMut};
use std::sync::{Mutex, PoisonError};

use bytes::Bytes;

/// The capacity of a fresh [`Buffer`], and so the usual size of a piece of a stream.
pub const BUFFER_BYTES: usize = 1 << 20;

/// Buffers beyond this many go back to the allocator, where another stage can use the memory.
const IDLE_MAX: usize = 16;

/// A stack, so that the buffer handed out next is the one most likely to be in cache.
static IDLE: Mutex<Vec<Vec<u8>>> = Mutex::new(Vec::new());

/// An empty `Vec` with room for [`BUFFER_BYTES`]. It may grow, but is then not reused.
#[derive(Debug)]
pub struct Buffer(Vec<u8>);

impl Buffer {
    /// Takes a buffer from the pool, or allocates one.
    pub fn new() -> Self {
        let idle = IDLE.lock().unwrap_or_else(PoisonError::into_inner).pop();
        Self(idle.unwrap_or_else(|| Vec::with_capacity(BUFFER_BYTES)))
    }

    /// Shares the content. A mostly empty buffer is copied instead, so that whoever counts
    /// the length of what it holds is never far below the memory that it pins.
    pub fn freeze(self) -> Bytes {
        if self.0.len() < self.0.capacity() / 2 {
            Bytes::copy_from_slice(&self.0)
        } else {
            Bytes::from_owner(self)
        }
    }
}

impl Default for Buffer {
    fn default() -> Self {
        Self::new()
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        if self.0.capacity() == BUFFER_BYTES {
            let mut idle = IDLE.lock().unwrap_or_else(PoisonError::into_inner);
            if idle.len() < IDLE_MAX {
                self.0.clear();
                idle.push(std::mem::take(&mut self.0));
            }
        }
    }
}

impl Deref for Buffer {
    type Target = Vec<u8>;

    fn deref(&self) -> &Vec<u8> {
        &self.0
    }
}

impl DerefMut for Buffer {
    fn deref_mut(&mut self) -> &mut Vec<u8> {
        &mut self.0
    }
}

impl AsRef<[u8]> for Buffer {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

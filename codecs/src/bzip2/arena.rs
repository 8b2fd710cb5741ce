//! One allocation that the stages of a block take their buffers from.
//!
//! A stage reuses what the stages before it have given back. So few pages are ever touched, they
//! are often still in cache, and the memory that a lane can hold is plain to see.

use bytemuck::Pod;

/// Buffers start on a cache line, if the allocation does.
const ALIGNMENT_WORDS: usize = 8;

/// There is not enough left for a buffer.
#[derive(Debug)]
pub(super) struct Exhausted;

/// The memory not yet taken.
pub(super) struct Arena<'a>(&'a mut [u64]);

impl<'a> Arena<'a> {
    /// An arena of `bytes` in `memory`, which grows to fit.
    pub fn new(memory: &'a mut Vec<u64>, bytes: usize) -> Self {
        let words = bytes.div_ceil(8);
        if memory.len() < words {
            // Fresh zeroed pages cost nothing until they are used, but `resize` would touch all.
            *memory = Vec::new();
            *memory = vec![0; words];
        }
        Self(&mut memory[..words])
    }

    /// A buffer of `length` elements, with whatever was last written there.
    pub fn take<T: Pod>(&mut self, length: usize) -> Result<&'a mut [T], Exhausted> {
        let words = (length * size_of::<T>()).div_ceil(8);
        let taken = self
            .0
            .split_off_mut(..words.next_multiple_of(ALIGNMENT_WORDS));
        Ok(&mut bytemuck::cast_slice_mut(taken.ok_or(Exhausted)?)[..length])
    }

    /// All that is left, for a list whose length is not known yet.
    pub fn take_all<T: Pod>(self) -> &'a mut [T] {
        bytemuck::cast_slice_mut(self.0)
    }

    /// Cuts a list from [`Arena::take_all`] down to `length`, and returns what that frees.
    pub fn after<T: Pod>(list: &mut &'a mut [T], length: usize) -> Self {
        let mut arena = Self(bytemuck::cast_slice_mut(std::mem::take(list)));
        *list = arena.take(length).expect("the list is so long");
        arena
    }

    /// Lends out all that is left. Whatever is taken from the loan comes back when it ends.
    pub fn lend(&mut self) -> Arena<'_> {
        Arena(self.0)
    }
}

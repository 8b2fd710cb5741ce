//! The hash table of one batch.
//!
//! Entries lie in order of arrival, so the frequent ones lie together and stay in the cache. Each
//! holds a short key itself, and a hit on one reads nothing else.

use std::hash::{BuildHasher, Hasher};

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use super::function::{Function, State};
use crate::sort::prefetch;

/// A key, which starts with a function's name, and for some functions an item under it.
pub type Cell<'a> = (&'a [u8], &'a [u8]);

/// The length of a short key with no item, and all of it as overlapping words. A loop over keys
/// that vary in length would be mispredicted every time.
type Digest = [u64; 5];

/// Stands for any other cell.
const LONG: Digest = [0; 5];

#[inline(always)]
fn digest((key, item): Cell<'_>) -> Digest {
    if !(8..=32).contains(&key.len()) || !item.is_empty() {
        return LONG;
    }
    let last = key.len() - 8;
    let word = |at: usize| {
        key[at..]
            .first_chunk()
            .map_or(0, |it| u64::from_ne_bytes(*it))
    };
    [
        key.len() as u64,
        word(0),
        word(last.min(8)),
        word(last.min(16)),
        word(last),
    ]
}

/// How many cells ahead of its turn a key is fetched.
const DRAIN_AHEAD: usize = 8;

pub struct States<'a> {
    numbers: HashTable<u32>,
    entries: Vec<(Digest, State<&'a [u8]>)>,
    /// With the hash of each.
    cells: Vec<(Cell<'a>, u64)>,
    seed: RandomState,
}

impl<'a> States<'a> {
    pub fn with_capacity(cell_count: usize) -> Self {
        Self {
            numbers: HashTable::with_capacity(cell_count),
            entries: Vec::with_capacity(cell_count),
            cells: Vec::with_capacity(cell_count),
            seed: RandomState::default(),
        }
    }

    /// Folds `state` into that of `cell`, and returns whether the cell is new.
    #[inline(always)]
    pub fn add(&mut self, function: Function, cell: Cell<'a>, state: State<&'a [u8]>) -> bool {
        let Self {
            numbers,
            entries,
            cells,
            seed,
        } = self;
        let digest = digest(cell);
        let (hash, found);
        if digest[0] == LONG[0] {
            hash = seed.hash_one(cell);
            found = numbers.find(hash, |number| cells[*number as usize] == (cell, hash));
        } else {
            let mut hasher = seed.build_hasher();
            hasher.write_u128(u128::from(digest[1]) << 64 | u128::from(digest[2]));
            hasher.write_u128(u128::from(digest[3]) << 64 | u128::from(digest[4]));
            hash = hasher.finish();
            found = numbers.find(hash, |number| {
                let words = entries[*number as usize].0.iter().zip(&digest);
                words.fold(0, |differing, (held, word)| differing | held ^ word) == 0
            });
        }
        if let Some(number) = found {
            function.fold(&mut entries[*number as usize].1, state);
            return false;
        }
        numbers.insert_unique(hash, cells.len() as u32, |number| cells[*number as usize].1);
        entries.push((digest, state));
        cells.push((cell, hash));
        true
    }

    /// Empties the table.
    pub fn drain(&mut self) -> impl Iterator<Item = (Cell<'a>, State<&'a [u8]>)> {
        self.numbers.clear();
        let mut cells = self.cells.drain(..);
        self.entries.drain(..).map_while(move |(_, state)| {
            // The batch has long left the cache.
            if let Some(((key, _), _)) = cells.as_slice().get(DRAIN_AHEAD) {
                prefetch(key);
                prefetch(&key[key.len() - 1..]);
            }
            Some((cells.next()?.0, state))
        })
    }
}

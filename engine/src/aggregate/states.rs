//! The hash table of one attempt.
//!
//! Entries lie in order of arrival, so the frequent ones lie together and stay in the cache. Each
//! holds a short key itself, and a hit on one reads nothing else.

use std::hash::{BuildHasher, Hasher};

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use super::function::{Function, State};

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

/// An entry with its room to grow, and the headers, state and row of its partial result.
const ENTRY_COST_BYTES: usize = 240;

/// A key is held here, and up to three times in its partial result.
const COPIES_PER_CELL: usize = 4;

const GROWTH: usize = 7;
const GROWTH_ENTRIES_MAX: usize = 1 << 18;

/// Where a cell is in the table's text.
struct Held {
    start: usize,
    key_bytes: u32,
    item_bytes: u32,
    hash: u64,
}

impl Held {
    #[inline(always)]
    fn cell<'a>(&self, text: &'a [u8]) -> Cell<'a> {
        let (key, rest) = text[self.start..].split_at(self.key_bytes as usize);
        (key, &rest[..self.item_bytes as usize])
    }
}

#[derive(Default)]
pub struct States {
    numbers: HashTable<u32>,
    entries: Vec<(Digest, State<Vec<u8>>)>,
    cells: Vec<Held>,
    text: Vec<u8>,
    cost_bytes: usize,
    seed: RandomState,
}

impl States {
    /// About the memory that it holds and that sorting it will take.
    #[inline(always)]
    pub fn cost_bytes(&self) -> usize {
        self.cost_bytes
    }

    /// Folds `state` into that of `cell`.
    #[inline(always)]
    pub fn add(&mut self, function: Function, cell: Cell<'_>, state: State<&[u8]>) {
        let digest = digest(cell);
        let (hash, found);
        if digest[0] == LONG[0] {
            hash = self.seed.hash_one(cell);
            found = self.numbers.find(hash, |number| {
                let held = &self.cells[*number as usize];
                held.hash == hash && held.cell(&self.text) == cell
            });
        } else {
            let mut hasher = self.seed.build_hasher();
            hasher.write_u128(u128::from(digest[1]) << 64 | u128::from(digest[2]));
            hasher.write_u128(u128::from(digest[3]) << 64 | u128::from(digest[4]));
            hash = hasher.finish();
            found = self.numbers.find(hash, |number| {
                let words = self.entries[*number as usize].0.iter().zip(&digest);
                words.fold(0, |differing, (held, word)| differing | held ^ word) == 0
            });
        }
        if let State::Text(text) = state {
            self.cost_bytes += 2 * text.len();
        }
        match found {
            Some(number) => function.fold(&mut self.entries[*number as usize].1, state),
            None => self.insert(cell, hash, (digest, state.into_owned())),
        }
    }

    fn insert(&mut self, (key, item): Cell<'_>, hash: u64, entry: (Digest, State<Vec<u8>>)) {
        // Each step of growth copies the table to fresh pages, so it takes few.
        if self.entries.len() == self.entries.capacity() {
            let more = (GROWTH * self.entries.len()).min(GROWTH_ENTRIES_MAX);
            self.entries.reserve(more);
            self.cells.reserve(more);
        }
        let cells = &mut self.cells;
        (self.numbers).insert_unique(hash, cells.len() as u32, |it| cells[*it as usize].hash);
        cells.push(Held {
            start: self.text.len(),
            key_bytes: key.len() as u32,
            item_bytes: item.len() as u32,
            hash,
        });
        self.entries.push(entry);
        self.text.extend_from_slice(key);
        self.text.extend_from_slice(item);
        self.cost_bytes += ENTRY_COST_BYTES + COPIES_PER_CELL * key.len() + 2 * item.len();
    }

    pub fn iter(&self) -> impl Iterator<Item = (Cell<'_>, &State<Vec<u8>>)> {
        let cells = self.cells.iter().map(|held| held.cell(&self.text));
        cells.zip(self.entries.iter().map(|(_, state)| state))
    }

    pub fn clear(&mut self) {
        self.numbers.clear();
        self.entries.clear();
        self.cells.clear();
        self.text.clear();
        self.cost_bytes = 0;
    }
}

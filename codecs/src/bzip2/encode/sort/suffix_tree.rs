//! Finds each distinct suffix of the phrases, and its stretch of the last column.
//!
//! The rotations that start with one suffix are adjacent rows, ordered by what follows their
//! phrases. So we start from all occurrences of all phrases in that order, and read the phrases
//! backwards. While a set of phrases agrees on the next byte, the suffix so far has a run of that
//! byte as its stretch. Where they disagree, the stretch is spelled out, and the occurrences are
//! dealt, still in order, into a set for each byte.

use super::super::{PADDING_BYTES, room, word_at};
use super::GaveUp;
use super::cuts::Cuts;
use super::dictionary::Phrase;

/// With more suffixes, sorting directly is about as fast. This also bounds the memory.
const SUFFIXES_MAX: usize = 500_000;

/// Marks a stretch as spelled out: the rest of the value is then its number.
const SPELLED: u32 = 1 << 31;

/// Phrases that share a suffix.
#[derive(Clone, Copy, Default)]
struct Node {
    /// Where its phrases and its occurrences start in their lists.
    start: Pair,
    size: Pair,
    /// The length of the shared suffix.
    depth: u32,
    /// Which of the two copies of each list holds it.
    side: bool,
}

/// A number of phrases in the low half and of occurrences in the high half, added in one step.
type Pair = u64;

fn halves(pair: Pair) -> (usize, usize) {
    (pair as u32 as usize, (pair >> 32) as usize)
}

/// A distinct suffix: its position in the dictionary, within the first phrase that has it.
#[derive(Clone, Copy, Default)]
pub(super) struct Suffix(u32);

impl Suffix {
    pub fn position(self) -> usize {
        (self.0 & !SPELLED) as usize
    }

    /// Whether its stretch is anything but a run of the byte before it.
    pub fn is_spelled(self) -> bool {
        self.0 & SPELLED != 0
    }
}

#[derive(Default)]
pub(super) struct SuffixTree {
    suffixes: Vec<Suffix>,
    suffix_count: usize,
    /// By position in the dictionary: the length of a run, or a spelled stretch.
    stretches: Vec<u32>,
    /// The spelled stretches end to end, and where each starts.
    spelled: Vec<u8>,
    spelled_starts: Vec<u32>,
    members: [Vec<u32>; 2],
    spare_occurrences: Vec<u32>,
    /// By phrase: its byte before the suffix in hand.
    bytes: Vec<u8>,
}

impl SuffixTree {
    /// `occurrences` holds each phrase of a block of `length` bytes, ordered by what follows it.
    #[inline(always)]
    pub fn build(
        &mut self,
        dictionary: &[u8],
        phrases: &[Phrase],
        cuts: &Cuts,
        occurrences: &mut [u32],
        length: usize,
    ) -> Result<(), GaveUp> {
        let suffixes = room(&mut self.suffixes, dictionary.len().min(SUFFIXES_MAX) + 16);
        let stretches = room(&mut self.stretches, dictionary.len());
        let spelled = room(&mut self.spelled, length + PADDING_BYTES);
        let bytes = room(&mut self.bytes, phrases.len());
        let mut members = self
            .members
            .each_mut()
            .map(|list| room(list, phrases.len()));
        for (number, member) in members[0].iter_mut().enumerate() {
            *member = number as u32;
        }
        let root = Node {
            size: phrases.len() as u64 | (occurrences.len() as u64) << 32,
            ..Node::default()
        };
        let spare = room(&mut self.spare_occurrences, occurrences.len());
        let mut occurrences = [occurrences, spare];
        self.spelled_starts.clear();
        self.spelled_starts.push(0);
        let mut spelled_bytes = 0;
        let mut suffix_count = 0;
        let mut places: [Pair; 256] = [0; 256];
        let mut seen = [0_u8; 257];
        let mut stack = vec![root];

        while let Some(node) = stack.pop() {
            let (member_start, occurrence_start) = halves(node.start);
            let (member_count, occurrence_count) = halves(node.size);
            let (members, dealt_members) = sides(&mut members, node.side);
            let members = &members[member_start..][..member_count];
            let first = phrases[members[0] as usize];
            let end = first.last as usize + 1 - node.depth as usize;

            // The empty suffix at the root has no rows.
            let is_root = node.depth == 0;
            let shared = match member_count {
                _ if is_root => 0,
                1 => end - first.first as usize,
                _ => shared_bytes(dictionary, phrases, members, node.depth as usize),
            };
            if suffix_count + shared >= SUFFIXES_MAX {
                return Err(GaveUp);
            }
            let position = end - shared;
            stretches[position + 1..end + 1].fill(occurrence_count as u32);
            for (offset, suffix) in suffixes[suffix_count..][..shared].iter_mut().enumerate() {
                *suffix = Suffix((position + 1 + offset) as u32);
            }
            suffix_count += shared;
            if member_count == 1 && !is_root {
                continue;
            }

            let depth = node.depth as usize + shared;
            let mut seen_count = 0;
            for &member in members {
                let phrase = phrases[member as usize];
                let byte = dictionary[phrase.last as usize - depth];
                bytes[member as usize] = byte;
                seen[seen_count] = byte;
                let size = &mut places[usize::from(byte)];
                seen_count += usize::from(*size == 0);
                *size += 1 | u64::from(phrase.count) << 32;
            }
            let mut start = node.start;
            for &byte in &seen[..seen_count] {
                let size = std::mem::replace(&mut places[usize::from(byte)], start);
                // A second cut completes the phrase, whose rows belong to that cut as a suffix.
                if is_root || !cuts[usize::from(byte)] {
                    stack.push(Node {
                        start,
                        size,
                        depth: depth as u32 + 1,
                        side: !node.side,
                    });
                }
                start += size;
            }
            for &member in members {
                let place = &mut places[usize::from(bytes[member as usize])];
                dealt_members[halves(*place).0] = member;
                *place += 1;
            }
            let (occurrences, dealt) = sides(&mut occurrences, node.side);
            let stretch = &mut spelled[spelled_bytes..][..occurrence_count];
            for (slot, &number) in stretch.iter_mut().zip(&occurrences[occurrence_start..]) {
                *slot = bytes[number as usize];
                let place = &mut places[usize::from(*slot)];
                dealt[halves(*place).1] = number;
                *place += 1 << 32;
            }
            for &byte in &seen[..seen_count] {
                places[usize::from(byte)] = 0;
            }
            if !is_root {
                suffixes[suffix_count] = Suffix(SPELLED | position as u32);
                suffix_count += 1;
                stretches[position] = SPELLED | (self.spelled_starts.len() as u32 - 1);
                spelled_bytes += occurrence_count;
                self.spelled_starts.push(spelled_bytes as u32);
            }
        }
        self.suffix_count = suffix_count;
        Ok(())
    }

    pub fn suffixes(&self) -> &[Suffix] {
        &self.suffixes[..self.suffix_count]
    }

    /// Writes the stretch of the suffix at `position`, which follows `byte` in the dictionary, to
    /// the start of a padded `column`. Returns its length.
    #[inline(always)]
    pub fn write_stretch(&self, position: usize, byte: u8, column: &mut [u8]) -> usize {
        let stretch = self.stretches[position];
        if stretch & SPELLED == 0 {
            let length = stretch as usize;
            column[..32].fill(byte);
            if length > 32 {
                column[..length].fill(byte);
            }
            return length;
        }
        let number = (stretch & !SPELLED) as usize;
        let start = self.spelled_starts[number] as usize;
        let length = self.spelled_starts[number + 1] as usize - start;
        column[..32].copy_from_slice(&self.spelled[start..start + 32]);
        if length > 32 {
            column[..length].copy_from_slice(&self.spelled[start..start + length]);
        }
        length
    }
}

/// The copy of a list to read, and the one to deal into.
#[inline(always)]
fn sides<'a>(lists: &'a mut [&mut [u32]; 2], side: bool) -> (&'a [u32], &'a mut [u32]) {
    let [first, second] = lists;
    if side {
        (second, first)
    } else {
        (first, second)
    }
}

/// How many bytes two or more phrases share before their last `depth`.
#[inline(always)]
fn shared_bytes(dictionary: &[u8], phrases: &[Phrase], members: &[u32], depth: usize) -> usize {
    let mut shared = 0;
    loop {
        let (mut any, mut all) = (0, u64::MAX);
        for &member in members {
            let end = phrases[member as usize].last as usize + 1 - depth - shared;
            let word = u64::from_le_bytes(word_at(dictionary, end - 8));
            (any, all) = (any | word, all & word);
        }
        shared += (any ^ all).leading_zeros() as usize / 8;
        if any != all {
            return shared;
        }
    }
}

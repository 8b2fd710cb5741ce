//! Finds each distinct suffix of the phrases, and its stretch of the last column.
//!
//! The rotations that start with one suffix are adjacent rows, ordered by what follows their
//! phrases. So we start from all occurrences of all phrases in that order, and read the phrases
//! backwards. While a set of phrases agrees on the next byte, the suffix so far has a run of that
//! byte as its stretch. Where they disagree, the stretch is spelled out, and the occurrences are
//! dealt, still in order, into a set for each byte.

use fearless_simd::{Level, dispatch, prelude::*, u32x16};

use super::super::arena::Arena;
use super::super::{PADDING_BYTES, word_at};
use super::GaveUp;
use super::dictionary::{Parse, Phrase};

/// With more suffixes, sorting directly is as fast: 14 ns/B either way on machine code.
const SUFFIXES_MAX: usize = 450_000;

/// Marks a suffix's position, and the number of its stretch, when the stretch is spelled out.

const SPELLED: u32 = 1 << 31;

/// The distinct suffixes. Each is known by its position in the first phrase that has it.
#[derive(Clone, Copy)]
pub(super) struct Suffixes<'a> {
    positions: &'a [u32],
    /// By position: the length of a run of the byte before, or the number of a spelled stretch.
    stretches: &'a [u32],
    /// The spelled stretches end to end, and where each starts.
    spelled: &'a [u8],
    spelled_starts: &'a [u32],
}

impl Suffixes<'_> {
    pub fn count(self) -> usize {
        self.positions.len()
    }

    /// A suffix's position, and whether its stretch is spelled out.
    #[inline(always)]
    pub fn get(self, number: usize) -> (usize, bool) {
        let marked = self.positions[number];
        ((marked & !SPELLED) as usize, marked & SPELLED != 0)
    }

    /// Writes the stretch of the suffix at `position`, which follows `byte` in the dictionary, to
    /// the start of a padded `column`. Returns its length.
    #[inline(always)]
    pub fn write_stretch(self, position: usize, byte: u8, column: &mut [u8]) -> usize {
        // Most stretches fit one vector, which is written whole.
        const SHORT_BYTES: usize = 32;
        let stretch = self.stretches[position];
        if stretch & SPELLED == 0 {
            let length = stretch as usize;
            column[..SHORT_BYTES].fill(byte);
            if length > SHORT_BYTES {
                column[..length].fill(byte);
            }
            return length;
        }
        let number = (stretch & !SPELLED) as usize;
        let start = self.spelled_starts[number] as usize;
        let length = self.spelled_starts[number + 1] as usize - start;
        column[..SHORT_BYTES].copy_from_slice(&self.spelled[start..start + SHORT_BYTES]);
        if length > SHORT_BYTES {
            column[..length].copy_from_slice(&self.spelled[start..start + length]);
        }
        length
    }
}

/// `occurrences` holds each phrase of a block of `length` bytes, ordered by what follows it.
pub(super) fn find<'a>(
    cpu: Level,
    arena: &mut Arena<'a>,
    parse: Parse,
    occurrences: &mut [u32],
    length: usize,
) -> Result<Suffixes<'a>, GaveUp> {
    let (dictionary, phrases) = (parse.dictionary, &parse.phrases[..]);
    let mut found = Found {
        positions: arena.take(dictionary.len().min(SUFFIXES_MAX) + 16)?,
        count: 0,
        stretches: arena.take(dictionary.len())?,
        spelled_starts: arena.take(phrases.len() + 1)?,
        spelled_count: 0,
        spelled: arena.take(length + PADDING_BYTES)?,
    };
    found.spelled_starts[0] = 0;
    let mut loan = arena.lend();
    let lists = Lists {
        members: [loan.take(phrases.len())?, loan.take(phrases.len())?],
        occurrences: [occurrences, parse.numbers],
        bytes: loan.take(phrases.len())?,
        own_ends: loan.take(phrases.len())?,
    };
    dispatch!(cpu, simd => walk(simd, dictionary, phrases, lists, &mut found))?;
    Ok(Suffixes {
        positions: &found.positions[..found.count],
        stretches: found.stretches,
        spelled: found.spelled,
        spelled_starts: found.spelled_starts,
    })
}

/// [`Suffixes`] in the making.
struct Found<'a> {
    positions: &'a mut [u32],
    count: usize,
    stretches: &'a mut [u32],
    spelled: &'a mut [u8],
    spelled_starts: &'a mut [u32],
    spelled_count: usize,
}

impl Found<'_> {
    /// Adds `count` suffixes from `position` on, each with a run of `run_bytes`.
    #[inline(always)]
    fn add_runs<S: Simd>(
        &mut self,
        simd: S,
        position: usize,
        count: usize,
        run_bytes: u32,
    ) -> Result<(), GaveUp> {
        if self.count + count > SUFFIXES_MAX {
            return Err(GaveUp::Unsuited);
        }
        let mut offset = 0;
        loop {
            let positions = u32x16::from_fn(simd, |lane| lane as u32) + (position + offset) as u32;
            positions.store_slice(&mut self.positions[self.count + offset..][..16]);
            let stretches = &mut self.stretches[position + offset..][..16];
            let inside = positions.simd_lt((position + count) as u32);
            inside
                .select(
                    u32x16::splat(simd, run_bytes),
                    u32x16::from_slice(simd, stretches),
                )
                .store_slice(stretches);
            offset += 16;
            if offset >= count {
                self.count += count;
                return Ok(());
            }
        }
    }

    /// Gives a suffix a spelled stretch in place of its run, and returns where that starts.
    #[inline(always)]
    fn spell(&mut self, number: usize, position: usize, length: usize) -> usize {
        let start = self.spelled_starts[self.spelled_count];
        self.spelled_starts[self.spelled_count + 1] = start + length as u32;
        self.stretches[position] = SPELLED | self.spelled_count as u32;
        self.positions[number] = SPELLED | position as u32;
        self.spelled_count += 1;
        start as usize
    }
}

/// A node is a range of one copy of each list, and its children divide that range of the other.
struct Lists<'a> {
    members: [&'a mut [u32]; 2],
    occurrences: [&'a mut [u32]; 2],
    /// By phrase: its byte before the suffix in hand.
    bytes: &'a mut [u8],
    /// By phrase: the position of that byte. In the end, the suffixes up to there are its alone.
    own_ends: &'a mut [u32],
}

/// Two or more phrases that share a suffix, or all of them.
#[derive(Clone, Copy, Default)]
struct Node {
    start: Pair,
    size: Pair,
    /// The length of the shared suffix.
    depth: u32,
    /// Which copy of the lists holds it.
    side: bool,
}

/// A number of members in the low half and of occurrences in the high half, added in one step.
type Pair = u64;

#[inline(always)]
fn halves(pair: Pair) -> (usize, usize) {
    (pair as u32 as usize, (pair >> 32) as usize)
}

#[inline(always)]
fn walk<S: Simd>(
    simd: S,
    dictionary: &[u8],
    phrases: &[Phrase],
    mut lists: Lists,
    found: &mut Found,
) -> Result<(), GaveUp> {
    for (number, member) in lists.members[0].iter_mut().enumerate() {
        *member = number as u32;
    }
    // The nodes on the stack have no phrase in common.
    let mut stack = vec![Node::default(); phrases.len() / 2 + 1];
    stack[0].size = phrases.len() as u64 | (lists.occurrences[0].len() as u64) << 32;
    let mut stack_length = 1;
    let mut sizes: [Pair; 256] = [0; 256];
    let (mut member_places, mut occurrence_places) = ([0; 256], [0; 256]);
    let mut seen = [0_u8; 257];

    while stack_length > 0 {
        stack_length -= 1;
        let node = stack[stack_length];
        let (member_start, occurrence_start) = halves(node.start);
        let (member_count, occurrence_count) = halves(node.size);
        let (members, dealt_members) = sides(&mut lists.members, node.side);
        let (occurrences, dealt_occurrences) = sides(&mut lists.occurrences, node.side);
        let members = &members[member_start..][..member_count];
        let occurrences = &occurrences[occurrence_start..][..occurrence_count];

        // The empty suffix at the root has no rows: its stretch is spelled, then overwritten.
        let (mut depth, mut stretch_start) = (node.depth as usize, 0);
        if depth > 0 {
            let shared = shared_bytes(dictionary, phrases, members, depth);
            depth += shared;
            let position = phrases[members[0] as usize].last as usize + 1 - depth;
            let longest = found.count;
            found.add_runs(simd, position, shared + 1, occurrence_count as u32)?;
            stretch_start = found.spell(longest, position, occurrence_count);
        }

        let mut seen_count = 0;
        for &member in members {
            let phrase = phrases[member as usize];
            let position = phrase.last as usize - depth;
            let byte = dictionary[position];
            lists.bytes[member as usize] = byte;
            lists.own_ends[member as usize] = position as u32;
            let size = &mut sizes[usize::from(byte)];
            seen[seen_count] = byte;
            seen_count += usize::from(*size == 0);
            *size += 1 | u64::from(phrase.count) << 32;
        }
        let stretch = &mut found.spelled[stretch_start..][..occurrence_count];
        for (byte, &number) in stretch.iter_mut().zip(occurrences) {
            *byte = lists.bytes[number as usize];
        }

        let mut start = node.start;
        for byte in seen[..seen_count].iter().map(|&byte| usize::from(byte)) {
            let size = std::mem::take(&mut sizes[byte]);
            (member_places[byte], occurrence_places[byte]) = (start as u32, (start >> 32) as u32);
            stack[stack_length] = Node {
                start,
                size,
                depth: depth as u32 + 1,
                side: !node.side,
            };
            stack_length += usize::from(halves(size).0 > 1);
            start += size;
        }
        if seen_count < member_count {
            let member_bytes = members.iter().map(|&member| lists.bytes[member as usize]);
            deal(members, member_bytes, &mut member_places, dealt_members);
            deal(
                occurrences,
                stretch.iter().copied(),
                &mut occurrence_places,
                dealt_occurrences,
            );
        }
    }

    // A whole phrase is no suffix: its rows belong to its first byte, as the end of other phrases.
    for (phrase, &end) in phrases.iter().zip(&*lists.own_ends) {
        let count = (end - phrase.first) as usize;
        found.add_runs(simd, phrase.first as usize + 1, count, phrase.count)?;
    }
    Ok(())
}

/// Puts each of `numbers` in the next place for its byte. A vector filter for each byte instead
/// made blocks only 2% faster.
#[inline(always)]
fn deal(
    numbers: &[u32],
    bytes: impl Iterator<Item = u8>,
    places: &mut [u32; 256],
    dealt: &mut [u32],
) {
    for (&number, byte) in numbers.iter().zip(bytes) {
        let place = places[usize::from(byte)];
        places[usize::from(byte)] = place + 1;
        dealt[place as usize] = number;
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

//! Finds each distinct suffix of the phrases, and its stretch of the last column.
//!
//! The rotations that start with one suffix are adjacent rows, ordered by what follows their
//! phrases. So we start from all occurrences of all phrases in that order, and read the phrases
//! backwards. While a set of phrases agrees on the next byte, the suffix so far has a run of that
//! byte as its stretch. Where they disagree, the stretch is spelled out, and the occurrences are
//! dealt, still in order, into a set for each byte.

use fearless_simd::{Level, dispatch, prelude::*};

use super::super::word_at;
use super::GaveUp;
use super::dictionary::{Parse, Phrase, SPARE_NUMBERS};
use super::suffixes::{Found, Suffixes};
use crate::bzip2::arena::Arena;

/// Numbers are dealt this many at a time: first their places, then the stores. One loop for both
/// takes twice as long, as each place then waits to learn where the store before it went.
const TILE_NUMBERS: usize = 256;

/// `occurrences` holds each phrase of a block of `length` bytes, ordered by what follows it,
/// and then slack.
pub(super) fn find<'a>(
    cpu: Level,
    arena: &mut Arena<'a>,
    parse: Parse,
    occurrences: &mut [u32],
    length: usize,
) -> Result<Suffixes<'a>, GaveUp> {
    let (dictionary, phrases) = (parse.dictionary, &parse.phrases[..]);
    let mut found = Found::new(arena, &parse, length)?;
    let mut loan = arena.lend();
    let lists = Lists {
        members: [
            loan.take(phrases.len() + SPARE_NUMBERS)?,
            loan.take(phrases.len() + SPARE_NUMBERS)?,
        ],
        occurrences: [occurrences, parse.numbers],
        bytes: loan.take(phrases.len())?,
        member_bytes: loan.take(phrases.len() + SPARE_NUMBERS)?,
        own_ends: loan.take(phrases.len())?,
    };
    dispatch!(cpu, simd => walk(simd, dictionary, phrases, lists, &mut found))?;
    Ok(found.finish())
}

/// A node is a range of one copy of each list, and its children divide that range of the other.
/// Nodes are visited from right to left, so a write may run past the end of its node.
struct Lists<'a> {
    members: [&'a mut [u32]; 2],
    occurrences: [&'a mut [u32]; 2],
    /// By phrase: its byte before the suffix in hand.
    bytes: &'a mut [u8],
    /// The same by place in the node in hand.
    member_bytes: &'a mut [u8],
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
    /// The first byte of the shared suffix.
    byte: u8,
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
    found.assume_unshared(simd, phrases);
    // The nodes on the stack have no phrase in common.
    let mut stack = vec![Node::default(); phrases.len() / 2 + 1];
    stack[0].size =
        phrases.len() as u64 | ((lists.occurrences[0].len() - SPARE_NUMBERS) as u64) << 32;
    let mut stack_length = 1;
    let mut sizes: [Pair; 256] = [0; 256];
    let (mut member_places, mut occurrence_places) = ([0; 256], [0; 256]);
    let mut tile = [0; TILE_NUMBERS];
    let mut seen = [0_u8; 257];

    while stack_length > 0 {
        stack_length -= 1;
        let node = stack[stack_length];
        let (member_start, occurrence_start) = halves(node.start);
        let (member_count, occurrence_count) = halves(node.size);
        let (members, dealt_members) = sides(&mut lists.members, node.side);
        let (occurrences, dealt_occurrences) = sides(&mut lists.occurrences, node.side);
        let padded_members = &members[member_start..];
        let padded_occurrences = &occurrences[occurrence_start..];
        let members = &padded_members[..member_count];
        let occurrences = &padded_occurrences[..occurrence_count];

        // The empty suffix at the root has no rows: its stretch is spelled, then overwritten.
        let (mut depth, mut stretch_start) = (node.depth as usize, 0);
        if depth > 0 {
            let shared = shared_bytes(dictionary, phrases, members, depth);
            depth += shared;
            let position = phrases[members[0] as usize].last as usize + 1 - depth;
            stretch_start = found.add_shared(simd, position, shared, occurrence_count as u32)?;
        }

        let mut seen_count = 0;
        for (&member, member_byte) in members.iter().zip(&mut *lists.member_bytes) {
            let phrase = phrases[member as usize];
            let position = phrase.last as usize - depth;
            let byte = dictionary[position];
            *member_byte = byte;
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

        let (mut start, first_child) = (node.start, stack_length);
        for byte in seen[..seen_count].iter().map(|&byte| usize::from(byte)) {
            let size = std::mem::take(&mut sizes[byte]);
            (member_places[byte], occurrence_places[byte]) = (start as u32, (start >> 32) as u32);
            stack[stack_length] = Node {
                start,
                size,
                depth: depth as u32 + 1,
                side: !node.side,
                byte: byte as u8,
            };
            stack_length += usize::from(halves(size).0 > 1);
            start += size;
        }
        let children = &stack[first_child..stack_length];
        let members = Keyed {
            numbers: padded_members,
            bytes: lists.member_bytes,
            count: member_count,
        };
        let occurrences = Keyed {
            numbers: padded_occurrences,
            bytes: &found.spelled[stretch_start..],
            count: occurrence_count,
        };
        if children.len() <= S::u32s::LEN * 3 / 4 {
            for child in children {
                let (member_start, occurrence_start) = halves(child.start);
                members.filter(simd, child.byte, &mut dealt_members[member_start..]);
                occurrences.filter(simd, child.byte, &mut dealt_occurrences[occurrence_start..]);
            }
        } else {
            members.deal(&mut tile, &mut member_places, dealt_members);
            occurrences.deal(&mut tile, &mut occurrence_places, dealt_occurrences);
        }
    }

    // A whole phrase is no suffix: its rows belong to its first byte, as the end of other phrases.
    for (phrase, &end) in phrases.iter().zip(&*lists.own_ends) {
        let count = (end - phrase.first) as usize;
        found.add(simd, phrase.first as usize + 1, count)?;
    }
    Ok(())
}

/// `count` numbers with a byte each. Both lists have slack.
#[derive(Clone, Copy)]
struct Keyed<'a> {
    numbers: &'a [u32],
    bytes: &'a [u8],
    count: usize,
}

impl Keyed<'_> {
    /// Puts each number in the next place for its byte.
    #[inline(always)]
    fn deal(self, tile: &mut [u32; TILE_NUMBERS], places: &mut [u32; 256], dealt: &mut [u32]) {
        let numbers = self.numbers[..self.count].chunks(TILE_NUMBERS);
        for (numbers, bytes) in numbers.zip(self.bytes[..self.count].chunks(TILE_NUMBERS)) {
            for (place, &byte) in tile.iter_mut().zip(bytes) {
                *place = places[usize::from(byte)];
                places[usize::from(byte)] = *place + 1;
            }
            for (&place, &number) in tile.iter().zip(numbers) {
                dealt[place as usize] = number;
            }
        }
    }

    /// Copies the numbers that have `byte`, and up to a vector of junk after them.
    #[inline(always)]
    fn filter<S: Simd>(self, simd: S, byte: u8, kept: &mut [u32]) {
        let lanes = S::u32s::LEN;
        let padded_count = self.count.next_multiple_of(lanes);
        let numbers = self.numbers[..padded_count].chunks_exact(lanes);
        let mut kept_count = 0;
        for (numbers, bytes) in numbers.zip(self.bytes[..padded_count].chunks_exact(lanes)) {
            let bytes = S::u32s::from_fn(simd, |lane| bytes[lane].into());
            let has_byte = bytes.simd_eq(u32::from(byte));
            let found = S::u32s::from_slice(simd, numbers).compress(has_byte);
            found.store_slice(&mut kept[kept_count..kept_count + lanes]);
            kept_count += has_byte.to_bitmask().count_ones() as usize;
        }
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

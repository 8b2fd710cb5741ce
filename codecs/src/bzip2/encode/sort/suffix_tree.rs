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
use super::keyed::Keyed;
use super::suffixes::Suffixes;
use crate::bzip2::arena::Arena;

/// Up to this many children, a vector pass for each is faster than dealing to all at once.
const FILTERS_MAX: usize = 6;

/// `occurrences` holds each phrase of a block of `length` bytes, ordered by what follows it,
/// and then slack.
pub(super) fn find<'a>(
    cpu: Level,
    arena: &mut Arena<'a>,
    parse: Parse,
    occurrences: &mut [u16],
    length: usize,
) -> Result<Suffixes<'a>, GaveUp> {
    let (dictionary, phrases) = (parse.dictionary, &parse.phrases[..]);
    let mut found = Suffixes::new(arena, &parse, length)?;
    let mut loan = arena.lend();
    let lists = Lists {
        members: [
            loan.take(phrases.len() + SPARE_NUMBERS)?,
            loan.take(phrases.len() + SPARE_NUMBERS)?,
        ],
        occurrences: [occurrences, parse.numbers],
        bytes: loan.take(1 << 16)?.try_into().expect("so long"),
        member_bytes: loan.take(phrases.len() + SPARE_NUMBERS)?,
        own_ends: loan.take(phrases.len())?,
    };
    dispatch!(cpu, simd => walk(simd, dictionary, phrases, lists, &mut found))?;
    Ok(found.finish())
}

/// A node is a range of one copy of each list, and its children divide that range of the other.
/// Nodes are visited from right to left, so a write may run past the end of its node.
struct Lists<'a> {
    members: [&'a mut [u16]; 2],
    occurrences: [&'a mut [u16]; 2],
    /// By phrase: its byte before the suffix in hand. Any number is in bounds.
    bytes: &'a mut [u8; 1 << 16],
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
    found: &mut Suffixes,
) -> Result<(), GaveUp> {
    for (number, member) in lists.members[0].iter_mut().enumerate() {
        *member = number as u16;
    }
    let mut stack = vec![Node::default()];
    stack[0].size =
        phrases.len() as u64 | ((lists.occurrences[0].len() - SPARE_NUMBERS) as u64) << 32;
    let mut stack_length = 1;
    let mut sizes: [Pair; 256] = [0; 256];
    let (mut member_places, mut occurrence_places) = ([0; 256], [0; 256]);
    let mut seen = [0_u8; 512];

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

        // The empty suffix at the root has no rows.
        let (mut depth, mut stretch_start) = (node.depth as usize, 0);
        if depth > 0 {
            let shared = shared_bytes(dictionary, phrases, members, depth);
            depth += shared;
            let position = phrases[members[0] as usize].last as usize + 1 - depth;
            stretch_start = found.add_shared(simd, position, shared, occurrence_count as u32)?;
        }

        let mut step_back = |member: u16| {
            let phrase = phrases[usize::from(member)];
            let position = phrase.last as usize - depth;
            lists.own_ends[usize::from(member)] = position as u32;
            lists.bytes[usize::from(member)] = dictionary[position];
            dictionary[position]
        };
        let stretch = &mut found.spelled[stretch_start..][..occurrence_count];
        // Nearly half of all nodes are pairs, which below the root have no children.
        if let [first, second] = *members
            && depth > 0
        {
            step_back(first);
            step_back(second);
            spell(lists.bytes, occurrences, stretch);
            continue;
        }
        // In a loop of their own, the cache misses overlap.
        for (&member, member_byte) in members.iter().zip(&mut *lists.member_bytes) {
            *member_byte = step_back(member);
        }
        let mut seen_count = 0;
        for (&member, &byte) in members.iter().zip(&*lists.member_bytes) {
            let count = phrases[usize::from(member)].count;
            let size = &mut sizes[usize::from(byte)];
            seen[seen_count % seen.len()] = byte;
            seen_count += usize::from(*size == 0);
            *size += 1 | u64::from(count) << 32;
        }
        if depth > 0 {
            spell(lists.bytes, occurrences, stretch);
        } else {
            seen[..seen_count].sort_unstable();
        }

        if stack.len() < stack_length + seen_count {
            stack.resize(stack_length + seen_count, Node::default());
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
        if depth == 0 {
            // A phrase's last byte starts what follows it, so the occurrences are in its order.
            members.deal(&mut member_places, dealt_members);
            dealt_occurrences[..occurrence_count]
                .copy_from_slice(&padded_occurrences[..occurrence_count]);
        } else if children.len() <= FILTERS_MAX {
            for child in children {
                let (member_start, occurrence_start) = halves(child.start);
                members.filter(simd, child.byte, &mut dealt_members[member_start..]);
                occurrences.filter(simd, child.byte, &mut dealt_occurrences[occurrence_start..]);
            }
        } else {
            members.deal(&mut member_places, dealt_members);
            occurrences.deal(&mut occurrence_places, dealt_occurrences);
        }
    }

    add_unshared(simd, phrases, lists, found)
}

/// Adds the suffixes that only one phrase has, ending with those of phrases that occur once.
#[inline(always)]
fn add_unshared<S: Simd>(
    simd: S,
    phrases: &[Phrase],
    lists: Lists,
    found: &mut Suffixes,
) -> Result<(), GaveUp> {
    let [repeated, single] = lists.members;
    let mut single_count = 0;
    for (number, phrase) in phrases.iter().enumerate() {
        (repeated[number - single_count], single[single_count]) = (number as u16, number as u16);
        single_count += usize::from(phrase.count == 1);
    }
    // A whole phrase is no suffix: its rows belong to its first byte, as the end of other phrases.
    let own = |number: u16| {
        let phrase = phrases[usize::from(number)];
        (
            phrase.first as usize + 1,
            (lists.own_ends[usize::from(number)] - phrase.first) as usize,
            phrase.count,
        )
    };
    for &number in &repeated[..phrases.len() - single_count] {
        let (position, count, row_count) = own(number);
        found.add(simd, position, count, row_count)?;
    }
    for &number in &single[..single_count] {
        let (position, count, _) = own(number);
        found.add_singles(simd, position, count)?;
    }
    Ok(())
}

/// Writes the byte of each of `numbers`.
#[inline(always)]
fn spell(bytes: &[u8; 1 << 16], numbers: &[u16], stretch: &mut [u8]) {
    for (byte, &number) in stretch.iter_mut().zip(numbers) {
        *byte = bytes[usize::from(number)];
    }
}

/// The copy of a list to read, and the one to deal into.
#[inline(always)]
fn sides<'a>(lists: &'a mut [&mut [u16]; 2], side: bool) -> (&'a [u16], &'a mut [u16]) {
    let [first, second] = lists;
    if side {
        (second, first)
    } else {
        (first, second)
    }
}

/// How many bytes two or more phrases share before their last `depth`.
#[inline(always)]
fn shared_bytes(dictionary: &[u8], phrases: &[Phrase], members: &[u16], depth: usize) -> usize {
    let mut shared = 0;
    loop {
        let word = |member: u16| {
            let end = phrases[usize::from(member)].last as usize + 1 - depth - shared;
            u64::from_le_bytes(word_at(dictionary, end - 8))
        };
        let (first, mut differences) = (word(members[0]), 0);
        for &member in &members[1..] {
            differences |= first ^ word(member);
            if differences >> 56 != 0 {
                break;
            }
        }
        shared += differences.leading_zeros() as usize / 8;
        if differences != 0 {
            return shared;
        }
    }
}

//! Hadoop's counters for lines that pass the sorter without being parsed.

use std::io;

use fearless_simd::{Level, dispatch, prelude::*, u8x64};
use memchr::{memchr, memchr2};
use pipemill_codecs::{Buffer, Bytes, Sink, Source};

use super::cursor::vint_bytes;
use super::shuffle::KeyedLines;
use crate::control::Counter;

/// What Hadoop stores for a `Text` of `length`.
fn text_bytes(length: usize) -> usize {
    vint_bytes(length as i64) + length
}

/// Adds up the size that Hadoop would store for the lines that pass, which all end in LF.
pub struct Weighed<'a, S> {
    sink: S,
    lines: KeyedLines,
    /// Of the line that the last piece ended in.
    separator_count: usize,
    /// How much has passed of that line's key, or else of its value.
    side_bytes: usize,
    stored_bytes: &'a Counter,
}

impl<'a, S> Weighed<'a, S> {
    pub fn new(sink: S, lines: KeyedLines, stored_bytes: &'a Counter) -> Self {
        Self {
            sink,
            lines,
            separator_count: 0,
            side_bytes: 0,
            stored_bytes,
        }
    }

    #[inline(always)]
    fn weigh(&mut self, simd: impl Simd, piece: &[u8]) -> usize {
        let (blocks, rest) = piece.as_chunks();
        let mut extra_bytes = 0;
        for block in blocks {
            extra_bytes += self.extra_bytes(simd, block, block.len());
        }
        if !rest.is_empty() {
            let mut block = [0; 64];
            block[..rest.len()].copy_from_slice(rest);
            extra_bytes += self.extra_bytes(simd, &block, rest.len());
        }
        piece.len() + extra_bytes
    }

    /// What Hadoop stores for the first `length` bytes of `block`, beyond that many. The separator
    /// and the LF stand for the lengths of key and value, so only a line that is all key, or a side
    /// whose length takes several bytes, adds any.
    #[inline(always)]
    fn extra_bytes(&mut self, simd: impl Simd, block: &[u8; 64], length: usize) -> usize {
        let (unused_bits, field_count) = (64 - length as u32, self.lines.key_field_count);
        let bytes = u8x64::from_slice(simd, block);
        let line_ends = bytes.simd_eq(u8x64::splat(simd, b'\n')).to_bitmask();
        let separators = bytes.simd_eq(u8x64::splat(simd, self.lines.separator));
        let separators = separators.to_bitmask() & !line_ends & u64::MAX >> unused_bits;

        // All the lines advance a field in each round: subtracting a field's first bit clears the
        // next stop. The line that was under way joins for as many rounds as its key has fields left.
        let stops = separators | line_ends;
        let round_count = field_count.min(block.len() + 1);
        let fields_left = field_count.saturating_sub(self.separator_count);
        let joining_round = round_count.saturating_sub(fields_left);
        let (mut passed, mut reached) = (line_ends, 0);
        for round in 0..round_count {
            let starts = passed << 1 | u64::from(round == joining_round);
            let field_ends = stops & !stops.wrapping_sub(starts);
            reached |= field_ends;
            passed = field_ends & separators;
        }
        let (side_ends, bare_ends) = (passed | line_ends, reached & line_ends);

        let last_line = !u64::MAX.unbounded_shr(line_ends.leading_zeros());
        self.separator_count *= usize::from(line_ends == 0);
        self.separator_count += (separators & last_line).count_ones() as usize;
        if side_ends == 0 {
            self.side_bytes += length;
            return 0;
        }
        // A side that lies within a block is short.
        let first_side_bytes = self.side_bytes + side_ends.trailing_zeros() as usize;
        self.side_bytes = (side_ends.leading_zeros() - unused_bits) as usize;
        bare_ends.count_ones() as usize + vint_bytes(first_side_bytes as i64) - 1
    }
}

impl<S: Sink> Sink for Weighed<'_, S> {
    fn push(&mut self, piece: Bytes) -> io::Result<()> {
        let stored_bytes = dispatch!(Level::new(), simd => self.weigh(simd, &piece));
        self.stored_bytes.add(stored_bytes as u64);
        self.sink.push(piece)
    }

    fn finish(&mut self) -> io::Result<()> {
        self.sink.finish()
    }
}

/// What [`Grouped`] adds to.
pub struct GroupCounters<'a> {
    pub groups: &'a Counter,
    pub lines: Option<&'a Counter>,
    /// As for [`Weighed`].
    pub stored_bytes: Option<&'a Counter>,
}

/// Counts the runs of equal keys in what the sorter gives, whose pieces hold whole lines.
pub struct Grouped<'a, S> {
    source: S,
    lines: KeyedLines,
    /// Whether a line that is all key is given a separator.
    fills_bare: bool,
    last_key: Option<Vec<u8>>,
    counters: GroupCounters<'a>,
}

impl<'a, S> Grouped<'a, S> {
    pub fn new(
        source: S,
        lines: KeyedLines,
        fills_bare: bool,
        counters: GroupCounters<'a>,
    ) -> Self {
        Self {
            source,
            lines,
            fills_bare,
            last_key: None,
            counters,
        }
    }
}

impl<S: Source> Source for Grouped<'_, S> {
    fn pull(&mut self) -> io::Result<Option<Bytes>> {
        let Some(piece) = self.source.pull()? else {
            return Ok(None);
        };
        let (mut group_count, mut line_count, mut stored_bytes) = (0, 0, 0);
        let mut last_key = self.last_key.as_deref();
        let filled = scan_lines(&piece, self.lines, self.fills_bare, |key, value_bytes| {
            // Neighbours differ at their end if anywhere, and that saves calling `memcmp`.
            let is_same = |last: &[u8]| last.last() == key.last() && last == key;
            group_count += u64::from(!last_key.replace(key).is_some_and(is_same));
            line_count += 1;
            stored_bytes += (text_bytes(key.len()) + text_bytes(value_bytes)) as u64;
        });
        self.last_key = last_key.map(<[u8]>::to_vec);
        let counters = &self.counters;
        counters.groups.add(group_count);
        counters.lines.inspect(|lines| lines.add(line_count));
        counters
            .stored_bytes
            .inspect(|total| total.add(stored_bytes));
        Ok(Some(filled.unwrap_or(piece)))
    }
}

/// Shows `visit` each key and its value's length. With `fills_bare`, returns the lines anew if any
/// lacked a separator.
fn scan_lines<'a>(
    bytes: &'a [u8],
    lines: KeyedLines,
    fills_bare: bool,
    mut visit: impl FnMut(&'a [u8], usize),
) -> Option<Bytes> {
    let (mut filled, mut copied_bytes) = (None::<Buffer>, 0);
    let (mut start, mut offset, mut separator_count) = (0, 0, 0);
    while let Some(length) = memchr2(lines.separator, b'\n', &bytes[offset..]) {
        let key_end = offset + length;
        offset = key_end + 1;
        if bytes[key_end] != b'\n' {
            separator_count += 1;
            if separator_count < lines.key_field_count {
                continue;
            }
            offset =
                memchr(b'\n', &bytes[offset..]).map_or(bytes.len(), |length| offset + length + 1);
        } else if fills_bare {
            let filled = filled.get_or_insert_default();
            filled.extend_from_slice(&bytes[copied_bytes..key_end]);
            filled.push(lines.separator);
            copied_bytes = key_end;
        }
        visit(&bytes[start..key_end], (offset - key_end).saturating_sub(2));
        (start, separator_count) = (offset, 0);
    }
    filled.map(|mut filled| {
        filled.extend_from_slice(&bytes[copied_bytes..]);
        filled.freeze()
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::select;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 2000,
            rng_seed: RngSeed::Fixed(5),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn lines_to_reduce_weigh_the_same_however_they_are_cut(
            runs in prop::collection::vec(
                (select(&b"a\t\0\n"[..]), select(&[1, 1, 1, 2, 9, 63, 64, 127, 128, 256][..])),
                0..40,
            ),
            separator in select(&b"\t\0"[..]),
            key_field_count in select(&[1, 1, 2, 3, 64, 65, 130][..]),
            piece_bytes in 1..300_usize,
        ) {
            let mut text: Vec<u8> = runs.iter().flat_map(|&(byte, count)| vec![byte; count]).collect();
            text.push(b'\n');
            let lines = KeyedLines { separator, key_field_count };
            let mut expected = 0;
            scan_lines(&text, lines, false, |key, value_bytes| {
                expected += text_bytes(key.len()) + text_bytes(value_bytes);
            });
            let counter = Counter::default();
            for level in [Level::new(), Level::baseline()] {
                let mut weighed = Weighed::new((), lines, &counter);
                let weigh = |piece| dispatch!(level, simd => weighed.weigh(simd, piece));
                prop_assert_eq!(text.chunks(piece_bytes).map(weigh).sum::<usize>(), expected);
            }
        }
    }
}

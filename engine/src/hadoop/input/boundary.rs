//! Where one split's lines end and the next one's begin.
//!
//! Both splits search from the same offset and so agree: the boundary is the end of the first
//! terminator found from there. That gives Hadoop's rule, by which [s, e) owns the lines that
//! start at s < p <= e.

use crate::hadoop::record::text::Terminator;

/// A search for the first boundary in a stream.
pub struct BoundarySearch {
    terminator: Terminator,
    /// How many bytes before a match must have been seen to know that it is a terminator. In `|||`,
    /// which `||` counts depends on where the run began, so such a match is passed over.
    context_bytes: usize,
    tail: Vec<u8>,
}

impl BoundarySearch {
    pub fn new(terminator: &Terminator) -> Self {
        let context_bytes = match terminator {
            Terminator::Custom(finder) => {
                let text = finder.needle();
                let overlaps_itself = (1..text.len()).any(|shift| text.starts_with(&text[shift..]));
                if overlaps_itself { text.len() - 1 } else { 0 }
            }
            Terminator::Newline => 0,
        };
        Self {
            terminator: terminator.clone(),
            context_bytes,
            tail: Vec::new(),
        }
    }

    /// Takes the next piece, and says where in it the boundary is.
    pub fn feed(&mut self, piece: &[u8]) -> Option<usize> {
        let earlier_bytes = self.tail.len();
        self.tail.extend_from_slice(piece);
        let (mut from, mut trusted_from) = (0, self.context_bytes);
        while let Some(found) = self.terminator.find(&self.tail[from..], false) {
            if from + found.start >= trusted_from {
                return Some(from + found.end - earlier_bytes);
            }
            trusted_from = from + found.end;
            from += found.start + 1;
        }
        let kept_bytes = self.context_bytes + self.terminator.length_max() - 1;
        self.tail
            .drain(..self.tail.len().saturating_sub(kept_bytes));
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_boundary_is_the_same_however_the_stream_is_cut() {
        for (delimiter, text, expected) in [
            (None, "ab\r\ncd\n", Some(4)),
            (None, "\rb\n", Some(1)),
            (None, "ab\r", None),
            (Some("<>"), "<><>", Some(2)),
            (Some("||"), "a||||b||", Some(3)),
            (Some("||"), "||||b||c", Some(7)),
            (Some("aba"), "bababa.aba", Some(10)),
        ] {
            for piece_bytes in 1..=text.len() {
                let mut search =
                    BoundarySearch::new(&Terminator::new(delimiter.map(str::as_bytes)));
                let mut pieces = text.as_bytes().chunks(piece_bytes).enumerate();
                let found = pieces
                    .find_map(|(index, piece)| Some(index * piece_bytes + search.feed(piece)?));
                assert_eq!(found, expected, "{text:?} in pieces of {piece_bytes}");
            }
        }
    }
}

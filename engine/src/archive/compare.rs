//! Compares two streams, however each is cut into pieces.

use std::io;

use pipemill_codecs::{Bytes, Source};

/// How one stream relates to another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Likeness {
    Equal,
    /// The other starts with it, and goes on.
    Start,
    Different,
}

/// How `stream` relates to `other`.
pub fn compare(stream: &mut dyn Source, other: &mut dyn Source) -> io::Result<Likeness> {
    let (mut left, mut right) = (Bytes::new(), Bytes::new());
    loop {
        if left.is_empty() {
            left = stream.pull()?.unwrap_or_default();
        }
        if right.is_empty() {
            right = other.pull()?.unwrap_or_default();
        }
        let shared = left.len().min(right.len());
        match (left.is_empty(), right.is_empty()) {
            (true, true) => return Ok(Likeness::Equal),
            (true, false) => return Ok(Likeness::Start),
            (false, false) if left.split_to(shared) == right.split_to(shared) => {}
            (false, _) => return Ok(Likeness::Different),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::VecDeque;

    use super::*;

    #[test]
    fn the_cuts_do_not_matter() {
        let cut = |text: &'static str, size| -> VecDeque<_> {
            text.as_bytes()
                .chunks(size)
                .map(Bytes::from_static)
                .collect()
        };
        let cases = [
            ("abcdef", Likeness::Equal),
            ("abcde", Likeness::Start),
            ("", Likeness::Start),
            ("abcdeF", Likeness::Different),
            ("abcdefg", Likeness::Different),
        ];
        for ((text, expected), size) in cases
            .into_iter()
            .flat_map(|case| (1..8).map(move |size| (case, size)))
        {
            let found = compare(&mut cut(text, size), &mut cut("abcdef", 4)).unwrap();
            assert_eq!(found, expected, "{text} in pieces of {size}");
        }
    }
}

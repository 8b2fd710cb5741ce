//! Every order is compiled to normalised keys, which compare as plain bytes.
//!
//! A normalised key joins one encoding for each key specification. No encoding but the last is a
//! prefix of another, so the first difference decides, and inverting its bytes reverses it.

use std::ops::Range;

use memchr::memchr2_iter;

use super::fields::KeyFields;
use super::subject::Subject;

/// How records are ordered. Those that tie keep the order of the input.
#[derive(Clone, Debug)]
pub enum KeyOrder {
    /// By the whole subject (see [`Records`](super::Records)) as unsigned bytes, a prefix first.
    Bytes,
    /// By fields of the subject. Under Hadoop's rules a missing key comes first, and ties with
    /// another that is missing.
    Fields(KeyFields),
}

impl KeyOrder {
    /// Whether the normalised key is a part of the subject as it stands, and needs no copy.
    pub(crate) fn is_in_place(&self) -> bool {
        match self {
            Self::Bytes => true,
            Self::Fields(fields) => {
                !fields.is_hadoop() && matches!(fields.specs[..], [only] if only.is_plain())
            }
        }
    }

    /// Where the normalised key is, for an order that [`is_in_place`](Self::is_in_place).
    #[inline]
    pub(crate) fn range_in(&self, subject: Subject<'_>) -> Range<usize> {
        match self {
            Self::Bytes => 0..subject.len(),
            Self::Fields(fields) => fields.range(&fields.specs[0], subject).unwrap_or_default(),
        }
    }

    /// Appends the normalised key of `subject`.
    pub(crate) fn normalise(&self, subject: Subject<'_>, key: &mut Vec<u8>) {
        let Self::Fields(fields) = self else {
            return key.extend_from_slice(&subject);
        };
        for (index, spec) in fields.specs.iter().enumerate() {
            let start = key.len();
            let range = fields.range(spec, subject);
            if fields.is_hadoop() {
                key.push(range.is_some().into());
            }
            if let Some(range) = range {
                let text = &subject[range.clone()];
                match (spec.is_numeric, fields.is_hadoop()) {
                    (true, true) => push_hadoop_number(text, subject[range.start], key),
                    (true, false) => push_sort_number(text, key),
                    _ if spec.is_plain() && index + 1 == fields.specs.len() => {
                        key.extend_from_slice(text);
                    }
                    _ => push_delimited(text, key),
                }
            }
            if spec.is_reversed {
                invert(&mut key[start..]);
            }
        }
    }
}

/// Appends `text` and a 0, with 0 written as 1 1 and 1 as 1 2.
pub(crate) fn push_delimited(text: &[u8], key: &mut Vec<u8>) {
    let mut start = 0;
    for at in memchr2_iter(0, 1, text) {
        key.extend_from_slice(&text[start..at]);
        key.extend_from_slice(&[1, text[at] + 1]);
        start = at + 1;
    }
    key.extend_from_slice(&text[start..]);
    key.push(0);
}

fn invert(bytes: &mut [u8]) {
    bytes.iter_mut().for_each(|byte| *byte = !*byte);
}

/// The number at the start of a text, of any length. No digits at all make a zero.
struct Decimal<'a> {
    has_minus: bool,
    /// Without leading zeros.
    whole: &'a [u8],
    /// Without trailing zeros.
    fraction: &'a [u8],
    /// The byte after the whole digits.
    next: Option<u8>,
}

impl<'a> Decimal<'a> {
    #[inline]
    fn read(text: &'a [u8]) -> Self {
        let digits = |text: &'a [u8]| {
            text.split_at(
                text.iter()
                    .position(|byte| !byte.is_ascii_digit())
                    .unwrap_or(text.len()),
            )
        };
        let unsigned = text.strip_prefix(b"-");
        let (mut whole, rest) = digits(unsigned.unwrap_or(text));
        let mut fraction = rest
            .strip_prefix(b".")
            .map_or(&[][..], |rest| digits(rest).0);
        while let [b'0', shorter @ ..] = whole {
            whole = shorter;
        }
        while let [shorter @ .., b'0'] = fraction {
            fraction = shorter;
        }
        Self {
            has_minus: unsigned.is_some(),
            whole,
            fraction,
            next: rest.first().copied(),
        }
    }

    fn is_zero(&self) -> bool {
        self.whole.is_empty() && self.fraction.is_empty()
    }

    /// Appends the count of whole digits under a set top bit, each digit plus one as a nibble, a
    /// zero nibble and `tie_break`. All is inverted for a negative number.
    #[inline]
    fn push(&self, tie_break: Option<u8>, key: &mut Vec<u8>) {
        let start = key.len();
        match self.whole.len() {
            short @ ..0x7F => key.push(0x80 | short as u8),
            long => {
                key.push(0xFF);
                key.extend_from_slice(&(long as u32).to_be_bytes());
            }
        }
        let nibble = |digit: &u8| digit - b'0' + 1;
        let (pairs, odd) = self.whole.as_chunks::<2>();
        key.extend(
            pairs
                .iter()
                .map(|[high, low]| nibble(high) << 4 | nibble(low)),
        );
        let mut rest = odd.iter().chain(self.fraction).map(nibble);
        loop {
            let (high, low) = (rest.next(), rest.next());
            key.push(high.unwrap_or(0) << 4 | low.unwrap_or(0));
            if low.is_none() {
                break;
            }
        }
        key.extend(tie_break);
        if self.has_minus && !self.is_zero() {
            invert(&mut key[start..]);
        }
    }
}

/// As `sort -n`, which skips blanks. A newline can be one of them only in a NUL-ended record.
fn push_sort_number(mut text: &[u8], key: &mut Vec<u8>) {
    while let [b' ' | b'\t' | b'\n', rest @ ..] = text {
        text = rest;
    }
    Decimal::read(text).push(None, key);
}

/// Hadoop orders equal whole numbers by the signed byte after their digits, or by `first_byte`
/// where there is none. It calls `1.0` equal to `1` and to `1a`, and `-0` equal to `0` and to `a`,
/// though those differ: here they equal the bare number.
fn push_hadoop_number(text: &[u8], first_byte: u8, key: &mut Vec<u8>) {
    let number = Decimal::read(text);
    let tie_break = match number.next {
        next if number.is_zero() && (number.has_minus || next == Some(b'.')) => b'0',
        None | Some(b'.') => first_byte,
        Some(next) => next,
    };
    number.push(number.fraction.is_empty().then_some(tie_break ^ 0x80), key);
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Checks a chain such as `a < b = c`, pair by pair.
    fn check(fields: KeyFields, chain: &str) {
        let order = &KeyOrder::Fields(fields);
        let ranked = chain.split(" < ").enumerate().flat_map(|(rank, ties)| {
            ties.split(" = ").map(move |text| {
                let mut key = Vec::new();
                order.normalise(text.as_bytes().into(), &mut key);
                (rank, key, text)
            })
        });
        let ranked: Vec<_> = ranked.collect();
        for left in &ranked {
            for right in &ranked {
                assert_eq!(
                    left.1.cmp(&right.1),
                    left.0.cmp(&right.0),
                    "{} and {}",
                    left.2,
                    right.2
                );
            }
        }
    }

    #[test]
    fn hadoop_numbers_keep_hadoops_order() {
        let hadoop = |options| KeyFields::hadoop(options, b",").unwrap().unwrap();
        let numbers = "-10 < -2.5 < -2 < -0.1 < +5 < -0 = 0 = 0.0 < abc = abd < bcd < .25 < \
                       1 = 1.0 < 1e3 < 2 < 007 < 7 < 12% < 12 < 12a < 12.5 = 12.50";
        check(hadoop("-n"), numbers);
        check(hadoop("-k2,2n -k1,1"), "a < b < b,-1 < d,,x < a,0 < b,0");
        check(hadoop("-k2,2 -rn"), "a,10 < a,9 < a = b");
    }

    #[test]
    fn numbers_of_any_length_keep_their_order() {
        let [short, long, longer] = [126, 127, 300].map(|length| "9".repeat(length));
        let chain =
            format!("-{longer} < -{long} < -{short} < x = -0 < {short} < {long} < {longer}");
        check(KeyFields::sort(&["1n".parse().unwrap()], b'\t'), &chain);
    }
}

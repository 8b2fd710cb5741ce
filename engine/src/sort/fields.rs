//! Key specifications, sort(1)'s and Hadoop's: how they are written and which bytes they pick.

use std::ops::Range;

use memchr::memmem;

use super::subject::Subject;
use crate::error::{Error, Result};

/// One key: `F1[.C1][flags][,F2[.C2][flags]]`, with fields and bytes counted from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct KeySpec {
    first_field: usize,
    first_byte: usize,
    /// 0 for the end of the text.
    last_field: usize,
    /// 0 for the end of the field.
    last_byte: usize,
    pub(super) is_numeric: bool,
    pub(super) is_reversed: bool,
}

impl KeySpec {
    /// `-k1,1`.
    pub const FIRST_FIELD: Self = Self {
        last_field: 1,
        ..Self::WHOLE
    };

    const WHOLE: Self = Self {
        first_field: 1,
        first_byte: 1,
        last_field: 0,
        last_byte: 0,
        is_numeric: false,
        is_reversed: false,
    };

    /// Whether the key compares as the bytes that it picks.
    pub fn is_plain(&self) -> bool {
        !self.is_numeric && !self.is_reversed
    }

    /// Hadoop reads a last field of 0 as the end of the text, and sort(1) refuses it.
    fn parse(text: &str, last_field_min: usize) -> Result<Self, String> {
        let mut spec = Self::WHOLE;
        let (first, last) = text
            .split_once(',')
            .map_or((text, None), |(a, b)| (a, Some(b)));
        (spec.first_field, spec.first_byte) = spec.parse_position(first, 1)?;
        if let Some(last) = last {
            (spec.last_field, spec.last_byte) = spec.parse_position(last, 0)?;
        }
        let ends_too_soon = last.is_some() && spec.last_field < last_field_min;
        if spec.first_field == 0 || spec.first_byte == 0 || ends_too_soon {
            return Err("fields and bytes are counted from 1".into());
        }
        Ok(spec)
    }

    /// Reads `F[.C][flags]`, and takes on the flags.
    fn parse_position(
        &mut self,
        text: &str,
        default_byte: usize,
    ) -> Result<(usize, usize), String> {
        let numbers = text.trim_end_matches(char::is_alphabetic);
        for flag in text[numbers.len()..].chars() {
            match flag {
                'n' => self.is_numeric = true,
                'r' => self.is_reversed = true,
                _ => return Err(format!("the flags are n and r, and there is no {flag}")),
            }
        }
        let number = |digits: &str| {
            if digits.is_empty() || !digits.bytes().all(|byte| byte.is_ascii_digit()) {
                return Err("expected FIELD[.BYTE][nr][,FIELD[.BYTE][nr]], such as 2,2n".to_owned());
            }
            // No record is so long that a larger number would pick other bytes.
            Ok(digits.parse().unwrap_or(u32::MAX) as usize)
        };
        match numbers.split_once('.') {
            Some((field, byte)) => Ok((number(field)?, number(byte)?)),
            None => Ok((number(numbers)?, default_byte)),
        }
    }
}

/// Reads the argument of sort(1)'s `-k`.
impl std::str::FromStr for KeySpec {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Self::parse(text, 1)
    }
}

#[derive(Clone, Debug)]
enum Dialect {
    Sort(u8),
    Hadoop(Box<memmem::Finder<'static>>),
}

/// Keys that are cut from a record's subject (see [`Records`](super::Records)), most significant
/// first.
#[derive(Clone, Debug)]
pub struct KeyFields {
    dialect: Dialect,
    pub(super) specs: Vec<KeySpec>,
}

impl KeyFields {
    /// As `LC_ALL=C sort -s -t SEPARATOR -k SPEC…`. No specs stand for `-k1,1`.
    pub fn sort(specs: &[KeySpec], separator: u8) -> Self {
        let specs = if specs.is_empty() {
            &[KeySpec::FIRST_FIELD]
        } else {
            specs
        };
        Self {
            dialect: Dialect::Sort(separator),
            specs: specs.to_vec(),
        }
    }

    /// As Hadoop's `KeyFieldBasedComparator` and `KeyFieldBasedPartitioner` read their option
    /// string, or `None` if it is empty. Unknown words are ignored, and `-rn` is `-nr`.
    pub fn hadoop(options: &str, separator: &[u8]) -> Result<Option<Self>> {
        let (mut specs, mut global) = (Vec::new(), KeySpec::WHOLE);
        let mut words = options.split_ascii_whitespace();
        while let Some(word) = words.next() {
            global.is_numeric |= matches!(word, "-n" | "-nr" | "-rn");
            global.is_reversed |= matches!(word, "-r" | "-nr" | "-rn");
            let text = if word == "-k" {
                words.next()
            } else {
                word.strip_prefix("-k")
            };
            if let Some(text) = text {
                let refuse = |cause| Error::Invalid(format!("bad key -k{text}: {cause}"));
                specs.push(KeySpec::parse(text, 0).map_err(refuse)?);
            }
        }
        for spec in specs.iter_mut().filter(|spec| spec.is_plain()) {
            (spec.is_numeric, spec.is_reversed) = (global.is_numeric, global.is_reversed);
        }
        if specs.is_empty() {
            specs.push(global);
        }
        let separator = if separator.is_empty() {
            b"\t"
        } else {
            separator
        };
        let dialect = Dialect::Hadoop(memmem::Finder::new(separator).into_owned().into());
        Ok((!options.is_empty()).then_some(Self { dialect, specs }))
    }

    pub(super) fn is_hadoop(&self) -> bool {
        matches!(self.dialect, Dialect::Hadoop(_))
    }

    /// The bytes of `text` that `spec` picks. Only Hadoop tells a missing key from an empty one.
    #[inline(always)]
    pub(super) fn range(&self, spec: &KeySpec, text: Subject<'_>) -> Option<Range<usize>> {
        let (start, end) = match &self.dialect {
            Dialect::Sort(separator) => {
                let find = |from| text.find(*separator, from);
                bounds(spec, text.len(), 0, find).unwrap_or((text.len(), 0))
            }
            Dialect::Hadoop(finder) => {
                let drift = finder.needle().len() - 1;
                let bounds = bounds(spec, text.len(), drift, |from| match finder.needle() {
                    [byte] => text.find(*byte, from),
                    _ => Some(from + finder.find(&text[from..])?),
                });
                bounds.filter(|(start, _)| *start < text.len())?
            }
        };
        let start = start.min(text.len());
        Some(start..end.clamp(start, text.len()))
    }
}

/// Where `spec` starts and ends, perhaps past the text's `length`, or `None` if its first field is
/// missing. Hadoop resumes one byte after the start of a separator and then adds the separator's
/// whole length, so under a longer one its fields lie `drift` bytes further right each.
#[inline(always)]
fn bounds(
    spec: &KeySpec,
    length: usize,
    drift: usize,
    find: impl Fn(usize) -> Option<usize>,
) -> Option<(usize, usize)> {
    let skip = |from: usize, field_count: usize| {
        (0..field_count).try_fold(from, |at, _| Some(find(at)? + 1))
    };
    let first = skip(0, spec.first_field - 1)?;
    let last = match spec.last_field {
        0 => None,
        field if field < spec.first_field => skip(0, field - 1),
        field => skip(first, field - spec.first_field),
    };
    let end = last.map_or(length, |last| {
        let end = match spec.last_byte {
            0 => find(last).unwrap_or(length),
            byte => last + byte,
        };
        end + (spec.last_field - 1) * drift
    });
    Some((
        first + (spec.first_field - 1) * drift + spec.first_byte - 1,
        end,
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn picked(fields: &KeyFields, text: &'static str) -> Option<&'static str> {
        fields
            .range(&fields.specs[0], text.as_bytes().into())
            .map(|range| &text[range])
    }

    #[test]
    fn malformed_keys_are_refused() {
        for text in [
            "", "0", "1.0", "1,0", "1,", ",1", "n", "1g", "1,2,3", "1.2.3", "-1", "+1", "1n2",
        ] {
            assert!(text.parse::<KeySpec>().is_err(), "{text}");
        }
        assert!(KeyFields::hadoop("-k1,1g", b"\t").is_err());
    }

    #[test]
    fn hadoop_keys_pick_what_hadoop_picks() {
        for (options, separator, text, expected) in [
            ("-k2,2", ",", "a,b,c", Some("b")),
            ("-t, -g -k 2", ",", "a,b,c", Some("b,c")),
            ("-k2,0", ",", "a,b,c", Some("b,c")),
            ("-k2,2", ",", "a,,c", Some("")),
            ("-k2,2", ",", "a,", None),
            ("-k3,3", ",", "a,b", None),
            ("-k1.2,1.4", ",", "ab,cd", Some("b,c")),
            ("-k2,2", "::", "a::bb::cc::d", Some("bb:")),
            ("-k3,3", "::", "a::bb::cc::d", Some("c::")),
            ("-n", ",", "a,b", Some("a,b")),
        ] {
            let fields = KeyFields::hadoop(options, separator.as_bytes())
                .unwrap()
                .unwrap();
            assert_eq!(picked(&fields, text), expected, "{options} on {text}");
        }
    }
}

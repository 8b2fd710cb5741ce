//! The functions, and what each remembers of the values that it has seen.

use super::double::parse_double;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Function {
    LongSum,
    LongMax,
    LongMin,
    DoubleSum,
    StringMax,
    StringMin,
    UniqueCount,
    Histogram,
}

pub const FUNCTIONS: [(Function, &str); 8] = [
    (Function::LongSum, "LongValueSum"),
    (Function::LongMax, "LongValueMax"),
    (Function::LongMin, "LongValueMin"),
    (Function::DoubleSum, "DoubleValueSum"),
    (Function::StringMax, "StringValueMax"),
    (Function::StringMin, "StringValueMin"),
    (Function::UniqueCount, "UniqValueCount"),
    (Function::Histogram, "ValueHistogram"),
];

/// What is known of one key, or for the last two functions of one item under a key.
pub enum State<Text> {
    /// Wide enough that only a final sum can overflow, however the values are grouped.
    Long(i128),
    /// A sum, and what rounding has cost it.
    Double(f64, f64),
    Text(Text),
}

impl Function {
    /// The function that `key` names, and the id after the colon.
    #[inline(always)]
    pub fn of_key(key: &[u8]) -> Option<(Self, &[u8])> {
        // Two words cover any name, and comparing them needs no call.
        let is_exact = |spelled: &[u8], name: &[u8]| {
            spelled.first_chunk::<8>() == name.first_chunk()
                && spelled.last_chunk::<8>() == name.last_chunk()
        };
        // `or_else` is not inlined here, and costs more than all the rest.
        match Self::named(key, is_exact) {
            None => Self::named(key, <[u8]>::eq_ignore_ascii_case),
            exact => exact,
        }
    }

    #[inline(always)]
    fn named(key: &[u8], is_same: impl Fn(&[u8], &[u8]) -> bool) -> Option<(Self, &[u8])> {
        FUNCTIONS.iter().find_map(|(function, name)| {
            let (spelled, rest) = key.split_at_checked(name.len())?;
            let id = rest.strip_prefix(b":")?;
            is_same(spelled, name.as_bytes()).then_some((*function, id))
        })
    }

    /// The item that `value` is about and its state, or what was expected in its place.
    #[inline(always)]
    pub fn read(self, value: &[u8]) -> Result<(&[u8], State<&[u8]>), &'static str> {
        Ok(match self {
            Self::LongSum | Self::LongMax | Self::LongMin => (&[], read_long(value)?),
            Self::DoubleSum => (
                &[],
                State::Double(parse_double(value).ok_or("a number")?, 0.0),
            ),
            Self::StringMax | Self::StringMin => (&[], State::Text(value)),
            Self::UniqueCount => (value, State::Long(1)),
            Self::Histogram => match memchr::memrchr(b'\t', value) {
                Some(tab) => (&value[..tab], read_long(&value[tab + 1..])?),
                None => (value, State::Long(1)),
            },
        })
    }

    /// Adds what `later` knows to `state`.
    #[inline(always)]
    pub fn fold(self, state: &mut State<Vec<u8>>, later: State<&[u8]>) {
        match (state, later) {
            (State::Long(held), State::Long(later)) => match self {
                Self::LongMax => *held = later.max(*held),
                Self::LongMin => *held = later.min(*held),
                _ => *held += later,
            },
            (State::Double(sum, lost), State::Double(term, term_lost)) => {
                let new_sum = *sum + term;
                let term_added = new_sum - *sum;
                *lost += (*sum - (new_sum - term_added)) + (term - term_added) + term_lost;
                *sum = new_sum;
            }
            (State::Text(held), State::Text(later)) => {
                let order = utf16_ranks(later).cmp(utf16_ranks(held));
                if order.is_gt() == (self == Self::StringMax) {
                    later.clone_into(held);
                }
            }
            _ => unreachable!("a function has one kind of state"),
        }
    }

    /// The state that [`State::write`] wrote.
    pub fn restore(self, bytes: &[u8]) -> State<&[u8]> {
        const WHOLE: &str = "the state was written by this function";
        match self {
            Self::StringMax | Self::StringMin => State::Text(bytes),
            Self::DoubleSum => {
                let [sum, lost] = bytes.as_chunks().0.try_into().expect(WHOLE);
                State::Double(f64::from_ne_bytes(sum), f64::from_ne_bytes(lost))
            }
            _ => State::Long(i128::from_ne_bytes(bytes.try_into().expect(WHOLE))),
        }
    }
}

impl State<&[u8]> {
    #[inline(always)]
    pub fn into_owned(self) -> State<Vec<u8>> {
        match self {
            Self::Long(number) => State::Long(number),
            Self::Double(sum, lost) => State::Double(sum, lost),
            Self::Text(text) => State::Text(text.to_vec()),
        }
    }
}

impl State<Vec<u8>> {
    pub fn write(&self, bytes: &mut Vec<u8>) {
        match self {
            Self::Long(number) => bytes.extend(number.to_ne_bytes()),
            Self::Double(sum, lost) => {
                bytes.extend([sum, lost].map(|it| it.to_ne_bytes()).as_flattened())
            }
            Self::Text(text) => bytes.extend_from_slice(text),
        }
    }
}

#[inline(always)]
fn read_long<Text>(text: &[u8]) -> Result<State<Text>, &'static str> {
    let number = match text {
        [digit @ b'0'..=b'9'] => Some(i64::from(digit - b'0')),
        _ => str::from_utf8(text).ok().and_then(|text| text.parse().ok()),
    };
    Ok(State::Long(
        number.ok_or("a whole number of 64 bits")?.into(),
    ))
}

/// Bytes that order UTF-8 as Java orders UTF-16, where U+E000 to U+FFFF follow the surrogates.
fn utf16_ranks(text: &[u8]) -> impl Iterator<Item = u8> {
    text.iter().map(|byte| match byte {
        0xEE..=0xEF => byte + 5,
        0xF0..=0xF4 => byte - 2,
        _ => *byte,
    })
}

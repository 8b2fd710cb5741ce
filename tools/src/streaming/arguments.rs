//! Reads a command line as Hadoop does, except that generic options may come anywhere.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;

use pipemill_engine::Result;

use super::invalid;
use super::options::{Definition, OPTIONS, Opt, Takes};
use super::typos::option_advice;

pub struct Arguments {
    /// In the order given. An option that takes nothing has an empty value.
    pub given: Vec<(Opt, Vec<u8>)>,
    /// Words that belong to no option.
    pub operands: Vec<Vec<u8>>,
}

impl Arguments {
    pub fn parse(words: &[OsString]) -> Result<Self> {
        let (mut given, mut operands) = (Vec::new(), Vec::new());
        let mut words = words.iter().map(|word| word.as_bytes()).peekable();
        while let Some(word) = words.next() {
            let Some((option, joined)) = option_in(word) else {
                operands.push(word.to_vec());
                continue;
            };
            let mut next_value = || words.next_if(|word| option_in(word).is_none());
            let first = match option.takes {
                Takes::Nothing => Some(&b""[..]),
                _ => joined.or_else(&mut next_value),
            };
            let Some(first) = first else {
                return invalid(format!("-{} needs a value", option.name));
            };
            given.push((option.opt, unquoted(first).to_vec()));
            while let Takes::Many(_) = option.takes
                && let Some(value) = next_value()
            {
                given.push((option.opt, unquoted(value).to_vec()));
            }
        }
        Ok(Self { given, operands })
    }

    pub fn all(&self, opt: Opt) -> impl Iterator<Item = &[u8]> {
        self.given
            .iter()
            .filter(move |given| given.0 == opt)
            .map(|given| &given.1[..])
    }

    /// An option that is repeated keeps its first value.
    pub fn first(&self, opt: Opt) -> Option<&[u8]> {
        self.all(opt).next()
    }

    pub fn has(&self, opt: Opt) -> bool {
        self.first(opt).is_some()
    }

    /// A warning for each word with a dash in front that an option of many paths has taken.
    pub fn swallowed_options(&self) -> impl Iterator<Item = String> {
        let lists = OPTIONS
            .iter()
            .filter(|it| matches!(it.takes, Takes::Many(_)));
        let words = lists.flat_map(|option| self.all(option.opt));
        words.filter(|word| word.starts_with(b"-")).map(|word| {
            let word = String::from_utf8_lossy(word);
            format!(
                "{word} is no option, and is taken for a path; {}",
                option_advice(&word)
            )
        })
    }

    /// Refuses any word that belongs to no option.
    pub fn check_no_operands(&self) -> Result<()> {
        match self
            .operands
            .first()
            .map(|word| String::from_utf8_lossy(word))
        {
            Some(word) if word.starts_with('-') => {
                invalid(format!("unknown option {word}; {}", option_advice(&word)))
            }
            Some(word) => invalid(format!(
                "unexpected word `{word}`; a command with spaces needs quotes around it"
            )),
            None => Ok(()),
        }
    }
}

/// The option that `word` names, and any value that is joined to it.
fn option_in(word: &[u8]) -> Option<(&'static Definition, Option<&[u8]>)> {
    let name = word.strip_prefix(b"--").or(word.strip_prefix(b"-"))?;
    OPTIONS.iter().find_map(|option| {
        match (name.strip_prefix(option.name.as_bytes())?, option.takes) {
            ([], _) => Some((option, None)),
            ([b'=', value @ ..], Takes::Generic(_)) => Some((option, Some(value))),
            (value, _) if option.opt == Opt::Define => Some((option, Some(value))),
            _ => None,
        }
    })
}

fn unquoted(value: &[u8]) -> &[u8] {
    match value {
        [b'"', inner @ .., b'"'] if !inner.contains(&b'"') => inner,
        _ => value,
    }
}

/// What comes before and after the first `mark`.
pub fn split_at_first(text: &[u8], mark: u8) -> Option<(&[u8], &[u8])> {
    let at = text.iter().position(|byte| *byte == mark)?;
    Some((&text[..at], &text[at + 1..]))
}

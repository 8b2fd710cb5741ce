//! Hadoop's globs: `*`, `?`, `[a-z]`, `[!x]`, `[^x]`, `\x` and nested `{a,b}`, a component at a time.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use regex::Regex;

use crate::error::{Error, Result};
use crate::storage::{self, Component, Entry, path_bytes};

/// How many patterns the braces of one glob may stand for.
const ALTERNATIVES_MAX: usize = 1_000_000;

/// What exists and matches `pattern`, sorted by path. Hidden names match like any other.
pub fn expand_glob(pattern: &Path) -> Result<Vec<PathBuf>> {
    Ok(glob_entries(pattern)?
        .into_iter()
        .map(|entry| entry.path)
        .collect())
}

/// As [`expand_glob`], with what the store says of each.
pub fn glob_entries(pattern: &Path) -> Result<Vec<Entry>> {
    let malformed = |cause| Error::input(pattern, format!("not a valid glob: {cause}"));
    let alternatives = without_braces(path_bytes(pattern)).map_err(malformed)?;
    let alternatives = alternatives
        .into_iter()
        .map(|it| OsString::from_vec(it).into());
    storage::matches(alternatives, |component| {
        Ok(
            match wildcards(&component.to_string_lossy()).map_err(malformed)? {
                Some(regex) => Component::Wild(Box::new(move |name: &OsStr| {
                    regex.is_match(&name.to_string_lossy())
                })),
                None => Component::Name(OsString::from_vec(unescaped(component.as_bytes()))),
            },
        )
    })
}

/// The one path that `pattern` stands for, unless it has a wildcard or braces.
pub fn literal_path(pattern: &Path) -> Option<PathBuf> {
    let mut bytes = path_bytes(pattern).iter();
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => drop(bytes.next()?),
            b'*' | b'?' | b'[' | b'{' => return None,
            _ => {}
        }
    }
    Some(OsStr::from_bytes(&unescaped(path_bytes(pattern))).into())
}

fn without_braces(pattern: &[u8]) -> Result<Vec<Vec<u8>>, &'static str> {
    let (mut pending, mut expanded) = (vec![pattern.to_vec()], Vec::new());
    while let Some(pattern) = pending.pop() {
        let marks = first_group(&pattern)?;
        let [open, .., close] = marks[..] else {
            expanded.push(pattern);
            continue;
        };
        let is_within_name = !pattern[open..close].contains(&b'/');
        for choice in marks.windows(2) {
            let choice = &pattern[choice[0] + 1..choice[1]];
            let chosen = [&pattern[..open], choice, &pattern[close + 1..]].concat();
            if !is_within_name || is_name_at(&chosen, open) {
                pending.push(chosen);
            }
        }
        if pending.len() + expanded.len() > ALTERNATIVES_MAX {
            return Err("its braces stand for more than a million paths");
        }
    }
    Ok(expanded)
}

/// Whether the component around `at` could be listed in a folder. Hadoop matches braces that hold no
/// slash against a listing, so `logs/{a,}` does not stand for all of `logs`.
fn is_name_at(pattern: &[u8], at: usize) -> bool {
    let start = memchr::memrchr(b'/', &pattern[..at]).map_or(0, |slash| slash + 1);
    let end = memchr::memchr(b'/', &pattern[at..]).map_or(pattern.len(), |slash| at + slash);
    !matches!(&unescaped(&pattern[start..end])[..], b"" | b"." | b"..")
}

/// Where the first `{` is, its own commas and its `}`.
fn first_group(pattern: &[u8]) -> Result<Vec<usize>, &'static str> {
    let (mut marks, mut depth) = (Vec::new(), 0);
    let mut bytes = pattern.iter().enumerate();
    while let Some((at, byte)) = bytes.next() {
        if matches!((byte, depth), (b'{', 0) | (b',' | b'}', 1)) {
            marks.push(at);
        }
        match (byte, depth) {
            (b'\\', _) => drop(bytes.next()),
            (b'{', _) => depth += 1,
            (b'}', 1) => return Ok(marks),
            (b'}', 2..) => depth -= 1,
            _ => {}
        }
    }
    if depth > 0 {
        Err("a { is not closed")
    } else {
        Ok(marks)
    }
}

/// What matches `component`, unless that is one name.
fn wildcards(component: &str) -> Result<Option<Regex>, &'static str> {
    let (mut text, mut has_wildcard, mut is_in_class) = (String::from("(?s)^"), false, false);
    let mut characters = component.chars().peekable();
    let literal = |character: char| format!("\\x{{{:X}}}", character as u32);
    while let Some(character) = characters.next() {
        has_wildcard |= matches!(character, '*' | '?' | '[');
        match (character, is_in_class) {
            ('\\', _) => text += &literal(characters.next().ok_or("it ends in a backslash")?),
            ('*', false) => text += ".*",
            ('?', false) => text += ".",
            ('[', false) => {
                is_in_class = true;
                text += if characters
                    .next_if(|next| matches!(next, '!' | '^'))
                    .is_some()
                {
                    "[^"
                } else {
                    "["
                };
            }
            ('-' | ']', true) => {
                is_in_class = character == '-';
                text.push(character);
            }
            _ => text += &literal(character),
        }
    }
    let compile =
        || Regex::new(&(text + "$")).or(Err("a [ is not closed, or its range is not valid"));
    has_wildcard.then(compile).transpose()
}

fn unescaped(component: &[u8]) -> Vec<u8> {
    let mut bytes = component.iter().copied();
    std::iter::from_fn(|| {
        bytes.next().and_then(|byte| {
            if byte == b'\\' {
                bytes.next()
            } else {
                Some(byte)
            }
        })
    })
    .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn globs_match_as_in_hadoop() {
        let dir = tempfile::tempdir().unwrap();
        for name in ["a1", "a2", "aé", "a*", "b/c/d", "b/e", "x{y"] {
            let path = dir.path().join(name);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, "").unwrap();
        }
        let found = |pattern: &str| {
            let paths = expand_glob(&dir.path().join(pattern)).ok()?;
            let names = paths
                .iter()
                .map(|path| path.strip_prefix(&dir).unwrap().to_str().unwrap());
            Some(names.collect::<Vec<_>>().join(" "))
        };
        for (pattern, expected) in [
            ("a?", "a* a1 a2 aé"),
            ("a[!1-2]", "a* aé"),
            (r"a\*", "a*"),
            (r"x\{y", "x{y"),
            ("{b/{e,c/*},a1,a1,none}", "a1 b/c/d b/e"),
            ("**/d", ""),
            ("b/{e,}", "b/e"),
            ("b/{.,..,{,c}}{,x}", "b/c"),
            ("b/{,c}/e", ""),
            ("a1{,0}", "a1"),
        ] {
            assert_eq!(found(pattern).as_deref(), Some(expected), "{pattern}");
        }
        for pattern in ["a[1", "a{1", "a[2-1]", "a\\", &"{a,b}".repeat(40)] {
            assert_eq!(found(pattern), None, "{pattern}");
        }
    }
}

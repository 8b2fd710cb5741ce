//! Recognises commands that cannot learn which file their lines come from.
//!
//! A wrong "no" costs only speed, so all that is not known counts as no.

use super::arguments::Arguments;
use super::syntax::Script;
use super::{cross_line, sed};

/// Whether `text` is one pipeline of standard filters that treat each line alone, read no variable
/// and start no program.
pub fn is_blind(text: &[u8], script: &Script) -> bool {
    let stages = &script.last_pipeline;
    !stages.is_empty()
        && stages.len() == script.commands.len()
        && stages.iter().all(|stage| stage.command.is_some())
        && is_literal(text)
        && script.commands.iter().all(|it| is_blind_filter(&it.words))
        && cross_line::find(script).is_none()
}

fn is_blind_filter(words: &[String]) -> bool {
    let [name, words @ ..] = words else {
        return false;
    };
    match name.as_str() {
        "cat" | "tr" | "expand" => true,
        // With these options, a text file is one record.
        "cut" => !Arguments::parse(words, "bcdf", &[]).has("z", &["z"]),
        "rev" => words.is_empty(),
        "grep" | "egrep" | "fgrep" => {
            !Arguments::parse(words, "efdD", &["regexp", "file"]).has("z", &["null-"])
        }
        "sed" => (Arguments::of_sed(words).1).is_some_and(|it| !sed::looks_outside_line(&it)),
        "awk" | "gawk" | "mawk" => {
            let (arguments, program) = Arguments::of_awk(words);
            let marks = ["ENVIRON", "SYMTAB", "BEGINFILE", "system", "@"];
            !arguments.has("iEl", &["include", "exec", "load"])
                && program.is_some_and(|it| !marks.iter().any(|mark| it.contains(mark)))
        }
        _ => false,
    }
}

/// Whether bash finds nothing to expand or redirect, and no comment to hide a quote in.
fn is_literal(text: &[u8]) -> bool {
    let (mut bytes, mut quote) = (text.iter(), None);
    while let Some(&byte) = bytes.next() {
        match (quote, byte) {
            (Some(open), _) if byte == open => quote = None,
            (Some(b'\''), _) => {}
            (_, b'$' | b'`') | (None, b'<' | b'>' | b'#') => return false,
            (_, b'\\') => drop(bytes.next()),
            (None, b'\'' | b'"') => quote = Some(byte),
            _ => {}
        }
    }
    true
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_cannot_reach_the_environment_is_blind() {
        for (text, expected) in [
            ("grep ERROR | cut -f2,5", true),
            (r#"LC_ALL=C grep "it's" | sed 's/a$/>/g'"#, true),
            ("awk -F, '{ print $1 }' | tr a-z A-Z", true),
            (r#"sed "s|^|$map_input_file|""#, false),
            (r#"grep "'" | grep "$map_input_file'""#, false),
            (r#"awk '{ print ENVIRON["map_input_file"] }'"#, false),
            ("awk '{ system($0) }'", false),
            ("awk -f missing.awk", false),
            ("sed 's/^/printenv /e'", false),
            ("grep x > found", false),
            ("grep -c x", false),
            ("grep -Pzo 'a\\nb'", false),
            ("cut --zero-terminated -c1-80", false),
            ("rev -0", false),
            ("grep -ez | cut -dz -f1", true),
            ("./grep x", false),
            ("python3 map.py | cut -f1", false),
            ("printenv; cut -f1", false),
        ] {
            let script = Script::parse(text.as_bytes());
            assert_eq!(is_blind(text.as_bytes(), &script), expected, "{text}");
        }
    }
}

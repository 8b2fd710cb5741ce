//! Recognises standard tools in a use that depends on other lines.
//!
//! A wrong "yes" costs only speed, and a wrong "no" changes the result, so doubt counts as yes.

use super::arguments::Arguments;
use super::syntax::{Script, Simple};
use super::{awk, sed};

const ALWAYS: [&str; 36] = [
    "wc",
    "sort",
    "uniq",
    "head",
    "tail",
    "tac",
    "nl",
    "shuf",
    "tsort",
    "comm",
    "join",
    "paste",
    "column",
    "fmt",
    "pr",
    "split",
    "csplit",
    "diff",
    "cmp",
    "od",
    "xxd",
    "hexdump",
    "base32",
    "base64",
    "sum",
    "cksum",
    "md5sum",
    "sha1sum",
    "sha256sum",
    "sha512sum",
    "b2sum",
    "datamash",
    "mlr",
    "sponge",
    "dd",
    "tee",
];

/// The name of the first such tool in `script`.
pub fn find(script: &Script) -> Option<String> {
    let readers = script
        .commands
        .iter()
        .filter(|command| !command.has_own_input);
    readers
        .filter_map(Simple::program)
        .find_map(|(name, arguments)| {
            if matches!(name, "bash" | "sh" | "dash" | "zsh") {
                let inner = Arguments::parse(arguments, "oO", &[]);
                let text = inner.operands.first().filter(|_| inner.has("c", &[]))?;
                return find(&Script::parse(text.as_bytes()));
            }
            looks_across_lines(name, arguments).then(|| name.to_owned())
        })
}

fn looks_across_lines(name: &str, words: &[String]) -> bool {
    let plain = || Arguments::parse(words, "", &[]);
    match name {
        "grep" | "egrep" | "fgrep" | "zgrep" | "rg" => {
            let valued = if name == "rg" { "efgtTrEMj" } else { "efdD" };
            let long = [
                "count",
                "max-count",
                "line-number",
                "byte-offset",
                "context",
                "after-context",
                "before-context",
                "files-with",
                "quiet",
                "silent",
                "multiline",
                "json",
                "stats",
            ];
            Arguments::parse(words, valued, &["regexp", "file"]).has("cmnbABClLq0123456789", &long)
        }
        "cat" => {
            let arguments = plain();
            arguments.has("nbs", &["number", "squeeze"])
                || arguments.operands.iter().any(|it| *it != "-")
        }
        "sed" | "gsed" => {
            let (arguments, scripts) = Arguments::of_sed(words);
            arguments.has("z", &["null-data"])
                || scripts.is_none_or(|text| sed::looks_across_lines(&text))
        }
        "awk" | "gawk" | "mawk" | "nawk" => {
            let (_, scripts) = Arguments::of_awk(words);
            words
                .iter()
                .any(|word| word.trim_start_matches("-v").starts_with("RS="))
                || scripts.is_none_or(|text| awk::looks_across_lines(&text))
        }
        "jq" => {
            plain().has("sn", &["slurp", "null-input"])
                || words.iter().any(|word| word.contains("input"))
        }
        "perl" => {
            let marks = [
                "$.", "END", "BEGIN", "++", "+=", "..", "eof", "exit", "last", "<>", "<STDIN>",
            ];
            let is_one_liner = plain().has("eE", &[]);
            plain().has("0", &[])
                || is_one_liner
                    && words
                        .iter()
                        .any(|word| marks.iter().any(|mark| word.contains(mark)))
        }
        "tr" => {
            let arguments = plain();
            let squeezes = arguments.has("s", &["squeeze"]);
            let has_newline = |set: &&str| {
                ["\\n", "\n", "\\012", "[:space:]"]
                    .iter()
                    .any(|mark| set.contains(mark))
            };
            squeezes
                && (arguments.has("cC", &["complement"])
                    || arguments.operands.iter().any(has_newline))
                && !arguments.operands.get(1).is_some_and(has_newline)
        }
        "xargs" => {
            !Arguments::parse(words, "", &[]).has("Ii", &["replace"]) && !is_one_at_a_time(words)
        }
        "iconv" => words.iter().any(|word| {
            ["UTF-16", "UTF16", "UTF-32"]
                .iter()
                .any(|wide| word.to_uppercase().contains(wide))
        }),
        _ => ALWAYS.contains(&name),
    }
}

fn is_one_at_a_time(words: &[String]) -> bool {
    let joined = words.concat();
    let counts = ["-n1", "-L1"]
        .into_iter()
        .filter_map(|option| joined.split_once(option));
    counts
        .into_iter()
        .any(|(_, rest)| !rest.starts_with(|next: char| next.is_ascii_digit()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(commands: &[&str], expected: bool) {
        for command in commands {
            assert_eq!(
                find(&Script::parse(command.as_bytes())).is_some(),
                expected,
                "{command}"
            );
        }
    }

    #[test]
    fn uses_that_depend_on_other_lines_are_found() {
        let commands = [
            "tail -n +2",
            "cut -f1 | LC_ALL=C /usr/bin/sort -u",
            "env A=1 nice -n 5 wc -l",
            "grep -vc x",
            "grep -A3 x",
            "grep x --max-count=1",
            "grep -3 x",
            "cat -n",
            "cat header.txt -",
            "{ read -r a; uniq; }",
            "echo $(wc -l)",
            "bash -c 'cut -f1 | tac'",
            "sed 1d",
            "sed -n '$p'",
            "sed -e s/a/b/ -e '/x/,/y/d'",
            "sed '/x/{N;s/a/b/}'",
            "sed /x/q",
            "sed -f missing.sed",
            "awk NR%2",
            "awk -F, '{ s += $1 } END { print s }'",
            "awk '!seen[$0]++'",
            "awk '$1 != last { print } { last = $1 }'",
            "awk '/a/,/b/'",
            "awk 'BEGIN { print \"title\" } 1'",
            "awk '/^#/ { part = $2 } { print part, $0 }'",
            "awk '{ if ($1 == \"x\") part = $2; print part }'",
            "awk -v RS= 1",
            "awk '{ print ++n }'",
            "awk \"$PROGRAM\"",
            "jq -s length",
            "perl -ne 'print if $. > 1'",
            "tr -s '\\n'",
            "xargs",
            "tee copy.txt",
        ];
        check(&commands, true);
    }

    #[test]
    fn uses_that_treat_each_line_alone_are_not() {
        let commands = [
            "cat -",
            "grep ERROR | cut -f2,5",
            "grep -e -c",
            "grep -v 'sort | wc'",
            "grep -oE '[0-9]+'",
            "sed 's/1/2/g; /x/d'",
            "sed -E 's|a;1d|$|' | tr a-z A-Z",
            "sed -n '/a,b/p'",
            "sed 'y/12/ab/'",
            "awk '{ print $1, $NF }'",
            "awk -F'\\t' '$3 ~ /END|NR/ { print \"NR\" }'",
            "awk 'BEGIN { OFS = \"\\t\" } { n = split($0, a); for (i = 1; i <= n; i++) print a[i], 1 }'",
            "awk '{ s = 0; for (i = 1; i <= NF; i++) s += $i; print s / NF }'",
            "awk '{ if ($1) t = 1; else t = 2; $2 = t; print }'",
            "awk 'substr($0, 1, 2) == \"a\"'",
            "while read -r l; do echo \"$l\" | wc -c; done",
            "python3 head.py",
            "jq -r .id",
            "perl -pe 's/a/b/'",
            "xargs -n 1 basename",
            "tr -s ' '",
        ];
        check(&commands, false);
    }
}

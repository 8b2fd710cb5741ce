//! Whether an awk program depends on other lines: by its built-in words, by a range pattern, or
//! by a variable that one line sets and another may read.

use std::collections::HashMap;

const ACROSS_LINES: [&str; 9] = [
    "NR", "FNR", "END", "ENDFILE", "getline", "exit", "nextfile", "RS", "rand",
];

/// A word or an operator outside strings, patterns and comments.
struct Token<'a> {
    text: &'a str,
    /// Which pattern and action it is in.
    rule: usize,
    brace_depth: usize,
    bracket_depth: usize,
}

pub fn looks_across_lines(program: &str) -> bool {
    let tokens = tokens(program);
    let rules: Vec<_> = tokens.chunk_by(|a, b| a.rule == b.rule).collect();
    let (begins, others): (Vec<_>, Vec<_>) =
        rules.into_iter().partition(|rule| rule[0].text == "BEGIN");
    // The shell has still to fill in a program such as "$PROGRAM".
    let is_unknown = matches!(&tokens[..], [first, ..] if first.text == "$" && tokens.len() <= 2 && !program.ends_with(char::is_numeric));
    let is_range =
        |token: &Token<'_>| token.text == "," && token.brace_depth + token.bracket_depth == 0;
    is_unknown
        || tokens
            .iter()
            .any(|token| ACROSS_LINES.contains(&token.text) || is_range(token))
        || begins
            .iter()
            .any(|rule| rule.iter().any(|token| token.text.starts_with("print")))
        || others.iter().any(|rule| {
            rule.iter()
                .any(|token| matches!(token.text, ">" | ">>" | "|") && redirects(rule, token))
        })
        || keeps_state(&others)
}

/// Whether `operator` sends a `print` to a file or command, which every process would start anew.
fn redirects(rule: &[Token<'_>], operator: &Token<'_>) -> bool {
    let before = rule
        .iter()
        .take_while(|token| !std::ptr::eq(*token, operator));
    let statement = before.fold(false, |is_print, token| match token.text {
        ";" | "\n" | "{" | "}" => false,
        text => is_print || text.starts_with("print"),
    });
    statement && operator.bracket_depth == 0
}

/// A variable holds no state if it is never changed, or if it lives in one rule that starts by
/// setting it on every path.
fn keeps_state(rules: &[&[Token<'_>]]) -> bool {
    #[derive(Default)]
    struct Variable {
        is_changed: bool,
        may_be_stale: bool,
        first_rule: usize,
    }
    let mut variables: HashMap<&str, Variable> = HashMap::new();
    for rule in rules {
        let has_else = rule.iter().any(|token| token.text == "else");
        let text_at = |index: usize| rule.get(index).map_or("", |token| token.text);
        for (index, token) in rule.iter().enumerate() {
            let previous = text_at(index.wrapping_sub(1));
            let is_name = token
                .text
                .starts_with(|first: char| first.is_alphabetic() || first == '_');
            if !is_name || previous == "$" || token.text == "NF" {
                continue;
            }
            let mut after = index + 1;
            if text_at(after) == "[" {
                let is_end =
                    |it: &Token<'_>| it.text == "]" && it.bracket_depth == token.bracket_depth;
                after += rule[after..]
                    .iter()
                    .position(is_end)
                    .map_or(0, |length| length + 1);
            }
            let is_step = |text| matches!(text, "++" | "--");
            let is_set = text_at(index + 1) == "=";
            let is_changed =
                is_step(previous) || is_step(text_at(after)) || is_assignment(text_at(after));
            let statement = || {
                rule[index + 1..]
                    .iter()
                    .take_while(|it| !matches!(it.text, ";" | "\n" | "}"))
            };
            let reads_itself = statement().any(|later| later.text == token.text);
            let is_conditional = !has_else
                && previous != "("
                && rule[..index].iter().any(|it| it.text == "if")
                && (previous == ")" || token.brace_depth > 1);
            let variable = variables.entry(token.text).or_insert_with(|| Variable {
                is_changed: false,
                may_be_stale: !is_set || reads_itself || is_conditional,
                first_rule: token.rule,
            });
            variable.is_changed |= is_changed;
            variable.may_be_stale |= variable.first_rule != token.rule;
        }
    }
    variables
        .values()
        .any(|variable| variable.is_changed && variable.may_be_stale)
}

fn is_assignment(operator: &str) -> bool {
    matches!(operator, "=" | "+=" | "-=" | "*=" | "/=" | "%=" | "^=")
}

fn tokens(program: &str) -> Vec<Token<'_>> {
    let mut tokens: Vec<Token<'_>> = Vec::new();
    let (mut rule, mut brace_depth, mut bracket_depth) = (0, 0_usize, 0_usize);
    let mut rest = program;
    let is_word = |next: char| next.is_alphanumeric() || next == '_' || next == '.';
    while let Some(first) = rest.chars().next() {
        let follows_value = tokens.last().is_some_and(|last| {
            last.text != "print"
                && last
                    .text
                    .ends_with(|end| is_word(end) || ")]\"".contains(end))
        });
        let pair = rest.get(..2).unwrap_or_default();
        let length = match first {
            '"' => quoted_length(rest, '"'),
            '/' if !follows_value => quoted_length(rest, '/'),
            '#' => rest.find('\n').unwrap_or(rest.len()),
            _ if is_word(first) => rest.find(|next| !is_word(next)).unwrap_or(rest.len()),
            _ if matches!(pair, "++" | "--" | "||" | ">>" | "\\\n") => 2,
            _ if pair.len() == 2 && pair.ends_with('=') && "+-*/%^=!<>".contains(first) => 2,
            _ => first.len_utf8(),
        };
        let text;
        (text, rest) = rest.split_at(length);
        brace_depth = brace_depth.saturating_sub(usize::from(text == "}"));
        bracket_depth = bracket_depth.saturating_sub(usize::from(matches!(text, ")" | "]")));
        let ends_rule = brace_depth == 0 && matches!(text, "}" | ";" | "\n");
        if !ends_rule && !matches!(first, ' ' | '\t' | '#' | '\\') {
            tokens.push(Token {
                text,
                rule,
                brace_depth,
                bracket_depth,
            });
        } else if ends_rule {
            tokens.push(Token {
                text: ";",
                rule,
                brace_depth,
                bracket_depth,
            });
            rule += 1;
        }
        brace_depth += usize::from(text == "{");
        bracket_depth += usize::from(matches!(text, "(" | "["));
    }
    tokens
}

/// The length of the string or pattern that `text` starts with.
fn quoted_length(text: &str, quote: char) -> usize {
    let mut is_escaped = false;
    for (at, next) in text.char_indices().skip(1) {
        if next == quote && !is_escaped {
            return at + 1;
        }
        is_escaped = next == '\\' && !is_escaped;
    }
    text.len()
}

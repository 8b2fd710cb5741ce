//! As much of bash's grammar as tells which commands a text runs, and where its last top-level
//! pipeline is. Bash itself runs the text; what is not understood here is just not marked.

use std::ops::Range;

/// Deeper nesting than anyone writes; beyond it, the text is only known to be opaque.
const DEPTH_MAX: usize = 32;

/// A simple command: its words with quotes removed, less assignments and redirections.
#[derive(Debug, Default)]
pub struct Simple {
    pub words: Vec<String>,
    /// Whether an earlier stage of its pipeline, such as `echo`, supplies all that it reads.
    pub has_own_input: bool,
}

#[derive(Debug)]
pub struct Stage {
    pub bytes: Range<usize>,
    /// Its index in [`Script::commands`], unless it is compound.
    pub command: Option<usize>,
}

#[derive(Debug, Default)]
pub struct Script {
    /// Every simple command, at any depth.
    pub commands: Vec<Simple>,
    /// The pipeline whose status is the script's if it is reached. Empty if that is not known.
    pub last_pipeline: Vec<Stage>,
}

impl Script {
    pub fn parse(text: &[u8]) -> Self {
        let mut parser = Parser {
            text,
            at: 0,
            depth: 0,
            is_opaque: false,
            commands: Vec::new(),
        };
        let mut last_pipeline = parser.list(false);
        if parser.is_opaque {
            last_pipeline.clear();
        }
        Self {
            commands: parser.commands,
            last_pipeline,
        }
    }
}

impl Simple {
    /// The program's base name and its arguments, past wrappers such as `env` and `nice`.
    pub fn program(&self) -> Option<(&str, &[String])> {
        const WRAPPERS: [&str; 11] = [
            "env", "command", "exec", "nice", "ionice", "stdbuf", "timeout", "time", "nohup",
            "sudo", "busybox",
        ];
        let mut is_wrapped = false;
        for (index, word) in self.words.iter().enumerate() {
            let name = word.rsplit('/').next().unwrap_or(word);
            let is_option = word.starts_with(|first: char| first == '-' || first.is_ascii_digit());
            if WRAPPERS.contains(&name) {
                is_wrapped = true;
            } else if !(is_wrapped && (is_option || word.contains('='))) {
                return Some((name, &self.words[index + 1..]));
            }
        }
        None
    }
}

struct Parser<'a> {
    text: &'a [u8],
    at: usize,
    depth: usize,
    is_opaque: bool,
    commands: Vec<Simple>,
}

/// One list of commands, as far as it has been read.
#[derive(Default)]
struct List {
    /// Open compound commands.
    nesting: usize,
    words: Vec<String>,
    has_own_input: bool,
    stage: Option<Range<usize>>,
    stage_is_compound: bool,
    stages: Vec<Stage>,
    last_pipeline: Vec<Stage>,
}

impl Parser<'_> {
    fn peek(&self) -> Option<u8> {
        self.text.get(self.at).copied()
    }

    fn eat(&mut self, token: &str) -> bool {
        let is_next = self.text[self.at..].starts_with(token.as_bytes());
        self.at += if is_next { token.len() } else { 0 };
        is_next
    }

    fn skip_blanks(&mut self) {
        while self.eat(" ") || self.eat("\t") || self.eat("\\\n") {}
    }

    /// Reads to the end, or past the `)` that closes a substitution, and returns the last pipeline.
    fn list(&mut self, is_substitution: bool) -> Vec<Stage> {
        let mut list = List::default();
        loop {
            self.skip_blanks();
            let start = self.at;
            match self.peek() {
                None => {
                    self.is_opaque |= is_substitution || list.nesting > 0;
                    break;
                }
                Some(b')') if is_substitution && list.nesting == 0 => {
                    self.at += 1;
                    break;
                }
                Some(b'#') => {
                    let rest = &self.text[self.at..];
                    self.at += memchr::memchr(b'\n', rest).unwrap_or(rest.len());
                    continue;
                }
                // After `|`, a pipeline goes on in the next line.
                Some(b'\n') if list.stage.is_none() => {
                    self.at += 1;
                    continue;
                }
                _ => {}
            }
            if self.redirection() {
            } else if self.eat("&&") || self.eat("||") || self.eat(";") || self.eat("\n") {
                self.end_pipeline(&mut list);
                continue;
            } else if self.eat("&") {
                self.end_pipeline(&mut list);
                list.last_pipeline.clear();
                continue;
            } else if self.eat("|&") {
                self.is_opaque = true;
                self.end_stage(&mut list);
                continue;
            } else if self.eat("|") {
                self.end_stage(&mut list);
                continue;
            } else if self.eat("(") {
                self.end_command(&mut list);
                (list.nesting, list.stage_is_compound) = (list.nesting + 1, true);
            } else if self.eat(")") {
                self.close(&mut list);
            } else {
                let word = self.word();
                self.add_word(&mut list, word, start);
            }
            list.stage.get_or_insert(start..start).end = self.at;
        }
        self.end_pipeline(&mut list);
        list.last_pipeline
    }

    fn add_word(&mut self, list: &mut List, word: String, start: usize) {
        let raw = &self.text[start..self.at];
        let name_bytes = raw
            .iter()
            .take_while(|byte| byte.is_ascii_alphanumeric() || **byte == b'_');
        let is_assignment = matches!(raw[name_bytes.count()..], [b'=', ..] | [b'+', b'=', ..]);
        match raw {
            _ if !list.words.is_empty() => list.words.push(word),
            b"{" | b"if" | b"while" | b"until" | b"for" | b"select" => {
                (list.nesting, list.stage_is_compound) = (list.nesting + 1, true);
            }
            b"}" | b"fi" | b"done" => self.close(list),
            b"then" | b"else" | b"elif" | b"do" => {}
            b"!" if list.nesting > 0 => {}
            b"case" | b"coproc" | b"function" | b"!" | b"time" => self.is_opaque = true,
            // Its `&&`, `|` and parentheses are not the shell's.
            b"[[" => {
                let length = memchr::memmem::find(&self.text[self.at..], b" ]]");
                self.at = length.map_or(self.text.len(), |length| self.at + length + 3);
                list.stage_is_compound = true;
            }
            _ if is_assignment => {}
            _ => list.words.push(word),
        }
    }

    fn close(&mut self, list: &mut List) {
        self.end_command(list);
        self.is_opaque |= list.nesting == 0;
        list.nesting = list.nesting.saturating_sub(1);
    }

    fn end_command(&mut self, list: &mut List) -> Option<usize> {
        let words = Some(std::mem::take(&mut list.words)).filter(|words| !words.is_empty())?;
        let command = Simple {
            words,
            has_own_input: list.has_own_input,
        };
        list.has_own_input |= matches!(command.program(), Some(("echo" | "printf", _)));
        self.commands.push(command);
        Some(self.commands.len() - 1)
    }

    fn end_stage(&mut self, list: &mut List) {
        let command = self.end_command(list).filter(|_| !list.stage_is_compound);
        if list.nesting == 0 {
            list.stages
                .extend(list.stage.take().map(|bytes| Stage { bytes, command }));
            list.stage_is_compound = false;
        }
    }

    fn end_pipeline(&mut self, list: &mut List) {
        self.end_stage(list);
        list.has_own_input = false;
        if list.nesting == 0 && !list.stages.is_empty() {
            list.last_pipeline = std::mem::take(&mut list.stages);
        }
    }

    /// Skips a redirection and its target, if one is next.
    fn redirection(&mut self) -> bool {
        let rest = &self.text[self.at..];
        let digits = rest.iter().take_while(|byte| byte.is_ascii_digit()).count();
        let operators = [
            "&>>", "&>", "<<<", "<<", ">>", ">|", ">&", "<&", "<>", "<", ">",
        ];
        let found = operators
            .iter()
            .find(|operator| rest[digits..].starts_with(operator.as_bytes()));
        let Some(operator) = found.filter(|_| !matches!(rest[digits..], [b'<' | b'>', b'(', ..]))
        else {
            return false;
        };
        self.is_opaque |= *operator == "<<";
        self.at += digits + operator.len();
        self.skip_blanks();
        self.word();
        true
    }

    /// Reads one word. Expansions are kept as written, or as `$` where they hold commands.
    fn word(&mut self) -> String {
        let mut word = Vec::new();
        let mut is_quoted = false;
        while let Some(byte) = self.peek() {
            if self.eat("$((") {
                self.skip_to_closing(b'(', b')', 2);
                word.push(b'$');
            } else if self.eat("${") {
                self.skip_to_closing(b'{', b'}', 1);
                word.push(b'$');
            } else if self.eat("$(") || !is_quoted && (self.eat("<(") || self.eat(">(")) {
                self.substitution();
                word.push(b'$');
            } else if self.eat("`") {
                let inner = self.until(b'`', true);
                self.commands.extend(Script::parse(&inner).commands);
                word.push(b'$');
            } else if self.eat("\"") {
                is_quoted = !is_quoted;
            } else if self.eat("\\") {
                let escaped = self.peek();
                let keeps_backslash =
                    is_quoted && !matches!(escaped, Some(b'$' | b'`' | b'"' | b'\\'));
                word.extend(keeps_backslash.then_some(b'\\').into_iter().chain(escaped));
                self.at += usize::from(escaped.is_some());
                self.is_opaque |= escaped.is_none();
            } else if !is_quoted && self.eat("$'") {
                word.extend(self.until(b'\'', true));
            } else if !is_quoted && self.eat("'") {
                word.extend(self.until(b'\'', false));
            } else if !is_quoted && b" \t\n|&;()<>".contains(&byte) {
                break;
            } else {
                word.push(byte);
                self.at += 1;
            }
        }
        self.is_opaque |= is_quoted;
        String::from_utf8_lossy(&word).into_owned()
    }

    fn substitution(&mut self) {
        if self.depth == DEPTH_MAX {
            (self.at, self.is_opaque) = (self.text.len(), true);
            return;
        }
        self.depth += 1;
        self.list(true);
        self.depth -= 1;
    }

    /// Reads past the next `closer`, and returns what came before it.
    fn until(&mut self, closer: u8, has_escapes: bool) -> Vec<u8> {
        let start = self.at;
        while let Some(byte) = self.peek() {
            self.at += 1;
            if byte == closer {
                return self.text[start..self.at - 1].to_vec();
            }
            self.at += usize::from(has_escapes && byte == b'\\' && self.peek().is_some());
        }
        self.is_opaque = true;
        self.text[start..].to_vec()
    }

    fn skip_to_closing(&mut self, opener: u8, closer: u8, mut open_count: usize) {
        while let Some(byte) = self.peek().filter(|_| open_count > 0) {
            open_count = open_count + usize::from(byte == opener) - usize::from(byte == closer);
            self.is_opaque |= b"'\"`\\".contains(&byte);
            self.at += 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_top_level_pipeline_is_found_or_left_alone() {
        let cases: &[(&str, &[&str])] = &[
            ("grep 'a|b' | cut -f2 # c | d", &["grep 'a|b'", "cut -f2"]),
            (
                "cd d && A=1 grep x 2>&1 |\n head;\n",
                &["A=1 grep x 2>&1", "head"],
            ),
            ("{ a | b; } | (c; d) >f", &["{ a | b; }", "(c; d) >f"]),
            (
                "while read l\ndo echo \"$(a | b)\"; done | c",
                &["while read l\ndo echo \"$(a | b)\"; done", "c"],
            ),
            (
                "[[ a =~ (b|c) ]] && grep -f <(x | y) | z",
                &["grep -f <(x | y)", "z"],
            ),
            ("a | b &", &[]),
            ("! a | b", &[]),
            ("a <<E | b\nx\nE", &[]),
            ("case x in a|b) c;; esac", &[]),
            ("a | b 'unclosed", &[]),
        ];
        for (text, expected) in cases {
            let pipeline = Script::parse(text.as_bytes()).last_pipeline;
            let stages: Vec<_> = pipeline
                .iter()
                .map(|stage| &text[stage.bytes.clone()])
                .collect();
            assert_eq!(stages, *expected, "{text}");
        }
    }
}

//! Whether a sed script depends on other lines.

use std::iter::Peekable;
use std::str::Chars;

type Text<'a> = Peekable<Chars<'a>>;

/// True unless every command is known to see one line: no line numbers, ranges, hold space or quitting.
pub fn looks_across_lines(script: &str) -> bool {
    goes_beyond(script, "gpiImMe")
}

/// The same, or it runs a command.
pub fn looks_outside_line(script: &str) -> bool {
    goes_beyond(script, "gpiImM")
}

/// `flags` are those allowed after `s`.
fn goes_beyond(script: &str, flags: &str) -> bool {
    let mut text = script.chars().peekable();
    while let Some(next) = text.next() {
        match next {
            ' ' | '\t' | '\n' | ';' | '{' | '}' | '!' | 'I' | 'M' | 'd' | 'p' | 'l' | 'z' => {}
            '/' => skip_part(&mut text, '/'),
            's' | 'y' => {
                let delimiter = text.next().unwrap_or('/');
                skip_part(&mut text, delimiter);
                skip_part(&mut text, delimiter);
                while text
                    .next_if(|flag| flags.contains(*flag) || flag.is_ascii_digit())
                    .is_some()
                {}
            }
            ':' | 'b' | 't' | 'T' => while text.next_if(|next| !";\n".contains(*next)).is_some() {},
            '#' | 'a' | 'i' | 'c' => skip_part(&mut text, '\n'),
            _ => return true,
        }
    }
    false
}

fn skip_part(text: &mut Text<'_>, delimiter: char) {
    while let Some(next) = text.next().filter(|next| *next != delimiter) {
        if next == '\\' {
            text.next();
        }
    }
}

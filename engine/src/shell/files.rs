//! The files that a command names, and so may depend on.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::syntax::Script;

const SEPARATORS: &str = " \t\n|&;()<>'\"`=,";

/// What is named after one of these is not the target of a `>` before it.
const COMMAND_ENDS: [char; 4] = ['\n', '|', ';', '('];

/// Every word of `text` as a path, whether or not there is such a file, also from each folder that
/// it changes to, and each program where `PATH` has it. Words inside quoted code count too. What the
/// command is seen to write does not, nor do names such as `/dev/stderr`, which differ by process.
pub fn named(text: &str, script: &Script) -> BTreeSet<PathBuf> {
    let (mut words, mut written, mut is_target) = (BTreeSet::new(), BTreeSet::new(), false);
    for token in text.split_inclusive(|letter| SEPARATORS.contains(letter)) {
        let word = token.trim_end_matches(|letter| SEPARATORS.contains(letter));
        if !word.is_empty() {
            if is_target { &mut written } else { &mut words }.insert(word);
        }
        is_target =
            token.ends_with('>') || is_target && word.is_empty() && !token.ends_with(COMMAND_ENDS);
    }
    // A `>` may be quoted text, as in `grep '^>' table`: an argument named just once is no target.
    for word in script.commands.iter().flat_map(|command| &command.words) {
        if text.matches(word.as_str()).count() == 1 {
            written.remove(word.as_str());
        }
        words.insert(word.as_str());
    }
    let (mut programs, mut folders) = (Vec::new(), vec![PathBuf::new()]);
    for command in &script.commands {
        match command.program() {
            Some(("tee" | "touch" | "mkdir" | "rm", arguments)) => {
                written.extend(arguments.iter().map(String::as_str))
            }
            Some(("cd" | "pushd", [.., folder])) => {
                let folder = expanded(folder).unwrap_or_default();
                let nested = folders[folders.len() - 1].join(&folder);
                folders.extend([folder, nested]);
            }
            program => programs.extend(program.and_then(|(name, _)| on_path(name))),
        }
    }
    let is_descriptor = |path: &PathBuf| {
        [
            "/dev/stdin",
            "/dev/stdout",
            "/dev/stderr",
            "/dev/fd",
            "/proc",
        ]
        .iter()
        .any(|name| path.starts_with(name))
    };
    words
        .difference(&written)
        .filter_map(|word| expanded(word))
        .filter(|path| !is_descriptor(path))
        .flat_map(|path| folders.iter().map(move |folder| folder.join(&path)))
        .chain(programs)
        .collect()
}

fn on_path(name: &str) -> Option<PathBuf> {
    let folders = std::env::var_os("PATH")?;
    std::env::split_paths(&folders)
        .map(|folder| folder.join(name))
        .find(|path| path.is_file())
}

/// `word` with the value of each component that is `~`, `$NAME` or `${NAME}`.
fn expanded(word: &str) -> Option<PathBuf> {
    let value = |component: &std::ffi::OsStr| match component.to_str()? {
        "~" => std::env::var_os("HOME"),
        text => match text.strip_prefix('$') {
            Some(name) => std::env::var_os(name.trim_matches(['{', '}'])),
            None => Some(component.to_owned()),
        },
    };
    Path::new(word).iter().map(value).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_read_is_named_and_what_is_written_is_not() {
        let text = r#"sh 'my map.sh' --list=a.txt <b 2>> log | tee copy | awk '{ getline < "c"; print > "d" }' ${HOME}/e"#;
        let found = named(text, &Script::parse(text.as_bytes()));
        let in_home = format!("{}/e", std::env::var("HOME").unwrap());
        for name in ["my map.sh", "a.txt", "b", "c", &in_home] {
            assert!(found.contains(&PathBuf::from(name)), "{name}");
        }
        assert!(
            ["log", "copy", "d"]
                .iter()
                .all(|name| !found.contains(&PathBuf::from(name)))
        );
        assert!(found.iter().any(|path| path.ends_with("bin/sh")));
    }
}

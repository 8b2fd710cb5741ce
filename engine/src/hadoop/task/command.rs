//! From a command string to a process, with no shell.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use rustix::fs::{Access, access};

use super::Workspace;
use crate::map::UTF8_BOM;
use crate::{Control, Error, Result, Role};

/// For these, status 1 means that nothing matched.
const SEARCH_TOOLS: [&str; 5] = ["grep", "egrep", "fgrep", "zgrep", "rg"];

/// The kernel reads no more than this of a `#!` line.
const HEAD_BYTES: u64 = 256;

pub struct Executable {
    /// The command as the user wrote it.
    pub name: String,
    /// A relative path is in the task's folder.
    path: PathBuf,
    arguments: Vec<OsString>,
    /// Whether it is a script with no `#!`.
    needs_sh: bool,
}

impl Executable {
    /// Looks in the task's folder and then along `search_path`. The system's `cat` is `None`.
    pub fn find(
        command: &OsStr,
        role: Role,
        search_path: &OsStr,
        workspace: &Workspace,
        control: &Control,
    ) -> Result<Option<Self>> {
        let name = command.display().to_string();
        let mut arguments = split(command.as_bytes());
        if arguments.is_empty() {
            return Err(Error::Invalid(format!("the {role} is empty")));
        }
        let word = PathBuf::from(arguments.remove(0));
        let is_cat = ["cat", "/bin/cat", "/usr/bin/cat"]
            .iter()
            .any(|cat| word.as_os_str() == *cat);
        if is_cat
            && arguments.is_empty()
            && (word.is_absolute() || workspace.resolve(&word).is_none())
        {
            return Ok(None);
        }

        let folders = [PathBuf::new()]
            .into_iter()
            .chain(std::env::split_paths(search_path));
        let found = folders.map(|folder| folder.join(&word)).find_map(|path| {
            let real = if path.is_absolute() {
                path.clone()
            } else {
                workspace.resolve(&path)?
            };
            (real.is_file() && access(&real, Access::EXEC_OK).is_ok()).then_some((path, real))
        });
        let (path, real) = found
            .ok_or_else(|| Error::Invalid(format!("the {role} `{name}` {}", why_missing(&word))))?;

        let mut head = Vec::new();
        let is_readable = File::open(real)
            .and_then(|file| file.take(HEAD_BYTES).read_to_end(&mut head))
            .is_ok();
        if let Some(flaw) = first_line_flaw(&head) {
            control.observer.warning(&format!(
                "{} {flaw}, which spoils its #! line",
                word.display()
            ));
        }
        let needs_sh = is_readable && !head.starts_with(b"#!") && !head.contains(&0);
        Ok(Some(Self {
            name,
            path,
            arguments,
            needs_sh,
        }))
    }

    pub fn command(&self, task_folder: &Path) -> Command {
        let path = task_folder.join(&self.path);
        let mut command = Command::new(if self.needs_sh {
            Path::new("/bin/sh")
        } else {
            &path
        });
        command
            .args(self.needs_sh.then_some(&path))
            .args(&self.arguments)
            .current_dir(task_folder);
        command
    }

    /// Whether `status` is a success.
    pub fn accepts(&self, status: i32) -> bool {
        status == 0 || status == 1 && SEARCH_TOOLS.iter().any(|tool| self.path.ends_with(tool))
    }

    /// An argument that names a file where the job was started, but none where the task runs.
    pub fn unshipped_file(&self, workspace: &Workspace) -> Option<&Path> {
        let mut paths = self.arguments.iter().map(Path::new);
        paths.find(|path| path.is_relative() && path.is_file() && workspace.resolve(path).is_none())
    }
}

/// Outside quotes only a space ends a word. Every quote ends one too, and empty words are dropped.
fn split(command: &[u8]) -> Vec<OsString> {
    let mut quote = None;
    let words = command.split(|&byte| match (quote, byte) {
        (None, b'\'' | b'"') => quote.replace(byte).is_none(),
        (None, _) => byte == b' ',
        (Some(_), _) => quote.take_if(|quote| *quote == byte).is_some(),
    });
    words
        .filter(|word| !word.is_empty())
        .map(|word| OsStr::from_bytes(word).to_owned())
        .collect()
}

fn why_missing(word: &Path) -> String {
    let text = word.to_string_lossy();
    let is_name = |part: &str| {
        part.chars()
            .all(|it| it.is_alphanumeric() || "_$".contains(it))
    };
    let is_class = text.split('.').all(is_name)
        && text
            .rsplit_once('.')
            .is_some_and(|(_, last)| last.len() > 1 && last.starts_with(char::is_uppercase));
    if word.is_file() && word.is_relative() {
        format!(
            "cannot be started: tasks run in a folder of their own, so ship it with `-file {text}`"
        )
    } else if word.is_file() {
        format!("cannot be started: {text} is not executable")
    } else if is_class {
        "is a Java class with no built-in equivalent".to_owned()
    } else {
        format!("cannot be started: {text} is neither shipped with the job nor on the PATH")
    }
}

fn first_line_flaw(head: &[u8]) -> Option<String> {
    let first_line = head.split(|byte| *byte == b'\n').next()?;
    if first_line
        .strip_prefix(UTF8_BOM)
        .is_some_and(|rest| rest.starts_with(b"#!"))
    {
        return Some("starts with a byte order mark".into());
    }
    let command = first_line.strip_prefix(b"#!")?;
    if command.ends_with(b"\r") {
        return Some("has Windows line ends (CRLF)".into());
    }
    let mut words = command.trim_ascii().split(u8::is_ascii_whitespace);
    let interpreter = Path::new(OsStr::from_bytes(words.next()?));
    (interpreter.is_absolute() && !interpreter.exists())
        .then(|| format!("names the missing {}", interpreter.display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commands_are_split_as_by_hadoop() {
        for (command, words) in [
            ("awk  '{print $1}'", &["awk", "{print $1}"][..]),
            ("x --a=\"b c\"d", &["x", "--a=", "b c", "d"]),
            ("tr -d ''", &["tr", "-d"]),
            ("bash -c \"a 'b'; c\"", &["bash", "-c", "a 'b'; c"]),
            ("a\tb\\ 'c  d", &["a\tb\\", "c  d"]),
        ] {
            assert_eq!(split(command.as_bytes()), words);
        }
    }
}

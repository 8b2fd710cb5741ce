//! The table of commands, which the parser and the help both read.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use pipemill_engine::Result;

use super::shell::Shell;
use super::{change, copy, list, remove, show, usage};

pub struct Definition {
    pub name: &'static str,
    /// Those in brackets are optional. `-t N` takes a number.
    synopsis: &'static str,
    /// Flags that Hadoop has and we do not.
    refused: &'static str,
    operand_counts: (usize, usize),
    pub run: fn(&Shell, &Call) -> Result<()>,
    about: &'static str,
}

const ANY: usize = usize::MAX;

macro_rules! commands {
    ($($name:literal $synopsis:literal $refused:literal $counts:expr, $run:path, $about:literal;)*) => {
        pub const COMMANDS: &[Definition] = &[$(Definition {
            name: $name, synopsis: $synopsis, refused: $refused, operand_counts: $counts, run: $run, about: $about
        }),*];
    };
}

commands! {
    "ls" "[-C] [-d] [-h] [-q] [-R] [-t] [-S] [-r] [-u] [PATH...]" "-e" (0, ANY), list::ls,
        "Lists files and folders: -C names only, -d a folder itself, -h sizes in K, M and G, -q ? for control\n\
         characters, -R at any depth, -t newest first, -S largest first, -r in reverse, -u by time of access";
    "cat" "PATH..." "-ignoreCrc" (1, ANY), show::cat, "Prints files as they are stored";
    "text" "PATH..." "-ignoreCrc" (1, ANY), show::text, "Prints files, decoding compressed ones and SequenceFiles";
    "put" "[-f] [-p] [-d] [-t N] [-q N] LOCAL... [TARGET]" "-l" (1, ANY), copy::put,
        "Copies local files and folders, or standard input for -: -f replaces files, -p keeps times, owner\n\
         and mode, -d writes to S3 under the final name, -t N copies at most N files at once";
    "get" "[-f] [-p] [-t N] [-q N] PATH... [LOCAL]" "-crc -ignoreCrc" (1, ANY), copy::get, "Copies to a local path";
    "getmerge" "[-nl] [-skip-empty-file] PATH... LOCAL" "" (2, ANY), show::getmerge,
        "Joins files, and those in folders: -nl adds a newline to each, -skip-empty-file not to empty ones";
    "cp" "[-f] [-p[top]] [-d] [-t N] [-q N] PATH... TARGET" "" (2, ANY), copy::cp,
        "Copies within a store or between two: -pt, -po and -pp keep only times, owner or mode";
    "mv" "PATH... TARGET" "" (2, ANY), change::mv, "Moves within a store, and never replaces";
    "mkdir" "[-p] PATH..." "" (1, ANY), change::mkdir, "Makes folders: -p with their parents, unless they exist";
    "rm" "[-f] [-r] [-R] [-skipTrash] [-safely] PATH..." "" (1, ANY), remove::rm,
        "Removes, or moves to the trash if that is enabled: -f passes over what is missing, -r and -R take\n\
         folders, -safely asks before deleting more than hadoop.shell.safely.delete.limit.num.files files";
    "test" "-d|-e|-f|-s|-w|-r|-z PATH" "" (1, 1), change::test,
        "Exits 0 if the path is a folder, exists, is a file, has bytes, can be written, can be read, has none";
    "touchz" "PATH..." "" (1, ANY), change::touchz, "Makes empty files";
    "du" "[-s] [-h] [-v] [PATH...]" "-x" (0, ANY), usage::du,
        "Prints sizes, without and with replicas: -s one for each path, -h in K, M and G, -v under a heading";
}

/// Other names, each with its command, the flag that it implies, and what Hadoop advises instead.
pub const ALIASES: [(&str, &str, &str, &str); 5] = [
    ("copyFromLocal", "put", "", ""),
    ("copyToLocal", "get", "", ""),
    ("lsr", "ls", "-R", "ls -R"),
    ("rmr", "rm", "-r", "-rm -r"),
    ("dus", "du", "-s", "du -s"),
];

/// The rest of Hadoop's commands.
const UNSUPPORTED: &str = "appendToFile checksum chgrp chmod chown concat count createSnapshot deleteSnapshot df \
    expunge find getfacl getfattr head moveFromLocal moveToLocal renameSnapshot rmdir setfacl setfattr setrep stat \
    tail touch truncate";

/// A command line that has passed its command's checks.
pub struct Call {
    pub definition: &'static Definition,
    /// What to use in place of a deprecated name.
    pub advice: &'static str,
    flags: Vec<String>,
    /// The value of `-t N`.
    pub thread_count: Option<usize>,
    /// None is empty.
    pub operands: Vec<OsString>,
}

/// The command of this name, which has no dash, with the rest of its row in [`ALIASES`].
pub fn find(name: &str) -> Result<(&'static Definition, &'static str, &'static str), String> {
    let alias = ALIASES.iter().find(|alias| alias.0 == name);
    let (name, implied, advice) = alias.map_or((name, "", ""), |it| (it.1, it.2, it.3));
    match COMMANDS.iter().find(|it| it.name == name) {
        Some(definition) => Ok((definition, implied, advice)),
        None if UNSUPPORTED.split(' ').any(|it| it == name) => {
            Err("pipemill does not support this command".into())
        }
        None => Err("Unknown command".into()),
    }
}

impl Call {
    /// As in Hadoop, flags are never joined, and end at the first other word or at `--`.
    pub fn parse(name: &str, words: &[OsString]) -> Result<Self, String> {
        let (definition, implied, advice) = find(name)?;
        let mut call = Self {
            definition,
            advice,
            flags: vec![implied.to_owned()],
            thread_count: None,
            operands: Vec::new(),
        };
        let mut words = words.iter().peekable();
        while let Some(flag) = words.next_if(|word| matches!(word.as_bytes(), [b'-', _, ..])) {
            match &*flag.to_string_lossy() {
                "--" => break,
                flag if definition.synopsis.contains(&format!("[{flag} N]")) => {
                    let number = words.next().and_then(|word| word.to_str()?.parse().ok());
                    let number = number.ok_or(format!("{flag} needs a number"))?;
                    call.thread_count = (flag == "-t").then_some(number).or(call.thread_count);
                }
                flag => call.flags.push(definition.checked(flag)?),
            }
        }
        call.operands = words.cloned().collect();
        call.check().map(|()| call)
    }

    fn check(&self) -> Result<(), String> {
        let ((least, most), count) = (self.definition.operand_counts, self.operands.len());
        Err(match (self.definition.name, self.flags.len() - 1) {
            _ if count < least => format!("Not enough arguments: expected {least} but got {count}"),
            _ if count > most => format!("Too many arguments: expected {most} but got {count}"),
            ("test", 0) => "No test flag given".into(),
            ("test", 2..) => "Only one test flag is allowed".into(),
            // An unset variable must not come to mean the current folder.
            _ if self.operands.iter().any(|operand| operand.is_empty()) => {
                "Can not create a Path from an empty string".into()
            }
            _ => return Ok(()),
        })
    }

    pub fn has(&self, flag: &str) -> bool {
        self.flags.iter().any(|it| it == flag)
    }

    /// Whether `-p` keeps the attribute that Hadoop calls by `letter`.
    pub fn keeps(&self, letter: char) -> bool {
        let mut lists = self.flags.iter().filter_map(|it| it.strip_prefix("-p"));
        lists.any(|letters| letters.is_empty() || letters.contains(letter))
    }

    /// The operands, or else the current folder.
    pub fn paths(&self) -> Vec<OsString> {
        match self.operands.is_empty() {
            true => vec![".".into()],
            false => self.operands.clone(),
        }
    }

    /// The last of several operands is the target. Otherwise the current folder is.
    pub fn sources_and_target(&self) -> (&[OsString], &OsStr) {
        match &self.operands[..] {
            [sources @ .., target] if !sources.is_empty() => (sources, target),
            sources => (sources, OsStr::new(".")),
        }
    }
}

impl Definition {
    fn checked(&self, flag: &str) -> Result<String, String> {
        let letters = flag.strip_prefix("-p").filter(|_| self.name == "cp");
        let has_only =
            |known: &str| letters.is_some_and(|it| it.chars().all(|it| known.contains(it)));
        if has_only("top")
            || self
                .synopsis
                .split([' ', '[', ']', '|'])
                .any(|it| it == flag)
        {
            Ok(flag.to_owned())
        } else if has_only("topax") || self.refused.split(' ').any(|it| it == flag) {
            Err(format!("pipemill does not support the option {flag}"))
        } else {
            Err(format!("Illegal option {flag}"))
        }
    }

    pub fn usage(&self) -> String {
        format!("-{} {}", self.name, self.synopsis)
    }

    pub fn help(&self) -> String {
        let about = self.about.replace('\n', "\n      ");
        format!("  {}\n      {about}\n", self.usage())
    }
}

pub fn help() -> String {
    let commands: String = COMMANDS.iter().map(Definition::help).collect();
    let aliases: String = (ALIASES.iter())
        .map(|(alias, name, flag, _)| {
            format!("  -{alias:14} {}\n", format!("-{name} {flag}").trim())
        })
        .collect();
    format!(
        "Run the `hadoop fs` commands that scripts use around a job, on local files, HDFS and S3

Examples:
  pipemill fs -put logs hdfs:///data/logs
  pipemill fs -text 's3://bucket/counts/part-*'
  pipemill fs -rm -r -f counts

Usage: pipemill fs [-fs URI] [-D NAME=VALUE]... [-conf FILE]... COMMAND

Commands:
{commands}
Other names:
{aliases}"
    )
}

//! One job, run again for each fault at each of its calls.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use super::tracer::{Call, Fault, Kind, calls_of, trace};
use crate::support::{PROGRAM, Ran, Sandbox};

/// A file, or a folder with all that it holds.
#[derive(Debug, PartialEq)]
enum Entry {
    File(Vec<u8>),
    Folder(Tree),
}

type Tree = BTreeMap<String, Entry>;

fn read_tree(folder: PathBuf) -> Tree {
    let read = |entry: fs::DirEntry| {
        let content = match entry.path().is_dir() {
            true => Entry::Folder(read_tree(entry.path())),
            false => Entry::File(fs::read(entry.path()).unwrap()),
        };
        (entry.file_name().display().to_string(), content)
    };
    folder.read_dir().unwrap().flatten().map(read).collect()
}

fn write_tree(folder: PathBuf, tree: &Tree) {
    fs::create_dir_all(&folder).unwrap();
    for (name, entry) in tree {
        match entry {
            Entry::File(content) => fs::write(folder.join(name), content).unwrap(),
            Entry::Folder(tree) => write_tree(folder.join(name), tree),
        }
    }
}

pub struct Case {
    arguments: Vec<String>,
    calls: Vec<Call>,
    before: Tree,
    after: Tree,
}

impl Case {
    /// The script `setup` makes the files, and `check` passes if the job has done its work.
    pub fn new<'a>(setup: &str, arguments: impl IntoIterator<Item = &'a str>, check: &str) -> Self {
        let sandbox = Sandbox::new();
        sandbox.bash(&format!("mkdir tmp; {setup}")).succeeds();
        let mut case = Self {
            arguments: arguments.into_iter().map(String::from).collect(),
            calls: Vec::new(),
            before: read_tree(sandbox.path(".")),
            after: Tree::new(),
        };
        case.calls = calls_of(&mut case.command(&sandbox));
        case.after = read_tree(sandbox.path("."));
        sandbox.bash(check).succeeds();
        case
    }

    fn has(&self, option: &str) -> bool {
        self.arguments.iter().any(|argument| argument == option)
    }

    fn command(&self, sandbox: &Sandbox) -> Command {
        let mut command = sandbox.command(PROGRAM);
        command.args(&self.arguments);
        command.env("TMPDIR", sandbox.path("tmp"));
        command
    }

    pub fn sweep(&self, is_wanted: impl Fn(&Call) -> bool) {
        let (mut planned_count, mut struck_count, mut problems) = (0, 0, Vec::new());
        for call in self.calls.iter().filter(|call| is_wanted(call)) {
            for fault in faults_for(call) {
                let sandbox = Sandbox::new();
                write_tree(sandbox.path("."), &self.before);
                planned_count += 1;
                let ran = trace(&mut self.command(&sandbox), |found| {
                    struck_count += usize::from(found == call);
                    (found == call).then_some(fault)
                });
                sandbox.falls_idle();
                if let Err(problem) = self.judge(&sandbox, &ran, call, fault) {
                    let (status, names) = (ran.0.status, sandbox.names("."));
                    let told = ran.stderr();
                    problems.push(format!(
                        "{fault:?} at {call:?}: {problem}; {status}, {names:?} {told}"
                    ));
                }
            }
        }
        let job = self.arguments.join(" ");
        assert!(problems.is_empty(), "{job}:\n{}", problems.join("\n"));
        // Threads share out the work differently from run to run, so some calls never come.
        println!("{job}: {struck_count} of {planned_count} faults struck");
        assert!(struck_count > planned_count / 2);
    }

    fn judge(&self, sandbox: &Sandbox, ran: &Ran, call: &Call, fault: Fault) -> Result<(), String> {
        let (found, status) = (read_tree(sandbox.path(".")), ran.0.status);
        let is_harmless = matches!(fault, Fault::Shorten | Fault::Fail(libc::EINTR));
        // `streaming` fails with Hadoop's status.
        let is_explained = matches!(status.code(), Some(1 | 5)) && ran.stderr().contains("error");
        if !status.success() && fault != Fault::Kill && (is_harmless || !is_explained) {
            return Err("it should not have ended so".into());
        }
        if status.success() && found == self.after {
            return Ok(());
        }
        let is_shown = |(name, _): &(&String, _)| !name.starts_with('.') && *name != "tmp";
        let shown = || found.iter().filter(is_shown);
        if status.success() && !shown().eq(self.after.iter().filter(is_shown)) {
            return Err("success with the wrong result".into());
        }
        for (name, entry) in shown() {
            if self.before.get(name) != Some(entry) && self.after.get(name) != Some(entry) {
                return Err(format!("{name} is wrong"));
            }
        }
        for (name, entry) in self.before.iter().filter(|it| !found.contains_key(it.0)) {
            let has_stand_in = |other: &String| {
                other.split('.').next() == name.split('.').next()
                    && found.get(other) == self.after.get(other)
            };
            let is_aside = fault == Fault::Kill && found.values().any(|other| other == entry);
            if !self.after.keys().any(has_stand_in) && !is_aside {
                return Err(format!("{name} is lost"));
            }
        }
        let is_tidy = shown().count() + 1 == found.len() && found["tmp"] == self.before["tmp"];
        let may_litter =
            fault == Fault::Kill || self.has("--resume") || UNDOING_CALLS.contains(&call.name);
        if !is_tidy && !may_litter {
            return Err("temporary files are left".into());
        }
        self.rerun(sandbox, &found)
    }

    fn rerun(&self, sandbox: &Sandbox, found: &Tree) -> Result<(), String> {
        // Only `--rm` takes up an output that is already there.
        if !self.has("--rm") {
            let is_new = |name: &&String| !self.before.contains_key(*name);
            for name in self
                .after
                .keys()
                .filter(is_new)
                .filter(|it| found.contains_key(*it))
            {
                sandbox.bash(&format!("rm -r {name}")).succeeds();
            }
        }
        let ran = Ran(self.command(sandbox).output().unwrap());
        match ran.0.status.success() && read_tree(sandbox.path(".")) == self.after {
            true => Ok(()),
            false => Err(format!("the next run went wrong: {}", ran.stderr())),
        }
    }
}

/// Calls that removing a temporary file or an old output depends on. If one fails, that falls to
/// the next run.
const UNDOING_CALLS: [&str; 6] = ["unlink", "readdir", "open", "stat", "lock", "sync"];

fn faults_for(call: &Call) -> Vec<Fault> {
    let error = match call.name {
        "write" | "pwrite" | "mkdir" | "rename" => libc::ENOSPC,
        "spawn" => libc::EAGAIN,
        "open" | "pipe" => libc::EMFILE,
        "ring_setup" | "poll" => libc::ENOMEM,
        _ => libc::EIO,
    };
    let (failure, interruption) = (Fault::Fail(error), Fault::Fail(libc::EINTR));
    match (call.kind, call.name) {
        (Kind::Transfer, _) => vec![failure, interruption, Fault::Shorten, Fault::Kill],
        (_, "sync" | "ring_enter") => vec![failure, interruption, Fault::Kill],
        (_, "wait" | "reap") => vec![interruption, Fault::Kill],
        (Kind::Wait, _) => vec![failure, interruption],
        (_, "stat" | "readdir") => vec![failure],
        _ => vec![failure, Fault::Kill],
    }
}

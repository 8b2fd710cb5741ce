//! `-put`, `-get` and `-cp`.
//!
//! Sources are listed in full before anything is written, and then all their files are copied at
//! once. A new folder is built under a hidden name, and gets its own only if nothing in it failed.
//! Where that cannot be, on S3 or in a folder that exists, `_SUCCESS` files wait for the same.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use pipemill_engine::storage::{self, Entry, Kind};
use pipemill_engine::{Error, FileCopy, Input, Result, Transfer};

use super::attributes::Kept;
use super::commands::Call;
use super::item::{Item, Problem};
use super::shell::Shell;
use super::target;

pub fn put(shell: &Shell, call: &Call) -> Result<()> {
    let (sources, last) = call.sources_and_target();
    let last = shell.names.expand_to_one(last)?;
    if sources == ["-"] {
        return shell.writing(|| Copier::new(shell, call, &[], &last)?.copy_stdin(&last));
    }
    let sources = sources
        .iter()
        .filter_map(|it| shell.note(shell.names.local(it)));
    copy(shell, call, &sources.collect::<Vec<_>>(), &last)
}

pub fn get(shell: &Shell, call: &Call) -> Result<()> {
    let (sources, last) = call.sources_and_target();
    let last = shell.names.local(last)?;
    copy(shell, call, &shell.expand(sources), &last)
}

pub fn cp(shell: &Shell, call: &Call) -> Result<()> {
    let (sources, last) = call.sources_and_target();
    let last = shell.names.expand_to_one(last)?;
    copy(shell, call, &shell.expand(sources), &last)
}

fn copy(shell: &Shell, call: &Call, mut sources: &[Item], last: &Item) -> Result<()> {
    target::check(&shell.names, last, sources.len(), call.has("-f"))?;
    let copier = Copier::new(shell, call, sources, last)?;
    shell.writing(|| {
        while !sources.is_empty() {
            // The second source of one name must find the first one's copy there.
            let mut names = HashSet::new();
            let count = sources
                .iter()
                .take_while(|it| names.insert(it.name()))
                .count();
            let plan = |source| shell.attempt(|| copier.plan(source, last));
            let trees: Vec<_> = sources[..count].iter().filter_map(plan).collect();
            let result = copier.fill(&trees);
            for tree in &trees {
                shell.note(copier.finish(tree, result.is_ok()));
            }
            result?;
            sources = &sources[count..];
        }
        Ok(())
    })
}

struct Copier<'a> {
    shell: &'a Shell,
    transfer: Transfer,
    may_replace: bool,
    /// The real paths of the sources in the target's store. Nothing in them is replaced.
    sources: HashSet<PathBuf>,
    kept: Kept,
}

/// What one source comes to.
#[derive(Default)]
struct Tree {
    /// The hidden name of a new folder, and its own.
    staging: Option<(PathBuf, PathBuf)>,
    /// Each source with its target. A folder comes before those in it.
    folders: Vec<(Entry, Item)>,
    files: Vec<(Entry, Item)>,
    has_failed: AtomicBool,
}

impl<'a> Copier<'a> {
    fn new(shell: &'a Shell, call: &Call, sources: &[Item], last: &Item) -> Result<Self> {
        let kept = Kept {
            times: call.keeps('t'),
            owner: call.keeps('o'),
            mode: call.keeps('p'),
        };
        let is_s3 = !storage::has_folders(&last.path)?;
        if is_s3 && kept.is_any() {
            return Err(Error::Invalid(
                "-p is not supported on S3, which keeps no times, owner or mode of ours".into(),
            ));
        }
        if !is_s3 && call.has("-d") {
            return Err(Error::Invalid(
                "-d is supported only on S3; elsewhere readers would see a half-written file"
                    .into(),
            ));
        }
        let is_near = |it: &&Item| storage::is_same_store(&it.path, &last.path).unwrap_or(false);
        let sources = sources.iter().filter(is_near);
        Ok(Self {
            shell,
            transfer: shell.transfer(call.thread_count)?,
            may_replace: call.has("-f"),
            sources: sources.map(Item::real_path).collect(),
            kept,
        })
    }

    fn copy_stdin(&self, last: &Item) -> Result<()> {
        let target = match last.is_folder() {
            true => last.child("-".as_ref()).looked_up()?,
            false => last.clone(),
        };
        self.check_replaceable(&target)?;
        storage::create_parents(&target.path)?;
        let copy = Self::file_copy(Input::stdin()?, &target);
        self.transfer.copy(&[copy], |_, result| {
            self.shell
                .note(result.and_then(|()| target.drop_checksums()));
        })
    }

    fn check_replaceable(&self, target: &Item) -> Result<()> {
        let is_source = || (target.real_path().ancestors()).any(|it| self.sources.contains(it));
        let problem = match target.entry {
            None => return Ok(()),
            Some(_) if target.is_folder() || !self.may_replace => Problem::Exists,
            Some(_) if is_source() => Problem::IsSource,
            Some(_) => return Ok(()),
        };
        Err(problem.at(&target.shown))
    }

    fn file_copy(input: Input, target: &Item) -> FileCopy {
        FileCopy {
            input,
            target: target.path.clone(),
            replaced: target.entry.clone(),
        }
    }

    /// Reports an error, which `tree` is then known by.
    fn note<T>(&self, tree: &Tree, result: Result<T>) -> Option<T> {
        tree.has_failed.fetch_or(result.is_err(), Relaxed);
        self.shell.note(result)
    }

    fn plan(&self, source: &Item, last: &Item) -> Result<Tree> {
        let mut target = target::of(source, last)?;
        let mut tree = Tree::default();
        if source.is_folder() && target.entry.is_none() && storage::has_folders(&target.path)? {
            let hidden = storage::staging_name(&target.path);
            tree.staging = Some((hidden.clone(), std::mem::replace(&mut target.path, hidden)));
        }
        self.add(&mut tree, source, target)?;
        Ok(tree)
    }

    fn add(&self, tree: &mut Tree, source: &Item, target: Item) -> Result<()> {
        self.shell.control.cancel.check()?;
        let entry = source.found()?.clone();
        if !source.is_folder() {
            self.check_replaceable(&target)?;
            tree.files.push((entry, target));
            return Ok(());
        }
        let existing = match target.entry {
            None => Vec::new(),
            Some(_) if target.is_folder() => target.children()?,
            Some(_) => return Err(Problem::NotFolder.at(&target.shown)),
        };
        let existing: HashMap<_, _> = existing.iter().map(|item| (item.name(), item)).collect();
        let children = source.children()?;
        tree.folders.push((entry, target.clone()));
        for child in children {
            let name = child.name();
            let place = existing
                .get(name)
                .map_or_else(|| target.child(name), |it| (*it).clone());
            match (child.check_not_special()).and_then(|()| self.add(tree, &child, place)) {
                Err(error) if !error.is_failure() || storage::is_unreachable(&error) => {
                    return Err(error);
                }
                result => self.note(tree, result),
            };
        }
        Ok(())
    }

    fn fill(&self, trees: &[Tree]) -> Result<()> {
        for tree in trees.iter().filter(|tree| !tree.is_abandoned()) {
            let mut new = tree
                .folders
                .iter()
                .filter(|(_, target)| target.entry.is_none());
            let made = new.try_for_each(|(_, target)| storage::create_folder(&target.path));
            self.note(tree, made);
        }
        self.copy_files(trees.iter().filter(|tree| !tree.is_abandoned()), false)?;
        self.copy_files(
            trees.iter().filter(|tree| !tree.has_failed.load(Relaxed)),
            true,
        )
    }

    /// Copies either the files called `_SUCCESS`, or all the others.
    fn copy_files<'t>(&self, trees: impl Iterator<Item = &'t Tree>, are_marks: bool) -> Result<()> {
        let (mut copies, mut origins) = (Vec::new(), Vec::new());
        for tree in trees {
            let files = tree.files.iter();
            for (entry, target) in files.filter(|it| (it.1.name() == "_SUCCESS") == are_marks) {
                if let Some(input) = self.note(tree, entry.clone().reachable().map(Input::of)) {
                    copies.push(Self::file_copy(input, target));
                    origins.push((tree, entry, target));
                }
            }
        }
        self.transfer.copy(&copies, |index, result| {
            let (tree, entry, target) = origins[index];
            let result = result.and_then(|()| target.drop_checksums());
            let is_device = target
                .entry
                .as_ref()
                .is_some_and(|it| it.kind == Kind::Other);
            let keep = |()| match is_device {
                true => Ok(()),
                false => self.kept.copy(entry, &target.path),
            };
            self.shell
                .note(self.note(tree, result).map_or(Ok(()), keep));
        })
    }

    /// Gives a new folder its name, or removes it.
    fn finish(&self, tree: &Tree, is_filled: bool) -> Result<()> {
        if is_filled && !tree.is_abandoned() {
            for (entry, target) in tree.folders.iter().rev() {
                self.shell.note(self.kept.copy(entry, &target.path));
            }
        }
        let Some((hidden, own)) = &tree.staging else {
            return Ok(());
        };
        if is_filled
            && !tree.is_abandoned()
            && self.note(tree, storage::rename(hidden, own)).is_some()
        {
            return Ok(());
        }
        if storage::status(hidden)?.is_some() {
            storage::remove(hidden, true)?;
        }
        Err(Error::input(
            own,
            "is not made, since the copy is incomplete",
        ))
    }
}

impl Tree {
    /// Whether none of it will appear.
    fn is_abandoned(&self) -> bool {
        self.staging.is_some() && self.has_failed.load(Relaxed)
    }
}

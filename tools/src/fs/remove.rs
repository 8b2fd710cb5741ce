//! `-rm`, and the trash.
//!
//! Whatever should go to the trash and cannot is kept.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs::DirBuilder;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use chrono::Utc;
use pipemill_engine::storage::{self, OnHdfs, Trashed};
use pipemill_engine::{Error, Result};

use super::attributes::failure;
use super::commands::Call;
use super::item::{Item, Problem};
use super::shell::Shell;
use crate::console::{Console, Verbosity};

pub fn rm(shell: &Shell, call: &Call) -> Result<()> {
    let expand = |operand: &OsString| match call.has("-f") {
        true => shell.attempt(|| shell.names.expand(operand)),
        false => shell.attempt(|| shell.names.expand_to_some(operand)),
    };
    let items: Vec<_> = call.operands.iter().filter_map(expand).flatten().collect();
    let is_recursive = call.has("-r") || call.has("-R");
    shell.each(&items, |item| {
        if item.entry.is_none() && call.has("-f") {
            return Ok(());
        }
        item.found()?;
        if item.is_folder() && !is_recursive {
            return Err(Problem::IsFolder.at(&item.shown));
        }
        item.check_not_root()?;
        let advise = |error| match storage::is_unreachable(&error) {
            true => error,
            false => Error::Invalid(format!("{error}. Consider using -skipTrash option")),
        };
        if !call.has("-skipTrash")
            && let Some(place) = trash(shell, item).map_err(advise)?
        {
            let (from, to) = (item.uri.display(), place.display());
            Console::new(Verbosity::Normal).note(format!("Moved: '{from}' to trash at: {to}"));
            return Ok(());
        }
        if call.has("-safely") && !is_confirmed(item)? {
            return Ok(());
        }
        storage::remove(&item.path, is_recursive)?;
        item.drop_checksums()?;
        shell.print(&[b"Deleted ", item.shown.as_bytes(), b"\n"].concat())
    });
    keep_parents(shell, &items);
    Ok(())
}

/// On S3 a folder would vanish with the last thing in it. Hadoop keeps it, and scripts count on that.
pub fn keep_parents(shell: &Shell, gone: &[Item]) {
    let gone = gone.iter().filter(|item| item.entry.is_some());
    let paths: BTreeSet<_> = gone.map(|item| item.path.as_path()).collect();
    let parents: BTreeSet<_> = paths.iter().filter_map(|path| path.parent()).collect();
    for parent in parents {
        if storage::has_folders(parent).is_ok_and(|has| !has)
            && !parent.ancestors().any(|it| paths.contains(it))
        {
            // A login may be allowed to remove and not to write.
            shell.attempt(|| storage::create_folder(parent).or(Ok(())));
        }
    }
}

/// Moves `item` to the trash and gives its URI there, unless there is none or it is in it already.
fn trash(shell: &Shell, item: &Item) -> Result<Option<OsString>> {
    match OnHdfs::at(&item.path)?.map_or(Ok(Trashed::NotEnabled), |it| it.trash())? {
        Trashed::To(path) => return Ok(Some(shell.names.beside(item, &path)?.uri)),
        Trashed::Already => return Ok(None),
        Trashed::NotEnabled if number("fs.trash.interval", 0.0)? <= 0.0 => return Ok(None),
        Trashed::NotEnabled => {}
    }
    let (path, root) = (item.uri_path(), home(item)?.join(".Trash"));
    if path.starts_with(&root) {
        return Ok(None);
    }
    if root.starts_with(path) {
        let uri = item.uri.display();
        return Err(Error::Invalid(format!(
            "Cannot move \"{uri}\" to the trash, as it contains the trash"
        )));
    }
    let mut place = shell.names.beside(item, &root.join("Current"))?;
    let mut names = path.iter().skip(1).peekable();
    let mut parent = place.path.clone();
    while let Some(name) = names.next() {
        let folder = place;
        place = folder.child(name).looked_up()?;
        // An earlier removal keeps its name, and so does a file where we need a folder.
        while place.entry.is_some() && !(place.is_folder() && names.peek().is_some()) {
            let mut stamped = name.to_owned();
            stamped.push(Utc::now().timestamp_millis().to_string());
            place = folder.child(&stamped).looked_up()?;
        }
        parent = folder.path;
    }
    create_private_folder(&parent)?;
    item.rename(&place).map(|()| Some(place.uri))
}

/// With its parents. What is thrown away may have been private only by the folder that it was in.
fn create_private_folder(path: &Path) -> Result<()> {
    match OnHdfs::at(path)? {
        Some(folder) => folder.create_folder(0o700),
        None if storage::is_remote(path) => Ok(()),
        None => (DirBuilder::new().recursive(true).mode(0o700).create(path))
            .map_err(failure("create", path)),
    }
}

/// The path of the user's own folder in the store of `item`.
fn home(item: &Item) -> Result<PathBuf> {
    match item.store() {
        b"file:" => std::env::home_dir().ok_or(Error::Invalid("HOME is not set".into())),
        _ => Ok(Path::new("/user").join(crate::streaming::hadoop_user_name())),
    }
}

fn number<T: FromStr>(name: &str, default: T) -> Result<T> {
    let Some(text) = storage::property(name)? else {
        return Ok(default);
    };
    let mistake = Error::Invalid(format!("{name} is `{text}`: expected a number"));
    text.trim().parse().or(Err(mistake))
}

/// Asks, if `item` holds many files. The end of the input counts as no.
fn is_confirmed(item: &Item) -> Result<bool> {
    let limit = number("hadoop.shell.safely.delete.limit.num.files", 100_i64)?;
    let file_count = item.usage()?.file_count;
    if limit <= 0 || file_count <= limit as u64 {
        return Ok(true);
    }
    loop {
        write!(
            io::stderr(),
            "Proceed deleting {file_count} files? (Y or N) "
        )?;
        let answer = io::stdin()
            .lines()
            .next()
            .transpose()?
            .unwrap_or("n".into());
        match &*answer.trim().to_lowercase() {
            "y" | "yes" => return Ok(true),
            "n" | "no" => break,
            _ => writeln!(io::stderr(), "Invalid input: {answer}")?,
        }
    }
    writeln!(io::stderr(), "Delete aborted at user request.\n")?;
    Ok(false)
}

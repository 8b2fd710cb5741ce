//! From operands to items, each called what Hadoop would call it.
//!
//! As in Hadoop, `.` and `..` are resolved in the text of a path, before any store is asked.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Component, Path, PathBuf};

use pipemill_engine::hadoop::{glob_entries, literal_path};
use pipemill_engine::{Error, Result, storage};

use super::item::{Item, Problem};
use crate::streaming::{FileSystems, escaped, split_uri};

pub struct Names(pub FileSystems);

impl Names {
    /// What a glob matches, in order. Any other operand is one item, which may not exist.
    pub fn expand(&self, operand: &OsStr) -> Result<Vec<Item>> {
        let qualified = self.0.qualified(operand.as_bytes());
        let pattern = absolute(&qualified, escaped)?;
        let mut items = match literal_path(Path::new(&pattern)) {
            Some(uri) => vec![self.resolved(uri.as_os_str())?],
            None => self.matches(&pattern)?,
        };
        let (root, path) = split_uri(operand.as_bytes());
        let here = (root.is_empty() && !path.starts_with(b"/"))
            .then(|| absolute(&self.0.qualified(b"."), Path::to_owned))
            .transpose()?;
        for item in &mut items {
            let path = item.uri_path();
            item.shown = match &here {
                _ if item.entry.is_none() => literal_path(operand.as_ref())
                    .map_or(operand.to_owned(), PathBuf::into_os_string),
                Some(here) => relative(path_of(here), path).into(),
                None if root.ends_with(b":") => joined(&[root, b"//"].concat(), path),
                None => joined(root, path),
            };
        }
        Ok(items)
    }

    pub fn expand_to_some(&self, operand: &OsStr) -> Result<Vec<Item>> {
        let items = Some(self.expand(operand)?).filter(|items| !items.is_empty());
        items.ok_or_else(|| Problem::Missing.at(operand))
    }

    pub fn expand_to_one(&self, operand: &OsStr) -> Result<Item> {
        let only = <[Item; 1]>::try_from(self.expand_to_some(operand)?);
        only.map(|[item]| item)
            .map_err(|_| Problem::Ambiguous.at(operand))
    }

    /// An operand that is a local path whatever the default file system is, and is never a glob.
    pub fn local(&self, operand: &OsStr) -> Result<Item> {
        let item = self.resolved(operand)?;
        if storage::is_remote(&item.path) {
            return Err(Problem::NotLocal.at(operand));
        }
        let shown = OsStr::from_bytes(split_uri(operand.as_bytes()).1).into();
        Ok(Item { shown, ..item })
    }

    /// The item at `path` in the store of `neighbour`.
    pub fn beside(&self, neighbour: &Item, path: &Path) -> Result<Item> {
        self.at(&joined(neighbour.store(), path))
    }

    pub fn parent(&self, item: &Item) -> Result<Item> {
        self.beside(item, item.uri_path().parent().unwrap_or(Path::new("/")))
    }

    /// Fails unless a file can be made under the name of `item`, which does not exist.
    pub fn check_parent(&self, item: &Item) -> Result<()> {
        let last = item.shown.as_bytes().rsplit(|byte| *byte == b'/').next();
        if !matches!(last, Some(b"" | b"." | b"..")) && self.parent(item)?.entry.is_some() {
            return Ok(());
        }
        let missing = Problem::Missing.at(&item.shown);
        Err(match item.uri == item.shown {
            true => missing,
            false => Error::Invalid(format!("{missing}: `{}'", item.uri.display())),
        })
    }

    fn at(&self, uri: &OsStr) -> Result<Item> {
        let location = self.0.locate(uri.as_bytes())?;
        Item::new(location.uri()?, location.path).looked_up()
    }

    /// The item that `text` names once it is a URI with no `.` or `..`.
    fn resolved(&self, text: &OsStr) -> Result<Item> {
        self.at(&absolute(text.as_bytes(), Path::to_owned)?)
    }

    fn matches(&self, pattern: &OsStr) -> Result<Vec<Item>> {
        let mut location = self.0.locate_glob(pattern.as_bytes())?;
        let mut items = Vec::new();
        for entry in glob_entries(&location.path)? {
            location.path = entry.path.clone();
            let mut item = Item::new(location.uri()?, entry.path.clone());
            item.entry = Some(entry);
            // Braces may have hidden a `..`. Guards go by the URI, so the path must be that one's.
            if item.path.iter().any(|name| name == "..") {
                item = self.at(&item.uri)?;
            }
            items.extend(Some(item).filter(|item| item.entry.is_some() && !item.is_checksums()));
        }
        Ok(items)
    }
}

/// `text` as a URI whose path has no `.` or `..`. If it is relative, it starts at the current folder
/// as `spell` writes that.
fn absolute(text: &[u8], spell: fn(&Path) -> PathBuf) -> Result<OsString> {
    let (root, path) = split_uri(text);
    let mut normal = match root.is_empty() && !path.starts_with(b"/") {
        true => spell(&std::env::current_dir().map_err(|source| Error::Io {
            action: "find",
            path: "the current folder".into(),
            source,
        })?),
        false => "/".into(),
    };
    for component in Path::new(OsStr::from_bytes(path)).components() {
        match component {
            Component::ParentDir => drop(normal.pop()),
            Component::Normal(name) => normal.push(name),
            _ => {}
        }
    }
    Ok(joined(
        if root.is_empty() { b"file:" } else { root },
        &normal,
    ))
}

fn joined(root: &[u8], path: &Path) -> OsString {
    OsString::from_vec([root, path.as_os_str().as_bytes()].concat())
}

pub fn path_of(uri: &OsStr) -> &Path {
    Path::new(OsStr::from_bytes(split_uri(uri.as_bytes()).1))
}

/// The way from the folder `from` to `to`.
fn relative(from: &Path, to: &Path) -> PathBuf {
    let shared_count = from.iter().zip(to).take_while(|(a, b)| a == b).count();
    let up = from.iter().skip(shared_count).map(|_| OsStr::new(".."));
    match from == to {
        true => ".".into(),
        false => up.chain(to.iter().skip(shared_count)).collect(),
    }
}

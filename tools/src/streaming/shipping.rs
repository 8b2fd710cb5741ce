//! The five options and two properties that ship files to tasks.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use pipemill_engine::hadoop::Shipped;
use pipemill_engine::{Error, Result, storage};

use super::arguments::{Arguments, split_at_first};
use super::locations::FileSystems;
use super::options::Opt;
use super::properties::Properties;
use super::{Failure, Status, catalog, invalid};

/// What `-file`, `-files` and `-archives` name. All of it exists.
pub fn local_items(
    arguments: &Arguments,
    file_systems: &FileSystems,
) -> Result<Vec<Shipped>, Failure> {
    let mut shipped = Vec::new();
    for (opt, is_archive) in [(Opt::Files, false), (Opt::Archives, true)] {
        for text in arguments.all(opt).flat_map(items) {
            let (uri, link) = split_link(text)?;
            shipped.push(item(file_systems.locate_local(uri)?.path, link, is_archive));
        }
    }
    for text in arguments.all(Opt::File) {
        split_link(text)?;
        shipped.push(item(file_systems.locate_local(text)?.path, None, false));
    }
    check_present(&shipped)?;
    if let Some(path) = arguments
        .all(Opt::File)
        .find(|path| path.contains(&b',') || path.contains(&b'#'))
    {
        let cause = "Hadoop cannot ship a -file with , or # in its path";
        return Err(Failure(
            Status::ShippedFileMissing,
            Error::input(as_path(path), cause),
        ));
    }
    Ok(shipped)
}

/// What `-cacheFile`, `-cacheArchive` and their properties name, which may not exist.
pub fn cache_items(
    arguments: &Arguments,
    properties: &Properties,
    file_systems: &FileSystems,
) -> Result<Vec<Shipped>, Failure> {
    let (mut shipped, mut links) = (Vec::new(), HashSet::new());
    let kinds = [
        (Opt::CacheFile, catalog::CACHE_FILES, false),
        (Opt::CacheArchive, catalog::CACHE_ARCHIVES, true),
    ];
    for (opt, property, is_archive) in kinds {
        for text in arguments.all(opt).flat_map(items) {
            if !split_link(text)?
                .1
                .is_some_and(|link| links.insert(link.to_ascii_lowercase()))
            {
                let text = String::from_utf8_lossy(text);
                return Ok(invalid(format!(
                    "{text} needs a #link, and one that no other cached file has"
                ))?);
            }
        }
        for text in arguments
            .all(opt)
            .chain(properties.given(&property))
            .flat_map(items)
        {
            let (uri, link) = split_link(text.trim_ascii())?;
            let uri: Vec<_> = percent_encoding::percent_decode(uri).collect();
            let location = file_systems
                .locate(&uri)
                .map_err(Status::NotSubmitted.with())?;
            shipped.push(item(location.path, link, is_archive));
        }
    }
    Ok(shipped)
}

pub fn check_present(shipped: &[Shipped]) -> Result<()> {
    shipped
        .iter()
        .try_for_each(|item| match storage::existing(&item.source) {
            Err(Error::Io { path, source, .. }) => Err(Error::Io {
                action: "ship",
                path,
                source,
            }),
            found => found.map(drop),
        })
}

/// `command`, with a first word that names a `-file` replaced by that file's name in a task's folder.
pub fn with_shipped_program(command: &[u8], arguments: &Arguments) -> Vec<u8> {
    let word = split_at_first(command, b' ').map_or(command, |(word, _)| word);
    let real = |path| as_path(path).canonicalize().ok();
    let shipped = real(word).and_then(|program| {
        arguments
            .all(Opt::File)
            .find(|path| real(path).as_ref() == Some(&program))
    });
    let name = shipped.and_then(|path| as_path(path).file_name());
    [name.map_or(word, OsStr::as_bytes), &command[word.len()..]].concat()
}

fn as_path(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

fn items(list: &[u8]) -> impl Iterator<Item = &[u8]> {
    list.strip_suffix(b",")
        .unwrap_or(list)
        .split(|byte| *byte == b',')
}

fn split_link(text: &[u8]) -> Result<(&[u8], Option<&[u8]>)> {
    if text.is_empty() || text.contains(&b' ') {
        let text = String::from_utf8_lossy(text);
        return invalid(format!(
            "cannot ship `{text}`: as in Hadoop, the path cannot be empty or hold a space"
        ));
    }
    Ok(match split_at_first(text, b'#') {
        Some((uri, link)) => (uri, Some(link).filter(|link| !link.is_empty())),
        None => (text, None),
    })
}

fn item(source: PathBuf, link: Option<&[u8]>, is_archive: bool) -> Shipped {
    let own_name = || {
        Some(
            source
                .file_name()
                .map(OsStr::to_owned)
                .or_else(|| Some(source.canonicalize().ok()?.file_name()?.to_owned()))?
                .into(),
        )
    };
    let link = link
        .map(|link| as_path(link).to_owned())
        .or_else(own_name)
        .unwrap_or_default();
    Shipped {
        source,
        link,
        is_archive,
    }
}

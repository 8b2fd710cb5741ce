//! From Hadoop's paths and URIs to paths that we can open.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use pipemill_engine::hadoop::Location;
use pipemill_engine::{Result, storage};

use super::arguments::split_at_first;
use super::properties::{Properties, user_name};
use super::{catalog, invalid};

pub struct FileSystems {
    /// The URI of the default file system, unless that is the local one.
    default: Option<String>,
    /// Prefixes, less a final slash, and their folders.
    mounts: Vec<(Vec<u8>, Vec<u8>)>,
}

impl FileSystems {
    pub fn new(properties: &Properties) -> Result<Self> {
        let default = configure_storage(properties)?;
        // A script that runs unchanged can be given mounts only by the site files.
        let site_mounts = storage::property(catalog::MOUNT.name)?.unwrap_or_default();
        let list = properties
            .given(&catalog::MOUNT)
            .unwrap_or(site_mounts.as_bytes());
        let mut mounts = Vec::new();
        for mount in list.split(|byte| *byte == b',') {
            match split_at_first(mount, b'=') {
                Some((prefix, folder)) if scheme(prefix).is_some() && !folder.is_empty() => {
                    mounts.push((
                        prefix.strip_suffix(b"/").unwrap_or(prefix).to_vec(),
                        folder.to_vec(),
                    ));
                    // `hdfs://` is also the whole root of `hdfs:///path`, which names no host.
                    if prefix.ends_with(b"://") {
                        mounts.push((prefix.to_vec(), folder.to_vec()));
                    }
                }
                _ if mount.is_empty() => {}
                _ => {
                    return invalid(
                        "pipemill.mount takes PREFIX=PATH,… such as afs://name=/mnt/name",
                    );
                }
            }
        }
        let default = match default {
            uri if uri == "local" || uri.starts_with("file:") => None,
            uri if scheme(uri.as_bytes()).is_some() => Some(uri),
            address => Some(format!("hdfs://{address}")),
        };
        Ok(Self { default, mounts })
    }

    /// A path on the default file system, or a URI.
    pub fn locate(&self, text: &[u8]) -> Result<Location> {
        self.locate_uri(&self.qualified(text), Path::to_owned)
    }

    /// A local path, or a URI.
    pub fn locate_local(&self, text: &[u8]) -> Result<Location> {
        self.locate_uri(text, Path::to_owned)
    }

    /// As [`FileSystems::locate`], for a glob. A mount's folder is never one.
    pub fn locate_glob(&self, text: &[u8]) -> Result<Location> {
        self.locate_uri(&self.qualified(text), escaped)
    }

    /// `text`, as a URI unless it is on a default file system that is local.
    pub fn qualified(&self, text: &[u8]) -> Vec<u8> {
        let Some(default) = self.default.as_ref().filter(|_| scheme(text).is_none()) else {
            return text.to_vec();
        };
        let home = if text.starts_with(b"/") {
            String::new()
        } else {
            format!("/user/{}/", hadoop_user_name())
        };
        [
            default.strip_suffix('/').unwrap_or(default).as_bytes(),
            home.as_bytes(),
            text,
        ]
        .concat()
    }

    /// A remote URI, with the default file system's host if it has that scheme and none of its own.
    fn with_authority(&self, text: &[u8]) -> PathBuf {
        let (root, rest) = split_uri(text);
        let default = split_uri(self.default.as_deref().unwrap_or_default().as_bytes()).0;
        let is_implied = root.ends_with(b":") || root.ends_with(b"://");
        let root = if is_implied && scheme(text) == scheme(default) {
            default
        } else {
            root
        };
        OsString::from_vec([root, rest].concat()).into()
    }

    fn locate_uri(&self, text: &[u8], spell: fn(&Path) -> PathBuf) -> Result<Location> {
        let path = |bytes: &[u8]| PathBuf::from(OsStr::from_bytes(bytes));
        let is_under = |prefix: &[u8]| matches!(text.strip_prefix(prefix), Some([] | [b'/', ..]));
        let mount = self
            .mounts
            .iter()
            .filter(|mount| is_under(&mount.0))
            .max_by_key(|mount| mount.0.len());
        if let Some((prefix, folder)) = mount {
            return Ok(Location {
                path: path(
                    &[
                        spell(&path(folder)).as_os_str().as_bytes(),
                        &text[prefix.len()..],
                    ]
                    .concat(),
                ),
                mount: Some((OsString::from_vec(prefix.clone()), path(folder))),
            });
        }
        if storage::is_remote(&path(text)) {
            return Ok(Location {
                path: self.with_authority(text),
                mount: None,
            });
        }
        let (root, rest) = split_uri(text);
        if ![&b""[..], b"file:", b"file://", b"file://localhost"].contains(&root) {
            let (text, root) = (String::from_utf8_lossy(text), String::from_utf8_lossy(root));
            return invalid(format!(
                "the file system of {text} is not supported; if it is mounted or copied here, \
                 say where with -D pipemill.mount={root}=PATH"
            ));
        }
        Ok(Location {
            path: path(rest),
            mount: None,
        })
    }
}

/// Who we are to a remote file system.
pub fn hadoop_user_name() -> String {
    std::env::var("HADOOP_USER_NAME").unwrap_or_else(|_| user_name())
}

/// Hands a command's properties to the stores, and returns the default file system.
fn configure_storage(properties: &Properties) -> Result<String> {
    let text = |value| String::from_utf8_lossy(value).into_owned();
    storage::configure(
        properties
            .iter()
            .map(|(name, value)| (name.to_owned(), text(value))),
    );
    let default = storage::property(catalog::DEFAULT_FS.name)?;
    let default = properties.expand(
        default
            .as_deref()
            .unwrap_or(catalog::DEFAULT_FS.default)
            .as_bytes(),
    )?;
    Ok(text(&default))
}

/// The glob that matches just `path`.
pub fn escaped(path: &Path) -> PathBuf {
    let escape = |byte: &u8| {
        [b'\\', *byte]
            .into_iter()
            .skip(usize::from(!br"*?[]{}\".contains(byte)))
    };
    OsString::from_vec(
        path.as_os_str()
            .as_bytes()
            .iter()
            .flat_map(escape)
            .collect(),
    )
    .into()
}

/// A colon that no slash follows is a part of a file's name.
fn scheme(text: &[u8]) -> Option<&[u8]> {
    let (scheme, rest) = split_at_first(text, b':')?;
    let is_scheme = scheme.first()?.is_ascii_alphabetic()
        && scheme
            .iter()
            .all(|byte| byte.is_ascii_alphanumeric() || b"+-.".contains(byte));
    (is_scheme && rest.starts_with(b"/")).then_some(scheme)
}

/// The scheme with any authority, and the path.
pub fn split_uri(text: &[u8]) -> (&[u8], &[u8]) {
    let start = scheme(text).map_or(0, |scheme| scheme.len() + 1);
    let authority_bytes = match text[start..].strip_prefix(b"//") {
        Some(rest) if start > 0 => 2 + rest.iter().take_while(|byte| **byte != b'/').count(),
        _ => 0,
    };
    text.split_at(start + authority_bytes)
}

/// The items of an `-input`, which commas part outside braces.
pub fn input_items(value: &[u8]) -> Result<Vec<&[u8]>> {
    let mut depth = 0;
    let items = value.split(|byte| {
        depth += i32::from(*byte == b'{') - i32::from(*byte == b'}' && depth > 0);
        *byte == b',' && depth == 0
    });
    let items: Vec<_> = items.collect();
    if items.iter().any(|item| item.is_empty()) {
        return invalid(format!(
            "-input `{}` holds an empty path",
            String::from_utf8_lossy(value)
        ));
    }
    Ok(items)
}

//! Remote names. As in Hadoop and the AWS tools, they are not percent-encoded.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::path_bytes;
use crate::error::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Scheme {
    Hdfs,
    ViewFs,
    S3,
}

const SCHEMES: [(&str, Scheme); 5] = [
    ("hdfs:", Scheme::Hdfs),
    ("viewfs:", Scheme::ViewFs),
    ("s3:", Scheme::S3),
    ("s3a:", Scheme::S3),
    ("s3n:", Scheme::S3),
];

/// Whether `path` is the URI of something on HDFS or S3.
pub fn is_remote(path: &Path) -> bool {
    split(path_bytes(path)).is_some()
}

/// The scheme, the authority, and the length of the root that holds both.
fn split(text: &[u8]) -> Option<(Scheme, &[u8], usize)> {
    let (name, scheme) = SCHEMES
        .into_iter()
        .find(|(name, _)| text.starts_with(name.as_bytes()))?;
    let rest = text[name.len()..].strip_prefix(b"/")?;
    let Some(rest) = rest.strip_prefix(b"/") else {
        return Some((scheme, b"", name.len()));
    };
    let authority = rest.split(|byte| *byte == b'/').next()?;
    Some((scheme, authority, name.len() + 2 + authority.len()))
}

/// The start of a remote `path` that names its store's top folder.
pub fn root_of(path: &Path) -> Option<&Path> {
    let text = path_bytes(path);
    let (.., root_bytes) = split(text)?;
    let root = text.get(..=root_bytes).unwrap_or(text);
    Some(Path::new(OsStr::from_bytes(root)))
}

/// A remote `path` without `.` and `..`, or a final slash unless it is the root.
pub fn normal(path: &Path) -> Result<PathBuf> {
    let key = Uri::parse(path)?.key;
    Ok(root_of(path).unwrap_or(path).join(key))
}

/// Refuses a URI that leads to no store, which would otherwise be written as a local path.
pub fn check_name(path: &Path) -> Result<()> {
    if is_remote(path) {
        return Uri::parse(path).map(drop);
    }
    let text = path.to_string_lossy();
    match text.split_once("://") {
        Some((scheme, _)) if scheme.bytes().all(|it| it.is_ascii_alphanumeric()) => {
            Err(Error::Invalid(format!(
                "{scheme}:// is not supported; write hdfs://, s3:// or a local path"
            )))
        }
        _ => Ok(()),
    }
}

/// The name goes into the request's URL as it is.
fn is_bucket_name(name: &[u8]) -> bool {
    let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"._-".contains(byte);
    name.iter().all(is_plain) && !name.starts_with(b".")
}

#[derive(Debug, PartialEq, Eq)]
pub struct Uri {
    pub scheme: Scheme,
    /// The host and port, name service or bucket. Empty for the default file system.
    pub authority: String,
    /// The path from the root, with no slash at either end and no `.` or `..`.
    pub key: String,
}

impl Uri {
    pub fn parse(path: &Path) -> Result<Self> {
        let text = path_bytes(path);
        let (scheme, authority, root_bytes) =
            split(text).ok_or_else(|| Error::input(path, "is not on HDFS or S3"))?;
        // A secret may hold a slash, which ends the authority before its `@`.
        let has_login =
            authority.contains(&b'@') || scheme == Scheme::S3 && authority.contains(&b':');
        if has_login {
            return Err(Error::Invalid(
                "a URI must not hold a login; use AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, \
                 or HADOOP_USER_NAME"
                    .into(),
            ));
        }
        // As from `s3://$UNSET`. A name joined to it would be taken for the bucket or host.
        if authority.is_empty() && root_bytes == text.len() {
            return Err(Error::input(path, "names no bucket, host or path"));
        }
        if scheme == Scheme::S3 && !is_bucket_name(authority) {
            let cause = "a bucket's name has only letters, digits and . _ -";
            return Err(Error::input(path, cause));
        }
        let text = path
            .to_str()
            .ok_or_else(|| Error::input(path, "a name on HDFS or S3 must be UTF-8"))?;
        let mut names = Vec::new();
        for name in text[root_bytes..].split('/') {
            match name {
                "" | "." => {}
                ".." => drop(names.pop()),
                name => names.push(name),
            }
        }
        Ok(Self {
            scheme,
            authority: String::from_utf8_lossy(authority).into_owned(),
            key: names.join("/"),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn uris_are_split_and_not_decoded() {
        for (text, scheme, authority, key) in [
            ("hdfs://nn:9000/a//b/", Scheme::Hdfs, "nn:9000", "a/b"),
            ("hdfs:///a/./c/../b", Scheme::Hdfs, "", "a/b"),
            ("hdfs:/a", Scheme::Hdfs, "", "a"),
            ("s3a://logs", Scheme::S3, "logs", ""),
            ("s3://logs/a%20b #?@", Scheme::S3, "logs", "a%20b #?@"),
        ] {
            let uri = Uri::parse(Path::new(text)).unwrap();
            assert_eq!(
                (uri.scheme, &*uri.authority, &*uri.key),
                (scheme, authority, key)
            );
        }
        for local in ["hdfs:a", "./s3://a", "s3", "/hdfs:/a"] {
            assert!(!is_remote(Path::new(local)), "{local}");
        }
    }

    #[test]
    fn a_login_is_refused_and_not_repeated() {
        for text in ["s3a://KEY:hush@logs/a", "s3n://KEY:hush/hush@logs/a"] {
            let message = Uri::parse(Path::new(text)).unwrap_err().to_string();
            assert!(message.contains("must not hold a login") && !message.contains("hush"));
        }
    }
}

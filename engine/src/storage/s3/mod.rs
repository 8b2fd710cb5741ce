//! S3 and its likes, through object_store.
//!
//! A folder is a prefix that objects share, or as in Hadoop an empty object whose key ends in `/`.

mod error;
mod settings;
mod write;

use std::ffi::OsStr;
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use futures::future::BoxFuture;
use futures::{StreamExt, TryFutureExt, TryStreamExt, stream};
use hadoop_native::config::Configuration;
use object_store::aws::{AmazonS3, AmazonS3Builder};
use object_store::list::{PaginatedListOptions, PaginatedListStore};
use object_store::path::Path as Key;
use object_store::{GetOptions, ObjectMeta, ObjectStore, ObjectStoreExt, PutPayload};
use tokio::sync::OnceCell;

use error::plain;

use super::download::Packets;
use super::entry::Detail;
use super::traffic::{Tidier, wait};
use super::uri::Uri;
use super::{
    Draft, Entry, FileId, Kind, Links, Ranges, RemoteFile, RemoteStore, Store, Traffic, Upload,
    path_bytes,
};
use crate::control::Cancel;

/// The most that S3 copies in one request.
const COPY_BYTES_MAX: u64 = 5_000_000_000;

pub struct Bucket {
    name: String,
    client: AmazonS3,
    builder: AmazonS3Builder,
    creator: OnceCell<AmazonS3>,
    tidier: Tidier,
}

fn key_of(path: &Path) -> io::Result<Key> {
    Key::parse(Uri::parse(path)?.key).map_err(|error| plain(error.into()))
}

/// The library's parser would drop the final slash.
fn marker_of(folder: Key) -> Key {
    folder.join("")
}

impl Bucket {
    pub fn new(name: &str, settings: &Configuration) -> io::Result<Self> {
        let builder = settings::builder(name, settings);
        Ok(Self {
            client: builder.clone().build().map_err(plain)?,
            builder,
            creator: OnceCell::new(),
            name: name.to_owned(),
            tidier: Tidier::default(),
        })
    }

    /// A client whose requests fail where the object exists.
    async fn creator(&self) -> io::Result<&AmazonS3> {
        let build = async || {
            let login = Arc::clone(self.client.credentials());
            let builder = self.builder.clone().with_credentials(login);
            builder.with_http_connector(settings::IfAbsent).build()
        };
        self.creator.get_or_try_init(build).await.map_err(plain)
    }

    fn file(&self, path: PathBuf, object: ObjectMeta) -> Entry {
        // A listing may give fractions of a second, and a HEAD never does.
        let seconds = object.last_modified.timestamp().max(0) as u64;
        Entry {
            kind: Kind::File,
            size_bytes: object.size,
            modified: SystemTime::UNIX_EPOCH + Duration::from_secs(seconds),
            detail: Detail::S3 { tag: object.e_tag },
            ..self.folder(path, &object.location)
        }
    }

    fn folder(&self, path: PathBuf, key: &Key) -> Entry {
        Entry {
            path,
            kind: Kind::Folder,
            size_bytes: 0,
            modified: SystemTime::UNIX_EPOCH,
            id: FileId::remote((&self.name, key)),
            detail: Detail::S3 { tag: None },
        }
    }

    async fn is_folder(&self, key: &Key) -> io::Result<bool> {
        let prefix = (!key.is_root()).then(|| format!("{key}/"));
        let mut options = PaginatedListOptions {
            delimiter: Some("/".into()),
            max_keys: Some(1),
            ..PaginatedListOptions::default()
        };
        // A page may be empty and yet not the last, where many objects have been deleted.
        loop {
            let page = self
                .client
                .list_paginated(prefix.as_deref(), options.clone());
            let page = page.await.map_err(plain)?;
            let has_any =
                !page.result.objects.is_empty() || !page.result.common_prefixes.is_empty();
            if has_any || page.page_token.is_none() {
                return Ok(has_any || key.is_root());
            }
            (options.page_token, options.max_keys) = (page.page_token, None);
        }
    }

    async fn head(&self, key: &Key) -> io::Result<Option<ObjectMeta>> {
        match self.client.head(key).await {
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            object => object.map(Some).map_err(plain),
        }
    }

    fn delete(&self, keys: Vec<Key>) -> io::Result<()> {
        let deleted = self
            .client
            .delete_stream(stream::iter(keys).map(Ok).boxed());
        wait(deleted.try_for_each(async |_| Ok(())).map_err(plain))
    }

    /// What is under `folder`, and the markers of it and the folders there, deepest first.
    fn tree(&self, folder: &Path) -> io::Result<(Vec<Entry>, Vec<Key>)> {
        let files = super::files_under(folder, Links::Listed, |_| true);
        let files = files.into_iter().collect::<Result<Vec<_>, _>>()?;
        let keys = files.iter().map(|file| key_of(&file.path));
        let keys = keys.collect::<io::Result<std::collections::HashSet<_>>>()?;
        let all = self
            .client
            .list(Some(&key_of(folder)?))
            .try_collect::<Vec<_>>();
        let markers = wait(all.map_err(plain))?.into_iter().rev();
        let markers = markers.filter(|it| it.size == 0 && !keys.contains(&it.location));
        Ok((files, markers.map(|it| marker_of(it.location)).collect()))
    }

    fn copy(&self, file: Entry, to: &Path) -> io::Result<()> {
        if file.size_bytes <= COPY_BYTES_MAX {
            return wait(
                self.client
                    .copy(&key_of(&file.path)?, &key_of(to)?)
                    .map_err(plain),
            );
        }
        let traffic = Traffic::for_one_stream(&Cancel::default());
        let mut download = RemoteFile::open(&file.into())?.download(0..u64::MAX, &traffic);
        let mut upload = Upload::new(to, None, &traffic)?;
        pipemill_codecs::copy(&mut download, &mut upload)?;
        Ok(upload.publish(false)?)
    }
}

impl Store for Bucket {
    fn status(&self, path: &Path) -> io::Result<Option<Entry>> {
        let key = key_of(path)?;
        wait(async {
            // An object and a folder may share a name. A final slash asks for the folder.
            let object = match key.is_root() || path_bytes(path).ends_with(b"/") {
                true => Ok(None),
                false => self.head(&key).await,
            };
            // Only a listing's answer has a body, which tells a missing bucket or a wrong key.
            // Some servers answer for a folder as for an empty object.
            match object {
                Ok(Some(object)) if object.size > 0 => Ok(Some(self.file(path.to_owned(), object))),
                Err(error) if error.kind() == io::ErrorKind::NotConnected => Err(error),
                _ if self.is_folder(&key).await? => Ok(Some(self.folder(path.to_owned(), &key))),
                object => Ok(object?.map(|object| self.file(path.to_owned(), object))),
            }
        })
    }

    fn list(&self, folder: &Path, wanted: &dyn Fn(&OsStr) -> bool) -> io::Result<Vec<Entry>> {
        let key = key_of(folder)?;
        let listing = wait(self.client.list_with_delimiter(Some(&key)).map_err(plain))?;
        // The library drops a key's first slash, and what is under it would be passed over.
        if listing.common_prefixes.iter().any(Key::is_root) && wanted("".as_ref()) {
            return Err(io::Error::other("it holds a key that starts with a slash"));
        }
        let path = |child: &Key| {
            let name = child
                .filename()
                .filter(|name| *child != key && wanted(name.as_ref()));
            name.map(|name| folder.join(name))
        };
        let folders = listing.common_prefixes.iter();
        let folders = folders.filter_map(|it| Some(self.folder(path(it)?, it)));
        let files = listing.objects.into_iter();
        let files = files.filter_map(|it| Some(self.file(path(&it.location)?, it)));
        Ok(folders.chain(files).collect())
    }

    fn create_folder(&self, folder: &Path, _: Option<&Entry>) -> io::Result<()> {
        match self.status(folder)?.map(|old| old.kind) {
            Some(Kind::Folder) => Ok(()),
            Some(_) => Err(io::Error::from_raw_os_error(libc::EEXIST)),
            None => {
                let marker = marker_of(key_of(folder)?);
                wait(self.client.put(&marker, PutPayload::new()).map_err(plain)).map(drop)
            }
        }
    }

    fn remove(&self, path: &Path, is_recursive: bool) -> io::Result<()> {
        let (key, missing) = (key_of(path)?, io::Error::from_raw_os_error(libc::ENOENT));
        if self.status(path)?.ok_or(missing)?.kind == Kind::File {
            return self.delete(vec![key]);
        }
        if !is_recursive && !self.list(path, &|_| true)?.is_empty() {
            return Err(io::Error::from_raw_os_error(libc::ENOTEMPTY));
        }
        let (files, markers) = self.tree(path)?;
        self.delete(
            files
                .iter()
                .map(|it| key_of(&it.path))
                .collect::<io::Result<_>>()?,
        )?;
        self.delete(markers)
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        let source = self
            .status(from)?
            .ok_or(io::Error::from_raw_os_error(libc::ENOENT))?;
        if self.status(to)?.is_some() {
            return Err(io::ErrorKind::AlreadyExists.into());
        }
        let (from_key, to_key) = (key_of(from)?, key_of(to)?);
        if to_key.prefix_matches(&from_key) {
            return Err(io::Error::other("a folder cannot be moved into itself"));
        }
        if source.kind == Kind::File {
            self.copy(source, to)?;
            return self.delete(vec![from_key]);
        }
        let moved = |key: &Key| to.join(key.as_ref()[from_key.as_ref().len()..].trim_matches('/'));
        let (files, markers) = self.tree(from)?;
        let keys: Vec<_> = files
            .iter()
            .map(|it| key_of(&it.path))
            .collect::<io::Result<_>>()?;
        let mut copies: Vec<_> = files.into_iter().zip(keys.iter().map(moved)).collect();
        // Whoever waits for `_SUCCESS` must find the rest there.
        let marks = copies
            .extract_if(.., |(_, to)| to.ends_with("_SUCCESS"))
            .collect();
        for copies in [copies, marks] {
            super::each(copies, true, |(file, to)| Ok(self.copy(file, &to)?))?;
        }
        markers
            .iter()
            .try_for_each(|it| self.create_folder(&moved(it), None))?;
        self.delete(keys)?;
        self.delete(markers)
    }

    fn create(
        self: Arc<Self>,
        path: &Path,
        _: Option<&Entry>,
        traffic: &Traffic,
    ) -> io::Result<Box<dyn Draft>> {
        Ok(Box::new(write::NewObject::new(
            self,
            key_of(path)?,
            traffic,
        )))
    }

    fn has_folders(&self) -> bool {
        false
    }
}

impl RemoteStore for Bucket {
    fn open(self: Arc<Self>, file: &Entry) -> io::Result<Arc<dyn Ranges>> {
        Ok(Arc::new(ListedObject {
            key: key_of(&file.path)?,
            tag: file.tag().map(str::to_owned),
            bucket: self,
        }))
    }

    /// An object appears only when it is whole.
    fn has_writer(&self, _: &Path) -> io::Result<bool> {
        Ok(false)
    }
}

struct ListedObject {
    bucket: Arc<Bucket>,
    key: Key,
    tag: Option<String>,
}

impl Ranges for ListedObject {
    fn read(&self, range: Range<u64>) -> BoxFuture<'_, io::Result<Packets>> {
        let options = GetOptions::new()
            .with_range(Some(range))
            .with_if_match(self.tag.clone());
        Box::pin(async move {
            let answer = self.bucket.client.get_opts(&self.key, options).await;
            Ok(answer.map_err(plain)?.into_stream().map_err(plain).boxed())
        })
    }
}

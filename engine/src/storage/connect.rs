//! The process's settings for remote stores, and its one client for each.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::sync::{Arc, Mutex};

use hadoop_native::config::Configuration;

use super::hdfs::Hdfs;
use super::s3::Bucket;
use super::uri::{Scheme, Uri};
use super::{RemoteStore, named};
use crate::context::lock;
use crate::error::{Error, Result};

struct Connections {
    given: BTreeMap<String, String>,
    /// `given`, over the site files.
    settings: Option<Arc<Configuration>>,
    stores: Vec<((Scheme, String), Arc<dyn RemoteStore>)>,
}

static CONNECTIONS: Mutex<Connections> = Mutex::new(Connections {
    given: BTreeMap::new(),
    settings: None,
    stores: Vec::new(),
});

/// Sets Hadoop properties, over those of the site files in `HADOOP_CONF_DIR`, for every store
/// that this process uses from now on.
pub fn configure(properties: impl IntoIterator<Item = (String, String)>) {
    *lock(&CONNECTIONS) = Connections {
        given: properties.into_iter().collect(),
        settings: None,
        stores: Vec::new(),
    };
}

/// A Hadoop property, as given to [`configure`] or in the site files. An empty one is unset.
pub fn property(name: &str) -> Result<Option<String>> {
    let settings = lock(&CONNECTIONS).settings()?;
    Ok(value(&settings, name).map(str::to_owned))
}

pub(super) fn value<'a>(settings: &'a Configuration, name: &str) -> Option<&'a str> {
    let own = || settings.get(name);
    let old = || (name == "fs.defaultFS").then(|| settings.get("fs.default.name"))?;
    own()
        .or_else(old)
        .map(str::trim)
        .filter(|it| !it.is_empty())
}

/// Whether a property or variable of this name holds a credential, which must not be shown.
pub fn is_secret(name: &str) -> bool {
    let name = name.to_ascii_lowercase().replace(['.', '_', '-'], "");
    let words = [
        "secret",
        "password",
        "accesskey",
        "sessiontoken",
        "encryptionkey",
        "accountkey",
    ];
    words.iter().any(|word| name.contains(word)) || name == "hadoopjobugi"
}

impl Connections {
    fn settings(&mut self) -> Result<Arc<Configuration>> {
        if let Some(settings) = &self.settings {
            return Ok(Arc::clone(settings));
        }
        let given: HashMap<_, _> = self.given.clone().into_iter().collect();
        let settings = Configuration::new(None, Some(given)).map_err(|error| {
            Error::Invalid(format!(
                "cannot read the site files in HADOOP_CONF_DIR or HADOOP_HOME: {error}"
            ))
        })?;
        Ok(Arc::clone(self.settings.insert(settings.into())))
    }
}

pub(super) fn store_of(path: &Path) -> Result<Arc<dyn RemoteStore>> {
    let uri = Uri::parse(path)?;
    let mut connections = lock(&CONNECTIONS);
    let settings = connections.settings()?;
    let name = (uri.scheme, authority(path, uri, &settings)?);
    if let Some((_, store)) = connections.stores.iter().find(|known| known.0 == name) {
        return Ok(Arc::clone(store));
    }
    let store: Arc<dyn RemoteStore> = match name.0 {
        Scheme::S3 => Arc::new(named(Bucket::new(&name.1, &settings), "use", path)?),
        scheme => Arc::new(named(Hdfs::new(scheme, &name.1, &settings), "use", path)?),
    };
    connections.stores.push((name, Arc::clone(&store)));
    Ok(store)
}

/// The URI's own, or else that of the default file system.
fn authority(path: &Path, uri: Uri, settings: &Configuration) -> Result<String> {
    if !uri.authority.is_empty() {
        return Ok(uri.authority);
    }
    let default = value(settings, "fs.defaultFS").and_then(|it| Uri::parse(Path::new(it)).ok());
    match default.filter(|it| it.scheme == uri.scheme && !it.authority.is_empty()) {
        Some(default) => Ok(default.authority),
        None if uri.scheme == Scheme::S3 => Err(Error::input(path, "names no bucket")),
        None => Err(Error::input(
            path,
            "names no host, and fs.defaultFS is not such a file system; \
             write hdfs://HOST:PORT/PATH, or set HADOOP_CONF_DIR",
        )),
    }
}

//! All that is shipped to tasks, as one tar file: this program, its description, and users' files.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use pipemill_engine::{Cancel, Error, Result, storage};

use super::doing;

pub const DESCRIPTION_NAME: &str = "job.json";

#[derive(Default)]
pub struct Bundle {
    /// Local files and folders, by their names in the bundle.
    items: BTreeMap<PathBuf, PathBuf>,
    /// What tasks fetch for themselves.
    fetched: Vec<PathBuf>,
}

impl Bundle {
    /// Ships what is at `source`, which must exist, as `name`. Returns the path that leads to it from
    /// the unpacked bundle: what is remote stays where it is.
    pub fn add(&mut self, name: PathBuf, source: &Path) -> Result<PathBuf> {
        if storage::is_remote(source) {
            storage::existing(source)?;
            self.fetched.push(source.to_owned());
            return Ok(source.to_owned());
        }
        let real = source.canonicalize().map_err(doing("ship", source))?;
        if !real.is_file() && !real.is_dir() {
            return Err(Error::input(
                source,
                "only files and folders can be shipped",
            ));
        }
        match self.items.insert(name.clone(), real.clone()) {
            Some(other) if other != real => Err(Error::input(
                source,
                format!("would have the same name in a task as {}", other.display()),
            )),
            _ => Ok(name),
        }
    }

    pub(super) fn sources(&self) -> impl Iterator<Item = &Path> {
        self.items.values().map(PathBuf::as_path)
    }

    pub(super) fn fetched(&self) -> impl Iterator<Item = &Path> {
        self.fetched.iter().map(PathBuf::as_path)
    }

    pub(super) fn write(&self, path: &Path, description: &str, cancel: &Cancel) -> Result<()> {
        let file = File::create(path).map_err(doing("create", path))?;
        let mut tar = tar::Builder::new(BufWriter::new(file));
        // Hadoop may unpack it with a reader that knows no holes.
        tar.sparse(false);
        let mut header = tar::Header::new_gnu();
        header.set_size(description.len() as u64);
        header.set_mode(0o600);
        (tar.append_data(&mut header, DESCRIPTION_NAME, description.as_bytes()))
            .and_then(|()| tar.append_path_with_name("/proc/self/exe", "pipemill"))
            .map_err(doing("write", path))?;
        for (name, source) in &self.items {
            cancel.check()?;
            if path.starts_with(source) {
                let cause = "holds the temporary folder, and so cannot be shipped";
                return Err(Error::input(source, cause));
            }
            match source.is_dir() {
                true => tar.append_dir_all(name, source),
                false => tar.append_path_with_name(source, name),
            }
            .map_err(doing("ship", source))?;
        }
        (tar.into_inner().and_then(|mut file| file.flush())).map_err(doing("write", path))
    }
}

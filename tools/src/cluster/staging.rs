//! A job's temporary folders: one here, one on the cluster, and one for attempts' output.

use std::fs::DirBuilder;
use std::hash::{BuildHasher, RandomState};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use pipemill_codecs::Sink;
use pipemill_engine::{Cancel, Error, Job, Observer, Result, Target, storage};

use super::{Settings, doing};
use crate::console::Console;

/// Once they are created, dropping it removes them.
pub struct Staging {
    pub local: PathBuf,
    shared: PathBuf,
    /// Beside a remote output folder, so that publishing only renames.
    pub attempts: PathBuf,
    created: Option<Console>,
}

impl Staging {
    /// Chooses the names.
    pub fn plan(settings: &Settings, job: &Job) -> Result<Self> {
        let name = format!(".pipemill-{:016x}", RandomState::new().hash_one(()));
        let absolute = |path: &Path| match storage::is_remote(path) {
            true => Ok(path.to_owned()),
            false => std::path::absolute(path).map_err(doing("use", path)),
        };
        let tmp_dir = absolute(&job.resources.tmp_dir())?;
        let parent = match &settings.staging {
            Some(folder) => storage::check_name(folder).and_then(|()| absolute(folder))?,
            None => home()?.unwrap_or(tmp_dir.clone()),
        };
        // Hadoop reads these as lists, globs and URIs.
        for folder in [&tmp_dir, &parent] {
            let is_odd = |it: char| !it.is_ascii_alphanumeric() && !"/:._-+=@".contains(it);
            if folder.to_string_lossy().contains(is_odd) {
                let cause = "Hadoop would misread this name; choose a plainer folder";
                return Err(Error::input(folder, cause));
            }
        }
        let shared = parent.join(&name);
        let attempts = match &job.output.target {
            Target::Folder(output) if storage::is_remote(&output.path) => {
                output.path.with_file_name(format!("{name}-attempts"))
            }
            _ => shared.join("attempts"),
        };
        Ok(Self {
            local: tmp_dir.join(format!("{name}-client")),
            shared,
            attempts,
            created: None,
        })
    }

    /// They hold secrets and copies of users' data, so they are the owner's alone.
    pub fn create(&mut self, console: Console) -> Result<()> {
        let local = DirBuilder::new().mode(0o700).create(&self.local);
        local.map_err(doing("create", &self.local))?;
        self.created = Some(console);
        let private = storage::existing(&self.local)?;
        storage::create_folder_like(&self.shared, Some(&private))?;
        if storage::has_folders(&self.attempts)? {
            storage::create_folder_like(&self.attempts, Some(&private))?;
        }
        storage::create_folder(&self.uploads())?;
        storage::create_folder(&self.notices())
    }

    pub fn bundle(&self) -> PathBuf {
        self.local.join("job.tar")
    }

    pub fn secrets(&self) -> PathBuf {
        self.local.join("credentials.json")
    }

    pub fn uploads(&self) -> PathBuf {
        self.shared.join("inputs")
    }

    /// Hadoop's input.
    pub fn shares(&self) -> PathBuf {
        self.shared.join("shares")
    }

    /// Hadoop's output.
    pub fn receipts(&self) -> PathBuf {
        self.shared.join("receipts")
    }

    pub fn notices(&self) -> PathBuf {
        self.shared.join("notices")
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        let Some(console) = self.created else { return };
        for folder in [&self.local, &self.attempts, &self.shared] {
            let remove = |_| storage::remove(folder, true);
            if let Err(error) = storage::status(folder).and_then(|it| it.map_or(Ok(()), remove)) {
                console.warning(&format!("{} is left behind: {error}", folder.display()));
            }
        }
    }
}

/// The user's home on the default file system, unless that is the local one.
fn home() -> Result<Option<PathBuf>> {
    let default = storage::property("fs.defaultFS")?;
    let Some(root) = default.filter(|uri| !uri.starts_with("file:")) else {
        return Ok(None);
    };
    let user = std::env::var("HADOOP_USER_NAME");
    let user = user.unwrap_or_else(|_| crate::streaming::user_name());
    let home = Path::new(&root).join("user").join(user);
    if !storage::is_remote(&home) {
        return Err(Error::Invalid(format!(
            "the default file system, {root}, is not one that pipemill can open; \
             name a staging folder on HDFS"
        )));
    }
    Ok(Some(home))
}

pub fn write(path: &Path, text: String, cancel: &Cancel) -> Result<()> {
    let mut upload = storage::create(path, cancel)?;
    upload.push(text.into())?;
    upload.publish(false)
}

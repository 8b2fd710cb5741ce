//! A job's temporary folder: one copy of each shipped file, and a folder for each running attempt.
//!
//! The folder is locked while its job lives, so the next job can clear what a killed one left.

use std::fs::{self, File, Permissions};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Component, Path, PathBuf};

use tempfile::TempDir;
use walkdir::WalkDir;

use super::archive::Archive;
use crate::error::{Doing, Error, Result};
use crate::storage::{self, Entry, Kind, describe};
use crate::{Control, Input, Resources};

const PREFIX: &str = "pipemill-tasks-";

/// Shipped files are read-only and executable, whatever they were.
const SHIPPED_MODE: u32 = 0o555;

/// A file, folder or archive that every task finds in its folder.
#[derive(Clone, Debug)]
pub struct Shipped {
    /// Where it is now.
    pub source: PathBuf,
    /// The name that tasks find it by.
    pub link: PathBuf,
    /// Whether it is unpacked, if its name is that of a tar or zip file.
    pub is_archive: bool,
}

/// What a job keeps on disk for its programs. Dropping it removes all of that.
pub struct Workspace {
    tmp_dir: PathBuf,
    root: Option<Root>,
    /// Each name in a task's folder, and what it leads to.
    links: Vec<(PathBuf, PathBuf)>,
}

struct Root {
    path: PathBuf,
    _lock: File,
}

impl Drop for Root {
    fn drop(&mut self) {
        // What cannot be removed now is tried again by the next job.
        let _ = fs::remove_dir_all(&self.path);
    }
}

/// One attempt's working folder. Dropping it removes it.
pub struct TaskFolder {
    folder: TempDir,
    pub tmp_dir: PathBuf,
}

impl TaskFolder {
    pub fn path(&self) -> &Path {
        self.folder.path()
    }
}

impl Workspace {
    /// Copies or unpacks each item once. Where two have one link, archives win and then the first.
    pub fn new(shipped: &[Shipped], resources: &Resources, control: &Control) -> Result<Self> {
        let tmp_dir = resources.tmp_dir();
        let tmp_dir = std::path::absolute(&tmp_dir).doing("use", &tmp_dir)?;
        let mut workspace = Self {
            tmp_dir,
            root: None,
            links: Vec::new(),
        };
        let mut items: Vec<_> = shipped.iter().collect();
        items.sort_by_key(|item| !item.is_archive);
        for (index, item) in items.iter().enumerate() {
            match items[..index]
                .iter()
                .find(|earlier| earlier.link == item.link)
            {
                None => workspace.ship(item, resources, control)?,
                Some(earlier) if earlier.source == item.source => {}
                Some(earlier) => control.observer.warning(&format!(
                    "{} is not shipped: {} has the name {} already",
                    item.source.display(),
                    earlier.source.display(),
                    item.link.display()
                )),
            }
        }
        Ok(workspace)
    }

    /// Makes the folder, unless that has been done.
    pub(super) fn create(&mut self) -> Result<&Path> {
        let root = match self.root.take() {
            Some(root) => root,
            None => Root::new(&self.tmp_dir).map_err(|source| Error::Spill {
                dir: self.tmp_dir.clone(),
                source,
            })?,
        };
        Ok(&self.root.insert(root).path)
    }

    fn ship(&mut self, item: &Shipped, resources: &Resources, control: &Control) -> Result<()> {
        let link = without_dots(&item.link);
        let is_inside = link
            .components()
            .all(|part| matches!(part, Component::Normal(_)));
        let overlaps = self
            .links
            .iter()
            .any(|(other, _)| other.starts_with(&link) || link.starts_with(other));
        if !is_inside || overlaps || link.as_os_str().is_empty() {
            let cause = format!(
                "`{}` cannot be its name in a task's folder",
                item.link.display()
            );
            return Err(Error::input(&item.source, cause));
        }
        let number = self.links.len();
        let root = self.create()?.to_owned();
        let folder = root.join(number.to_string());
        fs::create_dir(&folder).doing("create", &folder)?;
        let copy = folder.join(item.source.file_name().unwrap_or("files".as_ref()));
        let source = storage::existing(&item.source)?;
        let archive =
            Archive::named(&item.source).filter(|_| item.is_archive && source.kind != Kind::Folder);
        match (archive, source.local().is_some()) {
            (None, true) => copy_tree(&item.source, &copy, &root, control)?,
            (None, false) => download_tree(source, &copy, control)?,
            (Some(archive), true) => archive.unpack(&item.source, &copy, resources, control)?,
            (Some(archive), false) => {
                let packed = copy.with_added_extension("packed");
                download_tree(source, &packed, control)?;
                archive
                    .unpack(&packed, &copy, resources, control)
                    .map_err(|it| it.about(&item.source))?;
                storage::remove(&packed, false)?;
            }
        }
        for entry in WalkDir::new(&copy) {
            let entry = entry.map_err(describe)?;
            // Folders stay writable, so that they can be removed.
            let mode = SHIPPED_MODE | if entry.file_type().is_dir() { 0o200 } else { 0 };
            if !entry.path_is_symlink() {
                fs::set_permissions(entry.path(), Permissions::from_mode(mode))
                    .doing("ship", &item.source)?;
            }
        }
        self.links.push((link, copy));
        Ok(())
    }

    /// Where a path that is relative to a task's folder leads, if through a shipped item.
    pub fn resolve(&self, path: &Path) -> Option<PathBuf> {
        let path = without_dots(path);
        self.links.iter().find_map(|(link, copy)| {
            Some(copy.iter().chain(path.strip_prefix(link).ok()?).collect())
        })
    }

    pub(super) fn task_folder(&self, attempt_id: &str) -> Result<TaskFolder> {
        let root = &self
            .root
            .as_ref()
            .expect("created for the job's programs")
            .path;
        let lay_out = || {
            let folder = TempDir::with_prefix_in(format!("{attempt_id}-"), root)?;
            for (link, copy) in &self.links {
                let path = folder.path().join(link);
                fs::create_dir_all(path.parent().unwrap_or(root))?;
                symlink(copy, path)?;
            }
            let mut tmp_dir = folder.path().join("tmp");
            while tmp_dir.symlink_metadata().is_ok() {
                tmp_dir.as_mut_os_string().push("_");
            }
            fs::create_dir(&tmp_dir)?;
            Ok(TaskFolder { folder, tmp_dir })
        };
        lay_out().map_err(|source| Error::Spill {
            dir: self.tmp_dir.clone(),
            source,
        })
    }
}

impl Root {
    fn new(tmp_dir: &Path) -> std::io::Result<Self> {
        clear_stale(tmp_dir);
        loop {
            let folder = tempfile::Builder::new()
                .prefix(PREFIX)
                .rand_bytes(12)
                .permissions(Permissions::from_mode(0o700))
                .tempdir_in(tmp_dir)?;
            let lock = File::open(folder.path()).and_then(|it| it.lock_shared().map(|()| it));
            // Until it was locked, another job may have taken it for stale.
            if folder.path().try_exists()? {
                return Ok(Self {
                    _lock: lock?,
                    path: folder.keep(),
                });
            }
        }
    }
}

/// Removes our own user's folders that no job holds. Failing to is no reason to stop this one.
fn clear_stale(tmp_dir: &Path) {
    let user = rustix::process::geteuid().as_raw();
    for entry in tmp_dir.read_dir().into_iter().flatten().flatten() {
        if entry.file_name().as_bytes().starts_with(PREFIX.as_bytes())
            && entry
                .metadata()
                .is_ok_and(|metadata| metadata.is_dir() && metadata.uid() == user)
            && File::open(entry.path()).is_ok_and(|folder| folder.try_lock().is_ok())
        {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}

fn without_dots(path: &Path) -> PathBuf {
    path.components()
        .filter(|part| *part != Component::CurDir)
        .collect()
}

/// Copies a file or a folder on any store to the local path `target`.
pub fn download_tree(source: Entry, target: &Path, control: &Control) -> Result<()> {
    let download = |file: Entry, path: &Path| {
        storage::create_parents(path)?;
        let mut copy = storage::create(path, &control.cancel)?;
        let mut bytes = Input::of(file)
            .open_file()?
            .into_plain_source(&control.cancel);
        pipemill_codecs::copy(&mut bytes, &mut copy)?;
        copy.publish(false)
    };
    if source.kind != Kind::Folder {
        return download(source, target);
    }
    storage::create_folder(target)?;
    for entry in storage::list(&source.path)? {
        let path = target.join(entry.path.file_name().unwrap_or_default());
        download_tree(entry, &path, control)?;
    }
    Ok(())
}

/// Copies a file or a folder, through links. A folder may hold the workspace, which is left out.
fn copy_tree(source: &Path, target: &Path, workspace: &Path, control: &Control) -> Result<()> {
    let entries = WalkDir::new(source).follow_links(true).into_iter();
    for entry in entries.filter_entry(|entry| Some(entry.file_name()) != workspace.file_name()) {
        control.cancel.check()?;
        let entry = entry.map_err(describe)?;
        let copy: PathBuf = target
            .iter()
            .chain(entry.path().strip_prefix(source).unwrap_or(source))
            .collect();
        if entry.file_type().is_dir() {
            fs::create_dir(copy).doing("ship", entry.path())?;
        } else if entry.file_type().is_file() {
            fs::copy(entry.path(), copy).doing("ship", entry.path())?;
        } else {
            return Err(Error::input(
                entry.path(),
                "only files and folders can be shipped",
            ));
        }
    }
    Ok(())
}

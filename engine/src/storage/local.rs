//! This machine's own file systems, as a store.

use std::ffi::OsStr;
use std::fs::{self, DirBuilder, File, Metadata, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use pipemill_codecs::Bytes;
use rustix::fs::{CWD, RenameFlags};
use rustix::io::Errno;

use super::{Draft, Entry, Store, Traffic};
use crate::attributes::{copy_access, copy_times};
use crate::output::claim::{Claim, folder_of};

pub struct Local;

/// The entry at `path`, whose own metadata is `own`, through any link that leads somewhere.
fn followed(path: PathBuf, own: Metadata) -> Entry {
    let target = own.is_symlink().then(|| path.metadata().ok()).flatten();
    Entry::of_local(path, target.unwrap_or(own))
}

impl Store for Local {
    fn status(&self, path: &Path) -> io::Result<Option<Entry>> {
        match path.symlink_metadata() {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Err(error) if error.kind() == ErrorKind::NotADirectory => Ok(None),
            own => Ok(Some(followed(path.to_owned(), own?))),
        }
    }

    fn list(&self, folder: &Path, wanted: &dyn Fn(&OsStr) -> bool) -> io::Result<Vec<Entry>> {
        let mut entries = Vec::new();
        for found in Path::new(".").join(folder).read_dir()? {
            let found = found?;
            let name = found.file_name();
            match wanted(&name).then(|| found.metadata()).transpose() {
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                own => entries.extend(own?.map(|own| followed(folder.join(name), own))),
            }
        }
        Ok(entries)
    }

    fn create_folder(&self, folder: &Path, model: Option<&Entry>) -> io::Result<()> {
        let Some(model) = model.filter(|model| model.mode().is_some()) else {
            return fs::create_dir_all(folder);
        };
        fs::create_dir_all(folder_of(folder))?;
        match DirBuilder::new().mode(0o700).create(folder) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists && folder.is_dir() => {
                return Ok(());
            }
            created => created?,
        }
        copy_access(model, &File::open(folder)?)?;
        // The model may be read-only, and this one has yet to be filled.
        let mode = folder.metadata()?.mode() | 0o700;
        fs::set_permissions(folder, Permissions::from_mode(mode))
    }

    fn remove(&self, path: &Path, is_recursive: bool) -> io::Result<()> {
        match (path.symlink_metadata()?.is_dir(), is_recursive) {
            (false, _) => fs::remove_file(path),
            (true, false) => fs::remove_dir(path),
            (true, true) => fs::remove_dir_all(path),
        }
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        match rustix::fs::renameat_with(CWD, from, CWD, to, RenameFlags::NOREPLACE) {
            // NFS takes no flags.
            Err(Errno::INVAL) if to.symlink_metadata().is_err() => fs::rename(from, to),
            renamed => Ok(renamed?),
        }
    }

    fn create(
        self: Arc<Self>,
        path: &Path,
        model: Option<&Entry>,
        _: &Traffic,
    ) -> io::Result<Box<dyn Draft>> {
        let claim = Claim::for_copy_of(path, model)?;
        model.map_or(Ok(()), |model| copy_access(model, &claim.file))?;
        Ok(Box::new(claim))
    }
}

impl Draft for Claim {
    fn push(&mut self, piece: Bytes) -> io::Result<()> {
        (&*self.file).write_all(&piece)
    }

    fn finish(&mut self, is_synced: bool) -> io::Result<()> {
        match is_synced {
            true => self.file.sync_all(),
            false => crate::output::writer::check_closing(&self.file),
        }
    }

    fn take_times(&mut self, model: &Entry) -> io::Result<()> {
        copy_times(model, &self.file)
    }

    fn publish(self: Box<Self>, may_replace: bool) -> io::Result<()> {
        // The old file goes only once the new one would survive a crash.
        if may_replace && self.target.exists() {
            self.file.sync_all()?;
        }
        Ok(Claim::publish(*self, may_replace)?)
    }
}

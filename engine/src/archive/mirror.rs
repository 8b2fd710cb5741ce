//! The folders of a mirrored tree. Each is as private as the one that it mirrors, since a
//! readable file in a closed folder is a private file.

use std::collections::HashSet;
use std::fs::{self, DirBuilder, File, Permissions};
use std::io::ErrorKind;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use crate::attributes::copy_access;
use crate::context::lock;
use crate::error::{Doing, Result};
use crate::input::Input;
use crate::output::claim::{folder_of, sync_folder_of};

pub struct Mirror {
    /// Whether a new folder must survive a crash.
    syncs: bool,
    /// Locked while folders are made, so that nobody uses one that is not yet synced.
    known: Mutex<HashSet<PathBuf>>,
}

impl Mirror {
    pub fn new(syncs: bool) -> Self {
        let known = Mutex::default();
        Self { syncs, known }
    }

    /// Makes the folders that will hold `target`, the result for `input`.
    pub fn prepare(&self, input: &Input, target: &Path) -> Result<()> {
        let mut known = lock(&self.known);
        if known.contains(folder_of(target)) {
            return Ok(());
        }
        let mirrored_count = input
            .found_as
            .as_ref()
            .map_or(0, |below| below.iter().count());
        let models = input.path.ancestors().skip(1).take(mirrored_count);
        let models = models.map(Some).chain(std::iter::repeat(None));
        let folders = target.ancestors().skip(1).zip(models);
        let is_missing = |folder: &Path| !folder.as_os_str().is_empty() && !folder.is_dir();
        let missing: Vec<_> = folders
            .take_while(|(folder, _)| is_missing(folder))
            .collect();
        for (folder, model) in missing.into_iter().rev() {
            create(folder, model).doing("create", folder)?;
            if self.syncs {
                sync_folder_of(folder)?;
            }
        }
        known.insert(folder_of(target).to_owned());
        Ok(())
    }
}

fn create(folder: &Path, model: Option<&Path>) -> std::io::Result<()> {
    let mode = if model.is_some() { 0o700 } else { 0o777 };
    match DirBuilder::new().mode(mode).create(folder) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists && folder.is_dir() => return Ok(()),
        created => created?,
    }
    if let Some(model) = model {
        copy_access(model, &model.metadata()?, &File::open(folder)?)?;
        // The model may be read-only, and this one has yet to be filled.
        let mode = folder.metadata()?.mode() | 0o700;
        fs::set_permissions(folder, Permissions::from_mode(mode))?;
    }
    Ok(())
}

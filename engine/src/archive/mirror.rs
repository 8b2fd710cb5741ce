//! The folders of a mirrored tree. Each is as private as the one that it mirrors, since a
//! readable file in a closed folder is a private file.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use crate::context::lock;
use crate::error::Result;
use crate::input::Input;
use crate::output::claim::{folder_of, sync_folder_of};
use crate::storage::{self, Kind, is_remote};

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
        if known.contains(folder_of(target)) || !storage::has_folders(target)? {
            return Ok(());
        }
        let mirrored_count = input
            .found_as
            .as_ref()
            .map_or(0, |below| below.iter().count());
        let mut models = folders_above(&input.path).take(mirrored_count);
        let mut missing = Vec::new();
        for folder in folders_above(target) {
            if storage::status(folder)?.is_some_and(|it| it.kind == Kind::Folder) {
                break;
            }
            missing.push((folder, models.next()));
        }
        for (folder, model) in missing.into_iter().rev() {
            let model = model.map(storage::existing).transpose()?;
            storage::create_folder_like(folder, model.as_ref())?;
            if self.syncs && !is_remote(folder) {
                sync_folder_of(folder)?;
            }
        }
        known.insert(folder_of(target).to_owned());
        Ok(())
    }
}

fn folders_above(path: &Path) -> impl Iterator<Item = &Path> {
    std::iter::successors(Some(folder_of(path)), |path| {
        Some(folder_of(path)).filter(|above| above != path)
    })
}

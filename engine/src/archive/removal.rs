//! The last steps for sources whose results have been matched: sync the result, name it, sync its
//! folder, and only then remove the source.
//!
//! Small files take each step together, so that they share one commit of the file system's journal
//! and one sync of their folder.

use std::collections::HashSet;
use std::fs::File;

use super::original::Original;
use super::{FileOutcome, Run};
use crate::error::{Doing, Error, Result};
use crate::output::claim::{Claim, folder_of, sync_folder_of};
use crate::read::{Backing, OpenFile};
use crate::storage::{self, FileId};

/// Syncing gains nothing from a larger batch.
const BATCH_FILES_MAX: usize = 128;

/// Larger sources are removed at once, for the space may be needed by the next.
const BATCH_BYTES_MAX: u64 = 4 << 20;

/// The source, the result and its claim.
const DESCRIPTORS_PER_FILE: usize = 3;

/// A source, and a file that holds its content.
pub struct Removal {
    pub index: usize,
    pub original: Original,
    pub result: OpenFile,
    /// The result's claim, while it has yet to be given its name.
    pub claim: Option<Claim>,
    /// Whether nothing had the result's name before.
    pub is_new: bool,
}

/// One driver's batch. If it is dropped, its sources stay and its new results go.
pub struct Removals<'a> {
    run: &'a Run<'a>,
    batch: Vec<Removal>,
    files_max: usize,
}

impl<'a> Removals<'a> {
    pub fn new(run: &'a Run<'a>) -> Self {
        let share = run.context.budget.descriptor_count / run.driver_count().max(1);
        Self {
            run,
            batch: Vec::new(),
            files_max: (share / DESCRIPTORS_PER_FILE).clamp(1, BATCH_FILES_MAX),
        }
    }

    pub fn add(&mut self, removal: Removal) {
        // A remote result has no sync to share.
        let is_remote = removal.result.local().is_none();
        self.batch.push(removal);
        let sizes = self.batch.iter().map(|it| it.original.entry.size_bytes);
        if is_remote || self.batch.len() >= self.files_max || sizes.sum::<u64>() >= BATCH_BYTES_MAX
        {
            self.settle();
        }
    }

    pub fn settle(&mut self) {
        let cancel = &self.run.context.control.cancel;
        self.step(|it| {
            cancel.check()?;
            let synced = it.result.local().map_or(Ok(()), File::sync_all);
            Ok(synced.doing("sync", it.result.path())?)
        });
        self.step(|removal| {
            if let Some(claim) = removal.claim.take() {
                removal.original.check_quiet(removal.original.path())?;
                claim.publish(!removal.is_new)?;
            }
            Ok(())
        });
        let mut synced = HashSet::new();
        for removal in self.batch.drain(..) {
            let target = removal.result.path();
            let mut finish = || {
                if removal.result.local().is_some() && !synced.contains(folder_of(target)) {
                    sync_folder_of(target)?;
                    synced.insert(folder_of(target).to_owned());
                }
                let observer = &*self.run.context.control.observer;
                removal
                    .original
                    .remove(observer, || check_named(&removal.result))
            };
            let outcome = finish().err().unwrap_or_else(|| FileOutcome::Done {
                result: Some((target.to_owned(), removal.result.size_bytes())),
                flaw: None,
            });
            let is_live = matches!(outcome, FileOutcome::InUse(_));
            if is_live && removal.is_new && removal.original.is_whole() {
                // If it stays, it is a sound archive of what the source held.
                let _ = storage::remove(target, false);
            }
            self.run.report(removal.index, outcome);
        }
    }

    /// Takes one step for the whole batch. Those that fail it end there.
    fn step(&mut self, mut step: impl FnMut(&mut Removal) -> Result<(), FileOutcome>) {
        self.batch.retain_mut(|removal| {
            let failure = step(removal).err();
            failure
                .map(|outcome| self.run.report(removal.index, outcome))
                .is_none()
        });
    }
}

/// Another job may be turning the result back into the source, and about to remove it.
fn check_named(result: &OpenFile) -> Result<()> {
    let path = result.path();
    let is_named = match result.backing() {
        Backing::Local(file) => {
            let (named, held) = (path.symlink_metadata(), file.metadata());
            let (named, held) = (named.doing("find", path)?, held.doing("find", path)?);
            FileId::from(&named) == FileId::from(&held) && named.len() == result.size_bytes()
        }
        Backing::Remote(file) => storage::existing(path)?.is_same_version(&file.entry),
    };
    if !is_named {
        return Err(Error::input(
            path,
            "changed before its source was removed, so that is kept",
        ));
    }
    Ok(())
}

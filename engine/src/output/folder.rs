//! A folder of parts, built under a hidden name and renamed when whole.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use pipemill_codecs::Encoding;

use super::Folder;
use super::claim::{Claim, NEW_SUFFIX, OLD_SUFFIX, beside, folder_of, sync_folder_of, sync_tree};
use super::destination::check_apart;
use crate::error::{Doing, Error, Result};
use crate::input::Input;
use crate::storage::{self, Kind};

pub const SUCCESS: &str = "_SUCCESS";

const PART_DIGITS_MIN: usize = 5;

/// What part `number` of `count` is called.
pub fn part_name(number: usize, count: usize, encoding: Option<Encoding>) -> PathBuf {
    let digits = count
        .saturating_sub(1)
        .to_string()
        .len()
        .max(PART_DIGITS_MIN);
    let name = PathBuf::from(format!("part-{number:0digits$}"));
    name.with_extension(encoding.map_or("", |it| it.codec.suffix()))
}

pub struct StagedFolder {
    pub staging: PathBuf,
    pub is_lazy: bool,
    marks_success: bool,
    may_replace: bool,
    /// Whether `staging` is in a resumable job's state, and so outlives a failure.
    is_kept: bool,
    claim: Claim,
}

impl StagedFolder {
    pub fn new<'a>(
        folder: &Folder,
        may_replace: bool,
        inputs: impl Iterator<Item = &'a Input>,
        kept_at: Option<PathBuf>,
    ) -> Result<Self> {
        let mut target: PathBuf = folder.path.components().collect();
        if target.symlink_metadata().is_ok() {
            if !may_replace {
                return Err(Error::OutputExists(target));
            }
            target = target.canonicalize().doing("replace", &target)?;
            if target.is_dir() {
                check_apart(&target, inputs)?;
            }
            check_replaceable(&target)?;
        }
        let parent = folder_of(&target);
        fs::create_dir_all(parent).doing("create", parent)?;
        let fresh = beside(&target, NEW_SUFFIX);
        let staged = Self {
            is_kept: kept_at.is_some(),
            claim: Claim::new(&target, 0o600)?,
            staging: std::path::absolute(kept_at.as_ref().unwrap_or(&fresh))
                .doing("create", &target)?,
            is_lazy: folder.is_lazy,
            marks_success: folder.marks_success,
            may_replace,
        };
        // A job that was killed between its two renames left the old output aside.
        if staged.aside().exists() && !target.exists() {
            fs::rename(staged.aside(), &target).doing("restore", &target)?;
            if !may_replace {
                return Err(Error::OutputExists(target));
            }
        }
        remove_tree(&staged.aside())?;
        remove_tree(&fresh)?;
        fs::create_dir_all(&staged.staging).doing("create", &target)?;
        if let Ok(old) = target.metadata() {
            fs::set_permissions(&staged.staging, old.permissions()).doing("create", &target)?;
        }
        Ok(staged)
    }

    fn aside(&self) -> PathBuf {
        beside(&self.claim.target, OLD_SUFFIX)
    }

    pub fn target(&self) -> &Path {
        &self.claim.target
    }

    pub fn publish(self) -> Result<()> {
        let target = &self.claim.target;
        if self.marks_success {
            File::create(self.staging.join(SUCCESS)).doing("write in", target)?;
        }
        if target.symlink_metadata().is_err() {
            return fs::rename(&self.staging, target).doing("create", target);
        }
        if !self.may_replace {
            return Err(Error::OutputExists(target.clone()));
        }
        check_replaceable(target)?;
        // The old output goes only once the new one would survive a crash.
        sync_tree(&self.staging)?;
        fs::rename(target, self.aside()).doing("replace", target)?;
        if let Err(error) = fs::rename(&self.staging, target) {
            fs::rename(self.aside(), target).doing("restore", target)?;
            return Err(error).doing("replace", target);
        }
        sync_folder_of(target)?;
        remove_tree(&self.aside())
    }
}

impl Drop for StagedFolder {
    fn drop(&mut self) {
        // What cannot be removed now is cleared by the next job with this output.
        if !self.is_kept {
            let _ = remove_tree(&self.staging);
        }
    }
}

fn remove_tree(path: &Path) -> Result<()> {
    match fs::remove_dir_all(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        removed => removed.doing("remove", path),
    }
}

/// Refuses a folder that holds anything but parts, `_SUCCESS` and Hadoop's checksums of them.
pub fn check_replaceable(folder: &Path) -> Result<()> {
    if storage::existing(folder)?.kind != Kind::Folder {
        return Err(Error::input(
            folder,
            "is not a folder, so a folder does not replace it",
        ));
    }
    for entry in storage::list(folder)? {
        let name = entry.path.file_name().unwrap_or_default();
        let is_link = entry.local().is_some() && entry.path.is_symlink();
        if entry.kind != Kind::File || is_link || !is_job_output(name.as_bytes()) {
            return Err(Error::Invalid(format!(
                "{} is not replaced: it holds {}, which is not a job's output",
                folder.display(),
                name.display()
            )));
        }
    }
    Ok(())
}

fn is_job_output(name: &[u8]) -> bool {
    let checksummed = name
        .strip_prefix(b".")
        .and_then(|name| name.strip_suffix(b".crc"));
    let name = checksummed.unwrap_or(name);
    let Some(rest) = name.strip_prefix(b"part-") else {
        return name == SUCCESS.as_bytes();
    };
    let digits = rest.iter().take_while(|byte| byte.is_ascii_digit()).count();
    let is_codec = |suffix| pipemill_codecs::Codec::from_suffix(suffix).is_some();
    digits >= PART_DIGITS_MIN
        && (digits == rest.len() || rest[digits..].strip_prefix(b".").is_some_and(is_codec))
}

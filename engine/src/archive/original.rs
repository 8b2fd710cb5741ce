//! A source that may be removed: whether anyone still writes to it, and removing it so that no
//! writer can slip in between the last check and the removal.
//!
//! The file first moves to a hidden name, where nobody opens it, and is checked there. If it turns
//! out to have changed, or the job is killed, it is put back. A remote file is checked in place,
//! just before it goes.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use tempfile::TempPath;

use super::FileOutcome;
use crate::control::Observer;
use crate::error::{Doing, Result};
use crate::input::Input;
use crate::output::claim::beside;
use crate::read::OpenFile;
use crate::storage::{self, Entry};

const ASIDE_SUFFIX: &str = ".pipemill-rm";

/// How long a file must have been left alone, where the kernel cannot say who has it open.
const QUIET_TIME: Duration = Duration::from_secs(600);

pub const CHANGED: &str = "changed while it was being read";

/// File systems whose files other machines may have open: NFS, CIFS, SMB2, 9p, Ceph, FUSE, AFS,
/// Lustre and GPFS.
const SHARED_FILE_SYSTEMS: [u32; 9] = [
    0x6969,
    0xFF53_4D42,
    0xFE53_4D42,
    0x0102_1997,
    0x00C3_6400,
    0x6573_5546,
    0x6B41_4653,
    0x0BD0_0BD0,
    0x4750_4653,
];

/// A source as it was when opened.
pub struct Original {
    pub file: OpenFile,
    pub entry: Entry,
}

impl Original {
    pub fn open(input: &Input) -> Result<Self> {
        let (file, entry) = input.open_file_as_it_is()?;
        Ok(Self { file, entry })
    }

    pub fn path(&self) -> &Path {
        self.file.path()
    }

    /// Whether `path` leads to this file with the same content.
    pub fn is_unchanged_at(&self, path: &Path) -> Result<bool> {
        Ok(storage::status(path)?.is_some_and(|now| now.is_same_version(&self.entry)))
    }

    /// Whether the file still has a name, and is no shorter. Otherwise whoever saw its result appear
    /// may have deleted or emptied it, and the result is the only copy.
    pub fn is_whole(&self) -> bool {
        let size_bytes = self.entry.size_bytes;
        match self.file.local().map(File::metadata) {
            Some(now) => now.is_ok_and(|now| now.nlink() > 0 && now.len() >= size_bytes),
            // A store does not tell a file that has grown from another in its place.
            None => self.is_unchanged_at(self.path()).unwrap_or(false),
        }
    }

    /// Passes if nobody writes to the file, which is at `path`, and nobody has since it was opened.
    pub fn check_quiet(&self, path: &Path) -> Result<(), FileOutcome> {
        // In this order, a writer that came and went is seen by its change.
        let is_written = match self.file.local() {
            Some(file) => has_writer(file),
            None if self.is_unchanged_at(path)? => Some(storage::has_writer(path)?),
            None => return Err(FileOutcome::InUse(CHANGED)),
        };
        Err(FileOutcome::InUse(match is_written {
            Some(true) => "is open for writing",
            _ if !self.is_unchanged_at(path)? => CHANGED,
            None if age(&self.entry) < QUIET_TIME => {
                "was modified in the last ten minutes, and the system cannot say who has it open"
            }
            _ => return Ok(()),
        }))
    }

    /// Removes the file if it is still quiet, and `is_safe` once it has left its name.
    pub fn remove(
        &self,
        observer: &dyn Observer,
        is_safe: impl FnOnce() -> Result<()>,
    ) -> Result<(), FileOutcome> {
        let (path, aside) = (self.path(), beside(self.path(), ASIDE_SUFFIX));
        if self.file.local().is_none() {
            is_safe()?;
            self.check_quiet(path)?;
            return Ok(storage::remove(path, false)?);
        }
        let mut moved = move_if_free(path, &aside);
        if moved
            .as_ref()
            .is_err_and(|error| error.kind() == ErrorKind::AlreadyExists)
        {
            put_back(path)?;
            moved = move_if_free(path, &aside);
        }
        if moved.is_err() && !self.is_unchanged_at(path)? {
            return Err(FileOutcome::InUse(CHANGED));
        }
        moved.doing("remove", path)?;
        let remove = || Ok(is_safe().and_then(|()| fs::remove_file(&aside).doing("remove", path))?);
        let removed = self.check_quiet(&aside).and_then(|()| remove());
        if removed.is_err()
            && let Some(kept) = put_back(path)?.filter(|kept| kept != path)
        {
            let (path, kept) = (path.display(), kept.display());
            observer.warning(&format!(
                "{path}: is now {kept}, as a new file has its name"
            ));
        }
        removed
    }
}

/// How long ago a file was last modified. A time in the future is no age.
pub fn age(entry: &Entry) -> Duration {
    entry.modified.elapsed().unwrap_or_default()
}

/// The name that the file at `aside` had, if it is one on its way out.
pub fn name_before_removal(aside: &Path) -> Option<PathBuf> {
    let hidden = aside.file_name()?.as_bytes().strip_prefix(b".")?;
    let name = hidden.strip_suffix(ASIDE_SUFFIX.as_bytes())?;
    Some(aside.with_file_name(OsStr::from_bytes(name)))
}

/// Gives a file that was on its way out the name `path` again, or that name with its inode number
/// if a new file has taken it. Returns where it is, if there was one.
pub fn put_back(path: &Path) -> Result<Option<PathBuf>> {
    let aside = beside(path, ASIDE_SUFFIX);
    let Ok(metadata) = aside.symlink_metadata() else {
        return Ok(None);
    };
    let numbered = path.with_added_extension(format!("kept-{}", metadata.ino()));
    let restored = move_if_free(&aside, path).map(|()| path.to_owned());
    let restored = restored.or_else(|_| move_if_free(&aside, &numbered).map(|()| numbered));
    restored.doing("restore", &aside).map(Some)
}

fn move_if_free(from: &Path, to: &Path) -> io::Result<()> {
    let mut from = TempPath::try_from_path(from)?;
    from.disable_cleanup(true);
    from.persist_noclobber(to).map_err(|failure| failure.error)
}

/// Whether any process has `file` open for writing, which is when the kernel refuses a read lease.
/// It cannot say for another user's file, or on a file system that other machines share.
fn has_writer(file: &File) -> Option<bool> {
    /// From `<fcntl.h>`; the `libc` crate lacks it.
    const F_SETSIG: i32 = 10;
    // SAFETY: these commands take a plain integer, and the descriptor is open.
    let fcntl =
        |command, argument: i32| unsafe { libc::fcntl(file.as_raw_fd(), command, argument) };

    let file_system = rustix::fs::fstatfs(file).ok()?.f_type as u32;
    // A writer that arrives during the lease has us signalled: SIGIO would kill, SIGURG is ignored.
    if SHARED_FILE_SYSTEMS.contains(&file_system) || fcntl(F_SETSIG, libc::SIGURG) != 0 {
        return None;
    }
    if fcntl(libc::F_SETLEASE, libc::F_RDLCK) != 0 {
        return (io::Error::last_os_error().kind() == ErrorKind::WouldBlock).then_some(true);
    }
    let is_contested = fcntl(libc::F_GETLEASE, 0) != libc::F_RDLCK;
    fcntl(libc::F_SETLEASE, libc::F_UNLCK);
    Some(is_contested)
}

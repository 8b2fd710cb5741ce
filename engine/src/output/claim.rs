//! A file that is written beside its final name, and appears there whole or not at all.
//!
//! The temporary name follows from the final one, and is locked while in use. So two jobs cannot
//! write one output, and the next job can tell what a killed one left behind, and clear it.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use tempfile::TempPath;

use crate::attributes::copy_access;
use crate::control::TICK;
use crate::error::{Doing, Error, Result};
use crate::storage::{self, Entry, FileId};

pub const SUFFIX: &str = ".pipemill-tmp";
pub const NEW_SUFFIX: &str = ".pipemill-new";
pub const RESUME_SUFFIX: &str = ".pipemill-resume";
pub const OLD_SUFFIX: &str = ".pipemill-old";

const LOCK_PATIENCE: Duration = Duration::from_millis(500);

/// Leaves room for a dot and a suffix within the 255 bytes that a name may have.
const NAME_BYTES_MAX: usize = 230;

/// The hidden name beside `target` that ends in `suffix`.
pub fn beside(target: &Path, suffix: &str) -> PathBuf {
    let name = target.file_name().unwrap_or_default().as_bytes();
    let mut hidden = OsString::from(".");
    if name.len() <= NAME_BYTES_MAX {
        hidden.push(OsStr::from_bytes(name));
    } else {
        let mix = |hash: u64, byte: &u8| (hash ^ u64::from(*byte)).wrapping_mul(0x100_0000_01b3);
        hidden.push(format!("{:016x}", name.iter().fold(0, mix)));
    }
    hidden.push(suffix);
    target.with_file_name(hidden)
}

/// Whether `name` is one that claims use.
pub fn is_temporary(name: &OsStr) -> bool {
    is_beside(name, SUFFIX)
}

/// Whether `name` is that of an output folder on its way in or out, or of a job's state.
pub fn is_staging(name: &OsStr) -> bool {
    [NEW_SUFFIX, OLD_SUFFIX, RESUME_SUFFIX]
        .iter()
        .any(|suffix| is_beside(name, suffix))
}

fn is_beside(name: &OsStr, suffix: &str) -> bool {
    name.as_bytes().starts_with(b".") && name.as_bytes().ends_with(suffix.as_bytes())
}

/// The folder that holds `path`.
pub fn folder_of(path: &Path) -> &Path {
    let root = storage::root_of(path);
    let is_whole = |parent: &&Path| match root {
        Some(root) => parent.starts_with(root) && storage::is_remote(parent),
        None => !parent.as_os_str().is_empty(),
    };
    path.parent()
        .filter(is_whole)
        .or(root)
        .unwrap_or(Path::new("."))
}

/// Makes the names in the folder that holds `path` survive a crash.
pub fn sync_folder_of(path: &Path) -> Result<()> {
    let folder = folder_of(path);
    File::open(folder)
        .and_then(|folder| folder.sync_all())
        .doing("sync", folder)
}

/// Makes `folder` and the files in it survive a crash.
pub fn sync_tree(folder: &Path) -> Result<()> {
    for entry in walkdir::WalkDir::new(folder) {
        let entry = entry.map_err(storage::describe)?;
        if entry.file_type().is_file() || entry.file_type().is_dir() {
            File::open(entry.path())
                .and_then(|file| file.sync_all())
                .doing("sync", entry.path())?;
        }
    }
    Ok(())
}

/// The sole right to write `target`, and the file that will become it. Dropping it removes the file.
pub struct Claim {
    // Declared first, so that the name goes before the lock does.
    temporary: TempPath,
    pub file: Arc<File>,
    pub target: PathBuf,
}

impl Claim {
    /// Creates the file with `mode`, less the umask.
    pub fn new(target: &Path, mode: u32) -> Result<Self> {
        let path = beside(target, SUFFIX);
        let create = || {
            let file = File::options()
                .read(true)
                .write(true)
                .create_new(true)
                .mode(mode)
                .open(&path)?;
            locked(file, &path)
        };
        let file = match create() {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => match clear_if_stale(&path) {
                Ok(true) => create(),
                Ok(false) => Ok(None),
                Err(error) => Err(error),
            },
            created => created,
        };
        let file = file
            .doing("create", target)?
            .ok_or_else(|| Error::busy(target))?;
        Ok(Self {
            temporary: TempPath::try_from_path(path).doing("create", target)?,
            file: file.into(),
            target: target.to_owned(),
        })
    }

    /// Creates a file that is private until it is given the access of `model`, if that has any.
    pub fn for_copy_of(target: &Path, model: Option<&Entry>) -> Result<Self> {
        Self::new(target, model.and_then(Entry::mode).map_or(0o666, |_| 0o600))
    }

    /// Has the disk begin on what has been written, so that a later sync has less to wait for.
    pub fn start_writing_out(&self) {
        // SAFETY: the call takes plain integers. It is only a hint: the sync reports any failure.
        unsafe { libc::sync_file_range(self.file.as_raw_fd(), 0, 0, libc::SYNC_FILE_RANGE_WRITE) };
    }

    /// Gives the file its final name.
    pub fn publish(self, may_replace: bool) -> Result<()> {
        rename(self.temporary, &self.target, may_replace)
    }

    /// Gives the final name, and this file's access, to the one at `path`, which stays if that fails.
    pub fn publish_other(self, path: &Path, may_replace: bool) -> Result<()> {
        let prepare = || {
            let model = Entry::of_local(self.temporary.to_path_buf(), self.file.metadata()?);
            copy_access(&model, &File::open(path)?)?;
            TempPath::try_from_path(path)
        };
        let mut other = prepare().doing("create", &self.target)?;
        other.disable_cleanup(true);
        rename(other, &self.target, may_replace)
    }
}

fn rename(temporary: TempPath, target: &Path, may_replace: bool) -> Result<()> {
    let published = match may_replace {
        true => temporary.persist(target),
        false => temporary.persist_noclobber(target),
    };
    match published.map_err(|failure| failure.error) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {
            Err(Error::OutputExists(target.to_owned()))
        }
        published => published.doing("create", target),
    }
}

/// Removes the temporary file at `path` unless a running job holds it, and says whether it is gone.
pub fn clear_if_stale(path: &Path) -> io::Result<bool> {
    let flags = libc::O_NOFOLLOW | libc::O_NONBLOCK;
    let open = |write| {
        File::options()
            .read(true)
            .write(write)
            .custom_flags(flags)
            .open(path)
    };
    // NFS locks only what is open for writing, but the file may already have a read-only mode.
    match open(true)
        .or_else(|_| open(false))
        .and_then(|file| locked(file, path))
    {
        Ok(Some(_lock)) => fs::remove_file(path).map(|()| true),
        Ok(None) => Ok(false),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(true),
        Err(error) => Err(error),
    }
}

/// Locks `file`, unless another job has. The child that a killed job was just starting has its
/// locks for a moment longer, which is waited out.
pub fn try_lock(file: &File) -> io::Result<bool> {
    let started = Instant::now();
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(true),
            Err(TryLockError::Error(error)) => return Err(error),
            Err(TryLockError::WouldBlock) if started.elapsed() > LOCK_PATIENCE => return Ok(false),
            Err(TryLockError::WouldBlock) => std::thread::sleep(TICK),
        }
    }
}

/// `file` with its lock, unless another job has that, or took the name before we had it.
fn locked(file: File, path: &Path) -> io::Result<Option<File>> {
    if !try_lock(&file)? {
        return Ok(None);
    }
    let id = FileId::from(&file.metadata()?);
    let has_name = path
        .symlink_metadata()
        .is_ok_and(|named| FileId::from(&named) == id);
    Ok(has_name.then_some(file))
}

//! Giving a new file the owner, mode and times of the one that it stands for.

use std::fs::{File, FileTimes, Metadata, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};

/// Copies owner and mode. Only root may give a file away, and others only to their own groups;
/// rights that would then go to a different owner or group are not granted.
pub(crate) fn copy_access(original: &Metadata, file: &File) -> io::Result<()> {
    let mut mode = original.mode() & 0o7777;
    if fchown(file, Some(original.uid()), Some(original.gid())).is_err() {
        mode &= !0o6000;
        if fchown(file, None, Some(original.gid())).is_err() {
            let group_and_others = (mode >> 3) & mode & 0o7;
            mode = (mode & !0o077) | (group_and_others * 0o011);
        }
    }
    file.set_permissions(Permissions::from_mode(mode))
}

/// Copies the times of last access and modification.
pub(crate) fn copy_times(original: &Metadata, file: &File) -> io::Result<()> {
    let times = FileTimes::new().set_accessed(original.accessed()?);
    file.set_times(times.set_modified(original.modified()?))
}

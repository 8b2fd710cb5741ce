//! Giving a new file the owner, mode and times of the one that it stands for.

use std::fs::{File, FileTimes, Metadata, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::Path;

use rustix::buffer::spare_capacity;
use rustix::fs::{XattrFlags, fremovexattr, fsetxattr, getxattr};

use crate::storage::Entry;

const ACL: &str = "system.posix_acl_access";

/// Copies the owner, mode and access control list of `model`, as far as it has them. Only root may
/// give a file away, and others only to their own groups; rights that would then go to a different
/// owner or group are not granted.
pub(crate) fn copy_access(model: &Entry, file: &File) -> io::Result<()> {
    let Some(mut mode) = model.mode() else {
        return Ok(());
    };
    let give = |original: &Metadata, owner| fchown(file, owner, Some(original.gid())).is_ok();
    let mut has_group = model.local().is_some_and(|it| give(it, Some(it.uid())));
    if !has_group {
        mode &= !0o6000;
        has_group = model.local().is_some_and(|it| give(it, None));
    }
    // A list inherited from the folder would come into force with the mode.
    let _ = fremovexattr(file, ACL);
    // With a list, the mode's group bits are the most that anyone on it has, not the group's own.
    let copy = |list: Vec<u8>| fsetxattr(file, ACL, &list, XattrFlags::empty()).is_ok();
    if !(has_group && access_list(&model.path).is_none_or(copy)) {
        mode = without_group_rights(mode);
    }
    file.set_permissions(Permissions::from_mode(mode))
}

/// `mode`, in which the group and others have only the rights that both had.
pub(crate) fn without_group_rights(mode: u32) -> u32 {
    let group_and_others = (mode >> 3) & mode & 0o7;
    (mode & !0o077) | (group_and_others * 0o011)
}

fn access_list(path: &Path) -> Option<Vec<u8>> {
    let mut list = Vec::with_capacity(getxattr(path, ACL, &mut [0_u8; 0][..]).ok()?);
    getxattr(path, ACL, spare_capacity(&mut list)).ok()?;
    Some(list)
}

/// Copies the times of last access and modification.
pub(crate) fn copy_times(model: &Entry, file: &File) -> io::Result<()> {
    let accessed = model
        .local()
        .map_or(Ok(model.modified), Metadata::accessed)?;
    file.set_times(
        FileTimes::new()
            .set_accessed(accessed)
            .set_modified(model.modified),
    )
}

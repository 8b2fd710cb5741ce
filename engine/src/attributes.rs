//! Giving a new file the owner, mode and times of the one that it stands for.

use std::fs::{File, FileTimes, Metadata, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::Path;

use rustix::buffer::spare_capacity;
use rustix::fs::{XattrFlags, fremovexattr, fsetxattr, getxattr};

const ACL: &str = "system.posix_acl_access";

/// Copies the owner, mode and access control list of the file at `path`, which `original`
/// describes. Only root may give a file away, and others only to their own groups; rights that
/// would then go to a different owner or group are not granted.
pub(crate) fn copy_access(path: &Path, original: &Metadata, file: &File) -> io::Result<()> {
    let mut mode = original.mode() & 0o7777;
    let mut has_group = true;
    if fchown(file, Some(original.uid()), Some(original.gid())).is_err() {
        mode &= !0o6000;
        has_group = fchown(file, None, Some(original.gid())).is_ok();
    }
    // A list inherited from the folder would come into force with the mode.
    let _ = fremovexattr(file, ACL);
    // With a list, the mode's group bits are the most that anyone on it has, not the group's own.
    let copy =
        |list: Vec<u8>| has_group && fsetxattr(file, ACL, &list, XattrFlags::empty()).is_ok();
    if !access_list(path).map_or(has_group, copy) {
        let group_and_others = (mode >> 3) & mode & 0o7;
        mode = (mode & !0o077) | (group_and_others * 0o011);
    }
    file.set_permissions(Permissions::from_mode(mode))
}

fn access_list(path: &Path) -> Option<Vec<u8>> {
    let mut list = Vec::with_capacity(getxattr(path, ACL, &mut [0_u8; 0][..]).ok()?);
    getxattr(path, ACL, spare_capacity(&mut list)).ok()?;
    Some(list)
}

/// Copies the times of last access and modification.
pub(crate) fn copy_times(original: &Metadata, file: &File) -> io::Result<()> {
    let times = FileTimes::new().set_accessed(original.accessed()?);
    file.set_times(times.set_modified(original.modified()?))
}

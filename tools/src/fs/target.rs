//! Where each source of a copy or a move goes.

use pipemill_engine::{Error, Result, storage};

use super::item::{Item, Problem};
use super::names::Names;

/// The checks of the last operand, which come before any work.
pub fn check(names: &Names, target: &Item, source_count: usize, may_replace: bool) -> Result<()> {
    match (target.entry.is_some(), source_count) {
        _ if target.is_folder() => Ok(()),
        (true, 2..) => Err(Problem::NotFolder.at(&target.shown)),
        (true, _) if may_replace => Ok(()),
        (true, _) => Err(Problem::Exists.at(&target.shown)),
        (false, 2..) => Err(Problem::Missing.at(&target.shown)),
        (false, _) => names.check_parent(target),
    }
}

/// The name that `source` gets when `target` is the last operand. It is never the source's own, nor
/// one inside it.
pub fn of(source: &Item, target: &Item) -> Result<Item> {
    source.found()?;
    let target = match target.is_folder() {
        true => target.child(source.name()).looked_up()?,
        false => target.clone(),
    };
    if !storage::is_same_store(&source.path, &target.path)? {
        return Ok(target);
    }
    let (from, to) = (source.real_path(), target.real_path());
    let (cause, to) = match source.is_folder() {
        _ if from == to => ("are identical", target.uri.as_os_str()),
        true if to.starts_with(from) => ("is a subdirectory of itself", &*target.shown),
        _ => return Ok(target),
    };
    let (from, to) = (source.shown.display(), to.display());
    Err(Error::Invalid(format!("`{from}' to `{to}': {cause}")))
}

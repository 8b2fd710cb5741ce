//! `-mv`, `-mkdir`, `-touchz` and `-test`, which move no data.

use std::time::SystemTime;

use pipemill_engine::Result;
use pipemill_engine::storage::{self, Kind, OnHdfs};
use rustix::fs::{Access, access};

use super::attributes::set_times;
use super::commands::Call;
use super::item::{Item, Problem};
use super::remove::keep_parents;
use super::shell::Shell;
use super::target;

pub fn mv(shell: &Shell, call: &Call) -> Result<()> {
    let (sources, last) = call.sources_and_target();
    let last = shell.names.expand_to_one(last)?;
    let sources = shell.expand(sources);
    target::check(&shell.names, &last, sources.len(), false)?;
    shell.each(&sources, |source| {
        let target = target::of(source, &last)?;
        if !storage::is_same_store(&source.path, &target.path)? {
            return Err(Problem::OtherStore.at(&source.shown));
        }
        if target.entry.is_some() {
            return Err(Problem::Exists.at(&target.shown));
        }
        source.check_not_root()?;
        source.rename(&target)
    });
    keep_parents(shell, &sources);
    Ok(())
}

pub fn mkdir(shell: &Shell, call: &Call) -> Result<()> {
    shell.each(&shell.expand(&call.operands), |item| {
        match (&item.entry, call.has("-p")) {
            (Some(_), _) if !item.is_folder() => Err(Problem::NotFolder.at(&item.shown)),
            (Some(_), false) => Err(Problem::Exists.at(&item.shown)),
            (Some(_), true) => Ok(()),
            (None, true) => storage::create_folder(&item.path),
            (None, false) => {
                let parent = shell.names.parent(item)?;
                match parent.entry {
                    Some(_) => storage::create_folder(&item.path),
                    None => Err(Problem::Missing.at(&parent.uri)),
                }
            }
        }
    });
    Ok(())
}

pub fn touchz(shell: &Shell, call: &Call) -> Result<()> {
    let touch = |item: &Item| {
        // An earlier operand may have made it.
        let item = item.clone().looked_up()?;
        match &item.entry {
            None => shell.names.check_parent(&item)?,
            Some(_) if item.is_folder() => return Err(Problem::IsFolder.at(&item.shown)),
            Some(entry) if entry.size_bytes > 0 || entry.kind != Kind::File => {
                return Err(Problem::NotEmpty.at(&item.shown));
            }
            // It may be open, and what its writer adds must not go to a file with no name.
            Some(entry) if storage::has_folders(&item.path)? => {
                return set_times(&item.path, SystemTime::now(), entry.accessed());
            }
            Some(_) => {}
        }
        storage::create(&item.path, &shell.control.cancel)?.publish(item.entry.is_some())
    };
    shell.each(&shell.expand(&call.operands), touch);
    Ok(())
}

pub fn test(shell: &Shell, call: &Call) -> Result<()> {
    shell.each(&shell.expand(&call.operands), |item| {
        let holds = match &item.entry {
            None => false,
            Some(_) if call.has("-d") => item.is_folder(),
            Some(_) if call.has("-f") => !item.is_folder(),
            Some(entry) if call.has("-s") => entry.size_bytes > 0,
            Some(entry) if call.has("-z") => entry.size_bytes == 0,
            Some(_) if call.has("-r") || call.has("-w") => permits(item, call.has("-w"))?,
            Some(_) => true,
        };
        if !holds {
            shell.fail();
        }
        Ok(())
    });
    Ok(())
}

/// S3 cannot be asked, and Hadoop takes that for a yes.
fn permits(item: &Item, is_writing: bool) -> Result<bool> {
    let right = if is_writing {
        Access::WRITE_OK
    } else {
        Access::READ_OK
    };
    match OnHdfs::at(&item.path)? {
        Some(item) => item.permits(is_writing),
        None => Ok(storage::is_remote(&item.path) || access(&item.path, right).is_ok()),
    }
}

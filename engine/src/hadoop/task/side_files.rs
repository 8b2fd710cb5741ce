//! Files that a program writes in its attempt's output folder, which join the job's output only
//! if the attempt succeeds.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::error::{Doing, Error, Result};
use crate::hadoop::{OutputFormat, Streaming};
use crate::output::claim::sync_tree;
use crate::{Context, Control, Role, Target, Task};

pub struct SideFiles<'a> {
    spec: &'a Streaming,
    staging_dir: &'a Path,
    /// Holds `path`, under a name of its own: a task's combiners share an attempt id.
    parent: TempDir,
    path: PathBuf,
}

impl<'a> SideFiles<'a> {
    pub fn new(spec: &'a Streaming, task: &Task<'a>, attempt_id: &str) -> Result<Self> {
        let staging_dir = task.context.staging_dir();
        let staging_dir = staging_dir
            .ok_or_else(|| Error::Invalid("a program's output must be a folder".into()))?;
        // What a killed attempt leaves must not become part of a resumed job's output.
        let state_dir = staging_dir
            .parent()
            .filter(|_| task.context.state.is_some());
        let parent = TempDir::with_prefix_in("_temporary", state_dir.unwrap_or(staging_dir))
            .doing("write in", staging_dir)?;
        let path = parent.path().join(attempt_id);
        // In Hadoop it exists only where the task writes a part.
        if task.role == Role::Reducer || spec.shuffle.is_none() {
            fs::create_dir(&path).doing("create", &path)?;
        }
        Ok(Self {
            spec,
            staging_dir,
            parent,
            path,
        })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn commit(self, has_records: bool, context: &Context) -> Result<()> {
        self.move_out(has_records, context)?;
        // Whatever stays would be published with the output.
        match self.parent.close() {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            closed => closed.doing("remove", &self.path),
        }
    }

    fn move_out(&self, has_records: bool, context: &Context) -> Result<()> {
        let entries = match self.path.read_dir() {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
            entries => entries.doing("read", &self.path)?,
        };
        let is_lazy = matches!(&self.spec.output.target, Target::Folder(folder) if folder.is_lazy);
        let has_parts =
            !matches!(self.spec.output_format, OutputFormat::Null) && (has_records || !is_lazy);
        let mut has_any = false;
        for entry in entries {
            has_any = true;
            let name = entry.doing("read", &self.path)?.file_name();
            if has_parts && self.is_part_name(name.as_bytes()) {
                return Err(Error::Invalid(format!(
                    "a program wrote the side file {}, which is the name of one of the job's own parts",
                    name.display()
                )));
            }
        }
        // They have no checksums by which a resumed job could tell what a power cut did to them.
        let is_synced = context.state.is_some() && has_any;
        if is_synced {
            sync_tree(&self.path)?;
        }
        move_contents(&self.path, self.staging_dir, &context.control)?;
        if is_synced {
            File::open(self.staging_dir)
                .and_then(|folder| folder.sync_all())
                .doing("sync", self.staging_dir)?;
        }
        Ok(())
    }

    fn is_part_name(&self, name: &[u8]) -> bool {
        let is_text = matches!(self.spec.output_format, OutputFormat::Text { .. });
        let encoding = self.spec.output.encoding.filter(|_| is_text);
        let suffix = encoding
            .map(|encoding| format!(".{}", encoding.codec.suffix()))
            .unwrap_or_default();
        let digits = name
            .strip_prefix(b"part-")
            .and_then(|rest| rest.strip_suffix(suffix.as_bytes()));
        let number = digits
            .filter(|digits| digits.len() >= 5)
            .and_then(|digits| str::from_utf8(digits).ok()?.parse().ok());
        let part_count = self
            .spec
            .shuffle
            .as_ref()
            .map_or(self.spec.split_count(), |shuffle| shuffle.partition_count);
        number.is_some_and(|number: usize| number < part_count)
    }
}

/// Moves all that is in `source` into `target`, merging folders, and removes `source`. As in
/// Hadoop, a file replaces one of the same name.
pub fn move_contents(source: &Path, target: &Path, control: &Control) -> Result<()> {
    for entry in source.read_dir().doing("read", source)? {
        let entry = entry.doing("read", source)?;
        let (from, to) = (entry.path(), target.join(entry.file_name()));
        if entry.file_type().doing("read", &from)?.is_dir() {
            match fs::create_dir(&to) {
                Err(_) if to.symlink_metadata().is_ok_and(|old| old.is_dir()) => {}
                created => created.doing("create", &to)?,
            }
            move_contents(&from, &to, control)?;
            continue;
        }
        if to.symlink_metadata().is_ok_and(|old| old.len() > 0) {
            control.observer.warning(&format!(
                "the side file {} replaces another of that name; put $mapreduce_task_partition in the name",
                entry.file_name().display()
            ));
        }
        fs::rename(&from, &to).doing("create", &to)?;
    }
    fs::remove_dir(source).doing("remove", source)
}

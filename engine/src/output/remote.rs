//! An output on HDFS or S3. Its files are uploaded as they are made, and none has its name until
//! the job has succeeded.
//!
//! On HDFS a folder is built under a hidden name, and renamed. S3 cannot rename, so there the
//! uploads are completed one by one, and `_SUCCESS` comes last.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use pipemill_codecs::{Bytes, Sink, copy};
use tempfile::TempDir;

use super::Folder;
use super::claim::{NEW_SUFFIX, OLD_SUFFIX, beside};
use super::destination::{check_apart, check_not_input, is_a_folder};
use super::folder::{SUCCESS, check_replaceable};
use super::writer::Counted;
use crate::context::{Context, lock};
use crate::error::{Doing, Error, Result};
use crate::input::Input;
use crate::storage::{self, Entry, Kind, Links, Upload};

/// Uploads that wait for their names, by those names.
type Finished = Arc<Mutex<BTreeMap<PathBuf, Upload>>>;

pub struct RemoteOutput {
    context: Context,
    pub target: PathBuf,
    pub folder: Option<RemoteFolder>,
    may_replace: bool,
    /// The file that it replaces.
    old_file: Option<Entry>,
    finished: Finished,
}

pub struct RemoteFolder {
    pub is_lazy: bool,
    marks_success: bool,
    /// Where it is built, on a store that can rename it.
    staging: Option<PathBuf>,
    /// Holds what programs write by themselves, and the parts of a job that can be resumed.
    pub local_dir: PathBuf,
    _scratch: Option<TempDir>,
}

impl RemoteOutput {
    pub fn file<'a>(
        context: &Context,
        path: &Path,
        may_replace: bool,
        inputs: impl Iterator<Item = &'a Input>,
    ) -> Result<Self> {
        let path = &storage::normal(path)?;
        let old_file = storage::status(path)?;
        match &old_file {
            None => storage::create_parents(path)?,
            Some(old) if old.kind == Kind::Folder => return Err(is_a_folder(path)),
            Some(old) => {
                check_not_input(old.id, inputs)?;
                if !may_replace {
                    return Err(Error::OutputExists(path.to_owned()));
                }
            }
        }
        Ok(Self {
            context: context.clone(),
            target: path.to_owned(),
            folder: None,
            may_replace,
            old_file,
            finished: Finished::default(),
        })
    }

    pub fn folder<'a>(
        context: &Context,
        folder: &Folder,
        may_replace: bool,
        inputs: impl Iterator<Item = &'a Input>,
        kept_at: Option<PathBuf>,
    ) -> Result<Self> {
        let target: &Path = &storage::normal(&folder.path)?;
        let is_renamed = storage::has_folders(target)?;
        if is_renamed && storage::root_of(target) == Some(target) {
            return Err(Error::input(target, "the top folder cannot be an output"));
        }
        let mut old = storage::status(target)?;
        let aside = beside(target, OLD_SUFFIX);
        // A job that was killed between its two renames left the old output aside.
        if is_renamed && storage::status(&aside)?.is_some() {
            match old {
                None => storage::rename(&aside, target)?,
                Some(_) => storage::remove(&aside, true)?,
            }
            old = storage::status(target)?;
        }
        if old.is_some() {
            check_may_replace(target, may_replace)?;
            check_apart(target, inputs)?;
        }
        let (local_dir, scratch) = match kept_at {
            Some(dir) => (std::path::absolute(&dir).doing("use", &dir)?, None),
            None => {
                let scratch = context.scratch_dir()?;
                (scratch.path().to_owned(), Some(scratch))
            }
        };
        storage::create_folder(&local_dir)?;
        let staging = is_renamed.then(|| storage::unique_beside(target, NEW_SUFFIX));
        if let Some(staging) = &staging {
            storage::create_folder_like(staging, old.as_ref()).map_err(|it| it.about(target))?;
        }
        Ok(Self {
            context: context.clone(),
            target: target.to_owned(),
            folder: Some(RemoteFolder {
                is_lazy: folder.is_lazy,
                marks_success: folder.marks_success,
                staging,
                local_dir,
                _scratch: scratch,
            }),
            may_replace,
            old_file: None,
            finished: Finished::default(),
        })
    }

    /// Where the file `name` of a folder is written, or else the output itself.
    fn place_of(&self, name: &Path) -> PathBuf {
        match &self.folder {
            Some(folder) => folder.staging.as_ref().unwrap_or(&self.target).join(name),
            None => self.target.clone(),
        }
    }

    /// The same, in a folder that exists.
    fn make_place(&self, name: &Path) -> Result<PathBuf> {
        let path = self.place_of(name);
        if name.iter().count() > 1 {
            storage::create_parents(&path)?;
        }
        Ok(path)
    }

    /// Takes `file`, which is on the same store, for the file `name` of a folder.
    pub fn adopt(&self, name: &Path, file: &Path) -> Result<()> {
        let path = self.make_place(name)?;
        lock(&self.finished).insert(path.clone(), Upload::of_file(file, &path));
        Ok(())
    }

    fn start(&self, name: &Path) -> Result<Part> {
        let (path, traffic) = (self.make_place(name)?, &self.context.traffic);
        Ok(Part {
            upload: Some(Upload::new(&path, self.old_file.as_ref(), traffic)?),
            is_alone: self.folder.is_none(),
            finished: Arc::clone(&self.finished),
            path,
        })
    }

    /// Starts the file `name` of a folder, or else the output itself.
    pub fn part(&self, name: &Path) -> Result<impl Sink + use<>> {
        Ok(Counted::new(&self.context, self.start(name)?))
    }

    pub fn discard(&self, name: &Path) {
        let upload = lock(&self.finished).remove(&self.place_of(name));
        drop(upload);
    }

    /// Uploads the local file at `path`, or each file of the folder.
    fn add_local(&self, path: &Path) -> Result<()> {
        let files = match self.folder {
            Some(_) => storage::files_under(path, Links::Followed, |_| true),
            None => vec![storage::existing(path)],
        };
        for file in files {
            let file = Input::of(file?);
            let name = file.path.strip_prefix(path).unwrap_or(&file.path);
            let source = file.open_file()?.range(0..u64::MAX);
            let mut part = self.start(name)?;
            copy(
                &mut source.into_source(&self.context).uncounted(),
                &mut part,
            )?;
            part.finish()?;
        }
        Ok(())
    }

    /// Gives the output its name. A job that can be resumed has built it at `kept`.
    pub fn publish(mut self, kept: Option<PathBuf>) -> Result<()> {
        let local_dir = self.folder.as_ref().map(|it| it.local_dir.clone());
        local_dir
            .or(kept)
            .map_or(Ok(()), |path| self.add_local(&path))?;
        self.context.control.cancel.check()?;
        let mut uploads = std::mem::take(&mut *lock(&self.finished));
        let success = self.place_of(Path::new(SUCCESS));
        let mut mark = uploads.remove(&success);
        if mark.is_none() && self.folder.as_ref().is_some_and(|it| it.marks_success) {
            mark = Some(Upload::new(&success, None, &self.context.traffic)?);
        }
        match self.folder.as_mut() {
            None => uploads
                .into_values()
                .chain(mark)
                .try_for_each(|it| it.publish(self.may_replace))?,
            Some(RemoteFolder { staging: None, .. }) => return self.complete(uploads, mark),
            Some(RemoteFolder {
                staging: slot @ Some(_),
                ..
            }) => {
                let uploads = uploads.into_values().chain(mark).collect();
                storage::each(uploads, true, |upload| upload.publish(false))?;
                slot.iter()
                    .try_for_each(|staging| swap_in(staging, &self.target, self.may_replace))?;
                *slot = None;
            }
        }
        if storage::has_folders(&self.target)? {
            storage::sweep_beside(&self.target);
        }
        Ok(())
    }

    /// Publishes a folder a file at a time. Throughout, `_SUCCESS` stands only beside a whole output.
    fn complete(&self, uploads: BTreeMap<PathBuf, Upload>, mark: Option<Upload>) -> Result<()> {
        let mut old = Vec::new();
        if storage::status(&self.target)?.is_some() {
            check_may_replace(&self.target, self.may_replace)?;
            old.extend(storage::list(&self.target)?.into_iter().map(|it| it.path));
        }
        let is_new = old.is_empty();
        let remove = |path: PathBuf| storage::remove(&path, false);
        old.extract_if(.., |path| path.ends_with(SUCCESS))
            .try_for_each(remove)?;
        old.retain(|path| !uploads.contains_key(path));
        if uploads.is_empty() && mark.is_none() {
            storage::each(old, true, remove)?;
            return storage::create_folder(&self.target);
        }
        let published = Mutex::new(Vec::new());
        let publish = |(path, upload): (PathBuf, Upload)| {
            upload
                .publish(self.may_replace)
                .map(|()| lock(&published).push(path))
        };
        let result = storage::each(uploads.into_iter().collect(), true, publish)
            .and_then(|_| storage::each(old, true, remove))
            .and_then(|_| mark.map_or(Ok(()), |mark| mark.publish(self.may_replace)));
        if result.is_err() && is_new {
            // What stays has no `_SUCCESS`.
            let _ = storage::each(std::mem::take(&mut *lock(&published)), true, remove);
        }
        result
    }
}

impl Drop for RemoteOutput {
    fn drop(&mut self) {
        // Each takes a request to undo, and a stopped job has little time.
        let uploads = std::mem::take(&mut *lock(&self.finished));
        let _ = storage::each(uploads.into_values().collect(), true, |upload| {
            drop(upload);
            Ok(())
        });
        if let Some(staging) = self.folder.as_ref().and_then(|it| it.staging.as_ref()) {
            storage::discard(staging);
        }
    }
}

fn check_may_replace(target: &Path, may_replace: bool) -> Result<()> {
    match may_replace {
        true => check_replaceable(target),
        false => Err(Error::OutputExists(target.to_owned())),
    }
}

fn swap_in(staging: &Path, target: &Path, may_replace: bool) -> Result<()> {
    if storage::status(target)?.is_none() {
        return storage::rename(staging, target);
    }
    check_may_replace(target, may_replace)?;
    let aside = beside(target, OLD_SUFFIX);
    storage::rename(target, &aside)?;
    if let Err(error) = storage::rename(staging, target) {
        return storage::rename(&aside, target).and(Err(error));
    }
    storage::remove(&aside, true)
}

/// One upload, which joins those that wait when it is finished.
struct Part {
    upload: Option<Upload>,
    path: PathBuf,
    /// Whether no others will wait with it, so that it may keep its last bytes in memory.
    is_alone: bool,
    finished: Finished,
}

impl Sink for Part {
    fn push(&mut self, piece: Bytes) -> io::Result<()> {
        self.upload.as_mut().expect("not yet finished").push(piece)
    }

    fn finish(&mut self) -> io::Result<()> {
        if let Some(mut upload) = self.upload.take() {
            match self.is_alone {
                true => upload.finish()?,
                false => upload.park()?,
            }
            let replaced = lock(&self.finished).insert(self.path.clone(), upload);
            drop(replaced);
        }
        Ok(())
    }
}

//! An output between its checks and its publication, whatever its form and store.

use std::fs::{self, File, Metadata};
use std::io;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use pipemill_codecs::{Bytes, Encoding, Sink};

use super::claim::{Claim, folder_of};
use super::folder::{StagedFolder, part_name};
use super::remote::RemoteOutput;
use super::writer::{Writer, encoded};
use super::{Output, Target};

use crate::context::Context;
use crate::error::{Doing, Error, Result};
use crate::gather::Place;
use crate::handoff::{self, Behind};
use crate::input::Input;
use crate::resume::{KeptPart, Progress, State};
use crate::storage::{self, Entry, FileId, is_remote};

/// An output that has been checked and claimed. Dropping it leaves nothing under its name.
pub(crate) struct Destination {
    form: Form,
    pub(super) encoding: Option<Encoding>,
    may_replace: bool,
    pub(super) state: Option<Arc<State>>,
}

enum Form {
    InPlace(Arc<File>, PathBuf),
    File(Claim),
    Folder(StagedFolder),
    Remote(Box<RemoteOutput>),
}

/// The stream of one part.
pub(crate) trait PartSink: Sink {
    /// All that has been pushed is committed, and ends with the chunk at `place`.
    fn end_chunk(&mut self, _place: Place) -> Result<()> {
        Ok(())
    }
}

impl PartSink for Box<dyn Sink> {}

impl Destination {
    /// With a `state`, the output is built there.
    pub fn open<'a>(
        context: &Context,
        output: &Output,
        inputs: impl Iterator<Item = &'a Input>,
        state: Option<&Arc<State>>,
    ) -> Result<Self> {
        let (may_replace, kept_at) = (output.may_replace, state.map(|it| it.output_path()));
        let form = match &output.target {
            Target::Stdout => stdout(inputs)?,
            Target::File(path) if is_remote(path) => {
                Form::Remote(RemoteOutput::file(context, path, may_replace, inputs)?.into())
            }
            Target::File(path) => file(path, may_replace, inputs)?,
            Target::Folder(it) if is_remote(&it.path) => Form::Remote(
                RemoteOutput::folder(context, it, may_replace, inputs, kept_at)?.into(),
            ),
            Target::Folder(it) => {
                Form::Folder(StagedFolder::new(it, may_replace, inputs, kept_at)?)
            }
        };
        if let (Form::InPlace(_, path), Some(_)) = (&form, state) {
            return Err(Error::input(
                path,
                "is written in place, so the job cannot be resumed",
            ));
        }
        Ok(Self {
            form,
            encoding: output.encoding,
            may_replace: output.may_replace,
            state: state.cloned(),
        })
    }

    /// Whether it is a folder that leaves out parts that would be empty.
    pub(super) fn is_lazy(&self) -> bool {
        match &self.form {
            Form::Folder(folder) => folder.is_lazy,
            Form::Remote(remote) => remote.folder.as_ref().is_some_and(|it| it.is_lazy),
            _ => false,
        }
    }

    /// The local folder whose files join the output, if that is a folder.
    pub fn staging_dir(&self) -> Option<&Path> {
        match &self.form {
            Form::Folder(folder) => Some(&folder.staging),
            Form::Remote(remote) => remote.folder.as_ref().map(|it| it.local_dir.as_path()),
            _ => None,
        }
    }

    fn target(&self) -> &Path {
        match &self.form {
            Form::Folder(folder) => folder.target(),
            Form::File(Claim { target, .. }) | Form::InPlace(_, target) => target,
            Form::Remote(remote) => &remote.target,
        }
    }

    /// Where `state` has part `number` of `count`, and what that will be called.
    pub(super) fn kept_paths(&self, state: &State, number: usize, count: usize) -> [PathBuf; 2] {
        let name = part_name(number, count, self.encoding);
        match self.staging_dir() {
            Some(dir) => [dir.join(&name), self.target().join(name)],
            None => [state.output_path(), self.target().to_owned()],
        }
    }

    /// Starts part `number` of `count` with `header`, or goes on from an earlier run's `progress`.
    /// Anything but a folder is one part.
    pub fn part(
        &self,
        context: &Context,
        (number, count): (usize, usize),
        progress: Option<Progress>,
        header: Bytes,
    ) -> Result<Box<dyn PartSink>> {
        if let Some(state) = &self.state {
            let part = (number, self.kept_paths(state, number, count));
            return Ok(Box::new(KeptPart::open(
                context,
                state,
                part,
                self.encoding,
                progress,
                header,
            )?));
        }
        let (number, count) = context.portion.part((number, count));
        let mut stored = self.stored_part(context, &part_name(number, count, self.encoding))?;
        if self.encoding.is_some() && self.staging_dir().is_none() && handoff::pays(context) {
            stored = Box::new(Behind::new(context, stored)?);
        }
        let mut sink = encoded(context, self.encoding, stored);
        sink.push(header)?;
        Ok(Box::new(sink))
    }

    /// Starts the file `name` of a folder, or else the output itself, for bytes as they are stored.
    pub fn stored_part(&self, context: &Context, name: &Path) -> Result<Box<dyn Sink>> {
        let local = |file, path: &Path| Box::new(Writer::counted(context, file, path));
        Ok(match &self.form {
            Form::InPlace(file, path) => local(Arc::clone(file), path),
            Form::File(claim) => local(Arc::clone(&claim.file), &claim.target),
            Form::Folder(folder) => {
                let (path, shown) = (folder.staging.join(name), folder.target().join(name));
                if name.iter().count() > 1 {
                    storage::create_parents(&path)?;
                }
                local(File::create(path).doing("create", &shown)?.into(), &shown)
            }
            Form::Remote(remote) => Box::new(remote.part(name)?),
        })
    }

    /// Makes `file` the file `name` of a folder, if its store can move it there, and says so.
    pub fn adopt(&self, name: &Path, file: &Path) -> Result<bool> {
        match &self.form {
            Form::Remote(remote) if storage::is_same_store(file, &remote.target)? => {
                remote.adopt(name, file).map(|()| true)
            }
            _ => Ok(false),
        }
    }

    /// Removes what a failed attempt wrote of a part.
    pub(super) fn discard_part(&self, number: usize, count: usize) {
        let name = part_name(number, count, self.encoding);
        if let Some(dir) = self.staging_dir() {
            // If it stays, the next attempt overwrites it or the folder is never published.
            let _ = fs::remove_file(dir.join(&name));
        }
        if let Form::Remote(remote) = &self.form {
            remote.discard(&name);
        }
    }

    /// Gives the finished output its name.
    pub fn publish(self) -> Result<()> {
        let kept = self.state.as_ref().map(|state| state.output_path());
        match self.form {
            Form::InPlace(..) => {}
            Form::Remote(remote) => remote.publish(kept)?,
            Form::Folder(folder) => folder.publish()?,
            Form::File(claim) => {
                // The old output goes only once the new one would survive a crash.
                if self.may_replace && claim.target.exists() {
                    let file = kept
                        .as_ref()
                        .map_or_else(|| claim.file.try_clone(), File::open);
                    file.and_then(|file| file.sync_all())
                        .doing("sync", &claim.target)?;
                }
                match kept {
                    Some(kept) => claim.publish_other(&kept, self.may_replace)?,
                    None => claim.publish(self.may_replace)?,
                }
            }
        }
        self.state.map_or(Ok(()), |state| state.remove())
    }
}

fn stdout_file() -> io::Result<(File, Metadata)> {
    let file = File::from(io::stdout().as_fd().try_clone_to_owned()?);
    file.metadata().map(|metadata| (file, metadata))
}

fn stdout<'a>(inputs: impl Iterator<Item = &'a Input>) -> Result<Form> {
    let name = Path::new("standard output");
    let (file, metadata) = stdout_file().doing("write", name)?;
    if metadata.is_file() {
        check_not_input((&metadata).into(), inputs)?;
    }
    // Fewer, larger writes. It fails harmlessly on anything but a pipe, or past the user's quota.
    let _ = rustix::pipe::fcntl_setpipe_size(&file, pipemill_codecs::BUFFER_BYTES);
    Ok(Form::InPlace(file.into(), name.to_owned()))
}

fn file<'a>(
    path: &Path,
    may_replace: bool,
    inputs: impl Iterator<Item = &'a Input>,
) -> Result<Form> {
    let Ok(old) = path.metadata() else {
        if !may_replace && path.symlink_metadata().is_ok() {
            return Err(Error::OutputExists(path.to_owned()));
        }
        fs::create_dir_all(folder_of(path)).doing("create", folder_of(path))?;
        return Ok(Form::File(Claim::new(path, 0o666)?));
    };
    if stdout_file().is_ok_and(|(_, stdout)| FileId::from(&stdout) == FileId::from(&old)) {
        return stdout(inputs);
    }
    if old.is_dir() {
        return Err(is_a_folder(path));
    }
    if !old.is_file() {
        let device = File::options().write(true).open(path).doing("open", path)?;
        return Ok(Form::InPlace(device.into(), path.to_owned()));
    }
    check_not_input((&old).into(), inputs)?;
    if !may_replace {
        return Err(Error::OutputExists(path.to_owned()));
    }
    let claim = Claim::new(&path.canonicalize().doing("replace", path)?, 0o600)?;
    crate::attributes::copy_access(&Entry::of_local(path.to_owned(), old), &claim.file)
        .doing("replace", path)?;
    Ok(Form::File(claim))
}

pub(super) fn is_a_folder(path: &Path) -> Error {
    let path = path.display();
    Error::Invalid(format!(
        "{path} is a folder; write {path}/ for a folder of parts"
    ))
}

pub(super) fn check_not_input<'a>(
    output: FileId,
    mut inputs: impl Iterator<Item = &'a Input>,
) -> Result<()> {
    match inputs.find(|input| input.id == output) {
        Some(input) => Err(Error::input(&input.path, "this input is also the output")),
        None => Ok(()),
    }
}

/// Refuses an output folder that holds an input, under whatever name.
pub(super) fn check_apart<'a>(
    folder: &Path,
    mut inputs: impl Iterator<Item = &'a Input>,
) -> Result<()> {
    let held = storage::list(folder)?.into_iter().map(|entry| entry.id);
    let held: std::collections::HashSet<_> = held.collect();
    match inputs.find(|input| held.contains(&input.id)) {
        Some(input) => Err(Error::input(
            &input.path,
            "this input is inside the output folder",
        )),
        None => Ok(()),
    }
}

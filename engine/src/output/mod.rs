//! Where a job's result goes. A file or folder appears whole or not at all.

pub(crate) mod claim;
mod folder;
mod ordered;
pub(crate) mod writer;

use std::fs::{self, File, Metadata};
use std::io;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use pipemill_codecs::{Bytes, Codec, Encoding, Sink};

use claim::{Claim, folder_of};
use folder::StagedFolder;
pub(crate) use ordered::{Deliveries, Ordered};
use writer::{Writer, encoded};

use crate::context::Context;
use crate::error::{Doing, Error, Result};
use crate::gather::Place;
use crate::input::{FileId, Input};
use crate::resume::{KeptPart, Progress, State};

/// Where the result goes, and in what form.
#[derive(Clone, Debug, Default)]
pub struct Output {
    /// Where.
    pub target: Target,
    /// How it is compressed, if at all.
    pub encoding: Option<Encoding>,
    /// Whether an existing output is replaced, once the new one is complete.
    pub may_replace: bool,
}

/// Where the result goes.
#[derive(Clone, Debug, Default)]
pub enum Target {
    /// Standard output.
    #[default]
    Stdout,
    /// One file. A device or FIFO is written in place.
    File(PathBuf),
    /// A part for each partition, or without a sort for each input or split.
    Folder(Folder),
}

impl Target {
    /// The codec that its suffix names, if it is one file.
    pub fn named_codec(&self) -> Option<Codec> {
        match self {
            Self::File(path) => Codec::from_suffix(path.extension()?.as_encoded_bytes()),
            Self::Stdout | Self::Folder(_) => None,
        }
    }

    /// Its name, if it has one.
    pub fn path(&self) -> Option<&Path> {
        match self {
            Self::Stdout => None,
            Self::File(path) | Self::Folder(Folder { path, .. }) => Some(path),
        }
    }
}

/// A folder of parts: `part-00000` and so on.
#[derive(Clone, Debug)]
pub struct Folder {
    /// Its name. Its parents are created.
    pub path: PathBuf,
    /// Whether parts that would be empty are left out.
    pub is_lazy: bool,
    /// Whether an empty `_SUCCESS` is added.
    pub marks_success: bool,
}

impl Folder {
    /// A folder with all its parts and `_SUCCESS`.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self {
            path: path.into(),
            is_lazy: false,
            marks_success: true,
        }
    }
}

/// An output that has been checked and claimed. Dropping it leaves nothing under its name.
pub(crate) struct Destination {
    form: Form,
    encoding: Option<Encoding>,
    may_replace: bool,
    state: Option<Arc<State>>,
}

enum Form {
    InPlace(Arc<File>, PathBuf),
    File(Claim),
    Folder(StagedFolder),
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
        output: &Output,
        inputs: impl Iterator<Item = &'a Input>,
        state: Option<&Arc<State>>,
    ) -> Result<Self> {
        let form = match &output.target {
            Target::Stdout => stdout(inputs)?,
            Target::File(path) => file(path, output.may_replace, inputs)?,
            Target::Folder(folder) => {
                let kept_at = state.map(|state| state.output_path());
                Form::Folder(StagedFolder::new(
                    folder,
                    output.may_replace,
                    inputs,
                    kept_at,
                )?)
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

    fn folder(&self) -> Option<&StagedFolder> {
        match &self.form {
            Form::Folder(folder) => Some(folder),
            _ => None,
        }
    }

    pub fn staging_dir(&self) -> Option<&Path> {
        self.folder().map(|folder| folder.staging.as_path())
    }

    /// Where `state` has part `number` of `count`, and what that will be called.
    fn kept_paths(&self, state: &State, number: usize, count: usize) -> [PathBuf; 2] {
        match &self.form {
            Form::Folder(folder) => folder.part_paths(number, count, self.encoding),
            Form::File(Claim { target, .. }) | Form::InPlace(_, target) => {
                [state.output_path(), target.clone()]
            }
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
        let writer = match &self.form {
            Form::InPlace(file, path) => Writer::new(context, Arc::clone(file), path),
            Form::File(claim) => Writer::new(context, Arc::clone(&claim.file), &claim.target),
            Form::Folder(folder) => {
                let [path, name] = folder.part_paths(number, count, self.encoding);
                Writer::new(
                    context,
                    File::create(path).doing("create", &name)?.into(),
                    &name,
                )
            }
        };
        let mut sink = encoded(context, self.encoding, writer);
        sink.push(header)?;
        Ok(Box::new(sink))
    }

    /// Removes what a failed attempt wrote of a part.
    fn discard_part(&self, number: usize, count: usize) {
        if let Some(folder) = self.folder() {
            // If it stays, the next attempt overwrites it or the folder is never published.
            let _ = fs::remove_file(&folder.part_paths(number, count, self.encoding)[0]);
        }
    }

    /// Gives the finished output its name.
    pub fn publish(self) -> Result<()> {
        match self.form {
            Form::InPlace(..) => {}
            Form::Folder(folder) => folder.publish()?,
            Form::File(claim) => {
                let kept = self.state.as_ref().map(|state| state.output_path());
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
        check_not_input(&metadata, inputs)?;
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
        let path = path.display();
        return Err(Error::Invalid(format!(
            "{path} is a folder; write {path}/ for a folder of parts"
        )));
    }
    if !old.is_file() {
        let device = File::options().write(true).open(path).doing("open", path)?;
        return Ok(Form::InPlace(device.into(), path.to_owned()));
    }
    check_not_input(&old, inputs)?;
    if !may_replace {
        return Err(Error::OutputExists(path.to_owned()));
    }
    let claim = Claim::new(&path.canonicalize().doing("replace", path)?, 0o600)?;
    crate::attributes::copy_access(path, &old, &claim.file).doing("replace", path)?;
    Ok(Form::File(claim))
}

fn check_not_input<'a>(
    output: &Metadata,
    mut inputs: impl Iterator<Item = &'a Input>,
) -> Result<()> {
    match inputs.find(|input| input.id == FileId::from(output)) {
        Some(input) => Err(Error::input(&input.path, "this input is also the output")),
        None => Ok(()),
    }
}

/// Refuses an output folder that holds an input, under whatever name.
fn check_apart<'a>(folder: &Path, mut inputs: impl Iterator<Item = &'a Input>) -> Result<()> {
    let entries = folder.read_dir().doing("replace", folder)?;
    let held = entries.filter_map(|entry| Some(FileId::from(&entry.ok()?.metadata().ok()?)));
    let held: std::collections::HashSet<_> = held.collect();
    match inputs.find(|input| held.contains(&input.id)) {
        Some(input) => Err(Error::input(
            &input.path,
            "this input is inside the output folder",
        )),
        None => Ok(()),
    }
}

//! One source into one file of its own.

mod result;

use std::collections::HashSet;
use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use pipemill_codecs::Codec;

use super::compare::{Likeness, compare};
use super::mirror::Mirror;
use super::original::{CHANGED, Original};
use super::removal::Removal;
use super::{FileOutcome, PerFileTarget, Run, is_verbatim, names};
use crate::context::lock;
use crate::error::{Error, Result};
use crate::input::{Content, Input, Stored};
use crate::output::claim::Claim;
use crate::read::OpenFile;
use crate::spread::Pieces;
use crate::storage::{self, Entry, FileId, Kind, is_remote};

pub struct Converter<'a> {
    run: &'a Run<'a>,
    targets: Vec<Result<PathBuf, &'static str>>,
    /// The inputs whose target an earlier one has.
    latecomers: HashSet<usize>,
    /// This job's sources and results, which it never replaces, under whatever name.
    protected: Mutex<HashSet<FileId>>,
    mirror: Mirror,
}

/// The file in hand.
struct Conversion<'a> {
    index: usize,
    original: &'a Original,
    /// What the source is decoded from.
    codec: Option<Codec>,
    target: &'a Path,
}

/// A file that is known to hold a source's content.
struct Product {
    file: OpenFile,
    claim: Option<Claim>,
    is_new: bool,
}

impl<'a> Converter<'a> {
    pub fn new(run: &'a Run<'a>) -> Self {
        let codec = run.job.output.encoding.map(|encoding| encoding.codec);
        let inputs = run.job.inputs.iter();
        let targets: Vec<_> = inputs
            .map(|it| names::target(it, codec, run.options))
            .collect();
        let (mut taken, mut latecomers, mut protected) =
            <(HashSet<_>, HashSet<_>, HashSet<_>)>::default();
        for (index, target) in targets.iter().enumerate() {
            if let Ok(target) = target {
                protected.insert(run.job.inputs[index].id);
                latecomers.extend((!taken.insert(target)).then_some(index));
            }
        }
        Self {
            run,
            targets,
            latecomers,
            protected: protected.into(),
            mirror: Mirror::new(run.options.removes_sources),
        }
    }

    /// Returns the removal that is still to be done, or else how the file has ended.
    pub fn convert(&self, index: usize) -> Result<Removal, FileOutcome> {
        let input = &self.run.job.inputs[index];
        let target = self.targets[index]
            .as_ref()
            .map_err(|why| FileOutcome::Skipped(why))?;
        if self.latecomers.contains(&index) {
            let cause = format!("{} is the result for another input", target.display());
            return Err(Error::input(&input.path, cause).into());
        }
        let original = Original::open(input).map_err(|error| match input.has_left_its_name() {
            true => FileOutcome::InUse("was moved or replaced after it was listed"),
            false => error.into(),
        })?;
        match self.convert_open(index, &original, target) {
            Ok(Product {
                file,
                claim,
                is_new,
            }) => Ok(Removal {
                index,
                original,
                result: file,
                claim,
                is_new,
            }),
            Err(FileOutcome::Failed(error))
                if self.run.options.removes_sources
                    && !storage::is_unreachable(&error)
                    && !original.is_unchanged_at(&input.path)? =>
            {
                Err(FileOutcome::InUse(CHANGED))
            }
            Err(outcome) => Err(outcome),
        }
    }

    fn convert_open(
        &self,
        index: usize,
        original: &Original,
        target: &Path,
    ) -> Result<Product, FileOutcome> {
        let input = &self.run.job.inputs[index];
        let mut stored = input.stored_in(self.run.context, original.file.clone())?;
        // What other processes have encoded was looked at before they got it.
        let is_encoded = Pieces::of(self.run.context, &original.entry).is_some();
        if !is_encoded
            && is_verbatim(input)
            && input.found_as.is_some()
            && stored.has_signature()?
        {
            return Err(FileOutcome::Skipped(names::COMPRESSED));
        }
        if self.run.options.removes_sources {
            check_removable(input, original)?;
        }
        let conversion = Conversion {
            index,
            original,
            codec: stored.codec,
            target,
        };
        self.produce(&conversion, stored)
    }

    fn produce(&self, conversion: &Conversion<'_>, stored: Stored) -> Result<Product, FileOutcome> {
        let (options, target) = (self.run.options, conversion.target);
        let existing = match is_remote(target) {
            true => storage::status(target)?,
            false => target
                .symlink_metadata()
                .ok()
                .map(|own| Entry::of_local(target.to_owned(), own)),
        };
        let is_new = existing.is_none();
        let equal = existing.map(|it| self.judge_existing(conversion, it));
        let equal = equal.transpose()?.flatten();
        if options.is_dry_run {
            return Err(FileOutcome::Planned(Some(target.to_path_buf())));
        }
        if let Some(file) = equal {
            return Ok(Product {
                file,
                claim: None,
                is_new,
            });
        }
        if let PerFileTarget::Under(_) = options.target {
            self.mirror
                .prepare(&self.run.job.inputs[conversion.index], target)?;
        }
        match is_remote(target) {
            true => self.upload(conversion, stored, is_new),
            false => self.write(conversion, stored, is_new),
        }
    }

    /// How the content of `result` relates to the source's.
    fn likeness(&self, conversion: &Conversion<'_>, result: &OpenFile) -> Result<Likeness> {
        let context = self.run.context;
        let open = |file: &OpenFile, codec| {
            let stored = file.range(0..u64::MAX).into_source(context).uncounted();
            Content::new(context, file.path(), codec, false, stored)
        };
        let mut result = open(result, self.run.job.output.encoding.map(|it| it.codec));
        let mut source = open(&conversion.original.file, conversion.codec);
        let likeness = compare(&mut result, &mut source)?;
        let is_flawed = result.flaw().is_some() || source.flaw().is_some();
        Ok(if is_flawed {
            Likeness::Different
        } else {
            likeness
        })
    }

    /// Returns the file under the target's name if it can serve as the result, nothing if it may
    /// be replaced, and otherwise an error.
    fn judge_existing(
        &self,
        conversion: &Conversion<'_>,
        existing: Entry,
    ) -> Result<Option<OpenFile>> {
        let (output, target) = (&self.run.job.output, conversion.target);
        let refuse = |why: &str| {
            let cause = format!("{} already exists, and {why}", target.display());
            Err(Error::input(conversion.original.path(), cause))
        };
        if lock(&self.protected).contains(&existing.id) {
            return refuse("is another of this job's files");
        }
        if self.run.options.removes_sources {
            let likeness = match existing.kind == Kind::File {
                true if existing.size_bytes == 0 && output.encoding.is_some() => Likeness::Start,
                true => {
                    let file = Input::of(existing).open_file()?;
                    // The job that wrote it holds its lock for as long as it may yet take it back.
                    if let Some(Err(TryLockError::WouldBlock)) =
                        file.local().map(File::try_lock_shared)
                    {
                        return refuse("another job is still working on it");
                    }
                    match self.likeness(conversion, &file) {
                        Ok(Likeness::Equal) => return Ok(Some(file)),
                        Err(Error::Damaged { .. }) => Likeness::Different,
                        likeness => likeness?,
                    }
                }
                false => Likeness::Different,
            };
            if likeness == Likeness::Different && output.encoding.is_some() {
                return refuse("may be the only copy of something else; move it away first");
            }
        }
        match output.may_replace {
            true => Ok(None),
            false => Err(Error::OutputExists(target.to_owned())),
        }
    }
}

/// Spares the work on a file that could not be removed in the end.
fn check_removable(input: &Input, original: &Original) -> Result<(), FileOutcome> {
    original.check_quiet(&input.path)?;
    if input.size_bytes() != Some(original.entry.size_bytes) {
        return Err(FileOutcome::InUse(CHANGED));
    }
    if input.is_shared {
        return Err(Error::input(&input.path, "has other hard links; -f removes this one").into());
    }
    Ok(())
}

//! One source into one file of its own.

use std::collections::HashSet;
use std::fs::{Metadata, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use pipemill_codecs::{Codec, copy};

use super::compare::{Likeness, compare};
use super::mirror::Mirror;
use super::original::{CHANGED, Original};
use super::removal::Removal;
use super::{FileOutcome, PerFileTarget, Run, is_verbatim, names};
use crate::attributes::{copy_access, copy_times};
use crate::context::lock;
use crate::error::{Doing, Error, Result};
use crate::input::{Content, Decoding, FileId, Input, Stored};
use crate::output::claim::Claim;
use crate::output::writer::{Writer, encoded};
use crate::read::OpenFile;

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
            Ok((result, claim)) => Ok(Removal {
                index,
                original,
                result,
                claim,
            }),
            Err(FileOutcome::Failed(_))
                if self.run.options.removes_sources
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
    ) -> Result<(OpenFile, Option<(Claim, bool)>), FileOutcome> {
        let input = &self.run.job.inputs[index];
        let mut stored = input.stored_in(self.run.context, original.file.clone())?;
        if is_verbatim(input) && input.found_as.is_some() && stored.has_signature()? {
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

    /// Returns a file that is known to hold the source's content, and its claim if it is new.
    fn produce(
        &self,
        conversion: &Conversion<'_>,
        stored: Stored,
    ) -> Result<(OpenFile, Option<(Claim, bool)>), FileOutcome> {
        let Run {
            context,
            job,
            options,
            ..
        } = self.run;
        let Conversion {
            original, target, ..
        } = conversion;
        let existing = target.symlink_metadata().ok();
        let equal = existing
            .as_ref()
            .map(|it| self.judge_existing(conversion, it));
        let equal = equal.transpose()?.flatten();
        if options.is_dry_run {
            return Err(FileOutcome::Planned(Some(target.to_path_buf())));
        }
        if let Some(equal) = equal {
            return Ok((equal, None));
        }
        if let PerFileTarget::Under(_) = options.target {
            self.mirror.prepare(&job.inputs[conversion.index], target)?;
        }

        let claim = Claim::new(target, 0o600)?;
        let mut content = self
            .run
            .content(original.path(), conversion.codec, stored.source);
        let writer = Writer::new(context, Arc::clone(&claim.file), target);
        let mut output = encoded(context, job.output.encoding, writer);
        copy(&mut content, &mut output)
            .and_then(|_| output.finish())
            .map_err(Error::from)?;
        let written = claim.file.metadata().doing("write", target)?;
        lock(&self.protected).insert(FileId::from(&written));

        let is_removing = options.removes_sources && content.flaw().is_none();
        let result = is_removing
            .then(|| self.verify(conversion, &claim, written.len()))
            .transpose()?;
        copy_access(original.path(), &original.metadata, &claim.file)
            .and_then(|()| copy_times(&original.metadata, &claim.file))
            .doing("write", target)?;
        if let Some(result) = result {
            return Ok((result, Some((claim, existing.is_some()))));
        }
        // The old result goes only once the new one would survive a crash.
        if existing.is_some() {
            claim.file.sync_all().doing("sync", target)?;
        }
        claim.publish(existing.is_some())?;
        Err(FileOutcome::Done {
            result: Some((target.to_path_buf(), written.len())),
            flaw: content.flaw(),
        })
    }

    /// Reads the new file back, while the disk is already taking it.
    fn verify(
        &self,
        conversion: &Conversion<'_>,
        claim: &Claim,
        size_bytes: u64,
    ) -> Result<OpenFile> {
        claim.start_writing_out();
        let file = claim.file.try_clone().doing("read", &claim.target)?;
        let result = OpenFile::new(file, &claim.target, size_bytes);
        match self.likeness(conversion, &result)? {
            Likeness::Equal => Ok(result),
            _ => Err(Error::input(
                conversion.original.path(),
                "is kept: what was written for it did not read back the same",
            )),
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
        existing: &Metadata,
    ) -> Result<Option<OpenFile>> {
        let (output, target) = (&self.run.job.output, conversion.target);
        let refuse = |why: &str| {
            let cause = format!("{} already exists, and {why}", target.display());
            Err(Error::input(conversion.original.path(), cause))
        };
        if lock(&self.protected).contains(&existing.into()) {
            return refuse("is another of this job's files");
        }
        if self.run.options.removes_sources {
            let likeness = match existing.is_file() {
                true if existing.len() == 0 && output.encoding.is_some() => Likeness::Start,
                true => {
                    let input =
                        Input::listed(target.to_owned(), existing).with_decoding(Decoding::Plain);
                    let file = input.open_file()?;
                    // The job that wrote it holds its lock for as long as it may yet take it back.
                    if let Err(TryLockError::WouldBlock) = file.file().try_lock_shared() {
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
    if input.size_bytes() != Some(original.metadata.len()) {
        return Err(FileOutcome::InUse(CHANGED));
    }
    if input.is_shared {
        return Err(Error::input(&input.path, "has other hard links; -f removes this one").into());
    }
    Ok(())
}

//! Writing one result, and reading it back if its source is to be removed.

use std::sync::Arc;

use pipemill_codecs::{Sink, copy};

use super::{Conversion, Converter, FileOutcome, Likeness, Product};
use crate::attributes::{copy_access, copy_times};
use crate::context::lock;
use crate::error::{Doing, Error, Result};
use crate::input::{Flaw, Input, Stored};
use crate::output::claim::Claim;
use crate::output::writer::{Counted, Writer, encoded};
use crate::read::OpenFile;
use crate::spread::Pieces;
use crate::storage::{self, FileId, Upload};
use crate::trace::Serial;

impl Converter<'_> {
    /// Puts the converted bytes in `sink`, and returns what decoding passed over.
    fn fill(
        &self,
        conversion: &Conversion<'_>,
        stored: Stored,
        mut sink: impl Sink,
    ) -> Result<Option<Flaw>> {
        if let Some(pieces) = Pieces::of(self.run.context, &conversion.original.entry) {
            return Pieces::join(self.run.context, pieces, &mut sink).map(|()| None);
        }
        let mut content =
            self.run
                .content(conversion.original.path(), conversion.codec, stored.source);
        let (context, encoding) = (self.run.context, self.run.job.output.encoding);
        let output = encoded(context, encoding, sink);
        let mut output = context.control.counters.strand(Serial::Output, output);
        copy(&mut content, &mut output)?;
        output.finish()?;
        Ok(content.flaw())
    }

    /// A local result is read back before it has its name, while the disk is already taking it.
    pub(super) fn write(
        &self,
        conversion: &Conversion<'_>,
        stored: Stored,
        is_new: bool,
    ) -> Result<Product, FileOutcome> {
        let (source, target) = (&conversion.original.entry, conversion.target);
        let claim = Claim::for_copy_of(target, Some(source))?;
        let writer = Writer::counted(self.run.context, Arc::clone(&claim.file), target);
        let flaw = self.fill(conversion, stored, writer)?;
        let written = claim.file.metadata().doing("write", target)?;
        lock(&self.protected).insert(FileId::from(&written));

        let verify = || {
            claim.start_writing_out();
            let file = claim.file.try_clone().doing("read", target)?;
            self.verified(conversion, OpenFile::new(file, target, written.len()))
        };
        let is_removing = self.run.options.removes_sources && flaw.is_none();
        let file = is_removing.then(verify).transpose()?;
        copy_access(source, &claim.file)
            .and_then(|()| copy_times(source, &claim.file))
            .doing("write", target)?;
        if let Some(file) = file {
            return Ok(Product {
                file,
                claim: Some(claim),
                is_new,
            });
        }
        // The old result goes only once the new one would survive a crash.
        if !is_new {
            claim.file.sync_all().doing("sync", target)?;
        }
        claim.publish(!is_new)?;
        let result = Some((target.to_path_buf(), written.len()));
        Err(FileOutcome::Done { result, flaw })
    }

    /// A remote result can be read back only once it has its name.
    pub(super) fn upload(
        &self,
        conversion: &Conversion<'_>,
        stored: Stored,
        is_new: bool,
    ) -> Result<Product, FileOutcome> {
        let (context, original, target) =
            (self.run.context, conversion.original, conversion.target);
        let mut upload = Upload::new(target, Some(&original.entry), &context.traffic)?;
        upload.is_synced = self.run.options.removes_sources || !is_new;
        let flaw = self.fill(conversion, stored, Counted::new(context, &mut upload))?;
        upload.take_times(&original.entry)?;
        let is_removing = self.run.options.removes_sources && flaw.is_none();
        if is_removing {
            original.check_quiet(original.path())?;
        }
        upload.publish(!is_new)?;
        let written = storage::existing(target)?;
        lock(&self.protected).insert(written.id);
        if !is_removing {
            let result = Some((target.to_path_buf(), written.size_bytes));
            return Err(FileOutcome::Done { result, flaw });
        }
        match self.verified(conversion, Input::of(written).open_file()?) {
            Ok(file) => Ok(Product {
                file,
                claim: None,
                is_new,
            }),
            Err(error @ (Error::Input { .. } | Error::Damaged { .. })) if original.is_whole() => {
                storage::remove(target, false)?;
                Err(error.into())
            }
            Err(error) => Err(error.into()),
        }
    }

    fn verified(&self, conversion: &Conversion<'_>, result: OpenFile) -> Result<OpenFile> {
        match self.likeness(conversion, &result)? {
            Likeness::Equal => Ok(result),
            _ => Err(Error::input(
                conversion.original.path(),
                "is kept: what was written for it did not read back the same",
            )),
        }
    }
}

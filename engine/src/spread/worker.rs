//! One attempt at a share or a partition.

use std::io::ErrorKind;
use std::path::Path;

use pipemill_codecs::{Bytes, Sink, Source, copy};

use super::Portion;
use super::share::{Outline, Share};
use crate::context::Context;
use crate::control::Control;
use crate::error::{Error, Result};
use crate::input::Input;
use crate::job::Job;
use crate::map::{Chunking, Plan};
use crate::output::{Destination, Folder, Target, part_name};
use crate::reduce::{Reduce, Shuffle};
use crate::sort::SortBudget;

/// One attempt. Its job is built as the coordinator's was, and its inputs and target are replaced.
pub struct Worker<'a> {
    /// The job.
    pub job: Job,
    /// What the coordinator said of it.
    pub outline: &'a Outline,
    /// Where the attempt may write. It does not exist yet.
    pub folder: &'a Path,
    /// How many attempts came before.
    pub attempt: u32,
    /// The caller's hold on it.
    pub control: &'a Control,
}

impl Worker<'_> {
    /// Maps `share`. If the job sorts, `send` gets the output in pieces, each with its partition.
    pub fn map(
        mut self,
        share: &Share,
        send: &mut dyn FnMut(usize, Bytes) -> Result<()>,
    ) -> Result<()> {
        if !matches!(self.job.map.chunking, Chunking::Splits(_)) {
            self.job.inputs = share.inputs()?;
        }
        let is_one_part = self.outline.has_part_per_share && self.job.reduce.is_none();
        let (context, destination) = self.begin(share, is_one_part)?;
        let job = &self.job;
        match &job.reduce {
            None => job.map_only(&context, &destination, None)?,
            Some(reduce) => {
                let plan = Plan::new(&context, job, None)?;
                let budget = SortBudget::new(&context.budget, reduce);
                let shuffle = Shuffle::new(&context, job, reduce, budget);
                shuffle.gather(|gather| plan.run(gather))?;
                shuffle.send(send)?;
            }
        }
        self.control.cancel.check()?;
        destination.publish()
    }

    /// Reduces `partition`, whose pieces `sent` gives.
    pub fn reduce(mut self, partition: usize, sent: &mut dyn Source) -> Result<()> {
        let reduce = Reduce {
            partition_count: 1,
            ..self.job.reduce.clone().unwrap_or_default()
        };
        let share = Share::new(partition, partition);
        let (context, destination) = self.begin(&share, self.outline.has_part_per_share)?;
        let shuffle = Shuffle::receive(&context, &self.job, &reduce, sent)?;
        let header = Plan::new(&context, &self.job, None)?.header();
        (self.job).reduce_into(&context, shuffle, &destination, header)?;
        self.control.cancel.check()?;
        destination.publish()
    }

    /// Encodes each input in `share` by itself, for a [`PerFile`](crate::PerFile) job.
    ///
    /// Where each has a file of its own, one that is damaged or no longer as listed fails nothing.
    /// The job's numbers for those are returned, and the coordinator finds out what became of them.
    pub fn encode(mut self, share: &Share) -> Result<Vec<usize>> {
        let has_files = (self.job.per_file.as_ref()).is_some_and(|it| it.target.is_files());
        let (context, destination) = self.begin(share, false)?;
        let (count, mut left) = (share.files.len(), Vec::new());
        for (index, file) in share.files.iter().enumerate() {
            let encode = |input: Input| {
                let mut part = destination.part(&context, (index, count), None, Bytes::new())?;
                let window = context.portion.window(index, count);
                let mut flaw = None;
                if window == (0..u64::MAX) {
                    let mut content = input.open(&context)?;
                    copy(&mut content, &mut part)?;
                    flaw = content.flaw();
                } else {
                    let mut lines = input.open_file()?.range(window).into_source(&context);
                    copy(&mut lines, &mut part)?;
                }
                part.finish()?;
                Ok(flaw.is_none())
            };
            let is_encoded = match file.input().and_then(encode) {
                Err(Error::Damaged { .. } | Error::Input { .. }) if has_files => false,
                Err(Error::Io { source, path, .. })
                    if has_files && source.kind() == ErrorKind::NotFound && path == file.path =>
                {
                    false
                }
                encoded => encoded?,
            };
            left.extend((has_files && !is_encoded).then_some(share.first_unit + index));
        }
        destination.publish().map(|()| left)
    }

    fn begin(&mut self, share: &Share, is_one_part: bool) -> Result<(Context, Destination)> {
        let (job, outline) = (&mut self.job, self.outline);
        let header = outline.header.as_ref();
        let listed = share.files.iter().chain(header.map(|(file, _)| file));
        let header =
            header.map(|(file, lines)| file.input().map(|it| (it.into(), lines.clone().into())));
        let portion = Portion {
            first_unit: share.first_unit,
            unit_count: Some(outline.part_count),
            attempt: self.attempt,
            is_preceded: share.number > 0,
            is_followed: share.is_followed,
            start: share.start,
            end: share.end,
            header: header.transpose()?,
            names: (listed.map(|it| (it.path.clone().into(), it.name.clone()))).collect(),
        };
        job.output.may_replace = false;
        job.output.target = match is_one_part {
            true => {
                let name = part_name(share.number, outline.part_count, job.output.encoding);
                Target::File(self.folder.join(name))
            }
            false => Target::Folder(Folder {
                path: self.folder.to_owned(),
                is_lazy: matches!(&job.output.target, Target::Folder(it) if it.is_lazy),
                marks_success: false,
            }),
        };
        job.retries = 0;
        let context = Context::of_portion(portion, &job.resources, job.budget()?, self.control)?;
        let destination = Destination::open(&context, &job.output, std::iter::empty(), None)?;
        if let Some(dir) = destination.staging_dir() {
            context.staging_dir.get_or_init(|| dir.to_owned());
        }
        Ok((context, destination))
    }
}

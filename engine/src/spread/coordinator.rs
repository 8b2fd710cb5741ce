//! The process that starts a spread job: it claims the output, divides the input, and publishes.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use pipemill_codecs::copy;

use super::divide::{self, ShareSizes};
use super::share::{Listed, Outline, Share};
use crate::archive::{FileOutcome, PerFile};
use crate::context::{Context, lock};
use crate::control::{Control, Observer};
use crate::error::{Doing, Error, Result};
use crate::input::{Decoding, Input};
use crate::job::Job;
use crate::map::{Chunking, Opener};
use crate::output::{Destination, Target};
use crate::storage;

/// A job whose output is claimed. Dropping it leaves nothing under the output's name.
pub struct Coordinator<'a> {
    pub(super) job: &'a Job,
    pub(super) context: Context,
    /// There is none where each input has a file of its own.
    pub(super) destination: Option<Destination>,
    /// The inputs that workers get.
    pub(super) inputs: Vec<Arc<Input>>,
    /// How many parts they write, once that is known.
    pub(super) part_count: usize,
}

impl<'a> Coordinator<'a> {
    /// Refuses a job that is invalid, or whose output cannot be joined from pieces.
    pub fn check(job: &Job) -> Result<()> {
        job.validate()?;
        job.budget()?;
        let has_one_writer = (job.reduce.as_ref()).is_some_and(|it| it.partition_count == 1);
        if is_single_stream(job) && !has_files(job) && !is_folder(job) && !has_one_writer {
            return Err(Error::Invalid(
                "one stream cannot be joined from the work of many tasks; write a folder of parts"
                    .into(),
            ));
        }
        Ok(())
    }

    /// Checks the job, and claims its output.
    pub fn new(job: &'a Job, control: &Control) -> Result<Self> {
        Self::check(job)?;
        let context = Context::new(&job.resources, job.budget()?, control, None)?;
        let inputs = job.inputs.iter().map(Arc::as_ref);
        let claim = || Destination::open(&context, &job.output, inputs, None);
        Ok(Self {
            job,
            destination: (!has_files(job)).then(claim).transpose()?,
            inputs: match job.per_file.as_ref().filter(|_| has_files(job)) {
                Some(per_file) => planned(job, per_file, control)?,
                None => job.inputs.clone(),
            },
            part_count: 0,
            context,
        })
    }

    /// Whether workers have nothing to do.
    pub fn is_idle(&self) -> bool {
        self.job.per_file.is_some() && self.inputs.is_empty()
    }

    /// Divides the input. What workers cannot read where it is, is first copied into `folder`: pipes,
    /// and local files unless the folder is local too. `names` holds what programs are to call
    /// inputs, where that is not their path.
    pub fn divide(
        &mut self,
        sizes: ShareSizes,
        folder: &Path,
        names: &HashMap<PathBuf, OsString>,
    ) -> Result<(Outline, Vec<Share>)> {
        // Workers do the warning and the counting.
        let context = &self.apart()?;
        let (mut job, mut moved, mut own_names) =
            (self.job.clone(), HashMap::new(), HashMap::new());
        job.inputs.clear();
        for (index, input) in self.inputs.iter().enumerate() {
            let reachable = Arc::new(reachable(context, input, (folder, index))?);
            let name = names.get(&input.path).cloned();
            let name = name.or_else(|| (!input.is_stdin()).then(|| input.path.clone().into()));
            own_names.insert(Arc::as_ptr(&reachable), name);
            moved.insert(Arc::as_ptr(input), Arc::clone(&reachable));
            job.inputs.push(reachable);
        }
        let listed = |input: &Input| Listed::new(input, own_names[&(input as *const _)].clone());

        let has_part_per_input = matches!(
            job.map.chunking,
            Chunking::Auto | Chunking::Bytes(_) | Chunking::WholeFiles
        );
        let (shares, unit_count) = if let Chunking::Splits(splits) = &mut job.map.chunking {
            for span in splits.iter_mut().flatten() {
                span.input = Arc::clone(&moved[&Arc::as_ptr(&span.input)]);
            }
            (divide::of_splits(splits, sizes, listed), Some(splits.len()))
        } else {
            let may_cut = !matches!(job.map.chunking, Chunking::WholeFiles)
                && (job.reduce.is_some() || !is_single_stream(&job) || !has_part_per_input);
            let shares = divide::of_inputs((context, &job), sizes, may_cut, listed)?;
            let input_count = Some(job.inputs.len()).filter(|count| *count > 0);
            (shares, input_count.filter(|_| has_part_per_input))
        };
        let header = Opener::new(context, &job).first_header()?;
        let has_parts = is_folder(&job) || job.per_file.is_some();
        let part_count = match &job.reduce {
            Some(reduce) => Some(reduce.partition_count),
            None => unit_count.filter(|_| has_parts),
        };
        self.part_count = part_count.unwrap_or(shares.len());
        let outline = Outline {
            share_count: shares.len(),
            split_count: shares.iter().map(|share| share.splits.len()).sum(),
            part_count: self.part_count,
            has_part_per_share: !has_parts || part_count.is_none(),
            header: header.map(|(input, lines)| (listed(&input), lines.into())),
        };
        Ok((outline, shares))
    }

    /// A context whose warnings and counters go nowhere.
    fn apart(&self) -> Result<Context> {
        let control = Control {
            cancel: self.context.control.cancel.clone(),
            ..Control::default()
        };
        Context::new(&self.job.resources, self.context.budget, &control, None)
    }
}

fn is_single_stream(job: &Job) -> bool {
    job.output.encoding.is_some_and(|it| it.single_stream)
}

fn is_folder(job: &Job) -> bool {
    matches!(job.output.target, Target::Folder(_))
}

fn has_files(job: &Job) -> bool {
    job.per_file.as_ref().is_some_and(|it| it.target.is_files())
}

/// `input`, or a copy of it, under a path that leads to it from everywhere.
fn reachable(context: &Context, input: &Input, (folder, index): (&Path, usize)) -> Result<Input> {
    let is_file = input.size_bytes().is_some() && !input.is_stdin();
    if storage::is_remote(&input.path) {
        return Ok(input.clone());
    } else if is_file && !storage::is_remote(folder) {
        let mut input = input.clone();
        input.path = std::path::absolute(&input.path).doing("find", &input.path)?;
        return Ok(input);
    }
    // The suffix may name a codec, and the rest tells a reader of messages which file this is.
    let name = input.path.file_name().unwrap_or_default().to_string_lossy();
    let name = name.replace(|it: char| !it.is_ascii_alphanumeric() && it != '.', "_");
    let path = folder.join(format!(
        "{index}-{}",
        &name[name.len().saturating_sub(100)..]
    ));
    let mut upload = storage::create(&path, &context.control.cancel)?;
    let stored = input.clone().with_decoding(Decoding::Plain);
    copy(&mut stored.open(context)?, &mut upload)?;
    upload.publish(false)?;
    Ok(Input::at(path)?.with_decoding(input.decoding))
}

/// The inputs that a dry run says would get a file.
fn planned(job: &Job, per_file: &PerFile, control: &Control) -> Result<Vec<Arc<Input>>> {
    #[derive(Default)]
    struct Planned(Mutex<HashSet<PathBuf>>);

    impl Observer for Planned {
        fn file_ended(&self, input: &Input, outcome: FileOutcome) {
            if let FileOutcome::Planned(_) = outcome {
                lock(&self.0).insert(input.path.clone());
            }
        }
    }

    let (mut job, planned) = (job.clone(), Arc::new(Planned::default()));
    job.per_file = Some(PerFile {
        is_dry_run: true,
        ..per_file.clone()
    });
    let control = Control {
        cancel: control.cancel.clone(),
        ..Control::new(planned.clone())
    };
    match job.run(&control) {
        Ok(()) | Err(Error::FilesFailed(_)) => {}
        Err(error) => return Err(error),
    }
    job.inputs.retain(|it| lock(&planned.0).remove(&it.path));
    Ok(job.inputs)
}

//! The description of a job, which every front end builds, and the way it is run.

use std::path::Path;
use std::sync::Arc;

use pipemill_codecs::{Bytes, Codec};

use crate::archive::{self, PerFile, PerFileTarget};
use crate::context::Context;
use crate::control::Control;
use crate::error::{Error, Result};
use crate::input::Input;
use crate::map::{BadLines, Chunking, Map, Plan, SetAside};
use crate::output::{Deliveries, Destination, Ordered, Output};
use crate::reduce::{Reduce, Shuffle};
use crate::resources::{Budget, Resources};
use crate::resume::{Resume, State};
use crate::sort::SortBudget;
use crate::step::Step;
use crate::storage::{self, is_remote};

/// What to read, what to do with it, and where to put it.
#[derive(Clone)]
pub struct Job {
    /// What is read, in order.
    pub inputs: Vec<Arc<Input>>,
    /// What each chunk goes through.
    pub map: Map,
    /// How map output is sorted and reduced, if at all.
    pub reduce: Option<Reduce>,
    /// Where the result goes.
    pub output: Output,
    /// If set, each input is compressed, decompressed or tested by itself, with no map or reduce.
    pub per_file: Option<PerFile>,
    /// The byte that ends a record.
    pub terminator: u8,
    /// How many times a task whose program failed is tried again.
    pub retries: u32,
    /// What is done about a mapper that fails for good, besides failing.
    pub bad_lines: Option<BadLines>,
    /// If set, finished work is kept beside the output, and an earlier run's is taken over.
    pub resume: Option<Resume>,
    /// What the job may use.
    pub resources: Resources,
}

impl Job {
    /// A job that copies the lines of `inputs` to standard output.
    pub fn new(inputs: impl IntoIterator<Item = Input>) -> Self {
        Self {
            inputs: inputs.into_iter().map(Arc::new).collect(),
            map: Map::default(),
            reduce: None,
            output: Output::default(),
            per_file: None,
            terminator: b'\n',
            retries: 0,
            bad_lines: None,
            resume: None,
            resources: Resources::default(),
        }
    }

    /// Runs the job to its end. On failure no child is left, and no file under the output's name.
    pub fn run(&self, control: &Control) -> Result<()> {
        self.validate()?;
        let budget = self.budget()?;
        let state = self.resume.as_ref().zip(self.output.target.path());
        let state = state.map(|(resume, path)| State::open(self, resume, path, budget.cut_rule()));
        let state = state.transpose()?.map(Arc::new);
        let context = Context::new(&self.resources, budget, control, state.clone());
        let result = context.and_then(|context| self.run_in(&context));
        if let Some(state) = state.filter(|state| state.is_empty()) {
            // If it stays, the next run takes it for empty.
            let _ = state.remove();
        }
        result
    }

    pub(crate) fn budget(&self) -> Result<Budget> {
        let encode_bytes = self
            .output
            .encoding
            .map_or(0, |encoding| encoding.lane_bytes());
        let budget = Budget::new(
            &self.resources,
            encode_bytes,
            self.decode_lane_bytes(),
            self.is_remote(),
        )?;
        Ok(if self.reduce.is_some() {
            budget.sorting()
        } else {
            budget
        })
    }

    fn run_in(&self, context: &Context) -> Result<()> {
        if let Some(per_file) = &self.per_file {
            return archive::run(context, self, per_file);
        }
        if let Some(BadLines::FindIn(window)) = &self.bad_lines {
            // Programs may expect a folder to write side files in.
            let scratch = context.scratch_dir()?;
            context
                .staging_dir
                .get_or_init(|| scratch.path().to_owned());
            return Plan::new(context, self, None)?.search(window.clone());
        }
        let state = context.state.as_ref();
        let exists = |path: &Path| storage::existing(path).is_ok();
        let has_output = || self.output.target.path().is_some_and(exists);
        if let Some(state) = state.filter(|state| state.is_published() && has_output()) {
            return state.remove();
        }
        let destination = Destination::open(
            context,
            &self.output,
            self.inputs.iter().map(Arc::as_ref),
            state,
        )?;
        if let Some(dir) = destination.staging_dir() {
            context.staging_dir.get_or_init(|| dir.to_owned());
        }
        let set_aside = SetAside::open(context, self)?;

        match &self.reduce {
            None => self.map_only(context, &destination, set_aside.as_ref())?,
            Some(reduce) => {
                let plan = Plan::new(context, self, set_aside.as_ref())?;
                let budget = SortBudget::new(&context.budget, reduce);
                self.map_and_reduce(context, &plan, (reduce, budget), &destination)?;
            }
        }
        context.control.cancel.check()?;
        state.map_or(Ok(()), |state| state.note_finished())?;
        set_aside.map_or(Ok(()), SetAside::publish)?;
        destination.publish()
    }

    pub(crate) fn map_only(
        &self,
        context: &Context,
        destination: &Destination,
        set_aside: Option<&SetAside>,
    ) -> Result<()> {
        let plan = Plan::new(context, self, set_aside)?;
        let deliveries = deliveries(
            self.map.step.as_ref(),
            self.retries > 0 || set_aside.is_some(),
        );
        plan.run(&Ordered::new(
            context,
            destination,
            plan.unit_count(),
            deliveries,
            plan.header(),
        )?)
    }

    pub(crate) fn map_and_reduce(
        &self,
        context: &Context,
        plan: &Plan<'_>,
        (reduce, budget): (&Reduce, SortBudget),
        destination: &Destination,
    ) -> Result<()> {
        let shuffle = Shuffle::new(context, self, reduce, budget);
        shuffle.gather(|gather| plan.run(gather))?;
        self.reduce_into(context, shuffle, destination, plan.header())
    }

    pub(crate) fn reduce_into(
        &self,
        context: &Context,
        shuffle: Shuffle<'_>,
        destination: &Destination,
        header: Bytes,
    ) -> Result<()> {
        let reduce = shuffle.reduce;
        let deliveries = deliveries(reduce.step.as_ref(), self.retries > 0);
        let ordered = Ordered::new(
            context,
            destination,
            reduce.partition_count,
            deliveries,
            header,
        )?;
        shuffle.reduce(&ordered, self.retries)
    }

    pub(crate) fn validate(&self) -> Result<()> {
        self.resources.validate()?;
        self.written_paths().try_for_each(storage::check_name)?;
        self.reduce.as_ref().map_or(Ok(()), Reduce::validate)?;
        let is_unordered = matches!(self.map.chunking, Chunking::Unordered);
        let bad_level = self
            .output
            .encoding
            .filter(|it| !it.codec.levels().contains(&it.level));
        let problem = if let Some(encoding) = bad_level {
            let (name, levels) = (encoding.codec.name(), encoding.codec.levels());
            format!("{name} has levels {} to {}", levels.start(), levels.end())
        } else if matches!(
            self.map.chunking,
            Chunking::Bytes(0) | Chunking::Packed(Some(0))
        ) {
            "a chunk must be at least one byte".into()
        } else if is_unordered
            && (self.map.header_lines > 0
                || self.retries > 0
                || self.bad_lines.is_some()
                || self.resume.is_some())
        {
            "an unordered job has no header, and cannot be retried, searched or resumed".into()
        } else if self.resume.is_some()
            && (self.output.target.path().is_none() || self.per_file.is_some())
        {
            "only a job that writes one file or folder can be resumed".into()
        } else if let Some(pipe) = self
            .resume
            .as_ref()
            .and(self.inputs.iter().find(|it| it.size_bytes().is_none()))
        {
            format!(
                "{} cannot be read twice, so the job cannot be resumed",
                pipe.path.display()
            )
        } else if self.per_file.is_some() && (self.reduce.is_some() || !self.map.step.is_identity())
        {
            "a job that treats each file by itself has no mapper or reducer".into()
        } else if self
            .per_file
            .as_ref()
            .is_some_and(|it| it.removes_sources && !it.target.is_files())
        {
            "a source is removed only if its result is a file of its own".into()
        } else if self.map.normalises_line_ends && self.terminator != b'\n' {
            "line ends cannot be converted in records that do not end in LF".into()
        } else {
            return Ok(());
        };
        Err(Error::Invalid(problem))
    }

    /// The files and folders that it is told to write.
    fn written_paths(&self) -> impl Iterator<Item = &Path> {
        let mirror = match self.per_file.as_ref().map(|it| &it.target) {
            Some(PerFileTarget::Under(folder)) => Some(folder.as_path()),
            _ => None,
        };
        let set_aside = match &self.bad_lines {
            Some(BadLines::Skip { path, .. }) => Some(path.as_path()),
            _ => None,
        };
        [self.output.target.path(), mirror, set_aside]
            .into_iter()
            .flatten()
    }

    /// Whether anything is read from or written to HDFS or S3.
    fn is_remote(&self) -> bool {
        let inputs = self.inputs.iter().map(|input| input.path.as_path());
        inputs.chain(self.written_paths()).any(is_remote)
    }

    /// What a lane needs to decode the inputs, as far as their names tell.
    fn decode_lane_bytes(&self) -> u64 {
        let expected = |it: &Arc<Input>| {
            it.decoding
                .expected_codec(&it.path, it.size_bytes().is_none())
        };
        let reads_back = self.per_file.as_ref().is_some_and(|it| it.removes_sources);
        let read_back = self
            .output
            .encoding
            .filter(|_| reads_back)
            .map(|it| it.codec);
        let codecs = self.inputs.iter().filter_map(expected).chain(read_back);
        codecs.map(Codec::decode_lane_bytes).max().unwrap_or(0)
    }
}

fn deliveries(step: &dyn Step, is_repeatable: bool) -> Deliveries {
    match (step.is_identity(), is_repeatable) {
        (true, _) => Deliveries::Copies,
        (false, true) => Deliveries::Repeatable,
        (false, false) => Deliveries::Final,
    }
}

//! The description of a job, which every front end builds, and the way it is run.

use std::sync::Arc;

use pipemill_codecs::Codec;

use crate::archive::{self, PerFile};
use crate::context::Context;
use crate::control::Control;
use crate::error::{Error, Result};
use crate::input::Input;
use crate::map::{Chunking, Map, Plan};
use crate::output::{Destination, Ordered, Output};
use crate::reduce::{Reduce, Shuffle};
use crate::resources::{Budget, Resources};
use crate::sort::SortBudget;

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
            resources: Resources::default(),
        }
    }

    /// Runs the job to its end. On failure no child is left, and no file under the output's name.
    pub fn run(&self, control: &Control) -> Result<()> {
        self.validate()?;
        let encode_bytes = self
            .output
            .encoding
            .map_or(0, |encoding| encoding.lane_bytes());
        let budget = Budget::new(&self.resources, encode_bytes, self.decode_lane_bytes())?;
        let budget = if self.reduce.is_some() {
            budget.sorting()
        } else {
            budget
        };
        let context = &Context::new(&self.resources, budget, control)?;
        if let Some(per_file) = &self.per_file {
            return archive::run(context, self, per_file);
        }
        let destination = Destination::open(&self.output, self.inputs.iter().map(Arc::as_ref))?;
        if let Some(dir) = destination.staging_dir() {
            context.staging_dir.get_or_init(|| dir.to_owned());
        }

        match &self.reduce {
            None => self.map_only(context, &destination)?,
            Some(reduce) => {
                let budget = SortBudget::new(&budget, reduce);
                self.map_and_reduce(context, reduce, budget, &destination)?;
            }
        }
        control.cancel.check()?;
        destination.publish()
    }

    fn map_only(&self, context: &Context, destination: &Destination) -> Result<()> {
        // A plain copy gains nothing from chunks: reading and coding are parallel as they are.
        let is_copy = self.map.step.is_identity();
        let plan = Plan::new(context, self, is_copy)?;
        let retries = if is_copy { 0 } else { self.retries };
        let ordered = Ordered::new(
            context,
            destination,
            plan.unit_count(),
            retries,
            plan.header(),
        );
        plan.run(&ordered.patient(is_copy))
    }

    pub(crate) fn map_and_reduce(
        &self,
        context: &Context,
        reduce: &Reduce,
        budget: SortBudget,
        destination: &Destination,
    ) -> Result<()> {
        let plan = Plan::new(context, self, false)?;
        let shuffle = Shuffle::new(context, self, reduce, budget);
        shuffle.gather(|gather| plan.run(gather))?;

        let is_copy = reduce.step.is_identity();
        let retries = if is_copy { 0 } else { self.retries };
        let ordered = Ordered::new(
            context,
            destination,
            reduce.partition_count,
            retries,
            plan.header(),
        );
        shuffle.reduce(&ordered.patient(is_copy), retries)
    }

    fn validate(&self) -> Result<()> {
        self.resources.validate()?;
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
        } else if is_unordered && (self.map.header_lines > 0 || self.retries > 0) {
            "an unordered job can have neither a header nor retries".into()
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

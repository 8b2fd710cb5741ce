//! Copies and joins whole files, within a store or between two.
//!
//! A large file is read ahead by its own reader. Small ones cost round trips more than bytes, so
//! many are under way at once, more than there are cores.

use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use pipemill_codecs::{Bytes, Codec, InOrder, Sink, Source, Workers};

use crate::context::Context;
use crate::control::Control;
use crate::error::{Error, Result};
use crate::hadoop::as_text;
use crate::input::{Decoding, Input, Peeked};
use crate::output::{Destination, Output, Target};
use crate::resources::{Budget, Resources};
use crate::storage::{self, Entry, Upload};

/// How many files are under way at once, if memory and descriptors allow.
const WIDTH_MAX: usize = 16;

/// What one file may hold in read-ahead and in parts that are being uploaded.
const FILE_MEMORY_BYTES: u64 = 48 << 20;

/// A file up to this size is opened before its turn to be joined.
const SMALL_BYTES: u64 = 4 << 20;

/// The readers and writers that a series of copies share.
pub struct Transfer {
    context: Context,
    width: usize,
}

/// One file to be copied.
#[derive(Clone, Debug)]
pub struct FileCopy {
    /// What is read, whatever decoding it names.
    pub input: Input,
    /// The copy's name, in a folder that exists.
    pub target: PathBuf,
    /// The file of that name, which is replaced once the copy is complete and no less private.
    /// Without one, the name must be free.
    pub replaced: Option<Entry>,
}

/// How files are joined.
#[derive(Clone, Debug, Default)]
pub struct Joining {
    /// Whether compressed files and SequenceFiles are decoded, as by `hadoop fs -text`.
    pub is_text: bool,
    /// What follows each file.
    pub separator: Bytes,
}

impl Transfer {
    /// With `width`, at most that many files are under way at once.
    pub fn new(resources: &Resources, width: Option<usize>, control: &Control) -> Result<Self> {
        resources.validate()?;
        let budget = Budget::new(resources, 0, Codec::Bzip2.decode_lane_bytes(), true)?;
        let by_memory = (budget.memory_bytes / FILE_MEMORY_BYTES) as usize;
        let affordable = by_memory.min(budget.descriptor_count / 4);
        Ok(Self {
            context: Context::new(resources, budget, control, None)?,
            width: width.unwrap_or(WIDTH_MAX).min(affordable).max(1),
        })
    }

    /// Makes each copy, which appears whole or not at all. `ended` hears of it, by its index and on
    /// any thread. A copy that fails does not stop the others, unless a store has gone away.
    pub fn copy(
        &self,
        copies: &[FileCopy],
        ended: impl Fn(usize, Result<()>) + Sync,
    ) -> Result<()> {
        let next_index = AtomicUsize::new(0);
        self.context.on_threads(self.width.min(copies.len()), |_| {
            loop {
                let index = next_index.fetch_add(1, Relaxed);
                let Some(copy) = copies.get(index) else {
                    return Ok(());
                };
                let result = self.copy_one(copy);
                self.context.control.cancel.check()?;
                match result {
                    Err(error) if is_final(&error) => return Err(error),
                    result => ended(index, result),
                }
            }
        })
    }

    fn copy_one(&self, copy: &FileCopy) -> Result<()> {
        let mut source = open(&self.context, &copy.input, false)?;
        let (replaced, may_replace) = (copy.replaced.as_ref(), copy.replaced.is_some());
        if storage::is_remote(&copy.target) {
            // A job's output would look its name up again, and list its folder for leftovers.
            let mut upload = Upload::new(&copy.target, replaced, &self.context.traffic)?;
            pipemill_codecs::copy(&mut source, &mut upload)?;
            self.context.control.cancel.check()?;
            return upload.publish(may_replace);
        }
        let output = Output {
            target: Target::File(copy.target.clone()),
            encoding: None,
            may_replace,
        };
        self.write(&output, std::slice::from_ref(&copy.input), |sink| {
            Ok(pipemill_codecs::copy(&mut source, sink).map(drop)?)
        })
    }

    /// Writes `inputs` to `output`, in order. `failed` is given the error of one that cannot be
    /// read to its end, and stops the work by returning it.
    pub fn join(
        &self,
        inputs: &[Input],
        joining: &Joining,
        output: &Output,
        mut failed: impl FnMut(Error) -> Result<()>,
    ) -> Result<()> {
        let mut ahead = InOrder::new(&Workers::new(self.width.div_ceil(2)));
        let mut waiting = inputs.iter().peekable();
        let is_small = |input: &&Input| input.size_bytes().is_some_and(|it| it <= SMALL_BYTES);
        let is_text = joining.is_text;
        self.write(output, inputs, |sink| {
            loop {
                while !ahead.is_full()
                    && let Some(input) = waiting.next_if(is_small)
                {
                    let (context, input) = (self.context.clone(), input.clone());
                    ahead.push(move |_| open(&context, &input, is_text));
                }
                let large = || Some(open(&self.context, waiting.next()?, is_text));
                let Some(source) = ahead.pop().or_else(large) else {
                    return Ok(());
                };
                match pour(source, sink)? {
                    Ok(()) => sink.push(joining.separator.clone())?,
                    Err(error) if is_final(&error) => return Err(error),
                    Err(error) => failed(error)?,
                }
            }
        })
    }

    fn write(
        &self,
        output: &Output,
        inputs: &[Input],
        fill: impl FnOnce(&mut dyn Sink) -> Result<()>,
    ) -> Result<()> {
        let destination = Destination::open(&self.context, output, inputs.iter(), None)?;
        let mut sink = destination.part(&self.context, (0, 1), None, Bytes::new())?;
        fill(&mut sink)?;
        sink.finish()?;
        drop(sink);
        self.context.control.cancel.check()?;
        destination.publish()
    }
}

/// Whether the next file would only fail in the same way, and perhaps as slowly.
fn is_final(error: &Error) -> bool {
    !error.is_failure() || storage::is_unreachable(error)
}

/// The stream of `input`, with its first piece already read.
fn open(context: &Context, input: &Input, is_text: bool) -> Result<impl Source + use<>> {
    let stored = input.clone().with_decoding(Decoding::Plain).open(context)?;
    let mut source = Peeked::new(match is_text {
        true => as_text(context, &input.path, stored)?,
        false => Box::new(stored),
    });
    source.extend()?;
    Ok(source)
}

/// The outer error is the sink's, and the inner one the source's.
fn pour(source: Result<impl Source>, sink: &mut dyn Sink) -> Result<Result<()>> {
    let mut source = match source {
        Ok(source) => source,
        Err(error) => return Ok(Err(error)),
    };
    loop {
        match source.pull() {
            Ok(Some(piece)) => sink.push(piece)?,
            Ok(None) => return Ok(Ok(())),
            Err(error) => return Ok(Err(error.into())),
        }
    }
}

//! The description of a streaming job.

use std::ffi::OsString;
use std::time::Duration;

use super::{Class, Classes, FieldSelection, Found, XmlMarkers};
use crate::{KeyOrder, Output, Partitioner, Resources, Span};

/// Names and values for a program's environment. Later ones win.
pub type Variables = Vec<(OsString, OsString)>;

/// A Hadoop Streaming job.
pub struct Streaming {
    /// The files that `splits` are cut from.
    pub inputs: Vec<Found>,
    /// What each mapper reads.
    pub splits: Vec<Vec<Span>>,
    /// How the input becomes records.
    pub input_format: InputFormat,
    /// Whether a mapper in text mode reads values alone.
    pub hides_input_key: bool,
    /// The mappers.
    pub map: Phase,
    /// All that follows them, unless the job is map-only.
    pub shuffle: Option<Shuffle>,
    /// How records become the output.
    pub output_format: OutputFormat,
    /// Where that goes. A SequenceFile applies the encoding inside itself.
    pub output: Output,
    /// How programs are run.
    pub programs: Programs,
    /// Whether to add separators and rewrite line ends wherever Hadoop does.
    pub is_exact: bool,
    /// What the job may use.
    pub resources: Resources,
}

impl Streaming {
    /// How many splits the whole job has.
    pub(super) fn split_count(&self) -> usize {
        match self.programs.site {
            Site::Task { split_count, .. } => split_count,
            _ => self.splits.len(),
        }
    }

    /// The attempts of whichever phase has more.
    pub(super) fn attempts_max(&self) -> u32 {
        let reduce = self
            .shuffle
            .as_ref()
            .map(|shuffle| shuffle.reduce.attempts_max);
        self.map.attempts_max.max(reduce.unwrap_or(1))
    }
}

/// How files become records.
#[derive(Clone, Debug)]
pub enum InputFormat {
    /// A line's offset, and the line.
    Text(LineRules),
    /// The same, with many small files to a mapper.
    CombineText(LineRules),
    /// The same, with this many lines to a mapper.
    NLine(LineRules, u64),
    /// What comes before and after this byte in a line.
    KeyValue(LineRules, u8),
    /// A SequenceFile if it starts as one, and otherwise text.
    Auto(LineRules),
    /// Stored keys and values.
    Sequence {
        /// Whether they are turned into text.
        as_text: bool,
    },
    /// An element with its markers, and no value.
    Xml(XmlMarkers),
    /// typedbytes pairs, which cannot be split.
    TypedBytes,
}

/// What a line of input is.
#[derive(Clone, Debug, Default)]
pub struct LineRules {
    /// What ends it in place of LF, CRLF and CR. Never empty.
    pub delimiter: Option<Vec<u8>>,
    /// The length, with its terminator, from which it is skipped.
    pub skipped_from_bytes: Option<usize>,
}

/// How records become a part.
#[derive(Clone, Debug)]
pub enum OutputFormat {
    /// Lines.
    Text {
        /// What parts key from value.
        separator: Vec<u8>,
    },
    /// A SequenceFile.
    Sequence(SequenceOutput),
    /// typedbytes pairs.
    TypedBytes,
    /// Nothing. The output folder may exist, and gets only side files and `_SUCCESS`.
    Null,
}

/// The settings of a SequenceFile.
#[derive(Clone, Debug)]
pub struct SequenceOutput {
    /// A record of other classes fails the job.
    pub classes: Classes,
    /// The name that the header gives the codec, if there is one.
    pub codec_class: &'static str,
    /// How much is compressed together, or `None` for each value on its own.
    pub block_bytes: Option<usize>,
}

/// The mappers or the reducers.
#[derive(Clone, Debug)]
pub struct Phase {
    /// What records go through.
    pub worker: Worker,
    /// How a program reads and prints them.
    pub pipes: Pipes,
    /// How often a task is tried, at least once.
    pub attempts_max: u32,
    /// The share of tasks that may fail for good without failing the job.
    pub failure_percent_max: u32,
    /// The lowest layer of a program's environment, over the one inherited.
    pub variables: Variables,
}

/// A mapper, combiner or reducer.
#[derive(Clone, Debug)]
pub enum Worker {
    /// Records pass as they are.
    Identity,
    /// A program and its arguments, still to be split by Hadoop's rules.
    Command(OsString),
    /// Hadoop's `FieldSelectionMapReduce`.
    Selection(FieldSelection),
    /// Hadoop's `aggregate`. Only a reducer can be this, and it replaces the combiner.
    Aggregate {
        /// `UniqValueCount` stops at one more than this.
        unique_values_max: Option<u64>,
    },
}

/// A program's standard input and output.
#[derive(Clone, Debug)]
pub struct Pipes {
    /// What it reads.
    pub input: Protocol,
    /// What parts key from value there. Never empty.
    pub input_separator: Vec<u8>,
    /// What it prints.
    pub output: Protocol,
    /// What parts fields there. Never empty.
    pub output_separator: Vec<u8>,
    /// How many of those fields make the key, at least one.
    pub key_field_count: usize,
}

/// How records cross a pipe.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    /// Lines of a key and a value.
    Text,
    /// Lines of a key.
    KeyOnlyText,
    /// Bytes after their length.
    RawBytes,
    /// typedbytes objects.
    TypedBytes,
}

impl Protocol {
    /// The classes of what a program prints this way.
    pub fn classes(self) -> Classes {
        let (key, value) = match self {
            Self::Text => (Class::Text, Class::Text),
            Self::KeyOnlyText => (Class::Text, Class::Null),
            Self::RawBytes => (Class::Bytes, Class::Bytes),
            Self::TypedBytes => (Class::Typed, Class::Typed),
        };
        Classes { key, value }
    }
}

/// The sort and the reducers.
#[derive(Clone, Debug)]
pub struct Shuffle {
    /// Map output of other classes fails the job.
    pub classes: Classes,
    /// How many reducers there are.
    pub partition_count: usize,
    /// Which keys go to which. [`Partitioner::Hash`] stands for the key class's own hash.
    pub partitioner: Partitioner,
    /// [`KeyOrder::Bytes`] stands for the key class's own order.
    pub order: KeyOrder,
    /// It has the reducer's pipes, and the mapper's environment.
    pub combiner: Worker,
    /// The reducers.
    pub reduce: Phase,
}

/// What holds for every program of a job.
#[derive(Clone, Debug, Default)]
pub struct Programs {
    /// The job's properties, which are exported with `_` for every odd character in a name.
    pub properties: Vec<(String, OsString)>,
    /// How many characters of a property's value are exported.
    pub property_chars_max: Option<usize>,
    /// The layer over the properties.
    pub variables: Variables,
    /// What starts a counter or a status on standard error.
    pub reporter_prefix: Vec<u8>,
    /// Whether a program's output is kept whatever its exit status.
    pub ignores_exit_status: bool,
    /// How long one may go without reading or writing anything.
    pub timeout: Option<Duration>,
    /// Which of them this process runs.
    pub site: Site,
}

/// Where a job's programs run.
#[derive(Clone, Debug, Default)]
pub enum Site {
    /// All of them here.
    #[default]
    Here,
    /// On other machines, so they are not looked for on this one.
    Elsewhere,
    /// This is one task of a job that is [spread](crate::spread).
    Task {
        /// What the ids of the job and its tasks share, such as `1700000000000_0001`.
        stamp: String,
        /// How many splits the whole job has.
        split_count: usize,
        /// Whether it reduces.
        is_reduce: bool,
    },
}

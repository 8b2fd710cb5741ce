//! The Java classes that have a built-in equivalent. Any other is refused by name.

use pipemill_codecs::Codec;
use pipemill_engine::Result;
use pipemill_engine::hadoop::{CODEC_CLASSES, Class};

use super::invalid;
use super::properties::Properties;

/// Hadoop looks here for a class that is named without its package.
const DEFAULT_PACKAGE: &str = "org.apache.hadoop.streaming.";

const NO_TAB_ADVICE: &str =
    "; if it is there to remove the trailing TAB, leave it out: that is built in";

/// The classes that can fill one role.
pub struct Classes<T: 'static> {
    pub role: &'static str,
    pub known: &'static [(&'static str, T)],
    advice: &'static str,
}

impl<T: Copy> Classes<T> {
    pub fn get(&self, name: &[u8]) -> Option<(&'static str, T)> {
        let name = String::from_utf8_lossy(name);
        let is_named =
            |full: &str| full == name || full.strip_prefix(DEFAULT_PACKAGE) == Some(&name);
        self.known.iter().copied().find(|(full, _)| is_named(full))
    }

    /// The class's full name, and its equivalent.
    pub fn find(&self, name: &[u8]) -> Result<(&'static str, T)> {
        let name = name.trim_ascii();
        self.get(name)
            .map_or_else(|| self.refuse(&String::from_utf8_lossy(name)), Ok)
    }

    fn refuse<U>(&self, name: &str) -> Result<U> {
        let last_part = |name: &str| {
            name.rsplit('.')
                .next()
                .map(|last| last.to_lowercase().replace("codec", ""))
        };
        let advice = match self
            .known
            .iter()
            .find(|(full, _)| last_part(full) == last_part(name))
        {
            Some((full, _)) => format!("; did you mean {full}?"),
            None => self.advice.to_owned(),
        };
        invalid(format!(
            "the {} {name} is a Java class with no built-in equivalent{advice}",
            self.role
        ))
    }
}

const fn classes<T>(role: &'static str, known: &'static [(&'static str, T)]) -> Classes<T> {
    Classes {
        role,
        known,
        advice: "; -info lists those that have one",
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum InputClass {
    Text,
    KeyValue,
    NLine,
    CombineText,
    Sequence,
    SequenceAsText,
    Auto,
    Stream,
}

pub const INPUT_FORMATS: Classes<InputClass> = classes(
    "input format",
    &[
        ("org.apache.hadoop.mapred.TextInputFormat", InputClass::Text),
        (
            "org.apache.hadoop.mapred.KeyValueTextInputFormat",
            InputClass::KeyValue,
        ),
        (
            "org.apache.hadoop.mapred.lib.NLineInputFormat",
            InputClass::NLine,
        ),
        (
            "org.apache.hadoop.mapred.lib.CombineTextInputFormat",
            InputClass::CombineText,
        ),
        (
            "org.apache.hadoop.mapred.SequenceFileInputFormat",
            InputClass::Sequence,
        ),
        (
            "org.apache.hadoop.mapred.SequenceFileAsTextInputFormat",
            InputClass::SequenceAsText,
        ),
        (
            "org.apache.hadoop.streaming.AutoInputFormat",
            InputClass::Auto,
        ),
        (
            "org.apache.hadoop.streaming.StreamInputFormat",
            InputClass::Stream,
        ),
    ],
);

pub const RECORD_READERS: Classes<()> = classes(
    "record reader",
    &[("org.apache.hadoop.streaming.StreamXmlRecordReader", ())],
);

#[derive(Clone, Copy)]
pub enum OutputClass {
    Text,
    Sequence,
    Null,
}

pub const OUTPUT_FORMATS: Classes<OutputClass> = Classes {
    role: "output format",
    known: &[
        (
            "org.apache.hadoop.mapred.TextOutputFormat",
            OutputClass::Text,
        ),
        (
            "org.apache.hadoop.mapred.SequenceFileOutputFormat",
            OutputClass::Sequence,
        ),
        (
            "org.apache.hadoop.mapred.lib.NullOutputFormat",
            OutputClass::Null,
        ),
    ],
    advice: NO_TAB_ADVICE,
};

#[derive(Clone, Copy)]
pub enum WorkerClass {
    Identity,
    FieldSelection,
}

const FIELD_SELECTION: (&str, WorkerClass) = (
    "org.apache.hadoop.mapred.lib.FieldSelectionMapReduce",
    WorkerClass::FieldSelection,
);

pub const MAPPERS: Classes<WorkerClass> = classes(
    "mapper",
    &[
        (
            "org.apache.hadoop.mapred.lib.IdentityMapper",
            WorkerClass::Identity,
        ),
        FIELD_SELECTION,
    ],
);

pub const REDUCERS: Classes<WorkerClass> = classes(
    "reducer or combiner",
    &[
        (
            "org.apache.hadoop.mapred.lib.IdentityReducer",
            WorkerClass::Identity,
        ),
        FIELD_SELECTION,
    ],
);

#[derive(Clone, Copy, PartialEq)]
pub enum PartitionerClass {
    Hash,
    KeyField,
    TotalOrder,
}

pub const PARTITIONERS: Classes<PartitionerClass> = classes(
    "partitioner",
    &[
        (
            "org.apache.hadoop.mapred.lib.HashPartitioner",
            PartitionerClass::Hash,
        ),
        (
            "org.apache.hadoop.mapred.lib.KeyFieldBasedPartitioner",
            PartitionerClass::KeyField,
        ),
        (
            "org.apache.hadoop.mapred.lib.TotalOrderPartitioner",
            PartitionerClass::TotalOrder,
        ),
    ],
);

#[derive(Clone, Copy, PartialEq)]
pub enum ComparatorClass {
    Bytes,
    KeyField,
}

pub const COMPARATORS: Classes<ComparatorClass> = classes(
    "comparator",
    &[
        (
            "org.apache.hadoop.mapred.lib.KeyFieldBasedComparator",
            ComparatorClass::KeyField,
        ),
        (
            "org.apache.hadoop.mapreduce.lib.partition.KeyFieldBasedComparator",
            ComparatorClass::KeyField,
        ),
        (
            "org.apache.hadoop.io.Text$Comparator",
            ComparatorClass::Bytes,
        ),
    ],
);

pub const CODECS: Classes<Codec> = classes("codec", &CODEC_CLASSES);

pub const WRITABLES: Classes<Class> = classes("key or value class", &Class::NAMED);

/// Properties that name classes which no option does, and which only Hadoop's own may fill.
pub const CLASS_PROPERTIES: [(&str, &str); 18] = [
    ("stream.io.identifier.resolver.class", NO_TAB_ADVICE),
    ("stream.map.input.writer.class", NO_TAB_ADVICE),
    ("stream.map.output.reader.class", NO_TAB_ADVICE),
    ("stream.reduce.input.writer.class", NO_TAB_ADVICE),
    ("stream.reduce.output.reader.class", NO_TAB_ADVICE),
    ("mapred.output.format.class", NO_TAB_ADVICE),
    ("mapreduce.job.outputformat.class", NO_TAB_ADVICE),
    ("mapred.input.format.class", ""),
    ("mapreduce.job.inputformat.class", ""),
    ("mapreduce.job.map.class", ""),
    ("mapreduce.job.combine.class", ""),
    ("mapreduce.job.reduce.class", ""),
    ("mapreduce.job.partitioner.class", ""),
    ("mapreduce.input.pathFilter.class", ""),
    ("mapred.input.pathFilter.class", ""),
    ("mapred.map.runner.class", ""),
    ("mapred.output.committer.class", ""),
    ("io.compression.codecs", ""),
];

/// What Hadoop puts in those by itself, besides formats and codecs.
const HADOOPS_OWN: [&str; 11] = [
    "org.apache.hadoop.streaming.io.IdentifierResolver",
    "org.apache.hadoop.streaming.io.TextInputWriter",
    "org.apache.hadoop.streaming.io.TextOutputReader",
    "org.apache.hadoop.streaming.io.KeyOnlyTextInputWriter",
    "org.apache.hadoop.streaming.io.KeyOnlyTextOutputReader",
    "org.apache.hadoop.streaming.io.RawBytesInputWriter",
    "org.apache.hadoop.streaming.io.RawBytesOutputReader",
    "org.apache.hadoop.streaming.io.TypedBytesInputWriter",
    "org.apache.hadoop.streaming.io.TypedBytesOutputReader",
    "org.apache.hadoop.streaming.PipeMapRunner",
    "org.apache.hadoop.mapred.FileOutputCommitter",
];

/// Refuses a class in one of the [`CLASS_PROPERTIES`], unless Hadoop would use or override it.
pub fn check_class_properties(properties: &Properties) -> Result<()> {
    let is_known = |name: &[u8]| {
        HADOOPS_OWN.iter().any(|own| own.as_bytes() == name)
            || INPUT_FORMATS.get(name).is_some()
            || OUTPUT_FORMATS.get(name).is_some()
            || CODECS.get(name).is_some()
    };
    for (property, advice) in CLASS_PROPERTIES {
        let value = properties.named(property).unwrap_or_default();
        let mut names = value.split(|byte| *byte == b',').map(<[u8]>::trim_ascii);
        if let Some(name) = names.find(|name| !name.is_empty() && !is_known(name)) {
            let name = String::from_utf8_lossy(name);
            return invalid(format!(
                "{property} names {name}, a Java class with no built-in equivalent{advice}"
            ));
        }
    }
    Ok(())
}

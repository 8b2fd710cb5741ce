//! Reads the options and properties that describe the mappers, the sort and the reducers.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::Path;

use pipemill_engine::hadoop::{
    Class, Classes, FieldSelection, Phase, Pipes, Protocol, Shipped, Shuffle, Worker, cut_points,
};
use pipemill_engine::{KeyFields, KeyOrder, PARTITIONS_MAX, Partitioner, Result};

use super::arguments::Arguments;
use super::catalog::{self, Property};
use super::classes::{
    self, COMPARATORS, ComparatorClass, PARTITIONERS, PartitionerClass, WRITABLES, WorkerClass,
};
use super::locations::FileSystems;
use super::options::Opt;
use super::properties::Properties;
use super::{invalid, programs, shipping};
use crate::console::Console;

/// The properties that mappers and reducers each have.
struct Names {
    classes: classes::Classes<WorkerClass>,
    selection: Property,
    input: Property,
    input_separator: Property,
    output: Property,
    output_separator: Property,
    key_fields: Property,
    attempts: Property,
    failures: Property,
    variables: Property,
}

const MAP: Names = Names {
    classes: classes::MAPPERS,
    selection: catalog::MAP_SELECTION,
    input: catalog::MAP_INPUT,
    input_separator: catalog::MAP_INPUT_SEPARATOR,
    output: catalog::MAP_OUTPUT,
    output_separator: catalog::MAP_OUTPUT_SEPARATOR,
    key_fields: catalog::MAP_KEY_FIELDS,
    attempts: catalog::MAP_ATTEMPTS,
    failures: catalog::MAP_FAILURES,
    variables: catalog::MAP_ENV,
};

const REDUCE: Names = Names {
    classes: classes::REDUCERS,
    selection: catalog::REDUCE_SELECTION,
    input: catalog::REDUCE_INPUT,
    input_separator: catalog::REDUCE_INPUT_SEPARATOR,
    output: catalog::REDUCE_OUTPUT,
    output_separator: catalog::REDUCE_OUTPUT_SEPARATOR,
    key_fields: catalog::REDUCE_KEY_FIELDS,
    attempts: catalog::REDUCE_ATTEMPTS,
    failures: catalog::REDUCE_FAILURES,
    variables: catalog::REDUCE_ENV,
};

pub struct Phases<'a> {
    pub arguments: &'a Arguments,
    pub properties: &'a Properties,
    pub file_systems: &'a FileSystems,
    pub shipped: &'a [Shipped],
    pub console: Console,
}

impl Phases<'_> {
    pub fn map(&self) -> Result<Phase> {
        self.phase(
            &MAP,
            self.worker(&MAP, Opt::Mapper, &catalog::MAPPER_CLASS)?,
        )
    }

    pub fn shuffle(&self, map: &Phase) -> Result<Option<Shuffle>> {
        let properties = self.properties;
        let partitioner = properties
            .given(&catalog::PARTITIONER_CLASS)
            .map(|name| PARTITIONERS.find(name))
            .transpose()?;
        let partition_count = match usize::try_from(properties.integer(&catalog::REDUCES)?) {
            Ok(0) => return Ok(None),
            Ok(count @ ..=PARTITIONS_MAX) => count,
            _ => {
                return invalid(format!(
                    "the number of reduces must be from 0 to {PARTITIONS_MAX}"
                ));
            }
        };
        let is_aggregate = self
            .arguments
            .first(Opt::Reducer)
            .is_some_and(|name| name.eq_ignore_ascii_case(b"aggregate"));
        let (reducer, combiner) = match is_aggregate {
            true => (
                Worker::Aggregate {
                    unique_values_max: properties.positive(&catalog::UNIQUE_MAX)?,
                },
                Worker::Identity,
            ),
            false => (
                self.worker(&REDUCE, Opt::Reducer, &catalog::REDUCER_CLASS)?,
                self.worker(&REDUCE, Opt::Combiner, &catalog::COMBINER_CLASS)?,
            ),
        };
        let reduce = self.phase(&REDUCE, reducer)?;
        let classes = match self.printed_classes(&MAP, map) {
            Some(classes) => classes,
            None => {
                let output = self.classes_after(&REDUCE, &reduce)?;
                let key = self
                    .given_class(&catalog::MAP_KEY_CLASS)?
                    .unwrap_or(output.key);
                Classes {
                    key,
                    value: self
                        .given_class(&catalog::MAP_VALUE_CLASS)?
                        .unwrap_or(output.value),
                }
            }
        };
        let partitioner = partitioner.map_or(PartitionerClass::Hash, |class| class.1);
        let partitioner = if partition_count > 1 {
            self.partitioner(partitioner, classes.key)?
        } else {
            Partitioner::Hash
        };
        let order = self.order()?;
        let reads_text = is_aggregate
            || matches!(order, KeyOrder::Fields(_))
            || matches!(partitioner, Partitioner::Fields(_) | Partitioner::Utf16Hash);
        if reads_text && classes.key != Class::Text {
            return invalid(format!(
                "aggregate and the key-field classes need keys of Text, and this job's are {}",
                classes.key
            ));
        }
        Ok(Some(Shuffle {
            classes,
            partition_count,
            partitioner,
            order,
            combiner,
            reduce,
        }))
    }

    /// The classes of the job's output.
    pub fn output_classes(&self, map: &Phase, shuffle: Option<&Shuffle>) -> Result<Classes> {
        match shuffle {
            Some(shuffle) => self.classes_after(&REDUCE, &shuffle.reduce),
            None => self.classes_after(&MAP, map),
        }
    }

    fn classes_after(&self, names: &Names, last: &Phase) -> Result<Classes> {
        let class = |property| {
            WRITABLES
                .find(self.properties.bytes(property))
                .map(|class| class.1)
        };
        match self.printed_classes(names, last) {
            Some(classes) => Ok(classes),
            None => Ok(Classes {
                key: class(&catalog::KEY_CLASS)?,
                value: class(&catalog::VALUE_CLASS)?,
            }),
        }
    }

    /// An output mode settles the classes if there is a program, or if it was set by name.
    fn printed_classes(&self, names: &Names, phase: &Phase) -> Option<Classes> {
        let is_settled = matches!(phase.worker, Worker::Command(_))
            || self.properties.given(&names.output).is_some();
        is_settled.then(|| phase.pipes.output.classes())
    }

    fn given_class(&self, property: &Property) -> Result<Option<Class>> {
        self.properties
            .given(property)
            .map(|name| Ok(WRITABLES.find(name)?.1))
            .transpose()
    }

    fn worker(&self, names: &Names, opt: Opt, class_property: &Property) -> Result<Worker> {
        let class = match (
            self.arguments.first(opt),
            self.properties.given(class_property),
        ) {
            (Some(command), _) if names.classes.get(command).is_none() => {
                return Ok(Worker::Command(OsString::from_vec(
                    shipping::with_shipped_program(command, self.arguments),
                )));
            }
            (Some(name), _) | (None, Some(name)) => names.classes.find(name)?.1,
            (None, None) => WorkerClass::Identity,
        };
        Ok(match class {
            WorkerClass::Identity => Worker::Identity,
            WorkerClass::FieldSelection => Worker::Selection(FieldSelection::new(
                &self.properties.text(&names.selection),
                self.properties.bytes(&catalog::SELECTION_SEPARATOR),
            )?),
        })
    }

    fn phase(&self, names: &Names, worker: Worker) -> Result<Phase> {
        let properties = self.properties;
        let count = |property| {
            Result::<_>::Ok(properties.integer(property)?.clamp(0, i32::MAX.into()) as u32)
        };
        let protocol = |property| match &properties.bytes(property).to_ascii_lowercase()[..] {
            b"keyonlytext" => Protocol::KeyOnlyText,
            b"rawbytes" => Protocol::RawBytes,
            b"typedbytes" => Protocol::TypedBytes,
            _ => Protocol::Text,
        };
        Ok(Phase {
            worker,
            pipes: Pipes {
                input: protocol(&names.input),
                input_separator: properties.bytes(&names.input_separator).to_vec(),
                output: protocol(&names.output),
                output_separator: properties.bytes(&names.output_separator).to_vec(),
                key_field_count: count(&names.key_fields)?.max(1) as usize,
            },
            attempts_max: count(&names.attempts)?.max(1),
            failure_percent_max: count(&names.failures)?,
            variables: programs::phase_variables(properties, &names.variables),
        })
    }

    fn key_fields(&self, options: &str) -> Result<Option<KeyFields>> {
        KeyFields::hadoop(options, self.properties.bytes(&catalog::KEY_SEPARATOR))
    }

    fn partitioner(&self, class: PartitionerClass, key: Class) -> Result<Partitioner> {
        let properties = self.properties;
        if class != PartitionerClass::KeyField {
            let needed = "-partitioner org.apache.hadoop.mapred.lib.KeyFieldBasedPartitioner";
            self.note_unused(
                &[catalog::PARTITION_FIELDS, catalog::PARTITION_OPTIONS],
                needed,
            );
        }
        Ok(match class {
            PartitionerClass::Hash => Partitioner::Hash,
            PartitionerClass::KeyField => {
                let options = match properties.given(&catalog::PARTITION_FIELDS) {
                    Some(_) => properties
                        .positive(&catalog::PARTITION_FIELDS)?
                        .map(|count| format!("-k1,{count}")),
                    None => Some(properties.text(&catalog::PARTITION_OPTIONS)),
                };
                let fields = self.key_fields(&options.unwrap_or_default())?;
                fields.map_or(Partitioner::Utf16Hash, Partitioner::Fields)
            }
            PartitionerClass::TotalOrder => {
                let name = properties.text(&catalog::CUT_POINTS);
                let path = match self
                    .shipped
                    .iter()
                    .find(|item| item.link == Path::new(&name))
                {
                    Some(item) => item.source.clone(),
                    None => self.file_systems.locate(name.as_bytes())?.path,
                };
                Partitioner::CutPoints(cut_points(&path, key)?)
            }
        })
    }

    fn order(&self) -> Result<KeyOrder> {
        let class = |property| {
            self.properties
                .given(property)
                .map(|name| COMPARATORS.find(name))
                .transpose()
        };
        class(&catalog::GROUPING)?;
        if class(&catalog::COMPARATOR)?.is_none_or(|class| class.1 != ComparatorClass::KeyField) {
            let needed = format!("-D {}={}", catalog::COMPARATOR.name, COMPARATORS.known[0].0);
            self.note_unused(&[catalog::COMPARATOR_OPTIONS], &needed);
            return Ok(KeyOrder::Bytes);
        }
        let fields = self.key_fields(&self.properties.text(&catalog::COMPARATOR_OPTIONS))?;
        Ok(fields.map_or(KeyOrder::Bytes, KeyOrder::Fields))
    }

    fn note_unused(&self, properties: &[Property], needed: &str) {
        for property in properties
            .iter()
            .filter(|property| self.properties.given(property).is_some())
        {
            self.console.note(format_args!(
                "note: as in Hadoop, {} does nothing without {needed}",
                property.name
            ));
        }
    }
}

//! The form that records take through the sorter.
//!
//! The usual job sorts a program's lines by their first fields, and those go through as they are.
//! Any other records are framed.

use std::io;

use super::text::{Keying, LineParser, Piped};
use super::value::Classes;
use super::{Cursor, Fault, Format, Pair, Parse, Parsed, Value};
use crate::control::Counter;
use crate::hadoop::{Protocol, Shuffle, Streaming, Worker};
use crate::{Frame, KeyFields, KeyOrder, Partitioner, Records};

/// Lines whose key ends at the `key_field_count`th `separator`, or else with the line.
#[derive(Clone, Copy, PartialEq)]
pub struct KeyedLines {
    pub separator: u8,
    pub key_field_count: usize,
}

#[derive(Clone, Copy)]
pub enum Shuffled {
    Lines(KeyedLines),
    Frames(Classes),
}

impl Shuffled {
    pub fn choose(spec: &Streaming) -> Self {
        let (pipes, Some(shuffle)) = (&spec.map.pipes, &spec.shuffle) else {
            return Self::Frames(Classes::TEXT);
        };
        let key_field_count = pipes.key_field_count;
        let prints_lines =
            matches!(spec.map.worker, Worker::Command(_)) && pipes.output == Protocol::Text;
        let has_usual_keys = matches!(
            (&shuffle.order, &shuffle.partitioner),
            (KeyOrder::Bytes, Partitioner::Hash)
        );
        let reduce_pipes = &shuffle.reduce.pipes;
        let keeps_its_form = match (&shuffle.reduce.worker, &shuffle.combiner) {
            (Worker::Aggregate { .. }, _) => key_field_count == 1,
            (_, Worker::Command(_)) => {
                reduce_pipes.output == Protocol::Text
                    && [
                        &reduce_pipes.input_separator,
                        &reduce_pipes.output_separator,
                    ] == [&pipes.output_separator; 2]
            }
            (_, combiner) => matches!(combiner, Worker::Identity),
        };
        match pipes.output_separator[..] {
            [separator]
                if prints_lines && has_usual_keys && keeps_its_form && separator != b'\n' =>
            {
                Self::Lines(KeyedLines {
                    separator,
                    key_field_count,
                })
            }
            _ => Self::Frames(shuffle.classes),
        }
    }

    pub fn separator(&self) -> Option<u8> {
        match self {
            Self::Lines(lines) => Some(lines.separator),
            Self::Frames(_) => None,
        }
    }

    /// What makes the sorter treat this form as Hadoop treats the records.
    pub fn sorting(&self, shuffle: &Shuffle) -> (Records, KeyOrder, Partitioner) {
        match (self, &shuffle.partitioner) {
            (Self::Lines(lines), _) => {
                let key = format!("1,{}", lines.key_field_count)
                    .parse()
                    .expect("a valid key");
                (
                    Records::Lines,
                    KeyOrder::Fields(KeyFields::sort(&[key], lines.separator)),
                    Partitioner::SortKey,
                )
            }
            (Self::Frames(classes), Partitioner::Hash) if !classes.key.is_bytes() => {
                (Records::Frames, shuffle.order.clone(), Partitioner::Integer)
            }
            (_, partitioner) => (Records::Frames, shuffle.order.clone(), partitioner.clone()),
        }
    }

    pub fn parser<'a>(&self) -> Box<dyn Parse + 'a> {
        match self {
            Self::Lines(lines) => Box::new(LineParser::printed(Keying::fields(
                &[lines.separator],
                lines.key_field_count,
            ))),
            Self::Frames(classes) => Box::new(FrameParser(*classes)),
        }
    }

    /// Frames add their size as Hadoop would store it to `stored_bytes`. For lines, see `Weighed`.
    pub fn format<'a>(&'a self, stored_bytes: &'a Counter) -> Box<dyn Format + 'a> {
        match self {
            Self::Lines(lines) => Box::new(Piped::Both {
                separator: std::slice::from_ref(&lines.separator),
                keeps_bare: true,
            }),
            Self::Frames(classes) => Box::new(FrameWriter {
                classes: *classes,
                sides: Default::default(),
                uncounted_bytes: 0,
                stored_bytes,
            }),
        }
    }
}

struct FrameWriter<'a> {
    classes: Classes,
    /// A key and a value that are not bytes already.
    sides: [Vec<u8>; 2],
    uncounted_bytes: usize,
    stored_bytes: &'a Counter,
}

impl Format for FrameWriter<'_> {
    fn write(&mut self, pair: Pair<'_>, out: &mut Vec<u8>) -> io::Result<()> {
        self.classes.check(&pair, "mapreduce.map.output")?;
        self.uncounted_bytes += pair.key.stored_bytes() + pair.value.stored_bytes();
        let [key, value] = &mut self.sides;
        let (key, value) = (pair.key.sortable(key), pair.value.sortable(value));
        Frame {
            key,
            value,
            flag: u8::from(!pair.is_bare),
        }
        .write(out);
        Ok(())
    }

    fn finish(&mut self, _: &mut Vec<u8>) -> io::Result<()> {
        self.stored_bytes.add(self.uncounted_bytes as u64);
        Ok(())
    }
}

struct FrameParser(Classes);

impl Parse for FrameParser {
    fn next<'a>(&'a mut self, input: &mut Cursor<'a>) -> Result<Parsed<'a>, Fault> {
        let (frame, rest) = Frame::read(input.rest).ok_or(Fault::Incomplete)?;
        input.take(input.rest.len() - rest.len())?;
        Ok(Parsed::Pair(Pair {
            key: Value::from_sortable(self.0.key, frame.key),
            value: Value::from_sortable(self.0.value, frame.value),
            is_bare: frame.flag == 0,
        }))
    }
}

/// Collects keys in the form that the sorter compares.
#[derive(Default)]
pub struct SortableKeys(pub Vec<Vec<u8>>);

impl Format for SortableKeys {
    fn write(&mut self, pair: Pair<'_>, _: &mut Vec<u8>) -> io::Result<()> {
        self.0.push(pair.key.sortable(&mut Vec::new()).to_vec());
        Ok(())
    }
}

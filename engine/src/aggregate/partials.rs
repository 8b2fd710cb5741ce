//! The first round: a batch is folded in a hash table, and only what remains is sorted.
//!
//! A partial result is a [`Frame`]. Its key sorts by the record's key and then by the item, and its
//! value is a frame of the record's key and the state.

use super::function::{FUNCTIONS, Function};
use super::states::States;
use super::{Aggregate, quote};
use crate::error::{Error, Result};
use crate::sort::{
    Frame, Index, KeyOrder, Keying, Splitter, Subject, Table, Tabulate, push_delimited,
};

/// An entry of the hash table, and the headers, state and row of its partial result.
const ENTRY_COST_BYTES: usize = 240;

pub(crate) struct Partials {
    separator: u8,
    keying: Keying,
}

impl Partials {
    pub fn new(aggregate: &Aggregate, keying: &Keying) -> Self {
        Self {
            separator: aggregate.separator,
            keying: keying.clone(),
        }
    }

    /// Takes the first record off `batch`, as a key and a value.
    #[inline(always)]
    fn take<'a>(&self, batch: &mut &'a [u8]) -> Result<(&'a [u8], &'a [u8])> {
        let (record_bytes, subject) = self.splitter().first(batch)?;
        let (record, onward) = (&batch[..record_bytes], *batch);
        *batch = &batch[record_bytes..];
        if let Splitter::Frames = self.splitter() {
            return Ok((&record[subject.clone()], &record[subject.end..]));
        }
        let line = &record[subject];
        let line = line.strip_suffix(b"\r").unwrap_or(line);
        Ok(
            match Subject::new(onward, line.len()).find(self.separator, 0) {
                Some(at) => (&line[..at], &line[at + 1..]),
                None => (line, &[]),
            },
        )
    }

    #[cold]
    fn refusal(&self, key: &[u8], value: &[u8], expected: &str) -> Error {
        let separator = &[self.separator][..usize::from(!value.is_empty())];
        let line = quote(&[key, separator, value].concat());
        Error::Invalid(format!("aggregate expects {expected} in the line {line}"))
    }

    #[cold]
    fn unknown_function(&self, key: &[u8], value: &[u8]) -> Error {
        let names = FUNCTIONS.map(|(_, name)| name).join(", ");
        self.refusal(
            key,
            value,
            &format!("a function ({names}) and a colon to come first"),
        )
    }

    /// Moves `states` into `records` and `index`.
    fn write(
        &self,
        states: &mut States<'_>,
        records: &mut Vec<u8>,
        index: &mut Index,
    ) -> Result<()> {
        let [mut normalised, mut sort_key, mut stored, mut value] = [const { Vec::new() }; 4];
        for ((key, item), state) in states.drain() {
            for buffer in [&mut normalised, &mut sort_key, &mut stored, &mut value] {
                buffer.clear();
            }
            self.keying.normalise(key.into(), &mut normalised)?;
            // Different keys that tie must not mingle.
            if !matches!(self.keying.reduce().order, KeyOrder::Bytes) {
                push_delimited(&normalised, &mut sort_key);
            }
            push_delimited(key, &mut sort_key);
            sort_key.extend_from_slice(item);
            state.write(&mut stored);
            Frame {
                key,
                value: &stored,
                flag: 0,
            }
            .write(&mut value);
            Splitter::Frames.check_length(sort_key.len() + value.len())?;

            let (start, key_start) = (records.len(), records.len() + Frame::HEADER_BYTES);
            Frame {
                key: &sort_key,
                value: &value,
                flag: 0,
            }
            .write(records);
            let partition = self.keying.partition(key, &normalised);
            index.push(
                records.len() - start,
                key_start..key_start + sort_key.len(),
                partition,
            );
        }
        Ok(())
    }
}

impl Tabulate for Partials {
    fn splitter(&self) -> Splitter {
        self.keying.splitter()
    }

    fn tabulate(
        &self,
        mut batch: &[u8],
        index: &mut Index,
        index_bytes: usize,
        sort: &mut dyn FnMut(Table<'_>) -> Result<()>,
    ) -> Result<u64> {
        // Growing would copy the table and touch twice the pages.
        let room_bytes = index_bytes.min(2 * batch.len());
        let mut states = States::with_capacity(room_bytes / ENTRY_COST_BYTES);
        let (mut records, mut record_count) = (Vec::with_capacity(room_bytes / 3), 0);
        while !batch.is_empty() {
            let mut cost_bytes = 0;
            while !batch.is_empty() && cost_bytes < index_bytes {
                let (key, value) = self.take(&mut batch)?;
                let named = Function::of_key(key);
                let (function, _) = named.ok_or_else(|| self.unknown_function(key, value))?;
                let read = function.read(value);
                let (item, state) = read.map_err(|expected| self.refusal(key, value, expected))?;
                if states.add(function, (key, item), state) {
                    cost_bytes += ENTRY_COST_BYTES + 2 * key.len() + value.len();
                }
                record_count += 1;
            }
            records.clear();
            index.clear();
            self.write(&mut states, &mut records, index)?;
            sort(index.over(&records))?;
        }
        Ok(record_count)
    }
}

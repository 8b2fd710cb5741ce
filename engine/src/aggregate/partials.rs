//! The first round: a task's output is folded in a hash table as it arrives, while it is still in
//! the cache, and only what remains is sorted.
//!
//! A partial result is a [`Frame`]. Its key sorts by the record's key and then by the item, and its
//! value is a frame of the record's key and the state. That is part of a resumed job's state.

use std::io;
use std::sync::{Arc, Mutex};

use pipemill_codecs::{Bytes, Sink};

use super::function::{FUNCTIONS, Function};
use super::states::States;
use super::{Aggregate, quote};
use crate::context::lock;
use crate::error::{Error, Result};
use crate::gather::{Attempt, Gather, Place, Ticket};
use crate::sort::{
    Frame, Index, KeyOrder, Keying, Radix, Sorted, Sorter, Splitter, Store, Subject, locate,
    push_delimited,
};
use crate::step::Task;

/// Stands in front of the job's sorter.
pub(crate) struct Partials<'a> {
    pub aggregate: &'a Aggregate,
    pub store: &'a Arc<Store>,
    pub sorter: &'a Sorter,
    pub keying: &'a Keying,
    /// What committed attempts have left for the next, since fresh pages are dear.
    pub idle: Mutex<Vec<Memory>>,
}

#[derive(Default)]
pub(crate) struct Memory {
    states: States,
    records: Vec<u8>,
    index: Index,
    radix: Radix,
}

impl Gather for Partials<'_> {
    fn attempt<'a>(&'a self, task: &Task<'a>, place: Place) -> Result<Box<dyn Attempt + 'a>> {
        Ok(Box::new(Folding {
            partials: self,
            task: *task,
            place,
            unfolded: Vec::new(),
            memory: lock(&self.idle).pop().unwrap_or_default(),
            sorted: Sorted::default(),
        }))
    }

    fn restore(&self, place: Place, ticket: &mut Ticket) -> Result<bool> {
        self.sorter.restore(place, ticket)
    }
}

/// One attempt. Its table is emptied where the bytes decide, however they arrive.
struct Folding<'a> {
    partials: &'a Partials<'a>,
    task: Task<'a>,
    place: Place,
    /// Between pieces, the start of one record.
    unfolded: Vec<u8>,
    memory: Memory,
    sorted: Sorted,
}

impl Folding<'_> {
    fn add(&mut self, piece: &[u8]) -> Result<()> {
        let (splitter, mut unfolded) = (
            self.partials.keying.splitter(),
            std::mem::take(&mut self.unfolded),
        );
        let seen_bytes = unfolded.len();
        unfolded.extend_from_slice(piece);
        let whole_bytes = splitter.whole_bytes(&unfolded, seen_bytes);
        self.fold(&unfolded[..whole_bytes])?;
        unfolded.drain(..whole_bytes);
        self.unfolded = unfolded;
        splitter.check_length(self.unfolded.len())
    }

    fn fold(&mut self, mut records: &[u8]) -> Result<()> {
        let partials = self.partials;
        let (splitter, separator) = (partials.keying.splitter(), partials.aggregate.separator);
        let room_bytes = partials.store.budget.index_bytes;
        while !records.is_empty() {
            let (key, value) = take(&mut records, splitter, separator)?;
            self.sorted.input_count += 1;
            let Some((function, _)) = Function::of_key(key) else {
                return Err(self.refusal(key, value, None));
            };
            let read = function.read(value);
            let (item, state) = read.map_err(|it| self.refusal(key, value, Some(it)))?;
            self.memory.states.add(function, (key, item), state);
            if self.memory.states.cost_bytes() >= room_bytes {
                self.sort()?;
            }
        }
        Ok(())
    }

    /// The error for a record with no function, or else without the value that is `expected`.
    #[cold]
    fn refusal(&self, key: &[u8], value: &[u8], expected: Option<&str>) -> Error {
        let names = FUNCTIONS.map(|(_, name)| name).join(", ");
        let function = format!("a function ({names}) and a colon to come first");
        let separator = &[self.partials.aggregate.separator][..usize::from(!value.is_empty())];
        Error::Invalid(format!(
            "aggregate expects {} in the line {}, which is line {} of that output",
            expected.unwrap_or(&function),
            quote(&[key, separator, value].concat()),
            self.sorted.input_count
        ))
    }

    /// Empties the table into a run.
    #[inline(never)]
    fn sort(&mut self) -> Result<()> {
        let Partials { store, keying, .. } = self.partials;
        let Memory {
            states,
            records,
            index,
            radix,
        } = &mut self.memory;
        records.clear();
        records.reserve(states.cost_bytes() / 2);
        index.clear();
        let [mut normalised, mut sort_key, mut stored, mut value] = [const { Vec::new() }; 4];
        let frame = |key: &[u8], value: &[u8], output: &mut Vec<u8>| {
            let flag = 0;
            Frame { key, value, flag }.write(output);
        };
        for ((key, item), state) in states.iter() {
            for buffer in [&mut normalised, &mut sort_key, &mut stored, &mut value] {
                buffer.clear();
            }
            keying.normalise(key.into(), &mut normalised)?;
            // Different keys that tie must not mingle.
            if !matches!(keying.reduce().order, KeyOrder::Bytes) {
                push_delimited(&normalised, &mut sort_key);
            }
            push_delimited(key, &mut sort_key);
            sort_key.extend_from_slice(item);
            state.write(&mut stored);
            frame(key, &stored, &mut value);
            Splitter::Frames.check_length(sort_key.len() + value.len())?;

            let (start, key_start) = (records.len(), records.len() + Frame::HEADER_BYTES);
            frame(&sort_key, &value, records);
            index.push(
                records.len() - start,
                key_start..key_start + sort_key.len(),
                keying.partition(key, &normalised),
            );
        }
        states.clear();
        self.sorted.add_run(store, &index.over(records), radix)
    }

    fn end(&mut self) -> Result<()> {
        let mut last = std::mem::take(&mut self.unfolded);
        let seen_bytes = last.len();
        (self.partials.keying.splitter()).complete(&mut last, seen_bytes)?;
        self.fold(&last)?;
        self.sort()
    }

    fn in_lane(&mut self, work: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let done = self.partials.store.workers.run(|_| work(self));
        done.map_err(|error| locate(&self.task, error))
    }
}

/// Takes the first of some whole `records`, as a key and a value.
#[inline(always)]
fn take<'a>(
    records: &mut &'a [u8],
    splitter: Splitter,
    separator: u8,
) -> Result<(&'a [u8], &'a [u8])> {
    let (record_bytes, subject) = splitter.first(records)?;
    let (record, onward) = (&records[..record_bytes], *records);
    *records = &records[record_bytes..];
    if let Splitter::Frames = splitter {
        return Ok((&record[subject.clone()], &record[subject.end..]));
    }
    let line = &record[subject];
    let line = line.strip_suffix(b"\r").unwrap_or(line);
    Ok(match Subject::new(onward, line.len()).find(separator, 0) {
        Some(at) => (&line[..at], &line[at + 1..]),
        None => (line, &[]),
    })
}

impl Sink for Folding<'_> {
    fn push(&mut self, piece: Bytes) -> io::Result<()> {
        Ok(self.in_lane(|it| it.add(&piece))?)
    }

    fn finish(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Attempt for Folding<'_> {
    fn commit(mut self: Box<Self>, _: Ticket) -> Result<()> {
        self.in_lane(Self::end)?;
        lock(&self.partials.idle).push(self.memory);
        self.partials.sorter.commit(self.place, self.sorted)
    }
}

//! Cuts one attempt's output into batches of whole records, and has lanes sort them into runs.

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;

use crossbeam_channel::{Receiver, Sender, unbounded};
use pipemill_codecs::{Bytes, Pending, Sink};

use super::Store;
use super::keying::Keying;
use super::radix::Radix;
use super::run::Run;
use super::segment::write_segments;
use super::table::{Index, Table};
use crate::error::{Error, Result};
use crate::gather::{Attempt, Ticket};
use crate::step::Task;

/// Runs, in the order of the input.
#[derive(Default)]
pub(crate) struct Sorted {
    pub(super) runs: Vec<Run>,
    /// How many records they were made from.
    pub input_count: u64,
}

impl Sorted {
    pub fn append(&mut self, later: Self) {
        self.runs.extend(later.runs);
        self.input_count += later.input_count;
    }

    /// Sorts `table`, and adds it as a run unless it is empty.
    pub fn add_run(&mut self, store: &Store, table: &Table<'_>, radix: &mut Radix) -> Result<()> {
        store.context.control.cancel.check()?;
        let mut run = Run::new(store);
        write_segments(store, (table, radix.sort(table)), true, |it| run.append(it))?;
        self.runs.extend((run.record_count > 0).then_some(run));
        Ok(())
    }

    /// How many records they hold.
    pub fn record_count(&self) -> u64 {
        self.runs.iter().map(|run| run.record_count).sum()
    }

    /// The size of those records.
    pub fn record_bytes(&self) -> u64 {
        self.runs.iter().map(|run| run.record_bytes).sum()
    }
}

#[derive(Default)]
struct Memory {
    bytes: Vec<u8>,
    index: Index,
    radix: Radix,
}

/// The job's batches. An attempt fills one at a time, and holds none while it waits for one.
pub(super) struct Batches {
    idle: Receiver<Memory>,
    release: Sender<Memory>,
}

impl Batches {
    pub fn new(count: usize) -> Self {
        let (release, idle) = unbounded();
        for _ in 0..count {
            release
                .send(Memory::default())
                .expect("we hold the receiver");
        }
        Self { idle, release }
    }

    pub fn free(&self) {
        self.idle.try_iter().for_each(drop);
    }
}

/// One of the [`Batches`], which returns when dropped.
struct Batch {
    store: Arc<Store>,
    memory: Memory,
}

impl Batch {
    fn take(store: &Arc<Store>) -> Self {
        let mut memory = store.batches.idle.recv().expect("we hold the sender");
        memory.bytes.clear();
        memory.bytes.reserve_exact(store.budget.batch_bytes);
        Self {
            store: Arc::clone(store),
            memory,
        }
    }

    fn sort(mut self, keying: &Keying) -> Result<Sorted> {
        let (store, memory, mut sorted) = (&self.store, &mut self.memory, Sorted::default());
        let sort = |table: Table<'_>| sorted.add_run(store, &table, &mut memory.radix);
        let index_bytes = store.budget.index_bytes;
        sorted.input_count =
            keying.tabulate(&memory.bytes, &mut memory.index, index_bytes, sort)?;
        Ok(sorted)
    }
}

impl Drop for Batch {
    fn drop(&mut self) {
        let memory = std::mem::take(&mut self.memory);
        let has_grown = memory.bytes.capacity() > self.store.budget.batch_bytes;
        let memory = if has_grown { Memory::default() } else { memory };
        self.store
            .batches
            .release
            .send(memory)
            .expect("we hold the receiver");
    }
}

/// An attempt whose output is sorted, and given to `F` if it is committed.
pub(crate) struct Intake<'a, F> {
    store: &'a Arc<Store>,
    keying: &'a Keying,
    task: Task<'a>,
    on_commit: F,
    filling: Option<Batch>,
    /// How much of the batch is known to be one unfinished record.
    seen_bytes: usize,
    sorting: VecDeque<Pending<Result<Sorted>>>,
    sorted: Sorted,
}

impl<'a, F> Intake<'a, F> {
    pub fn new(store: &'a Arc<Store>, keying: &'a Keying, task: &Task<'a>, on_commit: F) -> Self {
        Self {
            store,
            keying,
            task: *task,
            on_commit,
            filling: None,
            seen_bytes: 0,
            sorting: VecDeque::new(),
            sorted: Sorted::default(),
        }
    }

    /// Cuts fall where the bytes put them, however they arrive.
    fn add(&mut self, mut bytes: &[u8]) -> Result<()> {
        let batch_bytes = self.store.budget.batch_bytes;
        while !bytes.is_empty() {
            let batch = self.filling.get_or_insert_with(|| Batch::take(self.store));
            let filled = &mut batch.memory.bytes;
            let room_bytes = batch_bytes - filled.len() % batch_bytes;
            let (now, later) = bytes.split_at(bytes.len().min(room_bytes));
            filled.extend_from_slice(now);
            bytes = later;
            if now.len() == room_bytes {
                self.cut()?;
            }
        }
        Ok(())
    }

    /// Sends off the whole records of a full batch. One that has none has to grow.
    fn cut(&mut self) -> Result<()> {
        let mut batch = self.filling.take().expect("it has just been filled");
        let (splitter, filled) = (self.keying.splitter(), &mut batch.memory.bytes);
        let whole_bytes = splitter.whole_bytes(filled, std::mem::take(&mut self.seen_bytes));
        if whole_bytes == 0 {
            splitter.check_length(filled.len())?;
            self.seen_bytes = filled.len();
            self.filling = Some(batch);
            return Ok(());
        }
        let unfinished = filled.split_off(whole_bytes);
        let (workers, keying) = (&self.store.workers, self.keying.clone());
        self.sorting
            .push_back(workers.spawn(move |_| batch.sort(&keying)));
        while let Some(done) = self.sorting.pop_front_if(|oldest| oldest.is_ready()) {
            self.sorted.append(done.wait()?);
        }
        self.add(&unfinished)
    }

    fn end(&mut self) -> Result<Sorted> {
        let mut last = Ok(Sorted::default());
        if let Some(mut batch) = self.filling.take() {
            (self.keying.splitter()).complete(&mut batch.memory.bytes, self.seen_bytes)?;
            last = self.store.workers.run(|_| batch.sort(self.keying));
        }
        let mut sorted = std::mem::take(&mut self.sorted);
        for earlier in self.sorting.drain(..) {
            sorted.append(earlier.wait()?);
        }
        sorted.append(last?);
        Ok(sorted)
    }
}

/// Says which task a bad record came from.
pub(crate) fn locate(task: &Task<'_>, error: Error) -> Error {
    let Error::Invalid(cause) = error else {
        return error;
    };
    let (role, input) = (task.role, task.describe_input());
    let on = if input.is_empty() { "" } else { " on " };
    Error::Invalid(format!("in the output of the {role}{on}{input}: {cause}"))
}

impl<F: Send> Sink for Intake<'_, F> {
    fn push(&mut self, piece: Bytes) -> io::Result<()> {
        Ok(self
            .add(&piece)
            .map_err(|error| locate(&self.task, error))?)
    }

    fn finish(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl<F: FnOnce(Sorted) -> Result<()> + Send> Attempt for Intake<'_, F> {
    fn commit(mut self: Box<Self>, _: Ticket) -> Result<()> {
        let sorted = self.end().map_err(|error| locate(&self.task, error))?;
        (self.on_commit)(sorted)
    }
}

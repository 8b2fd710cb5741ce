//! Where tasks deliver their output. The attempt is the unit of commit: what it wrote counts
//! only once it has succeeded.

use std::io;

use pipemill_codecs::{Bytes, Sink};

use crate::error::{Error, Result};
use crate::feed::Feed;
use crate::step::{Step, Task};

/// A task's place in the output. A job is a sequence of units (files, splits or partitions),
/// and each unit is a sequence of one or more chunks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Place {
    pub unit: usize,
    pub chunk: u64,
    /// Whether this is the unit's last chunk.
    pub is_last: bool,
}

impl Place {
    /// The only chunk of `unit`.
    pub fn whole(unit: usize) -> Self {
        Self {
            unit,
            chunk: 0,
            is_last: true,
        }
    }

    pub fn position(self) -> Position {
        (self.unit, self.chunk)
    }

    /// Of the chunk after this one.
    pub fn next(self) -> Position {
        match self.is_last {
            true => (self.unit + 1, 0),
            false => (self.unit, self.chunk + 1),
        }
    }
}

/// A unit and a chunk of it.
pub(crate) type Position = (usize, u64);

/// Dropped when a chunk's output no longer waits anywhere, which lets another chunk start.
pub(crate) type Ticket = Option<Box<dyn Send>>;

/// Takes the output of many tasks at once.
pub(crate) trait Gather: Sync {
    /// Begins an attempt. Of all those at one place exactly one is committed, unless the job fails.
    fn attempt<'a>(&'a self, task: &Task<'a>, place: Place) -> Result<Box<dyn Attempt + 'a>>;

    /// Takes what an earlier run of the job finished for `place`, if anything. The task is then
    /// not attempted.
    fn restore(&self, _place: Place, _ticket: &mut Ticket) -> Result<bool> {
        Ok(false)
    }

    /// Whether an earlier run finished all of `unit`, and none of its chunks need be restored.
    fn has_all_of(&self, _unit: usize) -> bool {
        false
    }
}

/// Where one task's output goes.
pub(crate) type Delivery<'a> = (&'a dyn Gather, Place, Ticket);

/// One attempt's output. Dropping it discards it, and finishing it does nothing.
pub(crate) trait Attempt: Sink {
    fn commit(self: Box<Self>, ticket: Ticket) -> Result<()>;
}

pub(crate) fn is_failure<T>(result: &Result<T>) -> bool {
    result.as_ref().is_err_and(Error::is_failure)
}

/// Discards all that it is given.
pub(crate) struct Nowhere;

impl Sink for Nowhere {
    fn push(&mut self, _: Bytes) -> io::Result<()> {
        Ok(())
    }

    fn finish(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Attempt for Nowhere {
    fn commit(self: Box<Self>, _: Ticket) -> Result<()> {
        Ok(())
    }
}

impl Gather for Nowhere {
    fn attempt<'a>(&'a self, _: &Task<'a>, _: Place) -> Result<Box<dyn Attempt + 'a>> {
        Ok(Box::new(Self))
    }
}

/// Takes over what an earlier run of the job finished for `task`, and says whether there was any.
pub(crate) fn restore_task(
    step: &dyn Step,
    task: &Task<'_>,
    (gather, place, ticket): &mut Delivery<'_>,
) -> Result<bool> {
    let Some(state) = task.context.state.as_ref().filter(|state| state.is_resumed) else {
        return Ok(false);
    };
    if !gather.restore(*place, ticket)? {
        return Ok(false);
    }
    for note in state.take_notes(task.topic(), (task.number, 0)) {
        step.recall(task, &note)?;
    }
    task.context.control.counters.restored_tasks.add(1);
    Ok(true)
}

/// Runs `task` until an attempt succeeds or a program has failed `1 + retries` times.
pub(crate) fn run_task<'a>(
    step: &dyn Step,
    task: Task<'a>,
    retries: u32,
    mut open_feed: impl FnMut() -> Result<Feed<'a>>,
    (gather, place, mut ticket): Delivery<'a>,
) -> Result<()> {
    retried(task, retries, |task| {
        let mut attempt = gather.attempt(task, place)?;
        task.context.control.counters.attempt(
            task.role.into(),
            || task.describe_input(),
            || {
                step.run(task, open_feed()?, &mut attempt)?;
                Ok(attempt.commit(ticket.take()))
            },
            is_failure,
        )
    })?
}

/// Calls `attempt` until it succeeds or a program has failed `1 + retries` times.
pub(crate) fn retried<'a, T>(
    mut task: Task<'a>,
    retries: u32,
    mut attempt: impl FnMut(&Task<'a>) -> Result<T>,
) -> Result<T> {
    let control = &task.context.control;
    loop {
        match attempt(&task) {
            Err(Error::Program(failure)) if task.attempt < retries && !failure.is_for_good => {
                control.cancel.check()?;
                control.counters.retried_attempts.add(1);
                control
                    .observer
                    .warning(&format!("trying again: {failure}"));
                task.attempt += 1;
            }
            result => return result,
        }
    }
}

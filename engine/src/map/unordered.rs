//! One long-lived mapper for each worker, for mappers that start slowly. Each takes chunks as it
//! is ready for them, and its output joins the others' a batch of whole lines at a time.

use std::io;
use std::sync::Mutex;

use pipemill_codecs::{Bytes, Sink};

use super::Plan;
use super::schedule::Schedule;
use crate::context::lock;
use crate::control::Cancel;
use crate::error::Result;
use crate::feed::Feed;
use crate::gather::{Gather, Place, is_failure};
use crate::spool::Spool;
use crate::step::Task;

pub fn run(plan: &Plan<'_>, schedule: &Schedule<'_>, gather: &dyn Gather) -> Result<()> {
    let context = plan.context;
    let batch_count = Mutex::new(0);
    context.on_threads(context.budget.slot_count, |number| {
        let mut chunks = std::iter::from_fn(|| schedule.claim().transpose())
            .filter(|claimed| !claimed.as_ref().is_ok_and(|it| it.chunk.is_empty()))
            .peekable();
        if number > 0 && chunks.peek().is_none() {
            return Ok(());
        }
        let segments = chunks.flat_map(|claimed| match claimed {
            Ok(claimed) => claimed.chunk.feed(&plan.opener).segments,
            Err(error) => Box::new(std::iter::once(Err(error))),
        });
        let task = plan.task(number, &[]);
        let feed = Feed::of_segments(context, Cancel::default(), segments);
        let map = |output: &mut dyn Sink| {
            let work = || plan.job.map.step.run(&task, feed, output);
            let counters = &context.control.counters;
            let ran = counters.attempt(task.role.into(), String::new, work, is_failure);
            ran.map(|()| counters.map_tasks.add(1))
        };
        // A sorter takes each mapper's output whole, since it makes nothing wait.
        if plan.job.reduce.is_some() {
            let mut attempt = gather.attempt(&task, Place::whole(number))?;
            map(&mut attempt)?;
            return attempt.commit(None);
        }
        let mut batches = Batches {
            gather,
            task: &task,
            batch_count: &batch_count,
            terminator: plan.job.terminator,
            unsent: Spool::new(&context.spool_space),
        };
        map(&mut batches)?;
        if batches.unsent.length_bytes() > 0 {
            batches.push(vec![plan.job.terminator].into())?;
        }
        Ok(())
    })?;
    let end = Place {
        unit: 0,
        chunk: *lock(&batch_count),
        is_last: true,
    };
    gather.attempt(&plan.task(0, &[]), end)?.commit(None)
}

struct Batches<'a> {
    gather: &'a dyn Gather,
    task: &'a Task<'a>,
    /// Held while a batch is delivered, so that a slow output holds the mappers back.
    batch_count: &'a Mutex<u64>,
    terminator: u8,
    unsent: Spool,
}

impl Sink for Batches<'_> {
    fn push(&mut self, mut piece: Bytes) -> io::Result<()> {
        if let Some(last) = memchr::memrchr(self.terminator, &piece) {
            let mut batch_count = lock(self.batch_count);
            let place = Place {
                unit: 0,
                chunk: *batch_count,
                is_last: false,
            };
            let mut attempt = self.gather.attempt(self.task, place)?;
            self.unsent.drain_into(&mut attempt)?;
            attempt.push(piece.split_to(last + 1))?;
            attempt.commit(None)?;
            *batch_count += 1;
        }
        self.unsent.push(piece)
    }

    fn finish(&mut self) -> io::Result<()> {
        Ok(())
    }
}

//! Puts the output of concurrent tasks in order.
//!
//! Each part has a turn: the place whose output comes next, and with it the part's sink. An attempt
//! that may not be repeated takes the turn when it comes, and streams straight through. Any other
//! is spooled. Whoever commits writes everything that has become due, so there is no writer thread
//! to wait for, and parts are written in parallel.

mod attempt;

use std::collections::{BTreeMap, HashMap};
use std::sync::{Condvar, Mutex};

use pipemill_codecs::{Bytes, Sink, copy};

use attempt::OrderedAttempt;

use super::{Destination, PartSink};
use crate::context::{Context, lock};
use crate::control::TICK;
use crate::error::Result;
use crate::gather::{Attempt, Gather, Place, Position, Ticket};
use crate::resume::{Progress, Shelf};
use crate::spool::Spool;
use crate::step::Task;
use crate::trace::{Serial, Strand};

/// What the tasks that deliver are like.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Deliveries {
    /// An attempt that fails may be followed by another.
    Repeatable,
    /// An attempt that fails ends the job.
    Final,
    /// The same, and they do no work of their own: their output is cheaper to delay than to spill,
    /// and to make again than to keep.
    Copies,
}

pub struct Ordered<'a> {
    context: &'a Context,
    destination: &'a Destination,
    unit_count: usize,
    /// Whether a failed attempt ends the job.
    is_final: bool,
    is_copy: bool,
    /// How far earlier runs got with each part.
    resumed: HashMap<usize, Progress>,
    header: Bytes,
    parts: Mutex<HashMap<usize, Part>>,
    turn_passed: Condvar,
}

struct Part {
    /// `None` while an attempt or a committer has it.
    turn: Option<Turn>,
    waiting: BTreeMap<Position, (Spool, Place, Ticket)>,
}

struct Turn {
    part: usize,
    due: Position,
    sink: Option<Strand<Box<dyn PartSink>>>,
}

impl<'a> Ordered<'a> {
    /// Units must be started in order. `header` goes on top of the first part.
    pub fn new(
        context: &'a Context,
        destination: &'a Destination,
        unit_count: usize,
        deliveries: Deliveries,
        header: Bytes,
    ) -> Result<Self> {
        let is_copy = deliveries == Deliveries::Copies;
        let resumed = destination.state.as_ref().map(|state| {
            let path_of = |part| destination.kept_paths(state, part, unit_count)[0].clone();
            state.survey(context, path_of, is_copy)
        });
        Ok(Self {
            context,
            destination,
            unit_count,
            is_final: deliveries != Deliveries::Repeatable,
            is_copy,
            resumed: resumed.transpose()?.unwrap_or_default(),
            header,
            parts: Mutex::default(),
            turn_passed: Condvar::new(),
        })
    }

    fn has_parts(&self) -> bool {
        self.destination.staging_dir().is_some()
    }

    fn part_number(&self, unit: usize) -> usize {
        if self.has_parts() { unit } else { 0 }
    }

    fn ends_part(&self, place: Place) -> bool {
        place.is_last && (self.has_parts() || place.unit + 1 == self.unit_count)
    }

    /// The first chunk that this run has to write of the part that `unit` belongs to.
    fn first_due(&self, unit: usize) -> Position {
        let number = self.part_number(unit);
        self.resumed
            .get(&number)
            .map_or((number, 0), Progress::next)
    }

    /// The part that `place` belongs to.
    fn part<'p>(&self, parts: &'p mut HashMap<usize, Part>, place: Place) -> &'p mut Part {
        let number = self.part_number(place.unit);
        parts.entry(number).or_insert_with(|| Part {
            turn: Some(Turn {
                part: number,
                due: self.first_due(place.unit),
                sink: None,
            }),
            waiting: BTreeMap::new(),
        })
    }

    /// Takes the turn if it is `place`'s, first waiting up to a tick if `may_wait`.
    fn take_turn(&self, place: Place, may_wait: bool) -> Option<Turn> {
        let mut parts = lock(&self.parts);
        let is_due = |turn: &mut Turn| turn.due == place.position();
        let turn = self.part(&mut parts, place).turn.take_if(is_due);
        if turn.is_none() && may_wait {
            drop(self.turn_passed.wait_timeout(parts, TICK));
        }
        turn
    }

    /// The part's sink, opened on first use.
    fn sink<'t>(&self, turn: &'t mut Turn) -> Result<&'t mut Strand<Box<dyn PartSink>>> {
        let sink = match turn.sink.take() {
            Some(sink) => sink,
            None => {
                let header = if turn.part == 0 {
                    self.header.clone()
                } else {
                    Bytes::new()
                };
                let progress = self.resumed.get(&turn.part).copied();
                let sink = self.destination.part(
                    self.context,
                    (turn.part, self.unit_count),
                    progress,
                    header,
                )?;
                self.context.control.counters.strand(Serial::Output, sink)
            }
        };
        Ok(turn.sink.insert(sink))
    }

    fn write(&self, turn: &mut Turn, spool: &mut Spool) -> Result<()> {
        if spool.length_bytes() > 0 {
            self.sink(turn)?.time(|sink| spool.drain_into(sink))?;
        }
        Ok(())
    }

    /// Moves on from `written`, writing whatever waits, until the part ends or a chunk is missing.
    fn pass_turn(&self, mut turn: Turn, mut written: Place) -> Result<()> {
        loop {
            if self.ends_part(written) {
                lock(&self.parts).remove(&turn.part);
                return self.finish(turn);
            }
            if self.destination.state.is_some() {
                self.sink(&mut turn)?.time(|sink| sink.end_chunk(written))?;
            }
            turn.due = written.next();
            let mut parts = lock(&self.parts);
            let part = self.part(&mut parts, written);
            let Some((mut spool, place, _ticket)) = part.waiting.remove(&turn.due) else {
                part.turn = Some(turn);
                self.turn_passed.notify_all();
                return Ok(());
            };
            drop(parts);
            self.write(&mut turn, &mut spool)?;
            written = place;
        }
    }

    fn finish(&self, mut turn: Turn) -> Result<()> {
        let is_lazy = self.destination.is_lazy();
        if turn.sink.is_some() || !is_lazy || self.resumed.contains_key(&turn.part) {
            return Ok(self.sink(&mut turn)?.finish()?);
        }
        self.destination.state.as_ref().map_or(Ok(()), |state| {
            self.destination.discard_part(turn.part, self.unit_count);
            state.note_omitted(turn.part)
        })
    }
}

impl Gather for Ordered<'_> {
    fn attempt<'a>(&'a self, _: &Task<'a>, place: Place) -> Result<Box<dyn Attempt + 'a>> {
        Ok(Box::new(OrderedAttempt::new(self, place, true)))
    }

    fn restore(&self, place: Place, ticket: &mut Ticket) -> Result<bool> {
        if place.position() < self.first_due(place.unit) {
            return Ok(true);
        }
        let Some(mut kept) = self.context.unshelve(Shelf::Chunks, place.position())? else {
            return Ok(false);
        };
        let mut attempt = Box::new(OrderedAttempt::new(self, place, false));
        copy(&mut kept, &mut attempt)?;
        attempt.commit(ticket.take()).map(|()| true)
    }

    fn has_all_of(&self, unit: usize) -> bool {
        unit < self.first_due(unit).0
    }
}

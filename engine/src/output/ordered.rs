//! Puts the output of concurrent tasks in order.
//!
//! Each part has a turn: the place whose output comes next, and with it the part's sink. An attempt
//! that may not be repeated takes the turn when it comes, and streams straight through. Any other
//! is spooled. Whoever commits writes everything that has become due, so there is no writer thread
//! to wait for, and parts are written in parallel.

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::sync::{Condvar, Mutex};

use pipemill_codecs::{Bytes, Sink};

use super::Destination;
use crate::context::{Context, lock};
use crate::control::TICK;
use crate::error::Result;
use crate::gather::{Attempt, Gather, Place, Ticket};
use crate::spool::Spool;
use crate::step::Task;

/// A unit and a chunk of it.
type Position = (usize, u64);

pub struct Ordered<'a> {
    context: &'a Context,
    destination: &'a Destination,
    unit_count: usize,
    /// Whether a failed attempt ends the job.
    is_final: bool,
    /// Whether an attempt waits for its turn when memory is used up, in place of going to disk.
    is_patient: bool,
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
    sink: Option<Box<dyn Sink>>,
}

impl<'a> Ordered<'a> {
    /// Units must be started in order. `header` goes on top of the first part.
    pub fn new(
        context: &'a Context,
        destination: &'a Destination,
        unit_count: usize,
        retries: u32,
        header: Bytes,
    ) -> Self {
        Self {
            context,
            destination,
            unit_count,
            is_final: retries == 0,
            is_patient: false,
            header,
            parts: Mutex::default(),
            turn_passed: Condvar::new(),
        }
    }

    /// For steps that do no work of their own, whose output is cheaper to delay than to spill.
    pub fn patient(mut self, is_patient: bool) -> Self {
        self.is_patient = is_patient && self.is_final;
        self
    }

    fn has_parts(&self) -> bool {
        self.destination.folder().is_some()
    }

    /// The part that `place` belongs to.
    fn part<'p>(&self, parts: &'p mut HashMap<usize, Part>, place: Place) -> &'p mut Part {
        let number = if self.has_parts() { place.unit } else { 0 };
        parts.entry(number).or_insert_with(|| Part {
            turn: Some(Turn {
                part: number,
                due: (number, 0),
                sink: None,
            }),
            waiting: BTreeMap::new(),
        })
    }

    /// Takes the turn if it is `place`'s, first waiting up to a tick if `may_wait`.
    fn take_turn(&self, place: Place, may_wait: bool) -> Option<Turn> {
        let mut parts = lock(&self.parts);
        let is_due = |turn: &mut Turn| turn.due == (place.unit, place.chunk);
        let turn = self.part(&mut parts, place).turn.take_if(is_due);
        if turn.is_none() && may_wait {
            drop(self.turn_passed.wait_timeout(parts, TICK));
        }
        turn
    }

    /// The part's sink, opened on first use.
    fn sink<'t>(&self, turn: &'t mut Turn) -> Result<&'t mut Box<dyn Sink>> {
        let sink = match turn.sink.take() {
            Some(sink) => sink,
            None => {
                let mut sink = self
                    .destination
                    .part(self.context, turn.part, self.unit_count)?;
                if turn.part == 0 {
                    sink.push(self.header.clone())?;
                }
                sink
            }
        };
        Ok(turn.sink.insert(sink))
    }

    fn write(&self, turn: &mut Turn, spool: &mut Spool) -> Result<()> {
        if spool.length_bytes() > 0 {
            spool.drain_into(self.sink(turn)?)?;
        }
        Ok(())
    }

    /// Moves on from `written`, writing whatever waits, until the part ends or a chunk is missing.
    fn pass_turn(&self, mut turn: Turn, mut written: Place) -> Result<()> {
        loop {
            if written.is_last && (self.has_parts() || written.unit + 1 == self.unit_count) {
                lock(&self.parts).remove(&turn.part);
                let is_lazy = self
                    .destination
                    .folder()
                    .is_some_and(|folder| folder.is_lazy);
                if turn.sink.is_some() || !is_lazy {
                    self.sink(&mut turn)?.finish()?;
                }
                return Ok(());
            }
            turn.due = match written.is_last {
                true => (written.unit + 1, 0),
                false => (written.unit, written.chunk + 1),
            };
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
}

impl Gather for Ordered<'_> {
    fn attempt<'a>(&'a self, _: &Task<'a>, place: Place) -> Result<Box<dyn Attempt + 'a>> {
        Ok(Box::new(OrderedAttempt {
            ordered: self,
            place,
            spool: Spool::new(&self.context.spool_space),
            turn: None,
        }))
    }
}

struct OrderedAttempt<'a> {
    ordered: &'a Ordered<'a>,
    place: Place,
    spool: Spool,
    turn: Option<Turn>,
}

impl OrderedAttempt<'_> {
    /// An attempt that is a whole part can be taken back by starting the part again.
    fn is_whole_part(&self) -> bool {
        self.ordered.has_parts() && self.place == Place::whole(self.place.unit)
    }
}

impl Sink for OrderedAttempt<'_> {
    fn push(&mut self, mut piece: Bytes) -> io::Result<()> {
        let ordered = self.ordered;
        let mut may_wait = false;
        while !piece.is_empty() {
            if self.turn.is_none() && (ordered.is_final || self.is_whole_part()) {
                self.turn = ordered.take_turn(self.place, may_wait);
            }
            if let Some(turn) = &mut self.turn {
                ordered.write(turn, &mut self.spool)?;
                return ordered.sink(turn)?.push(piece);
            }
            if !ordered.is_patient {
                return self.spool.push(piece);
            }
            ordered.context.control.cancel.check()?;
            piece = self.spool.try_keep(piece).err().unwrap_or_default();
            may_wait = true;
        }
        Ok(())
    }

    fn finish(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Attempt for OrderedAttempt<'_> {
    fn commit(mut self: Box<Self>, ticket: Ticket) -> Result<()> {
        let (ordered, place) = (self.ordered, self.place);
        let mut spool =
            std::mem::replace(&mut self.spool, Spool::new(&ordered.context.spool_space));
        let mut turn = match self.turn.take() {
            Some(turn) => turn,
            None => {
                let position = (place.unit, place.chunk);
                let mut parts = lock(&ordered.parts);
                let part = ordered.part(&mut parts, place);
                let Some(turn) = part.turn.take_if(|turn| turn.due == position) else {
                    part.waiting.insert(position, (spool, place, ticket));
                    return Ok(());
                };
                turn
            }
        };
        ordered.write(&mut turn, &mut spool)?;
        drop(ticket);
        ordered.pass_turn(turn, place)
    }
}

impl Drop for OrderedAttempt<'_> {
    fn drop(&mut self) {
        if let Some(turn) = self.turn.take().filter(|_| self.is_whole_part()) {
            self.ordered
                .destination
                .discard_part(turn.part, self.ordered.unit_count);
            lock(&self.ordered.parts).remove(&turn.part);
        }
    }
}

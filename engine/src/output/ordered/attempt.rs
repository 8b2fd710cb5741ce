//! One attempt's way into the ordered output.

use std::io;

use pipemill_codecs::{Bytes, Sink};

use super::{Ordered, Turn};
use crate::context::lock;
use crate::error::Result;
use crate::gather::{Attempt, Place, Ticket};
use crate::resume::{Shelf, Shelved};
use crate::spool::Spool;

pub struct OrderedAttempt<'a> {
    ordered: &'a Ordered<'a>,
    place: Place,
    spool: Spool,
    turn: Option<Turn>,
    /// Whether a later run should have this output even if it has to wait for its turn.
    needs_shelf: bool,
    /// A copy of it all, where even its turn will not get all of it into the file.
    shelved: Option<Shelved<'a>>,
}

impl<'a> OrderedAttempt<'a> {
    /// With `is_new`, the output is not on the shelf already.
    pub fn new(ordered: &'a Ordered<'a>, place: Place, is_new: bool) -> Self {
        let state = ordered
            .context
            .state
            .as_deref()
            .filter(|_| is_new && !ordered.is_copy);
        let lingers = ordered.destination.encoding.is_some() && !ordered.ends_part(place);
        Self {
            ordered,
            place,
            spool: Spool::new(&ordered.context.spool_space),
            turn: None,
            needs_shelf: state.is_some() && !lingers,
            shelved: state
                .filter(|_| lingers)
                .map(|it| it.shelve(Shelf::Chunks, place.position())),
        }
    }

    /// An attempt that is a whole part can be taken back by starting the part again.
    fn is_whole_part(&self) -> bool {
        self.ordered.has_parts() && self.place == Place::whole(self.place.unit)
    }

    fn shelve(&mut self) -> Result<()> {
        let (ordered, place) = (self.ordered, self.place);
        if let Some(state) = ordered
            .context
            .state
            .as_deref()
            .filter(|_| self.needs_shelf)
        {
            self.turn = self.turn.take().or_else(|| ordered.take_turn(place, false));
            if self.turn.is_none() {
                self.spool.copy_into(
                    self.shelved
                        .insert(state.shelve(Shelf::Chunks, place.position())),
                )?;
            }
        }
        Ok(self
            .shelved
            .take()
            .map_or(Ok(()), |mut shelved| shelved.finish())?)
    }
}

impl Sink for OrderedAttempt<'_> {
    fn push(&mut self, mut piece: Bytes) -> io::Result<()> {
        if let Some(shelved) = &mut self.shelved {
            shelved.push(piece.clone())?;
        }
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
            if !ordered.is_copy {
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
        self.shelve()?;
        let (ordered, place) = (self.ordered, self.place);
        let mut spool =
            std::mem::replace(&mut self.spool, Spool::new(&ordered.context.spool_space));
        let mut turn = match self.turn.take() {
            Some(turn) => turn,
            None => {
                let mut parts = lock(&ordered.parts);
                let part = ordered.part(&mut parts, place);
                let Some(turn) = part.turn.take_if(|turn| turn.due == place.position()) else {
                    part.waiting
                        .insert(place.position(), (spool, place, ticket));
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

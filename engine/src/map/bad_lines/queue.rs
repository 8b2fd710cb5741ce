//! Lets only the earliest chunk that fails be searched, so that the first bad line is the one named.

use std::collections::BTreeMap;
use std::sync::Mutex;

use crate::context::lock;
use crate::control::{Cancel, TICK};
use crate::error::Result;
use crate::gather::Place;

/// The chunks that have begun and are not committed, and whether each will end the job.
#[derive(Default)]
pub struct Queue(Mutex<BTreeMap<Place, bool>>);

impl Queue {
    /// Behind a chunk that will end the job, this waits for that end.
    pub fn enter(&self, place: Place, cancel: &Cancel) -> Result<()> {
        lock(&self.0).insert(place, false);
        self.wait(place, cancel, |has_failed| has_failed)
    }

    pub fn leave(&self, place: Place) {
        lock(&self.0).remove(&place);
    }

    /// Waits until every earlier chunk has been committed.
    pub fn fail(&self, place: Place, cancel: &Cancel) -> Result<()> {
        lock(&self.0).insert(place, true);
        self.wait(place, cancel, |_| true)
    }

    fn wait(&self, place: Place, cancel: &Cancel, is_awaited: fn(bool) -> bool) -> Result<()> {
        while lock(&self.0)
            .range(..place)
            .any(|(_, has_failed)| is_awaited(*has_failed))
        {
            cancel.check()?;
            std::thread::sleep(TICK);
        }
        Ok(())
    }
}

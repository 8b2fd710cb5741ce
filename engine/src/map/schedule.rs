//! Hands out chunks to the slots, earliest first.
//!
//! While one slot is busy cutting a stream, the next starts on a later unit, so that many
//! compressed files are decoded at once. Chunks whose output has not been written yet are limited
//! by weight. The earliest unit is held back only by chunks before its own, all of which are
//! running or done, so a slow mapper or a stalled reader delays the job but cannot deadlock it.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Condvar, Mutex, PoisonError};

use pipemill_codecs::BUFFER_BYTES;

use super::chunk::{Chunk, Unit};
use super::cut::Cutter;
use super::open::Opener;
use crate::context::lock;
use crate::control::TICK;
use crate::error::Result;
use crate::gather::{Gather, Place, Ticket};
use crate::trace::{Serial, Strand};

/// A chunk weighs its size in MiB, within these bounds.
const WEIGHT_MAX: u64 = 16;
const WEIGHT_PER_SLOT: u64 = 4 * WEIGHT_MAX;

pub struct Claimed {
    pub chunk: Chunk,
    pub place: Place,
    /// Counts claims, so it is the unit's number where no unit is divisible.
    pub number: usize,
    pub ticket: Ticket,
}

pub struct Schedule<'a> {
    opener: &'a Opener<'a>,
    units: &'a [Unit<'a>],
    gather: &'a dyn Gather,
    shared: Arc<Shared>,
}

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    next_unit: usize,
    claim_count: usize,
    /// The divisible units that have begun and have chunks left, in order.
    open: VecDeque<OpenUnit>,
    /// The weight of each unit's unwritten chunks.
    unwritten: BTreeMap<usize, u64>,
}

type TimedCutter = Box<Strand<Cutter>>;

struct OpenUnit {
    unit: usize,
    next_chunk: u64,
    /// `None` while a slot is using it.
    cutter: Option<TimedCutter>,
    /// Whether that slot will be done so soon that the others should wait for it.
    is_quick: bool,
}

struct Weight {
    shared: Arc<Shared>,
    unit: usize,
    weight: u64,
}

impl Drop for Weight {
    fn drop(&mut self) {
        let mut state = lock(&self.shared.state);
        if let Some(left) = state
            .unwritten
            .remove(&self.unit)
            .map(|all| all - self.weight)
            && left > 0
        {
            state.unwritten.insert(self.unit, left);
        }
        self.shared.changed.notify_all();
    }
}

enum Pick {
    Unit(usize, u64, Option<TimedCutter>),
    Wait,
    Done,
}

impl<'a> Schedule<'a> {
    pub fn new(opener: &'a Opener<'a>, units: &'a [Unit<'a>], gather: &'a dyn Gather) -> Self {
        Self {
            opener,
            units,
            gather,
            shared: Arc::default(),
        }
    }

    /// The next chunk to map, or `None` when all have been claimed.
    pub fn claim(&self) -> Result<Option<Claimed>> {
        let mut state = lock(&self.shared.state);
        let (unit, chunk_index, cutter) = loop {
            self.opener.context.control.cancel.check()?;
            match self.pick(&mut state) {
                Pick::Unit(unit, chunk_index, cutter) => break (unit, chunk_index, cutter),
                Pick::Done => return Ok(None),
                Pick::Wait => {
                    let waited = self.shared.changed.wait_timeout(state, TICK);
                    state = waited.unwrap_or_else(PoisonError::into_inner).0;
                }
            }
        };
        let number = state.claim_count;
        state.claim_count += 1;
        drop(state);

        let whole = |chunk: Chunk| {
            let sizes = chunk
                .spans
                .iter()
                .map(|span| span.input.size_bytes().unwrap_or(u64::MAX));
            let length = sizes.fold(0, u64::saturating_add);
            (chunk, length, true)
        };
        let (chunk, length, is_last) = match &self.units[unit] {
            Unit::Whole(indices) => whole(Chunk::of_inputs(self.opener.job, indices.clone())),
            Unit::Split(spans) => whole(Chunk::of_split(spans)),
            Unit::Divisible(index) => self.cut(unit, *index, cutter)?,
        };
        let weight = (length >> 20).clamp(1, WEIGHT_MAX);
        *lock(&self.shared.state).unwritten.entry(unit).or_default() += weight;
        let shared = Arc::clone(&self.shared);
        Ok(Some(Claimed {
            chunk,
            place: Place {
                unit,
                chunk: chunk_index,
                is_last,
            },
            number,
            ticket: Some(Box::new(Weight {
                shared,
                unit,
                weight,
            })),
        }))
    }

    fn pick(&self, state: &mut State) -> Pick {
        let weight_max = WEIGHT_PER_SLOT * self.opener.context.budget.slot_count as u64;
        let has_room = |last_unit: usize| {
            state
                .unwritten
                .range(..=last_unit)
                .map(|(_, weight)| weight)
                .sum::<u64>()
                < weight_max
        };
        let has_room_ahead = has_room(usize::MAX);
        for (position, open) in state.open.iter_mut().enumerate() {
            if !(has_room_ahead || position == 0 && has_room(open.unit)) {
                return Pick::Wait;
            }
            if let Some(cutter) = open.cutter.take() {
                open.next_chunk += 1;
                return Pick::Unit(open.unit, open.next_chunk - 1, Some(cutter));
            }
            if open.is_quick {
                return Pick::Wait;
            }
        }
        while let Some(Unit::Divisible(index)) = self.units.get(state.next_unit)
            && self.gather.has_all_of(state.next_unit)
        {
            let size_bytes = self.opener.job.inputs[*index].size_bytes();
            self.opener
                .context
                .control
                .counters
                .skipped_bytes
                .add(size_bytes.unwrap_or(0));
            state.next_unit += 1;
        }
        let unit = state.next_unit;
        match self.units.get(unit) {
            None if state.open.is_empty() => return Pick::Done,
            None => return Pick::Wait,
            Some(_) if !has_room_ahead => return Pick::Wait,
            Some(Unit::Divisible(index)) => {
                // Whether a large file is compressed will be known in a moment.
                let size_bytes = self.opener.job.inputs[*index].size_bytes();
                let is_quick = size_bytes.is_some_and(|size| size > BUFFER_BYTES as u64);
                state.open.push_back(OpenUnit {
                    unit,
                    next_chunk: 1,
                    cutter: None,
                    is_quick,
                });
            }
            Some(_) => {}
        }
        state.next_unit += 1;
        Pick::Unit(unit, 0, None)
    }

    fn cut(
        &self,
        unit: usize,
        index: usize,
        cutter: Option<TimedCutter>,
    ) -> Result<(Chunk, u64, bool)> {
        let update = |change: &mut dyn FnMut(&mut OpenUnit) -> bool| {
            lock(&self.shared.state)
                .open
                .retain_mut(|open| open.unit != unit || change(open));
            self.shared.changed.notify_all();
        };
        let mut cutter = match cutter {
            Some(cutter) => cutter,
            None => {
                let cutter = Cutter::open(self.opener, index)?;
                update(&mut |open| {
                    open.is_quick = cutter.is_quick();
                    true
                });
                let counters = &self.opener.context.control.counters;
                Box::new(counters.strand(Serial::Input, cutter))
            }
        };
        let (chunk, length, is_last) = cutter.time(|it| it.cut(self.opener))?;
        let mut cutter = (!is_last).then_some(cutter);
        update(&mut |open| {
            open.cutter = cutter.take();
            !is_last
        });
        Ok((chunk, length, is_last))
    }
}

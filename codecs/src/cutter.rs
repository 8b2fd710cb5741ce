//! Decides where an encoder's blocks end.
//!
//! A block is cut only once a byte beyond it has arrived, and then at its last line end. So the
//! cuts depend on the bytes alone.
//!
//! A format with a [`Gauge`] needs every byte looked at, which one thread can do for some 60 lanes.
//! With more, lanes survey the input first, and this thread reads only the bytes near each cut.

use std::collections::VecDeque;

use bytes::Bytes;

use crate::backlog::Backlog;
use crate::format::{Format, Gauge, Span};
use crate::{BUFFER_BYTES, Pending, Workers};

/// Handing a smaller piece to a lane costs about as much as gauging it.
const SURVEYED_BYTES_MIN: usize = 128 << 10;

pub(crate) struct Cutter {
    format: &'static dyn Format,
    level: u32,
    /// The pieces after `input`, each with its survey if it has one.
    waiting: VecDeque<(Bytes, Option<Pending<Vec<Span>>>)>,
    input: Backlog,
    /// What surveys have found in `input`, in order.
    spans: VecDeque<Span>,
    /// Where the open block starts.
    start_bytes: u64,
    /// Up to where the input is known to fit in the open block.
    fitted_bytes: u64,
    end_bytes: u64,
    gauge: Option<Box<dyn Gauge>>,
}

impl Cutter {
    pub fn new(format: &'static dyn Format, level: u32) -> Self {
        Self {
            format,
            level,
            waiting: VecDeque::new(),
            input: Backlog::default(),
            spans: VecDeque::new(),
            start_bytes: 0,
            fitted_bytes: 0,
            end_bytes: 0,
            gauge: format.gauge(level),
        }
    }

    /// Where the open block starts.
    pub fn start_bytes(&self) -> u64 {
        self.start_bytes
    }

    /// Takes over the start of `piece` or all of it, which `surveyors` may look at.
    pub fn push_from(&mut self, piece: &mut Bytes, surveyors: Option<&Workers>) {
        let surveyors =
            surveyors.filter(|_| self.gauge.is_some() && piece.len() >= SURVEYED_BYTES_MIN);
        let piece =
            piece.split_to(surveyors.map_or(piece.len(), |_| piece.len().min(BUFFER_BYTES)));
        let survey = surveyors.map(|workers| {
            let (format, piece, offset_bytes) = (self.format, piece.clone(), self.end_bytes);
            workers.spawn(move |_| format.survey(&piece, offset_bytes))
        });
        self.end_bytes += piece.len() as u64;
        self.waiting.push_back((piece, survey));
    }

    /// Closes the open block if it is full. Up to `waiting_max` pieces may stay unseen, while their
    /// surveys are under way.
    pub fn next_block(&mut self, waiting_max: usize) -> Option<Vec<Bytes>> {
        while !self.overflows() {
            let must_wait = self.waiting.len() > waiting_max;
            let (piece, survey) = (self.waiting).pop_front_if(|(_, survey)| {
                must_wait || survey.as_ref().is_none_or(Pending::is_ready)
            })?;
            self.spans
                .extend(survey.into_iter().flat_map(Pending::wait));
            self.input.push(piece);
        }
        Some(self.close(self.last_line_end().unwrap_or(self.fitted_bytes)))
    }

    /// Closes the open block early, once `next_block(0)` has no more. It may have no pieces.
    pub fn rest(&mut self) -> Vec<Bytes> {
        if self.start_bytes == self.end_bytes {
            return Vec::new();
        }
        self.close(self.end_bytes)
    }

    fn close(&mut self, end_bytes: u64) -> Vec<Bytes> {
        let pieces = self.input.slice(self.start_bytes..end_bytes);
        self.input.release(end_bytes);
        (self.start_bytes, self.fitted_bytes) = (end_bytes, end_bytes);
        self.gauge = self.format.gauge(self.level);
        pieces
    }

    /// Fits new input into the open block, and says whether some is left over.
    fn overflows(&mut self) -> bool {
        let limit_bytes = self.start_bytes + self.format.block_bytes(self.level) as u64;
        while let Some(Span { range, cost }) = self.spans.pop_front() {
            if !self.fit(range.start.min(limit_bytes)) || self.fitted_bytes == limit_bytes {
                self.spans.push_front(Span { range, cost });
                return true;
            }
            // A span that is not taken whole is gauged on the way to the next.
            if range.end <= limit_bytes && self.gauge.as_mut().is_some_and(|gauge| gauge.skip(cost))
            {
                self.fitted_bytes = range.end;
            }
        }
        self.fit(limit_bytes);
        self.fitted_bytes < self.input.end_bytes()
    }

    /// Gauges the input up to `end_bytes`, and says whether it all fitted.
    fn fit(&mut self, end_bytes: u64) -> bool {
        if self.fitted_bytes == end_bytes {
            return true;
        }
        self.input
            .slice(self.fitted_bytes..end_bytes)
            .iter()
            .all(|piece| {
                let fitting_bytes = self
                    .gauge
                    .as_mut()
                    .map_or(piece.len(), |gauge| gauge.take(piece));
                self.fitted_bytes += fitting_bytes as u64;
                fitting_bytes == piece.len()
            })
    }

    /// The offset after the last newline in the open block.
    fn last_line_end(&self) -> Option<u64> {
        let pieces = self.input.slice(self.start_bytes..self.fitted_bytes);
        let mut offset_bytes = self.fitted_bytes;
        pieces.iter().rev().find_map(|piece| {
            offset_bytes -= piece.len() as u64;
            memchr::memrchr(b'\n', piece).map(|index| offset_bytes + index as u64 + 1)
        })
    }
}

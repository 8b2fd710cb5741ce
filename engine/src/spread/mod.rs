//! One [`Job`](crate::Job), spread over processes that somebody else schedules, such as the tasks
//! of a cluster.
//!
//! A [`Coordinator`] divides the input into [`Share`]s. A [`Worker`] rebuilds the job, and maps one
//! share or reduces one partition. Each attempt writes only in a folder of its own, so it can be
//! repeated, or run twice at once. The coordinator then publishes the folders of the attempts that
//! count.
//!
//! Whoever schedules them also carries sorted map output to the reducers. A reducer must get its
//! partition's pieces in order of share, and each share's as they were sent: that keeps equal keys
//! in input order.

mod coordinator;
mod divide;
mod publish;
mod share;
mod worker;

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use pipemill_codecs::Bytes;

pub use coordinator::Coordinator;
pub use divide::ShareSizes;
pub(crate) use publish::Pieces;
pub use share::{Outline, Share};
pub use worker::Worker;

use crate::input::Input;

/// Where the work of this process lies in its job. By default it is all of the job.
#[derive(Default)]
pub(crate) struct Portion {
    /// The job's number for the first unit here, and its count of units.
    pub first_unit: usize,
    pub unit_count: Option<usize>,
    /// How many attempts at this portion came before.
    pub attempt: u32,
    /// Whether other processes have input before this, and after it.
    pub is_preceded: bool,
    pub is_followed: bool,
    /// Where it starts in its first input, and ends in its last. Both are line ends of plain files.
    pub start: u64,
    pub end: Option<u64>,
    /// The job's first header, and the input that it is from.
    pub header: Option<(Arc<Input>, Bytes)>,
    /// What programs are told that inputs are called, by the paths that lead to them here.
    pub names: HashMap<PathBuf, Option<OsString>>,
}

impl Portion {
    /// Which bytes belong to it of input `index` of `count`.
    pub fn window(&self, index: usize, count: usize) -> Range<u64> {
        let end = self.end.filter(|_| index + 1 == count);
        (if index == 0 { self.start } else { 0 })..end.unwrap_or(u64::MAX)
    }

    /// The job's number and count for part `number` of the `count` here.
    pub fn part(&self, (number, count): (usize, usize)) -> (usize, usize) {
        (self.first_unit + number, self.unit_count.unwrap_or(count))
    }

    /// The name that the user gave `input`. Standard input has none.
    pub fn name_of<'a>(&'a self, input: &'a Input) -> Option<&'a OsStr> {
        match self.names.get(&input.path) {
            Some(name) => name.as_deref(),
            None => (!input.is_stdin()).then_some(input.path.as_os_str()),
        }
    }
}

//! Hadoop's counters. An attempt counts on its own, and is added to the job's only if it succeeds.

use std::collections::{BTreeMap, HashMap};
use std::sync::Mutex;

use crate::context::lock;
use crate::control::Counter;
use crate::error::{Error, Result};
use crate::step::Role;

/// How many different counters a job's programs may report. Hadoop allows 120.
pub const USER_COUNTERS_MAX: usize = 100_000;

const ROLES: [Role; 3] = [Role::Mapper, Role::Combiner, Role::Reducer];

/// What the framework counts.
#[derive(Debug, Default)]
pub struct Tally {
    /// Records read.
    pub input_records: Counter,
    /// Runs of equal keys among them, where the sorter has not counted those.
    pub input_groups: Counter,
    /// Records written.
    pub output_records: Counter,
    /// The size of map output as Hadoop would store it, which mappers or else reducers count.
    pub mapped_bytes: Counter,
    /// The size of the splits, as stored.
    pub read_bytes: Counter,
    /// Lines left out for their length.
    pub skipped_lines: Counter,
    /// XML records left out for having no end.
    pub unclosed_records: Counter,
}

impl Tally {
    fn counters(&self) -> [&Counter; 7] {
        let Self {
            input_records,
            input_groups,
            output_records,
            mapped_bytes,
            read_bytes,
            skipped_lines,
            unclosed_records,
        } = self;
        [
            input_records,
            input_groups,
            output_records,
            mapped_bytes,
            read_bytes,
            skipped_lines,
            unclosed_records,
        ]
    }
}

/// The totals of the mappers, the combiners or the reducers.
#[derive(Debug, Default)]
pub struct PhaseTotals {
    /// Of the attempts that succeeded.
    pub tally: Tally,
    /// Attempts that were started.
    pub launched_attempts: Counter,
    /// Attempts that failed.
    pub failed_attempts: Counter,
}

/// What one attempt's program has reported, by `GROUP,NAME`.
pub(super) type UserCounters = HashMap<Vec<u8>, i64>;

/// A job's counters.
#[derive(Debug, Default)]
pub struct Totals {
    phases: [PhaseTotals; 3],
    user: Mutex<UserCounters>,
}

impl Totals {
    /// Those of one kind of task.
    pub fn of(&self, role: Role) -> &PhaseTotals {
        &self.phases[role as usize]
    }

    /// What programs have reported, by group and name.
    pub fn user_counters(&self) -> BTreeMap<String, BTreeMap<String, i64>> {
        let mut groups = BTreeMap::<_, BTreeMap<_, i64>>::new();
        for (key, amount) in &*lock(&self.user) {
            let key = String::from_utf8_lossy(key);
            let (group, name) = key.split_once(',').unwrap_or_default();
            let total = groups
                .entry(group.to_owned())
                .or_default()
                .entry(name.to_owned())
                .or_default();
            *total = total.wrapping_add(*amount);
        }
        groups
    }

    /// The same, by `group,name`.
    pub(super) fn reported(&self) -> Vec<(String, i64)> {
        let user = lock(&self.user);
        let named = user
            .iter()
            .map(|(key, it)| (String::from_utf8_lossy(key).into(), *it));
        named.collect()
    }

    pub(super) fn commit(&self, role: Role, tally: &Tally, reported: UserCounters) -> Result<()> {
        for (total, part) in self
            .of(role)
            .tally
            .counters()
            .into_iter()
            .zip(tally.counters())
        {
            total.add(part.get());
        }
        let mut user = lock(&self.user);
        for (key, amount) in reported {
            let total = user.entry(key).or_default();
            *total = total.wrapping_add(amount);
        }
        check_count(&user)
    }

    /// All that has been counted, for another process to [`import`](Self::import).
    pub fn export(&self) -> Vec<(u64, Vec<u8>)> {
        let mut reported = lock(&self.user).clone();
        let export = |role| {
            let (phase, reported) = (self.of(role), std::mem::take(&mut reported));
            let note = note(role, &phase.tally, &reported);
            (phase.launched_attempts.get(), note)
        };
        ROLES.map(export).into()
    }

    /// Adds what another process has counted.
    pub fn import(&self, exported: &[(u64, Vec<u8>)]) -> Result<()> {
        for (phase, (launched_count, note)) in self.phases.iter().zip(exported) {
            phase.launched_attempts.add(*launched_count);
            self.recall(note)?;
        }
        Ok(())
    }

    /// Commits the attempt that [`note`] described.
    pub(super) fn recall(&self, note: &[u8]) -> Result<()> {
        let mut lines = note.split(|byte| *byte == b'\n');
        let number = |text: &[u8]| str::from_utf8(text).ok()?.parse::<i64>().ok();
        let mut numbers = lines
            .next()
            .unwrap_or_default()
            .split(|byte| *byte == b' ')
            .filter_map(number);
        let role = ROLES[numbers.next().unwrap_or(0) as usize % 3];
        let tally = Tally::default();
        tally
            .counters()
            .into_iter()
            .zip(numbers)
            .for_each(|(counter, amount)| counter.add(amount as u64));
        let reported = lines.filter_map(|line| {
            let (amount, key) = line.split_at(memchr::memchr(b' ', line)?);
            Some((key[1..].to_vec(), number(amount)?))
        });
        self.commit(role, &tally, reported.collect())
    }
}

/// An attempt's counters as a resumed job finds them: a line with its role and tally, and a line
/// with the amount and name of each counter that it reported.
pub(super) fn note(role: Role, tally: &Tally, reported: &UserCounters) -> Vec<u8> {
    let amounts = tally.counters().map(|counter| counter.get().to_string());
    let mut note = format!("{} {}", role as u8, amounts.join(" ")).into_bytes();
    for (key, amount) in reported {
        note.extend(format!("\n{amount} ").bytes().chain(key.iter().copied()));
    }
    note
}

pub(super) fn check_count(counters: &UserCounters) -> Result<()> {
    if counters.len() > USER_COUNTERS_MAX {
        return Err(Error::Invalid(format!(
            "the job's programs report more than {USER_COUNTERS_MAX} different counters; \
             is a counter named after the data? Print such counts as output instead"
        )));
    }
    Ok(())
}

//! `reporter:counter:` and `reporter:status:` lines on a program's standard error.

use std::borrow::Cow;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use crate::Control;
use crate::context::lock;
use crate::hadoop::USER_COUNTERS_MAX;
use crate::hadoop::counters::UserCounters;

/// Hadoop cuts a longer group or name to one character less than this.
const GROUP_CHARS_MAX: usize = 128;
const NAME_CHARS_MAX: usize = 64;

/// Programs set their status for every record, so the job shows one only this often.
const STATUS_INTERVAL: Duration = Duration::from_secs(1);

/// When the job last showed a status.
#[derive(Default)]
pub struct StatusClock(Mutex<Option<Instant>>);

impl StatusClock {
    fn take_turn(&self) -> bool {
        let mut last = lock(&self.0);
        let is_due = last.is_none_or(|last| last.elapsed() >= STATUS_INTERVAL);
        if is_due {
            *last = Some(Instant::now());
        }
        is_due
    }
}

/// What one attempt has reported.
pub struct Reporter<'a> {
    pub counters: UserCounters,
    pub status: Option<String>,
    prefix: &'a [u8],
    task_id: &'a str,
    clock: &'a StatusClock,
    control: &'a Control,
    has_warned: bool,
}

impl<'a> Reporter<'a> {
    pub fn new(
        prefix: &'a [u8],
        task_id: &'a str,
        clock: &'a StatusClock,
        control: &'a Control,
    ) -> Self {
        Self {
            counters: UserCounters::new(),
            status: None,
            prefix,
            task_id,
            clock,
            control,
            has_warned: false,
        }
    }

    pub fn is_overfull(&self) -> bool {
        self.counters.len() > USER_COUNTERS_MAX
    }

    /// A [`StderrFilter`](crate::process::StderrFilter). For Hadoop a lone CR ends a line too.
    pub fn take_from(&mut self, line: &[u8]) -> Option<usize> {
        let (mut kept_bytes, mut offset) = (None, 0);
        for part in line
            .strip_suffix(b"\r")
            .unwrap_or(line)
            .split(|byte| *byte == b'\r')
        {
            match part.strip_prefix(self.prefix) {
                Some(report) => self.take(report),
                None => kept_bytes = Some(offset + part.len()),
            }
            offset += part.len() + 1;
        }
        kept_bytes
    }

    fn take(&mut self, report: &[u8]) {
        if let Some(status) = report.strip_prefix(b"status:") {
            let status = self
                .status
                .insert(String::from_utf8_lossy(status.trim_ascii()).into_owned());
            if self.clock.take_turn() {
                self.control
                    .observer
                    .program_stderr(format!("{}: {status}\n", self.task_id).as_bytes());
            }
        } else if let Some((key, amount)) = report.strip_prefix(b"counter:").and_then(parse_counter)
        {
            if let Some(total) = self.counters.get_mut(&*key) {
                *total = total.wrapping_add(amount);
            } else if !self.is_overfull() {
                self.counters.insert(key.into_owned(), amount);
            }
        } else if !std::mem::replace(&mut self.has_warned, true) {
            self.control.observer.warning(&format!(
                "{} reported `{}`, which is neither counter:GROUP,NAME,AMOUNT nor status:TEXT",
                self.task_id,
                String::from_utf8_lossy(report)
            ));
        }
    }
}

/// `GROUP,NAME` and the amount.
fn parse_counter(text: &[u8]) -> Option<(Cow<'_, [u8]>, i64)> {
    let text = text.trim_ascii();
    let mut pieces = text.split(|byte| *byte == b',');
    let (group, name, amount) = (pieces.next()?, pieces.next()?, pieces.next()?);
    let amount = str::from_utf8(amount)
        .ok()?
        .parse()
        .ok()
        .filter(|_| pieces.all(<[u8]>::is_empty))?;
    if group.len() <= GROUP_CHARS_MAX && name.len() <= NAME_CHARS_MAX {
        return Some((text[..group.len() + 1 + name.len()].into(), amount));
    }
    let cut = |bytes, chars_max| -> String {
        let text = String::from_utf8_lossy(bytes);
        let is_over = text.chars().count() > chars_max;
        text.chars()
            .take(chars_max - usize::from(is_over))
            .collect()
    };
    Some((
        format!(
            "{},{}",
            cut(group, GROUP_CHARS_MAX),
            cut(name, NAME_CHARS_MAX)
        )
        .into_bytes()
        .into(),
        amount,
    ))
}

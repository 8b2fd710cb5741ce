//! The thread that drains a child's standard error, in bounded memory. It lives as long as the
//! child does, so it also keeps the watch.

use std::process::ChildStderr;
use std::time::Duration;

use super::StderrFilter;
use super::watch::Watch;
use crate::error::Result;
use crate::read::read_some;

/// A longer line is passed on in parts.
const LINE_BYTES_MAX: usize = 64 << 10;

/// How much of the end is kept, to show if the program fails.
const TAIL_BYTES: usize = 2 << 10;

/// How long a background process, such as `>(gzip > copy.gz)`, is waited for after all else.
const LINGER_TIME: Duration = Duration::from_secs(1);

pub fn drain(
    watch: &Watch<'_>,
    stderr: ChildStderr,
    filter: StderrFilter<'_>,
    is_shown: bool,
    tail: &mut Vec<u8>,
) -> Result<()> {
    let mut unparsed = Vec::with_capacity(LINE_BYTES_MAX);
    let mut messages = Vec::new();
    let mut is_last_round = false;
    while !is_last_round {
        watch.patrol();
        let linger_time = if watch.is_stopped() {
            Duration::ZERO
        } else {
            LINGER_TIME
        };
        is_last_round = watch
            .time_since_end()
            .is_some_and(|time| time > linger_time);
        match read_some(&stderr, &mut unparsed)? {
            Some(0) => is_last_round = true,
            Some(_) => watch.note_progress(),
            None => {}
        }
        let parsed_bytes = filter_lines(&unparsed, is_last_round, filter, &mut messages);
        unparsed.drain(..parsed_bytes);
        if !messages.is_empty() {
            if is_shown {
                watch.detained(|| watch.context.control.observer.program_stderr(&messages));
            }
            tail.extend(&messages[messages.len().saturating_sub(TAIL_BYTES)..]);
            tail.drain(..tail.len().saturating_sub(TAIL_BYTES));
            messages.clear();
        }
    }
    while !watch.wait_for_end() {
        watch.patrol();
    }
    Ok(())
}

/// Appends what `filter` leaves of the lines in `bytes`, and returns how many bytes were used.
fn filter_lines(
    bytes: &[u8],
    is_end: bool,
    filter: StderrFilter<'_>,
    messages: &mut Vec<u8>,
) -> usize {
    let parsed_bytes = match memchr::memrchr(b'\n', bytes) {
        Some(last) if !is_end => last + 1,
        None if !is_end && bytes.len() < LINE_BYTES_MAX => 0,
        _ => bytes.len(),
    };
    let mut rest = &bytes[..parsed_bytes];
    while !rest.is_empty() {
        let length = memchr::memchr(b'\n', rest).unwrap_or(rest.len());
        if let Some(kept) = filter(&rest[..length]) {
            messages.extend(&rest[..kept]);
            messages.push(b'\n');
        }
        rest = rest.get(length + 1..).unwrap_or_default();
    }
    parsed_bytes
}

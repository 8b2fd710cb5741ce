//! The thread that collects a child's standard output.

use std::process::ChildStdout;

use pipemill_codecs::{Buffer, Sink};

use super::watch::Watch;
use crate::error::Result;
use crate::read::read_some;

/// Passes on full buffers, and what there is whenever the child pauses.
pub fn collect(watch: &Watch<'_>, stdout: ChildStdout, output: &mut dyn Sink) -> Result<()> {
    let mut buffer = Buffer::new();
    while !watch.has_failed() {
        let count = read_some(&stdout, &mut buffer)?;
        if count.is_some() {
            watch.note_progress();
        }
        let is_due = count.unwrap_or(0) == 0 || buffer.len() == buffer.capacity();
        if is_due && !buffer.is_empty() {
            let piece = std::mem::take(&mut buffer).freeze();
            // The child is stopped before its output closes, lest it be blamed for SIGPIPE.
            watch.attend(watch.detained(|| output.push(piece)).map_err(Into::into));
        }
        // When stragglers are ended, what is already in the pipe still counts.
        if count == Some(0) || count.is_none() && watch.is_stopped() {
            break;
        }
    }
    Ok(())
}

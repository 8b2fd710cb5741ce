//! Runs a job in a process that can be interrupted.

use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::Duration;

use pipemill_engine::{Cancel, Control, Error, Job, Result};
use signal_hook::consts::{SIGHUP, SIGINT, SIGPIPE, SIGTERM, SIGXFSZ};
use signal_hook::iterator::Signals;
use signal_hook::low_level::emulate_default_handler;

/// How long a job has to clean up. Only a write to a stalled pipe takes longer.
const CLEAN_UP_TIME: Duration = Duration::from_secs(2);

/// Runs `job`. After Ctrl-C, SIGTERM or SIGHUP, or when the reader of the output has gone, it does
/// not return: the job cleans up, and the process ends by that signal, as a shell expects.
pub fn run(job: &Job, control: &Control) -> Result<()> {
    let received = cancel_on_signals(control.cancel.clone())?;
    let result = job.run(control);
    let broken_pipe = matches!(result, Err(Error::OutputClosed)).then_some(SIGPIPE);
    if let Some(signal) = received.get().copied().or(broken_pipe) {
        emulate_default_handler(signal)?;
    }
    result
}

fn cancel_on_signals(cancel: Cancel) -> Result<Arc<OnceLock<i32>>> {
    // With SIGXFSZ caught, a write past `ulimit -f` is an ordinary error.
    let wanted = [SIGINT, SIGTERM, SIGHUP, SIGXFSZ]
        .into_iter()
        .filter(|signal| !is_ignored(*signal));
    let mut signals = Signals::new(wanted)?;
    let received = Arc::new(OnceLock::new());
    let first = Arc::clone(&received);
    thread::Builder::new()
        .name("signals".into())
        .spawn(move || {
            if let Some(signal) = signals.forever().find(|signal| *signal != SIGXFSZ) {
                first.get_or_init(|| signal);
                cancel.cancel();
                thread::sleep(CLEAN_UP_TIME);
                let _ = emulate_default_handler(signal);
            }
        })?;
    Ok(received)
}

/// Whether our parent, `nohup` say, wants `signal` ignored.
fn is_ignored(signal: i32) -> bool {
    // SAFETY: all zeros is a valid `sigaction`, and with no new action the call only fills it in.
    unsafe {
        let mut current: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut current) == 0
            && current.sa_sigaction == libc::SIG_IGN
    }
}

//! Ends our children and all their descendants, even if we are killed outright.
//!
//! `PR_SET_PDEATHSIG` follows the spawning thread and skips grandchildren. Instead one small shell
//! keeps a table of the running process groups, and is told of each change: it reads a byte at a
//! time, so lines must stay short however wide the job. When our end of its pipe closes, for
//! whatever reason, it kills the groups in the table. That misses a child that was just being
//! started, and whatever has left its group, as `timeout` does. So it goes on to kill every process
//! with this job's mark in its environment. A job that ends well dismisses it first.

use std::hash::{BuildHasher, RandomState};
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::Mutex;

use rustix::process::Pid;

use crate::context::lock;
use crate::control::Cancel;
use crate::error::{Doing, Result};

const MARK_VARIABLE: &str = "PIPEMILL_JOB";
const SHELL: &str = "/bin/sh";

/// Further rounds catch what was forked during a search, or showed no environment while in `exec`.
/// The command line avoids the word that `pkill -f pipemill` looks for.
const SCRIPT: &str = r#"last=-1
while read -r row group; do
    [ "$row" != dismissed ] || exit 0
    eval "group_$row=\$group"
    last=$((row > last ? row : last))
done
while [ $last -ge 0 ]; do
    eval "group=\$group_$last"
    [ -z "$group" ] || kill -s KILL -- "-$group"
    last=$((last - 1))
done
for pause in 0 0 0.02; do
    sleep $pause
    for file in $(grep -lsF "$1" /proc/[0-9]*/environ); do
        file=${file#/proc/}
        kill -s KILL "${file%/environ}"
    done
done"#;

pub struct Guardian {
    cancel: Cancel,
    mark: String,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    shell: Option<Child>,
    /// The shell's table.
    groups: Vec<Option<Pid>>,
    /// Whether a program has been stopped, and may have left descendants outside its group.
    has_stopped_any: bool,
}

impl Guardian {
    /// The guardian of the job that `cancel` stops.
    pub fn new(cancel: &Cancel) -> Self {
        Self {
            cancel: cancel.clone(),
            mark: format!("{:016x}", RandomState::new().hash_one(std::process::id())),
            state: Mutex::default(),
        }
    }

    /// Comes before `program` is started. The shell starts with the first, so a job without
    /// programs pays nothing.
    pub fn mark(&self, program: &mut Command) -> Result<()> {
        program.env(MARK_VARIABLE, &self.mark);
        let mut state = lock(&self.state);
        if state.shell.is_none() {
            let mut command = Command::new(SHELL);
            command
                .args(["-c", SCRIPT, "guardian"])
                .arg(format!("{MARK_VARIABLE}={}", self.mark))
                .env_clear()
                .process_group(0);
            command
                .stdin(Stdio::piped())
                .stdout(Stdio::null())
                .stderr(Stdio::null());
            state.shell = Some(command.spawn().doing("start", Path::new(SHELL))?);
        }
        Ok(())
    }

    pub fn add(&self, group: Pid) {
        let mut state = lock(&self.state);
        let free = state.groups.iter().position(Option::is_none);
        let row = free.unwrap_or_else(|| {
            state.groups.push(None);
            state.groups.len() - 1
        });
        state.groups[row] = Some(group);
        state.tell(&format!("{row} {}\n", group.as_raw_pid()));
    }

    pub fn remove(&self, group: Pid, was_stopped: bool) {
        let mut state = lock(&self.state);
        state.has_stopped_any |= was_stopped;
        if let Some(row) = state.groups.iter().position(|it| *it == Some(group)) {
            state.groups[row] = None;
            state.tell(&format!("{row}\n"));
        }
    }
}

impl State {
    fn tell(&mut self, line: &str) {
        if let Some(pipe) = self.shell.as_mut().and_then(|shell| shell.stdin.as_mut()) {
            // If someone has killed the shell, the job is still sound without it.
            let _ = pipe.write_all(line.as_bytes());
        }
    }
}

impl Drop for Guardian {
    fn drop(&mut self) {
        let mut state = lock(&self.state);
        if !state.has_stopped_any && !self.cancel.is_cancelled() {
            state.tell("dismissed\n");
        }
        if let Some(shell) = &mut state.shell {
            let _ = shell.wait();
        }
    }
}

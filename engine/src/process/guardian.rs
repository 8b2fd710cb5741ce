//! Ends our children if we are killed outright.
//!
//! `PR_SET_PDEATHSIG` follows the spawning thread and skips grandchildren. Instead one small shell
//! is told, a line at a time, which process groups are running. When our end of its pipe closes,
//! for whatever reason, it kills those on the last line.

use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::Mutex;

use rustix::process::Pid;

use crate::context::lock;
use crate::error::{Doing, Result};

const SHELL: &str = "/bin/sh";
const SCRIPT: &str = r#"while read -r line; do groups=$line; done
[ -z "$groups" ] || kill -s KILL -- $groups"#;

#[derive(Default)]
pub struct Guardian(Mutex<State>);

#[derive(Default)]
struct State {
    shell: Option<Child>,
    groups: Vec<Pid>,
}

impl Guardian {
    /// The shell starts with the first group, so a job without programs pays nothing.
    pub fn add(&self, group: Pid) -> Result<()> {
        let mut state = lock(&self.0);
        if state.shell.is_none() {
            let mut command = Command::new(SHELL);
            command
                .args(["-c", SCRIPT, "pipemill-guardian"])
                .env_clear()
                .process_group(0);
            command
                .stdin(Stdio::piped())
                .stdout(Stdio::null())
                .stderr(Stdio::null());
            state.shell = Some(command.spawn().doing("start", Path::new(SHELL))?);
        }
        state.groups.push(group);
        state.announce();
        Ok(())
    }

    pub fn remove(&self, group: Pid) {
        let mut state = lock(&self.0);
        state.groups.retain(|running| *running != group);
        state.announce();
    }
}

impl State {
    fn announce(&mut self) {
        let words = self
            .groups
            .iter()
            .map(|group| format!("-{} ", group.as_raw_pid()));
        let line = words.collect::<String>() + "\n";
        if let Some(pipe) = self.shell.as_mut().and_then(|shell| shell.stdin.as_mut()) {
            // If someone has killed the shell, the job is still sound without it.
            let _ = pipe.write_all(line.as_bytes());
        }
    }
}

impl Drop for State {
    fn drop(&mut self) {
        if let Some(shell) = &mut self.shell {
            let _ = shell.wait();
        }
    }
}

//! A step that is bash text.

mod arguments;
mod awk;
mod blind;
mod cross_line;
mod files;
mod sed;
mod stages;
mod syntax;

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use pipemill_codecs::Sink;

use stages::{Reports, Stages};
use syntax::Script;

use crate::error::Result;
use crate::feed::Feed;
use crate::process::{Program, describe_status};
use crate::step::{Identity, Step, Task};

/// Hadoop's old and new names for the variable that names a mapper's input.
const INPUT_FILE_VARIABLES: [&str; 2] = ["map_input_file", "mapreduce_map_input_file"];

/// A command that bash runs with `pipefail`.
///
/// Two things in its last top-level pipeline are not failures: status 1 from grep and its kin,
/// and a stage that was cut off by a later one that stopped reading.
pub struct Shell {
    name: String,
    script: Script,
    stages: Stages,
    is_blind: bool,
    /// Further exit statuses that are no failure, in any stage.
    pub allowed_statuses: Vec<i32>,
    /// How long the command may go without reading or writing anything.
    pub timeout: Option<Duration>,
}

impl Shell {
    /// The step that runs `command`.
    pub fn new(command: impl AsRef<OsStr>) -> Self {
        let text = command.as_ref().as_bytes();
        let script = Script::parse(text);
        Self {
            name: String::from_utf8_lossy(text).into_owned(),
            stages: Stages::new(text, &script),
            is_blind: blind::is_blind(text, &script),
            script,
            allowed_statuses: Vec::new(),
            timeout: None,
        }
    }

    /// The first standard tool in the command whose use is known to depend on other lines, such
    /// as `tail -n +2`. Such a mapper gives the pipeline's result only if it gets all the input.
    pub fn cross_line_tool(&self) -> Option<String> {
        cross_line::find(&self.script)
    }

    /// The paths that the command may depend on, as far as its text tells. Most are no file at all.
    pub fn named_files(&self) -> impl Iterator<Item = PathBuf> + use<> {
        files::named(&self.name, &self.script).into_iter()
    }
}

impl Step for Shell {
    fn run(&self, task: &Task<'_>, feed: Feed<'_>, output: &mut dyn Sink) -> Result<()> {
        if self.is_identity() {
            return Identity.run(task, feed, output);
        }
        let mut command = Command::new("bash");
        command
            .args(["-o", "pipefail", "-c"])
            .arg::<&OsString>(&self.stages.text);
        let file = task
            .spans
            .first()
            .filter(|_| task.has_one_file)
            .and_then(|span| task.context.portion.name_of(&span.input));
        for variable in INPUT_FILE_VARIABLES {
            match file {
                Some(name) => command.env(variable, name),
                None => command.env_remove(variable),
            };
        }
        let program = Program {
            command,
            name: &self.name,
            timeout: self.timeout,
            ends_stragglers: false,
        };
        let mut reports = Reports::default();
        let outcome = program.run(task, feed, output, &mut |line| reports.take_from(line))?;
        match self
            .stages
            .judge(outcome.status, &reports, &self.allowed_statuses)
        {
            None => Ok(()),
            Some((status, None)) => Err(outcome.into_error(describe_status(status))),
            Some((status, Some(stage))) => {
                Err(outcome.into_error(format!("{} in `{stage}`", describe_status(status))))
            }
        }
    }

    fn is_blind_to_files(&self) -> bool {
        self.is_identity() || self.is_blind
    }

    fn is_identity(&self) -> bool {
        matches!(self.name.trim(), "cat" | "/bin/cat" | "/usr/bin/cat")
    }
}

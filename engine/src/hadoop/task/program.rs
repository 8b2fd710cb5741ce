//! Runs a program as a Hadoop task: in a folder of its own, with the job in its environment.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use pipemill_codecs::Sink;

use super::command::Executable;
use super::environment::TaskIds;
use super::flow::{Segments, feed_of};
use super::reporter::Reporter;
use super::side_files::SideFiles;
use super::{Tasks, environment};
use crate::hadoop::Tally;
use crate::hadoop::counters::{UserCounters, check_count};
use crate::process::{Program, describe_status};
use crate::{Excerpt, Result, Task};

impl Tasks {
    /// Finishes `printed`, commits the side files and returns the counters, all only on success.
    pub(super) fn run_program(
        &self,
        executable: &Executable,
        task: &Task<'_>,
        mut fed: Segments<'_>,
        printed: &mut dyn Sink,
        tally: &Tally,
    ) -> Result<UserCounters> {
        let (context, programs) = (task.context, &self.spec.programs);
        let ids = TaskIds::new(&self.stamp, task);
        let folder = self.workspace.task_folder(&ids.attempt)?;
        let side_files = SideFiles::new(&self.spec, task, &ids.attempt)?;
        let mut command = executable.command(folder.path());
        environment::set(&mut command, self, task, &ids, (&folder, side_files.path()));
        let program = Program {
            command,
            name: &executable.name,
            timeout: programs.timeout,
            ends_stragglers: true,
        };

        let mut reporter = Reporter::new(
            &programs.reporter_prefix,
            &ids.task,
            &self.status_clock,
            &context.control,
        );
        let has_too_many = AtomicBool::new(false);
        let feed = feed_of(
            context,
            fed.by_ref().take_while(|_| !has_too_many.load(Relaxed)),
        );
        let outcome = program.run(task, feed, printed, &mut |line| {
            let kept_bytes = reporter.take_from(line);
            has_too_many.store(reporter.is_overfull(), Relaxed);
            kept_bytes
        });
        check_count(&reporter.counters)?;
        let outcome = outcome?;
        if !programs.ignores_exit_status && !executable.accepts(outcome.status) {
            let status = reporter
                .status
                .map(|status| format!(" after the status `{status}`"));
            let unshipped = executable.unshipped_file(&self.workspace);
            let advice =
                unshipped.map(|file| format!(" (does it need `-file {}`?)", file.display()));
            let cause = describe_status(outcome.status)
                + &status.unwrap_or_default()
                + &advice.unwrap_or_default();
            return Err(outcome.into_error(cause));
        }

        // Input that the program left unread is still counted, and checked.
        fed.try_for_each(|segment| segment.and_then(|_| context.control.cancel.check()))?;
        printed.finish()?;
        if task.excerpt != Some(Excerpt::Probe) {
            side_files.commit(tally.output_records.get() > 0, context)?;
        }
        Ok(reporter.counters)
    }
}

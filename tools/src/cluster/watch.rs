//! Runs the Hadoop client, tells the user how the job is going, and kills it when asked to stop.

use std::collections::{HashSet, VecDeque};
use std::ffi::OsString;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::Child;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use pipemill_engine::{Control, Error, Observer, Result, storage};
use rustix::process::{Pid, Signal, kill_process_group};

use super::client::Client;
use super::doing;
use super::receipt::read;
use super::staging::Staging;
use super::task::{AttemptId, DONE_SUFFIX, FAILED_SUFFIX};
use crate::console::Console;
use crate::progress::percentages;
use crate::units::format_count;

const TICK: Duration = Duration::from_millis(50);

/// How often the tasks that are done are counted.
const PROGRESS_INTERVAL: Duration = Duration::from_secs(2);

/// How long a node takes to hear that an application was killed, and to end its containers.
const CONTAINER_END_TIME: Duration = Duration::from_secs(2);

/// How many of Hadoop's complaints an error shows.
const TROUBLE_LINES: usize = 8;

/// `yarn application`, which the `hadoop` of every version can run by this name.
const APPLICATION_CLASS: &str = "org.apache.hadoop.yarn.client.cli.ApplicationCLI";

struct Watcher<'a> {
    staging: &'a Staging,
    /// How many maps and reduces there are.
    task_counts: [usize; 2],
    console: Console,
    control: &'a Control,
    application: Option<String>,
    is_submitted: bool,
    has_ended: bool,
    troubles: VecDeque<String>,
    progress: String,
}

/// Returns once the job has succeeded. After an error it is no longer running, as far as we can see to that.
pub fn run(
    client: &Client,
    words: &[OsString],
    staging: &Staging,
    task_counts: [usize; 2],
    (console, control): (Console, &Control),
) -> Result<()> {
    control.cancel.check()?;
    let mut watcher = Watcher {
        staging,
        task_counts,
        console,
        control,
        application: None,
        is_submitted: false,
        has_ended: false,
        troubles: VecDeque::new(),
        progress: String::new(),
    };
    let (mut child, lines) = start(client, words, &staging.local)?;
    watcher.follow(&child, &lines);
    child.wait()?;

    // The client also fails if it just cannot fetch a finished job's counters.
    let marker = storage::status(&staging.receipts().join("_SUCCESS"));
    if let Ok(Some(_)) = marker {
        watcher.show(task_counts);
        return control.cancel.check();
    }
    watcher.kill(client);
    control.cancel.check()?;
    marker?;
    Err(watcher.failure())
}

/// The client, and the lines that it prints.
fn start(client: &Client, words: &[OsString], folder: &Path) -> Result<(Child, Receiver<String>)> {
    let ((output, writer), (sender, lines)) = (std::io::pipe()?, mpsc::channel());
    thread::Builder::new()
        .name("hadoop".into())
        .spawn(move || {
            let mut lines = BufReader::new(output).split(b'\n').map_while(Result::ok);
            lines.try_for_each(|line| {
                sender
                    .send(String::from_utf8_lossy(&line).into_owned())
                    .ok()
            })
        })?;
    let mut command = client.command();
    // The local runner makes its links where it is started.
    command.args(words).current_dir(folder);
    let child = command.stdout(writer.try_clone()?).stderr(writer).spawn();
    Ok((child.map_err(doing("run", &client.program))?, lines))
}

impl Watcher<'_> {
    /// Reads to the end even when stopped: the job may have been submitted in the last moment.
    fn follow(&mut self, child: &Child, lines: &Receiver<String>) {
        let (mut counted, mut is_stopping) = (Instant::now(), false);
        loop {
            match lines.recv_timeout(TICK) {
                Ok(line) => self.take(&line),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return,
            }
            if self.control.cancel.is_cancelled() {
                if !std::mem::replace(&mut is_stopping, true) {
                    let _ = kill_process_group(Pid::from_child(child), Signal::TERM);
                }
            } else if self.is_submitted && counted.elapsed() >= PROGRESS_INTERVAL {
                // If the store has gone, the job's end will say so.
                let done: HashSet<_> = (self.notices(DONE_SUFFIX).into_iter())
                    .map(|id| (id.is_reduce, id.task))
                    .collect();
                self.show([false, true].map(|kind| done.iter().filter(|it| it.0 == kind).count()));
                counted = Instant::now();
            }
        }
    }

    fn take(&mut self, line: &str) {
        self.console.detail(format_args!("hadoop: {line}"));
        let after = |mark| Some(line.split_once(mark)?.1);
        if let Some(stamp) = after("Submitting tokens for job: job_") {
            let [maps, reduces] = self.task_counts.map(|count| count as u64);
            self.is_submitted = true;
            let is_local = stamp.starts_with("local");
            let name = match is_local {
                true => "the job to Hadoop's local runner, as no cluster is configured",
                false => self.application.insert(format!("application_{stamp}")),
            };
            let (maps, reduces) = (format_count(maps, "map"), format_count(reduces, "reduce"));
            (self.console).note(format_args!("submitting {name}: {maps}, {reduces}"));
        } else if let Some(address) = after("The url to track the job: ") {
            if self.application.is_some() {
                self.console.note(format_args!("follow it at {address}"));
            }
        } else if let Some((attempt, "FAILED")) =
            after("Task Id : ").and_then(|rest| rest.split_once(", Status : "))
        {
            self.control.counters.retried_attempts.add(1);
            let cause = self.cause(attempt);
            let cause = cause.unwrap_or("it was killed, or could not start".into());
            (self.console).warning(&format!("trying {attempt} again: {cause}"));
        } else if let Some(verdict) = after(" failed with state ") {
            self.has_ended = true;
            self.note_trouble(verdict);
        } else if !line.starts_with(char::is_whitespace)
            && !line.is_empty()
            && ![
                " INFO ",
                " WARN ",
                "packageJobJar",
                "Streaming Command Failed",
            ]
            .iter()
            .any(|routine| line.contains(routine))
        {
            self.note_trouble(line);
        } else if let Some(server) = after("Retrying connect to server: ")
            && let Some((server, _)) = server.split_once(". Already tried 0 ")
        {
            (self.console).warning(&format!("Hadoop's client gets no answer from {server}"));
        }
    }

    fn note_trouble(&mut self, line: &str) {
        if !self.troubles.iter().any(|it| it == line) {
            self.troubles.push_back(line.to_owned());
        }
        if self.troubles.len() > TROUBLE_LINES {
            self.troubles.pop_front();
        }
    }

    fn show(&mut self, done_counts: [usize; 2]) {
        let percent = |kind: usize| (100 * done_counts[kind]).checked_div(self.task_counts[kind]);
        let [map, reduce] = [0, 1].map(|kind| percent(kind).unwrap_or(0) as u64);
        let progress = percentages(map, reduce);
        if progress != self.progress {
            self.console.note(&progress);
            self.progress = progress;
        }
    }

    fn notices(&self, suffix: &str) -> Vec<AttemptId> {
        let entries = storage::list(&self.staging.notices()).unwrap_or_default();
        let id = |entry: &storage::Entry| {
            AttemptId::parse(entry.path.file_name()?.to_str()?.strip_suffix(suffix)?)
        };
        entries.iter().filter_map(id).collect()
    }

    /// What `attempt` said as it failed.
    fn cause(&self, attempt: &str) -> Option<String> {
        let text = read(
            &self
                .staging
                .notices()
                .join([attempt, FAILED_SUFFIX].concat()),
        )
        .ok()?;
        Some(String::from_utf8_lossy(&text).into_owned())
    }

    fn kill(&self, client: &Client) {
        let Some(application) = self.application.as_ref().filter(|_| !self.has_ended) else {
            return;
        };
        self.console.answer(format_args!("killing {application}"));
        let words = [APPLICATION_CLASS, "application", "-kill", application];
        match client.command().args(words).output() {
            Ok(killed) if killed.status.success() => thread::sleep(CONTAINER_END_TIME),
            _ => self.console.warning(&format!(
                "it may still be running; `yarn application -kill {application}` ends it"
            )),
        }
    }

    fn failure(&self) -> Error {
        let mut text = match &self.application {
            Some(application) => format!("{application} failed"),
            None => "the Hadoop job failed".into(),
        };
        let last = self
            .notices(FAILED_SUFFIX)
            .into_iter()
            .max_by_key(|id| id.number);
        let cause = last.and_then(|id| Some(format!(" in {}: {}", id.text, self.cause(&id.text)?)));
        text.extend(cause.as_deref());
        // Of a task that has explained itself, Hadoop knows only the exit status.
        let is_news = |line: &&String| cause.is_none() || line.starts_with("KILLED");
        for line in self.troubles.iter().filter(is_news) {
            text += &format!("\n  hadoop: {line}");
        }
        Error::Invalid(text)
    }
}

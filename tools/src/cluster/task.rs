//! `pipemill task`: the mapper and the reducer that Hadoop runs.

use std::io::{self, BufReader, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;
use std::time::Duration;

use clap::{Args, ValueEnum};
use pipemill_engine::spread::{Outline, Share, Worker};
use pipemill_engine::{Control, Error, Job, Observer, Resources, Result, storage};

use super::bundle::DESCRIPTION_NAME;
use super::receipt::{Receipt, summed};
use super::secrets::Secrets;
use super::shuffle::{Receiver, Sender};
use super::{Description, Work, doing, from_json, staging};
use crate::console::{Console, Verbosity};
use crate::session::Session;
use crate::units::format_size;

/// What starts our lines for Hadoop on standard error. Programs' own lines are not taken for them.
pub const REPORTER_PREFIX: &str = "pipemill-reporter:";

/// After an attempt's id, the names of its notices. Only that of a failure holds anything.
pub const DONE_SUFFIX: &str = ".done";
pub const FAILED_SUFFIX: &str = ".failed";

/// Hadoop ends a task that has been silent for long, and cannot see ours at work.
const STATUS_INTERVAL: Duration = Duration::from_secs(3);

/// How many of a task's warnings reach the user.
const WARNINGS_MAX: usize = 20;

#[derive(Args)]
pub struct TaskOptions {
    phase: Phase,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Phase {
    Map,
    Reduce,
}

/// Such as `attempt_1700000000000_0001_m_000003_0`.
pub struct AttemptId {
    pub text: String,
    /// What all the job's ids share.
    pub stamp: String,
    pub is_reduce: bool,
    pub task: usize,
    pub number: u32,
}

impl AttemptId {
    pub fn parse(text: &str) -> Option<Self> {
        let mut parts = text.strip_prefix("attempt_")?.rsplitn(4, '_');
        Some(Self {
            number: parts.next()?.parse().ok()?,
            task: parts.next()?.parse().ok()?,
            is_reduce: parts.next()? == "r",
            stamp: parts.next()?.to_owned(),
            text: text.to_owned(),
        })
    }
}

/// What a front end rebuilds its job for.
pub struct Task<'a> {
    pub id: &'a AttemptId,
    /// What a map task reads.
    pub share: Option<&'a Share>,
    pub outline: &'a Outline,
    pub properties: &'a [(String, Vec<u8>)],
    pub program_variables: &'a [Vec<u8>],
    /// Where the bundle is unpacked, and a folder of the attempt's own on this machine.
    pub bundle: &'a Path,
    pub scratch: &'a Path,
    pub resources: Resources,
    pub control: &'a Control,
}

/// Passes everything on to the task's log, and keeps warnings for the user.
struct Log(Console, Mutex<Vec<String>>);

impl Observer for Log {
    fn program_stderr(&self, lines: &[u8]) {
        self.0.program_stderr(lines);
    }

    fn warning(&self, message: &str) {
        self.0.warning(message);
        let mut kept = self.1.lock().unwrap_or_else(PoisonError::into_inner);
        if kept.len() < WARNINGS_MAX {
            kept.push(message.to_owned());
        }
    }
}

pub fn main(options: TaskOptions) -> ExitCode {
    let console = Console::new(Verbosity::Normal);
    match start(options.phase, console) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            console.error(&error);
            ExitCode::FAILURE
        }
    }
}

pub fn configure_storage(properties: &[(String, Vec<u8>)]) {
    let text = |(name, value): &(String, Vec<u8>)| {
        (name.clone(), String::from_utf8_lossy(value).into_owned())
    };
    storage::configure(properties.iter().map(text));
}

fn start(phase: Phase, console: Console) -> Result<()> {
    let id = std::env::var("mapreduce_task_attempt_id").ok();
    let id = id.and_then(|id| AttemptId::parse(&id)).ok_or_else(|| {
        Error::Invalid("this command is for Hadoop to run; `--on hadoop` submits a job".into())
    })?;
    let mut bundle = std::env::current_exe()?;
    bundle.pop();
    let path = bundle.join(DESCRIPTION_NAME);
    let mut description: Description =
        from_json(&std::fs::read(&path).map_err(doing("read", &path))?)?;
    let Secrets {
        properties,
        mut variables,
        program_variables,
    } = Secrets::of_task(id.stamp.starts_with("local"))?;
    // Without Kerberos a container belongs to the node's own user, and must say whose job this is.
    let user = std::env::var_os("mapreduce_job_user_name");
    variables.extend(user.map(|user| ("HADOOP_USER_NAME".into(), user)));
    for (name, value) in variables {
        // SAFETY: no other thread has been started.
        unsafe { std::env::set_var(name, value) };
    }
    description.properties.extend(properties);
    configure_storage(&description.properties);

    let log = Arc::new(Log(console, Mutex::default()));
    let control = Control::new(log.clone());
    let notify = |suffix: &str, text| {
        let path = Path::new(&description.notices).join(format!("{}{suffix}", id.text));
        staging::write(&path, text, &Default::default())
    };
    let session = Session {
        console,
        report: None,
        logs_percentages: false,
    };
    session.attend(&control, |_| {
        let shipped = (&description, &program_variables[..], &*bundle);
        let work = || attempt(phase, &id, shipped, &log, &control);
        // Notices only inform the user. Hadoop goes by the receipt and the exit status.
        match with_status(&control, work) {
            Ok(()) => drop(notify(DONE_SUFFIX, String::new())),
            Err(Error::Cancelled) => return Err(Error::Cancelled),
            Err(error) => {
                let _ = notify(FAILED_SUFFIX, error.to_string());
                return Err(error);
            }
        }
        Ok(())
    })
}

/// Does `work`, and meanwhile tells Hadoop how far it has got.
fn with_status(control: &Control, work: impl FnOnce() -> Result<()>) -> Result<()> {
    let (running, ended) = mpsc::channel::<()>();
    let report = move || {
        let counters = &control.counters;
        let (mut told, mut goes_on) = ([0; 2], true);
        while goes_on {
            goes_on = ended.recv_timeout(STATUS_INTERVAL) == Err(RecvTimeoutError::Timeout);
            let now = [counters.input_bytes.get(), counters.output_bytes.get()];
            let [input, output] = now.map(format_size);
            let lines = [
                format!("counter:pipemill,Bytes read,{}", now[0] - told[0]),
                format!("counter:pipemill,Bytes written,{}", now[1] - told[1]),
                format!("status:{input} in, {output} out"),
            ];
            let lines = lines.map(|line| format!("{REPORTER_PREFIX}{line}\n"));
            control.observer.program_stderr(lines.concat().as_bytes());
            told = now;
        }
    };
    thread::scope(|scope| {
        (thread::Builder::new().name("status".into())).spawn_scoped(scope, report)?;
        let _running = running;
        work()
    })
}

fn attempt(
    phase: Phase,
    id: &AttemptId,
    (description, program_variables, bundle): (&Description, &[Vec<u8>], &Path),
    log: &Log,
    control: &Control,
) -> Result<()> {
    let read_share = || from_json::<Share>(io::read_to_string(io::stdin())?.as_bytes());
    let share = (phase == Phase::Map).then(read_share).transpose()?;
    let tmp_dir = std::path::absolute(Resources::default().tmp_dir())?;
    let scratch = tempfile::tempdir_in(&tmp_dir).map_err(doing("write in", &tmp_dir))?;
    let task = Task {
        id,
        share: share.as_ref(),
        outline: &description.outline,
        properties: &description.properties,
        program_variables,
        bundle,
        scratch: scratch.path(),
        resources: Resources {
            jobs: Some(description.jobs),
            memory_bytes: Some(description.memory_bytes),
            tmp_dir: Some(tmp_dir.clone()),
            ..Resources::default()
        },
        control,
    };
    let mut prepared = None;
    let mut job: Job = match &description.work {
        Work::Run(described) => described.job(&task)?,
        Work::Compress(described) => described.job(),
        Work::Streaming(described) => prepared.insert(described.prepare(&task)?).job.clone(),
    };
    job.resources = task.resources;
    crate::allocator::fit(&job);

    let receipt = |left_inputs| Receipt {
        attempt: id.text.clone(),
        place: (share.as_ref()).map_or((true, id.task), |it| (false, it.number)),
        warnings: log.1.lock().unwrap_or_else(PoisonError::into_inner).clone(),
        left_inputs,
        totals: (prepared.as_ref()).map_or(Vec::new(), |it| it.totals().export()),
        amounts: summed(&control.counters).map(|it| it.get()).into(),
    };
    let partition_count = job.reduce.as_ref().map_or(0, |it| it.partition_count);
    let folder = PathBuf::from(&description.attempts).join(&id.text);
    let worker = Worker {
        job,
        outline: &description.outline,
        folder: &folder,
        attempt: id.number,
        control,
    };
    let mut output = BufWriter::new(io::stdout());
    let lines = match &share {
        Some(share) if worker.job.per_file.is_some() => receipt(worker.encode(share)?).line(),
        Some(share) => {
            let mut sender = Sender::new(&mut output, share.number, partition_count);
            worker.map(share, &mut |partition, it| Ok(sender.send(partition, &it)?))?;
            let line = receipt(Vec::new()).line();
            if partition_count > 0 {
                return Ok(sender.finish(&line)?);
            }
            line
        }
        None => {
            let input = BufReader::new(io::stdin());
            let mut sent = Receiver::new(input, id.task, description.outline.share_count);
            worker.reduce(id.task, &mut sent)?;
            [sent.notes, receipt(Vec::new()).line()].concat()
        }
    };
    output.write_all(&lines)?;
    Ok(output.flush()?)
}

//! `pipemill bench`: what this machine does with a sample of the user's data and programs.

mod codecs;
mod peers;
mod programs;
mod results;
mod sample;
mod stages;
mod taken;

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Seek, Write};
use std::path::PathBuf;
use std::process::{Command, ExitCode, Stdio};
use std::time::Instant;

use clap::Args;
use pipemill::measure::{self, median};
use pipemill_engine::{Error, Resources, Result, list};

use programs::Programs;
use results::Results;
use sample::Sample;

use crate::console::{self, Console};
use crate::options::SharedOptions;
use crate::report;

const ABOUT: &str = "\
Samples your data and, in about ten seconds, says how fast this machine reads, pipes, sorts and
compresses it, and how long all of it would take. Nothing is changed. Programs given with -m and -r
are run several times on parts of the sample.

Examples:
  pipemill bench /var/log/app
  pipemill bench --compare --report bench.html logs/
  pipemill bench -m 'python3 map.py' -r 'python3 reduce.py' 'logs/*.gz'";

/// Something quick is timed again until this has passed, up to [`REPEATS_MAX`] times.
const REPEAT_SECONDS: f64 = 0.2;
const REPEATS_MAX: usize = 9;

#[derive(Args)]
#[command(about = "Measure this machine on your own data and programs", long_about = ABOUT, before_help = ABOUT, before_long_help = "")]
pub struct BenchOptions {
    /// Files, folders and globs, compressed or not
    #[arg(required = true, value_name = "PATH")]
    inputs: Vec<PathBuf>,

    /// Time this mapper too, as bash text
    #[arg(short, long, visible_alias = "mapper", value_name = "MAP")]
    map: Option<OsString>,

    /// Time this reducer too, as bash text or `aggregate`
    #[arg(short, long, visible_alias = "reducer", value_name = "REDUCE")]
    reduce: Option<OsString>,

    /// Add whichever of bzip2, lbzip2, pbzip2, pbz2, pigz and zstd are installed
    #[arg(long)]
    compare: bool,

    /// Print the results as JSON
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    shared: SharedOptions,
}

/// What every measurement needs.
struct Bench {
    resources: Resources,
    console: Console,
}

pub fn main(options: BenchOptions) -> ExitCode {
    crate::allocator::use_huge_pages();
    let bench = Bench {
        resources: options.shared.resources(),
        console: options.shared.console(),
    };
    if let Err(error) = run(&options, &bench) {
        bench.console.error(&error);
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

fn run(options: &BenchOptions, bench: &Bench) -> Result<()> {
    let report_file = options.shared.report.as_ref();
    report_file.map_or(Ok(()), |file| file.check())?;
    let inputs = list(&options.inputs)?.inputs;
    if let Some(pipe) = (inputs.iter()).find(|it| it.is_stdin() || it.size_bytes().is_none()) {
        let cause = "cannot be sampled; save some of it in a file, and name that";
        return Err(Error::input(&pipe.path, cause));
    }
    // First, before sampling brings anything into the page cache.
    let reads = stages::read(bench, &inputs)?;
    let sample = Sample::take(bench, &inputs)?;
    let mut results = Results::new(bench, &sample, reads);
    if options.map.is_some() || options.reduce.is_some() {
        let (mapper, reducer) = (options.map.as_deref(), options.reduce.as_deref());
        results.programs = Some(Programs::measure(bench, &sample, mapper, reducer)?);
    }
    results.stages.extend(stages::on_sample(bench, &sample)?);
    results.codecs = codecs::measure(bench, &sample)?;
    if options.compare {
        results.peers = peers::measure(bench, &sample)?;
    }
    results.name_bottleneck();
    console::show_progress("");

    report_file.map_or(Ok(()), |file| file.write(&results))?;
    let text = match options.json {
        true => report::json(&results),
        false => results.to_string(),
    };
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => Ok(written?),
    }
}

impl Bench {
    fn announce(&self, subject: &str) {
        self.console.detail(format_args!("measuring {subject}"));
        if self.console.has_audience() {
            console::show_progress(&format!("measuring {subject}"));
        }
    }

    /// A file that has no name, and so is gone however we end.
    fn scratch_file<'a>(&self, content: impl IntoIterator<Item = &'a [u8]>) -> Result<File> {
        let dir = self.resources.tmp_dir();
        let fill = |mut file: File| {
            let written = content.into_iter().try_for_each(|it| file.write_all(it));
            written.map(|()| file)
        };
        (tempfile::tempfile_in(&dir).and_then(fill)).map_err(|source| Error::Spill { dir, source })
    }

    /// This program's `subcommand`, with our resources and this many workers.
    fn pipemill(&self, subcommand: &str, jobs: usize) -> Command {
        let mut command = Command::new("/proc/self/exe");
        command.args([subcommand, "-q", "--jobs", &jobs.to_string()]);
        command.args(["--memory", &self.resources.memory_bytes().to_string()]);
        command.args([
            "--reader",
            &format!("{:?}", self.resources.reader).to_lowercase(),
        ]);
        command.arg("--tmp-dir").arg(self.resources.tmp_dir());
        command
    }
}

/// The median of the seconds that `once` returns.
fn repeated(mut once: impl FnMut() -> Result<f64>) -> Result<f64> {
    let (started, mut seconds) = (Instant::now(), vec![once()?]);
    while seconds.len() < REPEATS_MAX && started.elapsed().as_secs_f64() < REPEAT_SECONDS {
        seconds.push(once()?);
    }
    Ok(median(seconds))
}

/// The seconds that `command` takes to turn `input` into `output`, or into nothing.
fn time_filter(command: &mut Command, mut input: &File, output: Option<&File>) -> Result<f64> {
    repeated(|| {
        input.rewind()?;
        command.stdin(input.try_clone()?).stdout(Stdio::null());
        if let Some(mut output) = output {
            output.set_len(0).and_then(|()| output.rewind())?;
            command.stdout(output.try_clone()?);
        }
        let failed = |error| Error::Invalid(format!("a trial on the sample failed: {error}"));
        Ok(measure::time(command).map_err(failed)?.seconds)
    })
}

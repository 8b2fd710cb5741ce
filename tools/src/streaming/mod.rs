//! `pipemill streaming`: a Hadoop Streaming command line, pasted unchanged.
//!
//! The words become [`Arguments`] by the table in `options`, and [`Properties`] by the table in
//! `catalog`. The rest reads those into one job, with Hadoop's checks in Hadoop's order.

mod again;
mod arguments;
mod catalog;
mod classes;
mod conf;
mod formats;
mod locations;
mod manual;
mod on_cluster;
mod options;
mod phases;
mod programs;
mod properties;
mod shipping;
mod submit;
mod summary;
mod typed_bytes;
mod typos;

use std::ffi::OsString;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;

use clap::Args;
use pipemill_engine::{Control, Error, Resources, Result};

use arguments::Arguments;
pub use locations::{FileSystems, escaped, hadoop_user_name, split_uri};
pub use manual::usage;
pub use on_cluster::Described;
use options::Opt;
pub use options::{OPTIONS, Takes};
use properties::Properties;
pub use properties::user_name;

use crate::console::{Console, Verbosity};
use crate::report::ReportFile;
use crate::session::{Runner, Session};

#[derive(Args)]
#[command(
    about = "Run a Hadoop Streaming command line, unchanged",
    override_help = usage(),
    disable_help_flag = true
)]
pub struct StreamingOptions {
    #[arg(allow_hyphen_values = true, trailing_var_arg = true)]
    words: Vec<OsString>,
}

/// Hadoop's exit statuses.
#[derive(Clone, Copy)]
enum Status {
    /// A job was submitted with `-background`, and nobody waits to hear that it failed.
    Submitted = 0,
    /// A mistake in the arguments, or a job that ran and failed.
    Failed = 1,
    ShippedFileMissing = 2,
    NotSubmitted = 5,
    /// `dumptb` or `loadtb` was given a path that it cannot use.
    BadPath = 255,
}

struct Failure(Status, Error);

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self(Status::Failed, error)
    }
}

impl Status {
    /// For `map_err`.
    fn with(self) -> impl Fn(Error) -> Failure {
        move |error| Failure(self, error)
    }
}

fn invalid<T>(problem: impl Into<String>) -> Result<T> {
    Err(Error::Invalid(problem.into()))
}

/// Turns `jar hadoop-streaming.jar` into `streaming`, which is all that a link named `hadoop` or
/// `mapred` needs. Any other jar is left for [`main`] to refuse.
pub fn rewrite_jar(arguments: &mut Vec<OsString>) {
    if arguments.get(1).is_some_and(|command| command == "jar") {
        let name = arguments.get(2).and_then(|jar| Path::new(jar).file_name());
        let is_streaming =
            name.is_some_and(|name| name.to_string_lossy().to_lowercase().contains("streaming"));
        arguments.splice(1..if is_streaming { 3 } else { 1 }, ["streaming".into()]);
    }
}

/// What `-fs`, `-D` and `-conf` come to, for a command that runs no job. The stores are configured too.
pub fn generic_options(words: &[OsString], console: Console) -> Result<(FileSystems, Resources)> {
    let arguments = Arguments::parse(words)?;
    arguments.check_no_operands()?;
    let properties = Properties::new(&arguments, console)?;
    Ok((
        FileSystems::new(&properties)?,
        programs::resources(&properties)?,
    ))
}

pub fn main(options: StreamingOptions) -> ExitCode {
    let Err(Failure(status, error)) = run(&options.words) else {
        return ExitCode::SUCCESS;
    };
    let advice = match &error {
        Error::OutputExists(_) => Some("remove it, or name another"),
        Error::Spill { .. } => {
            Some("free some space there, or choose another folder with -D pipemill.tmp-dir=DIR")
        }
        _ => None,
    };
    let error = advice
        .map(|advice| Error::Invalid(format!("{error}; {advice}")))
        .unwrap_or(error);
    Console::new(Verbosity::Quiet).error(&error);
    let _ = writeln!(std::io::stderr(), "Streaming Command Failed!");
    (status as u8).into()
}

/// The means to run a job.
#[derive(Clone, Copy)]
struct Host<'a> {
    console: Console,
    control: &'a Control,
    run: Runner<'a>,
}

type Verb = fn(&Arguments, &mut Properties, Host<'_>) -> Result<(), Failure>;

fn run(words: &[OsString]) -> Result<(), Failure> {
    let first = words
        .first()
        .map(|word| word.as_bytes().to_ascii_lowercase());
    let (verb, words): (Verb, _) = match first.as_deref() {
        None => {
            print(&manual::usage());
            return Ok(invalid("-input and -output are required")?);
        }
        Some(b"jar") => {
            return Ok(invalid(
                "the only jar that can be run is Hadoop Streaming's",
            )?);
        }
        Some(b"streamjob") => (submit::submit, &words[1..]),
        Some(b"dumptb") => (typed_bytes::dump, &words[1..]),
        Some(b"loadtb") => (typed_bytes::load, &words[1..]),
        Some(_) => (submit::submit, words),
    };
    let arguments = Arguments::parse(words)?;
    if arguments.has(Opt::Info) || arguments.has(Opt::Help) {
        print(&if arguments.has(Opt::Info) {
            manual::page()
        } else {
            manual::usage()
        });
        return Ok(());
    }

    let mut properties = Properties::new(&arguments, Console::new(Verbosity::Normal))?;
    let console = Console::new(match properties.flag(&catalog::QUIET) {
        true => Verbosity::Quiet,
        false if arguments.has(Opt::Verbose) => Verbosity::Verbose,
        false => Verbosity::Normal,
    });
    let (control, mut status) = (Control::new(Arc::new(console)), Status::Failed);
    let report = properties.parsed(&catalog::REPORT, |path| ReportFile::new(path.into()))?;
    let session = Session {
        console,
        report,
        logs_percentages: true,
    };
    let result = session.attend(&control, |run| {
        let host = Host {
            console,
            control: &control,
            run,
        };
        verb(&arguments, &mut properties, host).map_err(|failure| {
            status = failure.0;
            failure.1
        })
    });
    result.map_err(status.with())
}

/// If standard output has gone, nobody wants the text.
fn print(text: &str) {
    let _ = std::io::stdout().write_all(text.as_bytes());
}

//! `pipemill run`: the shell pipeline, faster.

mod again;
mod on_cluster;

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use clap::{ArgGroup, ArgMatches, Args, ValueEnum};
use pipemill_engine::{
    Chunking, Control, Error, Folder, Input, Job, Output, Result, Role, Shell, Target, list,
};

pub use on_cluster::Described;

use crate::cluster::ClusterOptions;
use crate::console::Console;
use crate::options::{CodecOptions, SharedOptions};
use crate::recovery::{self, RecoveryOptions};
use crate::sort_options::SortOptions;
use crate::units::{format_count, parse_size};

const ABOUT: &str = "\
Gives what `cat INPUTS | MAP` gives, on every core, if MAP treats each line on its own.
With -r it gives what `cat INPUTS | MAP | LC_ALL=C sort -s -t TAB -k1,1 | REDUCE` gives.

The input is cut into chunks of whole lines, each for a MAP process of its own. Standard tools that
look across lines (wc, sort, head, awk with NR, ...) are recognised and get all the input in one
process. For a program of your own that does so, use --whole-files, or make it the reducer.

Examples:
  pipemill run -m 'grep ERROR | cut -f2,5' -o errors.bz2 logs/
  pipemill run -m 'python3 clean.py' --header 1 -o clean/ 'tables/*.csv.gz'
  pipemill run -m 'python3 map.py' -r 'python3 reduce.py' --partitions 8 -o out/ logs/
  pipemill run --sort -t, -k3,3nr --header 1 -o ranked.csv sales.csv";

#[derive(Args)]
#[command(about = "Map, sort and reduce, with Unix habits", long_about = ABOUT, before_help = ABOUT, before_long_help = "")]
#[command(group(ArgGroup::new("sharing").args(["whole_files", "pack_files", "unordered"])))]
pub struct RunOptions {
    /// Files, folders and globs, compressed or not [default: standard input]
    inputs: Vec<PathBuf>,

    /// The mapper, as bash text [default: cat]
    #[arg(short, long, visible_alias = "mapper", value_name = "MAP")]
    map: Option<OsString>,

    /// One file, compressed as its suffix says, or with a final slash a folder of parts [default: standard output]
    #[arg(short, long, value_name = "FILE|DIR/")]
    output: Option<PathBuf>,

    /// Replace an existing output, once the job has succeeded
    #[arg(short, long)]
    force: bool,

    /// Further exit statuses that are no failure, such as 1,2
    #[arg(long, value_name = "CODES", value_delimiter = ',')]
    allow_exit: Vec<u8>,

    /// How much each mapper process gets
    #[arg(long, value_name = "SIZE|auto", value_parser = parse_chunk_size, help_heading = "Chunks")]
    #[arg(conflicts_with_all = ["whole_files", "unordered"])]
    chunk_size: Option<ChunkSize>,

    /// Give each mapper process one whole file
    #[arg(long, help_heading = "Chunks")]
    whole_files: bool,

    /// Let small files share a mapper process
    #[arg(long, help_heading = "Chunks")]
    pack_files: bool,

    /// Keep one long-lived mapper process for each worker; lines come out in any order
    #[arg(long, conflicts_with = "header", help_heading = "Chunks")]
    unordered: bool,

    /// Give each mapper process its file's first N lines, and write the header that it prints once
    #[arg(long, value_name = "N", help_heading = "Lines")]
    header: Option<u64>,

    /// With lf, programs get LF for CRLF or a lone CR, and no byte order mark
    #[arg(
        long,
        value_name = "ENDS",
        default_value = "keep",
        help_heading = "Lines"
    )]
    line_ends: LineEnds,

    /// Records end in NUL, not newline
    #[arg(short, long, help_heading = "Lines")]
    zero_terminated: bool,

    #[command(flatten)]
    sort: SortOptions,

    #[command(flatten)]
    codec: CodecOptions,

    #[command(flatten)]
    recovery: RecoveryOptions,

    #[command(flatten)]
    cluster: ClusterOptions,

    /// Ship this file or folder to each task, besides those that the commands name; may be repeated
    #[arg(long, value_name = "PATH", help_heading = "Cluster")]
    file: Vec<PathBuf>,

    /// Print what would be submitted, and change nothing
    #[arg(long, help_heading = "Cluster")]
    dry_run: bool,

    #[command(flatten)]
    shared: SharedOptions,
}

/// `None` is the engine's choice.
#[derive(Clone, Copy)]
struct ChunkSize(Option<u64>);

fn parse_chunk_size(text: &str) -> Result<ChunkSize, String> {
    (text != "auto")
        .then(|| parse_size(text))
        .transpose()
        .map(ChunkSize)
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum LineEnds {
    Keep,
    Lf,
}

pub fn main(options: RunOptions, matches: &ArgMatches) -> ExitCode {
    let console = options.shared.console();
    let Err(error) = run(&options, matches, console) else {
        return ExitCode::SUCCESS;
    };
    console.error(&error);
    if let Error::Program(failure) = &error
        && failure.role == Role::Mapper
        && !failure.spans.is_empty()
        && !failure.is_unstarted
        && options.recovery.bad_lines().is_none()
    {
        let is_piped = failure
            .spans
            .iter()
            .any(|span| span.input.size_bytes().is_none() || span.input.is_stdin());
        let input = if is_piped {
            ", give the same input to"
        } else {
            ", run"
        };
        let command = again::search_command(matches, failure);
        console.note(format_args!(
            "to find the line at fault{input}:\n  {command}"
        ));
    }
    ExitCode::FAILURE
}

fn run(options: &RunOptions, matches: &ArgMatches, console: Console) -> Result<()> {
    let cluster = on_cluster::settings(options)?;
    let listing = match &options.inputs[..] {
        [] => list(&["-"])?,
        names => list(names)?,
    };
    let mut job = options.job(listing.inputs, console)?;
    job.resume = options
        .recovery
        .resume
        .map(|force| again::resume(matches, force.is_some()));

    let control = Control::new(Arc::new(console));
    let session = options.shared.session();
    match cluster {
        None => session.run(&job, &control)?,
        Some(settings) => {
            let submission = on_cluster::submission(settings, options, matches, console)?;
            if options.dry_run {
                return submission.print(&job);
            }
            session.attend(&control, |_| submission.run(&job, &control))?;
        }
    }

    let skipped = (listing.skipped_count > 0).then(|| {
        format!(
            "{} skipped",
            format_count(listing.skipped_count, "hidden or special name")
        )
    });
    let mut remarks = recovery::remarks(job.bad_lines.as_ref(), &control.counters);
    remarks.extend(skipped);
    let subject = format_count(job.inputs.len() as u64, "input");
    console.summary(&subject, &control.counters, &remarks);
    Ok(())
}

impl RunOptions {
    fn job(&self, inputs: Vec<Input>, console: Console) -> Result<Job> {
        let mut job = Job::new(inputs);
        let mapper = self.shell(self.map.as_ref().unwrap_or(&"cat".into()))?;
        job.map.chunking = self.chunking(&mapper, console);
        job.map.step = Arc::new(mapper);
        job.reduce = self.sort.reduce(|command| self.shell(command))?;
        job.map.drops_bom = job.reduce.is_some();
        job.map.header_lines = self.header.unwrap_or(0);
        job.map.normalises_line_ends = self.line_ends == LineEnds::Lf;
        job.terminator = if self.zero_terminated { 0 } else { b'\n' };
        job.output = self.output()?;
        job.retries = self.recovery.retries;
        job.bad_lines = self.recovery.bad_lines();
        job.resources = self.shared.resources();
        Ok(job)
    }

    fn shell(&self, command: &OsString) -> Result<Shell> {
        // An unset variable in a script would otherwise give an empty output and success.
        if command.as_bytes().trim_ascii().is_empty() {
            return Err(Error::Invalid("a command is empty".into()));
        }
        let mut shell = Shell::new(command);
        shell.allowed_statuses = self.allow_exit.iter().copied().map(i32::from).collect();
        shell.timeout = self.recovery.timeout();
        Ok(shell)
    }

    fn chunking(&self, mapper: &Shell, console: Console) -> Chunking {
        match self.chunk_size {
            _ if self.whole_files => Chunking::WholeFiles,
            _ if self.unordered => Chunking::Unordered,
            size if self.pack_files => Chunking::Packed(size.and_then(|size| size.0)),
            Some(ChunkSize(size)) => size.map_or(Chunking::Auto, Chunking::Bytes),
            None => mapper.cross_line_tool().map_or(Chunking::Auto, |tool| {
                console.note(format_args!(
                    "note: `{tool}` looks across lines here, so one process gets all the input; \
                     --chunk-size, --whole-files, --pack-files or --unordered restores parallel runs"
                ));
                Chunking::Single
            }),
        }
    }

    fn output(&self) -> Result<Output> {
        let target = match &self.output {
            None => Target::Stdout,
            Some(path) if path.as_os_str() == "-" => Target::Stdout,
            Some(path) if path.as_os_str().as_bytes().ends_with(b"/") => {
                Target::Folder(Folder::new(path))
            }
            Some(path) => Target::File(path.clone()),
        };
        let by_suffix = target.named_codec();
        let codec = self.codec.codec.or(by_suffix);
        if let Some((named, chosen)) = by_suffix
            .zip(codec)
            .filter(|(a, b)| a.suffix() != b.suffix())
        {
            let (suffix, name) = (named.suffix(), chosen.name());
            return Err(Error::Invalid(format!(
                "the output ends in .{suffix}, but --codec is {name}"
            )));
        }
        if codec.is_none() && self.codec.level.is_some() {
            return Err(Error::Invalid(
                "--level needs --codec, or an output whose suffix names one".into(),
            ));
        }
        Ok(Output {
            target,
            encoding: codec.map(|codec| self.codec.encoding(codec)),
            may_replace: self.force,
        })
    }
}

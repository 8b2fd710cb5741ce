//! The `pipemill` command: thin front ends that each build a job for the engine.

mod allocator;
mod archive;
mod bench;
mod cluster;
mod console;
mod fs;
mod generate;
mod hadoop_link;
mod options;
mod progress;
mod recovery;
mod report;
mod run;
mod session;
mod sort_options;
mod streaming;

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use clap::{ArgMatches, CommandFactory, FromArgMatches, Parser, Subcommand};
use pipemill::units;

use archive::{Action, ArchiveOptions, examples, fit_help};

const EXAMPLES: &str = "\
Examples:
  pipemill compress -r logs
  pipemill run -m 'grep ERROR | cut -f2' -r 'uniq -c' -o counts.bz2 logs/
  pipemill streaming -input logs -output counts -file map.py -mapper map.py -reducer aggregate
  pipemill bench logs";

/// Map, sort, reduce and compress on every core
#[derive(Parser)]
#[command(name = "pipemill", version, before_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
#[allow(clippy::large_enum_variant, reason = "a process has one")]
enum Command {
    /// Compress files, folders or a pipe; takes bzip2's flags
    #[command(before_help = examples(Action::Compress), mut_args = fit_help(Action::Compress))]
    Compress(ArchiveOptions),
    /// Decompress files, folders or a pipe, whatever the codec
    #[command(before_help = examples(Action::Decompress), mut_args = fit_help(Action::Decompress))]
    Decompress(ArchiveOptions),
    /// Print files and folders, decompressing those that need it
    #[command(before_help = examples(Action::Cat), mut_args = fit_help(Action::Cat))]
    Cat(ArchiveOptions),
    /// Check that compressed files decode whole
    #[command(before_help = examples(Action::Test), mut_args = fit_help(Action::Test))]
    Test(ArchiveOptions),
    Run(run::RunOptions),
    Bench(bench::BenchOptions),
    Streaming(streaming::StreamingOptions),
    #[command(alias = "dfs")]
    Fs(fs::FsOptions),
    /// Answer `hadoop version`
    #[command(hide = true)]
    Version,
    /// Make man pages or shell completions
    #[command(subcommand, before_help = generate::EXAMPLES)]
    Generate(generate::Generated),
    /// One task of a job on a cluster; Hadoop runs this
    #[command(hide = true)]
    Task(cluster::task::TaskOptions),
}

/// The arguments as they would be with the program under its own name.
fn arguments() -> Vec<OsString> {
    let mut arguments: Vec<_> = std::env::args_os().collect();
    let name = arguments
        .first()
        .and_then(|path| Path::new(path).file_name());
    if let Some(command) = name.and_then(archive::arguments_for_link) {
        arguments.splice(1..1, command);
    } else if arguments
        .get(1)
        .is_some_and(|command| command == "compress")
    {
        archive::spell_out_long_levels(&mut arguments);
    }
    hadoop_link::adapt(&mut arguments);
    streaming::rewrite_jar(&mut arguments);
    arguments
}

/// The command, and its options as they were written.
fn parse() -> Result<(Cli, ArgMatches), clap::Error> {
    let mut matches = Cli::command().try_get_matches_from(arguments())?;
    let cli = Cli::from_arg_matches(&matches)?;
    Ok((cli, matches.remove_subcommand().unwrap_or_default().1))
}

fn main() -> ExitCode {
    session::survive_status_requests();
    // SAFETY: the default action runs no code of ours. If a parent had left the signal ignored,
    // the kernel would discard our children's exit statuses.
    unsafe { libc::signal(libc::SIGCHLD, libc::SIG_DFL) };
    let (cli, matches) = match parse() {
        Ok(parsed) => parsed,
        Err(error) => {
            let _ = error.print();
            // clap's own status for a mistake is 2, which to bzip2's users means damaged data.
            return u8::from(error.use_stderr()).into();
        }
    };
    match cli.command {
        Command::Compress(options) => archive::main(Action::Compress, options),
        Command::Decompress(options) => archive::main(Action::Decompress, options),
        Command::Cat(options) => archive::main(Action::Cat, options),
        Command::Test(options) => archive::main(Action::Test, options),
        Command::Run(options) => run::main(options, &matches),
        Command::Bench(options) => bench::main(options),
        Command::Streaming(options) => streaming::main(options),
        Command::Task(options) => cluster::task::main(options),
        Command::Fs(options) => fs::main(options),
        Command::Version => hadoop_link::version(),
        Command::Generate(wanted) => generate::main(wanted, Cli::command()),
    }
}

//! `pipemill fs`: the `hadoop fs` commands that scripts use around a job.
//!
//! Flags, output, exit statuses and the messages that scripts look for are Hadoop's. `commands`
//! parses a command line, `names` turns its operands into items, and a module for each kind of
//! command does the work, through the engine's storage.

mod attributes;
mod change;
mod commands;
mod copy;
mod item;
mod list;
mod names;
mod remove;
mod shell;
mod show;
mod target;
mod usage;

use std::ffi::OsString;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::process::ExitCode;

use clap::Args;

use commands::Call;
pub use commands::help;
use shell::Shell;

/// Hadoop's status for a mistake in the command line. A command that fails gives 1.
const MISUSED: u8 = 255;

#[derive(Args)]
#[command(
    about = "Run a `hadoop fs` command on local files, HDFS or S3",
    override_help = help(),
    disable_help_flag = true
)]
pub struct FsOptions {
    #[arg(allow_hyphen_values = true, trailing_var_arg = true)]
    words: Vec<OsString>,
}

/// Each command's name, without its dash.
pub fn command_names() -> impl Iterator<Item = &'static str> {
    let names = commands::COMMANDS.iter().map(|it| it.name);
    names.chain(commands::ALIASES.iter().map(|alias| alias.0))
}

pub fn main(options: FsOptions) -> ExitCode {
    let (generic, words) = options.words.split_at(generic_count(&options.words));
    let Some((command, words)) = words.split_first() else {
        let _ = io::stderr().write_all(help().as_bytes());
        return MISUSED.into();
    };
    let command = command.to_string_lossy();
    let name = command.strip_prefix('-').unwrap_or_default();
    let result = match name {
        "help" | "-help" | "h" | "usage" => explain(words),
        _ => Call::parse(name, words).map(|call| Shell::run(name, generic, &call)),
    };
    result.unwrap_or_else(|mistake| {
        let advice = match commands::find(name) {
            Ok((definition, ..)) => format!("Usage: pipemill fs {}", definition.usage()),
            Err(_) => "`pipemill fs -help` lists the commands".into(),
        };
        let _ = writeln!(io::stderr(), "{command}: {mistake}\n{advice}");
        MISUSED.into()
    })
}

/// How many of the first words are generic options and their values.
fn generic_count(words: &[OsString]) -> usize {
    let mut count = 0;
    while let Some(word) = words.get(count).map(|word| word.as_bytes()) {
        let is_joined = |start: &&str| word.starts_with(start.as_bytes());
        count += match word {
            b"-D" | b"-fs" | b"-conf" => 2,
            _ if ["-D", "-fs=", "-conf="].iter().any(is_joined) => 1,
            _ => break,
        };
    }
    count.min(words.len())
}

/// Prints the help for the commands named, or all of it.
fn explain(names: &[OsString]) -> Result<ExitCode, String> {
    let of_one = |name: &OsString| {
        let name = name.to_string_lossy();
        let found = commands::find(&name).map_err(|why| format!("`{name}': {why}"))?;
        Ok(found.0.help())
    };
    let text = match names {
        [] => help(),
        _ => names.iter().map(of_one).collect::<Result<_, String>>()?,
    };
    Ok(u8::from(io::stdout().write_all(text.as_bytes()).is_err()).into())
}

//! Man pages and shell completions, made from the definitions that parse the options.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Arg, ArgAction, Command, Subcommand, ValueHint};
use clap_complete::Shell;
use pipemill_engine::Error;

use crate::console::{Console, Verbosity};
use crate::fs;
use crate::streaming::{self, Takes};

pub const EXAMPLES: &str = "\
Examples:
  pipemill generate completions bash > ~/.local/share/bash-completion/completions/pipemill
  pipemill generate man ~/.local/share/man/man1";

#[derive(Subcommand)]
pub enum Generated {
    /// Print the completions for a shell
    Completions { shell: Shell },
    /// Write a man page for each command into a folder
    Man { dir: PathBuf },
}

pub fn main(wanted: Generated, cli: Command) -> ExitCode {
    let (path, written) = match wanted {
        Generated::Completions { shell } => {
            let script = completions(shell, cli);
            (
                "standard output".into(),
                io::stdout().write_all(script.as_bytes()),
            )
        }
        Generated::Man { dir } => {
            let usage = streaming::usage().replace('…', "...");
            let usage = usage.replace("Usage: ", "Usage:\n       ");
            let cli = cli.mut_subcommand("streaming", |it| it.long_about(usage));
            let usage = fs::help().replace("Usage: ", "Usage:\n  ");
            let cli = cli.mut_subcommand("fs", |it| it.long_about(usage));
            let cli = cli.mut_subcommands(with_examples);
            let written = std::fs::create_dir_all(&dir);
            let written = written.and_then(|()| clap_mangen::generate_to(cli, &dir));
            (dir, written)
        }
    };
    let Err(source) = written else {
        return ExitCode::SUCCESS;
    };
    let action = "write";
    Console::new(Verbosity::Normal).error(&Error::Io {
        action,
        path,
        source,
    });
    ExitCode::FAILURE
}

/// clap cannot spell the options of `streaming` and `fs`, which are words after one dash. So it is given long
/// options with this in front, and the script is mended.
const ONE_DASH: &str = "ONE_DASH_";

fn completions(shell: Shell, cli: Command) -> String {
    let dashed = |name: &str| {
        let name: &str = format!("{ONE_DASH}{name}").leak();
        Arg::new(name).long(name)
    };
    let commands = fs::command_names().map(|name| dashed(name).action(ArgAction::SetTrue));
    let cli = cli.mut_subcommand("fs", |it| it.args(commands));
    let options = streaming::OPTIONS.iter().map(|option| {
        let argument = dashed(option.name).help(option.about);
        match option.takes {
            Takes::Nothing => argument.action(ArgAction::SetTrue),
            _ => argument
                .action(ArgAction::Append)
                .value_name(option.name)
                .value_hint(ValueHint::AnyPath),
        }
    });
    let mut cli = cli.mut_subcommand("streaming", |it| it.args(options));
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut cli, "pipemill", &mut script);
    let script = String::from_utf8_lossy(&script).replace(&format!("--{ONE_DASH}"), "-");
    script.replace(&format!("-l {ONE_DASH}"), "-o ")
}

/// A man page leaves out what `--help` leads with, so that becomes its description.
fn with_examples(command: Command) -> Command {
    match (
        command.get_long_about(),
        command.get_about(),
        command.get_before_help(),
    ) {
        (None, Some(about), Some(examples)) => {
            let description = format!("{about}.\n\n{examples}");
            command.long_about(description)
        }
        _ => command,
    }
}

//! Man pages and shell completions, made from the definitions that parse the options.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Command, Subcommand};
use clap_complete::Shell;
use pipemill_engine::Error;

use crate::console::{Console, Verbosity};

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

pub fn main(wanted: Generated, mut cli: Command) -> ExitCode {
    let (path, written) = match wanted {
        Generated::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut cli, "pipemill", &mut script);
            ("standard output".into(), io::stdout().write_all(&script))
        }
        Generated::Man { dir } => {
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

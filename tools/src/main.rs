//! The `pipemill` command: thin front ends that each build a job for the engine.

mod console;
mod options;
mod run;
mod session;

use std::process::ExitCode;

use clap::{Parser, Subcommand};
use pipemill::units;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Map, sort, reduce and compress on every core
#[derive(Parser)]
#[command(name = "pipemill", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Run(run::RunOptions),
}

fn main() -> ExitCode {
    match Cli::parse().command {
        Command::Run(options) => run::main(options),
    }
}

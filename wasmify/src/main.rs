//! The `wasmify` command.

#![forbid(unsafe_code)]

mod cli;
mod frontend;

use std::process::ExitCode;

use anyhow::{Result, bail};
use clap::Parser;

use cli::{Cli, Command};

fn main() -> ExitCode {
    run(Cli::parse().command).unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::FAILURE
    })
}

fn run(command: Command) -> Result<ExitCode> {
    match command {
        Command::Build(_) => bail!("`build` is not implemented"),
        Command::Inspect { .. } => bail!("`inspect` is not implemented"),
        Command::Doctor { .. } => bail!("`doctor` is not implemented"),
    }
}

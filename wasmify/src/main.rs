//! The `wasmify` command.

#![forbid(unsafe_code)]

mod cache;
mod cli;
mod doctor;
mod frontend;
mod rewrite;
mod toolchain;

use std::process::ExitCode;

use anyhow::{Result, bail};
use clap::Parser;

use cli::{Cli, Command};

fn main() -> ExitCode {
    if let Some(code) = toolchain::run_as_tool() {
        return code;
    }
    run(Cli::parse().command).unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::FAILURE
    })
}

fn run(command: Command) -> Result<ExitCode> {
    match command {
        Command::Build(_) => bail!("`build` is not implemented"),
        Command::Inspect { .. } => bail!("`inspect` is not implemented"),
        Command::Doctor { install, json } => doctor::run(install, json),
    }
}

//! The inside of the `wasmify` command. It has no API: the command line is its interface.

#![forbid(unsafe_code)]

mod build;
mod cache;
mod check;
mod cli;
mod config;
mod console;
mod digest;
mod doctor;
mod freshness;
mod frontend;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
mod inspect;
mod mirror;
mod output;
mod patch;
mod project;
mod record;
mod rewrite;
mod rust;
mod source;
mod toolchain;
mod update;
mod use_tree;
mod workspace;

use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser};
use wasmify_wit::spelling;

use cli::{Cli, Command};

#[doc(hidden)]
pub fn main() -> ExitCode {
    if let Some(code) = toolchain::run_as_tool().or_else(workspace::rustc::run_as_wrapper) {
        return code;
    }
    if let Some(code) = frontend::header::run_as_generator() {
        return code;
    }
    run(Cli::parse().command).unwrap_or_else(|error| {
        console::error(&error);
        ExitCode::FAILURE
    })
}

fn run(command: Command) -> Result<ExitCode> {
    match command {
        Command::Build(args) => build::run(args).map(|()| ExitCode::SUCCESS),
        Command::Inspect { dir, json } => inspect::run(&dir, json).map(|()| ExitCode::SUCCESS),
        Command::Patch(args) => patch::run(args).map(|()| ExitCode::SUCCESS),
        Command::Update => update::run().map(|()| ExitCode::SUCCESS),
        Command::Audit(args) => rust::audit::run(&args).map(|()| ExitCode::SUCCESS),
        Command::Init => rust::init::run().map(|()| ExitCode::SUCCESS),
        Command::Script(args) => rust::script::run(&args).map(|()| ExitCode::SUCCESS),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "wasmify", &mut script);
            console::result(&String::from_utf8_lossy(&script)).map(|()| ExitCode::SUCCESS)
        }
        Command::Check => check::run(),
        Command::Doctor { install, json } => doctor::run(install, json),
    }
}

//! The subcommands, with one module for each.
//!
//! A command reads its arguments, calls the layers below in order and prints the result. Only this
//! folder combines making a crate with updating the rest of the project. `script` is the hidden
//! command that a project's build scripts run, `upgrade` is `update` with names, and `change` is what the
//! commands that edit a project share.

mod audit;
mod build;
mod change;
mod check;
mod doctor;
mod init;
mod inspect;
mod interrupt;
mod patch;
mod script;
mod update;
mod upgrade;

use std::process::ExitCode;

use anyhow::Result;
use clap::CommandFactory;

use crate::cli::{Cli, Command};
use crate::console;

pub fn run(command: Command) -> Result<ExitCode> {
    match command {
        Command::Check(proof) => return check::run(&proof),
        Command::Doctor { install, json } => return doctor::run(install, json),
        Command::Build(args) => build::run(args)?,
        Command::Inspect { dir, json } => inspect::run(&dir, json)?,
        Command::Patch(args) => patch::run(&args)?,
        Command::Update(args) => update::run(&args)?,
        Command::Audit(args) => audit::run(&args)?,
        Command::Init(proof) => init::run(&proof)?,
        Command::Script(args) => script::run(&args)?,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "wasmify", &mut script);
            console::result(&String::from_utf8_lossy(&script))?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

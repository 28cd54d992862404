//! The inside of the `wasmify` command. It has no API: the command line is its interface.
//!
//! `commands` is the place to start reading, and docs/architecture.md lists the layers below it.
//! These terms hold throughout:
//!
//! - The *host* is the program that embeds a sandbox, and the *guest* is the code inside one.
//! - The *build machine* is the computer that runs this tool.
//! - A *source* is the crate or the folder of C that a guest is built from.
//! - A *project* is the user's cargo workspace.
//! - A *generated crate* is a crate that the tool writes into a project. It is a *sandbox crate*
//!   with a new, safe API, a *drop-in* that replaces a `-sys` crate, or a *proxy* that replaces a
//!   Rust dependency.

#![forbid(unsafe_code)]

mod backend;
mod build;
mod cache;
mod cargo;
mod cli;
mod commands;
mod config;
mod console;
mod digest;
mod exposure;
mod files;
mod frontend;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
mod guest_build;
mod output;
mod patch;
mod project;
mod rewrite;
mod rust;
mod source;
mod syntax;
mod toolchain;
mod update;

use std::process::ExitCode;

use clap::Parser;

#[doc(hidden)]
pub fn main() -> ExitCode {
    if let Some(code) = toolchain::run_as_tool().or_else(guest_build::rustc_wrapper::run_as_wrapper)
    {
        return code;
    }
    if let Some(code) = frontend::header::run_as_generator() {
        return code;
    }
    let outcome = commands::run(cli::Cli::parse().command);
    console::bar::clear();
    outcome.unwrap_or_else(|error| {
        console::error(&error);
        ExitCode::FAILURE
    })
}

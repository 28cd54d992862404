//! The C compiler, archiver and linker that a guest's build calls.
//!
//! Each *wrapper* is this program, started through a link with the tool's name. It corrects the
//! arguments, using the build's [`ToolSettings`], and runs the real tool from zig's package.
//!
//! - `compiler` wraps clang, and `linker` wraps lld.
//! - `constructors` keeps those that a native link would run.
//! - `system_paths` removes the arguments that name the build machine's headers and libraries.
//! - `uncaught` makes a linked module handle C++ exceptions that nothing catches.
//! - `wide_arithmetic` compiles with 128-bit instructions wherever LLVM gets them right.

mod compiler;
mod constructors;
mod linker;
mod system_paths;
mod uncaught;
mod wide_arithmetic;

use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::{env, fs};

use anyhow::{Context, Result, anyhow};
use serde::{Deserialize, Serialize};

use super::TARGET;
use super::install::zig::Zig;
use super::store::Store;

/// The header that keeps branch hints, in a tuned build's folder.
pub const HINTS: &str = "toolchain/expect.h";

/// The variable that holds the path of a build's [`ToolSettings`].
pub const SETTINGS: &str = "WASMIFY_TOOL_SETTINGS";

#[derive(Deserialize, Serialize)]
pub struct ToolSettings {
    pub store: Store,
    pub zig: Zig,
    pub libc: PathBuf,
    pub support: PathBuf,
    pub work: PathBuf,
    pub source_root: PathBuf,
    /// Compiler flags that follow the build script's.
    pub flags: Vec<String>,
    pub stack: u32,
    pub tuned: bool,
    /// Whether Rust's panics unwind, which they do with the exception tag of C++.
    pub unwinds: bool,
}

impl ToolSettings {
    fn system_paths(&self) -> system_paths::SystemPaths<'_> {
        system_paths::SystemPaths { ours: vec![&self.work, &self.source_root, self.store.root()] }
    }
}

#[derive(Clone, Copy)]
pub enum Tool {
    C,
    Cxx,
    Ar,
    Ranlib,
    Linker,
}

impl Tool {
    pub const ALL: [Tool; 5] = [Tool::C, Tool::Cxx, Tool::Ar, Tool::Ranlib, Tool::Linker];

    /// rustc, CMake and the `cc` crate each tell a tool's kind by the end of its name.
    pub fn name(self) -> String {
        let kind = match self {
            Tool::C => "clang",
            Tool::Cxx => "clang++",
            Tool::Ar => "ar",
            Tool::Ranlib => "ranlib",
            Tool::Linker => "wasm-ld",
        };
        format!("{TARGET}-{kind}")
    }
}

/// Does a tool's work if this program was started under that tool's name.
pub fn run_as_tool() -> Option<ExitCode> {
    let program = env::args_os().next()?;
    let name = Path::new(&program).file_name()?.to_str()?;
    let tool = Tool::ALL.into_iter().find(|tool| tool.name() == name)?;
    Some(match run(tool) {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            eprintln!("{name}: error: {error:#}");
            ExitCode::FAILURE
        }
    })
}

fn run(tool: Tool) -> Result<bool> {
    let path = env::var_os(SETTINGS).context("this tool only works inside `wasmify build`")?;
    let settings: ToolSettings = serde_json::from_slice(&fs::read(path)?)?;
    let text =
        |arg: std::ffi::OsString| arg.into_string().map_err(|a| anyhow!("{a:?} is not UTF-8"));
    let args = env::args_os().skip(1).map(text).collect::<Result<Vec<_>>>()?;
    match tool {
        Tool::C => compiler::run(&settings, args, false),
        Tool::Cxx => compiler::run(&settings, args, true),
        Tool::Ar => succeeds(settings.zig.llvm("ar").args(args)),
        Tool::Ranlib => succeeds(settings.zig.llvm("ranlib").args(args)),
        Tool::Linker => linker::run(&settings, args),
    }
}

/// Runs the real tool and returns whether it succeeded. It inherits stdout and stderr, so the
/// caller sees its errors unchanged.
fn succeeds(command: &mut Command) -> Result<bool> {
    let status = command.status().context("cannot run zig; `wasmify doctor` checks the cache")?;
    anyhow::ensure!(status.code().is_some(), "zig ended with {status}");
    Ok(status.success())
}

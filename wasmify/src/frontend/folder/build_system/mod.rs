//! Builds a folder with its own build system, which knows the sources, the defines and how to make
//! the generated headers.
//!
//! That runs the folder's code on the build machine, as a crate's build script does. It gets a copy
//! of the folder, a build script's reduced environment, and the compilers for the guest.
//!
//! - `cmake` runs CMake, and `configure` a script of that name and make.

mod cmake;
mod configure;

use std::collections::BTreeSet;
use std::fmt;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use wasmify_wit::recipe::Build;

use crate::console::progress;
use crate::files::read_lossy;
use crate::source::tree;
use crate::toolchain::Toolchain;
use crate::toolchain::extensions::has_extension;

/// What an earlier build for this machine may have left in the folder.
const COMPILED: &[&str] = &["a", "cache", "la", "lo", "o", "so"];
const SHOWN_LINES: usize = 25;

#[derive(Clone, Copy)]
pub enum System {
    CMake,
    Configure,
}

/// What a build system has made.
#[derive(Default)]
pub struct Built {
    pub archives: Vec<PathBuf>,
    /// The headers that it installs.
    pub headers: Vec<PathBuf>,
    /// The folders to search for headers, and the other options that they are compiled with.
    pub search: Vec<PathBuf>,
    pub flags: Vec<String>,
    /// The source files that it has compiled, and all that it knows of.
    pub compiled: BTreeSet<PathBuf>,
    pub known: BTreeSet<PathBuf>,
}

/// The build system has stopped before it compiled any of the library.
#[derive(Debug)]
pub struct NotConfigured;

impl fmt::Display for NotConfigured {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("it cannot be configured")
    }
}

struct Workshop<'a> {
    toolchain: &'a Toolchain,
    build: &'a Build,
    /// The folder for all that is made, and the copy in it.
    work: &'a Path,
    copy: &'a Path,
}

impl System {
    /// A recipe that lists the sources needs none.
    pub fn of(folder: &Path, build: &Build) -> Option<System> {
        let has = |system: &System| folder.join(system.file()).is_file();
        [System::CMake, System::Configure]
            .into_iter()
            .find(has)
            .filter(|_| build.sources.is_empty())
    }

    pub fn file(self) -> &'static str {
        match self {
            System::CMake => "CMakeLists.txt",
            System::Configure => "configure",
        }
    }

    /// Copies `folder` to `copy`, which is in `work`, and builds the library there.
    pub fn run(
        self,
        [folder, work, copy]: [&Path; 3],
        build: &Build,
        toolchain: &Toolchain,
    ) -> Result<Built> {
        progress(format_args!(
            "Running the folder's {} on a copy of it, outside any sandbox",
            self.file()
        ));
        for file in tree::files(folder).filter(|file| !has_extension(file, COMPILED)) {
            let new = copy.join(file.strip_prefix(folder)?);
            copy_file(&file, &new).with_context(|| format!("cannot copy {}", file.display()))?;
        }
        let workshop = Workshop { toolchain, build, work, copy };
        match self {
            System::CMake => cmake::build(&workshop),
            System::Configure => configure::build(&workshop),
        }
    }
}

/// Keeps the file's time, since make regenerates what looks older than its inputs.
fn copy_file(from: &Path, to: &Path) -> std::io::Result<()> {
    to.parent().map_or(Ok(()), fs::create_dir_all)?;
    fs::copy(from, to)?;
    File::open(to)?.set_modified(from.metadata()?.modified()?)
}

impl Workshop<'_> {
    fn command(&self, program: &Path) -> Result<Command> {
        let mut command = self.toolchain.build_tool(program, self.work, self.copy, self.build)?;
        command.current_dir(self.copy);
        Ok(command)
    }

    /// The error has the lines from the first that reports one, or else the last lines.
    fn run(&self, command: &mut Command) -> Result<()> {
        let path = self.work.join("build.log");
        let log = File::create(&path)?;
        command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log);
        let program = Path::new(command.get_program()).to_owned();
        if command.status().with_context(|| format!("cannot run {}", program.display()))?.success()
        {
            return Ok(());
        }
        let log = read_lossy(&path).replace(&format!("{}/", self.copy.display()), "");
        let lines: Vec<_> = log.lines().filter(|line| !line.trim().is_empty()).collect();
        let first =
            lines.iter().position(|it| it.contains("error: ") || it.contains("CMake Error"));
        let lines = lines.iter().skip(first.unwrap_or(lines.len().saturating_sub(SHOWN_LINES)));
        let lines: String =
            lines.take(SHOWN_LINES).map(|line| format!("\n    {line:.400}")).collect();
        anyhow::bail!("its output has these lines:{lines}")
    }
}

fn jobs() -> String {
    format!("-j{}", std::thread::available_parallelism().map_or(1, usize::from))
}

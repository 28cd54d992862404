//! Runs the C compiler on small sources, to learn what compiles and what the headers define.

use std::collections::BTreeSet;
use std::fs;
use std::process::Output;

use anyhow::{Context, Result, bail};
use tempfile::TempDir;

use crate::toolchain::Toolchain;

/// The file name that diagnostics give to the lines that `keep_valid` tests.
const TRIAL: &str = "wasmify-trial";
const MAX_ERROR_LINES: usize = 40;

pub struct Clang<'a> {
    pub toolchain: &'a Toolchain,
    pub cxx: bool,
    flags: Vec<String>,
    scratch: TempDir,
}

impl<'a> Clang<'a> {
    pub fn new(toolchain: &'a Toolchain, flags: Vec<String>, cxx: bool) -> Result<Self> {
        let scratch = tempfile::tempdir().context("cannot make a temporary folder")?;
        Ok(Clang { toolchain, cxx, flags, scratch })
    }

    /// The arguments for both the compiler and libclang.
    pub fn args(&self) -> Vec<String> {
        let mut args =
            vec![if self.cxx { "-xc++" } else { "-xc" }.to_owned(), "-Wno-everything".into()];
        let fits = |flag: &&String| !flag.starts_with("-std=") || flag.contains("++") == self.cxx;
        args.extend(self.flags.iter().filter(fits).cloned());
        args.extend(self.toolchain.clang_args(self.cxx));
        args
    }

    /// The compiler's own lines, if the source does not compile.
    pub fn errors(&self, source: &str) -> Result<Option<String>> {
        let output = self.run(source, &["-fsyntax-only", "-ferror-limit=5"])?;
        Ok((!output.status.success()).then(|| self.excerpt(&output)))
    }

    /// The preprocessor's output, with the `#define` lines left in.
    pub fn preprocess(&self, source: &str) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.run(source, &["-E", "-dD"])?.stdout).into_owned())
    }

    /// The rule for make that lists the files which the source includes.
    pub fn dependencies(&self, source: &str) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.run(source, &["-M"])?.stdout).into_owned())
    }

    /// The first of these `#include` lines that does not compile after the prelude.
    pub fn first_invalid(&self, prelude: &str, lines: &[String]) -> Result<Option<usize>> {
        let source = format!("{prelude}#line 1 \"{TRIAL}\"\n{}\n", lines.join("\n"));
        let output = self.run(&source, &["-fsyntax-only", "-ferror-limit=1"])?;
        let log = String::from_utf8_lossy(&output.stderr);
        let number =
            log.split_once(&format!("{TRIAL}:")).and_then(|(_, rest)| rest.split(':').next());
        let blamed = number.and_then(|it| it.parse::<usize>().ok()?.checked_sub(1));
        let last = lines.len().saturating_sub(1);
        Ok((!output.status.success()).then(|| blamed.unwrap_or(last).min(last)))
    }

    /// Blanks each of the lines that does not compile after the prelude.
    pub fn keep_valid(&self, prelude: &str, lines: &mut [String]) -> Result<()> {
        while lines.iter().any(|line| !line.is_empty()) {
            let source = format!("{prelude}#line 1 \"{TRIAL}\"\n{}\n", lines.join("\n"));
            // Some faults, such as an alias of nothing, only show when code is generated, and
            // which functions are generated depends on the level of optimisation.
            let mode =
                ["-S", "-emit-llvm", "-o/dev/null", "-O3", "-Xclang", "-disable-llvm-passes"];
            let output = self.run(
                &source,
                &[&mode[..], &["-ferror-limit=0", "-fno-caret-diagnostics"]].concat(),
            )?;
            if output.status.success() {
                break;
            }
            let log = String::from_utf8_lossy(&output.stderr);
            let blamed = log.lines().filter_map(|line| {
                line.strip_prefix(TRIAL)?.split(':').nth(1)?.parse::<usize>().ok()?.checked_sub(1)
            });
            let blamed: BTreeSet<usize> =
                blamed.filter(|&at| lines.get(at).is_some_and(|it| !it.is_empty())).collect();
            if blamed.is_empty() {
                bail!("the headers do not compile for WebAssembly\n{}", self.excerpt(&output));
            }
            blamed.into_iter().for_each(|at| lines[at].clear());
        }
        Ok(())
    }

    fn run(&self, source: &str, mode: &[&str]) -> Result<Output> {
        let file = self.scratch.path().join("source");
        fs::write(&file, source)?;
        let mut clang = self.toolchain.clang();
        clang.current_dir(&self.scratch).args(self.args()).args(mode).arg(file);
        clang.output().context("cannot run the C compiler; `wasmify doctor` checks the cache")
    }

    fn excerpt(&self, output: &Output) -> String {
        let (log, ours) =
            (String::from_utf8_lossy(&output.stderr), self.scratch.path().to_string_lossy());
        let lines =
            log.lines().filter(|line| !(line.starts_with("In file") && line.contains(&*ours)));
        lines.take(MAX_ERROR_LINES).collect::<Vec<_>>().join("\n")
    }
}

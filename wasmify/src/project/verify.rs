//! Builds and links a project with plain cargo, and explains a failure.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::Path;
use std::process::Command;

use anyhow::Result;

use super::{Project, TARGET};
use crate::cargo::{self, metadata};
use crate::console;

/// How the symbol starts that a drop-in gives a function without a shim.
const NO_SHIM: &str = "wasmify: `";

const SHOWN_LINES: usize = 40;

/// What to build.
pub struct Build {
    args: Vec<String>,
    /// Whether there is a program among it. A library is linked only as far as its tests reach.
    pub has_program: bool,
}

pub struct Failure {
    /// What has not compiled, in cargo's words: "`app` (bin "app" test)".
    units: BTreeSet<String>,
    /// The message about each function that has no shim, with the functions that call it.
    unmapped: BTreeMap<String, BTreeSet<String>>,
    log: String,
}

impl Build {
    /// The libraries, programs, tests and examples of the packages that use the runtime on this
    /// machine. `None` if there are none. Benchmarks are left out, since many need a nightly compiler.
    pub fn of(root: &Path, options: &[String]) -> Result<Option<Build>> {
        let mut args: Vec<_> =
            options.iter().filter(|it| !it.starts_with(TARGET)).cloned().collect();
        let project = Project::load(root, &args)?;
        let (mut packages, runtimes) = (project.own_packages(), project.named("wasmify-runtime"));
        packages.retain(|it| runtimes.iter().any(|runtime| project.reaches(it, runtime)));
        let has_library = packages.iter().any(|it| metadata::library(it).is_some());
        let kinds =
            ["--bins", "--tests", "--examples"].into_iter().chain(has_library.then_some("--lib"));
        args.extend(kinds.map(str::to_owned));
        args.extend(packages.iter().map(|it| format!("--package={}", it.id)));
        let has_program = packages.iter().flat_map(|it| &it.targets).any(|it| it.is_bin());
        Ok((!packages.is_empty()).then_some(Build { args, has_program }))
    }

    /// This uses the project's own target folder and settings, so that its next build is quick.
    pub fn run(&self, root: &Path) -> Result<Option<Failure>> {
        let mut command = Command::new("cargo");
        command.current_dir(root).args(["build", "--keep-going"]).args(&self.args);
        let run = cargo::run(&mut command, |_| !console::bar::is_shown())?;
        Ok((!run.succeeded).then(|| Failure::of(cargo::errors(&run.log))))
    }
}

impl Failure {
    fn of(log: String) -> Failure {
        let (mut units, mut unmapped) = (BTreeSet::new(), BTreeMap::<_, BTreeSet<_>>::new());
        // lld names a symbol's users after it, and GNU ld before it.
        let (mut symbol, mut user) = (None, None);
        for line in log.lines() {
            let failed =
                ["error: could not compile ", "error: failed to run custom build command for "];
            if let Some(unit) = failed.iter().find_map(|it| line.strip_prefix(it)) {
                units.insert(
                    unit.split([';']).next().unwrap_or(unit).split(" due to ").take(1).collect(),
                );
            } else if let Some((_, name)) = line.split_once(": in function `") {
                user = Some(readable(name.trim_end_matches("':")));
            } else if line.contains("undefined ") {
                let message = line.find(NO_SHIM).map(|at| &line[at + NO_SHIM.len() - 1..]);
                symbol = message
                    .map(|it| it.trim_end_matches(" follow").trim_end_matches('\'').to_owned());
                if let Some(symbol) = &symbol {
                    unmapped.entry(symbol.clone()).or_default().extend(user.clone());
                }
            } else if let (Some(symbol), Some((_, name))) = (&symbol, line.split_once(".o:(")) {
                let name = name.split(") in archive ").next().unwrap_or(name);
                unmapped
                    .entry(symbol.clone())
                    .or_default()
                    .insert(readable(name.trim_end_matches(')')));
            }
        }
        Failure { units, unmapped, log }
    }

    pub fn lacks_shims(&self) -> bool {
        !self.unmapped.is_empty()
    }

    /// Whether the linker has found a symbol nowhere, or twice.
    pub fn is_about_symbols(&self) -> bool {
        let words =
            ["undefined symbol", "undefined reference", "duplicate symbol", "multiple definition"];
        words.iter().any(|it| self.log.contains(it))
    }

    /// Whether a trait impl of Wasmtime's has left a type ambiguous. Nothing can hide one.
    pub fn is_about_wasmtime(&self) -> bool {
        let mut notes =
            self.log.lines().filter_map(|it| it.split_once("found in the following crates:"));
        notes.any(|(_, crates)| crates.contains("`wasmtime") || crates.contains("`cranelift"))
    }

    /// Whether all that fails here fails in `other` too.
    pub fn is_within(&self, other: &Failure) -> bool {
        self.units.is_subset(&other.units)
    }

    /// Whether only tests and examples fail.
    pub fn spares_the_program(&self) -> bool {
        let is_extra =
            |it: &String| ["(test ", "(example ", " test)"].iter().any(|end| it.contains(end));
        !self.units.is_empty() && self.units.iter().all(is_extra)
    }

    pub fn units(&self) -> String {
        console::abridged(&Vec::from_iter(self.units.iter().map(String::as_str)), 4)
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.lacks_shims() {
            let errors = self.log.lines().skip_while(|line| !line.starts_with("error"));
            return f.write_str(&errors.take(SHOWN_LINES).collect::<Vec<_>>().join("\n"));
        }
        write!(f, "{} cannot be linked:", self.units())?;
        for (message, users) in &self.unmapped {
            write!(f, "\n  {}", message.split(" (see wasmify's").next().unwrap_or(message))?;
            if !users.is_empty() {
                let users = Vec::from_iter(users.iter().map(String::as_str));
                write!(f, "\n    reached from {}", console::abridged(&users, 3))?;
            }
        }
        Ok(())
    }
}

/// A function's name as a linker prints it, without its hash and with its punctuation.
fn readable(name: &str) -> String {
    let parts: String = name.split("::").map(|it| format!("{}{it}", it.len())).collect();
    let demangled = [name, &format!("_ZN{parts}E")]
        .into_iter()
        .find_map(|it| rustc_demangle::try_demangle(it).ok().map(|it| format!("{it:#}")));
    format!("`{}`", demangled.as_deref().unwrap_or(name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_linkers_errors_give_the_function_and_its_caller() {
        let lld = "rust-lld: error: undefined symbol: wasmify: `f` of a-sys has no shim: why\n\
                   >>> referenced by lib.rs:3\n\
                   >>>   x.o:(a::_$LT$impl$u20$T$GT$::go::h0123456789abcdef) in archive liba.rlib\n\
                   rust-lld: error: undefined symbol: other\n>>>   x.o:(b::stop)\n";
        let gnu = "ld: liba.rlib(x.o): in function `a::<impl T>::go':\n\
                   lib.rs:3: undefined reference to `wasmify: `f` of a-sys has no shim: why'\n";
        for log in [lld, gnu] {
            let log = format!("{log}error: could not compile `app` (bin \"app\") due to 1 error");
            assert_eq!(
                Failure::of(log).to_string(),
                "`app` (bin \"app\") cannot be linked:\n  `f` of a-sys has no shim: why\n    \
                 reached from `a::<impl T>::go`"
            );
        }
    }
}

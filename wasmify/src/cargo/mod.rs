//! Runs cargo, and reads the formats that it uses.
//!
//! A *query* is a subcommand that compiles nothing. This file runs cargo, shows its progress and
//! keeps what it prints.
//!
//! - `metadata` answers questions about the packages of `cargo metadata`.
//! - `dependency` turns their dependencies back into lines of a manifest.
//! - `manifest` reads a `Cargo.toml` without cargo.

pub mod dependency;
pub mod manifest;
pub mod metadata;

use std::io::{self, BufReader, Read, Seek};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use cargo_metadata::semver::Version;

use crate::console::{self, bar};

/// Cargo's status lines that explain a wait.
const SHOWN: [&str; 2] = ["Compiling", "Downloaded"];

/// Cargo's other status lines, which are never shown.
const HIDDEN: [&str; 7] =
    ["Adding", "Blocking", "Downloading", "Finished", "Locking", "Removing", "Updating"];

pub struct Run {
    pub succeeded: bool,
    pub stdout: String,
    pub log: String,
}

/// Runs a subcommand that compiles nothing. Without a network, it makes do with what cargo has
/// downloaded before.
pub fn query(folder: &Path, args: &[&str]) -> Result<Run> {
    query_with(folder, args, &[])
}

/// A [`query`] with these variables in its environment.
pub fn query_with(folder: &Path, args: &[&str], variables: &[(&str, PathBuf)]) -> Result<Run> {
    let attempt = |extra: &[&str]| {
        let mut command = Command::new("cargo");
        command.current_dir(folder).args(args).args(extra).envs(variables.iter().cloned());
        command.env_remove("RUSTC_BOOTSTRAP");
        for name in
            ["RUSTFLAGS", "CARGO_ENCODED_RUSTFLAGS", "RUSTC_WRAPPER", "RUSTC_WORKSPACE_WRAPPER"]
        {
            command.env(name, "");
        }
        run(&mut command, |_| true)
    };
    let online = attempt(&[])?;
    if !online.succeeded && ["download of", "network"].iter().any(|s| online.log.contains(s)) {
        let offline = attempt(&["--offline"])?;
        if offline.succeeded {
            console::warn("the registry cannot be reached; using crates downloaded earlier");
            return Ok(offline);
        }
    }
    Ok(online)
}

/// Runs cargo to its end. `is_news` picks the status lines to show.
pub fn run(command: &mut Command, is_news: impl FnMut(&str) -> bool) -> Result<Run> {
    let mut stdout = tempfile::tempfile_in(crate::cache::dir()?)?;
    command.envs([
        ("CARGO_TERM_COLOR", "never"),
        ("CARGO_TERM_PROGRESS_WHEN", if bar::is_shown() { "always" } else { "never" }),
        ("CARGO_TERM_PROGRESS_WIDTH", "80"),
        ("CARGO_TERM_QUIET", "false"),
        ("CARGO_TERM_VERBOSE", "false"),
        ("RUST_BACKTRACE", "0"),
    ]);
    command.stdin(Stdio::null()).stdout(stdout.try_clone()?).stderr(Stdio::piped());
    let (log, succeeded) = bar::relaying(|relay| -> Result<_> {
        command.envs(relay.map(|path| (bar::RELAY, path)));
        let mut child = command.spawn().context("cannot run cargo; see `wasmify doctor`")?;
        let log = follow(child.stderr.take().context("cargo has no stderr")?, is_news)?;
        Ok((log, child.wait()?.success()))
    })??;
    let mut bytes = Vec::new();
    stdout.rewind()?;
    stdout.read_to_end(&mut bytes)?;
    Ok(Run { succeeded, stdout: String::from_utf8_lossy(&bytes).into_owned(), log })
}

/// Reads cargo's stderr to its end, shows the progress in it, and returns all but cargo's own bar.
fn follow(stderr: impl Read, mut is_news: impl FnMut(&str) -> bool) -> io::Result<String> {
    let (mut log, mut bytes) = (String::new(), Vec::new());
    for byte in BufReader::new(stderr).bytes().chain([Ok(b'\n')]) {
        let byte = byte?;
        if byte != b'\n' && byte != b'\r' {
            bytes.push(byte);
            continue;
        }
        let line = String::from_utf8_lossy(&std::mem::take(&mut bytes)).into_owned();
        if byte == b'\r' && status(&line).is_some() {
            steps(&line).into_iter().for_each(|(done, total)| bar::count("Building", done, total));
            continue;
        } else if status(&line).is_some_and(|word| SHOWN.contains(&word)) {
            // What follows in parentheses is a path into the cache.
            let news = line.trim().split(" (").next().unwrap_or_default();
            if is_news(news) {
                console::progress(format_args!("  {news}"));
            }
        }
        log += &line;
        log.push('\n');
    }
    log.pop();
    Ok(log)
}

/// The two numbers of `Building [=>  ] 3/10: name`.
fn steps(line: &str) -> Option<(usize, usize)> {
    let (done, rest) = line.split_once("] ")?.1.split_once('/')?;
    Some((done.trim().parse().ok()?, rest.split([':', ' ']).next()?.parse().ok()?))
}

/// A log without its status lines.
pub fn errors(log: &str) -> String {
    let is_status = |word: &str| SHOWN.contains(&word) || HIDDEN.contains(&word);
    log.lines().filter(|line| !status(line).is_some_and(is_status)).collect::<Vec<_>>().join("\n")
}

/// The first word of a status line, which cargo aligns to end at column 12.
fn status(line: &str) -> Option<&str> {
    line.get(..13)?.strip_suffix(' ').map(str::trim_start)
}

/// The requirement that only this version meets.
pub fn exactly(version: &Version) -> String {
    format!("={}", Version { build: Default::default(), ..version.clone() })
}

/// Cargo's own folder.
pub fn home() -> Option<PathBuf> {
    let home = std::env::var_os("CARGO_HOME").filter(|home| !home.is_empty()).map(PathBuf::from);
    std::path::absolute(home.or_else(|| Some(std::env::home_dir()?.join(".cargo")))?).ok()
}

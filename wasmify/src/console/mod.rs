//! What the user reads: progress and warnings on stderr, results on stdout.

pub mod bar;

use std::borrow::Borrow;
use std::fmt::Display;
use std::io::{self, ErrorKind, Write};
use std::sync::LazyLock;
use std::time::Instant;

use anyhow::{Context, Result};

static START: LazyLock<Instant> = LazyLock::new(Instant::now);

/// Starts the clock that progress lines show.
pub fn start() {
    LazyLock::force(&START);
}

pub fn progress(step: impl Display) {
    remark(format_args!("[{:6.1}s] {step}", START.elapsed().as_secs_f64()));
    bar::spin();
}

pub fn warn(message: impl Display) {
    remark(format_args!("warning: {message}"));
}

pub fn error(error: &anyhow::Error) {
    bar::clear();
    remark(format_args!("error: {error:#}"));
}

/// Prints a result. A reader that stops early, as `head` does, is not a failure.
pub fn result(text: &str) -> Result<()> {
    bar::clear();
    let mut stdout = io::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        other => other.context("cannot write to stdout"),
    }
}

fn remark(line: impl Display) {
    // A failure to write to stderr cannot be reported anywhere.
    bar::above(|| _ = writeln!(io::stderr(), "{line}"));
}

/// The first `shown` names, and a count of the others: "a, b and 2 more".
pub fn abridged(names: &[impl Borrow<str>], shown: usize) -> String {
    match names.split_at_checked(shown) {
        Some((first, rest @ [_, ..])) => format!("{} and {} more", first.join(", "), rest.len()),
        _ => names.join(", "),
    }
}

//! The report as text. Unless all of it is asked for, it fits a terminal of 24 lines and 100 columns.

use std::cmp::Reverse;

use super::{Finding, Report, Status};

/// How many callers the advice for a library names.
pub const CALLERS: usize = 2;

/// The lines that findings may take. The titles and the last words have the rest.
const ROOM: usize = 15;
/// The most lines for each list of Rust.
const RUST_ROOM: usize = 3;
const WIDTH: usize = 100;

pub fn text(report: &Report, all: bool, has_database: bool) -> String {
    let (c, rust): (Vec<_>, Vec<_>) = report.dependencies.iter().partition(|it| it.c.is_some());
    let (mut lines, mut room, mut left_out) = (Vec::new(), ROOM, 0);
    for (title, mut findings, most) in [
        ("C and C++", c, ROOM),
        ("The project's own `unsafe`", report.own.iter().collect(), RUST_ROOM),
        ("Rust dependencies with `unsafe` or an advisory", rust, RUST_ROOM),
    ] {
        let sandboxed = findings.iter().filter(|it| it.status == Status::Sandboxed).count();
        lines.push(match findings.len() {
            0 => format!("{title}: none"),
            count => format!("{title}: {sandboxed} of {count} sandboxed"),
        });
        if !all {
            findings.sort_by_key(|it| {
                let is_done = it.status == Status::Sandboxed;
                (
                    is_done,
                    it.advisories.is_empty(),
                    it.status != Status::Possible,
                    Reverse(it.weight),
                )
            });
        }
        let end = lines.len() + most.min(room);
        let start = lines.len();
        for finding in findings {
            let own = finding.lines(all);
            if all || lines.len() + own.len() <= end {
                lines.extend(own);
            } else {
                left_out += 1;
            }
        }
        room = room.saturating_sub(lines.len() - start);
    }
    if left_out > 0 {
        lines.push(format!("`wasmify audit --all` lists {left_out} more"));
    }
    let findings = || report.own.iter().chain(&report.dependencies);
    if findings().any(|it| it.c.is_some() && it.status == Status::Exposed) {
        lines.push("`#[sandbox]` needs no recipe; run `wasmify init` after adding it".to_owned());
    }
    if findings().any(|it| it.entry.is_some() && it.status == Status::Exposed) {
        lines.push("`--try` builds the project with each entry to try, and `--apply` keeps those that work".to_owned());
    }
    if !has_database {
        lines.push(
            "No advisories were looked up; give a copy of RustSec's advisory-db with --advisories"
                .to_owned(),
        );
    }
    let fitted = |line: String| match line.char_indices().nth(WIDTH - 3) {
        Some((at, _)) if !all && line.chars().count() > WIDTH => format!("{}...\n", &line[..at]),
        _ => line + "\n",
    };
    lines.into_iter().map(fitted).collect()
}

impl Finding {
    fn lines(&self, all: bool) -> Vec<String> {
        let Finding { name, holds, how, .. } = self;
        let status = match self.status {
            Status::Sandboxed => "sandboxed",
            Status::Possible => "can be",
            Status::Exposed => "exposed",
        };
        let indented = |text: &str| format!("{:13}{text}", "");
        let (first, second) = match how.rsplit_once("; ").filter(|_| self.c.is_some()) {
            Some((why, advice)) => (why, Some(indented(advice))),
            None => (&**how, None),
        };
        let path = self.c.as_ref().filter(|_| all).map(|it| indented(&it.path.join(" -> ")));
        let shown = if all { usize::MAX } else { 1 };
        let advisories = self
            .advisories
            .iter()
            .take(shown)
            .map(|it| indented(&format!("{}: {}", it.id, it.title)));
        let line = format!("  {status:9}  {name} ({holds}): {first}");
        [line].into_iter().chain(second).chain(path).chain(advisories).collect()
    }
}

//! Turns the log of a failed cargo run into its cause, the compiler's own lines and a next step.

use std::fmt;

use super::enclosing;
use super::graph::Graph;
use crate::cargo::{self, metadata};

/// Words in the names of features that make a crate compile its own copy of a library.
const VENDORING: [&str; 7] = ["static", "bundle", "vendor", "source", "build", "builtin", "embed"];

/// Signs of a build script that has looked for an installed library.
const SYSTEM_SEARCH: [&str; 4] = ["pkg-config", "pkg_config", "pkgconfig", "vcpkg"];

const ASSEMBLY: [&str; 7] = [
    "for x86 only",
    "in asm",
    "inline asm",
    "invalid instruction",
    "invalid operand for instruction",
    "unknown register name",
    "only meant to be used on x86",
];

/// Headers and functions that the C library lacks, since nothing could stand in for them.
const OF_THE_SYSTEM: [&str; 8] = [
    "getcontext",
    "link.h",
    "makecontext",
    "swapcontext",
    "sys/auxv.h",
    "sys/ptrace.h",
    "sys/sysctl.h",
    "ucontext.h",
];

/// How many of the compiler's lines are shown.
const MAX_LINES: usize = 60;

/// Words in the names of features that insist on assembly.
const WITH_ASSEMBLY: [&str; 7] = ["asm", "assembly", "avx2", "nasm", "neon", "simd", "sse"];

/// A build that has failed.
#[derive(Debug)]
pub struct Failure {
    pub message: String,
    pub remedy: Option<Remedy>,
}

/// A choice of the crate's features with which it may build.
#[derive(Debug)]
pub struct Remedy {
    pub features: Vec<String>,
    /// These replace the default features, where they would otherwise add to them.
    pub replaces_defaults: bool,
    /// What to tell the user.
    pub note: String,
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Failure {}

pub fn explain(log: &str, graph: &Graph) -> Failure {
    let name = &graph.source().name;
    if let Some(library) = missing_library(log) {
        return lacks_library(&format!("`{name}` links the system library `{library}`"), graph);
    }
    let lines = excerpt(log);
    let has = |signs: &[&str]| signs.iter().any(|sign| lines.to_lowercase().contains(sign));
    let recipe = format!("`defines` or `flags` under [recipes.{name}.build] in wasmify.toml");
    if has(&SYSTEM_SEARCH) && !has(&[": error:", "fatal error:"]) {
        // The script's own advice, to install the library, would mislead.
        return lacks_library(&format!("`{name}` looks for a system library"), graph);
    }
    let errors: Vec<_> = lines.lines().filter(|line| line.contains("error: ")).collect();
    let blamed = |sign: &&str| {
        let forms = [format!("'{sign}'"), format!("/{sign}:")];
        errors.iter().any(|line| forms.iter().any(|form| line.contains(form)))
    };
    let within = |signs: &[&str]| {
        let has_sign = |line: &&&str| signs.iter().any(|sign| line.contains(sign));
        enclosing::function(errors.iter().find(has_sign)?, metadata::root(graph.source()))
    };
    let hint = if has(&ASSEMBLY) {
        let subject = within(&ASSEMBLY).map_or("This is".into(), |name| format!("`{name}` has"));
        format!(
            "{subject} code for one kind of CPU, such as inline assembly, which a sandbox cannot \
             run. Most libraries have a portable path: choose it with a feature, or with {recipe}."
        )
    } else if let Some(sign) = OF_THE_SYSTEM.into_iter().find(blamed) {
        let user = within(&[&format!("'{sign}'")]).map(|name| format!(", which `{name}` uses,"));
        let user = user.unwrap_or_default();
        format!(
            "`{sign}`{user} needs the host's operating system, which a sandbox does not have. Leave \
             that part of the library out with a feature, or with {recipe}."
        )
    } else if lines.contains("' file not found") {
        format!(
            "Headers of this machine are not used. If the header is a system library's, the crate \
             has to bundle it; if it is the operating system's, leave that code out with {recipe}."
        )
    } else {
        String::new()
    };
    let message = format!("`{name}` does not build for WebAssembly\n{lines}\n{hint}");
    let wants_assembly = has(&ASSEMBLY) || has(&["asm", "simd"]);
    Failure {
        message: message.trim_end().to_owned(),
        remedy: portable(graph).filter(|_| wants_assembly),
    }
}

pub fn lacks_library(finding: &str, graph: &Graph) -> Failure {
    let on = graph.features(graph.source());
    let off = graph.source().features.keys().filter(|feature| !on.contains(feature));
    let mut fitting: Vec<_> = off
        .filter(|feature| VENDORING.iter().any(|word| feature.contains(word)))
        .filter(|feature| !feature.contains("bindgen"))
        .collect();
    fitting.sort_by_key(|feature| feature.len());
    let hint = match fitting.first() {
        Some(feature) => format!(
            "Its feature `{feature}` looks like the one that compiles a bundled copy: try \
             `--features {feature}`."
        ),
        None => "It has no feature that bundles the library. Use a crate that does, or run \
                 `wasmify build` on a folder with the library's source."
            .to_owned(),
    };
    // The others may only be variants of the first, as `bundled-full` is of `bundled`.
    let only = fitting.first().filter(|first| fitting.iter().all(|it| it.contains(**first)));
    let remedy = only.map(|feature| Remedy {
        features: vec![(*feature).clone()],
        replaces_defaults: false,
        note: format!("turning on the feature `{feature}`, which bundles the library"),
    });
    let message =
        format!("{finding}, and no library of this machine can go into a sandbox\n{hint}");
    Failure { message, remedy }
}

/// The features that keep the crate from using assembly, if it has any.
fn portable(graph: &Graph) -> Option<Remedy> {
    let (all, on) = (&graph.source().features, graph.features(graph.source()));
    let has =
        |feature: &str, words: &[&str]| feature.split(['-', '_']).any(|it| words.contains(&it));
    let is_portable = |feature: &str| {
        ["portable", "pure"].contains(&feature)
            || has(feature, &["no", "without"]) && has(feature, &WITH_ASSEMBLY)
    };
    let defaults = all.get("default").filter(|_| on.iter().any(|it| it == "default"));
    let insists = |feature: &&String| has(feature, &WITH_ASSEMBLY) && !is_portable(feature);
    let dropped: Vec<_> = defaults.into_iter().flatten().filter(insists).cloned().collect();
    if !dropped.is_empty() {
        let kept = on.iter().filter(|it| *it != "default" && !dropped.contains(it));
        let note =
            format!("turning off `{}`, since a sandbox runs no assembly", dropped.join("` and `"));
        return Some(Remedy { features: kept.cloned().collect(), replaces_defaults: true, note });
    }
    let feature = all.keys().find(|it| is_portable(it) && !on.contains(it))?;
    let note = format!("turning on the feature `{feature}`, since a sandbox runs no assembly");
    Some(Remedy { features: vec![feature.clone()], replaces_defaults: false, note })
}

fn missing_library(log: &str) -> Option<&str> {
    let signs = ["unable to find library -l", "could not find native static library `"];
    let rest = signs.iter().find_map(|sign| Some(log.split_once(sign)?.1))?;
    rest.split(|c: char| c.is_whitespace() || c == '`').next()
}

/// The lines worth reading. A build script's stdout is mostly directives for cargo, and the `cc`
/// crate passes on the C compiler's lines as warnings.
fn excerpt(log: &str) -> String {
    let log = cargo::errors(log);
    let from_c: Vec<_> =
        log.lines().filter_map(|line| line.trim_start().strip_prefix("cargo:warning=")).collect();
    let is_error = |line: &&str| line.contains("error: ");
    let mut lines: Vec<_> = match from_c.iter().position(is_error) {
        Some(first) => {
            let chain =
                from_c[..first].iter().rev().take_while(|l| l.starts_with("In file included"));
            from_c[first - chain.count()..].to_vec()
        }
        None => {
            let lines = log.lines().skip_while(|line| !line.starts_with("error"));
            lines.filter(|line| !line.trim().is_empty() && !is_noise(line.trim())).collect()
        }
    };
    if lines.len() > MAX_LINES {
        // The cause is in a compiler's first lines or in a script's last ones, so the middle is
        // cut.
        lines.splice(MAX_LINES / 2..lines.len() - MAX_LINES / 2, ["..."]);
    }
    lines.iter().map(|line| format!("    {line:.400}")).collect::<Vec<_>>().join("\n")
}

fn is_noise(line: &str) -> bool {
    line.starts_with("cargo:") && !line.contains("warning=") && !line.contains("error=")
        || line.ends_with(" = None")
        || line.contains(" = Some(")
        || line == "--- stdout"
        || line.starts_with("warning: build failed, waiting")
        || line.starts_with("note: run with `RUST_BACKTRACE")
}

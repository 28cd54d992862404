//! Brings back the parts of POSIX's headers that wasi-libc hides.
//!
//! wasi-libc keeps musl's text for each function that WASI lacks, under a condition that is never
//! true. Linux code needs those declarations to compile, even on paths that it never takes. The
//! copies that are written here come before libc's headers, and after those of `guest/include`.

use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};

use crate::cache;
use crate::source::tree;

/// The folder of the copies, in the support library.
pub const HEADERS: &str = "posix";

const HIDDEN: &str = "__wasilibc_unmodified_upstream";

/// What the line with such a condition says if it hides something that WASI lacks.
const LACKING: [&str; 4] = ["has no ", "legacy functions", "is obsolete", "__wasilibc_use_wasip2"];

/// What stays hidden: macros that promise a feature, and what only Linux's kernel has.
const KEPT_HIDDEN: &[&str] = &[
    "F_GETOWN_EX",
    "async I/O",
    "fallocate",
    "name_to_handle_at",
    "processes, mmap",
    "raw sockets",
    "scheduling control",
    "splice",
    "statx",
    "syc_file_range",
];

/// A header, a text that it has, and what takes that text's place.
const EDITS: &[(&str, &str, &str)] = &[
    ("__struct_rusage.h", "ru_stime;", RUSAGE),
    ("__struct_sockaddr.h", "sa_data[0]", "sa_data[14]"),
    ("__struct_sockaddr_un.h", "sun_family;", "sun_family; char sun_path[108];"),
    ("__typedef_sigset_t.h", "unsigned char", "unsigned long"),
    (
        "pthread.h",
        "int pthread_detach(",
        "_Noreturn void pthread_exit(void *); int pthread_detach(",
    ),
];

const RUSAGE: &str = "ru_stime; long ru_maxrss, ru_ixrss, ru_idrss, ru_isrss, ru_minflt, ru_majflt, \
    ru_nswap, ru_inblock, ru_oublock, ru_msgsnd, ru_msgrcv, ru_nsignals, ru_nvcsw, ru_nivcsw;";

/// Writes each of the headers in `from` that changes.
pub fn write(from: &Path, into: &Path) -> Result<()> {
    for file in tree::files(from) {
        let (name, original) = (file.strip_prefix(from)?, fs::read_to_string(&file)?);
        let mut text = reveal(&original);
        for (header, old, new) in EDITS.iter().filter(|(header, ..)| name == Path::new(header)) {
            ensure!(text.contains(old), "zig's {header} lacks `{old}`");
            text = text.replace(old, new);
        }
        if text != original {
            cache::put(&into.join(name), text)?;
        }
    }
    Ok(())
}

fn reveal(header: &str) -> String {
    let lines: Vec<&str> = header.split('\n').collect();
    let revealed = lines.iter().enumerate().map(|(at, line)| {
        let says = |words: &[&str]| words.iter().any(|word| line.contains(word));
        let hides = line.starts_with("#if") && line.contains(HIDDEN) && says(&LACKING);
        if hides && !says(KEPT_HIDDEN) && !is_replaced(&lines[at + 1..]) { "#if 1" } else { line }
    });
    revealed.collect::<Vec<_>>().join("\n")
}

/// Whether the conditional block that starts with these lines has an `#else`.
fn is_replaced(lines: &[&str]) -> bool {
    let mut depth = 0;
    for directive in lines.iter().filter_map(|line| Some(line.strip_prefix('#')?.trim_start())) {
        if directive.starts_with("if") {
            depth += 1;
        } else if depth == 0 && directive.starts_with("el") {
            return true;
        } else if directive.starts_with("endif") {
            if depth == 0 {
                break;
            }
            depth -= 1;
        }
    }
    false
}

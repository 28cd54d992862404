//! The C files of the guest's libc, and the flags for each.
//!
//! wasi-libc has a "bottom half" of system calls, and a "top half" that is musl. Zig keeps the files
//! that wasi-libc has changed under `libc/wasi`, and shares the others with its native musl.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::source::tree;
use crate::toolchain::batch::Job;
use crate::toolchain::extensions::has_extension;
use crate::toolchain::flags;
use crate::toolchain::install::zig::Zig;

const MUSL: &str = "musl/src";
const CHANGED_MUSL: &str = "wasi/libc-top-half/musl/src";
const BOTTOM_HALF: &str = "wasi/libc-bottom-half";

/// musl's folders that are used whole, apart from the files named.
const ALL_BUT: &[(&str, &str)] = &[
    ("complex", "cimag cimagf cimagl creal crealf creall"),
    ("conf", ""),
    ("crypt", ""),
    ("ctype", ""),
    ("fenv", "__flt_rounds"),
    ("locale", "bind_textdomain_codeset dcngettext textdomain"),
    (
        "math",
        "__fpclassify __fpclassifyf __fpclassifyl __signbit __signbitf __signbitl nearbyint \
         nearbyintf",
    ),
    ("multibyte", ""),
    ("regex", ""),
    ("search", ""),
    (
        "stdio",
        "__lockfile flockfile ftrylockfile funlockfile gets pclose popen remove rename tempnam \
         tmpfile tmpnam",
    ),
    ("stdlib", ""),
    ("string", ""),
];

/// The files that are used of musl's other folders.
const ONLY: &[(&str, &str)] = &[
    ("env", "setenv"),
    ("exit", "assert quick_exit"),
    ("legacy", "getpagesize"),
    ("misc", "a64l basename dirname getdomainname gethostid getopt getopt_long getsubopt realpath"),
    (
        "network",
        "htonl htons in6addr_any in6addr_loopback inet_aton inet_ntop inet_pton ntohl ntohs",
    ),
    ("signal", "psignal"),
    (
        "thread",
        "default_attr pthread_attr_destroy pthread_attr_init pthread_attr_setdetachstate \
         pthread_attr_setstack pthread_attr_setstacksize pthread_barrierattr_destroy \
         pthread_barrierattr_init pthread_barrierattr_setpshared pthread_cleanup_push \
         pthread_condattr_destroy pthread_condattr_init pthread_condattr_setpshared pthread_equal \
         pthread_getspecific pthread_mutex_init pthread_mutexattr_destroy pthread_mutexattr_init \
         pthread_mutexattr_setpshared pthread_mutexattr_settype pthread_rwlock_destroy \
         pthread_rwlock_init pthread_rwlockattr_destroy pthread_rwlockattr_init \
         pthread_rwlockattr_setpshared pthread_setcancelstate pthread_setcanceltype \
         pthread_setspecific pthread_testcancel thrd_sleep",
    ),
    (
        "time",
        "__month_to_secs __year_to_secs asctime asctime_r ctime ctime_r difftime ftime strptime \
         timespec_get",
    ),
];

/// wasi-libc's forms of these know only UTC. musl's own read `TZ`, and `guest/support/time.c` calls
/// them under other names if the guest has that variable.
const TIME_ZONES: [&str; 3] = ["time/__tz.c", "time/localtime_r.c", "time/mktime.c"];
const RENAMED: [&str; 4] = ["localtime_r", "mktime", "tzset", "__tm_to_tzname"];

const SHARED_HEADERS: &str = "wasi/libc-bottom-half/cloudlibc/src";
const BOTTOM_HEADERS: &[&str] =
    &["wasi/libc-bottom-half/headers/private", "wasi/libc-bottom-half/cloudlibc/src/include"];
const INTERNAL_HEADERS: &[&str] = &[
    "wasi/libc-top-half/musl/src/include",
    "musl/src/include",
    "wasi/libc-top-half/musl/src/internal",
    "musl/src/internal",
];
const TOP_HEADERS: &[&str] = &[
    "wasi/libc-top-half/musl/arch/wasm32",
    "musl/arch/generic",
    "wasi/libc-top-half/headers/private",
];

pub fn reactor(zig: &Zig, headers: &Path) -> Job {
    let source = zig.lib().join("libc").join(BOTTOM_HALF).join("crt/crt1-reactor.c");
    (source, flags_with(zig, headers, &[BOTTOM_HEADERS, INTERNAL_HEADERS]))
}

pub fn library(zig: &Zig, headers: &Path) -> Result<Vec<Job>> {
    let root = zig.lib().join("libc");
    let under = |folder: &str| {
        let mut files: Vec<_> = tree::files(&root.join(folder)).collect();
        files.retain(|file| has_extension(file, &["c"]));
        files.sort();
        files
    };
    let mut top = [under("wasi/libc-top-half"), under("wasi/thread-stub")].concat();
    // The support library has `setjmp`, whose file needs exception instructions.
    top.retain(|file| !file.starts_with(root.join(CHANGED_MUSL).join("setjmp")));
    top.retain(|file| !TIME_ZONES.iter().any(|name| file.ends_with(name)));
    for (folder, left_out) in ALL_BUT {
        for file in under(&format!("{MUSL}/{folder}")) {
            let name = file.strip_prefix(root.join(MUSL))?;
            let is_named = left_out.split(' ').any(|it| *name == path(folder, it));
            let is_portable = name.parent() == Some(Path::new(folder));
            if is_portable && !is_named && !root.join(CHANGED_MUSL).join(name).exists() {
                top.push(file);
            }
        }
    }
    for (folder, names) in ONLY {
        top.extend(names.split(' ').map(|name| root.join(MUSL).join(path(folder, name))));
    }
    let bottom = ["cloudlibc", "sources"].map(|part| under(&format!("{BOTTOM_HALF}/{part}")));
    let emulated = ["clocks", "getpid", "mman", "signal"];
    let emulated = emulated.map(|part| under(&format!("{BOTTOM_HALF}/{part}")));

    let flags = |folders: &[&[&str]]| flags_with(zig, headers, folders);
    let top_flags = flags(&[INTERNAL_HEADERS, TOP_HEADERS]);
    let mut zone_flags = top_flags.clone();
    zone_flags.extend(RENAMED.map(|name| format!("-D{name}=__musl_{name}")));
    // Without this, <string.h> has a function with the name of one of their variables.
    zone_flags.push("-D_XOPEN_SOURCE=700".to_owned());
    // wasi-libc lacks this field, which says whether to look for a file that is never there.
    zone_flags.push("-Dsecure=current_locale".to_owned());
    let groups = [
        (bottom.concat(), flags(&[BOTTOM_HEADERS, INTERNAL_HEADERS])),
        (top, top_flags),
        (TIME_ZONES.map(|it| root.join(MUSL).join(it)).into(), zone_flags),
        (under("wasi/fts"), flags(&[&["wasi/fts"]])),
        (emulated.concat(), flags(&[])),
    ];
    let jobs = groups
        .into_iter()
        .flat_map(|(files, flags)| files.into_iter().map(move |file| (file, flags.clone())));
    Ok(jobs.collect())
}

fn path(folder: &str, name: &str) -> PathBuf {
    format!("{folder}/{name}.c").into()
}

fn flags_with(zig: &Zig, headers: &Path, folders: &[&[&str]]) -> Vec<String> {
    let mut flags = flags::system(zig, headers);
    flags.extend(flags::owned(&[
        "-O3",
        "-mbulk-memory",
        "-mthread-model",
        "single",
        "-fno-trapping-math",
        "-DBULK_MEMORY_THRESHOLD=32",
        // musl has no default for this operation where a pointer is wider than an `int`.
        "-Da_cas_p=__sync_val_compare_and_swap",
    ]));
    let folders = folders.concat().into_iter().chain([SHARED_HEADERS]);
    let folders = folders.map(|it| zig.lib().join("libc").join(it));
    flags.extend(folders.map(|folder| format!("-I{}", folder.display())));
    flags
}

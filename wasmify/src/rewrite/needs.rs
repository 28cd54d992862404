//! What C wants from an operating system and a sandbox does not have, in words for the user.

use std::collections::BTreeSet;

use walrus::{ExportItem, FunctionId, Module};

use super::calls::Calls;
use super::names;

struct Need {
    what: &'static str,
    /// A name that ends in `*` is a prefix.
    symbols: &'static [&'static str],
    advice: &'static str,
}

const NEEDS: &[Need] = &[
    Need {
        what: "threads",
        symbols: &[
            "pthread_*",
            "thrd_*",
            "mtx_*",
            "cnd_*",
            "sem_*",
            "thread-spawn",
            "omp_*",
            "__kmpc_*",
        ],
        advice: "build the library single-threaded, by a cargo feature or `build.defines`, and run one sandbox for each thread",
    },
    Need {
        what: "sockets",
        symbols: &[
            "socket",
            "socketpair",
            "connect",
            "bind",
            "listen",
            "accept",
            "accept4",
            "send",
            "sendto",
            "sendmsg",
            "recv",
            "recvfrom",
            "recvmsg",
            "shutdown",
            "getsockopt",
            "setsockopt",
            "getsockname",
            "getpeername",
            "getaddrinfo",
            "freeaddrinfo",
            "getnameinfo",
            "gethostby*",
            "sock_*",
            "epoll_*",
        ],
        advice: "do the networking in Rust and pass the bytes in",
    },
    Need {
        what: "other processes",
        symbols: &[
            "fork",
            "vfork",
            "execl*",
            "execv*",
            "posix_spawn*",
            "system",
            "popen",
            "pclose",
            "wait",
            "waitpid",
            "kill",
            "pipe",
            "pipe2",
        ],
        advice: "start the program from Rust and pass its output in",
    },
    Need {
        what: "dynamic loading",
        symbols: &["dlopen", "dlsym", "dlclose", "dlerror", "dladdr"],
        advice: "compile the plug-in into the library, or turn loading off by a cargo feature or `build.defines`",
    },
    Need {
        what: "signals",
        symbols: &["sigaction", "sigprocmask", "sigaltstack", "signal", "alarm", "setitimer"],
        advice: "turn signal handling off by `build.defines`; a sandbox has deadlines and reports faults itself",
    },
    Need {
        what: "other rounding modes than to-nearest",
        symbols: &["fesetround"],
        advice: "expect its results to differ in the last digit, or turn that code off by `build.defines`",
    },
    Need {
        what: "memory mapping",
        symbols: &["mmap", "munmap", "mremap", "mprotect", "madvise", "mlock", "munlock", "shm_*"],
        advice: "make the library use `malloc` and `read`, by a cargo feature or `build.defines`",
    },
];

/// The C library defines these, so they link, and then they fail whenever they are called.
const ALWAYS_FAIL: &[&str] = &[
    "pthread_create",
    "thrd_create",
    "fork",
    "system",
    "popen",
    "dlopen",
    "socket",
    "sock_accept",
    "sock_recv",
    "sock_send",
    "fesetround",
];

/// The end of a sentence that has just named a missing symbol.
pub fn explain(symbol: &str) -> String {
    let matches = |pattern: &&str| {
        pattern.strip_suffix('*').map_or(*pattern == symbol, |it| symbol.starts_with(it))
    };
    match NEEDS.iter().find(|need| need.symbols.iter().any(matches)) {
        Some(Need { what, advice, .. }) => format!("which needs {what}, and a sandbox has none: {advice}"),
        None => "which nothing in the build defines: turn on the cargo feature or add the source \
                 file that has it, or, if it is written in assembly, choose the library's portable C"
            .into(),
    }
}

/// Names the calls that link and cannot work. They do not unbind their callers, because a library
/// often has a way to go on without them.
pub fn warnings(module: &Module) -> Vec<String> {
    let calls = Calls::of(module);
    let mut warnings = Vec::new();
    for function in module.funcs.iter() {
        let Some(name) = function.name.as_deref() else { continue };
        let callers =
            || names::list(calls.callers(function.id()).map(|caller| names::of(module, caller)));
        let import = module.imports.get_imported_func(function.id());
        let symbol = import.map_or(name, |import| &import.name).trim_start_matches('_');
        // The C library has a function `f` that passes the call on to `__f`.
        let is_inner = || calls.callers(function.id()).any(|it| names::of(module, it) == symbol);
        if ALWAYS_FAIL.contains(&symbol) && !callers().is_empty() && !is_inner() {
            let (entries, callers) =
                (names::list(entries(module, &calls, function.id())), callers());
            let who = if entries.is_empty() || entries == callers {
                callers
            } else if import.is_some() {
                entries
            } else {
                format!("{entries}, by way of {callers},")
            };
            warnings.push(format!("{who} will get an error from `{symbol}`, {}", explain(symbol)));
        } else if let Some(callee) = name.strip_prefix(super::unusable::MISMATCH)
            && !callers().is_empty()
        {
            let (callers, callee) = (callers(), names::readable(callee));
            warnings.push(format!(
                "{callers} will fault on calling `{callee}`, whose declaration there disagrees with its definition"
            ));
        }
    }
    warnings.sort();
    warnings
}

/// The bound functions that reach `goal`. Each is what the wrapper with an export's name calls.
fn entries(module: &Module, calls: &Calls, goal: FunctionId) -> BTreeSet<String> {
    let routes = calls.routes_to([goal]);
    let entries = module.exports.iter().filter_map(|export| {
        let ExportItem::Function(start) = export.item else { return None };
        let route = routes.from(start)?;
        let route = route[..route.len() - 1].iter().map(|&function| names::of(module, function));
        route.skip_while(|name| *name != export.name).nth(1)
    });
    entries.collect()
}

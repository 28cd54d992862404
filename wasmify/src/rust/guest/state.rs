//! Finds the statics in which one call of a guest could leave something for the next.
//!
//! The linker's map lists every static that is left after optimisation, of Rust and of C alike. One
//! that lies in a writable section counts, unless it is known to hold nothing that a caller can see.

/// The crates whose statics are the allocator, caches and the bookkeeping of calls and panics.
const RUNTIME: [&str; 5] = ["alloc", "core", "panic_unwind", "std", "wasmify_runtime"];

/// The same for the C library: its start, the environment, `errno`, and the standard streams with their
/// buffers.
const LIBC: [&str; 9] = [
    "__libc",
    "__stderr_FILE",
    "__stdout_FILE",
    "__stdout_used",
    "__wasilibc_environ",
    "_initialize.initialized",
    "buf",
    "empty_environ",
    "errno",
];

/// Whether a map of wasm-ld's has any other. Without a map, that has to be assumed.
pub fn has_statics(map: &str) -> bool {
    let sections = map.lines().filter_map(|line| line.strip_suffix(')')?.rsplit_once(":("));
    let mut statics = sections.filter_map(|(file, section)| {
        let name =
            [".data", ".bss", ".tdata", ".tbss"].iter().find_map(|it| section.strip_prefix(it))?;
        Some((file, format!("{:#}", rustc_demangle::demangle(name.trim_start_matches('.')))))
    });
    map.is_empty()
        || statics.any(|(file, name)| match name.trim_start_matches('<').split_once("::") {
            Some((krate, _)) => !RUNTIME.contains(&krate),
            None => !(LIBC.contains(&&*name) && (name != "buf" || file.contains("/libc.a("))),
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_writable_statics_of_other_code_count() {
        for (line, expected) in [
            ("a.o:(.bss._RNvNtCsd7UVedzfmwR_3std9panicking4HOOK.0)", false),
            ("a.o:(.rodata._RNvNtCsevGnEzzlr0r_5items7meaning5DROPS)", false),
            ("a.o:(.bss._RNvNtCsevGnEzzlr0r_5items7meaning5DROPS)", true),
            ("/libc.a(1.o):(.bss.buf)", false),
            ("/libc.a(2.o):(.bss.seed)", true),
            ("/libown.a(1.o):(.bss.buf)", true),
            ("own.o:(.data)", true),
            ("", true),
        ] {
            assert_eq!(has_statics(line), expected, "{line}");
        }
    }
}

//! Finds the statics in which one call of a guest could leave something for the next.
//!
//! The linker's map lists every static that is left after optimisation, of Rust and of C alike. One
//! that lies in a writable section counts, unless it is known to hold nothing that a caller can see.

/// The crates whose statics are the allocator, caches and the bookkeeping of calls and panics.
const RUNTIME: [&str; 5] = ["alloc", "core", "panic_unwind", "std", "wasmify_runtime"];

/// The same for the C library.
const LIBC: &[&str] = &[];

/// The names of the mutable statics in a map of wasm-ld's.
pub fn statics(map: &str) -> Vec<String> {
    let sections = map.lines().filter_map(|line| line.rsplit_once(":(")?.1.strip_suffix(')'));
    let writable = sections.filter_map(|section| {
        [".data", ".bss", ".tdata", ".tbss"].iter().find_map(|it| section.strip_prefix(it))
    });
    let names = writable.map(|it| format!("{:#}", rustc_demangle::demangle(it.trim_start_matches('.'))));
    let is_harmless = |name: &String| match name.trim_start_matches('<').split_once("::") {
        Some((krate, _)) => RUNTIME.contains(&krate),
        None => LIBC.contains(&&**name),
    };
    names.filter(|it| !is_harmless(it)).collect()
}

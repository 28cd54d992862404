//! How the standard library of sandboxed Rust differs from the one for WebAssembly.
//!
//! - Its thread-locals lie behind POSIX's keys, which `guest/rust/threads.rs` keeps apart for each of
//!   the host's threads.
//! - A lock that is taken lets the host's other threads run, since one may be suspended with it.
//! - Its standard output has no buffer, since a guest never exits and nothing would empty one.
//! - It has `os::unix::ffi`, since its paths are bytes too.
//! - What cannot give the host's answer is deprecated, so that the compiler names each use.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use crate::files;

/// The note of a deprecation is this, and then what is absent.
pub const ABSENT: &str = "a sandbox has no ";

const ATOMICS: &str = "target_feature = \"atomics\"";

/// The replacement that has a function of a lock wait for as long as a condition holds.
macro_rules! waiting {
    ($lock:literal, $start:literal, $is_taken:literal) => {
        (
            concat!("sys/sync/", $lock, "/no_threads.rs"),
            $start,
            concat!(
                $start,
                " unsafe extern \"C\" { safe fn __wasmify_wait() -> bool; } while ",
                $is_taken,
                " && __wasmify_wait() {}"
            ),
        )
    };
}

/// A file, a text in it, and what takes the place of that text.
const REPLACEMENTS: [(&str, &str, &str); 8] = [
    waiting!("mutex", "pub fn lock(&self) {", "self.locked.get()"),
    waiting!("rwlock", "pub fn read(&self) {", "self.mode.get() < 0"),
    waiting!("rwlock", "pub fn write(&self) {", "self.mode.get() != 0"),
    waiting!(
        "once",
        "f: &mut impl FnMut(&public::OnceState)) {",
        "self.state.get() == State::Running"
    ),
    ("sys/thread_local/mod.rs", ATOMICS, "all()"),
    ("sys/thread_local/key/unix.rs", ATOMICS, "all()"),
    (
        "os/mod.rs",
        "pub mod raw;",
        "pub mod raw; #[stable(feature = \"rust1\", since = \"1.0.0\")] pub mod unix { \
         #[stable(feature = \"rust1\", since = \"1.0.0\")] pub use super::wasi::ffi; }",
    ),
    ("io/stdio.rs", "LineWriter::new(stdout_raw())", "LineWriter::with_capacity(0, stdout_raw())"),
];

/// What is absent, the files that declare the items which need it, and the names of those. Rust moves
/// items between files at times, so one that is not found is passed over.
const DEPRECATIONS: [(&str, &str, &str); 8] = [
    (
        "environment",
        "env.rs io/stdio.rs",
        "args args_os current_dir current_exe home_dir remove_var set_current_dir set_var stdin \
         temp_dir var var_os vars vars_os",
    ),
    (
        "platform",
        "env.rs",
        "ARCH DLL_EXTENSION DLL_PREFIX DLL_SUFFIX EXE_EXTENSION EXE_SUFFIX FAMILY OS",
    ),
    (
        "files",
        "fs.rs",
        "canonicalize copy create create_dir create_dir_all create_new exists hard_link metadata open \
         read read_dir read_link read_to_string remove_dir remove_dir_all remove_file rename \
         set_permissions symlink_metadata write",
    ),
    (
        "files",
        "path.rs",
        "absolute canonicalize exists is_dir is_file is_symlink metadata read_dir read_link \
         symlink_metadata try_exists",
    ),
    ("network", "net/tcp.rs net/udp.rs", "bind connect connect_timeout"),
    ("network", "net/socket_addr.rs", "to_socket_addrs"),
    ("processes", "process.rs", "id output spawn status"),
    (
        "threads",
        "thread/mod.rs thread/builder.rs thread/functions.rs thread/scoped.rs",
        "scope spawn",
    ),
];

/// The edited files, by their paths in the folder of the standard library's sources.
pub fn edited(library: &Path, version: &str) -> Result<BTreeMap<PathBuf, Vec<u8>>> {
    let mut texts = BTreeMap::new();
    let mut edit = |file: &str, change: &dyn Fn(&str) -> String| {
        let path = Path::new("std/src").join(file);
        let old = texts.remove(&path).unwrap_or_else(|| files::read_lossy(&library.join(&path)));
        let new = change(&old);
        let has_changed = new != old;
        texts.extend((!new.is_empty()).then_some((path, new)));
        has_changed
    };
    for (file, old, new) in REPLACEMENTS {
        ensure!(
            edit(file, &|text| text.replace(old, new)),
            "this wasmify cannot adapt std/src/{file} of your version of Rust; install a newer wasmify"
        );
    }
    let since = version.split('-').next().unwrap_or(version);
    for (absent, files, names) in DEPRECATIONS {
        let attribute = format!("#[deprecated(since = {since:?}, note = \"{ABSENT}{absent}\")] ");
        files
            .split(' ')
            .for_each(|file| _ = edit(file, &|text| with_attribute(text, names, &attribute)));
    }
    Ok(texts.into_iter().map(|(path, text)| (path, text.into())).collect())
}

fn with_attribute(text: &str, names: &str, attribute: &str) -> String {
    let is_named = |line: &str| {
        let code = line.trim_start();
        let rest =
            ["pub fn ", "pub unsafe fn ", "pub const "].iter().find_map(|it| code.strip_prefix(it));
        // A trait's own method has no body here.
        let rest = rest.or(code.strip_prefix("fn ").filter(|_| code.trim_end().ends_with(';')));
        let name = rest.and_then(|it| it.split(['(', '<', ':']).next());
        name.is_some_and(|name| names.split_whitespace().any(|it| it == name))
    };
    text.split_inclusive('\n')
        .flat_map(|line| [if is_named(line) { attribute } else { "" }, line])
        .collect()
}

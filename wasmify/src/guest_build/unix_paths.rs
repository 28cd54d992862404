//! Lets the dependencies of sandboxed Rust take the code that they have for Unix.
//!
//! A guest's paths and `OsStr`s are bytes, as the host's are, but most crates treat them so only
//! under `cfg(unix)`. Elsewhere they convert them to text, and lose the bytes that are not UTF-8. So
//! a crate is first compiled as if for Unix, unless that code may call the system. Of
//! `std::os::unix` the guest has only `ffi`, and a crate that needs more keeps its other code.

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::Path;
use std::process::Command;

use crate::files::read_lossy;
use crate::source::tree;

/// Tries the compilation of the crate in `folder` with `cfg(unix)`, and says whether that has worked.
pub fn compile(rustc: &Command, args: &[OsString], folder: &Path) -> bool {
    let has_libc = args.iter().any(|it| it.as_encoded_bytes().starts_with(b"libc="));
    let folder = folder.join("src");
    let sources = tree::files(&folder).map(|path| read_lossy(&path));
    if has_libc || !may_follow_unix(sources) {
        return false;
    }
    // Cargo acts on what rustc prints, so it must not see the output of an attempt that fails.
    let attempt = Command::new(rustc.get_program()).args(args).arg("--cfg=unix").output();
    attempt.is_ok_and(|it| it.status.success() && io::stderr().write_all(&it.stderr).is_ok())
}

/// Whether the sources have code for Unix, and declare no function of the system's.
fn may_follow_unix(sources: impl Iterator<Item = String>) -> bool {
    let mut has_unix = false;
    for text in sources {
        if text.contains("extern \"C\" {") || text.contains("extern {") {
            return false;
        }
        has_unix |= text.contains("(unix)") || text.contains("unix,") || text.contains(" unix)");
    }
    has_unix
}

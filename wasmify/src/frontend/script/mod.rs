//! Gives a package a build script that compiles a list of C and C++ files.
//!
//! The script is always the text of `program.rs`. It reads its lists from files, so no path becomes
//! code.

// The script is also compiled as a module in tests, so that it is formatted and linted.
#[cfg(test)]
#[expect(dead_code)]
mod program;

use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, Result};

use super::header::Bindings;
use crate::files::ignore_absence;

/// Writes the script and its lists into `package`. A `spare` file is left out if it does not
/// compile, and supplies only the symbols that no other file does.
pub fn write(
    package: &Path,
    flags: &[String],
    sources: &[PathBuf],
    spare: &[PathBuf],
    glue: Option<&Bindings>,
) -> Result<()> {
    let names =
        |files: &[PathBuf]| files.iter().map(|file| file.display().to_string()).collect::<Vec<_>>();
    let mut files = [names(sources), names(spare)].concat();
    let write = |name: &str, text: &str| {
        let path = package.join(name);
        fs::write(&path, text).with_context(|| format!("cannot write {}", path.display()))
    };
    if let Some(bindings) = glue {
        // It is last, so the linker prefers the library's own definition of anything in it.
        let name = if bindings.cxx { "glue.cc" } else { "glue.c" };
        write(name, &bindings.glue)?;
        files.push(name.into());
    }
    write("flags", &flags.join("\0"))?;
    write("files", &files.join("\0"))?;
    write("spare", &names(spare).join("\0"))?;
    write("build.rs", include_str!("program.rs"))
}

pub fn remove(package: &Path) -> io::Result<()> {
    ignore_absence(fs::remove_file(package.join("build.rs")))
}

//! Gives a package a build script that compiles a list of C and C++ files.
//!
//! The script is always the same and reads its lists from files, so no path becomes code.

// Compiled here too, so that it is formatted and linted.
#[cfg(test)]
#[expect(dead_code)]
mod program;

use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, Result};

use super::header::Bindings;

/// A `spare` file is left out if it does not compile, and only supplies what no other file does.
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
    match fs::remove_file(package.join("build.rs")) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        other => other,
    }
}

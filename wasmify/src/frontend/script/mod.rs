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

/// What the script compiles and links.
#[derive(Default)]
pub struct Parts<'a> {
    pub flags: Vec<String>,
    /// These are linked whole, as the objects on a linker's command line are.
    pub sources: Vec<PathBuf>,
    pub archives: Vec<PathBuf>,
    /// Each is left out if it does not compile, and supplies only the symbols that no other file does.
    pub spare: Vec<PathBuf>,
    pub glue: Option<&'a Bindings>,
}

/// Writes the script and its lists into `package`.
pub fn write(package: &Path, parts: &Parts) -> Result<()> {
    let names =
        |files: &[PathBuf]| files.iter().map(|file| file.display().to_string()).collect::<Vec<_>>();
    let mut files = [names(&parts.sources), names(&parts.spare)].concat();
    let write = |name: &str, text: &str| {
        let path = package.join(name);
        fs::write(&path, text).with_context(|| format!("cannot write {}", path.display()))
    };
    if let Some(bindings) = parts.glue {
        // It is last, so the linker prefers the library's own definition of anything in it.
        let name = if bindings.cxx { "glue.cc" } else { "glue.c" };
        write(name, &bindings.glue)?;
        files.push(name.into());
    }
    write("flags", &parts.flags.join("\0"))?;
    write("files", &files.join("\0"))?;
    for (name, list) in
        [("whole", &parts.sources), ("built", &parts.archives), ("spare", &parts.spare)]
    {
        write(name, &names(list).join("\0"))?;
    }
    write("build.rs", include_str!("program.rs"))
}

pub fn remove(package: &Path) -> io::Result<()> {
    ignore_absence(fs::remove_file(package.join("build.rs")))
}

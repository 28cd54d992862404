//! Makes a small -sys crate for a plain folder of C or C++.
//!
//! `library_files` chooses the headers to bind and the sources to compile, and this file writes the
//! crate.

mod library_files;

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use wasmify_wit::recipe::Build;

use self::library_files::LibraryFiles;
use super::header::{HeaderOptions, Headers};
use super::script;
use crate::toolchain::Toolchain;
use crate::{cache, console};

/// Fails if a header of the library is too large. This reads no file.
pub fn check_sizes(folder: &Path, build: &Build) -> Result<()> {
    let named = build.headers.iter().map(|it| folder.join(it));
    let found = library_files::library_files(folder).into_iter();
    let headers = found.filter(|it| build.headers.is_empty() && library_files::is_header(it));
    named.chain(headers).try_for_each(|it| super::header::check_size(&it))
}

/// Writes the crate into `into`. It compiles the files where they are, and only reads `folder`.
pub fn write_crate(folder: &Path, build: &Build, toolchain: &Toolchain, into: &Path) -> Result<()> {
    let library = LibraryFiles::of(folder, build)?;
    let options = HeaderOptions { toolchain, build, root: folder, search: library.search.clone() };
    // Without a C file, only C++ can define what the headers declare, under its mangled names.
    let cxx = !library.sources.is_empty()
        && library.sources.iter().all(|file| library_files::is_cxx(file));
    let open = |files: &[PathBuf]| Ok((Headers::open(&options, files, cxx)?, library.list(files)));
    let (headers, chosen) = open(&library.headers)
        .or_else(|error: anyhow::Error| {
            library.namesake.clone().map_or(Err(error), |main| open(&[main]))
        })
        .map_err(|error| {
            anyhow!(
                "the headers ({}) do not compile for WebAssembly\n{error:#}\nChoose `headers`, \
                 `include` and `defines` {}.",
                library.list(&library.headers),
                library.table()
            )
        })?;
    let sources = if library.sources.is_empty() {
        "no source file".into()
    } else {
        library.list(&library.sources)
    };
    console::progress(format_args!("Binding {chosen}, with {sources}"));
    let bindings = headers.bind()?;

    let name = library.name();
    let manifest = toml::toml! {
        [package]
        name = name
        version = "0.0.0"
        edition = "2021"
        [lib]
        name = "source"
        [workspace]
    };
    cache::put(&into.join("Cargo.toml"), manifest.to_string())?;
    let rust = format!("#![no_std]\n#![allow(warnings)]\n{}", bindings.rust);
    cache::put(&into.join("src/lib.rs"), rust)?;
    let glue = (bindings.needs_glue || library.sources.is_empty()).then_some(&bindings);
    script::write(into, &options.search_flags(), &library.sources, &library.spare, glue)
}

//! Makes a small -sys crate for a plain folder of C or C++.

mod survey;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use wasmify_wit::recipe::Build;

use super::header::{Headers, Setting};
use super::script;
use crate::console;
use crate::toolchain::Toolchain;
use survey::Survey;

/// Writes the crate into `into`. It compiles the files where they are, and only reads `folder`.
pub fn write_crate(folder: &Path, build: &Build, toolchain: &Toolchain, into: &Path) -> Result<()> {
    let survey = Survey::of(folder, build)?;
    let setting = Setting { toolchain, build, root: folder, search: survey.search.clone() };
    // Without a C file, only C++ can define what the headers declare, under its mangled names.
    let cxx = !survey.sources.is_empty() && survey.sources.iter().all(|file| survey::is_cxx(file));
    let open = |files: &[PathBuf]| Ok((Headers::open(&setting, files, cxx)?, survey.list(files)));
    let (headers, chosen) = open(&survey.headers)
        .or_else(|error: anyhow::Error| {
            survey.namesake.clone().map_or(Err(error), |main| open(&[main]))
        })
        .map_err(|error| {
            anyhow!(
                "the headers ({}) do not compile for WebAssembly\n{error:#}\nChoose `headers`, \
                 `include` and `defines` {}.",
                survey.list(&survey.headers),
                survey.table()
            )
        })?;
    let sources = if survey.sources.is_empty() {
        "no source file".into()
    } else {
        survey.list(&survey.sources)
    };
    console::progress(format_args!("Binding {chosen}, with {sources}"));
    let bindings = headers.bind()?;

    let name = survey.name();
    let manifest = toml::toml! {
        [package]
        name = name
        version = "0.0.0"
        edition = "2021"
        [lib]
        name = "source"
        [workspace]
    };
    let write = || -> Result<()> {
        fs::create_dir_all(into.join("src"))?;
        fs::write(into.join("Cargo.toml"), manifest.to_string())?;
        fs::write(
            into.join("src/lib.rs"),
            format!("#![no_std]\n#![allow(warnings)]\n{}", bindings.rust),
        )?;
        let glue = (bindings.needs_glue || survey.sources.is_empty()).then_some(&bindings);
        script::write(into, &setting.search_flags(), &survey.sources, &survey.spare, glue)
    };
    write().with_context(|| format!("cannot write a crate in {}", into.display()))
}

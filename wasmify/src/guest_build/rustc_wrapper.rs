//! The tool as cargo's `RUSTC_WRAPPER`, which adjusts single compilations in ways that cargo's own
//! settings cannot.

use std::env;
use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitCode};

use anyhow::anyhow;

use super::unix_paths;
use crate::console;
use crate::files::read_lossy;

/// The name under which the tool acts as the wrapper.
pub const NAME: &str = "wasmify-rustc";

/// Makes rustc print a crate with its macros expanded.
pub const EXPAND: &str = "-Zunpretty=expanded";

/// A crate with a file of this name gets each of its lines as a further argument.
pub const FLAGS: &str = "wasmify-flags";

/// This variable is set while the guest of sandboxed Rust is built.
pub const RUST_GUEST: &str = "WASMIFY_GUEST";

/// Becomes rustc if the tool was called as the wrapper.
pub fn run_as_wrapper() -> Option<ExitCode> {
    let mut args = env::args_os();
    if !Path::new(&args.next()?).ends_with(NAME) {
        return None;
    }
    let mut rustc = Command::new(args.next()?);
    let mut args: Vec<OsString> = args.collect();
    let has = |flag: &str| args.iter().any(|arg| arg == flag);
    let (expands, for_guest, published) = (has(EXPAND), has("--target"), has("--cap-lints"));

    if for_guest && env::var_os("CARGO_PRIMARY_PACKAGE").is_none() {
        make_linkable(&mut args);
        leave_out_wasm32_library(&mut args);
    }
    if expands {
        // The variable is set for this one process, so no build script sees it and turns on nightly
        // features.
        rustc.env("RUSTC_BOOTSTRAP", "1");
    }
    let mut dependency = None;
    if let Some(metadata) = args.iter_mut().find(|a| a.as_encoded_bytes().starts_with(b"metadata="))
    {
        if for_guest {
            // Cargo's value is a hash of the crate's folder and of the build machine's triple. It
            // ends up in symbol names, so the module would differ between machines.
            let [name, version, folder] =
                ["CARGO_PKG_NAME", "CARGO_PKG_VERSION", "CARGO_MANIFEST_DIR"]
                    .map(|variable| env::var(variable).unwrap_or_default());
            *metadata = format!("metadata={name}-{version}-{published}").into();
            args.push(format!("--remap-path-prefix={folder}={name}-{version}").into());
            let flags = read_lossy(&Path::new(&folder).join(FLAGS));
            args.extend(flags.lines().map(OsString::from));
            // Only the user's own crates have flags, which then say what the platform is.
            if flags.is_empty() && env::var_os(RUST_GUEST).is_some() {
                dependency = Some(folder);
            }
        }
        // Cargo caps the lints of a registry's crates only, and the source is built from a copy in
        // a folder.
        args.push("--cap-lints=allow".into());
    }
    if dependency.is_some_and(|folder| unix_paths::compile(&rustc, &args, Path::new(&folder))) {
        return Some(ExitCode::SUCCESS);
    }
    console::error(&anyhow!(rustc.args(args).exec()).context("cannot run rustc"));
    Some(ExitCode::FAILURE)
}

/// Turns a dependency that would be a module of its own, as WIT guests are, into a library.
fn make_linkable(args: &mut [OsString]) {
    let types: Vec<_> = (1..args.len()).filter(|at| args[at - 1] == "--crate-type").collect();
    if !types.iter().any(|at| args[*at] == "lib" || args[*at] == "rlib") {
        types.into_iter().for_each(|at| args[at] = "rlib".into());
    }
}

/// wit-bindgen ships a library for wasm32, which would fail the link. The guest crate defines the one
/// function of it that is referred to.
fn leave_out_wasm32_library(args: &mut Vec<OsString>) {
    let is_it =
        |library: &OsString| library.as_encoded_bytes().starts_with(b"static=wit_bindgen_cabi");
    if let Some(at) = args.windows(2).position(|pair| pair[0] == "-l" && is_it(&pair[1])) {
        args.drain(at..at + 2);
    }
}

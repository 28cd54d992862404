//! Embeds the shipped recipes and the runtime's sources in the tool.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::{env, fs};

/// What of the runtime's folder a program that depends on it does not need.
const NOT_SHIPPED: [&str; 7] =
    ["benches", "examples", "target", "tests", "Cargo.lock", "Cargo.toml.orig", "README.md"];

fn main() {
    let root = PathBuf::from(env::var_os("CARGO_MANIFEST_DIR").expect("cargo sets it"));

    let mut recipes = files(&root.join("recipes"));
    recipes.retain(|file| file.extension().is_some_and(|extension| extension == "toml"));
    embed("recipes.rs", named(Path::new(""), &root.join("recipes"), recipes));

    // The runtime, and under it a folder for each crate of ours that it depends on.
    let crates: BTreeMap<_, _> = env::vars()
        .filter_map(|(name, root)| {
            let part = name.strip_prefix("DEP_WASMIFY_RUNTIME_")?.strip_suffix("ROOT")?;
            Some((part.trim_end_matches('_').replace('_', "-").to_lowercase(), PathBuf::from(root)))
        })
        .collect();
    let sources = crates.iter().flat_map(|(folder, root)| {
        let shipped = entries(root).into_iter().filter(|entry| {
            !NOT_SHIPPED.iter().any(|name| entry.ends_with(name))
                && !entry.join("Cargo.toml").exists()
        });
        named(Path::new(folder), root, shipped.flat_map(|entry| files(&entry)).collect())
    });
    embed("runtime.rs", sources.collect());

    // The tool is also the C compiler's wrapper, so objects go stale when that code changes.
    // The crate that it makes for a plain folder goes stale in the same way.
    let mut hasher = DefaultHasher::new();
    let makers = ["src/frontend/folder", "src/frontend/header", "src/frontend/script"];
    let wrappers = ["src/guest_build/rustc_wrapper.rs", "src/guest_build/unix_paths.rs"];
    for folder in ["guest", "src/toolchain"].into_iter().chain(wrappers).chain(makers) {
        for file in files(&root.join(folder)) {
            fs::read(file).expect("the tool's sources are readable").hash(&mut hasher);
        }
    }
    println!("cargo::rustc-env=WASMIFY_WRAPPER_REVISION={:x}", hasher.finish());
}

/// Gives each file the name that it has if `base` is moved to `folder`.
fn named(folder: &Path, base: &Path, files: Vec<PathBuf>) -> Vec<(PathBuf, PathBuf)> {
    let name = |file: &Path| folder.join(file.strip_prefix(base).expect("it was found there"));
    files.into_iter().map(|file| (name(&file), file)).collect()
}

/// Writes a slice expression that holds the name and the text of each file.
fn embed(name: &str, files: Vec<(PathBuf, PathBuf)>) {
    let mut code = String::from("&[\n");
    for (relative, file) in files {
        writeln!(code, "({relative:?}, include_str!({file:?})),").expect("a String accepts text");
    }
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets it"));
    fs::write(out.join(name), code + "]").expect("OUT_DIR is writable");
}

/// The files at or under a path, which cargo is told to watch.
fn files(path: &Path) -> Vec<PathBuf> {
    println!("cargo::rerun-if-changed={}", path.display());
    if path.is_file() {
        return vec![path.to_owned()];
    }
    entries(path).iter().flat_map(|entry| files(entry)).collect()
}

/// A folder's entries in a fixed order, less the hidden ones.
fn entries(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap_or_else(|e| panic!("{}: {e}", folder.display()));
    let mut paths: Vec<_> = entries
        .map(|entry| entry.expect("the folder is readable"))
        .filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."))
        .map(|entry| entry.path())
        .collect();
    paths.sort();
    paths
}

//! Embeds the shipped recipes and the runtime's sources in the tool.

use std::fmt::Write;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::{env, fs};

/// What of the runtime's folder a program that depends on it does not need.
const NOT_SHIPPED: [&str; 7] =
    ["benches", "examples", "target", "tests", "Cargo.lock", "Cargo.toml.orig", "README.md"];

fn main() {
    let root = PathBuf::from(env::var_os("CARGO_MANIFEST_DIR").expect("cargo sets it"));
    let runtime = env::var_os("DEP_WASMIFY_RUNTIME_ROOT").expect("the runtime publishes it");
    let runtime = Path::new(&runtime);

    let mut recipes = files(&root.join("recipes"));
    recipes.retain(|file| file.extension().is_some_and(|extension| extension == "toml"));
    embed("recipes.rs", &root.join("recipes"), &recipes);

    let shipped = entries(runtime).into_iter();
    let shipped = shipped.filter(|entry| !NOT_SHIPPED.iter().any(|name| entry.ends_with(name)));
    embed("runtime.rs", runtime, &shipped.flat_map(|entry| files(&entry)).collect::<Vec<_>>());

    // The tool is also the C compiler's wrapper, so objects go stale when that code changes.
    // The crate that it makes for a plain folder goes stale in the same way.
    let mut hasher = DefaultHasher::new();
    let makers = ["src/frontend/folder", "src/frontend/header", "src/frontend/script"];
    for folder in ["guest", "src/toolchain", "src/workspace/rustc.rs"].into_iter().chain(makers) {
        for file in files(&root.join(folder)) {
            fs::read(file).expect("the tool's sources are readable").hash(&mut hasher);
        }
    }
    println!("cargo::rustc-env=WASMIFY_WRAPPER_REVISION={:x}", hasher.finish());
}

/// Writes a slice expression that holds the relative name and the text of each file.
fn embed(name: &str, base: &Path, files: &[PathBuf]) {
    let mut code = String::from("&[\n");
    for file in files {
        let relative = file.strip_prefix(base).expect("the file was found under this folder");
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

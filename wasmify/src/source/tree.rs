//! The files that belong to a source on disk.

use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

/// The file that marks a folder which wasmify has generated.
pub const RECORD: &str = "wasmify.json";
/// Either of these files marks a folder of cargo's outputs.
const BUILT: [&str; 2] = ["CACHEDIR.TAG", ".rustc_info.json"];

/// The files at or under `root` in a fixed order, less hidden folders and what builds have made.
pub fn files(root: &Path) -> impl Iterator<Item = PathBuf> {
    let entries = WalkDir::new(root).follow_links(true).sort_by_file_name().into_iter();
    entries
        .filter_entry(|entry| entry.depth() == 0 || !is_foreign_folder(entry))
        // Errors are skipped, since a compiler cannot read a dangling link or a forbidden folder
        // either.
        .flatten()
        .filter(|entry| entry.file_type().is_file())
        .map(DirEntry::into_path)
}

/// The [`files`] of a package, without those of the packages in its folder.
pub fn own_files(root: &Path) -> impl Iterator<Item = PathBuf> {
    files(root).filter(move |file| {
        let mut folders = file.ancestors().skip(1).take_while(|it| *it != root);
        !folders.any(|it| it.join("Cargo.toml").exists())
    })
}

/// The folders at or under `root` in a fixed order, less hidden ones, cargo's outputs and vendored
/// crates. A generated crate or a link is among them, and what it holds is not.
pub fn folders(root: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let is_wanted = |entry: &DirEntry| {
        let path = entry.path();
        let is_foreign = || {
            is_hidden(path)
                || BUILT.iter().chain(&[".cargo-checksum.json"]).any(|it| path.join(it).exists())
                || path.with_file_name(RECORD).exists()
        };
        entry.depth() == 0 || !entry.file_type().is_file() && path.is_dir() && !is_foreign()
    };
    let entries = WalkDir::new(root).sort_by_file_name().into_iter();
    entries.filter_entry(is_wanted).flatten().map(DirEntry::into_path)
}

pub fn is_hidden(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}

fn is_foreign_folder(entry: &DirEntry) -> bool {
    let holds = |name| entry.path().join(name).exists();
    entry.file_type().is_dir()
        && (is_hidden(entry.path()) || BUILT.into_iter().chain([RECORD]).any(holds))
}

//! The files that belong to a source on disk.

use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use crate::record;

/// The files at or under `root` in a fixed order, less hidden folders and what builds have made.
pub fn files(root: &Path) -> impl Iterator<Item = PathBuf> {
    let entries = WalkDir::new(root).follow_links(true).sort_by_file_name().into_iter();
    entries
        .filter_entry(|entry| entry.depth() == 0 || !is_foreign_folder(entry))
        // A compiler cannot read a dangling link or a closed folder either.
        .flatten()
        .filter(|entry| entry.file_type().is_file())
        .map(DirEntry::into_path)
}

fn is_foreign_folder(entry: &DirEntry) -> bool {
    let holds = |name| entry.path().join(name).exists();
    entry.file_type().is_dir()
        && (entry.file_name().as_encoded_bytes().starts_with(b".")
            || ["CACHEDIR.TAG", ".rustc_info.json", record::FILE].into_iter().any(holds))
}

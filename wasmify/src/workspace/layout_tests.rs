//! Compiles a crate without bindgen's layout tests.
//!
//! Bindings that were generated on a 64-bit machine assert its sizes at compile time. The types
//! themselves mostly fit any target, so rustc reads a mirror of the crate without the assertions.

use std::fs;
use std::io;
use std::os::unix::fs::symlink;
use std::path::Path;

use walkdir::WalkDir;

/// The variable that lists the packages to compile so, between spaces.
pub const PACKAGES: &str = "WASMIFY_WITHOUT_LAYOUT_TESTS";

/// How each test starts.
const STARTS: [&str; 4] = ["[\"Size of ", "[\"Alignment of ", "[\"Align of ", "[\"Offset of field"];

/// The package that has failed such a test in cargo's log.
pub fn failed(log: &str) -> Option<&str> {
    let at = STARTS.iter().find_map(|start| log.find(start))?;
    log[at..].split_once("could not compile `")?.1.split('`').next()
}

/// Fills `into` with links to the files of `root`, and with copies of those that have tests.
pub fn mirror(root: &Path, into: &Path) -> io::Result<()> {
    let _ = fs::remove_dir_all(into);
    let is_source = |entry: &walkdir::DirEntry| {
        let name = entry.file_name().as_encoded_bytes();
        entry.depth() != 1 || !(name == b"target" || name.starts_with(b"."))
    };
    let entries = WalkDir::new(root).into_iter();
    for entry in entries.filter_entry(|entry| is_source(entry) && entry.path() != into) {
        let entry = entry?;
        let new = into.join(entry.path().strip_prefix(root).map_err(io::Error::other)?);
        if entry.file_type().is_dir() {
            fs::create_dir_all(new)?;
        } else if let Some(text) = stripped(entry.path()) {
            fs::write(new, text)?;
        } else {
            symlink(entry.path(), new)?;
        }
    }
    Ok(())
}

/// Removes the tests from what a build script has written.
pub fn strip_output(folder: &Path) -> io::Result<()> {
    let files = WalkDir::new(folder).into_iter().flatten().filter(|it| it.file_type().is_file());
    for file in files {
        if let Some(text) = stripped(file.path()) {
            // It may be a read-only copy, or a hard link to the crate's own file.
            fs::remove_file(file.path())?;
            fs::write(file.path(), text)?;
        }
    }
    Ok(())
}

fn stripped(file: &Path) -> Option<String> {
    file.extension().filter(|end| *end == "rs")?;
    let text = fs::read_to_string(file).ok()?;
    Some(strip(&text)).filter(|stripped| *stripped != text)
}

/// Keeps every other line where it is.
pub fn strip(text: &str) -> String {
    let mut kept = String::new();
    let mut rest = text;
    while let Some(start) = rest.find("[\"") {
        let test = &rest[start..];
        let length = STARTS.iter().any(|it| test.starts_with(it)).then(|| length(test)).flatten();
        let end = start + length.unwrap_or(1);
        match length {
            Some(_) => {
                kept.extend([&rest[..start]].into_iter().chain(rest[start..end].matches('\n')))
            }
            None => kept += &rest[..end],
        }
        rest = &rest[end..];
    }
    kept + rest
}

/// The length of the statement that `test` starts with. Its type may have a `;` in it.
fn length(test: &str) -> Option<usize> {
    let mut ends = test.match_indices(';').map(|(at, _)| at);
    ends.find(|&at| test[..at].trim_end().ends_with("usize]")).map(|at| at + 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_tests_go() {
        let text = "f([\"a\"]); { [\"Size of S\"]\n[size_of::<S<[u8; 2usize]>>() - 16usize];\
                    [\"Offset of field: S::n\"] [offset_of ! (S , n) - 8usize] ; }";
        assert_eq!(strip(text), "f([\"a\"]); { \n }");
    }
}

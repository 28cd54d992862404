//! Tells the kind of a file by the end of its name.

use std::path::Path;

pub const CXX_SOURCES: &[&str] = &["cc", "cpp", "cxx", "c++", "C"];

/// Whatever a compiler of C or C++ may read.
pub fn is_c_file(file: &Path) -> bool {
    has_extension(file, CXX_SOURCES) || has_extension(file, &["c", "h", "hh", "hpp", "hxx", "inc"])
}

pub fn has_extension(file: &Path, extensions: &[&str]) -> bool {
    file.extension().is_some_and(|end| extensions.iter().any(|known| end == *known))
}

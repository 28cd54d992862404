//! Tells the kind of a file by the end of its name.

use std::path::Path;

pub const CXX_SOURCES: &[&str] = &["cc", "cpp", "cxx", "c++"];

pub fn has_extension(file: &Path, extensions: &[&str]) -> bool {
    file.extension().is_some_and(|end| extensions.iter().any(|known| end == *known))
}

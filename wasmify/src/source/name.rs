//! The names of crates.

use anyhow::{Result, ensure};

/// Refuses what cannot be a package's name, which also makes it safe as a file name.
pub fn check(name: &str) -> Result<()> {
    let valid = name.starts_with(|c: char| c.is_alphabetic() || c == '_')
        && name.chars().all(|c| c.is_alphanumeric() || c == '-' || c == '_');
    ensure!(valid, "`{name}` is not a crate name: one has letters, digits, `-` and `_`");
    Ok(())
}

/// Normalises a name, so that names which the registry takes to be the same are equal.
pub fn fold(name: &str) -> String {
    name.to_lowercase().replace('_', "-")
}

/// The name less `-sys`.
pub fn short(name: &str) -> &str {
    let short = name.strip_suffix("-sys").or_else(|| name.strip_suffix("_sys"));
    short.filter(|short| !short.is_empty()).unwrap_or(name)
}

/// A crate name for a folder of any name.
pub fn of_folder(folder: &str) -> String {
    let words = folder.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    let name = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-");
    if check(&name).is_ok() { name } else { format!("lib{name}") }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names() {
        assert_eq!(["a-sys", "a_sys", "a_src", "_sys"].map(short), ["a", "a", "a_src", "_sys"]);
        assert_eq!(["my lib-1.2", "7z", "é"].map(of_folder), ["my-lib-1-2", "lib7z", "lib"]);
    }
}

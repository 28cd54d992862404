//! Gives a single-header library the source file that its users are told to write.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::cache;
use crate::files::read_lossy;

/// How the macro ends that makes such a header define its functions.
const ENDINGS: [&str; 3] = ["_IMPLEMENTATION", "_IMPLEMENT", "_IMPL"];

/// Writes a file into `into` for each header that has such a macro, unless a source file or the
/// recipe defines that.
pub fn sources(
    headers: &[PathBuf],
    sources: &[PathBuf],
    defines: &[String],
    cxx: bool,
    into: &Path,
) -> Result<Vec<PathBuf>> {
    let (mut written, mut seen) = (Vec::new(), BTreeSet::new());
    for header in headers {
        let mut wanted = switches(&read_lossy(header));
        wanted.retain(|name| {
            let has_it = |source: &PathBuf| read_lossy(source).contains(name);
            !defines.iter().any(|it| it.split('=').next() == Some(name))
                && seen.insert(name.clone())
                && !sources.iter().any(has_it)
        });
        if !wanted.is_empty() {
            let file = into.join(format!(
                "implementation{}.{}",
                written.len(),
                if cxx { "cc" } else { "c" }
            ));
            let lines: String = wanted.iter().map(|name| format!("#define {name}\n")).collect();
            cache::put(&file, format!("{lines}#include \"{}\"\n", header.display()))?;
            written.push(file);
        }
    }
    Ok(written)
}

/// The macros with such an ending that the text has code for.
fn switches(text: &str) -> BTreeSet<String> {
    let conditions = text
        .lines()
        .filter_map(|line| line.trim_start().strip_prefix('#')?.trim_start().strip_prefix("if"));
    let first = conditions.filter_map(|condition| {
        let name = condition
            .strip_prefix("def")
            .or_else(|| condition.trim_start().strip_prefix("defined"))?;
        let mut words = name.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
        words.find(|word| !word.is_empty())
    });
    first.filter(|name| ENDINGS.iter().any(|end| name.ends_with(end))).map(str::to_owned).collect()
}

//! Finds a crate whose own C calls the library. A patch takes the native library away, so that C
//! would fail to link or, worse, find the system's copy.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use cargo_metadata::{DependencyKind, Package};

use super::tokens;
use crate::project::Project;
use crate::source::tree;
use crate::toolchain::extensions::{has_extension, is_c_file};
use crate::workspace::graph;

/// Build dependencies that compile C, or find a library of the system's.
const C_TOOLS: [&str; 9] = [
    "autotools",
    "cc",
    "cmake",
    "cpp_build",
    "cxx-build",
    "gcc",
    "meson",
    "pkg-config",
    "system-deps",
];

/// Says which crate that is, unless it is a drop-in or `spared` says that it is about to be one.
pub fn find(
    project: &Project,
    library: &Package,
    spared: impl Fn(&Package) -> bool,
) -> Option<String> {
    let mut suspects = project.dependents(library);
    suspects.retain(|it| !spared(it) && builds_c(it));
    let functions = if suspects.is_empty() { BTreeSet::new() } else { functions(library) };
    suspects.into_iter().find_map(|other| {
        let evidence = reads_headers(other, library).or_else(|| calls(other, library, &functions))?;
        Some(format!(
            "the C of {} {} links against this library ({evidence}), and cannot reach it in a sandbox",
            other.name, other.version
        ))
    })
}

fn builds_c(package: &Package) -> bool {
    let mut tools = package.dependencies.iter().filter(|it| it.kind == DependencyKind::Build);
    let is_drop_in = graph::root(package).join(crate::record::FILE).exists();
    let has_script = graph::build_script(package).is_some();
    let has_tool = tools.any(|it| C_TOOLS.contains(&&*it.name) || it.name.ends_with("-src"));
    has_script && !is_drop_in && (has_tool || files(package, is_c_file).next().is_some())
}

/// A build script learns where the library's headers are from a variable named after its `links`.
fn reads_headers(package: &Package, library: &Package) -> Option<String> {
    let variable = format!("DEP_{}_", library.links.as_ref()?.to_uppercase().replace('-', "_"));
    let mut scripts = files(package, |it| has_extension(it, &["rs"]))
        .filter(|file| !file.starts_with(graph::root(package).join("src")));
    scripts
        .any(|file| text(&file).contains(&variable))
        .then(|| format!("its build script reads {variable}*"))
}

fn calls(package: &Package, library: &Package, functions: &BTreeSet<String>) -> Option<String> {
    let mut own = files(package, is_c_file).filter(|file| !file.starts_with(graph::root(library)));
    own.find_map(|file| {
        let source = text(&file);
        let before_calls = source.split('(').map(str::trim_end);
        let mut names = before_calls.filter_map(|it| it.rsplit(|c| !tokens::is_word(c)).next());
        let name = names.find(|name| functions.contains(*name))?;
        Some(format!("{} calls {name}", file.strip_prefix(graph::root(package)).ok()?.display()))
    })
}

/// The functions that the crate's `extern` blocks declare, before or after it is patched.
fn functions(library: &Package) -> BTreeSet<String> {
    files(library, |it| has_extension(it, &["rs"]))
        .flat_map(|file| tokens::declared(&text(&file)))
        .map(|(name, _)| name)
        .collect()
}

/// A package's own files with these endings, without those of packages inside it.
fn files(package: &Package, wanted: fn(&Path) -> bool) -> impl Iterator<Item = PathBuf> {
    let root = graph::root(package);
    let is_nested = move |file: &Path| {
        file.ancestors()
            .skip(1)
            .take_while(|it| *it != root)
            .any(|it| it.join("Cargo.toml").exists())
    };
    let files = tree::files(root).filter(move |file| wanted(file));
    files.filter(move |file| !is_nested(file))
}

fn text(file: &Path) -> String {
    String::from_utf8_lossy(&fs::read(file).unwrap_or_default()).into_owned()
}

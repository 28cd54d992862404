//! Finds a crate whose own C calls the library. A patch takes the native library away, so that C
//! would fail to link or, worse, find the system's copy.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use cargo_metadata::{DependencyKind, Package};

use crate::cargo::metadata;
use crate::files::read_lossy;
use crate::project::Project;
use crate::source::tree;
use crate::syntax::tokens;
use crate::toolchain::extensions::{has_extension, is_c_file};

/// Build dependencies that compile C, or find a library of the system's.
pub const C_TOOLS: [&str; 13] = [
    "autotools",
    "cc",
    "cmake",
    "cpp_build",
    "cxx-build",
    "gcc",
    "meson",
    "metadeps",
    "pkgconf",
    "pkg-config",
    "system-deps",
    "vcpkg",
    "xmake",
];

/// Describes a crate whose C calls `library`, if there is one. Drop-ins do not count, nor do the
/// crates that `spared` says are about to be patched.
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

pub(super) fn builds_c(package: &Package) -> bool {
    let mut tools = package.dependencies.iter().filter(|it| it.kind == DependencyKind::Build);
    let is_drop_in = metadata::root(package).join(crate::output::record::FILE).exists();
    let has_script = metadata::build_script(package).is_some();
    let has_tool = tools.any(|it| C_TOOLS.contains(&&*it.name) || it.name.ends_with("-src"));
    has_script && !is_drop_in && (has_tool || files(package, is_c_file).next().is_some())
}

/// A build script learns where the library's headers are from a variable named after its `links`.
fn reads_headers(package: &Package, library: &Package) -> Option<String> {
    let variable = format!("DEP_{}_", library.links.as_ref()?.to_uppercase().replace('-', "_"));
    let mut scripts = files(package, |it| has_extension(it, &["rs"]))
        .filter(|file| !file.starts_with(metadata::root(package).join("src")));
    scripts
        .any(|file| read_lossy(&file).contains(&variable))
        .then(|| format!("its build script reads {variable}*"))
}

fn calls(package: &Package, library: &Package, functions: &BTreeSet<String>) -> Option<String> {
    let mut own =
        files(package, is_c_file).filter(|file| !file.starts_with(metadata::root(library)));
    own.find_map(|file| {
        let source = read_lossy(&file);
        let before_calls = source.split('(').map(str::trim_end);
        let mut names = before_calls.filter_map(|it| it.rsplit(|c| !tokens::is_word(c)).next());
        let name = names.find(|name| functions.contains(*name))?;
        Some(format!("{} calls {name}", file.strip_prefix(metadata::root(package)).ok()?.display()))
    })
}

/// The functions that the crate's `extern` blocks declare, before or after it is patched.
pub(super) fn functions(library: &Package) -> BTreeSet<String> {
    files(library, |it| has_extension(it, &["rs"]))
        .flat_map(|file| tokens::declared(&read_lossy(&file)))
        .map(|(name, _)| name)
        .collect()
}

/// A package's own files with these endings, without those of packages inside it.
pub fn files(package: &Package, wanted: fn(&Path) -> bool) -> impl Iterator<Item = PathBuf> {
    tree::own_files(metadata::root(package)).filter(move |file| wanted(file))
}

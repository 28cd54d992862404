//! The user's files that a build reads, and their digests.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use cargo_metadata::Package;
use proc_macro2::{TokenStream, TokenTree};
use serde::{Deserialize, Serialize};

use crate::output::runtime;
use crate::project::manifest::paths;
use crate::source::tree;
use crate::workspace::graph;
use crate::{config, digest};

/// How far above its crate a build script is expected to climb.
const MAX_CLIMB: usize = 3;

#[derive(Default, Deserialize, Serialize)]
pub struct Inputs {
    /// Files and folders.
    roots: BTreeSet<PathBuf>,
    digests: BTreeMap<String, String>,
}

impl Inputs {
    pub fn of(roots: impl IntoIterator<Item = PathBuf>) -> Inputs {
        let roots = roots.into_iter().collect();
        Inputs { digests: digests(&roots), roots }
    }

    /// Adds what came to light, or into being, during the build. A known file keeps the digest it
    /// had at the start, so that an edit made in the meantime causes another build.
    pub fn extend(&mut self, roots: impl IntoIterator<Item = PathBuf>) {
        self.roots.extend(roots);
        for (file, digest) in digests(&self.roots) {
            self.digests.entry(file).or_insert(digest);
        }
    }

    pub fn are_unchanged(&self) -> bool {
        digests(&self.roots) == self.digests
    }
}

fn digests(roots: &BTreeSet<PathBuf>) -> BTreeMap<String, String> {
    let files: BTreeSet<_> = roots.iter().flat_map(|root| tree::files(root)).collect();
    // The guest has a lock file of its own, and only one table of the configuration counts.
    let counts = |file: &&PathBuf| !file.ends_with("Cargo.lock") && !file.ends_with(config::FILE);
    let entry =
        |file: &PathBuf| (file.display().to_string(), digest::of_file(file).unwrap_or_default());
    files.iter().filter(counts).map(entry).collect()
}

/// A local crate's folder, the manifests that it may inherit from, and the places outside it that
/// its build script names.
pub fn of_crate(package: &Package) -> Vec<PathBuf> {
    let root = graph::root(package);
    let mut paths = vec![root.to_owned()];
    paths.extend(root.ancestors().skip(1).map(|folder| folder.join("Cargo.toml")));
    for script in package.targets.iter().filter(|target| target.is_custom_build()) {
        paths
            .extend(named_outside(root, &fs::read_to_string(&script.src_path).unwrap_or_default()));
    }
    paths
}

/// Whether a crate or its path dependencies name a part of `.runtime/`, as one that uses the exchange
/// heap does. Cargo cannot say, since it fails until that folder has been written.
pub fn use_the_runtime(folder: &Path) -> bool {
    // A workspace above the crate may state its dependencies.
    let (mut seen, mut waiting) =
        (BTreeSet::new(), Vec::from_iter(folder.ancestors().map(Path::to_owned)));
    while let Some(next) = waiting.pop() {
        let text = fs::read_to_string(next.join("Cargo.toml")).unwrap_or_default();
        let manifest: toml::Table = text.parse().unwrap_or_default();
        let is_above = next != folder && folder.starts_with(&next);
        let table = if is_above {
            manifest.get("workspace").and_then(toml::Value::as_table)
        } else {
            Some(&manifest)
        };
        for path in table.into_iter().flat_map(paths).map(|path| next.join(path)) {
            if path.iter().any(|name| name == runtime::FOLDER) {
                return true;
            }
            waiting.extend(path.canonicalize().ok().filter(|path| seen.insert(path.clone())));
        }
    }
    false
}

/// Build scripts seldom tell cargo which C files they read, so their string literals are the
/// evidence. A file stands for its folder, where its headers are.
fn named_outside(root: &Path, script: &str) -> Vec<PathBuf> {
    let climbs =
        [".parent()", ".pop()", ".ancestors()", "\"..\""].iter().any(|s| script.contains(s));
    let bases = root.ancestors().take(if climbs { MAX_CLIMB + 1 } else { 1 });
    let mut literals = Vec::new();
    collect_literals(script.parse().unwrap_or_default(), &mut literals);
    let named = bases.flat_map(|base| literals.iter().map(|literal| base.join(literal)));
    let holds_root = |path: &Path| root.starts_with(path);
    named
        .filter_map(|path| path.canonicalize().ok())
        .filter(|path| !path.starts_with(root) && !holds_root(path))
        .map(|path| match path.parent() {
            Some(folder) if path.is_file() && !holds_root(folder) => folder.to_owned(),
            _ => path,
        })
        .collect()
}

fn collect_literals(tokens: TokenStream, literals: &mut Vec<String>) {
    for token in tokens {
        match token {
            TokenTree::Group(group) => collect_literals(group.stream(), literals),
            TokenTree::Literal(literal) => {
                if let syn::Lit::Str(text) = syn::Lit::new(literal) {
                    literals.extend(Some(text.value()).filter(|text| !text.starts_with('/')));
                }
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn c_beside_the_crate_is_found() {
        let repository = tempfile::tempdir().unwrap();
        let path = |name| repository.path().canonicalize().unwrap().join(name);
        fs::create_dir_all(path("rust")).unwrap();
        fs::create_dir_all(path("c")).unwrap();
        fs::write(path("c/a.c"), "").unwrap();
        let found = |script| named_outside(&path("rust"), script);
        assert_eq!(found(r#"file("../c/a.c").include("/usr").include("../")"#), [path("c")]);
        assert_eq!(found(r#"root.parent().unwrap().join("c")"#), [path("c")]);
        assert!(found(r#"compile("c")"#).is_empty());
    }
}

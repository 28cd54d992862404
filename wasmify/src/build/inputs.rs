//! The user's files that a build reads, and their digests.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use cargo_metadata::Package;
use serde::{Deserialize, Serialize};

use crate::cargo::{manifest, metadata};
use crate::output::runtime;
use crate::source::tree;
use crate::{config, digest, syntax};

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

    /// Adds the files that the build has found or made. A known file keeps the digest that it had
    /// at the start, so that an edit during the build causes another build.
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
    // These two are left out: the guest has its own lock file, and the recipe from `wasmify.toml`
    // is compared separately.
    let counts = |file: &&PathBuf| !file.ends_with("Cargo.lock") && !file.ends_with(config::FILE);
    let entry =
        |file: &PathBuf| (file.display().to_string(), digest::of_file(file).unwrap_or_default());
    files.iter().filter(counts).map(entry).collect()
}

/// A local crate's folder, the manifests that it may inherit from, and the places outside it that
/// its build script names.
pub fn of_crate(package: &Package) -> Vec<PathBuf> {
    let root = metadata::root(package);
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
        let manifest = manifest::read(&next);
        let is_above = next != folder && folder.starts_with(&next);
        let table = if is_above {
            manifest.get("workspace").and_then(toml::Value::as_table)
        } else {
            Some(&manifest)
        };
        for path in table.into_iter().flat_map(manifest::paths).map(|path| next.join(path)) {
            if path.iter().any(|name| name == runtime::FOLDER) {
                return true;
            }
            waiting.extend(path.canonicalize().ok().filter(|path| seen.insert(path.clone())));
        }
    }
    false
}

/// The paths outside a crate that its build script may read. Scripts seldom tell cargo which C
/// files they read, so this takes each string literal for a path. A file is replaced by its folder,
/// where its headers are.
fn named_outside(root: &Path, script: &str) -> Vec<PathBuf> {
    let climbs =
        [".parent()", ".pop()", ".ancestors()", "\"..\""].iter().any(|s| script.contains(s));
    let bases = root.ancestors().take(if climbs { MAX_CLIMB + 1 } else { 1 });
    let words = syntax::words(script.parse().unwrap_or_default());
    let literals = words.iter().filter_map(|word| syn::parse_str::<syn::LitStr>(word).ok());
    let literals: Vec<_> =
        literals.map(|it| it.value()).filter(|it| !it.starts_with('/')).collect();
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

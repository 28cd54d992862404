//! The licence files of the compiled crates, and one SPDX expression that covers them.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;
use cargo_metadata::Package;
use spdx::expression::{ExprNode, Operator};
use spdx::{Expression, ParseMode};

use crate::cargo::metadata;
use crate::files::{self, Files};
use crate::source::tree;

/// Rust's standard library and wasi-libc are in every module. Both can be taken under this licence.
const TOOLCHAIN: &str = "MIT";

const FILE_NAMES: [&str; 7] =
    ["licen", "unlicen", "copying", "copyright", "notice", "patents", "readme.ijg"];

/// Folders whose code is by custom not part of a library.
const NOT_COMPILED: [&str; 10] =
    ["build", "contrib", "doc", "docs", "examples", "fuzz", "programs", "test", "tests", "tools"];

/// Words that tell licences apart, in lower case and without punctuation. The first match counts.
const PERMISSIVE: [(&str, &[&str]); 9] = [
    ("Apache-2.0", &["apache license", "version 2 0"]),
    ("MIT", &["permission is hereby granted free of charge", "substantial portions"]),
    ("libpng-2.0", &["png reference library license version 2"]),
    ("IJG", &["the independent jpeg group s jpeg software"]),
    ("bzip2-1.0.6", &["libbzip2", "redistribution and use in source"]),
    ("BSD-3-Clause", &["redistribution and use in source", "endorse or promote"]),
    ("BSD-2-Clause", &["redistribution and use in source"]),
    ("Zlib", &["altered source versions must be plainly marked"]),
    ("Unlicense", &["unencumbered software released into the public domain"]),
];

/// Words of licences that ask for more than the permissive ones which they may resemble.
const RESTRICTIVE: [&str; 3] =
    ["general public license", "mozilla public license", "all advertising materials"];

/// A crate whose code is in the module.
pub struct Compiled<'a> {
    pub name: &'a str,
    pub version: String,
    pub license: Option<&'a str>,
    /// The terms of the code that it bundles, if its recipe states them.
    pub bundled: Option<&'a str>,
    pub root: &'a Path,
    pub license_file: Option<&'a Path>,
}

impl Compiled<'_> {
    pub fn of(package: &Package) -> Compiled<'_> {
        Compiled {
            name: &package.name,
            version: package.version.to_string(),
            license: package.license.as_deref(),
            bundled: None,
            root: metadata::root(package),
            license_file: package.license_file.as_ref().map(|file| file.as_std_path()),
        }
    }
}

pub struct Licenses {
    pub files: Files,
    /// The SPDX expression for all of them. `None` if some crate has neither a `license` field nor
    /// a licence file.
    pub expression: Option<String>,
}

pub fn collect(crates: &[Compiled]) -> Result<Licenses> {
    let mut files = Files::new();
    let mut terms = BTreeSet::from([TOOLCHAIN.to_owned()]);
    let mut complete = true;
    for krate in crates {
        let mut own: Vec<_> =
            krate.license.into_iter().chain(krate.bundled).flat_map(operands).collect();
        let stated = krate.license_file.map(|file| krate.root.join(file)).filter(|f| f.is_file());
        for path in tree::files(krate.root).filter(|path| is_license(path)).chain(stated) {
            let inside = path.strip_prefix(krate.root).ok().filter(|p| !p.starts_with(".."));
            let name = inside.or(path.file_name().map(Path::new)).unwrap_or(&path);
            let bytes = files::read(&path)?;
            // A crate's `license` field speaks for the files at its root, not for what it bundles.
            let covered = krate.license.is_some() && name.iter().count() == 1;
            if !covered && krate.bundled.is_none() && sets_terms(name) {
                let unknown = || format!("LicenseRef-{}", krate.name.replace('_', "-"));
                own.push(identify(&bytes).map_or_else(unknown, str::to_owned));
            }
            let copy = format!("licenses/{}-{}/{}", krate.name, krate.version, name.display());
            files.insert(copy, bytes);
        }
        complete &= !own.is_empty();
        terms.extend(own);
    }
    Ok(Licenses { files, expression: complete.then(|| conjunction(&terms)) })
}

fn is_license(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let code = [".c", ".cc", ".cpp", ".h", ".rs", ".py", ".sh", ".cmake", ".in"];
    FILE_NAMES.iter().any(|start| name.starts_with(start))
        && !code.iter().any(|e| name.ends_with(e))
}

fn sets_terms(name: &Path) -> bool {
    let name = name.to_string_lossy().to_lowercase();
    let (folders, file) = name.rsplit_once('/').unwrap_or(("", &name));
    !folders.split('/').any(|folder| NOT_COMPILED.contains(&folder))
        && !["notice", "patents"].iter().any(|start| file.starts_with(start))
}

fn identify(text: &[u8]) -> Option<&'static str> {
    let text = String::from_utf8_lossy(text).to_lowercase();
    let words: Vec<_> =
        text.split(|c: char| !c.is_alphanumeric()).filter(|w| !w.is_empty()).collect();
    let text = words.join(" ");
    if RESTRICTIVE.iter().any(|phrase| text.contains(phrase)) {
        return None;
    }
    let matches = |phrases: &[&str]| phrases.iter().all(|phrase| text.contains(phrase));
    PERMISSIVE.iter().find(|(_, phrases)| matches(phrases)).map(|(id, _)| *id)
}

/// Splits a `license` field into the terms that must all be met. A field that offers a choice, or
/// that is not SPDX, is one term. Old manifests write `/` for `OR`.
fn operands(field: &str) -> Vec<String> {
    let field = field.split('/').map(str::trim).collect::<Vec<_>>().join(" OR ");
    match Expression::parse_mode(&field, ParseMode::LAX) {
        Ok(all) if !all.iter().any(|node| *node == ExprNode::Op(Operator::Or)) => {
            all.requirements().map(|it| it.req.to_string()).collect()
        }
        Err(_) if !field.contains(" OR ") => vec![field],
        _ => vec![format!("({field})")],
    }
}

/// Joins the terms with `AND`, leaving out each choice that the other terms already satisfy.
fn conjunction(terms: &BTreeSet<String>) -> String {
    let satisfied = |term: &str| {
        let choice =
            Expression::parse_mode(term, ParseMode::LAX).ok().filter(|_| term.starts_with('('));
        choice.is_some_and(|choice| choice.evaluate(|license| terms.contains(&license.to_string())))
    };
    let needed: Vec<_> = terms.iter().map(String::as_str).filter(|t| !satisfied(t)).collect();
    needed.join(" AND ")
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    fn collect_from(license: Option<&str>, files: &[(&str, &str)]) -> Licenses {
        collect_with(license, None, files)
    }

    fn collect_with(
        license: Option<&str>,
        bundled: Option<&str>,
        files: &[(&str, &str)],
    ) -> Licenses {
        let root = tempfile::tempdir().unwrap();
        for (name, text) in files {
            fs::create_dir_all(root.path().join(name).parent().unwrap()).unwrap();
            fs::write(root.path().join(name), text).unwrap();
        }
        let (name, version, root) = ("a_sys", "1.0.0".to_owned(), root.path());
        collect(&[Compiled { name, version, license, bundled, root, license_file: None }]).unwrap()
    }

    #[test]
    fn bundled_code_adds_its_terms() {
        let found = collect_from(
            Some("MIT/Apache-2.0"),
            &[
                ("LICENSE", "the crate's own"),
                ("c/COPYING", " * Altered source versions must\n * be plainly marked as such"),
                ("c/contrib/LICENSE.txt", "GNU General Public License"),
                ("c/license.c", "code"),
            ],
        );
        assert_eq!(found.expression.as_deref(), Some("MIT AND Zlib"));
        assert_eq!(collect_from(Some("Zlib AND MIT"), &[]).expression, found.expression);
        let names: Vec<_> =
            found.files.keys().map(|name| &name["licenses/a_sys-1.0.0/".len()..]).collect();
        assert_eq!(names, ["LICENSE", "c/COPYING", "c/contrib/LICENSE.txt"]);
    }

    #[test]
    fn a_recipe_settles_a_dual_licence() {
        let files = [("c/COPYING", "GNU General Public License")];
        let found = collect_with(Some("MIT"), Some("BSD-3-Clause"), &files);
        assert_eq!(found.expression.as_deref(), Some("BSD-3-Clause AND MIT"));
        assert_eq!(found.files.len(), 1);
    }

    #[test]
    fn a_choice_stays_unless_the_other_terms_satisfy_it() {
        for (field, expected) in [
            ("Unlicense / MIT", "MIT"),
            ("Apache-2.0 WITH LLVM-exception", "Apache-2.0 WITH LLVM-exception AND MIT"),
            (
                "(MIT OR Apache-2.0) AND Unicode-3.0",
                "((MIT OR Apache-2.0) AND Unicode-3.0) AND MIT",
            ),
            ("GPL-2.0+ AND LGPL-2.1", "GPL-2.0-or-later AND LGPL-2.1 AND MIT"),
            ("Our own terms", "MIT AND Our own terms"),
        ] {
            assert_eq!(collect_from(Some(field), &[]).expression.as_deref(), Some(expected));
        }
    }

    #[test]
    fn nothing_is_guessed() {
        let found =
            collect_from(Some("ISC OR Zlib"), &[("c/COPYING", "GNU General Public License")]);
        assert_eq!(found.expression.as_deref(), Some("(ISC OR Zlib) AND LicenseRef-a-sys AND MIT"));
        assert_eq!(collect_from(None, &[]).expression, None);
    }
}

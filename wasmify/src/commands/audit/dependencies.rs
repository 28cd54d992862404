//! The crates of a program that hold `unsafe` or C.

use std::collections::{BTreeMap, VecDeque};
use std::fs;

use cargo_metadata::{DependencyKind, Package, PackageId};
use proc_macro2::{TokenStream, TokenTree};

use super::advisories::Database;
use super::{Finding, SYSTEM, Status, Suggestion};
use crate::cargo::metadata;
use crate::config::Table;
use crate::output::record;
use crate::patch::wrappers;
use crate::project::Project;
use crate::rust::proxy_record;
use crate::source::tree;
use crate::toolchain::extensions::{has_extension, is_c_file};

/// Crates through which others reach the operating system.
const BINDINGS: [&str; 5] = ["libc", "rustix", "nix", "mio", "windows-sys"];

#[derive(Default)]
struct Contents {
    unsafes: usize,
    c_files: usize,
    /// A part of the system that its code names.
    system: Option<String>,
}

/// The crates that are linked into whatever has `roots`, each with the root that leads to it first.
fn linked<'a>(
    project: &'a Project,
    roots: Vec<&'a Package>,
) -> BTreeMap<&'a PackageId, (&'a Package, &'a Package)> {
    let (mut found, mut pending) =
        (BTreeMap::new(), roots.into_iter().map(|it| (it, it)).collect::<VecDeque<_>>());
    while let Some((package, root)) = pending.pop_front() {
        if !found.contains_key(&package.id) {
            found.insert(&package.id, (package, root));
            pending.extend(direct(project, package).into_iter().map(|it| (it, root)));
        }
    }
    found
}

/// The libraries that a package links directly. wasmify's runtime is left out: it and its
/// dependencies are the sandbox's trusted base.
fn direct<'a>(project: &'a Project, package: &Package) -> Vec<&'a Package> {
    let libraries = project.direct(package).into_iter().filter_map(|(edge, it)| {
        let is_normal = edge.dep_kinds.iter().any(|it| it.kind == DependencyKind::Normal);
        (is_normal && metadata::library(it).is_some()).then_some(it)
    });
    libraries.filter(|it| it.name != "wasmify-runtime").collect()
}

pub fn findings(project: &Project, database: Option<&Database>) -> Vec<Finding> {
    let own = project.own_packages();
    let roots = own.iter().flat_map(|it| direct(project, it));
    let roots = roots.filter(|it| !own.iter().any(|own| own.id == it.id));
    let all = linked(project, roots.collect());
    let contents: BTreeMap<_, _> =
        all.iter().map(|(id, (package, _))| (*id, contents(package))).collect();
    // Why a direct dependency cannot have a proxy.
    let obstacle = |root: &Package| {
        let inside = linked(project, vec![all[&root.id].0]);
        let mut names = inside.values().map(|it| it.0.name.as_str());
        let binding = names.find(|name| BINDINGS.contains(name)).map(str::to_owned);
        let system = contents[&root.id].system.clone().map(|it| format!("std::{it}")).or(binding);
        system.map(|name| format!("`{}` uses `{name}`, which may need more than a sandbox has; list it under [crates] yourself if it does not", root.name))
    };
    let mut found = Vec::new();
    for (id, (package, root)) in &all {
        let Contents { unsafes, c_files, .. } = contents[id];
        let advisories = database.map(|it| it.of(package)).unwrap_or_default();
        let folder = metadata::root(package);
        let is_generated = package.source.is_none()
            && folder.join(record::FILE).exists()
            && !wrappers::is_copy(folder);
        if unsafes + c_files + advisories.len() == 0 && !is_generated {
            continue;
        }
        let c = if c_files > 0 { format!(", {c_files} files of C") } else { String::new() };
        let mut holds = format!("{unsafes} `unsafe`{c}");
        let suggestion = Suggestion { table: Table::Crates, key: root.name.to_string() };
        let verdict = match proxy_record::summary(package) {
            Some((summary, is_whole)) => {
                holds = "a proxy".to_owned();
                Err((if is_whole { Status::Sandboxed } else { Status::Exposed }, summary))
            }
            None if is_generated => {
                holds = "generated".to_owned();
                Err((Status::Sandboxed, "its C runs in a sandbox".to_owned()))
            }
            None if c_files > 0 && package.links.is_some() => {
                Err((Status::Possible, format!("run `wasmify patch {}`", package.name)))
            }
            None if proxy_record::is_proxy(root) => {
                let advice = "list it under [crates] too";
                let why = format!("the proxy of `{}` needs it on the host; {advice}", root.name);
                Err((Status::Exposed, why))
            }
            None => obstacle(root).map_or(Ok(suggestion), |why| Err((Status::Exposed, why))),
        };
        let name = format!("{} {}", package.name, package.version);
        found.push(Finding { advisories, ..Finding::new(name, holds, verdict) });
    }
    found.sort_by(|a, b| a.name.cmp(&b.name));
    found
}

fn contents(package: &Package) -> Contents {
    let (mut found, root) = (Contents::default(), metadata::root(package));
    let sources = metadata::library(package).and_then(|it| it.src_path.parent());
    let sources = sources.map_or(root, |it| it.as_std_path());
    let has_script = metadata::build_script(package).is_some();
    for path in tree::files(root) {
        found.c_files += usize::from(has_script && is_c_file(&path));
        if path.starts_with(sources) && has_extension(&path, &["rs"]) {
            let text = fs::read_to_string(&path).unwrap_or_default();
            if text.contains("unsafe") || text.contains("std::") {
                scan(text.parse().unwrap_or_default(), false, &mut found);
            }
        }
    }
    found
}

/// `in_std` is whether the tokens are the braces of `std::{…}`.
fn scan(tokens: TokenStream, in_std: bool, found: &mut Contents) {
    let (mut after_std, mut is_test) = (in_std, false);
    for token in tokens {
        match &token {
            TokenTree::Ident(word) => {
                let word = word.to_string();
                found.unsafes += usize::from(word == "unsafe");
                // These have parts that need no system.
                if after_std && SYSTEM.contains(&&*word) && !["arch", "os"].contains(&&*word) {
                    found.system.get_or_insert(word.clone());
                }
                after_std = word == "std";
            }
            TokenTree::Group(group) if group.delimiter() == proc_macro2::Delimiter::Bracket => {
                is_test |= ["cfg (test)", "test"].contains(&&*group.stream().to_string());
            }
            TokenTree::Group(group) if is_test => {
                is_test = group.delimiter() != proc_macro2::Delimiter::Brace
            }
            TokenTree::Group(group) => scan(group.stream(), std::mem::take(&mut after_std), found),
            TokenTree::Punct(mark) if mark.as_char() == ';' => is_test = false,
            TokenTree::Punct(mark) if mark.as_char() == ',' => after_std = in_std,
            _ => {}
        }
    }
}

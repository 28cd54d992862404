//! The crates of a program that hold `unsafe`.

use std::collections::BTreeMap;
use std::fs;

use cargo_metadata::Package;
use proc_macro2::{TokenStream, TokenTree};

use super::advisories::Database;
use super::{Finding, SYSTEM, Status, Suggestion};
use crate::cargo::metadata;
use crate::config::Table;
use crate::exposure::Survey;
use crate::project::Project;
use crate::project::program::Program;
use crate::rust::proxy_record;
use crate::source::tree;
use crate::toolchain::extensions::has_extension;

/// Crates through which others reach the operating system.
const BINDINGS: [&str; 5] = ["libc", "rustix", "nix", "mio", "windows-sys"];

#[derive(Default)]
struct Contents {
    unsafes: usize,
    /// A part of the system that its code names.
    system: Option<String>,
}

/// The findings in the dependencies that have no C, or that are proxies.
pub fn findings(
    project: &Project,
    program: &Program,
    Survey { libraries, host }: &Survey,
    database: Option<&Database>,
) -> Vec<Finding> {
    let (own, all) = (project.own_packages(), program.all());
    let is_own = |package: &Package| own.iter().any(|it| it.id == package.id);
    let contents: BTreeMap<_, _> =
        all.iter().map(|(id, path)| (*id, contents(path[path.len() - 1]))).collect();
    // Why a direct dependency cannot have a proxy.
    let obstacle = |root: &Package| {
        let inside = program.paths(&all[&root.id][all[&root.id].len() - 1..], |_, _| true);
        let mut names = inside.values().filter_map(|it| Some(it.last()?.name.as_str()));
        let binding = names.find(|name| BINDINGS.contains(name)).map(str::to_owned);
        let system = contents[&root.id].system.clone().map(|it| format!("std::{it}")).or(binding);
        let library = libraries.iter().find(|it| inside.contains_key(&it.package.id));
        let system = system.or(library.map(|it| it.package.name.to_string()));
        system.map(|name| format!("`{}` uses `{name}`, which may need more than a sandbox has; list it under [crates] yourself if it does not", root.name))
    };
    let mut found = Vec::new();
    for (id, path) in &all {
        let (package, unsafes) = (path[path.len() - 1], contents[id].unsafes);
        let Some(root) = path.iter().find(|it| !is_own(it)).filter(|_| !is_own(package)) else {
            continue;
        };
        let advisories = database.map(|it| it.of(package)).unwrap_or_default();
        let proxy = proxy_record::summary(package);
        let has_c = libraries.iter().any(|it| it.package.id == package.id);
        if has_c || unsafes + advisories.len() == 0 && proxy.is_none() {
            continue;
        }
        let holds =
            if proxy.is_some() { "a proxy".to_owned() } else { format!("{unsafes} `unsafe`") };
        let suggestion = Suggestion { table: Table::Crates, key: root.name.to_string() };
        let verdict = match proxy {
            Some((summary, true)) => Err((Status::Sandboxed, summary)),
            Some((summary, false)) => Err((Status::Exposed, summary)),
            None if !host.contains_key(id) => {
                Err((Status::Sandboxed, "only sandboxed code reaches it".to_owned()))
            }
            None if proxy_record::is_proxy(root) => {
                let advice = "list it under [crates] too";
                let why = format!("the proxy of `{}` needs it on the host; {advice}", root.name);
                Err((Status::Exposed, why))
            }
            None => obstacle(root).map_or(Ok(suggestion), |why| Err((Status::Exposed, why))),
        };
        let name = format!("{} {}", package.name, package.version);
        found.push(Finding { advisories, weight: unsafes, ..Finding::new(name, holds, verdict) });
    }
    found.sort_by(|a, b| a.name.cmp(&b.name));
    found
}

fn contents(package: &Package) -> Contents {
    let mut found = Contents::default();
    let sources = metadata::library(package).and_then(|it| it.src_path.parent());
    let files = tree::files(sources.map_or(metadata::root(package), |it| it.as_std_path()));
    for path in files.filter(|it| has_extension(it, &["rs"])) {
        let text = fs::read_to_string(&path).unwrap_or_default();
        if text.contains("unsafe") || text.contains("std::") {
            scan(text.parse().unwrap_or_default(), false, &mut found);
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

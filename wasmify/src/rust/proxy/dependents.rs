//! Tells the user about the other crates that use a crate which has a proxy.

use std::path::Path;

use cargo_metadata::Package;

use crate::cargo::metadata;
use crate::files::read_lossy;
use crate::project::Project;
use crate::source::tree;
use crate::syntax::words;

/// The lines about the proxy in this folder.
pub fn notes(project: &Project, folder: &Path) -> String {
    let Some(proxy) = project.at(folder) else { return String::new() };
    let foreign = |of: &Package| {
        let dependents = project.dependents(of).into_iter();
        dependents.filter(|it| it.source.is_some()).collect::<Vec<_>>()
    };
    let originals = project.named(&proxy.name).into_iter();
    let originals = originals.filter(|it| it.version == proxy.version && it.id != proxy.id);
    let trusting = foreign(proxy).into_iter().filter(|it| has_unsafe(it));
    let lines = [
        ("these have `unsafe`, which may trust its answers", trusting.collect::<Vec<_>>()),
        (
            "the runtime needs the original, so these keep it too",
            originals.flat_map(foreign).collect(),
        ),
    ];
    let lines = lines.into_iter().filter(|(_, crates)| !crates.is_empty()).map(|(what, crates)| {
        let names: Vec<_> = crates.iter().map(|it| it.name.as_str()).collect();
        format!("  {what}: {}\n", names.join(", "))
    });
    lines.collect()
}

fn has_unsafe(package: &Package) -> bool {
    let folder = metadata::library(package).and_then(|it| it.src_path.parent());
    let mut files = folder.into_iter().flat_map(|it| tree::files(it.as_std_path()));
    files.any(|file| {
        file.extension().is_some_and(|it| it == "rs")
            && read_lossy(&file).parse().is_ok_and(|it| words(it).iter().any(|it| it == "unsafe"))
    })
}

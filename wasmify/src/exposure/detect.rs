//! Tells from a crate's files whether it brings C or C++ into a program.
//!
//! Only running its build script would tell for sure, and that cannot be done for every target. In
//! doubt, a crate has C.

use std::path::Path;

use cargo_metadata::{DependencyKind, Package};

use crate::cargo::metadata;
use crate::files::read_lossy;
use crate::patch::linkers::{C_TOOLS, files};
use crate::project::Project;
use crate::syntax::tokens::Tokens;
use crate::toolchain::extensions::{has_extension, is_c_file};

/// The libraries that are part of an operating system, which every Rust program trusts already.
const SYSTEM: [&str; 12] = [
    "c", "dl", "gcc_s", "log", "m", "pthread", "rt", "unwind", "util", "advapi32", "kernel32",
    "ntdll",
];

/// How the names of the crates start that only declare an operating system's interface.
const SYSTEM_CRATES: [&str; 6] = ["core-foundation", "hermit", "objc", "wasi", "winapi", "windows"];

/// What the crate has, in a few words. `None` if it has no C.
pub fn c_of(project: &Project, package: &Package) -> Option<String> {
    let is_system = package.source.is_some()
        && (package.name == "libc" || SYSTEM_CRATES.iter().any(|it| package.name.starts_with(it)));
    let script = script_text(package);
    let is_tool = |name: &str| C_TOOLS.contains(&name) || name.ends_with("-src");
    let has_tool = project.direct(package).into_iter().any(|(edge, it)| {
        is_tool(&it.name) && edge.dep_kinds.iter().any(|it| it.kind == DependencyKind::Build)
    });
    let is_binding = !is_system
        && (package.links.is_some() || package.name.ends_with("sys") || package.source.is_none());
    let script_links = script.as_ref().is_some_and(|text| {
        is_binding && links_in_script(text) || !is_system && text.contains("rustc-link-lib=static")
    });
    if script.is_some() && has_tool || script_links {
        let count = files(package, is_c_source).count();
        let is_assembly = |file: &Path| has_extension(file, &["s", "S", "asm"]);
        return match count {
            0 if !is_binding && files(package, is_assembly).next().is_some() => None,
            0 => Some("links a C library".to_owned()),
            1 => Some("1 file of C".to_owned()),
            _ => Some(format!("{count} files of C")),
        };
    }
    let folder = metadata::library(package)
        .into_iter()
        .chain(package.targets.iter().filter(|it| it.is_bin()));
    let folders: Vec<_> = folder.filter_map(|it| it.src_path.parent()).collect();
    let sources = is_binding.then(|| files(package, |it| has_extension(it, &["rs"])));
    let mut sources =
        sources.into_iter().flatten().filter(|it| folders.iter().any(|at| it.starts_with(at)));
    sources
        .find_map(|file| linked_by_attribute(&read_lossy(&file)))
        .map(|it| format!("links `{it}`"))
}

/// The build script, with the modules that it may have beside it or in a folder `build`.
fn script_text(package: &Package) -> Option<String> {
    let (root, script) = (metadata::root(package), metadata::build_script(package)?);
    let folder =
        script.parent().filter(|it| *it != root).map_or(root.join("build"), Path::to_owned);
    let modules =
        files(package, |it| has_extension(it, &["rs"])).filter(|it| it.starts_with(&folder));
    Some(modules.chain([script.to_owned()]).map(|it| read_lossy(&it)).collect())
}

fn is_c_source(file: &Path) -> bool {
    is_c_file(file) && !has_extension(file, &["h", "hh", "hpp", "hxx", "inc"])
}

/// Whether a build script names a library that is not the system's.
fn links_in_script(text: &str) -> bool {
    text.split("rustc-link-lib=").skip(1).any(|rest| {
        let name = rest.split(['"', '\\']).next().unwrap_or_default();
        !name.starts_with("framework=") && !SYSTEM.contains(&name.trim_start_matches("dylib="))
    })
}

/// The first library that a `#[link]` names and that is not the system's.
fn linked_by_attribute(text: &str) -> Option<String> {
    let tokens = Tokens::new(text.contains("link(").then_some(text)?);
    let starts = (0..tokens.ranges.len()).filter(|at| tokens.are(*at, &["link", "("]));
    starts.into_iter().find_map(|at| {
        let words: Vec<_> =
            (at..tokens.closing(at + 1)).map(|at| tokens.get(at).trim_matches('"')).collect();
        let name = words.windows(3).find(|it| it[..2] == ["name", "="])?[2];
        let is_system = SYSTEM.contains(&name)
            || words.iter().any(|it| ["framework", "raw-dylib"].contains(it));
        (!is_system).then(|| name.to_owned())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_systems_own_libraries_do_not_count() {
        let system =
            r#"#[link(name = "m")] extern {} #[link(name = "A", kind = "framework")] extern {}"#;
        assert_eq!(linked_by_attribute(system), None);
        let other = format!(
            r#"{system} // link(name = "no")
            #[cfg_attr(unix, link(name = "z"))] extern {{}}"#
        );
        assert_eq!(linked_by_attribute(&other).as_deref(), Some("z"));
        assert!(!links_in_script(r#"println!("cargo:rustc-link-lib=dylib=dl");"#));
        assert!(links_in_script(r#"println!("cargo::rustc-link-lib=static={name}");"#));
    }
}

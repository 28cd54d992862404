//! Builds the libraries of a CMake project, which it finds through CMake's file API.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::{Built, NotConfigured, Workshop, jobs};
use crate::cache;
use crate::files::{self, children, read_lossy};
use crate::frontend::folder::library_files::{is_header, is_library_file};
use crate::source::tree;
use crate::toolchain::extensions::has_extension;

const API: &str = ".cmake/api/v1";

const DEFAULTS: [&str; 4] = [
    "-DBUILD_SHARED_LIBS=OFF",
    "-DBUILD_TESTING=OFF",
    "-DCMAKE_BUILD_TYPE=Release",
    // A build downloads nothing.
    "-DFETCHCONTENT_FULLY_DISCONNECTED=ON",
];

/// Words in the names of options that add what is not the library, and often needs other packages.
const EXTRAS: &[&str] = &[
    "BENCH",
    "BENCHMARK",
    "BENCHMARKS",
    "DOC",
    "DOCS",
    "EXAMPLE",
    "EXAMPLES",
    "FUZZERS",
    "PROGRAMS",
    "TEST",
    "TESTING",
    "TESTS",
];
/// Words in the defines that only tell a shared library from a static one.
const LINKAGE: &[&str] = &["API", "DLL", "EXPORT", "SHARED", "STATIC", "visibility"];
const NEGATIONS: &[&str] = &["DISABLE", "NO", "SKIP", "WITHOUT"];

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Target {
    id: String,
    name: String,
    r#type: String,
    paths: Folders,
    artifacts: Vec<Located>,
    sources: Vec<Located>,
    compile_groups: Vec<CompileGroup>,
    dependencies: Vec<Dependency>,
    install: Option<serde::de::IgnoredAny>,
}

#[derive(Default, Deserialize)]
struct Folders {
    source: PathBuf,
}

#[derive(Deserialize)]
struct Located {
    path: PathBuf,
}

#[derive(Deserialize)]
struct Dependency {
    id: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct CompileGroup {
    includes: Vec<Located>,
    defines: Vec<Define>,
    compile_command_fragments: Vec<Fragment>,
}

#[derive(Deserialize)]
struct Define {
    define: String,
}

#[derive(Deserialize)]
struct Fragment {
    fragment: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Directory {
    installers: Vec<Installer>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Installer {
    r#type: String,
    paths: Vec<Installed>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Installed {
    Path(PathBuf),
    Moved { from: PathBuf },
}

pub fn build(workshop: &Workshop) -> Result<Built> {
    let (copy, out) = (workshop.copy, workshop.work.join("build"));
    cache::put(&out.join(API).join("query/codemodel-v2"), "")?;
    let cmake = || workshop.command(workshop.toolchain.cmake()?);
    let mut configure = cmake().context(NotConfigured)?;
    configure.args(["-Wno-dev", "-S.", "-B"]).arg(&out).args(DEFAULTS).args(without_extras(copy));
    workshop.run(configure.args(&workshop.build.options)).context(NotConfigured)?;

    let targets: Vec<Target> = replies(&out, "target-")?;
    let parts = parts_of_library(&targets, copy);
    let libraries = without_twins(parts.iter().copied().filter(|it| it.is_library()).collect());
    if libraries.is_empty() {
        return Err(anyhow!("it has no library to compile").context(NotConfigured));
    }
    let mut build = cmake()?;
    build.arg("--build").arg(&out).arg(jobs()).arg("--target");
    workshop.run(build.args(libraries.iter().map(|it| &it.name)))?;

    let sources =
        |target: &Target| Vec::from_iter(target.sources.iter().map(|it| copy.join(&it.path)));
    let mut built = Built {
        archives: libraries
            .iter()
            .flat_map(|it| it.artifacts.first())
            .map(|it| out.join(&it.path))
            .collect(),
        headers: installed_headers(&out, copy)?,
        compiled: parts.iter().flat_map(|it| sources(it)).collect(),
        known: targets.iter().flat_map(sources).collect(),
        ..Built::default()
    };
    // A library that is made of others' objects has no options of its own.
    let mut compiling = libraries.iter().chain(&parts).flat_map(|it| &it.compile_groups);
    for group in compiling.clone() {
        let new = group.includes.iter().filter(|it| !built.search.contains(&it.path));
        built.search.extend(new.map(|it| it.path.clone()).collect::<Vec<_>>());
    }
    if let Some(group) = compiling.next() {
        built.flags.extend(group.defines.iter().map(|it| format!("-D{}", it.define)));
        let words = group
            .compile_command_fragments
            .iter()
            .flat_map(|it| shlex::split(&it.fragment))
            .flatten();
        built.flags.extend(words.filter(|word| decides_meaning(word)));
    }
    Ok(built)
}

/// Whether an option changes what a header declares.
fn decides_meaning(option: &str) -> bool {
    // Code for an older C++ compiles under the default, which the glue needs.
    let is_newer = option.starts_with("-std=") && option.contains("++2");
    is_newer
        || option.len() > 2 && option.starts_with("-D")
        || ["-fno-rtti", "-fshort-enums", "-funsigned-char"].contains(&option)
}

/// Turns off the project's options for tests, examples and the like.
fn without_extras(copy: &Path) -> BTreeSet<String> {
    let lists = tree::files(copy).filter(|it| it.ends_with("CMakeLists.txt"));
    let text: String = lists.map(|file| read_lossy(&file)).collect();
    let names = text.lines().filter_map(|line| {
        let (command, rest) = line.split_once('(')?;
        rest.split_whitespace().next().filter(|_| command.trim().eq_ignore_ascii_case("option"))
    });
    let has = |name: &str, words: &[&str]| {
        name.to_uppercase().split(['_', '-']).any(|it| words.contains(&it))
    };
    let extras =
        names.filter(|name| has(name, EXTRAS) && !has(name, NEGATIONS) && !name.contains('$'));
    extras.map(|name| format!("-D{name}=OFF")).collect()
}

fn replies<T: DeserializeOwned>(out: &Path, start: &str) -> Result<Vec<T>> {
    let is_wanted =
        |file: &PathBuf| file.file_name().is_some_and(|it| it.to_string_lossy().starts_with(start));
    let files: BTreeSet<_> = children(&out.join(API).join("reply")).filter(is_wanted).collect();
    let read = |file: &PathBuf| {
        serde_json::from_slice(&files::read(file)?).context("cannot read CMake's reply")
    };
    files.iter().map(read).collect()
}

impl Target {
    /// On a platform without shared libraries, CMake makes static ones in their place.
    fn is_library(&self) -> bool {
        self.r#type == "STATIC_LIBRARY"
    }
}

/// The libraries that are installed, or else all that are no test's, and then what they depend on.
fn parts_of_library<'a>(targets: &'a [Target], copy: &Path) -> Vec<&'a Target> {
    let is_own =
        |it: &&Target| is_library_file(copy, &copy.join(&it.paths.source).join("CMakeLists.txt"));
    let mut parts: Vec<_> = targets.iter().filter(|it| it.is_library()).filter(is_own).collect();
    if parts.iter().any(|it| it.install.is_some()) {
        parts.retain(|it| it.install.is_some());
    }
    for at in 0.. {
        let Some(&part) = parts.get(at) else { break };
        let is_new =
            |it: &&Target| it.r#type != "EXECUTABLE" && parts.iter().all(|old| old.id != it.id);
        let needed =
            targets.iter().filter(|it| part.dependencies.iter().any(|need| need.id == it.id));
        parts.extend(needed.filter(is_new).collect::<Vec<_>>());
    }
    parts
}

/// Leaves out each library whose sources a larger one has too, such as the shared form of a static one.
fn without_twins(mut libraries: Vec<&Target>) -> Vec<&Target> {
    libraries.sort_by_key(|it| (std::cmp::Reverse(it.sources.len()), !it.name.contains("static")));
    let code = |target: &Target| {
        let files = target.sources.iter().map(|it| &it.path);
        BTreeSet::from_iter(
            files.filter(|it| !is_header(it) && !has_extension(it, &["def", "rc"])).cloned(),
        )
    };
    // Variants that differ in more than their linkage, such as in the width of a character, all stay.
    let defines = |target: &Target| {
        let all =
            target.compile_groups.iter().flat_map(|it| &it.defines).map(|it| it.define.clone());
        BTreeSet::from_iter(
            all.filter(|it| it.contains('=') && !LINKAGE.iter().any(|word| it.contains(word))),
        )
    };
    let mut kept: Vec<&Target> = Vec::new();
    for library in libraries {
        let covers =
            |it: &&Target| code(library).is_subset(&code(it)) && defines(library) == defines(it);
        if !kept.iter().any(covers) {
            kept.push(library);
        }
    }
    kept
}

fn installed_headers(out: &Path, copy: &Path) -> Result<Vec<PathBuf>> {
    let installers =
        replies::<Directory>(out, "directory-")?.into_iter().flat_map(|it| it.installers);
    let paths = installers.filter(|it| it.r#type != "target").flat_map(|it| it.paths);
    let files = paths.flat_map(|(Installed::Path(path) | Installed::Moved { from: path })| {
        Vec::from_iter(tree::files(&copy.join(path)))
    });
    Ok(files.filter(|file| is_header(file)).collect())
}

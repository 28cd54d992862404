//! Decides which of a folder's files are the library.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use wasmify_wit::recipe::Build;

use super::platforms;
use crate::console;
use crate::files::read_lossy;
use crate::source::{name, tree};
use crate::toolchain::extensions::{CXX_SOURCES, has_extension};

const HEADERS: &[&str] = &["h", "hh", "hpp", "hxx"];

const INTERNAL: &[&str] = &["internal", "private", "priv", "impl"];

/// Folders that hold what uses a library, or what was made from it.
const NOT_LIBRARY: &[&str] = &[
    "bench",
    "benches",
    "benchmark",
    "benchmarks",
    "build",
    "cmakefiles",
    "contrib",
    "demo",
    "demos",
    "doc",
    "docs",
    "example",
    "examples",
    "fuzz",
    "fuzzer",
    "fuzzers",
    "fuzzing",
    "ossfuzz",
    "sample",
    "samples",
    "test",
    "testing",
    "tests",
];

pub struct LibraryFiles<'a> {
    root: &'a Path,
    pub headers: Vec<PathBuf>,
    /// The one among several headers that has the folder's name. It is bound alone if they do not
    /// compile together.
    pub namesake: Option<PathBuf>,
    /// The other headers of `include/`. Each is bound if it compiles after those.
    pub deeper: Vec<PathBuf>,
    pub sources: Vec<PathBuf>,
    /// Source files for other platforms, and those that another file includes. Such a file may be
    /// only a fragment, or may also compile by itself.
    pub spare: Vec<PathBuf>,
    /// The folders to search for included files.
    pub search: Vec<PathBuf>,
}

impl<'a> LibraryFiles<'a> {
    /// `installed` has the headers that the folder's build system installs, if it has one.
    pub fn of(root: &'a Path, build: &Build, installed: &[PathBuf]) -> Result<Self> {
        let (headers, deeper, sources, spare, search) = Default::default();
        let mut library =
            LibraryFiles { root, headers, namesake: None, deeper, sources, spare, search };
        let files = library_files(root);
        library.headers = library.named("headers", &build.headers, is_header)?;
        if build.headers.is_empty() {
            let chosen = library.choose_headers(&files);
            if installed.is_empty() {
                chosen?;
            } else {
                library.deeper =
                    installed.iter().filter(|it| !is_internal(root, it)).cloned().collect();
            }
        }
        library.sources = library.named("sources", &build.sources, is_source)?;
        if build.sources.is_empty() {
            (library.sources, library.spare) = library_sources(root, &files);
        }
        let holders = library.headers.iter().chain(files.iter().filter(|file| is_header(file)));
        let folders =
            holders.flat_map(|file| file.ancestors().skip(1).take_while(|it| it.starts_with(root)));
        let mut seen = BTreeSet::new();
        library.search =
            folders.filter(|folder| seen.insert(*folder)).map(Path::to_owned).collect();
        Ok(library)
    }

    /// Names the table of `wasmify.toml` in which the user can choose the files, for a message.
    pub fn table(&self) -> String {
        format!("under [recipes.{}.build] in wasmify.toml", self.name())
    }

    /// A few of the files, for a message.
    pub fn list(&self, files: &[PathBuf]) -> String {
        const SHOWN: usize = 5;
        let relative =
            |file: &PathBuf| file.strip_prefix(self.root).unwrap_or(file).display().to_string();
        console::abridged(&Vec::from_iter(files.iter().map(relative)), SHOWN)
    }

    /// The name of the folder's recipe.
    pub fn name(&self) -> String {
        name::of_folder(&self.root.file_name().unwrap_or_default().to_string_lossy())
    }

    /// The files that a key of the recipe names. A folder stands for the wanted files in it.
    fn named(
        &self,
        key: &str,
        entries: &[String],
        wanted: fn(&Path) -> bool,
    ) -> Result<Vec<PathBuf>> {
        let mut files = Vec::new();
        for entry in entries {
            let path = self.root.join(entry);
            let found: Vec<_> =
                tree::files(&path).filter(|file| *file == path || wanted(file)).collect();
            ensure!(
                !found.is_empty(),
                "`{key}` {} names `{entry}`, and {} has no such file, nor a folder with any",
                self.table(),
                self.root.display()
            );
            for file in found {
                if !files.contains(&file) {
                    files.push(file);
                }
            }
        }
        Ok(files)
    }

    /// The outermost headers of `include/`, or else of the whole folder.
    fn choose_headers(&mut self, files: &[PathBuf]) -> Result<()> {
        let shown = self.root.display();
        let mut headers: Vec<PathBuf> =
            files.iter().filter(|file| is_header(file)).cloned().collect();
        ensure!(
            !headers.is_empty(),
            "{shown} has no Cargo.toml and no C or C++ header; add a header that declares the \
             functions to bind, or name one as `headers` {}",
            self.table()
        );
        let include = self.root.join("include");
        prefer(&mut headers, |file| file.starts_with(&include));
        prefer(&mut headers, |file| !words(file).any(|word| INTERNAL.contains(&&*word)));
        let is_public =
            |file: &&PathBuf| file.starts_with(&include) && !is_internal(self.root, file);
        self.deeper = headers.iter().filter(is_public).cloned().collect();
        let depth = headers.iter().map(|file| file.components().count()).min();
        headers.retain(|file| Some(file.components().count()) == depth);

        let plain = |name: &str| name.to_lowercase().trim_start_matches("lib").replace('_', "-");
        let own = plain(&self.name());
        let namesakes = headers.iter().filter(|file| {
            let stem = plain(&file.file_stem().unwrap_or_default().to_string_lossy());
            own == stem || own.starts_with(&format!("{stem}-"))
        });
        let namesake = namesakes.max_by_key(|file| file.as_os_str().len()).cloned();
        if let Some(namesake) = &namesake {
            prefer(&mut headers, |file| {
                file.parent() == namesake.parent() || file.starts_with(&include)
            });
        }
        if headers
            .iter()
            .any(|file| file.parent() != headers[0].parent() && !file.starts_with(&include))
        {
            bail!(
                "{shown} has headers in several folders ({}), so it is unclear which to bind; name \
                 one library's folder, or set `headers` and `sources` {}",
                self.list(&headers),
                self.table()
            );
        }
        self.namesake = namesake.filter(|_| headers.len() > 1);
        self.headers = headers;
        Ok(())
    }
}

/// Keeps the files that pass the test, if any does.
fn prefer(files: &mut Vec<PathBuf>, test: impl Fn(&Path) -> bool) {
    if files.iter().any(|file| test(file)) {
        files.retain(|file| test(file));
    }
}

pub fn library_files(root: &Path) -> Vec<PathBuf> {
    tree::files(root).filter(|file| is_library_file(root, file)).collect()
}

pub fn is_library_file(root: &Path, file: &Path) -> bool {
    !tree::is_hidden(file) && !folders(root, file).any(|name| NOT_LIBRARY.contains(&&*name))
}

fn is_internal(root: &Path, header: &Path) -> bool {
    let mut names = folders(root, header).chain(words(header));
    names.any(|name| INTERNAL.contains(&&*name) || name == "detail")
        || platforms::is_foreign(root, header)
}

/// The names of the folders between `root` and a file, in lower case.
fn folders(root: &Path, file: &Path) -> impl Iterator<Item = String> {
    let folders = file.parent().and_then(|it| it.strip_prefix(root).ok()).into_iter().flatten();
    folders.map(|name| name.to_string_lossy().to_lowercase())
}

/// The source files, less programs and tests: those that are always linked, and the spare ones.
fn library_sources(root: &Path, files: &[PathBuf]) -> (Vec<PathBuf>, Vec<PathBuf>) {
    let mut sources: Vec<PathBuf> = files.iter().filter(|file| is_source(file)).cloned().collect();
    prefer(&mut sources, |file| {
        !words(file).any(|word| ["test", "tests", "unittest", "fuzzer"].contains(&&*word))
    });
    // A file with both `main` and the library in it has a header of its own name.
    let has_header = |source: &Path| {
        files.iter().any(|it| is_header(it) && it.file_stem() == source.file_stem())
    };
    prefer(&mut sources, |file| has_header(file) || !defines_main(&read_lossy(file)));
    let mut included = BTreeSet::new();
    for file in files.iter().filter(|file| is_header(file) || sources.contains(file)) {
        for line in read_lossy(file)
            .lines()
            .filter(|line| line.trim_start().starts_with('#') && line.contains("include"))
        {
            let name = line.split('"').nth(1).map(Path::new).filter(|name| is_source(name));
            included.extend(name.and_then(|name| file.with_file_name(name).canonicalize().ok()));
        }
    }
    let is_included = |file: &Path| file.canonicalize().is_ok_and(|it| included.contains(&it));
    sources.into_iter().partition(|file| !is_included(file) && !platforms::is_foreign(root, file))
}

/// Whether the text has a `main` that no `#if` guards.
fn defines_main(text: &str) -> bool {
    let mut depth = 0;
    text.lines().any(|line| {
        let directive = line.trim_start().strip_prefix('#').unwrap_or_default().trim_start();
        depth += i32::from(directive.starts_with("if")) - i32::from(directive.starts_with("endif"));
        let head = line.split_once('(').map_or("", |(head, _)| head.trim_end());
        let is_type = |word: &str| word.chars().all(char::is_alphanumeric) && !word.is_empty();
        depth == 0 && (head == "main" || head.strip_suffix(" main").is_some_and(is_type))
    })
}

/// The words of a file's name, in lower case.
fn words(file: &Path) -> impl Iterator<Item = String> {
    let stem = file.file_stem().unwrap_or_default().to_string_lossy().to_lowercase();
    stem.split(['_', '-', '.']).map(str::to_owned).collect::<Vec<_>>().into_iter()
}

pub fn is_header(file: &Path) -> bool {
    has_extension(file, HEADERS)
}

pub fn is_source(file: &Path) -> bool {
    has_extension(file, &["c"]) || is_cxx(file)
}

pub fn is_cxx(file: &Path) -> bool {
    has_extension(file, CXX_SOURCES)
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    /// The headers and the sources that are chosen among these files, or the error.
    fn chosen(files: &[(&str, &str)], build: &Build) -> String {
        let scratch = tempfile::tempdir().unwrap();
        let root = scratch.path().join("libfoo-1.2");
        for (name, text) in files {
            fs::create_dir_all(root.join(name).parent().unwrap()).unwrap();
            fs::write(root.join(name), text).unwrap();
        }
        match LibraryFiles::of(&root, build, &[]) {
            Ok(it) => format!(
                "{} | {} | {}",
                it.list(&it.headers),
                it.list(it.namesake.as_slice()),
                it.list(&it.sources)
            ),
            Err(error) => error.to_string(),
        }
    }

    fn chosen_among(names: &str) -> String {
        chosen(&names.split(' ').map(|name| (name, "")).collect::<Vec<_>>(), &Build::default())
    }

    #[test]
    fn the_outermost_public_headers_are_chosen() {
        assert_eq!(
            chosen_among("a.h foo.h foo_internal.h deep/b.h a.c"),
            "a.h, foo.h | foo.h | a.c"
        );
        assert_eq!(
            chosen_among("x.h include/foo/a.h src/b.h src/b.cpp"),
            "include/foo/a.h |  | src/b.cpp"
        );
        assert_eq!(chosen_among("lib/foo.h other/b.h tests/t.h tests/t.c"), "lib/foo.h |  | ");
        assert!(chosen_among("a/a.h b/b.h").contains("several folders (a/a.h, b/b.h)"));
        assert!(chosen_among("a.c").contains("no C or C++ header"));
    }

    #[test]
    fn programs_tests_and_included_files_are_not_sources() {
        let files = [
            ("foo.h", ""),
            ("all.c", "#include \"part.c\"\n#ifdef DEMO\nint main(void) {}\n#endif\n"),
            ("part.c", ""),
            ("tool.c", "int\nmain (int argc, char **argv) {}"),
            ("other.c", "Native main ( void )"),
            ("foo_test.c", ""),
        ];
        assert_eq!(chosen(&files, &Build::default()), "foo.h |  | all.c");
    }

    #[test]
    fn the_recipe_overrides_the_choice() {
        let files = [("a.h", ""), ("b.h", ""), ("a.c", ""), ("tests/b.c", ""), ("tests/c.txt", "")];
        let build = |source: &str| Build {
            headers: vec!["b.h".into()],
            sources: vec![source.into()],
            ..Build::default()
        };
        assert_eq!(chosen(&files, &build("tests")), "b.h |  | tests/b.c");
        assert!(
            chosen(&files, &build("b.c")).starts_with(
                "`sources` under [recipes.libfoo-1-2.build] in wasmify.toml names `b.c`"
            )
        );
    }
}

//! Makes Rust declarations from C and C++ headers.
//!
//! bindgen reads the declarations, and the compiler supplies what bindgen leaves out. *Glue* is a
//! source file that gives the headers' inline functions symbols.
//!
//! - `generator` runs bindgen, and `items` inspects and prunes what it writes.
//! - `clang` runs the compiler, through which `macros` finds the constants and `inline` makes the
//!   glue.
//! - `recipe` adds the headers that a recipe names to a crate's own declarations.

mod clang;
mod generator;
mod inline;
mod items;
mod macros;
mod recipe;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use wasmify_wit::recipe::Build;

use self::clang::Clang;
use self::generator::{BindgenJob, ExtraFunctions};
use crate::toolchain::Toolchain;

pub use generator::run_as_generator;
pub use recipe::read;

/// The largest header that is read. Binding one takes many times its size in memory.
const MAX_MIB: u64 = 16;

/// Fails if a header is too large to read.
pub fn check_size(file: &Path) -> Result<()> {
    ensure!(
        file.metadata().map_or(0, |it| it.len()) <= MAX_MIB << 20,
        "{} is larger than {MAX_MIB} MiB, the most that wasmify reads of a header; move its data \
         or its code into a source file",
        file.display()
    );
    Ok(())
}

/// Headers that compile together.
pub struct Headers<'a> {
    clang: Clang<'a>,
    /// An `#include` line for each.
    includes: String,
    /// The folders whose declarations are bound.
    own: Vec<PathBuf>,
}

/// Where headers are, and how to compile them.
pub struct HeaderOptions<'a> {
    pub toolchain: &'a Toolchain,
    pub build: &'a Build,
    /// The folder that the recipe's paths are relative to.
    pub root: &'a Path,
    /// Folders to search after the recipe's.
    pub search: Vec<PathBuf>,
}

pub struct Bindings {
    pub rust: String,
    /// A source file that includes the headers and gives their inline functions symbols.
    pub glue: String,
    pub needs_glue: bool,
    pub cxx: bool,
}

impl HeaderOptions<'_> {
    /// The flags that add `search`. A library's own `time.h` must not hide the system's, so only a
    /// folder named `include` comes before the system's folders.
    pub fn search_flags(&self) -> Vec<String> {
        let flags = self.search.iter().flat_map(|folder| {
            let options: &[&str] =
                if folder.ends_with("include") { &["-I"] } else { &["-iquote", "-idirafter"] };
            options.iter().map(move |option| format!("{option}{}", folder.display()))
        });
        flags.collect()
    }
}

impl<'a> Headers<'a> {
    /// Reads the files as C if they can be, unless `cxx` says otherwise. The error is the
    /// compiler's.
    pub fn open(options: &HeaderOptions<'a>, files: &[PathBuf], cxx: bool) -> Result<Self> {
        let HeaderOptions { toolchain, build, root, .. } = *options;
        let mut includes = String::new();
        for file in files {
            check_size(file)?;
            let path = file.to_str().filter(|path| !path.contains(['"', '\n', '\r']));
            let path = path.with_context(|| format!("C cannot include {file:?}; rename it"))?;
            includes.push_str(&format!("#include \"{path}\"\n"));
        }
        let mut own: Vec<PathBuf> = build.include.iter().map(|folder| root.join(folder)).collect();
        for folder in &own {
            ensure!(
                folder.is_dir(),
                "the recipe's `include` names {}, which is not a folder",
                folder.display()
            );
        }
        let mut flags = options.search_flags();
        flags.extend(own.iter().map(|folder| format!("-I{}", folder.display())));
        flags.extend(build.defines.iter().map(|define| format!("-D{define}")));
        flags.extend(build.flags.iter().cloned());
        own.extend(files.iter().filter_map(|file| file.parent()).chain([root]).map(Path::to_owned));
        own.extend(options.search.iter().cloned());

        let cxx = cxx || files.iter().any(|file| file.extension().is_some_and(|end| end != "h"));
        let mut clang = Clang::new(toolchain, flags, cxx)?;
        if let Some(errors) = clang.errors(&includes)? {
            clang.cxx = true;
            ensure!(!cxx && clang.errors(&includes)?.is_none(), "{errors}");
        }
        Ok(Headers { clang, includes, own })
    }

    pub fn bind(&self) -> Result<Bindings> {
        let Headers { clang, includes, own } = self;
        let scratch = tempfile::tempdir().context("cannot make a temporary folder")?;
        let header = scratch.path().join("headers.h");
        fs::write(&header, format!("{includes}{}", macros::probes(clang, includes, own)?))?;
        let libclang = clang.toolchain.libclang()?;
        let job = |extra| BindgenJob {
            header: header.clone(),
            args: clang.args(),
            own: own.clone(),
            cxx: clang.cxx,
            extra,
        };
        let mut file = job(ExtraFunctions::Inline).run(&libclang)?;
        let mut with_static = job(ExtraFunctions::Static).run(&libclang)?;
        macros::adopt(&mut file);
        if clang.cxx {
            items::drop_unused_standard(&mut file);
            items::drop_unused_standard(&mut with_static);
        }
        let (glue, needs_glue) = inline::bind(clang, includes, &mut file, with_static)?;
        Ok(Bindings { rust: prettyplease::unparse(&file), glue, needs_glue, cxx: clang.cxx })
    }
}

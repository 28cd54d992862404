//! Makes Rust declarations from C and C++ headers.
//!
//! bindgen reads the declarations, and the compiler supplies what bindgen leaves out. *Glue* is a
//! source file that gives the headers' inline functions symbols.
//!
//! - `generator` runs bindgen, and `items` inspects and prunes what it writes.
//! - `clang` runs the compiler, through which `macros` finds the constants and `inline` makes the
//!   glue.
//! - `cxx` adds the thunks through which C++ is called as C++ calls it.
//! - `recipe` adds the headers that a recipe names to a crate's own declarations.

mod clang;
mod cxx;
mod generator;
mod inline;
mod items;
mod macros;
mod recipe;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use wasmify_wit::interface::Interface;
use wasmify_wit::recipe::{Build, Recipe};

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
    pub files: Vec<PathBuf>,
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
    /// The folders that the library's own build searches, and its other options.
    pub first: Vec<PathBuf>,
    pub flags: Vec<String>,
}

pub struct Bindings {
    pub rust: String,
    /// A source file that includes the headers and gives their inline functions symbols.
    pub glue: String,
    pub needs_glue: bool,
    pub cxx: bool,
    pub remarks: Remarks,
}

/// What is known about the functions, and cannot be said in their declarations.
#[derive(Default, Deserialize, Serialize)]
pub struct Remarks {
    /// Why a function cannot be bound, by its symbol.
    refused: BTreeMap<String, String>,
    /// Entries of a recipe, by the function's name.
    methods: toml::Table,
    pub warnings: Vec<String>,
}

impl Remarks {
    /// Unbinds what is refused, and returns `recipe` with the entries under its own.
    pub fn apply(&mut self, interface: &mut Interface, recipe: &Recipe) -> Result<Recipe> {
        for function in &mut interface.functions {
            if let Some(reason) = self.refused.get(&function.symbol) {
                function.signature = Err(reason.clone());
            }
        }
        let own = Recipe { functions: self.methods.clone().try_into()?, ..Recipe::default() };
        let mut recipe = recipe.clone();
        for (name, entry) in own.shipped().functions {
            recipe.functions.entry(name).or_insert(entry);
        }
        Ok(recipe)
    }
}

impl HeaderOptions<'_> {
    /// The flags for all that this holds. A library's own `time.h` must not hide the system's, so only a
    /// folder named `include` comes before the system's folders.
    pub fn all_flags(&self) -> Vec<String> {
        let flags = self.search.iter().flat_map(|folder| {
            let options: &[&str] =
                if folder.ends_with("include") { &["-I"] } else { &["-iquote", "-idirafter"] };
            options.iter().map(move |option| format!("{option}{}", folder.display()))
        });
        let first = self.first.iter().map(|folder| format!("-I{}", folder.display()));
        first.chain(flags).chain(self.flags.iter().cloned()).collect()
    }
}

impl<'a> Headers<'a> {
    /// Reads the files as C if they can be, unless `cxx` says otherwise. The error is the
    /// compiler's.
    pub fn open(options: &HeaderOptions<'a>, files: &[PathBuf], cxx: bool) -> Result<Self> {
        let HeaderOptions { toolchain, build, root, .. } = *options;
        let includes =
            files.iter().map(|file| Ok(include(file)? + "\n")).collect::<Result<String>>()?;
        let mut own: Vec<PathBuf> = build.include.iter().map(|folder| root.join(folder)).collect();
        for folder in &own {
            ensure!(
                folder.is_dir(),
                "the recipe's `include` names {}, which is not a folder",
                folder.display()
            );
        }
        let mut flags = options.all_flags();
        flags.extend(own.iter().map(|folder| format!("-I{}", folder.display())));
        flags.extend(build.defines.iter().map(|define| format!("-D{define}")));
        flags.extend(build.flags.iter().cloned());
        own.extend(files.iter().filter_map(|file| file.parent()).chain([root]).map(Path::to_owned));
        own.extend(options.search.iter().chain(&options.first).cloned());

        let cxx = cxx || files.iter().any(|file| file.extension().is_some_and(|end| end != "h"));
        let mut clang = Clang::new(toolchain, flags, cxx)?;
        if let Some(errors) = clang.errors(&includes)? {
            clang.cxx = true;
            ensure!(!cxx && clang.errors(&includes)?.is_none(), "{errors}");
        }
        Ok(Headers { clang, files: files.to_vec(), includes, own })
    }

    pub fn is_cxx(&self) -> bool {
        self.clang.cxx
    }

    /// Returns the others. Headers that have been read as C take no C++ ones.
    pub fn add_those_that_compile(&mut self, files: &[PathBuf]) -> Result<Vec<PathBuf>> {
        let mut new: Vec<&PathBuf> = files.iter().filter(|it| !self.files.contains(it)).collect();
        let is_cxx = |file: &&PathBuf| file.extension().is_some_and(|end| end != "h");
        self.clang.cxx |= self.files.is_empty() && !new.is_empty() && new.iter().all(is_cxx);
        new.retain(|file| self.clang.cxx || !is_cxx(file));
        let mut left_out = Vec::new();
        while !new.is_empty() {
            let lines = new.iter().map(|file| include(file)).collect::<Result<Vec<_>>>()?;
            let Some(at) = self.clang.first_invalid(&self.includes, &lines)? else {
                self.includes += &(lines.join("\n") + "\n");
                self.files.extend(new.drain(..).cloned());
                break;
            };
            left_out.push(new.remove(at).clone());
        }
        // A header without a guard fails if another has included it already.
        let read = if left_out.is_empty() {
            String::new()
        } else {
            self.clang.dependencies(&self.includes)?
        };
        left_out.retain(|file| !read.contains(&file.display().to_string().replace(' ', "\\ ")));
        Ok(left_out)
    }

    pub fn bind(&self) -> Result<Bindings> {
        let Headers { clang, includes, own, .. } = self;
        let scratch = tempfile::tempdir().context("cannot make a temporary folder")?;
        let header = scratch.path().join("headers.h");
        let libclang = clang.toolchain.libclang()?;
        let job = |extra| BindgenJob {
            header: header.clone(),
            args: clang.args(),
            own: own.clone(),
            cxx: clang.cxx,
            extra,
            has_own_size_t: false,
        };
        let mut thunks = cxx::Thunks::default();
        if clang.cxx {
            fs::write(&header, includes)?;
            thunks =
                cxx::Thunks::of(&job(ExtraFunctions::Inline).survey(&libclang)?, clang, includes)?;
        }
        let probes = macros::probes(clang, includes, own)?;
        fs::write(&header, format!("{includes}{}{probes}", thunks.prototypes()))?;
        let mut file = job(ExtraFunctions::Inline).run(&libclang)?;
        let mut with_static = job(ExtraFunctions::Static).run(&libclang)?;
        macros::adopt(&mut file);
        if clang.cxx {
            items::drop_unused_standard(&mut file);
            items::drop_unused_standard(&mut with_static);
        }
        let (aliases, has_aliases) =
            inline::bind(clang, includes, &mut file, with_static, &thunks.replaced())?;
        items::merge_ambiguous_aliases(&mut file);
        let remarks = thunks.adopt(&mut file);
        let (rust, definitions) = (prettyplease::unparse(&file), thunks.definitions());
        let needs_glue = has_aliases || !definitions.is_empty();
        Ok(Bindings { rust, glue: aliases + &definitions, needs_glue, cxx: clang.cxx, remarks })
    }
}

fn include(file: &Path) -> Result<String> {
    check_size(file)?;
    let path = file.to_str().filter(|path| !path.contains(['"', '\n', '\r']));
    let path = path.with_context(|| format!("C cannot include {file:?}; rename it"))?;
    Ok(format!("#include \"{path}\""))
}

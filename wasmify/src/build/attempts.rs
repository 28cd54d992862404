//! Builds again, in another way, where the first way fails and the user would have to find a flag.
//!
//! A crate may need a feature to bundle its library or to do without assembly. C may need to be told
//! of a system or a processor that it knows, which is then done for all of it, so that its files agree.

use std::path::Path;

use anyhow::{Error, Result, anyhow};

use super::saved::BuiltCrate;
use super::{Job, pipeline};
use crate::console::progress;
use crate::files::read_lossy;
use crate::guest_build::BuildFolder;
use crate::guest_build::failure::Failure;
use crate::guest_build::resolve::Dependency;
use crate::source::{Origin, tree};
use crate::toolchain::extensions::has_extension;

/// What GCC defines on Linux, less the names that are not reserved.
const LINUX: &[&str] = &["__gnu_linux__", "__linux", "__linux__", "__unix", "__unix__"];
/// Like a guest, 64-bit RISC-V is little-endian and has a `long double` of 128 bits. Libraries list it
/// among their processors, and seldom have code of their own for it.
const KNOWN_PROCESSOR: &[&str] = &["__riscv", "__riscv_xlen=64"];
const CODE: &[&str] = &["c", "c++", "cc", "cpp", "cxx", "h", "hh", "hpp", "hxx", "in"];
/// A larger file holds data.
const MAX_READ: u64 = 16 << 20;
const MAX_CHANGES_OF_FEATURES: usize = 3;

pub(super) fn run(job: &Job, build_folder: &BuildFolder) -> Result<BuiltCrate> {
    let (mut features, mut default_features) =
        (job.dependency.features.to_vec(), job.dependency.default_features);
    let mut notes = Vec::new();
    loop {
        let dependency = Dependency { features: &features, default_features, ..job.dependency };
        let error = match on_some_system(&Job { dependency, ..*job }, build_folder) {
            Ok(mut built) => {
                built.warnings.splice(..0, notes);
                return Ok(built);
            }
            Err(error) => error,
        };
        // A patched crate has the features that its project has chosen.
        let may_change = job.shims.is_none() && notes.len() < MAX_CHANGES_OF_FEATURES;
        let remedy = error.downcast_ref::<Failure>().and_then(|it| it.remedy.as_ref());
        let Some(remedy) = remedy.filter(|_| may_change) else { return Err(with_hint(error, job)) };
        progress(format_args!("That fails, so {}", remedy.note));
        notes.push(format!("`{}` was built after {}", job.dependency.source.name, remedy.note));
        default_features &= !remedy.replaces_defaults;
        features.extend(remedy.features.iter().cloned());
        features.sort();
        features.dedup();
    }
}

/// A folder is compiled as GCC would compile it, unless it knows WASI. A crate's build script is told
/// of WASI, and so is its C at first. The other ways get a try if the C does not compile.
fn on_some_system(job: &Job, build_folder: &BuildFolder) -> Result<BuiltCrate> {
    let attempt = |defines: &[&str]| {
        let mut recipe = job.recipe.clone();
        recipe.build.defines.splice(..0, defines.iter().map(|it| (*it).to_owned()));
        pipeline::run(&Job { recipe: &recipe, ..*job }, build_folder)
    };
    let (root, as_linux) = match &job.dependency.source.origin {
        Origin::Folder(root) => {
            (root.clone(), asks_for_linux(root) && !mentions(root, &["__wasi__"]))
        }
        Origin::Path(root) => (root.clone(), false),
        Origin::Registry(_) => (build_folder.source(), false),
    };
    let says = |error: &Error, words: &str| {
        let has_remedy = error.downcast_ref::<Failure>().is_some_and(|it| it.remedy.is_some());
        !has_remedy && format!("{error:#}").contains(words)
    };
    let outcome = attempt(if as_linux { LINUX } else { &[] }).or_else(|error| {
        if !says(&error, " error: ") || !asks_for_linux(&root) {
            return Err(error);
        }
        let verb = if as_linux { "no longer telling" } else { "telling" };
        progress(format_args!("The C does not compile; {verb} it that this is Linux"));
        // The error as Linux is the one that compares with a native build.
        attempt(if as_linux { &[] } else { LINUX })
            .map_err(|second| if as_linux { error } else { second })
    });
    outcome.or_else(|error| {
        if !says(&error, "#error") || !mentions(&root, &["__riscv"]) {
            return Err(error);
        }
        progress("The C knows no such processor; telling it of one with the same data model");
        attempt(&[LINUX, KNOWN_PROCESSOR].concat()).map_err(|_| error)
    })
}

fn asks_for_linux(root: &Path) -> bool {
    mentions(root, &["__linux", "__unix", "__gnu_linux"])
}

fn mentions(root: &Path, words: &[&str]) -> bool {
    let is_small = |file: &Path| file.metadata().is_ok_and(|it| it.len() <= MAX_READ);
    let mut code = tree::files(root).filter(|file| has_extension(file, CODE) && is_small(file));
    code.any(|file| {
        let text = read_lossy(&file);
        words.iter().any(|word| text.contains(word))
    })
}

fn with_hint(error: Error, job: &Job) -> Error {
    match &job.dependency.source.origin {
        Origin::Folder(root)
            if root.join("configure.ac").exists() && !root.join("configure").exists() =>
        {
            anyhow!(
                "{error:#}\nThe folder has a configure.ac and no `configure`. Take the library's release \
                 archive, or run `autoreconf --install` in the folder."
            )
        }
        _ => error,
    }
}

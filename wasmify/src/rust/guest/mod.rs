//! Builds the guest module for sandboxed Rust.
//!
//! The guest is compiled from an [`EditedCrate`]: a mirror of the user's crate in which exports are
//! added and unneeded items are blanked out. Errors are mapped back to the original text.
//!
//! - `manifest` writes the mirror's manifest from what cargo has resolved for the original.
//! - `checks` gives each crate the assertions and overflow checks of the project's profile.
//! - `state` finds the mutable statics of the linked module.
//! - `thread_locals` patches the dependencies that need theirs to be shared.

mod checks;
pub mod manifest;
mod state;
mod thread_locals;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use proc_macro2::TokenStream;
use quote::quote;
use wasmify_wit::recipe::Build;

use super::edit::{Edit, Edited, Edits};
use super::model::{Crate, Scope};
use super::profile::{Checked, Profile};
use super::stubs::library::Library;
use crate::backend::Backend;
use crate::cargo::{self, metadata};
use crate::config::Config;
use crate::console::{self, progress};
use crate::files::{Files, mirror};
use crate::guest_build::compile::Compiler;
use crate::guest_build::graph::Graph;
use crate::guest_build::{BuildFolder, resolve, rustc_wrapper};
use crate::output::licenses::{self, Compiled};
use crate::output::record::INTERFACE;
use crate::output::{compiled, runtime};
use crate::source::{Origin, tree};
use crate::toolchain::extensions::is_c_file;
use crate::toolchain::{self, Toolchain};
use crate::{cache, digest, rewrite};

macro_rules! own_files {
    ($($to:literal $from:literal,)*) => { [$(($to, include_str!(concat!("../../../guest/rust/", $from)))),*] };
}

/// The guest's `wasmify_runtime`, but for the files that it shares with the host's.
const SUPPORT: [(&str, &str); 17] = own_files![
    "src/rust/items.rs" "items.rs",
    "src/rust/remote.rs" "remote.rs",
    "src/rust/serde/mod.rs" "serde/mod.rs.in",
    "src/rust/serde/replay.rs" "serde/replay.rs",
    "src/rust/serde/visit.rs" "serde/visit.rs",
    "src/lib.rs" "lib.rs.in",
    "src/heap.rs" "heap.rs",
    "src/libc.rs" "libc.rs",
    "src/rust/exchange.rs" "exchange.rs",
    "src/rust/frame.rs" "frame.rs",
    "src/rust/object.rs" "object.rs",
    "src/rust/panics.rs" "panics.rs",
    "src/rust/threads.rs" "threads.rs",
    "src/system.rs" "system.rs",
    "src/rust/reader.rs" "reader.rs",
    "src/rust/shared.rs" "shared.rs",
    "src/rust/writer.rs" "writer.rs",
];
const SHARED: [&str; 7] = [
    "src/error.rs",
    "src/fault.rs",
    "src/rust/failure.rs",
    "src/rust/format.rs",
    "src/rust/protocol.rs",
    "src/rust/serde/steps.rs",
    "src/rust/wire/",
];

/// One crate of a guest.
pub struct EditedCrate {
    pub krate: &'static Crate,
    pub edits: Edits,
    /// Files that the package does not have.
    pub more: Vec<(PathBuf, String)>,
    /// The dependencies that it needs, if not all.
    pub externs: Option<BTreeSet<String>>,
    /// The crates whose types its generated code names, under the names that it uses.
    pub type_crates: BTreeMap<String, &'static cargo_metadata::Package>,
    pub runs_script: bool,
    /// Whether it needs the runtime's feature `serde`.
    pub uses_serde: bool,
    /// Further arguments for rustc.
    pub flags: Vec<String>,
}

pub struct Guest<'a> {
    build_folder: BuildFolder,
    toolchain: Toolchain,
    config: &'a Config,
    profile: &'a Profile,
    krate: &'static Crate,
}

pub struct LinkedGuest {
    wasm: Vec<u8>,
    /// The files outside the crate's own modules that it was built from.
    pub inputs: Vec<PathBuf>,
    pub licenses: Files,
    /// The crates that follow the profile.
    pub checks: Vec<Checked>,
    /// The compiler's warnings, with the original files' paths.
    pub warnings: String,
    /// Whether it has mutable statics other than the runtime's.
    pub has_state: bool,
}

/// A guest that the compiler has refused.
pub struct Refused {
    pub error: anyhow::Error,
    /// The errors in the first source.
    pub compile_errors: Vec<CompileError>,
}

/// An error of the compiler's, at an offset of the original source.
pub struct CompileError {
    pub file: usize,
    pub at: usize,
    /// Whether it is in generated code, which then has `at` as its anchor.
    pub is_generated: bool,
    pub message: String,
}

impl EditedCrate {
    pub fn whole(krate: &'static Crate) -> EditedCrate {
        EditedCrate {
            krate,
            edits: Edits::default(),
            more: Vec::new(),
            externs: None,
            type_crates: BTreeMap::new(),
            runs_script: true,
            uses_serde: false,
            flags: Vec::new(),
        }
    }

    /// Adds items to a module.
    pub fn append(&mut self, scope: Scope, items: TokenStream, anchor: usize) {
        // A file may end in a comment.
        let at_end = scope.end == self.krate.files[scope.file].text.len();
        let text = Some(format!("{}{items} ", if at_end { "\n" } else { " " }));
        self.edits.add(scope.file, Edit { range: scope.end..scope.end, text, anchor });
    }

    pub fn edited(&self) -> Vec<Edited> {
        (0..self.krate.files.len()).map(|file| self.edits.apply(self.krate, file)).collect()
    }
}

impl LinkedGuest {
    pub fn exports(&self) -> BTreeSet<&str> {
        let sections = wasmparser::Parser::new(0).parse_all(&self.wasm).flatten();
        let exports = sections.filter_map(|section| match section {
            wasmparser::Payload::ExportSection(exports) => Some(exports),
            _ => None,
        });
        exports.flatten().flatten().map(|it| it.name).collect()
    }
}

impl<'a> Guest<'a> {
    pub fn open(
        krate: &'static Crate,
        config: &'a Config,
        profile: &'a Profile,
    ) -> Result<Guest<'a>> {
        let (root, features) =
            (metadata::root(krate.package), krate.model.project.features(krate.package));
        let identity = digest::of_value(&(&krate.target.src_path, features))?;
        let toolchain = Toolchain::for_rust()?;
        let name = format!("{}-rust-{identity:.16}", krate.name());
        let build_folder = BuildFolder::open(&name, &Origin::Path(root.to_owned()))?;
        let build = build_of(krate, config)?;
        let stamp = (env!("WASMIFY_WRAPPER_REVISION"), toolchain.versions(), build);
        build_folder.renew(&digest::of_value(&stamp)?, |_| Ok(()))?;
        Ok(Guest { build_folder, toolchain, config, profile, krate })
    }

    pub fn link(&self, sources: &[EditedCrate]) -> Result<Result<LinkedGuest, Refused>> {
        let (guest, root) = (self.build_folder.guest(), metadata::root(self.krate.package));
        let mut inputs = Vec::new();
        self.write_support()?;
        for (index, source) in sources.iter().enumerate() {
            inputs.extend(self.write(source, index, sources.len() > 1 && index == 0)?);
        }
        let graph = self.resolve()?;
        let mut build = build_of(self.krate, self.config)?;
        build.env.insert(rustc_wrapper::RUST_GUEST.to_owned(), "1".to_owned());
        let own = self.krate.package;
        checks::configure(&guest, &graph, own, self.profile, &mut build)?;
        let log = guest.join("cargo.log");
        _ = fs::remove_file(&log);
        let linked =
            Compiler::new(&self.build_folder, &graph, &self.toolchain, root, &build)?.link();
        let linked = match linked {
            Ok(linked) => linked,
            Err(error) => {
                let Ok(log) = fs::read_to_string(log) else { return Err(error) };
                return Ok(Err(self.refusal(&error, &log, &sources[0])));
            }
        };
        let cache = cache::dir()?;
        let downloaded = graph.packages().filter(|it| it.source.is_some());
        let registries: Vec<_> = downloaded.map(metadata::root).collect();
        let read = linked.inputs.iter().filter_map(|path| path.canonicalize().ok());
        inputs.extend(read.filter(|path| {
            !path.starts_with(&cache) && !registries.iter().any(|it| path.starts_with(it))
        }));
        // A crate that is patched for its thread-locals is still the registry's.
        let original = |it: &cargo_metadata::Package| {
            let mut named = self.krate.model.project.named(&it.name).into_iter();
            named.find(|other| {
                other.version == it.version && other.source.is_some() && other.id != own.id
            })
        };
        let compiled = linked
            .crates
            .iter()
            .filter_map(|it| it.source.as_ref().map(|_| *it).or_else(|| original(it)));
        let compiled = compiled.map(Compiled::of);
        let mut licenses = Files::new();
        if !self.krate.model.project.is_member(self.krate.package) {
            licenses = licenses::collect(&compiled.collect::<Vec<_>>())?.files;
            licenses.extend(self.toolchain.licenses()?);
        }
        let checks = linked.crates.iter().filter_map(|it| checks::of(it, own, self.profile));
        let (checks, warnings) = (checks.collect(), self.with_own_paths(&linked.log));
        let has_state = state::has_statics(&linked.map);
        Ok(Ok(LinkedGuest { checks, wasm: linked.wasm, inputs, licenses, warnings, has_state }))
    }

    /// The module in the form that the back end runs. The last one is kept, since most edits of a
    /// crate leave its guest as it was.
    pub fn finish(&self, linked: &LinkedGuest, library: &Library) -> Result<Files> {
        let (folder, backend) =
            (self.build_folder.result("rust", self.config.backend), self.config.backend);
        let tool = std::env::current_exe()?.metadata()?.modified()?;
        let key = digest::of_value(&(digest::of_bytes(&linked.wasm), backend, tool))?;
        if fs::read_to_string(folder.join("key")).is_ok_and(|old| old == key) {
            let read = |path: PathBuf| {
                Ok((path.strip_prefix(&folder)?.display().to_string(), fs::read(&path)?))
            };
            return tree::files(&folder).filter(|path| !path.ends_with("key")).map(read).collect();
        }
        progress("Optimising the module");
        let keep = library.needed_exports();
        let module = rewrite::Parsed::new(&linked.wasm)?.finish(&keep, backend)?;
        module.warnings.iter().for_each(console::warn);
        let mut files = compiled::files(module.wasm, backend, &self.toolchain)?;
        files.remove("build.rs");
        _ = fs::remove_file(folder.join("key"));
        mirror::write_only(&folder, &files)?;
        fs::write(folder.join("key"), key)?;
        Ok(files)
    }

    fn write_support(&self) -> Result<()> {
        let shared = runtime::SOURCES
            .iter()
            .filter(|(name, _)| SHARED.iter().any(|it| name.starts_with(it)));
        let manifest = format!(
            "[package]\nname = \"wasmify-runtime\"\nversion = \"0.0.0\"\nedition = \"2024\"\n\n\
             [dependencies]\nbytemuck = \"1.20\"\nrustc-demangle = \"0.1\"\n\
             serde = {{ version = \"1.0.200\", optional = true }}\n{}",
            toolchain::GUEST_DEPENDENCIES
        );
        let files = SUPPORT
            .into_iter()
            .chain(shared.copied())
            .chain([("src/allocator.rs", toolchain::GUEST_ALLOCATOR), ("Cargo.toml", &*manifest)]);
        let files = files.map(|(name, text)| (name.into(), text.into())).collect();
        mirror::write_only(&self.build_folder.source().join("runtime"), &files)
    }

    /// Writes one crate. Returns the files that its build script may read.
    fn write(
        &self,
        source: &EditedCrate,
        index: usize,
        with_library: bool,
    ) -> Result<Vec<PathBuf>> {
        let (krate, root) = (source.krate, metadata::root(source.krate.package));
        let mut files: BTreeMap<PathBuf, Vec<u8>> =
            source.more.iter().map(|(path, text)| (path.clone(), text.clone().into())).collect();
        for (number, (file, mut edited)) in krate.files.iter().zip(source.edited()).enumerate() {
            if number == 0
                && !krate.root().imports.iter().any(|it| it.path == [super::model::names::RUNTIME])
            {
                edited.text += "\nextern crate wasmify_runtime;\n";
            }
            if number == 0 && !source.flags.is_empty() {
                // Cargo knows nothing of the flags, and compiles again if this changes.
                edited.text += &format!("\n// {:?}\n", source.flags);
                files.insert(rustc_wrapper::FLAGS.into(), source.flags.join("\n").into());
            }
            if !fs::read_to_string(root.join(&file.path)).is_ok_and(|text| text == edited.text) {
                ensure!(
                    file.is_inside(),
                    "{} is outside its package, where wasmify cannot follow it; move it inside",
                    file.path.display()
                );
                files.insert(file.path.clone(), edited.text.into());
            }
        }
        let script = metadata::build_script(krate.package).filter(|_| source.runs_script);
        let script = script.and_then(|it| it.strip_prefix(root).ok());
        let mut inputs = Vec::new();
        if let Some(script) = script {
            // Few build scripts tell cargo about their C files. A digest of those is added to the
            // script's text, so that cargo runs it again when they change.
            inputs.extend(tree::files(root).filter(|path| is_c_file(path)));
            let digests =
                inputs.iter().map(|path| digest::of_file(path)).collect::<Result<Vec<_>, _>>()?;
            let text = format!(
                "{}\n// {}\n",
                fs::read_to_string(root.join(script))?,
                digest::of_value(&digests)?
            );
            files.insert(script.to_owned(), text.into());
        }
        let manifest = manifest::of_guest(source, script, index > 0, with_library)?;
        files.insert("Cargo.toml".into(), manifest.to_string().into());
        mirror::write(Some(root), &self.build_folder.source().join(index.to_string()), &files)?;
        Ok(inputs)
    }

    fn resolve(&self) -> Result<Graph> {
        let (guest, project) = (self.build_folder.guest(), self.krate.model.project);
        let (name, features) =
            (self.krate.package.name.to_string(), project.features(self.krate.package));
        let mut manifest = resolve::guest_manifest(
            toml::toml! { source = { package = name, path = "../source/0", default-features = false, features = features } },
        );
        let mut patches = manifest::patches(project)?;
        thread_locals::share(project, self.config, &self.build_folder.source(), &mut patches)?;
        manifest.insert("patch".into(), patches.into());
        cache::put(&guest.join("Cargo.toml"), manifest.to_string())?;
        cache::put(&guest.join("src/lib.rs"), b"extern crate source;\n")?;
        // The guest gets the versions that the host has.
        let seed = fs::read(project.resolved_in.join("Cargo.lock")).unwrap_or_default();
        if cache::put(&guest.join("seed.lock"), &seed)? {
            fs::write(guest.join("Cargo.lock"), seed)?;
        }
        let run = resolve::guest_metadata(&guest, &self.toolchain, false)?;
        if !run.succeeded {
            bail!(
                "cargo cannot resolve the sandbox of `{}`\n{}",
                self.krate.name(),
                cargo::errors(&run.log)
            );
        }
        Graph::parse(&run.stdout).context("cannot use the guest's crates")
    }

    /// The compiler's messages, with the paths of the original in the place of its mirror's.
    fn with_own_paths(&self, text: &str) -> String {
        let (name, version) = (&self.krate.package.name, &self.krate.package.version);
        let text = text.replace(&format!("{name}-library-{version}/"), "");
        let text = text.replace(&format!("{name}-{version}/"), "");
        let mut pieces = text.split(".rs#");
        let first = pieces.next().unwrap_or_default().to_owned();
        pieces.fold(first, |text, piece| {
            text + ".rs" + piece.trim_start_matches(|it: char| it.is_ascii_digit())
        })
    }

    fn refusal(&self, error: &anyhow::Error, log: &str, source: &EditedCrate) -> Refused {
        let own = |text: &str| self.with_own_paths(text);
        let (edited, log) = (source.edited(), own(log));
        let locate = |report: &str| {
            let (message, rest) = report.split_once("-->")?;
            let mut parts = rest.lines().next()?.trim().rsplitn(3, ':');
            let (column, line): (usize, usize) =
                (parts.next()?.parse().ok()?, parts.next()?.parse().ok()?);
            let path = Path::new(parts.next()?);
            let file = source.krate.files.iter().position(|it| it.path == path)?;
            let mut lines = edited[file].text.split_inclusive('\n');
            let start: usize = lines.by_ref().take(line - 1).map(str::len).sum();
            let (at, is_generated) =
                edited[file].origin(start + lines.next()?.char_indices().nth(column - 1)?.0);
            let message = message.lines().next()?.split_once(": ")?.1.to_owned();
            Some(CompileError { file, at, is_generated, message })
        };
        Refused {
            error: anyhow::anyhow!(own(&format!("{error:#}"))),
            compile_errors: log.split("\nerror").skip(1).filter_map(locate).collect(),
        }
    }
}

/// How a crate's guest is built. A dependency that wraps one library with a recipe also gets the
/// compiler's flags and defines from that, since the user has no say in its C.
fn build_of(krate: &Crate, config: &Config) -> Result<Build> {
    let (project, own) = (krate.model.project, config.recipe(&krate.package.name)?.build);
    let below = project.packages().filter(|it| {
        it.id != krate.package.id
            && metadata::build_script(it).is_some()
            && project.reaches(krate.package, it)
    });
    let builds = below.map(|it| Ok(config.recipe(&it.name)?.build)).collect::<Result<Vec<_>>>()?;
    let mut builds = builds.into_iter().filter(|it| !it.flags.is_empty() || !it.defines.is_empty());
    Ok(match (builds.next(), builds.next()) {
        (Some(Build { flags, defines, .. }), None) if !project.is_member(krate.package) => {
            Build { flags, defines, ..Build::default() }.overlay(own)
        }
        _ => own,
    })
}

/// An expression for the code in `files`, which are in `folder` or else in the crate's own.
pub fn code(files: &Files, backend: Backend, folder: Option<&str>) -> Result<TokenStream> {
    let folder = folder.map(|folder| quote!(in #folder));
    let interface = proc_macro2::Literal::u32_unsuffixed(INTERFACE);
    Ok(match backend {
        Backend::Cranelift => quote!(::wasmify_runtime::__code!(#interface cranelift #folder)),
        Backend::Native => {
            let name =
                archive(files).and_then(|path| path.file_stem()?.to_str()?.strip_prefix("lib"));
            let name = name.context("the native back end has made no library")?;
            quote!({
                ::wasmify_runtime::__sandboxes!(link #name);
                ::wasmify_runtime::__code!(#interface native #name #folder)
            })
        }
    })
}

/// The static library among `files`, whose folder the linker has to search.
pub fn archive(files: &Files) -> Option<&Path> {
    files.keys().map(Path::new).find(|path| path.extension().is_some_and(|it| it == "a"))
}

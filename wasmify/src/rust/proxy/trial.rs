//! Has the compiler try both halves of a split, until it accepts them.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, bail, ensure};
use cargo_metadata::Message;
use cargo_metadata::diagnostic::{DiagnosticLevel, DiagnosticSpan};
use syn::Item;

use super::package;
use super::render::Halves;
use super::split::{Placement, Split};
use crate::backend::Backend;
use crate::cache;
use crate::cargo::dependency::table;
use crate::cargo::{self, metadata};
use crate::config::Options;
use crate::console::progress;
use crate::files::mirror;
use crate::output::runtime;
use crate::rust::guest::{CompileError, EditedCrate, Guest, LinkedGuest, manifest};
use crate::rust::model::range_of;
use crate::rust::stubs::library::export_name;

const MAX_ROUNDS: usize = 60;

pub fn compile_halves(
    split: &mut Split,
    options: &Options,
    guest: &Guest,
) -> Result<(Halves, LinkedGuest)> {
    let checker = CheckFolder::open()?;
    for _ in 0..MAX_ROUNDS {
        split.decide();
        let halves = split.render(options);
        ensure!(
            !(options.transient && halves.has_handles),
            "its types live in the sandbox between calls, which `transient` rules out; remove that, or list single functions under [functions]"
        );
        let mut errors = checker.check(&halves.host)?;
        if errors.is_empty() {
            ensure!(
                split.forwarded().any(|(index, ..)| halves.reached.contains(&index)),
                "none of its functions can cross, as with a crate of generic types or of macros; put `#[sandbox]` on the code that uses it"
            );
            progress("Compiling it for WebAssembly");
            match guest.link(std::slice::from_ref(&halves.guest))? {
                Ok(linked) => match missing(&halves, &linked) {
                    none if none.is_empty() => return Ok((halves, linked)),
                    some => errors = some,
                },
                Err(refused) => {
                    errors = refused.compile_errors;
                    if errors.is_empty() || errors.iter().any(|it| !it.is_generated) {
                        return Err(refused.error);
                    }
                }
            }
        }
        if !split.learn(&halves, &errors) {
            let CompileError { file, message, .. } = &errors[0];
            bail!(
                "its proxy does not compile, in {}: {message}",
                split.krate.files[*file].path.display()
            );
        }
    }
    bail!(
        "no proxy of it compiles after {MAX_ROUNDS} attempts; put `#[sandbox]` on the code that uses it"
    )
}

/// An error for each function whose `cfg` holds on the host and not in the guest.
fn missing(halves: &Halves, linked: &LinkedGuest) -> Vec<CompileError> {
    let present = linked.exports();
    let absent = halves.exports.iter().filter(|it| !present.contains(&*export_name(it.0)));
    let message = || "it does not exist in WebAssembly".to_owned();
    absent
        .map(|&(_, file, at)| CompileError { file, at, is_generated: true, message: message() })
        .collect()
}

impl Split {
    /// Revises the split for each error, so that the code at fault gets its next placement. Returns
    /// whether anything has changed.
    fn learn(&mut self, halves: &Halves, errors: &[CompileError]) -> bool {
        let candidate_at = |split: &Split, CompileError { file, at, .. }: &CompileError| {
            split
                .candidates
                .iter()
                .position(|it| it.unit.0.file() == *file && it.range.contains(at))
        };
        let size =
            |split: &Split| (split.uncopyable.len() + split.forced.len(), split.removed.len());
        let before = size(self);
        // An error in a type or an import causes errors in the functions that use it, so those are
        // judged in the next round.
        for error in errors {
            if candidate_at(self, error).is_none() {
                self.learn_of_item(halves, error);
            }
        }
        if size(self) != before {
            self.class_types();
            return true;
        }
        let mut has_changed = false;
        for error in errors {
            if let Some(index) = candidate_at(self, error)
                && self.placements[index] != Placement::Drop
            {
                self.failed.entry((index, self.placements[index])).or_insert(error.message.clone());
                has_changed = true;
            }
        }
        has_changed
    }

    fn learn_of_item(&mut self, halves: &Halves, error: &CompileError) {
        let CompileError { file, at, is_generated, message } = error;
        let past_root = at.checked_sub(self.krate.files[0].text.len()).filter(|_| *file == 0);
        if let Some(def) = past_root.and_then(|index| halves.foreign.get(index)) {
            self.uncopyable.entry(*def).or_insert(message.clone());
            return;
        }
        let around = self.krate.defs().filter(|def| def.file() == *file && def.range.contains(at));
        let Some(def) = around.filter(|def| !matches!(def.item, Item::Mod(_))).last() else {
            return;
        };
        let mut members = def.impl_items().map(|(_, it)| range_of(it));
        let anchor = match def.item {
            Item::Use(_) => *at,
            _ if self.handles.contains(&def) && *is_generated => *at,
            Item::Struct(_) | Item::Enum(_) | Item::Macro(_) if *is_generated => {
                self.uncopyable.entry(def).or_insert(message.clone());
                return;
            }
            _ if def.is_type() && def.is_pub() => {
                self.forced.insert(def);
                return;
            }
            _ => members.find(|it| it.contains(at)).map_or(def.range.start, |it| it.start),
        };
        self.removed.entry((*file, anchor)).or_insert(message.clone());
    }
}

/// A folder of the cache in which host halves are checked, with one build of the runtime for all.
struct CheckFolder {
    folder: PathBuf,
    _lock: fs::File,
}

impl CheckFolder {
    fn open() -> Result<CheckFolder> {
        let folder = cache::dir()?.join("proxy-check");
        let lock = cache::lock(&folder.join("lock"), || {})?;
        runtime::write(&folder.join(runtime::FOLDER))?;
        _ = fs::remove_file(folder.join("Cargo.lock"));
        Ok(CheckFolder { folder, _lock: lock })
    }

    fn check(&self, host: &EditedCrate) -> Result<Vec<CompileError>> {
        let (krate, root) = (host.krate, self.folder.join("proxy"));
        let (project, edited) = (krate.model.project, host.edited());
        let dependencies = format!(
            "[dependencies]\nwasmify-runtime = {{ path = \"../{}\", features = [\"{}\"] }}",
            runtime::FOLDER,
            Backend::Native
        );
        let texts = edited.iter().map(|it| it.text.clone().into_bytes());
        let mut files =
            BTreeMap::from_iter(krate.files.iter().map(|it| it.path.clone()).zip(texts));
        let mut own = package::manifest(host, &dependencies, None)?;
        table(&mut own, "package").insert("build".into(), false.into());
        files.insert("Cargo.toml".into(), own.to_string().into());
        ensure!(
            krate.files.iter().all(|file| file.is_inside()),
            "it has modules outside its own folder"
        );
        mirror::write(Some(metadata::root(krate.package)), &root, &files)?;
        let patches = manifest::patches(project)?;
        let workspace =
            toml::toml! { patch = patches [workspace] members = ["proxy"] resolver = "3" };
        cache::put(&self.folder.join("Cargo.toml"), workspace.to_string())?;
        let lock = self.folder.join("Cargo.lock");
        if !lock.exists() {
            fs::write(lock, fs::read(project.resolved_in.join("Cargo.lock")).unwrap_or_default())?;
        }

        let mut command = Command::new("cargo");
        command.current_dir(&root).args([
            "check",
            "--message-format=json",
            "--no-default-features",
        ]);
        command.arg("--features").arg(project.features(krate.package).join(","));
        command.env("CARGO_TARGET_DIR", self.folder.join("target"));
        command.envs([
            ("RUSTFLAGS", ""),
            ("CARGO_ENCODED_RUSTFLAGS", ""),
            ("CARGO_INCREMENTAL", "0"),
            ("CARGO_PROFILE_DEV_DEBUG", "false"),
        ]);
        let run = cargo::run(&mut command, |_| true)?;
        let locate = |span: &DiagnosticSpan, message: &str| {
            let calls =
                std::iter::successors(Some(span), |it| it.expansion.as_ref().map(|it| &it.span));
            let span = calls.last()?;
            let file = krate
                .files
                .iter()
                .position(|it| Path::new("proxy").join(&it.path) == Path::new(&span.file_name))?;
            let (at, is_generated) = edited[file].origin(span.byte_start as usize);
            Some(CompileError { file, at, is_generated, message: message.to_owned() })
        };
        let (mut compile_errors, mut rendered) = (Vec::new(), String::new());
        for message in Message::parse_stream(run.stdout.as_bytes()).flatten() {
            let Message::CompilerMessage(message) = message else { continue };
            let error = message.message;
            if error.level == DiagnosticLevel::Error {
                let primary = error.spans.iter().filter(|it| it.is_primary);
                compile_errors.extend(primary.filter_map(|it| locate(it, &error.message)));
                rendered += &error.rendered.unwrap_or_default();
            }
        }
        fs::write(self.folder.join("errors.log"), &rendered)?;
        ensure!(
            run.succeeded || !compile_errors.is_empty(),
            "its proxy does not compile\n{rendered}{}",
            cargo::errors(&run.log)
        );
        Ok(compile_errors)
    }
}

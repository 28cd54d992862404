//! Has the compiler try both halves of a split, until it accepts them.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use cargo_metadata::Message;
use cargo_metadata::diagnostic::{DiagnosticLevel, DiagnosticSpan};
use syn::Item;

use super::package;
use super::render::Halves;
use super::split::{Split, Way};
use crate::cli::Backend;
use crate::console::progress;
use crate::output::runtime;
use crate::project::dependency::table;
use crate::rust::guest::{Guest, Linked, Place, Source, manifest};
use crate::rust::model::range_of;
use crate::rust::options::Options;
use crate::workspace::{cargo, graph};
use crate::{cache, mirror};

const MAX_ROUNDS: usize = 60;

pub fn settle(split: &mut Split, options: &Options, guest: &Guest) -> Result<(Halves, Linked)> {
    let bench = Bench::open()?;
    for _ in 0..MAX_ROUNDS {
        split.decide();
        let halves = split.render(options);
        ensure!(
            !(options.transient && halves.has_handles),
            "its types live in the sandbox between calls, which `transient` rules out; remove that, or list single functions under [functions]"
        );
        let mut errors = bench.check(&halves.host)?;
        if errors.is_empty() {
            ensure!(
                split.forwarded().any(|(index, ..)| halves.reached.contains(&index)),
                "none of its functions can cross, as with a crate of generic types or of macros; put `#[sandbox]` on the code that uses it"
            );
            progress("Compiling it for WebAssembly");
            match guest.link(std::slice::from_ref(&halves.guest))? {
                Ok(linked) => return Ok((halves, linked)),
                Err(refused)
                    if refused.places.is_empty() || refused.places.iter().any(|it| !it.is_new) =>
                {
                    return Err(refused.error);
                }
                Err(refused) => errors = refused.places,
            }
        }
        if !split.learn(&halves, &errors) {
            let Place { file, message, .. } = &errors[0];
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

impl Split {
    /// Takes the next way with whatever has an error. Returns whether there was one.
    fn learn(&mut self, halves: &Halves, errors: &[Place]) -> bool {
        let entry_at = |split: &Split, place: &Place| {
            split
                .entries
                .iter()
                .position(|it| it.unit.0.file() == place.file && it.range.contains(&place.at))
        };
        let size =
            |split: &Split| (split.uncopyable.len() + split.forced.len(), split.removed.len());
        let before = size(self);
        // An error in a type or an import spoils the functions that use it, so those wait a round.
        for place in
            errors.iter().filter(|place| entry_at(self, place).is_none()).collect::<Vec<_>>()
        {
            self.learn_of_item(halves, place);
        }
        if size(self) != before {
            self.class_types();
            return true;
        }
        let blamed: Vec<_> = errors
            .iter()
            .filter_map(|place| Some((entry_at(self, place)?, place.message.clone())))
            .collect();
        let blamed: Vec<_> =
            blamed.into_iter().filter(|(index, _)| self.ways[*index] != Way::Drop).collect();
        for (index, message) in &blamed {
            self.failed.entry((*index, self.ways[*index])).or_insert(message.clone());
        }
        !blamed.is_empty()
    }

    fn learn_of_item(&mut self, halves: &Halves, Place { file, at, is_new, message }: &Place) {
        let past_root = at.checked_sub(self.krate.files[0].text.len()).filter(|_| *file == 0);
        if let Some(def) = past_root.and_then(|index| halves.foreign.get(index)) {
            self.uncopyable.insert(*def);
            return;
        }
        let around = self.krate.defs().filter(|def| def.file() == *file && def.range.contains(at));
        let Some(def) = around.filter(|def| !matches!(def.item, Item::Mod(_))).last() else {
            return;
        };
        let members = def.as_impl().into_iter().flat_map(|block| &block.items).map(range_of);
        let anchor = match def.item {
            Item::Use(_) => *at,
            _ if self.handles.contains(&def) && *is_new => *at,
            Item::Struct(_) | Item::Enum(_) | Item::Macro(_) if *is_new => {
                self.uncopyable.insert(def);
                return;
            }
            _ if def.is_type() && def.is_pub() => {
                self.forced.insert(def);
                return;
            }
            _ => members
                .into_iter()
                .find(|range| range.contains(at))
                .map_or(def.range.start, |it| it.start),
        };
        self.removed.entry((*file, anchor)).or_insert(message.clone());
    }
}

/// A folder of the cache in which host halves are checked, with one build of the runtime for all.
struct Bench {
    folder: PathBuf,
    _lock: fs::File,
}

impl Bench {
    fn open() -> Result<Bench> {
        let folder = cache::dir()?.join("proxy-check");
        fs::create_dir_all(&folder)?;
        let lock = fs::File::create(folder.join("lock"))?;
        lock.lock().context("cannot lock the cache")?;
        runtime::write(&folder.join(runtime::FOLDER))?;
        _ = fs::remove_file(folder.join("Cargo.lock"));
        Ok(Bench { folder, _lock: lock })
    }

    fn check(&self, host: &Source) -> Result<Vec<Place>> {
        let (krate, root) = (host.krate, self.folder.join("proxy"));
        let (project, edited) = (krate.world.project, host.edited());
        let dependencies = format!(
            "[dependencies]\nwasmify-runtime = {{ path = \"../{}\", features = [\"{}\"] }}",
            runtime::FOLDER,
            Backend::Native
        );
        let mut files: std::collections::BTreeMap<_, _> = krate
            .files
            .iter()
            .zip(&edited)
            .map(|(file, it)| (file.path.clone(), it.text.clone().into_bytes()))
            .collect();
        let mut own = package::manifest(host, &dependencies, None)?;
        table(&mut own, "package").insert("build".into(), false.into());
        files.insert("Cargo.toml".into(), own.to_string().into());
        ensure!(
            krate.files.iter().all(|file| file.is_inside()),
            "it has modules outside its own folder"
        );
        mirror::write(Some(graph::root(krate.package)), &root, &files)?;
        let patches = manifest::patches(project)?;
        let workspace =
            toml::toml! { patch = patches [workspace] members = ["proxy"] resolver = "3" };
        cache::put(&self.folder.join("Cargo.toml"), workspace.to_string())?;
        if !self.folder.join("Cargo.lock").exists() {
            fs::write(
                self.folder.join("Cargo.lock"),
                fs::read(project.resolved_in.join("Cargo.lock")).unwrap_or_default(),
            )?;
        }

        let mut command = Command::new("cargo");
        command.current_dir(&root).args([
            "check",
            "--message-format=json",
            "--no-default-features",
            "--features",
        ]);
        command
            .arg(project.features(krate.package).join(","))
            .env("CARGO_TARGET_DIR", self.folder.join("target"));
        command.envs([
            ("RUSTFLAGS", ""),
            ("CARGO_ENCODED_RUSTFLAGS", ""),
            ("CARGO_INCREMENTAL", "0"),
            ("CARGO_PROFILE_DEV_DEBUG", "false"),
        ]);
        let run = cargo::run(&mut command, |_| true)?;
        let place = |span: &DiagnosticSpan, message: &str| {
            let calls =
                std::iter::successors(Some(span), |it| it.expansion.as_ref().map(|it| &it.span));
            let span = calls.last()?;
            let file = krate
                .files
                .iter()
                .position(|it| Path::new("proxy").join(&it.path) == Path::new(&span.file_name))?;
            let (at, is_new) = edited[file].origin(span.byte_start as usize);
            Some(Place { file, at, is_new, message: message.to_owned() })
        };
        let (mut places, mut unplaced) = (Vec::new(), String::new());
        for message in Message::parse_stream(run.stdout.as_bytes()).flatten() {
            let Message::CompilerMessage(message) = message else { continue };
            let error = message.message;
            if error.level == DiagnosticLevel::Error {
                places.extend(
                    error
                        .spans
                        .iter()
                        .filter(|it| it.is_primary)
                        .filter_map(|it| place(it, &error.message)),
                );
                unplaced += &error.rendered.unwrap_or_default();
            }
        }
        fs::write(self.folder.join("errors.log"), &unplaced)?;
        ensure!(
            run.succeeded || !places.is_empty(),
            "its proxy does not compile\n{unplaced}{}",
            cargo::errors(&run.log)
        );
        Ok(places)
    }
}

//! The files of a proxy.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use cargo_metadata::{DependencyKind, Package};
use quote::quote;
use toml::Table;

use super::render::{Halves, silence};
use super::split::{Placement, Split};
use super::{macros, objects, trial};
use crate::cargo::dependency::{set_optional, table};
use crate::cargo::metadata;
use crate::config::{self, Config, RustEntry};
use crate::console::progress;
use crate::files::Files;
use crate::files::paths::relative;
use crate::output::{self, Output};
use crate::project::PATCHED;
use crate::rust::crossing::{foreign, survey};
use crate::rust::edit::with_first_statement;
use crate::rust::entries::sites_of;
use crate::rust::guest::{self, EditedCrate, Guest, manifest};
use crate::rust::marked::{Plan, members, sites};
use crate::rust::model::{Crate, Model};
use crate::rust::profile::{Checked, Profile};
use crate::rust::stubs::handle;
use crate::source::tree;

/// The folders of a package that its library does not need.
const NOT_COPIED: [&str; 3] = ["tests", "benches", "examples"];

/// How deep the calls of macros are followed.
const MAX_EXPANSIONS: usize = 8;

pub struct BuiltProxy {
    pub files: Files,
    /// A line about what is sandboxed.
    pub summary: String,
    pub checks: Vec<Checked>,
}

pub fn make(
    model: &'static Model,
    package: &'static Package,
    entries: &[&RustEntry],
    config: &Config,
) -> Result<BuiltProxy> {
    progress(format_args!("Making a proxy of {} {}", package.name, package.version));
    ensure!(
        !package.targets.iter().any(|it| it.is_proc_macro()),
        "it is a macro, which runs in the compiler and not in the program"
    );
    let krate = model.library(package)?;
    let profile = Profile::release(model.project)?;
    let mut made = match entries {
        [entry] if entry.table == config::Table::Crates => {
            whole(written_out(krate)?, entry, config, &profile)?
        }
        _ if entries.iter().any(|it| it.table == config::Table::Crates) => {
            bail!("wasmify.toml names both the crate and items of it; keep one or the other")
        }
        _ => partial(krate, entries, config, &profile)?,
    };
    made.files.extend(output::housekeeping());
    Ok(BuiltProxy {
        summary: format!("{} {}: {}", package.name, package.version, made.summary),
        ..made
    })
}

/// The crate with its macros' items written out, and with what returning trait objects needs.
fn written_out(mut krate: &'static Crate) -> Result<&'static Crate> {
    let mut texts = BTreeMap::new();
    for _ in 0..MAX_EXPANSIONS {
        let expanded = macros::expansions(krate);
        if expanded.is_empty() {
            break;
        }
        texts.extend(expanded);
        krate = krate.model.amended(krate, &texts)?;
    }
    texts.extend(objects::additions(krate));
    krate.model.amended(krate, &texts)
}

fn whole(
    krate: &'static Crate,
    entry: &RustEntry,
    config: &Config,
    profile: &Profile,
) -> Result<BuiltProxy> {
    let (guest, mut split) =
        (Guest::open(krate, config, profile)?, Split::new(krate, &entry.options));
    let (mut halves, linked) = trial::compile_halves(&mut split, &entry.options, &guest)?;
    let mut files = guest.finish(&linked, &halves.library)?;
    let definition =
        halves.library.definition(&guest::code(&files, config.backend, None)?, linked.has_state);
    halves.host.append(krate.root(), definition, 0);
    let (report, summary) = report(&split, &halves)?;
    files.extend(linked.licenses);
    files.insert("PROXY.md".to_owned(), report.into());
    add_crate(&halves.host, config, &mut files)?;
    Ok(BuiltProxy { files, summary, checks: linked.checks })
}

/// Makes a proxy in which only single items are sandboxed. The rest of the crate stays on the host
/// as it is, so the rules are those for a project's own marked items.
fn partial(
    krate: &'static Crate,
    entries: &[&RustEntry],
    config: &Config,
    profile: &Profile,
) -> Result<BuiltProxy> {
    if let Some(entry) = entries.iter().find(|entry| entry.sites(krate).is_empty()) {
        return Err(entry.not_found());
    }
    let mut sites = sites::missing(&sites_of(entries, krate), &[]);
    sites.extend(members::implied(krate, &sites));
    let plan = Plan::new(krate, sites);
    if let Some(problem) = plan.problem() {
        bail!(
            "{problem}\nListing the whole crate under [crates] may work where single items do not"
        );
    }
    let (guest, mut source) = (Guest::open(krate, config, profile)?, EditedCrate::whole(krate));
    plan.add_exports(&mut source);
    progress("Compiling it for WebAssembly");
    let linked = guest.link(&[source])?.map_err(|refused| refused.error)?;
    let mut files = guest.finish(&linked, &plan.library)?;
    let definition =
        plan.library.definition(&guest::code(&files, config.backend, None)?, linked.has_state);
    let mut host = EditedCrate::whole(krate);
    host.uses_serde = plan.library.uses_serde;
    silence(krate, &mut host.edits, quote!());
    for (file, edits) in (0..plan.sites.len()).flat_map(|site| plan.host_edits(site, &definition).0)
    {
        host.edits.0.entry(file).or_default().extend(edits);
    }
    host.append(krate.root(), quote! { extern crate wasmify_runtime; }, 0);
    files.extend(linked.licenses);
    add_crate(&host, config, &mut files)?;
    let names: Vec<_> = entries.iter().map(|entry| format!("`{}`", entry.key)).collect();
    let summary = format!("{} in a sandbox, and the rest on the host", names.join(", "));
    Ok(BuiltProxy { files, summary, checks: linked.checks })
}

/// Adds the host's source, its manifest and its build script.
fn add_crate(host: &EditedCrate, config: &Config, files: &mut Files) -> Result<()> {
    let (krate, package, is_whole) = (host.krate, host.krate.package, host.externs.is_some());
    let (root, project) = (metadata::root(package), krate.model.project);
    let features = project.features(package);
    let mut texts: Vec<_> = host.edited().into_iter().map(|it| it.text).collect();
    for feature in package.features.keys().filter(|it| !features.contains(it) && *it != "default") {
        let message = format!(
            "the proxy of `{}` was made without the feature `{feature}`; run `wasmify init`",
            package.name
        );
        texts[0] += &quote!(#[cfg(feature = #feature)] compile_error!(#message);).to_string();
    }
    for path in tree::files(root) {
        let (inner, name) =
            (path.strip_prefix(root)?, path.file_name().unwrap_or_default().to_string_lossy());
        let is_named = name.to_uppercase().starts_with("LICEN")
            || texts.iter().any(|text| text.contains(&format!("{name}\"")));
        let is_needed = !is_whole && !NOT_COPIED.iter().any(|it| inner.starts_with(it));
        if (is_named || is_needed) && !name.starts_with(['.']) && !name.starts_with("Cargo.") {
            files.entry(inner.display().to_string()).or_insert(fs::read(&path)?);
        }
    }
    for (file, text) in krate.files.iter().zip(texts) {
        ensure!(file.is_inside(), "it has modules outside its own folder");
        let text = syn::parse_file(&text)
            .ok()
            .filter(|_| is_whole)
            .map_or(text, |it| prettyplease::unparse(&it));
        files.insert(file.path.display().to_string(), text.into());
    }

    // The guest has these features, so the host has them whatever a build asks for.
    let mut directives: Vec<_> =
        features.iter().map(|it| format!("cargo:rustc-cfg=feature={it:?}")).collect();
    let archive = guest::archive(files).and_then(Path::parent).map(|it| it.display().to_string());
    let theirs = metadata::build_script(package).filter(|_| !is_whole);
    directives.extend(theirs.is_none().then(|| "cargo:rerun-if-changed=compiled".to_owned()));
    let link = archive.map(|folder| quote!(println!("cargo:rustc-link-search=native={}/{}", env!("CARGO_MANIFEST_DIR"), #folder);));
    let statements = quote!(#(println!("{}", #directives);)* #link);
    let (script, text) = match theirs {
        Some(it) => (
            it.strip_prefix(root)?.display().to_string(),
            with_first_statement(&fs::read_to_string(it)?, &statements.to_string()),
        ),
        None => (
            "build.rs".to_owned(),
            Some(prettyplease::unparse(&syn::parse_quote!(fn main() { #statements }))),
        ),
    };
    files.insert(script.clone(), text.context("its build script has no `fn main`")?.into());

    let folder = project.root.join(PATCHED).join(&*package.name);
    let mut own =
        manifest(host, &Output::new(&folder)?.dependencies(config.backend)?, Some(&folder))?;
    let about = table(&mut own, "package");
    about.insert("build".into(), script.into());
    set_optional(about, "license", package.license.clone());
    set_optional(about, "links", package.links.clone().filter(|_| !is_whole));
    files.insert(
        "Cargo.toml".to_owned(),
        format!("# Generated by wasmify. Run `wasmify init` to make it again.\n{own}").into(),
    );
    Ok(())
}

/// The manifest of the host's half. `runtime` has the tables that bring in the runtime. Paths are
/// relative to `folder`, if there is one.
pub fn manifest(host: &EditedCrate, runtime: &str, folder: Option<&Path>) -> Result<Table> {
    let (package, project) = (host.krate.package, host.krate.model.project);
    let mut own = manifest::skeleton(host.krate);
    own.extend(runtime.parse::<Table>()?);
    let features = table(table(&mut own, "dependencies"), "wasmify-runtime").get_mut("features");
    if let Some(features) = features.and_then(|it| it.as_array_mut()).filter(|_| host.uses_serde) {
        features.push("serde".into());
    }
    for declared in package.dependencies.iter().filter(|it| it.kind != DependencyKind::Development)
    {
        let name = manifest::extern_name(project, package, declared);
        let wanted = host.externs.as_ref().is_none_or(|externs| {
            declared.kind == DependencyKind::Normal
                && (externs.contains(&name) || host.type_crates.contains_key(&name))
        });
        let Some(mut line) = manifest::line(project, package, declared, false).filter(|_| wanted)
        else {
            continue;
        };
        let path = declared.path.as_ref().zip(folder).map(|(it, from)| relative(it.as_ref(), from));
        set_optional(&mut line, "path", path.map(|it| it.display().to_string()));
        manifest::add(&mut own, declared, line);
    }
    manifest::add_type_crates(&mut own, host);
    Ok(own)
}

/// The text of PROXY.md, and a summary of one line.
fn report(split: &Split, halves: &Halves) -> Result<(String, String)> {
    let package = split.krate.package;
    let mut lists: [BTreeSet<String>; 3] = Default::default();
    for index in halves.reached.iter().copied().filter(|index| split.candidates[*index].exposed) {
        let (candidate, placement) = (&split.candidates[index], split.placements[index]);
        let title = candidate.function.title();
        let refusal = split.crossings[index].as_ref().and_then(|it| it.as_ref().err());
        let line = match refusal.or(split.failed.get(&(index, Placement::Forward))) {
            Some(why) if placement != Placement::Forward => format!("`{title}`: {why}"),
            _ => format!("`{title}`"),
        };
        lists[(placement as usize).min(2)].insert(line);
    }
    let [inside, kept, mut missing] = lists;
    let summary = format!(
        "{} functions in a sandbox, {} on the host as safe code, {} missing",
        inside.len(),
        kept.len(),
        missing.len()
    );
    for ((file, at), why) in &split.removed {
        let file = &split.krate.files[*file];
        let line = file.line_of(file.text.floor_char_boundary(*at));
        missing.insert(format!("the item at {}:{line}: {why}", file.path.display()));
    }
    let handles = split.handles.iter().filter(|def| def.is_pub()).map(|def| {
        let lost = match &*handle::derived(*def).1 {
            [] => String::new(),
            lost => format!(", without its derives of {}", lost.join(", ")),
        };
        // The user may well expect a type with public fields to be copied.
        let why = survey::of_fields(&|def| split.class(def), *def)
            .err()
            .filter(|_| foreign::has_public_fields(*def));
        let why = split.uncopyable.get(def).cloned().or(why).map(|why| format!(": {why}"));
        format!("`{}`{lost}{}", def.name(), why.unwrap_or_default())
    });
    let externs =
        halves.host.externs.iter().flatten().filter_map(|name| split.krate.externs.get(name));
    let crates = externs.chain(halves.host.type_crates.values()).map(|it| format!("`{}`", it.name));
    let mut text = format!(
        "# The proxy of {} {}\n\nGenerated by wasmify: {summary}.\n",
        package.name, package.version
    );
    for (title, lines) in [
        ("Missing", missing),
        ("Dependencies that stay on the host, since the API has their types", crates.collect()),
        ("Types that live in the sandbox", handles.collect()),
        ("Functions on the host, compiled with `unsafe` forbidden", kept),
        ("Functions in the sandbox", inside),
    ] {
        if !lines.is_empty() {
            writeln!(text, "\n## {title}\n")?;
            lines.iter().try_for_each(|line| writeln!(text, "- {line}"))?;
        }
    }
    Ok((text, summary))
}

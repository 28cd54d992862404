//! What a package's build script has the tool do: build its guests, and write the plan in which
//! the macros find their stubs. `host-runtime/macros/src/plan.rs` reads that.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use proc_macro2::{TokenStream, TokenTree};
use quote::quote;

use crate::cli::ScriptArgs;
use crate::config::Config;
use crate::files::mirror;
use crate::output::{hook, record};
use crate::project::{self, Project};
use crate::rust::guest::{self, Guest};
use crate::rust::marked::Plan;
use crate::rust::marked::sites::{self, Site};
use crate::rust::model::{Cfg, Model, Unparsed};
use crate::rust::profile::Profile;
use crate::rust::{entries, proxy_record, setup};
use crate::{cache, console};

const FOLDERS: [&str; 4] = ["src", "tests", "examples", "benches"];

pub fn run(args: &ScriptArgs) -> Result<()> {
    console::start();
    let (root, here) = (project::root()?, std::env::current_dir()?);
    hook::ensure_current(&root)?;
    let config = Config::of_project(&root)?;
    let members = Project::members_only(&root)?;
    let package =
        members.at(&here).context("the build script's package is not in the workspace")?;
    let is_on = |name: &&String| args.features.contains(&name.to_uppercase().replace('-', "_"));
    let features: Vec<_> =
        package.features.keys().filter(is_on).map(|it| format!("{}/{it}", package.name)).collect();
    let mut options = vec!["--features".to_owned(), features.join(",")];
    if members.members().count() == 1 || !features.is_empty() {
        options.push("--no-default-features".to_owned());
    }
    options.push(format!("--target={}", args.target));
    let project = Project::load(&root, &options)?;
    let profile = Profile::of_build(&project, package, &args.out)?;
    let cfg = Cfg::of_target(Some(&args.target))?;
    let cfg = cfg.with("debug_assertions", profile.checks(package).debug_assertions);
    let model = Model::with_cfg(project, cfg);
    let package = model.project.at(&here).context("cargo has lost the package")?;

    let variables = profile.variables().map(|it| format!("cargo:rerun-if-env-changed={it}\n"));
    let mut script = Script {
        out: args.out.join("wasmify"),
        config: &config,
        profile: &profile,
        plan: String::new(),
        directives: variables.collect(),
        watched: profile.watched(&args.out.join("wasmify-configs"))?,
    };
    let own = FOLDERS.iter().chain(&["Cargo.toml"]).map(|it| here.join(it));
    // A guest must be built again for another runtime.
    let runtime = hook::runtime_folder(&root).join(record::FILE);
    script.watched.extend(own.chain([root.join("Cargo.lock"), runtime]).filter(|it| it.exists()));
    let originals = proxy_record::originals(&root)?;
    script.watched.extend(originals.iter().flat_map(|it| crate::source::tree::files(it)));
    match entries::crates_of(model, package) {
        Err(error) if error.is::<Unparsed>() => {
            script.line(&["failure", &format!("wasmify cannot read {error}")])
        }
        Err(error) => return Err(error),
        Ok(crates) => {
            if let Some(why) = setup::disagreement(model, &config, &crates)? {
                bail!("{why}; run `wasmify init`");
            }
            for krate in crates {
                script.watched.extend(krate.files.iter().map(|file| here.join(&file.path)));
                script.add(&Plan::new(krate, sites::find(krate)))?;
            }
        }
    }
    let plan = script.out.join("plan");
    cache::put(&plan, script.plan.as_bytes())?;
    for path in &script.watched {
        writeln!(script.directives, "cargo:rerun-if-changed={}", path.display())?;
    }
    writeln!(script.directives, "cargo:rustc-env=WASMIFY_PLAN={}", plan.display())?;
    console::result(&script.directives)
}

struct Script<'a> {
    out: PathBuf,
    config: &'a Config,
    profile: &'a Profile,
    plan: String,
    /// Instructions for cargo.
    directives: String,
    watched: BTreeSet<PathBuf>,
}

impl Script<'_> {
    fn add(&mut self, plan: &Plan) -> Result<()> {
        let krate = plan.krate;
        let folder = self.out.join(format!("{}-{}", krate.kind(), krate.name()));
        let mut always_active = plan.sites.iter().filter(|it| it.active.normal && it.active.test);
        let cannot_compile = always_active.any(|site| !site.problems.is_empty());
        let mut definition = quote!();
        if !plan.library.sandboxes.is_empty() && !cannot_compile {
            definition = self.build(plan, &folder).unwrap_or_else(|error| {
                // The cause may be outside the package. Watching a file that does not exist makes
                // cargo run the script again at the next build.
                self.watched.insert(self.out.join("failed"));
                // Cargo hides a message that ends like rustc's count of warnings.
                let message =
                    format!("cannot build the sandboxed code of `{}`: {error:#}\n", krate.name());
                quote!(::core::compile_error! { #message })
            });
        }
        for (index, site) in plan.sites.iter().enumerate() {
            let file = &krate.files[site.def().file()];
            let tokens = Tokens::of(site)?;
            let line = file.line_of(site.mark.as_ref().map_or(0, |mark| mark.start)).to_string();
            let path = file.path.display().to_string();
            self.line(&["item", &krate.name(), &path, &line, &tokens.spelling]);
            for problem in &site.problems {
                let at = if site.mark.as_ref().is_some_and(|mark| mark.start == problem.at) {
                    usize::MAX
                } else {
                    tokens.at(problem.at)
                };
                self.line(&["error", &at.to_string(), &problem.message]);
            }
            let edits = if site.problems.is_empty() {
                plan.host_edits(index, &definition).0
            } else {
                Default::default()
            };
            for edit in edits.into_values().flatten() {
                let Range { start, end } = edit.range;
                // The plan cannot address an item's attributes, since they are not counted as
                // tokens. So an item is removed by adding a `cfg` that never holds.
                let (end, text) =
                    edit.text.map_or((start, "#[cfg(any())]".to_owned()), |text| (end, text));
                let [start, end, anchor] =
                    [start, end, edit.anchor].map(|offset| tokens.at(offset).to_string());
                self.line(&["edit", &start, &end, &anchor, &text]);
            }
        }
        Ok(())
    }

    /// Builds a guest, and returns the item that defines its sandboxes.
    fn build(&mut self, plan: &Plan, folder: &Path) -> Result<TokenStream> {
        let guest = Guest::open(plan.krate, self.config, self.profile)?;
        let needed_traits = folder.with_added_extension("traits");
        let with_traits = needed_traits.exists();
        let (sources, other) = (plan.slices(with_traits), plan.slices(!with_traits));
        let linked = match guest.link(&sources)? {
            Ok(linked) => linked,
            Err(first) if other[0].externs == sources[0].externs => {
                return Err(plan.explain(first.error));
            }
            Err(first) => match guest.link(&other)? {
                Ok(linked) if with_traits => {
                    std::fs::remove_file(needed_traits).map(|()| linked)?
                }
                Ok(linked) => cache::put(&needed_traits, b"").map(|_| linked)?,
                Err(second) if second.compile_errors.is_empty() => {
                    return Err(plan.explain(first.error));
                }
                Err(_) if with_traits && !first.compile_errors.is_empty() => {
                    return Err(plan.explain(first.error));
                }
                Err(second) => return Err(plan.explain(second.error)),
            },
        };
        self.watched.extend(linked.inputs.iter().cloned());
        plan.check_absences(&linked.warnings)?;
        let files = guest.finish(&linked, &plan.library)?;
        mirror::write_only(folder, &files)?;
        if let Some(parent) = guest::archive(&files).and_then(Path::parent) {
            let search = folder.join(parent);
            writeln!(self.directives, "cargo:rustc-link-search=native={}", search.display())?;
        }
        let folder = folder.to_str().context("cargo's target folder is not UTF-8")?;
        Ok(plan
            .library
            .definition(&guest::code(&files, self.config.backend, Some(folder))?, linked.has_state))
    }

    fn line(&mut self, fields: &[&str]) {
        let escape = |it: &&str| {
            it.replace('%', "%p").replace('\n', "%n").replace('\r', "%r").replace('\t', "%t")
        };
        self.plan += &(fields.iter().map(escape).collect::<Vec<_>>().join("\t") + "\n");
    }
}

/// A macro's input as `host-runtime/macros/src/splice.rs` counts and spells it.
#[derive(Default)]
struct Tokens {
    starts: Vec<usize>,
    spelling: String,
}

impl Tokens {
    fn of(site: &Site) -> Result<Tokens> {
        let text = &site.def().0.files[site.def().file()].text[site.range.clone()];
        let mut tokens = Tokens::default();
        tokens.add(text.parse().ok().context("cannot read an item again")?, site.range.start);
        Ok(tokens)
    }

    fn add(&mut self, stream: TokenStream, base: usize) {
        let mut stream = stream.into_iter().peekable();
        let is =
            |token: &TokenTree, mark| matches!(token, TokenTree::Punct(it) if it.as_char() == mark);
        while let Some(token) = stream.next() {
            if is(&token, '#') {
                stream.next_if(|token| is(token, '!'));
                stream.next_if(|token| matches!(token, TokenTree::Group(_)));
                continue;
            }
            self.starts.push(base + token.span().byte_range().start);
            if let TokenTree::Group(group) = &token {
                self.spelling.push('|');
                self.add(group.stream(), base);
                self.starts.push(base + group.span_close().byte_range().start);
                self.spelling.push('|');
            } else {
                self.spelling += &token.to_string().replace('\r', "");
            }
        }
    }

    /// The number of the first token at or after an offset.
    fn at(&self, offset: usize) -> usize {
        self.starts.partition_point(|start| *start < offset)
    }
}

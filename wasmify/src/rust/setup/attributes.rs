//! Puts the attribute on the project's own items, and takes it off again.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::PathBuf;

use anyhow::{Result, bail};
use quote::ToTokens;

use crate::console::progress;
use crate::project::Project;
use crate::project::transaction::Transaction;
use crate::rust::entries::{self, Entry};
use crate::rust::marked::sites::{self, Site};
use crate::rust::marked::{Plan, members};
use crate::rust::model::{Crate, World, range_of};
use crate::workspace::graph;

/// Replacements in files, with each file's text. Targets may share a file.
#[derive(Default)]
struct Changes(BTreeMap<PathBuf, (&'static str, Replacements)>);

/// The end and the new text of each, by its start.
type Replacements = BTreeMap<usize, (usize, String)>;

impl Changes {
    fn add(&mut self, site: &Site, range: Range<usize>, text: String) {
        let (krate, file) = (site.def().0, &site.def().0.files[site.def().file()]);
        let path = graph::root(krate.package).join(&file.path);
        self.0
            .entry(path)
            .or_insert((&file.text, BTreeMap::new()))
            .1
            .insert(range.start, (range.end, text));
    }

    /// Returns the project as it is afterwards.
    fn write(self, world: &'static World, transaction: &mut Transaction) -> Result<&'static World> {
        if self.0.is_empty() {
            return Ok(world);
        }
        for (path, (text, changes)) in self.0 {
            let mut text = text.to_owned();
            changes
                .into_iter()
                .rev()
                .for_each(|(start, (end, new))| text.replace_range(start..end, &new));
            transaction.write(&path, &text)?;
        }
        World::new(Project::load(&world.project.root, &[])?, None)
    }
}

fn own_crates(world: &'static World) -> Result<Vec<&'static Crate>> {
    let crates =
        entries::own_packages(world.project).into_iter().map(|it| entries::crates_of(world, it));
    Ok(crates.collect::<Result<Vec<_>>>()?.concat())
}

/// Those of the `wanted` marks that neither the item nor something around it has.
pub fn missing(wanted: &[Site], marked: &[Site]) -> Vec<Site> {
    let mut found: Vec<Site> = Vec::new();
    for site in wanted {
        if !marked.iter().chain(&found).any(|it| it.is(site.unit) || it.covers(site.def())) {
            found.push(site.clone());
        }
    }
    found
}

pub fn insert(
    world: &'static World,
    entries: &[&Entry],
    transaction: &mut Transaction,
) -> Result<&'static World> {
    let (crates, mut changes) = (own_crates(world)?, Changes::default());
    if let Some(entry) =
        entries.iter().find(|entry| crates.iter().all(|krate| entry.sites(krate).is_empty()))
    {
        return Err(entry.not_found());
    }
    for krate in crates {
        let marked = sites::find(krate);
        let mut new = missing(
            &entries.iter().flat_map(|entry| entry.sites(krate)).collect::<Vec<_>>(),
            &marked,
        );
        let stated = new.len();
        new.extend(members::implied(krate, &[&marked[..], &new].concat()));
        let written = new.iter().map(|site| Site { mark: Some(0..0), ..site.clone() });
        let plan = Plan::new(krate, written.chain(marked).collect());
        if let Some(site) = plan.sites[..stated].iter().find(|site| !site.problems.is_empty()) {
            bail!("{}: {}", site.def().place(site.problems[0].at), site.problems[0].message);
        }
        for site in new {
            // It goes under the documentation, and above any derive.
            let (text, attrs) = (&krate.files[site.def().file()].text, sites::attrs_of(site.unit));
            let docs = attrs
                .iter()
                .take_while(|it| it.path().is_ident("doc") && it.style == syn::AttrStyle::Outer);
            let after =
                docs.last().map_or(site.range.start, |doc| range_of(&doc.to_token_stream()).end);
            let at = text.len() - text[after..].trim_start().len();
            let indent = text[..at].rsplit('\n').next().unwrap_or_default();
            let end = if text.contains("\r\n") { "\r\n" } else { "\n" };
            let gap =
                if indent.trim().is_empty() { format!("{end}{indent}") } else { " ".to_owned() };
            progress(format_args!("Marking {}", site.def().place(at)));
            changes.add(&site, at..at, site.options.attribute() + &gap);
        }
    }
    changes.write(world, transaction)
}

/// Takes off what these entries have put on.
pub fn remove(
    world: &'static World,
    entries: &[&Entry],
    transaction: &mut Transaction,
) -> Result<&'static World> {
    let mut changes = Changes::default();
    for krate in if entries.is_empty() { Vec::new() } else { own_crates(world)? } {
        let mut stated: Vec<_> = entries.iter().flat_map(|entry| entry.sites(krate)).collect();
        stated.extend(members::implied(krate, &stated));
        for site in sites::find(krate) {
            let ours = stated
                .iter()
                .any(|it| site.is(it.unit) && it.options.attribute() == site.options.attribute());
            let Some(mark) = site.mark.clone().filter(|_| ours) else { continue };
            let text = &krate.files[site.def().file()].text;
            progress(format_args!("Unmarking {}", site.def().place(mark.start)));
            changes.add(
                &site,
                mark.start..text.len() - text[mark.end..].trim_start().len(),
                String::new(),
            );
        }
    }
    changes.write(world, transaction)
}

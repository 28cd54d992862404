//! Puts the attribute on the project's own items, and takes it off again.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::PathBuf;

use anyhow::{Result, bail};
use quote::ToTokens;

use crate::cargo::metadata;
use crate::config::RustEntry;
use crate::console::progress;
use crate::files::transaction::Transaction;
use crate::project::Project;
use crate::rust::entries;
use crate::rust::marked::sites::{self, Site};
use crate::rust::marked::{Plan, members};
use crate::rust::model::{Crate, Model, range_of};

/// Replacements in files, with each file's text. Targets may share a file.
#[derive(Default)]
struct FileEdits(BTreeMap<PathBuf, (&'static str, Replacements)>);

/// The end and the new text of each, by its start.
type Replacements = BTreeMap<usize, (usize, String)>;

impl FileEdits {
    fn add(&mut self, site: &Site, range: Range<usize>, text: String) {
        let (krate, file) = (site.def().0, &site.def().0.files[site.def().file()]);
        let path = metadata::root(krate.package).join(&file.path);
        let (_, changes) = self.0.entry(path).or_insert((&file.text, BTreeMap::new()));
        changes.insert(range.start, (range.end, text));
    }

    /// Writes the edited files, and returns the model of the project as it then is.
    fn write(self, model: &'static Model, transaction: &mut Transaction) -> Result<&'static Model> {
        if self.0.is_empty() {
            return Ok(model);
        }
        for (path, (text, changes)) in self.0 {
            let mut text = text.to_owned();
            changes
                .into_iter()
                .rev()
                .for_each(|(start, (end, new))| text.replace_range(start..end, &new));
            transaction.write(&path, &text)?;
        }
        Model::new(Project::load(&model.project.root, &[])?)
    }
}

fn own_crates(model: &'static Model) -> Result<Vec<&'static Crate>> {
    let crates = model.project.own_packages().into_iter().map(|it| entries::crates_of(model, it));
    Ok(crates.collect::<Result<Vec<_>>>()?.concat())
}

pub fn insert(
    model: &'static Model,
    entries: &[&RustEntry],
    transaction: &mut Transaction,
) -> Result<&'static Model> {
    let (crates, mut changes) = (own_crates(model)?, FileEdits::default());
    if let Some(entry) =
        entries.iter().find(|entry| crates.iter().all(|krate| entry.sites(krate).is_empty()))
    {
        return Err(entry.not_found());
    }
    for krate in crates {
        let marked = sites::find(krate);
        let mut new = sites::missing(&entries::sites_of(entries, krate), &marked);
        let stated = new.len();
        new.extend(members::implied(krate, &[&marked[..], &new].concat()));
        let written = new.iter().map(|site| Site { mark: Some(0..0), ..site.clone() });
        let plan = Plan::new(krate, written.chain(marked).collect());
        if let Some(problem) = plan.sites[..stated].iter().find_map(Site::problem) {
            bail!(problem);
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
            progress(format_args!("Marking {}", site.def().location(at)));
            changes.add(&site, at..at, site.options.attribute() + &gap);
        }
    }
    changes.write(model, transaction)
}

/// Removes the attributes that these entries have added.
pub fn remove(
    model: &'static Model,
    entries: &[&RustEntry],
    transaction: &mut Transaction,
) -> Result<&'static Model> {
    let mut changes = FileEdits::default();
    for krate in if entries.is_empty() { Vec::new() } else { own_crates(model)? } {
        let mut stated = entries::sites_of(entries, krate);
        stated.extend(members::implied(krate, &stated));
        for site in sites::find(krate) {
            let ours = stated
                .iter()
                .any(|it| site.is(it.unit) && it.options.attribute() == site.options.attribute());
            let Some(mark) = site.mark.clone().filter(|_| ours) else { continue };
            let text = &krate.files[site.def().file()].text;
            progress(format_args!("Unmarking {}", site.def().location(mark.start)));
            let end = text.len() - text[mark.end..].trim_start().len();
            changes.add(&site, mark.start..end, String::new());
        }
    }
    changes.write(model, transaction)
}

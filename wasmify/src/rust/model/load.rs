//! Reads the files of a crate.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, ensure};
use cargo_metadata::{DependencyKind, Edition, Package, Target};
use proc_macro2::{TokenStream, TokenTree};
use syn::Item;
use syn::ext::IdentExt;

use super::{Active, Crate, File, Import, Model, Module, Node, edition, parts, range_of};
use crate::cargo::metadata;
use crate::files;
use crate::syntax::use_tree;

/// The deepest nesting of modules. Only a circle of `#[path]` attributes reaches it.
const MAX_DEPTH: usize = 64;

/// A file that is not Rust. The compiler has the better message for it.
#[derive(Debug)]
pub struct Unparsed(String);

impl std::fmt::Display for Unparsed {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

pub fn read(
    model: &'static Model,
    package: &'static Package,
    target: &'static Target,
    amended: &BTreeMap<PathBuf, String>,
) -> Result<&'static Crate> {
    let direct = model.project.direct(package).into_iter();
    let direct =
        direct.filter(|(it, _)| it.dep_kinds.iter().any(|it| it.kind != DependencyKind::Build));
    let mut externs: BTreeMap<_, _> =
        direct.map(|(dependency, package)| (dependency.name.clone(), package)).collect();
    if let Some(library) = metadata::library(package).filter(|library| *library != target) {
        externs.insert(library.name.replace('-', "_"), package);
    }
    let cfg = model.cfg.with_features(&model.project.features(package));
    let (files, modules, nodes, types) = Default::default();
    let mut krate = Crate { model, package, target, cfg, files, modules, nodes, externs, types };
    let root = target.src_path.as_std_path();
    let folder = root.parent().unwrap_or(root).to_owned();
    Loader { krate: &mut krate, amended, depth: 0 }.file(root, &folder, None, Active::ALWAYS)?;
    Ok(Box::leak(Box::new(krate)))
}

struct Loader<'a> {
    krate: &'a mut Crate,
    /// Texts that take the place of files.
    amended: &'a BTreeMap<PathBuf, String>,
    depth: usize,
}

impl Loader<'_> {
    /// Reads one file as a module. `folder` holds the files of the modules that it declares.
    fn file(
        &mut self,
        path: &Path,
        folder: &Path,
        node: Option<usize>,
        active: Active,
    ) -> Result<()> {
        let text = files::read_text(path)?;
        let relative =
            normal(path.strip_prefix(metadata::root(self.krate.package)).unwrap_or(path));
        let mut text = self.amended.get(&relative).cloned().unwrap_or(text);
        let (package, project) = (self.krate.package, self.krate.model.project);
        // The text of the project's own files is written back, and so must stay as it is.
        if package.edition == Edition::E2015
            && !project.is_member(package)
            && syn::parse_file(&text).is_err()
        {
            text = edition::modernised(&text);
        }
        // The parser would drop a shebang or a byte order mark and count offsets from what follows,
        // so they are replaced by spaces.
        let shebang = text.starts_with("#!/").then(|| text.find('\n').unwrap_or(text.len()));
        let skipped = shebang.unwrap_or(if text.starts_with('\u{feff}') { 3 } else { 0 });
        let parsed =
            syn::parse_str(&(" ".repeat(skipped) + &text[skipped..])).map_err(|error| {
                let line = error.span().start().line;
                anyhow!(Unparsed(format!("{}:{line}: {error}", relative.display())))
            })?;
        let parsed: &'static syn::File = Box::leak(Box::new(parsed));
        let (file, end) = (self.krate.files.len(), text.len());
        self.krate.files.push(File { path: relative, text, attrs: &parsed.attrs });
        let active = active.and(self.krate.cfg.active(&parsed.attrs));
        let beside = path.parent().unwrap_or(folder);
        self.module(&parsed.items, (file, end), [folder, beside], node, active)
    }

    /// `folders` are where a module's file is looked for without and with a `#[path]`.
    fn module(
        &mut self,
        items: &'static [Item],
        (file, end): (usize, usize),
        folders: [&Path; 2],
        node: Option<usize>,
        active: Active,
    ) -> Result<()> {
        ensure!(self.depth < MAX_DEPTH, "the modules of {} form a circle", self.krate.package.name);
        self.depth += 1;
        let (module, parent) =
            (self.krate.modules.len(), node.map(|it| self.krate.nodes[it].module));
        let (nodes, imports) = Default::default();
        self.krate.modules.push(Module { parent, node, file, end, nodes, imports });
        node.into_iter().for_each(|node| self.krate.nodes[node].declares = Some(module));
        for item in items {
            let (index, active) =
                (self.krate.nodes.len(), active.and(self.krate.cfg.active(parts(item).0)));
            let (range, names, mentions) = (range_of(item), names(item), Default::default());
            self.krate.nodes.push(Node {
                item,
                module,
                range,
                active,
                names,
                declares: None,
                mentions,
            });
            self.krate.modules[module].nodes.push(index);
            self.krate.modules[module].imports.extend(imports_of(item, index));
            if let Item::Mod(item) = item {
                self.inner(item, file, folders, index, active)?;
            }
        }
        self.depth -= 1;
        Ok(())
    }

    fn inner(
        &mut self,
        item: &'static syn::ItemMod,
        file: usize,
        [folder, beside]: [&Path; 2],
        node: usize,
        active: Active,
    ) -> Result<()> {
        let stated = self.krate.cfg.applied(&item.attrs).into_iter().find_map(|meta| match meta {
            syn::Meta::NameValue(pair) if pair.path.is_ident("path") => {
                let value = pair.value;
                syn::parse2::<syn::LitStr>(quote::quote!(#value))
                    .ok()
                    .map(|it| beside.join(it.value()))
            }
            _ => None,
        });
        let own = folder.join(item.ident.unraw().to_string());
        if let Some((brace, items)) = &item.content {
            let (folder, end) = (stated.unwrap_or(own), brace.span.close().byte_range().start);
            return self.module(items, (file, end), [&folder, &folder], Some(node), active);
        }
        let (path, folder) = match stated {
            Some(path) => (path.clone(), path.parent().unwrap_or(&path).to_owned()),
            None if own.with_added_extension("rs").exists() => {
                (own.with_added_extension("rs"), own)
            }
            None => (own.join("mod.rs"), own),
        };
        // A package need not ship its tests, and the compiler reports any other missing file.
        let is_own = self.krate.model.project.is_member(self.krate.package);
        if path.is_file() && (active.normal || active.test && is_own) {
            self.file(&path, &folder, Some(node), active)?;
        }
        Ok(())
    }
}

/// Without the `..` that a `#[path]` may bring in.
fn normal(path: &Path) -> PathBuf {
    path.iter().fold(PathBuf::new(), |mut normal, part| {
        if part != ".." || normal.ends_with("..") || !normal.pop() {
            normal.push(part);
        }
        normal
    })
}

fn names(item: &Item) -> Vec<String> {
    match item {
        Item::ForeignMod(block) => {
            let names = block.items.iter().filter_map(|item| match item {
                syn::ForeignItem::Fn(it) => Some(vec![it.sig.ident.to_string()]),
                syn::ForeignItem::Static(it) => Some(vec![it.ident.to_string()]),
                syn::ForeignItem::Type(it) => Some(vec![it.ident.to_string()]),
                syn::ForeignItem::Verbatim(tokens) => Some(declared(tokens.clone())),
                _ => None,
            });
            names.flatten().collect()
        }
        Item::Macro(call) if call.ident.is_none() => declared(call.mac.tokens.clone()),
        _ => parts(item).2.map(ToString::to_string).into_iter().collect(),
    }
}

/// The names that a macro's input seems to declare.
fn declared(tokens: TokenStream) -> Vec<String> {
    const KEYWORDS: [&str; 7] = ["struct", "enum", "static", "ref", "fn", "const", "type"];
    let words: Vec<_> = tokens.into_iter().collect();
    let names = words.windows(2).filter_map(|pair| match pair {
        [TokenTree::Ident(keyword), TokenTree::Ident(name)] => {
            let is_keyword = |word| KEYWORDS.iter().any(|keyword| word == keyword);
            (is_keyword(keyword) && !is_keyword(name)).then(|| name.to_string())
        }
        _ => None,
    });
    names.collect()
}

pub fn imports_of(item: &Item, node: usize) -> Vec<Import> {
    let (found, absolute) = match item {
        Item::Use(item) => (use_tree::leaves(&item.tree), item.leading_colon.is_some()),
        Item::ExternCrate(item) => {
            let name = item.rename.as_ref().map_or(&item.ident, |(_, name)| name);
            (vec![(Some(name.to_string()), vec![item.ident.to_string()])], true)
        }
        _ => return Vec::new(),
    };
    found.into_iter().map(|(name, path)| Import { node, name, path, absolute }).collect()
}

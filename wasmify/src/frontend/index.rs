//! The modules and definitions of the crates read so far.

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use anyhow::{Context, Result, anyhow};
use proc_macro2::TokenStream;
use syn::ext::IdentExt;

use super::Crates;
use super::items::{self, Item};
use super::resolve::Resolved;
use crate::syntax::{last_name, use_tree};

pub type CrateId = usize;
pub type ModuleId = usize;
pub type DefId = usize;

/// The root module of the source crate.
pub const ROOT: ModuleId = 0;

pub struct Index<'a> {
    pub(super) source: &'a mut dyn Crates,
    pub crates: Vec<Crate>,
    pub modules: Vec<Module>,
    pub defs: Vec<Rc<Def>>,
    /// The lookups in progress, which a cycle of imports comes back to.
    pub(super) looking: Vec<(ModuleId, String, Namespace)>,
    pub(super) glob_sources: HashMap<(ModuleId, usize), Option<Resolved>>,
    /// Whether a lookup may expand another crate.
    pub(super) may_expand: bool,
}

pub struct Crate {
    pub id: String,
    /// The name by which it was first reached.
    pub name: String,
    pub edition: u32,
    /// Its root module, or why it cannot be read. `None` until the crate is expanded.
    pub root: Option<Result<ModuleId, String>>,
}

#[derive(Default)]
pub struct Module {
    pub krate: CrateId,
    pub parent: Option<ModuleId>,
    pub name: String,
    pub names: BTreeMap<String, Vec<(Visibility, Binding)>>,
    pub globs: Vec<(Visibility, Path)>,
    /// The members of `impl` blocks, by the last name in the path of their type.
    pub members: HashMap<String, Vec<DefId>>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Visibility {
    Private,
    Crate,
    Public,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Namespace {
    Type,
    Value,
}

#[derive(Clone)]
pub enum Binding {
    Def(DefId),
    Module(ModuleId),
    ExternCrate(String),
    Import(Path),
}

#[derive(Clone, Default)]
pub struct Path {
    /// It starts with `::`.
    pub global: bool,
    pub segments: Vec<String>,
}

pub struct Def {
    pub name: String,
    pub module: ModuleId,
    pub public: bool,
    /// The type of the `impl` block that holds it.
    pub owner: Option<syn::Type>,
    pub kind: DefKind,
}

#[allow(clippy::large_enum_variant, reason = "most of them hold a syntax tree")]
pub enum DefKind {
    /// A struct, or a union if the flag is set.
    Struct(syn::ItemStruct, bool),
    Enum(syn::ItemEnum),
    Alias(syn::ItemType),
    /// An extern type, or one whose definition does not parse.
    Opaque,
    Constant(syn::ItemConst),
    /// A function with a body: a `const fn`, or a method that may read a bit field.
    Body(Item),
    Function {
        abi: String,
        item: Option<syn::ForeignItemFn>,
    },
    Static(syn::ForeignItemStatic),
}

impl<'a> Index<'a> {
    pub fn new(root: &str, text: &str, source: &'a mut dyn Crates) -> Result<Self> {
        let (crates, modules, defs, looking, glob_sources) = Default::default();
        let mut index =
            Index { source, crates, modules, defs, looking, glob_sources, may_expand: true };
        let krate = index.crate_with_id(root, "");
        index.add_crate(krate, text)?;
        Ok(index)
    }

    pub(super) fn crate_with_id(&mut self, id: &str, name: &str) -> CrateId {
        self.crates.iter().position(|krate| krate.id == id).unwrap_or_else(|| {
            let edition = self.source.edition(id);
            self.crates.push(Crate { id: id.into(), name: name.into(), edition, root: None });
            self.crates.len() - 1
        })
    }

    /// The crate's root module. The first call expands the crate.
    pub(super) fn root_of(&mut self, krate: CrateId) -> Option<ModuleId> {
        if self.crates[krate].root.is_none()
            && self.may_expand
            && let Err(error) = self.expand(krate)
        {
            self.crates[krate].root = Some(Err(error.to_string()));
        }
        self.crates[krate].root.clone()?.ok()
    }

    fn expand(&mut self, krate: CrateId) -> Result<()> {
        let text = self.source.expand(&self.crates[krate].id)?;
        self.add_crate(krate, &text)
    }

    fn add_crate(&mut self, krate: CrateId, text: &str) -> Result<()> {
        let Crate { id, edition, .. } = &self.crates[krate];
        let mut tokens = (text.parse::<TokenStream>().map_err(|error| anyhow!("{error}")))
            .with_context(|| format!("the expanded source of {id} is not Rust"))?;
        if *edition < 2018 {
            tokens = items::escape_later_keywords(tokens);
        }
        self.crates[krate].root = Some(Ok(self.modules.len()));
        self.add_module(Module { krate, ..Module::default() }, tokens);
        Ok(())
    }

    fn add_module(&mut self, module: Module, tokens: TokenStream) -> ModuleId {
        let id = self.modules.len();
        self.modules.push(module);
        for item in items::split(tokens) {
            self.add_item(id, item);
        }
        id
    }

    /// Indexes one item. Returns `None` if the item cannot matter to the interface.
    fn add_item(&mut self, module: ModuleId, item: Item) -> Option<()> {
        let visibility = visibility(&item);
        match item.keyword().as_str() {
            "mod" => {
                let (name, krate) = (item.name()?, self.modules[module].krate);
                let child =
                    Module { krate, parent: Some(module), name: name.clone(), ..Module::default() };
                let child = self.add_module(child, item.body());
                self.bind(module, name, visibility, Binding::Module(child));
            }
            "crate" => {
                let item: syn::ItemExternCrate = item.parse()?;
                let name = text(item.rename.as_ref().map_or(&item.ident, |(_, name)| name));
                self.bind(module, name, visibility, Binding::ExternCrate(text(&item.ident)));
            }
            "use" => self.add_imports(module, visibility, &item.parse()?),
            "extern" => {
                let block: syn::ItemForeignMod = item.parse_without_body()?;
                let abi = block.abi.name.map_or("C".into(), |name| name.value());
                for item in items::split(item.body()) {
                    self.add_def(module, None, item, Some(&abi));
                }
            }
            "impl" => {
                let block: syn::ItemImpl = item.parse_without_body()?;
                for item in items::split(item.body()) {
                    if block.trait_.is_none() || item.keyword() == "type" {
                        self.add_def(module, Some(&block.self_ty), item, None);
                    }
                }
            }
            _ => self.add_def(module, None, item, None)?,
        }
        Some(())
    }

    fn add_def(
        &mut self,
        module: ModuleId,
        owner: Option<&syn::Type>,
        item: Item,
        abi: Option<&str>,
    ) -> Option<()> {
        let (name, visibility) = (item.name().filter(|name| name != "_")?, visibility(&item));
        let kind = match (item.keyword().as_str(), abi) {
            ("fn", Some(abi)) => DefKind::Function { abi: abi.into(), item: item.parse() },
            ("static", Some(_)) => DefKind::Static(item.parse()?),
            ("fn", None) if owner.is_some() || item.has_word("const") => DefKind::Body(item),
            ("const", _) => DefKind::Constant(item.parse()?),
            ("struct", _) => {
                item.parse().map_or(DefKind::Opaque, |item| DefKind::Struct(item, false))
            }
            ("union", _) => item.parse().map_or(DefKind::Opaque, union_as_struct),
            ("enum", _) => item.parse().map_or(DefKind::Opaque, DefKind::Enum),
            ("type", _) => item.parse().map_or(DefKind::Opaque, DefKind::Alias),
            _ => return None,
        };
        let id = self.defs.len();
        match owner {
            Some(owner) => {
                let owner = text(last_name(owner)?);
                self.modules[module].members.entry(owner).or_default().push(id);
            }
            None => self.bind(module, name.clone(), visibility, Binding::Def(id)),
        }
        let public = visibility == Visibility::Public;
        self.defs.push(Rc::new(Def { name, module, public, owner: owner.cloned(), kind }));
        Some(())
    }

    fn add_imports(&mut self, module: ModuleId, visibility: Visibility, item: &syn::ItemUse) {
        let unraw = |name: String| name.trim_start_matches("r#").to_owned();
        for (name, segments) in use_tree::leaves(&item.tree) {
            let segments = segments.into_iter().map(unraw).collect();
            let path = Path { global: item.leading_colon.is_some(), segments };
            match name.map(unraw) {
                None => self.modules[module].globs.push((visibility, path)),
                Some(name) if name == "_" => {}
                Some(name) => self.bind(module, name, visibility, Binding::Import(path)),
            }
        }
    }

    fn bind(&mut self, module: ModuleId, name: String, visibility: Visibility, binding: Binding) {
        self.modules[module].names.entry(name).or_default().push((visibility, binding));
    }

    /// The module and those around it, from the inside out.
    pub fn ancestors(&self, module: ModuleId) -> impl Iterator<Item = ModuleId> {
        std::iter::successors(Some(module), |&module| self.modules[module].parent)
    }
}

impl Def {
    pub fn namespace(&self) -> Namespace {
        match self.kind {
            DefKind::Struct(..) | DefKind::Enum(_) | DefKind::Alias(_) | DefKind::Opaque => {
                Namespace::Type
            }
            _ => Namespace::Value,
        }
    }
}

impl From<&syn::Path> for Path {
    fn from(path: &syn::Path) -> Self {
        let segments = path.segments.iter().map(|segment| text(&segment.ident)).collect();
        Path { global: path.leading_colon.is_some(), segments }
    }
}

/// An identifier without its `r#`.
pub fn text(ident: &syn::Ident) -> String {
    ident.unraw().to_string()
}

fn visibility(item: &Item) -> Visibility {
    match item.visibility() {
        syn::Visibility::Public(_) => Visibility::Public,
        syn::Visibility::Restricted(_) => Visibility::Crate,
        syn::Visibility::Inherited => Visibility::Private,
    }
}

fn union_as_struct(item: syn::ItemUnion) -> DefKind {
    let syn::ItemUnion { attrs, vis, ident, generics, fields, .. } = item;
    let (struct_token, fields) = (Default::default(), syn::Fields::Named(fields));
    let item =
        syn::ItemStruct { attrs, vis, struct_token, ident, generics, fields, semi_token: None };
    DefKind::Struct(item, true)
}

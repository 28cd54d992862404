//! A model of crates as they are written: their items, what each name means, and what reaches what.
//!
//! Nothing is expanded, so that edits land in the user's own text and errors on the user's own
//! lines. Crates live until the tool exits, which lets their parts point at each other freely. A
//! [`Def`] refers to an item, and a [`Scope`] to a module.
//!
//! - `load` reads a crate's files, `edition` makes old ones parse, and `cfg` tells which items exist.
//! - `mentions` lists the names in an item, and `names` resolves them.
//! - `reach` follows those names from item to item.

mod cfg;
mod edition;
mod load;
pub mod mentions;
pub mod names;
pub mod reach;

use std::cell::{OnceCell, RefCell};
use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::ops::{Deref, Range};
use std::path::PathBuf;

use anyhow::Result;
use cargo_metadata::{Package, PackageId, Target};
use syn::spanned::Spanned;

use crate::cargo::metadata;
use crate::project::Project;
pub use cfg::{Active, Cfg};
pub use load::{Unparsed, imports_of};

/// The crates of one project.
pub struct Model {
    pub project: &'static Project,
    cfg: Cfg,
    libraries: RefCell<BTreeMap<PackageId, &'static Crate>>,
}

pub struct Crate {
    pub model: &'static Model,
    pub package: &'static Package,
    pub target: &'static Target,
    pub cfg: Cfg,
    pub files: Vec<File>,
    pub modules: Vec<Module>,
    pub nodes: Vec<Node>,
    /// The crates that a path can start with.
    pub externs: BTreeMap<String, &'static Package>,
    /// The types that have been looked up, which takes long in a crate with many globs.
    types: RefCell<BTreeMap<WrittenPath, Option<names::Meaning>>>,
}

/// A path's module, whether it starts with `::`, and its names.
type WrittenPath = (usize, bool, Vec<String>);

pub struct File {
    /// The path, relative to the package's folder.
    pub path: PathBuf,
    pub text: String,
    pub attrs: &'static [syn::Attribute],
}

pub struct Module {
    pub parent: Option<usize>,
    /// Its `mod` item.
    pub node: Option<usize>,
    pub file: usize,
    /// Where in the file more items can go.
    pub end: usize,
    pub nodes: Vec<usize>,
    pub imports: Vec<Import>,
}

/// An item of a module.
pub struct Node {
    pub item: &'static syn::Item,
    pub module: usize,
    pub range: Range<usize>,
    pub active: Active,
    /// The names that it gives the module.
    pub names: Vec<String>,
    /// The module that it declares.
    pub declares: Option<usize>,
    mentions: OnceCell<Vec<Vec<mentions::Mention>>>,
}

/// One leaf of a `use`.
pub struct Import {
    pub node: usize,
    /// `None` for a glob.
    pub name: Option<String>,
    pub path: Vec<String>,
    pub absolute: bool,
}

/// A position in one of a crate's lists.
pub struct At<T>(pub &'static Crate, pub usize, std::marker::PhantomData<T>);
pub type Scope = At<Module>;
pub type Def = At<Node>;

impl Model {
    /// Starts a model of the project, for a host that runs on the build machine.
    pub fn new(project: Project) -> Result<&'static Model> {
        Ok(Model::with_cfg(project, Cfg::of_target(None)?))
    }

    pub fn with_cfg(project: Project, cfg: Cfg) -> &'static Model {
        let project = Box::leak(Box::new(project));
        Box::leak(Box::new(Model { project, cfg, libraries: RefCell::default() }))
    }

    pub fn library(&'static self, package: &'static Package) -> Result<&'static Crate> {
        if let Some(krate) = self.libraries.borrow().get(&package.id) {
            return Ok(krate);
        }
        let target = metadata::required_library(package)?;
        let krate = load::read(self, package, target, &BTreeMap::new())?;
        self.libraries.borrow_mut().insert(package.id.clone(), krate);
        Ok(krate)
    }

    /// A crate with other texts for some of its files.
    pub fn amended(
        &'static self,
        krate: &'static Crate,
        texts: &BTreeMap<PathBuf, String>,
    ) -> Result<&'static Crate> {
        if texts.is_empty() {
            Ok(krate)
        } else {
            load::read(self, krate.package, krate.target, texts)
        }
    }

    pub fn target(
        &'static self,
        package: &'static Package,
        target: &'static Target,
    ) -> Result<&'static Crate> {
        match metadata::library(package) == Some(target) {
            true => self.library(package),
            false => load::read(self, package, target, &BTreeMap::new()),
        }
    }
}

pub fn range_of(tokens: &impl Spanned) -> Range<usize> {
    tokens.span().byte_range()
}

impl Crate {
    pub fn name(&self) -> String {
        self.target.name.replace('-', "_")
    }

    /// `lib`, `bin`, `test` and so on.
    pub fn kind(&self) -> String {
        self.target.kind.first().map(ToString::to_string).unwrap_or_default()
    }

    /// The name that its paths have for a dependency.
    pub fn extern_name(&self, package: &Package) -> Option<&String> {
        self.externs.iter().find(|(_, other)| other.id == package.id).map(|it| it.0)
    }

    pub fn root(&'static self) -> Scope {
        At::new(self, 0)
    }

    pub fn defs(&'static self) -> impl Iterator<Item = Def> {
        (0..self.nodes.len()).map(move |index| At::new(self, index))
    }

    pub fn is(&self, other: &Crate) -> bool {
        std::ptr::eq(self, other)
    }
}

impl File {
    /// Whether it is in its package's folder.
    pub fn is_inside(&self) -> bool {
        self.path.is_relative() && !self.path.starts_with("..")
    }

    pub fn line_of(&self, offset: usize) -> usize {
        self.text[..offset].matches('\n').count() + 1
    }
}

impl<T> At<T> {
    pub fn new(krate: &'static Crate, index: usize) -> Self {
        At(krate, index, std::marker::PhantomData)
    }

    fn key(&self) -> (usize, usize) {
        (std::ptr::from_ref(self.0).addr(), self.1)
    }
}

impl Scope {
    pub fn defs(self) -> impl Iterator<Item = Def> {
        self.0.modules[self.1].nodes.iter().map(move |index| At::new(self.0, *index))
    }

    /// This module and those around it.
    pub fn ancestors(self) -> impl Iterator<Item = Scope> {
        std::iter::successors(Some(self), |scope| Some(At::new(scope.0, scope.parent?)))
    }

    pub fn declaration(self) -> Option<Def> {
        self.node.map(|node| At::new(self.0, node))
    }

    /// The names of the modules from the root down to this one.
    pub fn path(self) -> Vec<String> {
        let mut names: Vec<_> = self.ancestors().filter_map(Scope::declaration).collect();
        names.reverse();
        names.into_iter().map(|def| def.name().to_owned()).collect()
    }
}

impl Def {
    pub fn scope(self) -> Scope {
        At::new(self.0, self.module)
    }

    pub fn file(self) -> usize {
        self.scope().file
    }

    pub fn name(self) -> &'static str {
        self.0.nodes[self.1].names.first().map_or("", String::as_str)
    }

    /// The offset of the item's name.
    pub fn name_offset(self) -> usize {
        range_of(&parts(self.item).2).start
    }

    /// The file and the line of an offset in this item.
    pub fn location(self, offset: usize) -> String {
        let file = &self.0.files[self.file()];
        format!("{}:{}", file.path.display(), file.line_of(offset))
    }

    pub fn is_type(self) -> bool {
        matches!(self.item, syn::Item::Struct(_) | syn::Item::Enum(_) | syn::Item::Union(_))
    }

    pub fn as_impl(self) -> Option<&'static syn::ItemImpl> {
        if let syn::Item::Impl(item) = self.item { Some(item) } else { None }
    }

    /// The position of each member, if this is an `impl` block.
    pub fn members(self) -> impl Iterator<Item = Option<usize>> {
        (0..self.as_impl().map_or(0, |block| block.items.len())).map(Some)
    }

    /// The methods with their positions, if this is an `impl` block.
    pub fn methods(self) -> impl Iterator<Item = (usize, &'static syn::ImplItemFn)> {
        self.impl_items().filter_map(|(position, item)| match item {
            syn::ImplItem::Fn(method) => Some((position, method)),
            _ => None,
        })
    }

    /// The members with their positions, if this is an `impl` block.
    pub fn impl_items(self) -> impl Iterator<Item = (usize, &'static syn::ImplItem)> {
        self.as_impl().into_iter().flat_map(|block| &block.items).enumerate()
    }

    /// The module that this declares.
    pub fn inner(self) -> Option<Scope> {
        self.declares.map(|module| At::new(self.0, module))
    }

    pub fn has_attribute(self, name: &str) -> bool {
        self.attrs().iter().any(|it| it.path().is_ident(name))
    }

    pub fn member(self, position: Option<usize>) -> Option<&'static syn::ImplItem> {
        self.as_impl()?.items.get(position?)
    }

    /// The crate's own type that this is an `impl` block of.
    pub fn self_type(self) -> Option<Def> {
        names::local_type(self.scope(), &self.as_impl()?.self_ty)
    }

    pub fn generics(self) -> Option<&'static syn::Generics> {
        match self.item {
            syn::Item::Struct(item) => Some(&item.generics),
            syn::Item::Enum(item) => Some(&item.generics),
            syn::Item::Union(item) => Some(&item.generics),
            syn::Item::Type(item) => Some(&item.generics),
            _ => None,
        }
    }

    /// The fields of a struct or a union, or of all the variants of an enum.
    pub fn fields(self) -> Vec<&'static syn::Field> {
        let active = |attrs| self.0.cfg.active(attrs).normal;
        let fields: Vec<_> = match self.item {
            syn::Item::Struct(item) => item.fields.iter().collect(),
            syn::Item::Union(item) => item.fields.named.iter().collect(),
            syn::Item::Enum(item) => item
                .variants
                .iter()
                .filter(|it| active(&it.attrs))
                .flat_map(|it| &it.fields)
                .collect(),
            _ => Vec::new(),
        };
        fields.into_iter().filter(|field| active(&field.attrs)).collect()
    }

    pub fn visibility(self) -> &'static syn::Visibility {
        parts(self.item).1.unwrap_or(&syn::Visibility::Inherited)
    }

    pub fn attrs(self) -> &'static [syn::Attribute] {
        parts(self.item).0
    }

    pub fn is_pub(self) -> bool {
        matches!(self.visibility(), syn::Visibility::Public(_))
    }
}

/// An item's attributes, its visibility and its name.
pub fn parts(
    item: &syn::Item,
) -> (&[syn::Attribute], Option<&syn::Visibility>, Option<&syn::Ident>) {
    macro_rules! named {
        ($($kind:ident)*) => {
            match item {
                $(syn::Item::$kind(it) => (&it.attrs, Some(&it.vis), Some(&it.ident)),)*
                syn::Item::Fn(it) => (&it.attrs, Some(&it.vis), Some(&it.sig.ident)),
                syn::Item::ExternCrate(it) => (&it.attrs, Some(&it.vis), None),
                syn::Item::Use(it) => (&it.attrs, Some(&it.vis), None),
                syn::Item::Macro(it) => (&it.attrs, None, it.ident.as_ref()),
                syn::Item::Impl(it) => (&it.attrs, None, None),
                syn::Item::ForeignMod(it) => (&it.attrs, None, None),
                _ => (&[], None, None),
            }
        };
    }
    named!(Const Enum Mod Static Struct Trait Type Union)
}

impl Deref for Scope {
    type Target = Module;

    fn deref(&self) -> &Module {
        &self.0.modules[self.1]
    }
}

impl Deref for Def {
    type Target = Node;

    fn deref(&self) -> &Node {
        &self.0.nodes[self.1]
    }
}

impl<T> Clone for At<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for At<T> {}

impl<T> PartialEq for At<T> {
    fn eq(&self, other: &Self) -> bool {
        self.key() == other.key()
    }
}

impl<T> Eq for At<T> {}

impl<T> PartialOrd for At<T> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<T> Ord for At<T> {
    fn cmp(&self, other: &Self) -> Ordering {
        self.key().cmp(&other.key())
    }
}

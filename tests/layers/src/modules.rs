//! Reads a crate's source into its modules, each with the names that it has and the paths that it
//! mentions. Test code is left out, and so is a module that a macro declares.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use proc_macro2::{Ident, Spacing, Span, TokenStream, TokenTree};
use syn::ext::IdentExt;
use syn::punctuated::Punctuated;
use syn::visit::{self, Visit};
use syn::{Item, Meta, Token, UseTree, Visibility};

/// A Rust path, such as `["crate", "pool", "Pool"]`.
pub type Segments = Vec<String>;

/// A crate's modules, by their paths from its root.
pub type Modules = BTreeMap<Segments, Module>;

#[derive(Default)]
pub struct Module {
    /// Whether it is written inside its parent's file.
    pub inline: bool,
    pub names: Vec<Name>,
    /// The paths in its code, each after its position, as `file:line`.
    pub mentions: Vec<(String, Segments)>,
}

/// A name that a module defines or imports. A glob has the name `*`.
pub struct Name {
    pub name: String,
    /// Whether it has any kind of `pub`.
    pub public: bool,
    /// The path that it is imported from, or `None` if the module defines it.
    pub source: Option<Segments>,
}

/// Reads the crate that `folder` is part of. Also returns the path of the folder's own module.
pub fn read_crate(root: &Path, folder: &Path) -> Result<(Modules, Segments), String> {
    let mut files = folder.ancestors().flat_map(|it| [it.join("lib.rs"), it.join("main.rs")]);
    let missing =
        || format!("{}: no crate has this folder. Correct the heading.", folder.display());
    let file = files.find(|it| root.join(it).exists()).ok_or_else(missing)?;
    let src = file.with_file_name("");
    let parent: Segments =
        folder.iter().skip(src.iter().count()).map(|it| it.to_string_lossy().into()).collect();
    let mut reader = Reader { root: root.into(), ..Reader::default() };
    reader.module();
    reader.read_file(file, src);
    match reader.error {
        Some(error) => Err(error),
        None if reader.modules.contains_key(&parent) => Ok((reader.modules, parent)),
        None => Err(missing()),
    }
}

#[derive(Default)]
struct Reader {
    root: PathBuf,
    modules: Modules,
    /// The module that is being read.
    scope: Segments,
    /// The file of that module, and the folder of its children, relative to `root`.
    file: PathBuf,
    folder: PathBuf,
    /// Set by a `#[cfg(test)]`, until the end of the node that carries it.
    in_test: bool,
    error: Option<String>,
}

impl Reader {
    fn module(&mut self) -> &mut Module {
        self.modules.entry(self.scope.clone()).or_default()
    }

    fn read_file(&mut self, file: PathBuf, folder: PathBuf) {
        let text = std::fs::read_to_string(self.root.join(&file)).map_err(|it| it.to_string());
        match text.and_then(|text| syn::parse_file(&text).map_err(|it| it.to_string())) {
            Ok(syntax) => {
                (self.file, self.folder) = (file, folder);
                self.visit_file(&syntax);
            }
            Err(error) => self.error = Some(format!("cannot read {}: {error}", file.display())),
        }
    }

    fn mention(&mut self, span: Span, path: Segments) {
        if !self.in_test {
            let position = format!("{}:{}", self.file.display(), span.start().line);
            self.module().mentions.push((position, path));
        }
    }

    /// Records a path outside a `use`. A lone lower-case name is taken for a variable.
    fn mention_in_code(&mut self, last: &Ident, path: Segments) {
        if path.len() > 1 || path[0].starts_with(char::is_uppercase) {
            self.mention(last.span(), path);
        }
    }

    fn add_name(&mut self, name: &dyn ToString, vis: &Visibility, source: Option<Segments>) {
        if !self.in_test {
            let public = !matches!(vis, Visibility::Inherited);
            self.module().names.push(Name { name: name.to_string(), public, source });
        }
    }

    fn read_use(&mut self, prefix: &[String], tree: &UseTree, vis: &Visibility) {
        let (ident, name) = match tree {
            UseTree::Path(it) => return self.read_use(&join(prefix, &it.ident), &it.tree, vis),
            UseTree::Group(it) => {
                return it.items.iter().for_each(|it| self.read_use(prefix, it, vis));
            }
            UseTree::Glob(it) => {
                self.mention(it.star_token.span, prefix.to_vec());
                return self.add_name(&"*", vis, Some(prefix.to_vec()));
            }
            UseTree::Name(it) if it.ident == "self" => (&it.ident, prefix.last().cloned()),
            UseTree::Name(it) => (&it.ident, Some(it.ident.to_string())),
            UseTree::Rename(it) => (&it.ident, Some(it.rename.to_string())),
        };
        self.mention(ident.span(), join(prefix, ident));
        self.add_name(&name.unwrap_or_default(), vis, Some(join(prefix, ident)));
    }

    /// Finds the paths in a macro's tokens. `$crate` reads as `crate`, and `prefix` is the path
    /// that stands before the braces of a `use` tree.
    fn read_tokens(&mut self, prefix: &[String], tokens: TokenStream) {
        let mut path = prefix.to_vec();
        // Whether the last name is that of a macro like `quote!`, and whether `::` follows it.
        let (mut quoted, mut continues) = (false, false);
        for token in tokens {
            if let TokenTree::Punct(punct) = &token {
                continues =
                    punct.as_char() == ':' && (continues || punct.spacing() == Spacing::Joint);
                continue;
            }
            if !std::mem::take(&mut continues) {
                path = prefix.to_vec();
            }
            match token {
                TokenTree::Ident(ident) => {
                    quoted = is_quote(&ident);
                    path.push(ident.to_string());
                    self.mention_in_code(&ident, path.clone());
                }
                TokenTree::Group(group) if !quoted => self.read_tokens(&path, group.stream()),
                _ => quoted = false,
            }
        }
    }
}

fn join(prefix: &[String], last: &Ident) -> Segments {
    [prefix, &[last.to_string()]].concat()
}

/// Whether a macro holds generated code, whose paths belong to another crate.
fn is_quote(name: &Ident) -> bool {
    name.to_string().trim_end_matches("_spanned").trim_start_matches("parse_") == "quote"
}

/// The arguments of an attribute or a condition, if it has this name.
fn arguments(meta: &Meta, name: &str) -> Punctuated<Meta, Token![,]> {
    let list = meta.require_list().ok().filter(|it| it.path.is_ident(name));
    list.and_then(|it| it.parse_args_with(Punctuated::parse_terminated).ok()).unwrap_or_default()
}

/// Whether a condition of a `cfg` holds only in tests.
fn needs_test(meta: &Meta) -> bool {
    let conditions = arguments(meta, "all");
    meta.path().is_ident("test") || conditions.iter().any(needs_test)
}

/// The files that a `#[path]` names, under any `cfg_attr`.
fn stated_paths(meta: &Meta) -> Vec<String> {
    if let Meta::NameValue(pair) = meta
        && let syn::Expr::Lit(syn::ExprLit { lit: syn::Lit::Str(path), .. }) = &pair.value
        && pair.path.is_ident("path")
    {
        return vec![path.value()];
    }
    arguments(meta, "cfg_attr").iter().flat_map(stated_paths).collect()
}

/// Ends the effect of a `#[cfg(test)]` with the node that carries it.
macro_rules! cfg_ends_with {
    ($($method:ident: $node:ident),*) => {$(
        fn $method(&mut self, node: &syn::$node) {
            let outer = self.in_test;
            visit::$method(self, node);
            self.in_test = outer;
        }
    )*};
}

impl Visit<'_> for Reader {
    cfg_ends_with!(
        visit_impl_item: ImplItem, visit_trait_item: TraitItem, visit_foreign_item: ForeignItem,
        visit_stmt: Stmt, visit_expr: Expr, visit_arm: Arm, visit_fn_arg: FnArg,
        visit_field: Field, visit_field_value: FieldValue, visit_variant: Variant
    );

    fn visit_attribute(&mut self, attribute: &syn::Attribute) {
        self.in_test |= arguments(&attribute.meta, "cfg").iter().any(needs_test);
    }

    fn visit_item(&mut self, item: &Item) {
        let outer = self.in_test;
        visit::visit_item(self, item);
        match item {
            Item::Const(syn::ItemConst { ident, vis, .. })
            | Item::Enum(syn::ItemEnum { ident, vis, .. })
            | Item::Fn(syn::ItemFn { sig: syn::Signature { ident, .. }, vis, .. })
            | Item::Static(syn::ItemStatic { ident, vis, .. })
            | Item::Struct(syn::ItemStruct { ident, vis, .. })
            | Item::Trait(syn::ItemTrait { ident, vis, .. })
            | Item::Type(syn::ItemType { ident, vis, .. })
            | Item::Union(syn::ItemUnion { ident, vis, .. }) => self.add_name(ident, vis, None),
            Item::Use(it) if it.leading_colon.is_none() => self.read_use(&[], &it.tree, &it.vis),
            // `#[macro_export]` re-exports a macro from the crate's root.
            Item::Macro(syn::ItemMacro { ident: Some(ident), attrs, .. })
                if attrs.iter().any(|it| it.path().is_ident("macro_export")) =>
            {
                let scope = std::mem::take(&mut self.scope);
                self.add_name(ident, &Visibility::Inherited, Some(join(&scope, ident)));
                self.scope = scope;
            }
            _ => {}
        }
        self.in_test = outer;
    }

    fn visit_item_mod(&mut self, item: &syn::ItemMod) {
        item.attrs.iter().for_each(|it| self.visit_attribute(it));
        if self.in_test {
            return;
        }
        let outer = (self.file.clone(), self.folder.clone());
        let folder = self.folder.join(item.ident.unraw().to_string());
        let paths: Vec<_> = item.attrs.iter().flat_map(|it| stated_paths(&it.meta)).collect();
        self.scope.push(item.ident.to_string());
        self.module().inline = item.content.is_some();
        if let Some((_, items)) = &item.content {
            self.folder = folder;
            items.iter().for_each(|it| self.visit_item(it));
        } else if paths.is_empty() {
            let file = Some(folder.with_extension("rs")).filter(|it| self.root.join(it).exists());
            self.read_file(file.unwrap_or(folder.join("mod.rs")), folder);
        }
        for file in paths.iter().map(|path| outer.0.with_file_name(path)) {
            self.read_file(file.clone(), file.with_file_name(""));
        }
        self.scope.pop();
        (self.file, self.folder) = outer;
    }

    fn visit_path(&mut self, path: &syn::Path) {
        if let (None, Some(last)) = (path.leading_colon, path.segments.last()) {
            let segments = path.segments.iter().map(|it| it.ident.to_string()).collect();
            self.mention_in_code(&last.ident, segments);
        }
        visit::visit_path(self, path);
    }

    fn visit_expr_call(&mut self, call: &syn::ExprCall) {
        visit::visit_expr_call(self, call);
        if let syn::Expr::Path(callee) = &*call.func
            && let Some(name) = callee.path.get_ident()
        {
            self.mention(name.span(), vec![name.to_string()]);
        }
    }

    fn visit_macro(&mut self, invocation: &syn::Macro) {
        self.visit_path(&invocation.path);
        if !invocation.path.segments.last().is_some_and(|it| is_quote(&it.ident)) {
            self.read_tokens(&[], invocation.tokens.clone());
        }
    }
}

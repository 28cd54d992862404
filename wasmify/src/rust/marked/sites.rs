//! Finds what is marked: with the attribute, with the block macro, or by `wasmify.toml`.

use std::ops::Range;

use proc_macro2::{TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::visit::Visit;
use syn::{Attribute, ImplItem, ImplItemFn, Item, Visibility, parse_quote};

use crate::config::Options;
use crate::rust::crossing::{Problem, foreign, plain_name};
use crate::rust::model::mentions::has_word;
use crate::rust::model::names::{self, RUNTIME};
use crate::rust::model::reach::Unit;
use crate::rust::model::{Active, Crate, Def, parts, range_of};

const BLOCK_FORM: &str = "write the block as a closure with a type for each variable that it uses: \
                          `sandboxed!(|data: &[u8], at: usize| -> u8 { … })`";

#[derive(Clone)]
pub struct Site {
    /// The item or the member of an `impl` block that has the mark, or that holds the marked block
    /// or function.
    pub unit: Unit,
    pub kind: Kind,
    pub options: Options,
    /// The range of the text that the macro gets as its input.
    pub range: Range<usize>,
    /// The attribute or the macro's name. There is none for a mark that only `wasmify.toml` has.
    pub mark: Option<Range<usize>>,
    pub active: Active,
    pub problems: Vec<Problem>,
}

#[derive(Clone)]
pub enum Kind {
    /// The unit itself.
    Unit,
    /// A function that is declared in another.
    Nested(&'static syn::ItemFn),
    /// `head` is all that comes before the body.
    Block { signature: Box<syn::Signature>, head: Range<usize>, body: Range<usize> },
    /// A mark with an error, which gets no stub.
    Broken,
}

impl Site {
    pub fn stated(def: Def, member: Option<usize>, options: Options) -> Site {
        let item = def.member(member);
        let range = item.map_or(def.range.clone(), range_of);
        let active = def.active.and(def.0.cfg.active(attrs_of((def, member))));
        Site {
            unit: (def, member),
            kind: Kind::Unit,
            options,
            range,
            mark: None,
            active,
            problems: Vec::new(),
        }
    }

    pub fn def(&self) -> Def {
        self.unit.0
    }

    /// Its first problem, with the file and the line.
    pub fn problem(&self) -> Option<String> {
        self.problems.first().map(|it| format!("{}: {}", self.def().location(it.at), it.message))
    }

    pub fn is(&self, unit: Unit) -> bool {
        matches!(self.kind, Kind::Unit) && self.unit == unit
    }

    /// The methods of an `impl` block that this takes in, with their positions.
    pub fn methods_of(&self, block: Def) -> impl Iterator<Item = (usize, &'static ImplItemFn)> {
        block.methods().filter(|(position, _)| self.unit.1.is_none_or(|only| only == *position))
    }

    /// Whether an item is this, or is in the module that this is.
    pub fn covers(&self, def: Def) -> bool {
        let mut around = def.scope().ancestors().filter_map(|scope| scope.declaration());
        self.is((def, None)) || around.any(|module| self.is((module, None)))
    }
}

pub fn attrs_of((def, member): Unit) -> &'static [Attribute] {
    match def.member(member) {
        Some(ImplItem::Fn(method)) => &method.attrs,
        Some(_) => &[],
        None => def.attrs(),
    }
}

pub fn is_private(def: Def) -> bool {
    matches!(def.visibility(), Visibility::Inherited)
}

/// Whether safe code that can name the type could make every value of it, and no `unsafe` code
/// counts on there being fewer. `is_sandboxed` says whether an `impl` block leaves the host.
pub fn is_open(def: Def, is_sandboxed: &dyn Fn(Def) -> bool) -> bool {
    let rank = |visibility: &Visibility| match visibility {
        Visibility::Inherited => 0,
        Visibility::Restricted(it) => 1 + u8::from(it.path.is_ident("crate")),
        Visibility::Public(_) => 3,
    };
    let least = match def.item {
        Item::Struct(_) => def.fields().iter().map(|field| rank(&field.vis)).min().unwrap_or(3),
        Item::Enum(_) => 3,
        _ => return false,
    };
    let trusts = |(block, _): (Def, _)| {
        !is_sandboxed(block) && has_word(block.item.to_token_stream(), &["unsafe"])
    };
    !foreign::has_drop(def)
        && least >= rank(def.visibility())
        && (least == 3 || !names::impls_of(def).any(trusts))
}

/// The marks in a crate's source.
pub fn find(krate: &'static Crate) -> Vec<Site> {
    let mut imports = krate.modules.iter().flat_map(|it| &it.imports);
    let imported = imports.any(|it| it.path.first().is_some_and(|it| it == RUNTIME));
    let mut finder = Finder { imported, current: None, found: Vec::new() };
    for def in krate.defs().filter(|def| def.active.ever()) {
        let is_module = matches!(def.item, Item::Mod(_));
        let has_any =
            is_module || krate.files[def.file()].text[def.range.clone()].contains("sandbox");
        for member in [None].into_iter().chain(def.members()).filter(|_| has_any) {
            finder.unit(Site::stated(def, member, Options::default()));
        }
    }
    finder.found.retain(|site| site.active.ever());
    finder.found
}

struct Finder {
    /// Whether the macros may be named without their crate.
    imported: bool,
    current: Option<Site>,
    found: Vec<Site>,
}

impl Finder {
    fn unit(&mut self, site: Site) {
        let (def, member) = site.unit;
        self.current = Some(site.clone());
        self.attribute(attrs_of(site.unit), site);
        if let Some(item) = def.member(member) {
            syn::visit::visit_impl_item(self, item);
            self.blocks(item.to_token_stream());
        } else if !matches!(def.item, Item::Impl(_) | Item::Mod(_) | Item::Macro(_)) {
            syn::visit::visit_item(self, def.item);
            self.blocks(def.item.to_token_stream());
        }
    }

    fn attribute(&mut self, attrs: &[Attribute], mut site: Site) {
        let cfg = &site.def().0.cfg;
        for (index, attr) in attrs.iter().enumerate() {
            for meta in cfg.applied(std::slice::from_ref(attr)) {
                match &names::segments(meta.path())[..] {
                    [krate, name] if krate == RUNTIME && name == "sandbox" => {}
                    [name] if self.imported && name == "sandbox" => {}
                    _ => continue,
                }
                let options = meta.require_list().map(|it| it.tokens.clone()).unwrap_or_default();
                match Options::parse(options) {
                    Ok(options) => site.options = options,
                    Err(error) => site.problems.push(Problem::at(attr, error.to_string())),
                }
                if !cfg.derives(&attrs[..index]).is_empty() {
                    site.problems.push(Problem::at(attr, "put `#[sandbox]` above `#[derive]`"));
                }
                site.mark = Some(range_of(attr));
                return self.found.push(site);
            }
        }
    }

    fn blocks(&mut self, tokens: TokenStream) {
        let tokens: Vec<_> = tokens.into_iter().collect();
        for (index, token) in tokens.iter().enumerate() {
            let TokenTree::Group(group) = token else { continue };
            if let [.., TokenTree::Ident(name), TokenTree::Punct(bang)] = &tokens[..index]
                && name == "sandboxed"
                && bang.as_char() == '!'
                && let Some(around) = self.current.clone()
            {
                let range =
                    group.span_open().byte_range().end..group.span_close().byte_range().start;
                let mut site =
                    Site { range, mark: Some(range_of(name)), kind: Kind::Broken, ..around };
                match block(group.stream(), site.range.start) {
                    Ok((options, kind)) => (site.options, site.kind) = (options, kind),
                    Err(message) => site.problems.push(Problem { at: site.range.start, message }),
                }
                self.found.push(site);
            }
            self.blocks(group.stream());
        }
    }
}

impl Visit<'static> for Finder {
    fn visit_item(&mut self, item: &'static Item) {
        if let Some(around) = self.current.clone() {
            let (attrs, range) = (parts(item).0, range_of(item));
            let active = around.active.and(around.def().0.cfg.active(attrs));
            let mut site = Site { kind: Kind::Broken, range, active, ..around };
            match item {
                Item::Fn(function) => site.kind = Kind::Nested(function),
                _ => site.problems.push(Problem::at(
                    item,
                    "inside a function, only a function can be sandboxed; move this out",
                )),
            }
            self.attribute(attrs, site);
        }
        syn::visit::visit_item(self, item);
    }
}

fn block(tokens: TokenStream, start: usize) -> Result<(Options, Kind), String> {
    let tokens: Vec<_> = tokens.into_iter().collect();
    let is =
        |token: &TokenTree, mark| matches!(token, TokenTree::Punct(it) if it.as_char() == mark);
    let (options, closure) =
        tokens.split_at(tokens.iter().position(|it| is(it, '|')).ok_or(BLOCK_FORM)?);
    let closure =
        closure.split_last().filter(|(last, _)| is(last, ',')).map_or(closure, |(_, rest)| rest);
    let options = Options::parse(quote!(#(#options)*)).map_err(|error| error.to_string())?;
    let closure: syn::ExprClosure = syn::parse2(quote!(#(#closure)*)).map_err(|_| BLOCK_FORM)?;
    let is_typed =
        |input: &syn::Pat| matches!(input, syn::Pat::Type(it) if plain_name(&it.pat).is_some());
    let is_block = matches!(&*closure.body, syn::Expr::Block(it) if it.label.is_none());
    if !is_block || !closure.inputs.iter().all(is_typed) {
        return Err(BLOCK_FORM.to_owned());
    }
    let (inputs, output, body) = (&closure.inputs, &closure.output, range_of(&closure.body));
    let signature = Box::new(parse_quote!(fn sandboxed_block(#inputs) #output));
    Ok((options, Kind::Block { signature, head: start..body.start, body }))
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

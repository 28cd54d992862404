//! The types and the functions that the marks of a crate take in.

use std::collections::BTreeMap;
use std::ops::Range;

use quote::ToTokens;
use syn::{ImplItem, Item, TraitItem, Visibility};

use super::sites::{self, Kind, Site};
use crate::rust::crossing::{Class, Crossing, Function, Problem, survey};
use crate::rust::model::mentions::has_word;
use crate::rust::model::reach::Unit;
use crate::rust::model::{Active, Crate, Def, names, range_of};
use crate::rust::stubs::handle;

/// A function at a site.
pub struct Member {
    pub site: usize,
    pub unit: Unit,
    pub function: Function,
    pub range: Range<usize>,
    pub body: Range<usize>,
    pub active: Active,
    /// Whether it needs a stub even if no code of this crate seems to call it.
    pub required: bool,
    /// The impl that a derive stands for, if it is the function of one.
    pub derived: Option<syn::ItemImpl>,
    /// How it is called, if it has a stub.
    pub call: Option<Call>,
}

impl Member {
    /// Where to report an error at this offset: there, if that is in the function's own text, and
    /// else at its start.
    pub fn blame(&self, at: usize) -> usize {
        if self.derived.is_none() && self.range.contains(&at) { at } else { self.range.start }
    }
}

pub struct Call {
    pub crossing: Crossing,
    pub sandbox: usize,
    pub export: u32,
}

/// The crate's types, as the marks class them.
pub struct Types {
    krate: &'static Crate,
    sites: Vec<Site>,
    /// The types that live in the guest, each with the site that puts it there.
    pub handles: BTreeMap<Def, usize>,
}

impl Types {
    pub fn new(krate: &'static Crate, sites: &[Site]) -> Types {
        let mut types = Types { krate, sites: sites.to_vec(), handles: BTreeMap::new() };
        let covered = krate.defs().filter(|def| def.is_type() && def.active.ever());
        let mut covered: Vec<_> = covered
            .filter_map(|def| Some((def, sites.iter().position(|it| it.covers(def))?)))
            .collect();
        covered.retain(|(def, site)| sites[*site].is((*def, None)) || !sites::is_private(*def));
        // A type that holds a handle can still be copied. So the types that must be handles are
        // found first, and the others are then tested against those.
        let sealed = covered
            .iter()
            .filter(|(def, site)| sites[*site].is((*def, None)) || !types.is_open(*def));
        types.handles = sealed.copied().collect();
        for (def, site) in covered {
            if !types.can_copy(def) {
                types.handles.insert(def, site);
            }
        }
        types
    }

    fn is_open(&self, def: Def) -> bool {
        sites::is_open(def, &|block| self.sites.iter().any(|site| site.covers(block)))
    }

    pub fn can_copy(&self, def: Def) -> bool {
        self.is_open(def) && survey::of_fields(&|def| self.class(def), def).is_ok()
    }

    pub fn class(&self, def: Def) -> Option<Result<Class, String>> {
        (def.0.is(self.krate) && def.is_type()).then(|| match self.handles.contains_key(&def) {
            true => Ok(Class::Handle),
            false if self.is_open(def) => Ok(Class::Value),
            false => Err(format!(
                "has private fields or a `Drop`, so code on the host may rely on what it holds, and a sandbox could \
                 forge that. Make its fields as visible as it is, or make it live in the sandbox: put \
                 `#[wasmify_runtime::sandbox]` on it ({}) and on its `impl` blocks, which `wasmify init` does if one of those has it",
                def.location(def.name_offset())
            )),
        })
    }
}

/// The marks that the given ones call for: on the type of a marked `impl` block that cannot be
/// copied, and on each block of a type that lives in a sandbox.
pub fn implied(krate: &'static Crate, sites: &[Site]) -> Vec<Site> {
    let (types, mut more) = (Types::new(krate, sites), Vec::<Site>::new());
    for site in sites.iter().filter(|site| site.is((site.def(), None))) {
        let of_block = site.def().self_type();
        let def = of_block.unwrap_or(site.def());
        if !def.is_type()
            || !types.handles.contains_key(&def) && (of_block.is_none() || types.can_copy(def))
        {
            continue;
        }
        for def in [def].into_iter().chain(names::impls_of(def).map(|(block, _)| block)) {
            if !sites.iter().chain(&more).any(|site| site.covers(def)) {
                more.push(Site::stated(def, None, site.options.clone()));
            }
        }
    }
    more
}

/// Whether an `impl` block has no place on the host once its type lives in the guest.
pub fn is_guest_only(block: &syn::ItemImpl) -> bool {
    let of = block.trait_.as_ref().and_then(|(_, path, _)| path.segments.last());
    block.unsafety.is_some() || of.is_some_and(|it| it.ident == "Drop" || it.ident == "Copy")
}

/// The problem with an item under a mark that can have no stub, if it may hold `unsafe` code.
fn left_on_the_host(item: Def, site: &Site) -> Option<Problem> {
    let has = |words: &[&str]| has_word(item.item.to_token_stream(), words);
    let has_default = |it: &TraitItem| matches!(it, TraitItem::Fn(it) if it.default.is_some());
    let (at, what): (&dyn ToTokens, _) = match item.item {
        Item::Impl(block) if site.unit.1.is_none() => (
            block.items.iter().find(|it| matches!(it, ImplItem::Macro(_)))?,
            "what a macro generates",
        ),
        Item::Macro(call) if call.ident.is_none() && has(&["fn", "unsafe"]) => {
            (call, "what a macro generates")
        }
        _ if item == site.def() || sites::is_private(item) || !has(&["unsafe"]) => return None,
        Item::Fn(it) if it.sig.constness.is_some() => (&it.sig.ident, "a `const fn`"),
        Item::Trait(it) if it.items.iter().any(has_default) => {
            (&it.ident, "a trait's default method")
        }
        _ => return None,
    };
    let advice =
        "would run on the host; write it as a plain function, or move it out of the marked item";
    Some(Problem::at(&at, format!("{what} {advice}")))
}

/// The bodies under a mark that no build seems to have. A `cfg` of the profile, of the compiler's
/// flags or of a build script can still bring one in.
pub fn inactive_bodies(site: &Site) -> Vec<Range<usize>> {
    let (def, mut bodies) = (site.def(), Vec::new());
    let covered =
        def.0.defs().filter(|it| (*it == def || site.covers(*it)) && it.file() == def.file());
    for item in covered.filter(|_| matches!(site.kind, Kind::Unit)) {
        match item.item {
            Item::Fn(it) if !item.active.ever() && (item == def || !sites::is_private(item)) => {
                bodies.push(range_of(&it.block));
            }
            Item::Impl(_) => {
                for (_, it) in site.methods_of(item) {
                    if !item.active.and(def.0.cfg.active(&it.attrs)).ever() {
                        bodies.push(range_of(&it.block));
                    }
                }
            }
            _ => {}
        }
    }
    bodies
}

pub fn of_site(index: usize, site: &Site, types: &Types) -> Result<Vec<Member>, Problem> {
    let (def, mut found) = (site.def(), Vec::new());
    let member =
        |unit: Unit, signature: &syn::Signature, owner: Option<&syn::ItemImpl>, body, required| {
            let mut function = Function::new(signature, owner, unit.0.scope());
            (function.types, function.discovers) =
                (site.options.parsed_types(), site.mark.is_some());
            function.may_stay = !site.options.transient;
            let range = unit.0.member(unit.1).map_or(unit.0.range.clone(), range_of);
            let active =
                site.active.and(unit.0.active).and(def.0.cfg.active(sites::attrs_of(unit)));
            Member {
                site: index,
                unit,
                function,
                range,
                body,
                active,
                required,
                derived: None,
                call: None,
            }
        };
    let inside_function = match &site.kind {
        Kind::Broken => return Ok(found),
        Kind::Nested(it) => Some((&it.sig, range_of(&it.block))),
        Kind::Block { signature, body, .. } => Some((&**signature, body.clone())),
        Kind::Unit => None,
    };
    if let Some((signature, body)) = inside_function {
        let whole = member(site.unit, signature, None, body, true);
        return Ok(vec![Member { range: site.range.clone(), ..whole }]);
    }
    if !def.is_type() && !matches!(def.item, Item::Fn(_) | Item::Impl(_) | Item::Mod(_)) {
        let message =
            "`#[sandbox]` goes on a function, an `impl` block, a module, a struct or an enum";
        return Err(Problem { at: def.range.start, message: message.to_owned() });
    }
    let in_module = matches!(def.item, Item::Mod(_));
    let covered = def
        .0
        .defs()
        .filter(|it| *it == def || site.covers(*it) && (it.active.normal || !def.active.normal));
    for item in covered.filter(|it| it.active.ever()) {
        if let Some(problem) = left_on_the_host(item, site).filter(|_| item.file() == def.file()) {
            return Err(problem);
        }
        match item.item {
            Item::Fn(it) if !in_module || it.sig.constness.is_none() => {
                let required =
                    if in_module { !sites::is_private(item) } else { !site.options.internal };
                found.push(member((item, None), &it.sig, None, range_of(&it.block), required));
            }
            Item::Impl(block) => {
                let ty = item.self_type();
                if ty.is_some_and(|ty| {
                    in_module && sites::is_private(ty)
                        || types.handles.contains_key(&ty) && is_guest_only(block)
                }) {
                    continue;
                }
                for (position, it) in site.methods_of(item) {
                    let required = site.unit.1.is_some()
                        || block.trait_.is_some()
                        || !matches!(it.vis, Visibility::Inherited);
                    let (unit, body) = ((item, Some(position)), range_of(&it.block));
                    found.push(member(unit, &it.sig, Some(block), body, required));
                }
            }
            _ if types.handles.contains_key(&item) => {
                let (blocks, lost) = handle::derived(item);
                if let Some(name) = lost.first() {
                    let message = format!(
                        "`{}` lives in the sandbox, where `{name}` cannot be derived for the host; remove it, or implement it in a sandboxed `impl` block",
                        item.name()
                    );
                    return Err(Problem { at: item.range.start, message });
                }
                for block in blocks {
                    let Some(signature) = handle::signature(&block) else { continue };
                    let mut method = member((item, None), signature, Some(&block), 0..0, true);
                    (method.function.discovers, method.derived) = (false, Some(block));
                    found.push(method);
                }
            }
            _ => {}
        }
    }
    found.retain(|member| member.active.ever());
    Ok(found)
}

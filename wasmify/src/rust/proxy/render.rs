//! Writes both halves of a split crate.

use std::collections::BTreeSet;

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::{Attribute, Item};

use super::functions::Candidate;
use super::split::{Placement, Split};
use crate::config::Options;
use crate::rust::crossing::survey::Survey;
use crate::rust::crossing::{Class, Crossing, Function};
use crate::rust::edit::Edits;
use crate::rust::guest::EditedCrate;
use crate::rust::marked::slice::keeps_import;
use crate::rust::model::mentions::has_word;
use crate::rust::model::names::{self, Meaning, Resolver};
use crate::rust::model::reach::{Hidden, Reach};
use crate::rust::model::{Crate, Def, range_of};
use crate::rust::stubs::host::{Stub, more_bounds, name_parameters, restrict};
use crate::rust::stubs::library::Library;
use crate::rust::stubs::{Side, anonymous, export, handle, wire};

const LINTS: [&str; 4] = ["deny", "forbid", "warn", "unsafe_code"];

pub struct Halves {
    pub host: EditedCrate,
    pub guest: EditedCrate,
    pub library: Library,
    /// The types of other crates that cross. The code for the one at index `n` has its anchor `n`
    /// bytes past the end of the root file, which traces an error back to the type.
    pub foreign: Vec<Def>,
    /// The candidates that the host has in some way, or would have.
    pub reached: BTreeSet<usize>,
    pub has_handles: bool,
    /// The file and the anchor of each function's first export.
    pub exports: Vec<(u32, usize, usize)>,
    stand_ins: export::StandIns,
}

/// Turns off a crate's lints. Cargo caps them for a registry's crate, but not for the proxy, which
/// is on disk.
pub fn silence(krate: &'static Crate, edits: &mut Edits, more: TokenStream) {
    let is_lint = |attr: &Attribute| has_word(quote!(#attr), &LINTS);
    for (index, file) in krate.files.iter().enumerate() {
        edits.strip(index, file.attrs, is_lint);
    }
    krate.defs().for_each(|def| edits.strip(def.file(), def.attrs(), is_lint));
    let start = if krate.files[0].text.starts_with('\u{feff}') { 3 } else { 0 };
    let allowed =
        quote!(warnings, clippy::all, dangerous_implicit_autorefs, invalid_reference_casting);
    edits.insert(0, start, quote!(#![allow(#allowed)] #more), usize::MAX);
}

impl Split {
    /// What the host has. Without `whole_bodies`, that is only what the crate's API shows.
    fn reach<'a>(&self, hidden: &'a mut Hidden, whole_bodies: bool) -> Reach<'a> {
        for (candidate, placement) in self.candidates.iter().zip(&self.placements) {
            match placement {
                Placement::Keep if whole_bodies => {}
                Placement::Drop => hidden.add(candidate.unit.0, candidate.range.clone()),
                _ => hidden.add(candidate.unit.0, candidate.body.clone()),
            }
        }
        for def in self.krate.defs() {
            let is_sealed = !whole_bodies && def.is_type() && !self.values.contains(&def);
            if self.is_left_out(def) {
                hidden.add(def, def.range.clone());
            } else if self.handles.contains(&def) || is_sealed {
                def.fields().into_iter().for_each(|field| hidden.add(def, range_of(field)));
                if self.handles.contains(&def) {
                    def.attrs().iter().for_each(|attr| hidden.add(def, range_of(attr)));
                }
            }
        }
        let mut reach = Reach::new(&[self.krate], Some(hidden));
        reach.whole_api = true;
        self.public.iter().for_each(|def| reach.add((*def, None)));
        reach.add_meanings(self.reexports.clone());
        loop {
            reach = reach.close();
            // A stub may name types that no signature does.
            let calls =
                self.forwarded().filter(|(_, candidate, _)| reach.units.contains(&candidate.unit));
            let types = calls.flat_map(|(.., crossing)| &crossing.survey.types).map(|it| it.0);
            let missing: Vec<_> =
                types.filter(|def| def.0.is(self.krate) && !reach.has(*def)).collect();
            if missing.is_empty() {
                return reach;
            }
            missing.into_iter().for_each(|def| reach.add((def, None)));
        }
    }

    pub fn render(&self, options: &Options) -> Halves {
        let (krate, [mut all, mut bare]) = (self.krate, [Hidden::default(), Hidden::default()]);
        let (mut reach, api) = (self.reach(&mut all, true), self.reach(&mut bare, false));
        let uses_macros = api.defs().any(|def| matches!(def.item, Item::Macro(it) if it.ident.is_none() && !self.is_left_out(def) && !krate.defs().any(|own| it.mac.path.is_ident(own.name()))));
        let with_macros = krate.defs().filter_map(|def| {
            let Item::ExternCrate(item) = def.item else { return None };
            let is_needed = uses_macros && def.active.normal && def.has_attribute("macro_use");
            is_needed.then(|| item.ident.to_string())
        });
        reach.externs = api.externs.iter().cloned().chain(with_macros).collect();

        let mut library = Library::of(krate);
        _ = library.sandbox(options.name.clone().unwrap_or_else(|| krate.name()), options);
        let (host, guest, (foreign, reached)) =
            (EditedCrate::whole(krate), EditedCrate::whole(krate), Default::default());
        let mut halves = Halves {
            host,
            guest,
            library,
            foreign,
            reached,
            has_handles: false,
            exports: Vec::new(),
            stand_ins: Default::default(),
        };
        halves.host.externs = Some(reach.externs.clone());
        silence(krate, &mut halves.host.edits, quote!(#![forbid(unsafe_code)]));
        krate.defs().for_each(|def| self.cut(def, &reach, &mut halves.host.edits));

        let mut crossing_types = Survey::default();
        for (index, candidate) in
            self.candidates.iter().enumerate().filter(|(_, it)| reach.units.contains(&it.unit))
        {
            halves.reached.insert(index);
            match (self.placements[index], &self.crossings[index]) {
                (Placement::Forward, Some(Ok(crossing))) => {
                    crossing_types.absorb(&crossing.survey);
                    halves.forward(candidate, crossing);
                }
                (Placement::Keep, _) => {}
                (Placement::Refuse, _) => halves.refuse(candidate),
                _ => halves.host.edits.remove(candidate.unit.0.file(), candidate.range.clone()),
            }
        }
        for def in self.handles.iter().filter(|def| reach.has(**def)) {
            halves.has_handles = true;
            let stand_in = handle::definition(*def);
            halves.host.edits.replace(def.file(), def.range.clone(), stand_in, def.range.start);
            halves.both(*def, |side| handle::wire(*def, side));
        }
        for derived in self.derived.iter().filter(|it| reach.has(it.def)) {
            let anchor = derived.anchor();
            let body =
                derived.call.as_ref().map(|(it, crossing)| halves.call(it, crossing, anchor));
            let block = handle::with_body(&derived.block, &body.unwrap_or_default());
            halves.host.append(derived.def.scope(), block, anchor);
        }
        for (def, name, class) in crossing_types.types.iter().filter(|it| it.2 != Class::Handle) {
            halves.add_wire_impls(*def, name, *class, &crossing_types);
        }
        let shared = quote!(
            mod __wasmify {
                pub struct Wire;
            }
        );
        let (message, note) = (
            format!("this function of `{}` cannot run in its sandbox", krate.package.name),
            "PROXY.md, in the proxy's folder, says why. Put `#[wasmify_runtime::sandbox]` on the code that calls it instead",
        );
        let missing = quote!(
            #[doc(hidden)]
            #[diagnostic::on_unimplemented(message = #message, note = #note)]
            pub trait __Sandboxed {}
        );
        let items = quote!(extern crate wasmify_runtime; #shared #missing);
        halves.host.append(krate.root(), items, usize::MAX);
        let stand_ins = halves.stand_ins.definitions();
        halves.guest.append(krate.root(), quote!(#shared #stand_ins), usize::MAX);
        let uses_serde = halves.library.uses_serde;
        (halves.host.uses_serde, halves.guest.uses_serde) = (uses_serde, uses_serde);
        halves
    }

    /// Removes from the host's half what it does not need of one item.
    fn cut(&self, def: Def, reach: &Reach, edits: &mut Edits) {
        let (file, scope) = (def.file(), def.scope());
        match def.item {
            Item::Use(_) | Item::ExternCrate(_) if def.active.normal => {
                let first = scope.imports.iter().position(|it| it.node == def.1).unwrap_or(0);
                edits.retain_imports(def, true, |index, import| {
                    let meanings = Resolver::default().import(scope, import);
                    let is_gone = |meaning: &Meaning| match meaning {
                        Meaning::Item(def) => {
                            self.is_left_out(*def) || !reach.has(*def) && def.declares.is_none()
                        }
                        Meaning::Foreign(name, ..) => !reach.externs.contains(name),
                        _ => false,
                    };
                    !self.removed.contains_key(&(file, def.range.start + index - first))
                        && (meanings.is_empty() || !meanings.iter().all(is_gone))
                        && (def.is_pub() || keeps_import(reach, def, index, import))
                });
            }
            Item::Mod(_) if def.declares.is_some() && def.active.normal => {}
            _ if !reach.has(def) || self.is_left_out(def) => edits.remove(file, def.range.clone()),
            _ => {}
        }
        for (index, item) in def.impl_items() {
            if !reach.units.contains(&(def, Some(index)))
                || self.removed.contains_key(&(file, range_of(item).start))
            {
                edits.remove(file, range_of(item));
            }
        }
    }
}

impl Halves {
    fn both(&mut self, def: Def, items: impl Fn(Side) -> TokenStream) {
        self.host.append(def.scope(), items(Side::Host), def.range.start);
        self.guest.append(def.scope(), items(Side::Guest), def.range.start);
    }

    /// Adds the exports of a function, and returns its stub.
    fn call(&mut self, function: &Function, crossing: &Crossing, anchor: usize) -> TokenStream {
        let (export, items) = (self.library.reserve(0, crossing), marker());
        self.exports.push((export, function.scope.file, anchor));
        let exports = export::generate(function, crossing, 0, export, true, &mut self.stand_ins);
        self.guest.append(function.scope, anonymous(quote!(#items #exports)), anchor);
        let sandbox = Some(self.library.find(0));
        Stub { function, crossing, sandbox, export, may_be_flat: true, items }.body()
    }

    fn forward(&mut self, candidate: &Candidate, crossing: &Crossing) {
        let (function, anchor) =
            (&candidate.function, range_of(&candidate.function.signature.ident).start);
        if let Some((bounds, items)) = restrict(function, crossing) {
            self.host.edits.insert(function.scope.file, candidate.body.start, bounds, anchor);
            self.host.append(function.scope, items, anchor);
        }
        let stub = self.call(function, crossing, anchor);
        self.replace_body(candidate, stub);
    }

    fn refuse(&mut self, candidate: &Candidate) {
        let signature = &candidate.function.signature;
        let bounds = more_bounds(signature, quote!(for<'__w> &'__w (): crate::__Sandboxed));
        let at = candidate.body.start;
        self.host.edits.insert(candidate.function.scope.file, at, bounds, at);
        self.replace_body(candidate, quote!({ unreachable!() }));
    }

    fn replace_body(&mut self, candidate: &Candidate, body: TokenStream) {
        let (signature, file, edits) =
            (&candidate.function.signature, candidate.function.scope.file, &mut self.host.edits);
        let keywords =
            [signature.constness.as_ref().map(range_of), signature.unsafety.as_ref().map(range_of)];
        keywords.into_iter().flatten().for_each(|keyword| edits.remove(file, keyword));
        name_parameters(signature, file, edits);
        edits.replace(file, candidate.body.clone(), body, candidate.body.start);
    }

    /// Lets a type that is no handle cross.
    fn add_wire_impls(&mut self, def: Def, name: &str, class: Class, all: &Survey) {
        let (krate, marker) = (self.host.krate, marker());
        let impls = |path: TokenStream| {
            let marker = &marker;
            move |side| {
                let impls = wire::generate(def, class, &path, side, all);
                anonymous(quote!(#marker #impls))
            }
        };
        if def.0.is(krate) {
            let name = format_ident!("{name}");
            return self.both(def, impls(quote!(#name)));
        }
        let root = krate.extern_name(def.0.package).cloned().unwrap_or_else(|| {
            let version = &def.0.package.version;
            format!("wasmify_{}_{}_{}", def.0.name(), version.major, version.minor)
        });
        let path = names::path_to(def, name, krate.root()).unwrap_or_else(|| vec![name.to_owned()]);
        let impls = impls(format!("__carrier::{}", path.join("::")).parse().unwrap_or_default());
        let (anchor, carrier) =
            (krate.files[0].text.len() + self.foreign.len(), format_ident!("{root}"));
        for (source, side) in [(&mut self.host, Side::Host), (&mut self.guest, Side::Guest)] {
            let impls = impls(side);
            let items = quote!(const _: () = { extern crate #carrier as __carrier; #impls };);
            source.append(krate.root(), items, anchor);
            source.type_crates.insert(root.clone(), def.0.package);
        }
        self.foreign.push(def);
    }
}

fn marker() -> TokenStream {
    quote!(
        type __Wire = crate::__wasmify::Wire;
    )
}

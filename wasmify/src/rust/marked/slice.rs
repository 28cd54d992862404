//! The source of the guest: the marked items, what they reach, and their exports.

use std::collections::BTreeSet;
use std::ops::Range;

use quote::{ToTokens, quote};
use syn::visit::Visit;
use syn::{Attribute, Item};

use super::Plan;
use super::members::Member;
use super::sites::{self, Kind, Site};
use crate::rust::edit::{self, Edits, ORIGINAL};
use crate::rust::guest::EditedCrate;
use crate::rust::model::mentions::{self, has_word};
use crate::rust::model::names::{Meaning, Resolver};
use crate::rust::model::reach::Reach;
use crate::rust::model::{Crate, Def, Import, Scope, imports_of, parts, range_of};
use crate::rust::stubs::host::name_parameters;
use crate::rust::stubs::{Side, anonymous, export, handle, runtime};

impl Plan {
    /// The guest's crate, and then the package's library if it uses that.
    ///
    /// A trait can be imported for its methods and never named. `with_traits` keeps the imports
    /// that may be such, which brings in their crates.
    pub fn slices(&self, with_traits: bool) -> Vec<EditedCrate> {
        let reach = self.reach(None, |member| member.call.is_some());
        let mut sources = Vec::new();
        let is_needed = |it: &&Crate| it.is(self.krate) || reach.externs.contains(&it.name());
        for krate in self.crates().into_iter().filter(is_needed) {
            let mut source = EditedCrate::whole(krate);
            let mut externs = reach.externs.clone();
            let types = self.calls().flat_map(|(_, call)| &call.crossing.survey.types);
            externs.extend(
                types.filter_map(|(def, ..)| self.krate.extern_name(def.0.package)).cloned(),
            );
            let hosts = |scope: Scope| {
                self.calls().any(|(it, _)| it.function.scope == scope)
                    || scope.defs().any(|def| reach.has(def))
            };
            for def in krate.defs() {
                let mut keeps = |index, import: &Import| {
                    hosts(def.scope())
                        && with_traits
                        && may_be_trait(def, import)
                        && keep_crate(def.scope(), import, &mut externs)
                        || keeps_import(&reach, def, index, import)
                };
                let scope = def.scope();
                let imports = scope.imports.iter().enumerate().filter(|(_, it)| it.node == def.1);
                let kept: BTreeSet<_> =
                    imports.filter(|(index, it)| keeps(*index, it)).map(|it| it.0).collect();
                self.cut(def, &reach, &kept, &mut source.edits);
            }
            let uses_script = |def: Def| {
                matches!(def.item, Item::ForeignMod(_))
                    || has_word(def.item.to_token_stream(), &["env", "option_env", "extern"])
            };
            let is_own = |def: &Def| def.0.is(krate) && !matches!(def.item, Item::Mod(_));
            let nested = self.sites.iter().filter(|site| !matches!(site.kind, Kind::Unit));
            source.runs_script =
                reach.defs().filter(is_own).chain(nested.map(Site::def)).any(uses_script);
            source.externs = Some(externs);
            source.flags = self.flags(krate);
            for site in if krate.is(self.krate) { self.sites.clone() } else { sites::find(krate) } {
                if !matches!(site.kind, Kind::Block { .. } | Kind::Broken)
                    && let Some(mark) = &site.mark
                {
                    source.edits.remove(site.def().file(), mark.clone());
                }
            }
            sources.push(source);
        }
        self.add_exports(&mut sources[0]);
        sources
    }

    /// Removes what the guest does not reach of one item.
    fn cut(&self, def: Def, reach: &Reach, imports: &BTreeSet<usize>, edits: &mut Edits) {
        let holds_site = self.calls().any(|(member, _)| {
            member.unit.0 == def
                || member.function.scope.ancestors().any(|it| it.declaration() == Some(def))
        });
        let has_twin = def
            .scope()
            .defs()
            .any(|it| it.active.normal && !def.name().is_empty() && it.name() == def.name());
        // One guest serves the normal build and the tests, and is not compiled as a test. So it
        // gets an item of the tests without that item's `cfg`.
        let lifted = holds_site || def.active.test && !def.active.normal && !has_twin;
        match def.item {
            Item::Use(item)
                if lifted
                    && !item.attrs.is_empty()
                    && !imports.is_empty()
                    && def.0.model.project.is_member(def.0.package) =>
            {
                edits.retain_imports(def, false, |index, _| imports.contains(&index));
            }
            Item::Use(_) | Item::ExternCrate(_) => {
                edits.retain_imports(def, true, |index, _| imports.contains(&index))
            }
            _ if def.declares.is_none() && !reach.has(def) => {
                edits.remove(def.file(), def.range.clone())
            }
            _ => edits.strip(def.file(), def.attrs(), |it| lifted && is_condition(it)),
        }
        for (index, item) in def.impl_items() {
            let unit = (def, Some(index));
            if !reach.units.contains(&unit) {
                edits.remove(def.file(), range_of(item));
            } else if self.calls().any(|(member, _)| member.unit == unit) {
                edits.strip(def.file(), sites::attrs_of(unit), is_condition);
            }
        }
    }

    pub fn add_exports(&self, source: &mut EditedCrate) {
        for def in self.types.handles.keys() {
            if source.externs.is_none()
                || self.calls().any(|(_, call)| call.crossing.survey.handles().any(|it| it == *def))
            {
                source.append(def.scope(), handle::wire(*def, Side::Guest), def.range.start);
            }
        }
        let mut stand_ins = export::StandIns::default();
        source.uses_serde = self.library.uses_serde;
        for (number, (member, call)) in self.calls().enumerate() {
            let (function, site) = (&member.function, &self.sites[member.site]);
            let (scope, anchor, sandbox) =
                (function.scope, self.anchor(member), call.sandbox as u32);
            let wire = self.wire(&call.crossing, scope, Side::Guest).unwrap_or_default();
            let may_be_flat = !self.library.relays(call.sandbox);
            let exports = export::generate(
                function,
                &call.crossing,
                call.sandbox,
                call.export,
                may_be_flat,
                &mut stand_ins,
            );
            let exports = anonymous(quote!(#wire #exports));
            if !matches!(site.kind, Kind::Unit) {
                let file = &self.krate.files[scope.file];
                let name =
                    format!("{}#{number}", file.path.file_name().unwrap_or_default().display());
                let text = hoisted(site, member, &exports.to_string());
                source.more.push((file.path.with_file_name(&name), text));
                source.append(scope, quote!(include!(#name);), anchor);
                continue;
            }
            source.append(scope, exports, anchor);
            let mut callees = self.library.sandboxes.iter().flat_map(|it| &it.callees);
            if callees.any(|it| it.0 == call.export) {
                let (runtime, original) = (runtime(), quote::format_ident!("{ORIGINAL}"));
                let bindings = name_parameters(&function.signature, scope.file, &mut source.edits);
                let stub = self.stub(member, call, Side::Guest, quote!());
                let body =
                    quote!({ if #runtime::inside(#sandbox) { #bindings #original } else #stub });
                source.edits.replace(scope.file, member.body.clone(), body, anchor);
            }
        }
        source.append(self.krate.root(), stand_ins.definitions(), 0);
    }
}

fn is_condition(attr: &Attribute) -> bool {
    attr.path().is_ident("cfg") || attr.path().is_ident("test")
}

/// Whether code that has been reached needs an import, or could without harm.
pub fn keeps_import(reach: &Reach, def: Def, index: usize, import: &Import) -> bool {
    let scope = def.scope();
    let meanings = Resolver::default().import(scope, import);
    let is_used = reach.resolver.used.contains(&(scope, index));
    is_used && meanings.is_empty()
        || meanings.iter().any(|meaning| match meaning {
            Meaning::Standard(path) => {
                is_used || !matches!(&path[..], [os, of, ..] if os == "os" && of != "raw")
            }
            Meaning::Runtime => is_used || import.name.is_none(),
            Meaning::Foreign(name, (_, package), _) => {
                is_used
                    || reach.externs.contains(name)
                        && (package.id != def.0.package.id
                            || import.name.is_none()
                            || reached_in_library(reach, meaning))
            }
            Meaning::Item(item) => is_used || reach.has(*item) || item.declares.is_some(),
            Meaning::Root(_) => true,
        })
}

fn reached_in_library(reach: &Reach, meaning: &Meaning) -> bool {
    let found = Resolver::default().follow(vec![meaning.clone()]);
    found.into_iter().filter_map(Meaning::item).any(|def| reach.has(def))
}

fn may_be_trait(def: Def, import: &Import) -> bool {
    let named = |name: &String| {
        def.scope().defs().any(|it| {
            it.members()
                .chain([None])
                .flat_map(|member| it.mentions(member))
                .any(|it| it.path[0] == *name)
        })
    };
    matches!(def.item, Item::ExternCrate(_))
        || import
            .name
            .as_ref()
            .is_none_or(|name| name == "_" || name.starts_with(char::is_uppercase) && !named(name))
}

/// Adds the crate that an import is from, if that is another package's.
fn keep_crate(scope: Scope, import: &Import, externs: &mut BTreeSet<String>) -> bool {
    let krate: &Crate = scope.0;
    Resolver::default().import(scope, import).into_iter().any(|meaning| match meaning {
        Meaning::Foreign(name, (_, package), _) if package.id != krate.package.id => {
            externs.insert(name);
            true
        }
        _ => false,
    })
}

/// A site inside a function, and the items of that function which it uses.
pub fn parts_of(site: &Site) -> Vec<Range<usize>> {
    struct Inner(Vec<&'static Item>);
    impl Visit<'static> for Inner {
        fn visit_item(&mut self, item: &'static Item) {
            self.0.push(item);
        }
    }

    let ((def, member), mut inner) = (site.unit, Inner(Vec::new()));
    match def.member(member) {
        Some(item) => inner.visit_impl_item(item),
        None => syn::visit::visit_item(&mut inner, def.item),
    }
    let mut found = vec![site.range.clone()];
    loop {
        let named: Vec<_> = def
            .mentions(member)
            .iter()
            .filter(|it| found.iter().any(|part| part.contains(&it.at)))
            .collect();
        let is_named = |name: String| named.iter().any(|it| it.path[0] == name);
        let is_used = |item: &&&Item| match item {
            Item::Use(_) => imports_of(item, 0)
                .into_iter()
                .any(|it| it.path[0] == "std" || it.name.is_some_and(is_named)),
            Item::Impl(block) => is_named(crate::syntax::spell(&block.self_ty)),
            Item::ForeignMod(_) => mentions::has_word(
                item.to_token_stream(),
                &named.iter().filter(|it| it.called).map(|it| &*it.path[0]).collect::<Vec<_>>(),
            ),
            _ => parts(item).2.is_some_and(|name| is_named(name.to_string())),
        };
        let is_new = |range: &Range<usize>| {
            found.iter().all(|part| range.end <= part.start || part.end <= range.start)
        };
        match inner.0.iter().filter(is_used).map(range_of).find(is_new) {
            Some(range) => found.push(range),
            None => return found,
        }
    }
}

/// A copy of the site's file in which only the site is left, on its own lines, as an item.
fn hoisted(site: &Site, member: &Member, exports: &str) -> String {
    let (file, mut edits) = (site.def().file(), Edits::default());
    let (text, mut kept) = (&site.def().0.files[file].text, parts_of(site));
    kept.sort_by_key(|part| part.start);
    let starts = [0].into_iter().chain(kept.iter().map(|part| part.end));
    let ends = kept.iter().map(|part| part.start).chain([text.len()]);
    starts.zip(ends).for_each(|(start, end)| edits.remove(file, start..end));
    match &site.kind {
        Kind::Block { head, body, .. } => {
            edits.replace(file, head.clone(), &member.function.signature, 0);
            edits.remove(file, body.end..site.range.end);
        }
        Kind::Nested(function) => edits
            .strip(file, &function.attrs, |it| is_condition(it) || site.mark == Some(range_of(it))),
        _ => {}
    }
    let edited = edit::apply(text, &edits.0[&file]);
    format!("const _: () = {{ {}\n{exports} }};\n", edited.text.trim_end())
}

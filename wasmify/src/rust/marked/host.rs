//! What the host has in the place of a marked item.

use std::collections::BTreeSet;

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::Item;

use super::Plan;
use super::members::{self, Call, Member};
use super::sites::Kind;
use crate::rust::crossing::plain_name;
use crate::rust::edit::{Edits, ORIGINAL};
use crate::rust::model::names::{Meaning, Resolver};
use crate::rust::model::{Active, Def, mentions, range_of};
use crate::rust::stubs::host::{Stub, name_parameters, restrict};
use crate::rust::stubs::{Side, handle};

impl Plan {
    /// The edits of one site. `definition` is an item that defines the crate's sandboxes.
    pub fn host_edits(&self, index: usize, definition: &TokenStream) -> Edits {
        let (site, mut edits) = (&self.sites[index], Edits::default());
        let (def, file) = (site.def(), site.def().file());
        // Generated items go at the end of the site or of a module, where no attribute of another
        // item can apply to them.
        let end_for = |item: Def| if item == def { site.range.end } else { item.scope().end };
        let is_module = site.is((def, None)) && matches!(def.item, Item::Mod(_));
        let mut derived = Vec::new();
        for member in self.members.iter().filter(|member| member.site == index) {
            let (signature, anchor) = (&member.function.signature, self.anchor(member));
            let Some(call) = &member.call else {
                if self.touches_handles(member) {
                    edits.remove(file, member.range.clone());
                }
                continue;
            };
            let keeps_body =
                !self.touches_handles(member) && !call.crossing.variants[0].outcome.is_iterator();
            let uses = (!keeps_body).then(|| self.uses(member));
            let definition = self.definition_in(member, definition);
            let stub = self.stub(member, call, Side::Host, quote!(#definition #uses));
            if let Some(block) = &member.derived {
                derived.push((member.unit.0, block.trait_.clone(), stub));
                continue;
            }
            if let Some((bounds, items)) = restrict(&member.function, &call.crossing)
                .filter(|_| site.unit.1.is_none() && !matches!(site.kind, Kind::Block { .. }))
            {
                edits.insert(file, member.body.start, bounds, anchor);
                edits.insert(file, end_for(member.unit.0), items, anchor);
            }
            // The original stays for the compiler and the editor to check, and is never compiled.
            let (bindings, original) =
                (name_parameters(signature, file, &mut edits), format_ident!("{ORIGINAL}"));
            let body = match (keeps_body, bindings.is_empty()) {
                (false, _) => stub,
                (true, true) => quote!({ if false #original else #stub }),
                (true, false) => quote!({ if false { #bindings #original } else #stub }),
            };
            edits.replace(file, member.body.clone(), body, anchor);
            if let Kind::Block { head, body, .. } = &site.kind {
                let captures = signature.inputs.iter().filter_map(|it| {
                    if let syn::FnArg::Typed(it) = it { plain_name(&it.pat) } else { None }
                });
                edits.replace(file, head.clone(), signature, anchor);
                let call = quote!(sandboxed_block(#(#captures),*));
                edits.replace(file, body.end..site.range.end, call, anchor);
            } else if !keeps_body {
                edits.insert(file, member.range.start, quote!(#[allow(unused_mut)]), anchor);
            }
        }
        for body in members::inactive_bodies(site) {
            let message = "wasmify cannot tell that this function exists, and has not sandboxed it; its `cfg` may \
                           name only features, the target and `test`";
            let error = quote!({ ::core::compile_error!(#message) });
            edits.replace(file, body.clone(), error, body.start);
        }
        for item in self.krate.defs().filter(|item| site.covers(*item) && item.active.ever()) {
            let ty = item.self_type();
            if self.types.handles.contains_key(&item) {
                let impls = handle::derived(item).0.into_iter().map(|block| {
                    let stub = derived.iter().find(|it| it.0 == item && it.1 == block.trait_);
                    handle::with_body(&block, &stub.map(|it| it.2.clone()).unwrap_or_default())
                });
                let (stand_in, wire) = (handle::definition(item), handle::wire(item, Side::Host));
                let gate = gate(item.active);
                let items = [stand_in, wire].into_iter().chain(impls).map(|it| quote!(#gate #it));
                edits.remove(file, item.range.clone());
                edits.insert(file, end_for(item), quote!(#(#items)*), item.name_offset());
            } else if ty.is_some_and(|ty| self.types.handles.contains_key(&ty))
                && item.as_impl().is_some_and(members::is_guest_only)
                || is_module && item != def && self.is_private_and_touches_handles(item, ty)
            {
                edits.remove(file, item.range.clone());
            }
        }
        if is_module {
            let allow = quote!(#[allow(dead_code, unused_imports)]);
            edits.insert(file, def.range.start, allow, def.range.start);
        }
        edits
    }

    pub(super) fn stub(
        &self,
        member: &Member,
        call: &Call,
        side: Side,
        more: TokenStream,
    ) -> TokenStream {
        let wire = self.wire(&call.crossing, member.function.scope, side).unwrap_or_default();
        let stub = Stub {
            function: &member.function,
            crossing: &call.crossing,
            sandbox: (side == Side::Host).then(|| self.library.find(call.sandbox)),
            export: call.export,
            may_be_flat: !self.library.relays(call.sandbox),
            items: quote!(#wire #more),
        };
        stub.body()
    }

    pub fn anchor(&self, member: &Member) -> usize {
        member.blame(range_of(&member.function.signature.ident).start)
    }

    /// The definition of the sandboxes, if this member's stub is to hold it. In each of the normal
    /// and the test build, the first stub that exists there does.
    fn definition_in(&self, member: &Member, definition: &TokenStream) -> Option<TokenStream> {
        let is_first = |exists: fn(Active) -> bool| {
            self.calls()
                .find(|(it, _)| exists(it.active))
                .is_some_and(|(it, _)| std::ptr::eq(it, member))
        };
        let active = Active { normal: is_first(|it| it.normal), test: is_first(|it| it.test) };
        let gate = gate(active);
        active.ever().then(|| quote!(#gate #definition))
    }

    /// Whether its body may use the fields of a type that has none on the host.
    fn touches_handles(&self, member: &Member) -> bool {
        let handles = &self.types.handles;
        let reach = || self.reach(None, |it| std::ptr::eq(it, member));
        !handles.is_empty() && reach().defs().any(|def| handles.contains_key(&def))
    }

    /// Whether an item is an `impl` block of a private type, and mentions a type that lives in the
    /// guest.
    fn is_private_and_touches_handles(&self, item: Def, ty: Option<Def>) -> bool {
        let handles: Vec<_> = self.types.handles.keys().map(|def| def.name()).collect();
        ty.is_some_and(super::sites::is_private)
            && mentions::has_word(quote::ToTokens::to_token_stream(item.item), &handles)
    }

    /// Statements that mention what a removed body uses, so that the host gets no warnings about
    /// unused items.
    fn uses(&self, member: &Member) -> TokenStream {
        let (scope, mut paths) = (member.function.scope, BTreeSet::new());
        let named = member.unit.0.mentions(member.unit.1).iter();
        for mention in
            named.filter(|it| it.kind == mentions::Kind::Path && member.body.contains(&it.at))
        {
            let statement = |meaning: &Meaning| {
                let Meaning::Item(def) = meaning else { return None };
                let is_there = def.active == Active::ALWAYS
                    && !self.sites.iter().any(|site| site.covers(*def));
                let operator = match def.item {
                    Item::Fn(it) if !is_generic(&it.sig) => "",
                    Item::Const(_) => "",
                    Item::Static(_) => "&raw const",
                    _ => return None,
                };
                is_there.then(|| format!("let _ = {operator} {};", mention.path.join("::")))
            };
            let found = Resolver::default().path(scope, &mention.path, false);
            paths.extend(found.iter().find_map(statement));
        }
        let imports =
            scope.imports.iter().filter(|it| scope.0.nodes[it.node].active == Active::ALWAYS);
        let imports = imports.filter_map(|it| it.name.as_ref()).filter(|name| *name != "_");
        paths.extend(imports.map(|name| format!("use self::{name} as _;")));
        let statements: TokenStream =
            paths.into_iter().collect::<String>().parse().unwrap_or_default();
        quote!(#[allow(warnings)] const _: () = { #statements };)
    }
}

/// The attribute for an item that exists in these builds.
fn gate(active: Active) -> Option<TokenStream> {
    (active != Active::ALWAYS)
        .then(|| if active.test { quote!(#[cfg(test)]) } else { quote!(#[cfg(not(test))]) })
}

fn is_generic(signature: &syn::Signature) -> bool {
    signature.generics.params.len() > signature.generics.lifetimes().count()
        || mentions::has_word(quote!(#signature), &["impl"])
}

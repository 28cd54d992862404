//! Which parameters are handles, and the table of each kind of handle.

use proc_macro2::{Ident, TokenStream};
use quote::quote;

use super::fields::{Flow, Use};
use super::pointer::Site;
use super::{Mapped, Tables, number, option, position};
use crate::interface::Type;
use crate::names::Namer;
use crate::recipe::{Annotation, Role};

/// What a function does with a handle.
#[derive(Clone, Copy)]
pub(super) struct Holds<'a> {
    pub kind: &'a str,
    /// The function makes it.
    pub new: bool,
    /// It is stored through the parameter, or returned.
    pub out: bool,
}

impl<'a> Tables<'a> {
    pub(super) fn holds(
        &mut self,
        ty: &'a Type,
        note: &Annotation,
        is_result: bool,
    ) -> Mapped<Option<Holds<'a>>> {
        let out = is_result || note.is == Some(Role::Out);
        let held = if out && !is_result { self.interface.through_pointer(ty) } else { ty };
        let handles = &self.recipe.handles;
        let fits =
            |kind: &&String| self.handle_type(kind).is_some_and(|it| self.same_pointee(it, held));
        let kind = match (&note.handle, note.is) {
            (Some(named), _) => match handles.get_key_value(named) {
                Some((kind, _)) if fits(&kind) => kind,
                Some((_, entry)) => {
                    self.export(&entry.free)?;
                    return Err(format!(
                        "a parameter does not have the type of the handle `{named}`"
                    ));
                }
                None => return Err(format!("the recipe has no handle `{named}`")),
            },
            (None, None | Some(Role::Stream | Role::Init))
                if !is_result && note.value.is_none() =>
            {
                let is_bare = self.interface.points_to_bytes(ty);
                match handles.keys().filter(fits).collect::<Vec<_>>()[..] {
                    [only] if !is_bare => only,
                    [_, _, ..] if !is_bare => return Err("say which `handle` it takes".to_owned()),
                    _ => return Ok(None),
                }
            }
            _ => return Ok(None),
        };
        // Handles that one function frees are of one kind.
        let (kind, entry) =
            handles.iter().find(|(_, it)| it.free == handles[kind].free).ok_or("no handle")?;
        let is_init = note.is == Some(Role::Init);
        if is_init && entry.state.is_none() {
            return Err(format!(
                "say which private pointer of the struct is the `state` of the handle `{kind}`"
            ));
        }
        if out && entry.state.is_some() {
            return Err(format!(
                "a `{kind}` is a struct of the caller's, which the library cannot hand out"
            ));
        }
        self.export(&entry.free)?;
        self.kinds.entry(kind).or_default();
        Ok(Some(Holds { kind, new: out || is_init, out }))
    }

    pub(super) fn handle(
        &mut self,
        ty: &'a Type,
        note: &Annotation,
        holds: Holds<'a>,
        site: &Site<'_, 'a>,
        is_main: bool,
    ) -> Mapped<TokenStream> {
        let pointer = self.interface.pointer(ty);
        let (flow, usage) = match (holds.new, pointer.is_none_or(|it| it.mutable)) {
            (true, _) => (Flow::Init, quote!(Init)),
            (_, true) => (Flow::InOut, quote!(Change)),
            (_, false) => (Flow::In, quote!(Read)),
        };
        let streams = note.is == Some(Role::Stream);
        let fields = match (self.recipe.handles[holds.kind].state.as_deref(), pointer) {
            (state @ Some(_), Some(pointer)) => {
                let fields = self.fields(
                    &pointer.to,
                    note,
                    Use { flow, streams, state, foreign: !is_main, ..site.how },
                )?;
                quote!(#fields)
            }
            _ if streams => {
                return Err(format!(
                    "say which private pointer is the `state` of `{}`",
                    holds.kind
                ));
            }
            _ => quote!(&[]),
        };
        *self.kinds.entry(holds.kind).or_default() |= !is_main;
        let (kind, kept) = (kind_name(holds.kind), site.kept(note)?);
        Ok(
            quote!(Shape::Handle { kind: &#kind, fields: #fields, usage: Usage::#usage, kept: #kept }),
        )
    }

    /// The runtime's `Kind`.
    pub(super) fn kind(&mut self, name: &'a str, replayed: bool) -> Mapped<TokenStream> {
        let entry = &self.recipe.handles[name];
        let object = entry.state.as_ref().map(|state| {
            let pointer = self.handle_type(name).and_then(|ty| self.interface.pointer(ty));
            let to = &pointer.ok_or("a handle with a `state` must be a pointer to a struct")?.to;
            let fields = super::fields::scope(self.structure(to)?.1);
            let at = position(&fields, state)?;
            self.interface.pointer(fields[at].1).ok_or("its `state` is not a pointer")?;
            let (size, offset) = (number(self.size(to)?), self.offset(to, at)?);
            Ok::<_, String>(quote!((#size, #offset)))
        });
        let object = option(object.transpose().map_err(|why| format!("handles.{name}: {why}"))?);
        let (free, with) =
            (number(self.export(&entry.free)?), entry.with.iter().map(|it| number(*it)));
        let (constant, zeroed) = (kind_name(name), entry.zeroed);
        Ok(quote!(static #constant: Kind = Kind {
            name: #name, free: #free, free_with: &[#(#with),*], object: #object, zeroed: #zeroed, replayed: #replayed
        };))
    }

    pub(super) fn handle_type(&self, kind: &str) -> Option<&'a Type> {
        let free = self.interface.function(&self.recipe.handles.get(kind)?.free)?;
        free.signature.as_ref().ok()?.params.first().map(|param| &param.ty)
    }

    /// Whether two types are pointers to the same, or the same struct around a pointer.
    pub(super) fn same_pointee(&self, one: &Type, other: &Type) -> bool {
        let interface = self.interface;
        match (interface.pointer(one), interface.pointer(other)) {
            (Some(one), Some(other)) => interface.resolve(&one.to) == interface.resolve(&other.to),
            _ => {
                interface.pointee(one).is_some()
                    && interface.resolve(one) == interface.resolve(other)
            }
        }
    }
}

pub(super) fn kind_name(name: &str) -> Ident {
    Namer::default().rust(&format!("HANDLE_{name}"))
}

//! The shape of a function pointer of the caller's.

use proc_macro2::TokenStream;
use quote::quote;

use super::layout::host_scalar;
use super::pointer::Site;
use super::{Mapped, Scope, Tables, number, option, position};
use crate::abi::{self, MAX_FLAT_PARAMS};
use crate::host::flat_type;
use crate::interface::Type;
use crate::recipe::{Annotation, Role, Term};

impl<'a> Tables<'a> {
    pub(super) fn callback(
        &mut self,
        ty: &'a Type,
        note: &Annotation,
        site: &Site<'_, 'a>,
    ) -> Mapped<TokenStream> {
        let signature = match self.interface.resolve(ty) {
            Type::Function(it) if !it.variadic && it.params.len() <= MAX_FLAT_PARAMS => it,
            _ => return Err("it is not a pointer to a function that a guest can call".to_owned()),
        };
        let scope: Vec<_> = signature.params.iter().map(|it| (&*it.name, &it.ty)).collect();
        let (kept, blank) = (site.kept(note)?, Annotation::default());
        let mut notes = note.args.iter().flatten();
        if let Some(unknown) = notes.clone().find_map(|(name, _)| position(&scope, name).err()) {
            return Err(format!("among its parameters, {unknown}"));
        }
        let given = scope.iter().map(|(name, ty)| {
            let note =
                notes.clone().find(|(other, _)| other == name).map_or(&blank, |(_, note)| note);
            self.given(ty, note, &scope, site, kept)
                .map_err(|why| format!("its parameter `{name}`: {why}"))
        });
        let given = given.collect::<Mapped<Vec<_>>>()?;

        let mut contexts = notes.by_ref().filter(|(_, note)| note.is == Some(Role::Context));
        let context = match (contexts.next(), contexts.next()) {
            (None, _) => None,
            (Some((_, note)), None) => context(note, site)?.map(number),
            _ => return Err("a callback has only one context".to_owned()),
        };
        let result =
            match (self.interface.resolve(&signature.result), self.scalar(&signature.result)) {
                (Type::Void, _) => None,
                (_, Some(_)) => Some(self.number(&signature.result, &blank, false)?),
                _ => return Err("a callback can return only a number".to_owned()),
            };
        let host = |ty| self.scalar(ty).map(host_scalar);
        let host_params = scope.iter().map(|(_, ty)| host(ty).unwrap_or(quote!(*mut u8)));
        let host_result = host(&signature.result).unwrap_or(quote!(()));
        let flat = abi::flatten(self.interface, signature);
        let guest_params = flat.params.iter().map(|(_, flat)| flat_type(*flat));
        let guest_result = flat.result.map_or(quote!(()), flat_type);
        let (result, context) = (option(result), option(context));
        Ok(quote!(Shape::Callback(&Callback {
            params: &[#(#given),*],
            result: #result,
            context: #context,
            kept: #kept,
            install: install::<(#(#guest_params,)*), #guest_result>,
            invoke: invoke::<(#(#host_params,)*), #host_result>,
        })))
    }

    fn given(
        &mut self,
        ty: &'a Type,
        note: &Annotation,
        scope: &Scope<'a>,
        site: &Site<'_, 'a>,
        kept: bool,
    ) -> Mapped<TokenStream> {
        if self.scalar(ty).is_some() {
            return self.number(ty, note, true).map(|number| quote!(Given::Number(#number)));
        }
        let to =
            &self.interface.pointer(ty).ok_or("it is neither a number nor a pointer to data")?.to;
        let subject = site.how.subject.filter(|(subject, _)| self.same_pointee(subject, ty));
        let (size, optional) = (self.same_bytes(to).map(number), note.optional);
        let len = note.len.as_ref().map(|len| self.expression("len", len, scope)).transpose()?;
        Ok(match (note.is, len, size, subject) {
            (Some(Role::Context), ..) => quote!(Given::Context),
            (None, .., Some((_, is_struct))) if !(is_struct && kept) => quote!(Given::Subject),
            (Some(Role::Input | Role::Array | Role::String), Some(len), Some(size), _) => {
                quote!(Given::Input { size: #size, len: #len })
            }
            (Some(Role::Output), Some(len), Some(size), _) => {
                quote!(Given::Output { size: #size, len: #len })
            }
            (Some(Role::String), None, ..) if self.interface.is_bytes(to) => {
                quote!(Given::String { optional: #optional })
            }
            (Some(Role::Strings), None, ..) => quote!(Given::Strings),
            _ => return Err("the recipe does not say what this pointer is".to_owned()),
        })
    }
}

/// The neighbour that holds a callback's context, unless its handle does.
fn context(note: &Annotation, site: &Site) -> Mapped<Option<usize>> {
    let is_context = |name: &str| (site.notes)(name).is_some_and(|it| it.is == Some(Role::Context));
    let slots: Vec<_> =
        (0..site.scope.len()).filter(|slot| is_context(site.scope[*slot].0)).collect();
    match (note.value.as_ref().map(|value| &value.term), &slots[..]) {
        (Some(Term::Name(name)), _) if is_context(name) => position(site.scope, name).map(Some),
        (None, [only]) => Ok(Some(*only)),
        (None, []) if site.how.subject.is_some() => Ok(None),
        _ => Err("say, as its `value`, which `context` the callback is given".to_owned()),
    }
}

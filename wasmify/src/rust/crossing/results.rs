//! Decides how a function's result crosses, and which arguments it borrows from.

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote};
use syn::{Type, parse_quote};

use super::mapper::Mapper;
use super::objects::{Object, Role};
use super::survey::{self, ELIDED, Survey, lifetime_name};
use super::{Param, Pass, Planner, generics, object_name, type_of};
use crate::rust::model::mentions::has_word;
use crate::rust::model::{Def, names};
use crate::syntax::{last_name, spell};

/// The traits that an iterator in the guest has on the host.
const LAZY: [&str; 5] = ["Iterator", "IntoIterator", "Send", "Sync", "Unpin"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    Value,
    /// `impl Iterator`, which stays in the guest. The message's type is that of its items.
    Lazy,
    /// `impl Iterator`, whose items are collected.
    Items,
    /// The `&mut Self` that the method was called on.
    Receiver,
    /// `&dyn Trait`, by way of the struct that a proxy has added for the trait.
    Object,
    Formatted,
    Hashed,
}

impl Outcome {
    pub fn is_iterator(self) -> bool {
        matches!(self, Outcome::Lazy | Outcome::Items)
    }
}

impl Planner<'_> {
    pub(super) fn outcome(&self, ty: Type, params: &[Param]) -> (Outcome, Type) {
        let has = |pass| params.iter().any(|it| it.pass == pass);
        let receiver = params.first().filter(|it| it.name == "self" && it.behind == Some(true));
        match &ty {
            _ if has(Pass::Formatter) => (
                Outcome::Formatted,
                parse_quote!(::std::option::Option<(::std::string::String, ::std::vec::Vec<u32>)>),
            ),
            _ if has(Pass::Hasher) => (Outcome::Hashed, parse_quote!(::std::vec::Vec<u8>)),
            Type::Reference(it)
                if it.mutability.is_some()
                    && receiver.is_some_and(|own| own.ty == *it.elem)
                    && !self.is_indexing() =>
            {
                (Outcome::Receiver, parse_quote!(()))
            }
            Type::Reference(it)
                if let (None, Some(holder)) = (it.mutability, self.holder(&it.elem)) =>
            {
                let lifetime = &it.lifetime;
                (Outcome::Object, parse_quote!(&#lifetime #holder))
            }
            Type::ImplTrait(it) => {
                let bounds =
                    || generics::traits(&it.bounds).filter_map(|path| path.segments.last());
                let mut iterators =
                    bounds().filter(|it| it.ident.to_string().ends_with("Iterator"));
                // The iterator could use nothing that ends with the call.
                let is_lazy = self.function.may_stay
                    && self.instance.is_empty()
                    && self.kept.is_none()
                    && bounds().all(|it| LAZY.iter().any(|name| it.ident == name))
                    && !params.iter().any(|it| it.is_written_back() || it.pass == Pass::Lent);
                match iterators.find_map(generics::argument) {
                    Some(item) if is_lazy => (Outcome::Lazy, item),
                    Some(item) => (Outcome::Items, parse_quote!(::std::vec::Vec<#item>)),
                    None => (Outcome::Value, ty.clone()),
                }
            }
            _ => (Outcome::Value, ty),
        }
    }

    fn holder(&self, ty: &Type) -> Option<Type> {
        let scope = self.function.scope;
        let of = match ty {
            Type::Paren(inner) => return self.holder(&inner.elem),
            Type::TraitObject(object) => {
                names::local_at(scope, generics::traits(&object.bounds).next()?)?
            }
            _ => return None,
        };
        let name = object_name(of.name());
        let path = names::path_to(of.scope().defs().find(|def| def.name() == name)?, &name, scope)?;
        syn::parse_str(&format!("crate::{}", path.join("::"))).ok()
    }

    /// Whether the method's name ends in `_mut`. Such a method returns a part of `self`, even if
    /// that part has the type `Self`.
    fn is_indexing(&self) -> bool {
        self.function.signature.ident.to_string().ends_with("_mut")
    }

    /// Takes the host's own values out of a result's type, which leaves that of the message. Gives the
    /// expression that puts them back into `__result`. `None` if one lies where that cannot be done.
    pub(super) fn completion(&self, ty: &mut Type) -> Option<TokenStream> {
        let names: Vec<_> = self.hosted.iter().map(|it| it.0.to_string()).collect();
        let names: Vec<_> = names.iter().map(String::as_str).collect();
        let replace = |ty: &mut Type, value: &TokenStream| {
            let spelt = spell(ty);
            let is_built = |(name, object): &(syn::Ident, Object)| match object.role {
                Role::Deserialize => *name == spelt,
                _ => object.builds() && spelt == format!("{name}::Value"),
            };
            if self.hosted.iter().any(is_built) {
                *ty = parse_quote!(u32);
                Some(quote!(__builder.take(#value)?))
            } else if self.kept.as_ref().is_some_and(|it| *it == spelt) {
                *ty = parse_quote!(());
                Some(quote!(__kept.take()?))
            } else if last_name(ty).is_some_and(|it| it == "IntoInnerError") {
                // The handle in it has failed to give its object back, and loses that.
                Some(value.clone())
            } else {
                self.handle(ty).map(|_| quote!(__rt::Keeps::keeping(#value, &__kept)))
            }
        };
        let has_any = |ty: &Type| has_word(ty.to_token_stream(), &names);
        Mapper { scope: self.function.scope, has_any: &has_any, replace: &replace }
            .map(ty, quote!(__result))
    }

    /// If the result has a part of a `&mut` slice of values, the message has that part's range. Gives
    /// the host's and the guest's expression that convert `__result`.
    pub(super) fn view(&self, ty: &mut Type, params: &mut [Param]) -> Option<[TokenStream; 2]> {
        let inputs = self.function.signature.inputs.iter().enumerate();
        let mut views =
            inputs.filter_map(|(index, input)| match (&params[index], type_of(input)) {
                (
                    Param { pass: Pass::MutSlice, is_optional: false, ty, .. },
                    Type::Reference(it),
                ) if spell(ty) != "[u8]" => {
                    let lifetime = it.lifetime.as_ref()?;
                    Some((index, spell(&quote!(&#lifetime #ty))))
                }
                _ => None,
            });
        let (index, view) = views.find(|(_, view)| spell(ty).contains(view))?;
        let (name, written) = (format_ident!("__a{index}"), ty.clone());
        let mut convert = |function: TokenStream, whole: TokenStream| {
            let replace = |ty: &mut Type, value: &TokenStream| {
                let is_view = spell(ty) == view;
                is_view
                    .then(|| *ty = parse_quote!((u32, u32)))
                    .map(|()| quote!(__rt::#function(#whole, #value)?))
            };
            *ty = written.clone();
            Mapper {
                scope: self.function.scope,
                has_any: &|ty| spell(ty).contains(&view),
                replace: &replace,
            }
            .map(ty, quote!(__result))
        };
        let both = convert(quote!(part_at), quote!(&#name[..]))
            .zip(convert(quote!(range_of), quote!(__whole)))
            .map(Into::into);
        params[index].is_viewed = both.is_some();
        if both.is_none() {
            *ty = written;
        }
        both
    }

    /// Finds the arguments that the new value of a `&mut` argument may borrow from.
    pub(super) fn lend_to_arguments(&self, params: &mut [Param]) {
        let changed = params.iter().filter(|it| it.is_written_back() && it.survey.borrows);
        let lifetimes: Vec<_> = changed.flat_map(|it| it.survey.inner_lifetimes.clone()).collect();
        for (param, input) in params.iter_mut().zip(&self.function.signature.inputs) {
            if let (Pass::Value, Type::Reference(it)) = (param.pass, type_of(input)) {
                param.lends |= it
                    .lifetime
                    .as_ref()
                    .is_some_and(|it| lifetimes.contains(&it.ident.to_string()));
            }
        }
    }

    /// Finds the arguments that the result borrows from.
    pub(super) fn lend(&self, result: &Survey, params: &mut [Param]) -> Result<(), String> {
        let (signature, mut lifetimes) = (&self.function.signature, result.lifetimes.iter());
        let (Some(lifetime), more) = (lifetimes.next(), lifetimes.next().is_some()) else {
            return Ok(());
        };
        let from_self =
            lifetime == ELIDED && signature.receiver().is_some_and(|it| it.reference.is_some());
        let (mut lent, mut keeps) = (false, false);
        for (param, input) in params.iter_mut().zip(&signature.inputs) {
            if from_self && param.name != "self" {
                continue;
            }
            let fits = |name: &str| name == lifetime || lifetime == ELIDED;
            let outer = match type_of(input) {
                Type::Reference(it) => Some(lifetime_name(it.lifetime.as_ref())),
                _ => None,
            };
            let inner = if let Type::Reference(it) = &param.ty { &*it.elem } else { &param.ty };
            let handle = self.handle(inner);
            let has_inner = || {
                let inner = survey::of_type(self.classes, self.function.scope, inner);
                inner.is_ok_and(|it| it.lifetimes.iter().any(|name| fits(name)))
            };
            // If the result has two lifetimes and one is elided, that one is the lifetime of
            // `self`, and the other outlives it.
            if outer.as_deref().is_some_and(fits) && (!more || from_self) {
                if param.pass == Pass::MutSlice
                    && spell(&param.ty) == "[u8]"
                    && !lent
                    && !result.borrows_mutably
                {
                    param.pass = Pass::LentBytes;
                } else if param.is_written_back() {
                    return Err("a result cannot borrow from a `&mut` argument, except as a shared part of one slice; return an owned value or a range".into());
                }
                param.lends = matches!(param.pass, Pass::Value | Pass::MutHandle | Pass::LentBytes);
                keeps |= handle.is_some();
            } else if !more && !param.is_optional && has_inner() {
                match handle.and_then(Def::generics) {
                    Some(generics) => param.passes_borrow = generics.lifetimes().next().is_some(),
                    None => param.lends_inner = param.pass == Pass::Value,
                }
                keeps |= param.passes_borrow;
            }
            lent |= param.lends || param.passes_borrow || param.lends_inner;
        }
        if result.borrows && !lent || result.borrows_values && !keeps {
            return Err("a result can borrow text or a slice of numbers from a reference argument, and anything \
                        from a type that lives in the sandbox; return an owned value or an index".into());
        }
        Ok(())
    }
}

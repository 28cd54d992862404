//! Decides how one argument crosses.

use quote::{ToTokens, quote};
use syn::{FnArg, Ident, Item, Type, parse_quote};

use super::generics::{self, Adapter};
use super::objects::{Method, Object, Role};
use super::survey::{self, Survey, lifetime_name};
use super::{Planner, Problem, paths, plain_name, unnamed};
use crate::rust::model::mentions::has_word;
use crate::rust::model::names;
use crate::syntax::{last_name, spell, words};

pub struct Param {
    /// What the stub's signature calls it.
    pub name: Ident,
    pub adapter: Option<Adapter>,
    /// Whether the function takes a reference to the adapter's type, and if so a mutable one.
    pub behind: Option<bool>,
    /// Whether that reference is a `&mut` in an `Option`.
    pub is_optional: bool,
    /// The type that the message has.
    pub ty: Type,
    pub pass: Pass,
    /// Whether the result, or the new value of a `&mut` argument, may borrow from it.
    pub lends: bool,
    /// Whether the result may borrow from what the references inside it point to.
    pub lends_inner: bool,
    /// Whether this is a handle with a lifetime, and the result may borrow from what the handle
    /// borrows.
    pub passes_borrow: bool,
    /// Whether it is a `&mut` slice of which the result has a part.
    pub is_viewed: bool,
    /// Whether it is a handle, or a reference to one.
    pub is_handle: bool,
    /// For [`Pass::Fields`], each field and whether it is a `&mut` slice.
    pub fields: Vec<(syn::Member, bool)>,
    /// `Box` or `Arc`, if an object is in one.
    pub pointer: Option<Ident>,
    pub survey: Survey,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pass {
    /// By value, or by shared reference.
    Value,
    /// `&mut` of a value, which is written back.
    Mut,
    MutSlice,
    /// `&mut [u8]` that the result borrows from.
    LentBytes,
    /// `&mut` of a struct that has `&mut` slices. It is written back field by field.
    Fields,
    MutHandle,
    /// An object of the host's that the guest can call during this call.
    Lent,
    /// One that the handle in the result keeps.
    Kept,
    /// One that the guest may keep for as long as it likes.
    Stored,
    Formatter,
    Hasher,
}

impl Param {
    pub fn object(&self) -> Option<&Object> {
        if let Some(Adapter::Object(object)) = &self.adapter { Some(object) } else { None }
    }

    pub fn is_written_back(&self) -> bool {
        matches!(self.pass, Pass::Mut | Pass::MutSlice | Pass::Fields)
    }
}

/// The argument of a type with one of these names.
fn inside(ty: &Type, names: &[&str]) -> Option<(Ident, Type)> {
    let Type::Path(path) = ty else { return None };
    let last = path.path.segments.last().filter(|it| names.iter().any(|name| it.ident == name))?;
    Some((last.ident.clone(), generics::argument(last)?))
}

impl Planner<'_> {
    pub(super) fn param(&mut self, index: usize, input: &FnArg) -> Result<Param, Problem> {
        let (name, written, blamed): (_, _, &dyn ToTokens) = match input {
            FnArg::Receiver(it) => (Ident::from(it.self_token), &*it.ty, &it.self_token),
            FnArg::Typed(it) => {
                (plain_name(&it.pat).unwrap_or_else(|| unnamed(index)), &*it.ty, &it.ty)
            }
        };
        let refuse = |why: &str| Problem::at(&blamed, format!("`{}` {why}", spell(written)));
        let optional = inside(written, &["Option"]).map(|it| it.1);
        let optional =
            optional.filter(|it| matches!(it, Type::Reference(it) if it.mutability.is_some()));
        let own = if spell(written) == "Self" { self.fill(written) } else { written.clone() };
        let whole = optional.as_ref().unwrap_or(&own);
        let reference = if let Type::Reference(it) = whole { Some(it) } else { None };
        let behind = reference.map(|it| it.mutability.is_some());
        let inner = reference.map_or(whole, |it| &it.elem);
        let lifetime = reference.and_then(|it| it.lifetime.as_ref());

        let pointed = inside(inner, &["Box", "Arc"]).filter(|it| !spell(&it.1).contains("Error"));
        let pointed = pointed.and_then(|(pointer, ty)| match self.function.adapter(&ty)? {
            object @ Adapter::Object(_) => Some((pointer, object, ty)),
            _ => None,
        });
        let (pointer, mut adapter, inner) = match pointed {
            Some((pointer, object, ty)) => (Some(pointer), Some(object), ty),
            None => (None, self.function.adapter(inner), inner.clone()),
        };
        let (mut fields, mut found) = (Vec::new(), Survey::default());
        let (pass, ty): (_, Type) = match (&mut adapter, behind) {
            (Some(_), _) if optional.is_some() => {
                return Err(refuse("cannot be optional; pass the `&mut` by itself"));
            }
            (Some(Adapter::AsRef(target)), _) => (Pass::Value, parse_quote!(&#lifetime #target)),
            (Some(Adapter::Into(target)), None) => (Pass::Value, target.clone()),
            (Some(Adapter::Items(item, false)), None) => {
                (Pass::Value, parse_quote!(::std::vec::Vec<#item>))
            }
            (Some(Adapter::Items(item, true)), None) => {
                (Pass::Value, parse_quote!(::std::vec::Vec<&#item>))
            }
            (Some(Adapter::Hasher), Some(true)) => (Pass::Hasher, parse_quote!(())),
            (Some(Adapter::Object(object)), _) => {
                self.methods(object).map_err(|why| refuse(&why))?;
                let outlives = match (behind, &inner) {
                    (Some(_), _) => {
                        lifetime.map(|it| it.ident.to_string()).filter(|it| it != "static")
                    }
                    (None, Type::TraitObject(_)) => {
                        object.outlives.clone().or(Some("static".into()))
                    }
                    (None, _) => object.outlives.clone(),
                };
                let is_whole = behind.is_none() && pointer.is_none();
                (self.hold(object, &inner, is_whole, outlives).map_err(refuse)?, parse_quote!(()))
            }
            (Some(_), _) => {
                return Err(refuse(
                    "is a reference to a type that would have to be consumed; take it by value",
                ));
            }
            (None, Some(true)) => {
                let inner = self.fill(&inner);
                let is_formatter = last_name(&inner).is_some_and(|it| it == "Formatter");
                match inner {
                    _ if is_formatter
                        && names::local_type(self.function.scope, &inner).is_none() =>
                    {
                        (Pass::Formatter, parse_quote!(()))
                    }
                    _ if spell(&inner) == "str" => {
                        return Err(refuse("cannot be written back; pass `&mut String`"));
                    }
                    _ if self.handle(&inner).is_some() => (Pass::MutHandle, inner),
                    Type::Slice(_) => (Pass::MutSlice, inner),
                    _ if let Some(parts) = self.fields(&inner).filter(|_| optional.is_none()) => {
                        (fields, found) = parts;
                        (Pass::Fields, inner)
                    }
                    _ => (Pass::Mut, inner),
                }
            }
            (None, _) => (Pass::Value, own.clone()),
        };
        let ty = self.fill(&ty);
        let mut survey = if pass == Pass::Fields { found } else { self.survey(blamed, &ty)? };
        if survey.borrows_mutably
            || survey.borrows_values && matches!(pass, Pass::Mut | Pass::MutSlice | Pass::Fields)
        {
            return Err(refuse(
                "cannot be written back: a `&mut` can hold references only to text and to slices of numbers, and must be an argument by itself or in an `Option`",
            ));
        }
        survey.inner_lifetimes = survey.lifetimes.clone();
        if behind == Some(true) {
            survey.lifetimes.insert(lifetime_name(lifetime));
        }
        let target = if let Type::Reference(it) = &ty { &*it.elem } else { &ty };
        let is_handle = self.handle(target).is_some() && optional.is_none();
        let (lends, passes_borrow, is_optional) = (false, false, optional.is_some());
        Ok(Param {
            name,
            adapter,
            behind,
            is_optional,
            ty,
            pass,
            lends,
            lends_inner: false,
            is_viewed: false,
            passes_borrow,
            is_handle,
            fields,
            pointer,
            survey,
        })
    }

    /// Says how long the guest can reach an object, which lives for as long as `outlives`.
    fn hold(
        &self,
        object: &Object,
        ty: &Type,
        is_whole: bool,
        outlives: Option<String>,
    ) -> Result<Pass, &'static str> {
        let function = self.function;
        let result = self.fill(&generics::result_of(&function.signature.output));
        let own = function.owner.iter().filter(|_| function.signature.receiver().is_some());
        let own = own.map(|it| &it.self_ty);
        let holders = words(quote!(#result #(#own)*));
        match outlives {
            _ if matches!(object.role, Role::Deserialize) => Err("has no value to pass; return it"),
            _ if self.kept.as_ref().is_some_and(|it| *it == spell(ty)) => is_whole
                .then_some(Pass::Kept)
                .ok_or("is the object that a handle keeps; take it by value"),
            _ if object.builds() => {
                is_whole.then_some(Pass::Lent).ok_or("is consumed; take it by value")
            }
            Some(lifetime) if lifetime == "static" => Ok(Pass::Stored),
            Some(lifetime) if holders.contains(&lifetime) && !object.uses_serde() => Err(
                "may be used after the call, and is not `'static`; make its type a parameter of the type that keeps it",
            ),
            _ => Ok(Pass::Lent),
        }
    }

    /// Checks that an object's methods can cross, and leaves out the provided ones that cannot.
    pub(super) fn methods(&mut self, object: &mut Object) -> Result<(), String> {
        let mut crossing = Vec::new();
        for method in &object.methods {
            match self.method(method) {
                Ok(method) => crossing.push(method),
                Err(_) if method.is_provided => {}
                Err(why) => {
                    let name = method.signature.as_ref().map(|it| &it.ident);
                    let what = name
                        .map_or("is a closure".to_owned(), |it| format!("has the method `{it}`"));
                    return Err(format!("{what}, {why}"));
                }
            }
        }
        object.methods = crossing;
        Ok(())
    }

    fn method(&mut self, written: &Method) -> Result<Method, String> {
        let (mut method, Method { inputs, output, .. }) = (written.clone(), written);
        let parameters: Vec<_> =
            self.function.parameters().iter().map(|it| it.0.to_string()).collect();
        if method.signature.is_none() {
            method.inputs.iter_mut().chain([&mut method.output]).for_each(|ty| *ty = self.fill(ty));
            if has_word(
                quote!(#(#inputs)* #output),
                &parameters.iter().map(String::as_str).collect::<Vec<_>>(),
            ) {
                return Err(
                    "whose types have a parameter; pass and return values of fixed types".into()
                );
            }
        }
        let survey = |ty: &Type| {
            survey::of_type(self.classes, method.scope, ty)
                .map_err(|it| format!("where {}", it.message))
        };
        let mut all = survey(&method.output)?;
        if all.borrows_mutably
            || all.borrows
                && (method.signature.is_none()
                    || all.lifetimes.iter().any(|it| it != survey::ELIDED))
        {
            return Err("whose result borrows from an argument; return an owned value".into());
        }
        for input in &method.inputs {
            let (is_mutable, found) = match input {
                Type::Reference(it) if it.mutability.is_some() => (true, survey(&it.elem)?),
                _ => (false, survey(input)?),
            };
            if found.borrows_mutably || is_mutable && (found.borrows || found.is_resident()) {
                return Err(
                    "with a `&mut` that cannot be written back; pass plain data in it".into()
                );
            }
            all.absorb(&found);
        }
        let moved = method.seen_from(self.function.scope).filter(|_| all.kept.is_empty());
        let moved = moved.ok_or("whose types cannot be named here; make them visible")?;
        self.all.absorb(&all);
        self.all.has_handles_in_methods |= all.is_resident();
        Ok(moved)
    }

    /// The fields of a struct that has `&mut` slices, and their survey.
    fn fields(&mut self, ty: &Type) -> Option<(Vec<(syn::Member, bool)>, Survey)> {
        let Type::Path(path) = ty else { return None };
        let def = names::type_at(self.function.scope, &path.path)?.item()?;
        let is_copied =
            survey::of_type(self.classes, self.function.scope, ty).ok()?.borrows_mutably;
        (matches!(def.item, Item::Struct(_)) && is_copied && paths::with_arguments(ty).is_empty())
            .then_some(())?;
        let (mut fields, mut all) = (Vec::new(), Survey::default());
        for (index, field) in def.fields().into_iter().enumerate() {
            let slice = match &field.ty {
                Type::Reference(it) if it.mutability.is_some() => Some(&*it.elem),
                _ => None,
            };
            let slice = slice.filter(|it| matches!(it, Type::Slice(_)));
            let found =
                survey::of_type(self.classes, def.scope(), slice.unwrap_or(&field.ty)).ok()?;
            all.absorb(&found);
            all.borrows_mutably |= found.borrows_mutably;
            all.borrows_values |= found.borrows_values;
            fields.push((
                field.ident.clone().map_or(index.into(), syn::Member::Named),
                slice.is_some(),
            ));
        }
        all.borrows = true;
        all.lifetimes = survey::of_type(self.classes, self.function.scope, ty).ok()?.lifetimes;
        self.all.absorb(&all);
        Some((fields, all))
    }
}

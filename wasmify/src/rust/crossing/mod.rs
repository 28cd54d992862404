//! Decides how each argument and the result of a function cross between host and guest, or says why
//! they cannot.
//!
//! A call sends one *message* with the arguments and gets one with the result. A type's [`Class`]
//! says whether it is copied, converted or kept in the guest. A [`Variant`] is a function with one
//! choice of types for its type parameters.
//!
//! - `survey` walks a type and gathers what its crossing takes.
//! - `standard` and `foreign` have the rules for the types of std and of other crates.
//! - `generics` chooses the types for type parameters.

pub mod foreign;
pub mod generics;
mod standard;
pub mod survey;

use quote::{ToTokens, format_ident};
use syn::{FnArg, Ident, Pat, Type, parse_quote};

use self::generics::{Adapter, Filler, Instance};
use self::survey::{ELIDED, Survey, lifetime_name};
use super::model::names::{self, SCALARS};
use super::model::{Def, Scope, range_of};
use crate::syntax::{last_name, spell};

/// The most arguments of a call that passes only numbers.
const MAX_FLAT: usize = 12;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Class {
    /// It is copied field by field.
    Value,
    /// It lives in the guest.
    Handle,
    Converted(foreign::Conversion),
}

/// The class of a type of the crate that is being sandboxed, or why it has none. `None` for the
/// types of other crates.
pub type Classes<'a> = &'a dyn Fn(Def) -> Option<Result<Class, String>>;

#[derive(Clone)]
pub struct Problem {
    /// An offset in the function's file.
    pub at: usize,
    pub message: String,
}

#[derive(Clone)]
pub struct Function {
    pub signature: syn::Signature,
    /// Its `impl` block, with only the associated types in it.
    pub owner: Option<syn::ItemImpl>,
    pub scope: Scope,
    /// What the user has listed for its type parameters.
    pub types: Vec<Type>,
    /// Whether the types for its type parameters may be guessed from this crate's code. That is
    /// safe if its callers are in this crate, since a type that is left out then fails their build.
    pub discovers: bool,
}

/// A function at one choice of types.
pub struct Variant {
    pub instance: Instance,
    pub params: Vec<Param>,
    pub outcome: Outcome,
    /// The type that the message has.
    pub result: Type,
    pub result_borrows: bool,
}

pub struct Param {
    /// What the stub's signature calls it.
    pub name: Ident,
    pub adapter: Option<Adapter>,
    /// Whether the function takes a reference to the adapter's type, and if so a mutable one.
    pub behind: Option<bool>,
    /// The type that the message has.
    pub ty: Type,
    pub pass: Pass,
    /// Whether the result may borrow from it.
    pub lends: bool,
    /// Whether this is a handle with a lifetime, and the result may borrow from what the handle
    /// borrows.
    pub passes_borrow: bool,
    pub survey: Survey,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pass {
    /// By value, or by shared reference.
    Value,
    /// `&mut` of a value, which is written back.
    Mut,
    MutSlice,
    MutHandle,
    Closure,
    Formatter,
    Hasher,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    Value,
    /// `impl Iterator`, whose items are collected.
    Items,
    /// The `&mut Self` that the method was called on.
    Receiver,
    /// `&dyn Trait`, by way of the struct that a proxy has added for the trait.
    Object,
    Formatted,
    Hashed,
}

pub struct Crossing {
    pub variants: Vec<Variant>,
    /// The survey of all its variants' types together.
    pub survey: Survey,
}

impl Problem {
    pub fn at(tokens: &impl ToTokens, message: impl Into<String>) -> Problem {
        Problem { at: range_of(tokens).start, message: message.into() }
    }
}

impl Function {
    pub fn new(
        signature: &syn::Signature,
        owner: Option<&syn::ItemImpl>,
        scope: Scope,
    ) -> Function {
        let is_type = |it: &&syn::ImplItem| matches!(it, syn::ImplItem::Type(_));
        let owner = owner.map(|block| syn::ItemImpl {
            attrs: Vec::new(),
            defaultness: None,
            unsafety: None,
            impl_token: block.impl_token,
            generics: block.generics.clone(),
            trait_: block.trait_.clone(),
            self_ty: block.self_ty.clone(),
            brace_token: block.brace_token,
            items: block.items.iter().filter(is_type).cloned().collect(),
        });
        Function { signature: signature.clone(), owner, scope, types: Vec::new(), discovers: false }
    }

    /// The function's name as messages show it, with its type and trait.
    pub fn title(&self) -> String {
        let owner = self.owner.as_ref().map(|block| match &block.trait_ {
            Some((_, of, _)) => format!("<{} as {}>::", spell(&block.self_ty), spell(of)),
            None => format!("{}::", spell(&block.self_ty)),
        });
        format!("{}{}", owner.unwrap_or_default(), self.signature.ident)
    }

    pub fn crossing(&self, classes: Classes) -> Result<Crossing, Problem> {
        let signature = &self.signature;
        if let Some(keyword) = signature.asyncness {
            return Err(Problem::at(
                &keyword,
                "an `async fn` cannot run in a sandbox; sandbox a plain function that it calls",
            ));
        }
        let mut all = Survey::default();
        let variant = |instance| self.variant(classes, instance, &mut all);
        let variants = self.instances()?.into_iter().map(variant).collect::<Result<_, _>>()?;
        Ok(Crossing { variants, survey: all })
    }

    fn variant(
        &self,
        classes: Classes,
        instance: Instance,
        all: &mut Survey,
    ) -> Result<Variant, Problem> {
        let mut filler = Filler { function: self, instance: &instance };
        let mut survey = |written: &dyn ToTokens, ty: &Type| {
            let found = survey::of_type(classes, self.scope, ty);
            found.inspect(|found| all.absorb(found)).map_err(|it| Problem::at(&written, it.message))
        };
        let mut params = Vec::new();
        for (index, input) in self.signature.inputs.iter().enumerate() {
            params.push(self.param(classes, index, input, &mut filler, &mut survey)?);
        }
        let written = generics::result_of(&self.signature.output);
        let (outcome, result) = self.outcome(filler.fill(&written), &params);
        let found = survey(&written, &result)?;
        // The stub of an instance casts its values, so the compiler does not keep their lifetimes apart.
        if !instance.is_empty() && found.lifetimes.len() + usize::from(found.has_static) > 1 {
            let why =
                "the result of a generic function can have only one lifetime; return owned values";
            return Err(Problem::at(&written, why));
        }
        self.lend(classes, &found, &mut params).map_err(|why| Problem::at(&written, why))?;
        let result_borrows = found.borrows || found.has_static;
        Ok(Variant { instance, params, outcome, result, result_borrows })
    }

    fn param(
        &self,
        classes: Classes,
        index: usize,
        input: &FnArg,
        filler: &mut Filler,
        survey: &mut dyn FnMut(&dyn ToTokens, &Type) -> Result<Survey, Problem>,
    ) -> Result<Param, Problem> {
        let (name, written, blamed): (_, _, &dyn ToTokens) = match input {
            FnArg::Receiver(it) => (Ident::from(it.self_token), &*it.ty, &it.self_token),
            FnArg::Typed(it) => {
                (plain_name(&it.pat).unwrap_or_else(|| unnamed(index)), &*it.ty, &it.ty)
            }
        };
        let refuse = |why: &str| Err(Problem::at(&blamed, format!("`{}` {why}", spell(written))));
        let reference = if let Type::Reference(it) = written { Some(it) } else { None };
        let behind = reference.map(|it| it.mutability.is_some());
        let inner = reference.map_or(written, |it| &it.elem);
        let lifetime = reference.and_then(|it| it.lifetime.as_ref());
        let mut adapter = self.adapter(inner);
        let (pass, ty): (_, Type) = match (&mut adapter, behind) {
            (Some(Adapter::AsRef(target)), _) => (Pass::Value, parse_quote!(&#lifetime #target)),
            (Some(Adapter::Into(target)), None) => (Pass::Value, target.clone()),
            (Some(Adapter::Items(item, false)), None) => {
                (Pass::Value, parse_quote!(::std::vec::Vec<#item>))
            }
            (Some(Adapter::Items(item, true)), None) => {
                (Pass::Value, parse_quote!(::std::vec::Vec<&#item>))
            }
            (Some(Adapter::Hasher), Some(true)) => (Pass::Hasher, parse_quote!(())),
            (Some(Adapter::Closure { inputs, output, .. }), _) => {
                let as_written = quote::quote!(#(#inputs)* #output).to_string();
                inputs.iter_mut().chain([&mut *output]).for_each(|ty| *ty = filler.fill(ty));
                let generic =
                    filler.instance.iter().any(|it| as_written.split(' ').any(|word| it.0 == word));
                let given = survey(blamed, &parse_quote!((#(#inputs,)*)))?;
                if generic || given.borrows_mutably || survey(blamed, output)?.borrows {
                    return refuse(
                        "is a closure with a type parameter, a `&mut` argument or a borrowed result; pass and return owned values of fixed types",
                    );
                }
                (Pass::Closure, parse_quote!(()))
            }
            (Some(_), _) => {
                return refuse(
                    "is a reference to a type that would have to be consumed; take it by value",
                );
            }
            (None, Some(true)) => {
                let inner = filler.fill(inner);
                let is_formatter = last_name(&inner).is_some_and(|it| it == "Formatter");
                match inner {
                    _ if is_formatter && names::local_type(self.scope, &inner).is_none() => {
                        (Pass::Formatter, parse_quote!(()))
                    }
                    _ if spell(&inner) == "str" => {
                        return refuse("cannot be written back; pass `&mut String`");
                    }
                    _ if self.handle(classes, &inner).is_some() => (Pass::MutHandle, inner),
                    Type::Slice(_) => (Pass::MutSlice, inner),
                    _ => (Pass::Mut, inner),
                }
            }
            (None, _) => (Pass::Value, written.clone()),
        };
        let ty = filler.fill(&ty);
        let mut survey = survey(blamed, &ty)?;
        if survey.borrows_mutably || survey.borrows && matches!(pass, Pass::Mut | Pass::MutSlice) {
            return refuse(
                "has a reference inside a `&mut`, or a `&mut` inside another type, and cannot be written back; pass owned values, or the `&mut` by itself",
            );
        }
        if behind == Some(true) {
            survey.lifetimes.insert(lifetime_name(lifetime));
        }
        Ok(Param { name, adapter, behind, ty, pass, lends: false, passes_borrow: false, survey })
    }

    fn handle(&self, classes: Classes, ty: &Type) -> Option<Def> {
        names::local_type(self.scope, ty)
            .filter(|def| matches!(classes(*def), Some(Ok(Class::Handle))))
    }

    fn outcome(&self, ty: Type, params: &[Param]) -> (Outcome, Type) {
        let has = |pass| params.iter().any(|it| it.pass == pass);
        let receiver = params.first().filter(|it| it.name == "self" && it.behind == Some(true));
        match &ty {
            _ if has(Pass::Formatter) => {
                (Outcome::Formatted, parse_quote!(::std::option::Option<::std::string::String>))
            }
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
                let bounds = generics::traits(&it.bounds).filter_map(|path| path.segments.last());
                let mut iterators = bounds.filter(|it| it.ident.to_string().ends_with("Iterator"));
                match iterators.find_map(generics::argument) {
                    Some(item) => (Outcome::Items, parse_quote!(::std::vec::Vec<#item>)),
                    None => (Outcome::Value, ty.clone()),
                }
            }
            _ => (Outcome::Value, ty),
        }
    }

    fn holder(&self, ty: &Type) -> Option<Type> {
        let of = match ty {
            Type::Paren(inner) => return self.holder(&inner.elem),
            Type::TraitObject(object) => {
                names::local_at(self.scope, generics::traits(&object.bounds).next()?)?
            }
            _ => return None,
        };
        let name = object_name(of.name());
        let path =
            names::path_to(of.scope().defs().find(|def| def.name() == name)?, &name, self.scope)?;
        syn::parse_str(&format!("crate::{}", path.join("::"))).ok()
    }

    /// Whether the method's name ends in `_mut`. Such a method returns a part of `self`, even if
    /// that part has the type `Self`.
    fn is_indexing(&self) -> bool {
        self.signature.ident.to_string().ends_with("_mut")
    }

    /// Finds the arguments that the result borrows from.
    fn lend(&self, classes: Classes, result: &Survey, params: &mut [Param]) -> Result<(), String> {
        let mut lifetimes = result.lifetimes.iter();
        let (Some(lifetime), more) = (lifetimes.next(), lifetimes.next().is_some()) else {
            return Ok(());
        };
        let from_self = lifetime == ELIDED
            && self.signature.receiver().is_some_and(|it| it.reference.is_some());
        let (mut lent, mut keeps) = (false, false);
        for (param, input) in params.iter_mut().zip(&self.signature.inputs) {
            if from_self && param.name != "self" {
                continue;
            }
            let fits = |name: &str| name == lifetime || lifetime == ELIDED;
            let outer = match type_of(input) {
                Type::Reference(it) => Some(lifetime_name(it.lifetime.as_ref())),
                _ => None,
            };
            let inner = if let Type::Reference(it) = &param.ty { &*it.elem } else { &param.ty };
            let handle = self.handle(classes, inner);
            // If the result has two lifetimes and one is elided, that one is the lifetime of
            // `self`, and the other outlives it.
            if outer.as_deref().is_some_and(fits) && (!more || from_self) {
                if matches!(param.pass, Pass::Mut | Pass::MutSlice) {
                    return Err("a result cannot borrow from a `&mut` argument, which is a copy; return an owned value or a range".into());
                }
                param.lends = matches!(param.pass, Pass::Value | Pass::MutHandle);
                keeps |= handle.is_some();
            } else if handle.and_then(Def::generics).is_some_and(|it| it.lifetimes().count() == 1)
                && !more
            {
                let inner = survey::of_type(classes, self.scope, inner).map_err(|it| it.message)?;
                param.passes_borrow = inner.lifetimes.iter().any(|name| fits(name));
                keeps |= param.passes_borrow;
            }
            lent |= param.lends || param.passes_borrow;
        }
        if result.borrows && !lent || result.borrows_values && !keeps {
            return Err("a result can borrow text or a slice of numbers from a reference argument, and anything \
                        from a type that lives in the sandbox; return an owned value or an index".into());
        }
        Ok(())
    }
}

impl Variant {
    /// Whether the call can pass numbers, with no message.
    pub fn is_flat(&self) -> bool {
        let is_number = |ty: &Type| SCALARS[..14].contains(&&*spell(ty));
        self.outcome == Outcome::Value
            && (is_number(&self.result) || spell(&self.result) == "()")
            && self.params.len() <= MAX_FLAT
            && self.params.iter().all(|it| it.pass == Pass::Value && is_number(&it.ty))
    }
}

/// The name of the struct that holds a reference to an object of this trait.
pub fn object_name(of: &str) -> String {
    format!("__Dyn{of}")
}

/// The variable of a pattern that is nothing more.
pub fn plain_name(pattern: &Pat) -> Option<Ident> {
    match pattern {
        Pat::Ident(it) if it.by_ref.is_none() && it.subpat.is_none() => Some(it.ident.clone()),
        _ => None,
    }
}

/// The name that a stub gives the parameter at this position, if its pattern is not one.
pub fn unnamed(index: usize) -> Ident {
    format_ident!("__wasmify_{index}")
}

pub fn type_of(input: &FnArg) -> &Type {
    match input {
        FnArg::Receiver(it) => &it.ty,
        FnArg::Typed(it) => &it.ty,
    }
}

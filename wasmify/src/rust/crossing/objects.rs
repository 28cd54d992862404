//! The host's objects that a guest can call: closures, streams, serde's values and other implementors
//! of a trait. They stay on the host, so the guest is built once for all their types.

use std::collections::BTreeSet;

use quote::{ToTokens, format_ident};
use syn::{FnArg, GenericArgument, Ident, Item, PathArguments, TraitItem, Type, TypeParamBound};

use super::generics::{self, result_of};
use super::{foreign, paths};
use crate::rust::model::mentions::has_word;
use crate::rust::model::names::{self, Meaning};
use crate::rust::model::{Def, Scope};
use crate::syntax::{generic_arguments, spell};

/// The traits that have no methods.
const MARKERS: [&str; 6] = ["Send", "Sync", "Sized", "Unpin", "UnwindSafe", "RefUnwindSafe"];
/// The types of the standard library whose destructors write.
const FLUSHING: [&str; 2] = ["BufWriter", "LineWriter"];

/// A trait whose methods the runtime passes on.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Known {
    Read,
    BufRead,
    Write,
    Seek,
    WriteText,
    Debug,
    Display,
    Serialize,
}

#[derive(Clone, Default)]
pub enum Role {
    /// It has only known traits.
    #[default]
    Plain,
    Closure {
        once: bool,
    },
    Trait(Def),
    Deserialize,
    Visitor,
    Seed,
}

/// What the bounds of a type let the guest do with its values.
#[derive(Clone, Default)]
pub struct Object {
    pub known: BTreeSet<Known>,
    pub role: Role,
    /// The call of a closure, or the methods of a trait.
    pub methods: Vec<Method>,
    pub is_send: bool,
    pub is_sync: bool,
    /// The lifetime that the type outlives, and that of what it deserializes from.
    pub outlives: Option<String>,
    pub input: Option<String>,
}

#[derive(Clone)]
pub struct Method {
    /// That of a trait's method, as it is written there.
    pub signature: Option<syn::Signature>,
    /// Where its types are written.
    pub scope: Scope,
    pub mutates: bool,
    /// Whether an implementor may leave it out.
    pub is_provided: bool,
    pub inputs: Vec<Type>,
    pub output: Type,
}

impl Object {
    /// `None` if one of the bounds cannot be passed on, or none has a method.
    pub fn of(scope: Scope, bounds: &[TypeParamBound]) -> Option<Object> {
        let mut object = Object::default();
        let all_cross = object.add(scope, bounds);
        let fits = match object.role {
            Role::Closure { .. } => true,
            Role::Plain => all_cross && !object.known.is_empty(),
            Role::Trait(_) => all_cross && object.is_only_formatted(),
            _ => all_cross && object.known.is_empty(),
        };
        fits.then_some(object)
    }

    /// Whether it has no known trait but `Debug` and `Display`.
    pub fn is_only_formatted(&self) -> bool {
        self.known.iter().all(|it| matches!(it, Known::Debug | Known::Display))
    }

    /// Whether the guest gets values from it, which the call's builder keeps.
    pub fn builds(&self) -> bool {
        matches!(self.role, Role::Deserialize | Role::Visitor | Role::Seed)
    }

    pub fn uses_serde(&self) -> bool {
        self.builds() || self.known.contains(&Known::Serialize)
    }

    /// Says whether all the bounds can be passed on.
    fn add(&mut self, scope: Scope, bounds: &[TypeParamBound]) -> bool {
        let outcomes = bounds.iter().map(|bound| match bound {
            TypeParamBound::Lifetime(it) => {
                self.outlives = Some(it.ident.to_string());
                true
            }
            TypeParamBound::Trait(it) => self.add_trait(scope, &it.path).is_some(),
            _ => false,
        });
        outcomes.filter(|crosses| !crosses).count() == 0
    }

    fn add_trait(&mut self, scope: Scope, path: &syn::Path) -> Option<()> {
        let (last, meaning) = (path.segments.last()?, names::type_at(scope, path));
        let name = match &meaning {
            Some(Meaning::Standard(path)) => path.last()?.clone(),
            _ => last.ident.to_string(),
        };
        if let PathArguments::Parenthesized(it) = &last.arguments {
            let (inputs, output) = (it.inputs.iter().cloned().collect(), result_of(&it.output));
            let (mutates, signature) = (name != "Fn", None);
            self.methods =
                vec![Method { signature, scope, mutates, is_provided: false, inputs, output }];
            self.role = Role::Closure { once: name == "FnOnce" };
            return Some(());
        }
        let is_serde = |name: &str| matches!(name, "serde" | "serde_core");
        let is_text = matches!(&meaning, Some(Meaning::Standard(path)) if path[0] == "fmt");
        let has_serde = scope.0.externs.values().any(|it| is_serde(&it.name));
        let role = match (meaning, &*name) {
            (Some(Meaning::Item(def)), _) if !is_serde(&def.0.package.name) => {
                return self.add_methods(def);
            }
            (_, "Deserialize" | "DeserializeOwned") if has_serde => Role::Deserialize,
            (_, "Visitor") if has_serde => Role::Visitor,
            (_, "DeserializeSeed") if has_serde => Role::Seed,
            (_, name) => {
                self.is_send |= name == "Send";
                self.is_sync |= name == "Sync";
                self.known.extend::<&[Known]>(match name {
                    "Read" => &[Known::Read],
                    "BufRead" => &[Known::Read, Known::BufRead],
                    "Write" if is_text => &[Known::WriteText],
                    "Write" => &[Known::Write],
                    "Seek" => &[Known::Seek],
                    "Debug" => &[Known::Debug],
                    "Display" => &[Known::Display],
                    "Serialize" if has_serde => &[Known::Serialize],
                    _ => return MARKERS.contains(&name).then_some(()),
                });
                return Some(());
            }
        };
        for argument in generic_arguments(last) {
            let GenericArgument::Lifetime(lifetime) = argument else { return None };
            self.input = Some(lifetime.ident.to_string());
        }
        matches!(std::mem::replace(&mut self.role, role), Role::Plain).then_some(())
    }

    fn add_methods(&mut self, def: Def) -> Option<()> {
        let Item::Trait(item) = def.item else { return None };
        if matches!(self.role, Role::Trait(known) if known == def) {
            return Some(());
        }
        let is_simple = item.generics.params.is_empty() && item.unsafety.is_none();
        let is_first = matches!(std::mem::replace(&mut self.role, Role::Trait(def)), Role::Plain);
        let supertraits: Vec<_> = item.supertraits.iter().cloned().collect();
        (is_simple && is_first && self.add(def.scope(), &supertraits)).then_some(())?;
        for member in &item.items {
            let TraitItem::Fn(function) = member else { return None };
            if def.0.cfg.active(&function.attrs).normal {
                match method(def.scope(), function) {
                    None if function.default.is_none() => return None,
                    found => self.methods.extend(found),
                }
            }
        }
        (!self.methods.is_empty()).then_some(())
    }

    /// The guest's type for it, if that is not the type of a closure that is only lent.
    pub fn guest_type(&self, scope: Scope) -> Option<Type> {
        Some(match self.role {
            Role::Plain => syn::parse_quote!(__rt::Remote),
            Role::Deserialize => syn::parse_quote!(__rt::serde::Built),
            Role::Visitor | Role::Seed => syn::parse_quote!(__rt::serde::Counterpart),
            Role::Trait(def) => {
                let name = stand_in(def);
                syn::parse_quote!(crate::#name)
            }
            Role::Closure { .. } => {
                let Method { inputs, output, .. } = self.methods[0].seen_from(scope)?;
                let bounds = quote::quote!(__rt::std::marker::Send + __rt::std::marker::Sync);
                syn::parse_quote!(__rt::std::boxed::Box<dyn Fn(#(#inputs),*) -> #output + #bounds>)
            }
        })
    }
}

impl Method {
    /// The same method, with its types as code in another module writes them.
    pub fn seen_from(&self, scope: Scope) -> Option<Method> {
        let moved = |ty| paths::moved(ty, self.scope, scope);
        let (inputs, output) =
            (self.inputs.iter().map(moved).collect::<Option<_>>()?, moved(&self.output)?);
        Some(Method { scope, inputs, output, ..self.clone() })
    }
}

/// `None` for a function that no trait object could have.
fn method(scope: Scope, function: &syn::TraitItemFn) -> Option<Method> {
    let signature = &function.sig;
    let receiver = signature.receiver().filter(|it| it.reference.is_some())?;
    let typed = signature.inputs.iter().filter_map(|input| match input {
        FnArg::Typed(it) => Some((*it.ty).clone()),
        FnArg::Receiver(_) => None,
    });
    let (inputs, output): (Vec<_>, _) = (typed.collect(), result_of(&signature.output));
    let is_plain = signature.generics.params.len() == signature.generics.lifetimes().count()
        && signature.generics.where_clause.is_none()
        && signature.unsafety.is_none()
        && signature.asyncness.is_none()
        && !has_word(quote::quote!(#(#inputs)* #output), &["Self", "impl", "dyn", "const"]);
    is_plain.then(|| Method {
        signature: Some(signature.clone()),
        scope,
        mutates: receiver.mutability.is_some(),
        is_provided: function.default.is_some(),
        inputs,
        output,
    })
}

/// The name of the struct in the guest's root that implements a trait for the host's objects.
pub fn stand_in(of: Def) -> Ident {
    format_ident!("__Remote_{}_{}_{}", of.0.name(), of.name(), of.1)
}

/// What the only type parameter of a type is, if its values are the host's. A handle of that type
/// then *keeps* one.
pub fn kept_by(def: Def) -> Option<Object> {
    let generics = def.generics().filter(|_| def.is_type())?;
    let [parameter] = generics.type_params().collect::<Vec<_>>()[..] else { return None };
    let is_own = def.0.model.project.is_member(def.0.package);
    let mut places = vec![(def.scope(), generics::bounds_of(&parameter.ident, &[generics]))];
    for (block, _) in names::impls_of(def) {
        let item = block.as_impl()?;
        let Type::Path(ty) = &*item.self_ty else { continue };
        let argument = ty.path.segments.last().and_then(generics::argument).map(|it| spell(&it));
        match item.generics.type_params().find(|it| Some(it.ident.to_string()) == argument) {
            // The user has said which types it is to be built for.
            _ if is_own
                && item.attrs.iter().any(|it| has_word(it.to_token_stream(), &["types"])) =>
            {
                return None;
            }
            Some(it) => {
                places.push((block.scope(), generics::bounds_of(&it.ident, &[&item.generics])))
            }
            None if is_own => return None,
            None => {}
        }
    }
    let mut objects = places.iter().filter_map(|(scope, bounds)| Object::of(*scope, bounds));
    let object = objects.find(|it| match it.role {
        Role::Plain => !it.is_only_formatted() && !it.uses_serde(),
        Role::Closure { .. } => true,
        Role::Trait(of) => !of.0.is(def.0) || generics::implementors(of, def.scope()).is_empty(),
        _ => false,
    })?;
    let has_alias = is_own && !generics::aliased(def, 0, def.scope()).is_empty();
    (!has_alias && generics.const_params().next().is_none()).then_some(object)
}

/// What the destructor of a type may do with the object that it keeps.
pub fn used_by_destructor(def: Def) -> Option<Object> {
    fn has_destructor(def: Def, seen: &mut BTreeSet<Def>) -> bool {
        let mut generic = def.fields().into_iter().flat_map(|it| paths::with_arguments(&it.ty));
        foreign::has_drop(def)
            || generic.any(|path| match names::type_at(def.scope(), &path) {
                Some(Meaning::Item(inner)) => seen.insert(inner) && has_destructor(inner, seen),
                Some(Meaning::Standard(path)) => {
                    FLUSHING.iter().any(|it| path.ends_with(&[it.to_string()]))
                }
                _ => false,
            })
    }

    let generics = def.generics()?;
    let bounds = generics::bounds_of(&generics.type_params().next()?.ident, &[generics]);
    Object::of(def.scope(), &bounds).filter(|_| has_destructor(def, &mut BTreeSet::new()))
}

//! Type parameters: those that a stub can do without, and the types that the others are built for.

use std::collections::BTreeMap;

use quote::{ToTokens, quote};
use syn::visit_mut::{self, VisitMut};
use syn::{GenericArgument, Ident, Item, Type, TypeParamBound, parse_quote};

use super::objects::{self, Object, Role};
use super::{Function, Problem, paths, standard, type_of};
use crate::rust::model::mentions::has_word;
use crate::rust::model::names::{self, SCALARS};
use crate::rust::model::{Def, Scope};
use crate::syntax::{generic_arguments, spell};

/// The most instances of one function.
const MAX_INSTANCES: usize = 32;

/// A type for each parameter that needs one.
pub type Instance = Vec<(Ident, Type)>;

/// A bound that lets the stub convert an argument on the host, so that the guest needs no copy of
/// the function for each type.
#[derive(Clone)]
pub enum Adapter {
    AsRef(Type),
    Into(Type),
    /// An iterator over this type. If the flag is set, its items are only `AsRef` of the type.
    Items(Type, bool),
    Object(Object),
    Hasher,
}

/// Replaces `Self`, its associated types and the parameters of an instance with the types that they
/// stand for.
pub struct Filler<'a> {
    pub function: &'a Function,
    pub instance: &'a [(Ident, Type)],
}

impl Function {
    /// The type parameters of its `impl` block and then its own, with their bounds.
    pub fn parameters(&self) -> Vec<(Ident, Vec<TypeParamBound>)> {
        let lists = self.owner.iter().map(|it| &it.generics).chain([&self.signature.generics]);
        let lists: Vec<_> = lists.collect();
        let names = lists.iter().flat_map(|it| it.type_params()).map(|it| &it.ident);
        names.map(|name| (name.clone(), bounds_of(name, &lists))).collect()
    }

    /// The types of its parameters and of its result.
    fn types_in_signature(&self) -> impl Iterator<Item = Type> {
        let inputs = self.signature.inputs.iter().map(|it| type_of(it).clone());
        let all = inputs.chain([result_of(&self.signature.output)]);
        all.map(|ty| Filler { function: self, instance: &[] }.fill(&ty))
    }

    /// The type parameter that its handles keep an object of, and the first such handle.
    fn keeper(&self) -> Option<(Ident, Def)> {
        let own = self.owner.iter().map(|it| (*it.self_ty).clone());
        let mut all =
            own.chain(self.types_in_signature()).flat_map(|ty| paths::with_arguments(&ty));
        all.find_map(|path| {
            let argument = spell(&argument(path.segments.last()?)?);
            let name = self.parameters().into_iter().find(|it| it.0 == argument)?.0;
            Some((
                name,
                names::local_at(self.scope, &path)
                    .filter(|def| objects::kept_by(*def).is_some())?,
            ))
        })
    }

    pub fn kept(&self) -> Option<Ident> {
        self.keeper().map(|it| it.0)
    }

    /// The guest's type for the object that its handles keep.
    pub fn kept_type(&self) -> Option<(Object, Type)> {
        let object = objects::kept_by(self.keeper()?.1)?;
        object.guest_type(self.scope).map(|ty| (object, ty))
    }

    /// The type parameters whose values stay on the host.
    pub fn hosted(&self) -> Vec<(Ident, Object)> {
        let (parameters, kept) = (self.parameters(), self.kept());
        let hosted = parameters.into_iter().filter_map(|(name, bounds)| {
            let object = Object::of(self.scope, &bounds);
            match kept.as_ref() == Some(&name) {
                true => Some((name, object.unwrap_or_default())),
                false => object.filter(|it| self.stays(&name, &bounds, it)).map(|it| (name, it)),
            }
        });
        hosted.collect()
    }

    /// Whether the guest is to call the host's values of a type parameter, and not be built for types.
    fn stays(&self, name: &Ident, bounds: &[TypeParamBound], object: &Object) -> bool {
        let (spelt, result) = (name.to_string(), self.signature.output.to_token_stream());
        let is_whole = |ty: &Type| {
            let ty = if let Type::Reference(it) = ty { &*it.elem } else { ty };
            [spelt.clone(), format!("Box<{spelt}>")].contains(&spell(ty))
        };
        let mut inputs = self.signature.inputs.iter().map(type_of);
        let fits = self.signature.generics.type_params().any(|it| it.ident == *name)
            && inputs.all(|ty| is_whole(ty) || !has_word(ty.to_token_stream(), &[&spelt]))
            && (object.builds() || !has_word(result, &[&spelt]));
        let has_types = || !self.candidates(name, bounds).is_empty();
        fits && match object.role {
            Role::Closure { .. } => true,
            Role::Plain if object.is_only_formatted() => !has_types(),
            Role::Trait(_) if self.discovers || !self.types.is_empty() => !has_types(),
            _ => !self.discovers || self.types.is_empty(),
        }
    }

    /// The adapter for a parameter of this type, or of a reference to it.
    pub fn adapter(&self, ty: &Type) -> Option<Adapter> {
        let (bounds, object) = match ty {
            Type::Paren(inner) => return self.adapter(&inner.elem),
            Type::ImplTrait(syn::TypeImplTrait { bounds, .. })
            | Type::TraitObject(syn::TypeTraitObject { bounds, .. }) => {
                let bounds: Vec<_> = bounds.iter().cloned().collect();
                let object = Object::of(self.scope, &bounds).filter(|it| !it.builds());
                (bounds, object)
            }
            _ => {
                let name = spell(ty);
                let bounds = self.parameters().into_iter().find(|it| it.0 == name)?.1;
                if let Some((_, object)) = self.hosted().into_iter().find(|it| it.0 == name) {
                    return Some(Adapter::Object(object));
                }
                self.signature.generics.type_params().find(|it| it.ident == name)?;
                let in_result = has_word(self.signature.output.to_token_stream(), &[&name]);
                (Some(bounds).filter(|_| !in_result)?, None)
            }
        };
        let outlives = bounds
            .iter()
            .any(|it| matches!(it, TypeParamBound::Lifetime(it) if it.ident == "static"));
        let adapter = traits(&bounds).find_map(|bound| self.adapter_of(bound.segments.last()?));
        let adapter = adapter.filter(|it| !outlives || matches!(it, Adapter::Into(_)));
        object.map(Adapter::Object).or(adapter)
    }

    fn adapter_of(&self, bound: &syn::PathSegment) -> Option<Adapter> {
        Some(match (&*bound.ident.to_string(), &bound.arguments) {
            ("AsRef", _) => Adapter::AsRef(argument(bound)?),
            ("Into", _) => Adapter::Into(argument(bound)?),
            ("Hasher", _) => Adapter::Hasher,
            ("IntoIterator" | "Iterator", _) => match self.adapter(&argument(bound)?) {
                Some(Adapter::AsRef(target)) => Adapter::Items(target, true),
                _ => Adapter::Items(argument(bound)?, false),
            },
            _ => return None,
        })
    }

    /// The types that the guest's copies of the function are for.
    pub fn instances(&self) -> Result<Vec<Instance>, Problem> {
        let generics = self.owner.iter().map(|it| &it.generics).chain([&self.signature.generics]);
        if let Some(constant) = generics.flat_map(syn::Generics::const_params).next() {
            return Err(Problem::at(
                constant,
                "a const parameter cannot be instantiated; pass a slice or a number",
            ));
        }
        let mut instances = vec![Instance::new()];
        for (name, bounds) in self.parameters() {
            if self.adapter(&parse_quote!(#name)).is_some() {
                continue;
            }
            let types = self.candidates(&name, &bounds);
            let mut extended = Vec::new();
            for instance in &instances {
                let with = |ty: &Type| [&instance[..], &[(name.clone(), ty.clone())]].concat();
                extended.extend(types.iter().map(with));
            }
            instances = extended;
            let why = match instances.len() {
                0 if spell(&quote!(#(#bounds)*)).contains("Fn") => {
                    "is a closure that is returned or lies in another type; pass it by itself"
                }
                0 => "has no type that wasmify can discover; list some, as in `types(u8, String)`",
                1..=MAX_INSTANCES => continue,
                _ => "makes too many combinations; list a few, as in `types(u8, String)`",
            };
            return Err(Problem::at(&name, format!("the type parameter `{name}` {why}")));
        }
        Ok(instances)
    }

    fn candidates(&self, name: &Ident, bounds: &[TypeParamBound]) -> Vec<Type> {
        let own = self.signature.generics.type_params().position(|it| it.ident == *name);
        let local = traits(bounds).find_map(|path| names::local_at(self.scope, path));
        let mut found = match (local, own) {
            (Some(of), _) if self.types.is_empty() => {
                [implementors(of, self.scope), covered(of)].concat()
            }
            (None, None) if self.types.is_empty() => self.aliased(name),
            (_, Some(position)) => [self.types.clone(), self.spelt_out(position)].concat(),
            _ => self.types.clone(),
        };
        found.extend(self.default_of(name).filter(|_| self.types.is_empty()));
        let last = |path: &syn::Path| {
            path.segments.last().map(|it| it.ident.to_string()).unwrap_or_default()
        };
        let all = |lists: &[&[&str]]| {
            traits(bounds).all(|it| lists.iter().any(|list| list.contains(&&*last(it))))
        };
        let is_copy =
            own.is_some() && traits(bounds).any(|it| matches!(&*last(it), "Copy" | "Pod"));
        let may_guess = self.types.is_empty() && (self.discovers || is_copy);
        let numbers = match may_guess {
            true if all(&[&standard::NUMERIC]) => 12,
            true if all(&[&standard::NUMERIC, &standard::INTEGRAL]) => 10,
            _ => 0,
        };
        found.extend(SCALARS[..numbers].iter().filter_map(|name| syn::parse_str(name).ok()));
        let unique: BTreeMap<_, _> = found.into_iter().map(|ty| (spell(&ty), ty)).collect();
        // The stub chooses an instance at run time, when lifetimes are gone. So a type may have one
        // only if nothing can outlast the call with it.
        let is_brief = own.is_some() && self.forgets(name);
        let fits = |name: &str| !name.contains('\'') && (is_brief || !name.contains('&'));
        unique.into_iter().filter(|(name, _)| fits(name)).map(|it| it.1).collect()
    }

    /// Whether a type parameter is only that of arguments which are passed by value.
    fn forgets(&self, name: &Ident) -> bool {
        let (name, inputs) = (name.to_string(), self.signature.inputs.len());
        let types = self.types_in_signature().enumerate();
        let mut uses = types.filter(|(_, ty)| has_word(ty.to_token_stream(), &[&name]));
        uses.all(|(position, ty)| position < inputs && spell(&ty) == name)
    }

    /// The default that the `impl` block's type has for a parameter.
    fn default_of(&self, name: &Ident) -> Option<Type> {
        let Type::Path(ty) = &*self.owner.as_ref()?.self_ty else { return None };
        let position = arguments(ty.path.segments.last()?).position(|it| *name == spell(it))?;
        let of = names::local_at(self.scope, &ty.path)?;
        moved(of.generics()?.type_params().nth(position)?.default.as_ref()?, of.scope(), self.scope)
    }

    /// The arguments that the crate's aliases give a parameter of the `impl` block's type.
    fn aliased(&self, name: &Ident) -> Vec<Type> {
        let Some(Type::Path(ty)) = self.owner.as_ref().map(|it| &*it.self_ty) else {
            return Vec::new();
        };
        let position =
            ty.path.segments.last().and_then(|it| arguments(it).position(|it| *name == spell(it)));
        let of = names::local_at(self.scope, &ty.path).zip(position);
        of.map(|(of, position)| aliased(of, position, self.scope)).unwrap_or_default()
    }

    /// The types that calls in the function's module name, as in `f::<String>(…)`.
    fn spelt_out(&self, position: usize) -> Vec<Type> {
        struct Calls<'a>(&'a Ident, usize, Vec<Type>);
        impl syn::visit::Visit<'_> for Calls<'_> {
            fn visit_path_segment(&mut self, segment: &syn::PathSegment) {
                self.2.extend(
                    arguments(segment).nth(self.1).filter(|_| segment.ident == *self.0).cloned(),
                );
            }
        }

        let mut found = Vec::new();
        for def in self.scope.0.defs().filter(|def| self.discovers && def.active.normal) {
            let mut calls = Calls(&self.signature.ident, position, Vec::new());
            syn::visit::visit_item(&mut calls, def.item);
            found.extend(calls.2.iter().filter_map(|ty| moved(ty, def.scope(), self.scope)));
        }
        found
    }
}

/// The bounds of a type parameter in these lists and in their `where` clauses.
pub fn bounds_of(name: &Ident, lists: &[&syn::Generics]) -> Vec<TypeParamBound> {
    let declared = lists.iter().flat_map(|it| it.type_params()).filter(|it| it.ident == *name);
    let predicates = lists.iter().flat_map(|it| &it.where_clause).flat_map(|it| &it.predicates);
    let more = predicates.filter_map(|predicate| match predicate {
        syn::WherePredicate::Type(it) if *name == spell(&it.bounded_ty) => Some(&it.bounds),
        _ => None,
    });
    declared.map(|it| &it.bounds).chain(more).flatten().cloned().collect()
}

/// The arguments that a crate's aliases give one parameter of a type.
pub fn aliased(of: Def, position: usize, to: Scope) -> Vec<Type> {
    let aliases = to.0.defs().filter_map(|def| match def.item {
        Item::Type(alias) if alias.generics.type_params().next().is_none() => {
            let Type::Path(target) = &*alias.ty else { return None };
            let argument = arguments(target.path.segments.last()?).nth(position)?;
            let fits = names::local_at(def.scope(), &target.path) == Some(of);
            moved(argument, def.scope(), to).filter(|_| fits)
        }
        _ => None,
    });
    aliases.collect()
}

/// The usual types that have a trait through its impl for every `AsRef<str>` or `AsRef<[u8]>`.
fn covered(of: Def) -> Vec<Type> {
    let bounds = of.0.defs().filter(|def| def.active.normal).filter_map(|def| {
        let block = def.as_impl()?;
        let name =
            &block.generics.type_params().find(|it| it.ident == spell(&block.self_ty))?.ident;
        let fits = names::local_at(def.scope(), &block.trait_.as_ref()?.1) == Some(of);
        fits.then(|| bounds_of(name, &[&block.generics]))
    });
    let types = bounds.flatten().flat_map(|bound| match &*spell(&bound) {
        "AsRef<str>" => &["&str", "&::std::string::String", "::std::string::String"][..],
        "AsRef<[u8]>" => &["&str", "&[u8]", "&::std::vec::Vec<u8>", "::std::vec::Vec<u8>"],
        _ => &[],
    });
    types.filter_map(|ty| syn::parse_str(ty).ok()).collect()
}

pub fn implementors(of: Def, to: Scope) -> Vec<Type> {
    let types = of.0.defs().filter(|def| def.active.normal).filter_map(|def| {
        let block = def.as_impl().filter(|it| it.generics.params.is_empty())?;
        let fits = names::local_at(def.scope(), &block.trait_.as_ref()?.1) == Some(of);
        moved(&block.self_ty, def.scope(), to).filter(|_| fits)
    });
    types.collect()
}

/// Rewrites a simple type that is written in the module `from`, so that it means the same in `to`.
fn moved(ty: &Type, from: Scope, to: Scope) -> Option<Type> {
    let name = spell(ty);
    if SCALARS.contains(&&*name) || name == "String" {
        return Some(ty.clone());
    }
    let def = names::local_type(from, ty)
        .filter(|def| def.generics().is_some_and(|it| it.params.is_empty()))?;
    syn::parse_str(&format!("crate::{}", names::path_to(def, def.name(), to)?.join("::"))).ok()
}

pub fn traits<'a>(
    bounds: impl IntoIterator<Item = &'a TypeParamBound>,
) -> impl Iterator<Item = &'a syn::Path> {
    bounds
        .into_iter()
        .filter_map(|it| if let TypeParamBound::Trait(it) = it { Some(&it.path) } else { None })
}

fn arguments(segment: &syn::PathSegment) -> impl Iterator<Item = &Type> {
    generic_arguments(segment).filter_map(|argument| match argument {
        GenericArgument::Type(ty) => Some(ty),
        GenericArgument::AssocType(it) if it.ident == "Item" => Some(&it.ty),
        _ => None,
    })
}

/// The `T` of `AsRef<T>` or of `Iterator<Item = T>`.
pub fn argument(segment: &syn::PathSegment) -> Option<Type> {
    arguments(segment).next().cloned()
}

pub fn result_of(output: &syn::ReturnType) -> Type {
    match output {
        syn::ReturnType::Default => parse_quote!(()),
        syn::ReturnType::Type(_, ty) => (**ty).clone(),
    }
}

impl Filler<'_> {
    pub fn fill(&mut self, ty: &Type) -> Type {
        let mut ty = ty.clone();
        self.visit_type_mut(&mut ty);
        ty
    }

    /// The type that `first::name` stands for.
    fn associated(&self, first: &Ident, name: &Ident) -> Option<Type> {
        let in_block = |block: &syn::ItemImpl| {
            block.items.iter().find_map(|item| match item {
                syn::ImplItem::Type(it) if it.ident == *name => Some(it.ty.clone()),
                _ => None,
            })
        };
        let (function, scope) = (self.function, self.function.scope);
        let ty = match &function.owner {
            Some(owner) if first == "Self" => match in_block(owner) {
                Some(ty) => return Some(ty),
                None => &*owner.self_ty,
            },
            _ => &self.instance.iter().find(|it| it.0 == *first)?.1,
        };
        names::impls_of(names::local_type(scope, ty)?).find_map(|(block, _)| {
            let ty = in_block(block.as_impl()?)?;
            if block.scope() == scope {
                Some(erased(&ty))
            } else {
                moved(&ty, block.scope(), scope)
            }
        })
    }
}

impl VisitMut for Filler<'_> {
    fn visit_type_mut(&mut self, ty: &mut Type) {
        if let Type::Path(syn::TypePath { qself: None, path }) = ty {
            let names: Vec<_> = path.segments.iter().map(|it| &it.ident).collect();
            let filled = match names[..] {
                [only] if only == "Self" => {
                    self.function.owner.as_ref().map(|it| (*it.self_ty).clone())
                }
                [only] => match self.instance.iter().find(|it| it.0 == *only) {
                    Some((_, filled)) => return *ty = filled.clone(),
                    None => None,
                },
                [first, name] => self.associated(first, name),
                _ => None,
            };
            if let Some(filled) = filled.filter(|filled| filled != ty) {
                *ty = filled;
                return self.visit_type_mut(ty);
            }
        }
        visit_mut::visit_type_mut(self, ty);
    }
}

/// Leaves every lifetime to inference.
pub struct Eraser;

impl VisitMut for Eraser {
    fn visit_lifetime_mut(&mut self, lifetime: &mut syn::Lifetime) {
        if lifetime.ident != "static" {
            *lifetime = parse_quote!('_);
        }
    }
}

pub fn erased(ty: &Type) -> Type {
    let mut ty = ty.clone();
    Eraser.visit_type_mut(&mut ty);
    ty
}

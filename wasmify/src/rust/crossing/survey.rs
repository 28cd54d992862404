//! Walks a type, to see whether it can cross and what that takes.

use std::collections::BTreeSet;

use syn::{GenericArgument, Item, Type, TypeParamBound};

use super::{Class, Classes, Problem, foreign, generics, objects, standard};
use crate::rust::model::names::{self, Meaning, PRELUDE, SCALARS};
use crate::rust::model::{Def, Scope, range_of};
use crate::syntax::{generic_arguments, last_name, spell};

/// The name of a lifetime that is not written.
pub const ELIDED: &str = "_";

/// What the walk over a type has found.
#[derive(Clone, Default)]
pub struct Survey {
    /// The named types in it, with their names, since one macro may declare several.
    pub types: Vec<(Def, String, Class)>,
    /// The lifetimes in the type as it is written, apart from `'static`.
    pub lifetimes: BTreeSet<String>,
    /// For a parameter, those of them that are not its own `&mut`'s.
    pub inner_lifetimes: BTreeSet<String>,
    pub has_static: bool,
    /// The types of the objects that its handles keep, as they are written.
    pub kept: BTreeSet<String>,
    /// Whether a method of an object of the host's passes something that lives in one instance.
    pub has_handles_in_methods: bool,
    /// Whether it has a reference that is not `'static`.
    pub borrows: bool,
    /// Whether one of those is to anything but text or a slice of numbers.
    pub borrows_values: bool,
    pub borrows_mutably: bool,
    pub has_shared: bool,
    /// Whether its size depends on its contents.
    pub unbounded: bool,
    /// In the survey of a type's fields, whether they hold that type again.
    pub is_recursive: bool,
}

pub struct Surveyor<'a> {
    pub classes: Classes<'a>,
    pub survey: Survey,
    /// The parameters of aliases that have been met, and so are sent.
    sent: BTreeSet<(Def, String)>,
}

/// Where a type is written.
#[derive(Clone, Copy)]
struct TypeContext {
    scope: Scope,
    /// The definition that it is a part of, whose parameters are surveyed where they are given.
    within: Option<Def>,
}

impl Survey {
    pub fn handles(&self) -> impl Iterator<Item = Def> {
        self.types.iter().filter(|it| it.2 == Class::Handle).map(|it| it.0)
    }

    /// Whether it holds something that lives in one instance.
    pub fn is_resident(&self) -> bool {
        self.has_shared || self.handles().next().is_some()
    }

    /// Adds the types of another.
    pub fn absorb(&mut self, other: &Survey) {
        self.has_shared |= other.has_shared;
        self.kept.extend(other.kept.iter().cloned());
        for ty in &other.types {
            if !self.types.contains(ty) {
                self.types.push(ty.clone());
            }
        }
    }
}

pub fn lifetime_name(lifetime: Option<&syn::Lifetime>) -> String {
    lifetime.map_or(ELIDED.to_owned(), |it| it.ident.to_string())
}

pub fn of_type(classes: Classes, scope: Scope, ty: &Type) -> Result<Survey, Problem> {
    let mut surveyor = Surveyor { classes, survey: Survey::default(), sent: BTreeSet::new() };
    surveyor.ty(TypeContext { scope, within: None }, ty).map(|()| surveyor.survey)
}

/// The survey of a type's fields, if it were to cross by value.
pub fn of_fields(classes: Classes, def: Def) -> Result<Survey, String> {
    let mut surveyor = Surveyor { classes, survey: Survey::default(), sent: BTreeSet::new() };
    surveyor.survey.types.push((def, def.name().to_owned(), Class::Value));
    surveyor.fields(def).map(|()| surveyor.survey)
}

impl Surveyor<'_> {
    fn ty(&mut self, context: TypeContext, ty: &Type) -> Result<(), Problem> {
        let refuse = |why: &str| Err(Problem::at(ty, format!("`{}` {why}", spell(ty))));
        match ty {
            Type::Paren(inner) => self.ty(context, &inner.elem),
            Type::Group(inner) => self.ty(context, &inner.elem),
            Type::Array(array) => self.ty(context, &array.elem),
            Type::Slice(slice) => {
                self.survey.unbounded = true;
                self.ty(context, &slice.elem)
            }
            Type::Tuple(tuple) if tuple.elems.len() > 12 => {
                refuse("has over 12 fields; use a struct")
            }
            Type::Tuple(tuple) => tuple.elems.iter().try_for_each(|it| self.ty(context, it)),
            Type::Reference(reference) => {
                if self.lifetime(context, reference.lifetime.as_ref()) {
                    let mutable = reference.mutability.is_some();
                    self.survey.borrows = true;
                    self.survey.borrows_mutably |= mutable;
                    self.survey.borrows_values |= mutable || !is_bytes(&reference.elem);
                }
                self.survey.unbounded = true;
                self.ty(context, &reference.elem)
            }
            Type::Path(path) if path.qself.is_none() => self.path(context, &path.path, ty),
            Type::Path(_) => refuse(
                "is an associated type, which wasmify cannot work out; write the type itself",
            ),
            Type::Ptr(_) => refuse(
                "is a raw pointer, which means nothing on the other side; pass a slice or a reference",
            ),
            Type::BareFn(_) => refuse(
                "is a function pointer, which means nothing on the other side; take `impl Fn`",
            ),
            Type::TraitObject(_) => refuse(
                "is a trait object that cannot be called from the other side; pass an enum, or make it a parameter whose methods take `&self` or `&mut self` and plain data",
            ),
            Type::ImplTrait(_) => {
                refuse("hides its type; name the type, or return `impl Iterator`")
            }
            Type::Never(_) => refuse("means that the call never returns; return `()`"),
            _ => refuse("is not a type that wasmify can read; write it out"),
        }
    }

    /// Notes a lifetime, and returns whether it is any other than `'static`.
    fn lifetime(&mut self, context: TypeContext, lifetime: Option<&syn::Lifetime>) -> bool {
        let name = lifetime_name(lifetime);
        let is_static = name == "static";
        self.survey.has_static |= is_static;
        if !is_static && context.within.is_none() {
            self.survey.lifetimes.insert(name);
        }
        !is_static
    }

    fn path(&mut self, context: TypeContext, path: &syn::Path, ty: &Type) -> Result<(), Problem> {
        let refuse = |why: &str| Problem::at(ty, format!("`{}` {why}", spell(ty)));
        let Some(last) = path.segments.last() else { return Ok(()) };
        let (name, parameters) = (last.ident.to_string(), context.within.and_then(Def::generics));
        let is_parameter = parameters.is_some_and(|it| it.type_params().any(|it| it.ident == name));
        if path.segments.len() == 1 && (is_parameter || name == "Self") {
            self.sent.extend(context.within.map(|def| (def, name)));
            return Ok(());
        }
        let arguments: Vec<_> = generic_arguments(last).collect();
        let unwritten = !arguments.iter().any(|it| matches!(it, GenericArgument::Lifetime(_)));
        let (mut surveyed, mut skipped) = (usize::MAX, 0);
        match names::type_at(context.scope, path) {
            Some(Meaning::Item(def)) if !matches!(def.item, Item::Trait(_)) => {
                if unwritten && def.generics().is_some_and(|it| it.lifetimes().next().is_some()) {
                    self.lifetime(context, None);
                }
                let name = if def.names.len() > 1 { &name } else { def.name() };
                let class = self.named(def, name).map_err(|why| refuse(&why))?;
                if class == Some(Class::Handle) && objects::kept_by(def).is_some() {
                    let within =
                        context.within.map_or(String::new(), |it| format!(" in {}", it.name()));
                    let kept = generics::argument(last).map_or("_".to_owned(), |it| spell(&it));
                    self.survey.kept.insert(kept + &within);
                }
                if class == Some(Class::Handle) {
                    // Its results can borrow only for its last lifetime.
                    skipped =
                        def.generics().map_or(0, |it| it.lifetimes().count().saturating_sub(1));
                }
                surveyed = match class {
                    Some(Class::Handle) => 0,
                    Some(Class::Converted(foreign::Conversion::Items(count))) => count,
                    Some(_) => surveyed,
                    // An alias may have a parameter that is not sent, such as a map's hasher.
                    None => {
                        let parameters = def.generics().into_iter().flat_map(|it| it.type_params());
                        let is_sent =
                            |it: &syn::TypeParam| self.sent.contains(&(def, it.ident.to_string()));
                        parameters
                            .map(is_sent)
                            .collect::<Vec<_>>()
                            .iter()
                            .rposition(|it| *it)
                            .map_or(0, |it| it + 1)
                    }
                };
            }
            Some(Meaning::Runtime) => self.survey.has_shared |= name == "Shared",
            // `use std::u16` brings in a module, which does not hide the type.
            Some(Meaning::Standard(_)) | None if SCALARS.contains(&&*name) => {}
            Some(Meaning::Standard(_)) if name == "PhantomData" => surveyed = 0,
            Some(Meaning::Standard(_)) if spell(last) == "Arc<str>" => self.survey.unbounded = true,
            Some(Meaning::Standard(path)) if !standard::crosses(&path) => {
                return Err(refuse(
                    "is tied to the memory or the system of one side; pass the data that it holds",
                ));
            }
            None if path.segments.len() > 1 || !PRELUDE.contains(&&*name) => {
                return Err(refuse(
                    "is not a type that wasmify can find; declare it in a module, and not in a function or by a macro",
                ));
            }
            Some(Meaning::Standard(_)) | None => {
                self.survey.unbounded |= standard::UNBOUNDED.contains(&&*name);
                surveyed = match &*name {
                    "Box" if is_error(arguments.first().copied()) => 0,
                    "HashMap" => 2,
                    "HashSet" => 1,
                    _ => surveyed,
                };
            }
            Some(_) => return Err(refuse("is not a type")),
        }
        for argument in arguments {
            match argument {
                GenericArgument::Lifetime(_) if skipped > 0 => skipped -= 1,
                GenericArgument::Lifetime(lifetime) => _ = self.lifetime(context, Some(lifetime)),
                GenericArgument::Type(ty) if surveyed > 0 => {
                    surveyed -= 1;
                    self.ty(context, ty)?;
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Surveys a named type and returns its class, which is `None` for an alias.
    fn named(&mut self, def: Def, name: &str) -> Result<Option<Class>, String> {
        if let Item::Type(alias) = def.item {
            let context = TypeContext { scope: def.scope(), within: Some(def) };
            return self
                .ty(context, &alias.ty)
                .map(|()| None)
                .map_err(|it| format!("is an alias, and {}", it.message));
        }
        if let Some(known) = self.survey.types.iter().find(|it| it.0 == def && it.1 == name) {
            self.survey.is_recursive |= self.survey.types[0].0 == def;
            return Ok(Some(known.2));
        }
        let class = (self.classes)(def).unwrap_or_else(|| foreign::class(def))?;
        self.survey.types.push((def, name.to_owned(), class));
        match class {
            Class::Value => self.fields(def)?,
            Class::Converted(foreign::Conversion::Flags | foreign::Conversion::Described) => {}
            Class::Handle | Class::Converted(_) => self.survey.unbounded = true,
        }
        Ok(Some(class))
    }

    fn fields(&mut self, def: Def) -> Result<(), String> {
        let context = TypeContext { scope: def.scope(), within: Some(def) };
        def.fields().into_iter().try_for_each(|field| {
            let at = def.location(range_of(&field.ty).start);
            self.ty(context, &field.ty)
                .map_err(|it| format!("has a field at {at} whose type {}", it.message))
        })
    }
}

fn is_bytes(ty: &Type) -> bool {
    let name = |ty: &Type| last_name(ty).map(ToString::to_string);
    match ty {
        Type::Slice(slice) => name(&slice.elem).is_some_and(|name| {
            SCALARS.contains(&&*name) && !["bool", "char", "usize", "isize"].contains(&&*name)
        }),
        other => name(other).is_some_and(|name| standard::TEXT.contains(&&*name)),
    }
}

fn is_error(argument: Option<&GenericArgument>) -> bool {
    let Some(GenericArgument::Type(Type::TraitObject(object))) = argument else { return false };
    matches!(object.bounds.first(), Some(TypeParamBound::Trait(it))
        if it.path.segments.last().is_some_and(|it| it.ident.to_string().ends_with("Error")))
}

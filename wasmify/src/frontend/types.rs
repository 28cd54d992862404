//! Lowers Rust types to the model's.

use quote::ToTokens;
use syn::{GenericArgument, GenericParam};
use wasmify_wit::interface::{Pointer, Scalar, Type, TypeDef, TypeKind};

use super::index::{DefId, DefKind, ModuleId, Namespace, text};
use super::resolve::Resolved;
use super::{Lowered, MAX_DEPTH, Reader, attributes, names, standard};
use crate::syntax::{generic_arguments, last_name, spell};

/// Where a type or an expression is written.
#[derive(Clone, Default)]
pub struct Scope {
    pub module: ModuleId,
    /// What `Self` is.
    pub this: Option<DefId>,
    pub generics: Vec<(String, Argument)>,
}

#[derive(Clone, PartialEq)]
pub enum Argument {
    Type(Lowered<Type>),
    Length(u32),
}

impl Scope {
    pub fn generic(&self, path: &syn::Path) -> Option<&Argument> {
        self.generics.iter().find(|(name, _)| path.is_ident(name)).map(|(_, argument)| argument)
    }
}

/// What a type without size or alignment becomes.
pub fn marker() -> Type {
    Type::Array(Box::new(Type::Scalar(Scalar::U8)), 0)
}

impl Reader<'_> {
    pub(super) fn scope_of(&mut self, def: DefId) -> Scope {
        let is_type = matches!(self.index.defs[def].kind, DefKind::Struct(..) | DefKind::Enum(_));
        let this = if is_type { Some(def) } else { self.index.owner(def) };
        Scope { module: self.index.defs[def].module, this, generics: Vec::new() }
    }

    pub(super) fn target(
        &mut self,
        scope: &Scope,
        path: &syn::Path,
        namespace: Namespace,
    ) -> Option<Resolved> {
        let path = super::index::Path::from(path);
        match &path.segments[..] {
            [first] if first == "Self" => scope.this.map(Resolved::Def),
            [first, member] if first == "Self" => {
                Some(Resolved::Member(Box::new(Resolved::Def(scope.this?)), member.clone()))
            }
            _ => self.index.resolve(scope.module, &path, namespace),
        }
    }

    /// The definition that a type names, which may be an alias.
    pub(super) fn named(&mut self, scope: &Scope, ty: &syn::Type) -> Option<DefId> {
        let syn::Type::Path(ty) = ty else { return None };
        match self.target(scope, &ty.path, Namespace::Type)? {
            Resolved::Def(def) => Some(def),
            _ => None,
        }
    }

    pub(super) fn lower(&mut self, scope: &Scope, ty: &syn::Type) -> Lowered<Type> {
        if self.depth > MAX_DEPTH {
            return Err(format!("`{}` is defined in terms of itself", spell(ty)));
        }
        self.depth += 1;
        let lowered = match ty {
            syn::Type::Paren(ty) => self.lower(scope, &ty.elem),
            syn::Type::Ptr(ty) => self.pointer(scope, &ty.elem, ty.mutability.is_some(), false),
            syn::Type::Reference(ty) => {
                self.pointer(scope, &ty.elem, ty.mutability.is_some(), true)
            }
            syn::Type::Never(_) => Ok(marker()),
            syn::Type::Tuple(tuple) if tuple.elems.is_empty() => Ok(marker()),
            syn::Type::Array(array) => self.lower(scope, &array.elem).and_then(|element| {
                Ok(Type::Array(Box::new(element), self.length(scope, &array.len)?))
            }),
            syn::Type::BareFn(function) => self.function_pointer(scope, function),
            syn::Type::Path(syn::TypePath { qself: None, path }) => self.lower_path(scope, path),
            syn::Type::Path(syn::TypePath { qself: Some(qself), path }) => {
                self.associated(scope, &qself.ty, path).unwrap_or_else(|| Err(not_c(ty)))
            }
            _ => Err(not_c(ty)),
        };
        self.depth -= 1;
        lowered
    }

    fn length(&mut self, scope: &Scope, expr: &syn::Expr) -> Lowered<u32> {
        (self.integer(scope, expr, Scalar::Size).and_then(|length| length.try_into().ok()))
            .ok_or_else(|| format!("wasmify cannot work out the length `{}`", spell(expr)))
    }

    fn pointer(
        &mut self,
        scope: &Scope,
        to: &syn::Type,
        mutable: bool,
        reference: bool,
    ) -> Lowered<Type> {
        let is_unsized = match to {
            syn::Type::Slice(_) | syn::Type::TraitObject(_) => true,
            syn::Type::Paren(inner) => return self.pointer(scope, &inner.elem, mutable, reference),
            _ => self
                .standard_name(scope, to)
                .is_some_and(|name| standard::UNSIZED.contains(&&*name)),
        };
        if is_unsized {
            let to = spell(to);
            return Err(format!("a pointer to `{to}` is two words wide, which C has no type for"));
        }
        let to = match self.lower_or_opaque(scope, to) {
            to if to == marker() => Type::Void,
            to => to,
        };
        Ok(Type::Pointer(Box::new(Pointer { to, mutable, reference })))
    }

    /// Lowers a type that is used only through pointers. One that cannot be lowered becomes opaque.
    pub(super) fn lower_or_opaque(&mut self, scope: &Scope, ty: &syn::Type) -> Type {
        self.lower(scope, ty).unwrap_or_else(|why| {
            let Some(last) = last_name(ty).map(text) else { return Type::Void };
            let (name, why) = (format!("{last}_opaque"), format!("is opaque, because {why}"));
            let taken = |name: &str| {
                self.interface.types.contains_key(name) && self.why_opaque.get(name) != Some(&why)
            };
            let name = names::unique(name, taken);
            self.why_opaque.insert(name.clone(), why);
            self.declare(name, String::new(), TypeKind::Opaque)
        })
    }

    pub(super) fn declare(&mut self, name: String, docs: String, kind: TypeKind) -> Type {
        self.interface.types.insert(name.clone(), TypeDef { docs, path: None, kind });
        Type::Named(name)
    }

    fn standard_name(&mut self, scope: &Scope, ty: &syn::Type) -> Option<String> {
        let syn::Type::Path(ty) = ty else { return None };
        match self.target(scope, &ty.path, Namespace::Type)? {
            Resolved::Standard(name) => Some(name),
            _ => None,
        }
    }

    /// `<Owner as Trait>::Name`.
    fn associated(
        &mut self,
        scope: &Scope,
        owner: &syn::Type,
        path: &syn::Path,
    ) -> Option<Lowered<Type>> {
        let owner = self.named(scope, owner)?;
        let name = text(&path.segments.last()?.ident);
        // Flag macros keep their bits in a hidden wrapper, and name the integer `Bits`.
        let bits = (name == "Internal").then(|| self.index.member(owner, "Bits")).flatten();
        let member = self.index.member(owner, &name).or(bits)?;
        let DefKind::Alias(alias) = &self.index.defs[member].clone().kind else { return None };
        let scope = self.scope_of(member);
        Some(self.lower(&scope, &alias.ty))
    }

    fn lower_path(&mut self, scope: &Scope, path: &syn::Path) -> Lowered<Type> {
        if let Some(Argument::Type(ty)) = scope.generic(path) {
            return ty.clone();
        }
        match self.target(scope, path, Namespace::Type) {
            Some(Resolved::Standard(name)) => self.standard(scope, &name, path),
            Some(Resolved::Def(def)) if path.is_ident("Self") => {
                self.instance(def, scope.generics.iter().map(|(_, it)| it.clone()).collect())
            }
            Some(Resolved::Def(def)) => {
                let arguments =
                    arguments(path).map(|argument| self.argument(scope, argument)).collect();
                self.instance(def, arguments)
            }
            _ => {
                let unread = self.index.crates.iter().find_map(|krate| {
                    let error = krate.root.as_ref()?.as_ref().err()?.lines().next()?;
                    Some(format!(" (the crate `{}` could not be read: {error})", krate.name))
                });
                let unread = unread.unwrap_or_default();
                Err(format!("wasmify cannot find the type `{}`{unread}", spell(path)))
            }
        }
    }

    fn argument(&mut self, scope: &Scope, argument: &GenericArgument) -> Argument {
        let ty = match argument {
            GenericArgument::Type(ty) => self.lower(scope, ty),
            other => Err(not_c(other)),
        };
        // The name of a constant parses as a type.
        let expr = ty.is_err().then(|| syn::parse2(argument.to_token_stream()).ok()).flatten();
        expr.and_then(|expr| self.length(scope, &expr).ok())
            .map_or(Argument::Type(ty), Argument::Length)
    }

    fn standard(&mut self, scope: &Scope, name: &str, path: &syn::Path) -> Lowered<Type> {
        match (name, type_argument(path)) {
            _ if standard::MARKERS.contains(&name) => Ok(marker()),
            ("i128" | "u128", _) => Ok(self.wide_integer(name)),
            (_, None) => standard::plain(name).ok_or_else(|| not_c(path)),
            ("Option", Some(inner)) if self.is_never_zero(scope, inner, 0) => {
                self.lower(scope, inner)
            }
            (_, Some(inner)) if standard::WRAPPERS.contains(&name) => self.lower(scope, inner),
            (_, Some(inner)) if standard::POINTERS.contains(&name) => {
                self.pointer(scope, inner, true, false)
            }
            _ => Err(not_c(path)),
        }
    }

    /// Whether an `Option` of the type has the type's own layout.
    fn is_never_zero(&mut self, scope: &Scope, ty: &syn::Type, depth: u32) -> bool {
        let path = match ty {
            syn::Type::BareFn(_) | syn::Type::Reference(_) => return true,
            syn::Type::Paren(inner) => return self.is_never_zero(scope, &inner.elem, depth),
            syn::Type::Path(ty) if depth < MAX_DEPTH => &ty.path,
            _ => return false,
        };
        if let Some(Argument::Type(Ok(ty))) = scope.generic(path) {
            return matches!(self.interface.resolve(ty), Type::Function(_));
        }
        match self.target(scope, path, Namespace::Type) {
            Some(Resolved::Standard(name)) => {
                name.starts_with("NonZero") || name == "NonNull" || name == "Box"
            }
            Some(Resolved::Def(def)) => {
                let scope = self.scope_of(def);
                match &self.index.defs[def].clone().kind {
                    DefKind::Alias(alias) => self.is_never_zero(&scope, &alias.ty, depth + 1),
                    DefKind::Struct(item, false) if attributes::repr(&item.attrs).transparent => {
                        item.fields
                            .iter()
                            .any(|field| self.is_never_zero(&scope, &field.ty, depth + 1))
                    }
                    _ => false,
                }
            }
            _ => false,
        }
    }

    /// The type that a definition gives with these generic arguments.
    pub(super) fn instance(&mut self, id: DefId, arguments: Vec<Argument>) -> Lowered<Type> {
        let known = self.instances.get(&id).map(Vec::as_slice).unwrap_or_default();
        if let Some((_, ty)) = known.iter().find(|(known, _)| *known == arguments) {
            return ty.clone();
        }
        let def = self.index.defs[id].clone();
        if known.len() > 4096 || arguments.iter().any(|argument| suffix(argument).len() > 200) {
            return Err(format!("`{}` is defined in terms of itself", def.name));
        }
        let mut scope = self.scope_of(id);
        let (attrs, generics) = match &def.kind {
            DefKind::Struct(item, _) => (&item.attrs[..], Some(&item.generics)),
            DefKind::Enum(item) => (&item.attrs[..], Some(&item.generics)),
            DefKind::Alias(item) => (&item.attrs[..], Some(&item.generics)),
            _ => (&[][..], None),
        };
        let parameters = generics.iter().flat_map(|generics| &generics.params);
        let mut given = arguments.iter().cloned();
        for parameter in parameters {
            let (name, default) = match parameter {
                GenericParam::Lifetime(_) => continue,
                GenericParam::Type(parameter) => (&parameter.ident, parameter.default.as_ref()),
                GenericParam::Const(parameter) => (&parameter.ident, None),
            };
            let argument =
                given.next().or_else(|| Some(Argument::Type(self.lower(&scope, default?))));
            let argument = argument.ok_or_else(|| format!("`{}` is generic", def.name))?;
            scope.generics.push((text(name), argument));
        }
        let ty = match (&def.kind, self.bindgen_helper(&def.name, &arguments)) {
            (_, Some(ty)) => Ok(ty),
            (DefKind::Alias(alias), _) if !scope.generics.is_empty() => {
                self.lower(&scope, &alias.ty)
            }
            (DefKind::Alias(alias), _) => {
                self.lower(&scope, &alias.ty).map(|ty| self.alias(id, attrs, ty))
            }
            _ => {
                let name = self.type_name(id, &arguments.iter().map(suffix).collect::<String>());
                self.pending.push_back((name.clone(), id, scope));
                Ok(self.declare(name, attributes::docs(attrs), TypeKind::Opaque))
            }
        };
        self.instances.entry(id).or_default().push((arguments, ty.clone()));
        ty
    }

    fn alias(&mut self, id: DefId, attrs: &[syn::Attribute], ty: Type) -> Type {
        let ty = standard::of_fixed_width(&self.index.defs[id].name, ty);
        // A crate's own `c_long` or `size_t` is C's, as long as it is right for the guest.
        match (standard::c_type(&self.index.defs[id].name), self.interface.resolve(&ty)) {
            (Some(Type::Void), _) => Type::Void,
            (Some(Type::Scalar(c)), &Type::Scalar(own))
                if c.size() == own.size()
                    && (c.is_signed() == own.is_signed() || c == Scalar::Char) =>
            {
                Type::Scalar(c)
            }
            _ => self.declare(self.type_name(id, ""), attributes::docs(attrs), TypeKind::Alias(ty)),
        }
    }
}

fn arguments(path: &syn::Path) -> impl Iterator<Item = &GenericArgument> {
    let all = path.segments.last().into_iter().flat_map(generic_arguments);
    all.filter(|argument| !matches!(argument, GenericArgument::Lifetime(_)))
}

pub fn type_argument(path: &syn::Path) -> Option<&syn::Type> {
    match arguments(path).next()? {
        GenericArgument::Type(ty) => Some(ty),
        _ => None,
    }
}

/// What an argument adds to the name of a generic type.
fn suffix(argument: &Argument) -> String {
    fn word(ty: &Type) -> String {
        match ty {
            Type::Void => "void".into(),
            Type::Scalar(scalar) => format!("{scalar:?}").to_lowercase(),
            Type::Pointer(pointer) => format!("{}_ptr", word(&pointer.to)),
            Type::Function(_) => "fn".into(),
            Type::Array(element, len) => format!("{}_{len}", word(element)),
            Type::Named(name) => name.clone(),
        }
    }
    match argument {
        Argument::Type(ty) => format!("_{}", ty.as_ref().map_or("opaque".into(), word)),
        Argument::Length(len) => format!("_{len}"),
    }
}

fn not_c(ty: &impl ToTokens) -> String {
    format!("`{}` is a Rust type that C has no match for", spell(ty))
}

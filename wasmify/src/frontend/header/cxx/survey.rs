//! Reads the classes and the functions of C++ headers with libclang.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Error, Result};
use clang::{Accessibility, Clang, Entity, EntityKind, Index, RefQualifier, TypeKind};

use super::model::{Class, Declared, Function, Kind, Object, Sequence, Type};

/// The standard classes that stay valid when their bytes are moved.
const MOVABLE: &str = "array basic_string basic_string_view complex duration optional pair shared_ptr \
    span time_point tuple unique_ptr variant vector weak_ptr";

/// Only the files in the folders `own` count.
pub fn survey(header: &Path, args: &[String], own: &[PathBuf]) -> Result<Declared> {
    let clang = Clang::new().map_err(Error::msg)?;
    let index = Index::new(&clang, false, false);
    let unit = index.parser(header).arguments(args).parse()?;
    let mut survey = Survey { own, declared: Declared::default(), seen: BTreeSet::new() };
    survey.visit(unit.get_entity());
    Ok(survey.declared)
}

struct Survey<'a> {
    own: &'a [PathBuf],
    declared: Declared,
    seen: BTreeSet<String>,
}

impl Survey<'_> {
    fn visit(&mut self, scope: Entity) {
        for entity in scope.get_children() {
            let file = entity.get_location().and_then(|it| it.get_expansion_location().file);
            let is_own =
                file.is_some_and(|it| self.own.iter().any(|own| it.get_path().starts_with(own)));
            if !is_own || !is_public(entity) {
                continue;
            }
            match entity.get_kind() {
                EntityKind::Namespace | EntityKind::LinkageSpec | EntityKind::UnexposedDecl => {
                    self.visit(entity)
                }
                EntityKind::ClassDecl | EntityKind::StructDecl if is_plain_class(entity) => {
                    self.declared.classes.extend(class(entity));
                    self.visit(entity);
                }
                // A member that is defined outside its class has been seen inside it.
                _ if !is_at_home(entity) => {}
                _ => {
                    let new = function(entity).filter(|it| self.seen.insert(it.symbol.clone()));
                    self.declared.functions.extend(new);
                }
            }
        }
    }
}

fn is_public(entity: Entity) -> bool {
    entity.get_accessibility().is_none_or(|it| it == Accessibility::Public)
}

fn is_at_home(entity: Entity) -> bool {
    entity.get_kind() == EntityKind::FunctionDecl
        || entity.get_semantic_parent() == entity.get_lexical_parent()
}

fn is_plain_class(entity: Entity) -> bool {
    entity.is_definition() && entity.get_template().is_none() && !entity.is_anonymous()
}

/// The names of an entity and of all that holds it, the outermost first.
fn path(entity: Entity) -> Vec<String> {
    let scopes = std::iter::successors(Some(entity), Entity::get_semantic_parent);
    // The outermost scope is the translation unit.
    let named = scopes.filter(|it| it.get_semantic_parent().is_some());
    let mut path: Vec<_> = named.filter_map(|it| it.get_name()).collect();
    path.reverse();
    path
}

fn bases(class: Entity) -> impl Iterator<Item = Entity> {
    class.get_children().into_iter().filter(|it| it.get_kind() == EntityKind::BaseSpecifier)
}

fn class(entity: Entity) -> Option<Class> {
    entity.get_type().filter(|it| !it.is_pod())?;
    let public = bases(entity).filter(|it| is_public(*it));
    let bases = public.filter_map(|it| it.get_type()?.get_canonical_type().get_declaration());
    Some(Class {
        path: path(entity),
        has_constructors: entity
            .get_children()
            .iter()
            .any(|it| it.get_kind() == EntityKind::Constructor),
        bases: bases.filter(|it| is_plain_class(*it)).map(path).collect(),
    })
}

fn function(entity: Entity) -> Option<Function> {
    let kind = match entity.get_kind() {
        EntityKind::FunctionDecl => Kind::Free,
        EntityKind::Method if entity.is_static_method() => Kind::Free,
        EntityKind::Method => {
            let reference = match entity.get_type()?.get_ref_qualifier() {
                Some(RefQualifier::LValue) => "&",
                Some(RefQualifier::RValue) => "&&",
                None => "",
            };
            Kind::Method(format!(
                "{}{reference}",
                if entity.is_const_method() { "const " } else { "" }
            ))
        }
        EntityKind::Constructor => Kind::Constructor,
        EntityKind::Destructor => Kind::Destructor,
        _ => return None,
    };
    let mut scope = path(entity);
    let name = scope.pop()?;
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let is_operator = name.strip_prefix("operator").is_some_and(|rest| !rest.starts_with(is_word));
    if is_operator
        || entity.get_template().is_some()
        || entity.get_availability() == clang::Availability::Unavailable
    {
        return None;
    }
    // The types of the function's own type have lost what does not count, such as an outer `const`.
    let types = entity.get_type()?.get_canonical_type().get_argument_types()?;
    let params = entity.get_arguments()?.into_iter().zip(types);
    let params = params
        .map(|(param, ty)| (param.get_name().unwrap_or_default(), describe(ty, param.get_type())));
    let result = entity.get_result_type()?;
    Some(Function {
        symbol: symbol(entity, &kind)?,
        scope,
        name,
        kind,
        is_virtual: entity.is_virtual_method(),
        is_pure: entity.is_pure_virtual_method(),
        is_variadic: entity.is_variadic(),
        params: params.collect(),
        result: describe(result.get_canonical_type(), Some(result)),
    })
}

/// The one that bindgen takes among a function's symbols.
fn symbol(entity: Entity, kind: &Kind) -> Option<String> {
    let mut all = entity.get_mangled_names().unwrap_or_default().into_iter();
    all.rfind(|it| *kind != Kind::Destructor || it.ends_with("D1Ev"))
        .or_else(|| entity.get_mangled_name())
}

fn describe(ty: clang::Type, as_written: Option<clang::Type>) -> Type {
    let is_size = as_written.is_some_and(|it| it.get_display_name().ends_with("size_t"));
    let is_size = is_size && ty.get_kind() == TypeKind::ULong;
    Type {
        spelling: if is_size { "::size_t".to_owned() } else { ty.get_display_name() },
        is_number: is_number(ty)
            || matches!(ty.get_kind(), TypeKind::Bool | TypeKind::Enum | TypeKind::Void),
        object: object(ty),
        sequence: sequence(ty),
    }
}

fn is_number(ty: clang::Type) -> bool {
    use TypeKind::*;
    let is_narrow = !matches!(ty.get_kind(), Bool | Int128 | UInt128);
    ty.is_integer() && is_narrow || matches!(ty.get_kind(), Float | Double)
}

/// The name of the template or the class, if it is one of the standard library's.
fn standard_name(ty: clang::Type) -> Option<String> {
    let mut path = path(ty.get_declaration().filter(|_| ty.get_kind() == TypeKind::Record)?);
    path.first().is_some_and(|it| it == "std").then(|| path.pop())?
}

fn unqualified(ty: clang::Type) -> String {
    ty.get_display_name().trim_start_matches("const ").to_owned()
}

fn sequence(ty: clang::Type) -> Option<Sequence> {
    let is_pointer = ty.get_kind() == TypeKind::Pointer;
    let class = ty.get_pointee_type().unwrap_or(ty);
    let name = standard_name(class)?;
    let element = (*class.get_template_argument_types()?.first()?)?.get_canonical_type();
    let (is_text, is_view) =
        (name.starts_with("basic_string"), name.ends_with("view") || name == "span");
    let is_known = match &*name {
        "basic_string" | "basic_string_view" => element.get_kind() == TypeKind::CharS,
        // A span of a fixed length would trust the caller's.
        "span" => {
            is_number(element)
                && (!class.get_display_name().contains(',')
                    || class.get_display_name().contains(&u64::MAX.to_string()))
        }
        "vector" => is_number(element),
        _ => false,
    };
    let is_lent = matches!(ty.get_kind(), TypeKind::Pointer | TypeKind::LValueReference)
        && !class.is_const_qualified();
    (is_known && !(is_view && is_lent)).then(|| Sequence {
        spelling: unqualified(class),
        element: unqualified(element),
        is_text,
        is_view,
        is_changed: is_lent || name == "span" && !element.is_const_qualified(),
        is_pointer,
    })
}

fn object(ty: clang::Type) -> Option<Object> {
    let Ok(size) = Some(ty).filter(|it| it.get_kind() == TypeKind::Record)?.get_sizeof() else {
        return Some(Object {
            carrier: None,
            is_pinned: false,
            has_layout: false,
            is_empty: false,
        });
    };
    let mut parts = Vec::new();
    leaves(ty, &mut parts);
    let standard: Vec<_> = parts.iter().filter_map(|it| standard_name(*it)).collect();
    if ty.is_pod() && !parts.is_empty() && standard.is_empty() {
        return None;
    }
    // bindgen gives an empty class one byte, one with only virtual functions a pointer, and one of the
    // standard library integers as wide as its alignment.
    let carrier = match parts[..] {
        [only] if only.get_sizeof() != Ok(size) => None,
        [only] if matches!(only.get_kind(), TypeKind::Float | TypeKind::Double) => {
            Some(unqualified(only))
        }
        [] | [_] if size <= 8 && ty.get_alignof() == Ok(size) => {
            Some(format!("__UINT{}_TYPE__", size * 8))
        }
        _ => None,
    };
    let is_pinned = standard.iter().any(|name| !MOVABLE.split(' ').any(|it| it == name));
    Some(Object { carrier, is_pinned, has_layout: true, is_empty: parts.is_empty() && size == 1 })
}

/// Collects the members of a class that are no classes of the library's own.
fn leaves<'a>(ty: clang::Type<'a>, found: &mut Vec<clang::Type<'a>>) {
    let ty = ty.get_canonical_type();
    match ty.get_kind() {
        TypeKind::Record if standard_name(ty).is_none() => {
            let bases =
                ty.get_declaration().and_then(|it| it.get_definition()).into_iter().flat_map(bases);
            let members = bases.chain(ty.get_fields().unwrap_or_default());
            members.filter_map(|it| it.get_type()).for_each(|it| leaves(it, found));
        }
        TypeKind::ConstantArray => {
            ty.get_element_type().into_iter().for_each(|it| leaves(it, found))
        }
        _ => found.push(ty),
    }
}

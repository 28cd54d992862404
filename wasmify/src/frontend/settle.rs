//! Checks the interface as a whole, once every type is defined.
//!
//! A struct without a layout becomes opaque, and a function that passes an opaque type by value
//! becomes unbound.

use std::collections::{BTreeMap, BTreeSet};

use wasmify_wit::interface::{Interface, Layout, Signature, Struct, Type, TypeKind, Value};

use super::Reader;

type Reasons = BTreeMap<String, String>;

/// Checks and completes the interface. `unused` has the types that no declaration mentions, and
/// those of them that turn out opaque are dropped.
pub fn settle(interface: &mut Interface, mut reasons: Reasons, unused: &[String]) {
    let names: Vec<String> = interface.types.keys().cloned().collect();
    let mut done = BTreeSet::new();
    for name in &names {
        settle_type(interface, name, &mut reasons, &mut done, &mut Vec::new());
    }
    // Empty structs stay until now because they are harmless as fields.
    for name in &names {
        let empty =
            interface.layout(&Type::Named(name.clone())).is_some_and(|layout| layout.size == 0);
        if let Some(def) = interface
            .types
            .get_mut(name)
            .filter(|def| empty && matches!(def.kind, TypeKind::Struct(_)))
        {
            def.kind = TypeKind::Opaque;
        }
    }

    let settled = interface.clone();
    let mut mentioned = BTreeSet::new();
    visit_types(interface, &mut |ty| match ty {
        Type::Function(signature) if check(&settled, &reasons, signature).is_err() => {
            *ty = Type::pointer_to(Type::Void);
        }
        Type::Named(name) => drop(mentioned.insert(name.clone())),
        _ => {}
    });
    for function in &mut interface.functions {
        if let Ok(Err(why)) =
            function.signature.as_ref().map(|signature| check(&settled, &reasons, signature))
        {
            function.signature = Err(why);
        }
    }
    interface.constants.retain(|constant| {
        matches!(constant.value, Value::Text(_)) || is_number(&settled, &constant.ty)
    });
    for name in unused.iter().filter(|name| !mentioned.contains(*name)) {
        if settled.types[name].kind == TypeKind::Opaque {
            interface.types.remove(name);
        }
    }
}

impl Reader<'_> {
    /// The layout of a type while others may still be undefined.
    pub(super) fn layout_now(&mut self, ty: &Type) -> Option<Layout> {
        self.define_pending();
        if let Some(name) = held(ty) {
            let (reasons, done) = (&mut self.why_opaque.clone(), &mut BTreeSet::new());
            let mut interface =
                Interface { types: self.interface.types.clone(), ..Interface::default() };
            settle_type(&mut interface, name, reasons, done, &mut Vec::new());
            return interface.layout(ty);
        }
        self.interface.layout(ty)
    }
}

/// The named type that a type holds by value.
fn held(ty: &Type) -> Option<&str> {
    match ty {
        Type::Named(name) => Some(name),
        Type::Array(element, _) => held(element),
        _ => None,
    }
}

fn settle_type(
    interface: &mut Interface,
    name: &str,
    reasons: &mut Reasons,
    done: &mut BTreeSet<String>,
    outer: &mut Vec<String>,
) {
    let mut kind = interface.types[name].kind.clone();
    if outer.iter().any(|outer| outer == name) {
        reasons.insert(name.into(), "contains itself".into());
        kind = TypeKind::Opaque;
    } else if !done.insert(name.into()) {
        return;
    }
    let inner: Vec<&Type> = match &kind {
        TypeKind::Alias(ty) => vec![ty],
        TypeKind::Struct(def) => def.fields.iter().map(|field| &field.ty).collect(),
        _ => Vec::new(),
    };
    outer.push(name.into());
    for inner in inner.into_iter().filter_map(held) {
        settle_type(interface, inner, reasons, done, outer);
    }
    outer.pop();
    if let TypeKind::Struct(def) = &mut kind {
        if interface.struct_layout(def).is_some() {
            drop_empty_fields(interface, def);
        } else {
            let field = def.fields.iter().find(|field| interface.layout(&field.ty).is_none());
            if let Some(field) = field.filter(|_| def.fields.len() > 1) {
                let why = format!("has no known layout: its field `{}` is opaque", field.name);
                reasons.insert(name.into(), why);
            }
            kind = TypeKind::Opaque;
        }
    }
    if let Some(def) = interface.types.get_mut(name).filter(|def| def.kind != TypeKind::Opaque) {
        def.kind = kind;
    }
}

/// Removes markers and alignment fields, and keeps their effect on the layout. A flexible array
/// member stays.
fn drop_empty_fields(interface: &Interface, def: &mut Struct) {
    for at in (0..def.fields.len()).rev() {
        let field = &def.fields[at];
        let Some(Layout { size: 0, align }) = interface.layout(&field.ty) else { continue };
        let holds_empty = held(&field.ty).is_some_and(|name| {
            interface.layout(&Type::Named(name.into())).is_some_and(|it| it.size == 0)
        });
        let is_last = def.union || at + 1 == def.fields.len();
        let is_marker =
            field.name.starts_with('_') || field.member.is_none() || !is_last && align == 1;
        if !holds_empty && !is_marker {
            continue;
        }
        let Some(mut before) = interface.struct_layout(def) else { continue };
        before.offsets.remove(at);
        let mut without = def.clone();
        without.fields.remove(at);
        if interface.struct_layout(&without).as_ref() != Some(&before) && def.packed.is_none() {
            without.align = Some(before.whole.align);
        }
        if interface.struct_layout(&without) == Some(before) {
            *def = without;
        } else if holds_empty {
            use wasmify_wit::interface::Scalar::{U16, U32, U64};
            let unit = [U16, U32].into_iter().find(|unit| unit.size() == align).unwrap_or(U64);
            def.fields[at].ty = Type::Array(Box::new(Type::Scalar(unit)), 0);
        }
    }
}

fn check(interface: &Interface, reasons: &Reasons, signature: &Signature) -> Result<(), String> {
    let params =
        signature.params.iter().map(|param| (format!("its parameter `{}`", param.name), &param.ty));
    let result =
        Some(("its result".to_owned(), &signature.result)).filter(|(_, ty)| **ty != Type::Void);
    for (place, ty) in params.chain(result) {
        match interface.resolve(ty) {
            Type::Void => return Err(format!("{place} has no size")),
            Type::Array(..) => {
                return Err(format!("{place} is an array, which C cannot pass by value"));
            }
            Type::Named(name) if interface.layout(ty).is_none() || reasons.contains_key(name) => {
                let why = reasons.get(name).map_or("is opaque", String::as_str);
                return Err(format!("{place} is passed by value, and its type `{name}` {why}"));
            }
            _ => {}
        }
    }
    Ok(())
}

fn is_number(interface: &Interface, ty: &Type) -> bool {
    match (interface.resolve(ty), interface.definition(ty)) {
        (_, Some(TypeKind::Struct(def))) => {
            matches!(&def.fields[..], [only] if is_number(interface, &only.ty))
        }
        (Type::Scalar(_) | Type::Pointer(_) | Type::Function(_), _)
        | (_, Some(TypeKind::Enum(_))) => true,
        _ => false,
    }
}

/// Calls `visit` on every type that is written anywhere, outer ones first.
fn visit_types(interface: &mut Interface, visit: &mut dyn FnMut(&mut Type)) {
    fn in_signature(signature: &mut Signature, visit: &mut dyn FnMut(&mut Type)) {
        signature.params.iter_mut().for_each(|param| in_type(&mut param.ty, visit));
        in_type(&mut signature.result, visit);
    }
    fn in_type(ty: &mut Type, visit: &mut dyn FnMut(&mut Type)) {
        visit(ty);
        match ty {
            Type::Pointer(pointer) => in_type(&mut pointer.to, visit),
            Type::Array(element, _) => in_type(element, visit),
            Type::Function(signature) => in_signature(signature, visit),
            Type::Void | Type::Scalar(_) | Type::Named(_) => {}
        }
    }
    for def in interface.types.values_mut() {
        match &mut def.kind {
            TypeKind::Alias(ty) => in_type(ty, visit),
            TypeKind::Struct(def) => {
                def.fields.iter_mut().for_each(|field| in_type(&mut field.ty, visit))
            }
            TypeKind::Enum(_) | TypeKind::Opaque => {}
        }
    }
    let signatures =
        interface.functions.iter_mut().filter_map(|function| function.signature.as_mut().ok());
    signatures.for_each(|signature| in_signature(signature, visit));
    interface.constants.iter_mut().for_each(|constant| in_type(&mut constant.ty, visit));
    interface.statics.iter_mut().for_each(|item| in_type(&mut item.ty, visit));
}

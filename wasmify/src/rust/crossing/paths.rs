//! Rewrites a type so that it means the same in another module.

use syn::visit::{self, Visit};
use syn::visit_mut::{self, VisitMut};
use syn::{PathArguments, Type};

use crate::rust::model::names::{self, Meaning, SCALARS};
use crate::rust::model::{Def, Scope};

/// The modules of the prelude's types. Another module may have its own type of such a name.
const PRELUDE: [(&str, &str); 5] = [
    ("Box", "boxed"),
    ("Option", "option"),
    ("Result", "result"),
    ("String", "string"),
    ("Vec", "vec"),
];

/// The path by which code in `to` names an item. `None` if it cannot.
pub fn of_item(def: Def, to: Scope) -> Option<syn::Path> {
    let root = match to.0.extern_name(def.0.package) {
        _ if def.0.is(to.0) => "crate".to_owned(),
        name => format!("::{}", name?),
    };
    syn::parse_str(&format!("{root}::{}", names::path_to(def, def.name(), to)?.join("::"))).ok()
}

/// A type that is written in `from`, for code in `to` that has `__rt`. Names that `from` does not
/// know, such as type parameters, stay as they are.
pub fn moved(ty: &Type, from: Scope, to: Scope) -> Option<Type> {
    struct Mover(Scope, Scope, bool);
    impl VisitMut for Mover {
        fn visit_type_path_mut(&mut self, ty: &mut syn::TypePath) {
            visit_mut::visit_type_path_mut(self, ty);
            let Some(last) = ty.path.segments.last().cloned() else { return };
            let standard = |path: &str| syn::parse_str(&format!("__rt::std::{path}")).ok();
            let path = match names::type_at(self.0, &ty.path) {
                _ if SCALARS.iter().any(|it| ty.path.is_ident(it)) => return,
                Some(Meaning::Item(def)) => of_item(def, self.1),
                Some(Meaning::Standard(path)) => standard(&path.join("::")),
                _ => match PRELUDE.iter().find(|(name, _)| last.ident == name) {
                    Some((name, module)) => standard(&format!("{module}::{name}")),
                    None => return,
                },
            };
            self.2 &= path.is_some();
            if let Some(mut path) = path {
                path.segments
                    .iter_mut()
                    .last()
                    .into_iter()
                    .for_each(|it| it.arguments = last.arguments.clone());
                ty.path = path;
            }
        }
    }

    let (mut ty, mut mover) = (ty.clone(), Mover(from, to, true));
    if from != to {
        mover.visit_type_mut(&mut ty);
    }
    mover.2.then_some(ty)
}

/// The paths in a type that have type arguments.
pub fn with_arguments(ty: &Type) -> Vec<syn::Path> {
    struct Found(Vec<syn::Path>);
    impl Visit<'_> for Found {
        fn visit_path(&mut self, path: &syn::Path) {
            let last = path.segments.last();
            self.0.extend(last.and_then(super::generics::argument).map(|_| path.clone()));
            visit::visit_path(self, path);
        }
    }

    let mut found = Found(Vec::new());
    found.visit_type(ty);
    found.0
}

/// A type's path without its arguments, as a pattern or a literal has it.
pub fn bare(ty: &Type) -> Option<syn::Path> {
    let Type::Path(ty) = ty else { return None };
    let mut path = ty.path.clone();
    path.segments.iter_mut().for_each(|it| it.arguments = PathArguments::None);
    Some(path)
}

//! The few C declarations that a recipe can hold: types, parameters and functions.

use crate::contract::checker::Checked;
use crate::interface::{Function, Interface, Param, Pointer, Scalar, Signature, Type};
use crate::recipe::Recipe;
use crate::spelling::suggestion;

const SCALARS: [(&str, Scalar); 7] = [
    // A caller may leave this one out of a variadic call, so no value of it is invalid.
    ("bool", Scalar::U8),
    ("char", Scalar::Char),
    ("int", Scalar::I32),
    ("long", Scalar::I64),
    ("size_t", Scalar::Size),
    ("uint32_t", Scalar::U32),
    ("unsigned", Scalar::U32),
];

/// Adds the functions that a recipe's edits define, so that the guest exports them too. Each problem
/// starts with the key of its entry.
pub fn declare(interface: &mut Interface, recipe: &Recipe) -> Result<(), String> {
    let stated = recipe
        .drop_in
        .functions
        .iter()
        .filter_map(|(name, it)| Some((name, it.declare.as_deref()?)));
    // The host calls these itself, with a pointer and for a pointer.
    let images = recipe.drop_in.family.values().flat_map(|it| it.save.iter().chain(&it.load));
    for (name, text) in stated.chain(images.map(|name| (name, "size_t (size_t from)"))) {
        let signature =
            signature(interface, text).map_err(|why| format!("drop-in.functions.{name}: {why}"))?;
        if !crate::names::is_identifier(name) || interface.function(name).is_some() {
            return Err(format!(
                "drop-in.functions.{name}: `declare` needs a name that the crate does not have"
            ));
        }
        let (name, symbol) = (name.clone(), name.clone());
        interface.functions.push(Function {
            name,
            symbol,
            docs: String::new(),
            signature: Ok(signature),
        });
    }
    Ok(())
}

fn signature(interface: &Interface, text: &str) -> Checked<Signature> {
    let parts = text.trim().strip_suffix(')').and_then(|it| it.split_once('('));
    let (result, params) = parts.ok_or("`declare` has the form `int (char *text, size_t len)`")?;
    let params =
        params.split(',').filter(|it| !it.trim().is_empty()).map(|it| param(interface, it));
    Ok(Signature {
        params: params.collect::<Checked<_>>()?,
        result: ty(interface, result)?,
        variadic: false,
    })
}

/// Reads a type and a name, such as `void *out`.
pub(super) fn param(interface: &Interface, text: &str) -> Checked<Param> {
    let text = text.trim();
    let (start, name) = text.split_at(text.rfind([' ', '*']).map_or(0, |at| at + 1));
    if start.is_empty() || name.is_empty() {
        return Err(format!("`{text}` is not a type and a name, such as `int value`"));
    }
    Ok(Param { name: name.to_owned(), ty: ty(interface, start)? })
}

/// Reads a type, such as `const char *`.
pub(super) fn ty(interface: &Interface, text: &str) -> Checked<Type> {
    let text = text.trim();
    if let Some(to) = text.strip_suffix('*') {
        let mutable = !text.starts_with("const ");
        return Ok(Type::Pointer(Box::new(Pointer {
            to: ty(interface, to)?,
            mutable,
            reference: false,
        })));
    }
    match text.trim_start_matches("const ") {
        "void" => Ok(Type::Void),
        name if let Some((_, scalar)) = SCALARS.iter().find(|it| it.0 == name) => {
            Ok(Type::Scalar(*scalar))
        }
        name if interface.types.contains_key(name) => Ok(Type::Named(name.to_owned())),
        name => Err(format!(
            "there is no type `{name}`; accepted are `{}`, `void`, the crate's own types, and pointers to those{}",
            SCALARS.map(|it| it.0).join("`, `"),
            suggestion(name, interface.types.keys().map(String::as_str))
        )),
    }
}

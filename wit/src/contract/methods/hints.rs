//! Guesses at the annotations that a function lacks. They are only ever shown to a person.

use super::model::MethodContract;
use crate::interface::{Interface, Param, Scalar, Signature, Type};

/// What a bound function has above the raw layer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Form {
    /// The method of this name.
    Method(String),
    /// Nothing yet. These annotations would give it a method, if they are true.
    Hint(String),
    /// Nothing.
    Raw,
}

impl MethodContract<'_> {
    /// How the safe crate offers the function of this name.
    pub fn form(&self, function: &str) -> Form {
        let method = self.methods.iter().find(|method| method.function.name == function);
        let frees = self.handles.iter().any(|handle| handle.free.name == function);
        match (method, self.interface.function(function).map(|function| &function.signature)) {
            (Some(method), _) => Form::Method(method.name.clone()),
            (None, Some(Ok(signature))) if !frees => {
                suggest(self, signature).map_or(Form::Raw, Form::Hint)
            }
            _ => Form::Raw,
        }
    }
}

/// Lines for the function's table in a recipe, or `None` if no annotations would do.
fn suggest(contract: &MethodContract<'_>, signature: &Signature) -> Option<String> {
    if signature.variadic {
        return None;
    }
    let (interface, mut lines) = (contract.interface, Vec::new());
    let mut params = signature.params.iter().peekable();
    while let Some(param) = params.next() {
        let length = |next: &&Param| {
            interface.is_integer(interface.through_pointer(&next.ty))
                && ["len", "size", "count", "cap", "num", "n"].iter().any(|word| {
                    let name = next.name.to_lowercase();
                    name == *word
                        || word.len() > 1 && name.contains(word)
                        || name.starts_with("arg")
                })
        };
        let role = match interface.pointer(&param.ty) {
            None if interface.is_plain(&param.ty) => continue,
            None if matches!(interface.resolve(&param.ty), Type::Function(_)) => {
                r#""callback""#.to_owned()
            }
            None => r#""plain""#.to_owned(),
            Some(pointer) => {
                let sized = interface.layout(&pointer.to).is_some();
                let array = interface.is_bytes(&pointer.to)
                    || interface.is_integer(&pointer.to) && !pointer.mutable;
                if let Some(len) = params.next_if(|next| array && length(next)) {
                    let is = if pointer.mutable { "output" } else { "input" };
                    format!(r#"{{ is = "{is}", len = "{}" }}"#, len.name)
                } else if is_text(interface, &param.ty) {
                    r#""string""#.to_owned()
                } else if let Some(handle) = handle(contract, &param.ty) {
                    handle
                } else if array || !sized {
                    r#""plain""#.to_owned()
                } else {
                    if pointer.mutable { r#""out""# } else { r#""in""# }.to_owned()
                }
            }
        };
        lines.push(format!("args.{} = {role}", param.name));
    }
    if !interface.is_plain(&signature.result) {
        let role = match handle(contract, &signature.result) {
            Some(handle) => handle,
            None if is_text(interface, &signature.result) => r#""string""#.to_owned(),
            None => r#""plain""#.to_owned(),
        };
        lines.push(format!("returns = {role}"));
    }
    Some(if lines.is_empty() { r#"name = "...""#.to_owned() } else { lines.join(", ") })
}

fn is_text(interface: &Interface, ty: &Type) -> bool {
    let pointer = interface.pointer(ty).filter(|pointer| !pointer.mutable);
    pointer.is_some_and(|pointer| *interface.resolve(&pointer.to) == Type::Scalar(Scalar::Char))
}

/// A handle that the recipe has for this type, or a place for one if the type is opaque.
fn handle(contract: &MethodContract<'_>, ty: &Type) -> Option<String> {
    let interface = contract.interface;
    let pointee = interface.resolve(&interface.pointer(ty)?.to);
    let known = contract.handles.iter().find(|handle| interface.resolve(handle.pointee) == pointee);
    match (known, pointee) {
        (Some(handle), _) => Some(format!(r#"{{ handle = "{}" }}"#, handle.name)),
        (None, Type::Named(name)) if interface.layout(pointee).is_none() => {
            Some(format!(r#"{{ handle = "<a handle for {name}>" }}"#))
        }
        _ => None,
    }
}

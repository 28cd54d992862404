//! Decides which functions get a method in the safe crate, and what each parameter is to it.
//!
//! A *step* is a function that may consume only a part of its input. A *stream* is a method that
//! repeats a step until the input ends, and a *sequence* is a method that makes several calls.
//!
//! - `model.rs` has the result, which `emit/methods/` prints.
//! - `function.rs` checks one function, `annotation.rs` one parameter or result, `copied.rs` a value
//!   that is copied out of the guest, and `operand.rs` an expression.
//! - `stream.rs` and `sequence.rs` check the methods that are built from other methods.
//! - `hints.rs` suggests annotations for a function that has no method.

mod annotation;
mod copied;
mod function;
mod hints;
mod model;
mod operand;
mod sequence;
mod stream;

use heck::ToSnakeCase;

pub use self::hints::Form;
pub use self::model::*;
use super::checker::Checked;
use crate::interface::{Function, Interface, Signature, Type};
use crate::names::{RESERVED_METHODS, is_identifier};
use crate::recipe::{self, Recipe};

/// Types at the generated crate's root, and those that its methods name.
const RESERVED_TYPES: &[&str] = &[
    "AsRef",
    "Buffer",
    "Callback",
    "Context",
    "Default",
    "Err",
    "Error",
    "ErrorKind",
    "Fault",
    "FaultKind",
    "Field",
    "FnMut",
    "FnPtr",
    "Grants",
    "Input",
    "Into",
    "Limits",
    "None",
    "Ok",
    "Option",
    "Pool",
    "Progress",
    "Ptr",
    "Result",
    "Sandbox",
    "Send",
    "Some",
    "Span",
    "String",
    "Value",
    "VarArg",
    "Vec",
    "Void",
];

pub(super) fn check<'a>(
    interface: &'a Interface,
    recipe: &'a Recipe,
) -> Result<MethodContract<'a>, Vec<String>> {
    let (handles, methods, streams, sequences, skipped, names) = Default::default();
    let contract =
        MethodContract { interface, handles, methods, streams, sequences, skipped, names };
    let mut checker = MethodChecker { interface, recipe, contract };
    let mut problems = Vec::new();
    for (name, handle) in &recipe.handles {
        match checker.handle(name, handle) {
            Ok(handle) => checker.contract.handles.push(handle),
            // An entry that needs the handle reports that it is missing.
            Err(_) if checker.bound(&handle.free).is_err() => {
                checker.contract.skipped.push(name.clone())
            }
            Err(problem) => problems.push(format!("handles.{name}: {problem}")),
        }
    }
    // The user's entries come first, so that theirs are the names that win.
    let mut entries: Vec<_> = recipe.functions.iter().collect();
    entries.sort_by_key(|(_, entry)| entry.optional);
    for (name, entry) in entries {
        let function = interface.function(entry.calls.as_ref().unwrap_or(name));
        let unbound = function.is_some_and(|function| function.signature.is_err());
        match checker.annotated(name, entry) {
            Ok(method) => checker.contract.methods.push(method),
            Err(_) if entry.optional || unbound => checker.contract.skipped.push(name.clone()),
            Err(problem) => problems.push(format!("functions.{name}: {problem}")),
        }
    }
    for (name, entry) in &recipe.streams {
        match checker.stream(name, entry) {
            Ok(stream) => checker.contract.streams.push(stream),
            Err(_) if entry.optional => checker.contract.skipped.push(name.clone()),
            Err(problem) => problems.push(format!("streams.{name}: {problem}")),
        }
    }
    for (name, entry) in &recipe.sequences {
        match checker.sequence(name, entry) {
            Ok(sequence) => checker.contract.sequences.push(sequence),
            Err(_) if entry.optional => checker.contract.skipped.push(name.clone()),
            Err(problem) => problems.push(format!("sequences.{name}: {problem}")),
        }
    }
    for (function, signature) in interface.bound() {
        if let Some(method) = checker.inferred(function, signature) {
            checker.contract.methods.push(method);
        }
    }
    if problems.is_empty() { Ok(checker.contract) } else { Err(problems) }
}

impl<'a> MethodChecker<'a> {
    fn handle(&self, name: &'a str, entry: &'a recipe::Handle) -> Checked<Handle<'a>> {
        if !is_identifier(name)
            || !name.starts_with(char::is_uppercase)
            || RESERVED_TYPES.contains(&name)
        {
            return Err(
                "a handle needs a name in CamelCase that the crate does not have yet".to_owned()
            );
        }
        let free = self.free(&entry.free, &entry.with)?;
        let ty = &free.params.first().ok_or("a handle needs a function of the library's own")?.ty;
        let pointee = self.interface.pointee(ty).unwrap_or(&Type::Void);
        Ok(Handle { name, free, pointee })
    }

    /// The method for the entry under `key`.
    fn entry(&self, key: &str, entry: &recipe::Function) -> Checked<Method<'a>> {
        let (function, signature) = self.bound(entry.calls.as_deref().unwrap_or(key))?;
        let mut method = self.method(function, signature, entry)?;
        if entry.calls.is_some() && entry.name.is_none() {
            method.name = key.to_owned();
        }
        Ok(method)
    }

    fn annotated(&mut self, name: &str, entry: &'a recipe::Function) -> Checked<Method<'a>> {
        let method = self.entry(name, entry)?;
        let into = method.args.iter().any(|arg| matches!(arg, Arg::Output { .. }));
        self.claim(&method.name, into)?;
        Ok(method)
    }

    /// A method for a function whose declaration leaves nothing open.
    fn inferred(&mut self, function: &'a Function, signature: &'a Signature) -> Option<Method<'a>> {
        let certain = |ty: &Type| match self.interface.pointer(ty) {
            Some(pointer) => pointer.reference && self.interface.is_plain(&pointer.to),
            None => self.interface.is_plain(ty),
        };
        let entries = &self.recipe.functions;
        let annotated =
            entries.contains_key(&function.name) || entries.contains_key(&function.symbol);
        if annotated || !signature.params.iter().all(|param| certain(&param.ty)) {
            return None;
        }
        let method = self.method(function, signature, &recipe::Function::default()).ok()?;
        self.claim(&method.name, false).ok()?;
        Some(method)
    }

    fn method_name(&self, function: &Function) -> String {
        let stripped =
            self.recipe.prefixes.iter().find_map(|prefix| function.name.strip_prefix(prefix));
        let short = stripped.map(ToSnakeCase::to_snake_case).filter(|name| is_identifier(name));
        short.unwrap_or_else(|| function.name.to_snake_case())
    }

    /// Takes a method's name, and with `into` that of its twin that writes into a given buffer.
    fn claim(&mut self, name: &str, into: bool) -> Checked<()> {
        if !is_identifier(name) || name != name.to_lowercase() {
            return Err(format!("`{name}` cannot be a method's name; give another as `name`"));
        }
        let mut names = vec![name.to_owned()];
        names.extend(into.then(|| format!("{name}_into")));
        let is_taken = |name: &&String| {
            self.contract.names.contains(*name) || RESERVED_METHODS.contains(&name.as_str())
        };
        if let Some(taken) = names.iter().find(is_taken) {
            return Err(format!("there is a method `{taken}` already; give another `name`"));
        }
        self.contract.names.extend(names);
        Ok(())
    }
}

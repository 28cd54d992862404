//! Holds a recipe against an interface.

mod annotation;
mod copied;
mod expression;
mod function;
mod sequence;
mod stream;

use std::collections::BTreeSet;

use heck::ToSnakeCase;

use super::plan::{Arg, Free, Handle, Method, Plan};
use crate::interface::{Function, Interface, Signature, Type};
use crate::names::is_identifier;
use crate::recipe::{self, Annotation, Cursors, Recipe};
use crate::spelling::suggestion;

/// Methods of a sandbox and its context, which a library's method would hide or be hidden by.
pub(crate) const RESERVED_METHODS: &[&str] = &[
    "alloc",
    "builder",
    "call_ptr",
    "callback",
    "copy_in",
    "copy_in_str",
    "copy_out",
    "errno",
    "fault",
    "get",
    "host",
    "new",
    "raw",
    "read_from",
    "reset",
    "set",
    "stderr",
    "view",
    "view_c_str",
    "view_mut",
    "view_str",
    "views_mut",
    "with_callback",
    "with_limits",
];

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

type Checked<T> = Result<T, String>;

struct Checker<'a> {
    interface: &'a Interface,
    recipe: &'a Recipe,
    plan: Plan<'a>,
    method_names: BTreeSet<String>,
}

pub fn plan<'a>(interface: &'a Interface, recipe: &'a Recipe) -> Result<Plan<'a>, Vec<String>> {
    let method_names = RESERVED_METHODS.iter().map(|name| (*name).to_owned()).collect();
    let mut checker = Checker { interface, recipe, plan: Plan::default(), method_names };
    let mut problems = Vec::new();
    for (name, handle) in &recipe.handles {
        match checker.handle(name, handle) {
            Ok(handle) => checker.plan.handles.push(handle),
            // An entry that needs the handle reports that it is missing.
            Err(_) if checker.bound(&handle.free).is_err() => {
                checker.plan.skipped.push(name.clone())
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
            Ok(method) => checker.plan.methods.push(method),
            Err(_) if entry.optional || unbound => checker.plan.skipped.push(name.clone()),
            Err(problem) => problems.push(format!("functions.{name}: {problem}")),
        }
    }
    for (name, entry) in &recipe.streams {
        match checker.stream(name, entry) {
            Ok(stream) => checker.plan.streams.push(stream),
            Err(_) if entry.optional => checker.plan.skipped.push(name.clone()),
            Err(problem) => problems.push(format!("streams.{name}: {problem}")),
        }
    }
    for (name, entry) in &recipe.sequences {
        match checker.sequence(name, entry) {
            Ok(sequence) => checker.plan.sequences.push(sequence),
            Err(_) if entry.optional => checker.plan.skipped.push(name.clone()),
            Err(problem) => problems.push(format!("sequences.{name}: {problem}")),
        }
    }
    for (function, signature) in interface.bound() {
        if let Some(method) = checker.inferred(function, signature) {
            checker.plan.methods.push(method);
        }
    }
    if problems.is_empty() { Ok(checker.plan) } else { Err(problems) }
}

impl<'a> Checker<'a> {
    fn bound(&self, name: &str) -> Checked<(&'a Function, &'a Signature)> {
        let Some(function) = self.interface.function(name) else {
            let names = self.interface.functions.iter().map(|function| &*function.name);
            return Err(format!(
                "the library declares no function `{name}`{}",
                suggestion(name, names)
            ));
        };
        match &function.signature {
            Ok(signature) => Ok((function, signature)),
            Err(reason) => Err(format!("`{name}` is not bound: {reason}")),
        }
    }

    fn free(&self, name: &str, with: &'a [i64]) -> Checked<Free<'a>> {
        if name == "free" && with.is_empty() {
            return Ok(Free { name: "free", params: &[], with });
        }
        let (function, signature) = self.bound(name)?;
        match &*signature.params {
            [first, rest @ ..]
                if !signature.variadic
                    && self.interface.pointee(&first.ty).is_some()
                    && rest.len() == with.len()
                    && rest.iter().all(|param| self.sort(&param.ty).is_some()) =>
            {
                Ok(Free { name: &function.name, params: &signature.params, with })
            }
            _ if with.is_empty() => Err(format!(
                "`{name}` cannot free anything, since it does not take just one pointer"
            )),
            _ => Err(format!("`{name}` does not take a pointer and then the values of `with`")),
        }
    }

    fn handle(&self, name: &str, entry: &'a recipe::Handle) -> Checked<Handle<'a>> {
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
        Ok(Handle { name: name.to_owned(), free, ty, pointee })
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
        let annotated = [&function.name, &function.symbol]
            .iter()
            .any(|name| self.recipe.functions.contains_key(*name));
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
        let names: Vec<_> = [Some(name.to_owned()), into.then(|| format!("{name}_into"))]
            .into_iter()
            .flatten()
            .collect();
        if let Some(taken) = names.iter().find(|name| self.method_names.contains(*name)) {
            return Err(format!("there is a method `{taken}` already; give another `name`"));
        }
        self.method_names.extend(names);
        Ok(())
    }
}

fn only(note: &Annotation, allowed: &[&str]) -> Checked<()> {
    match note.keys().find(|key| !allowed.contains(key)) {
        Some(key) => Err(format!("`{key}` means nothing here")),
        None => Ok(()),
    }
}

/// The recipe's entry for the struct `name`, which it may know by an alias.
pub fn cursors_of<'a>(
    interface: &Interface,
    recipe: &'a Recipe,
    name: &str,
) -> Option<&'a Cursors> {
    let named = Type::Named(name.to_owned());
    let is_it = |key: &str| *interface.resolve(&Type::Named(key.to_owned())) == named;
    recipe.structs.iter().find(|(key, _)| is_it(key)).map(|(_, entry)| entry)
}

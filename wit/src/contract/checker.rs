//! The state of a check, and the look-ups that methods and shims share.

use crate::interface::{Function, Interface, Param, Signature, Struct, Type};
use crate::recipe::{self, Recipe};
use crate::spelling::suggestion;

/// The error says why an entry does not fit. Each caller adds where that is.
pub type Checked<T> = Result<T, String>;

/// `C` is the part of the contract that is being built.
pub struct Checker<'a, C> {
    pub interface: &'a Interface,
    pub recipe: &'a Recipe,
    pub contract: C,
}

/// How to free what a pointer points to.
#[derive(Clone, Copy)]
pub struct Free<'a> {
    pub name: &'a str,
    /// The pointer comes first. The list is empty for the C library's `free`.
    pub params: &'a [Param],
    /// Values for the parameters after the pointer.
    pub with: &'a [i64],
}

/// The positions of the fields through which a struct tracks one buffer of a stream.
pub struct Cursor {
    pub ptr: usize,
    pub len: usize,
    pub position: Option<usize>,
    /// The fields that count all bytes so far, from the lowest bits up.
    pub total: Vec<usize>,
}

impl<'a, C> Checker<'a, C> {
    /// The function of this name or symbol, and its position in the interface.
    pub fn declared(&self, name: &str) -> Checked<(usize, &'a Function)> {
        let functions = &self.interface.functions;
        let found = self.interface.function_index(name).map(|at| (at, &functions[at]));
        found.ok_or_else(|| {
            let nearest = suggestion(name, functions.iter().map(|function| &*function.name));
            format!("the library declares no function `{name}`{nearest}")
        })
    }

    pub fn bound(&self, name: &str) -> Checked<(&'a Function, &'a Signature)> {
        let (_, function) = self.declared(name)?;
        match &function.signature {
            Ok(signature) => Ok((function, signature)),
            Err(reason) => Err(format!("`{name}` is not bound: {reason}")),
        }
    }

    pub fn free(&self, name: &str, with: &'a [i64]) -> Checked<Free<'a>> {
        if name == "free" && with.is_empty() {
            return Ok(Free { name: "free", params: &[], with });
        }
        let (interface, (function, signature)) = (self.interface, self.bound(name)?);
        let takes_value = |it: &Param| interface.is_integer(&it.ty) || interface.is_pointer(&it.ty);
        match &*signature.params {
            [first, rest @ ..]
                if !signature.variadic
                    && interface.pointee(&first.ty).is_some()
                    && rest.len() == with.len()
                    && rest.iter().all(takes_value) =>
            {
                Ok(Free { name: &function.name, params: &signature.params, with })
            }
            _ if with.is_empty() => Err(format!(
                "`{name}` cannot free anything, since it does not take just one pointer"
            )),
            _ => Err(format!("`{name}` does not take a pointer and then the values of `with`")),
        }
    }

    /// The C type of a handle, which is that of the first parameter of its `free`.
    pub fn handle_type(&self, name: &str) -> Option<&'a Type> {
        let free = self.interface.function(&self.recipe.handles.get(name)?.free)?;
        free.signature.as_ref().ok()?.params.first().map(|param| &param.ty)
    }

    pub fn is_handle_type(&self, name: &str, ty: &Type) -> bool {
        self.handle_type(name).is_some_and(|own| self.interface.same_pointee(own, ty))
    }

    /// The handle that a value of the type `ty` is: the one that is `named`, or else the only one
    /// of the `candidates` that has this type.
    pub fn find_handle(
        &self,
        named: Option<&'_ str>,
        ty: &Type,
        candidates: impl Iterator<Item = &'a str>,
    ) -> Checked<Option<&'a str>> {
        let Some(name) = named else {
            let mut fitting = candidates.filter(|name| self.is_handle_type(name, ty));
            return match (fitting.next(), fitting.next()) {
                (Some(_), Some(_)) => Err("say which `handle` it takes".to_owned()),
                (only, _) => Ok(only),
            };
        };
        let (name, entry) = entry_of(&self.recipe.handles, "handle", name)?;
        self.free(&entry.free, &entry.with)
            .map_err(|why| format!("the handle `{name}` cannot be freed: {why}"))?;
        match self.is_handle_type(name, ty) {
            true => Ok(Some(name)),
            false => Err(format!("it does not have the type of the handle `{name}`")),
        }
    }

    pub fn status(&self, name: &str) -> Checked<&'a recipe::Status> {
        entry_of(&self.recipe.statuses, "status", name).map(|(_, status)| status)
    }

    /// The recipe's entry for the struct `name`, which it may know by an alias.
    pub fn struct_entry(&self, name: &str) -> Option<&'a recipe::Struct> {
        let named = Type::Named(name.to_owned());
        let is_it = |key: &str| *self.interface.resolve(&Type::Named(key.to_owned())) == named;
        self.recipe.structs.iter().find(|(key, _)| is_it(key)).map(|(_, entry)| entry)
    }

    /// The cursors of a struct's input and of its output. A struct that `streams` must have one.
    pub fn cursors(&self, name: &str, def: &Struct, streams: bool) -> Checked<[Option<Cursor>; 2]> {
        let field = |field: &String, fits: fn(&Interface, &Type) -> bool| {
            let index = field_index(name, def, field)?;
            match fits(self.interface, &def.fields[index].ty) {
                true => Ok(index),
                false => {
                    Err(format!("`{name}.{field}` has the wrong type for a cursor over bytes"))
                }
            }
        };
        let count = |name| field(name, Interface::is_integer);
        let cursor = |entry: &'a recipe::Cursor| -> Checked<Cursor> {
            Ok(Cursor {
                ptr: field(&entry.ptr, Interface::points_to_bytes)?,
                len: count(&entry.len)?,
                position: entry.position.as_ref().map(count).transpose()?,
                total: entry.total.iter().map(count).collect::<Checked<_>>()?,
            })
        };
        let entry = self.struct_entry(name);
        match (entry.and_then(|it| it.input.as_ref()), entry.and_then(|it| it.output.as_ref())) {
            (None, None) if streams => Err(format!("give the cursors of `{name}` under `structs`")),
            (input, output) => {
                Ok([input.map(cursor).transpose()?, output.map(cursor).transpose()?])
            }
        }
    }
}

fn entry_of<'a, T>(
    table: &'a std::collections::BTreeMap<String, T>,
    what: &str,
    name: &str,
) -> Checked<(&'a String, &'a T)> {
    table.get_key_value(name).ok_or_else(|| {
        format!("there is no {what} `{name}`{}", suggestion(name, table.keys().map(String::as_str)))
    })
}

pub fn field_index(def_name: &str, def: &Struct, name: &str) -> Checked<usize> {
    def.fields.iter().position(|field| field.name == name).ok_or_else(|| {
        let nearest = suggestion(name, def.fields.iter().map(|field| &*field.name));
        format!("`{def_name}` has no field `{name}`{nearest}")
    })
}

pub fn param_index(signature: &Signature, name: &str) -> Checked<usize> {
    let names = || signature.params.iter().map(|param| &*param.name);
    names().position(|other| other == name).ok_or_else(|| {
        let all = names().collect::<Vec<_>>().join(", ");
        format!("it has no parameter `{name}`, only ({all}){}", suggestion(name, names()))
    })
}

/// A type as a key of `types` names it.
pub fn named_type(interface: &Interface, name: &str) -> Option<Type> {
    interface.types.contains_key(name).then(|| Type::Named(name.to_owned()))
}

//! Checks the annotations of one function.

use super::expression::{Scope, Sort, field_index};
use super::{Checked, Checker, is_bytes, is_integer, is_plain, pointee};
use crate::abi::{self, MAX_FLAT_PARAMS};
use crate::host::plan::{Arg, Cursor, Keeper, Len, Method, Owned, Returns, Status, Variable};
use crate::interface::{Function, Scalar, Signature, Type};
use crate::names::suggestion;
use crate::recipe::{self, Annotation, Role, Term};

/// One function while it is checked.
struct Site<'c, 'a> {
    checker: &'c Checker<'a>,
    signature: &'a Signature,
    /// For each parameter, the position of the array whose length it is.
    lengths: Vec<Option<usize>>,
    /// What is known before the call, and after it.
    before: Vec<(String, Variable, Type)>,
    after: Vec<(String, Variable, Type)>,
}

impl<'a> Checker<'a> {
    pub(super) fn method(
        &self,
        function: &'a Function,
        signature: &'a Signature,
        entry: &recipe::Function,
    ) -> Checked<Method<'a>> {
        if signature.variadic {
            return Err("a variadic function has only its raw form".to_owned());
        }
        let names = || signature.params.iter().map(|param| &*param.name);
        if let Some(unknown) = entry.args.keys().find(|key| !names().any(|name| name == *key)) {
            let all = names().collect::<Vec<_>>().join(", ");
            return Err(format!(
                "it has no parameter `{unknown}`, only ({all}){}",
                suggestion(unknown, names())
            ));
        }
        let blank = Annotation::default();
        let notes: Vec<_> = names().map(|name| entry.args.get(name).unwrap_or(&blank)).collect();
        let site = Site::new(self, signature, &notes)?;
        let args = notes.iter().enumerate().map(|(index, note)| {
            site.arg(index, note)
                .map_err(|problem| format!("args.{}: {problem}", signature.params[index].name))
        });
        let args = args.collect::<Checked<Vec<_>>>()?;
        let status = entry.status.as_ref().map(|name| site.status(name)).transpose()?;
        let counts = notes.iter().flat_map(|note| [&note.written, &note.len]).flatten();
        let used =
            status.is_some() || counts.into_iter().any(|count| count.term.mentions("return"));
        let returns = site
            .returns(entry.returns.as_ref(), used)
            .map_err(|problem| format!("returns: {problem}"))?;
        let name = entry.name.clone().unwrap_or_else(|| self.method_name(function));
        let method = Method { name, function, signature, args, returns, status };
        self.coherent(&method)?;
        Ok(method)
    }

    /// Checks what concerns several arguments together.
    fn coherent(&self, method: &Method<'a>) -> Checked<()> {
        let count =
            |wanted: fn(&Arg<'_>) -> bool| method.args.iter().filter(|arg| wanted(arg)).count();
        for arg in &method.args {
            let (Arg::Input { keeper, .. }
            | Arg::String { keeper, .. }
            | Arg::Handle { keeper, .. }
            | Arg::Callback { keeper }) = arg
            else {
                continue;
            };
            let is_handle = keeper.is_none_or(|keeper| match keeper {
                Keeper::Return => matches!(method.returns, Returns::Handle { optional: false, .. }),
                Keeper::Param(at) => {
                    !std::ptr::eq(arg, &method.args[at])
                        && matches!(
                            method.args[at],
                            Arg::Handle { optional: false, .. } | Arg::NewHandle(_) | Arg::Init(_)
                        )
                }
            });
            if !is_handle {
                return Err("`kept-by` must name another parameter that is a handle, or a `return` that is one".to_owned());
            }
        }
        if method.is_step(self.interface) {
            let inputs =
                count(|arg| matches!(arg, Arg::Input { .. } | Arg::Stream { input: Some(_), .. }));
            let outputs = count(|arg| {
                matches!(arg, Arg::Output { .. } | Arg::Stream { output: Some(_), .. })
            });
            let others = count(|arg| {
                matches!(arg, Arg::Out | Arg::NewHandle(_) | Arg::Init(_) | Arg::Buffer(_))
            });
            if inputs > 1
                || outputs > 1
                || others > 0
                || !matches!(method.returns, Returns::Nothing | Returns::Plain)
            {
                return Err("a step of a stream has at most one input and one output, and gives back only its status".to_owned());
            }
        }
        Ok(())
    }
}

impl<'c, 'a> Site<'c, 'a> {
    fn new(
        checker: &'c Checker<'a>,
        signature: &'a Signature,
        notes: &[&Annotation],
    ) -> Checked<Self> {
        let interface = checker.interface;
        let mut site = Self {
            checker,
            signature,
            lengths: vec![None; notes.len()],
            before: vec![],
            after: vec![],
        };
        for (index, note) in notes.iter().enumerate() {
            if let (Some(Role::Input | Role::Output), Some(Term::Name(name))) =
                (note.is, note.len.as_ref().map(|len| &len.term))
                && let Some(len) = site.position(name)
                && (site.lengths[len].replace(index).is_some()
                    || notes[len].is.is_some()
                    || notes[len].keys().next().is_some())
            {
                return Err(format!(
                    "`{name}` is the length of an array, and cannot be anything else too"
                ));
            }
        }
        for (index, (param, note)) in signature.params.iter().zip(notes).enumerate() {
            let variable =
                |name: &str, ty: &Type| (name.to_owned(), Variable::Param(index), ty.clone());
            let to = interface.pointer(&param.ty).map(|pointer| &pointer.to);
            let handle = site.handle(note, &param.ty).ok().flatten().filter(|_| !note.optional);
            if let (Some(handle), None | Some(Role::Stream | Role::Init | Role::Out)) =
                (handle, note.is)
            {
                let ty = Type::pointer_to(checker.plan.handles[handle].pointee.clone());
                if matches!(note.is, None | Some(Role::Stream)) {
                    site.before.push(variable(&param.name, &ty));
                }
                site.after.extend([variable(&param.name, &ty), variable("handle", &ty)]);
                continue;
            }
            match (note.is, site.lengths[index].map(|array| notes[array].is), to) {
                (None | Some(Role::Plain), None, _)
                    if note.value.is_none() && (to.is_none() || note.is.is_some()) =>
                {
                    site.before.push(variable(&param.name, &param.ty));
                    site.after.push(variable(&param.name, &param.ty));
                }
                (_, Some(array), None) => {
                    site.before.extend(
                        (array == Some(Role::Input)).then(|| variable(&param.name, &param.ty)),
                    );
                    site.after.push(variable(&param.name, &param.ty));
                }
                (Some(Role::Out), _, Some(to)) => site.after.push(variable(&param.name, to)),
                _ => {}
            }
        }
        site.after.push(("return".to_owned(), Variable::Return, signature.result.clone()));
        Ok(site)
    }

    fn position(&self, name: &str) -> Option<usize> {
        self.signature.params.iter().position(|param| param.name == name)
    }

    fn arg(&self, index: usize, note: &Annotation) -> Checked<Arg<'a>> {
        let (checker, interface) = (self.checker, self.checker.interface);
        let ty = &self.signature.params[index].ty;
        let pointer = interface.pointer(ty);
        let to = || pointer.map(|pointer| &pointer.to).ok_or("it is not a pointer");
        let value = || {
            to().and_then(|to| {
                interface.layout(to).map(|_| to).ok_or("what it points to has no size")
            })
        };
        let (optional, keeper) =
            (note.optional, note.kept_by.as_deref().map(|name| self.keeper(name)).transpose()?);
        if let Some(array) = self.lengths[index] {
            return match is_integer(interface, to().unwrap_or(ty)) {
                true => Ok(Arg::Length(array)),
                false => Err("a length must be an integer, or point to one".to_owned()),
            };
        }
        let (arg, keys): (_, &[&str]) = match (note.is, &note.value, self.handle(note, ty)?) {
            (None, Some(value), _) => {
                (Arg::Fixed(checker.value("value", value, &self.before, ty)?), &["value"])
            }
            (None, _, Some(handle)) => {
                (Arg::Handle { handle, optional, keeper }, &["handle", "optional", "kept-by"])
            }
            (None, ..) if is_plain(interface, ty) => (Arg::Plain, &[]),
            (None, ..) if pointer.is_some_and(|pointer| pointer.reference) && value().is_ok() => (
                if pointer.is_some_and(|pointer| pointer.mutable) {
                    Arg::InOut
                } else {
                    Arg::In { optional }
                },
                &["optional"],
            ),
            (None, ..) => {
                return Err(
                    "say what this pointer is, or pass it as it is with \"plain\"".to_owned()
                );
            }
            (Some(Role::Plain), ..) => (Arg::Plain, &[]),
            (Some(Role::Input), ..) => (
                Arg::Input { element: self.element(to()?)?, len: self.len(index, note)?, keeper },
                &["len", "kept-by"],
            ),
            (Some(Role::Output), ..) => {
                let (element, len) = (self.element(to()?)?, self.len(index, note)?);
                let written = self.integer("written", &note.written, &self.after)?;
                let bound = self.integer("bound", &note.bound, &self.before)?;
                (Arg::Output { element, len, written, bound }, &["len", "written", "bound"])
            }
            (Some(Role::String), ..) if is_bytes(interface, to()?) => {
                (Arg::String { optional, keeper }, &["optional", "kept-by"])
            }
            (Some(Role::String), ..) => return Err("it does not point to bytes".to_owned()),
            (Some(Role::In), ..) => (value().map(|_| Arg::In { optional })?, &["optional"]),
            (Some(Role::InOut), ..) => (value().map(|_| Arg::InOut)?, &[]),
            (Some(Role::Out), _, Some(handle)) => (Arg::NewHandle(handle), &["handle"]),
            (Some(Role::Out), ..) => (value().map(|_| Arg::Out)?, &[]),
            (Some(Role::Init), _, Some(handle)) => {
                (value().map(|_| Arg::Init(handle))?, &["handle"])
            }
            (Some(Role::Init), ..) => return Err("say which `handle` it becomes".to_owned()),
            (Some(Role::Stream), _, handle) => (self.stream(ty, handle)?, &["handle"]),
            (Some(Role::Buffer), ..) => {
                (Arg::Buffer(self.owned(note, to()?)?), &["len", "bound", "free"])
            }
            (Some(Role::Callback), ..) => match interface.resolve(ty) {
                Type::Function(signature)
                    if abi::flatten(interface, signature).params.len() <= MAX_FLAT_PARAMS =>
                {
                    (Arg::Callback { keeper }, &["kept-by"])
                }
                _ => {
                    return Err(format!(
                        "it is not a pointer to a function of at most {MAX_FLAT_PARAMS} parameters"
                    ));
                }
            },
        };
        only(note, keys).map(|()| arg)
    }

    /// `used` says that the value has served as a status or a count.
    fn returns(&self, note: Option<&Annotation>, used: bool) -> Checked<Returns<'a>> {
        let (ty, interface) = (&self.signature.result, self.checker.interface);
        let Some(note) = note else {
            return match interface.resolve(ty) {
                Type::Void => Ok(Returns::Nothing),
                _ if used => Ok(Returns::Nothing),
                _ if is_plain(interface, ty) => Ok(Returns::Plain),
                _ => {
                    Err("say what the pointer is, or return it as it is with \"plain\"".to_owned())
                }
            };
        };
        let optional = note.optional;
        let bytes = interface.pointer(ty).is_some_and(|pointer| is_bytes(interface, &pointer.to));
        let (returns, keys): (_, &[&str]) = match (note.is, self.handle(note, ty)?) {
            (Some(Role::Plain), _) => (Returns::Plain, &[]),
            (Some(Role::String), _) if bytes => {
                let free = note.free.as_ref().map(|free| self.checker.free(free)).transpose()?;
                (Returns::String { optional, free }, &["optional", "free"])
            }
            (Some(Role::Buffer), _) => {
                (Returns::Buffer(self.owned(note, ty)?), &["len", "bound", "free"])
            }
            (None, Some(handle)) if note.handle.is_some() => {
                (Returns::Handle { handle, optional }, &["handle", "optional"])
            }
            _ => {
                return Err(
                    "a result is \"plain\", a \"string\" of bytes, a \"buffer\" or a `handle`"
                        .to_owned(),
                );
            }
        };
        only(note, keys).map(|()| returns)
    }

    /// The handle that the annotation names, or else the only one of this type.
    fn handle(&self, note: &Annotation, ty: &Type) -> Checked<Option<usize>> {
        let (interface, handles) = (self.checker.interface, &self.checker.plan.handles);
        let ty = match (note.is, interface.pointer(ty)) {
            (Some(Role::Out), Some(pointer)) => &pointer.to,
            _ => ty,
        };
        // A pointer is known by what it points to, whether that is `const` or not.
        let key = |ty| {
            interface
                .pointer(ty)
                .map_or((false, interface.resolve(ty)), |p| (true, interface.resolve(&p.to)))
        };
        let Some(name) = &note.handle else {
            let inferable = matches!(note.is, None | Some(Role::Stream))
                && note.value.is_none()
                && key(ty) != (true, &Type::Void);
            let mut matching =
                (0..handles.len()).filter(|index| inferable && key(handles[*index].ty) == key(ty));
            return match (matching.next(), matching.next()) {
                (Some(_), Some(_)) => {
                    Err("several handles have this type, so say which `handle` it is".to_owned())
                }
                (only, _) => Ok(only),
            };
        };
        match handles.iter().position(|handle| handle.name == *name) {
            Some(index) if key(handles[index].ty) == key(ty) => Ok(Some(index)),
            Some(_) => Err(format!("it does not have the type of the handle `{name}`")),
            None => Err(
                match self
                    .checker
                    .recipe
                    .handles
                    .get(name)
                    .map(|handle| self.checker.free(&handle.free))
                {
                    Some(Err(problem)) => format!("the handle `{name}` cannot be freed: {problem}"),
                    _ => format!(
                        "there is no handle `{name}`{}",
                        suggestion(name, handles.iter().map(|handle| &*handle.name))
                    ),
                },
            ),
        }
    }

    fn keeper(&self, name: &str) -> Checked<Keeper> {
        match self.position(name) {
            Some(index) => Ok(Keeper::Param(index)),
            None if name == "return" => Ok(Keeper::Return),
            None => Err(format!("`kept-by` names `{name}`, which is not a parameter")),
        }
    }

    fn element(&self, ty: &Type) -> Checked<Type> {
        match self.checker.interface.layout(ty) {
            _ if is_bytes(self.checker.interface, ty) => Ok(Type::Scalar(Scalar::U8)),
            Some(_) => Ok(ty.clone()),
            None => Err("what it points to has no size".to_owned()),
        }
    }

    fn len(&self, index: usize, note: &Annotation) -> Checked<Len> {
        match self.lengths.iter().position(|array| *array == Some(index)) {
            Some(param) => Ok(Len::Param(param)),
            None => self
                .integer("len", &note.len, &self.before)?
                .map(Len::Needs)
                .ok_or("an array needs a `len`".to_owned()),
        }
    }

    fn integer(
        &self,
        key: &str,
        expression: &Option<recipe::Expression>,
        scope: &Scope,
    ) -> Checked<Option<crate::host::plan::Expr>> {
        expression
            .as_ref()
            .map(|expression| self.checker.expression(key, expression, scope, Sort::Integer))
            .transpose()
    }

    /// `ty` is the pointer to the array.
    fn owned(&self, note: &Annotation, ty: &Type) -> Checked<Owned<'a>> {
        let pointer = self
            .checker
            .interface
            .pointer(ty)
            .ok_or("a buffer is returned as a pointer, or through a pointer to one")?;
        Ok(Owned {
            element: self.element(&pointer.to)?,
            len: self.integer("len", &note.len, &self.after)?.ok_or("a buffer needs a `len`")?,
            bound: self.integer("bound", &note.bound, &self.after)?,
            free: self.checker.free(note.free.as_ref().ok_or("a buffer needs a `free`")?)?,
        })
    }

    fn stream(&self, ty: &Type, handle: Option<usize>) -> Checked<Arg<'a>> {
        let interface = self.checker.interface;
        let (name, def) = self.checker.pointed_struct(ty).ok_or("it does not point to a struct")?;
        let same = |key: &str| matches!(interface.resolve(&Type::Named(key.to_owned())), Type::Named(other) if other == name);
        let cursors = self.checker.recipe.structs.iter().find(|(key, _)| same(key));
        let (_, cursors) =
            cursors.ok_or_else(|| format!("give the cursors of `{name}` under `structs`"))?;
        let field = |field: &str, pointer: bool| {
            let index = field_index(name, def, field)?;
            let ty = &def.fields[index].ty;
            let fits = if pointer {
                interface
                    .pointer(ty)
                    .and(pointee(interface, ty))
                    .is_some_and(|to| is_bytes(interface, to))
            } else {
                is_integer(interface, ty)
            };
            if fits {
                Ok(index)
            } else {
                Err(format!("`{name}.{field}` has the wrong type for a cursor over bytes"))
            }
        };
        let cursor = |cursor: &recipe::Cursor| -> Checked<Cursor> {
            let position =
                cursor.position.as_ref().map(|position| field(position, false)).transpose()?;
            Ok(Cursor { ptr: field(&cursor.ptr, true)?, len: field(&cursor.len, false)?, position })
        };
        let (input, output) = (
            cursors.input.as_ref().map(cursor).transpose()?,
            cursors.output.as_ref().map(cursor).transpose()?,
        );
        Ok(Arg::Stream { handle, def: name.to_owned(), input, output })
    }

    fn status(&self, name: &str) -> Checked<Status> {
        let (checker, statuses) = (self.checker, &self.checker.recipe.statuses);
        let status = statuses.get(name).ok_or_else(|| {
            format!(
                "there is no status `{name}`{}",
                suggestion(name, statuses.keys().map(String::as_str))
            )
        })?;
        let key = |key: &str| format!("statuses.{name}.{key}");
        // Functions with and without a handle can share a status.
        let has_handle = self.after.iter().any(|(name, ..)| name == "handle");
        let message = status
            .message
            .as_ref()
            .filter(|message| has_handle || !message.term.mentions("handle"));
        let names = status.names.iter().map(|name| match checker.constant(name) {
            Some(value) => Ok((value, name.clone())),
            None => Err(format!("{}: the library has no constant `{name}`", key("names"))),
        });
        Ok(Status {
            failed: checker.expression(
                &key("failed"),
                &status.failed,
                &self.after,
                Sort::Integer,
            )?,
            no_room: self.integer(&key("no-room"), &status.no_room, &self.after)?,
            code: self.integer(&key("code"), &status.code, &self.after)?,
            message: message
                .map(|message| {
                    checker.expression(&key("message"), message, &self.after, Sort::Pointer)
                })
                .transpose()?,
            names: names.collect::<Checked<_>>()?,
        })
    }
}

fn only(note: &Annotation, allowed: &[&str]) -> Checked<()> {
    match note.keys().find(|key| !allowed.contains(key)) {
        Some(key) => Err(format!("`{key}` means nothing here")),
        None => Ok(()),
    }
}

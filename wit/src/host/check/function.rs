//! Checks the annotations of one function.

use super::expression::Sort;
use super::{Checked, Checker};
use crate::host::plan::{Arg, Keeper, Method, Returns, Status, Variable};
use crate::interface::{Function, Signature, Type};
use crate::recipe::{self, Annotation, Role, Term};
use crate::spelling::suggestion;

/// One function while it is checked.
pub(super) struct Site<'c, 'a> {
    pub checker: &'c Checker<'a>,
    pub signature: &'a Signature,
    /// For each parameter, the position of the array whose length it is.
    pub lengths: Vec<Option<usize>>,
    pub notes: &'c [&'c Annotation],
    /// What is known before the call, and after it.
    pub before: Vec<(String, Variable, Type)>,
    pub after: Vec<(String, Variable, Type)>,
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
        let before = entry.before.iter().map(|statement| self.statement(statement, &site.before));
        let before = before.collect::<Checked<_>>().map_err(|it| format!("before: {it}"))?;
        let gives = entry.gives.iter().map(|note| self.given(note, &site.after));
        let gives = gives.collect::<Checked<_>>().map_err(|it| format!("gives: {it}"))?;
        let method = Method { name, function, signature, args, returns, status, before, gives };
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
            | Arg::Callback { keeper, .. }) = arg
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
        let rows = count(|arg| matches!(arg, Arg::Rows { .. }));
        let simple = count(|arg| matches!(arg, Arg::Plain | Arg::Fixed(_) | Arg::Handle { .. }));
        let quiet = matches!(method.returns, Returns::Nothing) && method.status.is_none();
        if rows > 0 && (simple + 1 != method.args.len() || !quiet) {
            return Err("a function that fills rows has only plain values and handles besides, and no status".to_owned());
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
                || !method.gives.is_empty()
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
        notes: &'c [&'c Annotation],
    ) -> Checked<Self> {
        let interface = checker.interface;
        let mut site = Self {
            checker,
            signature,
            lengths: vec![None; notes.len()],
            notes,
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
                let variables = [variable(&param.name, &ty), variable("handle", &ty)];
                if note.is != Some(Role::Out) {
                    site.before.extend(variables.clone());
                }
                site.after.extend(variables);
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
                (Some(Role::Out | Role::Scratch), _, Some(to)) => {
                    site.after.push(variable(&param.name, to))
                }
                (Some(Role::Input), _, Some(to)) => {
                    let start = Type::pointer_to(checker.element(to).unwrap_or(Type::Void));
                    let end = (format!("end({})", param.name), Variable::End(index), start.clone());
                    site.before.extend([variable(&param.name, &start), end]);
                }
                (None, None, _) if note.value.is_some() => {
                    site.after.push(variable(&param.name, &param.ty));
                }
                _ => {}
            }
        }
        site.after.push(("return".to_owned(), Variable::Return, signature.result.clone()));
        Ok(site)
    }

    pub fn position(&self, name: &str) -> Option<usize> {
        self.signature.params.iter().position(|param| param.name == name)
    }

    /// The handle that the annotation names, or else the only one of this type.
    pub fn handle(&self, note: &Annotation, ty: &Type) -> Checked<Option<usize>> {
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
                    .map(|handle| self.checker.free(&handle.free, &handle.with))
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
        let names = status.names.iter().map(|name| match checker.interface.constant(name) {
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
                    let checked = checker.message(&message.term, &self.after);
                    checked.map_err(|it| format!("{} = \"{}\": {it}", key("message"), message.text))
                })
                .transpose()?,
            names: names.collect::<Checked<_>>()?,
        })
    }
}

//! Checks the annotations of one function.

use super::model::{Arg, KeptBy, Method, MethodChecker, Returns, Status, Variable};
use super::operand::at_key;
use crate::contract::checker::{Checked, param_index};
use crate::interface::{Function, Signature, Type};
use crate::recipe::{self, Annotation, Role, Term};

/// The parameters of the function that is being checked.
pub(super) struct Params<'c, 'a> {
    pub checker: &'c MethodChecker<'a>,
    pub signature: &'a Signature,
    /// For each parameter, the position of the array whose length it is.
    pub lengths: Vec<Option<usize>>,
    pub notes: &'c [&'c Annotation],
    /// The variables that an expression can name before the call, and after it.
    pub before: Vec<(String, Variable, Type)>,
    pub after: Vec<(String, Variable, Type)>,
}

impl<'a> MethodChecker<'a> {
    pub(super) fn method(
        &self,
        function: &'a Function,
        signature: &'a Signature,
        entry: &recipe::Function,
    ) -> Checked<Method<'a>> {
        if signature.variadic {
            return Err("a variadic function has only its raw form".to_owned());
        }
        entry.args.keys().try_for_each(|name| param_index(signature, name).map(drop))?;
        let blank = Annotation::default();
        let notes: Vec<_> =
            signature.params.iter().map(|it| entry.args.get(&it.name).unwrap_or(&blank)).collect();
        let params = Params::new(self, signature, &notes)?;
        let args = notes.iter().enumerate().map(|(index, note)| {
            params
                .arg(index, note)
                .map_err(|problem| format!("args.{}: {problem}", signature.params[index].name))
        });
        let args = args.collect::<Checked<Vec<_>>>()?;
        let status = entry.status.as_ref().map(|name| params.checked_status(name)).transpose()?;
        let counts = notes.iter().flat_map(|note| [&note.written, &note.len]).flatten();
        let used =
            status.is_some() || counts.into_iter().any(|count| count.term.mentions("return"));
        let returns = params
            .returns(entry.returns.as_ref(), used)
            .map_err(|problem| format!("returns: {problem}"))?;
        let name = entry.name.clone().unwrap_or_else(|| self.method_name(function));
        let before = entry.before.iter().map(|statement| self.statement(statement, &params.before));
        let before = before.collect::<Checked<_>>().map_err(|it| format!("before: {it}"))?;
        let gives = entry.gives.iter().map(|note| self.given(note, &params.after));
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
            let (Arg::Input { kept_by, .. }
            | Arg::String { kept_by, .. }
            | Arg::Handle { kept_by, .. }
            | Arg::Callback { kept_by, .. }) = arg
            else {
                continue;
            };
            let is_handle = kept_by.is_none_or(|kept_by| match kept_by {
                KeptBy::Return => matches!(method.returns, Returns::Handle { optional: false, .. }),
                KeptBy::Param(at) => {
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

impl<'c, 'a> Params<'c, 'a> {
    fn new(
        checker: &'c MethodChecker<'a>,
        signature: &'a Signature,
        notes: &'c [&'c Annotation],
    ) -> Checked<Self> {
        let interface = checker.interface;
        let (lengths, before, after) = (vec![None; notes.len()], vec![], vec![]);
        let mut params = Self { checker, signature, lengths, notes, before, after };
        for (index, note) in notes.iter().enumerate() {
            if let (Some(Role::Input | Role::Output), Some(Term::Name(name))) =
                (note.is, note.len.as_ref().map(|len| &len.term))
                && let Some(len) = params.position(name)
                && (params.lengths[len].replace(index).is_some()
                    || notes[len].is.is_some()
                    || notes[len].method_keys().next().is_some())
            {
                return Err(format!(
                    "`{name}` is the length of an array, and cannot be anything else too"
                ));
            }
        }
        for (index, (param, note)) in signature.params.iter().zip(notes).enumerate() {
            let variable =
                |name: &str, ty: &Type| (name.to_owned(), Variable::Param(index), ty.clone());
            let itself = || variable(&param.name, &param.ty);
            let to = interface.pointer(&param.ty).map(|pointer| &pointer.to);
            let handle = params.handle(note, &param.ty).ok().flatten().filter(|_| !note.optional);
            if let (Some(handle), None | Some(Role::Stream | Role::Init | Role::Out)) =
                (handle, note.is)
            {
                let ty = Type::pointer_to(checker.contract.handles[handle].pointee.clone());
                let variables = [variable(&param.name, &ty), variable("handle", &ty)];
                if note.is != Some(Role::Out) {
                    params.before.extend(variables.clone());
                }
                params.after.extend(variables);
                continue;
            }
            match (note.is, params.lengths[index].map(|array| notes[array].is), to) {
                (None | Some(Role::Plain), None, _)
                    if note.value.is_none() && (to.is_none() || note.is.is_some()) =>
                {
                    params.before.push(itself());
                    params.after.push(itself());
                }
                (_, Some(array), None) => {
                    params.before.extend((array == Some(Role::Input)).then(itself));
                    params.after.push(itself());
                }
                (Some(Role::Out | Role::Scratch), _, Some(to)) => {
                    params.after.push(variable(&param.name, to))
                }
                (Some(Role::Input), _, Some(to)) => {
                    let start = Type::pointer_to(checker.element(to).unwrap_or(Type::Void));
                    let end = (format!("end({})", param.name), Variable::End(index), start.clone());
                    params.before.extend([variable(&param.name, &start), end]);
                }
                (None, None, _) if note.value.is_some() => params.after.push(itself()),
                _ => {}
            }
        }
        params.after.push(("return".to_owned(), Variable::Return, signature.result.clone()));
        Ok(params)
    }

    pub fn position(&self, name: &str) -> Option<usize> {
        self.signature.params.iter().position(|param| param.name == name)
    }

    /// The handle that the annotation names, or else the only one of this type.
    pub fn handle(&self, note: &Annotation, ty: &Type) -> Checked<Option<usize>> {
        let (interface, handles) = (self.checker.interface, &self.checker.contract.handles);
        let ty = match (note.is, interface.pointer(ty)) {
            (Some(Role::Out), Some(pointer)) => &pointer.to,
            _ => ty,
        };
        let inferable = matches!(note.is, None | Some(Role::Stream))
            && note.value.is_none()
            && interface.pointer(ty).is_none_or(|it| *interface.resolve(&it.to) != Type::Void);
        let candidates = handles.iter().map(|handle| handle.name).filter(|_| inferable);
        let name = self.checker.find_handle(note.handle.as_deref(), ty, candidates)?;
        let position = |name| {
            let found = handles.iter().position(|handle| handle.name == name);
            found.ok_or_else(|| format!("the entry of the handle `{name}` does not fit"))
        };
        name.map(position).transpose()
    }

    fn checked_status(&self, name: &str) -> Checked<Status> {
        let (checker, after, status) = (self.checker, &self.after, self.checker.status(name)?);
        let key = |key: &str| format!("statuses.{name}.{key}");
        // Functions with and without a handle can share a status.
        let has_handle = after.iter().any(|(name, ..)| name == "handle");
        let message = status.message.iter().find(|it| has_handle || !it.term.mentions("handle"));
        let message =
            message.map(|it| at_key(&key("message"), it, checker.message(&it.term, after)));
        let names = status.names.iter().map(|name| match checker.interface.constant(name) {
            Some(value) => Ok((value, name.clone())),
            None => Err(format!("{}: the library has no constant `{name}`", key("names"))),
        });
        Ok(Status {
            failed: checker.integer(&key("failed"), &status.failed, after)?,
            no_room: checker.optional_integer(&key("no-room"), &status.no_room, after)?,
            code: checker.optional_integer(&key("code"), &status.code, after)?,
            message: message.transpose()?,
            names: names.collect::<Checked<_>>()?,
        })
    }
}

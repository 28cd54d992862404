//! Checks the annotation of one parameter or return value.

use super::function::Params;
use super::model::{Arg, GuestExpr, KeptBy, Len, Owned, Returns};
use super::operand::at_key;
use crate::abi::{self, MAX_FLAT_PARAMS};
use crate::contract::checker::Checked;
use crate::contract::keys::only;
use crate::interface::Type;
use crate::recipe::{Annotation, Role, Term};

impl<'a> Params<'_, 'a> {
    pub(super) fn arg(&self, index: usize, note: &Annotation) -> Checked<Arg<'a>> {
        let (checker, interface) = (self.checker, self.checker.interface);
        let ty = &self.signature.params[index].ty;
        let pointer = interface.pointer(ty);
        let to = || pointer.map(|pointer| &pointer.to).ok_or("it is not a pointer");
        let value = || {
            to().and_then(|to| {
                interface.layout(to).map(|_| to).ok_or("what it points to has no size")
            })
        };
        let (optional, kept_by) =
            (note.optional, note.kept_by.as_deref().map(|name| self.kept_by(name)).transpose()?);
        if let Some(array) = self.lengths[index] {
            return match interface.is_integer(to().unwrap_or(ty)) {
                true => Ok(Arg::Length(array)),
                false => Err("a length must be an integer, or point to one".to_owned()),
            };
        }
        let (arg, keys): (_, &[&str]) = match (note.is, &note.value, self.handle(note, ty)?) {
            (None, Some(value), _) => {
                let passed = checker.passed(&value.term, &self.before, ty);
                (Arg::Fixed(at_key("value", value, passed)?), &["value"])
            }
            (None, _, Some(handle)) => {
                (Arg::Handle { handle, optional, kept_by }, &["handle", "optional", "kept-by"])
            }
            (None, ..) if interface.is_plain(ty) => (Arg::Plain, &[]),
            (None, ..) if pointer.is_some_and(|pointer| pointer.reference) && value().is_ok() => {
                let mutable = pointer.is_some_and(|pointer| pointer.mutable);
                (if mutable { Arg::InOut } else { Arg::In { optional } }, &["optional"])
            }
            (None, ..) => {
                return Err(
                    "say what this pointer is, or pass it as it is with \"plain\"".to_owned()
                );
            }
            (Some(Role::Plain), ..) => (Arg::Plain, &[]),
            (Some(Role::Input), ..) => {
                let (element, len) = (checker.element(to()?)?, self.len(index, note)?);
                (Arg::Input { element, len, kept_by }, &["len", "kept-by"])
            }
            (Some(Role::Output), ..) => {
                let (element, len) = (checker.element(to()?)?, self.len(index, note)?);
                let written = checker.optional_integer("written", &note.written, &self.after)?;
                let bound = checker.optional_integer("bound", &note.bound, &self.before)?;
                let limited = note.limited;
                let keys = &["len", "written", "bound", "limited"];
                (Arg::Output { element, len, written, bound, limited }, keys)
            }
            (Some(Role::Rows), ..) if interface.pointer(to()?).is_some() => {
                let len = checker.optional_integer("len", &note.len, &self.before)?;
                let count = checker.optional_integer("count", &note.count, &self.before)?;
                let (len, count) = len.zip(count).ok_or("rows need a `len` and a `count`")?;
                let written = checker.optional_integer("written", &note.written, &self.after)?;
                (Arg::Rows { len, count, written }, &["len", "count", "written"])
            }
            (Some(Role::Rows), ..) => return Err("it does not point to pointers".to_owned()),
            (Some(Role::Array | Role::Strings), ..) => {
                return Err("only a result or a callback's parameter can be that".to_owned());
            }
            (
                Some(
                    Role::Ignored
                    | Role::Context
                    | Role::Message
                    | Role::New
                    | Role::Borrowed
                    | Role::Destructor
                    | Role::Annex
                    | Role::Place
                    | Role::Opaque
                    | Role::Link
                    | Role::InputRows
                    | Role::Notification
                    | Role::Peer,
                ),
                ..,
            ) => {
                return Err("a method has no use for that; put it under `drop-in`".to_owned());
            }
            (Some(Role::String), ..) if interface.is_bytes(to()?) => {
                (Arg::String { optional, kept_by }, &["optional", "kept-by"])
            }
            (Some(Role::String), ..) => return Err("it does not point to bytes".to_owned()),
            (Some(Role::In), ..) => (value().map(|_| Arg::In { optional })?, &["optional"]),
            (Some(Role::InOut), ..) => (value().map(|_| Arg::InOut)?, &[]),
            (Some(Role::Out), _, Some(handle)) => (Arg::NewHandle(handle), &["handle"]),
            (Some(Role::Out), ..) => (value().map(|_| Arg::Out)?, &[]),
            (Some(Role::Scratch), ..) => (value().map(|_| Arg::Scratch)?, &[]),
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
                    let received = checker.received(note, signature)?;
                    (Arg::Callback { kept_by, received }, &["kept-by", "args"])
                }
                _ => {
                    return Err(format!(
                        "it is not a pointer to a function of at most {MAX_FLAT_PARAMS} parameters"
                    ));
                }
            },
        };
        only(note.method_keys(), keys).map(|()| arg)
    }

    /// `used` says that the value has served as a status or a count.
    pub(super) fn returns(&self, note: Option<&Annotation>, used: bool) -> Checked<Returns<'a>> {
        let (ty, interface) = (&self.signature.result, self.checker.interface);
        let Some(note) = note else {
            return match interface.resolve(ty) {
                Type::Void => Ok(Returns::Nothing),
                _ if used => Ok(Returns::Nothing),
                _ if interface.is_plain(ty) => Ok(Returns::Plain),
                _ => {
                    Err("say what the pointer is, or return it as it is with \"plain\"".to_owned())
                }
            };
        };
        let optional = note.optional;
        let bytes = interface.points_to_bytes(ty);
        let (returns, keys): (_, &[&str]) = match (note.is, self.handle(note, ty)?) {
            (Some(Role::Plain), _) => (Returns::Plain, &[]),
            (Some(role @ (Role::String | Role::Strings | Role::Array)), _)
                if role != Role::String || note.len.is_some() =>
            {
                return self.checker.copied(note, ty, &self.after, &[]).map(Returns::Copied);
            }
            (Some(Role::String), _) if bytes => {
                let free = note.free.as_ref().map(|it| self.checker.free(it, &[])).transpose()?;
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
                    "a result is \"plain\", a \"string\" of bytes, a \"buffer\", an \"array\" or a `handle`"
                        .to_owned(),
                );
            }
        };
        only(note.method_keys(), keys).map(|()| returns)
    }

    fn kept_by(&self, name: &str) -> Checked<KeptBy> {
        match self.position(name) {
            Some(index) => Ok(KeptBy::Param(index)),
            None if name == "return" => Ok(KeptBy::Return),
            None => Err(format!("`kept-by` names `{name}`, which is not a parameter")),
        }
    }

    fn len(&self, index: usize, note: &Annotation) -> Checked<Len> {
        if let Some(param) = self.lengths.iter().position(|array| *array == Some(index)) {
            return Ok(Len::Param(param));
        }
        let len = self.checker.optional_integer("len", &note.len, &self.before)?;
        let len = len.or_else(|| self.passes_end(index).then_some(GuestExpr::Number(0)));
        Ok(Len::Needs(len.ok_or("an array needs a `len`")?))
    }

    /// Whether another parameter gets the end of this one, in place of a length.
    fn passes_end(&self, index: usize) -> bool {
        let name = Term::Name(self.signature.params[index].name.clone());
        let end = Term::Call("end".to_owned(), vec![name]);
        self.notes.iter().flat_map(|note| &note.value).any(|value| value.term == end)
    }

    /// `ty` is the pointer to the array.
    fn owned(&self, note: &Annotation, ty: &Type) -> Checked<Owned<'a>> {
        let (checker, after) = (self.checker, &self.after);
        let not_one = "a buffer is returned as a pointer, or through a pointer to one";
        let element = checker.element(&checker.interface.pointer(ty).ok_or(not_one)?.to)?;
        let len = checker.optional_integer("len", &note.len, after)?;
        let len = len.ok_or("a buffer needs a `len`")?;
        let bound = checker.optional_integer("bound", &note.bound, after)?;
        let free = checker.free(note.free.as_ref().ok_or("a buffer needs a `free`")?, &[])?;
        Ok(Owned { element, len, bound, free })
    }

    fn stream(&self, ty: &Type, handle: Option<usize>) -> Checked<Arg<'a>> {
        let (name, def) = self.checker.pointed_struct(ty).ok_or("it does not point to a struct")?;
        let [input, output] = self.checker.cursors(name, def, true)?;
        Ok(Arg::Stream { handle, def: name.to_owned(), input, output })
    }
}

//! Checks the values that are copied out of the guest: a callback's arguments, and results that
//! the library goes on owning.

use super::model::{Copied, GuestExpr, MethodChecker, Variable};
use super::operand::Scope;
use crate::abi::{self, Passing};
use crate::contract::checker::{Checked, param_index};
use crate::contract::keys::only;
use crate::interface::{Scalar, Signature, Type};
use crate::recipe::{Annotation, Role};

impl MethodChecker<'_> {
    /// How to copy a value of the type `ty`. The annotation may have the keys `also` too.
    pub(super) fn copied(
        &self,
        note: &Annotation,
        ty: &Type,
        scope: &Scope,
        also: &[&str],
    ) -> Checked<Copied> {
        let interface = self.interface;
        let to = interface.pointer(ty).map(|pointer| &pointer.to);
        let len = self.optional_integer("len", &note.len, scope)?;
        let optional = note.optional;
        let (copied, keys): (_, &[&str]) = match (note.is, len, to) {
            (None | Some(Role::Plain), ..) => (Copied::Plain(ty.clone()), &[]),
            (Some(Role::String), len, _) if interface.points_to_bytes(ty) => {
                (Copied::String { len, optional }, &["len", "optional"])
            }
            (Some(Role::Strings), len, Some(to)) if interface.points_to_bytes(to) => {
                (Copied::Strings { len, optional }, &["len", "optional"])
            }
            (Some(Role::Array), Some(len), Some(to)) => {
                (Copied::Array { element: self.element(to)?, len }, &["len"])
            }
            _ => {
                return Err(
                    "it must be \"plain\", a \"string\" of bytes, a list of \"strings\" or \
                            an \"array\" with a `len`"
                        .to_owned(),
                );
            }
        };
        only(note.method_keys(), &[keys, also].concat()).map(|()| copied)
    }

    pub(super) fn element(&self, ty: &Type) -> Checked<Type> {
        match self.interface.layout(ty) {
            _ if self.interface.is_bytes(ty) => Ok(Type::Scalar(Scalar::U8)),
            Some(_) => Ok(ty.clone()),
            None => Err("what it points to has no size".to_owned()),
        }
    }

    /// The parameters of a callback, for the expressions that run inside it.
    pub(super) fn callback_scope(&self, of: &Signature) -> Checked<Vec<(String, Variable, Type)>> {
        let direct = |ty| matches!(abi::passing(self.interface, ty), Passing::Direct(_));
        if of.variadic
            || matches!(abi::passing(self.interface, &of.result), Passing::Indirect)
            || !of.params.iter().all(|param| direct(&param.ty))
        {
            return Err("the callback is variadic or passes a struct by value".to_owned());
        }
        let params = of.params.iter().enumerate().map(|(index, param)| {
            let signed = *self.interface.resolve(&param.ty) == Type::Scalar(Scalar::Char);
            let ty = if signed { Type::Scalar(Scalar::I8) } else { param.ty.clone() };
            (param.name.clone(), Variable::Received(index), ty)
        });
        Ok(params.collect())
    }

    /// The arguments that a callback's closure gets, if the annotation lists them as `args`.
    pub(super) fn received(
        &self,
        note: &Annotation,
        signature: &Signature,
    ) -> Checked<Option<Vec<(GuestExpr, Copied)>>> {
        let Some(notes) = &note.args else { return Ok(None) };
        let scope = self.callback_scope(signature)?;
        notes.keys().try_for_each(|name| param_index(signature, name).map(drop))?;
        let chosen = scope.iter().filter_map(|(name, variable, ty)| {
            let copied = self.copied(notes.get(name)?, ty, &scope, &[]);
            let copied = copied.map_err(|problem| format!("args.{name}: {problem}"));
            Some(copied.map(|copied| (GuestExpr::variable(*variable, ty.clone()), copied)))
        });
        chosen.collect::<Checked<_>>().map(Some)
    }

    /// A further result, which an expression gives after the call.
    pub(super) fn given(&self, note: &Annotation, scope: &Scope) -> Checked<(GuestExpr, Copied)> {
        let value = note.value.as_ref().ok_or("it needs a `value`")?;
        let value = self.term(&value.term, scope)?;
        let ty = value.ty().ok_or("its `value` must be a field or a call")?;
        let copied = self.copied(note, ty, scope, &["value"])?;
        Ok((value, copied))
    }
}

//! The shape of a function pointer of the caller's.

use super::model::{Callback, CallbackParam, ShimChecker};
use super::site::{self, Scope, Site, position};
use crate::abi::{self, MAX_FLAT_PARAMS};
use crate::contract::checker::{Checked, param_index};
use crate::interface::Type;
use crate::recipe::{Annotation, Role, Term};

impl ShimChecker<'_> {
    pub(super) fn callback(
        &mut self,
        ty: &Type,
        note: &Annotation,
        site: &Site,
    ) -> Checked<Callback> {
        let interface = self.interface;
        let signature = match interface.resolve(ty) {
            Type::Function(it) if !it.variadic && it.params.len() <= MAX_FLAT_PARAMS => it,
            _ => return Err("it is not a pointer to a function that a guest can call".to_owned()),
        };
        let (scope, kept) = (site::params(signature), site.kept(note)?);
        let (notes, blank) = (note.args.clone().unwrap_or_default(), Annotation::default());
        notes.keys().try_for_each(|name| param_index(signature, name).map(drop))?;
        let params = scope.iter().map(|(name, ty)| {
            self.callback_param(ty, notes.get(*name).unwrap_or(&blank), &scope, site, kept)
                .map_err(|why| format!("its parameter `{name}`: {why}"))
        });
        let params = params.collect::<Checked<Vec<_>>>()?;

        let mut contexts = notes.values().filter(|note| note.is == Some(Role::Context));
        let context = match (contexts.next(), contexts.next()) {
            (None, _) => None,
            (Some(note), None) => context(note, site)?,
            _ => return Err("a callback has only one context".to_owned()),
        };
        let result =
            match (interface.resolve(&signature.result), interface.scalar(&signature.result)) {
                (Type::Void, _) => None,
                (_, Some(_)) => Some(self.number(&signature.result, &blank, false)?),
                _ => return Err("a callback can return only a number".to_owned()),
            };
        let flat = abi::flatten(interface, signature);
        let flat = (flat.params.iter().map(|(_, flat)| *flat).collect(), flat.result);
        Ok(Callback { params, result, context, kept, flat })
    }

    /// `scope` has the callback's parameters, and `site` is where the callback itself is.
    fn callback_param(
        &mut self,
        ty: &Type,
        note: &Annotation,
        scope: &Scope,
        site: &Site,
        kept: bool,
    ) -> Checked<CallbackParam> {
        let interface = self.interface;
        if interface.scalar(ty).is_some() {
            return self.number(ty, note, true).map(CallbackParam::Number);
        }
        let to = &interface.pointer(ty).ok_or("it is neither a number nor a pointer to data")?.to;
        // The caller's struct may have moved by the time that a kept callback runs.
        let subject = site.access.subject.filter(|subject| !(subject.is_struct && kept));
        let is_subject = subject.is_some_and(|subject| interface.same_pointee(subject.ty, ty));
        let len = self.optional_expression("len", note.len.as_ref(), scope)?;
        Ok(match (note.is, len, self.number_size(to)) {
            (Some(Role::Context), ..) => CallbackParam::Context,
            (None, ..) if is_subject => CallbackParam::Subject,
            (Some(Role::Input | Role::Array | Role::String), Some(len), Some(size)) => {
                CallbackParam::Input { size, len }
            }
            (Some(Role::Output), Some(len), Some(size)) => CallbackParam::Output { size, len },
            (Some(Role::String), None, _) if interface.is_bytes(to) => {
                CallbackParam::String { optional: note.optional }
            }
            (Some(Role::Strings), None, _) if interface.points_to_bytes(to) => {
                CallbackParam::Strings
            }
            _ => return Err("the recipe does not say what this pointer is".to_owned()),
        })
    }
}

/// The slot that holds a callback's context, or `None` if the handle holds it.
fn context(note: &Annotation, site: &Site) -> Checked<Option<usize>> {
    let is_context = |slot: &usize| site.notes[*slot].is == Some(Role::Context);
    let slots: Vec<_> = (0..site.before().len()).filter(is_context).collect();
    let chosen = match (note.value.as_ref().map(|value| &value.term), &slots[..]) {
        (Some(Term::Name(name)), _) => position(site.scope, name).ok().filter(is_context),
        (None, [only]) => Some(*only),
        (None, []) if site.access.subject.is_some() => return Ok(None),
        _ => None,
    };
    chosen.map(Some).ok_or("say, as its `value`, which `context` the callback is given".to_owned())
}

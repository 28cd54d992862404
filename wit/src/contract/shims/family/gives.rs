//! A pointer that the library hands out, as its result or through a parameter.

use super::layout::Flow;
use super::{Gives, Lasts, Life, Owner, Site, accept, declare};
use crate::contract::checker::Checked;
use crate::contract::shims::ShimChecker;
use crate::interface::Type;
use crate::recipe::{Annotation, Nature, Role};

impl ShimChecker<'_> {
    pub(super) fn gives(&mut self, ty: &Type, note: &Annotation, site: Site) -> Checked<Gives> {
        let (to, member) = (self.interface.through_pointer(ty), self.member(ty).map(|it| it.1));
        let is_bytes = self.interface.is_bytes(to);
        let (gives, keys): (_, &[_]) = match (note.is, member) {
            _ if note.value.is_some() => (Gives::Nothing, &["value"]),
            (Some(Role::Ignored), _) => (Gives::Nothing, &[]),
            (_, Some(entry)) if entry.is == Nature::Record || entry.state.is_some() => {
                return Err(
                    "the library cannot hand out a \"record\", or a struct of the caller's"
                        .to_owned(),
                );
            }
            (Some(Role::New), Some(entry)) if let Some(kind) = self.kind(ty)? => {
                let variant = note.of.as_ref().map(|name| {
                    entry
                        .types
                        .keys()
                        .position(|it| it == name)
                        .ok_or("`of` must name one of the member's `types`")
                });
                (Gives::New(kind, variant.transpose()?), &["of"])
            }
            (Some(Role::Borrowed), _)
                if self.life(ty) == Some(Life::Fixed)
                    && let Some(kind) = self.kind(ty)? =>
            {
                (Gives::Borrowed(kind), &[])
            }
            (_, Some(_)) => return Err(
                "say whether this member is \"new\" or \"borrowed\"; a described one is always new"
                    .to_owned(),
            ),
            (None | Some(Role::Out), _) if let Some(ty) = self.constant_type(ty) => {
                (Gives::Constant(ty), &[])
            }
            (Some(Role::Context), _) if note.label.is_some() => {
                (Gives::Stored(self.label("", note, site)?), &["label", "per"])
            }
            (Some(Role::Context), _) => (Gives::Context, &[]),
            (Some(Role::Annex), _) => (
                Gives::Annex(site.param(&note.len.as_ref().ok_or("an annex needs a `len`")?.text)?),
                &["len"],
            ),
            (Some(Role::Place), _) => (
                Gives::Place(
                    site.param(note.within.as_deref().ok_or("say what it is a place `within`")?)?,
                ),
                &["within"],
            ),
            (Some(Role::Array), _) if is_bytes && let Some(measure) = &note.measure => {
                self.check_measure(measure, site)?;
                let free =
                    note.free.as_ref().map(|it| self.free(it, &[]).and_then(|_| self.export(it)));
                (
                    Gives::Measured { measure: self.export(measure)?, free: free.transpose()? },
                    &["measure", "free"],
                )
            }
            (Some(Role::String), _) if is_bytes => {
                let owner = self.owner(note, site)?;
                if matches!(owner, Owner::Description | Owner::Subject(_))
                    && self.subject_life(site) != Some(Life::Fixed)
                {
                    return Err("a string of a described member is \"forever\" or has a `free`; otherwise give it as an `array`".to_owned());
                }
                (Gives::Text { owner, optional: note.optional }, &["optional", "lasts", "free"])
            }
            (Some(Role::Array), _) => {
                let (array, owner) =
                    (self.array(to, note, Flow::Out, site.after())?, self.owner(note, site)?);
                let is_copied_once = !matches!(owner, Owner::Subject(_));
                if is_copied_once
                    && !(self.interface.is_plain(to) && self.laid_out(&array.of).checked.is_empty())
                {
                    return Err(
                        "an array with pointers or enums can last only until its \"replacement\""
                            .to_owned(),
                    );
                } else if !is_copied_once
                    && (owner != Owner::Subject(Lasts::Replacement) || array.is_utf8)
                {
                    return Err("an array `lasts` \"forever\", as long as a shared \"member\", or until its \"replacement\" unless it is `utf8`".to_owned());
                }
                (
                    Gives::Array(Box::new(array), owner),
                    &["len", "each", "utf8", "optional", "lasts", "free"],
                )
            }
            _ => {
                return Err("the recipe does not say what this pointer is; accepted are \"string\", \"array\", \"place\", \"context\", \
                            \"annex\" and \"ignored\""
                    .to_owned());
            }
        };
        accept(note, &[keys, &["status", "to"]].concat()).map(|()| gives)
    }

    /// The type of a slot, with what it points to as the annotation states it.
    pub(super) fn stated_type(&self, ty: &Type, note: &Annotation) -> Checked<Type> {
        match &note.to {
            Some(_) if self.interface.pointer(ty).is_none() => {
                Err("`to` is accepted only for a pointer".to_owned())
            }
            Some(to) => declare::ty(self.interface, to).map(Type::pointer_to),
            None => Ok(ty.clone()),
        }
    }

    /// That of the first parameter that is a member.
    pub(super) fn subject_life(&self, site: Site) -> Option<Life> {
        site.slots[..site.slots.len() - 1].iter().find_map(|it| self.life(it.1))
    }

    fn owner(&mut self, note: &Annotation, site: Site) -> Checked<Owner> {
        Ok(match (note.free.as_deref(), note.lasts, self.subject_life(site)) {
            (Some("free"), ..) => Owner::Caller(None),
            (Some(free), ..) => Owner::Caller(Some(self.free(free, &[]).and_then(|_| self.export(free))?)),
            (_, Some(Lasts::Forever), _) | (_, None, None) => Owner::Forever,
            (_, None | Some(Lasts::Member), Some(Life::Shared)) => Owner::Description,
            (_, Some(Lasts::Call), _) | (_, _, None) => return Err("it cannot last that long; accepted are \"forever\", and with a member \"member\", \"expiry\" and \"replacement\"".to_owned()),
            (_, lasts, _) => Owner::Subject(lasts.unwrap_or(Lasts::Member)),
        })
    }

    /// A measure is called with the arguments of the function whose result it measures.
    fn check_measure(&self, name: &str, site: Site) -> Checked<()> {
        let (interface, (_, signature)) = (self.interface, self.bound(name)?);
        let is_int = |ty: &Type| interface.is_integer(ty) && self.size(ty) == Ok(4);
        let fits = match (&site.slots[..site.slots.len() - 1], &signature.params[..]) {
            ([(_, ours), numbers @ ..], [theirs, more @ ..]) => {
                self.life(ours) == Some(Life::Fixed)
                    && interface.same_pointee(ours, &theirs.ty)
                    && numbers.len() == more.len()
                    && numbers.len() <= 1
                    && numbers.iter().map(|it| it.1).chain(more.iter().map(|it| &it.ty)).all(is_int)
            }
            _ => false,
        };
        if fits && is_int(&signature.result) {
            return Ok(());
        }
        Err(format!(
            "`{name}` must give an `int`, and both must take one member and at most an `int`"
        ))
    }
}

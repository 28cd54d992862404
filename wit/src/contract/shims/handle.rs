//! Which slots hold handles, and who owns each type of handle.

use super::model::{Handle, Shape, ShimChecker, Usage};
use super::site::{Access, Flow, Site};
use crate::contract::checker::{Checked, field_index};
use crate::interface::Type;
use crate::recipe::{self, Annotation, Role};

/// A parameter or a result that holds a handle.
#[derive(Clone, Copy)]
pub struct HandleSlot<'a> {
    pub name: &'a str,
    pub entry: &'a recipe::Handle,
    /// The function makes the handle.
    pub new: bool,
    /// The function stores the handle through the parameter, or returns it.
    pub out: bool,
}

impl<'a> ShimChecker<'a> {
    pub(super) fn handle_slot(
        &mut self,
        ty: &Type,
        note: &Annotation,
        is_result: bool,
    ) -> Checked<Option<HandleSlot<'a>>> {
        let (interface, handles) = (self.interface, &self.recipe.handles);
        let (out, is_init) = (is_result || note.is == Some(Role::Out), note.is == Some(Role::Init));
        let held = if out && !is_result { interface.through_pointer(ty) } else { ty };
        let inferable = matches!(note.is, None | Some(Role::Stream | Role::Init))
            && !is_result
            && note.value.is_none()
            && !interface.points_to_bytes(ty);
        let candidates = handles.keys().map(String::as_str).filter(|_| inferable);
        let found = self.find_handle(note.handle.as_deref(), held, candidates)?;
        // Handles that one function frees are of one type, which has the first of their names.
        let first = |name| handles.iter().find(|(_, it)| it.free == handles[name].free);
        let Some((name, entry)) = found.and_then(first) else { return Ok(None) };
        if is_init && entry.state.is_none() {
            return Err(format!(
                "say which private pointer of the struct is the `state` of the handle `{name}`"
            ));
        }
        if entry.zeroed && entry.state.is_none() {
            return Err(format!(
                "in the handle `{name}`, `zeroed` is accepted only beside `state`"
            ));
        }
        if out && entry.state.is_some() {
            return Err(format!(
                "a `{name}` is a struct of the caller's, which the library cannot hand out"
            ));
        }
        self.free(&entry.free, &entry.with)?;
        self.export(&entry.free)?;
        self.uses_handle(name, false);
        Ok(Some(HandleSlot { name, entry, new: out || is_init, out }))
    }

    /// Records that a shim uses this type of handle, and whether it needs to replay one.
    pub(super) fn uses_handle(&mut self, name: &str, replays: bool) {
        *self.contract.replayed.entry(name.to_owned()).or_default() |= replays;
    }

    /// The shape of the handle that the caller passes in the slot `at`.
    pub(super) fn handle(&mut self, at: usize, handle: HandleSlot, site: &Site) -> Checked<Shape> {
        let ((slot, ty), note, name) = (site.scope[at], &site.notes[at], handle.name);
        let pointer = self.interface.pointer(ty);
        let (flow, usage) = match (handle.new, pointer.is_none_or(|it| it.mutable)) {
            (true, _) => (Flow::Init, Usage::Init),
            (_, true) => (Flow::InOut, Usage::Change),
            (_, false) => (Flow::In, Usage::Read),
        };
        let streams = note.is == Some(Role::Stream);
        let foreign = site.access.subject.is_none_or(|subject| subject.name != slot);
        let fields = match (handle.entry.state.as_deref(), pointer) {
            (state @ Some(_), Some(pointer)) => {
                let access = Access { flow, streams, state, foreign, ..site.access };
                Some(self.fields(&pointer.to, note, access)?)
            }
            _ if streams => {
                return Err(format!("say which private pointer is the `state` of `{name}`"));
            }
            _ => None,
        };
        // A handle other than the subject has to be made again in the subject's instance.
        self.uses_handle(name, foreign);
        Ok(Shape::Handle { name: name.to_owned(), fields, usage, kept: site.kept(note)? })
    }

    /// Every type of handle that the shims use.
    pub(super) fn handles(&mut self) -> Checked<Vec<Handle>> {
        let handles =
            std::mem::take(&mut self.contract.replayed).into_iter().map(|(name, replayed)| {
                let entry = &self.recipe.handles[&name];
                let object =
                    entry.state.as_ref().map(|state| self.object(&name, state)).transpose();
                let object = object.map_err(|why| format!("handles.{name}: {why}"))?;
                let (free, with) = (self.export(&entry.free)?, entry.with.clone());
                let invalid =
                    entry.invalid.as_ref().map(|it| self.constant("invalid", it)).transpose();
                let invalid = invalid.map_err(|why| format!("handles.{name}: {why}"))?;
                Ok(Handle { name, free, with, object, zeroed: entry.zeroed, invalid, replayed })
            });
        handles.collect()
    }

    /// The size of a handle's struct, and the offset of its field `state`.
    fn object(&mut self, handle: &str, state: &str) -> Checked<(u32, u32)> {
        let pointer = self.handle_type(handle).and_then(|ty| self.interface.pointer(ty));
        let to = &pointer.ok_or("a handle with a `state` must be a pointer to a struct")?.to;
        let (name, def) = self.structure(to)?;
        let at = field_index(name, def, state)?;
        self.interface.pointer(&def.fields[at].ty).ok_or("its `state` is not a pointer")?;
        Ok((self.size(to)?, self.offset(to, at)?))
    }
}

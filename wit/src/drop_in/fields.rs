//! The shapes of values, and of the fields of structs.

use std::collections::BTreeMap;

use proc_macro2::{Ident, TokenStream};
use quote::quote;

use super::pointer::Site;
use super::{Mapped, Tables, number, position};
use crate::host::cursors_of;
use crate::interface::{Struct, Type};
use crate::recipe::{Annotation, Cursor, Role};

/// Ends a type that points to itself.
const MAX_DEPTH: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Flow {
    In,
    Out,
    InOut,
    /// A handle's struct, which the function makes from nothing.
    Init,
}

/// How a function uses a value.
#[derive(Clone, Copy)]
pub(super) struct Use<'a> {
    pub flow: Flow,
    /// Whether it moves the value's cursors.
    pub streams: bool,
    /// The field that holds the handle, in a handle's struct.
    pub state: Option<&'a str>,
    /// What `kept-by` may name: the handle that decides the call's instance.
    pub keeper: Option<&'a str>,
    /// The type of that handle, and whether it is a struct of the caller's.
    pub subject: Option<(&'a Type, bool)>,
    /// The value belongs to another handle than that.
    pub foreign: bool,
    pub depth: usize,
}

pub(super) fn scope(def: &Struct) -> Vec<(&str, &Type)> {
    def.fields.iter().map(|field| (&*field.name, &field.ty)).collect()
}

impl<'a> Tables<'a> {
    /// The runtime's `Type`, for what a pointer points to.
    pub(super) fn sized(
        &mut self,
        ty: &'a Type,
        note: &Annotation,
        how: Use<'a>,
    ) -> Mapped<TokenStream> {
        let size = number(self.size(ty)?);
        let shape = self.value(ty, note, how)?;
        Ok(quote!(Type { size: #size, shape: #shape }))
    }

    /// The shape of something that is not a pointer.
    pub(super) fn value(
        &mut self,
        ty: &'a Type,
        note: &Annotation,
        how: Use<'a>,
    ) -> Mapped<TokenStream> {
        if self.scalar(ty).is_some() {
            let number = self.number(ty, note, how.flow != Flow::In)?;
            return Ok(quote!(Shape::Number(#number)));
        }
        match self.interface.resolve(ty) {
            Type::Pointer(_) | Type::Function(_) => {
                Err("it holds a pointer, and nothing says what that is".to_owned())
            }
            Type::Array(element, len) => {
                let (element, len) = (self.sized(element, note, how)?, number(*len));
                Ok(quote!(Shape::Array(&#element, #len)))
            }
            _ => {
                let (fields, size) = (self.fields(ty, note, how)?, number(self.size(ty)?));
                Ok(quote!(Shape::Struct(#fields, #size)))
            }
        }
    }

    /// The constant with a struct's slots.
    pub(super) fn fields(
        &mut self,
        ty: &'a Type,
        note: &Annotation,
        how: Use<'a>,
    ) -> Mapped<Ident> {
        let (name, def) = self.structure(ty)?;
        if how.depth == MAX_DEPTH {
            return Err(format!("`{name}` leads back to itself"));
        }
        let (scope, entry) = (scope(def), cursors_of(self.interface, self.recipe, name));
        let mut notes: BTreeMap<_, _> = entry.iter().flat_map(|entry| &entry.fields).collect();
        notes.extend(&note.fields);
        if let Some(unknown) = note.fields.keys().find_map(|field| position(&scope, field).err()) {
            return Err(format!("in `{name}`, {unknown}"));
        }
        let mut shapes = vec![None; scope.len()];
        let cursors = entry.iter().flat_map(|it| [(&it.input, false), (&it.output, true)]);
        let mut cursors =
            cursors.filter_map(|(cursor, output)| Some((cursor.as_ref()?, output))).peekable();
        if how.streams && cursors.peek().is_none() {
            return Err(format!("give the cursors of `{name}` under `structs`"));
        }
        for (cursor, output) in cursors {
            self.cursor(cursor, output, &scope, how, &mut shapes)
                .map_err(|why| format!("in `{name}`, {why}"))?;
        }

        let (blank, mut slots) = (Annotation::default(), Vec::new());
        let inner = Use { streams: false, state: None, depth: how.depth + 1, ..how };
        for (index, (field, shape)) in def.fields.iter().zip(shapes).enumerate() {
            let note = notes.get(&field.name).copied().unwrap_or(&blank);
            let site = Site {
                scope: &scope,
                notes: &|name| notes.get(&name.to_owned()).copied(),
                how: inner,
            };
            let shape = match shape {
                Some(shape) => Ok(shape),
                None if how.state == Some(&field.name) => Ok(quote!(Shape::Ignored)),
                None if how.flow == Flow::Out && self.is_state(ty, &field.name) => {
                    Ok(quote!(Shape::Cleared))
                }
                None => self.field(&field.ty, note, &site),
            };
            let shape = shape.map_err(|why| format!("`{name}.{}`: {why}", field.name))?;
            let at = self.offset(ty, index)?;
            slots.push(quote!(Slot { at: #at, shape: #shape }));
        }
        Ok(self.list(quote!(#(#slots),*)))
    }

    fn field(
        &mut self,
        ty: &'a Type,
        note: &Annotation,
        site: &Site<'_, 'a>,
    ) -> Mapped<TokenStream> {
        let flow = site.how.flow;
        let is_pointer =
            |ty| matches!(self.interface.resolve(ty), Type::Pointer(_) | Type::Function(_));
        if let (Type::Array(element, len), Some(Role::Ignored)) =
            (self.interface.resolve(ty), note.is)
            && is_pointer(element)
        {
            let (shape, len) = (self.field(element, note, site)?, number(*len));
            return Ok(quote!(Shape::Array(&Type { size: 8, shape: #shape }, #len)));
        }
        if !is_pointer(ty) {
            return self.value(ty, note, site.how);
        }
        match (note.is, flow) {
            (None, _) if note.value.is_none() => {
                Err("say what this pointer is, in the struct's `fields`".to_owned())
            }
            (Some(Role::Message), Flow::In) => Ok(quote!(Shape::Ignored)),
            (Some(Role::Message), _) => {
                Ok(quote!(Shape::Text { optional: true, owner: Owner::Forever }))
            }
            (Some(Role::Buffer), Flow::Out) => self.returned(ty, note, site),
            (_, Flow::Out) => Ok(quote!(Shape::Cleared)),
            (_, Flow::Init) => Ok(quote!(Shape::Ignored)),
            // Its callbacks would be given the wrong handle.
            (Some(Role::Callback | Role::Context), _) if site.how.foreign => {
                Ok(quote!(Shape::Ignored))
            }
            (Some(Role::Out | Role::InOut | Role::Output), Flow::In) => {
                Err("a struct that is only read cannot lead to output".to_owned())
            }
            _ => self.pointer(ty, note, site),
        }
    }

    /// Fills in the shapes of a cursor's fields.
    fn cursor(
        &mut self,
        cursor: &Cursor,
        output: bool,
        scope: &super::Scope<'a>,
        how: Use<'a>,
        shapes: &mut [Option<TokenStream>],
    ) -> Mapped<()> {
        let (ptr, active) = (position(scope, &cursor.ptr)?, how.streams);
        if !self.interface.points_to_bytes(scope[ptr].1) {
            return Err(format!("`{}` does not point to bytes", cursor.ptr));
        }
        if matches!(how.flow, Flow::In | Flow::Out) && how.state.is_none() {
            return Err("there are cursors, so the parameter must be a `stream`".to_owned());
        }
        let mut count = |name: &str, variant: TokenStream| {
            let slot = position(scope, name)?;
            if !self.interface.is_integer(scope[slot].1) {
                return Err(format!("`{name}` is not an integer"));
            }
            let shape = self.number(scope[slot].1, &Annotation::default(), true)?;
            shapes[slot] = Some(quote!(Shape::#variant(#shape)));
            Ok(number(slot))
        };
        let moving = if active { quote!(Number) } else { quote!(Idle) };
        let len = count(&cursor.len, moving.clone())?;
        let counts = match cursor.position.as_ref().map(|name| count(name, moving)).transpose()? {
            Some(slot) => quote!(Counts::Position(#slot)),
            None => quote!(Counts::Down),
        };
        let total = cursor.total.iter().map(|name| count(name, quote!(Total)));
        let total = total.collect::<Mapped<Vec<_>>>()?;
        shapes[ptr] = Some(quote!(Shape::Cursor(&Cursor {
            output: #output, active: #active, len: #len, counts: #counts, total: &[#(#total),*]
        })));
        Ok(())
    }

    /// Whether this field of a struct holds some handle.
    fn is_state(&self, ty: &Type, field: &str) -> bool {
        let pointer = Type::pointer_to(ty.clone());
        let mut handles =
            self.recipe.handles.iter().filter(|(_, it)| it.state.as_deref() == Some(field));
        handles.any(|(kind, _)| {
            self.handle_type(kind).is_some_and(|it| self.same_pointee(it, &pointer))
        })
    }
}

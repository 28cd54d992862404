//! The shapes of values: numbers, arrays, and structs with their fields.
//!
//! Sizes and offsets are the guest's. The patched crate asserts that the host's are the same.

use super::model::{Counts, Number, Owner, Shape, ShimChecker, Slot, Stored, intern};
use super::site::{self, Access, Flow, Site};
use crate::contract::checker::{Checked, Cursor, field_index};
use crate::interface::{Scalar, Struct, Type, TypeKind};
use crate::recipe::{Annotation, Role};

/// How many structs may lead to each other. This ends the check of a type that points to itself.
const MAX_DEPTH: usize = 8;

impl<'a> ShimChecker<'a> {
    pub(super) fn stored(
        &mut self,
        ty: &Type,
        note: &Annotation,
        access: Access,
    ) -> Checked<Stored> {
        Ok(Stored { size: self.size(ty)?, shape: Box::new(self.value(ty, note, access)?) })
    }

    /// The shape of something that is not a pointer.
    pub(super) fn value(&mut self, ty: &Type, note: &Annotation, access: Access) -> Checked<Shape> {
        match self.interface.resolve(ty) {
            _ if self.interface.scalar(ty).is_some() => {
                self.number(ty, note, access.flow != Flow::In).map(Shape::Number)
            }
            Type::Pointer(_) | Type::Function(_) => {
                Err("it holds a pointer, and nothing says what that is".to_owned())
            }
            Type::Array(element, len) => {
                Ok(Shape::Array(self.stored(element, note, access)?, *len))
            }
            _ => Ok(Shape::Struct(self.fields(ty, note, access)?, self.size(ty)?)),
        }
    }

    /// `lifted` says whether the value may come from the guest.
    pub(super) fn number(&mut self, ty: &Type, note: &Annotation, lifted: bool) -> Checked<Number> {
        let interface = self.interface;
        let scalar = interface.scalar(ty).ok_or("it is not a number")?;
        let valid = match (interface.resolve(ty), interface.definition(ty)) {
            (Type::Named(name), Some(TypeKind::Enum(def))) if lifted => {
                self.contract.relied_on.insert(name.clone());
                def.variants.iter().map(|variant| variant.value).collect()
            }
            _ if scalar == Scalar::Bool => vec![0, 1],
            _ => Vec::new(),
        };
        let status = note.status.as_ref().map(|name| self.status(name)).transpose()?;
        let fault = note.fault.as_ref().map(|fault| self.constant("fault", fault)).transpose()?;
        let (lowest, fixed) =
            (status.and_then(|it| it.lowest), lifted && note.is == Some(Role::In));
        Ok(Number { scalar, valid, lowest, fault, fixed })
    }

    /// Checks the fields of the struct `ty`, and gives their position in `Tables::structs`.
    pub(super) fn fields(
        &mut self,
        ty: &Type,
        note: &Annotation,
        access: Access,
    ) -> Checked<usize> {
        let (name, def) = self.structure(ty)?;
        if access.depth == MAX_DEPTH {
            return Err(format!("`{name}` leads back to itself"));
        }
        note.fields.keys().try_for_each(|field| field_index(name, def, field).map(drop))?;
        let (scope, entry) = (site::fields(def), self.struct_entry(name));
        let note_of = |field: &str| note.fields.get(field).or_else(|| entry?.fields.get(field));
        let notes = scope.iter().map(|(field, _)| note_of(field).cloned().unwrap_or_default());
        let inner = Access { streams: false, state: None, depth: access.depth + 1, ..access };
        let site = Site { scope: &scope, notes: &notes.collect::<Vec<_>>(), access: inner };

        let mut shapes = vec![None; scope.len()];
        for (cursor, output) in
            self.cursors(name, def, access.streams)?.into_iter().zip([false, true])
        {
            let Some(cursor) = cursor else { continue };
            if matches!(access.flow, Flow::In | Flow::Out) && access.state.is_none() {
                return Err(format!(
                    "in `{name}`, there are cursors, so the parameter must be a `stream`"
                ));
            }
            self.cursor(def, cursor, output, access.streams, &mut shapes)?;
        }
        let slots = shapes.into_iter().enumerate().map(|(index, shape)| {
            let (field, field_type) = scope[index];
            let shape = match shape {
                Some(shape) => Ok(shape),
                None if access.state == Some(field) => Ok(Shape::Ignored),
                None if access.flow == Flow::Out && self.is_state(ty, field) => Ok(Shape::Cleared),
                None => self.field(field_type, &site.notes[index], &site),
            };
            let shape = shape.map_err(|why| format!("`{name}.{field}`: {why}"))?;
            Ok(Slot { at: self.offset(ty, index)?, shape })
        });
        let slots = slots.collect::<Checked<_>>()?;
        Ok(intern(&mut self.contract.structs, slots))
    }

    fn field(&mut self, ty: &Type, note: &Annotation, site: &Site) -> Checked<Shape> {
        let interface = self.interface;
        if let (Type::Array(element, len), Some(Role::Ignored)) = (interface.resolve(ty), note.is)
            && interface.is_pointer(element)
        {
            let shape = Box::new(self.field(element, note, site)?);
            return Ok(Shape::Array(Stored { size: 8, shape }, *len));
        }
        match (note.is, site.access.flow) {
            _ if !interface.is_pointer(ty) => self.value(ty, note, site.access),
            (None, _) if note.value.is_none() => {
                Err("say what this pointer is, in the struct's `fields`".to_owned())
            }
            (Some(Role::Message), Flow::In) => Ok(Shape::Ignored),
            (Some(Role::Message), _) => Ok(Shape::Text { optional: true, owner: Owner::Forever }),
            (Some(Role::Buffer), Flow::Out) => self.returned(ty, note, site),
            (Some(Role::Buffer), Flow::InOut) if !note.types.is_empty() => {
                self.returned(ty, note, site)
            }
            (_, Flow::Out) => Ok(Shape::Cleared),
            (_, Flow::Init) => Ok(Shape::Ignored),
            // The callbacks of another handle would be given the subject in place of their own.
            (Some(Role::Callback | Role::Context), _) if site.access.foreign => Ok(Shape::Ignored),
            (Some(Role::Out | Role::InOut | Role::Output), Flow::In) => {
                Err("a struct that is only read cannot lead to output".to_owned())
            }
            _ => self.pointer(ty, note, site),
        }
    }

    /// Fills in the shapes of a cursor's fields. It is `active` if the call moves it.
    fn cursor(
        &mut self,
        def: &Struct,
        cursor: Cursor,
        output: bool,
        active: bool,
        shapes: &mut [Option<Shape>],
    ) -> Checked<()> {
        let Cursor { ptr, len, position, total } = cursor;
        let mut count =
            |slot: usize| self.number(&def.fields[slot].ty, &Annotation::default(), true);
        for slot in position.into_iter().chain([len]) {
            shapes[slot] =
                Some(count(slot).map(if active { Shape::Number } else { Shape::Idle })?);
        }
        for slot in &total {
            shapes[*slot] = Some(Shape::Total(count(*slot)?));
        }
        let counts = position.map_or(Counts::Down, Counts::Position);
        shapes[ptr] = Some(Shape::Cursor { output, active, len, counts, total });
        Ok(())
    }

    /// Whether this field of the struct `ty` is the `state` of some handle.
    fn is_state(&self, ty: &Type, field: &str) -> bool {
        let pointer = Type::pointer_to(ty.clone());
        let mut handles = self.recipe.handles.iter();
        handles.any(|(name, it)| {
            it.state.as_deref() == Some(field) && self.is_handle_type(name, &pointer)
        })
    }

    /// The struct that `ty` is, and its name.
    pub(super) fn structure(&self, ty: &Type) -> Checked<(&'a str, &'a Struct)> {
        match self.interface.structure(ty).ok_or("it is not a struct")? {
            (name, def) if def.union => {
                Err(format!("`{name}` is a union, and nothing says which member is in use"))
            }
            found => Ok(found),
        }
    }

    pub(super) fn size(&self, ty: &Type) -> Checked<u32> {
        let size = self.interface.layout(ty).map(|layout| layout.size).filter(|size| *size > 0);
        size.ok_or_else(|| "what it points to has no size".to_owned())
    }

    /// The offset of a struct's field. The shim that is being checked then relies on that struct.
    pub(super) fn offset(&mut self, ty: &Type, field: usize) -> Checked<u32> {
        let (name, def) = self.structure(ty)?;
        self.contract.relied_on.insert(name.to_owned());
        let layout = self.interface.struct_layout(def);
        Ok(layout.ok_or_else(|| format!("`{name}` has no size"))?.offsets[field])
    }

    /// Why an array of these cannot be copied out as it is.
    pub(super) fn not_numbers(&self, element: &Type) -> String {
        let what = match self.interface.resolve(element) {
            Type::Named(name) => format!("values of `{name}`"),
            Type::Scalar(_) => "`bool`s".to_owned(),
            Type::Array(..) => "arrays".to_owned(),
            _ => "pointers".to_owned(),
        };
        format!(
            "its elements are {what}; accepted here are integers and floats, of which any bytes are valid"
        )
    }

    /// The size of an array's element, if that is a number for which any bytes are valid.
    pub(super) fn number_size(&self, element: &Type) -> Option<u32> {
        match self.interface.resolve(element) {
            Type::Void => Some(1),
            Type::Scalar(scalar) if *scalar != Scalar::Bool => Some(scalar.size()),
            _ => None,
        }
    }
}

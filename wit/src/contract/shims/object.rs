//! The parameters of a family's callbacks that hold the caller's objects, a struct, or a new string.

use super::model::{CallbackParam, ObjectType, Record, ShimChecker};
use crate::contract::checker::{Checked, field_index};
use crate::interface::{Scalar, Type};
use crate::recipe::{Annotation, Role};

impl ShimChecker<'_> {
    /// `None` if the parameter is none of those.
    pub(super) fn family_param(
        &mut self,
        ty: &Type,
        note: &Annotation,
    ) -> Checked<Option<CallbackParam>> {
        let to = self.interface.through_pointer(ty);
        Ok(Some(match note.is {
            None if let Some(table) = self.object_type(ty)? => {
                CallbackParam::Object { table, freed: note.freed }
            }
            Some(Role::New) if let Some(table) = self.object_type(to)? => {
                CallbackParam::NewObject(table)
            }
            Some(Role::Out) if self.interface.points_to_bytes(to) => {
                CallbackParam::NewText { allocate: self.allocator(note.allocate.as_deref())? }
            }
            None if let Some(name) = self.used_member(ty) => match self.struct_entry(&name) {
                Some(_) => CallbackParam::Record(self.record(name, to)?),
                None => CallbackParam::Member { name, is_last: note.last },
            },
            _ => return Ok(None),
        }))
    }

    /// The entry under `objects` for what `ty` points to.
    fn object_type(&mut self, ty: &Type) -> Checked<Option<ObjectType>> {
        let (interface, recipe) = (self.interface, self.recipe);
        let Some(to) = interface.pointer(ty).map(|it| &it.to) else { return Ok(None) };
        let is_it =
            |name: &String| interface.resolve(&Type::Named(name.clone())) == interface.resolve(to);
        let Some((name, entry)) = recipe.drop_in.objects.iter().find(|it| is_it(it.0)) else {
            return Ok(None);
        };
        let mut offset = |field: &Option<String>| {
            field.as_ref().map(|it| self.pointer_field(to, it)).transpose()
        };
        let (message, parent) = (offset(&entry.message)?, offset(&entry.parent)?);
        let message = message
            .map(|at| self.allocator(entry.allocate.as_deref()).map(|it| (at, it)))
            .transpose()?;
        Ok(Some(ObjectType { name: name.clone(), size: self.size(to)?, message, parent }))
    }

    fn record(&mut self, name: String, ty: &Type) -> Checked<Record> {
        let (interface, (_, def), blank) =
            (self.interface, self.structure(ty)?, Annotation::default());
        let (entry, mut arrays, mut texts) = (self.struct_entry(&name), Vec::new(), Vec::new());
        for (index, field) in def.fields.iter().enumerate() {
            let note = entry.and_then(|it| it.fields.get(&field.name)).unwrap_or(&blank);
            let (at, to) = (self.offset(ty, index)?, interface.pointer(&field.ty).map(|it| &it.to));
            match (note.is, to, &note.len, &note.flag) {
                (None, None, ..) if self.number_size(&field.ty).is_some() => {}
                (Some(role @ (Role::Input | Role::InOut)), Some(to), Some(len), _)
                    if self.has_only_numbers(to) =>
                {
                    arrays.push((
                        at,
                        self.int_field(ty, &len.text)?,
                        self.size(to)?,
                        role == Role::InOut,
                    ));
                }
                (Some(Role::Out), Some(to), _, Some(flag)) if interface.is_bytes(to) => {
                    texts.push((
                        at,
                        self.int_field(ty, flag)?,
                        self.allocator(note.allocate.as_deref())?,
                    ));
                }
                _ => {
                    return Err(format!(
                        "`{name}.{}` must be a number, an `input` or `in-out` array of numbers whose `len` is \
                         a field, or an `out` string with a `flag`",
                        field.name
                    ));
                }
            }
        }
        Ok(Record { name, size: self.size(ty)?, arrays, texts })
    }

    /// Whether any bytes are a valid value of this type.
    fn has_only_numbers(&self, ty: &Type) -> bool {
        let is_plain = |(_, def): (_, &crate::interface::Struct)| {
            def.fields.iter().all(|it| self.number_size(&it.ty).is_some())
        };
        self.number_size(ty).is_some() || self.structure(ty).is_ok_and(is_plain)
    }

    fn pointer_field(&mut self, ty: &Type, name: &str) -> Checked<u32> {
        let (owner, def) = self.structure(ty)?;
        let at = field_index(owner, def, name)?;
        self.interface
            .pointer(&def.fields[at].ty)
            .ok_or_else(|| format!("`{owner}.{name}` is not a pointer"))?;
        self.offset(ty, at)
    }

    fn int_field(&mut self, ty: &Type, name: &str) -> Checked<u32> {
        let (owner, def) = self.structure(ty)?;
        let at = field_index(owner, def, name)?;
        match self.interface.scalar(&def.fields[at].ty) {
            Some(Scalar::I32) => self.offset(ty, at),
            _ => Err(format!("`{owner}.{name}` is not an `int`")),
        }
    }

    /// The export that gives the guest memory for a string.
    fn allocator(&mut self, name: Option<&str>) -> Checked<usize> {
        let name =
            name.ok_or("say which function is to `allocate` the library's copy of the string")?;
        match self.recipe.functions.get(name).and_then(|it| it.allocates) {
            Some(true) => self.export(name),
            _ => Err(format!("`{name}` must be a function that `allocates`")),
        }
    }
}

//! The parameters of a family's callbacks that hold the caller's objects, a struct, or a new string.

use super::{Given, Named, ObjectType, Record, RecordArray, RecordText};
use crate::contract::checker::Checked;
use crate::contract::shims::ShimChecker;
use crate::interface::{Scalar, Type};
use crate::recipe::{Annotation, Nature, Role};

impl ShimChecker<'_> {
    /// `None` if the parameter is none of those.
    pub(super) fn object_param(&mut self, ty: &Type, note: &Annotation) -> Checked<Option<Given>> {
        let to = self.interface.through_pointer(ty);
        Ok(Some(match note.is {
            None if let Some(table) = self.object_type(ty)? => {
                Given::Object { table, freed: note.freed }
            }
            Some(Role::New) if let Some(table) = self.object_type(to)? => Given::NewObject(table),
            Some(Role::Out) if self.interface.points_to_bytes(to) => {
                Given::NewText { allocate: self.allocator(note.allocate.as_deref())? }
            }
            None if let (Some((name, entry)), Some(kind)) = (self.member(ty), self.kind(ty)?) => {
                match entry.is {
                    Nature::Record => Given::Record(Box::new(self.record(name, kind, to)?)),
                    Nature::Fixed => Given::Member { kind, is_last: note.last },
                    _ => {
                        return Err(
                            "a callback cannot be given a member that is a \"struct\"".to_owned()
                        );
                    }
                }
            }
            _ => return Ok(None),
        }))
    }

    /// The entry under `objects` for what `ty` points to.
    fn object_type(&mut self, ty: &Type) -> Checked<Option<Box<ObjectType>>> {
        let (interface, recipe) = (self.interface, self.recipe);
        let Some(to) = interface.pointer(ty).map(|it| &it.to) else { return Ok(None) };
        let is_it =
            |name: &String| interface.resolve(&Type::Named(name.clone())) == interface.resolve(to);
        let Some((name, entry)) = recipe.drop_in.objects.iter().find(|it| is_it(it.0)) else {
            return Ok(None);
        };
        // The shim relies on the struct's layout.
        self.offset(to, 0)?;
        let offset =
            |field: &Option<String>| field.as_ref().map(|it| self.pointer_at(to, it)).transpose();
        let (message, parent) = (offset(&entry.message)?, offset(&entry.parent)?);
        let message = message
            .map(|at| self.allocator(entry.allocate.as_deref()).map(|it| (at, it)))
            .transpose()?;
        Ok(Some(Box::new(ObjectType { name: name.clone(), size: self.size(to)?, message, parent })))
    }

    fn record(&mut self, name: &str, kind: Named, ty: &Type) -> Checked<Record> {
        let (interface, (_, def), blank) =
            (self.interface, self.structure(ty)?, Annotation::default());
        let (entry, mut arrays, mut texts) = (self.struct_entry(name), Vec::new(), Vec::new());
        for (index, field) in def.fields.iter().enumerate() {
            let note = entry.and_then(|it| it.fields.get(&field.name)).unwrap_or(&blank);
            let (at, to) = (self.offset(ty, index)?, interface.pointer(&field.ty).map(|it| &it.to));
            match (note.is, to, &note.len, &note.flag) {
                (None, None, ..) if self.number_size(&field.ty).is_some() => {}
                (Some(role @ (Role::Input | Role::InOut)), Some(to), Some(len), _)
                    if self.has_only_numbers(to) =>
                {
                    let (len, size) = (self.int_field(ty, &len.text)?, self.size(to)?);
                    arrays.push(RecordArray { at, len, size, is_changed: role == Role::InOut });
                }
                (Some(Role::Out), Some(to), _, Some(flag)) if interface.is_bytes(to) => {
                    let (flag, allocate) =
                        (self.int_field(ty, flag)?, self.allocator(note.allocate.as_deref())?);
                    texts.push(RecordText { at, flag, allocate });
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
        Ok(Record { kind, size: self.size(ty)?, arrays, texts })
    }

    /// Whether any bytes are a valid value of this type.
    fn has_only_numbers(&self, ty: &Type) -> bool {
        let is_plain = |(_, def): (_, &crate::interface::Struct)| {
            def.fields.iter().all(|it| self.number_size(&it.ty).is_some())
        };
        self.number_size(ty).is_some() || self.structure(ty).is_ok_and(is_plain)
    }

    fn int_field(&self, ty: &Type, name: &str) -> Checked<u32> {
        let (at, field) = self.field_at(ty, name)?;
        (self.interface.scalar(field) == Some(Scalar::I32))
            .then_some(at)
            .ok_or_else(|| format!("`{name}` is not an `int`"))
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

//! The layouts of structs. Sizes and offsets are the guest's, and the patched crate asserts that the
//! host's are the same.

use wasmify_runtime::__private::drop_in::Operator;

use super::formula::Names;
use super::{Array, Cursor, Formula, Holds, Layout, Link, Named, Owned, Site, accept};
use crate::contract::checker::{Checked, field_index};
use crate::contract::expression::Expr;
use crate::contract::shims::{Number, ShimChecker};
use crate::interface::{Scalar, Type};
use crate::recipe::{self, Annotation, Role};

/// Which way a struct crosses.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Flow {
    In,
    Out,
    InOut,
    /// It is a struct of the caller's that is a member, or one that such a struct links to.
    Embodied,
    Linked,
}

/// Where a field is.
#[derive(Clone, Copy)]
struct Place<'s> {
    at: u32,
    flow: Flow,
    /// What expressions can name, and the offset of the struct whose fields are among that.
    names: Names<'s>,
    base: u32,
}

impl<'a> ShimChecker<'a> {
    /// The layout of a value of any type. The `fields` of `note` come before those of its entry.
    pub(super) fn layout(
        &mut self,
        ty: &Type,
        note: &Annotation,
        flow: Flow,
        site: Site,
    ) -> Checked<Named> {
        let is_plain = self.interface.is_plain(ty) && flow != Flow::Linked;
        let resolved = if self.interface.is_pointer(ty) { ty } else { self.interface.resolve(ty) };
        let key = match note.fields.is_empty() && note.fault.is_none() {
            true => format!("{resolved:?} {:?}", Some(flow).filter(|_| !is_plain)),
            false => format!("{resolved:?} {flow:?} {} {note:?}", site.name),
        };
        let tables = &mut self.contract.family;
        if let Some(known) = tables.layout_keys.get(&key) {
            return Ok(Named::Layout(*known));
        }
        // It may lead back to itself.
        let index = tables.layouts.len();
        tables.layouts.push(Layout::default());
        tables.layout_keys.insert(key.clone(), index);
        let site = if note.fields.is_empty() { Site::NONE } else { site };
        match self.new_layout(ty, note, flow, site) {
            Ok(layout) => self.contract.family.layouts[index] = layout,
            Err(why) => {
                self.contract.family.layout_keys.remove(&key);
                return Err(why);
            }
        }
        Ok(Named::Layout(index))
    }

    pub(super) fn laid_out(&self, layout: &Named) -> &Layout {
        let Named::Layout(index) = layout else { unreachable!("`layout` gives a layout") };
        &self.contract.family.layouts[*index]
    }

    /// The annotation of a field of `ty`, which is used with `note`.
    pub(super) fn field_note<'n>(
        &self,
        ty: &Type,
        note: &'n Annotation,
        field: &str,
    ) -> Option<&'n Annotation>
    where
        'a: 'n,
    {
        note.fields
            .get(field)
            .or_else(|| self.struct_entry(self.interface.structure(ty)?.0)?.fields.get(field))
    }

    /// An array that the library gives, or that a struct points to.
    pub(super) fn array(
        &mut self,
        element: &Type,
        note: &Annotation,
        flow: Flow,
        names: Names,
    ) -> Checked<Array> {
        let len =
            self.family_formula("len", note.len.as_ref().ok_or("an array needs a `len`")?, names)?;
        let byte = Type::Scalar(Scalar::U8);
        let element = if self.interface.is_bytes(element) { &byte } else { element };
        if note.utf8 && *element != byte {
            return Err("`utf8` is accepted only for bytes".to_owned());
        }
        let of = self.layout(element, &Annotation::default(), flow, Site::NONE)?;
        Ok(Array {
            of,
            len,
            each: self.each(element, note, names)?,
            optional: note.optional,
            is_utf8: note.utf8,
        })
    }

    pub(super) fn each(
        &mut self,
        element: &Type,
        note: &Annotation,
        names: Names,
    ) -> Checked<Option<(Number, Formula)>> {
        let Some(each) = &note.each else { return Ok(None) };
        let number = self
            .number(element, &Annotation::default(), false)
            .map_err(|_| "`each` is accepted only for numbers")?;
        Ok(Some((
            number,
            self.family_formula("each", each, Names { is_for_element: true, ..names })?,
        )))
    }

    /// The exports of the functions that exist, among those that `during` names.
    pub(super) fn during(&mut self, note: &Annotation) -> Checked<Vec<usize>> {
        let mut exports = Vec::new();
        for name in &note.during {
            if self.recipe.functions.get(name).is_none_or(|it| !it.optional) {
                self.declared(name)?;
            }
            exports.extend(self.export(name));
        }
        if exports.is_empty() && !note.during.is_empty() {
            return Err("none of the functions under `during` has a shim".to_owned());
        }
        Ok(exports)
    }

    fn new_layout(
        &mut self,
        ty: &Type,
        note: &Annotation,
        flow: Flow,
        site: Site,
    ) -> Checked<Layout> {
        let structure = self.interface.structure(ty);
        let names = Names {
            own: structure.map(|_| (ty, note)),
            is_after: flow != Flow::In,
            ..site.before()
        };
        let mut layout = Layout { size: self.size(ty)?, ..Layout::default() };
        // An element that is a pointer leads to one value.
        let one =
            Annotation { is: Some(Role::Array), len: "1".parse().ok(), ..Annotation::default() };
        let is_element = self.interface.pointer(ty).is_some() && self.member(ty).is_none();
        self.add_field(
            &mut layout,
            ty,
            if is_element { &one } else { note },
            Place { at: 0, flow, names, base: 0 },
        )?;
        if let Some(owns) = structure.and_then(|it| self.struct_entry(it.0)?.owns.as_ref()) {
            let state = self.pointer_at(
                ty,
                owns.state.as_deref().ok_or("say which array is the `state` under `owns`")?,
            )?;
            if !layout.pointers.iter().any(
                |it| matches!(it, (at, Holds::Array(array)) if *at == state && !array.optional),
            ) {
                return Err(
                    "under `owns`, `state` must name an array that is not `optional`".to_owned()
                );
            }
            self.free(&owns.free, &owns.with)?;
            layout.owned =
                Some(Owned { state, free: self.export(&owns.free)?, with: owns.with.clone() });
        }
        Ok(layout)
    }

    fn add_field(
        &mut self,
        layout: &mut Layout,
        ty: &Type,
        note: &Annotation,
        place: Place,
    ) -> Checked<()> {
        let (interface, at) = (self.interface, place.at);
        match interface.resolve(ty) {
            _ if let Some(scalar) = interface.scalar(ty) => {
                let number = self.number(ty, &Annotation { is: None, ..note.clone() }, true)?;
                layout.checked.extend(
                    (!number.valid.is_empty() || number.fault.is_some()).then_some((at, number)),
                );
                match layout.runs.last_mut() {
                    Some((start, len)) if *start + *len == at => *len += scalar.size(),
                    _ => layout.runs.push((at, scalar.size())),
                }
            }
            Type::Array(element, len) => {
                let size = self.size(element)?;
                (0..*len).try_for_each(|index| {
                    self.add_field(layout, element, note, Place { at: at + index * size, ..place })
                })?;
            }
            Type::Pointer(_) | Type::Function(_) => match note.is {
                Some(Role::Ignored) => accept(note, &[])?,
                Some(Role::Opaque) => accept(note, &[]).map(|()| layout.opaques.push(at))?,
                _ => layout.pointers.push((at, self.holds(ty, note, place)?)),
            },
            _ => self.add_struct(layout, ty, note, place)?,
        }
        Ok(())
    }

    fn add_struct(
        &mut self,
        layout: &mut Layout,
        ty: &Type,
        note: &Annotation,
        place: Place,
    ) -> Checked<()> {
        let (name, def) = self.structure(ty)?;
        let (entry, blank, start) = (self.struct_entry(name), Annotation::default(), place.at);
        let cursor = entry
            .and_then(|it| it.input.as_ref().or(it.output.as_ref()))
            .filter(|_| place.flow == Flow::Linked);
        let (ignored, state) =
            (entry.map_or(&[][..], |it| &it.ignored), self.state_of(&Type::pointer_to(ty.clone())));
        note.fields.keys().try_for_each(|field| field_index(name, def, field).map(drop))?;
        if let Some(entry) = entry.filter(|it| !it.optional) {
            entry
                .fields
                .keys()
                .chain(ignored)
                .try_for_each(|field| field_index(name, def, field).map(drop))?;
        }
        // The expressions of a struct inside another name its own fields.
        let names = Names { own: Some((ty, note)), ..place.names };
        for (index, field) in def.fields.iter().enumerate() {
            let is_cursor = cursor.is_some_and(|it| it.ptr == field.name || it.len == field.name);
            let at = start + self.offset(ty, index)?;
            if !is_cursor && !ignored.contains(&field.name) && state != Some(&field.name) {
                let note = self.field_note(ty, note, &field.name).unwrap_or(&blank);
                if self.is_value(&field.ty) {
                    accept(note, &["fault", "fields"])
                        .map_err(|why| format!("`{name}.{}`: {why}", field.name))?;
                }
                self.add_field(layout, &field.ty, note, Place { at, names, base: start, ..place })
                    .map_err(|why| format!("`{name}.{}`: {why}", field.name))?;
            }
        }
        let ensures = self
            .optional_formula("ensures", entry.and_then(|it| it.ensures.as_ref()), names)?
            .map(|it| it.moved(start));
        let all = [layout.ensures.take(), ensures].into_iter().flatten();
        layout.ensures =
            all.reduce(|one, other| Expr::Binary(Box::new(one), Operator::And, Box::new(other)));
        Ok(())
    }

    fn holds(&mut self, ty: &Type, note: &Annotation, place: Place) -> Checked<Holds> {
        let Place { flow, names, base, .. } = place;
        let (to, is_out) = (self.interface.through_pointer(ty), flow == Flow::Out);
        let (holds, keys): (_, &[_]) = match (note.is, &note.within) {
            (None, _) if note.value.as_ref().is_some_and(|it| it.text == "null") => {
                (Holds::Null, &["value"])
            }
            (Some(Role::Callback), _) => (
                Holds::Callback(self.family_callback(ty, note)?),
                &["args", "returns", "during", "standard"],
            ),
            _ if flow == Flow::Linked => {
                return Err(
                    "a linked struct can hold only callbacks, its cursor and \"ignored\" pointers"
                        .to_owned(),
                );
            }
            (None, _) if let Some(ty) = self.constant_type(ty) => (Holds::Constant(ty), &[]),
            (None, _) if is_out && let Some(kind) = self.kind(ty)? => {
                (Holds::Member { kind, optional: note.optional }, &["optional"])
            }
            (Some(Role::Context), _) if flow != Flow::Embodied => (Holds::Context, &[]),
            (Some(Role::String), _) if is_out && self.interface.is_bytes(to) => (Holds::Text, &[]),
            (Some(Role::Array), _) => {
                let array = self.array(
                    to,
                    note,
                    if flow == Flow::Embodied { Flow::Out } else { flow },
                    names,
                )?;
                let (len, each) = (
                    array.len.moved(base),
                    array.each.map(|(number, each)| (number, each.moved(base))),
                );
                (
                    Holds::Array(Box::new(Array { len, each, ..array })),
                    &["len", "each", "optional", "utf8"],
                )
            }
            (Some(Role::Place), Some(input)) if is_out => {
                (Holds::Place(names.site.param(input)?), &["within"])
            }
            (Some(Role::Place), Some(field))
                if let (Flow::In, Some((own, _))) = (flow, names.own) =>
            {
                let start = Some(base + self.pointer_at(own, field)?).filter(|it| *it < place.at);
                (Holds::End(start.ok_or("`within` must name an earlier field")?), &["within"])
            }
            (Some(Role::Link), _) if flow == Flow::Embodied => {
                (Holds::Link(Box::new(self.link(to, note)?)), &["during"])
            }
            _ => {
                return Err("say what this pointer is, in the struct's `fields`; accepted are \"ignored\", \"opaque\", \"array\", \
                            \"place\", \"callback\", \"context\", a \"string\" of the library's, and a \"link\" in a struct of the caller's"
                    .to_owned());
            }
        };
        accept(note, keys).map(|()| holds)
    }

    fn link(&mut self, ty: &Type, note: &Annotation) -> Checked<Link> {
        let entry = self.struct_entry(self.structure(ty)?.0);
        let (input, output) =
            entry.map_or((None, None), |it| (it.input.as_ref(), it.output.as_ref()));
        let cursor = |(it, is_output): (&recipe::Cursor, bool)| -> Checked<_> {
            let callback = |name: &Option<String>| {
                self.pointer_at(
                    ty,
                    name.as_deref().ok_or("the cursor of a link needs `refill` and `end`")?,
                )
            };
            let (len, count) = self.field_at(ty, &it.len)?;
            if self.interface.scalar(count) != Some(Scalar::Size) {
                return Err(format!("`{}` must be a `size_t`", it.len));
            }
            Ok(Cursor {
                is_output,
                ptr: self.pointer_at(ty, &it.ptr)?,
                len,
                refill: callback(&it.refill)?,
                end: callback(&it.end)?,
            })
        };
        let cursor =
            input.map(|it| (it, false)).or(output.map(|it| (it, true))).map(cursor).transpose()?;
        Ok(Link {
            layout: self.layout(ty, &Annotation::default(), Flow::Linked, Site::NONE)?,
            cursor,
            during: self.during(note)?,
        })
    }

    /// Whether a field is a number, a struct, or an array of those.
    fn is_value(&self, ty: &Type) -> bool {
        match self.interface.resolve(ty) {
            Type::Array(element, _) => self.is_value(element),
            other => !self.interface.is_pointer(other),
        }
    }
}

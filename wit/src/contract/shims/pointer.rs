//! The shapes of pointers: those that the caller passes, and those that the library hands out.

use super::model::{HostExpr, Owner, Shape, ShimChecker, Stored};
use super::site::{self, Access, Flow, Site, position};
use crate::contract::checker::{Checked, named_type};
use crate::interface::Type;
use crate::recipe::{Annotation, Role, Term};

impl ShimChecker<'_> {
    /// A pointer of the caller's that is no handle and no cursor.
    pub(super) fn pointer(&mut self, ty: &Type, note: &Annotation, site: &Site) -> Checked<Shape> {
        let interface = self.interface;
        let (pointer, kept) = (interface.pointer(ty), site.kept(note)?);
        let to = || pointer.map(|it| &it.to).ok_or("it does not point to data");
        let role = note.is.or_else(|| {
            let reference = pointer.filter(|it| it.reference && note.value.is_none());
            reference.map(|it| if it.mutable { Role::InOut } else { Role::In })
        });
        let flow = match role {
            None if note.value.as_ref().is_some_and(|it| it.text == "null") => {
                return Ok(Shape::Null);
            }
            None | Some(Role::Plain) => {
                return Err("the recipe does not say what this pointer is".to_owned());
            }
            Some(Role::Ignored) => return Ok(Shape::Ignored),
            Some(Role::Context) => return Ok(Shape::Context { kept }),
            Some(Role::Callback) => return self.callback(ty, note, site).map(Shape::Callback),
            Some(Role::String) if interface.is_bytes(to()?) && note.len.is_none() => {
                return Ok(Shape::String { kept });
            }
            Some(Role::Input) => return self.input(to()?, note, site, kept),
            Some(Role::Output) => return self.output(to()?, note, site, kept),
            Some(Role::In) if !note.types.is_empty() => {
                return self.tagged(note, site, Flow::In).map(Shape::Tagged);
            }
            Some(Role::Buffer) => return self.returned(to()?, note, site).map(out_pointer),
            Some(Role::Out) if interface.pointer(to()?).is_some() && note.len.is_some() => {
                let array = Annotation { is: Some(Role::Array), ..note.clone() };
                return self.returned(to()?, &array, site).map(out_pointer);
            }
            Some(Role::In) => Flow::In,
            Some(Role::Out | Role::Scratch) => Flow::Out,
            Some(Role::InOut | Role::Stream) => Flow::InOut,
            Some(_) => return Err("a shim cannot pass that".to_owned()),
        };
        if kept {
            return Err(
                "the library may keep arrays and strings, but not a single value".to_owned()
            );
        }
        let streams = role == Some(Role::Stream);
        let to = self.stored(to()?, note, Access { flow, streams, ..site.access })?;
        Ok(Shape::Cell { to, read: flow != Flow::Out, write: flow != Flow::In })
    }

    fn tagged(
        &mut self,
        note: &Annotation,
        site: &Site,
        flow: Flow,
    ) -> Checked<Vec<(HostExpr, Stored)>> {
        let interface = self.interface;
        // A shipped recipe may name types that this version lacks.
        let cases =
            note.types.iter().filter_map(|(name, tag)| Some((named_type(interface, name)?, tag)));
        let cases = cases.map(|(ty, tag)| {
            let tag = self.expression("types", tag, site.before())?;
            Ok((tag, self.stored(&ty, &Annotation::default(), site.flowing(flow))?))
        });
        cases.collect()
    }

    fn input(
        &mut self,
        element: &Type,
        note: &Annotation,
        site: &Site,
        kept: bool,
    ) -> Checked<Shape> {
        let (len, ends) = match (&note.len, &note.until) {
            (Some(len), None) => (self.expression("len", len, site.before())?, false),
            (None, Some(last)) => {
                let fields = site::fields(self.structure(element)?.1);
                (self.expression("until", last, &fields)?, true)
            }
            (Some(_), Some(_)) => {
                return Err("an array has a `len` or an `until`, not both".to_owned());
            }
            (None, None) => return Err("an array needs a `len`".to_owned()),
        };
        let count = self.optional_expression("count", note.count.as_ref(), site.before())?;
        let stride = self.optional_expression("stride", note.stride.as_ref(), site.before())?;
        match self.number_size(element) {
            Some(size) => match (count, stride) {
                (Some(count), Some(stride)) => Ok(Shape::Rows { size, len, count, stride, kept }),
                (None, None) => Ok(Shape::Input { size, len, kept }),
                _ => Err("rows need both a `count` and a `stride`".to_owned()),
            },
            None if note.stride.is_some() => Err("only rows of numbers have a `stride`".to_owned()),
            None if kept => Err("the library may keep only arrays of numbers".to_owned()),
            None => {
                let of = self.stored(element, note, site.flowing(Flow::In))?;
                Ok(Shape::Elements { of, len, ends })
            }
        }
    }

    fn output(&self, element: &Type, note: &Annotation, site: &Site, kept: bool) -> Checked<Shape> {
        let size = self.number_size(element).ok_or_else(|| self.not_numbers(element))?;
        let stated = note.len.as_ref().ok_or("an array needs a `len`")?;
        let len = self.expression("len", stated, site.before())?;
        let written = self.optional_expression("written", note.written.as_ref(), site.scope)?;
        let capacity = match &stated.term {
            Term::Name(name) if written.is_some() => position(site.scope, name).ok(),
            _ => None,
        };
        Ok(Shape::Output { size, len, written, capacity, kept })
    }

    /// A pointer of the type `ty` that the library hands out, other than a handle.
    pub(super) fn returned(&mut self, ty: &Type, note: &Annotation, site: &Site) -> Checked<Shape> {
        let to = &self.interface.pointer(ty).ok_or("it is not a pointer")?.to;
        let owner = match (note.free.as_deref(), site.kept(note)?, note.is) {
            (Some("free"), ..) => Owner::Caller { free: None },
            (Some(free), ..) if self.recipe.handles.values().any(|it| it.free == free) => {
                return Err(format!(
                    "`{free}` frees handles too, and a shim cannot tell them from buffers"
                ));
            }
            (Some(free), ..) => {
                let export = self.export(free)?;
                self.free(free, &[])?;
                Owner::Caller { free: Some(export as u32) }
            }
            (None, true, _) => Owner::Handle { replaced: note.replaced },
            (None, false, Some(Role::String)) if note.len.is_none() => Owner::Forever,
            _ => {
                return Err(
                    "say which function frees it, or which handle it is `kept-by`".to_owned()
                );
            }
        };
        match (note.is, &note.len, self.number_size(to)) {
            _ if note.replaced && !matches!(owner, Owner::Handle { .. }) => {
                Err("`replaced` is accepted only beside `kept-by`, and without `free`".to_owned())
            }
            (Some(Role::Buffer), None, _) if !note.types.is_empty() => {
                Ok(Shape::Boxed(self.tagged(note, site, Flow::Out)?, owner))
            }
            (Some(Role::String), None, Some(1)) => {
                Ok(Shape::Text { optional: note.optional, owner })
            }
            (Some(Role::Buffer | Role::Array), Some(len), Some(size)) => {
                Ok(Shape::Buffer { size, len: self.expression("len", len, site.scope)?, owner })
            }
            (Some(Role::Buffer | Role::Array), Some(_), None) => Err(self.not_numbers(to)),
            _ => Err("a shim can return a terminated string, or an array of numbers with a `len`"
                .to_owned()),
        }
    }
}

/// A pointer through which the function stores a pointer of this shape.
pub fn out_pointer(shape: Shape) -> Shape {
    Shape::Cell { to: Stored { size: 8, shape: Box::new(shape) }, read: false, write: true }
}

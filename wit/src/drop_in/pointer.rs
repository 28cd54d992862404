//! The shapes of pointers: those that the caller passes, and those that the library hands out.

use proc_macro2::TokenStream;
use quote::quote;

use super::fields::{Flow, Use};
use super::{Mapped, Scope, Tables, number, option, position};
use crate::interface::Type;
use crate::recipe::{Annotation, Role, Term};

/// A parameter or a field, among its neighbours.
pub(super) struct Site<'s, 'a> {
    pub scope: &'s Scope<'a>,
    pub notes: &'s dyn Fn(&str) -> Option<&'s Annotation>,
    pub how: Use<'a>,
}

impl Site<'_, '_> {
    /// Whether the library keeps it.
    pub fn kept(&self, note: &Annotation) -> Mapped<bool> {
        match (note.kept_by.as_deref(), self.how.keeper) {
            (None, _) => Ok(false),
            (Some(named), Some(keeper)) if named == keeper || named == "handle" => Ok(true),
            _ => Err("`kept-by` must name the handle that the function makes, or else its first"
                .to_owned()),
        }
    }

    /// The neighbours that are known before the call.
    fn before(&self) -> usize {
        self.scope.iter().take_while(|(name, _)| *name != "return").count()
    }
}

impl<'a> Tables<'a> {
    /// A pointer of the caller's that is no handle and no cursor.
    pub(super) fn pointer(
        &mut self,
        ty: &'a Type,
        note: &Annotation,
        site: &Site<'_, 'a>,
    ) -> Mapped<TokenStream> {
        let interface = self.interface;
        let (pointer, before) = (interface.pointer(ty), &site.scope[..site.before()]);
        let to = || pointer.map(|it| &it.to).ok_or("it does not point to data");
        let kept = site.kept(note)?;
        let role = note.is.or_else(|| {
            let reference = pointer.filter(|it| it.reference && note.value.is_none());
            reference.map(|it| if it.mutable { Role::InOut } else { Role::In })
        });
        let flow = match role {
            None if note.value.as_ref().is_some_and(|it| it.text == "null") => {
                return Ok(quote!(Shape::Null));
            }
            None | Some(Role::Plain) => {
                return Err("the recipe does not say what this pointer is".to_owned());
            }
            Some(Role::Ignored) => return Ok(quote!(Shape::Ignored)),
            Some(Role::Context) => return Ok(quote!(Shape::Context { kept: #kept })),
            Some(Role::Callback) => return self.callback(ty, note, site),
            Some(Role::String) if interface.is_bytes(to()?) => {
                return Ok(quote!(Shape::String { kept: #kept }));
            }
            Some(Role::Input) => return self.input(to()?, note, site),
            Some(Role::Output) => return self.output(to()?, note, site),
            Some(Role::In) if !note.types.is_empty() => {
                let cases = note.types.iter().map(|(name, tag)| {
                    let named = interface.types.get_key_value(name).map(|(name, _)| name);
                    let ty = self.named(named.ok_or_else(|| format!("there is no type `{name}`"))?);
                    let (tag, how) = (
                        self.expression("types", tag, before)?,
                        Use { flow: Flow::In, ..site.how },
                    );
                    self.sized(ty, &Annotation::default(), how).map(|ty| quote!((#tag, #ty)))
                });
                let cases = cases.collect::<Mapped<Vec<_>>>()?;
                return Ok(quote!(Shape::Tagged(&[#(#cases),*])));
            }
            Some(Role::Buffer) => {
                let shape = self.returned(to()?, note, site)?;
                return Ok(out_pointer(&shape));
            }
            Some(Role::Out) if interface.pointer(to()?).is_some() && note.len.is_some() => {
                let array = Annotation { is: Some(Role::Array), ..note.clone() };
                return self.returned(to()?, &array, site).map(|shape| out_pointer(&shape));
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
        let to =
            self.sized(to()?, note, Use { flow, streams: role == Some(Role::Stream), ..site.how })?;
        let (read, write) = (flow != Flow::Out, flow != Flow::In);
        Ok(quote!(Shape::Cell { to: &#to, read: #read, write: #write }))
    }

    fn input(
        &mut self,
        element: &'a Type,
        note: &Annotation,
        site: &Site<'_, 'a>,
    ) -> Mapped<TokenStream> {
        let (kept, before) = (site.kept(note)?, &site.scope[..site.before()]);
        let how = Use { flow: Flow::In, ..site.how };
        let (len, ends) = match (&note.len, &note.until) {
            (Some(len), _) => (self.expression("len", len, before)?, false),
            (None, Some(last)) => {
                let fields = super::fields::scope(self.structure(element)?.1);
                (self.expression("until", last, &fields)?, true)
            }
            (None, None) => return Err("an array needs a `len`".to_owned()),
        };
        match self.same_bytes(element).map(number) {
            Some(size) => Ok(quote!(Shape::Input { size: #size, len: #len, kept: #kept })),
            None if kept => Err("the library may keep only arrays of numbers".to_owned()),
            None => {
                let of = self.sized(element, note, how)?;
                Ok(quote!(Shape::Elements { of: &#of, len: #len, ends: #ends }))
            }
        }
    }

    fn output(
        &mut self,
        element: &Type,
        note: &Annotation,
        site: &Site<'_, 'a>,
    ) -> Mapped<TokenStream> {
        let size = self.same_bytes(element).map(number);
        let size = size.ok_or("an output must be an array of numbers")?;
        let kept = site.kept(note)?;
        let stated = note.len.as_ref().ok_or("an array needs a `len`")?;
        let len = self.expression("len", stated, &site.scope[..site.before()])?;
        let written = note.written.as_ref().map(|it| self.expression("written", it, site.scope));
        let capacity = match &stated.term {
            Term::Name(name) if written.is_some() => position(site.scope, name).ok().map(number),
            _ => None,
        };
        let (written, capacity) = (option(written.transpose()?), option(capacity));
        Ok(
            quote!(Shape::Output { size: #size, len: #len, written: #written, capacity: #capacity, kept: #kept }),
        )
    }

    /// A pointer of the type `ty` that the library hands out, other than a handle.
    pub(super) fn returned(
        &mut self,
        ty: &Type,
        note: &Annotation,
        site: &Site<'_, 'a>,
    ) -> Mapped<TokenStream> {
        let to = &self.interface.pointer(ty).ok_or("it is not a pointer")?.to;
        let replaced = note.replaced;
        let owner = match (note.free.as_deref(), site.kept(note)?, note.is) {
            (Some("free"), ..) => quote!(Owner::Caller { free: None }),
            (Some(free), ..) if self.recipe.handles.values().any(|it| it.free == free) => {
                return Err(format!(
                    "`{free}` frees handles too, and a shim cannot tell them from buffers"
                ));
            }
            (Some(free), ..) => {
                let free = number(self.export(free)?);
                quote!(Owner::Caller { free: Some(#free) })
            }
            (None, true, _) => quote!(Owner::Handle { replaced: #replaced }),
            (None, false, Some(Role::String)) if note.len.is_none() => quote!(Owner::Forever),
            _ => {
                return Err(
                    "say which function frees it, or which handle it is `kept-by`".to_owned()
                );
            }
        };
        match (note.is, &note.len, self.same_bytes(to)) {
            (Some(Role::String), None, Some(1)) => {
                let optional = note.optional;
                Ok(quote!(Shape::Text { optional: #optional, owner: #owner }))
            }
            (Some(Role::Buffer | Role::Array), Some(len), Some(size)) => {
                let (size, len) = (number(size), self.expression("len", len, site.scope)?);
                Ok(quote!(Shape::Buffer { size: #size, len: #len, owner: #owner }))
            }
            _ => Err("a shim can return a terminated string, or an array of numbers with a `len`"
                .to_owned()),
        }
    }

    /// The type of this name, which the interface has.
    pub(super) fn named(&self, name: &str) -> &'a Type {
        let known = self.types.iter().find(|ty| matches!(ty, Type::Named(other) if other == name));
        known.unwrap_or(&Type::Void)
    }
}

/// A pointer through which the function stores a pointer.
pub(super) fn out_pointer(shape: &TokenStream) -> TokenStream {
    let to = quote!(Type { size: 8, shape: #shape });
    quote!(Shape::Cell { to: &#to, read: false, write: true })
}

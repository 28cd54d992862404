//! What each kind of argument adds to a method.

use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};

use super::body::{Body, Phase, span_of};
use super::handle;
use super::outline::{Outside, Parameter};
use crate::contract::Cursor;
use crate::contract::methods::{Arg, GuestExpr, KeptBy, Len};
use crate::interface::Type;

impl<'a> Body<'a> {
    /// Adds the parameter at `index`, and gives what the C function is passed for it.
    pub fn argument(&mut self, index: usize) -> TokenStream {
        let (name, ty) = (self.names[index].clone(), &self.method.signature.params[index].ty);
        let pointee = self.rust.interface.through_pointer(ty);
        let (spelled, value) = (self.rust.ty(ty), self.rust.ty(pointee));
        match &self.method.args[index] {
            Arg::Plain => {
                self.outline.take(&name, spelled, self.outside(ty));
                quote!(#name)
            }
            Arg::Fixed(expr) => {
                let value = self.printer.value(expr, ty);
                self.run(Phase::Prepare, quote!(let #name: #spelled = #value;));
                quote!(#name)
            }
            Arg::Length(array) => self.length(index, *array, &value),
            Arg::Input { element, len, kept_by } => self.input(index, element, len, *kept_by),
            Arg::Output { element, len, written, bound, limited } => {
                self.output(index, element, len, written.as_ref(), bound.as_ref(), *limited)
            }
            Arg::Rows { .. } => quote!(#name.cast()),
            Arg::String { optional, kept_by } => {
                let outside = if kept_by.is_some() { Outside::Nothing } else { Outside::Same };
                let ty = if *optional { quote!(Option<&str>) } else { quote!(impl AsRef<[u8]>) };
                self.outline.take(&name, ty, outside);
                let ptr = self.stage(&name, *optional, quote!(self.copy_in_str(#name)));
                self.keep(*kept_by, quote!(#name));
                quote!(#ptr.cast())
            }
            Arg::In { optional } => {
                let ty = if *optional { quote!(Option<&#value>) } else { quote!(&#value) };
                self.outline.take(&name, ty, self.outside(pointee));
                let ptr = self.stage(&name, *optional, quote!(glue::cell(self, #name)));
                quote!(#ptr)
            }
            Arg::InOut => {
                let cell = self.namer.rust(&format!("{name}_cell"));
                self.outline.take(&name, quote!(&mut #value), self.outside(pointee));
                self.run(Phase::Stage, quote!(let #cell = glue::cell(self, &*#name)?;));
                self.run(Phase::Collect, quote!(*#name = self.get(#cell.ptr())?;));
                quote!(#cell.ptr())
            }
            arg @ (Arg::Out | Arg::Scratch) => {
                self.run(
                    Phase::Stage,
                    quote!(let #name = glue::cell(self, &<#value as rt::Value>::zero())?;),
                );
                let allow = matches!(arg, Arg::Scratch).then(|| quote!(#[allow(unused_variables)]));
                self.run(Phase::Adopt, quote!(#allow let #name = self.get(#name.ptr())?;));
                if matches!(arg, Arg::Out) {
                    self.outline.give(&name, value, self.outside(pointee));
                }
                quote!(#name.ptr())
            }
            Arg::Handle { handle, optional, kept_by } => {
                let kind = self.handle_type(*handle);
                let (taken, ptr, shared) = match optional {
                    true => (
                        quote!(Option<&#kind>),
                        quote!(#name.map_or(rt::Ptr::NULL, #kind::ptr)),
                        quote!(#name.map(|handle| handle.0.clone())),
                    ),
                    false => (quote!(&#kind), quote!(#name.ptr()), quote!(#name.0.clone())),
                };
                match self.handles.iter().rfind(|(made, _)| made == handle && self.in_sequence) {
                    Some((_, made)) => self.run(Phase::Stage, quote!(let #name = &#made;)),
                    None => self.outline.take(&name, taken, Outside::Nothing),
                }
                self.keep(*kept_by, shared);
                handle::wrap(self.rust, ty, ptr)
            }
            Arg::NewHandle(handle) => {
                let ptr = handle::unwrap(self.rust, pointee, quote!(self.get(#name.ptr())?));
                self.run(Phase::Stage, quote!(let #name = self.alloc::<#value>(1)?;));
                self.adopt_handle(Phase::Adopt, &name, *handle, ptr, false);
                quote!(#name.ptr())
            }
            Arg::Init(handle) => {
                let memory = self.namer.rust(&format!("{name}_memory"));
                self.run(Phase::Stage, quote!(let #name = self.alloc::<#value>(1)?;));
                self.run(Phase::Collect, quote!(let #memory = #name;));
                self.adopt_handle(Phase::Collect, &name, *handle, quote!(#memory.ptr()), false);
                self.run(Phase::Keep, quote!(#name.0.keep(self, #memory);));
                quote!(#name.ptr())
            }
            Arg::Stream { handle, def, input, output } => {
                match handle {
                    Some(handle) => {
                        let kind = self.handle_type(*handle);
                        self.outline.take(&name, quote!(&#kind), Outside::Nothing);
                    }
                    None => self.run(Phase::Stage, quote!(let #name = self.alloc::<#value>(1)?;)),
                }
                for (side, cursor) in [input, output].into_iter().enumerate() {
                    cursor.iter().for_each(|cursor| self.cursor(&name, def, cursor, side));
                }
                quote!(#name.ptr())
            }
            Arg::Buffer(owned) => {
                self.run(Phase::Stage, quote!(let #name = self.alloc::<#value>(1)?;));
                self.run(Phase::Adopt, quote!(let #name = self.get(#name.ptr())?;));
                self.adopt_buffer(&name, &name, owned);
                quote!(#name.ptr())
            }
            Arg::Callback { kept_by, received } => {
                self.callback(&name, ty, *kept_by, received.as_deref())
            }
        }
    }

    pub fn outside(&self, ty: &Type) -> Outside {
        Outside::of(self.rust.interface, ty)
    }

    pub fn handle_type(&self, handle: usize) -> Ident {
        format_ident!("{}", self.contract.handles[handle].name)
    }

    /// Rebinds `name` to the buffer that `copy` makes of it, and gives a variable with its pointer.
    pub fn stage(&mut self, name: &Ident, optional: bool, copy: TokenStream) -> Ident {
        let ptr = self.namer.rust(&format!("{name}_ptr"));
        let statements = match optional {
            true => quote! {
                let #name = #name.map(|#name| #copy).transpose()?;
                let #ptr = #name.as_ref().map_or(rt::Ptr::NULL, Buffer::ptr);
            },
            false => quote!(let #name = #copy?; let #ptr = #name.ptr();),
        };
        self.run(Phase::Stage, statements);
        ptr
    }

    /// A handle that exists already keeps `value` even if the call fails.
    pub fn keep(&mut self, kept_by: Option<KeptBy>, value: TokenStream) {
        let (phase, kept_by) = match kept_by {
            None => return,
            Some(KeptBy::Return) => (Phase::Keep, &self.returned),
            Some(KeptBy::Param(at)) if matches!(self.method.args[at], Arg::Handle { .. }) => {
                (Phase::Adopt, &self.names[at])
            }
            Some(KeptBy::Param(at)) => (Phase::Keep, &self.names[at]),
        };
        self.run(phase, quote!(#kept_by.0.keep(self, #value);));
    }

    fn length(&mut self, index: usize, array: usize, integer: &TokenStream) -> TokenStream {
        let (name, span) = (self.names[index].clone(), span_of(&self.names[array]));
        let is_input = matches!(self.method.args[array], Arg::Input { .. });
        let phase = if is_input { Phase::Measure } else { Phase::Offer };
        self.run(phase, quote!(let #name: #integer = glue::narrow(#span.len().widen())?;));
        if self.counts_through(index) {
            self.run(phase, quote!(let #name = glue::cell(self, &#name)?;));
            return quote!(#name.ptr());
        }
        quote!(#name)
    }

    fn counts_through(&self, length: usize) -> bool {
        self.rust.interface.pointer(&self.method.signature.params[length].ty).is_some()
    }

    /// The count that the function writes through a length, if it does.
    fn counted(&self, len: &Len) -> Option<TokenStream> {
        let Len::Param(length) = len else { return None };
        let name = &self.names[*length];
        self.counts_through(*length).then(|| quote!(self.get(#name.ptr())?.widen()))
    }

    /// Checks a count against the capacity of `span`, and gives the variable that holds it.
    fn count(&mut self, name: &str, claimed: &TokenStream, capacity: &TokenStream) -> TokenStream {
        let count = self.namer.rust(name);
        self.run(
            Phase::Collect,
            quote!(let #count = #claimed; let #count = glue::count(self, #count, #capacity)?;),
        );
        quote!(#count)
    }

    fn require(&mut self, name: &Ident, len: &Len) {
        if let Len::Needs(needed) = len {
            let (label, span, needed) =
                (name.to_string(), span_of(name), self.printer.integer(needed));
            self.run(Phase::Prepare, quote!(glue::at_least(#label, #span.len(), #needed)?;));
        }
    }

    fn input(
        &mut self,
        index: usize,
        element: &Type,
        len: &Len,
        kept_by: Option<KeptBy>,
    ) -> TokenStream {
        let (name, spelled) = (self.names[index].clone(), self.rust.ty(element));
        let span = span_of(&name);
        // The handles of a sequence end with it, so they can keep what is only borrowed.
        if kept_by.is_some() && !self.in_sequence {
            self.outline.take(&name, quote!(Buffer<#spelled>), Outside::Nothing);
            self.run(Phase::Stage, quote!(let #span = #name.ptr().span(#name.len());));
        } else {
            self.outline.take(&name, quote!(impl Input<#spelled>), self.array_outside(element));
            self.run(Phase::Stage, quote!(let #name = #name.stage(self)?; let #span = #name.span;));
        }
        self.keep(kept_by, quote!(#name));
        self.require(&name, len);
        if let Some(claimed) = self.counted(len) {
            self.progress[0] = self.count("read", &claimed, &quote!(#span.len()));
        }
        quote!(#span.ptr().cast())
    }

    fn output(
        &mut self,
        index: usize,
        element: &Type,
        len: &Len,
        written: Option<&GuestExpr>,
        bound: Option<&GuestExpr>,
        limited: bool,
    ) -> TokenStream {
        let (name, spelled) = (self.names[index].clone(), self.rust.ty(element));
        let span = span_of(&name);
        if self.allocates {
            let room = match (bound, len) {
                (Some(size), _) | (None, Len::Needs(size)) if limited => {
                    let (size, max) = (self.printer.integer(size), self.max());
                    quote!({ let len = #size; glue::Room::<#spelled>::within(self, len, #max)? })
                }
                (Some(size), _) | (None, Len::Needs(size)) => {
                    let size = self.printer.integer(size);
                    quote!({ let len = #size; glue::Room::<#spelled>::exactly(self, len)? })
                }
                (None, Len::Param(length)) => {
                    let (max, countable) = (self.max(), self.countable(*length));
                    quote!(glue::Room::<#spelled>::up_to(self, #max, #countable)?)
                }
            };
            self.run(Phase::Prepare, quote!(let #name = #room; let #span = #name.span();));
            self.room = Some(name.clone());
        } else {
            self.given_output(&name, &span, &spelled);
            self.require(&name, len);
        }
        let claimed =
            written.map(|written| self.printer.integer(written)).or_else(|| self.counted(len));
        let count = claimed.map(|claimed| self.count("written", &claimed, &quote!(#span.len())));
        self.progress[1] = count.clone().unwrap_or(quote!(#span.len()));
        if self.allocates {
            let count = &self.progress[1].clone();
            self.run(
                Phase::Collect,
                quote!(let #name = { let len = #count; #name.finish(self, len)? };),
            );
            self.outline.give(&name, quote!(Buffer<#spelled>), self.array_outside(element));
        } else if let Some(count) = count {
            self.outline.note(&format!("It tells how much of `{name}` it has written."));
            self.outline.give(count, quote!(usize), Outside::Same);
        }
        quote!(#span.ptr().cast())
    }

    fn given_output(&mut self, name: &Ident, span: &Ident, element: &TokenStream) {
        let ty = quote!(impl Into<Span<'o, #element>>);
        self.late_params.push(Parameter { name: name.clone(), ty, outside: Outside::Nothing });
        self.run(Phase::Stage, quote!(let #span = #name.into().stage(self)?.span;));
    }

    pub fn array_outside(&self, element: &Type) -> Outside {
        match self.outside(element) {
            Outside::Same => Outside::Array(self.rust.ty(element)),
            other => other,
        }
    }

    /// The largest length that the parameter at `length` can hold.
    fn countable(&self, length: usize) -> proc_macro2::Literal {
        let (interface, ty) = (self.rust.interface, &self.method.signature.params[length].ty);
        let bits = match interface.resolve(interface.through_pointer(ty)) {
            Type::Scalar(scalar) => (scalar.size() * 8 - u32::from(scalar.is_signed())).min(32),
            _ => 31,
        };
        proc_macro2::Literal::u32_unsuffixed(u32::MAX >> (32 - bits))
    }

    /// `side` is 0 for a stream's input and 1 for its output.
    fn cursor(&mut self, stream: &Ident, def: &str, cursor: &Cursor, side: usize) {
        let name = self.namer.rust(["src", "dst"][side]);
        let span = span_of(&name);
        if side == 0 {
            self.outline.take(&name, quote!(impl Input), Outside::Nothing);
            self.run(Phase::Stage, quote!(let #name = #name.stage(self)?; let #span = #name.span;));
        } else {
            self.given_output(&name, &span, &quote!(u8));
        }
        let [ptr, len, position] =
            [Some(cursor.ptr), Some(cursor.len), cursor.position].map(|field| {
                let field = self.rust.field(def, field?);
                Some(quote!(#stream.ptr().field(#field)))
            });
        self.run(
            Phase::Prepare,
            quote! {
                self.set(#ptr, #span.ptr().cast())?;
                self.set(#len, glue::narrow(#span.len().widen())?)?;
            },
        );
        let claimed = match position {
            Some(position) => {
                self.run(Phase::Prepare, quote!(self.set(#position, rt::Value::zero())?;));
                quote!(self.get(#position)?.widen())
            }
            None => quote!(#span.len().widen() - self.get(#len)?.widen()),
        };
        self.progress[side] = self.count(["read", "written"][side], &claimed, &quote!(#span.len()));
    }
}

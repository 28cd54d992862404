//! What a method makes of the C function's status and results.

use proc_macro2::{Ident, TokenStream};
use quote::quote;

use super::body::{Body, Phase};
use super::handle;
use super::outline::Outside;
use crate::contract::methods::{GuestExpr, Owned, Returns, Variable};
use crate::emit::rust_names::{number, option};

impl Body<'_> {
    pub fn returned_value(&mut self) {
        let (returned, ty) = (self.returned.clone(), &self.method.signature.result);
        match &self.method.returns {
            Returns::Nothing => {}
            Returns::Plain => self.outline.give(returned, self.rust.result(ty), self.outside(ty)),
            Returns::String { optional, free } => {
                let (text, function) = (self.namer.rust("text"), &self.method.function.name);
                let free = option(free.map(|free| handle::free(self.rust, free)));
                let required =
                    (!optional).then(|| quote!(.ok_or_else(|| glue::refused(#function, None))?));
                self.run(
                    Phase::Collect,
                    quote!(let #text = glue::string(self, #returned.cast(), #free)? #required;),
                );
                let ty = if *optional { quote!(Option<String>) } else { quote!(String) };
                self.outline.give(text, ty, Outside::Same);
            }
            Returns::Handle { handle, optional } => {
                let ptr = handle::unwrap(self.rust, ty, quote!(#returned));
                self.adopt_handle(Phase::Keep, &returned, *handle, ptr, *optional);
            }
            Returns::Copied(copied) => {
                self.give(&GuestExpr::variable(Variable::Return, ty.clone()), copied);
            }
            Returns::Buffer(owned) => {
                let buffer = self.namer.rust("buffer");
                self.adopt_buffer(&buffer, &returned, owned);
            }
        }
    }

    /// Binds `name` to a new handle for `ptr`, and returns it from the method.
    pub fn adopt_handle(
        &mut self,
        phase: Phase,
        name: &Ident,
        handle: usize,
        ptr: TokenStream,
        optional: bool,
    ) {
        let (kind, free) =
            (self.handle_type(handle), handle::free(self.rust, self.contract.handles[handle].free));
        self.run(phase, quote!(let #name = #kind(glue::Handle::new(self, #ptr.cast(), #free));));
        let (value, ty) = if optional {
            (quote!((!#name.ptr().is_null()).then_some(#name)), quote!(Option<#kind>))
        } else {
            self.refuse_null(Phase::Keep, &quote!(#name.ptr()));
            (quote!(#name), quote!(#kind))
        };
        self.made = Some(name.clone());
        self.handles.push((handle, name.clone()));
        if !self.in_sequence {
            self.outline.give(value, ty, Outside::Nothing);
        }
    }

    /// Binds `name` to the library's array at `ptr`, and returns it from the method.
    pub fn adopt_buffer(&mut self, name: &Ident, ptr: &Ident, owned: &Owned<'_>) {
        let (element, free) = (self.rust.ty(&owned.element), handle::free(self.rust, owned.free));
        let len = self.printer.integer(&owned.len);
        let max = match &owned.bound {
            Some(bound) => self.printer.integer(bound),
            None => {
                let max = self.max();
                quote!(#max.widen())
            }
        };
        self.refuse_null(Phase::Collect, &quote!(#ptr));
        self.run(
            Phase::Collect,
            quote! {
                let #name = {
                    let __sizes = (#len, #max);
                    glue::adopt::<#element>(self, #ptr.cast(), __sizes.0, __sizes.1, #free)?
                };
            },
        );
        self.outline.give(name, quote!(Buffer<#element>), self.array_outside(&owned.element));
    }

    fn refuse_null(&mut self, phase: Phase, ptr: &TokenStream) {
        let function = &self.method.function.name;
        self.run(phase, quote!(if #ptr.is_null() { return Err(glue::refused(#function, None)); }));
    }

    pub fn check_status(&mut self) {
        let Some(status) = &self.method.status else { return };
        let (printer, function, result) =
            (&self.printer, &self.method.function.name, &self.method.signature.result);
        let failed = printer.condition(&status.failed);
        let text = status.message.as_ref().map_or(quote!(None), |it| printer.message(it));
        let is_code = self.rust.interface.is_integer(result);
        let returned = is_code.then(|| GuestExpr::variable(Variable::Return, result.clone()));
        let error = match status.code.as_ref().or(returned.as_ref()) {
            None => quote!(glue::refused(#function, #text)),
            Some(code) => {
                let code = printer.integer(code);
                let names = status.names.iter().map(|(value, name)| {
                    let value = number(*value);
                    quote!((#value, #name))
                });
                let no_room =
                    status.no_room.as_ref().map_or(quote!(false), |it| printer.condition(it));
                quote!(glue::refusal(#function, #code, #text, &[#(#names),*], #no_room))
            }
        };
        let explained =
            self.room.as_ref().map_or(quote!(__error), |room| quote!(#room.explain(self, __error)));
        self.run(
            Phase::Check,
            quote!(if #failed { let __error = #error; return Err(#explained); }),
        );
    }
}

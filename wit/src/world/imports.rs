//! The traits that a host implements, and the functions through which the guest calls them.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use wit_bindgen_core::wit_parser::TypeId;

use super::World;
use super::plan::{Bound, Role};
use super::rust_types::{docs, parameters};

/// The trait for a resource of the host's.
pub fn resource(world: &World, id: TypeId) -> TokenStream {
    let name = &world.paths[&id].1;
    let methods = world.functions.iter().filter(|bound| bound.is_method());
    let methods = methods.filter(|bound| bound.function.kind.resource() == Some(id));
    let methods = methods.map(|bound| declare(world, bound, quote!(&self)));
    quote!(pub trait #name: std::any::Any + std::fmt::Debug + Send + Sync { #(#methods)* })
}

pub fn needs_host(world: &World) -> bool {
    world.functions.iter().any(Bound::is_on_host)
}

/// The `Host` trait, if the world has functions for it.
pub fn host(world: &World) -> Option<TokenStream> {
    let methods = world.functions.iter().filter(|bound| bound.is_on_host());
    let methods = methods.map(|bound| declare(world, bound, quote!(&mut self)));
    needs_host(world).then(|| {
        quote! {
            /// What the guest imports. `Builder::host` takes an implementation that is `Clone`.
            ///
            /// An error or a panic ends the guest's call, and the sandbox then needs a reset.
            pub trait Host: std::any::Any + Send { #(#methods)* }

            impl<H: Host> abi::Accepts<H> for crate::Context {
                fn erase(host: H) -> Box<dyn std::any::Any + Send> {
                    Box::new(Box::new(host) as Box<dyn Host>)
                }
            }

            impl crate::Context {
                /// This instance's host, if it is an `H`.
                pub fn host<H: Host>(&mut self) -> Option<&mut H> {
                    let host: &mut dyn std::any::Any = abi::Hosts::of(self).get::<dyn Host>().ok()?;
                    host.downcast_mut()
                }
            }
        }
    })
}

/// The list that the runtime links the module against.
pub fn table(world: &World) -> TokenStream {
    let entries = world.imports.iter().map(|import| {
        let run = match import.role {
            Role::Function(index) => serve(world, &world.functions[index]),
            Role::Manage(run, resource) => {
                let (run, path) = (format_ident!("{run}"), world.path(resource));
                let dynamic = (!world.is_guests(resource)).then(|| quote!(dyn));
                quote!(abi::#run::<#dynamic #path>)
            }
        };
        let name = import.joined_name();
        quote!(abi::Import { name: #name, run: #run })
    });
    quote!(pub const IMPORTS: &[abi::Import] = &[#(#entries),*];)
}

fn declare(world: &World, bound: &Bound, receiver: TokenStream) -> TokenStream {
    let (docs, name) = (docs(&bound.title, &bound.function.docs), &bound.name);
    let params = parameters(bound).into_iter().map(|(name, ty)| {
        let ty = world.owned(&ty, &quote!('_));
        quote!(#name: #ty)
    });
    let result = world.result(&bound.function);
    quote!(#docs fn #name(#receiver, #(#params),*) -> crate::Result<#result>;)
}

fn serve(world: &World, bound: &Bound) -> TokenStream {
    let (function, name) = (&bound.function, &bound.name);
    let layout = world.layout(function.params.iter().map(|param| &param.ty));
    let reads = function.params.iter().map(|param| {
        let ty = world.owned(&param.ty, &quote!('_));
        quote!(from.get::<#ty>()?)
    });
    let from = if function.params.is_empty() { quote!(_) } else { quote!(from) };
    let args: Vec<_> =
        (0..function.params.len()).map(|index| format_ident!("arg{index}")).collect();
    let body = match function.kind.resource().filter(|_| bound.is_method()) {
        Some(resource) => {
            let path = world.path(resource);
            quote!(|_, (#(#args,)*)| #path::#name(&*#(#args),*))
        }
        None => quote!(|host, (#(#args,)*)| Host::#name(host.get::<dyn Host>()?, #(#args),*)),
    };
    quote!(|cx, args| abi::serve(cx, args, #layout, |#from| Ok((#(#reads,)*)), #body))
}

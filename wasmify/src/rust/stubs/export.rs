//! The guest's exports for one function.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::visit_mut::VisitMut;

use super::argument;
use super::host::std_free;
use super::library::export_name;
use crate::rust::crossing::generics::{Adapter, Eraser, Filler, erased};
use crate::rust::crossing::{Crossing, Function, Outcome, Pass, Variant};

/// Items that need `__rt` and `__Wire` in scope. `first` is the export of the first variant.
pub fn generate(
    function: &Function,
    crossing: &Crossing,
    sandbox: usize,
    first: u32,
    may_be_flat: bool,
) -> TokenStream {
    let exports = crossing.variants.iter().zip(first..).map(|(variant, index)| {
        let (name, symbol, callee) = (format_ident!("__export{index}"), export_name(index), callee(function, variant));
        let (arguments, sandbox): (Vec<_>, _) = ((0..variant.params.len()).map(argument).collect(), sandbox as u32);
        let rest = if may_be_flat && variant.is_flat() {
            quote!((#(#arguments: u64),*) -> u64 {
                __rt::serve_flat(|| __rt::Ok(unsafe { #callee(#(__rt::Bits::from_bits(#arguments)?),*) }))
            })
        } else {
            let steps = steps(variant, &callee);
            quote!((__address: usize, __len: usize, __host: usize, __relayed: u32) -> u64 {
                __rt::serve(#sandbox, (__address, __len, __host, __relayed), |__from| { #steps })
            })
        };
        quote!(#[unsafe(export_name = #symbol)] extern "C" fn #name #rest)
    });
    exports.collect()
}

fn callee(function: &Function, variant: &Variant) -> TokenStream {
    let mut filler = Filler { function, instance: &variant.instance };
    let name = &function.signature.ident;
    let types = function.signature.generics.type_params().map(|parameter| {
        let filled = variant.instance.iter().find(|it| it.0 == parameter.ident);
        filled.map_or(quote!(_), |(_, ty)| quote!(#ty))
    });
    let Some(owner) = &function.owner else { return quote!(#name::<#(#types),*>) };
    let ty = erased(&filler.fill(&owner.self_ty));
    let of = owner.trait_.as_ref().map(|(_, path, _)| {
        let mut path = path.clone();
        filler.visit_path_mut(&mut path);
        Eraser.visit_path_mut(&mut path);
        quote!(as #path)
    });
    quote!(<#ty #of>::#name::<#(#types),*>)
}

fn steps(variant: &Variant, callee: &TokenStream) -> TokenStream {
    let (mut reads, mut passed, mut returned) = (Vec::new(), Vec::new(), Vec::new());
    let mut special = None;
    for (index, param) in variant.params.iter().enumerate() {
        let (name, ty, position) = (argument(index), std_free(&erased(&param.ty)), index as u32);
        let get = if param.survey.has_static { quote!(get_static) } else { quote!(get) };
        let read = |ty| quote!(let mut #name: #ty = __from.#get::<__Wire, _>()?;);
        let borrow = param.behind.map(|mutable| if mutable { quote!(&mut) } else { quote!(&) });
        let (read, pass) = match (param.pass, &param.adapter) {
            (Pass::Value, Some(Adapter::Items(..))) => (read(ty), quote!(#name.into_iter())),
            (Pass::Value, _) => (read(ty), quote!(#name)),
            (Pass::Mut, _) => (read(ty), quote!(&mut #name)),
            (Pass::MutSlice, _) => (read(quote!(__rt::Vec<_>)), quote!(&mut #name[..])),
            (Pass::MutHandle, _) => {
                (quote!(let #name: &mut #ty = __from.object_mut()?;), quote!(#name))
            }
            (Pass::Formatter, _) => (read(quote!(__rt::Flags)), quote!(__formatter)),
            (Pass::Hasher, _) => (
                quote!(let mut #name = <__rt::Hashed as __rt::std::default::Default>::default();),
                quote!(&mut #name),
            ),
            (Pass::Closure, Some(Adapter::Closure { inputs, output, .. })) => {
                let given: Vec<_> =
                    (0..inputs.len()).map(|index| format_ident!("__given{index}")).collect();
                let inputs = inputs.iter().map(erased);
                let closure = quote!(move |#(#given: #inputs),*| #name.call::<__Wire, _, #output>((#(#given,)*)));
                (quote!(let #name = __rt::Closure::at(#position);), quote!(#borrow (#closure)))
            }
            (Pass::Closure, _) => continue,
        };
        reads.push(read);
        passed.push(pass);
        match param.pass {
            Pass::Mut | Pass::MutSlice => returned.push(name),
            Pass::Formatter | Pass::Hasher => special = Some(name),
            _ => {}
        }
    }
    let call = quote!(unsafe { #callee(#(#passed),*) });
    let result = match variant.outcome {
        Outcome::Value => call,
        Outcome::Object => {
            let ty = erased(&variant.result);
            quote!({ let __held: #ty = __rt::hold(#call); __held })
        }
        Outcome::Items => {
            quote!(<__rt::Vec<_> as __rt::std::iter::FromIterator<_>>::from_iter(#call))
        }
        Outcome::Receiver if variant.params[0].pass == Pass::MutHandle => {
            quote!(__rt::std::ptr::from_mut(#call) as usize)
        }
        Outcome::Receiver => quote!({ #call; }),
        Outcome::Formatted => quote!(__rt::formatted(#special, |__formatter| #call)),
        Outcome::Hashed => quote!({ #call; #special.0 }),
    };
    quote! {
        #(#reads)*
        let __result = #result;
        let mut __to = __from.reply();
        __to.give::<__Wire, _>(__result)?;
        #(__to.give::<__Wire, _>(#returned)?;)*
        __rt::Ok(__to)
    }
}

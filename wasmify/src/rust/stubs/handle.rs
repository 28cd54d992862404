//! A type that lives in the guest: its stand-in on the host, and how both sides send it.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::{ItemImpl, parse_quote};

use super::host::kept_answers;
use super::wire::sized;
use super::{Side, anonymous, runtime};
use crate::rust::crossing::objects::{self, Role};
use crate::rust::model::{Def, parts};

/// The attributes that still mean something on the stand-in.
const KEPT: [&str; 3] = ["doc", "deprecated", "must_use"];

/// The lifetime that a handle's results can borrow for. Of several it is the last, which by custom is
/// that of the input, as in `Matches<'regex, 'text>`.
fn lifetime(generics: &syn::Generics) -> Option<&syn::Lifetime> {
    generics.lifetimes().last().map(|it| &it.lifetime)
}

/// The type parameter whose object it keeps.
fn kept(def: Def) -> Option<&'static syn::Ident> {
    objects::kept_by(def).and(def.generics()?.type_params().next()).map(|it| &it.ident)
}

/// The host's impls for a type that keeps an object.
fn keeping(def: Def) -> Option<TokenStream> {
    let (name, generics, kept) = (parts(def.item).2, def.generics()?, kept(def)?);
    let (plain, arguments, bounds) = generics.split_for_impl();
    // The methods of other traits would need the impls of their types.
    let used = objects::used_by_destructor(def).filter(|it| matches!(it.role, Role::Plain));
    let destructor = used.map(|object| {
        let answers = kept_answers(&object, def.scope());
        quote!(impl #plain __rt::std::ops::Drop for #name #arguments #bounds {
            fn drop(&mut self) {
                let __kept = &self.__kept;
                self.__handle.finish(&__rt::object(|__method, __back| #answers));
            }
        })
    });
    Some(quote! {
        impl #plain __rt::Keeps<#kept> for #name #arguments #bounds {
            fn kept(&self) -> &__rt::Kept<#kept> { &self.__kept }
            fn keeping(mut self, object: &__rt::Kept<#kept>) -> Self { self.__kept = __rt::std::clone::Clone::clone(object); self }
        }
        #destructor
    })
}

pub fn definition(def: Def) -> TokenStream {
    let (runtime, (attrs, visibility, name)) = (runtime(), parts(def.item));
    let generics = def.generics().cloned().unwrap_or_default();
    let attrs = attrs.iter().filter(|attr| KEPT.iter().any(|kept| attr.path().is_ident(kept)));
    let (lifetimes, types) =
        (generics.lifetimes().map(|it| &it.lifetime), generics.type_params().map(|it| &it.ident));
    let (own, bounds) =
        (lifetime(&generics).map_or(quote!('static), |it| quote!(#it)), &generics.where_clause);
    let kept = kept(def).map(|it| quote!(__kept: #runtime::Kept<#it>,));
    quote! {
        #(#attrs)*
        #visibility struct #name #generics #bounds {
            __handle: #runtime::Handle<#own>,
            #kept
            __marker: #runtime::PhantomData<(#(&#lifetimes (),)* #(fn() -> *const #types,)*)>,
        }
    }
}

/// Its impls of `Lower` and `Lift`, which belong in its own module.
pub fn wire(def: Def, side: Side) -> TokenStream {
    let (name, generics) = (parts(def.item).2, def.generics().cloned().unwrap_or_default());
    let generics = if side == Side::Guest { sized(generics) } else { generics };
    let (own, (plain, arguments, bounds)) = (lifetime(&generics), generics.split_for_impl());
    let (mut lowering, mut lifting) = (generics.clone(), generics.clone());
    lowering.params.push(parse_quote!(__S));
    lifting.params.push(parse_quote!(__S));
    lifting.params.insert(0, parse_quote!('__w: #own));
    let (lowers, lifts) = (lowering.split_for_impl().0, lifting.split_for_impl().0);
    let lower =
        quote!(fn lower<'__w>(&'__w self, __to: &mut __rt::Writer<'_, '__w>) -> __rt::Result<()>);
    let lift = quote!(fn lift(__from: &mut __rt::Reader<'_, '__w>) -> __rt::Result<Self>);
    let borrows = !generics.params.is_empty();
    let (lower, lift, more) = match side {
        Side::Host => {
            let read = if own.is_some() { quote!(lift) } else { quote!(lift_detached) };
            let own = own.map_or(quote!('static), |it| quote!(#it));
            let (empty, keeping) =
                (kept(def).map(|_| quote!(__kept: __rt::Kept::NONE,)), keeping(def));
            (
                quote!(#lower { self.__handle.lower(__to) }),
                quote!(#lift { __rt::Ok(Self { __handle: __rt::Handle::#read(__from)?, #empty __marker: __rt::PhantomData }) }),
                quote!(#keeping impl #plain __rt::Opaque<#own> for #name #arguments #bounds {
                    fn handle(&self) -> &__rt::Handle<#own> { &self.__handle }
                    fn handle_mut(&mut self) -> &mut __rt::Handle<#own> { &mut self.__handle }
                }),
            )
        }
        Side::Guest => (
            quote! {
                #lower { __to.lend_object(self) }
                fn give(self, __to: &mut __rt::Writer<'_, '_>) -> __rt::Result<()> { __to.give_object(self, #borrows) }
            },
            quote! {
                #lift { __from.object() }
                fn lift_ref(__from: &mut __rt::Reader<'_, '__w>) -> __rt::Result<&'__w Self> where Self: '__w { __from.object_ref() }
            },
            quote!(),
        ),
    };
    anonymous(quote! {
        impl #lowers __rt::Lower<__S> for #name #arguments #bounds { #lower }
        impl #lifts __rt::Lift<'__w, __S> for #name #arguments #bounds { #lift }
        #more
    })
}

/// The impls that its derives stand for, with empty bodies, and the derives that have none.
pub fn derived(def: Def) -> (Vec<ItemImpl>, Vec<String>) {
    let (name, generics) = (parts(def.item).2, def.generics().cloned().unwrap_or_default());
    let (parameters, arguments, bounds) = generics.split_for_impl();
    let (mut blocks, mut lost) = (Vec::new(), Vec::new());
    let runtime = runtime();
    let std = quote!(#runtime::std);
    for derive in def.0.cfg.derives(def.attrs()) {
        let (module, signature) = match &*derive {
            "Clone" => ("clone", quote!(clone(&self) -> Self)),
            "Default" => ("default", quote!(default() -> Self)),
            "Debug" => {
                ("fmt", quote!(fmt(&self, f: &mut #std::fmt::Formatter<'_>) -> #std::fmt::Result))
            }
            "PartialEq" => ("cmp", quote!(eq(&self, other: &Self) -> bool)),
            "Eq" => ("cmp", quote!()),
            "PartialOrd" => (
                "cmp",
                quote!(partial_cmp(&self, other: &Self) -> #std::option::Option<#std::cmp::Ordering>),
            ),
            "Ord" => ("cmp", quote!(cmp(&self, other: &Self) -> #std::cmp::Ordering)),
            "Hash" => ("hash", quote!(hash<__H: #std::hash::Hasher>(&self, state: &mut __H))),
            _ => {
                lost.push(derive);
                continue;
            }
        };
        let (module, of) = (format_ident!("{module}"), format_ident!("{derive}"));
        let function = (!signature.is_empty()).then(|| quote!(fn #signature {}));
        let ty = quote!(#name #arguments #bounds);
        blocks.push(parse_quote!(impl #parameters #std::#module::#of for #ty { #function }));
    }
    (blocks, lost)
}

/// A block from [`derived`], with this as the body of its function.
pub fn with_body(block: &ItemImpl, body: &TokenStream) -> TokenStream {
    let (generics, ty, of) =
        (&block.generics, &block.self_ty, block.trait_.as_ref().map(|it| &it.1));
    let (bounds, signature) =
        (&generics.where_clause, signature(block).map(|it| quote!(#it #body)));
    quote!(#[automatically_derived] impl #generics #of for #ty #bounds { #signature })
}

pub fn signature(block: &ItemImpl) -> Option<&syn::Signature> {
    block
        .items
        .iter()
        .find_map(|it| if let syn::ImplItem::Fn(it) = it { Some(&it.sig) } else { None })
}

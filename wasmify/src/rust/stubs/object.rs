//! Both sides of the guest's calls of an object of the host's.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::{FnArg, Ident, Type};

use super::runtime;
use crate::rust::crossing::generics::erased;
use crate::rust::crossing::objects::{Known, Method, Object, Role, stand_in};
use crate::rust::crossing::paths;
use crate::rust::model::{Def, Scope};

/// The names of a method's arguments.
fn given(method: &Method) -> Vec<Ident> {
    (0..method.inputs.len()).map(|index| format_ident!("__given{index}")).collect()
}

/// What a `&mut` argument points to.
fn changed(input: &Type) -> Option<&Type> {
    match input {
        Type::Reference(it) if it.mutability.is_some() => Some(&it.elem),
        _ => None,
    }
}

/// The type in which the receiver has a copy of what a `&mut` points to.
fn owned(ty: &Type) -> TokenStream {
    match erased(ty) {
        Type::Slice(syn::TypeSlice { elem, .. }) => quote!(__rt::Vec<#elem>),
        ty => quote!(#ty),
    }
}

/// An expression that answers the call `__back` of the method `__method`. The object is at `place`,
/// which for a closure that is called once has an `Option`. `is_mutable` is whether it can be changed.
pub fn answers(
    object: &Object,
    place: &TokenStream,
    is_mutable: bool,
    scope: Scope,
) -> TokenStream {
    match object.role {
        Role::Deserialize => return quote!(__builder.serve_type(__method, __back)),
        Role::Visitor => return quote!(__builder.serve_visitor(&mut #place, __method, __back)),
        Role::Seed => return quote!(__builder.serve_seed(&mut #place, __method, __back)),
        _ => {}
    }
    let known = object.known.iter().filter_map(|known| {
        let format = |of| quote!(serve_format(|__f| __rt::std::fmt::#of::fmt(&#place, __f)));
        let (methods, answer) = match known {
            Known::Debug => (quote!(__m::DEBUG), format(quote!(Debug))),
            Known::Display => (quote!(__m::DISPLAY), format(quote!(Display))),
            Known::Serialize => (quote!(__m::SERIALIZE), quote!(serve_serialize(&#place))),
            _ if !is_mutable => return None,
            Known::Read => (quote!(__m::READ), quote!(serve_read(&mut #place))),
            Known::BufRead => {
                (quote!(__m::FILL | __m::CONSUME), quote!(serve_buffered(__method, &mut #place)))
            }
            Known::Write => {
                (quote!(__m::WRITE | __m::FLUSH), quote!(serve_write(__method, &mut #place)))
            }
            Known::Seek => (quote!(__m::SEEK), quote!(serve_seek(&mut #place))),
            Known::WriteText => (quote!(__m::WRITE_STR), quote!(serve_text(&mut #place))),
        };
        Some(quote!(#methods => __back.#answer,))
    });
    let methods = object.methods.iter().zip(0u32..).filter(|(it, _)| is_mutable || !it.mutates);
    let methods = methods.map(|(method, number)| {
        let names = given(method);
        let types = method.inputs.iter().map(|ty| {
            changed(ty).map_or_else(
                || {
                    let ty = erased(ty);
                    quote!(#ty)
                },
                owned,
            )
        });
        let pairs = || method.inputs.iter().zip(&names);
        let passed =
            pairs().map(|(ty, name)| changed(ty).map_or(quote!(#name), |_| quote!(&mut #name)));
        let written = pairs().filter(|it| changed(it.0).is_some()).map(|it| it.1);
        let borrow = if method.mutates { quote!(&mut) } else { quote!(&) };
        let (take, call) = match (&object.role, &method.signature) {
            (Role::Trait(of), Some(syn::Signature { ident, .. })) => {
                let of = paths::of_item(*of, scope);
                (None, quote!(#of::#ident(#borrow #place, #(#passed),*)))
            }
            (Role::Closure { once: true }, _) => (
                Some(quote!(let __once = (#place).take().ok_or_else(__rt::no_method)?;)),
                quote!(__once(#(#passed),*)),
            ),
            _ => (None, quote!((#place)(#(#passed),*))),
        };
        quote!(#number => {
            let __keeper = <__rt::Keeper as __rt::std::default::Default>::default();
            #[allow(unused_mut)]
            let (#(mut #names,)*): (#(#types,)*) = __back.arguments::<__Wire, _>(&__keeper)?;
            #take
            let __answer = __back.run(|| #call)?;
            __back.write::<__Wire, _>(&(__answer, #(#written,)*))
        })
    });
    quote!({
        #[allow(unused_imports)]
        use __rt::protocol::method as __m;
        match __method { #(#known)* #(#methods)* _ => __rt::Err(__rt::no_method()) }
    })
}

/// The guest's statements that call a method, given the function that makes the request.
fn request(method: &Method, number: u32, call: &TokenStream) -> TokenStream {
    let (names, output) = (given(method), erased(&method.output));
    let pairs = || method.inputs.iter().zip(&names);
    let sent = pairs()
        .map(|(ty, name)| changed(ty).map_or(quote!(#name), |_| quote!(__rt::Copied(&*#name))));
    let changes: Vec<_> = pairs()
        .filter_map(|(ty, name)| Some((changed(ty)?, name, format_ident!("{name}_new"))))
        .collect();
    let (news, types) = (changes.iter().map(|it| &it.2), changes.iter().map(|it| owned(it.0)));
    let writes = changes.iter().map(|(ty, name, new)| match ty {
        Type::Slice(_) => quote!(__rt::overwrite(#name, #new);),
        _ => quote!(*#name = #new;),
    });
    quote! {
        let (__answer, #(#news,)*) = #call::<__Wire, _, (#output, #(#types,)*)>(#number, (#(#sent,)*));
        #(#writes)*
        __answer
    }
}

/// The guest's expression that reads an object from `__from`. One that `lasts` outlives the call.
pub fn read(object: &Object, lasts: bool) -> TokenStream {
    let get = |ty| quote!(__from.get::<__Wire, #ty>()?);
    match object.role {
        Role::Plain | Role::Deserialize => get(quote!(__rt::Remote)),
        Role::Visitor | Role::Seed => get(quote!(__rt::serde::Counterpart)),
        Role::Trait(of) => {
            let (name, remote) = (stand_in(of), get(quote!(__rt::Remote)));
            quote!(crate::#name(#remote))
        }
        Role::Closure { .. } => {
            let (method, remote) = (
                &object.methods[0],
                get(if lasts { quote!(__rt::Remote) } else { quote!(__rt::Target) }),
            );
            let call =
                if lasts { quote!((&__remote).target().call) } else { quote!(__remote.call) };
            let (names, types, body) =
                (given(method), method.inputs.iter().map(erased), request(method, 0, &call));
            quote!({ let __remote = #remote; move |#(#names: #types),*| { #body } })
        }
    }
}

/// The guest's struct for the host's implementors of a trait. It belongs in the crate's root.
pub fn definition(of: Def) -> TokenStream {
    let (name, runtime) = (stand_in(of), runtime());
    let formats = [quote!(Debug), quote!(Display)].map(|format| {
        quote!(impl #runtime::std::fmt::#format for #name {
            fn fmt(&self, f: &mut #runtime::std::fmt::Formatter<'_>) -> #runtime::std::fmt::Result {
                #runtime::std::fmt::#format::fmt(&self.0, f)
            }
        })
    });
    quote!(#[allow(warnings)] #[doc(hidden)] pub struct #name(pub(crate) #runtime::Remote); #(#formats)*
        impl<S> #runtime::Lower<S> for #name {
            fn lower<'a>(&'a self, to: &mut #runtime::Writer<'_, 'a>) -> #runtime::Result<()> {
                #runtime::Lower::<S>::lower(&self.0, to)
            }
        }
    )
}

/// That struct's impl of the trait. It needs `__rt` and `__Wire` in scope.
pub fn implementation(of: Def, object: &Object, scope: Scope) -> TokenStream {
    let methods = object.methods.iter().zip(0u32..).filter_map(|(method, number)| {
        let mut signature = method.signature.clone()?;
        let typed = signature
            .inputs
            .iter_mut()
            .filter_map(|it| if let FnArg::Typed(it) = it { Some(it) } else { None });
        for ((input, ty), name) in typed.zip(&method.inputs).zip(given(method)) {
            *input = syn::parse_quote!(#name: #ty);
        }
        let output = &method.output;
        signature.output = syn::parse_quote!(-> #output);
        let written = quote!(#output).to_string().replace("& 'static", "");
        let borrows = written.contains('&') || written.contains("'_");
        let call = if borrows { quote!(self.0.borrow) } else { quote!(self.0.target().call) };
        let body = request(method, number, &call);
        Some(quote!(#signature { #body }))
    });
    let (name, path) = (stand_in(of), paths::of_item(of, scope));
    quote!(impl #path for crate::#name { #(#methods)* })
}

//! The body that takes the place of a sandboxed function's own.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::FnArg;

use super::{argument, runtime};
use crate::rust::crossing::generics::{Adapter, Filler, result_of};
use crate::rust::crossing::{self, Crossing, Function, Outcome, Param, Pass, Variant};
use crate::rust::edit::Edits;
use crate::rust::model::range_of;
use crate::syntax::spell;

/// What a stub needs to know of its surroundings.
pub struct Stub<'a> {
    pub function: &'a Function,
    pub crossing: &'a Crossing,
    /// An expression for the sandbox. `None` in a guest that calls another.
    pub sandbox: Option<TokenStream>,
    /// The export of its first variant.
    pub export: u32,
    /// Whether a call with only numbers may do without a message.
    pub may_be_flat: bool,
    /// Items that declare `__Wire`, and whatever else belongs in the body.
    pub items: TokenStream,
}

impl Stub<'_> {
    pub fn body(&self) -> TokenStream {
        let (runtime, items, first) = (runtime(), &self.items, &self.crossing.variants[0]);
        let prepared =
            first.params.iter().enumerate().map(|(index, it)| prepare(index, it, first.outcome));
        let numbered = self.crossing.variants.iter().zip(self.export..);
        let variants = numbered.map(|(it, export)| self.variant(it, export));
        let missing =
            first.instance.first().map(|(name, _)| quote!(__rt::Err(__rt::no_instance::<#name>())));
        let result = self.result();
        let name_of = |pass| first.params.iter().find(|it| it.pass == pass).map(|it| &it.name);
        let (formatter, hasher) = (name_of(Pass::Formatter), name_of(Pass::Hasher));
        let finish = match first.outcome {
            Outcome::Value | Outcome::Object => quote!(__value),
            Outcome::Items => quote!(__rt::std::iter::IntoIterator::into_iter(__value)),
            Outcome::Receiver => quote!(self),
            Outcome::Formatted => quote!(__rt::write_formatted(#formatter, __value)),
            Outcome::Hashed => quote!(__rt::std::hash::Hasher::write(#hasher, &__value)),
        };
        quote!({
            use #runtime::{self as __rt, deliveries::*};
            #items
            #(#prepared)*
            let __outcome: __rt::Result<#result> = __rt::attempt(move || { #(#variants)* #missing });
            let __failed = __rt::Failed::of(&__outcome);
            let __value = match __outcome {
                __rt::Ok(__value) => __value,
                __rt::Err(__error) => (&&&&__failed).deliver(__error),
            };
            #finish
        })
    }

    /// The type of the message's result, with the function's own type parameters.
    fn result(&self) -> TokenStream {
        let first = &self.crossing.variants[0];
        let written = result_of(&self.function.signature.output);
        match first.outcome {
            Outcome::Value => quote!(#written),
            Outcome::Object => std_free(&first.result),
            Outcome::Items => quote!(__rt::Vec<_>),
            Outcome::Receiver => quote!(()),
            Outcome::Formatted => quote!(__rt::Option<__rt::std::string::String>),
            Outcome::Hashed => quote!(__rt::Vec<u8>),
        }
    }

    fn variant(&self, variant: &Variant, export: u32) -> TokenStream {
        let steps = match &self.sandbox {
            Some(sandbox) if self.may_be_flat && variant.is_flat() => {
                let (arguments, result) =
                    ((0..variant.params.len()).map(argument), &variant.result);
                quote!(let __result: #result = #sandbox.call_flat(#export, (#(__rt::Bits::into_bits(#arguments)?,)*))?;)
            }
            Some(sandbox) => steps(variant, quote!(#sandbox.call()?), export),
            None => steps(variant, quote!(__rt::Call::new()?), export),
        };
        if variant.instance.is_empty() {
            return quote!(#steps __rt::Ok(__result));
        }
        let conditions =
            variant.instance.iter().map(|(name, ty)| quote!(__rt::same::<#name, #ty>()));
        let mut filler = Filler { function: self.function, instance: &variant.instance };
        let casts = self.function.signature.inputs.iter().zip(&variant.params).enumerate().map(
            |(index, (input, param))| {
                let ty = match param.pass {
                    Pass::Closure | Pass::Formatter | Pass::Hasher => return None,
                    Pass::Value => param.ty.clone(),
                    _ => crossing::generics::erased(&filler.fill(crossing::type_of(input))),
                };
                let (name, ty) = (argument(index), std_free(&ty));
                Some(quote!(let #name = ::wasmify_runtime::__cast!(#name as #ty);))
            },
        );
        quote!(if #(#conditions)&&* { #(#casts)* #steps return __rt::Ok(::wasmify_runtime::__cast!(__result as _)); })
    }
}

/// A type that the tool has written, in a form that a `no_std` crate has too.
pub fn std_free(ty: &syn::Type) -> TokenStream {
    let text = quote!(#ty).to_string();
    let ours = ["vec :: Vec", "option :: Option", "string :: String"];
    let text = ours.iter().fold(format!(" {text}"), |text, path| {
        text.replace(&format!(" :: std :: {path}"), &format!(" __rt :: std :: {path}"))
    });
    text.parse().unwrap_or_else(|_| quote!(#ty))
}

/// A shared reference to the value of a parameter, which `name` holds or refers to.
fn borrow(param: &Param, name: &syn::Ident) -> TokenStream {
    if param.behind.is_some() { quote!(&*#name) } else { quote!(&#name) }
}

/// Turns an argument into the type that the message has.
fn prepare(index: usize, param: &Param, outcome: Outcome) -> TokenStream {
    let (local, name) = (argument(index), &param.name);
    let borrowed = borrow(param, name);
    let (as_ref, collect) =
        (quote!(__rt::std::convert::AsRef), quote!(__rt::std::iter::FromIterator::from_iter));
    match (&param.adapter, param.pass) {
        (_, Pass::Formatter) => quote!(let #local = __rt::flags(#name);),
        (_, Pass::Hasher) => quote!(let #local = ();),
        (Some(Adapter::AsRef(target)), _) => {
            quote!(let #local = #as_ref::<#target>::as_ref(#borrowed);)
        }
        (Some(Adapter::Into(target)), _) => {
            quote!(let #local: #target = __rt::std::convert::Into::into(#name);)
        }
        (Some(Adapter::Items(_, false)), _) => quote!(let #local: __rt::Vec<_> = #collect(#name);),
        (Some(Adapter::Items(target, true)), _) => quote! {
            let #local: __rt::Vec<_> = #collect(#name);
            let #local: __rt::Vec<_> = #collect(#local.iter().map(#as_ref::<#target>::as_ref));
        },
        (Some(Adapter::Closure { once: true, .. }), _) => {
            quote!(let mut #local = __rt::Option::Some(#name);)
        }
        (Some(Adapter::Closure { .. }), _) => quote!(#[allow(unused_mut)] let mut #local = #name;),
        _ if outcome == Outcome::Receiver && index == 0 => quote!(let #local = &mut *self;),
        _ => quote!(let #local = #name;),
    }
}

/// Sends the arguments, validates the reply, and only then writes anything back.
fn steps(variant: &Variant, start: TokenStream, export: u32) -> TokenStream {
    let (mut puts, mut arms, mut reads, mut writes) =
        (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    let confirms =
        variant.outcome == Outcome::Receiver && variant.params[0].pass == Pass::MutHandle;
    for (index, param) in variant.params.iter().enumerate() {
        let (name, new) = (argument(index), format_ident!("__new{index}"));
        if param.passes_borrow {
            let borrowed = borrow(param, &name);
            puts.push(quote!(__call.inherit(#borrowed);));
        }
        puts.push(match param.pass {
            Pass::Value if param.lends => quote!(__call.lend::<__Wire, _>(#name)?;),
            Pass::Value | Pass::Formatter | Pass::Hasher => {
                quote!(__call.put::<__Wire, _>(&#name)?;)
            }
            Pass::MutHandle if param.lends => quote!(__call.lend_mut(#name)?;),
            Pass::MutHandle if confirms && index == 0 => {
                quote!(let __receiver = __call.put_mut(#name)?;)
            }
            Pass::MutHandle => quote!(__call.put_mut(#name)?;),
            Pass::Mut | Pass::MutSlice => quote!(__call.put::<__Wire, _>(&*#name)?;),
            Pass::Closure => quote!(),
        });
        match (param.pass, &param.adapter) {
            (Pass::Mut, _) => {
                reads.push(quote!(let #new = __from.get::<__Wire, _>()?;));
                writes.push(quote!(*#name = #new;));
            }
            (Pass::MutSlice, _) => {
                reads.push(quote!(let #new = __from.update::<__Wire, _>(#name.len())?;));
                writes.push(quote!(#new.apply(#name);));
            }
            (Pass::Closure, Some(Adapter::Closure { inputs, once, .. })) => {
                let given: Vec<_> =
                    (0..inputs.len()).map(|index| format_ident!("__given{index}")).collect();
                let position = index as u32;
                let take =
                    once.then(|| quote!(let #name = #name.take().ok_or_else(__rt::no_closure)?;));
                arms.push(quote!(#position => {
                    let __keeper = <__rt::Keeper as __rt::std::default::Default>::default();
                    let (#(#given,)*): (#(#inputs,)*) = __back.arguments::<__Wire, _>(&__keeper)?;
                    #take
                    __back.answer::<__Wire, _>(|| #name(#(#given),*))
                }));
            }
            _ => {}
        }
    }
    let run = match arms.is_empty() {
        true => quote!(run(#export)),
        false => {
            quote!(run_with(#export, &mut |__which, __back| match __which { #(#arms)* _ => __rt::Err(__rt::no_closure()) }))
        }
    };
    let ty = std_free(&variant.result);
    let result = if confirms {
        quote!(__from.same(__receiver)?)
    } else {
        quote!(__from.get::<__Wire, _>()?)
    };
    quote! {
        let mut __call = #start;
        #(#puts)*
        let mut __from = __call.#run?;
        let __result: #ty = #result;
        #(#reads)*
        #(#writes)*
    }
}

/// Gives each parameter a name that the stub can use. Returns the statements that bind the
/// patterns which those replace.
pub fn name_parameters(signature: &syn::Signature, file: usize, edits: &mut Edits) -> TokenStream {
    let patterns = signature.inputs.iter().enumerate().filter_map(|(index, input)| match input {
        FnArg::Typed(it) if crossing::plain_name(&it.pat).is_none() => {
            Some((crossing::unnamed(index), &it.pat))
        }
        _ => None,
    });
    let bind = |(name, pattern)| {
        edits.replace(file, range_of(pattern), &name, range_of(pattern).start);
        quote!(let #pattern = #name;)
    };
    patterns.map(bind).collect()
}

/// Makes a call with a type that the guest lacks fail to compile. Returns the bounds for the
/// function, and the items that belong beside it.
pub fn restrict(function: &Function, crossing: &Crossing) -> Option<(TokenStream, TokenStream)> {
    let (signature, mut bounds, mut items) = (&function.signature, Vec::new(), Vec::new());
    if function.owner.as_ref().is_some_and(|it| it.trait_.is_some()) {
        return None;
    }
    for parameter in signature.generics.type_params().map(|it| &it.ident) {
        let all =
            crossing.variants.iter().flat_map(|it| &it.instance).filter(|it| it.0 == *parameter);
        let types: std::collections::BTreeMap<_, _> = all.map(|(_, ty)| (spell(ty), ty)).collect();
        if types.is_empty() {
            continue;
        }
        let name = format_ident!("__Sandboxed{parameter}{}", range_of(&signature.ident).start);
        let message = format!("the sandboxed `{}` was not built for `{{Self}}`", signature.ident);
        let note =
            "list the type in the function's `types(…)`, or in its entry's `types` in wasmify.toml";
        let types = types.values();
        items.push(quote! {
            #[doc(hidden)]
            #[diagnostic::on_unimplemented(message = #message, note = #note)]
            pub trait #name {}
            #(impl #name for #types {})*
        });
        bounds.push(quote!(#parameter: #name));
    }
    (!bounds.is_empty()).then(|| (more_bounds(signature, quote!(#(#bounds),*)), quote!(#(#items)*)))
}

/// What to write after a signature to give it these bounds too.
pub fn more_bounds(signature: &syn::Signature, bounds: TokenStream) -> TokenStream {
    match &signature.generics.where_clause {
        None => quote!(where #bounds),
        Some(clause) if clause.predicates.empty_or_trailing() => bounds,
        Some(_) => quote!(, #bounds),
    }
}

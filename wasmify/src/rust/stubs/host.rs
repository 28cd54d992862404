//! The body that takes the place of a sandboxed function's own.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::FnArg;

use super::{argument, object, runtime};
use crate::rust::crossing::generics::{Adapter, Filler, result_of};
use crate::rust::crossing::objects::{Known, Object, Role};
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
            Outcome::Value | Outcome::Object | Outcome::Lazy => quote!(__value),
            Outcome::Items => quote!(__rt::std::iter::IntoIterator::into_iter(__value)),
            Outcome::Receiver => quote!(self),
            Outcome::Formatted => quote!(__rt::write_formatted(#formatter, __value)),
            Outcome::Hashed => quote!(__rt::std::hash::Hasher::write(#hasher, &__value)),
        };
        let serde = self.crossing.objects().any(Object::uses_serde);
        let serde = serde.then(|| quote!(::wasmify_runtime::__needs_serde!();));
        quote!({
            use #runtime::{self as __rt, deliveries::*};
            #serde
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
            Outcome::Lazy => quote!(__rt::Items<'_, __Wire, _>),
            Outcome::Items => quote!(__rt::Vec<_>),
            Outcome::Receiver => quote!(()),
            Outcome::Formatted => quote!(__rt::Formatted),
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
            Some(sandbox) => {
                let handle = variant.params.iter().enumerate().find(|it| it.1.is_handle);
                let start = match handle.map(|(index, it)| target(it, &argument(index))) {
                    Some(handle) => quote!(__rt::Opaque::handle(#handle).call()?),
                    None => quote!(#sandbox.call(#export)?),
                };
                let steps = self.steps(variant, start, export);
                match self.function.is_accessor && variant.is_query() {
                    true => quote! {
                        let __result = __rt::Opaque::handle(__a0).remembered(#export, || { #steps __rt::Ok(__result) })?;
                    },
                    false => steps,
                }
            }
            None => self.steps(variant, quote!(__rt::Call::new()?), export),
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
                    Pass::Formatter | Pass::Hasher => return None,
                    _ if param.object().is_some() => return None,
                    Pass::Value => param.ty.clone(),
                    _ => crossing::generics::erased(&filler.fill(crossing::type_of(input))),
                };
                let (name, ty) = (argument(index), std_free(&ty));
                Some(quote!(#[allow(unused_mut)] let mut #name = ::wasmify_runtime::__cast!(#name as #ty);))
            },
        );
        quote!(if #(#conditions)&&* { #(#casts)* #steps return __rt::Ok(::wasmify_runtime::__cast!(__result as _)); })
    }
}

/// A type that the tool has written, in a form that a `no_std` crate has too.
pub fn std_free(ty: &syn::Type) -> TokenStream {
    let text = quote!(#ty).to_string().replace('(', "( ");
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

/// A shared reference to the handle that the message has, or has a reference to.
fn target(param: &Param, name: &syn::Ident) -> TokenStream {
    let is_reference = param.pass == Pass::MutHandle || matches!(param.ty, syn::Type::Reference(_));
    if is_reference { quote!(&*#name) } else { quote!(&#name) }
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
        (_, Pass::Kept) => quote!(let #local = #name;),
        (Some(Adapter::Object(object)), _) if is_taken(object) => {
            quote!(let mut #local = __rt::Option::Some(#name);)
        }
        _ if param.is_optional || param.object().is_some() => {
            quote!(#[allow(unused_mut)] let mut #local = #name;)
        }
        _ if outcome == Outcome::Receiver && index == 0 => quote!(let #local = &mut *self;),
        _ => quote!(let #local = #name;),
    }
}

/// Whether the guest's call consumes the object.
fn is_taken(object: &Object) -> bool {
    object.builds() || matches!(object.role, Role::Closure { once: true })
}

/// The statements of a call, by the phase that they belong to.
#[derive(Default)]
struct Steps {
    before: Vec<TokenStream>,
    puts: Vec<TokenStream>,
    /// Each object that the guest can reach: its target, and the expression that answers it.
    objects: Vec<(TokenStream, TokenStream)>,
    reads: Vec<TokenStream>,
    writes: Vec<TokenStream>,
}

impl Stub<'_> {
    /// Sends the arguments, validates the reply, and only then writes anything back.
    fn steps(&self, variant: &Variant, start: TokenStream, export: u32) -> TokenStream {
        let mut steps = Steps::default();
        let confirms =
            variant.outcome == Outcome::Receiver && variant.params[0].pass == Pass::MutHandle;
        for (index, param) in variant.params.iter().enumerate() {
            match param.object() {
                Some(object) => self.pass_object(&mut steps, index, param, object),
                None => steps.pass(index, param, confirms && index == 0),
            }
        }
        for (name, object) in &variant.hosted {
            let scope = self.function.scope;
            if matches!(object.role, Role::Deserialize) {
                steps.objects.push((
                    quote!(__rt::protocol::BUILDER),
                    object::answers(object, &quote!(), true, scope),
                ));
            } else if variant.kept.as_ref() == Some(name) && !steps.before.is_empty() {
                steps.objects.push((quote!(__rt::protocol::KEPT), kept_answers(object, scope)));
            }
        }
        let has_lent = variant.params.iter().any(|it| it.pass == Pass::LentBytes);
        let lent = if has_lent { quote!(Some(&__lent)) } else { quote!(None) };
        let builder = variant.hosted.iter().find(|it| it.1.builds()).map(|(name, object)| {
            let ty = if matches!(object.role, Role::Deserialize) { quote!(#name) } else { quote!(_) };
            quote!(let __builder = __rt::serde::Builder::<#ty>::new(&mut __call, __rt::Option::#lent);)
        });
        let objects = steps
            .objects
            .iter()
            .map(|(target, answers)| quote!((#target, &__rt::object(|__method, __back| #answers))));
        let run = match steps.objects.is_empty() {
            true => quote!(run(#export)),
            false => quote!(run_with(#export, &[#(#objects),*])),
        };
        let settle = has_lent.then(|| quote!(__from.settle(&__lent)?;));
        let ty = std_free(&variant.result);
        let (ty, result) = match variant.outcome {
            _ if confirms => (ty, quote!(__from.same(__receiver)?)),
            Outcome::Lazy => {
                (quote!(__rt::Items<'_, __Wire, #ty>), quote!(__from.get::<__Wire, _>()?))
            }
            _ => (ty, quote!(__from.get::<__Wire, _>()?)),
        };
        let completion = Some(&variant.completion).filter(|it| it.to_string() != "__result");
        let completion = completion.map(|it| quote!(let __result = #it;));
        let is_late = variant.params.iter().any(|it| it.is_viewed);
        let [before_writes, after_writes] =
            [false, true].map(|it| completion.as_ref().filter(|_| it == is_late));
        let Steps { before, puts, reads, writes, .. } = &steps;
        quote! {
            #(#before)*
            let mut __call = #start;
            #(#puts)*
            #builder
            let mut __from = __call.#run?;
            #settle
            let __result: #ty = #result;
            #(#reads)*
            #before_writes
            #(#writes)*
            #after_writes
        }
    }

    fn pass_object(&self, steps: &mut Steps, index: usize, param: &Param, object: &Object) {
        let (name, position) = (argument(index), index as u64);
        let layers = usize::from(param.behind.is_some()) + usize::from(param.pointer.is_some());
        let stars = (0..if is_taken(object) { 0 } else { layers }).map(|_| quote!(*));
        let is_mutable =
            param.behind != Some(false) && param.pointer.as_ref().is_none_or(|it| it == "Box");
        let answers =
            object::answers(object, &quote!(#(#stars)* #name), is_mutable, self.function.scope);
        match param.pass {
            Pass::Kept => {
                steps.before.push(quote!(let __kept = __rt::Kept::new(#name);));
                steps.puts.push(quote!(__call.put::<__Wire, _>(&__rt::protocol::KEPT)?;));
            }
            Pass::Stored => {
                let reads =
                    |it: &Known| matches!(it, Known::Debug | Known::Display | Known::Serialize);
                let mutates =
                    object.methods.iter().any(|it| it.mutates) || !object.known.iter().all(reads);
                // An `Arc` can be sent only if what it holds can be shared.
                let store = match (object.is_send, object.is_sync) {
                    (true, true) if !mutates || !is_mutable => quote!(store_shared),
                    (true, _) if is_mutable => quote!(store),
                    _ => quote!(store_local),
                };
                steps.puts.push(quote!(__call.#store(move |__method, __back| #answers)?;));
            }
            _ => {
                steps.puts.push(quote!(__call.lend_object(#position)?;));
                steps.objects.push((quote!(#position), answers));
            }
        }
    }
}

/// The expression that answers a call of the object in `__kept`.
pub fn kept_answers(object: &Object, scope: crate::rust::model::Scope) -> TokenStream {
    match object.role {
        Role::Closure { once: true } => {
            object::answers(object, &quote!(__kept.take().ok()), true, scope)
        }
        _ => {
            let answers = object::answers(object, &quote!(*__it), true, scope);
            quote!(__kept.serve(__back, |__it, __back| #answers))
        }
    }
}

impl Steps {
    /// `is_receiver` is set for a `&mut self` that the method returns.
    fn pass(&mut self, index: usize, param: &Param, is_receiver: bool) {
        let (name, new) = (argument(index), format_ident!("__new{index}"));
        let handle = target(param, &name);
        if param.passes_borrow {
            self.puts.push(quote!(__call.inherit(#handle);));
        }
        if !param.survey.kept.is_empty() {
            self.before.push(
                quote!(let __kept = __rt::std::clone::Clone::clone(__rt::Keeps::kept(#handle));),
            );
        }
        let has_inner = param.lends_inner || param.is_written_back() && param.survey.borrows;
        let copy = if has_inner { quote!(lend_inner) } else { quote!(put) };
        let put = match param.pass {
            Pass::Value if param.lends => quote!(__call.lend::<__Wire, _>(#name)?;),
            // The reference itself need not live for as long as those inside its target.
            Pass::Value if has_inner && param.behind.is_some() => {
                quote!(__call.lend_inner::<__Wire, _>(&*#name)?;)
            }
            Pass::MutHandle if param.lends => quote!(__call.lend_mut(#name)?;),
            Pass::MutHandle if is_receiver => quote!(let __receiver = __call.put_mut(#name)?;),
            Pass::MutHandle => quote!(__call.put_mut(#name)?;),
            Pass::Mut | Pass::MutSlice => quote!(__call.#copy::<__Wire, _>(&*#name)?;),
            Pass::LentBytes => quote!(let __lent = __call.lend_bytes(#name)?;),
            Pass::Fields => return self.pass_fields(index, param),
            _ => quote!(__call.#copy::<__Wire, _>(&#name)?;),
        };
        let back = match param.pass {
            Pass::Mut => Some((quote!(__from.get::<__Wire, _>()?), quote!(*#name = #new;))),
            Pass::MutSlice => Some((
                quote!(__from.update::<__Wire, _>(#name.len())?),
                quote!(#new.apply(&mut *#name);),
            )),
            _ => None,
        };
        if !param.is_optional {
            self.puts.push(put);
            self.reads.extend(back.iter().map(|(read, _)| quote!(let #new = #read;)));
            return self.writes.extend(back.map(|it| it.1));
        }
        let some = quote!(__rt::Option::Some);
        self.puts.push(quote! {
            __call.put::<__Wire, _>(&#name.is_some())?;
            if let #some(#name) = #name.as_deref_mut() { #put }
        });
        if let Some((read, write)) = back {
            self.reads.push(quote!(let #new = if let #some(#name) = &#name { #some(#read) } else { __rt::Option::None };));
            self.writes.push(quote!(if let (#some(#name), #some(#new)) = (#name, #new) { #write }));
        }
    }

    fn pass_fields(&mut self, index: usize, param: &Param) {
        let name = argument(index);
        for (position, (field, is_slice)) in param.fields.iter().enumerate() {
            let new = format_ident!("__new{index}_{position}");
            if !is_slice {
                self.puts.push(quote!(__call.lend_inner::<__Wire, _>(&#name.#field)?;));
                self.reads.push(quote!(let #new = __from.get::<__Wire, _>()?;));
                self.writes.push(quote!(#name.#field = #new;));
                continue;
            }
            let len = quote!(#name.#field.len());
            self.puts.push(quote!(__call.lend_inner::<__Wire, _>(&*#name.#field)?;));
            self.reads
                .push(quote!(let #new = (__from.part(#len)?, __from.update::<__Wire, _>(#len)?);));
            self.writes.push(quote! {
                #new.1.apply(#name.#field);
                #name.#field = &mut __rt::std::mem::take(&mut #name.#field)[#new.0];
            });
        }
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

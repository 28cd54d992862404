//! The guest's exports for one function.

use std::collections::BTreeMap;

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::visit_mut::VisitMut;

use super::host::std_free;
use super::library::export_name;
use super::{argument, object};
use crate::rust::crossing::generics::{Adapter, Eraser, Filler, erased};
use crate::rust::crossing::objects::Role;
use crate::rust::crossing::survey::Survey;
use crate::rust::crossing::{Crossing, Function, Outcome, Param, Pass, Variant, paths};
use crate::rust::model::Def;

/// The traits that a guest has stand-ins for, each with whether its impl has been written.
#[derive(Default)]
pub struct StandIns(BTreeMap<Def, bool>);

impl StandIns {
    /// The impls that this function is the first to need.
    fn add(&mut self, function: &Function, crossing: &Crossing) -> TokenStream {
        if let Some(Role::Trait(of)) = function.kept_type().map(|it| it.0.role) {
            self.0.entry(of).or_default();
        }
        let passed = crossing.variants[0].params.iter().filter_map(Param::object);
        let kept =
            crossing.variants[0].hosted.iter().filter(|it| Some(&it.0) == function.kept().as_ref());
        let impls = kept.map(|it| &it.1).chain(passed).filter_map(|it| match it.role {
            Role::Trait(of) if self.0.insert(of, true) != Some(true) => {
                Some(object::implementation(of, it, function.scope))
            }
            _ => None,
        });
        impls.collect()
    }

    /// Their structs, which belong in the crate's root.
    pub fn definitions(&self) -> TokenStream {
        self.0.keys().map(|of| object::definition(*of)).collect()
    }
}

/// Items that need `__rt` and `__Wire` in scope. `first` is the export of the first variant.
pub fn generate(
    function: &Function,
    crossing: &Crossing,
    sandbox: usize,
    first: u32,
    may_be_flat: bool,
    stand_ins: &mut StandIns,
) -> TokenStream {
    let exports = crossing.variants.iter().zip(first..).map(|(variant, index)| {
        let (name, symbol, callee) = (format_ident!("__export{index}"), export_name(index), callee(function, variant));
        let (arguments, sandbox): (Vec<_>, _) = ((0..variant.params.len()).map(argument).collect(), sandbox as u32);
        let aliases = named_types(function, variant).map(|(name, ty)| quote!(type #name = #ty;));
        let rest = if may_be_flat && variant.is_flat() {
            quote!((#(#arguments: u64),*) -> u64 {
                #(#aliases)*
                __rt::serve_flat(|| __rt::Ok(unsafe { #callee(#(__rt::Bits::from_bits(#arguments)?),*) }))
            })
        } else {
            let steps = steps(variant, &callee);
            quote!((__address: usize, __len: usize, __relayed: u32) -> u64 {
                #(#aliases)*
                __rt::serve(#sandbox, (__address, __len, __relayed), |__from| { #steps })
            })
        };
        quote!(#[unsafe(export_name = #symbol)] extern "C" fn #name #rest)
    });
    exports.chain([stand_ins.add(function, crossing)]).collect()
}

/// The guest's types for the parameters whose values stay on the host. A closure that no handle keeps
/// has a type of its own.
fn named_types<'a>(
    function: &'a Function,
    variant: &'a Variant,
) -> impl Iterator<Item = (&'a syn::Ident, syn::Type)> {
    variant.hosted.iter().filter_map(|(name, object)| match object.role {
        _ if variant.kept.as_ref() == Some(name) => Some((name, erased(&function.kept_type()?.1))),
        Role::Closure { .. } => None,
        _ => Some((name, object.guest_type(function.scope)?)),
    })
}

fn callee(function: &Function, variant: &Variant) -> TokenStream {
    let mut filler = Filler { function, instance: &variant.instance };
    let name = &function.signature.ident;
    let types = function.signature.generics.type_params().map(|parameter| {
        let filled =
            variant.instance.iter().find(|it| it.0 == parameter.ident).map(|it| it.1.clone());
        let named =
            || named_types(function, variant).find(|it| *it.0 == parameter.ident).map(|it| it.1);
        filled.or_else(named).map_or(quote!(_), |ty| std_free(&ty))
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

/// The statements that read one argument, the expression that passes it, and the statements that send
/// it back.
fn argument_steps(index: usize, param: &Param) -> [TokenStream; 3] {
    let (name, ty) = (argument(index), std_free(&erased(&param.ty)));
    let get = if param.survey.has_static { quote!(get_static) } else { quote!(get) };
    let read = |ty| quote!(__from.#get::<__Wire, #ty>()?);
    let give = quote!(__to.give::<__Wire, _>(#name)?;);
    let (value, passed, back) = match (param.pass, &param.adapter) {
        (_, Some(Adapter::Object(object))) => {
            let value = object::read(object, param.pass != Pass::Lent);
            let is_boxed = param.pass == Pass::Kept && matches!(object.role, Role::Closure { .. });
            let value =
                match param.pointer.as_ref().map(|it| it == "Box").or(is_boxed.then_some(true)) {
                    Some(true) => quote!(__rt::std::boxed::Box::new(#value)),
                    Some(false) => quote!(__rt::std::sync::Arc::new(#value)),
                    None => value,
                };
            let borrow = param.behind.map(|mutable| if mutable { quote!(&mut) } else { quote!(&) });
            (value, quote!(#borrow #name), quote!())
        }
        (Pass::Value, Some(Adapter::Items(..))) => (read(ty), quote!(#name.into_iter()), quote!()),
        (Pass::Mut, _) => (read(ty), quote!(&mut #name), give),
        (Pass::MutSlice, _) => (read(quote!(__rt::Vec<_>)), quote!(&mut #name[..]), give),
        (Pass::LentBytes, _) => (quote!(__from.lent_bytes()?), quote!(#name), quote!()),
        (Pass::Fields, _) => return field_steps(index, param),
        (Pass::MutHandle, _) => (quote!(__from.object_mut::<#ty>()?), quote!(#name), quote!()),
        (Pass::Formatter, _) => (read(quote!(__rt::Flags)), quote!(__formatter), quote!()),
        (Pass::Hasher, _) => (
            quote!(<__rt::Hashed as __rt::std::default::Default>::default()),
            quote!(&mut #name),
            quote!(),
        ),
        _ => (read(ty), quote!(#name), quote!()),
    };
    if !param.is_optional {
        let whole = param.is_viewed.then(|| quote!(let __whole = &raw const #name[..];));
        return [quote!(let mut #name = #value; #whole), passed, back];
    }
    let (some, none) = (quote!(__rt::Option::Some), quote!(__rt::Option::None));
    let passed = match param.pass {
        Pass::Mut => quote!(#name.as_mut()),
        Pass::MutSlice => quote!(#name.as_mut().map(|__it: &mut __rt::Vec<_>| &mut __it[..])),
        _ => quote!(#name),
    };
    [
        quote!(let mut #name = if __from.get::<__Wire, bool>()? { #some(#value) } else { #none };),
        passed,
        if back.is_empty() { back } else { quote!(if let #some(#name) = #name { #back }) },
    ]
}

fn field_steps(index: usize, param: &Param) -> [TokenStream; 3] {
    let (name, path) = (argument(index), paths::bare(&param.ty));
    let (mut reads, mut fields, mut ends, mut gives) = (vec![], vec![], vec![], vec![]);
    for (position, (field, is_slice)) in param.fields.iter().enumerate() {
        let (own, part) =
            (format_ident!("{name}_{position}"), format_ident!("{name}_{position}_part"));
        if *is_slice {
            reads.push(quote!(let mut #own = __from.get::<__Wire, __rt::Vec<_>>()?;));
            fields.push(quote!(#field: &mut #own[..]));
            ends.push(quote!(let #part = __rt::std::ptr::from_ref(&*#name.#field);));
            gives.push(
                quote!(__to.give::<__Wire, _>(__rt::range_of(&raw const #own[..], #part)?)?;),
            );
        } else {
            reads.push(quote!(let #own = __from.get::<__Wire, _>()?;));
            fields.push(quote!(#field: #own));
            ends.push(quote!(let #own = #name.#field;));
        }
        gives.push(quote!(__to.give::<__Wire, _>(#own)?;));
    }
    [
        quote!(#(#reads)* let mut #name = #path { #(#fields),* };),
        quote!(&mut #name),
        quote!(#(#ends)* #(#gives)*),
    ]
}

fn steps(variant: &Variant, callee: &TokenStream) -> TokenStream {
    let steps: Vec<_> =
        variant.params.iter().enumerate().map(|(index, it)| argument_steps(index, it)).collect();
    let [reads, passed, returned] = [0, 1, 2].map(|phase| steps.iter().map(move |it| &it[phase]));
    let special =
        variant.params.iter().position(|it| matches!(it.pass, Pass::Formatter | Pass::Hasher));
    let special = special.map(argument);
    // A handle with parameters may point into the arguments, and so may an iterator.
    let surveys = variant.params.iter().map(|it| &it.survey).chain([&variant.result_survey]);
    let mut handles = surveys.flat_map(Survey::handles);
    let is_brief = variant.outcome != Outcome::Lazy
        && handles.all(|it| it.generics().is_none_or(|it| it.params.is_empty()));
    let is_done = is_brief
        && !variant.result_borrows
        && variant.result_survey.lifetimes.is_empty()
        && variant.params.iter().all(|it| it.pass == Pass::Value);
    let (start, end) = (
        is_brief.then(|| quote!(__from.is_brief();)),
        is_done.then(|| quote!(__from.free_arguments();)),
    );
    let reduction = variant.reduction.iter();
    let call = quote!(unsafe { #callee(#(#passed),*) });
    let result = match variant.outcome {
        Outcome::Value => call,
        Outcome::Object => {
            let ty = erased(&variant.result);
            quote!({ let __held: #ty = __rt::hold(#call); __held })
        }
        Outcome::Lazy => {
            quote!(__rt::Items::new::<__Wire, _>(__rt::std::iter::IntoIterator::into_iter(#call)))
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
        #start
        #(#reads)*
        let __result = #result;
        #(let __result = #reduction;)*
        #end
        let mut __to = __from.reply();
        __to.give::<__Wire, _>(__result)?;
        #(#returned)*
        __rt::Ok(__to)
    }
}

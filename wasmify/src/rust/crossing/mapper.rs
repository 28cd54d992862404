//! Writes the code that converts some parts of a value, and leaves the rest as it is.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::visit_mut::{self, VisitMut};
use syn::{Fields, GenericArgument, Item, PathArguments, Type};

use super::paths;
use crate::rust::model::mentions::has_word;
use crate::rust::model::names::{self, Meaning};
use crate::rust::model::{Def, Scope};
use crate::syntax::spell;

pub struct Mapper<'a> {
    /// Where the types are written.
    pub scope: Scope,
    /// Whether a type has a part to convert.
    pub has_any: &'a dyn Fn(&Type) -> bool,
    /// If a type is such a part, this changes it and gives the expression that converts a value.
    pub replace: &'a dyn Fn(&mut Type, &TokenStream) -> Option<TokenStream>,
}

/// How a case of an enum is written, and which of the type's arguments it holds.
type Case = (TokenStream, Option<usize>);

impl Mapper<'_> {
    /// The expression for `value`. `None` if a part lies in a type that cannot be taken apart.
    pub fn map(&self, ty: &mut Type, value: TokenStream) -> Option<TokenStream> {
        if !(self.has_any)(ty) {
            return Some(value);
        } else if let Some(converted) = (self.replace)(ty, &value) {
            return Some(converted);
        }
        let path = match ty {
            Type::Tuple(tuple) => {
                let names: Vec<_> =
                    (0..tuple.elems.len()).map(|it| format_ident!("__part{it}")).collect();
                let parts =
                    tuple.elems.iter_mut().zip(&names).map(|(ty, it)| self.map(ty, quote!(#it)));
                let parts = parts.collect::<Option<Vec<_>>>()?;
                return Some(quote!(match #value { (#(#names,)*) => (#(#parts,)*) }));
            }
            Type::Path(ty) => &mut ty.path,
            _ => return None,
        };
        let meaning = names::type_at(self.scope, path);
        let last = path.segments.last_mut()?;
        let PathArguments::AngleBracketed(arguments) = &mut last.arguments else { return None };
        let arguments = arguments
            .args
            .iter_mut()
            .filter_map(|it| if let GenericArgument::Type(it) = it { Some(it) } else { None });
        let mut arguments: Vec<_> = arguments.collect();
        let (name, inner) = (last.ident.to_string(), quote!(__inner));
        let cases = match meaning.and_then(Meaning::item) {
            Some(def) => return self.named(def, &mut arguments, value),
            None if name == "Vec" => {
                let item = self.map(arguments.first_mut()?, inner)?;
                return Some(
                    quote!(#value.into_iter().map(|__inner| __rt::Ok(#item)).collect::<__rt::Result<__rt::Vec<_>>>()?),
                );
            }
            None if name == "Option" => {
                vec![(quote!(__rt::Option::Some), Some(0)), (quote!(__rt::Option::None), None)]
            }
            None if name == "Result" => {
                vec![(quote!(__rt::Ok), Some(0)), (quote!(__rt::Err), Some(1))]
            }
            None => return None,
        };
        self.cases(&cases, &mut arguments, value)
    }

    fn cases(
        &self,
        cases: &[Case],
        arguments: &mut [&mut Type],
        value: TokenStream,
    ) -> Option<TokenStream> {
        let converted = arguments.iter_mut().map(|ty| self.map(ty, quote!(__inner)));
        let converted = converted.collect::<Option<Vec<_>>>()?;
        // `io::Result` has no argument for its error.
        let arms = cases.iter().map(|(case, held)| match held.map(|it| converted.get(it)) {
            None => quote!(#case => #case,),
            Some(None) => quote!(#case(__inner) => #case(__inner),),
            Some(Some(new)) => quote!(#case(__inner) => #case(#new),),
        });
        Some(quote!(match #value { #(#arms)* }))
    }

    /// An alias, or an enum each of whose cases holds at most one value.
    fn named(
        &self,
        def: Def,
        arguments: &mut [&mut Type],
        value: TokenStream,
    ) -> Option<TokenStream> {
        let parameters: Vec<_> =
            def.generics()?.type_params().map(|it| it.ident.to_string()).collect();
        match def.item {
            Item::Type(alias) => {
                let mut target = paths::moved(&alias.ty, def.scope(), self.scope)?;
                let given: Vec<_> = arguments.iter().map(|it| (**it).clone()).collect();
                Substitution(&parameters, &given).visit_type_mut(&mut target);
                let converted = self.map(&mut target, value)?;
                arguments.iter_mut().try_for_each(|ty| self.map(ty, quote!()).map(drop))?;
                Some(converted)
            }
            Item::Enum(item) => {
                let path = paths::of_item(def, self.scope)?;
                let cases =
                    item.variants.iter().map(|syn::Variant { ident, fields, .. }| match fields {
                        Fields::Unit => Some((quote!(#path::#ident), None)),
                        Fields::Unnamed(it) if it.unnamed.len() == 1 => {
                            let ty = &it.unnamed[0].ty;
                            let is_fixed =
                                parameters.iter().all(|name| !has_word(quote!(#ty), &[name]));
                            let position = parameters.iter().position(|name| *name == spell(ty));
                            Some((
                                quote!(#path::#ident),
                                Some(position.or(is_fixed.then_some(usize::MAX))?),
                            ))
                        }
                        _ => None,
                    });
                self.cases(&cases.collect::<Option<Vec<_>>>()?, arguments, value)
            }
            _ => None,
        }
    }
}

/// Puts types in the place of the parameters with these names.
struct Substitution<'a>(&'a [String], &'a [Type]);

impl VisitMut for Substitution<'_> {
    fn visit_type_mut(&mut self, ty: &mut Type) {
        match self.0.iter().zip(self.1).find(|(name, _)| **name == spell(ty)) {
            Some((_, given)) => *ty = given.clone(),
            None => visit_mut::visit_type_mut(self, ty),
        }
    }
}

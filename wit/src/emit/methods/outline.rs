//! A finished method, from which its one-line function follows.

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, format_ident, quote};

use crate::emit::rust_file::{docs, docs_with_source};
use crate::interface::{Interface, Type};

pub struct Outline {
    pub name: Ident,
    /// The generator's description of the method. The source's own comment follows it.
    pub about: String,
    pub source_docs: String,
    pub params: Vec<Parameter>,
    pub results: Vec<Outcome>,
    pub statements: Vec<TokenStream>,
}

pub struct Parameter {
    pub name: Ident,
    pub ty: TokenStream,
    pub outside: Outside,
}

pub struct Outcome {
    pub value: TokenStream,
    pub ty: TokenStream,
    pub outside: Outside,
}

/// What a parameter or a result is to a caller who has no sandbox.
pub enum Outside {
    Same,
    /// The most output that the caller accepts.
    Max,
    /// A slice or a `Vec` of this element type.
    Array(TokenStream),
    /// The value makes sense only with a sandbox, so the method gets no one-line function.
    Nothing,
}

impl Parameter {
    /// What a method's documentation says about [`max`](Self::max).
    pub const ABOUT_MAX: &str = "Output that is longer than `max` is an error.";

    pub fn max() -> Self {
        Self { name: format_ident!("max"), ty: quote!(usize), outside: Outside::Max }
    }
}

impl Outside {
    pub fn of(interface: &Interface, ty: &Type) -> Self {
        if interface.is_plain(ty) { Self::Same } else { Self::Nothing }
    }
}

impl Outline {
    /// A method that takes nothing, does nothing and returns nothing yet.
    pub fn new(name: &str, about: String, source_docs: &str) -> Self {
        let (name, source_docs) = (format_ident!("{name}"), source_docs.to_owned());
        let (params, results, statements) = Default::default();
        Self { name, about, source_docs, params, results, statements }
    }

    /// Adds a parameter.
    pub fn take(&mut self, name: &Ident, ty: TokenStream, outside: Outside) {
        self.params.push(Parameter { name: name.clone(), ty, outside });
    }

    /// Adds a result.
    pub fn give(&mut self, value: impl ToTokens, ty: TokenStream, outside: Outside) {
        self.results.push(Outcome { value: value.into_token_stream(), ty, outside });
    }

    /// Adds a sentence to the description.
    pub fn note(&mut self, sentence: &str) {
        self.about.extend([" ", sentence]);
    }

    pub fn method(&self) -> TokenStream {
        let Self { name, statements, .. } = self;
        let docs = docs_with_source(&self.about, &self.source_docs);
        let params = self.params.iter().map(|Parameter { name, ty, .. }| quote!(#name: #ty));
        let ty = tuple(self.results.iter().map(|result| result.ty.clone()));
        let value = tuple(self.results.iter().map(|result| result.value.clone()));
        let borrows = self.params.iter().any(|param| param.ty.to_string().contains("'o"));
        let lifetime = borrows.then(|| quote!(<'o>));
        quote! {
            #docs
            #[inline]
            pub fn #name #lifetime(&mut self, #(#params),*) -> Result<#ty> {
                #(#statements)*
                Ok(#value)
            }
        }
    }

    /// The method in a fresh sandbox, if it works on data and keeps nothing there.
    pub fn one_shot(&self) -> Option<TokenStream> {
        let (mut params, mut inputs, mut max) = (Vec::new(), Vec::new(), quote!(0));
        for Parameter { name, ty, outside } in &self.params {
            params.push(match outside {
                Outside::Same => quote!(#name: #ty),
                Outside::Max => {
                    max = quote!(#name);
                    quote!(#name: #ty)
                }
                Outside::Array(element) => {
                    inputs.push(quote!(size_of_val(#name)));
                    quote!(#name: &[#element])
                }
                Outside::Nothing => return None,
            });
        }
        let results = self.results.iter().enumerate().map(|(index, result)| {
            let index = syn::Index::from(index);
            let value =
                if self.results.len() == 1 { quote!(__result) } else { quote!(__result.#index) };
            match &result.outside {
                Outside::Same | Outside::Max => Some((result.ty.clone(), value)),
                Outside::Array(element) => {
                    Some((quote!(Vec<#element>), quote!(__sandbox.copy_out(&#value)?)))
                }
                Outside::Nothing => None,
            }
        });
        let (types, values): (Vec<_>, Vec<_>) = results.collect::<Option<_>>()?;
        let (name, ty, value) = (&self.name, tuple(types.into_iter()), tuple(values.into_iter()));
        let docs = docs(&format!(
            "[`Context::{name}`] in a fresh sandbox, with its data copied in and out."
        ));
        let args = self.params.iter().map(|param| &param.name);
        (!inputs.is_empty()).then(|| {
            quote! {
                #docs
                pub fn #name(#(#params),*) -> Result<#ty> {
                    let mut __sandbox = glue::one_shot::<Context>(#(#inputs)+*, #max)?;
                    let __result = __sandbox.#name(#(#args),*)?;
                    Ok(#value)
                }
            }
        })
    }
}

/// A single item as it is, and any other number of them as a tuple.
fn tuple(items: impl ExactSizeIterator<Item = TokenStream>) -> TokenStream {
    if items.len() == 1 { items.collect() } else { quote!((#(#items),*)) }
}

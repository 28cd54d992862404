//! The impls of `Lower` and `Lift` for a type that crosses by value.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::{Generics, Item, parse_quote};

use super::Side;
use crate::rust::crossing::Class;
use crate::rust::crossing::foreign::Conversion;
use crate::rust::model::Def;

/// Items that need `__rt` and `__Wire` in scope. `path` names the type there.
pub fn generate(def: Def, class: Class, path: &TokenStream, side: Side) -> TokenStream {
    let mut generics = def.generics().cloned().unwrap_or_default();
    let (lower, give, lift, sent) = match class {
        Class::Handle => return TokenStream::new(),
        Class::Value => structural(def, path),
        Class::Converted(conversion) => converted(conversion, &mut generics, path),
    };
    let name = def.name();
    let lift = match (class, side) {
        (Class::Converted(_), Side::Host) => quote!(__rt::converted(#name, || #lift)),
        _ => lift,
    };
    generics.type_params_mut().for_each(|parameter| {
        let bounds = std::mem::take(&mut parameter.bounds).into_iter();
        parameter.bounds = bounds.filter(|it| !quote!(#it).to_string().starts_with('?')).collect();
    });
    let (_, arguments, _) = generics.split_for_impl();
    let bounded = |bound: TokenStream| {
        let mut generics = generics.clone();
        generics.type_params_mut().take(sent).for_each(|it| it.bounds.push(parse_quote!(#bound)));
        generics
    };
    let (lowering, mut lifting) =
        (bounded(quote!(__rt::Lower<__Wire>)), bounded(quote!(__rt::Lift<'__w, __Wire>)));
    let lifetimes = generics.lifetimes().map(|it| &it.lifetime);
    lifting.params.insert(0, parse_quote!('__w: #(#lifetimes)+*));
    if let Class::Converted(Conversion::Items(count)) = class {
        let items = generics.type_params().take(count).map(|it| &it.ident);
        let bound = parse_quote!(Self: __rt::std::iter::FromIterator<(#(#items),*)>);
        lifting.make_where_clause().predicates.push(bound);
    }
    let ((lowers, _, lower_bounds), (lifts, _, lift_bounds)) =
        (lowering.split_for_impl(), lifting.split_for_impl());
    let give = give.filter(|_| side == Side::Guest).map(
        |body| quote!(fn give(self, __to: &mut __rt::Writer<'_, '_>) -> __rt::Result<()> { #body }),
    );
    quote! {
        impl #lowers __rt::Lower<__Wire> for #path #arguments #lower_bounds {
            fn lower<'__w>(&'__w self, __to: &mut __rt::Writer<'_, '__w>) -> __rt::Result<()> { #lower }
            #give
        }
        impl #lifts __rt::Lift<'__w, __Wire> for #path #arguments #lift_bounds {
            fn lift(__from: &mut __rt::Reader<'_, '__w>) -> __rt::Result<Self> { #lift }
        }
    }
}

/// The bodies of `lower`, `give` and `lift`, and how many of the type parameters are sent.
type Bodies = (TokenStream, Option<TokenStream>, TokenStream, usize);

fn structural(def: Def, path: &TokenStream) -> Bodies {
    let active = |attrs: &[syn::Attribute]| def.0.cfg.active(attrs).normal;
    let tagged = !matches!(def.item, Item::Struct(_));
    let case = |ident: &syn::Ident| quote!(#path::#ident);
    let cases = match def.item {
        Item::Enum(item) => {
            let variants = item.variants.iter().filter(|it| active(&it.attrs));
            variants.map(|it| (case(&it.ident), &it.fields)).collect()
        }
        Item::Struct(item) => vec![(path.clone(), &item.fields)],
        _ => Vec::new(),
    };
    let packed = def
        .attrs()
        .iter()
        .any(|it| it.path().is_ident("repr") && quote!(#it).to_string().contains("packed"));
    let (mut lowers, mut gives, mut lifts) = (Vec::new(), Vec::new(), Vec::new());
    for (index, (case, fields)) in cases.iter().enumerate() {
        let fields = fields.iter().filter(|it| active(&it.attrs)).enumerate();
        let member = |(index, field): (usize, &syn::Field)| {
            field.ident.clone().map_or(index.into(), syn::Member::Named)
        };
        let members: Vec<_> = fields.map(member).collect();
        let names: Vec<_> = (0..members.len()).map(|index| format_ident!("__f{index}")).collect();
        let (tag, number) = (tagged.then(|| quote!(__to.length(#index)?;)), index as u32);
        lowers.push(match packed {
            true => quote!(#case { #(#members: #names),* } => { #(__to.temporary::<__Wire, _>(#names)?;)* __rt::Ok(()) }),
            false => quote!(#case { #(#members: ref #names),* } => { #tag #(__rt::Lower::<__Wire>::lower(#names, __to)?;)* __rt::Ok(()) }),
        });
        gives.push(quote!(#case { #(#members: #names),* } => { #tag #(__rt::Lower::<__Wire>::give(#names, __to)?;)* __rt::Ok(()) }));
        let value = quote!(__rt::Ok(#case { #(#members: __rt::Lift::<__Wire>::lift(__from)?),* }));
        lifts.push(if tagged { quote!(#number => #value,) } else { value });
    }
    let name = def.name();
    let lift = match tagged {
        true => {
            quote!(match __from.number()? { #(#lifts)* _ => __rt::Err(__rt::malformed(#name)) })
        }
        false => quote!(#(#lifts)*),
    };
    (quote!(match *self { #(#lowers)* }), Some(quote!(match self { #(#gives)* })), lift, usize::MAX)
}

fn converted(conversion: Conversion, generics: &mut Generics, path: &TokenStream) -> Bodies {
    let (from, string) =
        (quote!(__rt::std::convert::From::from), quote!(__rt::std::string::String));
    let as_ref = |ty| quote!(__rt::Lower::<__Wire>::lower(__rt::std::convert::AsRef::<#ty>::as_ref(self), __to));
    let displayed =
        quote!(__to.temporary::<__Wire, _>(__rt::std::string::ToString::to_string(self)));
    let read = |ty: &TokenStream| quote!(<#ty as __rt::Lift<__Wire>>::lift(__from)?);
    let (text, bytes, name) =
        (read(&string), read(&quote!(__rt::Vec<u8>)), path.to_string().replace(' ', ""));
    let (lower, lift) = match conversion {
        Conversion::Bytes => (as_ref(quote!([u8])), quote!(#from(#bytes))),
        Conversion::FromString => (as_ref(quote!(str)), quote!(#from(#text))),
        Conversion::New => (as_ref(quote!(str)), quote!(Self::new(#text.as_str()))),
        Conversion::Parsed => {
            (displayed, quote!(#text.parse().map_err(|_| __rt::malformed(#name))?))
        }
        Conversion::Message => (displayed, quote!(#from(__rt::std::io::Error::other(#text)))),
        Conversion::Flags => (
            quote!(__to.temporary::<__Wire, _>(self.bits())),
            quote!(Self::from_bits_truncate(__rt::Lift::<__Wire>::lift(__from)?)),
        ),
        Conversion::Items(count) => {
            // The bounds are in the terms of the type's own module.
            generics.where_clause = None;
            generics.type_params_mut().for_each(|it| it.bounds.clear());
            let parts: Vec<_> = (0..count).map(|index| format_ident!("__f{index}")).collect();
            let types = generics.type_params().take(count).map(|it| &it.ident);
            let each = |step: TokenStream, whole: TokenStream| {
                quote! {
                    __to.length(__rt::std::iter::IntoIterator::into_iter(#whole).count())?;
                    for (#(#parts),*) in self { #(__rt::Lower::<__Wire>::#step(#parts, __to)?;)* }
                    __rt::Ok(())
                }
            };
            let items = read(&quote!(__rt::Vec<(#(#types,)*)>));
            let lift =
                quote!(__rt::Ok(#items.into_iter().map(|(#(#parts,)*)| (#(#parts),*)).collect()));
            let give = each(quote!(give), quote!(&self));
            return (each(quote!(lower), quote!(self)), Some(give), lift, count);
        }
    };
    (lower, None, quote!(__rt::Ok(#lift)), 0)
}

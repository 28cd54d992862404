//! The impls of `Lower` and `Lift` for a type that crosses by value.

use std::collections::BTreeSet;

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::visit::{self, Visit};
use syn::{Generics, Item, parse_quote};

use super::{Side, described};
use crate::rust::crossing::foreign::Conversion;
use crate::rust::crossing::survey::Survey;
use crate::rust::crossing::{Class, generics};
use crate::rust::model::{Def, names};
use crate::syntax::{last_name, spell};

/// Items that need `__rt` and `__Wire` in scope. `path` names the type there, and `all` has the types
/// of its fields.
pub fn generate(
    def: Def,
    class: Class,
    path: &TokenStream,
    side: Side,
    all: &Survey,
) -> TokenStream {
    let mut generics = def.generics().cloned().unwrap_or_default();
    let (lower, give, lift, sent) = match class {
        Class::Handle => return TokenStream::new(),
        Class::Value => structural(def, path),
        Class::Converted(conversion) => converted(def, conversion, &mut generics, path),
    };
    let name = def.name();
    let lift = match (class, side) {
        (Class::Converted(_), Side::Host) => quote!(__rt::converted(#name, || #lift)),
        _ => lift,
    };
    let generics = sized(generics);
    let (_, arguments, _) = generics.split_for_impl();
    let bounded = |bound: TokenStream| {
        let mut generics = generics.clone();
        generics.type_params_mut().take(sent).for_each(|it| it.bounds.push(parse_quote!(#bound)));
        generics
    };
    let (lowering, mut lifting) =
        (bounded(quote!(__rt::Lower<__Wire>)), bounded(quote!(__rt::Lift<'__w, __Wire>)));
    let is_borrowing = class != Class::Value || borrows(def, all, &mut BTreeSet::new());
    let lifetimes = generics.lifetimes().map(|it| &it.lifetime).filter(|_| is_borrowing);
    lifting.params.insert(0, parse_quote!('__w: #(#lifetimes)+*));
    let keys = def.fields().into_iter().filter(|_| class == Class::Value);
    lifting.make_where_clause().predicates.extend(keys.filter_map(|it| key_bound(def, &it.ty)));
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
    let is_one_way = class == Class::Converted(Conversion::Described) && side == Side::Host;
    let lift = (!is_one_way).then(|| {
        quote! {
            impl #lifts __rt::Lift<'__w, __Wire> for #path #arguments #lift_bounds {
                fn lift(__from: &mut __rt::Reader<'_, '__w>) -> __rt::Result<Self> { #lift }
            }
        }
    });
    quote! {
        impl #lowers __rt::Lower<__Wire> for #path #arguments #lower_bounds {
            fn lower<'__w>(&'__w self, __to: &mut __rt::Writer<'_, '__w>) -> __rt::Result<()> { #lower }
            #give
        }
        #lift
    }
}

/// What a type parameter needs in order to be the key of a field that is a map or a set.
fn key_bound(of: Def, field: &syn::Type) -> Option<syn::WherePredicate> {
    let syn::Type::Path(ty) = field else { return None };
    let key = spell(&generics::argument(ty.path.segments.last()?)?);
    let key = &of.generics()?.type_params().find(|it| it.ident == key)?.ident;
    let name = match names::type_at(of.scope(), &ty.path)?.item().map(|def| def.item) {
        Some(Item::Type(alias)) => last_name(&alias.ty)?,
        _ => last_name(field)?,
    };
    match &*name.to_string() {
        "BTreeMap" | "BTreeSet" | "BinaryHeap" => Some(parse_quote!(#key: __rt::std::cmp::Ord)),
        "HashMap" | "HashSet" | "IndexMap" | "IndexSet" => {
            Some(parse_quote!(#key: __rt::std::cmp::Eq + __rt::std::hash::Hash))
        }
        _ => None,
    }
}

/// The same parameters without `?Sized`, since only sized values cross.
pub fn sized(mut generics: Generics) -> Generics {
    for parameter in generics.type_params_mut() {
        let bounds = std::mem::take(&mut parameter.bounds).into_iter();
        parameter.bounds = bounds.filter(|it| !quote!(#it).to_string().starts_with('?')).collect();
    }
    generics
}

/// Whether a type that is copied uses its lifetimes for anything but a `Cow`, which crosses as owned.
fn borrows(def: Def, all: &Survey, seen: &mut BTreeSet<Def>) -> bool {
    let is_new = seen.insert(def);
    is_new && def.fields().iter().any(|field| borrows_in(def, &field.ty, all, seen))
}

fn borrows_in(of: Def, ty: &syn::Type, all: &Survey, seen: &mut BTreeSet<Def>) -> bool {
    #[derive(Default)]
    struct Found(bool, Vec<syn::Path>);
    impl Visit<'_> for Found {
        fn visit_type_reference(&mut self, it: &syn::TypeReference) {
            self.0 |= it.lifetime.as_ref().is_none_or(|it| it.ident != "static");
        }

        fn visit_path(&mut self, path: &syn::Path) {
            self.1.push(path.clone());
            visit::visit_path(self, path);
        }
    }

    let mut found = Found::default();
    found.visit_type(ty);
    let named = found.1.iter().filter_map(|path| names::type_at(of.scope(), path)?.item());
    let mut named =
        named.filter(|def| def.generics().is_some_and(|it| it.lifetimes().next().is_some()));
    found.0
        || named.any(|def| match def.item {
            Item::Type(alias) => borrows_in(def, &alias.ty, all, seen),
            _ => {
                !all.types.iter().any(|it| it.0 == def && it.2 == Class::Value)
                    || borrows(def, all, seen)
            }
        })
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
        let fields = fields.iter().filter(|it| active(&it.attrs));
        let member = |(index, field): (usize, &syn::Field)| {
            field.ident.clone().map_or(index.into(), syn::Member::Named)
        };
        let members: Vec<_> = fields.clone().enumerate().map(member).collect();
        let reads = fields.map(|syn::Field { ty, .. }| {
            match quote!(#ty).to_string().contains("& 'static") {
                true => quote!(__from.get_static::<__Wire, _>()?),
                false => quote!(__rt::Lift::<__Wire>::lift(__from)?),
            }
        });
        let names: Vec<_> = (0..members.len()).map(|index| format_ident!("__f{index}")).collect();
        let (tag, number) = (tagged.then(|| quote!(__to.length(#index)?;)), index as u32);
        lowers.push(match packed {
            true => quote!(#case { #(#members: #names),* } => { #(__to.temporary::<__Wire, _>(#names)?;)* __rt::Ok(()) }),
            false => quote!(#case { #(#members: ref #names),* } => { #tag #(__rt::Lower::<__Wire>::lower(#names, __to)?;)* __rt::Ok(()) }),
        });
        gives.push(quote!(#case { #(#members: #names),* } => { #tag #(__rt::Lower::<__Wire>::give(#names, __to)?;)* __rt::Ok(()) }));
        let value = quote!(__rt::Ok(#case { #(#members: #reads),* }));
        lifts.push(if tagged { quote!(#number => #value,) } else { value });
    }
    let name = def.name();
    let lift = match tagged {
        true => {
            quote!(match __from.number()? { #(#lifts)* _ => __rt::Err(__rt::malformed(#name)) })
        }
        false => quote!(#(#lifts)*),
    };
    // Another crate's enum may say that it is not exhaustive.
    let rest = quote!(_ => __rt::Err(__rt::malformed(#name)));
    (
        quote!(match *self { #(#lowers)* #rest }),
        Some(quote!(match self { #(#gives)* #rest })),
        lift,
        usize::MAX,
    )
}

fn converted(
    def: Def,
    conversion: Conversion,
    generics: &mut Generics,
    path: &TokenStream,
) -> Bodies {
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
        Conversion::Described => {
            let parsed = described::parsed(def);
            (
                quote!(__to.temporary::<__Wire, _>(__rt::std::format!("{:?}", self))),
                quote!({ let __text = #text; #parsed }),
            )
        }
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

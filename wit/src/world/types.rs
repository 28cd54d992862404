//! The module of an interface's types.

use heck::{ToShoutySnakeCase, ToUpperCamelCase};
use proc_macro2::TokenStream;
use quote::quote;
use wit_bindgen_core::wit_parser::{Docs, Flags, Record, Type, TypeDefKind, TypeId};

use super::rust_types::docs;
use super::scopes::Scope;
use super::{World, exports, imports, root};
use crate::File;
use crate::emit::rust_file;
use crate::emit::rust_names::number;
use crate::names::Namer;

pub fn generate(world: &World, scope: &Scope) -> File {
    let (prelude, types) = (root::prelude(), scope.types.iter().map(|id| declare(world, *id)));
    rust_file::format(&format!("src/{}.rs", scope.module), quote!(#prelude #(#types)*))
}

fn declare(world: &World, id: TypeId) -> TokenStream {
    let (def, name) = (&world.resolve.types[id], &world.paths[&id].1);
    let docs = docs(def.name.as_deref().unwrap_or_default(), &def.docs);
    let declaration = match &def.kind {
        TypeDefKind::Record(fields) => record(world, id, fields),
        TypeDefKind::Variant(variant) => {
            cases(world, id, variant.cases.iter().map(|case| (&*case.name, &case.docs, case.ty)))
        }
        TypeDefKind::Enum(enumeration) => {
            cases(world, id, enumeration.cases.iter().map(|case| (&*case.name, &case.docs, None)))
        }
        TypeDefKind::Flags(set) => return flags(world, id, set, &docs),
        TypeDefKind::Resource if world.is_guests(id) => return exports::resource(world, id, &docs),
        TypeDefKind::Resource => imports::resource(world, id),
        TypeDefKind::Type(Type::Id(other)) if world.paths.contains_key(other) => {
            let other = world.path(*other);
            return quote!(pub use #other as #name;);
        }
        _ => {
            let (life, ty) = (lifetime(world, id), world.definition(id, &quote!('a)));
            quote!(pub type #name #life = #ty;)
        }
    };
    quote!(#docs #declaration)
}

fn record(world: &World, id: TypeId, record: &Record) -> TokenStream {
    let (name, life, derives) = (&world.paths[&id].1, lifetime(world, id), derives(world, id));
    let mut namer = Namer::default();
    let names: Vec<_> = record.fields.iter().map(|field| namer.snake(&field.name)).collect();
    let fields = record.fields.iter().zip(&names).map(|(field, name)| {
        let (docs, ty) = (docs(&field.name, &field.docs), world.owned(&field.ty, &quote!('a)));
        quote!(#docs pub #name: #ty)
    });
    let lift = quote!(Ok(Self { #(#names: from.get()?),* }));
    let traits = traits(world, id, lift, quote!(#(to.put(&self.#names)?;)* Ok(())));
    quote!(#derives pub struct #name #life { #(#fields),* } #traits)
}

fn cases<'a>(
    world: &World,
    id: TypeId,
    cases: impl ExactSizeIterator<Item = (&'a str, &'a Docs, Option<Type>)>,
) -> TokenStream {
    let (name, life, derives) = (&world.paths[&id].1, lifetime(world, id), derives(world, id));
    let (last, count) = (cases.len().saturating_sub(1), number(cases.len()));
    let mut namer = Namer::default();
    let (mut declared, mut lifted, mut lowered) = (Vec::new(), Vec::new(), Vec::new());
    for (index, (title, about, payload)) in cases.enumerate() {
        let (case, docs) = (namer.rust(&title.to_upper_camel_case()), docs(title, about));
        let tag = number(index);
        let pattern = if index == last { quote!(_) } else { quote!(#tag) };
        let write = quote!(to.case::<Self>(#tag, #count));
        match payload.map(|ty| world.owned(&ty, &quote!('a))) {
            Some(ty) => {
                declared.push(quote!(#docs #case(#ty)));
                lifted.push(quote!(#pattern => Self::#case(from.get()?)));
                lowered.push(quote!(Self::#case(value) => #write.put(value)));
            }
            None => {
                declared.push(quote!(#docs #case));
                lifted.push(quote!(#pattern => Self::#case));
                lowered.push(quote!(Self::#case => #write.put(&())));
            }
        }
    }
    let lift = quote!(Ok(match from.case::<Self>(#count)? { #(#lifted,)* }));
    let traits = traits(world, id, lift, quote!(match self { #(#lowered,)* }));
    quote!(#derives pub enum #name #life { #(#declared),* } #traits)
}

fn flags(world: &World, id: TypeId, set: &Flags, about: &TokenStream) -> TokenStream {
    let (name, layout) = (&world.paths[&id].1, world.layout([Type::Id(id)].iter()));
    let mut namer = Namer::default();
    let flags = set.flags.iter().enumerate().map(|(bit, flag)| {
        let name = namer.rust(&flag.name.to_shouty_snake_case());
        let (docs, bit) = (docs(&flag.name, &flag.docs), number(bit));
        quote!(#docs #name = #bit,)
    });
    quote!(wasmify_runtime::__flags! { #about #name: #layout; #(#flags)* })
}

/// No result can hold a borrow, so a type with one is never lifted.
fn traits(world: &World, id: TypeId, lift: TokenStream, lower: TokenStream) -> TokenStream {
    let (name, layout) = (&world.paths[&id].1, world.layout([Type::Id(id)].iter()));
    let life = lifetime(world, id).map(|_| quote!(<'_>));
    let lift = life.is_none().then(|| {
        quote! {
            impl abi::Lift for #name {
                fn lift(from: &mut abi::Lifter<'_>) -> crate::Result<Self> { #lift }
            }
        }
    });
    quote! {
        impl abi::Type for #name #life {
            const LAYOUT: abi::Layout = #layout;
        }
        #lift
        impl abi::Lower for #name #life {
            fn lower(&self, to: &mut abi::Lowerer<'_>) -> crate::Result<()> { #lower }
        }
    }
}

fn derives(world: &World, id: TypeId) -> TokenStream {
    let facts = world.facts.of(&Type::Id(id));
    let data = !facts.handle;
    let derives = [
        (data, quote!(Clone)),
        (data && !facts.heap, quote!(Copy)),
        (true, quote!(Debug)),
        (data, quote!(PartialEq)),
        (data && !facts.float, quote!(Eq, Hash)),
    ];
    let derives = derives.into_iter().filter_map(|(holds, name)| holds.then_some(name));
    quote!(#[derive(#(#derives),*)])
}

fn lifetime(world: &World, id: TypeId) -> Option<TokenStream> {
    world.facts.of(&Type::Id(id)).borrows.then(|| quote!(<'a>))
}

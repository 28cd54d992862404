//! The guest crate: wit-bindgen's exports, each of which calls one C function.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote};
use wit_bindgen_core::wit_parser::Resolve;
use wit_bindgen_core::{Files, WorldGenerator};
use wit_bindgen_rust::{Opts, to_rust_ident};

use super::rust_file;
use super::rust_names::{flat_type, number, public_fields, source_name};
use super::wit::{self, Names};
use crate::File;
use crate::abi::{self, Flat};
pub use crate::interface::Item;
use crate::interface::{Interface, Type, TypeDef, TypeKind};

/// The guest's dependency on the run-time part of wit-bindgen, as a line of its manifest.
pub const WIT_BINDGEN: &str = r#"wit-bindgen = { version = "0.60", default-features = false, features = ["realloc", "std"] }"#;

const SUPPORT: &str = include_str!("../../guest/support.rs");

/// A function that the guest exports for the library.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Export {
    /// Its name in the core module. That stays the same when another function is unbound.
    pub name: String,
    /// What it calls, or gives the address of.
    pub item: Item,
}

/// An export for each bound function, and then for each static.
pub fn exports(interface: &Interface, name: &str) -> Vec<Export> {
    let names = Names::new(interface, name);
    let functions = names.functions.iter().enumerate();
    let functions = functions.filter(|(index, _)| interface.functions[*index].signature.is_ok());
    let functions = functions.map(|(index, name)| (Item::Function(index), name));
    let statics = names.statics.iter().enumerate().map(|(index, name)| (Item::Static(index), name));
    functions.chain(statics).map(|(item, name)| Export { name: names.export(name), item }).collect()
}

/// The sources of the guest, which depends on the library as `source`. It also needs
/// `src/allocator.rs`.
pub fn generate(interface: &Interface, name: &str) -> Result<Vec<File>, String> {
    let names = Names::new(interface, name);
    let functions =
        interface.functions.iter().zip(&names.functions).filter_map(|(function, name)| {
            let signature = function.signature.as_ref().ok()?;
            // LLVM would merge the source's variadic declaration into this flat one, and drop the
            // arguments of the source's own calls. The prefix keeps the two apart, as one symbol.
            let prefix = if signature.variadic { "\u{1}" } else { "" };
            let symbol = format!("{prefix}{}", function.symbol);
            Some(forward(name, &symbol, &abi::flatten(interface, signature)))
        });
    let statics = interface.statics.iter().zip(&names.statics).map(|(variable, name)| {
        let (name, symbol) = (rust_name(name), &variable.symbol);
        quote! {
            fn #name() -> u64 {
                unsafe extern "C" {
                    #[link_name = #symbol]
                    static VARIABLE: u8;
                }
                &raw const VARIABLE as u64
            }
        }
    });
    let checks = interface.types.iter().map(|(name, def)| check_layout(interface, name, def));
    let package = rust_name(&names.package);
    let items = quote! {
        struct Guest;
        bindings::export!(Guest with_types_in bindings);

        impl bindings::exports::sandbox::#package::library::Guest for Guest {
            #(#functions)*
            #(#statics)*
        }

        #(#checks)*
    };
    sources(items, &wit::generate(interface, name))
}

/// The sources of a guest around `source`, a crate that exports a world of its own. It also needs
/// `src/allocator.rs`.
pub fn around_world() -> Result<Vec<File>, String> {
    let items = quote! {
        // Lists change hands between the source and the host's buffers, so they share a heap.
        #[global_allocator]
        static HEAP: std::alloc::System = std::alloc::System;

        struct Guest;
        bindings::export!(Guest with_types_in bindings);
    };
    sources(items, &[File { path: "guest.wit".to_owned(), text: wit::BASE.to_owned() }])
}

/// The files of a guest whose root has `items` after its modules.
fn sources(items: TokenStream, wit: &[File]) -> Result<Vec<File>, String> {
    let root = quote! {
        #![allow(warnings)]

        extern crate source;

        mod allocator;
        mod bindings;
        mod support;

        #items
    };
    Ok(vec![
        rust_file::format("src/lib.rs", root),
        File { path: "src/bindings.rs".to_owned(), text: bindings(wit)? },
        File { path: "src/support.rs".to_owned(), text: SUPPORT.to_owned() },
    ])
}

fn bindings(wit: &[File]) -> Result<String, String> {
    let failed =
        |error: &dyn std::fmt::Display| format!("wit-bindgen refuses the interface: {error:#}");
    let mut resolve = Resolve::new();
    let mut main = Vec::new();
    for file in wit {
        main = vec![resolve.push_str(&file.path, &file.text).map_err(|e| failed(&e))?];
    }
    let world = resolve.select_world(&main, None).map_err(|e| failed(&e))?;
    let options = Opts {
        generate_all: true,
        // Constructors run once, at build time.
        disable_run_ctors_once_workaround: true,
        disable_custom_section_link_helpers: true,
        ..Opts::default()
    };
    let mut files = Files::default();
    options.build().generate(&mut resolve, world, &mut files).map_err(|e| failed(&e))?;
    Ok(files.iter().map(|(_, text)| String::from_utf8_lossy(text)).collect())
}

/// The guest declares each function itself, in its flat form. So no value from the host can be
/// invalid for a Rust type of the source's, and the source's declaration may be private.
fn forward(name: &str, symbol: &str, flat: &abi::FlatSignature<'_>) -> TokenStream {
    let c_type = |flat| if flat == Flat::Pointer { quote!(*mut u8) } else { flat_type(flat) };
    let name = rust_name(name);
    let params: Vec<_> = (0..flat.params.len()).map(|index| format_ident!("arg{index}")).collect();
    let wit_types = flat.params.iter().map(|(_, flat)| flat_type(*flat));
    let c_types = flat.params.iter().map(|(_, flat)| c_type(*flat));
    let wit_result = flat.result.map_or(quote!(()), flat_type);
    let c_result = flat.result.map_or(quote!(()), c_type);
    let cast = flat.result.map(|_| quote!(as _));
    quote! {
        fn #name(#(#params: #wit_types),*) -> #wit_result {
            unsafe extern "C" {
                #[link_name = #symbol]
                fn function(#(#params: #c_types),*) -> #c_result;
            }
            unsafe { function(#(#params as _),*) #cast }
        }
    }
}

/// Fails the build unless rustc lays the source's type out as the host expects.
fn check_layout(interface: &Interface, name: &str, def: &TypeDef) -> Option<TokenStream> {
    if !matches!(def.kind, TypeKind::Struct(_) | TypeKind::Enum(_)) {
        return None;
    }
    let path = def.path.as_ref()?.iter().map(|segment| source_name(segment));
    let ty = quote!(source #(::#path)*);
    let layout = interface.layout(&Type::Named(name.to_owned()))?;
    let (size, align) = (number(layout.size), number(layout.align));
    let mut facts = vec![quote!(size_of::<#ty>() == #size), quote!(align_of::<#ty>() == #align)];
    if let TypeKind::Struct(def) = &def.kind {
        let fields = public_fields(def, interface.struct_layout(def)?.offsets);
        facts.extend(fields.map(|(it, at)| quote!(core::mem::offset_of!(#ty, #it) == #at)));
    }
    let message = format!("wasmify has the layout of `{name}` wrong");
    Some(quote!(
        const _: () = assert!(#(#facts)&&*, #message);
    ))
}

fn rust_name(wit_name: &str) -> Ident {
    Ident::new(&to_rust_ident(wit_name), Span::call_site())
}

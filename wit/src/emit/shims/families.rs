//! The module that has a family's tables, and the caller's stand-ins for the library's variables.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};

use super::family::{Print, constant, standard, variable};
use super::table::host_type;
use crate::contract::shims::family::{Named, Param, Pass, Routine, Variable};
use crate::contract::shims::{ShimContract, Table};
use crate::emit::rust_names::number;
use crate::interface::Item;

/// What the built guest has for a variable: its address, and its first value.
pub type Found = (u64, Vec<u8>);

/// `found` has an item for each of [`ShimContract::probes`].
pub fn module(
    contract: &ShimContract,
    found: &[Found],
    scalars: &TokenStream,
) -> Option<TokenStream> {
    let routines = contract
        .shims
        .iter()
        .flatten()
        .filter_map(|it| if let Table::Routine(it) = &it.table { Some(&**it) } else { None });
    let (routines, tables): (Vec<_>, _) = (routines.collect(), &contract.tables.family);
    if routines.is_empty() {
        return None;
    }
    let item = |name: Named, ty: TokenStream, table: &dyn Print| {
        let (name, table) = (constant(&name), table.print());
        quote!(pub static #name: #ty = #table;)
    };
    let kinds =
        tables.kinds.iter().map(|(name, it)| item(Named::Kind(name.clone()), quote!(Kind), it));
    let layouts = tables
        .layouts
        .iter()
        .enumerate()
        .map(|(at, it)| item(Named::Layout(at), quote!(Layout), it));
    let callbacks = tables
        .callbacks
        .iter()
        .enumerate()
        .map(|(at, it)| item(Named::Callback(at), quote!(Callback), it));
    let shims =
        routines.iter().filter(|it| tables.standard.contains(&it.name)).map(|it| standard_shim(it));
    let all = routines.iter().map(|it| item(Named::Routine(it.name.clone()), quote!(Routine), *it));

    let probed: Vec<_> =
        contract.variables.iter().filter(|it| it.item.is_some()).zip(found).collect();
    let variables = contract.variables.iter().map(|it| stand_in(it, &probed));
    let constants = probed.iter().filter_map(|(it, (guest, _))| {
        let (ty, name, guest) = (number(it.ty?), variable(&it.name), number(*guest));
        Some(quote!(Constant { ty: #ty, host: (&raw const #name).cast(), guest: #guest }))
    });
    Some(quote! {
        pub mod routines {
            use wasmify_runtime::__private::drop_in::family::*;

            pub static FAMILIES: Families = Families::new(&super::LIBRARY, CONSTANTS);
            const CONSTANTS: &[Constant] = &[#(#constants),*];
            #scalars
            #(#variables)*
            #(#kinds)*
            #(#layouts)*
            #(#callbacks)*
            #(#shims)*
            #(#all)*
        }
    })
}

/// A variable has the guest's numbers. Its pointers are null, unless they lead to another variable.
fn stand_in(it: &Variable, all: &[(&Variable, &Found)]) -> TokenStream {
    let (name, own) = (format_ident!("{}", it.name), variable(&it.name));
    let bytes =
        all.iter().find(|other| other.0.name == it.name).map_or(&[][..], |(_, found)| &found.1);
    let word = |(index, bytes): (usize, &[u8])| {
        let bits = bytes.iter().rfold(0, |bits, byte| bits << 8 | u64::from(*byte));
        let target =
            all.iter().find(|(_, found)| found.0 == bits).map(|(it, _)| variable(&it.name));
        match (
            it.pointers.iter().any(|at| *at as usize / 8 == index),
            target,
            proc_macro2::Literal::u64_suffixed(bits),
        ) {
            (true, Some(target), _) => quote!((&raw const #target).cast()),
            (true, None, _) => quote!(0 as _),
            (false, _, bits) => quote!(#bits as _),
        }
    };
    let words: Vec<_> = match it.item {
        Some(Item::Static(_)) => bytes.chunks(8).enumerate().map(word).collect(),
        None => vec![quote!(free as _)],
        // The plugin's own crate declares this function.
        Some(Item::Function(_)) => {
            return quote! {
                static mut #own: u64 = 0;
                #[unsafe(no_mangle)]
                extern "C" fn #name() -> *const u64 { &raw const #own }
            };
        }
    };
    let len = number(words.len());
    quote! {
        #[unsafe(export_name = wasmify_runtime::__symbol!(#name))]
        static mut #own: [*const u8; #len] = [#(#words),*];
    }
}

/// The shim for a function that only the recipe declares.
fn standard_shim(routine: &Routine) -> TokenStream {
    let ty = |slot: &Param| match &slot.pass {
        Pass::Void => quote!(()),
        Pass::Number(number) => host_type(number),
        _ => quote!(*mut u8),
    };
    let mut types: Vec<_> = routine.slots.iter().map(ty).collect();
    let (result, args) = (
        types.pop(),
        (0..routine.slots.len() - 1).map(|at| format_ident!("arg{at}")).collect::<Vec<_>>(),
    );
    let (name, table) = (standard(&routine.name), constant(&Named::Routine(routine.name.clone())));
    quote! {
        unsafe extern "C-unwind" fn #name(#(#args: #types),*) -> #result {
            unsafe { wasmify_runtime::__call!(routine FAMILIES, #table, #(#args)*) }
        }
    }
}

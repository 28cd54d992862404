//! The slice-level layer: handles, the methods that a recipe describes, and one-line functions.
//!
//! A *one-line function* starts a sandbox, calls one method and copies its results out. An
//! *outline* (`outline.rs`) is a finished method, from which both forms are printed.
//!
//! - `body.rs` puts the method for one C function together. `arguments.rs`, `results.rs` and
//!   `copied.rs` add the statements for each role.
//! - `stream.rs` and `sequence.rs` make the methods that consist of several calls.
//! - `handle.rs` prints the types of handles, and `expression.rs` a recipe's expressions.

mod arguments;
mod body;
mod copied;
mod expression;
mod handle;
mod outline;
mod results;
mod sequence;
mod stream;

use quote::{format_ident, quote};

use self::body::Body;
use self::outline::Outline;
use crate::File;
use crate::contract::methods::{Arg, Method, MethodContract};
use crate::emit::rust_file;
use crate::emit::rust_names::RustNames;

pub fn generate(rust: &RustNames<'_>, contract: &MethodContract<'_>) -> File {
    let handles = contract.handles.iter().map(|handle| handle::declare(rust, handle));
    let streams = contract.streams.iter().map(|stream| stream::outline(rust, contract, stream));
    let methods = contract.methods.iter().flat_map(|method| outlines(rust, contract, method));
    let sequences = contract.sequences.iter().map(|it| sequence::outline(rust, contract, it));
    let outlines: Vec<_> = streams.chain(sequences).chain(methods).collect();
    let methods = outlines.iter().map(Outline::method);
    let functions = outlines.iter().map(Outline::one_shot);
    let items = quote! {
        #![allow(non_snake_case, unused_imports, unused_parens)]

        use wasmify_runtime::{self as rt, __private as glue, __private::Integer as _};
        use crate::{Buffer, Context, Input, Progress, Result, Span, raw};

        #(#functions)*
        #(#handles)*

        impl Context {
            #(#methods)*
        }
    };
    rust_file::format("src/methods.rs", items)
}

/// A function with one output gets a method that allocates it, and a twin that is given it.
fn outlines(
    rust: &RustNames<'_>,
    contract: &MethodContract<'_>,
    method: &Method<'_>,
) -> Vec<Outline> {
    let outputs = method.args.iter().filter(|arg| matches!(arg, Arg::Output { .. })).count();
    let outline = |allocates| Body::new(rust, contract, method, allocates, None).finish().0;
    if outputs == 1 && !method.is_step(rust.interface) {
        let name = format_ident!("{}_into", method.name);
        vec![outline(true), Outline { name, ..outline(false) }]
    } else {
        vec![outline(false)]
    }
}
